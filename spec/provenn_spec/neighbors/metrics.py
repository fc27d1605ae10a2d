"""The Minkowski distance, (sum of |x[c] - y[c]| ** p) ** (1 / p).

A key is that sum, before the root, in float64 and in column order. No kernel executes these definitions.
"""

import math
from typing import NamedTuple

from provenn_spec.annotations import decreases
from provenn_spec.arrays import FloatRows, Floats
from provenn_spec.floats import power


class Metric(NamedTuple):
    """The Minkowski distance of order `p`, optionally with periodic boundary conditions."""

    p: float  # 1 is Manhattan, 2 Euclidean and infinity Chebyshev
    periods: Floats  # empty, or one for each column: infinite for a column that is not periodic


def is_metric(metric: Metric, column_count: int) -> bool:
    return (
        metric.p >= 1.0
        and (len(metric.periods) == 0 or len(metric.periods) == column_count)
        and all(metric.periods[column] > 0.0 for column in range(len(metric.periods)))
    )


def is_point(point: Floats, column_count: int) -> bool:
    return len(point) == column_count and all(math.isfinite(point[column]) for column in range(column_count))


def measure_axis_distance(coordinate: float, query_coordinate: float, metric: Metric, column: int) -> float:
    """Return |`coordinate` - `query_coordinate`|, or the shorter arc if `column` is periodic."""
    distance = abs(coordinate - query_coordinate)
    if len(metric.periods) == 0:
        return distance
    return min(distance, max(metric.periods[column] - distance, 0.0))


def add_column(key: float, axis_distance: float, p: float) -> float:
    """Return `key` + `axis_distance` ** p, or their maximum for p = infinity.

    For p = 1 and p = 2 the power is correctly rounded; the C library's `pow` need not be.
    """
    if p == math.inf:
        return max(key, axis_distance)
    if p == 1.0:
        return key + axis_distance
    if p == 2.0:
        return key + axis_distance * axis_distance
    return key + power(axis_distance, p)


def compute_partial_slot_key(
    points: FloatRows, slot: int, query: Floats, metric: Metric, column_count: int
) -> float:
    """Return the key of `slot` over the first `column_count` columns of the column-major `points`."""
    decreases(lambda: column_count)
    if column_count <= 0:
        return 0.0
    last_column = column_count - 1
    partial_key = compute_partial_slot_key(points, slot, query, metric, last_column)
    return add_column(
        partial_key,
        measure_axis_distance(points[last_column][slot], query[last_column], metric, last_column),
        metric.p,
    )


def compute_slot_key(points: FloatRows, slot: int, query: Floats, metric: Metric) -> float:
    """Return the key from `query` to the point in `slot` of column-major `points`."""
    return compute_partial_slot_key(points, slot, query, metric, len(points))


def compute_partial_key(point: Floats, query: Floats, metric: Metric, column_count: int) -> float:
    """Return the key from `query` to `point` over the first `column_count` columns."""
    decreases(lambda: column_count)
    if column_count <= 0:
        return 0.0
    last_column = column_count - 1
    partial_key = compute_partial_key(point, query, metric, last_column)
    return add_column(
        partial_key,
        measure_axis_distance(point[last_column], query[last_column], metric, last_column),
        metric.p,
    )


def compute_key(point: Floats, query: Floats, metric: Metric) -> float:
    """Return the key from `query` to `point`, a row of the data."""
    return compute_partial_key(point, query, metric, len(point))
