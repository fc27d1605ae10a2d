"""The key of one row of the data."""

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import accumulate_key, compute_axis_distance
from provenn_spec import Floats, invariant, modifies
from provenn_spec.neighbors.metrics import Metric, compute_key, compute_partial_key, is_metric, is_point


@require(lambda point, query: is_point(point, len(point)) and is_point(query, len(point)))
@require(lambda point, metric: is_metric(metric, len(point)))
@ensure(lambda point, query, metric, result: result == compute_key(point, query, metric))
@modifies()
def compute_point_key(point: Floats, query: Floats, metric: Metric) -> float:
    """Return the key from `query` to `point`, bit-identical to the key that the tree search computes."""
    # crosshair: per_condition_timeout=5
    key = 0.0
    for column in range(len(point)):
        invariant(lambda: key == compute_partial_key(point, query, metric, column) and key >= 0.0)
        key = accumulate_key(
            key, compute_axis_distance(point[column], query[column], metric, column), metric.p
        )
    return key
