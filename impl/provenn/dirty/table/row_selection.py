"""Converts row selections and per-row arguments to arrays."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from provenn._core.arrays import BoolArray, IntArray
from provenn._core.columns import find_column
from provenn._core.validation import validate_unmasked
from provenn.dirty.table.cell_parser import BOOLEAN_SPELLINGS, CellParser, fold_text
from provenn.dirty.table.frames import convert_to_list
from provenn.errors import InputError

type RowSelection = bool | str | Iterable[object]


def find_row_indices(labels: Sequence[Hashable], frame: pd.DataFrame, parameter_name: str) -> IntArray:
    if not frame.index.is_unique:
        raise InputError(
            f"{parameter_name} selects rows by index label, but the index has duplicates. "
            "Call reset_index first."
        )
    indices = np.asarray(frame.index.get_indexer(labels))
    if (indices < 0).any():
        raise InputError(
            f"{parameter_name} selects row {labels[int(indices.argmin())]!r}, which is not in the index."
        )
    return indices


def build_row_mask(
    selection: RowSelection, frame: pd.DataFrame, parameter_name: str, source_name: str
) -> BoolArray:
    """Return a mask from `selection`: the name of a Boolean column, one Boolean per row, or index labels."""
    validate_unmasked(selection, parameter_name)
    if isinstance(selection, bool):
        return np.full(len(frame), selection)
    if isinstance(selection, str):
        column = frame[find_column(selection, frame.columns, source_name)]
        codes, values = CellParser().factorize(column, source_name)
        booleans = [BOOLEAN_SPELLINGS.get(fold_text(value)) for value in values]
        if None in booleans:
            invalid_value = values[booleans.index(None)]
            raise InputError(
                f"{parameter_name} must name a Boolean column, but {column.name!r} contains "
                f"{str(invalid_value)!r:.40}."
            )
        return np.array([*booleans, False], bool)[codes]
    if isinstance(selection, dict):
        selection = pd.Series(selection)
    items = pd.Series(
        selection if isinstance(selection, pd.Series | np.ndarray) else convert_to_list(selection)
    ).infer_objects()
    is_zero_one = not items.is_unique and items.isin([0, 1]).all()
    if items.dtype.kind == "b" or is_zero_one:
        return np.array(
            align_row_values(selection, frame, parameter_name).astype("boolean").fillna(False), bool
        )
    mask = np.zeros(len(frame), bool)
    mask[find_row_indices(items.tolist(), frame, parameter_name)] = True
    return mask


def align_row_values(values: object, frame: pd.DataFrame, parameter_name: str) -> pd.Series:
    """Return one value per row of `frame`: by index from a Series or a dict, and otherwise in order."""
    validate_unmasked(values, parameter_name)
    if isinstance(values, dict):
        values = pd.Series(values)
    if isinstance(values, pd.Series) and not values.index.equals(frame.index):
        if not values.index.is_unique or not frame.index.isin(values.index).all():
            raise InputError(f"{parameter_name} must have one value for each index label of the table.")
        return values.reindex(frame.index)
    series = pd.Series(values if isinstance(values, pd.Series | np.ndarray) else convert_to_list(values))
    if len(series) != len(frame):
        raise InputError(
            f"{parameter_name} has {len(series):,} values, but the table has {len(frame):,} rows."
        )
    return series
