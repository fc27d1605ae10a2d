"""The sampled states of a loop, and the evaluation of candidates on them. States only filter and suggest."""

import ast
import copy
import inspect
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.frontend.unit import Target
from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.proposals import LoopInfo
from provenn_proofs.checker.refutation.replay import FailureKind, Replayer
from provenn_proofs.checker.source import Contracts

type State = dict[str, Any]

MAX_INTEGER_BITS, MAX_VALUE_BITS = 256, 4096  # of a variable, and of an expression
MAX_ARGUMENT, MAX_CALL_STEPS = 10_000, 20_000  # for a call of the user's function in a candidate
MAX_CALLS, MAX_TRUNCATED_CALLS = 6000, 30
FAILED, SKIPPED = object(), object()  # the expression raises, or exceeds a limit


class LimitExceeded(MemoryError):
    """Ends a run or an evaluation. A replay does not count a MemoryError as a failure."""


def _limit_magnitude(*arguments: object) -> None:
    if any(type(argument) is int and abs(argument) > MAX_ARGUMENT for argument in arguments):
        raise LimitExceeded


def _create_range(*arguments: int) -> range:
    _limit_magnitude(*arguments)
    return range(*arguments)


def _compute_power(base: Any, exponent: Any) -> Any:
    if exponent > MAX_INTEGER_BITS:
        raise LimitExceeded
    return base**exponent


class _PowerLimiter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow | ast.LShift):
            base = node.left if isinstance(node.op, ast.Pow) else ast.Constant(2)
            power = ast.Call(ast.Name("_provenn_power"), [base, node.right])
            return power if isinstance(node.op, ast.Pow) else ast.BinOp(node.left, ast.Mult(), power)
        return node


def get_namespace(function: FunctionType) -> dict[str, Any]:
    """Return a copy of the globals of `function`, with its closure."""
    namespace = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            namespace[name] = cell.cell_contents
    return namespace


class LimitedNamespace:
    """The globals of `function` for candidates. The user's functions get a cache and a step limit."""

    def __init__(self, function: FunctionType) -> None:
        self._original = get_namespace(function)
        self.variables: dict[str, Any] = {"range": _create_range, "_provenn_power": _compute_power}
        self._results: dict[tuple[FunctionType, str], Any] = {}
        self._call_count = self._truncated_count = 0
        self._is_in_call = False

    def import_name(self, name: str) -> None:
        value = self._original.get(name, FAILED)
        if (
            name in self.variables
            or value is FAILED
            or (isinstance(value, ModuleType) and value not in (math, np))
        ):
            return
        if not isinstance(value, FunctionType):
            self.variables[name] = value
            return
        function = inspect.unwrap(value)
        if not isinstance(function, FunctionType):
            return
        self.variables[name] = lambda *arguments: self._call_function(function, arguments)
        if name in function.__code__.co_names:  # so that its recursive calls are memoized too
            namespace = function.__globals__ | {name: self.variables[name]}
            function = FunctionType(
                function.__code__, namespace, name, function.__defaults__, function.__closure__
            )

    def _call_function(self, function: FunctionType, arguments: tuple[object, ...]) -> Any:
        _limit_magnitude(*arguments)
        if (key := (function, repr(arguments))) not in self._results:
            self._results[key] = (
                function(*arguments) if self._is_in_call else self._run_isolated(function, arguments)
            )
        if (result := self._results[key]) is SKIPPED or result is FAILED:
            raise LimitExceeded if result is SKIPPED else ValueError
        return result

    def _run_isolated(self, function: FunctionType, arguments: tuple[object, ...]) -> Any:
        self._call_count += 1
        if self._call_count > MAX_CALLS or self._truncated_count > MAX_TRUNCATED_CALLS:
            raise LimitExceeded
        results: list[object] = []

        def run_call() -> None:
            results.append(function(*copy.deepcopy(arguments)))

        self._is_in_call = True
        try:
            target = Target(cast(FunctionType, run_call), Contracts(), False)
            failure = Replayer(target, max_steps=MAX_CALL_STEPS).find_failure({})
        finally:
            self._is_in_call = False
        is_truncated = failure is not None and (
            failure.kind is FailureKind.NONTERMINATION or "RecursionError" in failure.description
        )
        self._truncated_count += is_truncated
        return results[0] if results else SKIPPED if is_truncated or failure is None else FAILED


class Trace:
    """`transitions` holds pairs of the states before and after an iteration."""

    def __init__(
        self,
        loop: LoopInfo,
        namespace: LimitedNamespace,
        budget: Budget,
    ) -> None:
        self.loop, self.states, self.transitions = loop, list[State](), list[tuple[State, State]]()
        self._namespace, self._budget = namespace, budget
        self._evaluators: dict[tuple[str, ...], Callable[..., Any]] = {}

    def compile_expression(self, source: str, *parameters: str) -> Callable[..., Any]:
        """Return a function of a state and `parameters`, which returns the value, FAILED or SKIPPED."""
        if (key := (source, *parameters)) not in self._evaluators:
            self._budget.raise_if_exhausted()
            self._evaluators[key] = self._create_evaluator(source, parameters)
        return self._evaluators[key]

    def _create_evaluator(self, source: str, parameters: tuple[str, ...]) -> Callable[..., Any]:
        if not syntax.is_pure(syntax.parse_expression(source)):
            return lambda *arguments: FAILED
        free_names = [name for name in syntax.list_free_names(source) if name not in parameters]
        names = [name for name in free_names if name in self.loop.types]
        for name in free_names:
            if name not in self.loop.types and name not in self.loop.function.__code__.co_varnames:
                self._namespace.import_name(name)
        code: Any = f"lambda {', '.join([*names, *parameters])}: ({source})"
        if "**" in source or "<<" in source:
            tree = ast.fix_missing_locations(_PowerLimiter().visit(ast.parse(code, mode="eval")))
            code = compile(tree, "<candidate>", "eval")
        function = eval(code, self._namespace.variables)

        def evaluate(state: State, *arguments: object) -> Any:
            try:
                value = function(*[state[name] for name in names], *arguments)
            except MemoryError:
                return SKIPPED
            except Exception:
                return FAILED
            return SKIPPED if type(value) is int and value.bit_length() > MAX_VALUE_BITS else value

        return evaluate

    def evaluate(self, source: str, states: Iterable[State] | None = None) -> list[Any]:
        return list(map(self.compile_expression(source), self.states if states is None else states))

    def holds(self, source: str, states: Iterable[State] | None = None) -> bool:
        """Return whether `source` is true in some state, and is false or raises in none."""
        is_confirmed = False
        for value in map(self.compile_expression(source), self.states if states is None else states):
            if value is not SKIPPED and not is_true(value):
                return False
            is_confirmed |= value is not SKIPPED
        return is_confirmed

    def is_varying(self, source: str) -> bool:
        """Return whether `source` reads a variable that the loop modifies."""
        return any(name in self.loop.modified_names for name in syntax.list_free_names(source))


def is_true(value: object) -> bool:
    return value is True or value is np.True_
