"""`stop - start` wraps inside the compiled range(), so the loop is skipped.
Failing call: target(np.zeros(1), -2**62, 2**62), compiled, returns False."""

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Floats


@require(lambda start, stop: start < stop)
@ensure(lambda result: result)
def target(values: Floats, start: int, stop: int) -> bool:
    for _ in range(start, stop):
        return True
    return False


if __name__ == "__main__":
    expected, actual = target([0.0], -(2**62), 2**62), compile_lazily(target)(np.zeros(1), -(2**62), 2**62)
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
