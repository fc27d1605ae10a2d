"""The keys of consecutive points. The outer loop is over columns, so that the inner loop is vectorized."""

# crosshair: per_condition_timeout=1.5

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import accumulate_key, compute_axis_distance
from provenn_spec import FloatRows, Floats, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import is_finite_matrix
from provenn_spec.neighbors.metrics import (
    Metric,
    compute_partial_slot_key,
    compute_slot_key,
    is_metric,
    is_point,
)


def has_valid_key_inputs(points: FloatRows, query: Floats, metric: Metric) -> bool:
    return (
        len(points) >= 1
        and is_point(query, len(points))
        and is_metric(metric, len(points))
        and is_finite_matrix(points)
    )


@require(
    lambda key, points, slot, query, metric, column: (
        has_valid_key_inputs(points, query, metric)
        and 0 <= column < len(points)
        and 0 <= slot < len(points[0])
        and 0.0 <= key == compute_partial_slot_key(points, slot, query, metric, column)
    )
)
@ensure(
    lambda points, slot, query, metric, column, result: (
        0.0 <= result == compute_partial_slot_key(points, slot, query, metric, column + 1)
    )
)
@modifies()
def extend_key(key: float, points: FloatRows, slot: int, query: Floats, metric: Metric, column: int) -> float:
    """Return the partial key `key` of `slot` extended to include `column`."""
    return accumulate_key(
        key, compute_axis_distance(points[column][slot], query[column], metric, column), metric.p
    )


def has_partial_keys(
    out: Floats,
    points: FloatRows,
    first_slot: int,
    start: int,
    stop: int,
    query: Floats,
    metric: Metric,
    column_count: int,
) -> bool:
    """Return whether `out[i]` is the partial key of slot `first_slot + i`, for each i in [start, stop)."""
    return all(
        0.0 <= out[slot - first_slot] == compute_partial_slot_key(points, slot, query, metric, column_count)
        for slot in range(len(points[0]))
        if start <= slot - first_slot < stop
    )


@require(
    lambda points, start, query, metric, out: (
        has_valid_key_inputs(points, query, metric) and 0 <= start <= len(points[0]) - len(out)
    )
)
@ensure(
    lambda points, start, query, metric, out: all(
        0.0 <= out[lane] == compute_slot_key(points, start + lane, query, metric) for lane in range(len(out))
    )
)
@ensure(
    lambda points, start, query, metric, out: has_partial_keys(
        out, points, start, 0, len(out), query, metric, len(points)
    )
)
@unaliased
@modifies("out")
def compute_leaf_keys(points: FloatRows, start: int, query: Floats, metric: Metric, out: Floats) -> None:
    """Write the keys of the consecutive slots from `start` to `out`."""
    for lane in range(len(out)):
        invariant(lambda: has_partial_keys(out, points, start, 0, lane, query, metric, 1))
        out[lane] = extend_key(0.0, points, start + lane, query, metric, 0)
    for column in range(1, len(points)):
        invariant(lambda: has_partial_keys(out, points, start, 0, len(out), query, metric, column))
        for lane in range(len(out)):
            invariant(lambda: has_partial_keys(out, points, start, 0, lane, query, metric, column + 1))
            invariant(lambda: has_partial_keys(out, points, start, lane, len(out), query, metric, column))
            out[lane] = extend_key(out[lane], points, start + lane, query, metric, column)
