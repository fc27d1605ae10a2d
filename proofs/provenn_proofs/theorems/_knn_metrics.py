"""The pruning lemma for each metric. The lemmas are separate so that each reports only its own axioms."""

import math
from typing import NamedTuple

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.minkowski import accumulate_key, compute_box_axis_distance
from provenn_spec.neighbors.metrics import Metric, add_column, measure_axis_distance


class ColumnState(NamedTuple):
    """One column of a bounding box, a point in it and a query, with the partial keys of earlier columns."""

    low: float
    coordinate: float
    high: float
    query_coordinate: float
    box_key: float
    point_key: float


def is_point_in_box(state: ColumnState) -> bool:
    is_finite = math.isfinite(state.coordinate) and math.isfinite(state.query_coordinate)
    return (
        is_finite and state.low <= state.coordinate <= state.high and 0.0 <= state.box_key <= state.point_key
    )


def is_bound_preserved(state: ColumnState, metric: Metric) -> bool:
    """Return whether the box key is still at most the point key after accumulating the column `state`."""
    bound = accumulate_key(
        state.box_key,
        compute_box_axis_distance(state.low, state.high, state.query_coordinate, metric, 0),
        metric.p,
    )
    return (
        0.0
        <= bound
        <= add_column(
            state.point_key,
            measure_axis_distance(state.coordinate, state.query_coordinate, metric, 0),
            metric.p,
        )
    )


@require(is_point_in_box)
@ensure(lambda state: is_bound_preserved(state, Metric(1.0, [])))
def prove_manhattan_bound(state: ColumnState) -> None:
    """Prove that the column `state` preserves the lower bound for p = 1."""


@require(is_point_in_box)
@ensure(lambda state: is_bound_preserved(state, Metric(2.0, [])))
def prove_euclidean_bound(state: ColumnState) -> None:
    """Prove that the column `state` preserves the lower bound for p = 2."""


@require(is_point_in_box)
@ensure(lambda state: is_bound_preserved(state, Metric(math.inf, [])))
def prove_chebyshev_bound(state: ColumnState) -> None:
    """Prove that the column `state` preserves the lower bound for p = infinity."""


@require(lambda state, p: is_point_in_box(state) and p >= 1.0)
@ensure(lambda state, p: is_bound_preserved(state, Metric(p, [])))
def prove_minkowski_bound(state: ColumnState, p: float) -> None:
    """Prove that the column `state` preserves the lower bound for any `p` >= 1."""


@require(lambda state, p, period: is_point_in_box(state) and p >= 1.0 and period > 0.0)
@ensure(lambda state, p, period: is_bound_preserved(state, Metric(p, [period])))
def prove_periodic_bound(state: ColumnState, p: float, period: float) -> None:
    """Prove that the column `state` preserves the lower bound for any `p` >= 1 and `period` > 0."""
