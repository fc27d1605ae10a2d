"""The exceptions that a user can cause. Commands print them without a traceback and exit with status 2."""

from importlib import import_module
from types import ModuleType


class ProvennError(Exception):
    """The base class of the exceptions that provenn raises.

    Examples
    --------
    >>> from provenn import Box, ProvennError
    >>> try:
    ...     Box([])
    ... except ProvennError as error:
    ...     print(type(error).__name__)
    InputError
    """


class InputError(ProvennError, ValueError):
    """The input is malformed, is unsupported, or exceeds a limit in `provenn.limits`.

    It is also a `ValueError`.

    Examples
    --------
    >>> from provenn import InputError, Interval
    >>> try:
    ...     Interval(float("nan"), 1)
    ... except InputError as error:
    ...     print(error)
    lower must be a real number, not nan
    """


class MissingExtraError(ProvennError, ImportError):
    """An optional dependency is not installed. The message names the extra that installs it.

    It is also an `ImportError`.

    Examples
    --------
    >>> from provenn import MissingExtraError, ProvennError
    >>> issubclass(MissingExtraError, ProvennError), issubclass(MissingExtraError, ImportError)
    (True, True)
    """


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`, or raise MissingExtraError that names `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'Cannot import {module}. In a clone of provenn, run: pip install ".[{extra}]"'
        ) from error
