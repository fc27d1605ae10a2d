"""Construction of the k-d tree (Coq: build_kdtree).

Bounding boxes are computed after the points are partitioned, so the splits affect only speed.
"""

# crosshair: per_condition_timeout=1.5

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.kdtree.bounding_boxes import compute_bounding_boxes, compute_min_row_indices
from provenn.kernels.selection.quickselect import partition, quickselect
from provenn_spec import FloatRows, Floats, Int32s, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import (
    Tree,
    has_contents,
    has_matching_shape,
    has_shape,
    has_valid_slot_range,
    is_balanced,
    is_finite_matrix,
    is_rectangular,
    is_split_evenly,
    is_tree,
)
from provenn_spec.ordering import has_no_nan, is_permutation

SAMPLE_COUNT = 16
MAX_TIE_COLUMNS = 8  # each may scan every column of the range, so this keeps a split linear in the columns
MIN_TIE_RANGE_SIZE = 128  # ties in a smaller range degrade only a few leaves


@require(lambda tree: has_shape(tree))
@ensure(lambda tree: is_balanced(tree))
@unaliased
@modifies("tree.starts", "tree.stops")
def assign_node_ranges(tree: Tree) -> None:
    """Assign each node of `tree` its slot range by halving the range of its parent."""
    tree.starts[1], tree.stops[1] = 0, len(tree.rows)
    for node in range(1, len(tree.split_dimensions)):
        invariant(lambda: tree.starts[1] == 0 and tree.stops[1] == len(tree.rows))
        invariant(lambda: all(has_valid_slot_range(tree, v) for v in range(1, 2 * node)))
        invariant(lambda: all(is_split_evenly(tree, v) for v in range(1, node)))
        start, stop = tree.starts[node], tree.stops[node]
        middle = (start + stop) // 2
        tree.starts[2 * node], tree.stops[2 * node] = start, middle
        tree.starts[2 * node + 1], tree.stops[2 * node + 1] = middle, stop


@require(
    lambda data, rows, start, stop, stride: (
        0 <= start < stop <= len(rows) == len(data)
        and 1 <= stride <= stop - start
        and len(data[0]) >= 1
        and is_rectangular(data)
        and is_permutation(rows)
    )
)
@ensure(lambda data, result: -1 <= result < len(data[0]))
@modifies()
def choose_split_dimension(data: FloatRows, rows: Int32s, start: int, stop: int, stride: int) -> int:
    """Return the column with the maximum spread in `rows[start:stop:stride]`, or -1 if all are equal.

    The choice affects only speed.
    """
    dimension, max_spread = -1, 0.0
    for column in range(len(data[0])):
        invariant(lambda: -1 <= dimension < len(data[0]))
        low, high, slot = math.inf, -math.inf, start
        while slot <= stop - stride:
            invariant(lambda: start <= slot <= stop)
            low, high = min(low, data[rows[slot]][column]), max(high, data[rows[slot]][column])
            slot += stride
        if high - low > max_spread:
            dimension, max_spread = column, high - low
    return dimension


def has_many_ties(keys: Floats, start: int, middle: int, stop: int) -> bool:
    """Estimate whether `keys[start:stop]` is large with many copies of `keys[middle]`. Affects only speed."""
    if stop - start < MIN_TIE_RANGE_SIZE:
        return False
    tie_count, stride = 0, (stop - start) // SAMPLE_COUNT
    for sample_index in range(SAMPLE_COUNT):
        tie_count += keys[min(start + sample_index * stride + stride // 2, stop - 1)] == keys[middle]
    return tie_count >= 3


def is_valid_split_state(data: FloatRows, rows: Int32s, keys: Floats) -> bool:
    return len(data) == len(rows) == len(keys) and has_no_nan(keys, 0, len(keys)) and is_permutation(rows)


@require(
    lambda data, rows, keys, start, stop: (
        0 <= start < stop <= len(data)
        and len(data[0]) >= 1
        and is_finite_matrix(data)
        and is_valid_split_state(data, rows, keys)
    )
)
@ensure(
    lambda data, rows, keys, result: is_valid_split_state(data, rows, keys) and -1 <= result < len(data[0])
)
@unaliased
@modifies("rows", "keys")
def split_at_median(data: FloatRows, rows: Int32s, keys: Floats, start: int, stop: int) -> int:
    """Partition `rows[start:stop]` at a median. Return the split dimension, or -1 if all points are equal.

    Many ties at the median are partitioned by further columns, which keeps equal points contiguous.
    """
    middle, low, high, first_dimension = (start + stop) // 2, start, stop, 0
    for iteration in range(min(len(data[0]), MAX_TIE_COLUMNS) + 1):
        invariant(lambda: start <= low <= middle < high <= stop and -1 <= first_dimension < len(data[0]))
        invariant(lambda: is_valid_split_state(data, rows, keys))
        dimension = choose_split_dimension(
            data, rows, low, high, (high - low + SAMPLE_COUNT - 1) // SAMPLE_COUNT
        )
        if dimension < 0:
            dimension = choose_split_dimension(data, rows, low, high, 1)
        if iteration == 0:
            first_dimension = dimension
        for slot in range(low, high):
            invariant(lambda: has_no_nan(keys, 0, len(keys)))
            # Order equal points by descending row: a search visits the last node first and prunes the rest.
            keys[slot] = data[rows[slot]][dimension] if dimension >= 0 else float(-rows[slot])
        quickselect(keys, rows, low, high, middle)
        if dimension < 0 or not has_many_ties(keys, low, middle, high):
            break
        median = keys[middle]
        low = partition(keys, rows, low, middle, median, False)
        high = partition(keys, rows, middle + 1, high, median, True)
    return first_dimension


@require(
    lambda data, tree, keys: (
        has_matching_shape(tree, data)
        and is_balanced(tree)
        and is_finite_matrix(data)
        and len(keys) == len(data)
    )
)
@ensure(lambda tree: is_permutation(tree.rows))
@unaliased
@modifies("tree.rows", "tree.split_dimensions", "keys")
def partition_rows(data: FloatRows, tree: Tree, keys: Floats) -> None:
    """Split every internal node of `tree`, depth first so that a subtree's points stay in the cache."""
    for slot in range(len(data)):
        invariant(lambda: all(tree.rows[i] == i and keys[i] == 0.0 for i in range(slot)))
        tree.rows[slot], keys[slot] = slot, 0.0
    leaf_count = len(tree.split_dimensions)
    for leaf_parent in range((leaf_count + 1) // 2, leaf_count):
        invariant(lambda: is_valid_split_state(data, tree.rows, keys))
        node = leaf_parent
        while node % 2 == 0:  # ascend to the highest ancestor with the same first slot
            invariant(lambda: 1 <= node < leaf_count)
            node //= 2
        while node < leaf_count:
            invariant(lambda: 1 <= node < 2 * leaf_count and is_valid_split_state(data, tree.rows, keys))
            if tree.starts[node] < tree.stops[node]:
                tree.split_dimensions[node] = split_at_median(
                    data, tree.rows, keys, tree.starts[node], tree.stops[node]
                )
            node *= 2


@require(
    lambda data, tree: (
        has_matching_shape(tree, data)
        and is_permutation(tree.rows)
        and is_finite_matrix(data)
        and is_finite_matrix(tree.points)
    )
)
@ensure(lambda data, tree: has_contents(tree, data) and is_finite_matrix(tree.points))
@unaliased
@modifies("tree.points")
def copy_points(data: FloatRows, tree: Tree) -> None:
    """Copy the rows of `data` to `tree.points` in slot order."""
    points, rows = tree.points, tree.rows
    for slot in range(len(data)):
        invariant(lambda: is_finite_matrix(points))
        invariant(
            lambda: all(points[c][i] == data[rows[i]][c] for c in range(len(points)) for i in range(slot))
        )
        for column in range(len(points)):
            invariant(lambda: is_finite_matrix(points))
            invariant(
                lambda: all(
                    points[c][i] == data[rows[i]][c]
                    for c in range(len(points))
                    for i in range(slot + (c < column))
                )
            )
            points[column][slot] = data[rows[slot]][column]


@require(
    lambda data, tree, keys: (
        has_matching_shape(tree, data)
        and len(keys) == len(data)
        and is_finite_matrix(data)
        and is_finite_matrix(tree.points)
    )
)
@ensure(lambda tree: is_tree(tree))
@ensure(lambda data, tree: has_contents(tree, data))
@unaliased
@modifies("tree", "keys")
def build_tree(data: FloatRows, tree: Tree, keys: Floats) -> None:
    """Build the preallocated `tree`, of any depth, from `data`. `keys` is a scratch array."""
    assign_node_ranges(tree)
    partition_rows(data, tree, keys)
    copy_points(data, tree)
    compute_bounding_boxes(tree)
    compute_min_row_indices(tree)
