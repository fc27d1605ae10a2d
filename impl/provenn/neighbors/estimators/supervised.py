"""The base class of classifiers and regressors: target validation and neighbor weights."""

from collections.abc import Callable
from typing import Literal, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.validation import validate_choice, validate_float_array, validate_unmasked
from provenn.errors import InputError
from provenn.neighbors.estimators.base import NeighborsBase, TrainingData, is_plain_matrix
from provenn.neighbors.estimators.search import Neighborhoods

type WeightsFunction = Callable[[AnyArray], ArrayLike]
type Weights = Literal["uniform", "distance"] | WeightsFunction | None


class SupervisedBase(NeighborsBase):
    """An estimator that predicts from the targets of each query's neighbors."""

    weights: Weights
    _find_neighborhoods: Callable[..., Neighborhoods]
    _fit_targets: Callable[..., None]
    _target_dtype_kinds: str
    _target_description: str

    def fit(self, X: TrainingData, y: ArrayLike) -> Self:
        """Store and index a copy of the training data and its targets.

        Parameters
        ----------
        X : array_like or sparse matrix, shape (n_samples, n_features)
            The training data, which is copied. A tree or a fitted neighbor estimator supplies its data.
        y : array_like, shape (n_samples,) or (n_samples, n_outputs)
            The labels or regression targets, which are copied.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from provenn import KNeighborsRegressor
        >>> KNeighborsRegressor(1).fit([[0], [1], [5]], [1, 3, 9]).n_samples_fit_
        3
        """
        self._fit_data(X)
        try:
            self._fit_targets(self._validate_targets(y))
        except BaseException:
            del self._search  # otherwise the new data would be paired with the previous targets
            raise
        return self

    def _validate_targets(self, y: ArrayLike | None) -> AnyArray:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        validate_unmasked(y, "y")
        if not (type(y) is np.ndarray and y.ndim == 1 and is_plain_matrix(y[None])):
            y = check_array(y, ensure_2d=False, dtype=None, estimator=self, input_name="y")
        targets = np.asarray(y)
        if targets.ndim == 0 or len(targets) != self.n_samples_fit_:
            raise InputError(
                f"Found input variables with inconsistent numbers of samples: X has {self.n_samples_fit_} "
                f"and y has shape {targets.shape}"
            )
        return targets

    def _validate_fitted_attributes(self, data_shape: tuple[int, ...]) -> None:
        super()._validate_fitted_attributes(data_shape)
        targets = getattr(self, "_y", None)
        if not is_plain_array(targets) or targets.dtype.kind not in self._target_dtype_kinds:
            raise InputError(f"_y must be an array of {self._target_description}. Call fit again.")
        if targets.ndim not in (1, 2) or len(targets) != data_shape[0] or targets.size == 0:
            raise InputError(
                f"_y has shape {targets.shape}, but there are {data_shape[0]} training rows. Call fit again."
            )

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        if not (self.weights is None or callable(self.weights)):
            validate_choice(self.weights, "weights, unless it is a function,", "uniform", "distance")

    def _compute_weights(self, neighborhoods: Neighborhoods) -> FloatArray | None:
        """Return a finite weight for each entry of `neighborhoods`, or None for uniform weights.

        If a query has infinite weights, those become 1 and its other weights become 0.
        """
        self._validate_parameters()
        if self.weights is None or self.weights == "uniform":
            return None
        weights = (
            self._call_weights_function(self.weights, neighborhoods)
            if callable(self.weights)
            else _compute_inverse_distances(neighborhoods)
        )
        if not np.isfinite(weights).all():
            if not (weights > -np.inf).all():
                raise InputError("The weights function or the metric gave a neighbor the weight NaN or -inf.")
            has_infinite_weight = np.repeat(
                neighborhoods.apply_mask(weights == np.inf).neighbor_counts > 0, neighborhoods.neighbor_counts
            )
            weights[has_infinite_weight] = weights[has_infinite_weight] == np.inf
        if (
            not weights.all()
            and (neighborhoods.apply_mask(weights != 0).neighbor_counts == 0)[
                neighborhoods.neighbor_counts > 0
            ].any()
        ):
            raise InputError(
                "All neighbors of some sample is getting zero weights, so no prediction exists. "
                "weights must return a nonzero value for at least one neighbor of each query."
            )
        return weights

    def _call_weights_function(self, function: WeightsFunction, neighborhoods: Neighborhoods) -> AnyArray:
        """Call `function` on the distances, in the format of `kneighbors` or `radius_neighbors`."""
        name = "The result of the weights function"
        if hasattr(self, "kneighbors"):
            distances = neighborhoods.distances.reshape(len(neighborhoods.starts) - 1, -1)
            weights = validate_float_array(function(distances), name)
            if weights.shape == distances.shape:
                return weights.ravel()
        else:
            result = function(neighborhoods.split_by_query(neighborhoods.distances))
            query_weights = list(result) if np.iterable(result) else []
            validate_unmasked(query_weights, name)
            if [np.size(weights) for weights in query_weights] == neighborhoods.neighbor_counts.tolist():
                return validate_float_array(
                    np.concatenate([np.ravel(weights) for weights in query_weights]), name
                )
        raise InputError(
            "The weights function must return one weight for each distance, in the same shape "
            f"({len(neighborhoods.distances):,} distances for {len(neighborhoods.starts) - 1:,} queries)."
        )


def is_plain_array(value: object) -> TypeGuard[AnyArray]:
    """Return whether `value` is a plain array, or the memory map that `joblib.load` can produce."""
    return type(value) in (np.ndarray, np.memmap)


def validate_score_arguments(y: object, sample_weight: object) -> None:
    """Raise if `y` or `sample_weight` has masked entries, whose values scikit-learn's scores would use."""
    validate_unmasked(y, "y")
    validate_unmasked(sample_weight, "sample_weight")


def _compute_inverse_distances(neighborhoods: Neighborhoods) -> FloatArray:
    """Return 1 / distance for `neighborhoods`, times a power of two per query that prevents overflow.

    If a query has neighbors at distance 0, those have weight 1 and its other neighbors have weight 0.
    """
    has_neighbors = neighborhoods.neighbor_counts > 0
    min_distances = np.fmin.reduceat(neighborhoods.distances, neighborhoods.starts[:-1][has_neighbors])
    scales = np.where(min_distances == 0, 0.0, np.ldexp(0.5, np.frexp(min_distances)[1]))
    weights = np.ones(len(neighborhoods.rows))
    np.divide(
        np.repeat(scales, neighborhoods.neighbor_counts[has_neighbors]),
        neighborhoods.distances,
        out=weights,
        where=neighborhoods.distances != 0,
    )
    return weights
