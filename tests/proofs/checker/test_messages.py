"""A failed obligation names its kind, its source line, the user's expression and the user's variables."""

import inspect
import re
from pathlib import Path

import pytest

from provenn_proofs import Verdict, prove

# The comment marks the line that the message must name.
FAILURES = {
    "postcondition": (
        """
        @require(lambda n: n == 41)
        @ensure(lambda n, result: result >= 0 and result < n)  # fails
        def f(n: int) -> int:
            return n + 1
        """,
        "in `result < n`, with result = 42, n = 41",
    ),
    "precondition": (
        """
        @require(lambda count: count > 0)
        @ensure(lambda result: True)
        def g(count: int) -> None:
            pass

        @require(lambda n: n >= 3)
        def f(n: int) -> None:
            g(n - 3)  # fails
        """,
        "in `count > 0`, with count = 0",
    ),
    "exception": (
        """
        @require(lambda a, b: a == 5 and b >= 2)
        def f(a: int, b: int) -> int:
            return 1 + a // (b - 2)  # fails
        """,
        "in `a // (b - 2)`, with a = 5, b = 2",
    ),
    "overflow": (
        """
        @require(lambda a, n: n >= 0)
        def f(a: Ints, n: int) -> int:
            return n + 1  # fails
        """,
        f"in `n + 1`, with n = {2**63 - 1}",
    ),
    "invariant on entry": (
        """
        @ensure(lambda result: True)
        def f(n: int) -> None:
            total = 0
            for _ in range(n):
                invariant(lambda: total > 0)  # fails
                total += 1
        """,
        "in `total > 0`, with total = 0",
    ),
    "invariant preserved": (
        """
        @ensure(lambda result: True)
        def f(n: int) -> None:
            total = 0
            for _ in range(n):
                invariant(lambda: total < 9)  # fails
                total += 1
        """,
        "in `total < 9`, with total = 9",
    ),
    "termination": (
        """
        @ensure(lambda result: True)
        def f(n: int) -> None:
            while n == 7:  # fails
                pass
        """,
        "in `n == 7`, with n = 7",
    ),
}


def find_marked_site(module):
    lines = inspect.getsource(module).splitlines()
    (line_number,) = [number for number, line in enumerate(lines, 1) if line.endswith("# fails")]
    return f"{Path(module.__file__).name}:{line_number}"


@pytest.mark.parametrize("kind", FAILURES)
def test_explanation_names_kind_line_expression_and_values(load_module, kind):
    source, expected_ending = FAILURES[kind]
    module = load_module(source)
    reason = prove(module.f, explain=True).reason
    assert f"{find_marked_site(module)}: {kind} not proved" in reason
    assert reason.endswith(expected_ending) and not re.search(r"!\d", reason)


@pytest.mark.parametrize("kind", ["postcondition", "precondition", "exception"])
def test_refutation_names_obligation_that_counterexample_violates(load_module, kind):
    module = load_module(FAILURES[kind][0])
    result = prove(module.f)
    assert result.verdict is Verdict.REFUTED
    assert f"{find_marked_site(module)}: {kind} fails" in result.reason


def test_equal_functions_in_two_files_have_own_sites(load_module):
    for module in [load_module(FAILURES["exception"][0]) for _ in range(2)]:
        assert find_marked_site(module) in prove(module.f).reason


@pytest.mark.parametrize("bound", [None, 2])
@pytest.mark.parametrize(
    ("postcondition", "expected_text"),
    [("result > 0", "violates its contract"), ("result == result", "raises OverflowError")],
)
def test_contract_violation_precedes_overflow_error(load_module, postcondition, expected_text, bound):
    module = load_module(f"""
        @ensure(lambda result: {postcondition})
        def f(n: int) -> float:
            return float(n)
    """)
    result = prove(module.f, bound)
    assert result.verdict is Verdict.REFUTED and expected_text in result.reason, result
