"""Each method of KDTree against the brute-force oracle, on data with many ties."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from provenn import KDTree, debug
from provenn.neighbors.queries import radius_driver
from tests.support.oracle import BruteForce

CASES = [
    (n, m, p, boxsize)
    for n, m in [(1, 2), (33, 1), (300, 2), (200, 3), (130, 7), (70, 17)]
    for p, boxsize in [
        (2, None),
        (1, None),
        (math.inf, None),
        (2.5, None),
        (2, 1.0),
        (1, 1.0),
        (3, [1.0, 0.0]),
    ]
    if np.size(boxsize) in (1, m)
]


@pytest.fixture(params=CASES, ids=str)
def case(request, rng):
    n, m, p, boxsize = request.param
    data, queries = rng.integers(10, size=(n, m)) / 10, rng.integers(20, size=(40, m)) / 20
    queries[:5] = data[0]
    oracle = BruteForce(data, queries, p, boxsize)
    radii = np.quantile(oracle.distances, [0, 0.02, 0.3, 0.7, 1], method="lower")
    return KDTree(data, boxsize=boxsize), queries, p, oracle, radii


def test_query_matches_oracle(case):
    tree, queries, p, oracle, radii = case
    for k in {1, min(7, tree.n), tree.n}:
        distances, rows = oracle.find_nearest(k)
        for bound in (math.inf, *radii):
            is_below_bound = distances < bound
            expected = np.where(is_below_bound, distances, math.inf), np.where(is_below_bound, rows, tree.n)
            assert_array_equal(tree.query(queries, range(1, k + 1), 0, p, bound), expected)
            for i in (0, 20):
                single_result = tree.query(queries[i], k, 0, p, bound)
                assert_array_equal(np.reshape(single_result, (2, k)), [expected[0][i], expected[1][i]])


def test_radius_queries_match_oracle(case, rng):
    tree, queries, p, oracle, radii = case
    for r in (*radii, -1.0, math.inf, rng.choice(radii, len(queries))):
        balls = oracle.find_within_radius(r)
        assert tree.query_ball_point(queries, r, p).tolist() == balls
        assert tree.query_ball_point(queries, r, p, return_length=True).tolist() == list(map(len, balls))
        if np.ndim(r) == 0:
            assert tree.query_ball_point(queries[3:7], r, p).tolist() == balls[3:7]
        matches = tree.within(queries, r, p)
        assert_array_equal(matches.distances, oracle.distances[oracle.distances <= np.reshape(r, (-1, 1))])
        for query, radius, ball in list(zip(queries, np.broadcast_to(r, 40), balls, strict=True))[::8]:
            assert tree.query_ball_point(query, radius, p) == ball
            assert tree.query_ball_point(query, radius, p, return_length=True) == len(ball)


def test_two_tree_queries_match_oracle(case):
    tree, queries, p, oracle, radii = case
    query_tree = KDTree(queries, boxsize=tree.boxsize)
    for r in radii:
        assert query_tree.query_ball_tree(tree, r, p) == oracle.find_within_radius(r)
        expected = {
            (i, j): oracle.distances[i, j]
            for i, ball in enumerate(oracle.find_within_radius(r))
            for j in ball
        }
        assert query_tree.sparse_distance_matrix(tree, r, p, "dict") == expected
        assert query_tree.count_neighbors(tree, r, p) == len(expected)


def test_count_neighbors_matches_oracle(case, rng):
    tree, queries, p, oracle, radii = case
    query_tree = KDTree(queries, boxsize=tree.boxsize)
    query_weights, row_weights = rng.normal(size=query_tree.n), rng.normal(size=tree.n)
    for edges in (radii[:2], radii, np.sort([-1, *radii, *rng.random(50), math.inf])):
        is_match = oracle.distances <= edges[:, None, None]
        counts = is_match.sum(axis=(1, 2))
        assert_array_equal(query_tree.count_neighbors(tree, edges[::-1], p), counts[::-1])
        assert_array_equal(
            query_tree.count_neighbors(tree, edges, p, cumulative=False), np.diff(counts, prepend=0)
        )
        for weights, pair_weights in [
            ((query_weights, row_weights), np.outer(query_weights, row_weights)),
            ((query_weights, None), query_weights[:, None]),
            ((None, row_weights), row_weights),
        ]:
            expected = (is_match * pair_weights).sum(axis=(1, 2))
            assert_allclose(query_tree.count_neighbors(tree, edges, p, weights), expected, atol=1e-9)


def test_query_pairs_matches_radius_queries(case):
    tree, _, p, _, radii = case
    for r in radii[:3]:
        balls = tree.query_ball_point(tree.data, r, p)
        expected = [(i, j) for i, ball in enumerate(balls) for j in ball if i < j]
        assert tree.query_pairs(r, p) == set(expected)
        assert_array_equal(tree.query_pairs(r, p, output_type="ndarray"), np.reshape(expected, (-1, 2)))


def test_radius_queries_grow_full_buffers(rng):
    data = rng.random((70_000, 1))
    tree, queries, radii = KDTree(data), np.array([[0.5], [0.1], [0.9], [0.3]]), np.array([1, 0, 0.2, 0.6])
    axis_distances = np.abs(queries - data.T)
    expected = [np.flatnonzero(row).tolist() for row in axis_distances <= radii[:, None]]
    assert tree.query_ball_point(queries, radii, workers=2).tolist() == expected
    assert tree.query_ball_point(queries[0], 1.0) == expected[0]
    assert_array_equal(
        tree.within(queries, radii, p=1).distances, axis_distances[axis_distances <= radii[:, None]]
    )
    sorted_values = np.sort(data[:, 0])
    pairs = tree.query_pairs(1e-5, p=1, output_type="ndarray")
    assert len(pairs) == sum(
        np.count_nonzero(sorted_values[shift:] - sorted_values[:-shift] <= 1e-5) for shift in range(1, 20)
    )
    assert (np.abs(np.diff(data[pairs, 0])) <= 1e-5).all() and (pairs[:, 0] < pairs[:, 1]).all()


def test_container_block_size_does_not_affect_results(rng, monkeypatch):
    tree = KDTree(rng.random((100, 2)))

    def run_queries():
        matrix = tree.sparse_distance_matrix(tree, 0.3, output_type="dict")
        return tree.query_ball_tree(tree, 0.3), tree.query_pairs(0.3), matrix

    expected = run_queries()
    monkeypatch.setattr("provenn.neighbors.queries.containers._BLOCK_SIZE", 7)
    assert run_queries() == expected


def test_sort_chunk_handles_keys_wider_than_64_bits():
    chunk = radius_driver._MatchChunk(
        np.arange(2), np.array([2, 2]), np.array([5, 3, 9, 1]), np.array([0.5, 0.3, 0.9, 0.1])
    )
    for row_bits in (4, 30, 60):
        sorted_chunk = radius_driver._sort_chunk(chunk, row_bits, with_keys=True)
        assert (sorted_chunk.rows.tolist(), sorted_chunk.keys.tolist()) == (
            [3, 5, 1, 9],
            [0.3, 0.5, 0.1, 0.9],
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("p", "boxsize"), [(2, None), (3, 1.0)])
def test_interpreted_radius_kernels_match_compiled_kernels(rng, dtype, p, boxsize):
    tree = KDTree((rng.integers(10, size=(40, 2)) / 10).astype(dtype), boxsize=boxsize)
    query_tree = KDTree(tree.data[:2], boxsize=boxsize)

    def run_queries():
        return (
            [array.tolist() for array in tree.within(query_tree.data, 0.3, p)],
            query_tree.query_pairs(0.6, p),
            query_tree.count_neighbors(tree, 0.6, p),
            query_tree.count_neighbors(tree, [0.1, 0.3, 0.6, 0.9], p).tolist(),
            query_tree.count_neighbors(tree, 0.6, p, (None, np.arange(40) / 7)),
        )

    compiled_results = run_queries()
    with debug.at_level(2):
        assert run_queries() == compiled_results
