"""The bottom-up computation of each node's bounding box and minimum row index."""

# crosshair: per_condition_timeout=1.5

import math

from provenn.kernels.contracts import ensure, require
from provenn_spec import claim, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import (
    Tree,
    has_shape,
    is_balanced,
    is_finite_matrix,
    is_row_lower_bound,
    is_split_evenly,
    is_within_interval,
)


def is_column_bounded(tree: Tree, column: int, node: int) -> bool:
    low, high = tree.box_lower[column][node], tree.box_upper[column][node]
    return is_within_interval(tree, column, tree.starts[node], tree.stops[node], low, high)


def has_bounded_columns(tree: Tree, column_count: int) -> bool:
    return all(
        is_column_bounded(tree, column, node)
        for column in range(column_count)
        for node in range(1, len(tree.starts))
    )


@require(lambda tree: has_shape(tree) and is_balanced(tree) and is_finite_matrix(tree.points))
@ensure(lambda tree: has_bounded_columns(tree, len(tree.points)))
@unaliased
@modifies("tree.box_lower", "tree.box_upper")
def compute_bounding_boxes(tree: Tree) -> None:
    """Write the bounding box of every node to `tree.box_lower` and `tree.box_upper`."""
    node_count = len(tree.starts)
    for column in range(len(tree.points)):
        invariant(lambda: has_bounded_columns(tree, column))
        for node in range(node_count - 1, 0, -1):
            invariant(lambda: has_bounded_columns(tree, column))
            invariant(lambda: all(is_column_bounded(tree, column, v) for v in range(node + 1, node_count)))
            low, high = math.inf, -math.inf
            if node < len(tree.split_dimensions):
                claim(lambda: is_split_evenly(tree, node))
                claim(
                    lambda: (
                        is_column_bounded(tree, column, 2 * node)
                        and is_column_bounded(tree, column, 2 * node + 1)
                    )
                )
                low = min(min(low, tree.box_lower[column][2 * node]), tree.box_lower[column][2 * node + 1])
                high = max(max(high, tree.box_upper[column][2 * node]), tree.box_upper[column][2 * node + 1])
            else:
                for slot in range(tree.starts[node], tree.stops[node]):
                    invariant(lambda: not math.isnan(low) and not math.isnan(high))
                    invariant(lambda: is_within_interval(tree, column, tree.starts[node], slot, low, high))
                    low, high = min(low, tree.points[column][slot]), max(high, tree.points[column][slot])
            tree.box_lower[column][node], tree.box_upper[column][node] = low, high


def has_row_lower_bounds(tree: Tree, first_node: int) -> bool:
    return all(
        is_row_lower_bound(tree, tree.starts[v], tree.stops[v], tree.min_row_indices[v])
        for v in range(first_node, len(tree.starts))
    )


@require(lambda tree: has_shape(tree) and is_balanced(tree))
@ensure(lambda tree: has_row_lower_bounds(tree, 1))
@unaliased
@modifies("tree.min_row_indices")
def compute_min_row_indices(tree: Tree) -> None:
    """Write the minimum row index of every subtree to `tree.min_row_indices`."""
    for node in range(len(tree.starts) - 1, 0, -1):
        invariant(lambda: has_row_lower_bounds(tree, node + 1))
        if node < len(tree.split_dimensions):
            tree.min_row_indices[node] = min(
                tree.min_row_indices[2 * node], tree.min_row_indices[2 * node + 1]
            )
        else:
            min_row = len(tree.rows)
            for slot in range(tree.starts[node], tree.stops[node]):
                invariant(
                    lambda: (
                        -(2**31) <= min_row <= len(tree.rows)
                        and is_row_lower_bound(tree, tree.starts[node], slot, min_row)
                    )
                )
                min_row = min(min_row, tree.rows[slot])
            tree.min_row_indices[node] = min_row
