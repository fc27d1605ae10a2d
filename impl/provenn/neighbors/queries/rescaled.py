"""The fallback for searches whose keys would overflow or underflow.

The Chebyshev distance computes no power, and is a lower bound on every other Minkowski distance. So its ball
contains every candidate, and `measure_distances` computes each candidate's distance at its own scale.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray, IndexArray
from provenn.errors import InputError
from provenn.neighbors.index.kd_index import Index, compute_magnitude_range
from provenn.neighbors.queries import radius_driver
from provenn.neighbors.queries.containers import expand_starts
from provenn.neighbors.queries.distances import MAX_SAFE_KEY, MIN_SAFE_KEY, has_root, measure_distances
from provenn_spec.floats import power

_BLOCK_SIZE = 1 << 20  # coordinates per call of `measure_distances`


class MatchBlock(NamedTuple):
    """Matches in coordinate format, sorted by query and then by row."""

    query_indices: IndexArray
    rows: IndexArray
    distances: FloatArray
    keys: FloatArray


def has_safe_keys(index: Index, queries: FloatArray, p: float) -> bool:
    """Return whether the coordinates imply that every key is in the safe range, or 0 for equal points."""
    return has_safe_magnitudes(index, *compute_magnitude_range(queries), p)


def has_safe_magnitudes(index: Index, min_magnitude: float, max_magnitude: float, p: float) -> bool:
    """Return `has_safe_keys` for queries with coordinates of 0 or from `min_magnitude` to `max_magnitude`."""
    min_magnitude = min(min_magnitude, index.magnitude_range[0])
    max_magnitude = max(max_magnitude, index.magnitude_range[1])
    if not has_root(p):
        return 2 * max_magnitude * index.m <= MAX_SAFE_KEY
    min_axis_distance = min_magnitude * 2.0**-54
    return (
        power(min_axis_distance, p) >= MIN_SAFE_KEY
        and 2 * index.m * power(2 * max_magnitude, p) <= MAX_SAFE_KEY
    )


def validate_finite_distances(distances: FloatArray) -> None:
    """Raise if one of the `distances` to be returned is infinite."""
    if distances.max(initial=0.0) == math.inf:
        raise InputError("A distance in the result overflows float64. Divide the coordinates by a constant.")


def generate_match_blocks(
    index: Index, queries: FloatArray, radii: FloatArray, p: float
) -> Iterator[MatchBlock]:
    """Yield the points within `radii`, for consecutive ranges of `queries`."""
    with np.errstate(over="ignore", under="ignore"):
        chebyshev_radii = radii * (1 + 1e-9)  # a root can round to just below the largest axis distance
    candidate_counts = radius_driver.count_matches(index, queries, chebyshev_radii, math.inf, 1)
    block_indices = candidate_counts.cumsum() * index.m // _BLOCK_SIZE
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(block_indices)) + 1, len(queries)]):
        batch = radius_driver.SortedQueries(queries[start:stop], np.arange(stop - start))
        candidates = radius_driver.find_matches(index, batch, chebyshev_radii[start:stop], math.inf, 1, False)
        query_indices = expand_starts(candidates.starts) + start
        distances, keys = measure_distances(
            index.points[candidates.rows], queries[query_indices], p, index.periods
        )
        is_match = distances <= radii[query_indices]
        yield MatchBlock(
            query_indices[is_match], candidates.rows[is_match], distances[is_match], keys[is_match]
        )


def find_nearest(
    index: Index, queries: FloatArray, k: int, p: float, radius: float
) -> tuple[FloatArray, IndexArray]:
    """Return the `k` <= n nearest distances within `radius` and their rows, padded with (inf, n)."""
    distances, rows = index.search_nearest(queries, k, math.inf, math.inf, 1)
    radii = np.full(len(queries), min(radius, 0.0))
    for neighbor_rows in rows.T:  # any k points give an upper bound on the k-th distance
        upper_bounds = measure_distances(index.points[neighbor_rows], queries, p, index.periods).distances
        np.clip(upper_bounds, radii, radius, out=radii)
    # A query that equals k points already has its final result.
    pending_indices = np.flatnonzero((distances[:, -1] > 0.0) | (radii < 0.0))
    distances[pending_indices], rows[pending_indices] = math.inf, index.n
    for block in generate_match_blocks(index, queries[pending_indices], radii[pending_indices], p):
        order = np.lexsort((block.keys, block.distances, block.query_indices))
        ranks = np.arange(len(order)) - block.query_indices.searchsorted(block.query_indices)
        order, ranks = order[ranks < k], ranks[ranks < k]
        validate_finite_distances(block.distances[order])
        result_indices = pending_indices[block.query_indices[order]], ranks
        distances[result_indices], rows[result_indices] = block.distances[order], block.rows[order]
    return distances, rows
