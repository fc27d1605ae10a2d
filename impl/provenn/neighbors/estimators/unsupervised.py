"""Estimators without targets: neighbor queries and neighbor graphs."""

from typing import Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from provenn._core.validation import validate_choice
from provenn.neighbors.estimators.base import Algorithm, NeighborsBase, TrainingData
from provenn.neighbors.estimators.metrics import Metric, MetricParameters
from provenn.neighbors.estimators.queries import GRAPH_MODES, GraphMode, KNeighborsMixin, RadiusNeighborsMixin
from provenn.neighbors.estimators.search import MatrixLike, SparseMatrix


class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin):
    """Exact k-nearest-neighbor and radius search, with scikit-learn's interface.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors of each query.
    radius : float, default 1.0
        The inclusive radius of each query.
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
    >>> from provenn import NearestNeighbors
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]]).kneighbors([[4]])[1].tolist()
    [[2, 1]]
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def fit(self, X: TrainingData, y: object = None) -> Self:
        """Store and index a copy of the training data.

        Parameters
        ----------
        X : array_like or sparse matrix, shape (n_samples, n_features)
            The training data, which is copied. A tree or a fitted neighbor estimator supplies its data.
        y : object, optional
            Ignored.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from provenn import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).n_samples_fit_
        3
        """
        self._fit_data(X)
        return self


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):  # type: ignore[misc]
    mode: GraphMode

    def fit(self, X: TrainingData, y: object = None) -> Self:
        """Store and index a copy of the training data.

        Parameters
        ----------
        X : array_like or sparse matrix, shape (n_samples, n_features)
            The training data, which is copied. A tree or a fitted neighbor estimator supplies its data.
        y : object, optional
            Ignored.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from provenn import KNeighborsTransformer
        >>> KNeighborsTransformer().fit([[0], [1], [5]]).n_samples_fit_
        3
        """
        validate_choice(self.mode, "mode", *GRAPH_MODES)
        self._fit_data(X)
        self._n_features_out = self.n_samples_fit_
        return self


class KNeighborsTransformer(KNeighborsMixin, _GraphTransformer):
    """Transformer to the sparse graph of the k nearest training rows, with scikit-learn's interface.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Whether the graph stores the distance, or 1, for each neighbor.
    n_neighbors : int, default 5
        The number of neighbors of each query.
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
    >>> from provenn import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: GraphMode = "distance",
        n_neighbors: int = 5,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def transform(self, X: MatrixLike) -> SparseMatrix:
        """Compute the k-nearest-neighbor graph of `X`.

        Distance mode stores `n_neighbors + 1` entries per query, since a training row is its own neighbor.

        Parameters
        ----------
        X : array_like or sparse matrix, shape (n_queries, n_features)
            The queries.

        Returns
        -------
        sparse matrix in CSR format, shape (n_queries, n_samples_fit_)
            An entry for each neighbor of each query.

        Examples
        --------
        >>> from provenn import KNeighborsTransformer
        >>> model = KNeighborsTransformer(n_neighbors=1).fit([[0], [1], [5]])
        >>> model.transform([[4]]).toarray().tolist()
        [[0.0, 3.0, 1.0]]
        """
        return self.kneighbors_graph(X, self._get_neighbor_count(None) + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(RadiusNeighborsMixin, _GraphTransformer):
    """Transformer to the sparse graph of the training rows within a radius, with scikit-learn's interface.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Whether the graph stores the distance, or 1, for each neighbor.
    radius : float, default 1.0
        The inclusive radius of each query.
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
    >>> from provenn import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(mode="connectivity").fit_transform([[0], [1], [5]]).toarray().tolist()
    [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    def __init__(
        self,
        *,
        mode: GraphMode = "distance",
        radius: float = 1.0,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def transform(self, X: MatrixLike) -> SparseMatrix:
        """Compute the radius-neighbor graph of `X`. Distance mode sorts each row of the graph by distance.

        Parameters
        ----------
        X : array_like or sparse matrix, shape (n_queries, n_features)
            The queries.

        Returns
        -------
        sparse matrix in CSR format, shape (n_queries, n_samples_fit_)
            An entry for each neighbor of each query.

        Examples
        --------
        >>> from provenn import RadiusNeighborsTransformer
        >>> model = RadiusNeighborsTransformer(radius=2).fit([[0], [1], [5]])
        >>> model.transform([[4]]).toarray().tolist()
        [[0.0, 0.0, 1.0]]
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
