"""Running a candidate counterexample. Only a call that really fails is reported."""

import contextlib
import copy
import inspect
import io
import math
import reprlib
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple

import icontract
import numpy as np

from provenn_proofs.checker.frontend.unit import Target
from provenn_proofs.checker.source import get_signature
from provenn_spec.annotations import enforce_annotations
from provenn_spec.frames import capture_frame, find_aliased_paths

MAX_STEPS = 300_000
DEFAULT_RECURSION_LIMIT = 1000  # the checker raises the limit for itself

type Arguments = Mapping[str, object]


class FailureKind(Enum):
    CONTRACT = auto()
    EXCEPTION = auto()
    HUGE_INTEGER = auto()  # an OverflowError, which is reported only if nothing else fails
    WRAPAROUND = auto()
    NONTERMINATION = auto()


class Failure(NamedTuple):
    kind: FailureKind
    description: str


class _OutOfSteps(BaseException):
    pass


def format_literal(value: object, names: Mapping[int, str]) -> str:
    if id(value) in names:
        return names[id(value)]
    if isinstance(value, np.ndarray):
        dtype = f"np.{value.dtype.type.__name__}"
        if not value.size:
            return f"np.zeros({value.shape}, {dtype})"
        return f"np.array({format_literal(value.tolist(), {})}{f', {dtype}' * (value.dtype == np.int32)})"
    if isinstance(value, list | tuple):
        items = ", ".join(format_literal(item, names) for item in value)
        if hasattr(value, "_fields"):
            return f"{type(value).__name__}({items})"
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


def describe_exception(error: BaseException) -> str:
    return f"raises {type(error).__name__}: {error}".removesuffix(": ")


def describe_frame_violation(path: str) -> str:
    return f"changes `{path}`, which @modifies does not list"


def _name_global_lists(namespace: Mapping[str, object], global_lists: Sequence[object]) -> dict[int, str]:
    names, pending = (
        dict[int, str](),
        [(name, value) for name, value in namespace.items() if type(value) in (list, tuple)],
    )
    for name, value in pending:
        if any(value is global_list for global_list in global_lists):
            names.setdefault(id(value), name)
        if isinstance(value, list | tuple) and name.count("[") < 3:
            pending += [
                (f"{name}[{index}]", item) for index, item in enumerate(value) if type(item) in (list, tuple)
            ]
    return names


class Replayer:
    """Runs one target. `global_lists` are restored after each run, since an argument may be one of them."""

    def __init__(
        self, target: Target, global_lists: Sequence[list[object]] = (), max_steps: int = MAX_STEPS
    ) -> None:
        self._function, self._contracts = target.function, target.contracts
        self._global_lists, self._max_steps = global_lists, max_steps

    def format_call(self, arguments: Arguments) -> str:
        """Return a line of Python. A list that is passed twice gets a name first."""
        use_counts, objects = Counter[int](), dict[int, object]()
        names = (
            _name_global_lists(self._function.__globals__, self._global_lists) if self._global_lists else {}
        )

        def visit(value: object) -> None:
            if id(value) not in names:
                use_counts[id(value)] += isinstance(value, list | np.ndarray)
                for item in value if isinstance(value, list | tuple) and use_counts[id(value)] < 2 else ():
                    visit(item)
                objects[id(value)] = value

        for value in arguments.values():
            visit(value)
        lines: list[str] = []
        for key in (key for key in objects if use_counts[key] > 1):
            name = f"shared{len(lines) or ''}"
            lines.append(f"{name} = {format_literal(objects[key], names)}")
            names[key] = name
        bound = self._bind_arguments(arguments)
        texts = [format_literal(value, names) for value in bound.args]
        texts += [f"{name}={format_literal(value, names)}" for name, value in bound.kwargs.items()]
        return "; ".join([*lines, f"{self._function.__name__}({', '.join(texts)})"])

    def _bind_arguments(self, arguments: Arguments) -> inspect.BoundArguments:
        return inspect.BoundArguments(get_signature(self._function), dict(arguments))

    @contextlib.contextmanager
    def _isolate_run(self, detects_wraparound: bool = False) -> Iterator[None]:
        """Limit the steps of a run, and suppress its output and warnings."""
        step_count, previous_trace, previous_limit = 0, sys.gettrace(), sys.getrecursionlimit()
        saved_contents = [list(global_list) for global_list in self._global_lists]

        def count_step(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal step_count
            step_count += 1
            if step_count > self._max_steps:
                raise _OutOfSteps
            return count_step

        with warnings.catch_warnings(), enforce_annotations(False), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            if detects_wraparound:
                warnings.filterwarnings("error", "overflow encountered in scalar")
            sys.setrecursionlimit(sum(1 for _ in traceback.walk_stack(None)) + DEFAULT_RECURSION_LIMIT)
            sys.settrace(count_step)
            try:
                yield
            finally:
                sys.settrace(previous_trace)
                sys.setrecursionlimit(previous_limit)
                for global_list, contents in zip(self._global_lists, saved_contents, strict=True):
                    global_list[:] = contents

    def is_admitted(self, arguments: Arguments) -> bool:
        try:
            with self._isolate_run():
                is_valid = all(_evaluate_clause(clause, arguments) for clause in self._contracts.requires)
        except Exception, SystemExit, _OutOfSteps:
            return False
        return is_valid and not find_aliased_paths(self._function, arguments)

    def find_failure(self, arguments: Arguments, *, detects_wraparound: bool = False) -> Failure | None:
        """Return how the call fails, or None if it succeeds or its precondition does not admit it."""
        if not self.is_admitted(arguments):
            return None
        bound = self._bind_arguments(
            copy.deepcopy(arguments, {id(global_list): global_list for global_list in self._global_lists})
        )
        try:
            with self._isolate_run(detects_wraparound):
                return self._run_call(bound)
        except _OutOfSteps:
            return Failure(FailureKind.NONTERMINATION, "never returns")
        except MemoryError:
            return None
        except RuntimeWarning:
            return Failure(
                FailureKind.WRAPAROUND, "overflows a fixed-width integer: NumPy warns and wraps around"
            )
        except icontract.ViolationError:
            return Failure(FailureKind.CONTRACT, "violates the contract of a function that it calls")
        except (Exception, SystemExit) as error:
            kind = (
                FailureKind.HUGE_INTEGER
                if isinstance(error, OverflowError) and "too large" in str(error)
                else FailureKind.EXCEPTION
            )
            return Failure(kind, describe_exception(error))

    def _run_call(self, bound: inspect.BoundArguments) -> Failure | None:
        """The postconditions are run here, because importing CrossHair turns icontract's own checks off."""
        find_frame_violations = capture_frame(self._function, bound.arguments)
        snapshots = {
            name: _evaluate_clause(capture, bound.arguments) for name, capture in self._contracts.snapshots
        }
        result = self._function(*bound.args, **bound.kwargs)
        available = {**bound.arguments, "result": result, "OLD": SimpleNamespace(**snapshots)}
        if not all(_evaluate_clause(clause, available) for clause in self._contracts.ensures):
            return Failure(
                FailureKind.CONTRACT, f"returns {reprlib.repr(result)}, which violates its contract"
            )
        if paths := find_frame_violations():
            return Failure(FailureKind.CONTRACT, describe_frame_violation(paths[0]))
        return None


def _evaluate_clause(clause: Callable[..., object], available: Arguments) -> object:
    code = inspect.unwrap(clause).__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return clause(**{name: available[name] for name in names if name in available})
