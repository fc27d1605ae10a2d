"""Reads the training data, the metric and the rounding error of a fitted `KNeighborsClassifier`."""

import math
from collections.abc import Mapping

import numpy as np

from provenn import limits
from provenn._core.arrays import FloatArray, IndexArray
from provenn._core.validation import MAX_EXACT_INTEGER
from provenn.errors import InputError
from provenn.neighbors.index import Index
from provenn.perturbation.backends.estimators import (
    LibraryModel,
    call_estimator,
    find_class_indices,
    validate_estimator_schema,
)
from provenn.perturbation.backends.protocol import create_unsupported_error
from provenn.perturbation.backends.schema import build_schema

PARAMETERS = build_schema("algorithm leaf_size metric metric_params n_jobs n_neighbors p weights")
FITTED_ATTRIBUTES = build_schema(
    """classes_ effective_metric_ effective_metric_params_ feature_names_in_ n_features_in_ n_samples_fit_
    outputs_2d_"""
)
_MINKOWSKI_NAMES = ("minkowski", "p")
_MINKOWSKI_ORDERS = {
    **dict.fromkeys(["euclidean", "l2"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["chebyshev", "infinity"], math.inf),
}
_FLOAT64_ERROR, _FLOAT32_ERROR, _UNDERFLOW_ERROR = 2.0**-44, 2.0**-20, 1e-290


class KnnModel:
    """The classifier that the search certifies. `self_check` compares it with `estimator`."""

    def __init__(self, estimator: LibraryModel, is_provenn: bool) -> None:
        library = "provenn" if is_provenn else "scikit-learn"
        validate_estimator_schema(estimator, PARAMETERS, FITTED_ATTRIBUTES, library)
        if estimator.weights not in ("uniform", None):
            raise create_unsupported_error(f"KNN with weights={estimator.weights!r}")
        if estimator.outputs_2d_:
            raise create_unsupported_error("models with several outputs")
        self.estimator = estimator
        self.p, self.k = _read_minkowski_order(estimator, is_provenn), int(estimator.n_neighbors)
        training_data = estimator._fit_X
        if hasattr(training_data, "toarray"):
            raise create_unsupported_error("KNN fitted on a sparse matrix")
        data = np.asarray(training_data, dtype=np.float64)
        if not 1 <= self.k <= len(data):
            raise InputError(f"k is {self.k}, but must be from 1 to the {len(data)} training rows.")
        if not (max_magnitude := np.abs(data).max()) <= limits.MAX_INPUT_MAGNITUDE:
            raise InputError(
                f"The training data has a value of magnitude {max_magnitude:g}, above the limit of "
                f"{limits.MAX_INPUT_MAGNITUDE:g}."
            )
        self.feature_count: int = data.shape[1]
        self.index, self.labels = Index(data), np.asarray(estimator._y, dtype=np.int64)
        # provenn's estimator keeps large integers exact, but the search rounds them to float64.
        is_rounded = is_provenn and training_data.dtype.kind != "f" and max_magnitude >= MAX_EXACT_INTEGER
        self.has_row_tie_break = bool(is_provenn and not is_rounded)
        self._relative_error = (self.feature_count + 256) * _FLOAT64_ERROR
        if not is_provenn and np.asarray(training_data).dtype == np.float32:
            self._relative_error += self.feature_count * _FLOAT32_ERROR
        # That rounding, and scikit-learn's matrix products and ball tree, err in proportion to coordinates.
        has_relative_error = not is_rounded if is_provenn else estimator._fit_method == "kd_tree"
        self._max_magnitudes = None if has_relative_error else np.abs(data).max(axis=0)

    def predict_class_indices(self, points: FloatArray) -> IndexArray:
        """Return the index in `classes_` of the estimator's prediction for each of `points`."""
        return find_class_indices(self.estimator.classes_, call_estimator(self.estimator, points))

    def bound_key_error(self, max_key: FloatArray | float, query_magnitudes: FloatArray) -> FloatArray:
        """Bound the rounding error of a difference of two keys, in the estimator and the search together.

        The keys are at most 9 times `max_key`. The last axis of `query_magnitudes` bounds the absolute
        coordinates of a query.
        """
        error = self._relative_error * max_key + _UNDERFLOW_ERROR
        if self._max_magnitudes is not None:
            norm = np.linalg.norm(self._max_magnitudes + query_magnitudes, self.p, axis=-1)
            error = error + (self.feature_count + 4) * 2.0**-50 * (norm**2 if self.p == 2 else norm)
        return np.asarray(error)


def _read_minkowski_order(estimator: LibraryModel, is_provenn: bool) -> float:
    """Return the fitted order p. Raise InputError if it is unsupported or contradicts a current parameter."""
    metric, metric_params = estimator.effective_metric_, estimator.effective_metric_params_
    order = _resolve_minkowski_order(metric, metric_params)
    if order is None:
        options = f" and {metric_params}" if metric_params else ""
        raise create_unsupported_error(
            f"KNN with the metric {metric!r}{options}, only euclidean, manhattan and chebyshev"
        )
    # `fit` gives `metric_params["p"]` precedence over `p`. scikit-learn's brute-force `predict` reads the
    # current parameters instead of the fitted metric, and gives `p` precedence.
    p_parameter, current_params = {"p": estimator.p}, dict(estimator.metric_params or {})
    variants = [p_parameter | current_params]
    if not is_provenn and estimator._fit_method == "brute":
        variants.append(current_params | p_parameter)
    if any(_resolve_minkowski_order(estimator.metric, variant) != order for variant in variants):
        raise InputError(
            f"The model has metric={estimator.metric!r}, p={estimator.p!r} and "
            f"metric_params={estimator.metric_params!r}, which is inconsistent with its "
            f"effective_metric_={metric!r}. Set the order through p alone, and call fit after set_params."
        )
    return order


def _resolve_minkowski_order(metric: object, metric_params: Mapping[str, float | None]) -> float | None:
    """Return 1, 2 or infinity for an unweighted Minkowski `metric` of that order, and otherwise None."""
    if not isinstance(metric, str) or any(
        metric_params[name] is not None for name in {*metric_params} - {"p"}
    ):
        return None
    order = metric_params.get("p") if metric in _MINKOWSKI_NAMES else _MINKOWSKI_ORDERS.get(metric)
    return float(order) if order is not None and order in _MINKOWSKI_ORDERS.values() else None
