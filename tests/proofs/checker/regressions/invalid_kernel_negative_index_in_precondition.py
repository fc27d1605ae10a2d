"""The precondition of a kernel admits a negative index, which the compiler makes unsigned.
Failing call: target(np.array([1.0]), -1), compiled, reads the element before the array."""

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Floats


@require(lambda values, index: values[index] > 0.0)
@ensure(lambda result: result > 0.0)
def target(values: Floats, index: int) -> float:
    return values[index]


if __name__ == "__main__":
    view = np.array([-7.0, 1.0])[1:]  # The out-of-bounds read stays inside the base array.
    expected, actual = target(view.tolist(), -1), compile_lazily(target)(view, -1)
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
