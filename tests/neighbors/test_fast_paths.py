"""Small batches and plain float arrays take fast paths, which must match the general path."""

import math

import numpy as np
import pytest

from provenn import KDTree, KNeighborsClassifier
from provenn.errors import InputError


@pytest.mark.parametrize("scale", [1.0, 1e-200, 1e200])
@pytest.mark.parametrize("boxsize", [None, 4.0])
@pytest.mark.parametrize("m", [1, 3, 7])
def test_small_batch_matches_large_batch(m, boxsize, scale):
    rng = np.random.default_rng(m)
    data, queries = rng.integers(4, size=(200, m)) * scale, rng.integers(8, size=(100, m)) / 2 * scale
    queries[40] += 5 * scale  # outside the box
    tree = KDTree(data, boxsize=boxsize and boxsize * scale)
    for k, p, bound in [(1, 2, math.inf), (5, 2, math.inf), (1, 1, scale), (9, 3, 1.5 * scale)]:
        expected = tree.query(queries, k, p=p, distance_upper_bound=bound)
        for query_count in (1, 2, 2, 2, 4, 30, 30, 64, 65):
            start = rng.integers(30)
            query_slice = slice(start, start + query_count)
            actual = tree.query(np.asfortranarray(queries[query_slice]), k, p=p, distance_upper_bound=bound)
            for actual_array, expected_array in zip(actual, expected, strict=True):
                np.testing.assert_array_equal(actual_array, expected_array[query_slice], strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("m", [2, 40])
@pytest.mark.parametrize(("value", "message"), [(math.nan, "NaN"), (-math.inf, "infinity")])
def test_nonfinite_value_error_names_index(m, dtype, value, message):
    data = np.ones((3000, m), dtype)
    tree = KDTree(data)
    data[-1, 1] = value
    with pytest.raises(InputError, match=r"data\[2999, 1\]"):
        KDTree(data)
    with pytest.raises(InputError, match=r"x\[2, 1\]"):
        tree.query(data[-3:])
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        KNeighborsClassifier().fit(data, np.arange(3000) % 2)
