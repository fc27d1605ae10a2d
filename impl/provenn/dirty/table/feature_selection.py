"""Selects the features of `certify`, and rejects an ambiguous default selection."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from provenn._core.column_types import is_identifier, is_row_counter
from provenn._core.columns import (
    FEATURES_ADVICE,
    INDEX_COLUMN_NAME,
    find_column,
    is_numeric_column,
    normalize_name,
    validate_default_features,
    validate_omitted_column,
)
from provenn.dirty.model.dependencies import Dependency
from provenn.dirty.table.dirty_table import TRAIN
from provenn.dirty.table.frames import convert_to_list, split_or_sets
from provenn.dirty.table.reader import ParseOptions
from provenn.errors import InputError


def select_features(
    train: pd.DataFrame,
    queries: pd.DataFrame,
    requested: object,
    label: Hashable,
    mask_columns: Sequence[Hashable],
    dependencies: Sequence[Dependency],
    options: ParseOptions,
) -> list[Hashable]:
    """Return the `requested` features, or the defaults if it is None, followed by `options.categories`."""
    if requested is None:
        candidates = train.drop(columns=[label, *mask_columns, INDEX_COLUMN_NAME], errors="ignore")
        names = _select_default_features(candidates, queries, dependencies, options)
        for name in names:
            find_column(name, train.columns, TRAIN)  # rejects a duplicate name
        _validate_no_key([name for name in names if name not in options.categories], train, dependencies)
    else:
        names = [find_column(name, train.columns, TRAIN) for name in convert_to_list(requested)]
        if label in names:
            raise InputError(f"The label {label!r} cannot be a feature as well.")
    names = list(dict.fromkeys([*names, *(name for name in options.categories if name != label)]))
    if not names:
        raise InputError(f"The training table and the queries share no column of numbers. {FEATURES_ADVICE}")
    return names


def _select_default_features(
    candidates: pd.DataFrame, queries: pd.DataFrame, dependencies: Sequence[Dependency], options: ParseOptions
) -> list[Hashable]:
    query_keys = set(map(normalize_name, queries.columns))
    dependency_columns = {name for fd in dependencies for name in fd.left + fd.right}
    features, absent_names = [], []
    for name, raw_column in candidates.items():
        is_shared = normalize_name(name) in query_keys
        if not is_shared and name in dependency_columns:
            continue
        column, or_sets = split_or_sets(raw_column)
        recorded_cells = options.parser.sample_non_missing_cells(column)
        if (
            column.dtype.kind not in "iu" or recorded_cells.empty
        ):  # a sample of integers would hide their duplicates
            column = recorded_cells
        or_set_values = (value for values in or_sets.values() for value in values)
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        has_numeric_options = any(isinstance(value, int | float | np.number) for value in or_set_values)
        if has_numeric_options or (not is_categorical and is_numeric_column(column)):
            if is_shared:
                features.append(column)
            elif not (is_identifier(column) or is_row_counter(column)):
                absent_names.append(name)
        elif is_shared and name not in options.categories:
            validate_omitted_column(column, TRAIN)
    if absent_names:
        raise InputError(f"The queries lack the numeric columns {absent_names!r:.200}. {FEATURES_ADVICE}")
    validate_default_features([column for column in features if column.name not in options.categories], TRAIN)
    return [column.name for column in features]


def _validate_no_key(
    features: Sequence[Hashable], train: pd.DataFrame, dependencies: Sequence[Dependency]
) -> None:
    """Raise InputError if one of `features` is part of a key of `dependencies`.

    A key is an lhs that determines every other column of `train`, including a feature.
    """
    for left in dict.fromkeys(fd.left for fd in dependencies):
        determined_columns = {name for fd in dependencies if set(fd.left) <= set(left) for name in fd.right}
        is_key = {*left, *determined_columns, INDEX_COLUMN_NAME} >= set(train.columns)
        key_features = [name for name in left if name in features]
        if is_key and key_features and determined_columns.intersection(features):
            raise InputError(
                f"Column {key_features[0]!r} of {TRAIN} is a key of the dependencies, so it may be an "
                f"identifier and not a feature. {FEATURES_ADVICE}"
            )
