"""The k-nearest-neighbor query for a batch."""

import math

import numpy as np

from provenn import debug
from provenn._core.arrays import FloatArray, IndexArray
from provenn.neighbors.index import Index
from provenn.neighbors.queries import brute_force_check, rescaled
from provenn.neighbors.queries.distances import (
    MAX_SAFE_KEY,
    MIN_SAFE_KEY,
    compute_key_limit,
    convert_keys_to_distances,
)


def find_nearest(
    index: Index, queries: FloatArray, k: int, p: float, upper_bound: float, thread_count: int
) -> tuple[FloatArray, IndexArray]:
    """Return the `k` <= n nearest distances below `upper_bound` and their rows, padded with (inf, n)."""
    radius = math.nextafter(upper_bound, -math.inf) if upper_bound < math.inf else upper_bound
    limit = compute_key_limit(radius, p)
    keys, rows = index.search_nearest(queries, k, p, limit, thread_count)
    unsafe_indices = _find_unsafe_queries(keys, limit)
    distances = convert_keys_to_distances(keys, p)
    if len(unsafe_indices):
        unsafe_queries = queries.take(unsafe_indices, axis=0)
        if not rescaled.has_safe_keys(index, unsafe_queries, p):
            distances[unsafe_indices], rows[unsafe_indices] = rescaled.find_nearest(
                index, unsafe_queries, k, p, radius
            )
    if debug.level:
        brute_force_check.check_nearest(index, queries, p, radius, distances, rows)
    return distances, rows


def _find_unsafe_queries(keys: FloatArray, limit: float) -> IndexArray:
    """Return the indices of the queries whose `keys` may be affected by overflow or underflow."""
    if limit < MIN_SAFE_KEY:
        return np.arange(len(keys))
    is_unsafe = keys[:, 0] < MIN_SAFE_KEY
    if limit > MAX_SAFE_KEY:
        is_unsafe |= keys[:, -1] > MAX_SAFE_KEY
    return is_unsafe.nonzero()[0]
