"""A kernel overwrites an element that its postcondition compares with the snapshot `items[:]`.
Failing call: target([1]) changes items[0] to 0, both compiled and interpreted."""

import numpy as np
from icontract import ensure, require, snapshot

from provenn.compiler import compile_lazily
from provenn_spec import Ints


@require(lambda items: len(items) > 0)
@snapshot(lambda items: items[:], name="items")
@ensure(lambda items, OLD: items[0] == OLD.items[0])
def target(items: Ints) -> None:
    items[0] = 0


if __name__ == "__main__":
    array = np.array([1])
    compile_lazily(target)(array)
    assert array[0] == 0
    target([1])
