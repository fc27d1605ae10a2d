"""Conversion between the keys that kernels compare and the distances that callers receive.

The two directions agree: a key's distance is at most `radius` exactly when
`key <= compute_key_limit(radius, p)`. So a returned distance, used as a radius, includes its point.
This holds for keys from MIN_SAFE_KEY to MAX_SAFE_KEY. Outside that range, `measure_distances` rescales.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray

MIN_SAFE_KEY = 2.0**-960  # from here up, the underflow error of a term is far below the key's last digit
MAX_SAFE_KEY = 2.0**1000


class Measurements(NamedTuple):
    distances: FloatArray
    keys: FloatArray  # valid only for breaking ties between equal distances


def has_root(p: float) -> bool:
    """Return whether the distance of order `p` is a root of its key, and not the key itself."""
    return p != 1.0 and p != math.inf


def is_in_safe_range(keys: FloatArray) -> bool:
    """Return whether all `keys` are between MIN_SAFE_KEY and MAX_SAFE_KEY."""
    return bool(keys.min(initial=math.inf) >= MIN_SAFE_KEY and keys.max(initial=0.0) <= MAX_SAFE_KEY)


def convert_keys_to_distances(keys: FloatArray, p: float) -> FloatArray:
    """Return the distances of order `p` for `keys`, which may be overwritten."""
    if p == 2.0:
        return np.sqrt(keys, out=keys)
    if not has_root(p):
        return keys
    # Find the smallest float whose power is at least the key. key ** (1 / p) maps 5 ** 5 to more than 5.
    flat_keys = keys.ravel()
    roots = _raise_to_power(flat_keys, 1 / p)
    safe_indices = np.flatnonzero((flat_keys >= MIN_SAFE_KEY) & (flat_keys <= MAX_SAFE_KEY))
    indices = safe_indices
    while len(indices := indices[_raise_to_power(roots[indices], p) < flat_keys[indices]]):
        roots[indices] = np.nextafter(roots[indices], math.inf)
    indices = safe_indices
    while len(
        indices := indices[_raise_to_power(np.nextafter(roots[indices], 0.0), p) >= flat_keys[indices]]
    ):
        roots[indices] = np.nextafter(roots[indices], 0.0)
    return roots.reshape(keys.shape)


def compute_key_limits(radii: FloatArray, p: float) -> FloatArray:
    """Return the largest key within each of `radii`. The limit of a negative radius is negative."""
    if len(radii) == 1 or (len(radii) and radii.strides == (0,)):  # one broadcast radius, the common case
        return np.full(len(radii), compute_key_limit(float(radii[0]), p))
    return _convert_radii_to_keys(radii, p)


@lru_cache(maxsize=256)
def compute_key_limit(radius: float, p: float) -> float:
    """Return the largest key within `radius`."""
    return float(_convert_radii_to_keys(np.array([radius]), p)[0])


def _convert_radii_to_keys(radii: FloatArray, p: float) -> FloatArray:
    if not has_root(p):
        return radii
    with np.errstate(over="ignore", under="ignore"):
        limits = radii * radii if p == 2.0 else _raise_to_power(np.abs(radii), p)
        for _ in range(2 if p == 2.0 else 0):  # at most three floats have the same square root
            successors = np.nextafter(limits, math.inf)
            limits = np.where(np.sqrt(successors) <= radii, successors, limits)
    return np.where(radii < 0.0, -1.0, limits)


def measure_distances(points: FloatArray, queries: FloatArray, p: float, periods: FloatArray) -> Measurements:
    """Compute the distance from each row of `points` to its row of `queries`, at any float64 magnitude.

    `periods` is `Index.periods`. A key in the safe range and its distance equal the kernels', bit for bit.
    """
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        axis_distances = np.abs(points - queries)
        if len(periods):
            wrapped_distances = np.where(periods < math.inf, periods - axis_distances, math.inf)
            axis_distances = np.minimum(axis_distances, wrapped_distances)
        keys = _compute_keys(axis_distances, p)
        distances = convert_keys_to_distances(keys.copy(), p)
        if has_root(p) and len(unsafe_rows := np.flatnonzero((keys < MIN_SAFE_KEY) | (keys > MAX_SAFE_KEY))):
            # Clamp, so that rounding cannot reorder these distances with one whose key is in the safe range.
            min_distance, max_distance = convert_keys_to_distances(np.array([MIN_SAFE_KEY, MAX_SAFE_KEY]), p)
            norms = _compute_rescaled_norms(axis_distances[unsafe_rows], p)
            distances[unsafe_rows] = np.where(
                keys[unsafe_rows] < MIN_SAFE_KEY,
                np.minimum(norms, min_distance),
                np.maximum(norms, np.nextafter(max_distance, math.inf)),
            )
            if p == 2.0:
                exponents = np.frexp(distances[unsafe_rows])[1]
                scaled_keys = _compute_keys(np.ldexp(axis_distances[unsafe_rows], -exponents[:, None]), p)
                keys[unsafe_rows] = scaled_keys * (MIN_SAFE_KEY / 2)
    return Measurements(distances, keys)


def _compute_rescaled_norms(axis_distances: FloatArray, p: float) -> FloatArray:
    scales = axis_distances.max(axis=1)
    if p == 2.0:  # scaling by a power of two is exact
        exponents = np.frexp(scales)[1]
        return np.ldexp(np.sqrt(_compute_keys(np.ldexp(axis_distances, -exponents[:, None]), p)), exponents)
    scales = np.where((scales > 0.0) & (scales < math.inf), scales, 1.0)
    return np.asarray(
        scales * convert_keys_to_distances(_compute_keys(axis_distances / scales[:, None], p), p)
    )


def _compute_keys(axis_distances: FloatArray, p: float) -> FloatArray:
    keys = np.zeros(len(axis_distances))
    for column in axis_distances.T:
        terms = column * column if p == 2.0 else _raise_to_power(column, p) if has_root(p) else column
        (np.maximum if p == math.inf else np.add)(keys, terms, out=keys)
    return keys


def _raise_to_power(bases: FloatArray, exponent: float) -> FloatArray:
    """Call the C library's `pow`, as the kernels do. The vectorized `np.power` rounds differently."""
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.float_power(bases, exponent))
