"""The matrix-product filter gives the tree's keys and rows, bit for bit."""

import math
import pickle

import numpy as np
import pytest

from provenn.neighbors.brute_force.error_bound import (
    SUPPORTED_ORDERS,
    compute_score_limit,
    compute_score_offset,
)
from provenn.neighbors.brute_force.filter import ProductFilter
from provenn.neighbors.index import Index
from tests.support.oracle import BruteForce, compute_keys


def generate_sphere_points(rng, shape):
    """Return rows whose distances from the queries near 0 differ by far less than float32's resolution."""
    points = rng.standard_normal(shape)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[-20:] *= 1e-9
    return points


DISTRIBUTIONS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "ties": lambda rng, shape: rng.integers(2, size=shape).astype(float),
    "equal": lambda rng, shape: np.full(shape, 0.1),
    "offset": lambda rng, shape: 1.7e9 + rng.integers(9, size=shape),
    "far clusters": lambda rng, shape: 1e3 * rng.integers(3, size=(shape[0], 1)) + 1e-2 * rng.random(shape),
    "sphere": generate_sphere_points,
    "every magnitude": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-300, 300, (shape[0], 1))
    ),
    "float32's range": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-45, 40, (shape[0], 1))
    ),
    "underflow": lambda rng, shape: rng.random(shape) * 1e-161,
    "overflow": lambda rng, shape: rng.uniform(-1, 1, shape) * 1.7e308,
    "sorted": lambda rng, shape: np.sort(rng.random(shape), axis=0),
}


def generate_points(distribution, n, m):
    points = DISTRIBUTIONS[distribution](np.random.default_rng(n + m), (n + 20, m))
    return points[:n].copy(), np.vstack([points[n:], points[:3]])


@pytest.mark.parametrize("p", SUPPORTED_ORDERS)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("n", "m", "k"), [(1, 7, 1), (65, 16, 65), (300, 9, 3), (200, 300, 5), (2500, 6, 40)]
)
def test_nearest_keys_match_oracle(distribution, n, m, k, p):
    data, queries = generate_points(distribution, n, m)
    actual = ProductFilter(data, p).find_nearest_keys(queries, k, math.inf, thread_count=2)
    np.testing.assert_equal(actual, BruteForce(data, queries, p).find_nearest_keys(k))


@pytest.mark.parametrize("p", SUPPORTED_ORDERS)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_key_as_limit_includes_row(distribution, p):
    data, queries = generate_points(distribution, 700, 20)
    keys = compute_keys(data, queries, p)
    limits = keys[:, 5].copy()
    starts, rows, actual_keys = ProductFilter(data, p).find_keys_within(queries, limits, thread_count=2)
    is_match = keys <= limits[:, None]
    np.testing.assert_equal(
        (np.diff(starts), rows, actual_keys), (is_match.sum(1), is_match.nonzero()[1], keys[is_match])
    )


@pytest.mark.parametrize("p", SUPPORTED_ORDERS)
def test_float32_rounding_reorders_distant_clusters(p):
    data, queries = generate_points("far clusters", 300, 9)
    float32_result = BruteForce(data.astype(np.float32), queries.astype(np.float32), p).find_nearest_keys(30)
    assert (float32_result[1] != BruteForce(data, queries, p).find_nearest_keys(30)[1]).any()


@pytest.mark.parametrize("m", [6, 64, 1000])
def test_error_bound_covers_correlated_rounding(m):
    rng = np.random.default_rng(m)
    for _ in range(50):
        x, q = np.full(m, rng.uniform(1, 2)), np.full(m, rng.uniform(1, 2))
        y, z = x.astype(np.float32), q.astype(np.float32)
        offset = np.float32(compute_score_offset((y.astype(float) ** 2).sum(), m, 2.0))
        score = np.append(-2 * y * z, offset).cumsum(dtype=np.float32)[-1]
        assert float(score) <= compute_score_limit(
            ((x - q) ** 2).sum(), (z.astype(float) ** 2).sum(), 1.0, m, 2.0
        )


def test_filter_eliminates_most_rows_despite_outlier():
    data, queries = generate_points("uniform", 5000, 32)
    data[0] = 1e200
    product_filter = ProductFilter(data + 1e6)
    product_filter.find_nearest_keys(queries + 1e6, 3, math.inf, 1)
    assert product_filter.computed_key_count < 100 * len(queries)


def test_limit_pads_missing_neighbors():
    data, queries = generate_points("ties", 3000, 16)
    keys, rows = BruteForce(data, queries).find_nearest_keys(30)
    rows[keys > 2], keys[keys > 2] = len(data), math.inf
    np.testing.assert_equal(Index(data).find_nearest_keys(queries, 30, limit=2.0), (keys, rows))


@pytest.mark.parametrize(
    ("distribution", "m", "is_tree_expected"),
    [
        ("uniform", 32, False),
        ("uniform", 12, False),
        ("plane", 32, True),
        ("plane", 12, True),
        ("equal", 32, True),
    ],
)
def test_selector_chooses_cheaper_algorithm(distribution, m, is_tree_expected, monkeypatch):
    rng = np.random.default_rng(0)
    data, queries = rng.random((20_000, m)), rng.random((2000, m))
    if distribution == "plane":
        data, queries = data[:, :2] @ data[:2], queries[:, :2] @ data[:2]
    if distribution == "equal":
        data[:] = 0.5
    filtered_batch_sizes, original = [], ProductFilter.find_nearest_keys
    monkeypatch.setattr(
        ProductFilter,
        "find_nearest_keys",
        lambda self, batch, *arguments: (
            filtered_batch_sizes.append(len(batch)) or original(self, batch, *arguments)
        ),
    )
    keys, rows = Index(data).find_nearest_keys(queries, 3)
    assert (len(queries) not in filtered_batch_sizes) == is_tree_expected
    np.testing.assert_equal((keys[:9], rows[:9]), BruteForce(data, queries[:9]).find_nearest_keys(3))


def test_index_without_tree_copies_data_and_pickles():
    data, queries = generate_points("uniform", 100, 20)
    index, expected = Index(data), BruteForce(data, queries).find_nearest_keys(2)
    data[:] = 0
    np.testing.assert_equal(pickle.loads(pickle.dumps(index)).find_nearest_keys(queries, 2), expected)
    assert index.find_nearest_keys(queries[:0], 2)[1].shape == (0, 2)
    assert not index.has_tree
