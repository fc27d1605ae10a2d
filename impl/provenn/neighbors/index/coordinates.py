"""Conversion of the caller's numbers to the float64 coordinates that kernels read, without rounding integers.

Integers above 2**53, such as timestamps in nanoseconds, are translated by an origin at the midpoint of their
column. Points in a periodic box are wrapped into it.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.validation import MAX_EXACT_INTEGER, validate_float_array, validate_numeric_array
from provenn.errors import InputError
from provenn.neighbors.validation import is_float_matrix

_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class CoordinateSystem:
    """The conversion that applies to one data set and to every query against it."""

    column_count: int
    origin: tuple[int, ...] | None = None
    periods: FloatArray | None = None  # 0 for a column that is not periodic
    dtype: np.dtype = _FLOAT64  # represents the data exactly

    def convert_queries(self, x: ArrayLike, name: str = "x") -> tuple[FloatArray, tuple[int, ...]]:
        """Return the points of `x` as a finite, writable, C-contiguous matrix, and `x.shape[:-1]`."""
        array = np.atleast_1d(validate_numeric_array(x, name))
        if array.shape[-1] != self.column_count:
            raise InputError(
                f"{name} must consist of vectors of length {self.column_count} but has shape {array.shape}"
            )
        if array.dtype.kind in "mM":
            if array.dtype != self.dtype:
                raise InputError(f"{name} has dtype {array.dtype}, but data has {self.dtype}; use astype")
            array = array.astype(np.int64)
        points = _translate_points(array.reshape(-1, self.column_count), self.origin, name)
        return points if self.periods is None else _wrap_points(points, self.periods), array.shape[:-1]

    def restore_values(self, points: FloatArray) -> AnyArray:
        """Return the exact original values of the converted `points`."""
        if self.dtype == _FLOAT64:
            return points
        values = points.astype(object)
        for column, offset in enumerate(self.origin or ()):
            if offset:
                values[:, column] = points[:, column].astype(np.int64).astype(object) + offset
        return (values.astype(np.int64) if self.dtype.kind in "mM" else values).astype(self.dtype)

    def is_equivalent(self, other: CoordinateSystem) -> bool:
        """Return whether points in `other` need no conversion to this system."""
        periods, other_periods = (
            np.zeros(system.column_count) if system.periods is None else system.periods
            for system in (self, other)
        )
        return (
            np.array_equal(periods, other_periods)
            and self.origin == other.origin
            and self.dtype == other.dtype
        )


def convert_data(data: ArrayLike, boxsize: ArrayLike | None) -> tuple[CoordinateSystem, FloatArray]:
    """Return the coordinate system for `data`, and its (n, m) points, which may share its memory.

    A plain float matrix is not scanned here: `Index` rejects NaN and infinity, and widens it to float64.
    """
    if boxsize is None and is_float_matrix(data):
        return CoordinateSystem(data.shape[1]), data
    array = validate_numeric_array(data, "data")
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"data must have shape (n, m), for n points with m >= 1 columns, not {array.shape}")
    if array.dtype.kind == "f" and boxsize is None:
        return CoordinateSystem(array.shape[1]), array
    column_count, dtype, is_temporal = array.shape[1], array.dtype, array.dtype.kind in "mM"
    if is_temporal:
        array = array.astype(np.int64)
    periods = None if boxsize is None else _validate_boxsize(boxsize, column_count)
    origin = _select_origin(array, periods)
    points = _translate_points(array, origin, "data")
    if periods is not None:
        points = _validate_periodic_points(points, periods, dtype)
    return CoordinateSystem(
        column_count, origin, periods, dtype if is_temporal or origin else _FLOAT64
    ), points


def _find_large_integer_columns(array: AnyArray) -> list[int]:
    """Return the columns of `array` in which conversion to float64 might round an integer."""
    if array.dtype.kind not in "iuO" or array.itemsize < 8 or array.size == 0:
        return []
    if array.min() > -MAX_EXACT_INTEGER and array.max() < MAX_EXACT_INTEGER:
        return []
    return list(map(int, np.flatnonzero(np.abs(array.astype(np.float64)).max(axis=0) >= MAX_EXACT_INTEGER)))


def _select_origin(array: AnyArray, periods: FloatArray | None) -> tuple[int, ...] | None:
    origin = [0] * array.shape[1]
    for column in _find_large_integer_columns(array):
        values = array[:, column]
        if periods is not None and periods[column] > 0:
            continue
        if array.dtype.kind != "O" or all(isinstance(value, int | np.integer) for value in values):
            min_value, max_value = int(values.min()), int(values.max())
            if max_value - min_value < 2 * MAX_EXACT_INTEGER:
                # The origin is representable in float64, so nearby float queries translate exactly too.
                origin[column] = int((min_value + max_value) / 2)
    return tuple(origin) if any(origin) else None


def _translate_points(array: AnyArray, origin: tuple[int, ...] | None, name: str) -> FloatArray:
    """Return `array - origin` as contiguous, writable float64. Numba would recompile for other layouts."""
    if array.dtype.kind == "f" and origin is None:
        return array if array.dtype == _FLOAT64 and array.flags.carray else array.astype(_FLOAT64, order="C")
    points = np.array(array, np.float64, order="C")
    origin = origin or (0,) * array.shape[1]
    translated_columns = (column for column, offset in enumerate(origin) if offset and len(array))
    for column in {*_find_large_integer_columns(array), *translated_columns}:
        points[:, column] = _translate_column(array[:, column], origin[column], f"column {column} of {name}")
    return points


def _translate_column(values: AnyArray, origin: int, name: str) -> AnyArray:
    if values.dtype.kind in "iu" and values.itemsize == 8:
        min_value = values.min()
        min_offset = int(min_value) - origin
        if min_offset >= -MAX_EXACT_INTEGER and int(values.max()) - origin <= MAX_EXACT_INTEGER:
            return np.asarray((values - min_value).astype(np.int64) + min_offset)
    exact_offsets = [_convert_to_rational(value) - origin for value in values.tolist()]
    rounded_offsets = [float(offset) for offset in exact_offsets]
    if rounded_offsets != exact_offsets:
        raise InputError(
            f"float64 cannot represent {name} exactly: with integers above 2**53, data and queries must lie "
            "within 2**53 of the midpoint of the data. Use a coarser unit, or round with astype(float)."
        )
    return np.array(rounded_offsets)


def _convert_to_rational(value: float) -> int | Fraction:
    return int(value) if value % 1 == 0 else Fraction(float(value))


def _validate_boxsize(boxsize: ArrayLike, column_count: int) -> FloatArray:
    periods = validate_float_array(boxsize, "boxsize")
    if periods.shape not in ((), (1,), (column_count,)) or not (np.isfinite(periods) & (periods >= 0)).all():
        raise InputError(
            f"boxsize must be one or {column_count} finite lengths, with 0 for a non-periodic column, "
            f"not {boxsize!r}"
        )
    return np.full(column_count, periods)


def _validate_periodic_points(points: FloatArray, periods: FloatArray, dtype: np.dtype) -> FloatArray:
    """Wrap the `points` that are outside the box by a rounding error, such as `-1e-17 % 1`. Reject others."""
    is_outside = (periods > 0) & ((points < 0) | (points >= periods))
    if not is_outside.any():
        return points
    tolerance = periods * float(np.finfo(dtype if dtype.kind == "f" else _FLOAT64).eps)
    invalid_indices = np.argwhere(is_outside & ((points < -tolerance) | (points - tolerance > periods)))
    if len(invalid_indices):
        row, column = invalid_indices[0]
        raise InputError(
            f"data[{row}, {column}] is {points[row, column]}, outside the periodic box [0, {periods[column]})"
        )
    return _wrap_points(points, periods)


def _wrap_points(points: FloatArray, periods: FloatArray) -> FloatArray:
    wrapped_points = points.astype(np.float64)
    is_outside = (periods > 0) & ((points < 0) | (points >= periods))
    np.mod(wrapped_points, periods, out=wrapped_points, where=is_outside)
    wrapped_points[is_outside & (wrapped_points == periods)] = 0.0
    return wrapped_points
