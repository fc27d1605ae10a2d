"""The size check of `provenn knn --radius` agrees with brute force, and stores few matches."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from provenn import NearestNeighbors
from provenn_cli.commands.knn import result_size


@pytest.mark.parametrize("excludes_self", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
def test_comparison_is_exact_at_limit(monkeypatch, metric, excludes_self):
    monkeypatch.setattr(result_size, "_CHUNK_MATCH_COUNT", 2000)
    points = np.random.default_rng(0).random((300, 3))
    search = NearestNeighbors(radius=0.3, metric=metric).fit(points)
    expected_count = np.count_nonzero(cdist(points, points, metric) <= 0.3) - excludes_self * len(points)
    for limit in (expected_count // 50, expected_count - 1, expected_count, expected_count * 50):
        assert (result_size.estimate_match_count(search, points, excludes_self, limit) > limit) == (
            expected_count > limit
        )


def test_rare_dense_queries_are_counted():
    queries = np.full((20_000, 1), 9.0)
    queries[-11:] = 0
    search = NearestNeighbors(radius=1).fit(np.zeros((1000, 1)))
    assert result_size.estimate_match_count(search, queries, False, 10_000) > 10_000


@pytest.mark.parametrize(("radius", "exceeds_limit"), [(1e9, True), (1e-9, False)])
def test_count_far_from_limit_searches_few_queries(monkeypatch, radius, exceeds_limit):
    points = np.random.default_rng(0).random((50_000, 2))
    search = NearestNeighbors(radius=radius).fit(points)
    build_graph, graphs = search.radius_neighbors_graph, []

    def record_graph(queries):
        graphs.append(build_graph(queries))
        return graphs[-1]

    monkeypatch.setattr(search, "radius_neighbors_graph", record_graph)
    assert (result_size.estimate_match_count(search, points, True, 62_500_000) > 62_500_000) == exceeds_limit
    assert max(graph.nnz for graph in graphs) <= 2**20
    assert sum(graph.shape[0] for graph in graphs) < len(points) // 10
