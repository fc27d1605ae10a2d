"""A kernel is wrong if its two arrays share memory, and no precondition excludes that.
Failing call: target(shared, shared), compiled, returns 2."""

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Ints


@require(lambda first, second: len(first) > 0 and len(second) > 0)
@ensure(lambda result: result == 1)
def target(first: Ints, second: Ints) -> int:
    first[0] = 1
    second[0] = 2
    return first[0]


if __name__ == "__main__":
    shared = np.zeros(1, np.int64)
    actual = compile_lazily(target)(shared, shared)
    assert actual == 1, f"compiled result {actual} violates the postcondition result == 1"
