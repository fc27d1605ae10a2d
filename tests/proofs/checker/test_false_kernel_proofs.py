"""Kernels whose compiled code differs from Python's result, which the checker must not pass."""

from contextlib import suppress

import numpy as np
import pytest

from provenn.compiler.native import compile_kernel
from provenn_proofs import Verdict, prove

MINIMUM, MAXIMUM = -(2**31), 2**31 - 1
KERNEL = f"""
    @require(lambda x: -(2**40) < x < 2**40)
    @ensure(lambda x, result: result == abs(x))
    def compute_magnitude(x: int) -> int:
        return abs(x) + 0

    @require(lambda a: len(a) > 0)
    @ensure(lambda result: result == 2**40)
    def write_to_copy(a: Ints) -> int:
        copy = a.copy()
        copy[0] = 2**40
        return copy[0]

    @require(lambda a: len(a) == 2 and a[0] == {MINIMUM} and a[1] == {MAXIMUM})
    @ensure(lambda result: result == {{expected}})
    def f(a: Int32s):
        low, high = a
        {{body}}
"""


def run_compiled(function):
    with suppress(TypeError, AssertionError):  # for a None operand, and from Numba's lowering
        return compile_kernel(function, True, False)(np.array([MINIMUM, MAXIMUM], np.int32))
    return None


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return -low", 2**31),
        ("for _ in range(low, high): return 1\n        return 0", 1),
        ("items = [low]; items[0] = 2**40; return items[0]", 2**40),
        ("items = np.full(1, low); items[0] = 2**40; return items[0]", 2**40),
        ("return compute_magnitude(low)", 2**31),
        ("return write_to_copy(a)", 2**40),
        ("value = None if low < 0 else 1; result = value == 1; return result", False),
        ("value = None if low < 0 else 1; result = value in (1, 2); return result", False),
        ("value = None if low < 0 else 1; return not value", True),
        ("value = True if low < 0 else None; return value is True", True),
        ("items = [low]; other = items if low < 0 else None; return other is items", True),
        ("return 9007199254740993 / 3", 3002399751580330.5),
        ("items = [1, 2]; del items[0]; return len(items)", 1),
    ],
)
def test_kernel_that_differs_when_compiled_does_not_pass(load_module, body, expected):
    function = load_module(KERNEL.format(body=body, expected=expected)).f
    assert not prove(function, accept="bounded")
    assert run_compiled(function) != expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return -high", -MAXIMUM),
        ("return len(range(high))", MAXIMUM),
        ("items = [low]; return items[0]", MINIMUM),
        ("items = [a[0]]; items[0] = 2**40; return items[0]", 2**40),
        ("return compute_magnitude(a[0])", 2**31),
        ("value = None if low < 0 else 1; result = value is None and value == None; return result", True),
        ("return 1 / 4", 0.25),
        ("items = [len(a), 2]; del items[0]; return len(items)", 1),
    ],
)
def test_kernel_that_agrees_when_compiled_is_proved(load_module, body, expected):
    function = load_module(KERNEL.format(body=body, expected=expected)).f
    assert prove(function).verdict is Verdict.PROVED
    assert run_compiled(function) == expected


def test_optional_slice_bound_is_unsupported(load_module):
    function = load_module("""
        @ensure(lambda result: result >= 0)
        def f(a: Int32s) -> int:
            stop = None
            for _ in range(0):
                stop = 1
            return len(a[:stop])
    """).f
    assert prove(function).verdict is Verdict.UNSUPPORTED
    assert run_compiled(function) is None
