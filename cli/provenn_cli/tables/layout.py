"""Detects the layout of delimited text: the separator, the header, and the lines before the table."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from provenn import limits
from provenn.errors import InputError
from provenn_cli.tables.cell_types import is_missing, is_number
from provenn_cli.tables.decimal_marks import DECIMAL_ADVICE

_SEPARATORS = "\t;,|"  # ties go to the earlier one, which is less likely to be part of a value
_MAX_SAMPLE_ROWS = 60
MAX_SAMPLE_LINES = 100 * _MAX_SAMPLE_ROWS  # including blank ones
_MAX_SAMPLE_CHARACTERS = 2**22
_YEARS = range(1800, 2200)


@dataclass(frozen=True)
class Layout:
    separator: str
    column_count: int
    header: list[str] | None
    skipped_line_count: int  # of titles and comments before the table
    first_data_line: int  # counted from 0


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start_line: int
    end_line: int

    @property
    def nonempty_indices(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell}


def detect_layout(
    text: str, has_header: bool, decimal: str | None = None, separator: str | None = None
) -> Layout:
    """Infer the layout from the first rows of `text`. A header is detected only if `has_header` is set."""
    csv.field_size_limit(limits.MAX_TABLE_BYTES - 1)
    sample = text[:_MAX_SAMPLE_CHARACTERS]
    declaration = None if separator else re.match(r'"?sep=(.)"?\n', sample)
    candidates = separator or (declaration[1] if declaration else _SEPARATORS)
    rows_by_separator = {candidate: _parse_sample_rows(sample, candidate) for candidate in candidates}
    separator = max(
        candidates, key=lambda candidate: _score_separator(rows_by_separator[candidate], candidate)
    )
    if separator == "," and ";" in candidates and _is_decimal_comma_column(rows_by_separator[";"], decimal):
        separator = ";"
    rows = rows_by_separator[separator][1 if declaration else 0 :]
    if not rows:
        raise InputError("the file is empty.")
    top_index = _find_top_row(rows)
    top_row = rows[top_index]
    if has_header and _is_header(top_row, rows[top_index + 1 :]):
        skipped_line_count = top_row.start_line if top_index else 0
        return Layout(separator, len(top_row.cells), top_row.cells, skipped_line_count, top_row.end_line)
    # Without a header to mark the start of the table, only comments are skipped.
    first_row = next((row for row in rows if not row.cells[0].startswith("#")), top_row)
    skipped_line_count = 0 if first_row is rows[0] else first_row.start_line
    return Layout(separator, len(first_row.cells), None, skipped_line_count, first_row.start_line)


def _is_decimal_comma_column(rows: list[_Row], decimal: str | None) -> bool:
    """Return whether `rows`, which are not split at commas, are one column of numbers such as 1,5."""
    rows = [row for row in rows if not row.cells[0].startswith("#")]
    if decimal == "." or not rows or any(len(row.cells) > 1 for row in rows):
        return False
    cells = [row.cells[0] for row in rows]
    has_name = "," not in cells[0] and not is_number(cells[0])
    values = cells[1:] if has_name else cells
    example = next((value for value in values if "," in value), None)
    if example is None or not all(is_number(value) or is_missing(value) for value in values):
        return False
    if decimal is None and has_name:
        raise InputError(f"{example!r} below {cells[0]!r} may be one number or two fields. {DECIMAL_ADVICE}")
    return decimal == ","


def _parse_sample_rows(sample: str, separator: str) -> list[_Row]:
    """Return the first non-blank rows of `sample`."""
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    rows, start_line = [], 0
    for cells in islice(reader, MAX_SAMPLE_LINES):
        row = _Row([cell.strip() for cell in cells], start_line, reader.line_num)
        start_line = reader.line_num
        if row.nonempty_indices:
            rows.append(row)
        if len(rows) == _MAX_SAMPLE_ROWS:
            break
    return rows


def _score_separator(rows: list[_Row], separator: str) -> tuple[int, bool]:
    """Return the sort key of `separator`: the number of `rows` with the most frequent field count.

    The second element makes the comma the default if no separator splits a row.
    """
    width_counts = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    row_count = max(width_counts.values(), default=0)
    return row_count, row_count == 0 and separator == ","


def _find_top_row(rows: list[_Row]) -> int:
    """Return the index of the table's first row, after titles, export metadata and column group names."""
    width_counts = Counter(len(row.cells) for row in reversed(rows))
    modal_width = max(width_counts, key=lambda width: (width > 1, width_counts[width]))
    used_indices = set().union(*(row.nonempty_indices for row in rows if len(row.cells) == modal_width))
    for index, row in enumerate(rows):
        nonempty_indices = row.nonempty_indices
        if used_indices - {0} <= nonempty_indices:  # an index column often has no name
            if index == 0 or not any(map(is_number, row.cells)) or _has_consecutive_numbers(row):
                return index
            break
        if len(nonempty_indices) > max(2, len(used_indices) // 2):
            return index
    # The header has empty cells, or is absent: take the row with the most cells before the first data row.
    data_index = next((index for index, row in enumerate(rows) if _is_data_row(row, modal_width)), len(rows))
    return max(range(data_index), key=lambda index: len(rows[index].nonempty_indices), default=0)


def _is_data_row(row: _Row, column_count: int) -> bool:
    return len(row.cells) == column_count and any(map(is_number, row.cells))


def _is_header(top_row: _Row, later_rows: list[_Row]) -> bool:
    names = top_row.cells
    if names[0].startswith("#") and later_rows and len(names) == 1 < len(later_rows[0].cells):
        return False  # a comment, as numpy.savetxt writes
    if not any(map(is_number, names)):
        return True
    columns = [
        (name, [cell for row in later_rows for cell in row.cells[index : index + 1] if not is_missing(cell)])
        for index, name in enumerate(names)
    ]
    if any(
        not is_missing(name) and not is_number(name) and cells and all(map(is_number, cells))
        for name, cells in columns
    ):
        return True
    if not _has_consecutive_numbers(top_row):
        return False
    # Names such as 0, 1, 2 or 2019, 2020 are a header if the cells below them are not all integers.
    cells_below_numbers = (cell for name, cells in columns if is_number(name) for cell in cells)
    if not names[0] or any(not cell.lstrip("-").isdigit() for cell in cells_below_numbers):
        return True
    raise InputError(
        f"line {top_row.start_line + 1} ({', '.join(names[:4])}) may be a header or a row of data. "
        "Give the columns names that are not numbers."
    )


def _has_consecutive_numbers(row: _Row) -> bool:
    """Return whether the numbers in `row` are 0, 1, 2, ... as pandas names columns, or consecutive years."""
    cells = [cell for cell in row.cells if is_number(cell)]
    if not cells or not all(re.fullmatch("[0-9]{1,5}", cell) for cell in cells):
        return False
    start = int(cells[0])
    is_valid_start = start == 0 or (start in _YEARS and len(cells) > 1)
    return is_valid_start and list(map(int, cells)) == list(range(start, start + len(cells)))
