"""Runs a procedure on concrete values. This is the definition of the IR.

A value that the IR leaves arbitrary is `UNKNOWN`, and so is anything computed from one. Every other value of
a run is therefore the same for each choice of the arbitrary values.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from fractions import Fraction
from functools import cache
from typing import Any, NoReturn

from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Field, Type, get_integer_limits
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import REAL, Term

MAX_STEPS = 100_000
MAX_INTEGER_BITS = 2**16


class Unknown(Enum):
    UNKNOWN = "unknown"


UNKNOWN = Unknown.UNKNOWN

type Value = Any  # a bool, an int, a Fraction, a float, a Map or UNKNOWN
type Map = Callable[..., Value]  # immutable, with one integer argument for each dimension
type Variables = dict[Term, Value]
type Heap = dict[tuple[Field, int], Value]  # an absent entry is arbitrary


class Status(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    FAILED = "failed an assertion"
    REJECTED = "violated an assumption"
    OUT_OF_STEPS = "ran out of steps"
    NONDETERMINISTIC = "depended on an arbitrary value"


@dataclass(frozen=True)
class Outcome:
    status: Status
    results: Sequence[Value] = ()  # may hold UNKNOWN, as may `heap`
    heap: Heap = field(default_factory=dict)
    exception: type[BaseException] | None = None
    origin: ir.Origin | None = None  # of the `Assert` or `RaiseUnless`
    source: ir.AssumptionSource | None = None  # of the `Assume`


class RangeError(Exception):
    """A variable or a field received a value outside its type, which the IR's producer must prevent."""


class _Stop(Exception):
    def __init__(self, status: Status, **details: Any) -> None:
        self.status, self.details = status, details


def run_procedure(
    procedure: ir.Procedure,
    arguments: Sequence[Value],
    heap: Heap | None = None,
    max_steps: int = MAX_STEPS,
) -> Outcome:
    """Run the prologue and the body. The references in `heap` must be <= 0, and `heap` is not modified."""
    interpreter = _Interpreter(dict(heap or {}), max_steps)
    try:
        results = interpreter.call([*procedure.prologue, *procedure.body], procedure, arguments)
    except _Stop as stop:
        return Outcome(stop.status, heap=interpreter.heap, **stop.details)
    except RecursionError:
        return Outcome(Status.OUT_OF_STEPS)
    return Outcome(Status.RETURNED, results, interpreter.heap)


def create_map(entries: Sequence[Value]) -> Map:
    """Return the map that is `entries[i]` at `i`, or `entries[i](j)` at `i, j`, and arbitrary elsewhere."""
    return lambda index, *rest: read_map(entries[index], *rest) if 0 <= index < len(entries) else UNKNOWN


def read_map(mapping: Value, *indices: Value) -> Value:
    """Return `mapping` at `indices`, or `mapping` itself if there are none."""
    if not indices:
        return mapping
    return UNKNOWN if mapping is UNKNOWN or UNKNOWN in indices else mapping(*indices)


def _multiply_values(left: Value, right: Value) -> Value:
    if (
        left.numerator * left.denominator * right.numerator * right.denominator
    ).bit_length() > MAX_INTEGER_BITS:
        raise _Stop(Status.OUT_OF_STEPS)
    return left * right


def _compute_power(base: int, exponent: int) -> Value:
    if (base.bit_length() - 1) * exponent > MAX_INTEGER_BITS:
        raise _Stop(Status.OUT_OF_STEPS)
    return base ** max(exponent, 0)


# The other float operations are those that `logic.floats` computes on constants.
_OPERATORS: dict[str, Callable[..., Value]] = {
    "not": operator.not_,
    "=": lambda left, right: left == right or (left != left and right != right),
    "=0": lambda value: value == 0,
    "<=0": lambda value: value <= 0,
    "*": _multiply_values,
    "/": lambda left, right: left / right if right else UNKNOWN,
    "div": lambda left, right: left // right if right > 0 else UNKNOWN,
    "mod": lambda left, right: left % right if right > 0 else UNKNOWN,
    "power": _compute_power,
    "apply": _compute_power,  # POWER, on constants that are too large to fold
    "to_real": Fraction,
    "to_int": math.floor,
    "fround": f.round_to_nearest,
    "identical": lambda left, right: False,  # a concrete float has no identity
}


def evaluate(expression: Term, variables: Mapping[Term, Value]) -> Value:
    """Return the value of `expression`."""
    memo: Variables = {}

    def visit(node: Term) -> Value:
        if node.op == "variable":
            return variables[node]
        if node.op == "constant":
            return node.data
        if node not in memo:
            memo[node] = apply_operator(node)
        return memo[node]

    def apply_operator(node: Term) -> Value:
        if node.op in ("ite", "choose"):
            test = visit(node.args[0])
            return UNKNOWN if test is UNKNOWN else visit(node.args[1 if test else 2])
        operands = [visit(argument) for argument in node.args]
        if node.op in ("and", "or"):
            absorbing = node.op == "or"
            return absorbing if absorbing in operands else UNKNOWN if UNKNOWN in operands else not absorbing
        if UNKNOWN in operands:
            return UNKNOWN
        if node.op == "select":
            return read_map(*operands)
        if node.op == "linear":
            return sum(map(operator.mul, node.data[0], operands, strict=True), node.data[1])
        if node.op in _OPERATORS:
            return _OPERATORS[node.op](*operands)
        return t.rebuild_term(node, map(t.constant, operands)).data

    return visit(expression)


def _compute_fold(statement: ir.Fold, length: int, maps: Sequence[Value]) -> Sequence[Value]:
    keys = [tuple(read_map(mapping, index) for mapping in maps) for index in range(length)]
    indices, unknown = range(length), [UNKNOWN] * len(statement.targets)
    if any(UNKNOWN in key for key in keys):
        return unknown
    # A tuple comparison tests identity first, so `math.nan` equals itself, as under `=`.
    keys = [tuple(part if part == part else math.nan for part in key) for key in keys]
    match statement.operation:
        case ir.Operation.SUM:
            return [sum((key[0] for key in keys), Fraction() if statement.targets[0].sort is REAL else 0)]
        case ir.Operation.FIND:
            return [next((index for index in indices if keys[index][0]), length)]
        case ir.Operation.FILTER:
            matches = [index for index in indices if keys[index][0]]
            return [len(matches), create_map(matches)]
        case ir.Operation.ARGMIN:
            return [min(indices, key=keys.__getitem__, default=UNKNOWN)]
        case ir.Operation.ARGMAX:
            return [max(indices, key=keys.__getitem__, default=UNKNOWN)]
        case ir.Operation.SORT:
            has_nan = any(math.nan in key for key in keys)
            return unknown if has_nan else [create_map(sorted(indices, key=keys.__getitem__))]
        case ir.Operation.SAME_MULTISET:
            half = len(maps) // 2
            return [Counter(key[:half] for key in keys) == Counter(key[half:] for key in keys)]


def _validate_range(name: str, value_type: Type, value: Value) -> None:
    if type(value) is int and (value_type.bits or value_type.is_length):
        lower, upper = get_integer_limits(value_type.bits) if value_type.bits else (0, value)
        if not (0 if value_type.is_length else lower) <= value <= upper:
            raise RangeError(f"{name} = {value}, which is outside {value_type}")


def _assign_variables(variables: Variables, targets: Sequence[Term], values: Sequence[Value]) -> None:
    for target, value in zip(targets, values, strict=True):
        _validate_range(target.data.name, target.data.type, value)
        variables[target] = value


def _evaluate_known(expression: Term, variables: Variables) -> Value:
    if (value := evaluate(expression, variables)) is UNKNOWN:
        raise _Stop(Status.NONDETERMINISTIC)
    return value


def _define_map(statement: ir.DefineMap, variables: Variables) -> Map:
    captured_values = {
        name: variables[name] for name in statement.value.variables.difference(statement.indices)
    }

    @cache
    def read(*indices: int) -> Value:
        return evaluate(statement.value, captured_values | dict(zip(statement.indices, indices, strict=True)))

    return read


def _update_map(mapping: Value, position: tuple[int, ...], value: Value) -> Map:
    return lambda *indices: value if indices == position else read_map(mapping, *indices)


@dataclass
class _Interpreter:
    heap: Heap
    remaining_steps: int
    last_reference: int = 0

    def call(
        self, body: Sequence[ir.Statement], procedure: ir.Procedure, arguments: Sequence[Value]
    ) -> list[Value]:
        variables: Variables = {}
        _assign_variables(variables, procedure.parameters, arguments)
        self.execute(body, variables)
        return [variables[result] for result in procedure.results]

    def execute(self, body: Sequence[ir.Statement], variables: Variables) -> ir.Block | None:
        """Return the block that `body` exits, or None if it completes normally."""
        self._consume_steps(len(body) + 1)
        for statement in body:
            if (exited := self._execute_statement(statement, variables)) is not None:
                return exited
        return None

    def _consume_steps(self, step_count: int) -> None:
        self.remaining_steps -= step_count
        if self.remaining_steps < 0:
            raise _Stop(Status.OUT_OF_STEPS)

    def _execute_statement(self, statement: ir.Statement, variables: Variables) -> ir.Block | None:
        match statement:
            case ir.If(condition, if_true, if_false):
                return self.execute(if_true if _evaluate_known(condition, variables) else if_false, variables)
            case ir.Block(body):
                return None if (exited := self.execute(body, variables)) is statement else exited
            case ir.Exit(block):
                return block
            case ir.Loop(_, body):
                while (exited := self.execute(body, variables)) is None:
                    pass
                return exited
            case ir.Try(body, exception, handler):
                try:
                    return self.execute(body, variables)
                except _Stop as stop:
                    if stop.status is not Status.RAISED or not issubclass(
                        stop.details["exception"], exception
                    ):
                        raise
                return self.execute(handler, variables)
            case ir.Assume(condition) | ir.Assert(condition) | ir.RaiseUnless(condition):
                if not _evaluate_known(condition, variables):
                    self._raise_failure(statement)
            case ir.Store(heap_field, reference, indices, expression):
                location, value = (
                    (heap_field, _evaluate_known(reference, variables)),
                    evaluate(expression, variables),
                )
                _validate_range(heap_field.name, heap_field.type, value)
                if position := tuple(_evaluate_known(index, variables) for index in indices):
                    value = _update_map(self.heap.get(location, UNKNOWN), position, value)
                self.heap[location] = value
            case ir.HavocField(heap_field):
                self.heap = {
                    location: value for location, value in self.heap.items() if location[0] != heap_field
                }
            case ir.Invariant() | ir.Candidate() | ir.Decreases():
                pass
            case _:
                _assign_variables(
                    variables, ir.get_targets(statement), self._compute_targets(statement, variables)
                )
        return None

    def _raise_failure(self, statement: ir.Assume | ir.Assert | ir.RaiseUnless) -> NoReturn:
        if isinstance(statement, ir.Assume):
            raise _Stop(Status.REJECTED, source=statement.source)
        if isinstance(statement, ir.Assert):
            raise _Stop(Status.FAILED, origin=statement.origin)
        raise _Stop(Status.RAISED, origin=statement.origin, exception=statement.exception)

    def _compute_targets(self, statement: ir.Statement, variables: Variables) -> Sequence[Value]:
        match statement:
            case ir.Assign(_, values):
                return [evaluate(value, variables) for value in values]
            case ir.Load(_, heap_field, reference, indices):
                contents = self.heap.get((heap_field, evaluate(reference, variables)), UNKNOWN)
                return [read_map(contents, *(evaluate(index, variables) for index in indices))]
            case ir.DefineMap():
                return [_define_map(statement, variables)]
            case ir.Havoc(targets):
                return [UNKNOWN] * len(targets)
            case ir.Split(_, value):
                return [evaluate(value, variables)]
            case ir.Allocate():
                self.last_reference += 1
                return [self.last_reference]
            case ir.ForAll(_, _, start, stop, _, condition):
                steps = self._iterate_range(statement, start, stop, variables)
                return [all(_evaluate_known(condition, variables) for _ in steps)]
            case ir.Tabulate(targets, _, length, _, values):
                steps = self._iterate_range(statement, t.ZERO, length, variables)
                rows = [[evaluate(value, variables) for value in values] for _ in steps]
                return [create_map([row[column] for row in rows]) for column in range(len(targets))]
            case ir.Fold(_, _, length, operands):
                self._consume_steps(count := max(_evaluate_known(length, variables), 0))
                return _compute_fold(statement, count, [variables[operand] for operand in operands])
            case ir.Call(procedure, arguments, targets, _, is_checked):
                try:
                    return self.call(
                        procedure.body, procedure, [evaluate(argument, variables) for argument in arguments]
                    )
                except _Stop as stop:
                    if is_checked or stop.status not in (Status.RAISED, Status.FAILED):
                        raise
                return [UNKNOWN] * len(targets)
        raise TypeError(f"statement is a {type(statement).__name__}, which is not an IR statement")

    def _iterate_range(
        self, statement: ir.ForAll | ir.Tabulate, start: Term, stop: Term, variables: Variables
    ) -> Iterator[int]:
        """Yield each index after running the body of `statement` for it."""
        for index in range(_evaluate_known(start, variables), _evaluate_known(stop, variables)):
            variables[statement.index] = index
            self.execute(statement.body, variables)
            yield index
