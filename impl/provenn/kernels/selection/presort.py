"""Approximate sorting that reduces later work.

Correctness depends only on `invert_permutation`, which validates its input.
"""

# crosshair: per_condition_timeout=1.5

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.selection.comparison import is_before
from provenn_spec import Floats, Int32s, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import MAX_POINTS
from provenn_spec.ordering import has_values_below, is_inverse_permutation


@require(
    lambda ranks, order, item_count: (
        has_values_below(ranks, item_count, item_count) and item_count <= min(len(order), MAX_POINTS)
    )
)
@ensure(lambda ranks, order, item_count: is_inverse_permutation(order, ranks, item_count))
@unaliased
@modifies("ranks", "order")
def invert_permutation(ranks: Int32s, order: Int32s, item_count: int) -> None:
    """Write the inverse of `ranks` to `order`. If two ranks are equal, reset both arrays to the identity."""
    index = 0
    # The redundant second condition prevents LLVM from emitting slow scatter instructions.
    while index < item_count and ranks[index] >= 0:
        order[ranks[index]] = index
        index += 1
    valid_count = 0
    while (
        valid_count < item_count
        and order[ranks[valid_count]] == valid_count
        and 0 <= order[valid_count] < item_count
    ):
        invariant(lambda: has_values_below(order, valid_count, item_count) and valid_count <= item_count)
        invariant(lambda: all(order[ranks[i]] == i for i in range(valid_count)))
        valid_count += 1
    if valid_count < item_count:
        for index in range(item_count):
            invariant(lambda: all(order[i] == i and ranks[i] == i for i in range(index)))
            order[index], ranks[index] = index, index


@require(
    lambda ranks, item_count, bucket_count, histogram: (
        has_values_below(ranks, item_count, bucket_count)
        and 0 <= bucket_count <= len(histogram)
        and item_count <= MAX_POINTS
    )
)
@ensure(lambda ranks, item_count: has_values_below(ranks, item_count, item_count))
@unaliased
@modifies("ranks", "histogram")
def rank_by_counting_sort(ranks: Int32s, item_count: int, bucket_count: int, histogram: Int32s) -> None:
    """Replace each bucket index in `ranks` by the item's rank. The `min` calls only simplify the proof."""
    for bucket in range(bucket_count):
        invariant(lambda: has_values_below(histogram, bucket, 1))
        histogram[bucket] = 0
    for index in range(item_count):
        invariant(lambda: has_values_below(histogram, bucket_count, index + 1))
        histogram[ranks[index]] += 1
    offset = 0
    for bucket in range(bucket_count):
        invariant(
            lambda: has_values_below(histogram, bucket_count, item_count + 1) and 0 <= offset <= item_count
        )
        histogram[bucket], offset = offset, min(offset + histogram[bucket], item_count)
    for index in range(item_count):
        invariant(lambda: has_values_below(histogram, bucket_count, item_count + 1))
        invariant(
            lambda: all(
                0 <= ranks[i] < (item_count if i < index else bucket_count) for i in range(item_count)
            )
        )
        bucket = ranks[index]
        ranks[index] = min(histogram[bucket], item_count - 1)
        histogram[bucket] = ranks[index] + 1


def compute_max_rank(index: int, item_count: int) -> int:
    """Return the maximum rank of item `index` after comparison with the first `item_count` items."""
    return item_count - (index < item_count)


@require(
    lambda keys, rows, item_count, width, ranks: (
        0 <= item_count <= width <= min(len(keys), len(rows), len(ranks), MAX_POINTS)
    )
)
@ensure(lambda ranks, item_count: has_values_below(ranks, item_count, item_count))
@unaliased
@modifies("ranks")
def rank_by_comparison(keys: Floats, rows: Int32s, item_count: int, width: int, ranks: Int32s) -> None:
    """Compute `ranks` by comparing all pairs. A constant `width` takes a few SIMD operations per item."""
    for index in range(width):
        invariant(lambda: has_values_below(ranks, index, 1))
        ranks[index] = 0
    for other_index in range(item_count):
        invariant(lambda: all(0 <= ranks[i] <= compute_max_rank(i, other_index) for i in range(width)))
        key, row = keys[other_index], rows[other_index]
        for index in range(width):
            invariant(
                lambda: all(
                    0 <= ranks[i] <= compute_max_rank(i, other_index + (i < index)) for i in range(width)
                )
            )
            ranks[index] += is_before(key, row, keys[index], rows[index])


@require(
    lambda keys, item_count, ranks, histogram: (
        1 <= item_count <= min(len(keys), len(ranks), len(histogram) // 2, MAX_POINTS)
    )
)
@ensure(lambda ranks, item_count: has_values_below(ranks, item_count, item_count))
@unaliased
@modifies("ranks", "histogram")
def rank_by_bucket_sort(keys: Floats, item_count: int, ranks: Int32s, histogram: Int32s) -> None:
    """Compute approximate `ranks` of `keys` by bucket sort, with two buckets per item."""
    min_key, max_key = math.inf, 0.0
    for index in range(item_count):
        min_key, max_key = min(min_key, keys[index]), max(max_key, keys[index])
    bucket_count = 2 * item_count
    key_range = max_key - min_key
    scale = bucket_count / key_range if key_range > 0.0 else 0.0
    for index in range(item_count):
        invariant(lambda: has_values_below(ranks, index, bucket_count))
        position = (keys[index] - min_key) * scale
        ranks[index] = min(int(position if 0.0 <= position < 4e9 else 0.0), bucket_count - 1)
    rank_by_counting_sort(ranks, item_count, bucket_count, histogram)
