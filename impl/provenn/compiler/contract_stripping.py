"""Runs a kernel in CPython with no contracts at any depth."""

import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import TypeGuard, cast

_LIBRARIES = sys.stdlib_module_names | {"numpy", "numba", "icontract"}


def is_kernel(value: object) -> TypeGuard[FunctionType]:
    """Return whether `value` is a Python function from outside the standard library and `_LIBRARIES`."""
    return isinstance(value, FunctionType) and value.__module__.partition(".")[0] not in _LIBRARIES


def strip_contracts[F: Callable[..., object]](kernel: F) -> F:
    """Copy `kernel` and its callees without contracts. CrossHair would assume a callee's contract."""
    copies: dict[FunctionType, FunctionType] = {}

    def copy_function(decorated_function: Callable[..., object]) -> FunctionType:
        function = inspect.unwrap(decorated_function)
        if function not in copies:
            namespace = dict(function.__globals__)
            copies[function] = FunctionType(
                function.__code__, namespace, None, function.__defaults__, function.__closure__
            )
            for name in function.__code__.co_names:
                if is_kernel(namespace.get(name)) and not namespace[name].__module__.startswith(
                    "provenn_spec"
                ):
                    namespace[name] = copy_function(namespace[name])
        return copies[function]

    return cast(F, copy_function(kernel))
