"""The robustness backend for the `KNeighborsClassifier` of provenn and of scikit-learn."""

from typing import cast

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray, Int32Array, IntArray
from provenn.compiler import compile_lazily
from provenn.kernels.distance.interval_keys import compute_max_key, gather_candidates
from provenn.perturbation.backends.estimators import LibraryModel, call_estimator, get_feature_names
from provenn.perturbation.backends.knn.branching import (
    EXHAUSTED,
    MAX_BOX_SPLITS,
    PAUSED,
    TIED,
    SearchState,
    Trail,
    Vote,
    advance_search,
)
from provenn.perturbation.backends.knn.geometry import FREE, NO_FACE, BranchConstraints
from provenn.perturbation.backends.knn.reader import KnnModel
from provenn.perturbation.backends.knn.self_check import find_validated_neighbors, validate_model
from provenn.perturbation.backends.knn.simplex import create_program
from provenn.perturbation.backends.protocol import ROBUST, Decision, Status
from provenn.perturbation.backends.replay import CandidateSearch, run_searches
from provenn_spec import FloatRows, Floats, Ints

_TIE = Decision(Status.UNKNOWN, reason="depends on how distances that are equal up to rounding are ordered")
_FUEL_PER_SLICE = 2_000_000  # coordinates; a few milliseconds
_MAX_FORMS = 96
_MAX_TIE_REPLAYS = 16

_advance_search = compile_lazily(advance_search)
_compute_max_key = compile_lazily(compute_max_key)
_gather_candidates = compile_lazily(gather_candidates)


class KnnBackend:
    has_nan_support = False

    def __init__(self, estimator: LibraryModel, is_provenn: bool) -> None:
        self._model = KnnModel(estimator, is_provenn)
        validate_model(self._model)
        self.feature_count = self._model.feature_count
        self.feature_names, self.classes = get_feature_names(estimator), estimator.classes_

    def predict(self, points: FloatArray) -> AnyArray:
        return call_estimator(self._model.estimator, points)

    def decide_boxes(
        self, points: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float
    ) -> list[Decision]:
        index, predicted_classes = self._model.index, self._model.predict_class_indices(points)
        _, neighbor_rows = find_validated_neighbors(self._model, points, predicted_classes)
        neighbor_slots = np.argsort(index.tree.rows)[neighbor_rows].tolist()
        slot_buffer = np.empty(index.n, dtype=np.int32)
        boxes = zip(points, lower, upper, predicted_classes, neighbor_slots, strict=True)
        return run_searches(self, points, (self._search_box(*box, slot_buffer) for box in boxes), timeout)

    def _search_box(
        self,
        point: FloatArray,
        lower: FloatArray,
        upper: FloatArray,
        predicted_class: int,
        neighbor_slots: list[int],
        slot_buffer: Int32Array,
    ) -> CandidateSearch:
        if (lower == upper).all():
            return ROBUST
        model, tree, lower, upper = self._model, self._model.index.tree, lower.copy(), upper.copy()
        # These k points are within `max_key` of every input in the box, so no neighbor has a larger key.
        max_key = max(_compute_max_key(tree.points, slot, lower, upper, model.p) for slot in neighbor_slots)
        # No key of a gathered point exceeds 9 times `max_key`, as `bound_key_error` requires.
        slack = float(model.bound_key_error(max_key, np.maximum(np.abs(lower), np.abs(upper))))
        slots = slot_buffer[: _gather_candidates(tree, lower, upper, model.p, max_key + slack, slot_buffer)]
        if 2 * np.count_nonzero(model.labels[tree.rows[slots]] != predicted_class) < model.k:
            return ROBUST
        slots = slots[np.argsort(tree.rows[slots])]
        candidate_points, query = np.take(tree.points, slots, axis=1), point.copy()
        constraints = BranchConstraints(
            points=cast(FloatRows, candidate_points),
            p=model.p,
            scale=max_key + slack,
            slack=slack,
            has_row_tie_break=model.has_row_tie_break,
            lower=cast(Floats, lower),
            upper=cast(Floats, upper),
            query=cast(Floats, query),
            side=np.full(len(slots), FREE),
            face=np.full(len(slots), NO_FACE),
        )
        distances = np.linalg.norm(candidate_points - query[:, None], model.p, axis=0)
        state = _create_state(
            constraints, distances, model.labels[tree.rows[slots]], predicted_class, model.k
        )
        tie_count = 0
        while (outcome := _advance_search(state, _FUEL_PER_SLICE)) != EXHAUSTED:
            yield None if outcome == PAUSED else query.copy()
            tie_count += outcome == TIED
            if tie_count == _MAX_TIE_REPLAYS:  # `robust` is ruled out, so search only for strict violations
                state = state._replace(constraints=constraints._replace(slack=-slack))
        return _TIE if tie_count else ROBUST


def _allocate_integers(length: int) -> IntArray:
    return np.empty(length, dtype=np.int64)


def _create_state(
    constraints: BranchConstraints, distances: FloatArray, labels: IntArray, predicted_class: int, k: int
) -> SearchState:
    column_count, max_trail_length = len(constraints.lower), 2 * len(labels) + MAX_BOX_SPLITS
    classes, class_indices = np.unique(np.append(labels, predicted_class), return_inverse=True)
    distance_order = np.argsort(distances, kind="stable")
    vote = Vote(
        labels=class_indices[:-1],
        predicted_class=int(class_indices[-1]),
        keys=np.zeros(len(labels)),
        neighbor_keys=cast(Floats, np.empty(k)),
        neighbors=cast(Ints, _allocate_integers(k)),
        inside_counts=_allocate_integers(len(classes)),
        free_counts=_allocate_integers(len(classes)),
    )
    trail = Trail(
        length=np.zeros(1, dtype=np.int64),
        kind=_allocate_integers(max_trail_length),
        operand=_allocate_integers(max_trail_length),
        has_alternative=_allocate_integers(max_trail_length),
        previous_bound=np.empty(max_trail_length),
    )
    program = create_program(column_count, _MAX_FORMS)
    program.values[:column_count] = 0.5
    attack_points = distance_order[labels[distance_order] != predicted_class][: k + 4]
    presolve_step = np.zeros(1, dtype=np.int64)
    return SearchState(constraints, vote, trail, program, distance_order, attack_points, presolve_step)
