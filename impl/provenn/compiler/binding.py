"""Repeated calls on the same buffers, without Numba's type dispatch on each call."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from provenn import debug
from provenn.compiler import CompiledKernel

if TYPE_CHECKING:
    from numba.core.registry import CPUDispatcher


def bind_arguments[R](kernel: CompiledKernel[R], *arguments: object) -> Callable[[], R]:
    """Call `kernel` once, and return a function that calls it on the current contents of `arguments`."""
    kernel(*arguments)
    if debug.level == 2:
        return partial(kernel, *arguments)
    dispatcher: CPUDispatcher = kernel._dispatcher
    return partial(dispatcher.get_overload(tuple(map(dispatcher.typeof_pyval, arguments))), *arguments)
