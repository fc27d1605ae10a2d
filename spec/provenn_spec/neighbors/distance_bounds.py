"""Bounds on the distance keys from any query in the box from `lower` to `upper`.

They accumulate axis distances in the order of `metrics.compute_key`, so they bound the rounded keys.
"""

import math

from provenn_spec.annotations import decreases
from provenn_spec.arrays import FloatRows, Floats, Int32s
from provenn_spec.neighbors.kdtree import Tree
from provenn_spec.neighbors.metrics import Metric, add_column
from provenn_spec.trees import is_in_box


def is_query_box(lower: Floats, upper: Floats, p: float) -> bool:
    return (
        (p == 1.0 or p == 2.0 or p == math.inf)
        and 1 <= len(lower) == len(upper)
        and all(-math.inf < lower[c] <= upper[c] < math.inf for c in range(len(lower)))
    )


def is_query_in_box(query: Floats, lower: Floats, upper: Floats, metric: Metric) -> bool:
    return (
        len(metric.periods) == 0 and is_query_box(lower, upper, metric.p) and is_in_box(query, lower, upper)
    )


def has_point_at(points: FloatRows, index: int, lower: Floats) -> bool:
    """Return whether `points[:][index]` is a point without NaN that has the dimension of `lower`."""
    return (
        len(points) == len(lower)
        and 0 <= index < len(points[0])
        and all(not math.isnan(points[c][index]) for c in range(len(points)))
    )


def is_slot_in_node_box(tree: Tree, node: int, slot: int) -> bool:
    return all(
        tree.box_lower[c][node] <= tree.points[c][slot] <= tree.box_upper[c][node]
        for c in range(len(tree.points))
    )


def compute_axis_lower_bound(low: float, high: float, lower: float, upper: float) -> float:
    return max(low - upper, -(high - lower), 0.0)


def compute_axis_upper_bound(coordinate: float, lower: float, upper: float) -> float:
    return max(abs(coordinate - lower), abs(coordinate - upper))


def compute_partial_min_key(
    box_lower: FloatRows,
    box_upper: FloatRows,
    index: int,
    lower: Floats,
    upper: Floats,
    p: float,
    column_count: int,
) -> float:
    """Bound the key from below, over the first `column_count` columns, for bounding box `index`."""
    decreases(lambda: column_count)
    if column_count <= 0:
        return 0.0
    c = column_count - 1
    axis_distance = compute_axis_lower_bound(box_lower[c][index], box_upper[c][index], lower[c], upper[c])
    return add_column(
        compute_partial_min_key(box_lower, box_upper, index, lower, upper, p, c), axis_distance, p
    )


def compute_partial_max_key(
    points: FloatRows, index: int, lower: Floats, upper: Floats, p: float, column_count: int
) -> float:
    """Bound the key from above, over the first `column_count` columns, for point `index`."""
    decreases(lambda: column_count)
    if column_count <= 0:
        return 0.0
    c = column_count - 1
    axis_distance = compute_axis_upper_bound(points[c][index], lower[c], upper[c])
    return add_column(compute_partial_max_key(points, index, lower, upper, p, c), axis_distance, p)


def is_beyond_limit(
    box_lower: FloatRows,
    box_upper: FloatRows,
    index: int,
    lower: Floats,
    upper: Floats,
    p: float,
    limit: float,
) -> bool:
    return compute_partial_min_key(box_lower, box_upper, index, lower, upper, p, len(lower)) > limit


def is_sorted_slot_list(candidate_slots: Int32s, candidate_count: int, slot_count: int) -> bool:
    """Return whether `candidate_slots[:candidate_count]` is strictly increasing and below `slot_count`."""
    return (
        0 <= candidate_count <= slot_count
        and all(0 <= candidate_slots[i] < slot_count for i in range(candidate_count))
        and all(candidate_slots[i] < candidate_slots[j] for j in range(candidate_count) for i in range(j))
    )
