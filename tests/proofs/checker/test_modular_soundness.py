"""Programs with a failing call, which an unsound summary, frame condition or precondition would prove."""

import textwrap

import numpy as np
import pytest
from icontract import ViolationError

from provenn.compiler import compile_lazily
from provenn_proofs import Verdict, prove
from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.frontend.procedures import create_target
from provenn_proofs.checker.source import unwrap
from provenn_proofs.checker.vcgen.discharge import SearchLevel
from provenn_proofs.checker.verifier import Checker, start_check
from provenn_spec.frames import capture_frame

PRELUDE = """
from provenn_spec import modifies

TABLE = [1]
SHARED = [1.0]

@unaliased
@ensure(lambda result: result)
def accept_distinct(a: np.ndarray, b: np.ndarray):
    return True
"""

# Each case has a source, a call that satisfies the precondition of `f`, and the exception that it raises.
INVALID = {
    "global list read after the recursive call": (
        """
        @require(lambda xs, n: len(xs) > 0 and n >= 0)
        @ensure(lambda result: result == 1)
        def f(xs: list[int], n: int):
            if n > 0:
                xs[0] = 5
                return f(xs, n - 1)
            return TABLE[0]
        """,
        "f(TABLE, 1)",
        ViolationError,
    ),
    "predicate without parameters": (
        """
        def is_ready():
            return TABLE[0] == 1

        @require(lambda xs: len(xs) > 0 and is_ready())
        @ensure(lambda: is_ready())
        def f(xs: list[int]):
            xs[0] = 0
        """,
        "f(TABLE)",
        ViolationError,
    ),
    "write to an argument that was stored through a join": (
        """
        @require(lambda xs: len(xs) > 0)
        @ensure(lambda result: result == 0)
        def write(xs: list[int], c: bool):
            row = [0]
            row[0] = 0
            a, b = [row], [xs]
            (a if c else b)[0] = xs
            a[0][0] = 7
            return 0

        @ensure(lambda result: result == 1)
        def f(c: bool):
            xs = [1]
            write(xs, c)
            return xs[0]
        """,
        "f(True)",
        ViolationError,
    ),
    "two results that are one list": (
        """
        @ensure(lambda result: len(result[0]) == 1 == len(result[1]) and result[1][0] == 1)
        def create_pair(n: int):
            first, second = [1], [1]
            first[0] = second[0] = 1
            a, b = [first], [second]
            (a if n == 12345 else b)[0] = second
            return a[0], second

        @ensure(lambda result: result == 1)
        def f(n: int):
            a, b = create_pair(n)
            a[0] = 5
            return b[0]
        """,
        "f(12345)",
        ViolationError,
    ),
    "callee reads an alias under a wider element type": (
        """
        @require(lambda ys: len(ys) > 0)
        @ensure(lambda result: result == 0)
        def read(ys: Sequence[int | bool]):
            return ys[0] * 0

        @require(lambda xs, ys: len(xs) > 0 and len(ys) > 0)
        def f(xs: list[int | None], ys: list[int]):
            xs[0] = None
            return read(ys)
        """,
        "f(xs := [1], xs)",
        TypeError,
    ),
    "shape of a list in a transitive callee": (
        """
        @ensure(lambda result: result >= 0)
        def get_size(a: Floats):
            return a.shape[0]

        @ensure(lambda result: result >= 0)
        def forward(a: Floats):
            return get_size(a)

        @ensure(lambda result: result >= 0)
        def f(xs: list[float], n: int):
            return forward(xs) if n == 12345 else 0
        """,
        "f([], 12345)",
        AttributeError,
    ),
    "one list as a kernel array and as a list": (
        """
        @require(lambda a, b: len(a) > 0 and len(b) > 0 and a[0] == 1.0)
        @ensure(lambda result: result == 1.0)
        def write(a: Floats, b: list[float]):
            b[0] = 2.0
            return a[0]

        @ensure(lambda result: result == 1.0)
        def f():
            xs = [1.0]
            return write(xs, xs)
        """,
        "f()",
        ViolationError,
    ),
    "interpreted kernel writes a list": (
        """
        @require(lambda a, b: len(a) > 0 and len(b) > 0 and a[0] == 1.0)
        @ensure(lambda result: result == 1.0)
        def f(a: Floats, b: list[float], c: Fraction):
            b[0] = 2.0
            return a[0]
        """,
        "f(SHARED, SHARED, Fraction(0))",
        ViolationError,
    ),
    "interpreted kernel writes a global list": (
        """
        @require(lambda a: len(a) > 0)
        @ensure(lambda result: result == 1.0)
        def f(a: Floats, c: Fraction):
            a[0] = 2.0
            return SHARED[0]
        """,
        "f(SHARED, Fraction(0))",
        ViolationError,
    ),
    "aliasing condition of a callee in the precondition": (
        """
        @require(lambda a, c: c or accept_distinct(a, a))
        @ensure(lambda result: result)
        def f(a: np.ndarray, c: bool):
            return c
        """,
        "f(np.zeros(1), False)",
        ViolationError,
    ),
    "aliasing condition of a callee in an assumed postcondition": (
        """
        @modifies()
        @ensure(lambda a, b: accept_distinct(a, b))
        def read(a: np.ndarray, b: np.ndarray):
            pass

        @ensure(lambda result: result)
        def f(a: np.ndarray):
            read(a, a)
            return False
        """,
        "f(np.zeros(1))",
        ViolationError,
    ),
    "array that only a claim allocates": (
        """
        @require(lambda n: n >= 0)
        @ensure(lambda result, n: len(result) == n)
        def create_zeros(n: int):
            return np.zeros(n)

        @require(lambda n: n >= 0)
        @ensure(lambda result: result < 2**70)
        def f(n: int):
            claim(lambda: len(create_zeros(n)) == n)
            return n
        """,
        "f(2**70)",
        ViolationError,
    ),
    "callee assumes that an alias has its hinted element type": (
        """
        @ensure(lambda a, b: a is not b or len(a) == 0)
        def compare(a: list[int], b: list[None]):
            pass

        @ensure(lambda result: result)
        def f(xs: list[int], ys: list[None]):
            xs.append(1)
            compare(xs, ys)
            return xs is not ys
        """,
        "f(xs := [], xs)",
        ViolationError,
    ),
    "negative index in the precondition of a callee in the precondition": (
        """
        @require(lambda a, i: a[i] > 0)
        @ensure(lambda result: result)
        def accept(a: Ints, i: int):
            return True

        @require(lambda a, i: accept(a, i))
        @ensure(lambda result: result >= 0)
        def f(a: Ints, i: int):
            return i
        """,
        "f([1], -1)",
        ViolationError,
    ),
    "OLD without a snapshot": (
        """
        @ensure(lambda OLD, result: result == 1)
        def f():
            return 1
        """,
        "f()",
        TypeError,
    ),
}

ROW_WRITER = """
@modifies("x")
@require(lambda x, y: len(x) > 0 and len(y) > 0)
def write(x: np.ndarray, y: np.ndarray):
    {written_name}[0] = 1.0

@require(lambda a: a.shape[0] > 1 and a.shape[1] > 0)
def f(a: np.ndarray[tuple[int, int], np.dtype[np.float64]]):
    write(a[0], a[1])
"""


def list_induction_failures(function):
    """Run the induction alone, because the sampling after it can hide a false proof."""
    with start_check(budget := Budget(30)):
        return Checker().induction.prove(create_target(*unwrap(function)), budget, SearchLevel.SHORT).failures


@pytest.mark.parametrize(("source", "call", "exception"), INVALID.values(), ids=INVALID)
def test_program_with_a_failing_call_is_not_proved(load_module, source, call, exception):
    module = load_module(PRELUDE + textwrap.dedent(source))
    assert list_induction_failures(module.f)
    with pytest.raises(exception):
        eval(call, vars(module))


def test_frame_condition_distinguishes_the_rows_of_one_array(load_module):
    assert prove(load_module(PRELUDE + ROW_WRITER.format(written_name="x")).f).verdict is Verdict.PROVED
    module = load_module(PRELUDE + ROW_WRITER.format(written_name="y"))
    assert list_induction_failures(module.f)
    x, y = np.zeros((2, 1))
    list_changed_paths = capture_frame(module.write, {"x": x, "y": y})
    module.write(x, y)
    assert list_changed_paths() == ["y"]


OPTIONAL_KERNEL = """
@ensure(lambda x, result: x is not None or result == 2**53)
def f(a: Ints, x: float | None):
    if x is None:
        return {constant}
    return x
"""


def test_optional_parameter_is_checked_for_each_numba_signature(load_module):
    assert (
        prove(load_module(OPTIONAL_KERNEL.format(constant="9007199254740992.0")).f).verdict is Verdict.PROVED
    )
    kernel = load_module(OPTIONAL_KERNEL.format(constant="9007199254740993")).f
    assert list_induction_failures(kernel)
    assert compile_lazily(kernel)(np.zeros(1, np.int64), None) == 2**53 + 1
