"""Upper bounds on the keys in a bounding box, from its farthest point.

As in `closest_point`, the bound uses the operations of a key in order, so it holds for the computed keys.
"""

# crosshair: per_condition_timeout=1 max_uninteresting_iterations=30

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import (
    accumulate_key,
    compute_axis_distance,
    compute_farthest_axis_distance,
)
from provenn.kernels.distance.monotonicity import prove_accumulation_monotone, prove_box_distance_maximal
from provenn_spec import Floats, claim, ghost, invariant, modifies
from provenn_spec.neighbors.kdtree import Tree, is_valid_query
from provenn_spec.neighbors.metrics import Metric, compute_partial_slot_key


def is_upper_bound(
    bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column_count: int
) -> bool:
    return all(
        0.0 <= compute_partial_slot_key(tree.points, slot, query, metric, column_count) <= bound
        for slot in range(tree.starts[node], tree.stops[node])
    )


def add_farthest_column(
    bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column: int
) -> float:
    """Accumulate into `bound` the largest axis distance from `query` to the box of `node` in `column`."""
    axis_distance = compute_farthest_axis_distance(
        tree.box_lower[column][node], tree.box_upper[column][node], query[column], metric, column
    )
    return accumulate_key(bound, axis_distance, metric.p)


@require(
    lambda bound, tree, node, query, metric, column: (
        is_valid_query(tree, query, metric)
        and 1 <= node < len(tree.starts)
        and 0 <= column < len(query)
        and is_upper_bound(bound, tree, node, query, metric, column)
    )
)
@ensure(
    lambda bound, tree, node, query, metric, column: is_upper_bound(
        add_farthest_column(bound, tree, node, query, metric, column), tree, node, query, metric, column + 1
    )
)
@modifies()
def prove_upper_bound_extension(
    bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column: int
) -> None:
    """Prove that `add_farthest_column` extends the upper bound `bound` to include `column`."""
    # CrossHair cannot generate such a bound. It covers this lemma through `compute_farthest_key`.
    # crosshair: off
    low, high, query_coordinate = tree.box_lower[column][node], tree.box_upper[column][node], query[column]
    axis_distance = compute_farthest_axis_distance(low, high, query_coordinate, metric, column)
    extended_bound = add_farthest_column(bound, tree, node, query, metric, column)
    for slot in range(tree.starts[node], tree.stops[node]):
        invariant(
            lambda: all(
                0.0 <= compute_partial_slot_key(tree.points, i, query, metric, column + 1) <= extended_bound
                for i in range(tree.starts[node], slot)
            )
        )
        coordinate = tree.points[column][slot]
        prove_box_distance_maximal(low, coordinate, high, query_coordinate, metric, column)
        prove_accumulation_monotone(
            compute_partial_slot_key(tree.points, slot, query, metric, column),
            bound,
            compute_axis_distance(coordinate, query_coordinate, metric, column),
            axis_distance,
            metric.p,
        )
        claim(
            lambda: (
                0.0
                <= compute_partial_slot_key(tree.points, slot, query, metric, column + 1)
                <= extended_bound
            )
        )


@require(
    lambda tree, node, query, metric: is_valid_query(tree, query, metric) and 1 <= node < len(tree.starts)
)
@ensure(
    lambda tree, node, query, metric, result: is_upper_bound(result, tree, node, query, metric, len(query))
)
@modifies()
def compute_farthest_key(tree: Tree, node: int, query: Floats, metric: Metric) -> float:
    """Return an upper bound on the keys from `query` to the points of `node`."""
    key = 0.0
    for column in range(len(tree.points)):
        invariant(lambda: is_upper_bound(key, tree, node, query, metric, column))
        ghost(lambda: prove_upper_bound_extension(key, tree, node, query, metric, column))
        key = add_farthest_column(key, tree, node, query, metric, column)
    return key
