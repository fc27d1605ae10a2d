"""Verification conditions for inputs of every size: each loop is cut at its invariants."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import compute_modifies_set
from provenn_proofs.checker.logic.solver import PathSolver
from provenn_proofs.checker.logic.terms import FALSE, Term
from provenn_proofs.checker.vcgen import definitions
from provenn_proofs.checker.vcgen.generator import Generator, Obligation
from provenn_proofs.checker.vcgen.state import State
from provenn_proofs.checker.vcgen.symbols import REFERENCE_GAP, SymbolTable

MAX_EXPANDED_LENGTH = 64
# Separate states give smaller queries. The limit keeps their total size linear in the program.
MAX_SEPARATE_STATES = 8


class Hints(Protocol):
    """Inference's choices. They are untrusted: whatever is selected becomes an obligation."""

    def is_enabled(self, candidate: ir.Candidate) -> bool: ...

    def admit_candidate(self, candidate: ir.Candidate, entry_obligations: Sequence[Obligation]) -> bool:
        """Return whether to use `candidate` at this loop."""

    def observe_candidate(self, candidate: ir.Candidate, obligations: Sequence[Obligation]) -> None:
        """Receive the obligations that an iteration preserves `candidate`."""

    def choose_ranking_function(
        self, statement: ir.Decreases, obligations: dict[str, list[Obligation]]
    ) -> str | None:
        """Return a key of `obligations`, or None if no ranking function is known."""


class _Phase(Enum):
    ENTRY = auto()
    HEAD = auto()
    BACK_EDGE = auto()


class InductiveGenerator(Generator):
    def __init__(
        self,
        symbols: SymbolTable,
        solver: PathSolver,
        budget: Budget,
        hints: Hints,
        definition_table: definitions.DefinitionTable,
    ) -> None:
        super().__init__(symbols, solver, budget)
        self.obligations: list[Obligation] = []
        self.hints, self.definition_table = hints, definition_table
        self._phase: _Phase | None = None
        self._admitted: set[ir.Candidate] = set()  # at the loop whose invariants are being executed
        self._ranking_functions: dict[ir.Origin, str | None] = {}

    def add_obligation(self, obligation: Obligation) -> None:
        self.obligations.append(obligation)

    def list_indices(self, start: Term, stop: Term, state: State) -> Sequence[int] | None:
        if start.is_constant and stop.is_constant and stop.data - start.data <= MAX_EXPANDED_LENGTH:
            return range(start.data, stop.data)
        return None

    def group_states(
        self, states: list[State], statement: ir.Statement, is_before: bool
    ) -> list[list[State]]:
        if len(states) > MAX_SEPARATE_STATES or (is_before and isinstance(statement, ir.Loop)):
            return [states]
        return [[state] for state in states]

    def execute_call(self, call: ir.Call, state: State) -> None:
        definitions.apply_definition(self, call, state)

    def execute_loop(self, loop: ir.Loop, state: State) -> list[State]:
        if state.binders or self._phase is not None:
            raise Unsupported(
                "a loop inside an invariant or a comprehension of unknown length", loop.origin.site
            )
        admitted: set[ir.Candidate] = set()
        self._execute_invariants(loop, _Phase.ENTRY, admitted, state.copy())
        self._havoc_modifies_set(loop, state)
        head = self._execute_invariants(loop, _Phase.HEAD, admitted, state)
        for end in self.execute(loop.body, [] if head is None else [head]):
            self._execute_invariants(loop, _Phase.BACK_EDGE, admitted, end)
        self.diverted_count += 1
        return []

    def _havoc_modifies_set(self, loop: ir.Loop, state: State) -> None:
        modifies_set = compute_modifies_set(loop.body)
        self.symbols.allocate_references(REFERENCE_GAP)
        for field, expression in modifies_set.locations:
            contents = self.symbols.create_map(field.name, field.type, ())
            self.store_contents(field, self.evaluate(expression, state), contents, state)
        for field in modifies_set.fields:
            self.havoc_field(field, state)
        self.havoc_variables(
            [variable for variable in modifies_set.variables if variable in state.variables], state
        )

    def _execute_invariants(
        self, loop: ir.Loop, phase: _Phase, admitted: set[ir.Candidate], state: State
    ) -> State | None:
        self._phase, self._admitted, diverted_count = phase, admitted, self.diverted_count
        try:
            return self.execute_merged([ir.Block(loop.invariants)], state)
        finally:
            self._phase, self.diverted_count = None, diverted_count

    def execute_annotation(
        self, statement: ir.Invariant | ir.Candidate | ir.Decreases, state: State
    ) -> list[State] | None:
        if isinstance(statement, ir.Decreases):
            self._execute_decreases(statement, state)
        elif isinstance(statement, ir.Candidate):
            return self._execute_candidate(statement, state)
        elif self._phase is _Phase.HEAD:
            return self.assume(self.evaluate(statement.condition, state), state)
        else:
            is_entry = self._phase is _Phase.ENTRY
            kind = ir.ObligationKind.INVARIANT_ON_ENTRY if is_entry else ir.ObligationKind.INVARIANT_PRESERVED
            origin = replace(statement.origin, kind=kind)
            self.emit_obligation(self.evaluate(statement.condition, state), origin, state)
        return None

    def collect_obligations(self, body: Sequence[ir.Statement], state: State) -> list[Obligation]:
        """Return the obligations of `body` on a copy of `state`, without recording them."""
        outer_obligations, self.obligations = self.obligations, []
        try:
            self.execute(body, [state.copy()])
            return self.obligations
        finally:
            self.obligations = outer_obligations

    def _execute_candidate(self, candidate: ir.Candidate, state: State) -> list[State] | None:
        if self._phase is _Phase.ENTRY and self.hints.is_enabled(candidate):
            try:
                obligations = self.collect_obligations(candidate.body, state)
            except Unsupported:
                return None
            if self.hints.admit_candidate(candidate, obligations):
                self._admitted.add(candidate)
                self.obligations += obligations
        elif self._phase is _Phase.HEAD and candidate in self._admitted:
            return self.execute(candidate.body, [state])
        elif self._phase is _Phase.BACK_EDGE and candidate in self._admitted:
            obligations = self.collect_obligations(candidate.body, state)
            self.hints.observe_candidate(candidate, obligations)
            self.obligations += obligations
        return None

    def _execute_decreases(self, statement: ir.Decreases, state: State) -> None:
        options = {
            name: self.collect_obligations([ir.Assert(condition, statement.origin)], state)
            for name, condition in statement.conditions.items()
        }
        choice = self.hints.choose_ranking_function(statement, options)
        if choice is not None and self._ranking_functions.setdefault(statement.origin, choice) == choice:
            self.obligations += options[choice]
        else:
            description = "it terminates; state a ranking function with decreases()"
            self.emit_obligation(FALSE, replace(statement.origin, description=description), state)
