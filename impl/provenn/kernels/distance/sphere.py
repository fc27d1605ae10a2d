"""Conversions between angles and chords of the unit sphere, for the cosine and haversine distances."""

import math


def convert_chord_to_cosine_distance(chord: float, column_count: int) -> float:
    """Return the cosine distance for `chord`, or exactly 1 within rounding error of a right angle."""
    distance = min(chord * chord / 2, 2.0)
    return 1.0 if abs(distance - 1.0) <= compute_right_angle_tolerance(column_count) else distance


def compute_right_angle_tolerance(column_count: int) -> float:
    """Return the rounding tolerance of a cosine distance near 1 in `column_count` dimensions."""
    return (column_count + 8) * 2.0**-52


def map_to_sphere(latitude: float, longitude: float) -> tuple[float, float, float]:
    """Return the point of the unit sphere at `latitude` and `longitude`, in radians."""
    circle_radius = math.cos(latitude)
    return circle_radius * math.cos(longitude), circle_radius * math.sin(longitude), math.sin(latitude)


def convert_chord_to_angle(chord: float) -> float:
    """Return the central angle in radians of a chord of length `chord` on the unit sphere."""
    return 2 * math.asin(min(chord / 2, 1.0))
