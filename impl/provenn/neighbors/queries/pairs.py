"""Pair queries: the pairs of points within a radius, in one index or between two."""

import numpy as np

from provenn import debug
from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn.neighbors.index import Index
from provenn.neighbors.queries import brute_force_check, radius_driver, rescaled
from provenn.neighbors.queries.containers import EntryArray, Matches, convert_to_entries, expand_starts
from provenn.neighbors.queries.distances import (
    MAX_SAFE_KEY,
    MIN_SAFE_KEY,
    compute_key_limit,
    compute_key_limits,
    convert_keys_to_distances,
    is_in_safe_range,
)
from provenn.neighbors.queries.radius import find_within_radius

_MAX_SEPARATE_RADII = 3  # up to here, one traversal per radius is faster than one binned traversal


def find_pairs(index: Index, radius: float, p: float, is_sorted: bool) -> IndexArray:
    """Return the pairs of rows i < j within `radius`, as a (count, 2) array."""
    limit = compute_key_limit(radius, p)
    if index.has_tree and (
        MIN_SAFE_KEY <= limit <= MAX_SAFE_KEY or rescaled.has_safe_keys(index, np.empty(0), p)
    ):
        pairs = radius_driver.find_pairs(index, limit, p, is_sorted)
        if debug.level:
            brute_force_check.check_pairs(index, radius, p, pairs)
        return pairs
    matches = find_within_radius(index, index.points, np.broadcast_to(radius, index.n), p, 1, False)
    ordered_pairs = np.column_stack([expand_starts(matches.starts), matches.rows])
    return ordered_pairs[ordered_pairs[:, 0] < ordered_pairs[:, 1]]


def find_cross_matches(
    source: Index, target: Index, radius: float, p: float, with_distances: bool
) -> Matches:
    """Return, for each point of `source`, the rows of `target` within `radius`."""
    queries = radius_driver.get_points_as_queries(source) if source.has_tree else source.points
    return find_within_radius(target, queries, np.broadcast_to(radius, source.n), p, 1, with_distances)


def find_cross_entries(source: Index, target: Index, radius: float, p: float) -> EntryArray:
    """Return an unordered record (`source` row, `target` row, distance) for each pair within `radius`."""
    limit = compute_key_limit(radius, p)
    if target.selector is None and MIN_SAFE_KEY <= limit <= MAX_SAFE_KEY:
        batch = radius_driver.get_points_as_queries(source)
        entries = radius_driver.find_entries(target, batch, limit, p)
        if rescaled.has_safe_keys(target, batch.points, p) or is_in_safe_range(entries["v"]):
            entries["v"] = convert_keys_to_distances(entries["v"], p)
            if debug.level:
                brute_force_check.check_entries(target, source.points, radius, p, entries)
            return entries
    return convert_to_entries(find_cross_matches(source, target, radius, p, True))


def count_pairs(
    source: Index,
    target: Index,
    radii: FloatArray,
    p: float,
    source_weights: FloatArray | None,
    target_weights: FloatArray | None,
) -> AnyArray:
    """Count the pairs in each bin (radii[i - 1], radii[i]] of the ascending `radii`.

    A pair counts as the product of its entries in `source_weights` and `target_weights`, where None means 1.
    """
    queries, source_rows = radius_driver.get_points_as_queries(source)
    query_weights = (
        np.ones(source.n, np.int64) if source_weights is None else source_weights.take(source_rows)
    )
    limits = compute_key_limits(radii, p)
    if is_in_safe_range(limits) or rescaled.has_safe_keys(target, queries, p):
        totals = _count_by_keys(target, *_merge_duplicates(queries, query_weights), limits, p, target_weights)
    else:
        totals = np.zeros(len(radii), query_weights.dtype if target_weights is None else np.float64)
        for block in rescaled.generate_match_blocks(target, queries, np.full(len(queries), radii[-1]), p):
            row_weights = 1 if target_weights is None else target_weights[block.rows]
            np.add.at(
                totals, radii.searchsorted(block.distances), query_weights[block.query_indices] * row_weights
            )
    if debug.level:
        brute_force_check.check_bins(target, queries, query_weights, radii, p, target_weights, totals)
    return totals


def _count_by_keys(
    index: Index,
    queries: FloatArray,
    query_weights: AnyArray,
    limits: FloatArray,
    p: float,
    row_weights: FloatArray | None,
) -> AnyArray:
    if row_weights is not None or len(limits) > _MAX_SEPARATE_RADII:
        return radius_driver.count_bins(index, queries, query_weights, limits, p, row_weights)
    counts = [
        radius_driver.count_matches(index, queries, np.full(len(queries), limit), p, 1) for limit in limits
    ]
    return np.asarray(np.einsum("sq,q->s", np.diff(counts, axis=0, prepend=0), query_weights))


def _merge_duplicates(queries: FloatArray, query_weights: AnyArray) -> tuple[FloatArray, AnyArray]:
    """Replace each run of equal adjacent `queries` by one query with the sum of their `query_weights`."""
    is_run_start = np.zeros(len(queries), bool)
    is_run_start[0] = True
    for column in queries.T:
        is_run_start[1:] |= column[1:] != column[:-1]
    if is_run_start.all():
        return queries, query_weights
    run_starts = is_run_start.nonzero()[0]
    return queries.take(run_starts, axis=0), np.add.reduceat(query_weights, run_starts)
