"""The robustness backend for regression ensembles, with output ranges."""

import numpy as np

from provenn._core.arrays import AnyArray, BoolArray, FloatArray
from provenn._core.deadline import Deadline
from provenn.perturbation.backends.protocol import OutputRange
from provenn.perturbation.backends.trees.backend import TreeBackend
from provenn.perturbation.backends.trees.branching import EXHAUSTED
from provenn.perturbation.backends.trees.ensemble import Link, TreeModel
from provenn.perturbation.backends.trees.search import (
    Boxes,
    MarginQueries,
    Search,
    compute_scores,
    create_boxes,
    create_queries,
)

# Two queries per row, for a decrease and for an increase of the margin, which is score 1.
_SIGNS, _TARGET_CLASSES, _PREDICTED_CLASSES = np.array([-1.0, 1.0]), np.array([0, 1]), np.array([1, 0])
_UNDERFLOW_ERROR = 1e-37  # of a link function in float32


class TreeRegressor(TreeBackend):
    def __init__(self, tree_model: TreeModel, tolerance: float) -> None:
        super().__init__(tree_model)
        self.tolerance = tolerance
        self._link = tree_model.link
        self._link_error = 8 * tree_model.roundoff

    def _bound_predictions(self, margins: FloatArray) -> FloatArray:
        """Bound the library's predictions. `margins` has a column of minima and a column of maxima."""
        margins = margins + _SIGNS * self.ensemble.slack
        if self._link is Link.IDENTITY:
            return np.asarray(margins)
        with np.errstate(over="ignore"):
            values = np.exp(margins) if self._link is Link.EXP else 1 / (1 + np.exp(-margins))
        return np.asarray(values * (1 + _SIGNS * self._link_error) + _SIGNS * _UNDERFLOW_ERROR)

    def _invert_link(self, values: FloatArray) -> FloatArray:
        if self._link is Link.IDENTITY:
            return values
        with np.errstate(divide="ignore"):
            logarithms = np.log(np.maximum(values, 0))
            return np.asarray(
                logarithms if self._link is Link.EXP else logarithms - np.log1p(-np.clip(values, 0, 1))
            )

    def _is_consistent(self, scores: FloatArray, predictions: AnyArray) -> BoolArray:
        low, high = self._bound_predictions(scores[:, 1:]).T
        return np.asarray((low <= predictions) & (predictions <= high))

    def _create_queries(self, points: FloatArray) -> MarginQueries:
        predictions = self._predict(points).astype(np.float64)[:, None]
        permitted_range = predictions + _SIGNS * self.tolerance
        link_error = _SIGNS * (self._link_error * (np.abs(predictions) + self.tolerance) + _UNDERFLOW_ERROR)
        min_thresholds, max_thresholds = (
            _SIGNS * (self._invert_link(permitted_range + offset) - self.ensemble.base[1])
            for offset in (-link_error, link_error)
        )
        rows, slack = np.arange(len(points))[:, None], self.ensemble.slack
        return create_queries(
            rows, _TARGET_CLASSES, _PREDICTED_CLASSES, min_thresholds - slack, max_thresholds + slack
        )

    def compute_output_ranges(
        self, points: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float
    ) -> list[OutputRange]:
        base, slack, boxes = self.ensemble.base[1], self.ensemble.slack, create_boxes(lower, upper)
        initial_margins = _SIGNS * (compute_scores(self.ensemble, points)[:, 1:] - base) + slack
        queries = create_queries(
            np.arange(len(points))[:, None],
            _TARGET_CLASSES,
            _PREDICTED_CLASSES,
            initial_margins,
            initial_margins,
            slack,
        )
        Search(self.ensemble, boxes, queries).run_initial_pass()
        max_margins = queries.prune_margin.copy()
        for query in np.flatnonzero(queries.outcome != EXHAUSTED).tolist():
            max_margins[query] = self._maximize_margin(boxes, queries, query, Deadline(timeout / 2))
        ranges = self._bound_predictions(_SIGNS * max_margins.reshape(-1, 2) + base).tolist()
        tight_flags = (queries.outcome == EXHAUSTED).reshape(-1, 2).all(axis=1).tolist()
        return [
            OutputRange(low, high, is_tight)
            for (low, high), is_tight in zip(ranges, tight_flags, strict=True)
        ]

    def _maximize_margin(self, boxes: Boxes, queries: MarginQueries, query: int, deadline: Deadline) -> float:
        """Return an upper bound on the margin of `query`, which is tight unless `deadline` expires.

        One search raises the best known margin. A second, interleaved search lowers the upper bound.
        """
        primal_search, upper_bound = Search(self.ensemble, boxes, queries), float(queries.upper_bound[query])
        query_key = queries.row[query], queries.target_class[query], queries.predicted_class[query]
        while not deadline.has_expired():
            trial_margin = 0.8 * upper_bound + 0.2 * queries.prune_margin[query]
            trial_query = create_queries(*query_key, trial_margin, trial_margin, queries.min_improvement)
            dual_search = Search(self.ensemble, boxes, trial_query)
            while trial_query.outcome[0] != EXHAUSTED and not deadline.has_expired():
                primal_search.resume_query(query)
                if queries.outcome[query] == EXHAUSTED:
                    return float(queries.prune_margin[query])
                dual_search.resume_query(0)
            if trial_query.outcome[0] == EXHAUSTED:
                upper_bound = min(upper_bound, float(trial_query.prune_margin[0]))
        return upper_bound
