"""Programs on which a plausible lowering disagrees with CPython or Numba."""

import copy
import math
import random
from textwrap import indent

import numpy as np
import pytest

from provenn.compiler.native import compile_kernel
from provenn_proofs.checker.errors import Unsupported
from tests.proofs.checker.differential import NoClaim, compare_run, lower_function
from tests.proofs.checker.grammars import PRELUDE

INTS, FLOATS, BOOLS = (f"array: NDArray[np.{dtype}]" for dtype in ("int64", "float64", "bool_"))
LIST, GRID = "xs: list[int]", "grid: list[list[int]]"
SHARED_LIST, SHARED_GRID, EMPTY_LIST = [1, 2], [[1], [2]], []

AGREEING = {
    "floor of np.int64": (
        INTS,
        "return math.floor(array[0]), math.ceil(array[0]), int(array[0])",
        [np.array([2**53 + 1])],
    ),
    "huge count of an empty list": (f"{LIST}, count: int", "return xs * count", [[], 2**63]),
    "huge negative count": (f"{LIST}, count: int", "return count * xs", [[1], -(2**63) - 1]),
    "largest count": (f"{LIST}, count: int", "return xs * count", [[], 2**63 - 1]),
    "empty row": (GRID, "grid.append([])\ngrid[-1].append(3)\nreturn grid", [[[1]]]),
    "ghost in a loop": (
        LIST,
        "for item in xs:\n    old = ghost(lambda: item)\n    claim(lambda: old == item)\nreturn 1",
        [[1]],
    ),
    "walrus in a def's default": (
        LIST,
        "count = 0\nfor _ in xs:\n    def inner(value=(count := count + 1)): pass\nreturn count",
        [[1, 2]],
    ),
    "walrus in a lambda's default": (
        LIST,
        "count = 0\nfor _ in xs:\n    inner = lambda value=(count := count + 1): 0\nreturn count",
        [[1, 2]],
    ),
    "identity of a list made from a tuple": (
        "seq: Sequence[int]",
        "xs = list(seq)\nreturn xs is xs, xs is seq",
        [(1,)],
    ),
    "sort of an empty list with two types": (
        f"{LIST}, fs: list[float]",
        "xs.sort()\nreturn fs[:]",
        [EMPTY_LIST, EMPTY_LIST],
    ),
}
ALIASED = {
    "store": (
        f"{LIST}, optionals: list[int | None]",
        "xs[0] = 5\nreturn optionals[0]",
        [SHARED_LIST, SHARED_LIST],
    ),
    "reverse": (
        f"{GRID}, rows: list[Sequence[int]]",
        "grid.reverse()\nreturn rows[0][0]",
        [SHARED_GRID, SHARED_GRID],
    ),
    "removed row": (
        f"{LIST}, rows: list[list[int | None]]",
        "row = rows.pop()\nxs[0] = 5\nreturn row[0]",
        [SHARED_LIST, [SHARED_LIST]],
    ),
}
OVERFLOWING = {
    "comparison": (f"{BOOLS}, number: int", "return array[0] < number", [np.array([True]), 2**64]),
    "np.full": ("number: int", "return np.full(2, number, dtype=bool)", [2**63]),
}
UNSUPPORTED = {
    "iterator with two targets": (LIST, "a, b = c, d = reversed(xs)", "an iterator"),
    "generator with two targets": (LIST, "a, b = c, d = (item for item in xs)", "an iterator"),
    "generator that is never read": (LIST, "return (item for item in xs) is None", "a generator"),
    "list += array": (FLOATS, "items = [0.0]\nitems += array", "use extend"),
    "list += NumPy scalar": (FLOATS, "items = [0.0]\nitems += array[0]", "use extend"),
    "ghost that an earlier statement reads": (
        LIST,
        "for item in xs:\n    if item:\n        return old\n    old = ghost(lambda: item)",
        "ghost",
    ),
    "recursive write with two element types": (
        f"{LIST}, optionals: list[int | None]",
        "increment_from(xs, 0)\nreturn optionals[0]",
        "a recursive function",
    ),
}
# A body, arguments on which it is modeled exactly, and arguments on which Numba differs from Python.
KERNELS = {
    "power of -1": (
        "ks: Ints",
        "return ks[0] ** ks[1]",
        [np.array([-1, 2**53 - 1])],
        [np.array([-1, 2**53 + 1])],
    ),
    "slice assignment": (
        "ks: Ints",
        "xs, ys = [1, 2, 3], [4, 5, 6]\nxs[1:2] = xs if ks[0] else ys\nreturn xs[2], xs[3]",
        [np.array([0])],
        [np.array([1])],
    ),
    "list order": (
        "us: Floats",
        "return [us[0]] <= [us[1]]",
        [np.array([2.0, 1.0])],
        [np.array([math.nan, 1.0])],
    ),
}


@pytest.fixture
def define_function(load_module):
    return lambda parameters, body: (
        load_module(f"{PRELUDE}\ndef subject({parameters}):\n{indent(body, '    ')}\n").subject
    )


def compare_function(function, arguments):
    lower_function(function, reads_annotations=True)
    return compare_run(lower_function(function), function, arguments)


@pytest.mark.parametrize(("parameters", "body", "arguments"), AGREEING.values(), ids=AGREEING)
def test_lowering_agrees_with_cpython(define_function, parameters, body, arguments):
    assert compare_function(define_function(parameters, body), arguments) in ("returned", "raised")


def test_square_of_numpy_float_is_pow(define_function):
    rng = random.Random(0)
    # Where the C library's pow is correctly rounded, the two never differ.
    bases = sorted((rng.random() for _ in range(20_000)), key=lambda base: math.pow(base, 2) == base * base)
    function = define_function(FLOATS, "return array[0] ** 2, array[1] ** 2.0")
    assert compare_function(function, [np.array(bases[:2])]) == "returned"


@pytest.mark.parametrize(("parameters", "body", "arguments"), ALIASED.values(), ids=ALIASED)
def test_write_to_list_with_two_element_types_needs_distinct_lists(
    define_function, parameters, body, arguments
):
    function = define_function(parameters, body)
    with pytest.raises(NoClaim, match="aliasing"):
        compare_function(function, arguments)
    assert compare_function(function, list(map(copy.deepcopy, arguments))) == "returned"


@pytest.mark.parametrize(("parameters", "body", "arguments"), OVERFLOWING.values(), ids=OVERFLOWING)
def test_numpy_bool_needs_64_bit_operand(define_function, parameters, body, arguments):
    with pytest.raises(NoClaim, match="overflow"):
        compare_function(define_function(parameters, body), arguments)


@pytest.mark.parametrize(("parameters", "body", "message"), UNSUPPORTED.values(), ids=UNSUPPORTED)
def test_construct_without_model_is_unsupported(define_function, parameters, body, message):
    with pytest.raises(Unsupported, match=message):
        lower_function(define_function(parameters, body))


@pytest.fixture
def compare_kernel(define_function, monkeypatch, tmp_path):
    monkeypatch.setenv("PROVENN_CACHE_DIR", str(tmp_path))

    def compare(parameters, body, arguments):
        function = define_function(parameters, body)
        compiled = compile_kernel(function, allocates=True, unaliased=False)
        return compare_run(lower_function(function), compiled, arguments)

    return compare


def test_compiled_floor_rounds_integer_to_float(compare_kernel):
    body = "return math.floor(ks[0]), math.ceil(ks[0]), int(ks[0])"
    assert compare_kernel("ks: Ints", body, [np.array([2**53 + 1])]) == "returned"


@pytest.mark.parametrize(("parameters", "body", "exact", "inexact"), KERNELS.values(), ids=KERNELS)
def test_kernel_has_obligation_where_numba_differs(compare_kernel, parameters, body, exact, inexact):
    assert compare_kernel(parameters, body, exact) == "returned"
    with pytest.raises(NoClaim, match="domain"):
        compare_kernel(parameters, body, inexact)
