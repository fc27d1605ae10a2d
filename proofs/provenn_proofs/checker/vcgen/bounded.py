"""Verification conditions for inputs up to a size: loops are unrolled and recursive calls inlined.

Unrolling continues while the solver finds another iteration feasible, so no execution is cut off silently.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Undecided
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import compute_modifies_set
from provenn_proofs.checker.ir.expressions import LIST_LENGTH
from provenn_proofs.checker.ir.liveness import Liveness
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import PROBE, PathSolver
from provenn_proofs.checker.logic.terms import FALSE, INT, TRUE, Term
from provenn_proofs.checker.vcgen.generator import Generator, Obligation
from provenn_proofs.checker.vcgen.intervals import compute_interval
from provenn_proofs.checker.vcgen.state import PathNode, State
from provenn_proofs.checker.vcgen.symbols import REFERENCE_GAP, SymbolTable

MAX_ITERATIONS = 20_000
MAX_BRANCHES = 300  # symbolic iterations of one loop, or values of one integer
MAX_CALL_DEPTH = 60
MAX_INTERVAL_WIDTH = 12  # above it, the solver enumerates the values of an integer
MAX_INDEX_VALUES = 8


class BoundedGenerator(Generator):
    """`check` decides each obligation at once.

    `observe_branching` receives the terms that have extended a loop, a recursion or a range by a number
    of steps. It may raise, in order to start again with bounds on the integer inputs among them.
    """

    def __init__(
        self,
        symbols: SymbolTable,
        solver: PathSolver,
        budget: Budget,
        liveness: Liveness,
        check: Callable[[Obligation], None],
        observe_branching: Callable[[Sequence[Term], int], None],
    ) -> None:
        super().__init__(symbols, solver, budget)
        self._check, self._observe_branching = check, observe_branching
        self._liveness, self._call_depth = liveness, 0
        self._loops: dict[ir.Loop, tuple[ir.Block, list[Term]]] = {}

    def add_obligation(self, obligation: Obligation) -> None:
        self._check(obligation)

    def execute_annotation(self, statement: ir.Invariant | ir.Candidate | ir.Decreases, state: State) -> None:
        """Unrolling needs no invariants, and shows termination itself."""

    def is_feasible(self, state: State) -> bool:
        self.budget.raise_if_exhausted()
        return self.solver.is_satisfiable(state.path.condition, TRUE) is not False

    def excludes_exception(self, condition: Term, state: State) -> bool:
        """An inlined recursive call may raise inside a comprehension, which no state may leave."""
        return self._call_depth > 0 and self.is_implied(condition, state)

    def group_states(
        self, states: list[State], statement: ir.Statement, is_before: bool
    ) -> list[list[State]]:
        """Merge the states whose live and stored constant integers agree, so that indices stay constant."""
        if statement not in self._liveness.starts:  # one iteration, whose states `execute_loop` joins
            return [[state] for state in states]
        position = (self._liveness.starts if is_before else self._liveness.stops)[statement]
        groups: dict[Hashable, list[State]] = {}
        for state in states:
            groups.setdefault(self._compute_signature(state, position), []).append(state)
        if len(groups) == 1:
            return [states]
        feasible_groups = ([state for state in group if self.is_feasible(state)] for group in groups.values())
        return [group for group in feasible_groups if group]

    def _compute_signature(self, state: State, position: int) -> Hashable:
        lengths = self.get_field(LIST_LENGTH, state).entries
        last_uses = self._liveness.last_uses
        values = [item for item in state.variables.items() if last_uses.get(item[0], -1) >= position]
        items = [
            *values,
            *((key, length()) for key, length in lengths.items()),
            *self.list_stored_integers(state),
        ]
        return frozenset(
            [
                item
                for item in items
                if type(value := item[1]) is Term and value.is_constant and value.sort is INT
            ]
        )

    def list_stored_integers(self, state: State) -> Iterable[tuple[object, Term]]:
        """Return the heap locations that keep states apart, with their values."""
        return [
            ((heap_field, reference, indices), entry)
            for heap_field, contents in state.heap.items()
            if heap_field.type.sort is INT
            for reference, stored in contents.entries.items()
            for indices, entry in stored.constant_entries.items()
        ]

    def list_indices(self, start: Term, stop: Term, state: State) -> Sequence[int]:
        lower, upper = compute_interval(start)[0], compute_interval(stop)[1]
        is_constant = start.is_constant and stop.is_constant
        if (
            isinstance(lower, int)
            and isinstance(upper, int)
            and (is_constant or upper - lower <= MAX_INTERVAL_WIDTH)
        ):
            if upper - lower > MAX_ITERATIONS:
                raise Undecided(f"a range has more than {MAX_ITERATIONS:,} elements")
            return range(lower, upper)
        return self._enumerate_values(t.within(start, PROBE, stop), state)

    def _enumerate_values(self, constraint: Term, state: State) -> list[int]:
        path_condition = state.path.condition
        if ("values", constraint) not in path_condition.memo:
            values: list[int] = []
            for value in self.solver.iterate_values(path_condition, constraint):
                self.budget.raise_if_exhausted()
                if value is None:
                    raise Undecided("the solver could not enumerate the values of an integer")
                values.append(value)
                self._observe_branching([constraint], len(values))
                self._observe_branching(path_condition.list_terms(), len(values) // 2)
                if len(values) > MAX_BRANCHES:
                    raise Undecided(f"an integer takes more than {MAX_BRANCHES} values")
            path_condition.memo["values", constraint] = sorted(values)
        result: list[int] = path_condition.memo["values", constraint]
        return result

    def execute_split(self, statement: ir.Split, state: State) -> list[State]:
        value = state.variables[statement.target] = self.evaluate(statement.value, state)
        if value.is_constant:
            return [state]
        return [assume_value(value, integer, state) for integer in self.list_values(value, state)]

    def list_values(self, value: Term, state: State) -> list[int]:
        """Return every value of the integer `value`."""
        return self._enumerate_values(t.eq(PROBE, value), state)

    def list_index_values(self, value: Term, state: State) -> list[int] | None:
        """Like `list_values`, but return None if there are many."""
        if _depends_on_aliasing(value):  # aliasing patterns are too many to enumerate
            return None
        return self.solver.list_values(state.path.condition, value, MAX_INDEX_VALUES)

    def _split_indices(self, indices: Iterable[Term], state: State) -> list[State]:
        """Return one state for each value of an index that has few, so that no access is conditional."""
        states = [state]
        for index in () if self.merge_depth else indices:
            if (
                index.op == "variable"
                and isinstance(value := state.variables[index], Term)
                and not value.is_constant
                and index.sort is INT
            ):
                states = [
                    case for current_state in states for case in self._split_index(index, current_state)
                ]
        return states

    def _split_index(self, index: Term, state: State) -> list[State]:
        value = self.evaluate(index, state)
        if value.is_constant or (values := self.list_index_values(value, state)) is None:
            return [state]
        return [assume_value(value, integer, state) for integer in values]

    def execute_store(self, statement: ir.Store, state: State) -> list[State]:
        states = self._split_indices(statement.indices, state)
        for current_state in states:
            super().execute_store(statement, current_state)
        return states

    def execute_load(self, statement: ir.Load, state: State) -> list[State] | None:
        if self.merge_depth or not statement.indices:
            return super().execute_load(statement, state)
        states = self._split_indices(statement.indices, state)
        for current_state in states:
            super().execute_load(statement, current_state)
        return states

    def execute_loop(self, loop: ir.Loop, state: State) -> list[State]:
        bounds = loop.max_iterations.variables if loop.max_iterations else ()
        for case in self._split_indices(sorted(bounds, key=lambda each: each.data.serial), state):
            self._unroll_loop(loop, case)
        return []

    def _unroll_loop(self, loop: ir.Loop, state: State) -> None:
        if loop not in self._loops:
            self._loops[loop] = ir.Block(loop.body), list(compute_modifies_set(loop.body).variables)
        iteration_body, assigned_variables = self._loops[loop]
        carried_variables = [variable for variable in assigned_variables if variable in state.variables]
        states, branch_count = [state], 0
        entry = state.path
        is_counted = loop.max_iterations is not None and self.evaluate(loop.max_iterations, state).is_constant
        for iteration in count():
            self.budget.raise_if_exhausted()
            successors = []
            for current in states:
                before = (
                    current.path,
                    current.heap,
                    list(map(current.variables.get, carried_variables)),
                )
                for successor in self.execute([iteration_body], [current]):
                    if not _has_branch_since(successor.path, before[0]) or self.is_feasible(successor):
                        values = list(map(successor.variables.get, carried_variables))
                        if successor.heap is before[1] and values == before[2]:
                            self.assert_condition(FALSE, loop.origin, successor)
                        else:
                            successors.append((successor, _has_branch_since(successor.path, before[0])))
            if not successors:
                break
            branch_count += not is_counted and any(has_branched for _, has_branched in successors)
            states = self.join([successor for successor, _ in successors], loop, is_before=True)
            if branch_count > 6 and states:
                self._observe_branching(_list_branches(states[0].path, entry), branch_count)
            if branch_count > MAX_BRANCHES or iteration > MAX_ITERATIONS:
                raise Undecided(f"{loop.origin.site}: the loop was cut off after {iteration:,} iterations")

    def execute_call(self, call: ir.Call, state: State) -> list[State]:
        if not self.is_feasible(state):
            return []
        self._observe_branching(_list_branches(state.path, None)[:2], self._call_depth)
        if self._call_depth > MAX_CALL_DEPTH:
            self.emit_obligation(FALSE, call.origin, state)
            raise Undecided(f"{call.origin.site}: the recursion was cut off at depth {MAX_CALL_DEPTH}")
        arguments = [self.evaluate_operand(argument, state) for argument in call.arguments]
        caller_variables = state.variables
        state.variables = dict(zip(call.procedure.parameters, arguments, strict=True))
        raised_counts = [len(states) for _, states in self.handlers]
        self._call_depth += 1
        try:
            states = self.execute(call.procedure.body, [state])
        finally:
            self._call_depth -= 1
        for (_, raised_states), raised_count in zip(self.handlers, raised_counts, strict=True):
            for raised_state in raised_states[raised_count:]:
                raised_state.variables = caller_variables.copy()
        for returned in states:
            results = [returned.variables[result] for result in call.procedure.results]
            returned.variables = caller_variables | dict(zip(call.targets, results, strict=True))
        return self.join(states, call)


def _depends_on_aliasing(term: Term) -> bool:
    """Return whether `term` compares references."""
    differences = (part.args[0] for part in t.iter_subterms(term) if part.op == "=0")
    atoms = (atom for difference in differences for atom, _ in t.split_linear(difference)[0])
    return any(atom.op == "apply" and (atom.data.limits or (0,))[0] == -REFERENCE_GAP for atom in atoms)


def assume_value(term: Term, value: int, state: State) -> State:
    """Return a copy of `state` in which the integer `term` has `value`."""
    case, constant = state.copy(), t.constant(value)
    case.extend_path(t.eq(term, constant), is_branch=True)
    case.constants = {**case.constants, term: constant}
    case.variables.update({name: constant for name, variable in case.variables.items() if variable is term})
    return case


def _has_branch_since(path: PathNode | None, ancestor: PathNode) -> bool:
    while path is not None and path.depth > ancestor.depth:
        if path.is_branch:
            return True
        path = path.parent
    return False


def _list_branches(path: PathNode | None, ancestor: PathNode | None) -> list[Term]:
    """Return the branch conditions after `ancestor`, latest first."""
    conditions = []
    while path is not None and path is not ancestor:
        conditions += [path.term] if path.is_branch else []
        path = path.parent
    return conditions
