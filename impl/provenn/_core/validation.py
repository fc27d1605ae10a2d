"""Validation of numeric arguments and choices."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import cast

import numpy as np

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.dataframes import convert_to_pandas, is_dataframe
from provenn.errors import InputError

MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this value
_MAX_DIMENSIONS = 64  # NumPy's limit; also ends the traversal of a list that contains itself
_SCALAR_TYPES = (float, int, np.generic, str, bytes, type(None))


class InputTypeError(InputError, TypeError):
    """The input has a type without a distance, such as complex or string."""


class NotFiniteError(InputError):
    """The input contains NaN or infinity."""


def validate_unmasked(values: object, name: str) -> None:
    """Raise if `values` has a masked entry at any depth. `np.asarray` would expose the value under it."""
    if type(values) is np.ndarray and not values.dtype.hasobject:
        return
    containers: Sequence[Sequence[object]] = [[values]]
    for _ in range(_MAX_DIMENSIONS + 1):
        item_types = set(map(type, chain.from_iterable(containers)))
        if all(issubclass(item_type, _SCALAR_TYPES) for item_type in item_types):
            return
        items = list(chain.from_iterable(containers))
        if item_types == {np.ndarray} and not any(
            array.dtype.hasobject for array in cast("list[AnyArray]", items)
        ):
            return
        if item_types <= {list, tuple}:
            containers = cast("list[Sequence[object]]", items)
        else:
            containers = [_get_unmasked_items(item, name) for item in items]


def _get_unmasked_items(value: object, name: str) -> Sequence[object]:
    """Return the Python objects nested in `value`. Raise if `value` itself has masked entries."""
    if isinstance(value, _SCALAR_TYPES):
        return ()
    if isinstance(value, Mapping):
        return list(value.values())
    if is_dataframe(value) and not any(
        isinstance(dtype, np.dtype) and dtype.hasobject for dtype in getattr(value, "dtypes", ())
    ):
        return ()  # only an object column of a dataframe can contain `np.ma.masked`
    if not hasattr(value, "__array__"):
        return value if isinstance(value, Sequence) and not isinstance(value, memoryview | range) else ()
    array = np.asanyarray(value)  # `__array__` may return a masked array, as a netCDF variable's does
    if type(array) is not np.ndarray and array.dtype.names is None and np.ma.is_masked(array):
        raise InputError(f"{name} has masked entries; fill them or drop their rows")
    return np.asarray(array).ravel().tolist() if array.dtype.kind == "O" else ()


def validate_numeric_array(values: object, name: str) -> AnyArray:
    """Return `values` as an array of finite real numbers or times, without rounding any integer."""
    validate_unmasked(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error
    kind = array.dtype.kind
    if kind == "c":
        raise InputTypeError(f"{name} must be real, not complex data of dtype {array.dtype}")
    floats = array if kind in "biufmM" else _convert_to_float64(array, name)
    finite_mask = np.isfinite(floats)
    if np.count_nonzero(finite_mask) != finite_mask.size:
        index = np.unravel_index(np.argmin(finite_mask), finite_mask.shape)
        raise NotFiniteError(f"{name} must be finite, but {name}{list(map(int, index))} is {array[index]}")
    if kind == "f" and array.itemsize > 8 and (_convert_to_float64(array, name) != array).any():
        raise InputError(
            f"{name} has {array.dtype} values that float64 cannot represent; round them with astype"
        )
    if (
        kind == "f"
        and not isinstance(values, np.ndarray)
        and (np.abs(array) >= np.float64(MAX_EXACT_INTEGER)).any()
    ):
        return _preserve_integers(values, array)
    return array


def _preserve_integers(values: object, floats: AnyArray) -> AnyArray:
    """Return `values` as an object array if it has integers, which NumPy has rounded in `floats`."""
    if is_dataframe(values):
        if all(np.asarray(values[name]).dtype.kind == "f" for name in values.columns):
            return floats
        values = convert_to_pandas(values).astype(object)
    objects = np.array(values, dtype=object)
    return floats if all(isinstance(item, float) for item in objects.flat) else objects


def _convert_to_float64(array: AnyArray, name: str) -> FloatArray:
    if array.dtype.kind not in "biufO":
        raise InputTypeError(f"{name} must be numeric, not of type {array.dtype}")
    if array.dtype.kind == "O" and any(
        isinstance(item, str | bytes | np.complexfloating) for item in array.flat
    ):
        raise InputTypeError(f"{name} must be numeric and real, but contains text or complex data")
    try:
        with np.errstate(over="ignore"):
            return array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(f"{name} must be a dense array of numbers that fit float64: {error}") from error


def validate_float_array(values: object, name: str) -> FloatArray:
    """Return `values` as a new float64 array. NaN is rejected, and infinity is allowed."""
    if type(values) not in (float, int):
        validate_unmasked(values, name)
    try:
        floats = _convert_to_float64(np.asarray(values), name)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} must be a number or a rectangular array of numbers") from error
    if np.isnan(floats).any():
        raise InputError(f"{name} must be a number, not NaN or None")
    return floats


def validate_float(value: object, name: str) -> float:
    """Return `value` as a single float. NaN is rejected, and infinity is allowed."""
    if type(value) is float and not math.isnan(value):
        return value
    floats = validate_float_array(value, name)
    if floats.size != 1:
        raise InputError(f"{name} must be a single number, not an array of shape {floats.shape}")
    return float(floats.item())


def validate_positive_int(value: object, name: str) -> int:
    """Return `value` as an integer from 1 to `limits.MAX_POINTS`."""
    if type(value) is int and 1 <= value <= limits.MAX_POINTS:
        return value
    number = validate_float(value, name)
    if not (number.is_integer() and 1 <= number <= limits.MAX_POINTS):
        raise InputError(f"{name} must be an integer from 1 to {limits.MAX_POINTS}, not {value!r}")
    return int(number)


def validate_choice(value: object, name: str, *choices: str) -> None:
    """Raise InputError unless `value`, the argument for the parameter `name`, is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
