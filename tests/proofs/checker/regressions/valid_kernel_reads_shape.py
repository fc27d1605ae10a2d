"""A kernel reads `.shape`, which a list lacks, and its postcondition depends on binary64 rounding.
The call target(np.array([0.5])) satisfies the contract."""

import numpy as np
from icontract import ensure, require

from provenn.compiler import compile_lazily
from provenn_spec import Floats


@require(lambda values: len(values) == 1 and 0.0 <= values[0] <= 1.0)
@ensure(lambda result: result == 1.0)
def target(values: Floats) -> float:
    if values.shape[0] == 0:
        return 0.0
    return 1.0 + values[0] * 1e-20


if __name__ == "__main__":
    assert compile_lazily(target)(np.array([0.5])) == target(np.array([0.5])) == 1.0
