"""Cosine and haversine search: Euclidean search among points mapped onto a unit sphere."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.metrics import DistanceMetric

from provenn._core.arrays import FloatArray, IndexArray
from provenn.compiler import compile_lazily
from provenn.errors import InputError
from provenn.kernels.distance.sphere import (
    compute_right_angle_tolerance,
    convert_chord_to_angle,
    convert_chord_to_cosine_distance,
    map_to_sphere,
)
from provenn.kernels.distance.unit_vectors import normalize_vector
from provenn.neighbors.estimators.search import Matrix, Neighborhoods, Search, convert_to_dense
from provenn_spec import FloatRows, Floats, Ints

_RADIUS_MARGIN = 1 + 1e-12  # far exceeds the rounding error between a chord and its distance
_MAX_ANGLES = np.array([np.pi / 2, 2 * np.pi])  # longitude may be in [-pi, pi] or [0, 2 pi]
_ANGLE_TOLERANCE = 1e-4  # admits limits that were rounded to float32 or to 4 decimals
_HAVERSINE_TYPES = tuple(
    type(DistanceMetric.get_metric("haversine", dtype)) for dtype in (np.float32, np.float64)
)


def is_haversine(metric: object) -> bool:
    return metric == "haversine" or isinstance(metric, _HAVERSINE_TYPES)


def validate_radians(points: Matrix) -> None:
    """Raise unless each row of `points` can be a latitude and a longitude in radians."""
    _validate_column_count(points)
    angles = np.asarray(convert_to_dense(points), np.float64)
    is_out_of_range = np.abs(angles) > _MAX_ANGLES + _ANGLE_TOLERANCE
    if is_out_of_range.any():
        row, column = np.argwhere(is_out_of_range)[0]
        raise InputError(
            "Haversine distance takes latitude, then longitude, in radians, but the "
            f"{('latitude', 'longitude')[column]} X[{row}, {column}] = {angles[row, column]:g} is outside "
            f"±{_MAX_ANGLES[column]:.4f}. Convert degrees first, as numpy.radians does."
        )


def clip_radians(angles: FloatArray) -> FloatArray:
    """Clip (latitude, longitude) pairs to the range that `validate_radians` accepts."""
    return np.asarray(np.clip(angles, -_MAX_ANGLES, _MAX_ANGLES))


def _validate_column_count(points: Matrix) -> None:
    if points.shape[1] != 2:
        raise InputError(
            "Haversine distance only valid in 2 dimensions, latitude and longitude in radians, "
            f"but X has {points.shape[1]}"
        )


class SphereSearch(ABC):
    """Search under a metric that is an increasing function of the chord length between unit vectors."""

    def __init__(self, data: Matrix, create_euclidean_search: Callable[[Matrix], Search]) -> None:
        self.data = data.copy()
        self.shape = data.shape[0], data.shape[1]
        self._chord_search = create_euclidean_search(self._map_points(data, is_query=False))

    @abstractmethod
    def _map_points(self, points: Matrix, is_query: bool) -> Matrix: ...

    @abstractmethod
    def _convert_chords(self, chords: FloatArray) -> None:
        """Replace each of `chords` with its distance, in place."""

    @abstractmethod
    def _convert_to_chords(self, distances: FloatArray) -> FloatArray: ...

    def find_nearest(self, queries: Matrix, k: int, thread_count: int) -> tuple[FloatArray, IndexArray]:
        chords, rows = self._chord_search.find_nearest(
            self._map_points(queries, is_query=True), k, thread_count
        )
        distances = chords.flatten()
        self._convert_chords(distances)
        return distances.reshape(rows.shape), rows

    def find_within_radius(self, queries: Matrix, radii: FloatArray, thread_count: int) -> Neighborhoods:
        chord_radii = self._convert_to_chords(radii) * _RADIUS_MARGIN + np.finfo(float).smallest_normal
        neighborhoods = self._chord_search.find_within_radius(
            self._map_points(queries, is_query=True), chord_radii, thread_count
        )
        self._convert_chords(neighborhoods.distances)
        return neighborhoods.apply_mask(
            neighborhoods.distances <= np.repeat(radii, neighborhoods.neighbor_counts)
        )


class CosineSearch(SphereSearch):
    """Cosine search. As in scikit-learn, a zero vector is at distance 1 from every vector.

    Two extra columns implement this: zero rows map to one axis, and zero queries to the other.
    """

    def _map_points(self, points: Matrix, is_query: bool) -> Matrix:
        row_count, column_count = points.shape
        if not isinstance(points, np.ndarray):
            unit_vectors = sparse.csr_array(points, dtype=np.float64, copy=True)
            _normalize_rows(unit_vectors.data.copy(), unit_vectors.indptr.astype(np.intp), unit_vectors.data)
            zero_indicators = np.zeros((row_count, 2))
            zero_indicators[:, int(is_query)] = abs(unit_vectors).sum(axis=1) == 0
            return sparse.hstack([unit_vectors, sparse.csr_array(zero_indicators)], format="csr")
        padded_points = np.zeros((row_count, column_count + 2))
        padded_points[:, :column_count] = points
        padded_points[:, column_count + is_query] = ~points.any(axis=1)
        unit_vectors = np.empty_like(padded_points)
        _normalize_rows(
            padded_points.ravel(),
            np.arange(0, padded_points.size + 1, column_count + 2),
            unit_vectors.ravel(),
        )
        return unit_vectors

    def _convert_chords(self, chords: FloatArray) -> None:
        _convert_to_cosine_distances(chords, self.data.shape[1])

    def _convert_to_chords(self, distances: FloatArray) -> FloatArray:
        return np.sqrt(2 * (np.minimum(distances, 3) + compute_right_angle_tolerance(self.data.shape[1])))


class HaversineSearch(SphereSearch):
    """Great-circle distance between (latitude, longitude) pairs in radians."""

    def _map_points(self, points: Matrix, is_query: bool) -> Matrix:
        _validate_column_count(points)
        angles = np.array(convert_to_dense(points), np.float64, order="C")
        unit_vectors = np.empty((len(angles), 3))
        _map_angles_to_sphere(angles, unit_vectors)
        return unit_vectors

    def _convert_chords(self, chords: FloatArray) -> None:
        _convert_to_angles(chords)

    def _convert_to_chords(self, distances: FloatArray) -> FloatArray:
        return 2 * np.sin(np.minimum(distances, np.pi) / 2)


@compile_lazily
def _normalize_rows(values: Floats, starts: Ints, unit_vectors: Floats) -> None:
    for row in range(len(starts) - 1):
        normalize_vector(values, starts[row], starts[row + 1], unit_vectors)


@compile_lazily
def _convert_to_cosine_distances(chords: Floats, column_count: int) -> None:
    for i in range(len(chords)):
        chords[i] = convert_chord_to_cosine_distance(chords[i], column_count)


@compile_lazily
def _map_angles_to_sphere(angles: FloatRows, unit_vectors: FloatRows) -> None:
    for i in range(len(angles)):
        unit_vectors[i][0], unit_vectors[i][1], unit_vectors[i][2] = map_to_sphere(angles[i][0], angles[i][1])


@compile_lazily
def _convert_to_angles(chords: Floats) -> None:
    for i in range(len(chords)):
        chords[i] = convert_chord_to_angle(chords[i])
