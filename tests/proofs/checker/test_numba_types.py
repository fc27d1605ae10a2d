"""The checker's types for a kernel are those of the code that Numba compiles."""

import ast
import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numba.core import event, types

import provenn
from provenn.compiler import CompiledKernel
from provenn.compiler.native import compile_kernel
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import hints
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.numba_types import infer_kernel_types
from provenn_proofs.checker.logic.terms import INT

BOOL, INT32, INT64, FLOAT = ty.BOOL_TYPE, ty.ScalarType(INT, bits=32), ty.INT64_TYPE, ty.FLOAT_TYPE


def infer_types(function):
    return infer_kernel_types(function, hints.get_parameter_types(inspect.unwrap(function)))


def find_nodes(module, text):
    """Return the nodes whose source is `text`, in source order, from a new parse of `module`."""
    nodes = ast.walk(ast.parse(Path(module.__file__).read_text(encoding="utf-8")))
    matches = [node for node in nodes if isinstance(node, ast.expr | ast.AugAssign | ast.Return)]
    matches = [node for node in matches if ast.unparse(node) == text]
    return sorted(matches, key=lambda node: (node.lineno, node.col_offset))


def get_last_type(module, text):
    return infer_types(module.target).get_type(find_nodes(module, text)[-1])


def test_types_match_compiled_typemap(load_module):
    module = load_module("""
        def target(values: Int32s, rows: FloatRows, flag: bool) -> float:
            widened = values[0]
            element = rows[0][widened]
            mixed = widened if flag else element
            either = flag or widened
            total = flag + flag
            for narrow in values:
                negated = -narrow
                magnitude = abs(narrow)
                total += negated + magnitude
            pair = (widened, element)
            second = pair[1]
            is_smaller = not widened < element
            largest = max(widened, element)
            smallest = min(widened, 3, either)
            return mixed + either + total + second + is_smaller + largest + smallest
    """)
    dispatcher = compile_kernel(module.target, False, False)
    dispatcher(np.zeros(1, np.int32), np.zeros((1, 1)), True)
    (compiled,) = dispatcher.overloads.values()
    scalar_types = {types.boolean: BOOL, types.int32: INT32, types.int64: INT64, types.float64: FLOAT}
    kernel_types = infer_types(module.target)
    names = "widened element mixed either total narrow negated magnitude second is_smaller largest smallest"

    for name in names.split():
        expected = scalar_types[compiled.type_annotation.typemap[name]]
        assert kernel_types.get_type(find_nodes(module, name)[-1]) == expected, name


def test_name_has_type_of_reaching_definition(load_module):
    module = load_module("""
        def target(values: Ints) -> float:
            minimum = math.inf
            if len(values) > 0:
                minimum = values[0]
                values[0] = minimum
            return minimum
    """)
    *_, in_branch, at_return = find_nodes(module, "minimum")

    assert infer_types(module.target).get_type(in_branch) == INT64
    assert infer_types(module.target).get_type(at_return) == FLOAT
    assert get_last_type(module, "math.inf") == FLOAT


@pytest.mark.parametrize(
    ("body", "text", "expected"),
    [
        ("for value in values: return abs(value)", "abs(value)", INT32),
        ("return abs(values[0])", "values[0]", INT64),
        ("return values[len(values) - 1]", "len(values) - 1", INT64),
        ("totals = [0, 0]; totals[0] = 0.5", "[0, 0]", ty.SequenceType(INT64, ty.Kind.LIST)),
        ("totals = [0, 0]; totals[0] = 0.5; return totals[0]", "totals[0]", INT64),
        ("totals = []; totals.append(0.5)", "[]", ty.SequenceType(FLOAT, ty.Kind.LIST)),
        ("pair = (1, 0.5); return pair[-1]", "pair[-1]", FLOAT),
        ("pair = (1, 0.5); return pair[0]", "pair", ty.TupleType((INT64, FLOAT))),
        ("total = 1; total += 0.5", "total += 0.5", FLOAT),
        ("total = 1; total += 0.5", "total", INT64),
        ("values[0] += 1 if flag else 0.5", "values[0] += 1 if flag else 0.5", FLOAT),
        ("if flag: return 0.5", "return 0", FLOAT),
        ("return flag or 0.5", "flag or 0.5", FLOAT),
        ("if flag or 0.5 * flag: return 1", "flag or 0.5 * flag", None),
        ("if values.ndim == 2: return flag * 0.5", "flag * 0.5", None),
        ("claim(len(values) + 1 > 0)", "len(values) + 1", None),
        ("return len(values)", "values", ty.ArrayType(INT32, ty.Kind.KERNEL_ARRAY, (1,), frozenset())),
    ],
)
def test_expression_type(load_module, body, text, expected):
    module = load_module(f"def target(values: Int32s, flag: bool):\n    {body}\n    return 0")

    assert infer_types(module.target) is not None
    assert get_last_type(module, text) == expected


def test_record_optional_and_list_parameters_in_indented_function(load_module):
    module = load_module("""
        class Range(NamedTuple):
            start: int
            step: float

        if True:
            def target(values: Ints, span: Range, limit: int | None, weights: list[float]):
                return span.step * weights[0] if limit is None else limit
    """)

    assert get_last_type(module, "span") == ty.TupleType((INT64, FLOAT), module.Range)
    assert get_last_type(module, "span.step") == get_last_type(module, "weights[0]") == FLOAT
    assert get_last_type(module, "limit") == INT64


@pytest.mark.parametrize("expression", ["np.uint64(1)", "np.float32(1)", "len(values) * 1j"])
def test_unmodeled_type_is_unsupported(load_module, expression):
    module = load_module(f"def target(values: Ints):\n    return {expression}")

    with pytest.raises(Unsupported, match="Numba gives the type"):
        get_last_type(module, expression)


def test_operation_with_one_type_per_branch_is_unsupported(load_module):
    module = load_module("""
        def target(values: Ints):
            if len(values) > 0:
                first = values[0]
            else:
                first = 0.5
            return first + 1
    """)
    # Converting `first` before the addition would give 2.0**53.
    assert compile_kernel(module.target, False, False)(np.array([2**53 + 1])) == 2**53 + 2

    with pytest.raises(Unsupported, match="separately for each preceding branch"):
        get_last_type(module, "first + 1")


def test_callee_types_follow_arguments_and_recursion(load_module):
    module = load_module("""
        def repeat(value, count=2):
            return value if count == 0 else repeat(value + value, count - 1)

        def target(values: Ints):
            return repeat(1, 3) + repeat(0.5, count=len(values)) + repeat(7)
    """)
    (addition,), (recursion,) = (
        find_nodes(module, text) for text in ("value + value", "repeat(value + value, count - 1)")
    )
    with event.install_recorder("numba:compile") as recorder:
        kernel_types = infer_types(module.target)

    assert recorder.buffer == []
    for text, expected in (
        ("repeat(1, 3)", INT64),
        ("repeat(0.5, count=len(values))", FLOAT),
        ("repeat(7)", INT64),
    ):
        callee_types = kernel_types.get_callee_types(find_nodes(module, text)[0])
        assert callee_types.get_type(addition) == expected
        assert callee_types.get_callee_types(recursion).get_type(addition) == expected
    assert kernel_types.get_callee_types(find_nodes(module, "len(values)")[0]).get_type(addition) is None


def test_changed_callee_code_invalidates_cache(load_module):
    module = load_module("""
        def get_integer(): return 1
        def get_float(): return 0.5
        def forward(): return get_integer()
        def target(values: Ints): return forward()
    """)
    original_types, original_code = infer_types(module.target), module.get_integer.__code__
    assert get_last_type(module, "forward()") == INT64

    module.get_integer.__code__ = module.get_float.__code__
    assert get_last_type(module, "forward()") == FLOAT

    module.get_integer.__code__ = original_code
    assert infer_types(module.target) is original_types


@pytest.mark.parametrize(
    "expression", ["all(value > 0 for value in values)", "Fraction(1, 2)", "values.missing"]
)
def test_untypable_callee_gives_none(load_module, expression):
    module = load_module(
        f"def callee(values): return {expression}\ndef target(values: Ints): return callee(values)"
    )

    assert infer_types(module.target) is None


def test_other_failure_is_raised(load_module):
    module = load_module("def target(values: Ints): return 1")
    module.target.__code__ = module.target.__code__.replace(co_name="renamed")

    with pytest.raises(RuntimeError, match="has changed since it was imported"):
        infer_kernel_types(module.target, {"values": INT64})


def has_exact_signature(kernel):
    """Return whether the hints give the element type and rank of every array, which NDArray does not."""
    try:
        parameter_types = hints.get_parameter_types(inspect.unwrap(kernel)).values()
    except Unsupported:
        return False
    parts = [part for parameter_type in parameter_types for part in ty.walk_type(parameter_type)]
    return all(part.kind is ty.Kind.KERNEL_ARRAY for part in parts if isinstance(part, ty.ArrayType))


def test_compiled_kernels_with_exact_signatures_are_typed():
    modules = [import_module(module.name) for module in pkgutil.walk_packages(provenn.__path__, "provenn.")]
    values = [value for module in modules for value in vars(module).values()]
    kernels = {value.kernel for value in values if isinstance(value, CompiledKernel)}
    kernels = list(filter(has_exact_signature, kernels))

    assert len(kernels) >= 16
    assert [kernel for kernel in kernels if infer_types(kernel) is None] == []
