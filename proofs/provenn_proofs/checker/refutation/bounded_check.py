"""Checking every input up to a size, and finding an input that a precondition admits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Undecided
from provenn_proofs.checker.frontend.unit import Unit
from provenn_proofs.checker.inference.houdini import create_quantifier_free_generator
from provenn_proofs.checker.ir.liveness import Liveness
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.floats import has_rounding
from provenn_proofs.checker.logic.lemmas import Lemmas
from provenn_proofs.checker.logic.solver import PathCondition, PathSolver, SolverContext, export_script
from provenn_proofs.checker.logic.terms import INT, TRUE, Symbol, Term
from provenn_proofs.checker.logic.truth_table import NotTabulable, TruthTable
from provenn_proofs.checker.messages import format_obligation
from provenn_proofs.checker.refutation.counterexamples import Counterexample, CounterexampleSearch
from provenn_proofs.checker.refutation.inputs import Arguments, Inputs, Model
from provenn_proofs.checker.refutation.models import ModelSearch, NoModel
from provenn_proofs.checker.refutation.replay import Failure, FailureKind, Replayer
from provenn_proofs.checker.vcgen.bounded import BoundedGenerator
from provenn_proofs.checker.vcgen.exhaustive import ExhaustiveGenerator, split_parameters
from provenn_proofs.checker.vcgen.generator import Obligation
from provenn_proofs.checker.vcgen.state import State
from provenn_proofs.checker.vcgen.symbols import SymbolTable

type Sizes = Mapping[str, int | tuple[int, int]]

STEPS = 2_000_000
MAX_UNDECIDED_OBLIGATIONS = 5
MAX_WITNESS_ATTEMPTS = 5


class Refuted(Exception):
    def __init__(self, call: str, failure: Failure, obligation: str = "") -> None:
        self.call, self.failure, self.obligation = call, failure, obligation


class _Restart(Exception):
    """An integer input has been given a bound, or the solver more axioms, so the size starts again."""


@dataclass
class Bounds:
    bound: int
    sizes: Sizes = field(default_factory=dict)
    size: int = 0  # rises from 0, so that the first counterexample is a smallest one
    bounded_integers: set[str] = field(default_factory=set)  # those that drive a loop or a recursion
    sized_integers: set[str] = field(default_factory=set)  # those whose magnitude `sizes` limits

    def get_limit(self, path: str, axis: int = 0) -> int:
        """The most specific entry of `sizes` for `path` applies."""
        while path and path not in self.sizes:
            path = path.rpartition(".")[0]
        limit = self.sizes.get(path, self.bound)
        return min(self.size, limit if isinstance(limit, int) else limit[min(axis, 1)])


class BoundedCheck:
    def __init__(self, unit: Unit, bounds: Bounds, budget: Budget, seed: int = 0) -> None:
        self.unit, self.bounds, self.budget = unit, bounds, budget
        self.replayer = Replayer(unit.target, [contents for contents, _ in unit.global_lists.values()])
        self.undecided: list[str] = []  # obligations with neither a proof nor a failing call
        self.has_unconfirmed_model = False  # if not, `undecided` is due to the solver's resource limit alone
        self.witness: Arguments | None = None
        self.may_be_admitted = False  # whether the solver failed to rule out every input
        self.is_limited = False  # whether a bound excluded any input
        self.obligation_count = 0
        self.on_discharged: Callable[[str], None] | None = None
        self.overflow: Refuted | None = None  # reported only if nothing else fails
        # The rounding axioms are costly. Paths are explored without them unless a loop depends on them.
        options: dict[str, Any] = {"context": SolverContext(), "random_seed": seed}
        self._solver = PathSolver(STEPS, rounding=False, **options)
        self._rounding_solver = PathSolver(STEPS, rounding=True, **options)
        self.axioms = self._rounding_solver.lemmas.used
        self._witness_attempt_count, self._liveness = 0, Liveness(unit.procedure)
        # The quantifier-free part of the precondition rules out most combinations of lengths at once.
        generator = create_quantifier_free_generator(SymbolTable(False), self._solver, budget)
        state = generator.create_entry_state(unit.procedure, PathCondition())
        inputs = Inputs(unit, generator, state.copy(), lambda length: 1)
        final_state = generator.execute_merged(unit.procedure.prologue, state)
        self._length_condition = None if final_state is None else final_state.path.condition
        self._prologue_obligations = generator.obligations
        self._lengths = [length for length in inputs.lengths if not length.is_nested]
        bounds.sized_integers = {
            path
            for term, (path, is_element) in inputs.scalars.items()
            if term.sort is INT and not is_element and path in bounds.sizes
        }
        self._is_tabulable = True
        self._checked_keys: set[tuple[object, ...]] = set()
        self._has_nested_lengths = len(self._lengths) < len(inputs.lengths)

    def _include_failing_inputs(self) -> None:
        """`_length_facts` assumes the precondition's obligations. Add the inputs that may fail one."""
        alternatives = []
        for obligation in self._prologue_obligations:
            parts = t.list_conjuncts(t.and_(obligation.guard, t.not_(obligation.goal)))
            negation = t.and_(*(part for part in parts if not part.height))
            if self._solver.is_satisfiable(obligation.path_condition, negation) is not False:
                alternatives.append(obligation.path_condition.extend(negation))
        if alternatives:
            alternatives += [self._length_condition] if self._length_condition else []
            conditions = [
                t.and_(*self._solver.list_formulas(path_condition.list_nodes()))
                for path_condition in alternatives
            ]
            self._length_condition = PathCondition().extend(t.or_(*conditions))
        self._prologue_obligations = []

    def list_shapes(self, *, has_largest_length: bool) -> Iterator[list[int]]:
        """Yield the combinations of top-level lengths that the bounds and the precondition may allow."""
        if self._length_condition is None:
            return
        terms, limits = (
            [length.term for length in self._lengths],
            [self.bounds.get_limit(length.path, length.axis) for length in self._lengths],
        )
        is_within = t.and_(
            *(t.le(term, t.constant(limit)) for term, limit in zip(terms, limits, strict=True))
        )
        self.is_limited = (
            self._has_nested_lengths
            or self._solver.is_satisfiable(self._length_condition, t.not_(is_within)) is not False
        )
        is_new = (
            t.or_(*(t.eq(term, t.constant(self.bounds.size)) for term in terms))
            if has_largest_length
            else TRUE
        )
        probes = [t.apply(Symbol(f"!length{index}", INT)) for index in range(len(terms))]
        path_condition = self._length_condition.extend(
            t.and_(is_within, is_new, *map(t.eq, probes, terms, strict=True))
        )
        while (model := self._solver.find_values(path_condition, probes)) is not False:
            self.budget.raise_if_exhausted()
            if not isinstance(model, list):
                raise Undecided("the solver could not enumerate the lengths that the precondition allows")
            yield (shape := list(map(int, model)))
            path_condition = path_condition.extend(
                t.not_(
                    t.and_(
                        *(
                            t.eq(probe, t.constant(length))
                            for probe, length in zip(probes, shape, strict=True)
                        )
                    )
                )
            )

    def check_size(self) -> None:
        """Check every input within the current size that no smaller size covered."""
        self._include_failing_inputs()
        while True:
            is_restricted = bool(self.bounds.bounded_integers or self.bounds.sizes)
            covers_smaller = self.bounds.size == 0 or is_restricted or self._has_nested_lengths
            try:
                for shape in sorted(self.list_shapes(has_largest_length=not covers_smaller), key=sum):
                    if (key := (*shape, *self._list_other_limits())) not in self._checked_keys:
                        self._check_shape(shape)
                        self._checked_keys.add(key)
            except _Restart:  # the new bounds may exclude every input that the precondition admits
                self.witness, self.may_be_admitted, self._witness_attempt_count = None, False, 0
                continue
            self.is_limited |= is_restricted
            return

    def _list_other_limits(self) -> list[object]:
        """Return the limits, besides the top-level lengths, that determine the inputs of one shape."""
        paths = self.bounds.bounded_integers | self.bounds.sized_integers
        limits = [(path, self.bounds.get_limit(path)) for path in sorted(paths)]
        return [*limits, self.bounds.size if self._has_nested_lengths else None]

    def _execute_prologue(self, shape: Sequence[int]) -> tuple[BoundedGenerator, list[State]]:
        """Return the states after the precondition, for inputs with the top-level lengths `shape`."""
        bounds, lengths = self.bounds, dict[Term, Term]()
        global_lengths = [len(contents) for contents, _ in self.unit.global_lists.values()]
        symbols = SymbolTable(not self.unit.has_arrays, max(bounds.size, *shape, *global_lengths, 0), lengths)
        path_condition = []
        for length, value in zip(self._lengths, shape, strict=True):
            term = symbols.redeclare_length(length.term)
            path_condition.append(t.eq(term, t.constant(value)))
            lengths[term] = t.constant(value)
        generator = BoundedGenerator(
            symbols,
            self._solver,
            self.budget,
            self._liveness,
            self._check_obligation,
            self._observe_branching,
        )
        state = generator.create_entry_state(self.unit.procedure, PathCondition())
        self._inputs = Inputs(
            self.unit, generator, state.copy(), lambda length: bounds.get_limit(length.path, length.axis)
        )
        path_condition += [
            t.le(length.term, t.constant(bounds.get_limit(length.path, length.axis)))
            for length in self._inputs.lengths
            if length.is_nested
        ]
        for term, (path, is_element) in self._inputs.scalars.items():
            if term.sort is INT and (
                path in bounds.bounded_integers or (path in bounds.sizes and not is_element)
            ):
                path_condition.append(t.between(-bounds.get_limit(path), term, bounds.get_limit(path)))
        state.extend_path(t.and_(*path_condition))
        states = generator.execute(self.unit.procedure.prologue, [state])
        return generator, [current_state for current_state in states if generator.is_feasible(current_state)]

    def _check_shape(self, shape: Sequence[int]) -> None:
        generator, states = self._execute_prologue(shape)
        for state in states:
            self._search_witness(state)
            state.variables = self._liveness.select_body_variables(state.variables)
        remaining_states = [
            state for state in states if not self._check_exhaustively(generator.symbols, state)
        ]
        generator.execute(self.unit.procedure.body, remaining_states)

    def _check_exhaustively(self, symbols: SymbolTable, state: State) -> bool:
        """Return whether truth tables decide every obligation. After one failure they are not tried again."""
        if not self._is_tabulable:
            return False
        obligation_count = self.obligation_count
        parameters = [term for term, (_, is_element) in self._inputs.scalars.items() if not is_element]
        try:
            for case in split_parameters(self._solver, parameters, state):
                table = TruthTable(self._solver, case.path.condition)
                check = partial(self._check_in_table, table)
                generator = ExhaustiveGenerator(
                    symbols, self._solver, self.budget, self._liveness, check, table
                )
                generator.execute(self.unit.procedure.body, [case])
                table.clear_caches()
        except NotTabulable:
            self._is_tabulable, self.obligation_count = False, obligation_count
        return self._is_tabulable

    def _check_in_table(self, table: TruthTable, obligation: Obligation) -> None:
        self.budget.raise_if_exhausted()
        self.obligation_count += 1
        while rows := table.find_rows(obligation.path_condition, t.not_(obligation.goal)):
            formulas = [
                *obligation.path_condition.list_terms(),
                t.not_(obligation.goal),
                table.describe_row(rows),
            ]
            search = CounterexampleSearch(obligation, formulas, self._inputs, self.replayer)
            if (model := search.find_small_model()) is not None:
                self._report_counterexample(search.create_counterexample(model))
            if not table.include_related_facts():
                raise NotTabulable
        self._export_query(obligation, obligation.path_condition, t.not_(obligation.goal))

    def _export_query(self, obligation: Obligation, path_condition: PathCondition, negation: Term) -> None:
        if self.on_discharged:
            formulas = [*path_condition.list_terms(), negation]
            lemmas = Lemmas(fuel=0).instantiate(*formulas)
            self.on_discharged(export_script([*lemmas, *formulas], format_obligation(obligation.origin)))

    def _search_witness(self, state: State) -> None:
        if self.witness is None and self._witness_attempt_count < MAX_WITNESS_ATTEMPTS:
            inputs = self._inputs
            search = ModelSearch(
                state.path.condition.list_terms(),
                inputs,
                lambda model: self._build_admitted(inputs, model) is not None,
            )
            if (model := search.find_model()) is not NoModel.UNSATISFIABLE:
                self.may_be_admitted, self._witness_attempt_count = True, self._witness_attempt_count + 1
                self.witness = None if isinstance(model, NoModel) else self._build_admitted(inputs, model)

    def _build_admitted(self, inputs: Inputs, model: Model) -> Arguments | None:
        candidates = (inputs.build_arguments(model, as_arrays=as_arrays) for as_arrays in (False, True))
        return next(filter(self.replayer.is_admitted, candidates), None)

    def find_witness(self, max_size: int) -> Arguments | None:
        """Return arguments that satisfy the precondition when it is run. Sizes grow geometrically."""
        size = 0
        while (
            self.witness is None and size <= max_size and self._witness_attempt_count < MAX_WITNESS_ATTEMPTS
        ):
            self.bounds.bound = self.bounds.size = size
            try:
                for _, shape in zip(
                    range(4 * size + 1), self.list_shapes(has_largest_length=0 < size <= 4), strict=False
                ):
                    for state in self._execute_prologue(shape)[1]:
                        self._search_witness(state)
                    if self.witness is not None:
                        break
            except _Restart:
                continue
            size = size + 1 if size < 4 else 2 * size
        return self.witness

    def _check_obligation(self, obligation: Obligation) -> None:
        self.budget.raise_if_exhausted()
        self.obligation_count += 1
        self._check_goal(obligation, obligation.path_condition, obligation.goal)

    def _check_goal(self, obligation: Obligation, path_condition: PathCondition, goal: Term) -> None:
        negation = t.not_(goal)
        answer = self._solver.is_satisfiable(path_condition, negation)
        if answer and has_rounding(negation, *path_condition.list_terms()):
            answer = self._rounding_solver.is_satisfiable(path_condition, negation)
        if answer is False:
            self._export_query(obligation, path_condition, negation)
        elif answer is None and len(parts := t.list_conjuncts(goal)) > 1:  # too hard as a whole
            for part in parts:
                self._check_goal(obligation, path_condition, part)
                path_condition = path_condition.extend(part)
        else:
            self._search_counterexample(obligation, [*path_condition.list_terms(), negation])

    def _search_counterexample(self, obligation: Obligation, formulas: list[Term]) -> None:
        origin, search = (
            obligation.origin,
            CounterexampleSearch(obligation, formulas, self._inputs, self.replayer),
        )
        model = search.find_model()
        if model is NoModel.UNSATISFIABLE:
            self.axioms |= search.axioms
            if self.on_discharged:
                self.on_discharged(f"; {format_obligation(origin)}\n{search.script}")
        elif isinstance(model, NoModel):
            self.has_unconfirmed_model |= search.has_candidate
            self.undecided.append(
                f"{format_obligation(origin)}: neither a proof nor a failing call was found"
            )
            if len(self.undecided) >= MAX_UNDECIDED_OBLIGATIONS:
                raise Undecided(self.undecided[0])
        else:
            self._report_counterexample(search.create_counterexample(model))

    def _report_counterexample(self, counterexample: Counterexample) -> None:
        if counterexample.failure.kind is not FailureKind.HUGE_INTEGER:
            raise Refuted(*counterexample)
        self.overflow = self.overflow or Refuted(*counterexample)

    def _observe_branching(self, terms: Sequence[Term], step_count: int) -> None:
        """Bound the integer inputs that determine an iteration count, a recursion depth or a length."""
        size, scalars = self.bounds.size, self._inputs.scalars
        if step_count > 2 * size + 6:
            if self._solver is not self._rounding_solver and has_rounding(*terms):
                self._solver = self._rounding_solver
                raise _Restart
            owners = {
                scalars[term] for term in t.iter_subterms(*terms) if term in scalars and term.sort is INT
            }
            unbounded = {owner for owner in owners if owner[0] not in self.bounds.bounded_integers}
            paths = {path for path, is_element in unbounded if not is_element}
            if paths or (step_count > size * size + 8 and (paths := {path for path, _ in unbounded})):
                self.bounds.bounded_integers |= paths
                raise _Restart
