"""Calls that fail because of Numba's code generator or an array's memory, which no result may hide."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from provenn.compiler.native import compile_kernel
from provenn_proofs import Verdict, prove
from provenn_proofs.checker.frontend.procedures import NOT_COMPILED

pytestmark = pytest.mark.filterwarnings("ignore::numba.core.errors.NumbaPendingDeprecationWarning")

KERNEL = """
    def compare_pairs(n):
        value = 1 if n > 0 else None
        return (value, 1) == (1, 1)

    @require(lambda a, n: len(a) == 1 and n == 3)
    @ensure(lambda result: {postcondition})
    def f(a: Floats, n: int{parameters}):
        value = 1 if n > 0 else {alternative}
        {body}
"""


def load_kernel(load_module, body, postcondition="True", parameters=""):
    alternative = "None" if "value" in body else "0"
    source = KERNEL.format(
        body=body, postcondition=postcondition, parameters=parameters, alternative=alternative
    )
    return load_module(source).f


def run_compiled(function, *arguments):
    return compile_kernel(function, True, False)(np.zeros(1), 3, *arguments)


@pytest.mark.parametrize(
    "body",
    [
        "return (value, 1) < (2, 1)",
        "return compare_pairs(n)",
        "pair = (n, 1) if n > 0 else None; return pair[0]",
        "items = [n, 1]; items[:1] = (8, 9); return items",
        "return ((1, n),) == ((1, 2, n),)",
        "return (n, 1)[True]",
        "return range(n)",
        "return (n, math)",
        "if n < 0: raise ValueError from None",
    ],
)
def test_kernel_that_fails_after_type_inference_is_unsupported(load_module, body):
    function = load_kernel(load_module, body)
    assert prove(function).verdict is prove(function, 1).verdict is Verdict.UNSUPPORTED
    with pytest.raises(Exception):  # noqa: B017
        run_compiled(function)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return value in (1, 2)", True),
        ("return n in range(1, 5, 2)", True),
        ("items = [n, 1]; items[:1] = [8, 9]; return len(items)", 3),
        ("return (1, n) < (1, 4)", True),
    ],
)
def test_kernel_that_compiles_is_proved(load_module, body, expected):
    function = load_kernel(load_module, body, f"result == {expected}")
    result = prove(function)
    assert (result.verdict, result.assumptions) == (Verdict.PROVED, ())
    assert run_compiled(function) == expected


@pytest.mark.parametrize("test", ["value in range(3)", "9007199254740992.0 in range(2**53 + 1, 2**53 + 2)"])
def test_search_in_range_needs_integer(load_module, test):
    function = load_kernel(load_module, f"return {test}", "result")
    assert prove(function).verdict is Verdict.UNSUPPORTED
    assert not run_compiled(function)


@pytest.mark.parametrize("body", ["items = [n]; return items, items", "return [[n]] * 2"])
def test_new_list_loses_its_identity_in_result(load_module, body):
    function = load_kernel(load_module, body, "result[0] is result[1]")
    assert prove(function).verdict is Verdict.UNSUPPORTED
    first, second = run_compiled(function)
    assert first is not second
    assert prove(load_kernel(load_module, body, "result[0] == result[1] == [3]")).verdict is Verdict.PROVED


def test_list_as_default_is_unsupported(load_module):
    function = load_kernel(load_module, "return len(items)", parameters=", items: list[int] = [1]")
    assert prove(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(Exception):  # noqa: B017
        run_compiled(function)


@pytest.mark.parametrize(
    ("parameters", "body", "arguments"),
    [
        (", items: list[int | None]", "return len(items)", [[1, None]]),
        (", items: list[list[int]]", "return len(items)", [[[1]]]),
        ("", "return list(enumerate(a, start=n))", []),
    ],
)
def test_kernel_that_numba_rejects_is_checked_on_lists(load_module, parameters, body, arguments):
    function = load_kernel(load_module, body, parameters=parameters)
    assert prove(function).assumptions == (NOT_COMPILED,)
    with pytest.raises((TypeError, AssertionError)):
        run_compiled(function, *arguments)


def test_shape_of_list_is_unsupported(load_module):
    function = load_kernel(load_module, "return a.shape[0] + len(list(reversed(a)))")
    assert prove(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(AttributeError):
        function([0.0], 3)


@pytest.mark.parametrize(
    ("parameters", "body", "argument", "expected_text"),
    [
        (", b: list[int]", "return len(b)", [], "is a list that is not empty"),
        (", b: Floats", "b[:] = 0.0", np.broadcast_to(1.0, 1), "is writable"),
        (", b: Floats", "for row in (a, b): return len(row)", np.zeros(4)[::2], "C-contiguous"),
    ],
)
def test_result_lists_condition_of_dispatch(load_module, parameters, body, argument, expected_text):
    function = load_kernel(load_module, body, parameters=parameters)
    (assumption,) = prove(function).assumptions
    assert expected_text in assumption
    with pytest.raises(Exception):  # noqa: B017
        run_compiled(function, argument)


@pytest.mark.parametrize("hint", ["np.ndarray", "Floats"])
def test_result_assumes_that_written_elements_do_not_overlap(load_module, hint):
    function = load_module(f"""
        @require(lambda a: len(a) == 2)
        @ensure(lambda result: result == 1.0)
        def f(a: {hint}) -> float:
            a[0], a[1] = 1.0, 2.0
            return a[0]
    """).f
    assert any("its elements do not overlap" in text for text in prove(function).assumptions)
    with pytest.raises(AssertionError):
        function(as_strided(np.zeros(1), (2,), (0,)))


EMPTY_ARRAY = """
    @ensure(lambda result: result <= 2**56)
    def count_rows(a: np.ndarray[tuple[int, int], np.dtype[np.float64]]) -> int:
        return len(a)

    @ensure(lambda result: result <= 2**56)
    def f(n: int) -> int:
        return count_rows({array})
"""


@pytest.mark.parametrize("array", ["np.zeros(({}, 0))", "np.ones((0, 32 * {}))", "np.full(({}, 0), 1.0)"])
def test_empty_array_with_long_axis_is_not_proved(load_module, array):
    function = load_module(EMPTY_ARRAY.format(array=array.format("(2**57 if n == 123457 else 1)"))).f
    assert prove(function, explain=True).verdict is Verdict.UNKNOWN
    with pytest.raises((AssertionError, ValueError)):
        function(123457)


@pytest.mark.parametrize("array", ["np.zeros((n % 9, 0))", "np.zeros((abs(n), 2))"])
def test_array_that_memory_limits_is_proved(load_module, array):
    assert prove(load_module(EMPTY_ARRAY.format(array=array)).f).verdict is Verdict.PROVED
