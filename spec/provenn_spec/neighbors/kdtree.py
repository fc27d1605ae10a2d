"""The k-d tree and its representation invariant.

The tree is complete and implicit: the root is node 1, the children of node v are 2v and 2v + 1, and the
second half of the nodes are the leaves. Node 0 is unused. Points are stored in *slots*, in tree order,
so each node corresponds to a contiguous range of slots.
"""

import math
from typing import NamedTuple

from provenn_spec.arrays import FloatRows, Floats, Int32s
from provenn_spec.neighbors.metrics import Metric, is_metric, is_point
from provenn_spec.ordering import is_permutation

MAX_POINTS = 2**30


class Tree(NamedTuple):
    """The arrays of a k-d tree. `points` and the bounding boxes are column-major and padded."""

    points: FloatRows  # points[column][slot]; slots from len(rows) on are padding
    rows: Int32s  # rows[slot] is the row index of that point in the data
    starts: Int32s  # node v covers the slots range(starts[v], stops[v])
    stops: Int32s
    box_lower: FloatRows  # box_lower[column][v] and box_upper[column][v] are the bounding box of node v
    box_upper: FloatRows
    min_row_indices: Int32s  # a lower bound on the row indices in each node's subtree
    split_dimensions: Int32s  # of each internal node, or -1; a hint that affects no result


def has_shape(tree: Tree) -> bool:
    """Return whether the array lengths of `tree` are consistent and within `MAX_POINTS`."""
    node_count = len(tree.starts)
    return (
        1 <= len(tree.points) == len(tree.box_lower) == len(tree.box_upper) <= MAX_POINTS
        and 1 <= len(tree.rows) <= MAX_POINTS
        and len(tree.rows) <= len(tree.points[0])
        and 2 <= node_count <= 2 * MAX_POINTS
        and node_count
        == len(tree.stops)
        == len(tree.min_row_indices)
        <= len(tree.box_lower[0])
        == len(tree.box_upper[0])
        and node_count == 2 * len(tree.split_dimensions)
    )


def has_valid_slot_range(tree: Tree, node: int) -> bool:
    return 0 <= tree.starts[node] <= tree.stops[node] <= len(tree.rows)


def is_split_evenly(tree: Tree, node: int) -> bool:
    """Return whether the children of `node` divide its slot range at the midpoint."""
    middle = (tree.starts[node] + tree.stops[node]) // 2
    return (
        tree.starts[2 * node] == tree.starts[node]
        and tree.stops[2 * node] == middle == tree.starts[2 * node + 1]
        and tree.stops[2 * node + 1] == tree.stops[node]
    )


def is_balanced(tree: Tree) -> bool:
    """Return whether the root of `tree` covers every slot and every internal node is split evenly."""
    return (
        tree.starts[1] == 0
        and tree.stops[1] == len(tree.rows)
        and all(has_valid_slot_range(tree, node) for node in range(1, len(tree.starts)))
        and all(is_split_evenly(tree, node) for node in range(1, len(tree.starts) // 2))
    )


def is_within_interval(tree: Tree, column: int, start: int, stop: int, low: float, high: float) -> bool:
    return all(low <= tree.points[column][slot] <= high for slot in range(start, stop))


def is_row_lower_bound(tree: Tree, start: int, stop: int, min_row: int) -> bool:
    return all(min_row <= tree.rows[slot] for slot in range(start, stop))


def is_node_bounded(tree: Tree, node: int) -> bool:
    """Return whether the bounding box and the minimum row index of `node` bound all of its points."""
    start, stop = tree.starts[node], tree.stops[node]
    return is_row_lower_bound(tree, start, stop, tree.min_row_indices[node]) and all(
        is_within_interval(
            tree, column, start, stop, tree.box_lower[column][node], tree.box_upper[column][node]
        )
        for column in range(len(tree.points))
    )


def is_bounded(tree: Tree) -> bool:
    """Return whether every node of `tree` bounds its points (Coq: kdtree_bounded)."""
    return all(is_node_bounded(tree, node) for node in range(1, len(tree.starts)))


def is_rectangular(points: FloatRows) -> bool:
    """Return whether the rows of `points` have equal length. CrossHair passes lists, which may be ragged."""
    return all(len(points[i]) == len(points[0]) for i in range(len(points)))


def is_finite_matrix(points: FloatRows) -> bool:
    return is_rectangular(points) and all(
        math.isfinite(points[i][j]) for i in range(len(points)) for j in range(len(points[i]))
    )


def is_tree(tree: Tree) -> bool:
    """Return whether `tree` satisfies the representation invariant, which is all that a search assumes."""
    return (
        has_shape(tree)
        and is_balanced(tree)
        and is_finite_matrix(tree.points)
        and is_bounded(tree)
        and is_permutation(tree.rows)
    )


def is_in_subtree(tree: Tree, node: int, slot: int) -> bool:
    return tree.starts[node] <= slot < tree.stops[node]


def has_padding(tree: Tree, width: int) -> bool:
    """Return whether a block of `width` points or boxes can be read from any slot or node of `tree`."""
    return len(tree.rows) + width - 1 <= len(tree.points[0]) and len(tree.starts) + width - 1 <= len(
        tree.box_lower[0]
    )


def is_valid_query(tree: Tree, query: Floats, metric: Metric) -> bool:
    return is_point(query, len(tree.points)) and is_metric(metric, len(tree.points)) and is_tree(tree)


def has_matching_shape(tree: Tree, data: FloatRows) -> bool:
    return has_shape(tree) and len(data) == len(tree.rows) and len(data[0]) == len(tree.points)


def has_contents(tree: Tree, data: FloatRows) -> bool:
    """Return whether `tree` stores each row of `data` exactly once (Coq: build_kdtree_contents_perm)."""
    return is_permutation(tree.rows) and all(
        tree.points[column][slot] == data[tree.rows[slot]][column]
        for column in range(len(tree.points))
        for slot in range(len(tree.rows))
    )
