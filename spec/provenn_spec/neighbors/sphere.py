"""Cosine and haversine distance. Each maps points onto a unit sphere and is a function of the chord length.

The neighbors are the Euclidean neighbors of the mapped points, as defined in `metrics`.
"""

import math

from provenn_spec.annotations import decreases
from provenn_spec.arrays import Floats


def compute_max_magnitude(values: Floats, start: int, stop: int) -> float:
    decreases(lambda: max(stop - start, 0))
    if stop <= start:
        return 0.0
    return max(compute_max_magnitude(values, start, stop - 1), abs(values[stop - 1]))


def compute_quotient(value: float, divisor: float) -> float:
    return value / divisor if divisor > 0.0 else 0.0


def compute_squared_norm(values: Floats, start: int, stop: int, scale: float) -> float:
    decreases(lambda: max(stop - start, 0))
    if stop <= start:
        return 0.0
    scaled_value = compute_quotient(values[stop - 1], scale)
    return compute_squared_norm(values, start, stop - 1, scale) + scaled_value * scaled_value


def compute_unit_coordinate(values: Floats, start: int, stop: int, index: int) -> float:
    """Return coordinate `index` of the unit vector along `values[start:stop]`, or 0 for the zero vector.

    Dividing by the maximum magnitude first prevents overflow and gives parallel vectors identical results.
    """
    scale = compute_max_magnitude(values, start, stop)
    return compute_quotient(
        compute_quotient(values[index], scale), math.sqrt(compute_squared_norm(values, start, stop, scale))
    )
