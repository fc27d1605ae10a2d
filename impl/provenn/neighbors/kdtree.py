"""The interface of scipy.spatial.KDTree.

`query` calls the kernel through `SingleQueryPath` for a few plain queries, and otherwise through
`find_nearest` and `Index.search_nearest`.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Literal, NoReturn, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from provenn import debug
from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn._core.validation import (
    InputTypeError,
    NotFiniteError,
    validate_choice,
    validate_float,
    validate_float_array,
    validate_numeric_array,
    validate_positive_int,
)
from provenn.errors import InputError
from provenn.neighbors.index import Index
from provenn.neighbors.index.coordinates import convert_data
from provenn.neighbors.pickling import validate_fields, validate_state
from provenn.neighbors.queries import brute_force_check
from provenn.neighbors.queries.containers import (
    ENTRY_DTYPE,
    DistanceMatrix,
    DistanceMatrixType,
    Matches,
    convert_to_lists,
    convert_to_matrix,
    convert_to_set,
)
from provenn.neighbors.queries.nearest import find_nearest
from provenn.neighbors.queries.pairs import count_pairs, find_cross_entries, find_cross_matches, find_pairs
from provenn.neighbors.queries.radius import count_within_radius, find_within_radius
from provenn.neighbors.queries.single_query import SingleQueryPath
from provenn.neighbors.validation import (
    validate_eps,
    validate_norm_order,
    validate_radii,
    validate_ranks,
    validate_weights,
    validate_workers,
)

PICKLE_FORMAT = 1
_DERIVED_ATTRIBUTES = {
    "_row_count",
    "_leafsize",
    "_attribute_cache",
    "_coordinates",
    "_kd_index",
    "_single_query",
    "_data_reference",
}
_DISTANCE_MATRIX_TYPES = get_args(DistanceMatrixType.__value__)


class KDTree:
    """A k-d tree for exact neighbor search, with the interface of `scipy.spatial.KDTree`.

    Neighbors are ordered by distance, and equal distances by row. The tree searches its own copy of the
    data, and is thread-safe. No result depends on `leafsize`, `compact_nodes`, `copy_data`,
    `balanced_tree`, `eps` or `workers`.

    Parameters
    ----------
    data : array_like, shape (n, m)
        The points: finite real numbers, or `datetime64` or `timedelta64` values.
    leafsize : int, default 10
        Validated and stored for compatibility with scipy. It has no effect on the search.
    compact_nodes : bool, default True
        Ignored.
    copy_data : bool, default False
        If true, the attribute `data` is never a view of the argument. The search always uses a copy.
    balanced_tree : bool, default True
        Ignored.
    boxsize : float or array_like of shape (m,), optional
        The period of each column, or 0 for a non-periodic column. `data` must lie in [0, boxsize).

    Attributes
    ----------
    data : ndarray, shape (n, m)
        The points. All attributes and their arrays are read-only.
    n, m : int
        The numbers of points and columns.
    mins, maxes : ndarray, shape (m,)
        The corners of the bounding box of the points.
    leafsize : int
        The constructor's argument.
    boxsize : ndarray of shape (m,) or None
        The period of each column.
    indices : ndarray, shape (n,)
        The rows in the order of the tree's leaves.
    size : int
        The number of nodes.

    Raises
    ------
    InputError
        If `data` is not a finite matrix, has masked entries or integers that cannot be represented
        exactly, or lies outside the periodic box.

    Examples
    --------
    >>> from provenn import KDTree
    >>> tree = KDTree([[0, 0], [1, 0], [3, 4]])
    >>> tree.n, tree.m, tree.maxes.tolist()
    (3, 2, [3.0, 4.0])
    """

    _row_type: type[np.intp | int] = np.intp

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        self._leafsize = validate_positive_int(leafsize, "leafsize")
        self._coordinates, points = convert_data(data, boxsize)
        self._row_count: int = points.shape[0]
        self._attribute_cache: dict[str, AnyArray] = {}
        try:
            self._kd_index = index = self._create_index(points) if self.n else None
        except NotFiniteError:
            validate_numeric_array(data, "data")  # its message names the row and the column
            raise
        self._single_query = SingleQueryPath(index) if index and self._coordinates.origin is None else None
        self._data_reference: weakref.ref[AnyArray] | None = None
        if type(data) is np.ndarray and data.dtype == np.float64 and not copy_data:
            self._data_reference = weakref.ref(data)

    @property
    def n(self) -> int:
        """The number of points."""
        return self._row_count

    @property
    def m(self) -> int:
        """The number of columns."""
        return self._coordinates.column_count

    @property
    def leafsize(self) -> int:
        """The constructor's argument, which has no effect on the search."""
        return self._leafsize

    @property
    def data(self) -> AnyArray:
        """The points: a view of the caller's float64 array if that is unchanged, as in scipy, or a copy."""
        return self._get_cached_array("data", self._select_data)

    @property
    def mins(self) -> AnyArray:
        """The minimum of each column."""
        return self._get_cached_array(
            "mins", lambda: self._copy_data().min(axis=0) if self.n else np.zeros(self.m)
        )

    @property
    def maxes(self) -> AnyArray:
        """The maximum of each column."""
        return self._get_cached_array(
            "maxes", lambda: self._copy_data().max(axis=0) if self.n else np.zeros(self.m)
        )

    @property
    def boxsize(self) -> FloatArray | None:
        """The period of each column, or None."""
        periods = self._coordinates.periods
        return None if periods is None else self._get_cached_array("boxsize", periods.copy)

    @property
    def indices(self) -> IndexArray:
        """The rows in the order of the tree's leaves."""
        return self._get_cached_array(
            "indices", lambda: np.array(self._kd_index.tree.rows if self._kd_index else [], np.intp)
        )

    @property
    def tree(self) -> NoReturn:
        """scipy's root node, which is not supported."""
        raise AttributeError("provenn.KDTree has no node objects, so the attribute 'tree' is not supported")

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self._kd_index.tree.starts) - 1 if self._kd_index else 1

    @overload
    def query(  # type: ignore[overload-overlap]
        self,
        x: Sequence[float],
        k: Literal[1] = 1,
        eps: float = ...,
        p: float = ...,
        distance_upper_bound: float = ...,
        workers: int = ...,
    ) -> tuple[float, np.intp | int]: ...

    @overload
    def query(
        self,
        x: ArrayLike,
        k: ArrayLike = 1,
        eps: float = ...,
        p: float = ...,
        distance_upper_bound: float = ...,
        workers: int = ...,
    ) -> tuple[FloatArray, IndexArray]: ...

    def query(
        self,
        x: ArrayLike,
        k: ArrayLike = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int = 1,
    ) -> tuple[FloatArray | float, IndexArray | np.intp | int]:
        """Find the `k` nearest neighbors of each point in `x`.

        Parameters
        ----------
        x : array_like, shape (..., m)
            The queries.
        k : int or sequence of int, default 1
            The number of neighbors, or the 1-based ranks to return.
        eps : float, default 0
            Must not be negative. It has no effect: the result is always exact.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        distance_upper_bound : float, default inf
            Only neighbors at a strictly smaller distance are returned.
        workers : int, default 1
            The number of threads, or -1 for one per core.

        Returns
        -------
        distances : ndarray of float, shape (..., k)
            The distances, ascending, and inf for a missing neighbor. With `k=1` the last axis is dropped,
            so one query gives a scalar.
        rows : ndarray of int, shape (..., k)
            The rows of the neighbors, and `n` for a missing neighbor.

        Raises
        ------
        InputError
            If an argument is invalid, or a returned distance overflows float64.

        Examples
        --------
        >>> from provenn import KDTree
        >>> distances, rows = KDTree([[3, 4], [1, 0], [0, 1]]).query([0, 0], k=3)
        >>> distances.tolist(), rows.tolist()
        ([1.0, 1.0, 5.0], [1, 2, 0])
        """
        if self._single_query and (
            result := self._single_query.find_nearest(x, k, eps, p, distance_upper_bound, workers)
        ):
            return result if self._row_type is np.intp or result[1].ndim else (result[0], int(result[1]))
        is_count = isinstance(k, int) or np.isscalar(k) or (isinstance(k, np.ndarray) and k.ndim == 0)
        ranks = None if is_count else validate_ranks(k)
        neighbor_count = validate_positive_int(k, "k") if ranks is None else min(int(ranks.max()), self.n) + 1
        p, thread_count = validate_norm_order(p), validate_workers(workers)
        upper_bound = validate_float(distance_upper_bound, "distance_upper_bound")
        validate_eps(eps)
        queries, shape = self._coordinates.convert_queries(x)
        if self._kd_index and neighbor_count <= self.n:
            distances, rows = find_nearest(
                self._kd_index, queries, neighbor_count, p, upper_bound, thread_count
            )
        else:
            padded_shape = len(queries), neighbor_count
            distances, rows = np.full(padded_shape, math.inf), np.full(padded_shape, self.n)
            if self._kd_index:
                neighbors = find_nearest(self._kd_index, queries, self.n, p, upper_bound, thread_count)
                distances[:, : self.n], rows[:, : self.n] = neighbors
        if ranks is not None:
            rank_indices = np.minimum(ranks, self.n)
            distances, rows = distances.take(rank_indices, axis=1), rows.take(rank_indices, axis=1)
        if ranks is not None or neighbor_count > 1:
            shape = (*shape, rows.shape[1])
        elif not shape:
            return distances.item(), self._row_type(rows.item())
        return distances.reshape(shape), rows.reshape(shape)

    def within(
        self, x: ArrayLike, r: ArrayLike, p: float = 2.0, workers: int = 1, distances: bool = True
    ) -> Matches:
        """Find the points within distance `r` of each point in `x`, as flat arrays in CSR layout.

        The rows are those of `query_ball_point`, without the cost of Python lists. scipy has no such method.

        Parameters
        ----------
        x : array_like, shape (..., m)
            The queries, which are flattened in C order.
        r : float or array_like
            The inclusive radius, broadcast to `x.shape[:-1]`.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        workers : int, default 1
            The number of threads, or -1 for one per core.
        distances : bool, default True
            Whether to compute the distances.

        Returns
        -------
        Matches
            The arrays `starts`, `rows` and `distances`.

        Examples
        --------
        >>> from provenn import KDTree
        >>> starts, rows, distances = KDTree([[0], [1], [5]]).within([[0], [4]], r=1)
        >>> starts.tolist(), rows.tolist(), distances.tolist()
        ([0, 2, 3], [0, 1, 2], [0.0, 1.0, 1.0])
        """
        queries, shape = self._coordinates.convert_queries(x)
        return self._find_within_radius(queries, validate_radii(r, shape), p, workers, distances)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> list[int] | np.intp | AnyArray:
        """Find the rows within distance `r` of each point in `x`.

        Parameters
        ----------
        x : array_like, shape (..., m)
            The queries.
        r : float or array_like
            The inclusive radius, broadcast to `x.shape[:-1]`.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        eps : float, default 0
            Must not be negative. It has no effect: the result is always exact.
        workers : int, default 1
            The number of threads, or -1 for one per core.
        return_sorted : bool, optional
            Ignored. The rows are always ascending.
        return_length : bool, default False
            Whether to return the number of rows in place of each list.

        Returns
        -------
        list of int, int or ndarray
            A list of rows, or its length, for one query. For several, an array of those with the shape
            `x.shape[:-1]`.

        Examples
        --------
        >>> from provenn import KDTree
        >>> KDTree([[0, 0], [3, 4], [6, 8]]).query_ball_point([0, 0], r=5)
        [0, 1]
        """
        if self._single_query:
            result = self._single_query.find_within_radius(x, r, p, eps, workers, return_length)
            if result is not None:
                return result
        validate_eps(eps)
        queries, shape = self._coordinates.convert_queries(x)
        radii = validate_radii(r, shape)
        if return_length:
            p, thread_count = validate_norm_order(p), validate_workers(workers)
            if not self._kd_index:
                return np.zeros(shape, np.intp)[()]
            return count_within_radius(self._kd_index, queries, radii, p, thread_count).reshape(shape)[()]
        row_lists = convert_to_lists(self._find_within_radius(queries, radii, p, workers, False), self.n)
        return np.fromiter(row_lists, object, len(row_lists)).reshape(shape) if shape else row_lists[0]

    def query_ball_tree(self, other: KDTree, r: float, p: float = 2.0, eps: float = 0.0) -> list[list[int]]:
        """Find, for each point of this tree, the rows of `other` within distance `r`.

        Parameters
        ----------
        other : KDTree
            The tree to search. It is compared in this tree's periodic box.
        r : float
            The inclusive radius.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        eps : float, default 0
            Must not be negative. It has no effect: the result is always exact.

        Returns
        -------
        list of list of int
            The ascending rows of `other`, for each row of this tree.

        Examples
        --------
        >>> from provenn import KDTree
        >>> KDTree([[0], [10]]).query_ball_tree(KDTree([[1], [2], [9]]), r=2)
        [[0, 1], [2]]
        """
        validate_eps(eps)
        other_index, radius, p = (
            self._convert_other_tree(other),
            validate_float(r, "r"),
            validate_norm_order(p),
        )
        if not (self._kd_index and other_index):
            return [[] for _ in range(self.n)]
        return convert_to_lists(find_cross_matches(self._kd_index, other_index, radius, p, False), other.n)

    @overload
    def query_pairs(
        self, r: float, p: float = ..., eps: float = ..., output_type: Literal["set"] = ...
    ) -> set[tuple[int, int]]: ...

    @overload
    def query_pairs(
        self, r: float, p: float = ..., eps: float = ..., *, output_type: Literal["ndarray"]
    ) -> IndexArray: ...

    @overload
    def query_pairs(self, r: float, p: float, eps: float, output_type: Literal["ndarray"]) -> IndexArray: ...

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: Literal["set", "ndarray"] = "set"
    ) -> set[tuple[int, int]] | IndexArray:
        """Find the pairs of rows (i, j), with i < j, within distance `r`.

        Parameters
        ----------
        r : float
            The inclusive radius.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        eps : float, default 0
            Must not be negative. It has no effect: the result is always exact.
        output_type : {"set", "ndarray"}, default "set"
            The type of the result.

        Returns
        -------
        set of tuple or ndarray of shape (count, 2)
            The pairs. The array is sorted lexicographically.

        Examples
        --------
        >>> from provenn import KDTree
        >>> KDTree([[0], [5], [1]]).query_pairs(r=1)
        {(0, 2)}
        """
        radius, p = validate_float(r, "r"), validate_norm_order(p)
        validate_eps(eps)
        validate_choice(output_type, "output_type", "set", "ndarray")
        is_array = output_type == "ndarray"
        pairs = (
            find_pairs(self._kd_index, radius, p, is_array) if self._kd_index else np.empty((0, 2), np.intp)
        )
        return pairs if is_array else convert_to_set(pairs, self.n)

    def count_neighbors(
        self,
        other: KDTree,
        r: ArrayLike,
        p: float = 2.0,
        weights: ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None = None,
        cumulative: bool = True,
    ) -> float | AnyArray:
        """Count the pairs of a point of this tree and a point of `other` within distance `r`.

        Parameters
        ----------
        other : KDTree
            The second tree, which may be this one. It is compared in this tree's periodic box.
        r : float or 1-D array_like
            The inclusive radius, or several.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        weights : tuple or array_like, optional
            For each tree, None or one weight per point. A pair counts as the product of its weights.
            A single array is accepted if `other` is this tree.
        cumulative : bool, default True
            If false, `r` must be non-decreasing, and each count excludes the pairs within the previous
            radius.

        Returns
        -------
        int, float or ndarray
            The count, or the total weight, for each radius.

        Examples
        --------
        >>> from provenn import KDTree
        >>> KDTree([[0]]).count_neighbors(KDTree([[1], [2], [9]]), r=[1, 5]).tolist()
        [1, 2]
        """
        other_index, radii, p = (
            self._convert_other_tree(other),
            validate_float_array(r, "r"),
            validate_norm_order(p),
        )
        if radii.ndim > 1:
            raise InputError(f"r must be one radius or a one-dimensional array, not of shape {radii.shape}")
        bin_edges, bin_indices = np.unique(radii.ravel(), return_inverse=True)
        if not cumulative and (np.diff(bin_indices) < 0).any():
            raise InputError(f"r must be non-decreasing with cumulative=False, not {radii}")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise InputError(
                    "For two different trees, pass weights as a pair: (self_weights, other_weights)"
                )
            weights = weights, weights
        self_weights, other_weights = validate_weights(weights, self.n, other.n)
        counts = np.zeros(
            len(bin_edges), np.intp if self_weights is None and other_weights is None else np.float64
        )
        if self._kd_index and other_index and len(bin_edges):
            counts = count_pairs(self._kd_index, other_index, bin_edges, p, self_weights, other_weights)
        if cumulative:
            counts = counts.cumsum()[bin_indices]
        else:
            counts = counts[bin_indices] * (np.diff(bin_indices, prepend=-1) > 0)
        if radii.ndim:
            return counts
        total: float = counts[0] if counts.dtype.kind == "f" else counts.item()
        return total

    def sparse_distance_matrix(
        self,
        other: KDTree,
        max_distance: float,
        p: float = 2.0,
        output_type: DistanceMatrixType = "dok_matrix",
    ) -> DistanceMatrix:
        """Compute the distances of at most `max_distance` between the points of this tree and of `other`.

        Parameters
        ----------
        other : KDTree
            The second tree. It is compared in this tree's periodic box.
        max_distance : float
            The inclusive radius.
        p : float, default 2
            The order of the Minkowski distance, from 1 to infinity.
        output_type : {"dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray"}
            The type of the result, by default "dok_matrix". "ndarray" gives unordered records with the
            fields `i`, `j` and `v`.

        Returns
        -------
        sparse matrix, sparse array, dict or ndarray
            The distance for each (row of this tree, row of `other`). Zero distances are stored.

        Examples
        --------
        >>> from provenn import KDTree
        >>> KDTree([[0], [5]]).sparse_distance_matrix(KDTree([[4]]), 2, output_type="dict")
        {(1, 0): 1.0}
        """
        validate_choice(output_type, "output_type", *_DISTANCE_MATRIX_TYPES)
        other_index, p = self._convert_other_tree(other), validate_norm_order(p)
        radius, entries = validate_float(max_distance, "max_distance"), np.empty(0, ENTRY_DTYPE)
        if self._kd_index and other_index:
            entries = find_cross_entries(self._kd_index, other_index, radius, p)
        return convert_to_matrix(entries, (self.n, other.n), output_type)

    def __repr__(self) -> str:
        return f"<provenn.{type(self).__name__} of {self.n} points in {self.m} dimensions>"

    def __getstate__(self) -> dict[str, object]:
        """Return the pickle state, which excludes the tree nodes. They are rebuilt on loading."""
        attributes = {name: value for name, value in vars(self).items() if name not in _DERIVED_ATTRIBUTES}
        attributes["leafsize"] = self.leafsize
        return {
            "format": PICKLE_FORMAT,
            "data": self._copy_data(),
            "boxsize": self.boxsize,
            "attributes": attributes,
        }

    def __setstate__(self, state: object) -> None:
        fields = validate_state(self, state, PICKLE_FORMAT, ["data", "boxsize", "attributes"])
        attributes = validate_fields(self, fields["attributes"], ["leafsize"], _DERIVED_ATTRIBUTES).copy()
        KDTree.__init__(self, fields["data"], attributes.pop("leafsize"), boxsize=fields["boxsize"])
        vars(self).update(attributes)

    def _get_cached_array(self, name: str, compute_array: Callable[[], AnyArray]) -> AnyArray:
        """Return a read-only view of `compute_array()`, which must not share memory with the index."""
        if name not in self._attribute_cache:
            view = compute_array().view()
            view.flags.writeable = False
            self._attribute_cache[name] = view
        return self._attribute_cache[name]

    def _select_data(self) -> AnyArray:
        copy, original = self._copy_data(), self._data_reference() if self._data_reference else None
        if original is not None and original.dtype == copy.dtype and np.array_equal(original, copy):
            return original
        return copy

    def _copy_data(self) -> AnyArray:
        return self._coordinates.restore_values(
            self._kd_index.copy_points() if self._kd_index else np.empty((0, self.m))
        )

    def _create_index(self, points: FloatArray) -> Index:
        periods = self._coordinates.periods
        if periods is not None:
            periods = np.where(periods > 0, periods, math.inf) if periods.any() else None
        index = Index(points, periods=periods)
        if debug.level:
            brute_force_check.check_contents(index, points)
        return index

    def _convert_other_tree(self, other: KDTree) -> Index | None:
        """Return an index of the points of `other` in this tree's coordinate system and periodic box."""
        if not isinstance(other, KDTree):
            type_name = f"{type(other).__module__}.{type(other).__name__}"
            raise InputTypeError(f"other must be a provenn.KDTree, not a {type_name}")
        if other.m != self.m:
            raise InputError(f"The trees have different dimensionality: {self.m} and {other.m} columns")
        if not other._kd_index or self._coordinates.is_equivalent(other._coordinates):
            return other._kd_index
        return self._create_index(self._coordinates.convert_queries(other._copy_data(), "other.data")[0])

    def _find_within_radius(
        self, queries: FloatArray, radii: FloatArray, p: float, workers: int, with_distances: bool
    ) -> Matches:
        p, thread_count = validate_norm_order(p), validate_workers(workers)
        if not self._kd_index or not len(queries):
            return Matches(np.zeros(len(queries) + 1, np.intp), np.empty(0, np.intp), np.empty(0))
        return find_within_radius(self._kd_index, queries, radii, p, thread_count, with_distances)


class cKDTree(KDTree):
    """`KDTree` with the defaults of `scipy.spatial.cKDTree`. A single neighbor's row is a Python int.

    Parameters
    ----------
    data : array_like, shape (n, m)
        The points.
    leafsize : int, default 16
        Validated and stored for compatibility with scipy. It has no effect on the search.
    compact_nodes, copy_data, balanced_tree, boxsize
        As in `KDTree`.

    Attributes
    ----------
    data, n, m, mins, maxes, leafsize, boxsize, indices, size
        As in `KDTree`.

    Examples
    --------
    >>> from provenn import cKDTree
    >>> cKDTree([[1.0], [350.0]], boxsize=360).query([-2.0])
    (3.0, 0)
    """

    _row_type = int

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)
