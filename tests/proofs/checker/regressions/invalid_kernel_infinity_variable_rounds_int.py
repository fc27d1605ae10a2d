"""Numba types a variable initialised to math.inf as float64, so a large int assigned to it is rounded.
Failing call: target(np.array([2**53 + 1])), compiled, returns 2.0**53."""

import math

import numpy as np
from icontract import ensure

from provenn.compiler import compile_lazily
from provenn_spec import Ints


@ensure(lambda values, result: len(values) == 0 or result == values[0])
def target(values: Ints) -> float:
    minimum = math.inf
    if len(values) > 0:
        minimum = values[0]
    return minimum


if __name__ == "__main__":
    expected, actual = target([2**53 + 1]), compile_lazily(target)(np.array([2**53 + 1]))
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
