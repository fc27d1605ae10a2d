"""Search without a tree: sparse Euclidean data, precomputed distances and scikit-learn's other metrics."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse
from sklearn.metrics import DistanceMetric, pairwise_distances

from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn._core.parallel.jobs import map_jobs
from provenn._core.validation import MAX_EXACT_INTEGER
from provenn.errors import InputError
from provenn.neighbors.estimators.search import Matrix, Neighborhoods, SparseMatrix, convert_to_dense
from provenn.neighbors.queries.containers import expand_starts

_BLOCK_PAIRS = 2**20
_SPARSE_MAGNITUDE_RANGE = (1e-120, 1e120)  # squares of these, and of their differences, are normal floats


class PairwiseSearch(ABC):
    """Brute-force search over every pair, one block of queries at a time."""

    def __init__(self, data: Matrix) -> None:
        self.data = data.copy()
        self.shape = data.shape[0], data.shape[1]

    @abstractmethod
    def _find_candidates(self, queries: Matrix, k: int | None, radii: FloatArray | None) -> Neighborhoods:
        """Return ascending rows and keys: a superset of the `k` nearest, or of those within `radii`."""

    def _convert_keys(self, keys: FloatArray) -> FloatArray:
        return keys

    def find_nearest(self, queries: Matrix, k: int, thread_count: int) -> tuple[FloatArray, IndexArray]:
        def search_block(block: slice) -> tuple[FloatArray, IndexArray]:
            neighborhoods = self._find_candidates(queries[block], k, None).sort_by_distance()
            if (min_count := neighborhoods.neighbor_counts.min()) < k:
                raise InputError(
                    f"{k} neighbors per samples are required, but some samples have only {min_count} "
                    "in the precomputed graph. Decrease n_neighbors, or compute a denser graph."
                )
            indices = neighborhoods.starts[:-1, None] + np.arange(k)
            return self._convert_keys(neighborhoods.distances[indices]), neighborhoods.rows[indices]

        distances, rows = zip(
            *map_jobs(search_block, self._generate_blocks(queries), jobs=thread_count, threads=True),
            strict=True,
        )
        return np.concatenate(distances), np.concatenate(rows)

    def find_within_radius(self, queries: Matrix, radii: FloatArray, thread_count: int) -> Neighborhoods:
        def search_block(block: slice) -> tuple[IndexArray, IndexArray, FloatArray]:
            neighborhoods = self._find_candidates(queries[block], None, radii[block])
            neighborhoods = neighborhoods._replace(distances=self._convert_keys(neighborhoods.distances))
            neighborhoods = neighborhoods.apply_mask(
                neighborhoods.distances <= np.repeat(radii[block], neighborhoods.neighbor_counts)
            )
            return neighborhoods.neighbor_counts, neighborhoods.rows, neighborhoods.distances

        results = map_jobs(search_block, self._generate_blocks(queries), jobs=thread_count, threads=True)
        neighbor_counts, rows, distances = map(np.concatenate, zip(*results, strict=True))
        return Neighborhoods(np.append(0, neighbor_counts.cumsum()), rows, distances)

    def _generate_blocks(self, queries: Matrix) -> Iterator[slice]:
        block_size = max(1, _BLOCK_PAIRS // self._count_pairs_per_query(queries))
        return (slice(start, start + block_size) for start in range(0, queries.shape[0], block_size))

    def _count_pairs_per_query(self, queries: Matrix) -> int:
        return int(self.data.shape[0])


class PrecomputedSearch(PairwiseSearch):
    """Search in precomputed distances. In a sparse query row, only stored entries can be neighbors."""

    def _find_candidates(self, queries: Matrix, k: int | None, radii: FloatArray | None) -> Neighborhoods:
        if isinstance(queries, np.ndarray):
            return _select_candidates(queries, k, radii)
        graph = queries.sorted_indices()
        return Neighborhoods(
            graph.indptr.astype(np.intp), graph.indices.astype(np.intp), graph.data.astype(float)
        )

    def _count_pairs_per_query(self, queries: Matrix) -> int:
        return max(1, int(queries.size // queries.shape[0]))


class OtherMetricSearch(PairwiseSearch):
    """Ranks the distances that scikit-learn or SciPy computes."""

    def __init__(self, data: Matrix, metric: object, parameters: Mapping[str, object]) -> None:
        super().__init__(data)
        self._metric, self._parameters = metric, parameters

    def _find_candidates(self, queries: Matrix, k: int | None, radii: FloatArray | None) -> Neighborhoods:
        if callable(self._metric):
            return _select_candidates(self._compute_distances(queries), k, radii)
        try:
            return _select_candidates(self._compute_distances(queries), k, radii)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The {self._metric} metric failed on X with these metric_params: {error}"
            ) from error

    def _compute_distances(self, queries: Matrix) -> AnyArray:
        if isinstance(self._metric, DistanceMetric):
            return np.asarray(self._metric.pairwise(convert_to_dense(queries), convert_to_dense(self.data)))
        if self._metric == "nan_euclidean":
            return _compute_nan_euclidean(
                convert_to_dense(queries), convert_to_dense(self.data), **self._parameters
            )
        return np.asarray(pairwise_distances(queries, self.data, metric=self._metric, **self._parameters))


class SparseEuclideanSearch(PairwiseSearch):
    """Sparse Euclidean search: a matrix product filters rows, and the remaining keys equal the dense keys."""

    data: SparseMatrix

    def __init__(self, data: Matrix) -> None:
        self.data, self.shape = _validate_sparse_points(data), data.shape
        self._transposed_data = self.data.T.tocsr()
        self._squared_norms = _compute_squared_norms(self.data)

    def _find_candidates(self, queries: Matrix, k: int | None, radii: FloatArray | None) -> Neighborhoods:
        points = _validate_sparse_points(queries)
        squared_norms = _compute_squared_norms(points)
        max_term_count = int(np.diff(points.indptr).max()) + int(np.diff(self.data.indptr).max())
        # Each squared norm, the product and the key has an error below max_term_count * 2**-52 times the
        # sum of the two squared norms.
        relative_error = (max_term_count + 8) * 2.0**-50
        lower_bounds = (points @ self._transposed_data).toarray()
        lower_bounds *= -2
        lower_bounds += (1 - relative_error) * self._squared_norms
        if k is not None:
            upper_bounds = lower_bounds + 2 * relative_error * self._squared_norms
            upper_bounds.partition(k - 1, axis=1)
            limits = upper_bounds[:, k - 1] + 2 * relative_error * squared_norms
        elif radii is not None:
            limits = (1 + relative_error) * np.minimum(radii, 1e150) ** 2 - (
                1 - relative_error
            ) * squared_norms
        query_indices, rows = np.divmod(
            np.flatnonzero(lower_bounds <= limits[:, None]), lower_bounds.shape[1]
        )
        keys = np.empty(len(rows))
        block_size = max(1, _BLOCK_PAIRS // (max_term_count + 1))
        for start in range(0, len(rows), block_size):
            pair_slice = slice(start, start + block_size)
            keys[pair_slice] = _compute_squared_norms(
                self.data[rows[pair_slice]] - points[query_indices[pair_slice]]
            )
        return Neighborhoods(np.searchsorted(query_indices, np.arange(len(squared_norms) + 1)), rows, keys)

    def _convert_keys(self, keys: FloatArray) -> FloatArray:
        return np.sqrt(keys)


def _select_candidates(matrix: AnyArray, k: int | None, radii: FloatArray | None) -> Neighborhoods:
    limits = np.asarray(radii) if k is None else np.partition(matrix, k - 1, axis=1)[:, k - 1]
    indices = np.flatnonzero(~(matrix > limits[:, None]))  # keeps NaN, which sorts last
    query_indices, rows = np.divmod(indices, matrix.shape[1])
    starts = np.searchsorted(query_indices, np.arange(len(matrix) + 1))
    return Neighborhoods(starts, rows, matrix[query_indices, rows].astype(float))


def _compute_nan_euclidean(queries: AnyArray, data: AnyArray, squared: object = False) -> FloatArray:
    """Compute the `nan_euclidean` distances from `queries` to `data`, from coordinate differences.

    scikit-learn's dot-product formula suffers cancellation if `data` is far from 0.
    """
    keys = np.zeros((len(queries), len(data)))
    for query_column, data_column in zip(queries.T.astype(float), data.T.astype(float), strict=True):
        keys += np.fmax(np.subtract.outer(query_column, data_column) ** 2, 0)
    present_counts = (queries == queries).astype(float) @ (data == data).astype(float).T
    with np.errstate(divide="ignore", invalid="ignore"):
        keys *= data.shape[1] / present_counts
    return keys if squared else np.sqrt(keys)


def _validate_sparse_points(points: Matrix) -> SparseMatrix:
    float_points = sparse.csr_array(points, dtype=np.float64, copy=True)
    float_points.eliminate_zeros()
    magnitudes = np.abs(float_points.data)
    min_magnitude, max_magnitude = _SPARSE_MAGNITUDE_RANGE
    if points.dtype.kind != "f":
        max_magnitude = MAX_EXACT_INTEGER - 1
    if ((magnitudes < min_magnitude) | (magnitudes > max_magnitude)).any():
        raise InputError(
            f"The squares of sparse X are outside the range of float64: entries must be 0 or between "
            f"{min_magnitude:g} and {max_magnitude:g} in magnitude. Rescale X, or call toarray()."
        )
    return float_points


def _compute_squared_norms(points: SparseMatrix) -> FloatArray:
    """Sum the squares of each row of `points` in column order, as the key kernels do."""
    query_indices = expand_starts(points.indptr)
    return np.bincount(query_indices, points.data**2, points.shape[0]).astype(float)
