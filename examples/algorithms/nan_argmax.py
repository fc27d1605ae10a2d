"""The index of the maximum of an array that may contain NaN and infinities, or -1."""

import math

import numpy as np
from icontract import ensure
from numpy.typing import NDArray


@ensure(lambda values, result: -1 <= result < len(values))
@ensure(lambda values, result: result == -1 or not math.isnan(values[result]))
@ensure(lambda values, result: all(math.isnan(x) or (result >= 0 and x <= values[result]) for x in values))
def nan_argmax(values: NDArray[np.float64]) -> int:
    best_index = -1
    for index in range(len(values)):
        if math.isnan(values[index]):
            continue
        if best_index == -1 or values[index] > values[best_index]:
            best_index = index
    return best_index
