"""Runs a kernel's source: compiled by Numba, or interpreted with its contracts in debug mode."""

from collections.abc import Callable

from provenn import debug


class CompiledKernel[R]:
    """A kernel that takes NumPy arrays by position, and is compiled when it is first called."""

    def __init__(self, kernel: Callable[..., R], allocates: bool, unaliased: bool) -> None:
        self.kernel = kernel
        self._options = allocates, unaliased
        self._dispatcher: Callable[..., R] = self._compile_and_call

    def __call__(self, *arguments: object) -> R:
        if debug.level == 2:
            from provenn.compiler.interpreter import interpret_kernel

            return interpret_kernel(self.kernel, arguments)
        return self._dispatcher(*arguments)

    def _compile_and_call(self, *arguments: object) -> R:
        from provenn.compiler.native import compile_kernel

        self._dispatcher = compile_kernel(self.kernel, *self._options)
        return self._dispatcher(*arguments)


def compile_lazily[R](
    kernel: Callable[..., R], *, allocates: bool = False, unaliased: bool = False
) -> CompiledKernel[R]:
    """Wrap `kernel` to run as machine code, without contracts, bounds checks or the GIL.

    Indices must be in range and not negative, and `a[i][j]` must index a 2-D array. Reference counting
    is disabled unless `allocates` is true, which a kernel needs to create or return a list or an array.
    `unaliased` asserts that an array that a function writes overlaps none of its other arguments, which
    lets LLVM vectorize more loops. The checker proves this at each call between kernels.
    """
    return CompiledKernel(kernel, allocates, unaliased)
