"""Annotations and skipped elements never run, so what they compute must not make a false contract pass."""

import pytest
from icontract import ViolationError

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker

CALLEES = """
    def read_entry(items, depth):
        return items[7] if depth <= 0 else read_entry(items, depth - 1)

    def read_ghost(k):
        items = ghost(lambda: [i for i in range(k)])
        return items[7]

    def read_in_ghost(items):
        entry = ghost(lambda: items[7])
        return entry

    @require(lambda items, n: all(items[7] == 0 for _ in range(n)))
    @ensure(lambda result: result)
    def require_zero(items: list[int], n: int) -> bool:
        return True

    def has_shared_rows(n):
        rows = [[0] for _ in range(n)]
        return rows[0] is rows[1]

    @require(lambda k, n: all([j for j in range(k)][7] == 0 for _ in range(n)))
    @ensure(lambda n: n <= 0)
    def require_entry(k: int, n: int) -> bool:
        return True

    @ensure(lambda items, result: result == len(items) and result <= 2**56)
    def count_items(items: list[int]) -> int:
        return len(items)

    @ensure(lambda rows: all(len(row) <= 2**56 for row in rows))
    def count_rows(rows: list[list[int]]) -> int:
        return len(rows)

    @require(lambda n: n >= 0)
    @ensure(lambda n: n <= 2**56)
    def count_zeros(n: int) -> int:
        return count_items([0] * n)

    @ensure(lambda items, result: result == len(items))
    def count_successors(items: list[int]) -> int:
        return count_items([item + 1 for item in items])

    @require(lambda n: n >= 0)
    @ensure(lambda n, result: len(result) == n)
    def create_array(n: int) -> np.ndarray:
        return np.zeros(n)
"""
LOOP = """
    @ensure(lambda items: len(items) < 2)
    def f(items: list[int]) -> None:
        k, x, zero = 1, math.nan, 0.0
        for _ in items:
            invariant(lambda: {invariant})
            k, x, zero = 1, math.nan, 0.0
"""
STATEMENT = """
    @ensure(lambda n: n < 2)
    def f(n: int) -> None:
        {statement}
"""


def get_verdict(function):
    """Return the verdict of the proof alone: sampling or a bounded check would hide a false proof."""
    return Checker(explain=True).prove(function, has_exact_types=True, timeout=5).verdict


@pytest.mark.parametrize(
    "invariant",
    [
        "[i for i in range(k)][7] == 0",
        "tuple(i for i in range(k))[7] == 0",
        "[i for i in range(k)][1:][6] == 0",
        "read_entry([i for i in range(k)], 0) == 0",
        "require_entry(1, 1)",
        "require_zero([i for i in range(k)], 1)",
        "read_ghost(k) == 0",
        "read_in_ghost([i for i in range(k)]) == 0",
        "int(x) > 0 and int(-x) > 0",
        "math.isnan(x) and sorted([x]) == sorted([-x])",
        "math.isnan(x) and all(y == y for y in sorted([(2.0, x, 1.0)[i] for i in range(3 * k)])) and k == 1",
        "zero == 0.0 and 1.0 / zero > 0.0 and 1.0 / -zero > 0.0",
    ],
)
def test_undefined_value_in_invariant_proves_nothing(load_module, invariant):
    function = load_module(CALLEES + LOOP.format(invariant=invariant)).f
    assert get_verdict(function) is Verdict.UNKNOWN
    with pytest.raises(ViolationError):
        function([0, 0])


def test_entry_past_end_of_machine_integers_proves_nothing(load_module):
    function = load_module("""
        @ensure(lambda a: len(a) < 2)
        def f(a: Ints) -> None:
            indices = list(range(len(a)))
            for _ in range(len(a)):
                invariant(lambda: indices[2**70] == 2**70)
                indices = list(range(len(a)))
    """).f
    assert get_verdict(function) is Verdict.UNKNOWN
    with pytest.raises(ViolationError):
        function([0, 0])


LONG_NAME = "n" * 130
ENDLESS_FUNCTIONS = {
    "repeated list": """
        @ensure(lambda result: result == 1)
        def f(n: int) -> int:
            k = 1
            while k == 1:
                decreases(lambda: ([2, 1] * k)[8])
                k = 1
            return 1
    """,
    "recursion": """
        @ensure(lambda result: result == 1)
        def f(k: int) -> int:
            decreases(lambda: ([2, 1] * k)[8])
            return f(1) if k == 1 else 1
    """,
    "negative index": """
        @require(lambda a, j: len(a) == 1 and j == -1 and a[j] == 5 and a[0] == 5)
        def f(a: Ints, j: int) -> None:
            a[0], k = 0, j
            while k == -1:
                decreases(lambda: a[k])
                k = -1
    """,
    "operands with one abbreviation": f"""
        @ensure(lambda result: result == 1)
        def f(n: int) -> int:
            {LONG_NAME}, x = 5, 0.5
            while {LONG_NAME} * 0 + x * 0 < {LONG_NAME} + 0:
                x = 1
            return 1
    """,
}


@pytest.mark.parametrize("name", ENDLESS_FUNCTIONS)
def test_ranking_function_is_one_formula_before_and_after(load_module, name):
    function = load_module(ENDLESS_FUNCTIONS[name]).f
    result = Checker(explain=True).prove(function, has_exact_types=True, timeout=5)
    assert result.verdict is Verdict.UNKNOWN, result
    assert "termination not proved" in result.reason or "ranking function" in result.reason, result


@pytest.mark.parametrize(
    "statement",
    [
        "ghost(lambda: count_items([0] * 2**60))",
        "ghost(lambda: count_rows([[0] * 2**60]))",
        "ghost(lambda: count_zeros(2**60))",
        "ghost(lambda: has_shared_rows(2**70))",
        "any(i == 0 or count_items([0] * 2**60) > 0 for i in range(n))",
        "any(i == 0 or len(create_array(2**70)) > 0 for i in range(n))",
    ],
)
def test_object_that_is_never_built_need_not_fit_in_memory(load_module, statement):
    function = load_module(CALLEES + STATEMENT.format(statement=statement)).f
    assert get_verdict(function) is Verdict.UNKNOWN
    with pytest.raises(ViolationError):
        function(2)


def test_recursive_call_that_never_runs_need_not_fit_in_memory(load_module):
    source = """
    @require(lambda n, k: n >= 0 and k >= 0)
    @ensure(lambda n, k: n <= 2**56 and k == 0)
    def f(n: int, k: int) -> int:
        decreases(lambda: k)
        if k > 0:
            ghost(lambda: f(2**60, 0))
        return count_items([0] * n)
    """
    function = load_module(CALLEES + source).f
    assert get_verdict(function) is Verdict.UNKNOWN
    with pytest.raises(ViolationError):
        function(1, 1)


@pytest.mark.parametrize(
    ("stop", "invariant"),
    [
        ("n", "count_items(output) == i == count_items(output[:i])"),
        ("len(items)", "count_items([item + 1 for item in items[:i]]) == i == len(output)"),
        ("len(items)", "count_successors(items[:i]) == i"),
        ("len(items)", "all([item + 1 for item in items][j] > items[j] for j in range(i))"),
    ],
)
def test_valid_invariant_with_calls_and_new_lists_is_proved(load_module, stop, invariant):
    source = f"""
    @require(lambda n: n >= 0)
    @ensure(lambda items, n, result: result == {stop})
    def f(items: list[int], n: int) -> int:
        output = []
        for i in range({stop}):
            invariant(lambda: {invariant})
            output.append(i)
        return len(output)
    """
    assert get_verdict(load_module(CALLEES + source).f) is Verdict.PROVED
