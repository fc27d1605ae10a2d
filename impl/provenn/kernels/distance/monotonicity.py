"""Monotonicity lemmas for one column's term of a key. They hold under rounding, for every metric."""

# crosshair: per_condition_timeout=1

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import (
    accumulate_key,
    compute_axis_distance,
    compute_box_axis_distance,
    compute_farthest_axis_distance,
)
from provenn_spec import modifies
from provenn_spec.neighbors.metrics import Metric


@require(
    lambda key, larger_key, axis_distance, larger_axis_distance, p: (
        0.0 <= key <= larger_key and 0.0 <= axis_distance <= larger_axis_distance and p >= 1.0
    )
)
@ensure(
    lambda key, larger_key, axis_distance, larger_axis_distance, p: (
        0.0 <= accumulate_key(key, axis_distance, p) <= accumulate_key(larger_key, larger_axis_distance, p)
    )
)
def prove_accumulation_monotone(
    key: float, larger_key: float, axis_distance: float, larger_axis_distance: float, p: float
) -> None:
    """Prove that `accumulate_key` is monotone in `key` and `axis_distance` (Coq: dist_metric_wf)."""


def is_coordinate_in_box(
    low: float, coordinate: float, high: float, query_coordinate: float, metric: Metric, column: int
) -> bool:
    return (
        low <= coordinate <= high
        and math.isfinite(coordinate)
        and math.isfinite(query_coordinate)
        and column >= 0
        and (len(metric.periods) == 0 or (column < len(metric.periods) and metric.periods[column] > 0.0))
    )


@require(is_coordinate_in_box)
@ensure(
    lambda low, coordinate, high, query_coordinate, metric, column: (
        0.0
        <= compute_box_axis_distance(low, high, query_coordinate, metric, column)
        <= compute_axis_distance(coordinate, query_coordinate, metric, column)
    )
)
@modifies()
def prove_box_distance_minimal(
    low: float, coordinate: float, high: float, query_coordinate: float, metric: Metric, column: int
) -> None:
    """Prove that the axis distance to [`low`, `high`] is at most that to any `coordinate` in the interval."""


@require(is_coordinate_in_box)
@ensure(
    lambda low, coordinate, high, query_coordinate, metric, column: (
        0.0
        <= compute_axis_distance(coordinate, query_coordinate, metric, column)
        <= compute_farthest_axis_distance(low, high, query_coordinate, metric, column)
    )
)
@modifies()
def prove_box_distance_maximal(
    low: float, coordinate: float, high: float, query_coordinate: float, metric: Metric, column: int
) -> None:
    """Prove that the farthest axis distance to [`low`, `high`] is at least that to any `coordinate` in it."""
