"""Runs of an instrumented copy of the function in CPython, which record the states at each loop head."""

import ast
import copy
import math
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from types import FunctionType
from typing import Any

import numpy as np

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.frontend import calls, hints
from provenn_proofs.checker.frontend.unit import Target
from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.acceleration import MAX_PERIODS, PERIOD, extrapolate_state
from provenn_proofs.checker.inference.proposals import LoopInfo
from provenn_proofs.checker.inference.traces import (
    FAILED,
    MAX_INTEGER_BITS,
    LimitedNamespace,
    LimitExceeded,
    State,
    Trace,
    get_namespace,
)
from provenn_proofs.checker.refutation import sampling
from provenn_proofs.checker.refutation.replay import Arguments, Failure, FailureKind, Replayer
from provenn_proofs.checker.source import Contracts, unwrap

MAX_INPUTS, MAX_RUNS, MAX_VISITS = 1500, 120, 20_000
MAX_RUN_VISITS, MAX_RUN_STEPS, MAX_TRUNCATED_RUNS = 1500, 100_000, 4
DENSE_VISITS, SPARSE_STRIDE = 24, 17  # after the first visits of a loop, two states in 17 are recorded
MAX_STATES, MAX_LENGTH = 400, 1000
MAX_SIZE_INPUT, MAX_CALL_INPUT = 12, 2000
_RECORDER = "_provenn_recorder"


def _copy_value(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray) and len(value) > MAX_LENGTH:
        raise LimitExceeded
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, np.generic):
        return value.item()
    return list(map(_copy_value, value)) if type(value) is list else value


@dataclass
class _Activation:
    """One execution of a loop, from its entry."""

    entry_values: State | None = None
    visit_count: int = 0  # since the entry or the last extrapolation
    previous_state: State | None = None
    snapshots: list[State] = field(default_factory=list)


class _Recorder:
    """The instrumented code calls `enter` before a loop, and `visit` or `iterate` at its head."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.traces = traces
        self.visit_count = 0  # in this run
        self._activations: dict[int, _Activation] = {}
        self._state_keys: set[tuple[int, str]] = set()

    def enter(self, key: int) -> None:
        self._activations[key] = _Activation()

    def visit(self, key: int) -> bool:
        self._record_state(key, sys._getframe(1).f_locals, None, MAX_PERIODS)
        return True

    def iterate(self, key: int, source: Iterable[object]) -> Iterator[object]:
        start, step, count = 0, 1, 0
        if isinstance(source, range) and not self.traces[key].loop.is_index_synthetic:
            start, step = source.start, source.step
        items = iter(source)
        while (item := next(items, FAILED)) is not FAILED:
            max_periods = (
                len(source[count + 1 : count + MAX_PERIODS]) // PERIOD if isinstance(source, range) else 0
            )
            skipped_count = self._record_state(
                key, sys._getframe(1).f_locals, start + step * count, max_periods
            )
            count += skipped_count + 1
            if skipped_count and isinstance(source, range):
                item, items = source[count - 1], iter(source[count:])
            yield item
        self._record_state(key, sys._getframe(1).f_locals, start + step * count, 0, is_last=True)

    def _record_state(
        self,
        key: int,
        variables: dict[str, Any],
        index: int | None,
        max_periods: int,
        *,
        is_last: bool = False,
    ) -> int:
        """Record the state. Return how many iterations were skipped by assigning to `variables`."""
        trace, activation = self.traces[key], self._activations[key]
        loop, count, previous_state = trace.loop, activation.visit_count, activation.previous_state
        activation.visit_count, activation.previous_state = count + 1, None
        self.visit_count += 1
        if self.visit_count > MAX_RUN_VISITS:
            raise LimitExceeded
        if not (count < DENSE_VISITS or count % SPARSE_STRIDE < 2 or count % PERIOD == 0 or is_last):
            return 0
        state = {name: _copy_value(variables[name]) for name in loop.types if name in variables}
        if any(type(value) is int and value.bit_length() > MAX_INTEGER_BITS for value in state.values()):
            raise LimitExceeded
        if activation.entry_values is None:
            activation.entry_values = {entry: state.get(name) for name, entry in loop.entry_names.items()}
        state |= activation.entry_values | ({loop.index_name: index} if loop.index_name else {})
        if len(state) < len(loop.types):
            return 0
        activation.previous_state = state
        if (state_key := (key, repr(state))) not in self._state_keys:
            self._state_keys.add(state_key)
            trace.states.append(state)
            trace.transitions += [(previous_state, state)] if previous_state is not None else []
        if not (max_periods and count and count % PERIOD == 0):
            return 0
        activation.snapshots = [*activation.snapshots[-2:], state]
        if len(activation.snapshots) < 3:
            return 0
        changes, period_count = extrapolate_state(trace, activation.snapshots, max_periods)
        if period_count:
            self._activations[key] = _Activation(activation.entry_values)
            variables.update({name: value for name, value in changes.items() if name != loop.index_name})
        return period_count * PERIOD


def _instrument_function(
    function: FunctionType, recorder: _Recorder, namespace: dict[str, Any]
) -> FunctionType:
    keys = {
        (loop.node.lineno, loop.node.col_offset): key
        for key, loop in enumerate(trace.loop for trace in recorder.traces)
        if loop.function is function
    }

    class Instrumenter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            self.generic_visit(node)
            if (
                not isinstance(node, ast.For | ast.While)
                or (key := keys.get((node.lineno, node.col_offset))) is None
            ):
                return node

            def call(method: str, *arguments: ast.expr) -> ast.Call:
                return ast.Call(ast.Attribute(ast.Name(_RECORDER), method), [ast.Constant(key), *arguments])

            if isinstance(node, ast.For):
                node.iter = call("iterate", node.iter)
            else:
                node.test = ast.BoolOp(ast.And(), [call("visit"), node.test])
            return [ast.Expr(call("enter")), node]

    definition = Instrumenter().visit(copy.deepcopy(calls.get_definition(function)))
    if not isinstance(definition, ast.FunctionDef):
        return function
    definition.decorator_list, definition.args.defaults = [], []
    definition.args.kw_defaults = [None] * len(definition.args.kwonlyargs)
    module = ast.parse(ast.unparse(ast.fix_missing_locations(definition)))
    local_namespace: dict[str, Any] = {}
    exec(compile(module, "<instrumented>", "exec"), namespace, local_namespace)
    instrumented: FunctionType = local_namespace[definition.name]
    instrumented.__defaults__, instrumented.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    instrumented.__annotations__ = {}
    return instrumented


def _instrument_target(target: Target, recorder: _Recorder) -> Target:
    """Instrument the target, and the functions with loops that it calls by their global names."""
    functions = dict.fromkeys([target.function, *(trace.loop.function for trace in recorder.traces)])
    namespaces = {function: get_namespace(function) | {_RECORDER: recorder} for function in functions}
    copies = {
        function: _instrument_function(function, recorder, namespaces[function]) for function in functions
    }
    for function, namespace in namespaces.items():
        for name in function.__code__.co_names:
            if isinstance(value := namespace.get(name), FunctionType):
                callee = getattr(value, "__wrapped__", None) and unwrap(value)[0]
                namespace[name] = copies.get(callee or value, value)
    return replace(target, function=copies[target.function])


def _compute_input_limit(functions: Iterable[FunctionType]) -> float:
    """Return the largest safe integer input. The step limit does not stop one huge power or allocation."""
    limit = math.inf
    for function in functions:
        body = calls.get_definition(unwrap(function)[0]).body
        for node in (
            node for root in (body if isinstance(body, list) else [body]) for node in ast.walk(root)
        ):
            match node:
                case ast.BinOp(_, ast.Pow(), ast.Constant()) | ast.Call(
                    ast.Name("range" | "len" | "abs" | "min" | "max")
                ):
                    pass
                case ast.List() | ast.Call(ast.Attribute()) | ast.BinOp(_, ast.Pow() | ast.LShift()):
                    return MAX_SIZE_INPUT
                case ast.Call():
                    limit = MAX_CALL_INPUT
    return limit


def _iter_inputs(target: Target, constants: Sequence[int], limit: float) -> Iterator[Arguments]:
    """Yield varied inputs. A precondition `parameter == expression` is satisfied by assignment."""
    generator, parameter_types = random.Random(0), hints.get_parameter_types(target.function)
    equations = [
        (side.id, compile(ast.unparse(other), "<precondition>", "eval"))
        for clause in target.contracts.requires
        if isinstance(body := calls.get_definition(unwrap(clause)[0]).body, ast.expr)
        for part in syntax.iter_conjuncts(body)
        if isinstance(part, ast.Compare) and isinstance(part.ops[0], ast.Eq)
        for side, other in ((part.left, part.comparators[0]), (part.comparators[0], part.left))
        if isinstance(side, ast.Name)
        and not any(
            isinstance(node, ast.Call | ast.Pow) and ast.unparse(node)[:4] != "len("
            for node in ast.walk(other)
        )
    ]
    namespace = get_namespace(target.function)
    constants = [constant for constant in constants if abs(constant) <= limit]

    def vary(value: Any, low: int, high: int, lengths: Sequence[int], is_item: bool = False) -> Any:
        if type(value) is int:
            is_near_constant = constants and not is_item and generator.random() < 0.15
            return (
                generator.choice(constants) + generator.randint(-2, 2)
                if is_near_constant
                else generator.randint(low, high)
            )
        if type(value) in (list, tuple) and len(set(map(type, value))) == 1:
            source = generator.choices(value, k=lengths[0]) if lengths and type(value) is list else value
            items = [vary(item, low, high, lengths[1:], True) for item in source]
            is_sorted = type(value[0]) is int and generator.random() < 0.3
            return type(value)(sorted(items) if is_sorted else items)
        return value

    def draw_lengths() -> list[int]:
        """Return new lengths for a list and its rows. Otherwise most lists of one call have equal lengths."""
        return [generator.randint(1, 7), generator.randint(1, 4)] if generator.random() < 0.6 else []

    for seed in range(MAX_INPUTS // sampling.SAMPLE_COUNT):
        inputs = list(sampling.generate_arguments(parameter_types, seed, uses_subtypes=False))
        generator.shuffle(inputs)
        for arguments in inputs:
            low, high = generator.choice(
                [(0, 2), (0, 5), (-3, 6), (-9, 9), (0, 12), (0, 20), (1, 40), (0, 300)]
            )
            arguments = {
                name: vary(value, low, int(min(high, limit)), draw_lengths())
                for name, value in arguments.items()
            }
            for name, code in equations:
                with suppress(Exception):
                    if type(value := eval(code, namespace | arguments)) is type(arguments[name]):
                        arguments[name] = value
            yield arguments


def collect_traces(
    target: Target, loops: Sequence[LoopInfo], constants: Sequence[int], budget: Budget
) -> list[Trace] | None:
    """Return a trace for each of `loops`, or None if a run fails, so that no invariant can prove `target`."""
    namespaces = {loop.function: LimitedNamespace(loop.function) for loop in loops}
    traces = [Trace(loop, namespaces[loop.function], budget) for loop in loops]
    recorder, replayer = _Recorder(traces), Replayer(target, max_steps=MAX_RUN_STEPS)
    instrumented_target = _instrument_target(target, recorder)
    limit = _compute_input_limit([target.function, *namespaces, *target.contracts.clauses])
    distinct_inputs, visit_count, truncated_count = set[str](), 0, 0

    def is_new(arguments: Arguments) -> bool:
        budget.raise_if_exhausted()
        previous_count = len(distinct_inputs)
        distinct_inputs.add(repr(arguments))
        return len(distinct_inputs) > previous_count and replayer.is_admitted(arguments)

    for arguments in islice(filter(is_new, _iter_inputs(target, constants, limit)), MAX_RUNS):
        recorder.visit_count = 0
        failure = Replayer(instrumented_target, max_steps=MAX_RUN_STEPS).find_failure(arguments)
        if _is_violation(failure) and _is_violation(replayer.find_failure(arguments)):
            return None
        visit_count += recorder.visit_count
        truncated_count += failure is not None
        if visit_count > MAX_VISITS or truncated_count > 2 * MAX_TRUNCATED_RUNS:
            break
        if truncated_count == MAX_TRUNCATED_RUNS:  # the postcondition may be what takes too many steps
            instrumented_target = replace(instrumented_target, contracts=Contracts())
    generator = random.Random(0)
    for trace in traces:
        trace.states = generator.sample(trace.states, min(len(trace.states), MAX_STATES))
        trace.transitions = generator.sample(trace.transitions, min(len(trace.transitions), MAX_STATES))
    return traces


def _is_violation(failure: Failure | None) -> bool:
    kinds = FailureKind.CONTRACT, FailureKind.EXCEPTION
    return failure is not None and failure.kind in kinds and "RecursionError" not in failure.description
