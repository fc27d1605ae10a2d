"""Debug mode, selected by the environment variable PROVENN_DEBUG.

0  Compiled kernels and no checks (the default).
1  Compiled kernels, with the top-level theorems checked on every public call.
2  As 1, with the kernels interpreted and every contract and loop invariant checked.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from provenn.errors import InputError, ProvennError

_LEVELS = {"": 0, "0": 0, "1": 1, "2": 2}


class TheoremViolation(ProvennError, AssertionError):
    """A result contradicts the theorem that describes it: a bug in provenn, not an input error."""


def _read_environment_level() -> int:
    setting = os.environ.get("PROVENN_DEBUG", "")
    if setting not in _LEVELS:
        raise InputError(f"PROVENN_DEBUG must be 0, 1 or 2, not {setting!r}")
    return _LEVELS[setting]


level = _read_environment_level()


@contextmanager
def at_level(new_level: int) -> Iterator[None]:
    """Set the debug level of all threads for the duration of a `with` block.

    Parameters
    ----------
    new_level : {0, 1, 2}
        The level inside the block, with the same meaning as `PROVENN_DEBUG`.

    Examples
    --------
    >>> from provenn import debug
    >>> with debug.at_level(1):
    ...     debug.level
    1
    """
    global level
    previous_level, level = level, new_level
    try:
        yield
    finally:
        level = previous_level


def assert_theorem(condition: object, theorem: str) -> None:
    """Raise TheoremViolation for `theorem` unless `condition` is true. Call it only `if debug.level`."""
    if not condition:
        raise TheoremViolation(f"this result contradicts a theorem: {theorem}")
