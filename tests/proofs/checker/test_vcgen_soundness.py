"""Programs with a failing call, which unsound verification conditions once let pass.

Each failure depends on a value such as 123457, so that sampling does not find it in place of the solver.
"""

import numpy as np
import pytest

from provenn_proofs import Verdict, prove

INVALID = {
    "parameter named like a fold's symbol": (
        """
        @require(lambda source: len(source) == 1)
        @ensure(lambda result: result[0] != 123457)
        def f(source: tuple[int, ...]):
            return sorted(source)
        """,
        ((123457,),),
    ),
    "parameter that a loop assigns": (
        """
        @require(lambda xs, n: len(xs) == 1)
        @ensure(lambda xs, result: result[0][0] == xs[0][1] or xs[0][1] != 123457)
        def f(xs: tuple[tuple[int, int], ...], n: int):
            while len(xs) < 0:
                invariant(lambda: len(xs) == 1)
                decreases(lambda: 0)
                xs = xs[1:]
            return xs
        """,
        (((1, 123457),), 0),
    ),
    "parameter named like a Skolem constant": (
        """
        @require(lambda xs, some0_0: 0 <= some0_0 < len(xs) and xs[some0_0] == 0)
        @ensure(lambda xs, k: k != 123457 or all(x == 0 for x in xs))
        def f(xs: list[int], some0_0: int, k: int):
            return 0
        """,
        ([0, 1], 0, 123457),
    ),
    "parameter named like a length probe": (
        """
        @ensure(lambda xs, length, k: k != 123457 or len(xs) == len(length))
        def f(xs: list[int], length: tuple[int, ...], k: int):
            return 0
        """,
        ([], (1,), 123457),
    ),
    "parameter named like a model probe": (
        """
        @require(lambda probe: len(probe) == 1)
        @ensure(lambda n: n != 123457)
        def f(n: int, probe: tuple[int, ...]):
            return 0
        """,
        (123457, (1,)),
    ),
    "global list longer than the argument": (
        """
        TABLE = [4, 5]

        @ensure(lambda result: result >= 0)
        def f(xs: list[int], k: int):
            return len(TABLE) + (0 * xs[0] if k == 123457 else 0)
        """,
        ([], 123457),
    ),
    "row of a global list longer than the bound": (
        """
        GRID = [[1, 2, 3, 4, 5]]

        @ensure(lambda k: k != 123457)
        def f(xs: list[int], k: int):
            return len(GRID[0])
        """,
        ([], 123457),
    ),
    "length outside the domain of a precondition's operator": (
        """
        @require(lambda xs: 2 ** (1 - len(xs)) > 0)
        @ensure(lambda xs, k: k != 123457 or len(xs) < 2)
        def f(xs: list[int], k: int):
            return 0
        """,
        ([1, 2], 123457),
    ),
    "length that a precondition admits only outside its operator's domain": (
        """
        @require(lambda xs: len(xs) == 0 or 2 ** (1 - len(xs)) < 1)
        @ensure(lambda xs, k: k != 123457 or len(xs) < 2)
        def f(xs: list[int], k: int):
            return 0
        """,
        ([1, 2], 123457),
    ),
    "contradiction in a dead branch": (
        """
        @require(lambda x: x > 0)
        def f(x: int, p: bool, q: bool):
            if x > -5:
                pass
            else:
                is_valid = not (p or q) and p
                assert is_valid
            for _ in range(6):
                pass
            if x == 123457:
                assert p
        """,
        (123457, False, False),
    ),
    "recursive precondition outside an operator's domain": (
        """
        def g(k, n):
            return 2**n if k <= 0 else g(k - 1, n)

        @require(lambda n, k: k == 0 and (n != -123 or g(k, n) < 1))
        @ensure(lambda n: n != -123)
        def f(n: int, k: int):
            return 0
        """,
        (-123, 0),
    ),
    "recursive precondition that reads past its table": (
        """
        def g(n, k):
            decreases(lambda: n)
            return 0 if n <= 0 else [g(i, k) for i in range(n)][k] + 1

        @require(lambda n: n != 5 or g(1, 1) > 0)
        @ensure(lambda n: n != 123457)
        def f(n: int):
            return 0
        """,
        (123457,),
    ),
    "ranking function that reads a row out of range": (
        """
        @require(lambda n, k: 0 <= n < 5 and k >= 0)
        @ensure(lambda k: k < 2**70)
        def f(n: int, k: int):
            rows = [[0] for _ in range(n)]
            if n > 0:
                rows[0][0] = 1
                rows[0] = rows[0]
            i = 0
            while i < 1:
                decreases(lambda: 1 - i + 0 * len(rows[k]))
                i += 1
        """,
        (1, 2**71),
    ),
    "invariant about the length of a row out of range": (
        """
        @require(lambda n: 0 < n < 5)
        @ensure(lambda k: k != -123457)
        def f(n: int, k: int):
            rows = [[0] * j for j in range(n)]
            i = 0
            while i < 1:
                invariant(lambda: k > -100 or len(rows[k]) < 0)
                rows = rows[:]
                i += 1
        """,
        (1, -123457),
    ),
    "invariant about a machine integer out of range": (
        """
        @require(lambda a: 0 < len(a) < 5 and a[0] == 0)
        @ensure(lambda k: k != 2**70)
        def f(a: NDArray[np.int64], k: int):
            items = [a[0] + j for j in range(len(a))]
            i = 0
            while i < 1:
                invariant(lambda: k < 100 or items[k] == k)
                items = items[:]
                i += 1
        """,
        (np.zeros(1, np.int64), 2**70),
    ),
}


@pytest.mark.parametrize("bound", [None, 3])
@pytest.mark.parametrize("name", INVALID)
def test_program_with_a_failing_call_does_not_pass(load_module, name, bound):
    source, arguments = INVALID[name]
    function = load_module(source).f
    with pytest.raises((AssertionError, IndexError)):
        function(*arguments)
    assert prove(function, bound=bound).verdict in (Verdict.REFUTED, Verdict.UNKNOWN)


def test_recursion_in_a_postcondition_lists_the_depth_assumption(load_module):
    function = load_module(
        """
        def count_down(n):
            return 0 if n <= 0 else 1 + count_down(n - 1)

        @require(lambda n: n >= 0)
        @ensure(lambda n, result: result == count_down(n))
        def f(n: int):
            total = 0
            for i in range(n):
                invariant(lambda: total == count_down(i))
                total += 1
            return total
        """
    ).f
    with pytest.raises(RecursionError):
        function(5000)
    result = prove(function)
    assert result.verdict is Verdict.PROVED
    assert any("limit on depth" in assumption for assumption in result.assumptions)


def test_rows_of_a_comprehension_are_distinct(load_module):
    function = load_module(
        """
        @require(lambda n, i, j: 0 <= i < j < n)
        @ensure(lambda result: result == 0)
        def f(n: int, i: int, j: int):
            rows = [[0] for _ in range(n)]
            rows[i][0] = 1
            return rows[j][0]
        """
    ).f
    assert prove(function).verdict is Verdict.PROVED


def test_dimension_of_an_empty_array_is_not_assumed_small(load_module):
    module = load_module(
        """
        @ensure(lambda result: result != 123457)
        def f(n: int) -> int:
            a = np.zeros((0, 2**57))
            for _ in range(n):
                invariant(lambda: a.shape[1] == 2**57)
                a = np.zeros((0, 2**57))
            return n
        """
    )
    assert prove(module.f, explain=True).verdict is Verdict.UNKNOWN
