"""A kernel indexes an np.ndarray parameter with a negative variable, which the compiler makes unsigned.
Failing call: target(np.zeros(1), np.array([1.0]), -1), compiled, reads the element before `table`."""

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Floats


@require(lambda table, index: -len(table) <= index < len(table) and table[index] > 0.0)
@ensure(lambda result: result > 0.0)
def target(values: Floats, table: np.ndarray, index: int) -> float:
    return table[index]


if __name__ == "__main__":
    view = np.array([-7.0, 1.0])[1:]  # The out-of-bounds read stays inside the base array.
    expected, actual = target([0.0], view, -1), compile_lazily(target)(np.zeros(1), view, -1)
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
