"""The robustness backends for tree ensembles."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import replace

import numpy as np

from provenn._core.arrays import AnyArray, BoolArray, FloatArray, IntArray
from provenn.errors import InputError
from provenn.perturbation.backends.estimators import find_class_indices
from provenn.perturbation.backends.protocol import ROBUST, Decision, Status
from provenn.perturbation.backends.replay import CandidateSearch, run_searches
from provenn.perturbation.backends.trees.branching import EXHAUSTED, NEAR_TIE, VIOLATED
from provenn.perturbation.backends.trees.ensemble import FLOAT32_ROUNDOFF, Ensemble, TreeModel
from provenn.perturbation.backends.trees.search import (
    Boxes,
    MarginQueries,
    Search,
    compute_scores,
    create_boxes,
    create_queries,
)

_MIN_SOFTMAX_GAP = 16 * FLOAT32_ROUNDOFF  # a larger difference of margins survives a float32 softmax
_MAX_ACTIVE_QUERIES = 12  # each allocates its own state


class TreeBackend(ABC):
    """The base backend for tree ensembles, which decides each box by a fixed number of margin queries."""

    def __init__(self, tree_model: TreeModel) -> None:
        self.ensemble = Ensemble(tree_model)
        self.feature_count = tree_model.feature_count
        self.feature_names = tree_model.feature_names
        self.has_nan_support = tree_model.has_nan_support
        self._predict = tree_model.predict
        self._compute_margins = tree_model.compute_margins if tree_model.has_softmax_margins else None

    @abstractmethod
    def _create_queries(self, points: FloatArray) -> MarginQueries: ...

    @abstractmethod
    def _is_consistent(self, scores: FloatArray, predictions: AnyArray) -> BoolArray: ...

    def predict(self, points: FloatArray) -> AnyArray:
        """Return the library's predictions for `points`, after checking them against the parsed trees."""
        predictions = self._predict(points)
        scores = compute_scores(self.ensemble, points)
        if predictions.shape != (len(points),) or not self._is_consistent(scores, predictions).all():
            raise InputError(
                "model.predict is inconsistent with the parsed trees, so the model is unsupported."
            )
        return predictions

    def decide_boxes(
        self, points: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float
    ) -> list[Decision]:
        boxes, queries = create_boxes(lower, upper), self._create_queries(points)
        Search(self.ensemble, boxes, queries).run_initial_pass()
        outcomes = queries.outcome.reshape(len(points), -1)
        decisions = [ROBUST] * len(points)
        is_fragile = (outcomes == VIOLATED).any(axis=1)
        interior_point, boundary_point = _select_witnesses(points, boxes.witness_lower, boxes.witness_upper)
        for row in np.flatnonzero(is_fragile).tolist():
            decisions[row] = Decision(
                Status.FRAGILE, interior_point[row], boundary_counterexample=boundary_point[row]
            )
        undecided_rows = np.flatnonzero(~is_fragile & (outcomes != EXHAUSTED).any(axis=1))
        query_indices = np.arange(outcomes.size).reshape(outcomes.shape)
        searches = (
            self._search_box(points[row], boxes, queries, query_indices[row][outcomes[row] != EXHAUSTED])
            for row in undecided_rows
        )
        for row, decision in zip(
            undecided_rows.tolist(),
            run_searches(self, points[undecided_rows], searches, timeout),
            strict=True,
        ):
            if (
                decision.status is Status.FRAGILE and decision.boundary_counterexample is None
            ):  # a replayed near tie
                _, boundary_point = _select_witnesses(
                    points[row], boxes.witness_lower[row], boxes.witness_upper[row]
                )
                decision = replace(decision, boundary_counterexample=boundary_point)
            decisions[row] = decision
        return decisions

    def _search_box(
        self, point: FloatArray, boxes: Boxes, queries: MarginQueries, query_indices: IntArray
    ) -> CandidateSearch:
        """Run `query_indices` round-robin, so that a hard query does not delay an easy counterexample."""
        row, pending_queries = queries.row[query_indices[0]], deque(query_indices.tolist())
        active_searches: deque[tuple[int, Search]] = deque()
        while pending_queries or active_searches:
            if pending_queries and len(active_searches) < _MAX_ACTIVE_QUERIES:
                query, search = (
                    pending_queries.popleft(),
                    Search(self.ensemble, boxes, queries, self._compute_margins is None),
                )
            else:
                query, search = active_searches.popleft()
            yield None
            search.resume_query(query)
            outcome = queries.outcome[query]
            if outcome in (VIOLATED, NEAR_TIE):
                interior_point, boundary_point = _select_witnesses(
                    point, boxes.witness_lower[row], boxes.witness_upper[row]
                )
                if outcome == VIOLATED:
                    return Decision(Status.FRAGILE, interior_point, boundary_counterexample=boundary_point)
                if search.is_exhaustive:
                    yield interior_point
                elif not self._is_spurious(
                    interior_point, queries.target_class[query], queries.predicted_class[query]
                ):
                    yield interior_point
                    search = Search(self.ensemble, boxes, queries)
            if outcome != EXHAUSTED:
                active_searches.append((query, search))
        return ROBUST

    def _is_spurious(self, point: FloatArray, target_class: int, predicted_class: int) -> bool:
        """Return whether the library's margins at `point` favor `predicted_class` over `target_class`.

        That resolves a near tie regardless of the trees of the other classes.
        """
        assert self._compute_margins is not None
        margins = self._compute_margins(point[None])[0].astype(np.float64)
        return bool(margins[predicted_class] - margins[target_class] > _MIN_SOFTMAX_GAP)


def _select_witnesses(
    points: FloatArray, lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return two inputs in each box [`lower`, `upper`]: an interior one, and the nearest to `points`.

    The interior input uses the midpoint of each changed feature, so it tolerates decimal rounding.
    """
    boundary_point = np.clip(points, lower, upper)
    return np.where(boundary_point == points, points, (lower + upper) / 2), boundary_point


class TreeClassifier(TreeBackend):
    def __init__(self, tree_model: TreeModel) -> None:
        super().__init__(tree_model)
        self.classes = np.asarray(tree_model.classes)
        self._is_first_argmax = tree_model.is_first_argmax

    def _is_consistent(self, scores: FloatArray, predictions: AnyArray) -> BoolArray:
        predicted_scores = scores[np.arange(len(scores)), find_class_indices(self.classes, predictions)]
        return np.asarray(predicted_scores >= scores.max(axis=1) - self.ensemble.slack)

    def _create_queries(self, points: FloatArray) -> MarginQueries:
        scores, base, slack = compute_scores(self.ensemble, points), self.ensemble.base, self.ensemble.slack
        predicted_classes, rows = scores.argmax(axis=1), np.arange(len(points))
        is_near_tie = (scores >= scores.max(axis=1, keepdims=True) - slack).sum(axis=1) > 1
        if is_near_tie.any():
            predicted_classes[is_near_tie] = find_class_indices(
                self.classes, self._predict(points[is_near_tie])
            )
        scores[rows, predicted_classes] = np.inf
        target_classes = np.argsort(-scores, axis=1, kind="stable")[:, 1:]
        tie_margins = base[predicted_classes, None] - base[target_classes]
        thresholds = tie_margins - slack, tie_margins + slack
        return create_queries(
            rows[:, None], target_classes, predicted_classes[:, None], *thresholds, 0.0, self._is_first_argmax
        )
