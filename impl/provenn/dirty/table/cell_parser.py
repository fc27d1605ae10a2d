"""Parses the cells of a column as numbers or codes, and detects missing cells."""

import contextlib
import re
from typing import SupportsFloat

import numpy as np
import pandas as pd

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn._core.columns import has_only_booleans
from provenn._core.validation import MAX_EXACT_INTEGER, validate_unmasked
from provenn.dirty.model.conflicts import MISSING
from provenn.dirty.table.frames import convert_to_list
from provenn.errors import InputError

_MAX_LISTED_CELLS = 3
_MAX_SAMPLE_SIZE = 100_000
_INTEGER = re.compile(r"[+-]?\d+")
BOOLEAN_SPELLINGS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], True)
BOOLEAN_SPELLINGS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False)


class CellParser:
    """Parses the cells of a column. Nulls, blank text and `na_values` are missing cells."""

    def __init__(self, na_values: object = None) -> None:
        validate_unmasked(na_values, "na")
        markers = convert_to_list(na_values)
        self.na_values = markers
        self._na_texts = set(map(fold_text, markers)) | {""}
        self._na_numbers: list[float] = []
        for na_value in markers:
            with contextlib.suppress(TypeError, ValueError):
                self._na_numbers.append(
                    float(na_value if isinstance(na_value, SupportsFloat) else str(na_value))
                )

    def _round_na_numbers(self, dtype: object) -> list[float]:
        """Return the numeric `na_values` rounded to `dtype`, since -99.9 differs in float32 and float64."""
        dtype = getattr(dtype, "numpy_dtype", dtype)
        if dtype not in (np.float16, np.float32):
            return self._na_numbers
        with np.errstate(over="ignore"):
            return list(
                np.array(self._na_numbers, np.float16 if dtype == np.float16 else np.float32).tolist()
            )

    def compute_missing_mask(self, values: pd.Index | pd.Series) -> BoolArray:
        """Return the mask of the `values` that represent a missing cell."""
        numbers = self._round_na_numbers(values.dtype)
        is_missing = np.array(values.isin(numbers) if numbers else np.zeros(len(values)), bool)
        if values.dtype.kind == "O":
            texts = map(fold_text, values.to_numpy())
            is_missing |= np.fromiter(map(self._na_texts.__contains__, texts), bool, len(values))
        return is_missing

    def sample_non_missing_cells(self, column: pd.Series) -> pd.Series:
        """Return an evenly spaced sample of the non-missing cells of `column`, for type inference."""
        column = column.dropna()
        column = column.iloc[:: 1 + len(column) // _MAX_SAMPLE_SIZE]
        return column[~self.compute_missing_mask(column)]

    def factorize(self, column: pd.Series, source_name: str) -> tuple[IntArray, pd.Index]:
        """Return a code for each cell of `column`, with MISSING for a missing one, and the value of each
        code.
        """
        try:
            if isinstance(column.dtype, pd.CategoricalDtype):
                codes, values = column.cat.codes.to_numpy(np.int64), column.cat.categories
            else:
                codes, values = pd.factorize(column)
        except TypeError as error:
            raise InputError(
                f"Column {column.name!r} of {source_name} has cells that cannot be compared: {error}"
            ) from None
        if (is_null := self.compute_missing_mask(values)).any():
            return np.append(np.where(is_null, MISSING, np.cumsum(~is_null) - 1), MISSING)[codes], values[
                ~is_null
            ]
        return codes, values

    def compute_equality_codes(self, column: pd.Series, source_name: str) -> IntArray:
        """Return the codes of `factorize`, or offsets from the minimum if `column` has dense integers."""
        if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i" and not self._na_numbers:
            numbers = column.to_numpy(np.int64)
            if int(numbers.max()) - int(low := numbers.min()) < len(numbers):
                return np.asarray(numbers - low)
        return self.factorize(column, source_name)[0]

    def parse_numbers(self, column: pd.Series, source_name: str) -> tuple[FloatArray, BoolArray]:
        """Return `column` as floats, with NaN for missing or unparsable cells, and the unparsable mask."""
        if column.dtype.kind in "mMc":
            raise InputError(
                f"Column {column.name!r} of {source_name} has dtype {column.dtype}. "
                "Convert it to numbers, or list it in categories."
            )
        if column.dtype.kind in "biuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, values = self.factorize(column, source_name)
            parse_cell = parse_boolean if has_only_booleans(values) else _parse_number
            numbers = np.array([*map(parse_cell, values), np.nan])[codes]
        if self._na_numbers:
            numbers = np.where(np.isin(numbers, self._round_na_numbers(column.dtype)), np.nan, numbers)
        if column.dtype.kind != "f" and _has_inexact_integers(column, numbers):
            raise InputError(
                f"Column {column.name!r} of {source_name} has integers above 2**53, which float64 would "
                "round. Subtract an origin, use a coarser unit, or exclude the column from the features."
            )
        is_unparsable = np.isinf(numbers)
        return np.where(is_unparsable, np.nan, numbers) if is_unparsable.any() else numbers, is_unparsable


def _has_inexact_integers(column: pd.Series, numbers: FloatArray) -> bool:
    """Return whether `column`, whose floats are `numbers`, has an integer above 2**53, in any type."""
    is_large = np.isfinite(numbers) & (np.abs(numbers) >= MAX_EXACT_INTEGER)
    texts = map(fold_text, column[is_large]) if is_large.any() else ()
    return any(_INTEGER.fullmatch(text) and abs(int(text)) > MAX_EXACT_INTEGER for text in texts)


def parse_boolean(cell: object) -> object:
    """Return 1.0 or 0.0 if `cell` is a spelling of true or false, and otherwise `cell`."""
    return float(BOOLEAN_SPELLINGS[text]) if (text := fold_text(cell)) in BOOLEAN_SPELLINGS else cell


def fold_text(cell: object) -> str:
    return str(cell).strip().casefold()


def _parse_number(cell: str | SupportsFloat) -> float:
    """Return `cell` as a float, or infinity if it is not a finite number."""
    try:
        return np.inf if isinstance(cell, str) and "_" in cell else float(cell)
    except TypeError, ValueError, OverflowError:
        return np.inf


def create_unparsable_error(column: pd.Series, is_unparsable: BoolArray, source_name: str) -> InputError:
    rows = np.flatnonzero(is_unparsable)
    example_rows = rows[~column.iloc[rows].duplicated().to_numpy()][:_MAX_LISTED_CELLS]
    examples = ", ".join(f"{str(column.iloc[row])!r:.40} (data row {row + 1})" for row in example_rows)
    count_text = (
        f"{len(rows):,} cells that are not numbers" if len(rows) > 1 else "1 cell that is not a number"
    )
    return InputError(
        f"Column {column.name!r} of {source_name} has {count_text}, such as {examples}. "
        "Correct the column, or:\n"
        "  --unparsable missing  (unparsable='missing')  treats such a cell as missing\n"
        "  --unparsable drop     (unparsable='drop')     drops its row\n"
        "  --na TEXT             (na=[...])              adds a missing-value marker\n"
        "  --categories NAME     (categories=[...])      reads the column as categories\n"
        "  --features A,B        (features=[...])        names the features, without this column"
    )
