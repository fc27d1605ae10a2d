"""Converts columns of text to their types. A column is converted only if all its cells have that type."""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import pandas as pd

from provenn._core.arrays import AnyArray, IndexArray, ObjectArray
from provenn_cli.tables.cell_types import (
    DECIMAL_MARK_TYPES,
    INTEGER_TYPES,
    MISSING_MARKERS,
    MISSING_TYPES,
    NUMERIC_COLUMN_TYPES,
    PYTHON_SYNTAX_TRANSLATIONS,
    CellType,
    classify_cells,
    is_number,
    normalize_text,
)
from provenn_cli.tables.codes import has_dotted_codes, has_only_plain_decimals, has_padded_codes
from provenn_cli.tables.decimal_marks import DecimalMarkResolver
from provenn_cli.tables.parse_options import ParseOptions

_FACTORIZE_SAMPLE_SIZE = 2000
_MIXED_SAMPLE_SIZE = 50


class _TextColumn(NamedTuple):
    """A factorized column, so that each distinct cell is parsed once."""

    indices: IndexArray | slice  # of each row's cell in `cells`
    cells: list[str]
    cell_types: CellType


def convert_columns(
    columns: list[pd.Series],
    names: list[str],
    file_marks: CellType,
    is_comma_separated: bool,
    options: ParseOptions,
) -> list[pd.Series | AnyArray]:
    """Convert each text column of `columns` to its type.

    `file_marks` is the union of the decimal marks of the columns that are parsed already.
    """
    text_columns = {
        index: _factorize_column(column.to_numpy())
        for index, column in enumerate(columns)
        if column.dtype.kind == "O"
    }
    numeric_indices = {
        index
        for index, (_, cells, cell_types) in text_columns.items()
        if cell_types in NUMERIC_COLUMN_TYPES
        and not has_padded_codes(names[index], cells, cell_types, options)
        and not (
            _is_dotted_code_candidate(names[index], cell_types, options)
            and has_dotted_codes(_drop_missing_cells(cells))
        )
    }
    column_marks = (text_columns[index].cell_types & DECIMAL_MARK_TYPES for index in numeric_indices)
    resolver = DecimalMarkResolver(options, reduce(or_, column_marks, file_marks), is_comma_separated)
    if resolver.file_marks == CellType.COMMA:
        options.decimal_evidence.comma_source = options.source.name
    converted_columns = list(columns)
    for index, (row_indices, cells, cell_types) in text_columns.items():
        name, mark = names[index], None
        if index in numeric_indices:
            mark = resolver.resolve_mark(name, cells, cell_types)
            is_code_candidate = mark == CellType.POINT and _is_dotted_code_candidate(
                name, cell_types, options
            )
            if is_code_candidate and has_only_plain_decimals(present_cells := _drop_missing_cells(cells)):
                # `unify_column_types` converts the column, once the cells of all tables are known.
                cells, mark = [cell if cell in present_cells else "" for cell in cells], None
        elif cell_types not in NUMERIC_COLUMN_TYPES and options.is_used(name):
            cells = cells if options.is_code_column(name) else _normalize_mixed_column(name, cells, resolver)
        converted_columns[index] = _convert_cells(cells, cell_types, mark)[row_indices]
    return converted_columns


def _is_dotted_code_candidate(name: str, cell_types: CellType, options: ParseOptions) -> bool:
    return bool(cell_types & (CellType.POINT | CellType.POINT_OR_THOUSANDS)) and options.is_code_column(name)


def _factorize_column(values: ObjectArray) -> _TextColumn:
    """Apply `pd.factorize`, unless a sample shows that nearly all `values` are distinct."""
    is_mostly_distinct = len(set(values[:_FACTORIZE_SAMPLE_SIZE])) > 0.9 * _FACTORIZE_SAMPLE_SIZE
    indices, distinct_values = (slice(None), values) if is_mostly_distinct else pd.factorize(values)
    cells = list(map(str.strip, distinct_values))
    return _TextColumn(indices, cells, classify_cells(cells))


def _find_missing_cells(cells: list[str]) -> set[str]:
    """Return the `cells` that are missing values in a numeric column."""
    return {cell for cell in cells if not cell[-1:].isdigit() and classify_cells([cell]) in MISSING_TYPES}


def _drop_missing_cells(cells: list[str]) -> set[str]:
    return set(cells) - _find_missing_cells(cells)


def _normalize_mixed_column(name: str, cells: list[str], resolver: DecimalMarkResolver) -> list[str]:
    """Rewrite the numbers in Python's syntax, if `cells` are mostly numbers with some text among them.

    The column stays text. `certify --na` and `--unparsable` then parse each cell with `float`.
    """
    sample = cells[:: 1 + len(cells) // _MIXED_SAMPLE_SIZE]
    if 2 * sum(map(is_number, sample)) < len(sample):
        return cells
    numbers = list(filter(is_number, cells))
    mark = resolver.resolve_mark(name, numbers, classify_cells(numbers))
    if mark is None:
        return cells
    normalized_cells = {cell: cell.translate(PYTHON_SYNTAX_TRANSLATIONS[mark]) for cell in numbers}
    return [normalized_cells.get(cell, cell) for cell in cells]


def _convert_cells(cells: list[str], cell_types: CellType, mark: CellType | None) -> AnyArray:
    """Return `cells` as numbers if `mark` is not None, and otherwise as Booleans or text."""
    if mark is not None and cell_types in INTEGER_TYPES:
        return np.array([int(cell.replace("\u2212", "-")) for cell in cells], dtype=np.int64)
    if cell_types == CellType.BOOLEAN:
        return np.array([cell.lower() == "true" for cell in cells])
    if mark is not None:
        markers, translation = _find_missing_cells(cells), PYTHON_SYNTAX_TRANSLATIONS[mark]
        return np.array([np.nan if cell in markers else float(cell.translate(translation)) for cell in cells])
    markers = set(MISSING_MARKERS)
    if cell_types in CellType.TWO_LETTER_CODE | CellType.MISSING:
        markers.remove("NA")
    joined_cells = "".join(cells)
    is_normalized = joined_cells.isascii() and "'" not in joined_cells
    texts = np.array(cells if is_normalized else list(map(normalize_text, cells)), object)
    if not markers.isdisjoint(cells):
        texts[[cell in markers for cell in cells]] = None
    return texts
