"""The search interface that the estimators use, and its implementation for Minkowski metrics."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

from provenn._core.arrays import AnyArray, BoolArray, FloatArray, IndexArray, ObjectArray
from provenn._core.dataframes import DataFrameLike
from provenn.neighbors.kdtree import KDTree
from provenn.neighbors.queries.containers import expand_starts

type SparseMatrix = sparray | spmatrix
type Matrix = AnyArray | SparseMatrix  # validated; a sparse one is in CSR format
type MatrixLike = ArrayLike | DataFrameLike | SparseMatrix


class Neighborhoods(NamedTuple):
    """Neighbors in CSR layout: those of query q are rows[starts[q]:starts[q + 1]]."""

    starts: IndexArray
    rows: IndexArray
    distances: FloatArray

    @classmethod
    def from_matrices(cls, distances: FloatArray, rows: IndexArray) -> Neighborhoods:
        """Convert `distances` and `rows` of shape (query count, k)."""
        return cls(np.arange(0, rows.size + 1, rows.shape[1]), rows.ravel(), distances.ravel())

    @property
    def neighbor_counts(self) -> IndexArray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def query_indices(self) -> IndexArray:
        """The query index of each neighbor."""
        return expand_starts(self.starts)

    def apply_mask(self, mask: BoolArray) -> Neighborhoods:
        """Return the neighbors for which `mask` is true."""
        indices = np.flatnonzero(mask)
        return Neighborhoods(
            np.searchsorted(indices, self.starts), self.rows[indices], self.distances[indices]
        )

    def sort_by_distance(self) -> Neighborhoods:
        """Sort each query's neighbors stably, which orders ascending rows by (distance, row)."""
        order = np.lexsort((self.distances, self.query_indices))
        return Neighborhoods(self.starts, self.rows[order], self.distances[order])

    def split_by_query(self, values: AnyArray) -> ObjectArray:
        """Split `values`, which has one entry per neighbor, into one array per query."""
        slices = map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True)
        return np.fromiter(map(values.__getitem__, slices), object, len(self.starts) - 1)


class Search(Protocol):
    """Exact search in a private copy of the training data."""

    @property
    def data(self) -> Matrix: ...

    @property
    def shape(self) -> tuple[int, int]: ...

    def find_nearest(self, queries: Matrix, k: int, thread_count: int) -> tuple[FloatArray, IndexArray]:
        """Return distances and rows of shape (query count, `k`), sorted by (distance, row)."""

    def find_within_radius(self, queries: Matrix, radii: FloatArray, thread_count: int) -> Neighborhoods:
        """Return the ascending rows whose returned distance is at most the query's entry in `radii`."""


class MinkowskiSearch:
    """Search with a `KDTree`."""

    def __init__(self, data: Matrix, p: float, leaf_size: int, boxsize: ArrayLike | None = None) -> None:
        self._tree = KDTree(convert_to_dense(data), leaf_size, boxsize=boxsize)
        self._p = p
        self.shape = self._tree.n, self._tree.m

    @property
    def data(self) -> AnyArray:
        return self._tree._copy_data()  # `KDTree.data` may be a view of the caller's array

    def find_nearest(self, queries: Matrix, k: int, thread_count: int) -> tuple[FloatArray, IndexArray]:
        distances, rows = self._tree.query(convert_to_dense(queries), k, p=self._p, workers=thread_count)
        return distances.reshape(-1, k), rows.reshape(-1, k)

    def find_within_radius(self, queries: Matrix, radii: FloatArray, thread_count: int) -> Neighborhoods:
        return Neighborhoods(
            *self._tree.within(convert_to_dense(queries), radii, p=self._p, workers=thread_count)
        )


def convert_to_dense(points: Matrix) -> AnyArray:
    """Return `points` as a NumPy array."""
    dense_points: AnyArray = points if isinstance(points, np.ndarray) else points.toarray()
    return dense_points
