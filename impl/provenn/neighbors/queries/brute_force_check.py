"""With PROVENN_DEBUG=1, every result is compared with a brute-force search that does not use the tree.

To be usable on real data, it skips the points that are outside the radius in one sorted column alone.
"""

import math
from collections.abc import Iterator

import numpy as np

from provenn import debug
from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn.neighbors.index import Index
from provenn.neighbors.queries.containers import EntryArray, Matches
from provenn.neighbors.queries.distances import measure_distances

_MIN_QUERIES_TO_SORT = 16  # for fewer queries, sorting a column costs more than it saves


def check_contents(index: Index, points: FloatArray) -> None:
    """Assert that `index` stores exactly `points`."""
    debug.assert_theorem(
        np.array_equal(index.copy_points(), points), "the tree stores each row of the data once"
    )


def check_nearest(
    index: Index, queries: FloatArray, p: float, radius: float, distances: FloatArray, rows: IndexArray
) -> None:
    """Assert that `distances` and `rows` are the nearest neighbors of `queries` within `radius`."""
    k, radii = rows.shape[1], np.minimum(distances[:, -1], radius)
    for i, (ball_rows, ball_distances, keys) in enumerate(_scan_balls(index, queries, radii, p)):
        order = np.lexsort((keys, ball_distances))[:k]
        missing_count = k - len(order)
        is_correct = rows[i].tolist() == [*ball_rows[order], *[index.n] * missing_count]
        is_correct &= distances[i].tolist() == [*ball_distances[order], *[math.inf] * missing_count]
        is_correct &= not missing_count or distances[i, -1] == math.inf
        debug.assert_theorem(is_correct, f"query {i} has the k smallest rows by (key, row), nearest first")


def check_matches(
    index: Index, queries: FloatArray, radii: FloatArray, p: float, matches: Matches, with_distances: bool
) -> None:
    """Assert that `matches` has exactly the rows within `radii` of `queries`."""
    for i, (ball_rows, distances, _) in enumerate(_scan_balls(index, queries, radii, p)):
        match_slice = slice(*matches.starts[i : i + 2])
        is_correct = np.array_equal(matches.rows[match_slice], ball_rows)
        is_correct &= not with_distances or np.array_equal(matches.distances[match_slice], distances)
        debug.assert_theorem(is_correct, f"query {i} has exactly the rows within its radius")


def check_counts(index: Index, queries: FloatArray, radii: FloatArray, p: float, counts: IndexArray) -> None:
    """Assert that `counts` has the number of rows within `radii` of `queries`."""
    for i, (ball_rows, _, _) in enumerate(_scan_balls(index, queries, radii, p)):
        debug.assert_theorem(
            counts[i] == len(ball_rows), f"query {i} counts exactly the rows within its radius"
        )


def check_pairs(index: Index, radius: float, p: float, pairs: IndexArray) -> None:
    """Assert that `pairs` has exactly the rows i < j within `radius`."""
    balls = _scan_balls(index, index.points, np.full(index.n, radius), p)
    expected = [[i, j] for i, (rows, _, _) in enumerate(balls) for j in rows[rows > i].tolist()]
    debug.assert_theorem(sorted(pairs.tolist()) == expected, f"the pairs are exactly those within r={radius}")


def check_entries(index: Index, queries: FloatArray, radius: float, p: float, entries: EntryArray) -> None:
    """Assert that `entries` has exactly the rows within `radius` of `queries`, in any order."""
    entries = entries[np.lexsort((entries["j"], entries["i"]))]
    matches = Matches(entries["i"].searchsorted(np.arange(len(queries) + 1)), entries["j"], entries["v"])
    check_matches(index, queries, np.full(len(queries), radius), p, matches, True)


def check_bins(
    index: Index,
    queries: FloatArray,
    query_weights: AnyArray,
    radii: FloatArray,
    p: float,
    row_weights: FloatArray | None,
    totals: AnyArray,
) -> None:
    """Assert that `totals` has the weight of the pairs in each bin of `radii`, up to rounding."""
    expected, magnitudes = np.zeros_like(totals), np.zeros(len(totals))
    balls = _scan_balls(index, queries, np.full(len(queries), radii[-1]), p)
    for query_weight, (rows, distances, _) in zip(query_weights, balls, strict=True):
        bin_indices = radii.searchsorted(distances)
        pair_weights = query_weight * (1 if row_weights is None else row_weights[rows])
        np.add.at(expected, bin_indices, pair_weights)
        np.add.at(magnitudes, bin_indices, np.abs(pair_weights))
    tolerance = 1e-9 * magnitudes if totals.dtype.kind == "f" else 0
    debug.assert_theorem(
        (abs(totals - expected) <= tolerance).all(), "each total counts the pairs in its radius bin"
    )


def _scan_balls(
    index: Index, queries: FloatArray, radii: FloatArray, p: float
) -> Iterator[tuple[IndexArray, FloatArray, FloatArray]]:
    """Yield, for each of `queries`, the ascending rows within its radius, their distances and their keys."""
    points = index.points
    rows = np.arange(len(points))
    starts, stops = np.zeros(len(queries), np.intp), np.full(len(queries), len(points))
    nonperiodic_columns = [
        j for j in range(index.m) if not len(index.periods) or index.periods[j] == math.inf
    ]
    if nonperiodic_columns and len(queries) >= _MIN_QUERIES_TO_SORT:
        column = max(nonperiodic_columns, key=lambda j: len(np.unique(points[:: 1 + len(points) // 1000, j])))
        rows = points[:, column].argsort()
        points, query_values = points[rows], queries[:, column]
        with np.errstate(over="ignore", under="ignore"):
            half_widths = np.maximum(radii, 0.0) * (1 + 1e-9)
            starts = points[:, column].searchsorted(query_values - half_widths, "left")
            stops = points[:, column].searchsorted(query_values + half_widths, "right")
    for query, radius, start, stop in zip(queries, radii, starts, stops, strict=True):
        distances, keys = measure_distances(points[start:stop], query, p, index.periods)
        match_indices = np.flatnonzero(distances <= radius)
        match_indices = match_indices[rows[start:stop][match_indices].argsort()]
        yield rows[start:stop][match_indices], distances[match_indices], keys[match_indices]
