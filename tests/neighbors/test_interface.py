"""The result shapes, types, errors and pickling of `KDTree`."""

import copy
import gc
import math
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

from provenn import KDTree, cKDTree
from provenn.errors import InputError
from tests.support.cli import start_python, wait_for_exit

DATA = np.random.default_rng(1).random((50, 2))
POINT = np.array([0.5, 0.5])

CALLS = {
    "one point": lambda tree: tree.query(POINT),
    "one point, k=3": lambda tree: tree.query([1, 0], 3),
    "one point in a batch": lambda tree: tree.query(POINT[None]),
    "one point in a batch, k=3": lambda tree: tree.query(POINT[None], 3),
    "one point, p=1": lambda tree: tree.query((0.5, 0.5), 1, 0, 1),
    "k as a NumPy integer": lambda tree: tree.query(POINT, np.int64(1)),
    "one rank": lambda tree: tree.query(POINT, [2]),
    "stacked points": lambda tree: tree.query(DATA.reshape(5, 10, 2), [3, 1]),
    "one ball": lambda tree: tree.query_ball_point(POINT, 0.2, return_sorted=True),
    "one ball in a batch": lambda tree: tree.query_ball_point(POINT[None], 0.2),
    "stacked balls": lambda tree: tree.query_ball_point(DATA.reshape(5, 10, 2), np.arange(10) / 50),
    "one length": lambda tree: tree.query_ball_point(POINT, 0.2, return_length=True),
    "a few lengths": lambda tree: tree.query_ball_point(DATA[:3], 0.2, return_length=True),
    "lengths": lambda tree: tree.query_ball_point(DATA, 0.2, return_length=True),
    "pairs": lambda tree: tree.query_pairs(0.1),
    "one count": lambda tree: tree.count_neighbors(tree, 0.1),
    "counts": lambda tree: tree.count_neighbors(tree, [0.1, 0.1, 0.3], cumulative=False),
    "weighted count": lambda tree: tree.count_neighbors(tree, 0.1, weights=DATA[:, 0]),
    "weighted counts": lambda tree: tree.count_neighbors(tree, [0.2, 0.1], weights=(DATA[:, 0], None)),
    "dok": lambda tree: tree.sparse_distance_matrix(tree, 0.1),
    "coo": lambda tree: tree.sparse_distance_matrix(tree, 0.1, output_type="coo_matrix"),
    "attributes": lambda tree: (
        tree.n,
        tree.m,
        tree.leafsize,
        tree.mins,
        tree.maxes,
        tree.data,
        tree.boxsize,
        np.sort(tree.indices),
    ),
}


def assert_equivalent(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(actual, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_equivalent(*pair)
    elif scipy.sparse.issparse(actual):
        assert actual.nnz == expected.nnz
        assert_equivalent(actual.toarray(), expected.toarray())
    elif np.asarray(actual).dtype.kind == "f":
        assert_allclose(actual, expected, rtol=1e-12, strict=True)
    else:
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("boxsize", [None, 1.0])
@pytest.mark.parametrize("tree_type", [KDTree, cKDTree])
def test_result_types_and_shapes_match_scipy(name, boxsize, tree_type):
    scipy_tree = getattr(scipy.spatial, tree_type.__name__)(DATA, boxsize=boxsize)
    assert_equivalent(CALLS[name](tree_type(DATA, boxsize=boxsize)), CALLS[name](scipy_tree))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: KDTree([1.0, 2.0]), r"shape \(n, m\)"),
        (lambda tree: KDTree(np.empty((3, 0))), r"shape \(n, m\)"),
        (lambda tree: KDTree([[1.0], [1.0, 2.0]]), "rectangular"),
        (lambda tree: KDTree([["1", "2"]]), "numeric"),
        (lambda tree: KDTree([[1j]]), "complex"),
        (lambda tree: KDTree(np.ma.array([[1.0]], mask=True)), "masked"),
        (lambda tree: KDTree(scipy.sparse.eye(2)), "dense"),
        (lambda tree: KDTree(np.array([["NaT"]], "datetime64[s]")), "finite"),
        (lambda tree: KDTree(DATA, leafsize=0), "leafsize"),
        *[
            (lambda tree, boxsize=boxsize: KDTree(DATA, boxsize=boxsize), "boxsize")
            for boxsize in (-1, math.inf, math.nan, [1, 1, 1])
        ],
        *[(lambda tree, x=x: tree.query(x), "length 2") for x in (0.5, [0.5], np.zeros(3), np.zeros((2, 3)))],
        *[
            (lambda tree, k=k: tree.query(POINT, k), "k")
            for k in (0, -1, 1.5, [0], [], [[1]], None, "2", 2**63)
        ],
        *[
            (lambda tree, p=p: tree.query(POINT, p=p), "p")
            for p in (0.5, 0, -math.inf, math.nan, None, [1, 2])
        ],
        *[
            (lambda tree, workers=workers: tree.query(POINT, workers=workers), "workers")
            for workers in (0, -2, 1.5)
        ],
        (lambda tree: tree.query(POINT, eps=-1), "eps"),
        (lambda tree: tree.query(POINT, distance_upper_bound=math.nan), "distance_upper_bound"),
        (lambda tree: tree.query(np.array([1, 2], "datetime64[s]")), "datetime64"),
        *[(lambda tree, r=r: tree.query_ball_point(POINT, r), "r ") for r in (math.nan, None, "1", [1, 2])],
        (lambda tree: tree.query_ball_point(POINT, 1, p=math.nan), "p"),
        (lambda tree: tree.query_pairs(math.nan), "NaN"),
        (lambda tree: tree.query_pairs(1, output_type="list"), "output_type"),
        (lambda tree: tree.query_ball_tree(KDTree([[1.0]]), 1), "dimensionality"),
        (lambda tree: tree.query_ball_tree(scipy.spatial.KDTree(DATA), 1), "must be a provenn.KDTree"),
        (lambda tree: tree.count_neighbors(tree, [[1]]), "one-dimensional"),
        (lambda tree: tree.count_neighbors(tree, [1, math.nan]), "NaN"),
        (lambda tree: tree.count_neighbors(tree, [2, 1], cumulative=False), "non-decreasing"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=np.ones(49)), "50 weights"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=np.full(50, math.inf)), "finite"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=(None,)), "each tree"),
        (lambda tree: tree.count_neighbors(KDTree(DATA), 1, weights=np.ones(50)), "as a pair"),
        (lambda tree: tree.sparse_distance_matrix(tree, 1, output_type="csr"), "output_type"),
    ],
)
def test_invalid_argument_error_names_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(KDTree(DATA))


def test_query_result_is_not_overwritten():
    tree = KDTree(DATA)
    first_result = tree.query(DATA[0], 3)
    expected = copy.deepcopy(first_result)
    tree.query(DATA[1], 3)
    assert_array_equal(first_result, expected)


@pytest.mark.parametrize("data", [DATA, DATA[:0], DATA.repeat(10, axis=1)])
@pytest.mark.parametrize("boxsize", [None, 1.0])
def test_pickle_preserves_results_and_attributes(data, boxsize):
    tree = cKDTree(data, 7, boxsize=boxsize)
    tree.note = "user attribute"
    queries = np.full((3, tree.m), 0.9)
    expected = tree.query(queries, 3)
    tree.query_ball_point(queries[0], 0.1)
    for restored_tree in (pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree), copy.copy(tree)):
        assert (type(restored_tree), restored_tree.leafsize, restored_tree.note) == (
            cKDTree,
            7,
            "user attribute",
        )
        assert_array_equal(restored_tree.query(queries, 3), expected)


def test_pickle_accepts_format_1_and_rejects_later_formats():
    state = {
        "format": 1,
        "data": np.array([[0.5], [0.875]]),
        "boxsize": [1.0],
        "attributes": {"leafsize": 10},
    }
    tree = KDTree.__new__(KDTree)
    tree.__setstate__(state)
    assert tree.query([0.0]) == (0.125, 1)
    with pytest.raises(InputError, match="format 2"):
        tree.__setstate__(state | {"format": 2})


@pytest.mark.parametrize("n", [2**16, 2**16 + 1, 100_000])
def test_tree_memory_is_at_most_150_percent_of_data(rng, n):
    data = rng.random((n, 3))
    KDTree(data[:100]).query(data[:10], 2)
    tracemalloc.start()
    tree = KDTree(data)
    tree.query(data[:10], 2)
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert data.nbytes < allocated_bytes <= 1.5 * data.nbytes


@pytest.mark.parametrize("is_enabled", [True, False])
def test_query_restores_garbage_collector_state(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        KDTree(DATA).query_ball_point(DATA, 0.1)
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_query_does_not_import_optional_libraries():
    script = (
        "import sys, provenn; provenn.KDTree([[0.0]]).query([1.0]);"
        "assert not {'z3', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    completed = wait_for_exit(start_python("-c", script))
    assert completed.returncode == 0, completed.stderr


@pytest.mark.parametrize("output_type", ["dok_matrix", "dok_array"])
def test_dok_result_supports_indexing(output_type):
    tree = KDTree([[0.0], [0.5], [3.0]])
    matrix = tree.sparse_distance_matrix(tree, 1, output_type=output_type)
    assert (matrix[0, 1], matrix[0, 2]) == (0.5, 0)
