"""Proof annotations. The checker proves them; they are evaluated at run time only under PROVENN_DEBUG=2."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

_is_enforced = ContextVar("is_enforced", default=os.environ.get("PROVENN_DEBUG") == "2")


class AnnotationError(AssertionError):
    """A loop invariant, claim, ranking function, frame condition or `unaliased` was violated at run time."""


@contextmanager
def enforce_annotations(enabled: bool = True) -> Iterator[None]:
    """Evaluate the annotations inside the `with` block if `enabled`, regardless of PROVENN_DEBUG."""
    token = _is_enforced.set(enabled)
    try:
        yield
    finally:
        _is_enforced.reset(token)


def _raise_violation(message: str) -> None:
    """Raise `AnnotationError` with `message` and the source location of the annotation."""
    frame = sys._getframe(2)
    raise AnnotationError(f"{frame.f_code.co_filename}:{frame.f_lineno}: {message}")


def invariant(condition: Callable[[], object]) -> None:
    """Declare a loop invariant. The call must be at the top of the loop body.

    Parameters
    ----------
    condition : callable
        A lambda without parameters. It must be true before each iteration and when the loop condition
        becomes false.

    Raises
    ------
    AnnotationError
        If `condition` is false under PROVENN_DEBUG=2. Otherwise it is not evaluated.

    Examples
    --------
    >>> from provenn_spec import invariant
    >>> def sum_below(stop: int) -> int:
    ...     total = 0
    ...     for i in range(stop):
    ...         invariant(lambda: 2 * total == i * (i - 1))
    ...         total += i
    ...     return total
    >>> sum_below(5)
    10
    """
    if _is_enforced.get() and not condition():
        _raise_violation("the loop invariant does not hold")


def decreases(measure: Callable[[], int | tuple[int, ...]]) -> None:
    """Declare a ranking function. The call must be at the top of a loop body or a recursive function.

    Parameters
    ----------
    measure : callable
        A lambda without parameters that returns an integer. It must be nonnegative, and must strictly
        decrease with each iteration or recursive call, which proves termination.

    Raises
    ------
    AnnotationError
        If `measure` is negative under PROVENN_DEBUG=2. Otherwise it is not evaluated.

    Examples
    --------
    >>> from provenn_spec import decreases
    >>> def count_bits(value: int) -> int:
    ...     bit_count = 0
    ...     while value > 0:
    ...         decreases(lambda: value)
    ...         value, bit_count = value // 2, bit_count + 1
    ...     return bit_count
    >>> count_bits(5)
    3
    """
    if _is_enforced.get() and (max(value) if isinstance(value := measure(), tuple) else value) < 0:
        _raise_violation(f"the ranking function is negative: measure() = {value}")


def claim(condition: Callable[[], object]) -> None:
    """Declare an intermediate assertion, which the checker proves and then assumes.

    Parameters
    ----------
    condition : callable
        A lambda without parameters that must be true at the call.

    Raises
    ------
    AnnotationError
        If `condition` is false under PROVENN_DEBUG=2. Otherwise it is not evaluated.

    Examples
    --------
    >>> from provenn_spec import claim
    >>> def compute_midpoint(low: int, high: int) -> int:
    ...     middle = (low + high) // 2
    ...     claim(lambda: min(low, high) <= middle <= max(low, high))
    ...     return middle
    >>> compute_midpoint(2, 7)
    4
    """
    if _is_enforced.get() and not condition():
        _raise_violation("the claim does not hold")


def ghost[T](value: Callable[[], T]) -> T:
    """Define a ghost value, which only annotations may read, or apply a lemma as a statement.

    Parameters
    ----------
    value : callable
        A lambda without parameters that computes the ghost value or calls the lemma.

    Returns
    -------
    object
        `value()` under PROVENN_DEBUG=2. Otherwise None, and `value` is not evaluated.

    Examples
    --------
    >>> from provenn_spec import claim, ghost
    >>> def increment_first(values: list[int]) -> int:
    ...     old_values = ghost(lambda: list(values))
    ...     values[0] += 1
    ...     claim(lambda: values[0] > old_values[0])
    ...     return values[0]
    >>> increment_first([1])
    2
    """
    return value() if _is_enforced.get() else cast(T, None)
