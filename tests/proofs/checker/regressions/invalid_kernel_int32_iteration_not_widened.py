"""`for value in values` over Int32s yields 32-bit integers, so the compiled abs(value) can be negative.
Failing call: target(np.array([-2**31], np.int32)), compiled, returns -2**31."""

import numpy as np
from icontract import ensure

from provenn.compiler import compile_lazily
from provenn_spec import Int32s


@ensure(lambda result: result >= 0)
def target(values: Int32s) -> int:
    for value in values:
        return abs(value)
    return 0


if __name__ == "__main__":
    expected, actual = target([-(2**31)]), compile_lazily(target)(np.array([-(2**31)], np.int32))
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
