"""Mixins for k-nearest-neighbor queries, radius queries and their graphs."""

from numbers import Integral
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config

from provenn._core.arrays import FloatArray, IndexArray, ObjectArray
from provenn._core.validation import InputTypeError, validate_choice, validate_float_array
from provenn.errors import InputError
from provenn.neighbors.estimators.base import NeighborsBase
from provenn.neighbors.estimators.search import MatrixLike, Neighborhoods, SparseMatrix

type GraphMode = Literal["connectivity", "distance"]

GRAPH_MODES = ("connectivity", "distance")


class KNeighborsMixin(NeighborsBase):
    """Queries for the `n_neighbors` nearest training rows."""

    n_neighbors: int

    @overload
    def kneighbors(
        self, X: MatrixLike | None = ..., n_neighbors: int | None = ..., return_distance: Literal[True] = ...
    ) -> tuple[FloatArray, IndexArray]: ...

    @overload
    def kneighbors(
        self, X: MatrixLike | None = ..., n_neighbors: int | None = ..., *, return_distance: Literal[False]
    ) -> IndexArray: ...

    @overload
    def kneighbors(
        self, X: MatrixLike | None = ..., n_neighbors: int | None = ..., return_distance: bool = ...
    ) -> tuple[FloatArray, IndexArray] | IndexArray: ...

    def kneighbors(
        self, X: MatrixLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[FloatArray, IndexArray] | IndexArray:
        """Find the nearest training rows of each query, sorted by (distance, row).

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.
        n_neighbors : int, optional
            The number of neighbors. By default, the estimator's `n_neighbors`.
        return_distance : bool, default True
            Whether to return the distances as well as the rows.

        Returns
        -------
        distances : ndarray of float, shape (n_queries, n_neighbors)
            Only with `return_distance=True`.
        rows : ndarray of int, shape (n_queries, n_neighbors)
            The indices of the training rows.

        Raises
        ------
        InputError
            If `n_neighbors` exceeds the number of training rows that can be neighbors.

        Examples
        --------
        >>> from provenn import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> [array.tolist() for array in model.kneighbors([[4]], n_neighbors=2)]
        [[[1.0, 3.0]], [[2, 1]]]
        """
        distances, rows = self._find_nearest(X, n_neighbors)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: MatrixLike | None = None, n_neighbors: int | None = None, mode: GraphMode = "connectivity"
    ) -> SparseMatrix:
        """Compute the graph of the nearest training rows of each query.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.
        n_neighbors : int, optional
            The number of neighbors. By default, the estimator's `n_neighbors`.
        mode : {"connectivity", "distance"}, default "connectivity"
            Whether to store 1, or the distance, for each neighbor.

        Returns
        -------
        sparse matrix in CSR format, shape (n_queries, n_samples_fit_)
            An entry for each neighbor of each query.

        Examples
        --------
        >>> from provenn import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> model.kneighbors_graph([[4]], n_neighbors=2).toarray().tolist()
        [[0.0, 1.0, 1.0]]
        """
        validate_choice(mode, "mode", *GRAPH_MODES)
        return _build_graph(
            Neighborhoods.from_matrices(*self._find_nearest(X, n_neighbors)), mode, self.n_samples_fit_
        )

    def _find_neighborhoods(self, X: MatrixLike | None) -> Neighborhoods:
        return Neighborhoods.from_matrices(*self._find_nearest(X, None))

    def _get_neighbor_count(self, n_neighbors: int | None) -> int:
        return _validate_neighbor_count(self.n_neighbors if n_neighbors is None else n_neighbors)

    def _find_nearest(self, X: MatrixLike | None, n_neighbors: int | None) -> tuple[FloatArray, IndexArray]:
        queries = self._validate_queries(X)
        k = self._get_neighbor_count(n_neighbors)
        if k + (X is None) > self.n_samples_fit_:
            raise InputError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {self.n_samples_fit_}, n_samples = {queries.shape[0]}"
            )
        distances, rows = self._search.find_nearest(queries, k + (X is None), self._resolve_thread_count())
        if X is not None:
            return distances, rows
        is_other_row = rows != np.arange(len(rows))[:, None]
        is_other_row[is_other_row.all(axis=1), -1] = False  # the row is absent if k + 1 lower rows equal it
        return distances[is_other_row].reshape(-1, k), rows[is_other_row].reshape(-1, k)

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        if self.n_neighbors is not None:
            _validate_neighbor_count(self.n_neighbors)


class RadiusNeighborsMixin(NeighborsBase):
    """Queries for the training rows within `radius`."""

    radius: float

    @overload
    def radius_neighbors(
        self,
        X: MatrixLike | None = ...,
        radius: ArrayLike | None = ...,
        return_distance: Literal[True] = ...,
        sort_results: bool = ...,
    ) -> tuple[ObjectArray, ObjectArray]: ...

    @overload
    def radius_neighbors(
        self,
        X: MatrixLike | None = ...,
        radius: ArrayLike | None = ...,
        *,
        return_distance: Literal[False],
        sort_results: bool = ...,
    ) -> ObjectArray: ...

    @overload
    def radius_neighbors(
        self,
        X: MatrixLike | None = ...,
        radius: ArrayLike | None = ...,
        return_distance: bool = ...,
        sort_results: bool = ...,
    ) -> tuple[ObjectArray, ObjectArray] | ObjectArray: ...

    def radius_neighbors(
        self,
        X: MatrixLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> tuple[ObjectArray, ObjectArray] | ObjectArray:
        """Find the training rows within a radius of each query.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.
        radius : float or array_like of shape (n_queries,), optional
            The inclusive radius. By default, the estimator's `radius`.
        return_distance : bool, default True
            Whether to return the distances as well as the rows.
        sort_results : bool, default False
            Whether to sort by (distance, row) and not by row. Requires `return_distance=True`.

        Returns
        -------
        distances : ndarray of object, shape (n_queries,)
            An array of distances for each query. Only with `return_distance=True`.
        rows : ndarray of object, shape (n_queries,)
            An array of training row indices for each query.

        Examples
        --------
        >>> from provenn import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> distances, rows = model.radius_neighbors([[4]], radius=3)
        >>> distances[0].tolist(), rows[0].tolist()
        ([3.0, 1.0], [1, 2])
        """
        if sort_results and not return_distance:
            raise InputError("return_distance must be True if sort_results is True.")
        neighborhoods = self._find_within_radius(X, radius)
        if sort_results:
            neighborhoods = neighborhoods.sort_by_distance()
        rows = neighborhoods.split_by_query(neighborhoods.rows)
        return (neighborhoods.split_by_query(neighborhoods.distances), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: MatrixLike | None = None,
        radius: ArrayLike | None = None,
        mode: GraphMode = "connectivity",
        sort_results: bool = False,
    ) -> SparseMatrix:
        """Compute the graph of the training rows within a radius of each query.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.
        radius : float or array_like of shape (n_queries,), optional
            The inclusive radius. By default, the estimator's `radius`.
        mode : {"connectivity", "distance"}, default "connectivity"
            Whether to store 1, or the distance, for each neighbor.
        sort_results : bool, default False
            Whether distance mode sorts each row of the graph by distance.

        Returns
        -------
        sparse matrix in CSR format, shape (n_queries, n_samples_fit_)
            An entry for each neighbor of each query.

        Examples
        --------
        >>> from provenn import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> model.radius_neighbors_graph([[4]], radius=3, mode="distance").toarray().tolist()
        [[0.0, 3.0, 1.0]]
        """
        validate_choice(mode, "mode", *GRAPH_MODES)
        neighborhoods = self._find_within_radius(X, radius)
        if sort_results and mode == "distance":
            neighborhoods = neighborhoods.sort_by_distance()
        return _build_graph(neighborhoods, mode, self.n_samples_fit_)

    def _find_neighborhoods(self, X: MatrixLike | None) -> Neighborhoods:
        return self._find_within_radius(X, None)

    def _find_within_radius(self, X: MatrixLike | None, radius: ArrayLike | None) -> Neighborhoods:
        queries = self._validate_queries(X)
        radii = _validate_radii(self.radius if radius is None else radius)
        if radii.shape not in ((), (1,), queries.shape[:1]):
            raise InputError(f"radius must be one number or one for each query, not of shape {radii.shape}")
        neighborhoods = self._search.find_within_radius(
            queries, np.full(queries.shape[0], radii), self._resolve_thread_count()
        )
        return (
            neighborhoods.apply_mask(neighborhoods.rows != neighborhoods.query_indices)
            if X is None
            else neighborhoods
        )

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        if self.radius is not None:
            _validate_radii(self.radius)


def _validate_neighbor_count(n_neighbors: object) -> int:
    if not isinstance(n_neighbors, Integral):
        raise InputTypeError(f"n_neighbors does not take {type(n_neighbors)} value, enter integer value")
    if int(n_neighbors) < 1:
        raise InputError(f"Expected n_neighbors > 0. Got {n_neighbors}")
    return int(n_neighbors)


def _validate_radii(radius: ArrayLike | None) -> FloatArray:
    radii = validate_float_array(radius, "radius")
    if (radii < 0).any():
        raise InputError(f"radius must not be negative, but is {radii.min()}")
    return radii


def _build_graph(neighborhoods: Neighborhoods, mode: GraphMode, column_count: int) -> SparseMatrix:
    values = neighborhoods.distances if mode == "distance" else np.ones(len(neighborhoods.rows))
    matrix_type = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
    return matrix_type(
        (values, neighborhoods.rows, neighborhoods.starts),
        shape=(len(neighborhoods.starts) - 1, column_count),
    )
