"""Detects codes that look like numbers (01234, 1.10), and gives a column the same type in all tables."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from provenn._core.column_types import count_sampled_cells
from provenn._core.columns import is_numeric_text, normalize_name
from provenn_cli.options import DecimalEvidence
from provenn_cli.tables.cell_types import DECIMAL_MARK_TYPES, CellType
from provenn_cli.tables.parse_options import ParseOptions

_MAX_PADDED_DIGITS = 3
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?")
_TRAILING_ZERO = re.compile(r"\.[0-9]+0$")


def has_padded_codes(name: str, cells: list[str], cell_types: CellType, options: ParseOptions) -> bool:
    """Return whether the leading zeros in the `cells` of column `name` are significant, as in 01234."""
    if CellType.LEADING_ZERO not in cell_types or cell_types & (DECIMAL_MARK_TYPES | CellType.EXPONENT):
        return False
    if options.is_code_column(name):
        return True
    unsigned_cells = {cell.lstrip("-+\u2212") for cell in cells if cell[-1:].isdigit()}
    padded_cells = {cell for cell in unsigned_cells if cell[0] == "0" and len(cell) > 1}
    padded_width = max(map(len, padded_cells))
    if padded_width > _MAX_PADDED_DIGITS:
        return True
    if normalize_name(name) in options.number_columns or min(map(len, unsigned_cells)) < padded_width:
        return False
    return len(padded_cells) > 1 or padded_width == _MAX_PADDED_DIGITS  # padded to a fixed width throughout


def has_only_plain_decimals(cells: Collection[object]) -> bool:
    """Return whether all `cells` are text in Python's number syntax, and at least one has a point."""
    return all(isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) for cell in cells) and any(
        "." in str(cell) for cell in cells
    )


def has_dotted_codes(cells: Collection[str]) -> bool:
    """Return whether conversion to float would merge distinct `cells` (1.1, 1.10) or alter one (1.9, 1.10).

    Integers written as 1 and 1.0, and numbers formatted to a fixed number of decimals, are not codes.
    """
    if not has_only_plain_decimals(cells) or all(map(float.is_integer, values := set(map(float, cells)))):
        return False
    has_fixed_precision = len({len(cell.partition(".")[2]) for cell in cells}) == 1
    return len(values) < len(set(cells)) or (
        not has_fixed_precision and any(map(_TRAILING_ZERO.search, cells))
    )


def has_text_codes(column: pd.Series) -> bool:
    """Return whether the parsed `column` is non-empty text that does not represent quantities."""
    return column.dtype.kind == "O" and column.notna().any() and not is_numeric_text(column)


def unify_column_types(
    tables: Sequence[pd.DataFrame], code_columns: Collection[str], evidence: DecimalEvidence
) -> None:
    """Convert each column that contains codes in one of `tables` to text in all `tables`, in place.

    Decimals in `code_columns`, which the parser returns as text, are converted to floats. They remain text if
    they are codes, or if `evidence.has_dotted_codes` was set by an earlier table of the command.
    """
    has_earlier_codes = evidence.has_dotted_codes
    locations_by_key: dict[str, list[tuple[pd.DataFrame, str]]] = {}
    for table in tables:
        for name in table.columns:
            locations_by_key.setdefault(normalize_name(name), []).append((table, name))
    for key, locations in locations_by_key.items():
        if len(locations) == 1 and key not in code_columns:
            continue
        numeric_locations = [(table, name) for table, name in locations if table[name].dtype.kind in "iuf"]
        text_locations = [(table, name) for table, name in locations if table[name].dtype.kind == "O"]
        cells = _collect_decimals([table[name] for table, name in locations]) if key in code_columns else None
        if cells and not has_earlier_codes and not has_dotted_codes(cells):
            for table, name in text_locations:
                indices, distinct_cells = pd.factorize(table[name])  # a missing cell has index -1
                table[name] = np.array([*map(float, distinct_cells), np.nan])[indices]
            continue
        if key in code_columns and (
            cells or any(_has_decimal_text(table[name]) for table, name in text_locations)
        ):
            evidence.has_dotted_codes = True
        if numeric_locations and (
            cells or any(has_text_codes(table[name]) for table, name in text_locations)
        ):
            for table, name in numeric_locations:
                table[name] = table[name].map(format_code, na_action="ignore").astype(object)


def _has_decimal_text(column: pd.Series) -> bool:
    return any(has_only_plain_decimals([cell]) for cell in count_sampled_cells(column))


def _collect_decimals(columns: Sequence[pd.Series]) -> set[str] | None:
    """Return the distinct cells of `columns` as text, or None if a text cell is not a plain decimal."""
    text_columns = [column for column in columns if column.dtype.kind == "O"]
    first_cells = (cell for column in text_columns for cell in column.iloc[:1].dropna())
    if not all(_PLAIN_NUMBER.fullmatch(str(cell)) for cell in first_cells):
        return None  # avoids hashing a long column of text keys
    cells = {cell for column in text_columns for cell in column.unique() if pd.notna(cell)}
    if not has_only_plain_decimals(cells):
        return None
    numbers = {
        number for column in columns if column.dtype.kind in "iuf" for number in column.dropna().unique()
    }
    return cells | set(map(format_code, numbers - set(map(float, cells))))


def format_code(number: float) -> str:
    return str(number).removesuffix(".0")
