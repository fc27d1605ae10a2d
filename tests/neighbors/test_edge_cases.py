"""Classes of input on which other libraries have crashed or returned wrong results."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import provenn
from provenn import KDTree
from provenn.errors import InputError
from provenn.neighbors.queries import radius_driver
from tests.support.oracle import BruteForce

ORDERS = [1, 1.5, 2, 3, 5, 15, math.inf]


def create_column(values, dtype=None):
    return np.array(values, dtype)[:, None]


def run_all_queries(tree, queries, r, p=2):
    """Return one result of each method of `tree`, without the distances."""
    query_tree = KDTree(queries)
    return [
        tree.query(queries, 4, p=p)[1].tolist(),
        tree.query(queries, 4, p=p, distance_upper_bound=r)[1].tolist(),
        [tree.query(query, 2, p=p)[1].tolist() for query in queries],
        tree.query_ball_point(queries, r, p).tolist(),
        [tree.query_ball_point(query, r, p) for query in queries],
        tree.query_ball_point(queries, r, p, return_length=True).tolist(),
        query_tree.query_ball_tree(tree, r, p),
        tree.query_pairs(r, p),
        query_tree.count_neighbors(tree, [0, r], p).tolist(),
        query_tree.count_neighbors(tree, r, p, (None, np.arange(tree.n))),
        sorted(query_tree.sparse_distance_matrix(tree, r, p, "dict")),
    ]


@pytest.mark.parametrize(
    ("offset", "dtype"), [(5e4, np.float32), (1.7e9, np.float64), (-(2.0**52), np.float64)]
)
@pytest.mark.parametrize("m", [1, 3, 20, 128])
@pytest.mark.parametrize("batch_size", [1, 3000])
def test_large_offset_does_not_affect_neighbors(offset, dtype, m, batch_size):
    data = np.full((300, m), offset, dtype)
    data[:, 0] += np.array([3, 1, *range(9, 307)], dtype)
    distances, rows = KDTree(data).query(np.full((batch_size, m), offset, dtype))
    assert set(rows) == {1} and set(distances) == {1.0}


def test_large_threaded_batch_is_exact():
    tree = KDTree(create_column([3, 1, 9], np.float32) + np.float32(5e4))
    assert set(tree.query(np.full((300_000, 1), 5e4, np.float32), workers=2)[1]) == {1}


@pytest.mark.parametrize("m", [2, 20, 100, 128, 300])
@pytest.mark.parametrize("p", [1, 2, 3, 40])
def test_self_distance_is_zero(rng, m, p):
    data = rng.random((60, m))
    distances, rows = KDTree(data).query(data, p=p)
    assert not distances.any() and rows.tolist() == list(range(60))


@pytest.mark.parametrize("m", [100, 128, 300])
def test_query_matches_oracle_with_many_columns(rng, m):
    data, queries = rng.random((60, m)), rng.random((5, m))
    assert_array_equal(KDTree(data).query(queries, 3), BruteForce(data, queries).find_nearest(3))


@pytest.mark.parametrize("query_count", [0, 1, 50_000])
def test_empty_tree_returns_missing_neighbors(query_count):
    tree, queries = KDTree(np.empty((0, 2))), np.zeros((query_count, 2))
    distances, rows = tree.query(queries, 2)
    assert distances.shape == (query_count, 2) and np.isinf(distances).all() and not rows.any()
    assert tree.query_ball_point(queries, 1).tolist() == [[]] * query_count
    assert KDTree(queries).query_ball_tree(tree, 1) == [[]] * query_count
    assert tree.query_ball_tree(KDTree(queries), 1) == []
    assert tree.query_pairs(1) == set()


def test_empty_batch_returns_empty_results():
    tree, no_queries = KDTree([[0.0, 1.0]]), np.empty((0, 2))
    assert [array.shape for array in tree.query(no_queries, 3)] == [(0, 3)] * 2
    assert (
        tree.query_ball_point(no_queries, 1).shape
        == tree.query_ball_point(no_queries, 1, return_length=True).shape
        == (0,)
    )


@pytest.mark.parametrize("grid_size", [5, 12])
def test_ties_break_by_row_for_all_options(rng, grid_size):
    data, queries = rng.integers(grid_size, size=(2000, 3)), rng.integers(grid_size, size=(300, 3))
    expected = ((queries[:, None] - data) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :5]
    for leafsize, workers, eps in [(1, 1, 0), (16, 2, 0.5), (1000, -1, 0)]:
        assert_array_equal(KDTree(data, leafsize).query(queries, 5, eps, workers=workers)[1], expected)
    padded_points = [np.pad(points, [(0, 0), (0, 30)]) for points in (data, queries)]
    assert_array_equal(KDTree(padded_points[0]).query(padded_points[1], 5)[1], expected)


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_tied_vote_selects_lowest_label(labels):
    assert provenn.KNeighborsClassifier(2).fit([[1], [9]], labels).predict([[0]]).tolist() == ["a"]


@pytest.mark.parametrize("p", [*ORDERS, 200])
@pytest.mark.parametrize(("scale", "boxsize"), [(1, None), (1, 1), (1e-200, None), (1e200, 1e200)])
def test_returned_distance_as_radius_includes_point(rng, p, scale, boxsize):
    tree, queries = KDTree(rng.random((500, 3)) * scale, boxsize=boxsize), rng.random((200, 3)) * scale
    distances, rows = tree.query(queries, 3, p=p)
    radii = distances[:, -1]
    assert tree.query_ball_point(queries, radii, p).tolist() == np.sort(rows).tolist()
    assert set(tree.query_ball_point(queries, np.nextafter(radii, 0), p, return_length=True)) == {2}
    for query, radius, row in zip(queries[:10], radii, rows[:, -1], strict=False):
        assert tree.query(query, 3, 0, p, radius)[1][-1] == tree.n
        assert tree.query(query, 3, 0, p, np.nextafter(radius, math.inf))[1][-1] == row


@pytest.mark.parametrize("p", [*ORDERS, 7, 200])
def test_integer_axis_distance_is_exact(p):
    tree = KDTree(create_column(range(200)))
    # Below p = 2, two adjacent floats can have the same power.
    assert_allclose(tree.query([0], 200, p=p)[0], range(200), rtol=2**-52 if 1 < p < 2 else 0)
    assert tree.query_ball_point(np.zeros((200, 1)), range(200), p, return_length=True).tolist() == [
        *range(1, 201)
    ]


def test_radius_is_compared_with_stored_floats():
    values = [0, 0.1, 0.2, 3 * 0.1]
    assert Fraction(values[3]) - Fraction(values[2]) > Fraction(0.1)
    assert KDTree(create_column(values)).query_pairs(0.1) == {(0, 1), (1, 2)}


@pytest.mark.parametrize("p", [15, 100, 200, 5000, 1e17, 1e300])
@pytest.mark.parametrize("scale", [1, 1e-4])
def test_large_p_matches_rescaled_formula(rng, p, scale):
    assert KDTree(create_column([300, 100]) * scale).query([0], p=p) == (
        pytest.approx(100 * scale, rel=1e-15),
        1,
    )
    data, query = rng.uniform(0, 1000, (300, 2)) * scale, np.array([500, 500]) * scale
    axis_distances = np.sort(np.abs(data - query))
    expected = axis_distances[:, 1] * (1 + (axis_distances[:, 0] / axis_distances[:, 1]) ** p) ** (1 / p)
    tree = KDTree(data)
    distances, rows = tree.query(query, 20, p=p)
    assert_array_equal(rows, expected.argsort()[:20])
    assert_allclose(distances, expected[rows], rtol=1e-14)
    assert tree.query_ball_point(query, 200 * scale, p) == np.flatnonzero(expected <= 200 * scale).tolist()


@pytest.mark.parametrize("magnitude", [1e-320, 1e-200, 1e-160, 1e155, 1e200, 1e307])
def test_query_handles_square_overflow_and_underflow(magnitude):
    assert KDTree(create_column([3 * magnitude, magnitude])).query([0]) == (magnitude, 1)


@pytest.mark.parametrize("exponent", [-1000, -530, -480, 500, 515, 1000])
@pytest.mark.parametrize(("p", "m"), [(1, 2), (2, 2), (2, 20), (math.inf, 2)])
def test_power_of_two_scaling_preserves_results(rng, exponent, p, m):
    data, queries = rng.integers(10, size=(150, m)) / 10, rng.integers(10, size=(12, m)) / 10
    scale, r = 2.0**exponent, 0.2 * m**0.7
    plain_tree, scaled_tree = KDTree(data), KDTree(data * scale)
    assert run_all_queries(scaled_tree, queries * scale, r * scale, p) == run_all_queries(
        plain_tree, queries, r, p
    )
    assert_array_equal(
        scaled_tree.query(queries * scale, 4, p=p)[0], plain_tree.query(queries, 4, p=p)[0] * scale
    )


def test_tree_handles_mixed_magnitudes():
    values = [1e250, 3e-250, 1.0, 0.0, 1e-250, 1e200, 0.0]
    tree = KDTree(create_column(values))
    assert_array_equal(tree.query([0.0], 7), [sorted(values), [3, 6, 4, 1, 2, 5, 0]])
    assert tree.query_ball_point([0.0], 0) == [3, 6]
    assert tree.query_pairs(0) == {(3, 6)}
    assert tree.within([0.0], math.inf).distances.tolist() == values
    assert tree.sparse_distance_matrix(tree, 2.0)[3, 1] == 3e-250
    assert KDTree(create_column([2.0, 0.0])).query([1e-300]) == (1e-300, 1)


@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
def test_distance_overflow_raises_only_for_returned_distances(p):
    tree = KDTree(create_column([1.7e308, 1.6e308, -1.7e308]))
    assert tree.query([-1.7e308], p=p) == (0.0, 2)
    assert tree.query([-1.7e308], 2, p=p, distance_upper_bound=1e308)[1].tolist() == [2, 3]
    assert tree.query_ball_point([-1.7e308], math.inf, p) == [0, 1, 2]
    with pytest.raises(InputError, match="overflows float64"):
        tree.query([-1.7e308], 2, p=p)
    with pytest.raises(InputError, match="overflows float64"):
        tree.sparse_distance_matrix(tree, math.inf, p)


@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
def test_nonperiodic_column_overflow_is_handled(p):
    tree = KDTree([[0.5, 1.7e308]] * 40 + [[0.25, -1.7e308]], boxsize=[1, 0])
    query = [0.5, -1.7e308]
    assert tree.query(query, p=p) == (0.25, 40)
    assert tree.query_ball_point(query, 1, p) == [40]
    assert tree.count_neighbors(tree, [0.5, 1, 2, 3], p).tolist() == [1601] * 4


def test_absorbed_term_causes_tie():
    assert KDTree([[1e8, 1], [1e8, 0]]).query([0, 0], 2)[1].tolist() == [0, 1]


@pytest.mark.parametrize("invalid_value", [math.nan, math.inf, -math.inf, None])
@pytest.mark.parametrize("m", [1, 20])
def test_nonfinite_value_error_names_index(invalid_value, m):
    data = np.arange(40.0 * m).reshape(40, m).tolist()
    tree = KDTree(data)
    data[7][-1] = invalid_value
    with pytest.raises(InputError, match=rf"finite, but data\[7, {m - 1}\]"):
        KDTree(data)
    for x in (data, data[7], np.array(data[7])):
        for call in (tree.query, tree.query_ball_point, tree.within):
            with pytest.raises(InputError, match="must be finite"):
                call(x, 1)


def test_missing_neighbor_is_inf_and_n():
    tree = KDTree(create_column([1, 2]))
    assert_array_equal(tree.query([0], 3), [[1, 2, math.inf], [0, 1, 2]])
    assert_array_equal(tree.query([0], [10**9, 1]), [[math.inf, 1], [2, 0]])
    assert_array_equal(tree.query([1], 2, distance_upper_bound=0.5), [[0, math.inf], [0, 2]])
    for bound in (0, -1, -math.inf):
        assert tree.query([1], distance_upper_bound=bound) == (math.inf, 2)


def test_negative_radius_matches_no_points():
    tree = KDTree(create_column([0, 0, 1]))
    assert tree.query_ball_point([0], -1) == []
    assert tree.query_pairs(-1) == set()
    assert tree.count_neighbors(tree, -1) == 0


@pytest.mark.parametrize("distribution", ["equal", "two values", "rounded", "sorted", "grid"])
def test_query_handles_duplicate_and_sorted_rows(rng, distribution):
    data = {
        "equal": lambda: np.ones((200_000, 3)),
        "two values": lambda: np.repeat(rng.integers(2, size=(200_000, 1)), 3, axis=1),
        "rounded": lambda: rng.random((200_000, 3)).round(1),
        "sorted": lambda: np.sort(rng.random((200_000, 3)), axis=0),
        "grid": lambda: np.indices((58, 58, 58)).reshape(3, -1).T,
    }[distribution]()
    tree, queries = KDTree(data), np.array([data[0], data[-1], [0.33, 0.5, 0.9]])
    for query, rows in zip(queries, tree.query(queries, 3)[1], strict=True):
        assert_array_equal(rows, ((data - query) ** 2).sum(axis=1).argsort(kind="stable")[:3])


def test_count_neighbors_merges_duplicate_queries(monkeypatch):
    tree, batch_sizes, count_matches = KDTree(np.ones((200_000, 3))), [], radius_driver.count_matches
    monkeypatch.setattr(
        radius_driver,
        "count_matches",
        lambda *arguments: batch_sizes.append(len(arguments[1])) or count_matches(*arguments),
    )
    assert tree.count_neighbors(tree, 0) == 200_000**2
    assert batch_sizes == [1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("period", [1.0, 0.1, 360.0])
def test_points_rounded_onto_box_edge_are_wrapped(dtype, period):
    data = create_column([-1e-17 * period, period / 2], dtype) % dtype(period)
    assert KDTree(data, boxsize=period).query([0]) == (pytest.approx(0, abs=1e-7 * period), 0)
    assert KDTree(create_column([period / 2, 0]), boxsize=period).query([-1e-17 * period]) == (0.0, 1)
    with pytest.raises(InputError, match="outside the periodic box"):
        KDTree(create_column([1.001 * period], dtype), boxsize=period)


def test_two_tree_queries_use_first_periodic_box():
    periodic_tree, plain_tree = (
        KDTree(create_column([0.125]), boxsize=1),
        KDTree(create_column([0.875, 3.125])),
    )
    assert periodic_tree.sparse_distance_matrix(plain_tree, 0.3, output_type="dict") == {
        (0, 0): 0.25,
        (0, 1): 0.0,
    }
    assert plain_tree.count_neighbors(periodic_tree, 0.3) == 0


def test_float32_is_widened_exactly(rng):
    data, queries = rng.random((300, 3), np.float32), rng.random((20, 3), np.float32)
    assert_array_equal(KDTree(data).query(queries, 3), KDTree(data.tolist()).query(queries.tolist(), 3))


def test_haversine_crosses_date_line():
    model = provenn.NearestNeighbors(n_neighbors=1, metric="haversine").fit(np.radians([[0, 170], [0, -179]]))
    assert model.kneighbors(np.radians([[0, 179]]))[1].tolist() == [[1]]


def test_nan_euclidean_is_correct_or_rejected():
    try:
        model = provenn.NearestNeighbors(n_neighbors=1, metric="nan_euclidean").fit([[0, math.nan], [5, 5]])
    except ValueError as error:
        assert "nan_euclidean" in str(error)
    else:
        assert model.kneighbors([[0, 0]])[1].tolist() == [[0]]


@pytest.mark.parametrize(
    ("start", "dtype"),
    [
        (1_700_000_000_000_000_001, np.int64),
        (1_700_000_000_000_000_001, "datetime64[ns]"),
        (2**53 - 20, np.int64),
        (-(2**63), np.int64),
        (2**63 - 100, np.int64),
        (2**64 - 100, np.uint64),
        (10**20 + 1, object),
    ],
)
def test_large_integers_are_exact(rng, start, dtype):
    data, queries = rng.integers(99, size=(100, 2)), rng.integers(99, size=(9, 2))
    translated_data, translated_queries = (
        np.array((array.astype(object) + start).tolist(), dtype) for array in (data, queries)
    )
    tree = KDTree(translated_data)
    expected = run_all_queries(KDTree(data), queries, 10)
    assert run_all_queries(tree, translated_queries, 10) == expected
    assert run_all_queries(pickle.loads(pickle.dumps(tree)), translated_queries, 10) == expected
    assert (
        tree.data.tolist() == translated_data.tolist()
        and tree.mins.tolist() == translated_data.min(axis=0).tolist()
    )


def test_large_integers_mixed_with_floats_are_exact():
    import pandas as pd
    import polars as pl

    rows = [[2**60 + 3, 0.5], [2**60 + 1, 0.5]]
    for data in (rows, pd.DataFrame(rows), pl.DataFrame(rows, orient="row")):
        assert KDTree(data).data.tolist() == rows
        assert KDTree(data).query([2**60, 0.5]) == (1.0, 1)


def test_unrepresentable_integers_are_rejected():
    with pytest.raises(InputError, match=r"2\*\*53"):
        KDTree(create_column([0, 2**62 + 1, 2**62 + 3]))
    with pytest.raises(InputError, match=r"2\*\*53"):
        KDTree(create_column([0, 1])).query([2**62 + 1])


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i1", "i4", "f2", ">f8", ">i8", "g", "?"])
def test_numeric_dtypes_match_float64(rng, dtype):
    data, queries = (rng.integers(128, size=(n, 2)).astype(dtype) for n in (80, 5))
    assert run_all_queries(KDTree(data), queries, 30) == run_all_queries(
        KDTree(data.astype(float)), queries * 1.0, 30
    )


def create_read_only_copy(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def create_unaligned_copy(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "convert_layout",
    [
        np.asfortranarray,
        lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
        lambda array: array.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
        create_read_only_copy,
        create_unaligned_copy,
        np.ma.array,
        np.ndarray.tolist,
    ],
)
def test_memory_layout_does_not_affect_results(rng, convert_layout):
    data, queries = rng.random((80, 3)), rng.random((12, 3))
    assert run_all_queries(KDTree(convert_layout(data)), convert_layout(queries), 0.3) == run_all_queries(
        KDTree(data), queries, 0.3
    )


@pytest.mark.parametrize("m", [2, 20])
def test_mutating_input_does_not_affect_results(rng, m):
    data, queries = rng.random((80, m)), rng.random((5, m))
    original, r = data.copy(), 0.15 * m**0.75
    tree = KDTree(data)
    data[:] = math.nan
    assert_array_equal(tree.data, original)
    for array, value in ((tree.data, math.nan), (tree.indices, -1), (tree.mins, math.nan)):
        with pytest.raises(ValueError, match="read-only"):
            array[:] = value
        array.flags.writeable = True
        array[:] = value
    expected = run_all_queries(KDTree(original), queries, r)
    assert run_all_queries(tree, queries, r) == expected
    assert run_all_queries(pickle.loads(pickle.dumps(tree)), queries, r) == expected
