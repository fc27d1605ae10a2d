"""Timeouts and deadlines, in seconds of wall-clock time."""

import math
import time
from numbers import Real

from provenn.errors import InputError


def validate_timeout(timeout: object, *, allow_zero: bool = False) -> float:
    """Return `timeout` as a float. None means no limit, and gives infinity."""
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, Real) and (float(timeout) >= 0 if allow_zero else float(timeout) > 0)):
        requirement = "at least 0" if allow_zero else "above 0"
        raise InputError(f"timeout must be a number of seconds {requirement}, not {timeout!r}.")
    return float(timeout)


class Deadline:
    """The point on the monotonic clock that lies `timeout` seconds after construction."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._start = time.monotonic()

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining_seconds(self) -> float:
        """The time until the deadline, which is negative after it."""
        return self.timeout - self.elapsed_seconds

    def has_expired(self) -> bool:
        return self.remaining_seconds <= 0
