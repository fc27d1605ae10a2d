"""Converts pandas and Polars frames, lists and or-set cells to the forms that the table reader takes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from provenn._core.dataframes import convert_to_pandas, is_dataframe
from provenn._core.validation import validate_unmasked
from provenn.errors import InputError

_OR_SET_TYPES = (list, tuple, set, frozenset, np.ndarray)


def convert_frame(table: object, source_name: str) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return _replace_masked_cells(table)
    if type(table).__module__.partition(".")[0] == "polars" and is_dataframe(table):
        return convert_to_pandas(table)
    raise InputError(f"Expected a pandas or polars DataFrame as {source_name}, not {type(table).__name__}.")


def _replace_masked_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with None for `np.ma.masked`, which iteration over a masked array yields."""
    for index in np.flatnonzero(frame.dtypes == np.dtype(object)).tolist():
        if _has_mixed_cells(column := frame.iloc[:, index]):
            is_masked = np.array([cell is np.ma.masked for cell in column])
            if is_masked.any():
                frame = frame.copy(deep=False)
                frame.isetitem(index, np.where(is_masked, np.array(None), column.to_numpy()))
    return frame


def _has_mixed_cells(column: pd.Series) -> bool:
    return bool(column.dtype == object and pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")))


def convert_to_list(values: object) -> list[object]:
    """Return `values` as a list. A scalar gives one item, and None gives none."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and pd.api.types.is_list_like(values) else [values]


def split_or_sets(column: pd.Series) -> tuple[pd.Series, dict[int, list[object]]]:
    """Return `column` with its list and set cells marked as missing, and those cells by row index."""
    if not _has_mixed_cells(column):
        return column, {}
    or_sets = {row: list(cell) for row, cell in enumerate(column) if isinstance(cell, _OR_SET_TYPES)}
    for values in or_sets.values():
        validate_unmasked(values, f"An or-set of column {column.name!r}")
    is_or_set = np.isin(np.arange(len(column)), list(or_sets))
    return column.mask(is_or_set, None), or_sets
