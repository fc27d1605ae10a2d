"""The types that Numba infers for a kernel, as the compile pass rewrites it.

Each expression is wrapped in a call of a marker function. The calls become plain copies in Numba's IR
before any analysis runs, so constants and branch pruning are unaffected, and the typemap has an entry for
each copy. Numba compiles its own overloads, such as `max`, once per signature. A kernel itself is compiled
only if it uses types for which Numba may fail after inference. Numba is imported on first use.
"""

import ast
import dis
import inspect
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice, product
from types import FunctionType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from provenn.compiler.contract_stripping import is_kernel
from provenn.compiler.rewrite import UNSIGNED, WIDEN, RewrittenFunction, rewrite_function
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.values import NONE
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT

if TYPE_CHECKING:
    from numba.core import ir, types

type _Span = tuple[int | None, ...]  # in the order of `dis.Positions`
type _Arguments = tuple[types.Type, ...]

MAX_SIGNATURES = 16
_MARKER_PREFIX = "_marker_"
_OPERATIONS = frozenset({"BINARY_OP", "CALL", "COMPARE_OP", "UNARY_NEGATIVE", "UNARY_INVERT"})
# These handle `with`, `literally`, `literal_unroll` and `inline="always"`, which no checked kernel has.
_SKIPPED_PASSES = frozenset({"WithLifting", "InlineInlinables", "FindLiterallyCalls", "LiteralUnroll"})


@dataclass(frozen=True, eq=False)
class KernelTypes:
    """The types in one function for one signature. Nodes are matched by their source position."""

    _types: dict[_Span, types.Type] = field(default_factory=dict)
    _calls: dict[_Span, tuple[_Kernel, _Arguments]] = field(default_factory=dict)
    _ambiguous_spans: frozenset[_Span] = frozenset()
    _call_spans: frozenset[_Span] = frozenset()  # of the calls in the source, which may create an array
    _return_type: types.Type | None = None
    _may_fail_to_compile: bool = False
    _has_array_sequence: bool = False

    def get_type(self, node: ast.expr | ast.AugAssign | ast.Return) -> ty.Type | None:
        """Return the type of the value of `node`, or None if it holds no number or is never evaluated.

        An AugAssign has the type of its result, and its target that of the old value. A Return has the
        function's return type, to which Numba converts the returned value.
        """
        span = _get_span(node)
        if span in self._ambiguous_spans:
            raise Unsupported(
                f"`{ast.unparse(node)}`, which Numba types separately for each preceding branch"
            )
        return _convert_from_numba(self._types[span]) if span in self._types else None

    def is_optional(self, node: ast.expr) -> bool:
        """Return whether Numba's type for `node`, or for one of its items, is "None or another type"."""
        return _has_optional(self._types.get(_get_span(node)))

    def is_literal_list(self, node: ast.expr) -> bool:
        """Return whether Numba's type for `node` records the literals from which the list was built."""
        return getattr(self._types.get(_get_span(node)), "initial_value", None) is not None

    def get_callee_types(self, node: ast.Call) -> KernelTypes:
        """Return the callee's types, which are empty unless `node` is a live call of a Python function."""
        if (call := self._calls.get(_get_span(node))) is None:
            return KernelTypes()
        kernel, arguments = call
        return kernel.infer_types(arguments)

    def list_transitive_types(self) -> list[KernelTypes]:
        """Return these types, and those of every transitive callee."""
        reached = [self]
        for caller in reached:
            callees = (kernel.infer_types(arguments) for kernel, arguments in caller._calls.values())
            reached += [callee for callee in dict.fromkeys(callees) if callee not in reached]
        return reached


def infer_kernel_types(function: FunctionType, parameter_types: dict[str, ty.Type]) -> KernelTypes | None:
    """Return the types in `function` for `parameter_types`, or None if Numba cannot type it."""
    from numba.core.compiler_lock import global_compiler_lock

    try:
        arguments = tuple(map(_convert_to_numba, parameter_types.values()))
        with global_compiler_lock:
            return _get_kernel(inspect.unwrap(function)).infer_types(arguments)
    except _get_typing_errors():
        return None


def validate_signatures(
    function: FunctionType, general: KernelTypes, parameter_types: dict[str, ty.Type]
) -> None:
    """Numba compiles `None` and a value separately, and prunes branches before it unifies types."""
    signatures = list(islice(product(*map(_list_alternatives, parameter_types.values())), MAX_SIGNATURES + 1))
    if len(signatures) > MAX_SIGNATURES:
        raise Unsupported(f"a kernel whose optional parameters give more than {MAX_SIGNATURES} signatures")
    for signature in signatures if len(signatures) > 1 else ():
        special = infer_kernel_types(function, dict(zip(parameter_types, signature, strict=True)))
        if special is None or not _has_same_types(special, general, set()):
            names = ", ".join(map(ty.format_type, signature))
            raise Unsupported(
                f"a kernel with an optional parameter that Numba types differently for ({names})"
            )


def validate_compilation(function: FunctionType, parameter_types: dict[str, ty.Type]) -> None:
    """Raise unless each signature compiles, and Python can receive its result."""
    function = inspect.unwrap(function)
    if any(isinstance(part, list) for part in _walk_tuples(function.__defaults__)):
        raise Unsupported(f"a list in a default argument of the kernel {function.__name__}")
    for signature in product(*map(_list_alternatives, parameter_types.values())):
        kernel_types = infer_kernel_types(function, dict(zip(parameter_types, signature, strict=True)))
        if kernel_types is None:  # `validate_signatures` reports it
            continue
        if not _is_boxable(kernel_types._return_type):
            raise Unsupported(f"a kernel that returns a value of Numba's type {kernel_types._return_type}")
        if any(reached._may_fail_to_compile for reached in kernel_types.list_transitive_types()):
            arguments = tuple(map(_convert_to_numba, signature))
            if error := _find_compilation_error(_get_kernel(function), arguments):
                raise Unsupported(f"{function.__name__}, which Numba types but fails to compile ({error})")


def list_dispatch_assumptions(function: FunctionType, parameter_types: dict[str, ty.Type]) -> list[str]:
    """Return what a call from Python needs of the arguments, so that Numba gives them the checked types."""
    assumptions = [
        f"each sequence in {name} is a list that is not empty, so that Numba can type it"
        for name, parameter_type in parameter_types.items()
        if any(isinstance(part, ty.ListType) for part in ty.walk_type(parameter_type))
    ]
    kernel_types = infer_kernel_types(function, parameter_types) or KernelTypes()
    if any(reached._has_array_sequence for reached in kernel_types.list_transitive_types()):
        assumptions.append("the arrays in one list or tuple are C-contiguous and writable")
    return assumptions


def is_typed_as_hinted(
    function: FunctionType, actual: KernelTypes, parameter_types: dict[str, ty.Type]
) -> bool:
    """Return whether the proof for `parameter_types` covers the code that Numba compiles for one call."""
    hinted = infer_kernel_types(function, parameter_types)
    return hinted is not None and _has_same_types(actual, hinted, set())


def _walk_tuples(value: object) -> Iterator[object]:
    yield value
    for item in value if isinstance(value, tuple) else ():
        yield from _walk_tuples(item)


def _walk_numba_type(numba_type: Any) -> Iterator[Any]:
    """Yield `numba_type`, and the types inside its tuples, lists and optional values."""
    from numba.core.types import containers, misc

    yield numba_type
    if isinstance(numba_type, containers.BaseTuple):
        for item in numba_type.types:
            yield from _walk_numba_type(item)
    elif isinstance(numba_type, containers.List):
        yield from _walk_numba_type(numba_type.dtype)
    elif isinstance(numba_type, misc.Optional):
        yield from _walk_numba_type(numba_type.type)


def _has_part(numba_type: Any, *classes: type) -> bool:
    return any(isinstance(part, classes) for part in _walk_numba_type(numba_type))


def _has_optional(numba_type: Any) -> bool:
    from numba.core.types import misc

    return _has_part(numba_type, misc.Optional)


def _is_boxable(numba_type: Any) -> bool:
    """Return whether Numba converts a result of this type to the Python object that the checker models."""
    from numba.core import types
    from numba.core.types import containers, misc

    leaves = types.Number, types.Boolean, types.Array, misc.NoneType, misc.UnicodeType, misc.StringLiteral
    classes = (*leaves, containers.BaseTuple, containers.List, misc.Optional)
    return all(isinstance(part, classes) for part in _walk_numba_type(numba_type))


def _list_expressions(function_ir: ir.FunctionIR) -> list[ir.Expr]:
    return [expression for block in function_ir.blocks.values() for expression in block.find_exprs()]


def _may_fail_to_compile(function_ir: ir.FunctionIR, typemap: Mapping[str, Any]) -> bool:
    """Numba's code generator is incomplete for optional values, lists, and operations on whole tuples."""
    from numba.core import types
    from numba.core.types import containers, misc

    def is_tuple_operation(expression: ir.Expr) -> bool:
        if expression.op == "static_getitem":
            is_tuple = isinstance(typemap[expression.value.name], containers.BaseTuple)
            return is_tuple and type(expression.index) is not int
        operands = [typemap[variable.name] for variable in expression.list_vars()]
        if expression.op == "call":
            is_builtin = isinstance(typemap[expression.func.name], types.Function | types.BoundFunction)
        else:
            is_builtin = expression.op in ("binop", "inplace_binop", "unary")
        return is_builtin and any(isinstance(operand, containers.BaseTuple) for operand in operands)

    return any(_has_part(part, misc.Optional, containers.List) for part in set(typemap.values())) or any(
        map(is_tuple_operation, _list_expressions(function_ir))
    )


def _has_array_sequence(function_ir: ir.FunctionIR, typemap: Mapping[str, Any]) -> bool:
    """Return whether arrays must have one type, as the items of a list or of a tuple that is a sequence."""
    from numba.core import types
    from numba.core.types import containers

    sequences = [part for part in typemap.values() if isinstance(part, containers.List)]
    for expression in _list_expressions(function_ir):
        is_builtin = expression.op == "call" and isinstance(typemap[expression.func.name], types.Function)
        if expression.op in ("getiter", "getitem") or (
            is_builtin and typemap[expression.func.name].typing_key in (zip, enumerate, list)
        ):
            operands = (typemap[variable.name] for variable in expression.list_vars())
            sequences += [operand for operand in operands if isinstance(operand, containers.BaseTuple)]
    return any(_has_part(sequence, types.Array) for sequence in sequences)


@cache
def _find_compilation_error(kernel: _Kernel, arguments: _Arguments) -> str:
    """Return the name of the exception that compiling `kernel` for `arguments` raises, or else ""."""
    from numba.core.caching import NullCache

    from provenn.compiler.native import compile_kernel

    dispatcher: Any = compile_kernel(kernel.source.function, allocates=True, unaliased=False)
    dispatcher._cache = NullCache()
    try:
        with warnings.catch_warnings(action="ignore"):
            dispatcher.compile(arguments)
    except Exception as error:  # a gap in Numba's code generator can raise anything
        return type(error).__name__
    return ""


def _list_alternatives(value_type: ty.Type) -> Iterator[ty.Type]:
    """Yield the types without unions that an argument of `value_type` may have, outside lists."""
    for option in ty.get_options(value_type):
        if isinstance(option, ty.TupleType):
            for items in product(*map(_list_alternatives, option.items)):
                yield ty.TupleType(items, option.record)
        else:
            yield option


def _has_same_types(special: KernelTypes, general: KernelTypes, visited: set[Hashable]) -> bool:
    """Return whether each number and new array in `special`, and in its callees, is typed as in `general`."""

    def is_same(span: _Span, first: ty.Type | None, second: ty.Type | None) -> bool:
        if isinstance(first, ty.TupleType) and isinstance(second, ty.TupleType):
            return all(map(partial(is_same, span), first.items, second.items, strict=True))
        is_existing_array = isinstance(first, ty.ArrayType) and span not in special._call_spans
        return is_existing_array or first in (None, ty.NEVER, second)

    if special is general or (special, general) in visited:
        return True
    visited.add((special, general))
    return all(
        is_same(span, _convert_from_numba(special._types[span]), _convert_from_numba(general._types[span]))
        and _has_optional(special._types[span]) <= _has_optional(general._types[span])
        for span in special._types.keys() & general._types.keys()
    ) and all(
        _has_same_types(kernel.infer_types(arguments), kernel.infer_types(general._calls[span][1]), visited)
        for span, (kernel, arguments) in special._calls.items()
        if span in general._calls
    )


def _get_typing_errors() -> tuple[type[Exception], ...]:
    from numba.core import errors

    return (
        errors.TypingError,
        errors.UnsupportedError,
        errors.UnsupportedBytecodeError,
        errors.NumbaRuntimeError,
    )


def _convert_to_numba(value_type: ty.Type) -> Any:
    from numba.core import errors, types
    from numba.core.types import containers, misc

    match value_type:
        case ty.ScalarType(sort, _, bits) if sort is INT:
            return types.Integer.from_bitwidth(bits or 64)
        case ty.ScalarType(sort) if sort in (BOOL, FLOAT):
            return types.boolean if sort is BOOL else types.float64
        case ty.ScalarType():
            raise errors.TypingError(f"Numba has no type for {ty.format_type(value_type)}")
        case NONE.type:
            return types.none
        case ty.ArrayType(element):
            return types.Array(_convert_to_numba(element), value_type.rank, "C")
        case ty.TupleType(items, record):
            return containers.BaseTuple.from_types(list(map(_convert_to_numba, items)), record)
        case ty.ListType(element, kind) | ty.SequenceType(element, kind) if kind is not ty.Kind.TUPLE:
            if _has_part(item := _convert_to_numba(element), containers.List, misc.Optional):
                raise errors.TypingError(f"Numba cannot unbox a {ty.format_type(value_type)}")
            return containers.List(item, reflected=True)
        case ty.UnionType(options) if len(options) == 2 and NONE.type in options:
            return misc.Optional(_convert_to_numba(options[1 - options.index(NONE.type)]))
    raise Unsupported(
        f"a kernel parameter of type {ty.format_type(value_type)}, which has several Numba types"
    )


@cache
def _convert_from_numba(numba_type: Any) -> ty.Type | None:
    from numba.core import types
    from numba.core.types import containers, iterators, misc

    match numba_type := misc.unliteral(numba_type):
        case misc.Optional():
            return _convert_from_numba(numba_type.type)
        case types.Boolean():
            return ty.BOOL_TYPE
        case types.Integer() if numba_type in types.signed_domain:
            return ty.ScalarType(INT, bits=numba_type.bitwidth)  # type: ignore[attr-defined]
        case types.Float(bitwidth=64):
            return ty.FLOAT_TYPE
        case types.Number():
            raise Unsupported(f"a value to which Numba gives the type {numba_type}")
        case containers.BaseTuple():
            items = tuple(_convert_from_numba(item) or ty.NEVER for item in numba_type.types)
            return ty.TupleType(items, getattr(numba_type, "instance_class", None))
        case containers.List() if element := _convert_from_numba(numba_type.dtype):
            return ty.SequenceType(element, ty.Kind.LIST)
        case iterators.RangeType() if element := _convert_from_numba(numba_type.dtype):
            return ty.SequenceType(element, ty.Kind.RANGE)
        case types.Array() if isinstance(element := _convert_from_numba(numba_type.dtype), ty.ScalarType):
            return ty.ArrayType(element, ty.Kind.KERNEL_ARRAY, (1,) * numba_type.ndim, frozenset())
    return None


def _get_span(node: ast.expr | ast.stmt, indentation: int = 0) -> _Span:
    return (
        node.lineno,
        node.end_lineno,
        node.col_offset + indentation,
        (node.end_col_offset or 0) + indentation,
    )


@dataclass(frozen=True, eq=False)
class _Source:
    """One version of a function, compared by identity."""

    function: FunctionType
    rewritten: RewrittenFunction
    indentation: int  # the columns that `rewrite_function` removed from each line
    callees: list[FunctionType]
    dependencies: list[object]  # kept alive, since the cache key holds their ids


_sources: dict[Hashable, _Source] = {}
_kernels: dict[tuple[_Source, ...], _Kernel] = {}


def _get_source(function: FunctionType) -> _Source:
    dependencies: list[object] = [function, function.__code__, function.__defaults__]
    dependencies += map(function.__globals__.get, function.__code__.co_names)
    dependencies += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = set[ModuleType]()
    for value in dependencies:  # the compile pass also reads the attributes of modules, at any depth
        if isinstance(value, ModuleType) and value not in modules:
            modules.add(value)
            dependencies += map(vars(value).get, function.__code__.co_names)
    key = tuple(map(id, dependencies))
    if key not in _sources:
        definition, free_variables = rewritten = rewrite_function(function)
        if not all(is_constant_expression(default) for default in definition.args.kw_defaults if default):
            raise Unsupported(f"a keyword-only default of {function.__name__} that is not a literal")
        if any(isinstance(node, ast.Raise) and node.cause for node in ast.walk(definition)):
            raise Unsupported(f"`raise ... from` in the kernel {function.__name__}")
        line = inspect.findsource(function)[0][definition.lineno - 1]
        indentation = len(line) - len(line.lstrip()) - definition.col_offset
        callees = [inspect.unwrap(value) for value in free_variables.values() if is_kernel(value)]
        _sources[key] = _Source(function, rewritten, indentation, callees, dependencies)
    return _sources[key]


def _get_kernel(function: FunctionType) -> _Kernel:
    """Return the kernel for the current code of `function` and of its transitive callees."""
    from provenn.compiler.native import link_function

    sources = [_get_source(function)]
    for source in sources:
        sources += [
            other_source
            for other_source in dict.fromkeys(map(_get_source, source.callees))
            if other_source not in sources
        ]
    key = tuple(sources)
    if key not in _kernels:
        kernel = _kernels[key] = _Kernel(sources[0])
        callees = {callee: _get_kernel(callee).dispatcher for callee in sources[0].callees}
        link_function(kernel.dispatcher.py_func, sources[0].rewritten, callees)
    return _kernels[key]


class _Marker(NamedTuple):
    span: _Span
    target_span: _Span | None  # of an AugAssign, whose marker wraps the right operand


class _MarkerInserter(ast.NodeTransformer):
    def __init__(self, indentation: int) -> None:
        self.markers: dict[str, _Marker] = {}
        self._indentation = indentation
        self._unmarked: set[ast.AST] = set()

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Lambda | ast.GeneratorExp | ast.FunctionDef):
            return node
        self._unmarked.update(_list_unmarked_children(node))
        is_marked = _is_markable(node) and node not in self._unmarked
        if not is_constant_expression(node):  # CPython folds it to one literal
            self.generic_visit(node)
        if isinstance(node, ast.AugAssign):
            node.value = self._insert_marker(node.value, node, _get_span(node.target, self._indentation))
        return self._insert_marker(node, node, None) if is_marked and isinstance(node, ast.expr) else node

    def _insert_marker(
        self, value: ast.expr, node: ast.expr | ast.stmt, target_span: _Span | None
    ) -> ast.expr:
        name = f"{_MARKER_PREFIX}{len(self.markers)}"
        self.markers[name] = _Marker(_get_span(node, self._indentation), target_span)
        function = ast.copy_location(ast.Name(name, ast.Load()), value)
        return ast.copy_location(ast.Call(function, [value], []), value)


def _is_markable(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(name)):
            return name != UNSIGNED  # it has the position of its argument
        case ast.Name(ctx=context) | ast.Attribute(ctx=context) | ast.List(ctx=context):
            return isinstance(context, ast.Load)
        case ast.Subscript():
            return False  # the enclosing call of WIDEN has its position
    return isinstance(node, ast.Call | ast.IfExp | ast.BoolOp | ast.BinOp | ast.UnaryOp | ast.ListComp)


def is_constant_expression(node: ast.AST) -> bool:
    match node:
        case ast.UnaryOp(operand=operand):
            return is_constant_expression(operand)
        case ast.BinOp(left, _, right):
            return is_constant_expression(left) and is_constant_expression(right)
    return isinstance(node, ast.Constant)


def _list_unmarked_children(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes below `node` for which CPython builds no value, and the functions that it calls."""
    match node:
        case ast.Call(function):
            yield function
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
            yield from _list_jumps(test)
        case ast.BoolOp(values=operands):
            yield from (operand for operand in operands[:-1] if isinstance(operand, ast.BoolOp))
        case ast.For(iter=ast.List() as display) | ast.Compare(comparators=[*_, ast.List() as display]):
            yield display  # it becomes a tuple
        case ast.comprehension(iter=iterable, ifs=tests):
            yield from [iterable] * isinstance(iterable, ast.List)
            for test in tests:
                yield from _list_jumps(test)


def _list_jumps(test: ast.expr) -> list[ast.expr]:
    """Return the parts of the condition `test` that compile to jumps, so that no types are unified."""
    match test:
        case ast.BoolOp(values=operands):
            pass
        case ast.UnaryOp(ast.Not(), operand):
            operands = [operand]
        case ast.IfExp(body=body, orelse=orelse):
            operands = [body, orelse]
        case _:
            return []
    return [test, *(jump for operand in operands for jump in _list_jumps(operand))]


class _Kernel:
    """A function with markers, and a dispatcher that infers types where Numba's would compile."""

    def __init__(self, source: _Source) -> None:
        from provenn.compiler.native import CalleeDispatcher, define_function

        self.source = source
        self._results: dict[_Arguments, KernelTypes | Exception] = {}
        definition, inserter = deepcopy(source.rewritten.definition), _MarkerInserter(source.indentation)
        inserter.generic_visit(definition)
        self._markers = inserter.markers
        function = define_function(source.function, definition, "")
        self.dispatcher = CalleeDispatcher(function, {}, {"nopython": True, "error_model": "numpy"})
        self.dispatcher.compile = self.infer_types

    def infer_types(self, arguments: _Arguments) -> KernelTypes:
        if arguments not in self._results:
            try:
                with self.dispatcher._compiling_counter:  # how Numba recognizes a recursive call
                    self._results[arguments] = self._run_inference(arguments)
            except _get_typing_errors() as error:
                self._results[arguments] = error
        if isinstance(result := self._results[arguments], Exception):
            raise result.with_traceback(None)
        return result

    def _run_inference(self, arguments: _Arguments) -> KernelTypes:
        from numba.core import bytecode, compiler, errors, typed_passes, untyped_passes

        dispatcher, flags = self.dispatcher, compiler.Flags()
        dispatcher.targetdescr.options.parse_as_flags(flags, dispatcher.targetoptions)
        contexts = dispatcher.typingctx, dispatcher.targetctx
        state = compiler.Compiler(*contexts, None, arguments, None, flags, {}).state
        state.func_id = bytecode.FunctionIdentity.from_function(dispatcher.py_func)
        untyped_passes.ExtractByteCode().run_pass(state)
        untyped_passes.TranslateByteCode().run_pass(state)
        untyped_passes.FixupArgs().run_pass(state)
        spans = self._remove_markers(state.func_ir)
        pipeline = compiler.DefaultPassBuilder.define_untyped_pipeline(state)
        pipeline.passes[:] = [
            compiler_pass
            for compiler_pass in pipeline.passes
            if compiler_pass[0].__name__ not in _SKIPPED_PASSES
        ]
        pipeline.run(state)
        try:
            inference_result = typed_passes.type_inference_stage(*contexts, state.func_ir, arguments, None)
        except AssertionError as error:  # how `zip` and `enumerate` reject a keyword argument
            raise errors.TypingError(repr(error)) from error
        # The attributes of a CompileResult that Numba reads when it types a call.
        dispatcher.overloads[arguments] = SimpleNamespace(
            signature=inference_result.return_type(*arguments),
            objectmode=False,
            entry_point=None,
            fndesc=SimpleNamespace(
                modname="", qualname=state.func_id.func_qualname, uid=state.func_id.unique_id
            ),
        )
        return self._collect_types(state.func_ir, inference_result, spans)

    def _remove_markers(self, function_ir: ir.FunctionIR) -> dict[str, _Span]:
        """Replace each marker call by a copy, and return the span for each variable that holds a copy."""
        from numba.core import ir, ir_utils

        spans: dict[str, _Span] = {}
        markers: dict[str, _Marker] = {}

        def copy_variable(variable: ir.Var, span: _Span) -> ir.Assign:
            copy = variable.scope.redefine(f"${_MARKER_PREFIX}{len(spans)}", variable.loc)
            spans[copy.name] = span
            return ir.Assign(variable, copy, variable.loc)

        # A marker's function reaches its call in another block through stack variables.
        assignments = [
            instruction
            for block in function_ir.blocks.values()
            for instruction in block.find_insts(ir.Assign)
        ]
        marker_count = -1
        while marker_count != (marker_count := len(markers)):
            for assignment in assignments:
                value = assignment.value
                if isinstance(value, ir.Global) and value.name in self._markers:
                    markers[assignment.target.name] = self._markers[value.name]
                elif isinstance(value, ir.Var) and value.name in markers:
                    markers[assignment.target.name] = markers[value.name]
        for block in function_ir.blocks.values():
            statements, block.body, pending = block.body, [], None
            for statement in statements:
                value = statement.value if isinstance(statement, ir.Assign) else None
                if value is not None and statement.target.name in markers:
                    continue
                block.body.append(statement)
                operation = value.op if isinstance(value, ir.Expr) else None
                if operation == "call" and (marker := markers.get(statement.value.func.name)):
                    (statement.value,) = statement.value.args
                    if marker.target_span:
                        pending = marker.span, marker.target_span
                    elif statement.target.is_temp:
                        spans[statement.target.name] = marker.span
                    else:
                        block.body.insert(-1, copy_variable(statement.value, marker.span))
                elif operation == "inplace_binop" and pending:
                    block.body.insert(-1, copy_variable(statement.value.lhs, pending[1]))
                    block.body.append(copy_variable(statement.target, pending[0]))
                    pending = None
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        return spans

    def _collect_types(
        self, function_ir: ir.FunctionIR, inference_result: Any, spans: dict[str, _Span]
    ) -> KernelTypes:
        from numba.core import ir, types
        from numba.core.types import misc

        typemap, source = inference_result.typemap, self.source
        span_types = {span: typemap[name] for name, span in spans.items() if name in typemap}
        call_spans = set()
        for node in ast.walk(source.rewritten.definition):
            if isinstance(node, ast.Return):
                span_types[_get_span(node, source.indentation)] = inference_result.return_type
            elif isinstance(node, ast.Call) and getattr(node.func, "id", None) not in (WIDEN, UNSIGNED):
                call_spans.add(_get_span(node, source.indentation))
        calls, calls_by_variable, converts_at_join = {}, {}, False
        for block in function_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                name, value = assignment.target.name, assignment.value
                incoming = (
                    value.incoming_values if isinstance(value, ir.Expr) and value.op == "phi" else [value]
                )
                converts_at_join |= any(
                    isinstance(incoming_value, ir.Var)
                    and misc.unliteral(typemap[incoming_value.name]) != misc.unliteral(typemap[name])
                    for incoming_value in incoming
                )
                if isinstance(value, ir.Expr) and value.op == "call":
                    callee_type = typemap[value.func.name]
                    callee_type = getattr(callee_type, "dispatcher_type", callee_type)
                    if isinstance(callee_type, types.Dispatcher):
                        kernel = callee_type.dispatcher.compile.__self__
                        if isinstance(kernel, _Kernel):
                            calls_by_variable[name] = kernel, tuple(inference_result.calltypes[value].args)
                elif name in spans and isinstance(value, ir.Var) and value.name in calls_by_variable:
                    calls[spans[name]] = calls_by_variable[value.name]
        ambiguous_spans = _find_duplicated_operations(source) if converts_at_join else frozenset()
        return KernelTypes(
            span_types,
            calls,
            ambiguous_spans,
            frozenset(call_spans),
            inference_result.return_type,
            _may_fail_to_compile(function_ir, typemap),
            _has_array_sequence(function_ir, typemap),
        )


def _find_duplicated_operations(source: _Source) -> frozenset[_Span]:
    """Return the operations that CPython copies into each preceding branch, as in a short `return x + 1`.

    Markers prevent the copies, so `x` would have its unified type although each copy has its own.
    """
    from provenn.compiler.native import define_function

    function = define_function(source.function, source.rewritten.definition, "")
    counts = Counter(
        (instruction.opname, instruction.positions)
        for instruction in dis.get_instructions(function)
        if instruction.opname in _OPERATIONS
    )
    duplicates = {positions for (_, positions), count in counts.items() if count > 1}
    return frozenset(
        _get_span(node, source.indentation)
        for statement in ast.walk(source.rewritten.definition)
        if isinstance(statement, ast.Return)
        for node in ast.walk(statement)
        if isinstance(node, ast.expr) and _get_span(node) in duplicates and not _has_subscript(node)
    )


def _has_subscript(node: ast.expr) -> bool:
    """A subscript adds calls that share positions, and makes a statement too long for CPython to copy."""
    return any(isinstance(part, ast.Name) and part.id in (WIDEN, UNSIGNED) for part in ast.walk(node))
