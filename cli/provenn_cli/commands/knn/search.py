"""Runs the neighbor search or the prediction that a request specifies."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

import provenn
from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn._core.parallel.jobs import resolve_worker_count
from provenn.errors import InputError
from provenn.neighbors.estimators.voting import compute_winners, encode_labels
from provenn_cli.commands.knn.inputs import Inputs
from provenn_cli.commands.knn.request import Request
from provenn_cli.commands.knn.result_size import estimate_match_count

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class Neighbors(NamedTuple):
    """The neighbors of all queries in CSR form: those of query i are at `offsets[i]:offsets[i + 1]`."""

    offsets: IndexArray
    rows: IndexArray
    distances: FloatArray


class Prediction(NamedTuple):
    """The predictions for one label column."""

    values: AnyArray
    probabilities: dict[Hashable, FloatArray]  # by class; empty without --proba
    model: BaseEstimator | None  # None if the k-d tree was used directly


def validate_result_size(request: Request, inputs: Inputs) -> None:
    """Raise InputError if the result of `request` would exceed the limit on the neighbor count.

    The check runs before the search, since an out-of-memory kill prints no message.
    """
    queries = inputs.points if inputs.queries is None else inputs.queries
    max_count = limits.MAX_LISTED_NEIGHBORS
    if len(queries) * len(inputs.points) <= max_count:
        return
    match_count: float = len(queries) * request.neighbor_count
    if request.radius is not None:
        search = _create_estimator(request).fit(inputs.points)
        match_count = estimate_match_count(search, queries, inputs.queries is None, max_count)
    if match_count > max_count:
        raise InputError(
            f"The result would have about {match_count:,.0f} neighbors in total, and the limit is "
            f"{max_count:,}. Lower -k or --radius, or split the queries."
        )


def find_neighbors(request: Request, inputs: Inputs) -> Neighbors:
    """Return the neighbors of each query, in order of distance."""
    if request.radius is not None:
        search = _create_estimator(request).fit(inputs.points)
        graph = search.radius_neighbors_graph(inputs.queries, mode="distance", sort_results=True)
        return Neighbors(graph.indptr, graph.indices, graph.data)
    if _is_plain_tree_query(request) and inputs.queries is not None:
        distances, rows = provenn.KDTree(inputs.points, request.leaf_size).query(
            inputs.queries,
            request.neighbor_count,
            p=request.minkowski_order,
            workers=resolve_worker_count(request.jobs),
        )
    else:
        distances, rows = _create_estimator(request).fit(inputs.points).kneighbors(inputs.queries)
    return Neighbors(
        np.arange(0, np.size(rows) + 1, request.neighbor_count), np.ravel(rows), np.ravel(distances)
    )


def predict_targets(request: Request, inputs: Inputs) -> dict[str, Prediction]:
    """Return the prediction for each label column."""
    if not _is_plain_tree_query(request):
        return {
            name: _predict_with_estimator(request, inputs, target) for name, target in inputs.targets.items()
        }
    offsets, rows, _ = find_neighbors(request, inputs)
    predictions = {}
    for name, target in inputs.targets.items():
        classes, codes = encode_labels(target.to_numpy())
        winners = compute_winners(codes[rows], None, offsets, len(classes))
        predictions[name] = Prediction(classes[winners], {}, None)
    return predictions


def _is_plain_tree_query(request: Request) -> bool:
    """Return whether a `KDTree` suffices for `request`, which avoids the slow import of scikit-learn."""
    is_minkowski = (
        request.metric == "minkowski" and request.minkowski_order >= 1 and not request.parse_metric_params()
    )
    is_plain_vote = request.weights == "uniform" and not (request.regress or request.proba or request.plot)
    return is_minkowski and is_plain_vote and request.radius is None and request.queries is not None


def _create_estimator(request: Request, task: str | None = None, **options: object) -> BaseEstimator:
    """Create the estimator for `task`, which is "Classifier", "Regressor", or None for a search."""
    if request.radius is None:
        class_name, options["n_neighbors"] = f"KNeighbors{task}", request.neighbor_count
    else:
        class_name, options["radius"] = f"RadiusNeighbors{task}", request.radius
    return getattr(provenn, class_name if task else "NearestNeighbors")(
        metric=request.metric,
        p=request.minkowski_order,
        metric_params=request.parse_metric_params(),
        leaf_size=request.leaf_size,
        n_jobs=resolve_worker_count(request.jobs),
        **options,
    )


def _predict_with_estimator(request: Request, inputs: Inputs, target: pd.Series) -> Prediction:
    options: dict[str, object] = {"weights": request.weights}
    if request.outlier_label is not None:
        options["outlier_label"] = _parse_outlier_label(request.outlier_label, target)
    model = _create_estimator(request, "Regressor" if request.regress else "Classifier", **options)
    values = model.fit(inputs.points, target.to_numpy()).predict(inputs.queries)
    if not request.proba:
        return Prediction(values, {}, model)
    return Prediction(
        values, dict(zip(model.classes_, model.predict_proba(inputs.queries).T, strict=True)), model
    )


def _parse_outlier_label(text: str, target: pd.Series) -> str | int:
    if text == "most_frequent" or target.dtype.kind not in "biuf":
        return text
    try:
        return {"true": True, "false": False}[text.lower()] if target.dtype.kind == "b" else int(text)
    except KeyError, ValueError:
        raise InputError(
            f"--outlier-label must have the type of the labels, such as {target.iloc[0]}, not {text!r}."
        ) from None
