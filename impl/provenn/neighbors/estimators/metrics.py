"""Resolution of scikit-learn's `metric`, `p` and `metric_params` to a `Search` implementation."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import VALID_METRICS

from provenn._core.validation import validate_float, validate_unmasked
from provenn.errors import InputError
from provenn.neighbors.estimators.pairwise import OtherMetricSearch, PrecomputedSearch, SparseEuclideanSearch
from provenn.neighbors.estimators.search import Matrix, MinkowskiSearch, Search
from provenn.neighbors.estimators.sphere import CosineSearch, HaversineSearch

type Metric = str | Callable[..., float] | DistanceMetric
type MetricParameters = Mapping[str, object]

_METRIC_NAMES = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
_METRIC_ORDERS = {name: p for p, name in _METRIC_NAMES.items()} | {
    "l1": 1.0,
    "cityblock": 1.0,
    "l2": 2.0,
    "infinity": math.inf,
}
_SPHERE_SEARCHES: dict[str, Callable[..., Search]] = {"cosine": CosineSearch, "haversine": HaversineSearch}
_VALID_METRICS = sorted({name for names in VALID_METRICS.values() for name in names})
_MAX_DENSIFIED_COLUMNS = 64  # sparse data with at most this many columns is converted to dense
_MAX_SPARSE_DENSITY = 0.05  # as is data with a larger fraction of stored entries


def resolve_metric(metric: Metric, p: object, parameters: object) -> tuple[Metric, dict[str, object]]:
    """Return scikit-learn's `effective_metric_` and `effective_metric_params_` for `metric`."""
    if not (
        callable(metric)
        or isinstance(metric, DistanceMetric)
        or (isinstance(metric, str) and metric in _VALID_METRICS)
    ):
        raise InputError(f"metric must be a function or one of {', '.join(_VALID_METRICS)}, not {metric!r}")
    if not (parameters is None or isinstance(parameters, dict)):
        raise InputError(f"metric_params must be a dict or None, not {parameters!r}")
    parameters = dict(parameters or {})
    validate_unmasked(parameters, "metric_params")
    if metric not in ("minkowski", "p"):
        return metric, parameters
    p, weights = parameters.pop("p", p), parameters.pop("w", None)
    if not (order := validate_float(p, "p")) > 0:
        raise InputError(f"p must be greater than 0, not {p!r}")
    if weights is None and order in _METRIC_NAMES:
        return _METRIC_NAMES[order], parameters
    return "minkowski", parameters | {"p": p, "w": weights}


def create_search(data: Matrix, metric: Metric, parameters: MetricParameters, leaf_size: int) -> Search:
    """Create the search in the validated `data`, for a `metric` and `parameters` from `resolve_metric`."""
    if metric == "pyfunc":
        function_parameters = dict(parameters)
        return OtherMetricSearch(data, function_parameters.pop("func", None), function_parameters)
    if metric == "precomputed":
        if data.shape[0] != data.shape[1]:
            raise InputError(f"Precomputed matrix must be square, not of shape {data.shape}")
        return PrecomputedSearch(data)
    if not isinstance(metric, str):
        return OtherMetricSearch(data, metric, parameters)
    is_unweighted = metric == "minkowski" and parameters["w"] is None
    p = validate_float(parameters["p"], "p") if is_unweighted else _METRIC_ORDERS.get(metric, 0.0)
    if p >= 1:
        _validate_parameter_names(metric, parameters, "p", "boxsize")
        if "boxsize" in parameters:
            return MinkowskiSearch(data, p, leaf_size, cast("ArrayLike | None", parameters["boxsize"]))
        return _create_minkowski_search(data, p, leaf_size)
    if metric in _SPHERE_SEARCHES:
        _validate_parameter_names(metric, parameters, "p")
        return _SPHERE_SEARCHES[metric](data, partial(_create_minkowski_search, p=2.0, leaf_size=leaf_size))
    return OtherMetricSearch(data, metric, parameters)


def _validate_parameter_names(metric: str, parameters: MetricParameters, *accepted_names: str) -> None:
    if unexpected_names := {
        name for name, value in parameters.items() if value is not None and name not in accepted_names
    }:
        raise InputError(f"The {metric} metric does not take the metric_params {sorted(unexpected_names)}")


def _create_minkowski_search(data: Matrix, p: float, leaf_size: int) -> Search:
    row_count, column_count = data.shape
    if (
        isinstance(data, np.ndarray)
        or column_count <= _MAX_DENSIFIED_COLUMNS
        or data.nnz > _MAX_SPARSE_DENSITY * row_count * column_count
    ):
        return MinkowskiSearch(data, p, leaf_size)
    if p == 2:
        return SparseEuclideanSearch(data)
    if p == 1:
        return OtherMetricSearch(data.astype(float), "manhattan", {})
    raise InputError(f"Sparse data supports only p=1 or p=2, not p={p}. Convert it with toarray().")
