"""Inputs on which other neighbor libraries are known to fail."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from provenn import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors, RadiusNeighborsClassifier
from provenn.errors import InputError


def find_nearest_row(data, query, **parameters):
    return NearestNeighbors(n_neighbors=1, **parameters).fit(data).kneighbors(query)[1].item()


@pytest.mark.parametrize("column_count", [1, 40])
@pytest.mark.parametrize("batch_size", [1, 500])
@pytest.mark.parametrize("offset", [np.float32(5e4), 1.7e9, 1.7e15, np.int64(1_700_000_000_000_000_000)])
def test_large_offset_does_not_affect_neighbors(offset, batch_size, column_count):
    data = np.repeat(offset + np.int8([[3], [1], [9]]), column_count, axis=1)
    queries = np.full((batch_size, column_count), offset)
    model = KNeighborsClassifier(1, algorithm="brute").fit(data, list("abc"))
    for fitted_model in (model, pickle.loads(pickle.dumps(model))):
        assert set(fitted_model.predict(queries)) == {"b"}
        assert set(fitted_model.kneighbors(queries)[0].flat) == {np.sqrt(column_count)}
        assert fitted_model.kneighbors()[1].ravel().tolist() == [1, 0, 0]


def test_timestamps_mixed_with_floats_are_exact():
    timestamp = 1_700_000_000_000_000_000
    table, query = (
        pd.DataFrame({"t": [timestamp + 3, timestamp + 1, timestamp + 9], "x": 0.5}),
        pd.DataFrame({"t": [timestamp], "x": 0.5}),
    )
    assert find_nearest_row(table, query) == 1
    assert find_nearest_row(table.astype(object).to_numpy().tolist(), [[timestamp, 0.5]]) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_self_distance_is_zero(metric):
    data = np.random.default_rng(0).random((200, 20))
    distances, rows = NearestNeighbors(n_neighbors=1, metric=metric).fit(data).kneighbors(data)
    assert not distances.any()
    assert rows.ravel().tolist() == list(range(200))


@pytest.mark.parametrize("column_count", [3, 18])
@pytest.mark.parametrize("options", [{}, {"algorithm": "brute"}, {"leaf_size": 1}, {"n_jobs": 2}])
def test_tie_breaking_is_independent_of_options(column_count, options):
    rng = np.random.default_rng(1)
    data, labels = rng.integers(3, size=(1000, column_count)), rng.integers(4, size=1000)
    rows = ((data[:150, None] - data) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :6]
    expected = [np.bincount(labels[neighbor_rows]).argmax() for neighbor_rows in rows]
    assert KNeighborsClassifier(6, **options).fit(data, labels).predict(data[:150]).tolist() == expected


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_tied_vote_selects_lowest_label(labels):
    assert KNeighborsClassifier(2).fit([[1], [9]], list(labels)).predict([[0]]) == ["a"]


def test_leave_one_out_returns_lowest_duplicates():
    rows = NearestNeighbors(n_neighbors=2).fit(np.zeros((5, 1))).kneighbors(return_distance=False)
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("column_count", "metric"),
    [
        (3, {}),
        (3, {"p": 3}),
        (40, {}),
        (3, {"metric": "cosine"}),
        (40, {"metric": "cosine"}),
        (2, {"metric": "haversine"}),
    ],
)
@pytest.mark.parametrize("spread", [1.0, 1e-7])
def test_returned_distance_as_radius_includes_row(column_count, metric, spread):
    points = 0.3 + spread * np.random.default_rng(2).uniform(-1, 1, (700, column_count))
    model = NearestNeighbors(n_neighbors=4, **metric).fit(points[:500])
    distances, rows = model.kneighbors(points[500:])
    neighborhoods = model.radius_neighbors(points[500:], distances[:, -1], sort_results=True)
    np.testing.assert_equal(np.stack(neighborhoods[0]), distances)
    np.testing.assert_equal(np.stack(neighborhoods[1]), rows)
    remaining_rows = model.radius_neighbors(
        points[500:], np.nextafter(distances[:, -1], 0), return_distance=False
    )
    assert set(map(len, remaining_rows)) == {3}


@pytest.mark.parametrize("column_count", [1, 20])
@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200])
def test_square_overflow_and_underflow_preserve_rows_and_weights(scale, column_count):
    data = np.repeat([[3 * scale], [scale]], column_count, axis=1)
    assert find_nearest_row(data, np.zeros((1, column_count))) == 1
    model = KNeighborsRegressor(2, weights="distance").fit(data, [0, 4])
    assert model.predict(np.zeros((1, column_count))) == pytest.approx(3)


def test_large_p_and_unsigned_dtypes_do_not_overflow():
    assert find_nearest_row([[300], [100]], [[0]], p=200) == 1
    assert find_nearest_row(np.uint8([[200], [3]]), np.uint8([[5]])) == 1
    assert KNeighborsRegressor(2).fit([[0], [1]], np.uint8([200, 250])).predict([[0]]) == 225


def test_missing_values_require_nan_euclidean():
    data = np.array([[3, np.nan], [1, np.nan], [5, 5]]) + 1.7e9
    assert find_nearest_row(data, [[1.7e9, 1.7e9]], metric="nan_euclidean") == 1
    with pytest.raises(ValueError, match="NaN"):
        find_nearest_row(data, [[0, 0]])
    with pytest.raises(InputError, match="masked"):
        find_nearest_row(np.ma.masked_equal([[1, 2], [3, 4]], 2), [[0, 0]])


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "canberra"])
@pytest.mark.parametrize("column_count", [3, 20])
def test_strides_and_input_mutation_do_not_affect_predictions(metric, column_count):
    rng = np.random.default_rng(3)
    data, targets, queries = (
        rng.random((2 * column_count, 100)).T[::-1, ::2],
        rng.random(100),
        rng.random((9, column_count)),
    )
    expected = KNeighborsRegressor(metric=metric).fit(data.copy(), targets.copy()).predict(queries)
    for training_data in (data.copy(), data):
        training_targets = targets.copy()
        model = KNeighborsRegressor(metric=metric).fit(training_data, training_targets)
        training_data[:], training_targets[:] = 0, 0
        np.testing.assert_equal(model.predict(np.asfortranarray(queries)), expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_model_is_thread_safe_and_fork_safe():
    rng = np.random.default_rng(4)
    data, labels = rng.random((2000, 20)), rng.integers(3, size=2000)
    model = KNeighborsClassifier(1, n_jobs=2).fit(data, labels)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(np.concatenate(list(pool.map(model.predict, np.split(data, 8)))), labels)
    if hasattr(os, "fork"):
        if (child_pid := os.fork()) == 0:
            try:
                os._exit(int(model.score(data, labels) != 1))
            finally:
                os._exit(2)
        assert os.waitpid(child_pid, 0)[1] == 0


def test_one_neighbor_training_loss_is_zero_without_conflicting_duplicates():
    assert KNeighborsClassifier(1).fit(*(data := ([[0], [1e-200], [0]], [5, 6, 5]))).score(*data) == 1
    assert KNeighborsClassifier(1).fit(*(data := ([[0], [0]], [5, 6]))).score(*data) == 0.5


def test_boxsize_parameter_survives_pickling():
    model = RadiusNeighborsClassifier(0.2, metric_params={"boxsize": 1}).fit([[0.05], [0.6]], ["near", "far"])
    assert pickle.loads(pickle.dumps(model)).predict([[0.95]]) == ["near"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_sparse_data_matches_dense_data_exactly(metric, offset):
    rng = np.random.default_rng(5)
    points = rng.integers(1, 4, (130, 200)) * (rng.random((130, 200)) < 0.015) / 10
    points[:, 7] += offset
    results = []
    for convert_matrix in (np.asarray, sparse.csr_array, sparse.coo_matrix):
        model = NearestNeighbors(metric=metric).fit(convert_matrix(points[:100]))
        distances, rows = model.kneighbors(convert_matrix(points[100:]))
        graph = model.radius_neighbors_graph(points[100:], distances[:, -1], "distance")
        results.append((distances, rows, graph.indices, graph.data, *model.kneighbors()))
    np.testing.assert_equal(results[1:], results[:1] * 2)
