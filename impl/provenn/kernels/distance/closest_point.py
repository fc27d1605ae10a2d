"""Lower bounds on the keys in a bounding box, from its closest point (Coq: cep_min_dist).

The bound uses the same operations in the same order as a point's key, and each operation rounds
monotonically. It therefore holds for the computed keys, and rounding cannot cause a neighbor to be pruned.
"""

# crosshair: per_condition_timeout=1.5

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import (
    accumulate_key,
    compute_axis_distance,
    compute_box_axis_distance,
)
from provenn.kernels.distance.monotonicity import prove_accumulation_monotone, prove_box_distance_minimal
from provenn_spec import Floats, claim, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import Tree, has_padding, is_valid_query
from provenn_spec.neighbors.metrics import Metric, compute_partial_slot_key


def is_lower_bound(
    bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column_count: int
) -> bool:
    """Return whether no partial key in `node` is below `bound`. Padding and empty nodes accept any bound."""
    if node >= len(tree.starts) or tree.starts[node] == tree.stops[node]:
        return True
    return bound >= 0.0 and all(
        bound <= compute_partial_slot_key(tree.points, slot, query, metric, column_count)
        for slot in range(tree.starts[node], tree.stops[node])
    )


def is_extensible_bound(
    bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column: int
) -> bool:
    return (
        is_valid_query(tree, query, metric)
        and 1 <= node < len(tree.box_lower[0])
        and 0 <= column < len(query)
        and is_lower_bound(bound, tree, node, query, metric, column)
    )


def add_box_column(bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column: int) -> float:
    """Accumulate into `bound` the axis distance from `query` to the bounding box of `node` in `column`."""
    axis_distance = compute_box_axis_distance(
        tree.box_lower[column][node], tree.box_upper[column][node], query[column], metric, column
    )
    return accumulate_key(bound, axis_distance, metric.p)


@require(is_extensible_bound)
@ensure(
    lambda bound, tree, node, query, metric, column: is_lower_bound(
        add_box_column(bound, tree, node, query, metric, column), tree, node, query, metric, column + 1
    )
)
@modifies()
def prove_bound_extension(
    bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column: int
) -> None:
    """Prove that `add_box_column` extends the lower bound `bound` to include `column`."""
    if node >= len(tree.starts):
        return
    low, high, query_coordinate = tree.box_lower[column][node], tree.box_upper[column][node], query[column]
    axis_distance = compute_box_axis_distance(low, high, query_coordinate, metric, column)
    extended_bound = add_box_column(bound, tree, node, query, metric, column)
    for slot in range(tree.starts[node], tree.stops[node]):
        invariant(lambda: slot == tree.starts[node] or extended_bound >= 0.0)
        invariant(
            lambda: all(
                extended_bound <= compute_partial_slot_key(tree.points, i, query, metric, column + 1)
                for i in range(tree.starts[node], slot)
            )
        )
        key, coordinate = (
            compute_partial_slot_key(tree.points, slot, query, metric, column),
            tree.points[column][slot],
        )
        prove_box_distance_minimal(low, coordinate, high, query_coordinate, metric, column)
        prove_accumulation_monotone(
            bound,
            key,
            axis_distance,
            compute_axis_distance(coordinate, query_coordinate, metric, column),
            metric.p,
        )
        claim(
            lambda: extended_bound <= compute_partial_slot_key(tree.points, slot, query, metric, column + 1)
        )


@require(is_extensible_bound)
@ensure(
    lambda tree, node, query, metric, column, result: is_lower_bound(
        result, tree, node, query, metric, column + 1
    )
)
@modifies()
def extend_bound(bound: float, tree: Tree, node: int, query: Floats, metric: Metric, column: int) -> float:
    """Return the lower bound `bound` extended to include `column`."""
    ghost(lambda: prove_bound_extension(bound, tree, node, query, metric, column))
    return add_box_column(bound, tree, node, query, metric, column)


@require(
    lambda tree, node, query, metric: is_valid_query(tree, query, metric) and 1 <= node < len(tree.starts)
)
@ensure(
    lambda tree, node, query, metric, result: is_lower_bound(result, tree, node, query, metric, len(query))
)
@modifies()
def compute_box_key(tree: Tree, node: int, query: Floats, metric: Metric) -> float:
    """Return the key from `query` to the closest point of the bounding box of `node`."""
    key = 0.0
    for column in range(len(tree.points)):
        invariant(lambda: is_lower_bound(key, tree, node, query, metric, column))
        key = extend_bound(key, tree, node, query, metric, column)
    return key


def has_lower_bounds(
    out: Floats,
    tree: Tree,
    first_node: int,
    start: int,
    stop: int,
    query: Floats,
    metric: Metric,
    column_count: int,
) -> bool:
    """Return whether `out[i]` is a lower bound for node `first_node + i`, for each i in [start, stop)."""
    return all(
        is_lower_bound(out[node - first_node], tree, node, query, metric, column_count)
        for node in range(len(tree.starts))
        if start <= node - first_node < stop
    )


@require(
    lambda tree, first_node, query, metric, out: (
        is_valid_query(tree, query, metric)
        and has_padding(tree, len(out))
        and 1 <= first_node < len(tree.starts)
    )
)
@ensure(
    lambda tree, first_node, query, metric, out: has_lower_bounds(
        out, tree, first_node, 0, len(out), query, metric, len(query)
    )
)
@unaliased
@modifies("out")
def compute_box_keys(tree: Tree, first_node: int, query: Floats, metric: Metric, out: Floats) -> None:
    """Write `compute_box_key` of the consecutive nodes from `first_node` to `out`.

    The outer loop is over columns, so that the inner loop is vectorized.
    """
    for lane in range(len(out)):
        invariant(lambda: has_lower_bounds(out, tree, first_node, 0, lane, query, metric, 1))
        out[lane] = extend_bound(0.0, tree, first_node + lane, query, metric, 0)
    for column in range(1, len(tree.points)):
        invariant(lambda: has_lower_bounds(out, tree, first_node, 0, len(out), query, metric, column))
        for lane in range(len(out)):
            invariant(lambda: has_lower_bounds(out, tree, first_node, 0, lane, query, metric, column + 1))
            invariant(lambda: has_lower_bounds(out, tree, first_node, lane, len(out), query, metric, column))
            out[lane] = extend_bound(out[lane], tree, first_node + lane, query, metric, column)
