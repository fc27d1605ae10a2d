"""Radius queries for a batch. `radii` is in the caller's order of the queries, and contains no NaN."""

import numpy as np

from provenn import debug
from provenn._core.arrays import FloatArray, IndexArray
from provenn.neighbors.index import Index
from provenn.neighbors.queries import brute_force_check, radius_driver, rescaled
from provenn.neighbors.queries.containers import Matches
from provenn.neighbors.queries.distances import (
    compute_key_limits,
    convert_keys_to_distances,
    is_in_safe_range,
)
from provenn.neighbors.queries.radius_driver import SortedQueries


def find_within_radius(
    index: Index,
    queries: FloatArray | SortedQueries,
    radii: FloatArray,
    p: float,
    thread_count: int,
    with_distances: bool,
) -> Matches:
    """Return the rows within `radii` of `queries`. `SortedQueries` must all have the same radius."""
    points = queries.points if isinstance(queries, SortedQueries) else queries
    limits, matches = compute_key_limits(radii, p), None
    if is_in_safe_range(limits) or rescaled.has_safe_keys(index, points, p):
        matches = _find_by_keys(index, queries, limits, p, thread_count, with_distances)
    if matches is not None and (
        is_in_safe_range(matches.distances) or rescaled.has_safe_keys(index, points, p)
    ):
        matches = matches._replace(distances=convert_keys_to_distances(matches.distances, p))
    else:
        matches = _find_rescaled_matches(index, _restore_order(queries), radii, p, with_distances)
    if debug.level:
        brute_force_check.check_matches(index, _restore_order(queries), radii, p, matches, with_distances)
    return matches


def count_within_radius(
    index: Index, queries: FloatArray, radii: FloatArray, p: float, thread_count: int
) -> IndexArray:
    """Return the number of rows within `radii` of each of `queries`."""
    limits, counts = compute_key_limits(radii, p), np.zeros(len(queries), np.intp)
    if is_in_safe_range(limits) or rescaled.has_safe_keys(index, queries, p):
        points, order = radius_driver.sort_queries(index, queries)
        counts[order] = radius_driver.count_matches(index, points, limits.take(order), p, thread_count)
    else:
        for block in rescaled.generate_match_blocks(index, queries, radii, p):
            np.add.at(counts, block.query_indices, 1)
    if debug.level:
        brute_force_check.check_counts(index, queries, radii, p, counts)
    return counts


def _find_by_keys(
    index: Index,
    queries: FloatArray | SortedQueries,
    limits: FloatArray,
    p: float,
    thread_count: int,
    with_keys: bool,
) -> Matches:
    if index.selector and (
        result := index.selector.try_radius_search(_restore_order(queries), limits, p, thread_count)
    ):
        starts, rows, keys = result
        return Matches(starts, rows, keys if with_keys else np.empty(0))
    batch = queries if isinstance(queries, SortedQueries) else radius_driver.sort_queries(index, queries)
    return radius_driver.find_matches(
        index, batch, limits.take(batch.query_indices), p, thread_count, with_keys
    )


def _find_rescaled_matches(
    index: Index, queries: FloatArray, radii: FloatArray, p: float, with_distances: bool
) -> Matches:
    fields = zip(*rescaled.generate_match_blocks(index, queries, radii, p), strict=True)
    block = rescaled.MatchBlock(*map(np.concatenate, fields))
    distances = block.distances if with_distances else np.empty(0)
    rescaled.validate_finite_distances(distances)
    return Matches(block.query_indices.searchsorted(np.arange(len(queries) + 1)), block.rows, distances)


def _restore_order(queries: FloatArray | SortedQueries) -> FloatArray:
    if not isinstance(queries, SortedQueries):
        return queries
    points = np.empty_like(queries.points)
    points[queries.query_indices] = queries.points
    return points
