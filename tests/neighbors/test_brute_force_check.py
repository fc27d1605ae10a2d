"""PROVENN_DEBUG=1 accepts correct results, and detects a planted bug in each public method."""

import math

import numpy as np
import pytest

from provenn import KDTree, debug
from provenn.neighbors import kdtree
from provenn.neighbors.index import Index
from provenn.neighbors.queries import nearest, radius_driver

DATA = np.random.default_rng(2).integers(20, size=(120, 2)) / 20

CALLS = {
    "query": lambda tree, r, p: tree.query(tree.data, 4, p=p),
    "query with a bound": lambda tree, r, p: tree.query(tree.data, 40, p=p, distance_upper_bound=r),
    "query of one point": lambda tree, r, p: tree.query(tree.data[0], 4, p=p),
    "within": lambda tree, r, p: tree.within(tree.data, r, p),
    "query_ball_point": lambda tree, r, p: tree.query_ball_point(tree.data, r, p),
    "query_ball_point of one point": lambda tree, r, p: tree.query_ball_point(tree.data[0], r, p),
    "return_length": lambda tree, r, p: tree.query_ball_point(tree.data, r, p, return_length=True),
    "query_ball_tree": lambda tree, r, p: tree.query_ball_tree(tree, r, p),
    "query_pairs": lambda tree, r, p: tree.query_pairs(r, p),
    "count_neighbors": lambda tree, r, p: tree.count_neighbors(tree, r, p),
    "weighted bins": lambda tree, r, p: tree.count_neighbors(
        tree, [0, r / 3, r / 2, r], p, DATA[:, 0] - 0.3, False
    ),
    "sparse_distance_matrix": lambda tree, r, p: tree.sparse_distance_matrix(tree, r, p),
}


@pytest.fixture(autouse=True)
def debug_level():
    with debug.at_level(1):
        yield


@pytest.mark.parametrize(
    ("scale", "p", "boxsize"),
    [(1, 2, None), (1, 3, [1, 0]), (1, math.inf, 1), (1e-200, 2, None), (1e9, 50, None)],
)
def test_check_accepts_correct_results(scale, p, boxsize):
    tree = KDTree(DATA * scale, boxsize=boxsize)
    for call in CALLS.values():
        assert call(tree, 0.2 * scale, p) is not None


@pytest.mark.parametrize("name", CALLS)
def test_check_detects_missing_points(name):
    tree = KDTree(DATA)
    index = tree._kd_index
    assert np.array_equal(tree.data, index.points)  # caches both before the tree is corrupted
    index.tree.points[:, np.flatnonzero(tree.indices == 0)] += 9
    with pytest.raises(debug.TheoremViolation):
        CALLS[name](tree, 0.2, 2)


def test_check_detects_wrong_distances(monkeypatch):
    monkeypatch.setattr(nearest, "convert_keys_to_distances", lambda keys, p: keys)
    with pytest.raises(debug.TheoremViolation, match="k smallest"):
        KDTree(DATA).query([0.33, 0.33])


def test_check_detects_unsorted_rows(monkeypatch):
    monkeypatch.setattr(radius_driver, "_sort_chunk", lambda chunk, *_: chunk)
    with pytest.raises(debug.TheoremViolation, match="within its radius"):
        KDTree(DATA).query_ball_point(DATA, 0.5)


def test_check_detects_permuted_data(monkeypatch):
    monkeypatch.setattr(kdtree, "Index", lambda points, **options: Index(points[::-1], **options))
    with pytest.raises(debug.TheoremViolation, match="each row"):
        KDTree(DATA)
