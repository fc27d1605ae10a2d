"""The arithmetic of Minkowski keys, as the kernels execute it.

`provenn_spec.neighbors.metrics` defines the metric separately. The postconditions of `extend_key` and
`compute_point_key` tie these functions to that definition, so a change to either side fails the proof.
"""

import math

from provenn_spec.floats import power
from provenn_spec.neighbors.metrics import Metric


def wrap_axis_distance(direct_distance: float, max_distance: float, metric: Metric, column: int) -> float:
    """Return `direct_distance`, or the period of `column` minus `max_distance` if that is smaller."""
    if len(metric.periods) == 0:
        return direct_distance
    return min(direct_distance, max(metric.periods[column] - max_distance, 0.0))


def compute_axis_distance(coordinate: float, query_coordinate: float, metric: Metric, column: int) -> float:
    """Return the distance from `query_coordinate` to `coordinate` in `column`, with periodic wrapping."""
    direct_distance = abs(coordinate - query_coordinate)
    return wrap_axis_distance(direct_distance, direct_distance, metric, column)


def clamp_coordinate(query_coordinate: float, low: float, high: float) -> float:
    """Return the value in [`low`, `high`] closest to `query_coordinate` (Coq: closest_edge_point)."""
    return min(max(query_coordinate, low), high)


def compute_box_axis_distance(
    low: float, high: float, query_coordinate: float, metric: Metric, column: int
) -> float:
    """Return the distance from `query_coordinate` to the interval [`low`, `high`] in `column`."""
    direct_distance = abs(clamp_coordinate(query_coordinate, low, high) - query_coordinate)
    return wrap_axis_distance(
        direct_distance, max(abs(low - query_coordinate), abs(high - query_coordinate)), metric, column
    )


def compute_farthest_axis_distance(
    low: float, high: float, query_coordinate: float, metric: Metric, column: int
) -> float:
    """Return an upper bound on the distance from `query_coordinate` to [`low`, `high`] in `column`."""
    min_distance = abs(clamp_coordinate(query_coordinate, low, high) - query_coordinate)
    max_distance = max(abs(low - query_coordinate), abs(high - query_coordinate))
    return wrap_axis_distance(max_distance, min_distance, metric, column)


def accumulate_key(key: float, axis_distance: float, p: float) -> float:
    """Return `key` + `axis_distance` ** `p`, or their maximum if `p` is infinite."""
    if p == 2.0:
        return key + axis_distance * axis_distance
    if p == 1.0:
        return key + axis_distance
    if p == math.inf:
        return max(key, axis_distance)
    return key + power(axis_distance, p)
