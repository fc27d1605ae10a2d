"""Regressors: the weighted mean of the neighbors' targets."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import RegressorMixin

from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.validation import validate_numeric_array
from provenn.neighbors.estimators.base import Algorithm
from provenn.neighbors.estimators.metrics import Metric, MetricParameters
from provenn.neighbors.estimators.queries import KNeighborsMixin, RadiusNeighborsMixin
from provenn.neighbors.estimators.search import MatrixLike
from provenn.neighbors.estimators.supervised import SupervisedBase, Weights, validate_score_arguments


class _Regressor(RegressorMixin, SupervisedBase):  # type: ignore[misc]
    _target_dtype_kinds, _target_description = "biuf", "real numbers"

    def _fit_targets(self, y: AnyArray) -> None:
        self._y = np.array(validate_numeric_array(y, "y"), np.float64, order="C")

    def _validate_target_values(self) -> None:
        validate_numeric_array(self._y, "_y")

    def score(self, X: MatrixLike | None, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the coefficient of determination of `predict(X)` against `y`.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.
        y : array_like
            The true targets.
        sample_weight : array_like of shape (n_queries,), optional
            The weight of each query.

        Returns
        -------
        float
            R², averaged over the outputs.

        Examples
        --------
        >>> from provenn import KNeighborsRegressor
        >>> model = KNeighborsRegressor(1).fit([[0], [1], [5]], [1, 3, 9])
        >>> model.score([[0], [4]], [1, 9])
        1.0
        """
        validate_score_arguments(y, sample_weight)
        return float(super().score(X, y, sample_weight))

    def predict(self, X: MatrixLike | None) -> FloatArray:
        """Predict the weighted mean of the targets of each query's neighbors.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.

        Returns
        -------
        ndarray of float, shape (n_queries,) or (n_queries, n_outputs)
            The means. A query without neighbors gives NaN and a warning.

        Examples
        --------
        >>> from provenn import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2).fit([[0], [1], [5]], [1, 3, 9])
        >>> model.predict([[0], [4]]).tolist()
        [2.0, 6.0]
        """
        neighborhoods = self._find_neighborhoods(X)
        weights = self._compute_weights(neighborhoods)
        neighbor_counts = neighborhoods.neighbor_counts
        total_weights = (
            neighbor_counts
            if weights is None
            else np.bincount(neighborhoods.query_indices, weights, len(neighbor_counts))
        )
        if not neighbor_counts.all():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.", stacklevel=2
            )
        if weights is None:
            weights = np.ones(len(neighborhoods.rows))
        graph = csr_array(
            (weights, neighborhoods.rows, neighborhoods.starts),
            shape=(len(neighbor_counts), self._search.shape[0]),
        )
        with np.errstate(invalid="ignore"):
            return np.asarray(
                (graph @ self._y) / (total_weights if self._y.ndim == 1 else total_weights[:, None])
            )


class KNeighborsRegressor(KNeighborsMixin, _Regressor):
    """Regressor by the mean target of the k nearest training rows, with scikit-learn's interface.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors of each query.
    weights : {"uniform", "distance"}, callable or None, default "uniform"
        The weight of each neighbor: 1, 1 / distance, or a function of the array of distances.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Validated and ignored. The algorithm is selected from the data.
    leaf_size : int, default 30
        Validated and ignored.
    metric : str, callable or DistanceMetric, default "minkowski"
        A metric that scikit-learn's neighbor estimators accept, including "precomputed".
    p : float or None, default 2
        The order of the Minkowski metric.
    metric_params : dict, optional
        Keyword arguments of the metric. `{"boxsize": L}` makes a Minkowski metric periodic.
    n_jobs : int, optional
        The number of threads, or -1 for one per core. None means one thread for up to 15 columns, and
        the OpenMP thread count for more.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        Its keyword arguments.
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and columns.
    feature_names_in_ : ndarray of str
        The column names, if `X` was a data frame with string column names.

    Examples
    --------
    >>> from provenn import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [1, 3, 9]).predict([[0]]).tolist()
    [2.0]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)


class RadiusNeighborsRegressor(RadiusNeighborsMixin, _Regressor):
    """Regressor by the mean target within a radius, with scikit-learn's interface.

    As in scikit-learn, a query without neighbors gives NaN.

    Parameters
    ----------
    radius : float, default 1.0
        The inclusive radius of each query.
    weights : {"uniform", "distance"}, callable or None, default "uniform"
        The weight of each neighbor: 1, 1 / distance, or a function of the array of distances.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Validated and ignored. The algorithm is selected from the data.
    leaf_size : int, default 30
        Validated and ignored.
    metric : str, callable or DistanceMetric, default "minkowski"
        A metric that scikit-learn's neighbor estimators accept, including "precomputed".
    p : float or None, default 2
        The order of the Minkowski metric.
    metric_params : dict, optional
        Keyword arguments of the metric. `{"boxsize": L}` makes a Minkowski metric periodic.
    n_jobs : int, optional
        The number of threads, or -1 for one per core. None means one thread for up to 15 columns, and
        the OpenMP thread count for more.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        Its keyword arguments.
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and columns.
    feature_names_in_ : ndarray of str
        The column names, if `X` was a data frame with string column names.

    Examples
    --------
    >>> from provenn import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(1.5).fit([[0], [1], [5]], [1, 3, 9]).predict([[0]]).tolist()
    [2.0]
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
