"""Compiles a kernel and its transitive callees with Numba."""

import ast
import hashlib
import inspect
import math
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FunctionType
from typing import cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher
from numba.core.types.containers import BaseTuple
from numba.core.types.misc import Optional, unliteral
from numba.core.types.npytypes import Array
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from provenn.compiler.cache import ProgramCache
from provenn.compiler.contract_stripping import is_kernel
from provenn.compiler.rewrite import FLOAT64, UNSIGNED, WIDEN, RewrittenFunction, rewrite_function

type Program = dict[FunctionType, RewrittenFunction]
type _Intrinsic = tuple[Signature, Callable[..., ir.Value]]


def compile_kernel[R](kernel: Callable[..., R], allocates: bool, unaliased: bool) -> Callable[..., R]:
    """Return a dispatcher for `kernel` that compiles, or loads from the cache, once per signature."""
    entry = inspect.unwrap(kernel)
    program: Program = {}
    collect_functions(entry, program)
    digest = _compute_digest(program, (allocates, unaliased))
    # Never fastmath: the proofs rely on each operation being rounded once, in source order.
    options = {"nopython": True, "error_model": "numpy", "_nrt": allocates, "no_cfunc_wrapper": True}
    inline_options = options | {"forceinline": True, "no_cpython_wrapper": True}
    pipeline = _UnaliasedCompiler if unaliased else Compiler
    callees = {
        function: CalleeDispatcher(
            define_function(function, program[function].definition, digest), {}, inline_options, pipeline
        )
        for function in program
    }
    for function, callee in callees.items():
        link_function(callee.py_func, program[function], callees)
    # Numba identifies recursion by the function object, so the entry point needs a separate copy.
    callee_function = callees[entry].py_func
    entry_function = FunctionType(
        callee_function.__code__, callee_function.__globals__, argdefs=callee_function.__defaults__
    )
    entry_function.__qualname__ = f"{callee_function.__qualname__}_entry"
    dispatcher = _EntryDispatcher(entry_function, {}, options | {"nogil": True}, pipeline)
    dispatcher._cache = ProgramCache(entry.__name__, digest)
    return cast(Callable[..., R], dispatcher)


def _contains_array(value_type: types.Type) -> bool:
    if isinstance(value_type, BaseTuple):
        return any(map(_contains_array, value_type))
    if isinstance(value_type, Optional):
        return _contains_array(value_type.type)
    return isinstance(value_type, Array)


class _EntryDispatcher(CPUDispatcher):  # type: ignore[misc]
    def add_overload(self, result: CompileResult) -> None:
        """Reject an array in a result without reference counting: Numba would return a view's whole base."""
        if not self.targetoptions["_nrt"] and _contains_array(result.signature.return_type):
            raise TypeError(f"{self.py_func.__name__} returns an array, which requires allocates=True")
        super().add_overload(result)


class _UnaliasedCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[PassManager]:
        self.state.flags.noalias = True
        pipelines: list[PassManager] = super().define_pipelines()
        return pipelines


class CalleeDispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Sequence[types.Type], kws: Mapping[str, types.Type]) -> object:
        """Replace literal types in `args` by their base types, to avoid a compilation per literal."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


def collect_functions(function: FunctionType, program: Program) -> None:
    """Add `function` and its transitive callees to `program`, rewritten."""
    if function not in program:
        program[function] = rewrite_function(function)
        for value in filter(is_kernel, program[function].free_variables.values()):
            collect_functions(inspect.unwrap(value), program)


def link_function(
    function: FunctionType, rewritten: RewrittenFunction, callees: Mapping[FunctionType, CalleeDispatcher]
) -> None:
    """Bind the free variables of `rewritten` in the globals of `function`, which `define_function` built."""
    for name, value in rewritten.free_variables.items():
        function.__globals__[name] = (
            callees[inspect.unwrap(value)] if is_kernel(value) else _call_pow if value is math.pow else value
        )


def _compute_digest(program: Program, options: object) -> str:
    """Hash the rewritten sources of `program`, the constants that they read, `options` and this file."""
    function_indices = {function: index for index, function in enumerate(program)}

    def describe_value(value: object) -> object:
        if is_kernel(value):
            return function_indices[inspect.unwrap(value)]
        if isinstance(value, type):
            return value, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
        if hasattr(value, "__wrapped__") and type(value).__module__ == intrinsic.__module__:
            # An intrinsic pickles differently in each process.
            return value.__wrapped__.__name__, inspect.getsource(sys.modules[value.__module__])
        return pickle.dumps(value)

    descriptions = [
        (
            function.__module__,
            ast.dump(definition),
            function.__defaults__,
            {name: describe_value(free_variables[name]) for name in free_variables},
        )
        for function, (definition, free_variables) in program.items()
    ]
    return hashlib.sha256(repr((descriptions, options)).encode() + Path(__file__).read_bytes()).hexdigest()


def define_function(function: FunctionType, definition: ast.FunctionDef, digest: str) -> FunctionType:
    """Execute `definition`, the rewritten source of `function`, in a new namespace."""
    namespace = {
        "__name__": function.__module__,
        UNSIGNED: _cast_to_unsigned,
        WIDEN: _widen_to_64_bits,
        FLOAT64: np.float64,
    }
    exec(compile(ast.Module([definition], []), function.__code__.co_filename, "exec"), namespace)
    new_function = cast(FunctionType, namespace[definition.name])
    new_function.__defaults__ = function.__defaults__
    # Symbol names derive from `__qualname__`, and one process links code that different processes cached.
    new_function.__qualname__ = f"{definition.name}_{digest[:16]}"
    return new_function


def _build_cast(source_type: types.Type, target_type: types.Type) -> _Intrinsic:
    def emit_cast(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        if context.enable_nrt:
            context.nrt.incref(builder, source_type, arguments[0])
        return context.cast(builder, arguments[0], source_type, target_type)

    return target_type(source_type), emit_cast


@intrinsic  # type: ignore[untyped-decorator]
def _call_pow(typing_context: Context, base: types.Type, exponent: types.Type) -> _Intrinsic:
    """Call the C library's `pow`, as Python does.

    LLVM would rewrite its own `pow` for a constant exponent, which can change the last bit, and evaluate it
    on branches that are not taken.
    """

    def emit_call(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        function_type = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = cgutils.get_or_insert_function(builder.module, function_type, "pow")
        function.attributes.add("nobuiltin")
        return builder.call(function, arguments)

    return types.float64(types.float64, types.float64), emit_call


@intrinsic  # type: ignore[untyped-decorator]
def _cast_to_unsigned(typing_context: Context, index: types.Type) -> _Intrinsic:
    return _build_cast(index, types.uint64 if isinstance(index, types.Integer) else index)


@intrinsic  # type: ignore[untyped-decorator]
def _widen_to_64_bits(typing_context: Context, value: types.Type) -> _Intrinsic:
    if isinstance(value, types.Integer) and value.bitwidth < 64:  # type: ignore[attr-defined]
        return _build_cast(value, types.int64)
    return _build_cast(value, types.float64 if isinstance(value, types.Float) else value)
