"""Column lookup by name, selection of the default features, and conversion of columns to numbers."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import FloatArray
from provenn._core.column_names import is_counter_name, is_identifier_name, is_probable_identifier_name
from provenn._core.column_types import (
    count_sampled_cells,
    has_integer_dates,
    has_quantities,
    is_identifier,
    is_row_counter,
    is_temporal,
)
from provenn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FEATURES_ADVICE = "Name the feature columns with --features (features=[...] in Python)."

_BOOLEAN_VALUES = {"false": 0.0, "true": 1.0}
_NUMERIC_KINDS = "biuf"
INDEX_COLUMN_NAME = "Unnamed: 0"  # a first column without a name, as pandas and R write their index
_MAX_LISTED_NAMES = 12
_MAX_SAMPLE_SIZE = 1000
# A number with a currency, a unit, brackets or separators: a quantity that `float` cannot parse.
_QUANTITY = re.compile(r"[^\w#]{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?[-)]?\s?(?:[^\d\s]{1,8}[23]?)?")
_DATE = re.compile(r"\d{1,4}\. ?\d{1,2}\. ?\d{2,4}")
_CODE = re.compile(r"\+?0\d+|\d{16,}")
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def normalize_name(name: Hashable) -> str:
    """Return `name` in NFKC form and casefolded, without whitespace and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def find_spelling_variants[T: Hashable](values: Iterable[T]) -> tuple[T, T] | None:
    """Return two distinct `values` that differ only in case, spacing or a final period, or None."""
    first_spellings: dict[str, T] = {}
    for value in values:
        if (candidate := first_spellings.setdefault(normalize_name(value).rstrip("."), value)) != value:
            return candidate, value
    return None


def find_column[T: Hashable](
    name: Hashable, available_names: Iterable[T], source_name: str = "the table"
) -> T:
    """Return the one of `available_names` that equals `name`, exactly or else after `normalize_name`."""
    names = list(available_names)
    matches = [candidate for candidate in names if candidate == name]
    matches = matches or [
        candidate for candidate in names if normalize_name(candidate) == normalize_name(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"More than one column of {source_name} matches {name!r}: {format_names(matches)}.")
    names_by_key = {normalize_name(candidate): candidate for candidate in names}
    close_matches = difflib.get_close_matches(normalize_name(name), names_by_key, n=1)
    hint = (
        f"Did you mean {names_by_key[close_matches[0]]!r}?"
        if close_matches
        else f"Its columns are {format_names(names)}."
    )
    raise InputError(f"There is no column {name!r} in {source_name}. {hint}")


def select_columns(
    frame: pd.DataFrame, names: Sequence[Hashable], source_name: str = "the table"
) -> pd.DataFrame:
    """Return the columns of `frame` that match `names`, in that order and renamed to `names`."""
    available_names = list(frame.columns)
    matches = [find_column(name, available_names, source_name) for name in names]
    return frame[matches].set_axis(list(names), axis=1)


def select_default_features(
    frame: pd.DataFrame, exclude: Iterable[Hashable] = (), source_name: str = "the table"
) -> list[str]:
    """Return the names of the numeric columns not in `exclude`. Raise InputError for an ambiguous column."""
    excluded = {*exclude, INDEX_COLUMN_NAME}
    features = []
    for name, column in frame.items():
        if name in excluded:
            continue
        if is_numeric_column(column):
            _convert_to_floats(
                column, source_name, advice=" Correct the cell, or omit this column with --features."
            )
            features.append(column)
        else:
            validate_omitted_column(column, source_name)
    if not features:
        raise InputError(f"There is no column of numbers in {source_name} to use as a feature.")
    validate_default_features(features, source_name)
    return [column.name for column in features]


def is_numeric_column(column: pd.Series) -> bool:
    """Return whether `column` contains numbers or Booleans, even if some of its cells cannot be parsed."""
    if column.isna().all():
        return False
    if column.dtype.kind in _NUMERIC_KINDS:
        return True
    return has_only_booleans(column.dropna()) or (is_numeric_text(column) and not is_temporal(column))


def validate_default_features(features: Sequence[pd.Series], source_name: str) -> None:
    """Raise InputError if one of the default `features` may be an identifier or a date."""
    for column in features:
        if is_identifier(column):
            evidence = "has the name of an identifier"
        elif has_integer_dates(column):
            evidence = "contains dates as integers"
        elif len(features) > 1 and is_row_counter(column):
            evidence = "contains distinct integers, as a row counter or an identifier does"
        else:
            continue
        raise InputError(
            f"Column {column.name!r} of {source_name} {evidence}, so it may not be a feature. "
            + FEATURES_ADVICE
        )


def validate_omitted_column(column: pd.Series, source_name: str) -> None:
    """Raise InputError if `column`, which is not a default feature, may have been intended as one."""
    if column.isna().all() or is_identifier_name(column.name):
        return
    if is_temporal(column):
        content = "dates or times"
    elif column.dtype.kind == "c":
        content = "complex numbers"
    elif has_quantities(column) and not _has_identifier_codes(column):
        content = "numbers mixed with text, units or leading zeros, or very long integers"
    else:
        return
    raise InputError(
        f"Column {column.name!r} of {source_name} contains {content}, so it is ambiguous whether it is a "
        f"feature. {FEATURES_ADVICE}"
    )


def _has_identifier_codes(column: pd.Series) -> bool:
    """Return whether `column` contains only digits, under a name such as `policyid` or `contract_no`."""
    has_identifier_name = is_probable_identifier_name(column.name) or is_counter_name(column.name)
    return has_identifier_name and all(map(str.isdecimal, count_sampled_cells(column)))


def convert_to_matrix(
    frame: pd.DataFrame, source_name: str = "the table", allow_missing: bool = False
) -> FloatArray:
    """Return `frame` as a matrix of finite numbers, with NaN for missing cells if `allow_missing` is set."""
    matrix = np.empty(frame.shape)
    for column_index, (_, column) in enumerate(frame.items()):
        matrix[:, column_index] = _convert_to_floats(column, source_name)
    is_invalid = np.isinf(matrix) if allow_missing else ~np.isfinite(matrix)
    if is_invalid.any():
        row, column_index = map(int, np.unravel_index(is_invalid.argmax(), is_invalid.shape))
        reason = "missing" if np.isnan(matrix[row, column_index]) else "infinite"
        raise InputError(
            f"{format_cell_location(source_name, row, frame.columns[column_index])}: the value is {reason}."
        )
    return matrix


def has_only_booleans(cells: Iterable[object]) -> bool:
    """Return whether all `cells` are true or false. One missing cell gives such a column an object dtype."""
    return all(str(cell).strip().casefold() in _BOOLEAN_VALUES for cell in cells)


def is_numeric_text(column: pd.Series) -> bool:
    """Return whether a text `column` contains mostly quantities, and no codes such as 01234."""
    if column.dtype.kind != "O" or column.dtype.name == "category":
        return False
    present_cells = column.dropna()
    cells = [str(cell) for cell in present_cells.iloc[:: 1 + len(present_cells) // _MAX_SAMPLE_SIZE]]
    if 2 * sum(bool(_QUANTITY.fullmatch(cell)) and not _DATE.fullmatch(cell) for cell in cells) < len(cells):
        return False
    return has_quantities(column) and not any(_CODE.fullmatch(str(cell)) for cell in present_cells)


def _convert_to_floats(column: pd.Series, source_name: str, advice: str = "") -> FloatArray:
    if column.dtype.kind in _NUMERIC_KINDS:
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    values = np.full(len(column), np.nan)
    for row, (cell, is_missing) in enumerate(zip(column, column.isna(), strict=True)):
        if is_missing:
            continue
        try:
            values[row] = float(_BOOLEAN_VALUES.get(str(cell).strip().casefold(), cell))
        except TypeError, ValueError, OverflowError:
            reason = "is not a number"
            if _AMBIGUOUS_NUMBER.fullmatch(str(cell)):
                reason = "may have a decimal comma or a thousands separator; write it with a decimal point"
            raise InputError(
                f"{format_cell_location(source_name, row, column.name)}: {cell!r:.60} {reason}.{advice}"
            ) from None
    return values


def format_cell_location(source_name: str, row: int, column: Hashable) -> str:
    """Return the location of a cell for an error message. `row` counts from 0, and the message from 1."""
    return f"In {source_name}, data row {row + 1}, column {column!r}"


def format_names(names: Sequence[Hashable], format_name: Callable[[Hashable], str] = repr) -> str:
    """Join the first `_MAX_LISTED_NAMES` of `names` with commas, and count the others."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(map(format_name, names[:_MAX_LISTED_NAMES])) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )
