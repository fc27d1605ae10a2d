"""Replay a counterexample in a test. `provenn prove --write-tests` writes such tests."""

import ast
import os
import typing
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend.unit import Target
from provenn_proofs.checker.refutation.replay import Failure, FailureKind, Replayer
from provenn_proofs.checker.source import get_signature, unwrap
from provenn_proofs.driver import discovery, targets

__all__ = ["replay_counterexample"]


def _find_hinted_classes(function: Callable[..., object]) -> dict[str, type]:
    """Return the classes in the type hints of `function`, whose bare names a counterexample uses."""
    classes, pending, visited = dict[str, type](), list[Any]([function]), dict[int, object]()
    for hint in pending:
        if id(hint) in visited:
            continue
        visited[id(hint)] = hint
        pending += [typing.get_origin(hint), *typing.get_args(hint)]
        if isinstance(hint, typing.TypeAliasType):
            pending.append(hint.__value__)
        elif isinstance(hint, type) or hint is function:
            classes |= {hint.__name__: hint} if isinstance(hint, type) else {}
            with suppress(NameError, TypeError):
                pending += typing.get_type_hints(hint, format=Format.FORWARDREF).values()
    return classes


def _iter_lists(values: Any, depth: int = 4) -> Iterator[list[object]]:
    for value in values if depth else ():
        if type(value) is list:
            yield value
        if type(value) in (list, tuple):
            yield from _iter_lists(value, depth - 1)


def _replay_plain_call(
    subject: Callable[..., object], counterexample: str, default_globals: dict[str, object]
) -> Failure | None:
    """Replay a direct call of `subject` as the solver's counterexamples are, or raise `Unsupported`."""
    function, contracts = unwrap(subject)
    match ast.parse(counterexample).body:
        case [*statements, ast.Expr(ast.Call(ast.Name(function.__name__), positional, keywords))]:
            namespace = default_globals | function.__globals__
            namespace[function.__name__] = get_signature(function).bind  # this only collects the arguments
        case _:
            raise Unsupported("a counterexample that does not end with a call of the function by its name")
    exec("\n".join(map(ast.unparse, statements)), namespace)
    bound = eval(ast.unparse(ast.Call(ast.Name(function.__name__), positional, keywords)), namespace)
    bound.apply_defaults()
    replayer = Replayer(Target(function, contracts, False), list(_iter_lists(function.__globals__.values())))
    return replayer.find_failure(bound.arguments, detects_wraparound=True)


def _describe_failure(subject: Callable[..., object], counterexample: str) -> str:
    """Return how `counterexample` fails, or an empty string.

    The sandbox decides which exceptions are bugs. Only the plain replay detects wraparound, and evaluates a
    contract that was disabled when another test imported the module.
    """
    default_globals = {"Fraction": Fraction, "np": np, **_find_hinted_classes(subject)}
    default_globals[getattr(subject, "__name__", "")] = (
        subject  # the solver omits the class of a static method
    )
    replay = None
    if hasattr(os, "fork"):
        from provenn_proofs.checker.refutation.search.callees import NotSearchable
        from provenn_proofs.driver.sandboxed_replay import replay_in_sandbox

        with suppress(NotSearchable):
            replay = replay_in_sandbox(subject, counterexample, default_globals)
    if replay is not None and replay.blocked_event:
        warnings.warn(f"{counterexample} was stopped at a side effect: {replay.blocked_event}", stacklevel=3)
    if replay is not None and (replay.failure or replay.blocked_event):
        return replay.failure
    try:
        failure = _replay_plain_call(subject, counterexample, default_globals)
    except Unsupported:
        if replay is None:
            raise
        return ""
    is_excused = replay is not None and failure is not None and failure.kind is FailureKind.EXCEPTION
    return "" if failure is None or is_excused else failure.description


def replay_counterexample(file: str | os.PathLike[str], function_name: str, counterexample: str) -> None:
    """Run `counterexample` as the checker does, and fail if the call is still a counterexample.

    A plain call would miss disabled contracts, frame conditions and integer wraparound, and would hang in
    an infinite loop. A call passes if the precondition now excludes it, or if it raises a documented
    exception. It is stopped, with a warning, before a side effect such as a file write.

    Parameters
    ----------
    file : str or path
        The file that defines the function.
    function_name : str
        The name of the function, as in `FILE::FUNCTION`.
    counterexample : str
        Python source that ends with a call of the function. It is executed.

    Raises
    ------
    AssertionError
        If the call satisfies the precondition and then fails.
    """
    __tracebackhide__ = True  # pytest omits this frame
    module = targets.load_module(targets.SourceFile.read(Path(file)))
    if failure := _describe_failure(discovery.get_function(module, function_name), counterexample):
        raise AssertionError(f"{counterexample} {failure}")
