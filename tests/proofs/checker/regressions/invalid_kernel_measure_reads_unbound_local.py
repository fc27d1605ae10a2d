"""A `decreases` in a kernel reads an unbound local, and the postcondition is False.
Failing call: target(np.zeros(1)), compiled, returns 1, and no result satisfies the postcondition."""

import numpy as np
from icontract import ensure

from provenn.compiler import compile_lazily
from provenn_spec import Floats, decreases


@ensure(lambda result: False)
def target(values: Floats) -> int:
    decreases(lambda: value_count)
    value_count = len(values)
    return value_count


if __name__ == "__main__":
    assert compile_lazily(target)(np.zeros(1)) == 1
    target([0.0])
