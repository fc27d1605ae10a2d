"""The kernels reproduce 32 Coq results. Only keys are compared where Coq's theorems do not order ties."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from icontract import ViolationError

from provenn.errors import InputError
from provenn.kernels.distance.minkowski import clamp_coordinate
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.quickselect import quickselect
from provenn.neighbors.index import Index

VECTORS = json.loads(Path(__file__).with_name("coq_vectors.json").read_text())


@pytest.mark.parametrize("case", VECTORS["knn"], ids=lambda case: case["name"])
def test_knn_search_matches_coq(case):
    def find_nearest_keys(leaf_size):
        index = Index(np.reshape(case["data"], (-1, case["k"])), leaf_size)
        keys, rows = index.find_nearest_keys([case["query"]], case["K"], p=1)
        return keys[rows < index.n].tolist()

    if case["K"] == 0 or not case["data"] or len(case["query"]) != case["k"]:
        with pytest.raises(InputError):
            find_nearest_keys(1)
    else:
        assert find_nearest_keys(1) == find_nearest_keys(32) == sorted(case["distances"])


@pytest.mark.parametrize("case", VECTORS["quick_select"])
def test_quickselect_matches_coq(case):
    keys, rank = [float(key) for key in case["list"]], case["k"]
    arguments = keys, list(range(len(keys))), 0, len(keys), rank
    if case["result"] is None:
        with pytest.raises(ViolationError):
            quickselect(*arguments)
    else:
        quickselect(*arguments)
        left_keys, pivot, right_keys = case["result"]
        assert (sorted(keys[:rank]), keys[rank], sorted(keys[rank + 1 :])) == (
            sorted(left_keys),
            pivot,
            sorted(right_keys),
        )


@pytest.mark.parametrize("case", VECTORS["insert_bounded"])
def test_bounded_insert_matches_coq(case):
    k = case["K"]
    keys, rows, entry_count = [math.inf] * k, [99] * k, 0
    if k == 0:
        with pytest.raises(ViolationError):
            insert_bounded(keys, rows, entry_count, 1.0, 0)
    else:
        for key, row in [*case["queue"], case["element"]]:
            entry_count = insert_bounded(keys, rows, entry_count, float(key), row)
        # One Coq queue initially exceeds its bound and keeps that length. A fixed-size queue cannot.
        assert keys[:entry_count] == sorted(key for key, _ in case["result"])[:k]


@pytest.mark.parametrize("case", VECTORS["closest_edge_point"])
def test_closest_point_matches_coq(case):
    box_upper = [math.inf if high is None else high for high in case["maxs"]]
    closest_point = list(map(clamp_coordinate, case["point"], case["mins"], box_upper, strict=True))
    if case["mins"][0] > box_upper[0]:  # an empty box has no closest point, so both corners are accepted
        assert closest_point in (case["result"], box_upper)
    else:
        assert closest_point == case["result"]
