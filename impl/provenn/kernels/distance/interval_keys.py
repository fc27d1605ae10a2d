"""Interval bounds on distance keys, and the k-d tree points that can be near a query in a box."""

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import accumulate_key
from provenn.kernels.distance.monotonicity import prove_accumulation_monotone
from provenn_spec import FloatRows, Floats, Int32s, claim, decreases, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.distance_bounds import (
    compute_axis_lower_bound,
    compute_partial_max_key,
    compute_partial_min_key,
    has_point_at,
    is_beyond_limit,
    is_query_box,
    is_slot_in_node_box,
    is_sorted_slot_list,
)
from provenn_spec.neighbors.kdtree import Tree, has_shape, is_split_evenly, is_tree


def compute_min_axis_distance(low: float, high: float, lower: float, upper: float) -> float:
    """Return the distance between the intervals [low, high] and [lower, upper]."""
    return max(low - upper, -(high - lower), 0.0)


def compute_max_axis_distance(coordinate: float, lower: float, upper: float) -> float:
    """Return the distance from `coordinate` to the farther end of [lower, upper]."""
    return max(abs(coordinate - lower), abs(coordinate - upper))


@require(lambda lower, upper, p: is_query_box(lower, upper, p))
@require(
    lambda box_lower, box_upper, index, lower: (
        has_point_at(box_lower, index, lower) and has_point_at(box_upper, index, lower)
    )
)
@ensure(
    lambda box_lower, box_upper, index, lower, upper, p, result: (
        result == compute_partial_min_key(box_lower, box_upper, index, lower, upper, p, len(lower))
    )
)
@modifies()
def compute_min_key(
    box_lower: FloatRows, box_upper: FloatRows, index: int, lower: Floats, upper: Floats, p: float
) -> float:
    """Return a lower bound on the key from any query in [`lower`, `upper`] to bounding box `index`.

    For a single point, pass the points as both `box_lower` and `box_upper`.
    """
    # crosshair: per_condition_timeout=1
    key = 0.0
    for c in range(len(lower)):
        invariant(
            lambda: 0.0 <= key == compute_partial_min_key(box_lower, box_upper, index, lower, upper, p, c)
        )
        key = accumulate_key(
            key, compute_min_axis_distance(box_lower[c][index], box_upper[c][index], lower[c], upper[c]), p
        )
    return key


@require(lambda lower, upper, p: is_query_box(lower, upper, p))
@require(lambda points, index, lower: has_point_at(points, index, lower))
@ensure(
    lambda points, index, lower, upper, p, result: (
        result == compute_partial_max_key(points, index, lower, upper, p, len(lower))
    )
)
@modifies()
def compute_max_key(points: FloatRows, index: int, lower: Floats, upper: Floats, p: float) -> float:
    """Return an upper bound on the key from any query in [`lower`, `upper`] to point `index`."""
    # crosshair: per_condition_timeout=1
    key = 0.0
    for c in range(len(lower)):
        invariant(lambda: 0.0 <= key == compute_partial_max_key(points, index, lower, upper, p, c))
        key = accumulate_key(key, compute_max_axis_distance(points[c][index], lower[c], upper[c]), p)
    return key


@require(lambda low, x, high, lower, upper: low <= x <= high and -math.inf < lower <= upper < math.inf)
@ensure(
    lambda low, x, high, lower, upper: (
        0.0
        <= compute_axis_lower_bound(low, high, lower, upper)
        <= compute_axis_lower_bound(x, x, lower, upper)
    )
)
def prove_interval_distance_bound(low: float, x: float, high: float, lower: float, upper: float) -> None:
    """Prove that the rounded distance to [`low`, `high`] is at most the distance to any `x` in it."""
    # crosshair: per_condition_timeout=1


@require(lambda tree, lower, upper, p: is_query_box(lower, upper, p) and has_shape(tree))
@require(
    lambda tree, node, lower: (
        has_point_at(tree.box_lower, node, lower) and has_point_at(tree.box_upper, node, lower)
    )
)
@require(
    lambda tree, node, slot, lower: (
        has_point_at(tree.points, slot, lower) and is_slot_in_node_box(tree, node, slot)
    )
)
@ensure(
    lambda tree, node, slot, lower, upper, p: (
        compute_partial_min_key(tree.box_lower, tree.box_upper, node, lower, upper, p, len(lower))
        <= compute_partial_min_key(tree.points, tree.points, slot, lower, upper, p, len(lower))
    )
)
@modifies()
def prove_node_key_bound(tree: Tree, node: int, slot: int, lower: Floats, upper: Floats, p: float) -> None:
    """Prove, by induction on the columns, that the bound for `node` is at most the bound for `slot`."""
    # crosshair: off
    for c in range(len(lower)):
        invariant(
            lambda: (
                0.0
                <= compute_partial_min_key(tree.box_lower, tree.box_upper, node, lower, upper, p, c)
                <= compute_partial_min_key(tree.points, tree.points, slot, lower, upper, p, c)
            )
        )
        low, high, x = tree.box_lower[c][node], tree.box_upper[c][node], tree.points[c][slot]
        prove_interval_distance_bound(low, x, high, lower[c], upper[c])
        prove_accumulation_monotone(
            compute_partial_min_key(tree.box_lower, tree.box_upper, node, lower, upper, p, c),
            compute_partial_min_key(tree.points, tree.points, slot, lower, upper, p, c),
            compute_axis_lower_bound(low, high, lower[c], upper[c]),
            compute_axis_lower_bound(x, x, lower[c], upper[c]),
            p,
        )


@require(lambda tree, lower, upper, p: is_query_box(lower, upper, p) and is_tree(tree))
@require(
    lambda tree, lower, candidate_slots: (
        len(lower) == len(tree.points) and len(candidate_slots) >= len(tree.rows)
    )
)
@require(lambda limit: not math.isnan(limit))
@ensure(lambda tree, candidate_slots, result: is_sorted_slot_list(candidate_slots, result, len(tree.rows)))
@ensure(
    lambda tree, lower, upper, p, limit, candidate_slots, result: all(
        is_beyond_limit(tree.points, tree.points, slot, lower, upper, p, limit)
        or any(candidate_slots[i] == slot for i in range(result))
        for slot in range(len(tree.rows))
    )
)
@unaliased
@modifies("candidate_slots")
def gather_candidates(
    tree: Tree, lower: Floats, upper: Floats, p: float, limit: float, candidate_slots: Int32s
) -> int:
    """List the slots whose key can be at most `limit` for a query in the box, and return their count."""
    # CrossHair cannot generate a valid tree, here or for the lemma above.
    # crosshair: off
    candidate_count, next_slot, node = 0, 0, 1
    is_excluded = ghost(
        lambda: [
            is_beyond_limit(tree.points, tree.points, s, lower, upper, p, limit)
            for s in range(len(tree.rows))
        ]
    )
    output_index = ghost(lambda: [0 for s in range(len(tree.rows))])
    while next_slot < len(tree.rows):
        invariant(lambda: 1 <= node < len(tree.starts) and tree.starts[node] <= next_slot <= len(tree.rows))
        invariant(
            lambda: (
                is_sorted_slot_list(candidate_slots, candidate_count, next_slot)
                and len(output_index) == len(tree.rows)
            )
        )
        invariant(
            lambda: all(
                is_excluded[s]
                or (0 <= output_index[s] < candidate_count and candidate_slots[output_index[s]] == s)
                for s in range(next_slot)
            )
        )
        decreases(lambda: len(tree.rows) - next_slot)
        while tree.stops[node] <= next_slot:
            invariant(lambda: 1 <= node < len(tree.starts) and tree.starts[node] <= next_slot)
            decreases(lambda: node)
            claim(lambda: node > 1 and is_split_evenly(tree, node // 2))
            node //= 2
        claim(lambda: is_slot_in_node_box(tree, node, next_slot))
        is_within_limit = compute_min_key(tree.box_lower, tree.box_upper, node, lower, upper, p) <= limit
        while is_within_limit and 2 * node < len(tree.starts):
            invariant(
                lambda: 1 <= node < len(tree.starts) and tree.starts[node] <= next_slot < tree.stops[node]
            )
            invariant(
                lambda: (
                    is_within_limit
                    or is_beyond_limit(tree.box_lower, tree.box_upper, node, lower, upper, p, limit)
                )
            )
            invariant(lambda: is_slot_in_node_box(tree, node, next_slot))
            decreases(lambda: len(tree.starts) - node)
            node = 2 * node if next_slot < tree.stops[2 * node] else 2 * node + 1
            claim(lambda: is_slot_in_node_box(tree, node, next_slot))
            is_within_limit = compute_min_key(tree.box_lower, tree.box_upper, node, lower, upper, p) <= limit
        if is_within_limit:
            for slot in range(next_slot, tree.stops[node]):
                invariant(
                    lambda: (
                        is_sorted_slot_list(candidate_slots, candidate_count, slot)
                        and len(output_index) == len(tree.rows)
                    )
                )
                invariant(
                    lambda: all(
                        is_excluded[s]
                        or (0 <= output_index[s] < candidate_count and candidate_slots[output_index[s]] == s)
                        for s in range(slot)
                    )
                )
                if compute_min_key(tree.points, tree.points, slot, lower, upper, p) <= limit:
                    output_index = ghost(
                        lambda: [
                            candidate_count if s == slot else output_index[s] for s in range(len(tree.rows))
                        ]
                    )
                    candidate_slots[candidate_count] = slot
                    candidate_count += 1
        else:
            ghost(
                lambda: [
                    prove_node_key_bound(tree, node, s, lower, upper, p)
                    for s in range(next_slot, tree.stops[node])
                ]
            )
            claim(lambda: all(is_excluded[s] for s in range(next_slot, tree.stops[node])))
        next_slot = tree.stops[node]
    return candidate_count
