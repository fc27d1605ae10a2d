"""Planted bug: a NaN in front is never beaten."""

import math

import numpy as np
from icontract import ensure
from numpy.typing import NDArray


@ensure(lambda values, result: -1 <= result < len(values))
@ensure(lambda values, result: result == -1 or not math.isnan(values[result]))
@ensure(lambda values, result: all(math.isnan(x) or (result >= 0 and x <= values[result]) for x in values))
def nan_argmax(values: NDArray[np.float64]) -> int:
    best = -1
    for place in range(len(values)):
        if best == -1 or values[place] > values[best]:
            best = place
    return best
