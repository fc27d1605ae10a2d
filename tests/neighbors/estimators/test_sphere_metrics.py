"""Cosine and haversine distance, against their definitions in spec/ and against exact values."""

import math
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import DistanceMetric

from provenn import NearestNeighbors
from provenn.errors import InputError
from provenn.kernels.distance.sphere import (
    convert_chord_to_angle,
    convert_chord_to_cosine_distance,
    map_to_sphere,
)
from provenn_spec.neighbors.metrics import Metric, compute_key
from provenn_spec.neighbors.sphere import compute_unit_coordinate


def fit_cosine_model(data):
    return NearestNeighbors(n_neighbors=len(data), metric="cosine").fit(data)


def normalize_point(point):
    return [compute_unit_coordinate(point, 0, len(point), column) for column in range(len(point))]


@pytest.mark.parametrize(
    ("metric", "column_count", "map_point", "convert_chord"),
    [
        ("cosine", 4, normalize_point, lambda chord: convert_chord_to_cosine_distance(chord, 4)),
        ("haversine", 2, lambda point: map_to_sphere(*point), convert_chord_to_angle),
    ],
)
def test_results_match_specification_exactly(metric, column_count, map_point, convert_chord):
    points = np.random.default_rng(0).choice([-1.5, -0.5, 0.5, 1.5], (50, column_count)).tolist()
    distances, rows = NearestNeighbors(n_neighbors=30, metric=metric).fit(points).kneighbors(points[:9])
    for query, actual_distances, actual_rows in zip(points, distances, rows, strict=False):
        keys = [compute_key(map_point(point), map_point(query), Metric(2.0, [])) for point in points]
        expected = sorted(range(50), key=keys.__getitem__)[:30]
        assert actual_rows.tolist() == expected
        assert actual_distances.tolist() == [convert_chord(math.sqrt(keys[row])) for row in expected]


def test_parallel_vectors_tie_at_any_magnitude():
    distances, rows = fit_cosine_model(np.outer([7, 2.0**1000, 3, 2.0**-1060], [1, 2, 3])).kneighbors(
        [[5, 10, 15]]
    )
    assert (distances.tolist(), rows.tolist()) == ([[0, 0, 0, 0]], [[0, 1, 2, 3]])


def test_cosine_distinguishes_small_angles():
    distances, rows = fit_cosine_model([[1, 3e-10], [1, 1e-10]]).kneighbors([[1, 0]])
    assert rows.tolist() == [[1, 0]]
    np.testing.assert_allclose(distances, [[0.5e-20, 4.5e-20]])


def test_orthogonal_and_zero_vectors_have_distance_one():
    rng = np.random.default_rng(1)
    data, queries = rng.random((50, 8)) * ([1] * 4 + [0] * 4), rng.random((20, 8)) * ([0] * 4 + [1] * 4)
    data[3], queries[3] = 0, 0
    assert (fit_cosine_model(data).kneighbors(queries)[0] == 1).all()
    assert fit_cosine_model(data).radius_neighbors_graph(queries, 1.0).nnz == 50 * 20


def test_haversine_crosses_date_line_and_pole():
    locations = np.radians([[0, 170], [0, -179], [89, 180], [80, 0]])
    model = NearestNeighbors(n_neighbors=1, metric="haversine").fit(locations)
    distances, rows = model.kneighbors(np.radians([[0, 179], [89, 0]]))
    assert rows.ravel().tolist() == [1, 2]
    np.testing.assert_allclose(np.degrees(distances), 2)
    assert model.radius_neighbors_graph(-locations, np.inf).nnz == 16


@pytest.mark.parametrize("metric", ["haversine", DistanceMetric.get_metric("haversine")])
@pytest.mark.parametrize("convert", [list, np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("degrees", "column_name"),
    [
        ([52.5, 13.4], "latitude"),
        ([5.6, -0.2], "latitude"),
        ([1.35, 103.8], "longitude"),
        ([-0.2, -78.5], "longitude"),
        ([0.3, 6.7], "longitude"),
    ],
)
def test_haversine_rejects_degrees(degrees, column_name, convert, metric):
    model = NearestNeighbors(n_neighbors=1, metric=metric).fit(np.radians([degrees]))
    for call in (model.kneighbors, model.radius_neighbors, model.fit):
        with pytest.raises(InputError, match=rf"radians, but the {column_name} X\[1, "):
            call(convert([[0.0, 0.0], degrees]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_angles_in_radians_are_accepted(dtype):
    angles = np.radians(np.array([[90, 360], [-90, -360], [0, 180]], dtype))
    model = NearestNeighbors(n_neighbors=1, metric="haversine").fit(angles)
    assert model.kneighbors(angles, return_distance=False).ravel().tolist() == [0, 1, 2]


def test_pickle_with_unwrapped_longitudes_still_loads():
    model = NearestNeighbors(n_neighbors=1, metric="haversine").fit([[0.0, 0.0], [0.0, 1.0]])
    model.__setstate__(model.__getstate__() | {"data": np.array([[0.0, 0.0], [0.0, 1 + 2 * np.pi]])})
    assert pickle.loads(pickle.dumps(model)).kneighbors([[0.0, 0.9]], return_distance=False) == 1
