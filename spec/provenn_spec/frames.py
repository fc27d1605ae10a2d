"""Frame conditions: the arrays and lists that a function may write to."""

import inspect
import math
import operator
from collections.abc import Callable, Iterator, Mapping, MutableSequence
from itertools import permutations

from provenn_spec.arrays import Floats

_ATTRIBUTE = "__modifies__"
_UNALIASED_ATTRIBUTE = "__unaliased__"


def modifies[F: Callable[..., object]](*paths: str) -> Callable[[F], F]:
    """Declare a frame condition: the function writes to no sequence in its arguments outside `paths`.

    Parameters
    ----------
    *paths : str
        The writable sequences. A path is a parameter (`"keys"`) or a field of a named tuple
        (`"tree.rows"`), and covers every sequence nested in it. With no path, no argument may change.

    Returns
    -------
    callable
        A decorator that records `paths` and returns the function without a wrapper.

    Raises
    ------
    ValueError
        If a path does not start with a parameter name, or the function already has a frame condition.

    Examples
    --------
    >>> from provenn_spec import Floats, modifies
    >>> @modifies("destination")
    ... def copy_first(source: Floats, destination: Floats) -> None:
    ...     destination[0] = source[0]
    >>> destination = [0.0]
    >>> copy_first([2.5], destination)
    >>> destination
    [2.5]
    """

    def record_paths(function: F) -> F:
        plain_function = inspect.unwrap(function)
        code = plain_function.__code__
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for path in paths:
            if path.partition(".")[0] not in parameters:
                raise ValueError(
                    f"modifies({path!r}): {function.__name__} has no such parameter among {parameters}"
                )
        if get_modifies_set(function) is not None:
            raise ValueError(f"{function.__name__} has more than one @modifies")
        setattr(plain_function, _ATTRIBUTE, frozenset(paths))
        return function

    return record_paths


def unaliased[F: Callable[..., object]](function: F) -> F:
    """Add the precondition that no array which the function may write overlaps another of its arrays.

    Without it, the kernel arrays of a call may share memory. The arrays that the function may write are
    those that `modifies` lists, or all of them if it has no frame condition.

    Parameters
    ----------
    function : callable
        A kernel.

    Returns
    -------
    callable
        `function` itself, without a wrapper.

    Examples
    --------
    >>> from provenn_spec import Floats, modifies, unaliased
    >>> @unaliased
    ... @modifies("destination")
    ... def copy_first(source: Floats, destination: Floats) -> None:
    ...     destination[0] = source[0]
    >>> copy_first([2.5], [0.0])
    """
    setattr(inspect.unwrap(function), _UNALIASED_ATTRIBUTE, True)
    return function


def is_unaliased(function: Callable[..., object]) -> bool:
    return hasattr(inspect.unwrap(function), _UNALIASED_ATTRIBUTE)


def find_aliased_paths(
    function: Callable[..., object],
    arguments: Mapping[str, object],
    overlaps: Callable[[object, object], bool] = operator.is_,
) -> tuple[str, str] | None:
    """Return the paths of two arguments that violate `unaliased`, or None."""
    modifies_set = get_modifies_set(function)
    sequences = [item for name, value in arguments.items() for item in _find_sequences(name, value)]
    for (first_path, first), (second_path, second) in permutations(
        sequences if is_unaliased(function) else (), 2
    ):
        if (modifies_set is None or is_covered(first_path, modifies_set)) and overlaps(first, second):
            return first_path, second_path
    return None


def is_same_float(value: float, old_value: float) -> bool:
    """Return whether `value` equals `old_value` or both are NaN, as they can be in uninitialized memory."""
    return value == old_value or (math.isnan(value) and math.isnan(old_value))


def is_unchanged_outside(values: Floats, old_values: Floats, start: int, stop: int) -> bool:
    return all(is_same_float(values[i], old_values[i]) for i in range(len(values)) if not start <= i < stop)


def get_modifies_set(function: Callable[..., object]) -> frozenset[str] | None:
    """Return the paths that `modifies` declared for `function`, or None if it has no frame condition."""
    return getattr(inspect.unwrap(function), _ATTRIBUTE, None)


def is_covered(path: str, modifies_set: frozenset[str]) -> bool:
    """Return whether `path`, or a tuple that contains it, is in `modifies_set`."""
    return any(
        path == declared_path or path.startswith(f"{declared_path}.") for declared_path in modifies_set
    )


def capture_frame(
    function: Callable[..., object], arguments: Mapping[str, object]
) -> Callable[[], list[str]]:
    """Snapshot `arguments`, and return a callable that lists the paths that violate the frame condition."""
    modifies_set = get_modifies_set(function)
    if modifies_set is None:
        return list
    sequences = dict(item for name, value in arguments.items() for item in _find_sequences(name, value))
    writable_ids = {id(value) for path, value in sequences.items() if is_covered(path, modifies_set)}
    snapshots = {
        path: _format_contents(value) for path, value in sequences.items() if id(value) not in writable_ids
    }
    return lambda: [
        path for path, contents in snapshots.items() if _format_contents(sequences[path]) != contents
    ]


def _find_sequences(path: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, tuple):
        for field, item in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from _find_sequences(f"{path}.{field}", item)
    elif isinstance(value, MutableSequence) or hasattr(value, "tolist"):
        yield path, value


def _format_contents(sequence: object) -> str:
    """Format `sequence` for comparison. Unlike `==`, the text equates NaNs and distinguishes signed zeros."""
    return repr(sequence.tolist() if hasattr(sequence, "tolist") else sequence)
