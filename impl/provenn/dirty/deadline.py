"""Deadlines that raise on expiry, and the exceptions for an exceeded timeout or size limit."""

from provenn._core.deadline import Deadline, validate_timeout
from provenn.errors import ProvennError


class GaveUp(ProvennError, RuntimeError):
    """A computation exceeded its timeout or a size limit, so it has no result.

    After a timeout, the error is also a `TimeoutError`.

    Examples
    --------
    >>> import pandas as pd
    >>> from provenn import GaveUp, certify
    >>> train = pd.DataFrame({"x": [0.0, 1.0], "y": ["a", "b"]})
    >>> try:
    ...     certify(train, train, "y", k=1).counts(0, timeout=0)
    ... except GaveUp as error:
    ...     print(error)
    Counting exceeded timeout=0 seconds. Increase the timeout.
    """


class TaskTimeoutError(GaveUp, TimeoutError):
    """A `TaskDeadline` expired."""


class TaskDeadline(Deadline):
    """A deadline whose error message starts with `task_name`. A `timeout` of None means no limit."""

    def __init__(self, timeout: float | None, task_name: str = "The search") -> None:
        super().__init__(validate_timeout(timeout, allow_zero=True))
        self._task_name = task_name

    def check_timeout(self) -> float:
        """Return the remaining seconds, or raise TaskTimeoutError if the deadline has expired."""
        if (seconds := self.remaining_seconds) <= 0:
            raise self.create_error()
        return seconds

    def create_error(self) -> TaskTimeoutError:
        return TaskTimeoutError(
            f"{self._task_name} exceeded timeout={self.timeout:g} seconds. Increase the timeout."
        )
