"""Unit vectors, for the cosine distance."""

import math

from provenn.kernels.contracts import ensure, require, snapshot
from provenn_spec import Floats, ghost, invariant, modifies, unaliased
from provenn_spec.frames import is_unchanged_outside
from provenn_spec.neighbors.sphere import compute_max_magnitude, compute_squared_norm, compute_unit_coordinate


def divide_or_zero(value: float, divisor: float) -> float:
    return value / divisor if divisor > 0.0 else 0.0


@require(lambda values, start, stop: all(math.isfinite(values[i]) for i in range(start, stop)))
@require(lambda values, start, stop, unit_vectors: 0 <= start <= stop <= len(values) == len(unit_vectors))
@ensure(
    lambda values, start, stop, unit_vectors: all(
        unit_vectors[i] == compute_unit_coordinate(values, start, stop, i) for i in range(start, stop)
    )
)
@snapshot(lambda unit_vectors: list(unit_vectors), name="unit_vectors")
@ensure(
    lambda unit_vectors, start, stop, OLD: is_unchanged_outside(unit_vectors, OLD.unit_vectors, start, stop)
)
@unaliased
@modifies("unit_vectors")
def normalize_vector(values: Floats, start: int, stop: int, unit_vectors: Floats) -> None:
    """Write the normalized `values[start:stop]` to `unit_vectors[start:stop]`."""
    # crosshair: max_uninteresting_iterations=10 per_condition_timeout=2
    scale = 0.0
    for j in range(start, stop):
        invariant(lambda: scale == compute_max_magnitude(values, start, j) and math.isfinite(scale))
        invariant(lambda: all(abs(values[i]) <= scale for i in range(start, j)))
        scale = max(scale, abs(values[j]))
    squared_norm = 0.0
    for j in range(start, stop):
        invariant(
            lambda: (
                squared_norm
                == compute_squared_norm(values, start, j, compute_max_magnitude(values, start, stop))
                and squared_norm >= 0.0
            )
        )
        scaled_value = divide_or_zero(values[j], scale)
        squared_norm += scaled_value * scaled_value
    norm = math.sqrt(squared_norm)
    old_unit_vectors = ghost(lambda: list(unit_vectors))
    for j in range(start, stop):
        invariant(lambda: is_unchanged_outside(unit_vectors, old_unit_vectors, start, stop))
        invariant(
            lambda: all(
                unit_vectors[i] == compute_unit_coordinate(values, start, stop, i) for i in range(start, j)
            )
        )
        unit_vectors[j] = divide_or_zero(divide_or_zero(values[j], scale), norm)
