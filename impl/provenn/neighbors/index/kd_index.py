"""The k-d index behind KDTree, the estimators and the certifiers.

Compiled kernels validate nothing, so this class establishes each of their preconditions.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from provenn import limits
from provenn._core.arrays import FloatArray, Int32Array, IntArray
from provenn._core.interrupts import run_interruptibly
from provenn._core.parallel.threads import run_in_slices
from provenn._core.validation import (
    NotFiniteError,
    validate_float,
    validate_float_array,
    validate_numeric_array,
    validate_unmasked,
)
from provenn.compiler import compile_lazily
from provenn.errors import InputError
from provenn.kernels.kdtree.batch import Batch, search_batch
from provenn.kernels.kdtree.build import build_tree
from provenn.kernels.kdtree.locate import locate_queries
from provenn.neighbors.brute_force.algorithm_selection import (
    MIN_FILTER_COLUMNS,
    MIN_LAZY_TREE_COLUMNS,
    AlgorithmSelector,
)
from provenn.neighbors.index.workspace import TreeArrays, acquire_workspace, allocate_tree, release_workspace
from provenn.neighbors.pickling import validate_state
from provenn.neighbors.validation import validate_workers
from provenn_spec.neighbors.metrics import Metric

DEFAULT_LEAF_SIZE = 32
PICKLE_FORMAT = 1
_COPY_BLOCK_SIZE = 1 << 15  # coordinates that fit in the CPU cache
_MIN_THREADED_BUILD_SIZE = 1 << 22  # coordinates; a smaller build does not delay Ctrl-C noticeably
_MIN_THREAD_NANOSECONDS = 250_000  # less work than this does not amortize starting a thread

_build_tree = compile_lazily(build_tree, unaliased=True)
_locate_queries = compile_lazily(locate_queries, unaliased=True)
compiled_search_batch = compile_lazily(search_batch, unaliased=True)


class Index:
    """A read-only copy of `n` finite points with `m` columns, arranged for search. It is thread-safe.

    `periods` is empty, or has the period of each column, with infinity for a column that does not wrap.
    """

    def __init__(
        self, data: ArrayLike, leaf_size: int = DEFAULT_LEAF_SIZE, periods: ArrayLike | None = None
    ) -> None:
        points = _convert_to_matrix(data, "data")
        self.n: int = points.shape[0]
        self.m: int = points.shape[1]
        if points.size == 0:
            raise InputError(f"data must have at least one row and one column, not shape {points.shape}")
        if not leaf_size >= 1:
            raise InputError(f"leaf_size must be at least 1, not {leaf_size}")
        self.periods = np.empty(0) if periods is None else validate_float_array(periods, "periods")
        if periods is not None and not (self.periods.shape == (self.m,) and (self.periods > 0).all()):
            raise InputError(f"periods must be {self.m} positive numbers, not {periods!r}")
        self.leaf_size = leaf_size
        self.selector = AlgorithmSelector(self) if self.m >= MIN_FILTER_COLUMNS and periods is None else None
        if self.m >= MIN_LAZY_TREE_COLUMNS:
            is_shared = np.may_share_memory(points, np.asarray(data))
            self.points = _copy_finite(points, "data") if is_shared else _validate_finite(points, "data")
        else:
            self.tree = self._create_tree(_validate_finite(points, "data"))

    @cached_property
    def tree(self) -> TreeArrays:
        """The k-d tree. With many columns it is built on first use, since the filter may never need it."""
        return self._create_tree(self.points)

    @cached_property
    def points(self) -> FloatArray:
        """The points in their original order, cached. Callers must not modify them."""
        return self.copy_points()

    @cached_property
    def magnitude_range(self) -> tuple[float, float]:
        """The minimum nonzero magnitude of a coordinate or period, and the maximum coordinate magnitude."""
        coordinates = self.tree.points[:, : self.n] if self.has_tree else self.points
        min_magnitude, max_magnitude = compute_magnitude_range(coordinates)
        return float(self.periods.min(initial=min_magnitude)), max_magnitude

    @property
    def has_tree(self) -> bool:
        return "tree" in self.__dict__

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.tree)

    def copy_points(self) -> FloatArray:
        """Return a new copy of the points, in their original order."""
        if not self.has_tree:
            return self.points.copy()
        points = np.empty((self.n, self.m))
        points[self.tree.rows] = self.tree.points[:, : self.n].T
        return points

    def estimate_scan_cost(self, p: float) -> int:
        """Return the operation count for the keys of all points. One `pow` costs about 30 operations."""
        return self.n * self.m * (1 if p in (1.0, 2.0, math.inf) else 30)

    def create_metric(self, p: float) -> Metric:
        """Return the Minkowski metric of order `p` with this index's periods."""
        if not p >= 1:
            raise InputError(f"p must be at least 1, not {p}")
        return Metric._make((float(p), self.periods))

    def find_nearest_keys(
        self, queries: ArrayLike, k: int, p: float = 2.0, limit: float = math.inf, workers: int = 1
    ) -> tuple[FloatArray, IntArray]:
        """Validate the arguments, and return the result of `search_nearest`."""
        points = _validate_finite(_convert_to_matrix(queries, "queries"), "queries")
        if points.shape[1] != self.m:
            raise InputError(f"queries has {points.shape[1]} columns, but data has {self.m}")
        if not 1 <= k <= limits.MAX_POINTS:
            raise InputError(f"k must be between 1 and {limits.MAX_POINTS}, not {k}")
        if math.isnan(limit):
            raise InputError("limit must be a number, not NaN")
        return self.search_nearest(points, k, p, float(limit), validate_workers(workers))

    def search_nearest(
        self, queries: FloatArray, k: int, p: float, limit: float, thread_count: int
    ) -> tuple[FloatArray, IntArray]:
        """Return the keys and rows of the `k` nearest points with keys up to `limit`, padded with (inf, n).

        `queries` must be a finite, writable, C-contiguous matrix with `m` columns. `limit` must not be NaN.
        """
        if len(queries) > limits.MAX_POINTS:
            raise InputError(f"A batch may have at most {limits.MAX_POINTS} queries, not {len(queries)}")
        metric = self.create_metric(p)
        result = self.selector and self.selector.try_nearest_search(queries, k, metric.p, limit, thread_count)
        keys, rows = result or self.search_tree(queries, k, metric, limit, thread_count)
        if limit < math.inf:
            keys[rows == self.n] = math.inf
        return keys, rows

    def search_tree(
        self, queries: FloatArray, k: int, metric: Metric, limit: float, thread_count: int
    ) -> tuple[FloatArray, IntArray]:
        """Search as `search_nearest` does, but always in the tree, and pad with (`limit`, n)."""
        keys, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        tree = self.tree

        def prepare_chunk(chunk: slice) -> Callable[[slice], None]:
            order, query_leaves = self.locate_queries(queries[chunk])
            batch = Batch._make((queries[chunk], query_leaves, keys[chunk], rows[chunk]))

            def run_slice(query_slice: slice) -> None:
                workspace = acquire_workspace(k)
                compiled_search_batch(tree, batch, order[query_slice], metric, limit, *workspace.arrays)
                release_workspace(workspace)

            return run_slice

        if len(queries):
            max_cost = self.estimate_scan_cost(metric.p) + self.n * (min(k, self.n) // 16) + k
            if metric.p == 2.0:
                # An estimate for uniform data, where the time doubles with every two columns.
                query_nanoseconds = min((30 + 10 * k) << (min(self.m, 60) // 2), self.n * self.m + k)
                thread_count = min(
                    thread_count, len(queries) * query_nanoseconds // _MIN_THREAD_NANOSECONDS or 1
                )
            # A few queries per leaf reuse its cache lines. A larger chunk only causes evictions.
            chunk_size = max(8 * len(tree.split_dimensions), 8192 if thread_count == 1 else 4096)
            run_in_slices(prepare_chunk, len(queries), max_cost, thread_count, chunk_size)
        return keys, rows

    def locate_queries(self, queries: FloatArray) -> tuple[Int32Array, Int32Array]:
        """Return a permutation that groups the validated `queries` by leaf, and the leaf of each query."""
        query_count, leaf_count = len(queries), len(self.tree.split_dimensions)
        order, query_leaves = np.empty(query_count, np.int32), np.empty(query_count, np.int32)
        # With far fewer queries than leaves, no two share a leaf, so one bucket is enough.
        bucket_counts = np.empty(leaf_count if leaf_count <= 64 * query_count else 1, np.int32)
        if query_count:
            _locate_queries(
                self.tree, queries, query_leaves, np.empty(query_count, np.int32), order, bucket_counts
            )
        return order, query_leaves

    def _create_tree(self, points: FloatArray) -> TreeArrays:
        tree = allocate_tree(self.n, self.m, self.leaf_size)
        arguments = points, tree, np.zeros(self.n)
        if points.size < _MIN_THREADED_BUILD_SIZE:
            _build_tree(*arguments)
        else:
            run_interruptibly(lambda: _build_tree(*arguments))
        return tree

    def __getstate__(self) -> dict[str, object]:
        return {
            "format": PICKLE_FORMAT,
            "data": self.copy_points(),
            "periods": self.periods,
            "leaf_size": self.leaf_size,
        }

    def __setstate__(self, state: object) -> None:
        """Rebuild the tree from the data in `state`. Stored nodes could violate kernel preconditions."""
        fields = validate_state(self, state, PICKLE_FORMAT, ["data", "periods", "leaf_size"])
        data = validate_numeric_array(fields["data"], "data")
        periods = validate_float_array(fields["periods"], "periods")
        validate_float(fields["leaf_size"], "leaf_size")
        Index.__init__(self, data, fields["leaf_size"], periods if periods.size else None)
        if periods.size and (np.isfinite(periods) & ((data < 0) | (data >= periods))).any():
            raise InputError(f"The pickled Index is corrupted: data lies outside periods={periods}")


def compute_magnitude_range(values: FloatArray) -> tuple[float, float]:
    """Return the minimum nonzero magnitude in `values` (infinity if all are 0) and the maximum magnitude."""
    magnitudes = np.abs(values)
    min_magnitude = magnitudes.min(initial=math.inf) or np.where(magnitudes > 0.0, magnitudes, math.inf).min()
    return float(min_magnitude), float(magnitudes.max(initial=0.0))


def _convert_to_matrix(values: ArrayLike, name: str) -> FloatArray:
    validate_unmasked(values, name)
    array = np.asarray(values, dtype=np.float64, order="C")
    if array.ndim != 2:
        raise InputError(f"{name} must have one row for each point, but its shape is {array.shape}")
    if max(array.shape) > limits.MAX_POINTS:
        raise InputError(f"{name} may have at most {limits.MAX_POINTS} rows and columns, not {array.shape}")
    # Numba would compile another signature for a read-only or unaligned array.
    return array if array.flags.behaved else array.copy()


def _validate_finite(points: FloatArray, name: str, first_row: int = 0) -> FloatArray:
    if np.count_nonzero(np.isfinite(points)) != points.size:
        row = first_row + np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
        raise NotFiniteError(f"{name} must be finite, but row {row} contains NaN or infinity")
    return points


def _copy_finite(points: FloatArray, name: str) -> FloatArray:
    """Copy and validate `points` block by block, so that each block is read from main memory once."""
    copy, block_rows = np.empty_like(points), _COPY_BLOCK_SIZE // points.shape[1] + 1
    for start in range(0, len(points), block_rows):
        copy[start : start + block_rows] = points[start : start + block_rows]
        _validate_finite(copy[start : start + block_rows], name, start)
    return copy
