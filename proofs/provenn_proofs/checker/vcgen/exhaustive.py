"""Bounded checking with a truth table in place of the solver, which makes merging states cheap."""

from collections.abc import Callable, Iterable, Sequence

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.liveness import Liveness
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import PathSolver
from provenn_proofs.checker.logic.terms import FALSE, INT, TRUE, Term
from provenn_proofs.checker.logic.truth_table import MAX_DOMAIN_SIZE, NotTabulable, TruthTable
from provenn_proofs.checker.vcgen.bounded import MAX_ITERATIONS, BoundedGenerator, assume_value
from provenn_proofs.checker.vcgen.generator import Obligation
from provenn_proofs.checker.vcgen.state import State
from provenn_proofs.checker.vcgen.symbols import SymbolTable

MAX_PARAMETER_CASES = 128  # beyond this, no further parameter is split
MAX_BRANCHING_STEPS = 40


def split_parameters(solver: PathSolver, parameters: Iterable[Term], state: State) -> list[State]:
    """Return a copy of `state` for each value of the integer `parameters` that have few."""

    def split_state(parameter: Term, case: State) -> list[State]:
        values = solver.list_values(case.path.condition, parameter, MAX_DOMAIN_SIZE)
        return [case] if values is None else [assume_value(parameter, value, case) for value in values]

    cases = [state.copy()]
    for parameter in parameters:
        if parameter.sort is INT and not parameter.is_constant and len(cases) <= MAX_PARAMETER_CASES:
            cases = [new_case for case in cases for new_case in split_state(parameter, case)]
    return cases


def _limit_branching(terms: Sequence[Term], step_count: int) -> None:
    """A row without a model may follow a path that never ends."""
    if step_count > MAX_BRANCHING_STEPS:
        raise NotTabulable


class ExhaustiveGenerator(BoundedGenerator):
    """Raises NotTabulable where `table` cannot decide. `check` must raise unless an obligation holds."""

    def __init__(
        self,
        symbols: SymbolTable,
        solver: PathSolver,
        budget: Budget,
        liveness: Liveness,
        check: Callable[[Obligation], None],
        table: TruthTable,
    ) -> None:
        super().__init__(symbols, solver, budget, liveness, check, _limit_branching)
        self._table = table

    def is_feasible(self, state: State) -> bool:
        self.budget.raise_if_exhausted()
        return bool(self._table.find_rows(state.path.condition))

    def is_implied(self, condition: Term, state: State) -> bool:
        return self.decide_branch(condition, state) is TRUE

    def decide_branch(self, condition: Term, state: State) -> Term:
        if (condition := state.decide(condition)).is_constant:
            return condition
        if not self._table.find_rows(state.path.condition, t.not_(condition)):
            return TRUE
        return condition if self._table.find_rows(state.path.condition, condition) else FALSE

    def assert_condition(
        self, condition: Term, origin: ir.Origin, state: State, preference: Term = TRUE
    ) -> list[State] | None:
        self.emit_obligation(condition, origin, state, preference)
        return self.assume(FALSE, state) if condition is FALSE else None

    def evaluate_index(self, index: Term, state: State) -> Term:
        """Omit the values that `index` has on other paths: a read out of range would add a column."""
        if (value := self.evaluate(index, state)).is_constant:
            return value
        narrowed, *constants = map(t.constant, self.list_values(value, state) or [0])
        for constant in constants:
            narrowed = t.ite(t.eq(value, constant), constant, narrowed)
        return narrowed

    def list_indices(self, start: Term, stop: Term, state: State) -> Sequence[int]:
        starts, stops = (self.list_values(bound, state) for bound in (start, stop))
        if starts and stops[-1] - starts[0] > MAX_ITERATIONS:
            raise NotTabulable
        return range(starts[0], stops[-1]) if starts else ()

    def list_values(self, value: Term, state: State) -> list[int]:
        return [value.data] if value.is_constant else self._table.list_values(state.path.condition, value)

    def list_index_values(self, value: Term, state: State) -> list[int]:
        return self.list_values(value, state)

    def list_stored_integers(self, state: State) -> Iterable[tuple[object, Term]]:
        return ()
