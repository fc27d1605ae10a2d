"""Reads and writes Excel workbooks."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, cast

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.worksheet.worksheet import Worksheet

from provenn import limits
from provenn.errors import InputError
from provenn_cli.tables.cell_types import ESCAPED_FORMULA, NO_TYPES, is_number
from provenn_cli.tables.conversion import convert_columns
from provenn_cli.tables.delimited import build_frame, resolve_column_names, validate_no_totals_row
from provenn_cli.tables.layout import MAX_SAMPLE_LINES, Layout, detect_layout
from provenn_cli.tables.parse_options import ParseOptions
from provenn_cli.tables.size_checks import validate_byte_count, validate_shape
from provenn_cli.terminal import escape_controls, print_diagnostic

_MAX_SHEET_ROWS, _MAX_SHEET_COLUMNS, _MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
_MAX_EXACT_INTEGER = 10**15
_FLOAT_PLACEHOLDER = "0e0"  # a number that is not an integer literal and implies no decimal mark

type _Cell = str | float


class _ReadOnlySheet(Protocol):
    """The part of openpyxl's read-only worksheet that is used here. Its type stubs omit that class."""

    title: str
    sheet_state: str

    def reset_dimensions(self) -> None: ...

    def iter_rows(self, *, values_only: bool) -> Iterable[tuple[object, ...]]: ...


def read_sheet(path: Path, sheet_name: str | None, options: ParseOptions) -> pd.DataFrame:
    """Read one sheet. Text cells are parsed as in CSV, and numeric cells keep their stored values."""
    title, rows = _load_rows(path, sheet_name)
    layout = _detect_sheet_layout(rows, options.has_header)
    names = resolve_column_names(layout, options)
    body = [row for row in rows[layout.first_data_line :] if any(str(cell).strip() for cell in row)]
    if not body:
        raise InputError("the table has a header, but no rows.")
    cells = np.array(body, dtype=object)
    is_float = np.array([[isinstance(cell, float) for cell in row] for row in body])
    text_columns = [
        pd.Series(column, dtype=object) for column in np.where(is_float, _FLOAT_PLACEHOLDER, cells).T
    ]
    validate_no_totals_row(text_columns)
    empty_indices = [
        index
        for index, name in enumerate(names)
        if name and options.is_used(name) and (text_columns[index] == "").all()
    ]
    if empty_indices:
        _validate_saved_values(path, title, layout, {index: names[index] for index in empty_indices})
    columns = convert_columns(text_columns, names, NO_TYPES, False, options)
    for column, values, mask in zip(columns, cells.T, is_float.T, strict=True):
        column[mask] = list(map(str, values[mask])) if column.dtype.kind == "O" else values[mask]
    return build_frame(columns, names)


def _detect_sheet_layout(rows: list[list[_Cell]], has_header: bool) -> Layout:
    """Detect the layout of the sheet's first `rows` by formatting them as CSV, with one line per row."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows([" ".join(str(cell).splitlines()) for cell in row] for row in rows[:MAX_SAMPLE_LINES])
    return detect_layout(buffer.getvalue(), has_header, separator=",")


def _validate_saved_values(path: Path, title: str, layout: Layout, empty_columns: dict[int, str]) -> None:
    """Raise InputError if one of `empty_columns` contains formulas that were saved without their values."""
    with _open_workbook(path, data_only=False) as workbook:
        worksheet = workbook[title]
        worksheet.reset_dimensions()
        for row in worksheet.iter_rows(min_row=layout.first_data_line + 1):
            for index, name in empty_columns.items():
                if index < len(row) and row[index].data_type == "f":
                    raise InputError(
                        f"column {name!r} contains formulas without saved values ({row[index].coordinate}). "
                        "Recalculate and save the workbook in a spreadsheet program, or choose --features."
                    )


def _load_rows(path: Path, sheet_name: str | None) -> tuple[str, list[list[_Cell]]]:
    """Return the title of the sheet, and its rows padded to one width."""
    with _open_workbook(path, data_only=True) as workbook:
        worksheet = _select_sheet(workbook, sheet_name)
        rows = _read_rows(worksheet)
    column_count = max(map(len, rows), default=0)
    return worksheet.title, [row + [""] * (column_count - len(row)) for row in rows]


@contextmanager
def _open_workbook(path: Path, data_only: bool) -> Iterator[openpyxl.Workbook]:
    try:
        with zipfile.ZipFile(path) as archive:
            validate_byte_count(
                sum(member.file_size for member in archive.infolist()), limits.MAX_WORKBOOK_BYTES
            )
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            yield openpyxl.load_workbook(file, read_only=True, data_only=data_only)
    except InputError, MemoryError, PermissionError:
        raise
    except Exception as error:  # openpyxl propagates any exception of its parsers for a corrupt file
        raise InputError(f"the file is not a readable xlsx workbook ({error}).") from error


def _select_sheet(workbook: openpyxl.Workbook, name: str | None) -> _ReadOnlySheet:
    all_sheets = cast(list[_ReadOnlySheet], workbook.worksheets)
    if name is None:
        sheets = [sheet for sheet in all_sheets if sheet.sheet_state == "visible" and _has_values(sheet)]
        if len(sheets) > 1 and len(numeric_sheets := list(filter(_has_numbers, sheets))) == 1:
            print_diagnostic(
                f"Reading sheet {numeric_sheets[0].title!r}, the only one of "
                f"{workbook.sheetnames} that contains numbers."
            )
            sheets = numeric_sheets
    else:
        sheets = [sheet for sheet in all_sheets if sheet.title.casefold() == name.casefold()]
    if len(sheets) == 1:
        return sheets[0]
    if name is None and not sheets:
        raise InputError("the workbook is empty.")
    raise InputError(f"name one of its sheets, as in FILE.xlsx::SHEET. They are {workbook.sheetnames}.")


def _has_values(sheet: _ReadOnlySheet) -> bool:
    return any(value is not None for row in _iterate_values(sheet) for value in row)


def _has_numbers(sheet: _ReadOnlySheet) -> bool:
    return any(
        is_number(_format_value(value))
        for row in _iterate_values(sheet)
        for value in row
        if value is not None
    )


def _iterate_values(sheet: _ReadOnlySheet) -> Iterable[tuple[object, ...]]:
    sheet.reset_dimensions()  # the declared size is often wrong
    return sheet.iter_rows(values_only=True)


def _read_rows(sheet: _ReadOnlySheet) -> list[list[_Cell]]:
    rows, column_count = [], 0
    for values in _iterate_values(sheet):
        row = [value if isinstance(value, float) else _format_value(value) for value in values]
        while row and row[-1] == "":
            row.pop()
        rows.append(row)
        column_count = max(column_count, len(row))
        validate_shape(len(rows), column_count)
    return rows


def _format_value(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, str) and ESCAPED_FORMULA.match(value):
        return "'" + value  # in a sheet, the apostrophe is part of the text
    return "" if value is None else str(value)


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) >= _MAX_SHEET_ROWS or frame.shape[1] > _MAX_SHEET_COLUMNS:
        raise InputError(
            f"{len(frame):,} rows of {frame.shape[1]:,} columns exceed the size of a sheet. "
            "Write CSV or Parquet."
        )
    rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    if any(isinstance(value, str) and len(value) > _MAX_CELL_LENGTH for row in rows for value in row):
        raise InputError(
            f"A value exceeds the xlsx cell limit of {_MAX_CELL_LENGTH:,} characters. Write CSV or Parquet."
        )
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("result")
    for row in rows:
        sheet.append([_create_cell(sheet, value) for value in row])
    workbook.save(path)


def _create_cell(sheet: Worksheet, value: object) -> object:
    if value is None or (isinstance(value, int) and abs(value) < _MAX_EXACT_INTEGER):
        return value
    if isinstance(value, float) and abs(value) != float("inf"):
        return value
    cell = WriteOnlyCell(
        sheet, ILLEGAL_CHARACTERS_RE.sub(lambda match: escape_controls(match[0]), str(value))
    )
    cell.data_type = "s"  # text, even if it begins with "="
    return cell
