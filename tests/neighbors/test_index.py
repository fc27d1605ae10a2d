"""`Index` against the brute-force oracle, and its validation of kernel preconditions."""

import math
import pickle

import numpy as np
import pytest

from provenn import debug
from provenn._core.interrupts import run_interruptibly
from provenn._core.parallel import threads
from provenn.compiler import compile_lazily
from provenn.errors import InputError
from provenn.kernels.kdtree.batch import Batch, search_batch
from provenn.kernels.kdtree.search import Scratch
from provenn.neighbors.index import Index
from provenn.neighbors.index.workspace import Workspace
from provenn.neighbors.queries.single_query import SingleQueryPath
from tests.support.oracle import BruteForce

ORDERS = [1.0, 2.0, 2.0, 3.0, math.inf]


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual[1], expected[1])
    assert actual[0].tobytes() == expected[0].tobytes()


def generate_points(rng, point_count, m, distribution):
    if distribution == "ties":
        return rng.integers(0, 4, (point_count, m)).astype(float)
    if distribution == "extremes":
        return rng.choice(
            [0.0, -0.0, 5e-324, 1e-160, 1.0, 1 + 2e-16, -1e154, 1.7e308, -1.7e308], (point_count, m)
        )
    return rng.lognormal(sigma=3.0, size=(point_count, m)) + (1e9 if distribution == "offset" else 0.0)


@pytest.mark.parametrize("distribution", ["ties", "extremes", "skewed", "offset"])
def test_nearest_keys_match_oracle(distribution):
    rng = np.random.default_rng(0)
    for _ in range(80):
        n, m, k = (
            rng.integers(1, rng.choice([8, 100, 3000])),
            rng.integers(1, 7),
            rng.integers(1, rng.choice([2, 20, 300])),
        )
        data, queries, p = (
            generate_points(rng, n, m, distribution),
            generate_points(rng, 30, m, distribution),
            rng.choice(ORDERS),
        )
        periods = rng.choice([4.0, 5.5, math.inf], m) if rng.random() < 0.25 else None
        limit = rng.choice([math.inf, math.inf, -1.0, 0.0, 2.0])
        index = Index(data, rng.choice([1, 3, 32, 100]), periods)
        actual = index.find_nearest_keys(queries, k, p, limit, workers=int(rng.integers(1, 3)))
        assert_identical(actual, BruteForce(data, queries, p, periods).find_nearest_keys(k, limit))


def test_single_query_path_handles_changing_options():
    rng = np.random.default_rng(1)
    data, queries = generate_points(rng, 500, 3, "ties"), generate_points(rng, 12, 3, "ties")
    path, neighbor_counts = SingleQueryPath(Index(data)), [1, 1, 1, 5, 1, 5, 5, 5, 200, 1, 1, 1]
    results = [
        path._search_nearest(query, k, 2.0, math.inf)
        for query, k in zip(queries, neighbor_counts, strict=True)
    ]
    for query, k, result in zip(queries, neighbor_counts, results, strict=True):
        assert_identical(result, [array[0] for array in BruteForce(data, [query]).find_nearest_keys(k)])


def test_chunked_threaded_search_covers_every_query(monkeypatch):
    monkeypatch.setattr(threads, "MAX_CHUNK_SIZE", 700)
    monkeypatch.setattr(threads, "MAX_SLICE_OPERATIONS", 1000)
    rng = np.random.default_rng(2)
    data, queries = rng.random((300, 2)), rng.random((5000, 2))
    for workers in (1, 3):
        assert_identical(
            Index(data).find_nearest_keys(queries, 3, workers=workers),
            BruteForce(data, queries).find_nearest_keys(3),
        )


@pytest.mark.parametrize("stack_capacity", [1, 40, 224])
def test_hints_and_stack_capacity_do_not_affect_results(stack_capacity):
    rng = np.random.default_rng(3)
    data, queries = generate_points(rng, 5000, 2, "skewed"), generate_points(rng, 50, 2, "skewed")
    index = Index(data, leaf_size=2)
    index.tree.split_dimensions[:] = rng.integers(-9, 9, len(index.tree.split_dimensions))
    order, _ = index.locate_queries(queries)
    assert sorted(order) == list(range(50))
    query_leaves = rng.integers(-9, 9000, 50, np.int32)
    batch, (keys, rows, scratch) = (
        Batch(queries, query_leaves, np.empty((50, 1)), np.empty((50, 1), int)),
        Workspace(1).arrays,
    )
    scratch = Scratch(
        scratch.key_buffer, np.zeros(stack_capacity, int), scratch.candidates, scratch.sort_workspace
    )
    compile_lazily(search_batch, unaliased=True)(
        index.tree, batch, order, index.create_metric(2), math.inf, keys, rows, scratch
    )
    assert_identical((batch.keys, batch.rows), BruteForce(data, queries).find_nearest_keys(1))


@pytest.mark.parametrize("n", [1, 2, 33, 1000, 4097])
def test_build_splits_at_medians(n):
    tree = Index(generate_points(np.random.default_rng(n), n, 3, "ties"), leaf_size=4).tree
    for node in range(1, len(tree.split_dimensions)):
        assert (
            tree.box_upper[tree.split_dimensions[node], 2 * node]
            <= tree.box_lower[tree.split_dimensions[node], 2 * node + 1]
        )
    assert np.ptp((tree.stops - tree.starts)[len(tree.split_dimensions) :]) <= 1


@pytest.mark.parametrize("n", [16_385, 100_000, 131_072, 131_073])
def test_index_size_is_at_most_150_percent_of_3d_data(n):
    data = np.random.default_rng(0).random((n, 3))
    assert Index(data).nbytes <= 1.5 * data.nbytes


@pytest.mark.parametrize(
    ("dtype", "p"),
    [("float64", 2.0), ("float64", 2.5), ("float32", 1.0), ("int64", math.inf), ("uint8", 2.0)],
)
def test_interpreted_kernels_match_compiled_kernels(dtype, p):
    rng = np.random.default_rng(4)
    data, queries = ((rng.random((point_count, 3)) * 9).astype(dtype) for point_count in (48, 2))
    results = []
    for level in (0, 2):
        with debug.at_level(level):
            index = Index(data, 12, periods=[9.0] * 3 if p == 2.5 else None)
            results.append(
                [array.tobytes() for array in (*index.tree, *index.find_nearest_keys(queries, 2, p))]
            )
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: Index([[0.0, math.nan]]),
        lambda: Index([[math.inf]]),
        lambda: Index(np.empty((0, 2))),
        lambda: Index(np.empty((2, 0))),
        lambda: Index([1.0, 2.0]),
        lambda: Index([[1.0]], leaf_size=0),
        lambda: Index([[1.0]], periods=[0.0]),
        lambda: Index([[1.0]], periods=[1.0, 1.0]),
        lambda: Index([[1.0]]).find_nearest_keys([[math.nan]], 1),
        lambda: Index([[1.0]]).find_nearest_keys([[1.0, 2.0]], 1),
        lambda: Index([[1.0]]).find_nearest_keys([[1.0]], 0),
        lambda: Index([[1.0]]).find_nearest_keys([[1.0]], 1, p=0.5),
        lambda: Index([[1.0]]).find_nearest_keys([[1.0]], 1, p=math.nan),
        lambda: Index([[1.0]]).find_nearest_keys([[1.0]], 1, limit=math.nan),
    ],
)
def test_index_rejects_precondition_violations(call):
    with pytest.raises(InputError):
        call()


def test_index_pickle_validates_format():
    index = Index([[0.0], [3.5], [1.0]], periods=[4.0])
    assert pickle.loads(pickle.dumps(index)).find_nearest_keys([[0.0]], 3)[1].tolist() == [[0, 1, 2]]
    with pytest.raises(InputError, match="format 99"):
        index.__setstate__(index.__getstate__() | {"format": 99})


@pytest.mark.parametrize("value_count", [1, 2, 5])
def test_build_groups_duplicate_points(value_count):
    rng = np.random.default_rng(value_count)
    data, queries = (
        rng.integers(value_count, size=(20_000, 2)).astype(float),
        rng.random((60, 2)) * value_count,
    )
    index = Index(data)
    for k in (1, 10, 70):
        assert_identical(index.find_nearest_keys(queries, k), BruteForce(data, queries).find_nearest_keys(k))
    leaves = slice(len(index.tree.split_dimensions), len(index.tree.starts))
    is_mixed = (index.tree.box_lower[:, leaves] != index.tree.box_upper[:, leaves]).any(axis=0)
    assert is_mixed.sum() <= 3 * (value_count**2 - 1)


def test_worker_thread_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        run_interruptibly(lambda: 1 / 0)
