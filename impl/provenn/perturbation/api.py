"""`provenn.robustness`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from provenn._core.dataframes import DataFrameLike
from provenn._core.deadline import validate_timeout
from provenn.perturbation import inputs
from provenn.perturbation.backends.protocol import Backend
from provenn.perturbation.batches import BatchRunner
from provenn.perturbation.inputs import FeatureBounds, FeatureValues
from provenn.perturbation.models import create_backend
from provenn.perturbation.neighborhoods import Neighborhoods
from provenn.perturbation.result import Robustness

_PREDICTION_BATCH_SIZE = 2**12  # rows; limits the latency of KeyboardInterrupt


@dataclass(frozen=True)
class LoadedModel:
    """A model with its backend, for a caller that needs the feature names before it reads the rows."""

    backend: Backend


def load_model(model: object, tolerance: float | None) -> LoadedModel:
    return LoadedModel(create_backend(model, inputs.validate_tolerance(tolerance)))


def robustness(
    model: object,
    X: ArrayLike | DataFrameLike,
    epsilon: FeatureValues,
    *,
    bounds: FeatureBounds | None = None,
    tolerance: float | None = None,
    timeout: float | None = 10.0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int], object] | None = None,
) -> Robustness:
    """Decide for each row of `X` whether the prediction is constant on `[row - epsilon, row + epsilon]`.

    Parameters
    ----------
    model : estimator, booster, onnx.ModelProto or path
        A fitted KNN classifier, decision tree, forest or boosted ensemble, an ONNX classifier, or the path
        of an XGBoost, LightGBM or ONNX file.
    X : array-like or data frame of shape (n_rows, n_features)
        The rows to check. Columns are matched by name if both `model` and `X` have names.
    epsilon : float, array-like of shape (n_features,), or mapping
        The L-infinity radius: one number, one per feature, or a mapping from feature names.
    bounds : (low, high) or Box, optional
        The input domain. `low` and `high` take the forms of `epsilon`. Inputs outside it are excluded.
    tolerance : float, optional
        For a regressor, the largest permitted change of the prediction. The default is 0.
    timeout : float or None, default 10.0
        Seconds per row, after which its status is `unknown`. None means no limit.
    jobs : int, optional
        The number of worker processes for a long run. The default is one per core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then decide all rows.
    progress : callable, optional
        Called with the row count of each completed batch.

    Returns
    -------
    Robustness
        The status of each row: `robust`, `fragile` (with a replayed counterexample) or `unknown`.

    Raises
    ------
    InputError
        If an argument is invalid, or `model` is unsupported or fails the self-check.

    Examples
    --------
    >>> import provenn
    >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], ["low", "high"])
    >>> provenn.robustness(model, [[0.1], [0.45]], epsilon=0.1)
    Robustness(1 robust, 1 fragile, 0 unknown)
    """
    timeout = validate_timeout(timeout)
    backend = (model if isinstance(model, LoadedModel) else load_model(model, tolerance)).backend
    points, index, features = inputs.validate_rows(backend, X)
    radius, scale = inputs.validate_epsilon(epsilon, features)
    domain = inputs.validate_bounds(bounds, points, features)
    inputs.validate_feature_order(X, features, epsilon, bounds)
    starts = range(0, len(points), _PREDICTION_BATCH_SIZE)
    predictions = [backend.predict(points[start : start + _PREDICTION_BATCH_SIZE]) for start in starts]
    neighborhoods = Neighborhoods(
        backend, points, np.concatenate(predictions or [np.empty(0)]), scale, domain, timeout
    )
    runner = BatchRunner(jobs, scheduler, progress)
    decisions = runner.map_rows(partial(Neighborhoods.decide_boxes, radius=radius), neighborhoods)
    return Robustness(neighborhoods, radius, not np.isscalar(epsilon), decisions, index, features, runner)
