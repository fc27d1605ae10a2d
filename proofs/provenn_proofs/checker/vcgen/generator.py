"""The verification-condition generator.

Both modes share every statement's semantics. A mode decides only how to treat a loop, a recursive call and a
range of unknown length, and when to join states.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Field
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import PathCondition, PathSolver
from provenn_proofs.checker.logic.terms import FALSE, TRUE, Term
from provenn_proofs.checker.vcgen import folds, quantifiers
from provenn_proofs.checker.vcgen.evaluation import Evaluation, ValueCache, Variables
from provenn_proofs.checker.vcgen.heap import FieldContents, Map
from provenn_proofs.checker.vcgen.state import State, merge_states
from provenn_proofs.checker.vcgen.symbols import REFERENCE_GAP, SymbolTable

_COMPOUND_STATEMENTS = frozenset({ir.If, ir.Loop, ir.Block, ir.Call})


@dataclass(frozen=True)
class Obligation:
    """For all values of its free variables, `goal` follows from `path_condition` and `guard`."""

    path_condition: PathCondition
    guard: Term
    goal: Term
    origin: ir.Origin
    values: Mapping[str, Term] = field(default_factory=dict, compare=False)  # of the user's variables
    preference: Term = TRUE


class Generator(ABC):
    """Executes statements on symbolic states, and passes each obligation to `add_obligation`."""

    def __init__(self, symbols: SymbolTable, solver: PathSolver, budget: Budget) -> None:
        self.symbols, self.solver, self.budget = symbols, solver, budget
        self.diverted_count = 0  # states that were dropped, or are on their way to a block's end or a handler
        self.merge_depth = 0  # positive where a single state is required
        self._value_cache = ValueCache()
        self._exits: dict[ir.Block, list[State]] = {}
        self.handlers: list[tuple[type[BaseException], list[State]]] = []
        self._executors: dict[type, Callable[[Any, State], list[State] | None]] = {
            ir.Assign: self._execute_assign,
            ir.DefineMap: self._execute_define_map,
            ir.Havoc: lambda statement, state: self.havoc_variables(statement.targets, state),
            ir.Split: self.execute_split,
            ir.Allocate: self._execute_allocate,
            ir.Load: self.execute_load,
            ir.Store: self.execute_store,
            ir.HavocField: lambda statement, state: self.havoc_field(statement.field, state),
            ir.Assume: self._execute_assume,
            ir.Assert: self._execute_assert,
            ir.RaiseUnless: self._execute_raise,
            ir.Try: self._execute_try,
            ir.If: self._execute_if,
            ir.Block: self._execute_block,
            ir.Exit: self._execute_exit,
            ir.Loop: self.execute_loop,
            ir.Invariant: self.execute_annotation,
            ir.Candidate: self.execute_annotation,
            ir.Decreases: self.execute_annotation,
            ir.ForAll: self.execute_for_all,
            ir.Tabulate: partial(quantifiers.execute_tabulate, self),
            ir.Fold: partial(folds.execute_fold, self),
            ir.Call: self.execute_call,
        }

    @abstractmethod
    def add_obligation(self, obligation: Obligation) -> None: ...

    @abstractmethod
    def execute_loop(self, loop: ir.Loop, state: State) -> list[State]: ...

    @abstractmethod
    def execute_call(self, call: ir.Call, state: State) -> list[State] | None: ...

    @abstractmethod
    def execute_annotation(
        self, statement: ir.Invariant | ir.Candidate | ir.Decreases, state: State
    ) -> list[State] | None: ...

    @abstractmethod
    def list_indices(self, start: Term, stop: Term, state: State) -> Sequence[int] | None:
        """Return every integer that range(start, stop) may hold, ascending, or None to quantify over it."""

    @abstractmethod
    def group_states(
        self, states: list[State], statement: ir.Statement, is_before: bool
    ) -> list[list[State]]:
        """Partition the feasible `states`, which are before or after `statement`, into groups to merge."""

    def create_entry_state(self, procedure: ir.Procedure, path_condition: PathCondition) -> State:
        state = State.create(path_condition)
        for parameter in procedure.parameters:
            value = self.symbols.create_input(parameter.data.name, parameter.data.type)
            state.variables[parameter] = value if parameter.data.type.arity else value()
        return state

    def execute(self, body: Sequence[ir.Statement], states: list[State]) -> list[State]:
        """Return the states that reach the end of `body`. An executor returns None for its own state."""
        for statement in body:
            executor = self._executors[type(statement)]
            if len(states) > 1 and type(statement) in _COMPOUND_STATEMENTS:
                states = self.join(states, statement, is_before=True)
            if len(states) == 1:
                if (successors := executor(statement, states[0])) is not None:
                    states = successors
            elif not states:
                break
            else:
                outcomes = [(state, executor(statement, state)) for state in states]
                states = [
                    current_state
                    for state, after in outcomes
                    for current_state in ([state] if after is None else after)
                ]
        return states

    def execute_merged(self, body: Sequence[ir.Statement], state: State) -> State | None:
        """Return the single state after `body`, or None if no execution reaches its end."""
        diverted_count = self.diverted_count
        self.merge_depth += 1
        try:
            states = self.execute(body, [state])
        finally:
            self.merge_depth -= 1
        return self.merge(states, diverted_count == self.diverted_count) if states else None

    def merge(self, states: Sequence[State], is_exhaustive: bool = False) -> State:
        if len(states) == 1:
            return states[0]
        return merge_states(states, self.symbols.get_initial_field, is_exhaustive)

    def join(
        self,
        states: list[State],
        statement: ir.Statement,
        *,
        is_exhaustive: bool = False,
        is_expression: bool = False,
        is_before: bool = False,
    ) -> list[State]:
        if len(states) < 2:
            return states
        self.budget.raise_if_exhausted()
        if self.merge_depth or (is_expression and all(state.heap is states[0].heap for state in states)):
            return [self.merge(states, is_exhaustive)]
        groups = self.group_states(states, statement, is_before)
        return [self.merge(group, is_exhaustive and len(group) == len(states)) for group in groups]

    def evaluate(self, expression: Term, state: State, variables: Variables | None = None) -> Term:
        """Return the value of `expression`. With `variables`, use those, and nothing that `state` knows."""
        values = state.variables if variables is None else variables
        if not expression.variables:
            return expression
        if not expression.args:
            return values[expression]  # type: ignore[return-value]
        read_variables, results = self._value_cache[expression]
        try:
            if (result := results.get(read_variables(values))) is not None:
                return result
        except KeyError:
            pass
        return Evaluation(state, values, self._value_cache, self.is_implied).evaluate(expression)

    def evaluate_index(self, index: Term, state: State) -> Term:
        return self.evaluate(index, state)

    def evaluate_operand(self, expression: Term, state: State) -> Term | Map:
        """Like `evaluate`, but also for a map variable."""
        return (
            state.variables[expression] if expression.op == "variable" else self.evaluate(expression, state)
        )

    def is_implied(self, condition: Term, state: State) -> bool:
        """Return whether the quantifier-free part of the path condition implies `condition`."""
        if (condition := state.decide(condition)).is_constant or condition.height:
            return condition is TRUE
        premises = [part for part in t.list_conjuncts(state.path.guard) if not part.height]
        return self.solver.is_satisfiable(state.path.condition, t.and_(*premises, t.not_(condition))) is False

    def decide_branch(self, condition: Term, state: State) -> Term:
        """Return TRUE or FALSE if that is cheaply known in `state`, else `condition`."""
        return state.decide(condition)

    def excludes_exception(self, condition: Term, state: State) -> bool:
        """Return whether to treat `condition`, whose failure would be caught, as implied."""
        return False

    def assume(self, condition: Term, state: State) -> list[State] | None:
        if state.decide(condition) is FALSE:
            self.diverted_count += 1
            return []
        state.extend_path(condition)
        return None

    def emit_obligation(self, goal: Term, origin: ir.Origin, state: State, preference: Term = TRUE) -> None:
        goal = t.and_(*(part for part in t.list_conjuncts(goal) if state.decide(part) is not TRUE))
        if goal is not TRUE:
            values = {
                name: self.evaluate(expression, state)
                for name, expression in origin.variables.items()
                if all(variable in state.variables for variable in expression.variables)
            }
            self.add_obligation(
                Obligation(state.path.condition, state.path.guard, goal, origin, values, preference)
            )

    def assert_condition(
        self, condition: Term, origin: ir.Origin, state: State, preference: Term = TRUE
    ) -> list[State] | None:
        self.emit_obligation(condition, origin, state, preference)
        # Range facts and quantified side conditions would only slow later queries down.
        if condition is FALSE or not (state.binders or origin.kind is ir.ObligationKind.OVERFLOW):
            return self.assume(condition, state)
        return None

    def get_field(self, heap_field: Field, state: State) -> FieldContents:
        return state.heap.get(heap_field) or self.symbols.get_initial_field(heap_field)

    def store_contents(self, heap_field: Field, reference: Term, contents: Map, state: State) -> None:
        state.heap = {**state.heap, heap_field: self.get_field(heap_field, state).store(reference, contents)}

    def havoc_variables(self, variables: Sequence[Term], state: State) -> None:
        if any(variable.data.type.is_reference for variable in variables):
            self.symbols.allocate_references(REFERENCE_GAP)
        for variable in variables:
            value = self.symbols.create_map(variable.data.name, variable.data.type, state.binders)
            state.variables[variable] = value if variable.data.type.arity else value()

    def havoc_field(self, heap_field: Field, state: State) -> None:
        self.symbols.allocate_references(REFERENCE_GAP)
        state.heap = {**state.heap, heap_field: self.symbols.create_field(heap_field)}

    def fork(self, condition: Term, state: State) -> tuple[State, State]:
        """Return the states in which `condition` holds and does not hold."""
        other = state.copy()
        state.extend_path(condition, is_branch=True)
        other.extend_path(t.not_(condition), is_branch=True)
        return state, other

    def execute_split(self, statement: ir.Split, state: State) -> list[State] | None:
        state.variables[statement.target] = self.evaluate(statement.value, state)
        return None

    def execute_for_all(self, statement: ir.ForAll, state: State) -> list[State] | None:
        return quantifiers.execute_for_all(self, statement, state)

    def execute_store(self, statement: ir.Store, state: State) -> list[State] | None:
        reference, value = (
            self.evaluate(statement.reference, state),
            self.evaluate_operand(statement.value, state),
        )
        if isinstance(value, Map):
            contents = value
        elif statement.indices:
            indices = tuple([self.evaluate_index(index, state) for index in statement.indices])
            contents = self.get_field(statement.field, state).load(reference).store(indices, value)
        else:
            contents = Map(lambda: value)
        self.store_contents(statement.field, reference, contents, state)
        return None

    def _execute_assign(self, statement: ir.Assign, state: State) -> None:
        variables = state.variables
        values = [variables.get(value) or self.evaluate(value, state) for value in statement.values]
        variables.update(zip(statement.targets, values))  # noqa: B905 (the type checker compares the lengths)

    def _execute_define_map(self, statement: ir.DefineMap, state: State) -> None:
        captured_values = {
            name: state.variables[name] for name in statement.value.variables if name not in statement.indices
        }
        context = State(captured_values, state.heap, state.path, state.binders)

        def read(*indices: Term) -> Term:
            return self.evaluate(
                statement.value, context, captured_values | dict(zip(statement.indices, indices, strict=True))
            )

        state.variables[statement.target] = Map(read)

    def _execute_allocate(self, statement: ir.Allocate, state: State) -> None:
        state.variables[statement.target] = t.constant(self.symbols.allocate_references())

    def execute_load(self, statement: ir.Load, state: State) -> list[State] | None:
        contents = self.get_field(statement.field, state).load(self.evaluate(statement.reference, state))
        if statement.target.data.type.arity:
            state.variables[statement.target] = contents
            return None
        value = contents(*[self.evaluate_index(index, state) for index in statement.indices])
        state.variables[statement.target] = state.constants.get(value, value)
        if statement.field.type.is_reference:  # no stored reference is of an object that is allocated later
            is_allocated = t.lt(value, t.constant(self.symbols.next_reference))
            if state.decide(is_allocated) is not TRUE:
                state.extend_path(is_allocated)
        return None

    def _execute_assume(self, statement: ir.Assume, state: State) -> list[State] | None:
        condition = self.evaluate(statement.condition, state)
        if statement.source is ir.AssumptionSource.ENTRY_STATE:  # it precedes every branch
            self.symbols.propagate_constants(condition)
        return self.assume(condition, state)

    def _execute_assert(self, statement: ir.Assert, state: State) -> list[State] | None:
        if (condition := self.evaluate(statement.condition, state)) is TRUE:
            return None
        return self.assert_condition(
            condition, statement.origin, state, self.evaluate(statement.preference, state)
        )

    def _execute_raise(self, statement: ir.RaiseUnless, state: State) -> list[State] | None:
        if (condition := self.evaluate(statement.condition, state)) is TRUE or (
            condition := state.decide(condition)
        ) is TRUE:
            return None
        for exception, raised_states in reversed(self.handlers):
            if issubclass(statement.exception, exception):
                if self.excludes_exception(condition, state):
                    return None
                self.diverted_count += 1
                raised_states.append(state if condition is FALSE else self.fork(condition, state)[1])
                return [] if condition is FALSE else None
        return self.assert_condition(condition, statement.origin, state)

    def _execute_try(self, statement: ir.Try, state: State) -> list[State]:
        diverted_count, raised_states = self.diverted_count, list[State]()
        self.handlers.append((statement.exception, raised_states))
        try:
            states = self.execute(statement.body, [state])
        finally:
            self.handlers.pop()
        self.diverted_count -= len(raised_states)
        states += [
            after
            for raised_state in raised_states
            for after in self.execute(statement.handler, [raised_state])
        ]
        return self.join(
            states, statement, is_exhaustive=diverted_count == self.diverted_count, is_expression=True
        )

    def _execute_if(self, statement: ir.If, state: State) -> list[State]:
        if (condition := self.decide_branch(self.evaluate(statement.condition, state), state)).is_constant:
            return self.execute(statement.if_true if condition.data else statement.if_false, [state])
        diverted_count, (true_state, false_state) = self.diverted_count, self.fork(condition, state)
        states = self.execute(statement.if_true, [true_state]) + self.execute(
            statement.if_false, [false_state]
        )
        is_exhaustive = diverted_count == self.diverted_count
        return self.join(
            states, statement, is_exhaustive=is_exhaustive, is_expression=statement.is_expression
        )

    def _execute_block(self, block: ir.Block, state: State) -> list[State]:
        diverted_count, outer_count = self.diverted_count, len(state.variables)
        outer_exits, exited_states = self._exits.get(block, []), list[State]()
        self._exits[block] = exited_states
        try:
            states = self.execute(block.body, [state])
        finally:
            self._exits[block] = outer_exits
        self.diverted_count -= len(exited_states)
        states = exited_states + states
        for current_state in states:
            variables = current_state.variables  # in order of first assignment, so the local ones are last
            results = [(result, variables[result]) for result in block.results if result in variables]
            for _ in range(len(variables) - outer_count):
                variables.popitem()
            variables.update(results)
        is_exhaustive = diverted_count == self.diverted_count
        return self.join(states, block, is_exhaustive=is_exhaustive, is_expression=block.is_expression)

    def _execute_exit(self, statement: ir.Exit, state: State) -> list[State]:
        self._exits[statement.block].append(state)
        self.diverted_count += 1
        return []
