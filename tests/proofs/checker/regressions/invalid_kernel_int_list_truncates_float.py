"""Numba types the list [0, 0] as a list of int64, so storing 0.5 in it truncates the value.
Failing call: target(np.zeros(1)), compiled, returns 0."""

import numpy as np
from icontract import ensure

from provenn.compiler import compile_lazily
from provenn_spec import Floats


@ensure(lambda result: result == 0.5)
def target(values: Floats) -> float:
    totals = [0, 0]
    totals[0] = 0.5
    return totals[0]


if __name__ == "__main__":
    expected, actual = target([0.0]), compile_lazily(target, allocates=True)(np.zeros(1))
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
