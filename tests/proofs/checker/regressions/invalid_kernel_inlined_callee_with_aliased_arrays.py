"""A callee without a contract receives one array as two written arguments.
Failing call: target(np.zeros(1, np.int64)), compiled with unaliased=True, returns 1."""

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Ints


def write_both(first: Ints, second: Ints) -> int:
    first[0] = 1
    second[0] = 2
    return first[0]


@require(lambda values: len(values) > 0)
@ensure(lambda result: result == 2)
def target(values: Ints) -> int:
    return write_both(values, values)


if __name__ == "__main__":
    expected, actual = target([0]), compile_lazily(target, unaliased=True)(np.zeros(1, np.int64))
    assert actual == expected, f"compiled result {actual} differs from interpreted result {expected}"
