"""Estimates the size of a radius search without storing its result."""

from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import AnyArray

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_CHUNK_MATCH_COUNT = 2**20
_CHERNOFF_EXPONENT = 21  # exp(-21) < 1e-9


def estimate_match_count(search: BaseEstimator, queries: AnyArray, excludes_self: bool, limit: int) -> float:
    """Estimate the match count of `queries` in the fitted `search`, for a comparison with `limit`.

    Chunks of queries are counted in random order. Counting stops once the count exceeds `limit`, or once a
    Chernoff bound decides the comparison. A total near `limit` is therefore counted exactly.
    With `excludes_self`, query i does not match training row i.
    """
    point_count, query_count = search.n_samples_fit_, len(queries)
    permutation = np.random.default_rng(0).permutation(query_count)
    match_count = completed_count = 0
    chunk_size = max(_CHUNK_MATCH_COUNT // point_count, 1)
    while completed_count < query_count:
        indices = permutation[completed_count : completed_count + chunk_size]
        graph = search.radius_neighbors_graph(queries[indices])
        match_count += graph.nnz
        if excludes_self:
            match_count -= np.count_nonzero(graph.indices == np.repeat(indices, np.diff(graph.indptr)))
        completed_count += len(indices)
        # The expected count if the total were `limit`. Each query contributes between 0 and `point_count`.
        threshold = limit * completed_count / query_count
        exponent = (match_count - threshold) ** 2 / (2 * point_count * max(match_count, threshold))
        if match_count > limit or exponent >= _CHERNOFF_EXPONENT:
            break
        chunk_size = max(min(completed_count, _CHUNK_MATCH_COUNT * completed_count // (match_count + 1)), 1)
    return float(match_count * query_count / completed_count)
