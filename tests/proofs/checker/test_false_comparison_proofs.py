"""Comparisons that raise in NumPy although the lengths of their operands alone determine the result."""

import numpy as np
import pytest

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker

pytestmark = pytest.mark.usefixtures("disable_search")

SOURCE = """
    WEIGHTS = np.zeros(2)

    @require(lambda a, flags, items, n: len(a) == 2 and len(flags) == 0 and len(items) == 2 and ({limit}))
    @ensure(lambda result: not result)
    def f(a: np.ndarray, flags: NDArray[np.bool_], items: Sequence[int], n: int) -> bool:
        return {comparison}
"""
ARGUMENTS = np.zeros(2), np.zeros(0, bool), (10**400, 0), 10**400


def get_verdict(function):
    """With `explain`, no bounded check can hide a false proof."""
    return Checker(explain=True).prove(function, has_exact_types=True, timeout=10).verdict


@pytest.mark.parametrize(
    ("comparison", "exception"),
    [
        ("n in a[2:]", OverflowError),
        ("n in flags", OverflowError),
        ("n in np.zeros(0)", OverflowError),
        ("n in (a[2:] if n > 0 else [])", OverflowError),
        ("[1, 2] in (np.zeros(0) if n > 0 else ())", ValueError),
        ("(a, 1) == (a.copy(),) and n > 0", ValueError),
        ("(a[0], 1) == (n,)", OverflowError),
        ("not (a[0], 1) != (n,)", OverflowError),
        ("((a[0],), 1) == ((n,),)", OverflowError),
        ("[(a[0], 1)] == [(n,)]", OverflowError),
        ("(n,) in [(a[0], 1)]", OverflowError),
        ("tuple(a) == (n,)", OverflowError),
        ("items == (a[0],)", OverflowError),
        ("(WEIGHTS, 1) == (0,)", ValueError),
    ],
)
def test_comparison_that_raises_is_not_proved(load_module, comparison, exception):
    function = load_module(SOURCE.format(comparison=comparison, limit="n == 10**400")).f
    with pytest.raises(exception):
        function(*ARGUMENTS)
    assert get_verdict(function) in (Verdict.UNKNOWN, Verdict.UNSUPPORTED)


@pytest.mark.parametrize(
    ("comparison", "limit"),
    [
        ("n in a[2:]", "0 <= n < 10**300"),
        ("n in flags", "0 <= n < 2**63"),
        ("n in (a[2:] if n > 0 else [])", "0 <= n < 10**300"),
        ("n in reversed(a[2:])", "True"),
        ("n in np.zeros(0, int)", "True"),
        ("(a[0], 1) == (n,)", "0 <= n < 10**300"),
        ("tuple(a) == (n,)", "0 <= n < 10**300"),
        ("[a[0], 1] == [n]", "True"),
        ("list(a) == [n]", "True"),
        ("(0.5, None) == (n,)", "True"),
    ],
)
def test_comparison_that_does_not_raise_is_proved(load_module, comparison, limit):
    function = load_module(SOURCE.format(comparison=comparison, limit=limit)).f
    assert get_verdict(function) is Verdict.PROVED
    assert not function(*ARGUMENTS[:-1], 10**400 if limit == "True" else 0)
