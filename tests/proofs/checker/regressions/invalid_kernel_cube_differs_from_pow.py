"""Numba compiles x ** 3 to two rounded multiplications, but the postcondition states pow(x, 3).
Failing call: target(np.array([0.3])), compiled, differs from math.pow(0.3, 3.0) in the last bit."""

import math

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Floats
from provenn_spec.floats import power


@require(lambda values: len(values) > 0 and values[0] >= 0.0 and power(values[0], 3.0) < math.inf)
@ensure(lambda values, result: result == math.pow(values[0], 3.0))
def target(values: Floats) -> float:
    return values[0] ** 3


if __name__ == "__main__":
    expected, actual = target([0.3]), compile_lazily(target)(np.array([0.3]))
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
