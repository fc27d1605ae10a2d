"""Reads the training and query tables into feature matrices and label columns."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.columns import (
    convert_to_matrix,
    find_column,
    format_cell_location,
    format_names,
    normalize_name,
    select_columns,
    select_default_features,
)
from provenn._core.labels import validate_class_labels
from provenn._core.validation import MAX_EXACT_INTEGER
from provenn.errors import InputError
from provenn_cli.commands.knn.request import Request
from provenn_cli.tables import read_tables
from provenn_cli.tables.codes import format_code
from provenn_cli.tables.labels import validate_label_spelling

_CONTINUOUS_LABEL_ADVICE = "Add --regress to predict its mean, or --exact-labels if each value is a class."
_RADIAN_TOLERANCE = 1e-4  # for a bound that was rounded up, as in 1.5708
_LATITUDE_WORDS = {"lat", "latitude"}
_LONGITUDE_WORDS = {"lon", "lng", "long", "longitude"}
_DEGREE_WORDS = {"deg", "degree", "degrees", "°"}


class Inputs(NamedTuple):
    features: list[str]
    omitted_columns: list[str]  # of the training table: neither features nor labels
    points: AnyArray
    queries: AnyArray | None
    targets: pd.DataFrame  # the label columns of the training table
    query_targets: pd.DataFrame  # the label columns that the query table has


def read_inputs(request: Request) -> Inputs:
    """Read and validate the tables of `request`."""
    tables = read_tables(
        request.sources,
        used_columns=None if request.features is None else [*request.features, *request.labels],
        code_columns=() if request.regress else request.labels,
    )
    train, query_table = tables[0], tables[-1]
    labels = list(dict.fromkeys(find_column(name, train.columns, request.train) for name in request.labels))
    features = _select_features(request, train, query_table, labels)
    points, queries = _build_matrix(request, train[features], request.train), None
    if request.queries is not None:
        query_features = select_columns(query_table, features, request.queries)
        queries = _build_matrix(request, query_features, request.queries)
    candidate_count = len(points) - (queries is None)
    if request.radius is None and request.neighbor_count > candidate_count:
        raise InputError(
            f"{request.train} has only {candidate_count} rows to search, but -k is {request.neighbor_count}."
        )
    targets = pd.DataFrame({name: _convert_target(request, train[name]) for name in labels})
    query_keys = set(map(normalize_name, query_table.columns))
    query_targets = select_columns(
        query_table, [name for name in labels if normalize_name(name) in query_keys]
    )
    for name, column in query_targets.items():
        if not (request.regress or request.exact_labels):
            validate_label_spelling(targets[name], column)
        elif targets[name].dtype.kind == "O" and column.dtype.kind in "iuf":
            query_targets[name] = column.map(format_code, na_action="ignore")
    used_columns = {*features, *labels}
    omitted_columns = [name for name in train.columns if name not in used_columns]
    return Inputs(features, omitted_columns, points, queries, targets, query_targets)


def _select_features(
    request: Request, train: pd.DataFrame, query_table: pd.DataFrame, labels: list[str]
) -> list[str]:
    if request.features is not None:
        features = [find_column(name, train.columns, request.train) for name in request.features]
        if len({*features, *labels}) < len(features) + len(labels):
            raise InputError("Name each column only once in --features and --label.")
        return features
    features = select_default_features(train, labels, request.train)
    column_count = query_table.shape[1]
    has_no_header = list(query_table.columns) == list(map(str, range(column_count)))
    if has_no_header and column_count not in (len(features), train.shape[1]):
        raise InputError(
            f"{request.queries} has {column_count} columns, but {request.train} has {len(features)} features."
        )
    query_keys = set(map(normalize_name, query_table.columns))
    if missing_features := [name for name in features if normalize_name(name) not in query_keys]:
        raise InputError(
            f"{request.queries} lacks these numeric columns of {request.train}: "
            f"{format_names(missing_features, str)}. Choose the features with --features."
        )
    return features


def _build_matrix(request: Request, table: pd.DataFrame, source_name: str) -> AnyArray:
    matrix = convert_to_matrix(table, source_name, allow_missing=request.metric == "nan_euclidean")
    if request.metric == "haversine":
        _validate_coordinates(matrix, list(table.columns), request.degrees, source_name)
        return np.radians(matrix) if request.degrees else matrix
    is_large = np.abs(matrix).max(axis=0) >= MAX_EXACT_INTEGER
    if is_large.any():  # keep the integers, such as timestamps, that float64 has rounded
        matrix = matrix.astype(object)
        for column in np.flatnonzero(is_large):
            matrix[:, column] = list(
                map(_parse_exact_integer, table.iloc[:, column], matrix[:, column], strict=True)
            )
    return matrix


def _validate_coordinates(matrix: FloatArray, names: list[str], is_degrees: bool, source_name: str) -> None:
    """Raise InputError if `matrix` or `names` contradict haversine's unit or order (latitude, longitude)."""
    if len(names) != 2:
        raise InputError(
            f"Haversine takes 2 features, latitude and longitude, but {source_name} has {len(names)}: "
            f"{format_names(names, str)}. Choose them with --features, and add --degrees if they are in "
            "degrees."
        )
    order_advice = "Haversine takes latitude first; --features sets the order."
    words = [set(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+|°", name))) for name in names]
    if words[0] & _LONGITUDE_WORDS and words[1] & _LATITUDE_WORDS:
        raise InputError(f"In {source_name}, column {names[0]!r} comes before {names[1]!r}. {order_advice}")
    for index, (coordinate, max_degrees) in enumerate([("latitude", 90), ("longitude", 360)]):
        limit = max_degrees if is_degrees else np.radians(max_degrees) + _RADIAN_TOLERANCE
        row = np.abs(matrix[:, index]).argmax()
        if abs(matrix[row, index]) > limit:
            unit = "degrees." if is_degrees else "radians. Add --degrees if it is in degrees."
            raise InputError(
                f"{format_cell_location(source_name, int(row), names[index])}: {matrix[row, index]:g} "
                f"is not a {coordinate} of at most {limit:.3g} {unit} {order_advice}"
            )
        if not is_degrees and words[index] & _DEGREE_WORDS:
            raise InputError(
                f"In {source_name}, the column name {names[index]!r} indicates degrees, but haversine takes "
                "radians. Add --degrees, or rename the column."
            )


def _parse_exact_integer(cell: object, rounded_value: float) -> float:
    try:
        return int(str(cell))
    except ValueError:
        return rounded_value


def _convert_target(request: Request, column: pd.Series) -> pd.Series | FloatArray:
    """Return the label `column` as numbers for regression, and otherwise as classes."""
    if request.regress:
        return convert_to_matrix(column.to_frame(), request.train)[:, 0]
    if (is_missing := column.isna()).any():
        location = format_cell_location(request.train, is_missing.argmax(), column.name)
        raise InputError(f"{location}: the label is missing.")
    if not request.exact_labels:
        validate_label_spelling(column)
        validate_class_labels(column, request.train, _CONTINUOUS_LABEL_ADVICE)
    if column.dtype.kind != "f":
        return column
    is_exact_integer = (column % 1 == 0) & (column.abs() < MAX_EXACT_INTEGER)
    return column.astype(np.int64) if is_exact_integer.all() else column.map(format_code)
