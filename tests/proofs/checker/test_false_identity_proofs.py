"""Predicates whose result depends on whether two NaNs are one object."""

import math

import numpy as np
import pytest
from icontract import ViolationError

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker

pytestmark = pytest.mark.usefixtures("disable_search")

SOURCE = """
    from provenn_spec import modifies

    @ensure(lambda result: result >= 0)
    def count_matches(left: float, right: float) -> int:
        return 1 if left in [right] else 0

    def is_distinct(left, right):
        return {test}

    @require(lambda x: is_distinct(-x, -x))
    @ensure(lambda result: is_distinct(result, result))
    @modifies()
    def f(a: np.ndarray, x: float) -> float:
        return -x
"""


def get_verdict(function):
    return Checker(explain=True).prove(function, has_exact_types=True, timeout=10).verdict


@pytest.mark.parametrize(
    "test",
    [
        "[left] != [right]",
        "(left, 0) != (right, 0)",
        "left not in [right]",
        "count_matches(left, right) == 0",
    ],
)
def test_precondition_on_two_nans_does_not_hold_for_one_nan(load_module, test):
    function = load_module(SOURCE.format(test=test)).f
    with pytest.raises(ViolationError, match=r"is_distinct\(result, result\)"):
        function(np.zeros(1), math.nan)
    assert get_verdict(function) in (Verdict.UNKNOWN, Verdict.REFUTED)


def test_precondition_on_float_values_still_holds(load_module):
    assert get_verdict(load_module(SOURCE.format(test="left != right")).f) is Verdict.PROVED
