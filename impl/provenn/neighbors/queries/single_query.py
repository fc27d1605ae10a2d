"""The fast path for one query or a small batch, where validating arrays would cost more than the search.

It calls the same kernels as the general path, on preallocated buffers. For an unusual or invalid argument,
or a key outside the safe range, a method returns None, and the caller then uses the general path.
"""

import math
from collections.abc import Callable
from itertools import cycle
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from provenn import debug
from provenn._core.arrays import AnyArray, FloatArray, IndexArray, IntArray
from provenn._core.validation import MAX_EXACT_INTEGER
from provenn.compiler.binding import bind_arguments
from provenn.kernels.kdtree.batch import Batch
from provenn.neighbors.index.kd_index import Index, compiled_search_batch
from provenn.neighbors.index.workspace import Workspace, acquire_workspace, release_workspace
from provenn.neighbors.queries.distances import (
    MAX_SAFE_KEY,
    MIN_SAFE_KEY,
    compute_key_limit,
    convert_keys_to_distances,
)
from provenn.neighbors.queries.radius_driver import BoundRadiusSearch, bind_radius_search
from provenn.neighbors.queries.rescaled import has_safe_magnitudes

type _NearestOptions = tuple[tuple[int, ...], int, float, float]  # query shape, k, p, key limit
# The options, the buffers of queries, keys and rows, and the kernel call that is bound to them.
type _BoundNearestSearch = tuple[_NearestOptions, FloatArray, FloatArray, IntArray, Callable[[], None]]

_NUMBER_TYPES = {float, int, np.float64, np.float32, np.int64}
_DTYPES = {np.dtype(number_type) for number_type in _NUMBER_TYPES} | {np.dtype(np.int32)}
_MAX_QUERIES = 64  # a larger batch is faster when sorted by leaf
_MAX_UNFILTERED_QUERIES = 4  # with many columns, a larger batch can be faster with the product filter
_MAX_RADIUS_QUERIES = 16  # up to here, searching one query at a time is faster
_MAX_BATCH_NEIGHBORS = 4096  # in total; with more, threads are faster
_MAX_SCAN_SIZE = 1 << 28  # coordinates that one uninterruptible search may read
_IDENTITY_ORDER = np.arange(_MAX_QUERIES, dtype=np.int32)
_UNKNOWN_LEAVES = np.zeros(_MAX_QUERIES, np.int32)


class SingleQueryPath:
    """Kernel calls on one index that are bound to reusable buffers. It is thread-safe."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._query_shape = (index.m,)
        self._periods = index.periods.tolist()
        self._max_query_count = min(
            _MAX_SCAN_SIZE // (index.n * index.m), _MAX_UNFILTERED_QUERIES if index.selector else _MAX_QUERIES
        )
        self._previous_options: _NearestOptions | None = None
        # A thread removes a bound search from its pool while it uses the buffers.
        self._nearest_pool: list[_BoundNearestSearch] = []
        self._radius_pool: list[tuple[tuple[float, bool], BoundRadiusSearch]] = []

    def find_nearest(
        self, x: object, k: object, eps: float, p: float, upper_bound: float, workers: int
    ) -> tuple[FloatArray, IndexArray] | tuple[float, np.intp] | None:
        """Return the result of `KDTree.query`, or None if the general path is required."""
        index = self._index
        if not (type(k) is int or type(k) is np.int64) or not 1 <= k <= index.n:
            return None
        if type(upper_bound) not in _NUMBER_TYPES or not (
            upper_bound == math.inf or 0 < upper_bound < MAX_EXACT_INTEGER
        ):
            return None
        if not self._is_supported(
            queries := x if type(x) is np.ndarray else self._convert_sequence(x), p, eps, workers
        ):
            return None
        k, p, is_batch = int(k), float(p), queries.ndim == 2 and len(queries) > 1
        if is_batch and len(queries) * k > _MAX_BATCH_NEIGHBORS:
            return None
        limit = (
            math.inf if upper_bound == math.inf else compute_key_limit(math.nextafter(upper_bound, 0.0), p)
        )
        keys, rows = self._search_nearest(queries, k, p, limit)
        if is_batch:
            min_key, max_key = min(keys[:, 0].tolist()), max(keys[:, -1].tolist())
        else:
            min_key, max_key = keys.item(0), keys.item(-1)
        if max_key > MAX_SAFE_KEY or (min_key < MIN_SAFE_KEY and not self._has_safe_keys(queries, p)):
            return None
        if limit < math.inf and (is_batch or rows.item(-1) == index.n):
            keys[rows == index.n] = math.inf
        if k > 1:
            return convert_keys_to_distances(keys, p), rows
        if queries.ndim == 2:
            return convert_keys_to_distances(keys, p).ravel(), rows.ravel()
        return math.sqrt(keys.item()) if p == 2.0 else convert_keys_to_distances(keys, p).item(), rows[0]

    def find_within_radius(
        self, x: object, r: ArrayLike, p: float, eps: float, workers: int, return_length: bool
    ) -> list[int] | np.intp | AnyArray | None:
        """Return the result of `KDTree.query_ball_point`, or None if the general path is required."""
        if type(x) is not np.ndarray:
            x = self._convert_sequence(x)
        elif x.ndim == 2:
            return self._find_radius_matches_per_query(x, r, p, eps, workers, return_length)
        if type(r) not in _NUMBER_TYPES or not self._is_supported(x, p, eps, workers):
            return None
        radius: float = r  # type: ignore[assignment]  # mypy does not narrow on a set of types
        if (
            not 0 <= radius < MAX_EXACT_INTEGER
            or (limit := compute_key_limit(float(radius), float(p))) > MAX_SAFE_KEY
        ):
            return None
        if limit < MIN_SAFE_KEY and not self._has_safe_keys(x, float(p)):
            return None
        options = p, bool(return_length)
        try:
            bound_search = self._radius_pool.pop()
        except IndexError:
            bound_search = None
        if bound_search is None or bound_search[0] != options:
            bound_search = options, bind_radius_search(self._index, *options)
        result = bound_search[1](x, limit)
        self._radius_pool.append(bound_search)
        return result

    def _find_radius_matches_per_query(
        self, queries: AnyArray, r: ArrayLike, p: float, eps: float, workers: int, return_length: bool
    ) -> AnyArray | None:
        max_query_count = _MAX_RADIUS_QUERIES // 2 if return_length else _MAX_RADIUS_QUERIES
        if not 1 <= len(queries) <= max_query_count or queries.size * self._index.n > _MAX_SCAN_SIZE:
            return None
        results = np.empty(len(queries), np.intp if return_length else object)
        for i in range(len(queries)):
            if (result := self.find_within_radius(queries[i], r, p, eps, workers, return_length)) is None:
                return None
            results[i] = result
        return results

    def _search_nearest(
        self, queries: AnyArray, k: int, p: float, limit: float
    ) -> tuple[FloatArray, IntArray]:
        """Call the kernel, and return keys and rows that are padded with (`limit`, n)."""
        options = queries.shape, k, p, limit
        try:
            bound_search = self._nearest_pool.pop()
        except IndexError:
            bound_search = None
        if bound_search is None or bound_search[0] != options:
            # Binding costs several searches, so it is deferred until the same options occur twice in a row.
            is_repeated, self._previous_options = self._previous_options == options, options
            points = np.array(queries, np.float64, order="C", ndmin=2)
            keys, rows = np.empty((len(points), k)), np.empty((len(points), k), np.int64)
            batch = Batch._make((points, _UNKNOWN_LEAVES[: len(points)], keys, rows))
            arguments = (
                self._index.tree,
                batch,
                _IDENTITY_ORDER[: len(points)],
                self._index.create_metric(p),
                limit,
            )
            if queries.ndim == 1:
                keys, rows = keys[0], rows[0]
            if not is_repeated:
                self._nearest_pool += [bound_search] if bound_search else []
                workspace = acquire_workspace(k)
                compiled_search_batch(*arguments, *workspace.arrays)
                release_workspace(workspace)
                return keys, rows
            call_kernel = bind_arguments(compiled_search_batch, *arguments, *Workspace(k).arrays)
            bound_search = options, points.reshape(queries.shape), keys, rows, call_kernel
        _, query_buffer, keys, rows, call_kernel = bound_search
        query_buffer[...] = queries
        call_kernel()
        result = keys.copy(), rows.copy()
        self._nearest_pool.append(bound_search)
        return result

    def _convert_sequence(self, x: object) -> AnyArray | None:
        """Return `x` as an array if it is a list or tuple of one plain number per column."""
        if (
            (type(x) is list or type(x) is tuple)
            and len(x) == self._index.m
            and _NUMBER_TYPES.issuperset(map(type, x))
        ):
            return np.array(x)
        return None

    def _is_supported(
        self, queries: AnyArray | None, p: float, eps: float, workers: int
    ) -> TypeGuard[AnyArray]:
        """Return whether `queries` is a small batch that needs no conversion, and the options are valid."""
        if queries is None or queries.dtype not in _DTYPES:
            return False
        if queries.shape == self._query_shape:
            coordinates = queries.tolist()
        elif queries.shape[1:] == self._query_shape and 1 <= len(queries) <= self._max_query_count:
            coordinates = queries.ravel().tolist()
        else:
            return False
        return (
            math.hypot(*coordinates) < MAX_EXACT_INTEGER
            and type(p) in _NUMBER_TYPES
            and (1 <= p < MAX_EXACT_INTEGER or p == math.inf)
            and type(eps) in _NUMBER_TYPES
            and eps >= 0
            and type(workers) is int
            and (workers >= 1 or workers == -1)
            and self._max_query_count > 0
            and not debug.level
            and self._index.has_tree
            and (not self._periods or all(map(_is_in_period, coordinates, cycle(self._periods))))
        )

    def _has_safe_keys(self, queries: AnyArray, p: float) -> bool:
        magnitudes = [abs(coordinate) for coordinate in queries.ravel().tolist() if coordinate]
        return has_safe_magnitudes(
            self._index, min(magnitudes, default=math.inf), max(magnitudes, default=0.0), p
        )


def _is_in_period(coordinate: float, period: float) -> bool:
    return period == math.inf or 0 <= coordinate < period
