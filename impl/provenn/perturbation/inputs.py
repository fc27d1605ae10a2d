"""Validation of the arguments of `robustness`: rows, epsilon, bounds, tolerance and labels."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from provenn import limits
from provenn._core.arrays import AnyArray, BoolArray, FloatArray
from provenn._core.columns import convert_to_matrix, find_column, normalize_name, select_columns
from provenn._core.dataframes import DataFrameLike, convert_to_pandas, is_dataframe
from provenn._core.validation import validate_unmasked
from provenn.domains import Box, Interval
from provenn.errors import InputError
from provenn.perturbation.backends.protocol import Backend

type FeatureValues = ArrayLike | Mapping[str, float] | Mapping[int, float]
type FeatureBounds = tuple[FeatureValues, FeatureValues] | FloatArray | Box


def validate_rows(backend: Backend, X: ArrayLike | DataFrameLike) -> tuple[FloatArray, pd.Index, pd.Index]:
    """Return the values of `X` in the model's feature order, its row index, and the feature names."""
    validate_unmasked(X, "X")
    frame = _convert_to_frame(X, backend)
    if frame.shape[1] != backend.feature_count:
        raise InputError(f"The model takes {backend.feature_count} features, but X has {frame.shape[1]}.")
    if (is_categorical := (frame.dtypes == "category").to_numpy()).any():
        raise InputError(
            f"Column {frame.columns[is_categorical][0]!r} of X is categorical, so epsilon does not apply to "
            "it. Encode it as numbers."
        )
    if set(frame.dtypes) == {np.dtype(np.float64)} and np.isfinite(frame.to_numpy()).all():
        points = frame.to_numpy(copy=True)
    else:
        points = convert_to_matrix(frame, "the data", backend.has_nan_support)
    if (is_too_large := np.abs(points) > limits.MAX_INPUT_MAGNITUDE).any():
        cell = _describe_first_cell(points, frame.columns, is_too_large)
        raise InputError(f"{cell} exceeds the limit of {limits.MAX_INPUT_MAGNITUDE:g} in magnitude.")
    return np.ascontiguousarray(points), frame.index, frame.columns


def _describe_first_cell(points: FloatArray, features: pd.Index, mask: BoolArray) -> str:
    row, column = np.argwhere(mask)[0]
    return f"X[{row}, {features[column]!r}] = {points[row, column]:g} (data row {row + 1})"


def _convert_to_frame(X: ArrayLike | DataFrameLike, backend: Backend) -> pd.DataFrame:
    names = backend.feature_names
    if isinstance(X, pd.Series):
        X = X.to_frame() if backend.feature_count == 1 else X.to_frame().T
    elif hasattr(X, "toarray"):
        raise InputError(
            "X is a sparse matrix, whose implicit entries libraries read as either 0 or missing. "
            "Pass a dense array."
        )
    if is_dataframe(X):
        frame = convert_to_pandas(X)
        has_names = list(map(str, frame.columns)) != list(map(str, range(frame.shape[1])))
        if names is not None and (has_names or set(names) <= set(map(str, frame.columns))):
            return select_columns(frame, names, "the data")
        return frame
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(f"The rows of X differ in length: {error}") from error
    if array.ndim == 1:
        array = array.reshape((-1, 1) if backend.feature_count == 1 else (1, -1))
    if array.ndim == 0 or array.dtype.kind == "c":
        raise InputError(f"X must be a table of real numbers, not {array.dtype} of shape {array.shape}.")
    array = array.reshape(len(array), int(np.prod(array.shape[1:])))  # flattens the images of a network
    return pd.DataFrame(array, columns=names if array.shape[1] == backend.feature_count else None)


def validate_feature_order(
    X: ArrayLike | DataFrameLike, features: pd.Index, epsilon: FeatureValues, bounds: FeatureBounds | None
) -> None:
    """Reject a positional `epsilon` or `bounds` if `X` and the model order the features differently."""
    column_indices = {normalize_name(name): index for index, name in enumerate(getattr(X, "columns", ()))}
    permutation = [column_indices.get(normalize_name(name), -1) for name in features]
    if -1 in permutation or permutation == sorted(permutation):
        return
    for values in (epsilon, *_unpack_bounds(bounds)):
        if not _is_keyed_by_name(values) and len(np.unique(np.asarray(values, np.float64))) > 1:
            raise InputError(
                "X and the model have the features in different orders, so a list is ambiguous. "
                "Pass epsilon and bounds by name, or put the columns of X in the model's order."
            )


def _is_keyed_by_name(values: object) -> bool:
    if isinstance(values, pd.Series):
        return not values.index.equals(pd.RangeIndex(len(values)))
    return isinstance(values, Mapping)


def _validate_feature_values(values: FeatureValues, features: pd.Index, name: str) -> FloatArray:
    """Convert one number, one number per feature, or a mapping from feature names to a 0-D or 1-D array."""
    validate_unmasked(values, name)
    if isinstance(values, Mapping | pd.Series) and _is_keyed_by_name(values):
        values_by_name = dict(values.items())
        for key in values_by_name:
            find_column(key, features, "the model")
        values = select_columns(pd.DataFrame([values_by_name]), list(features), name).iloc[0]
    try:
        array = np.asarray(values, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a number, or one per feature, not {values!r:.80}.") from None
    if array.shape not in ((), (len(features),)):
        raise InputError(
            f"{name} must be one number or {len(features)}, one per feature, but has shape {array.shape}."
        )
    if np.isnan(array).any():
        raise InputError(f"{name} must be a number, not NaN or None.")
    return array


def validate_epsilon(epsilon: FeatureValues, features: pd.Index) -> tuple[float, FloatArray]:
    """Return a radius and the scale of each feature. If `epsilon` is per feature, the radius is 1."""
    values = _validate_feature_values(epsilon, features, "epsilon")
    if (is_invalid := (values < 0) | (values > limits.MAX_EPSILON)).any():
        raise InputError(f"epsilon must be from 0 to {limits.MAX_EPSILON:g}, not {values[is_invalid][0]:g}.")
    return (float(values), np.ones(len(features))) if values.ndim == 0 else (1.0, values.copy())


def validate_bounds(
    bounds: FeatureBounds | None, points: FloatArray, features: pd.Index
) -> tuple[FloatArray, FloatArray]:
    """Return the corners of the input domain, clipped to float32, to which most models cast their inputs."""
    low, high = (_validate_feature_values(bound, features, "each bound") for bound in _unpack_bounds(bounds))
    if (is_outside := (points < low) | (points > high)).any():
        column = np.argwhere(is_outside)[0, 1]
        column_low, column_high = (np.broadcast_to(bound, len(features))[column] for bound in (low, high))
        cell = _describe_first_cell(points, features, is_outside)
        raise InputError(f"{cell} is outside bounds=({column_low:g}, {column_high:g}).")
    return np.maximum(low, -2 * limits.MAX_INPUT_MAGNITUDE), np.minimum(high, 2 * limits.MAX_INPUT_MAGNITUDE)


def _unpack_bounds(bounds: FeatureBounds | None) -> tuple[FeatureValues, FeatureValues]:
    if isinstance(bounds, Box):
        bounds = np.array([_compute_closed_endpoints(interval) for interval in bounds]).T
    try:
        low, high = (-np.inf, np.inf) if bounds is None else bounds
    except TypeError, ValueError:
        raise InputError(f"bounds must be a pair (low, high) or a Box, not {bounds!r:.80}.") from None
    return low, high


def _compute_closed_endpoints(interval: Interval) -> tuple[float, float]:
    """Return the smallest and the largest float64 in `interval`."""
    low = math.nextafter(interval.lower, math.inf) if interval.lower_open else interval.lower
    return low, math.nextafter(interval.upper, -math.inf) if interval.upper_open else interval.upper


def validate_tolerance(tolerance: object) -> float | None:
    if tolerance is None:
        return None
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise InputError(f"tolerance must be a finite number of at least 0, not {tolerance!r}.")
    return float(tolerance)


def is_correct(predictions: AnyArray, y: ArrayLike) -> BoolArray:
    """Return whether each of `predictions` equals its label in `y`."""
    validate_unmasked(y, "y")
    labels = np.asarray(y, dtype=object).ravel()
    if len(labels) != len(predictions):
        raise InputError(f"y has {len(labels)} labels, but X has {len(predictions)} rows.")
    if (is_missing := pd.isna(labels)).any():
        raise InputError(f"The label of data row {is_missing.argmax() + 1} is missing.")
    for label, prediction in zip(labels, predictions.tolist(), strict=True):
        if isinstance(label, str) != isinstance(prediction, str):
            raise InputError(f"The model predicts labels such as {prediction!r}, but y contains {label!r}.")
    return np.asarray(labels == predictions.astype(object), dtype=np.bool_)
