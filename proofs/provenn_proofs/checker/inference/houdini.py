"""Houdini: drop the candidate invariants that fail, until the others support each other.

Linear candidates and ranking functions are settled first, without any quantified fact, which is fast. They
then simplify the indices in the quantified candidates.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic.solver import PathCondition, PathSolver
from provenn_proofs.checker.logic.terms import Symbol
from provenn_proofs.checker.vcgen.definitions import DefinitionTable
from provenn_proofs.checker.vcgen.discharge import Prover, SearchLevel
from provenn_proofs.checker.vcgen.generator import Obligation
from provenn_proofs.checker.vcgen.inductive import InductiveGenerator
from provenn_proofs.checker.vcgen.state import State
from provenn_proofs.checker.vcgen.symbols import SymbolTable

INFERRED = "an inferred invariant holds"


class _QuantifierFreeGenerator(InductiveGenerator):
    def execute_for_all(self, statement: ir.ForAll, state: State) -> None:
        self.havoc_variables([statement.target], state)

    def execute_call(self, call: ir.Call, state: State) -> None:
        self.havoc_variables(call.targets, state)


def create_quantifier_free_generator(
    symbols: SymbolTable, solver: PathSolver, budget: Budget
) -> InductiveGenerator:
    """Return a generator that over-approximates: quantifiers, calls and loops give unknown values."""
    hints = Houdini(ir.Procedure(""), False, Prover(), budget)
    return _QuantifierFreeGenerator(symbols, solver, budget, hints, DefinitionTable())


@dataclass
class _FixedHints:
    candidates: set[ir.Candidate]
    ranks: Mapping[ir.Origin, str | None]

    def is_enabled(self, candidate: ir.Candidate) -> bool:
        return candidate in self.candidates

    def admit_candidate(self, candidate: ir.Candidate, entry_obligations: Sequence[Obligation]) -> bool:
        return True

    def observe_candidate(self, candidate: ir.Candidate, obligations: Sequence[Obligation]) -> None:
        pass

    def choose_ranking_function(
        self, statement: ir.Decreases, obligations: dict[str, list[Obligation]]
    ) -> str | None:
        return name if (name := self.ranks.get(statement.origin)) in obligations else None


class Houdini:
    """Implements `vcgen.inductive.Hints` for one procedure.

    It never selects a candidate in `excluded`, and selects those in `settled` without a test.
    """

    def __init__(
        self,
        procedure: ir.Procedure,
        has_boxed_floats: bool,
        prover: Prover,
        budget: Budget,
        excluded: Iterable[ir.Candidate] = (),
        settled: Collection[ir.Candidate] = (),
    ) -> None:
        self._procedure, self._has_boxed_floats, self._prover, self._budget = (
            procedure,
            has_boxed_floats,
            prover,
            budget,
        )
        self._rejected, self._settled = set(excluded), settled
        self.prioritized: Collection[
            ir.Candidate
        ] = ()  # quantified candidates that get a longer proof search
        self.selected: set[ir.Candidate] = set()
        self.selected_ranks: dict[ir.Origin, str | None] = {}
        self._rejected_ranks: set[tuple[ir.Origin, str]] = set()
        self.exit_conditions: list[PathCondition] = []  # of the states that return
        self._is_linear_stage, self._is_stable = True, False
        self._root, self._definition_table = PathCondition(), DefinitionTable()

    def generate_obligations(self) -> list[Obligation]:
        """Return the procedure's obligations, including those of the selected candidates."""
        has_choices = any(
            (isinstance(statement, ir.Candidate) and not statement.is_quantified)
            or (isinstance(statement, ir.Decreases) and len(statement.conditions) > 1)
            for statement in ir.walk_statements(self._procedure.body)
        )
        if has_choices:
            self._run_until_stable(_QuantifierFreeGenerator)
        self._is_linear_stage = False
        return self._run_until_stable(InductiveGenerator)

    def generate_horn_clauses(
        self, predicates: Mapping[ir.Candidate, Symbol]
    ) -> tuple[list[Obligation], list[Obligation]]:
        """Return the obligations of `predicates`, and the goals that the linear candidates do not prove.

        Nothing is tested: every predicate is admitted, so the result must not be used as a proof.
        """
        hints = _FixedHints(
            {candidate for candidate in self.selected if not candidate.is_quantified} | predicates.keys(),
            self.selected_ranks,
        )
        generator = _QuantifierFreeGenerator(
            SymbolTable(self._has_boxed_floats),
            self._prover.quick_solver,
            self._budget,
            hints,
            self._definition_table,
        )
        state = generator.create_entry_state(self._procedure, self._root)
        generator.execute([*self._procedure.prologue, *self._procedure.body], [state])
        rules, goals = [], []
        for obligation in dict.fromkeys(generator.obligations):
            if obligation.goal.op == "apply" and obligation.goal.data in predicates.values():
                rules.append(obligation)
            elif (
                obligation.origin.description != INFERRED
                and not obligation.goal.height
                and any(self._prover.find_failures(obligation, self._budget, SearchLevel.QUANTIFIER_FREE))
            ):
                goals.append(obligation)
        return rules, goals

    def _run_until_stable(self, generator_class: type[InductiveGenerator]) -> list[Obligation]:
        while True:
            self._is_stable, self.selected, self.selected_ranks = True, set(), {}
            symbols = SymbolTable(self._has_boxed_floats)
            generator = generator_class(
                symbols, self._prover.quick_solver, self._budget, self, self._definition_table
            )
            state = generator.create_entry_state(self._procedure, self._root)
            final_states = generator.execute([*self._procedure.prologue, *self._procedure.body], [state])
            if self._is_stable:
                self.exit_conditions = [final_state.path.condition for final_state in final_states]
                return generator.obligations

    def _are_proved(self, obligations: Sequence[Obligation], is_prioritized: bool = False) -> bool:
        search_level = SearchLevel.SHORT if is_prioritized else SearchLevel.CANDIDATE
        search_level = SearchLevel.QUANTIFIER_FREE if self._is_linear_stage else search_level
        return all(
            next(self._prover.find_failures(obligation, self._budget, search_level), None) is None
            for obligation in obligations
        )

    def _is_under_test(self, candidate: ir.Candidate) -> bool:
        return candidate.is_quantified != self._is_linear_stage and candidate not in self._settled

    def is_enabled(self, candidate: ir.Candidate) -> bool:
        return candidate not in self._rejected and not (self._is_linear_stage and candidate.is_quantified)

    def admit_candidate(self, candidate: ir.Candidate, entry_obligations: Sequence[Obligation]) -> bool:
        self.observe_candidate(candidate, entry_obligations)
        if candidate not in self._rejected:
            self.selected.add(candidate)
        return candidate not in self._rejected

    def observe_candidate(self, candidate: ir.Candidate, obligations: Sequence[Obligation]) -> None:
        if (
            candidate not in self._rejected
            and self._is_under_test(candidate)
            and not self._are_proved(obligations, candidate in self.prioritized)
        ):
            self._rejected.add(candidate)
            self._is_stable &= candidate not in self.selected

    def choose_ranking_function(
        self, statement: ir.Decreases, obligations: dict[str, list[Obligation]]
    ) -> str | None:
        name = self.selected_ranks[statement.origin] = self._find_ranking_function(statement, obligations)
        return name

    def _find_ranking_function(
        self, statement: ir.Decreases, obligations: dict[str, list[Obligation]]
    ) -> str | None:
        if len(obligations) == 1:
            return next(iter(obligations))
        for name, conditions in obligations.items():
            if (statement.origin, name) not in self._rejected_ranks:
                if not self._is_linear_stage or self._are_proved(conditions):
                    return name
                self._rejected_ranks.add((statement.origin, name))
                self._is_stable = False
        return None
