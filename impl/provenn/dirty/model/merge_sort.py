"""A merge sort that compiled code can call without allocating."""

from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray, IntArray
from provenn.kernels.selection.comparison import is_before


class SortBuffers(NamedTuple):
    key: FloatArray
    tie: IntArray
    order: IntArray
    scratch: IntArray


def allocate_sort_buffers(capacity: int) -> SortBuffers:
    return SortBuffers(np.empty(capacity), *np.empty((3, capacity), np.int64))


def sort_items(sort_buffers: SortBuffers, item_count: int) -> None:
    """Fill `sort_buffers.order` with the indices below `item_count`, sorted by (key, tie)."""
    key, tie, order, scratch = sort_buffers
    for i in range(item_count):
        order[i] = i
    run_length = 1
    while run_length < item_count:
        for start in range(0, item_count - run_length, 2 * run_length):
            middle, stop = start + run_length, min(start + 2 * run_length, item_count)
            left_last, right_first = order[middle - 1], order[middle]
            if is_before(key[right_first], tie[right_first], key[left_last], tie[left_last]):
                for i in range(start, middle):
                    scratch[i] = order[i]
                i, j = start, middle
                while i < middle:
                    left_item, right_item = scratch[i], order[min(j, stop - 1)]
                    if j < stop and is_before(
                        key[right_item], tie[right_item], key[left_item], tie[left_item]
                    ):
                        order[i + j - middle] = right_item
                        j += 1
                    else:
                        order[i + j - middle] = left_item
                        i += 1
        run_length *= 2
