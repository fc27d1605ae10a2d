"""Parses CSV and TSV text."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import islice

import pandas as pd

from provenn._core.arrays import AnyArray
from provenn.errors import InputError
from provenn_cli.tables.cell_types import MISSING_MARKERS, NO_TYPES, CellType, classify_cells, normalize_text
from provenn_cli.tables.conversion import convert_columns
from provenn_cli.tables.layout import Layout, detect_layout
from provenn_cli.tables.parse_options import ParseOptions
from provenn_cli.tables.size_checks import validate_shape
from provenn_cli.terminal import print_diagnostic

_TOTALS_LABEL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_LEADING_ZERO = re.compile(r"0(?<![\w.:]0)(?<![eE][-+]0)[0-9]")
_SAMPLE_ROW_COUNT = 30


def parse_delimited_text(text: str, options: ParseOptions) -> pd.DataFrame:
    """Parse the CSV or TSV `text`, which must have line feeds as line endings, into a data frame."""
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"line {line_number} has a NUL character. If the file is UTF-16, give --encoding utf-16."
        )
    layout = detect_layout(text, options.has_header, options.source.decimal)
    validate_shape(text.count("\n"), layout.column_count)
    names = resolve_column_names(layout, options)
    body = "".join(text.split("\n", layout.first_data_line)[layout.first_data_line :]).rstrip("\n")
    mark, dtype_kinds = _infer_numeric_columns(body, layout, names, options)
    columns = _parse_rectangular_body(body, layout, mark, dtype_kinds)
    if columns is None:
        columns = _parse_columns(_normalize_body(body, layout), layout, mark, dtype_kinds)
    validate_no_totals_row(columns)
    file_marks = mark if any(column.dtype.kind == "f" for column in columns) else NO_TYPES
    return build_frame(convert_columns(columns, names, file_marks, layout.separator == ",", options), names)


def resolve_column_names(layout: Layout, options: ParseOptions) -> list[str]:
    """Return the header's names or the column indices, and report skipped lines or a missing header."""
    source_name = options.source.name
    if layout.skipped_line_count:
        print_diagnostic(f"{source_name}: the table starts on line {layout.skipped_line_count + 1}.")
    if options.has_header and layout.header is None:
        print_diagnostic(f"{source_name}: no header; the columns are named 0 to {layout.column_count - 1}.")
    return list(map(normalize_text, layout.header or map(str, range(layout.column_count))))


def build_frame(columns: list[pd.Series | AnyArray], names: list[str]) -> pd.DataFrame:
    """Build a frame from `columns` and `names`, excluding columns with no name and no values."""
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    for index, name in enumerate(names):
        if not name and frame[index].isna().all():
            del frame[index]
    return frame.set_axis([names[index] for index in frame.columns], axis=1)


def _infer_numeric_columns(
    body: str, layout: Layout, names: list[str], options: ParseOptions
) -> tuple[CellType, dict[int, str]]:
    """Return the decimal mark and, by column index, the numeric dtype kinds of the first rows of `body`."""
    first_rows = islice(_iterate_rows(body, layout), _SAMPLE_ROW_COUNT)
    column_types = [classify_cells(map(str.strip, cells)) for cells in zip(*first_rows, strict=True)]
    if not column_types:
        raise InputError("the table has a header, but no rows.")
    has_commas = any(CellType.COMMA in cell_types for cell_types in column_types)
    mark = options.decimal_mark or (CellType.COMMA if has_commas else CellType.POINT)
    dtype_kinds = {
        index: "f"
        for index, cell_types in enumerate(column_types)
        if mark in cell_types and CellType.TEXT not in cell_types and not options.is_code_column(names[index])
    }
    if CellType.INTEGER in column_types and not _LEADING_ZERO.search(body):
        dtype_kinds |= {
            index: "i" for index, cell_types in enumerate(column_types) if cell_types == CellType.INTEGER
        }
    return mark, dtype_kinds


def _parse_rectangular_body(
    body: str, layout: Layout, mark: CellType, dtype_kinds: dict[int, str]
) -> list[pd.Series] | None:
    """Return the columns of `body`, or None if a line is not a complete row, which pandas would pad."""
    try:
        columns = _parse_columns(body, layout, mark, dtype_kinds)
    except pd.errors.ParserError, pd.errors.EmptyDataError:
        return None
    if len(columns) != layout.column_count or len(columns[0]) != body.count("\n") + 1:
        return None
    last_column = columns[-1]
    if last_column.dtype.kind == "O":
        return columns if all(map(str.strip, last_column.to_numpy())) else None
    return None if last_column.hasnans else columns


def _parse_columns(body: str, layout: Layout, mark: CellType, dtype_kinds: dict[int, str]) -> list[pd.Series]:
    """Parse `body` into columns. A column is numeric if all cells match its entry in `dtype_kinds`."""
    read_csv = partial(pd.read_csv, sep=layout.separator, header=None, skipinitialspace=True)
    content = body.encode(errors="backslashreplace")
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = read_csv(
            io.BytesIO(content),
            dtype={index: object for index in range(layout.column_count) if index not in dtype_kinds},
            decimal="," if mark == CellType.COMMA else ".",
            na_values={index: MISSING_MARKERS for index, kind in dtype_kinds.items() if kind == "f"},
            keep_default_na=False,
        )
    columns = dict(frame.items())
    mismatched_indices = [
        index for index, kind in dtype_kinds.items() if index in columns and columns[index].dtype.kind != kind
    ]
    if mismatched_indices:
        text_frame = read_csv(io.BytesIO(content), usecols=mismatched_indices, dtype=object, na_filter=False)
        columns.update(text_frame.items())
    return list(columns.values())


def _normalize_body(body: str, layout: Layout) -> str:
    """Return `body` without blank rows and trailing empty fields."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=layout.separator, lineterminator="\n").writerows(_iterate_rows(body, layout))
    return buffer.getvalue()


def _iterate_rows(body: str, layout: Layout) -> Iterator[list[str]]:
    """Yield the non-blank rows of `body`. Raise InputError at a row with the wrong number of fields."""
    lines = (match[0] for match in re.finditer(".*\n?", body))  # lazy, since a sample reads few lines
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    line_number, column_count = layout.first_data_line + 1, layout.column_count
    try:
        for cells in reader:
            if "".join(cells).strip():
                if len(cells) < column_count or "".join(cells[column_count:]).strip():
                    raise InputError(
                        f"line {line_number} has {len(cells)} field(s) where the table has {column_count}: "
                        f"{layout.separator.join(cells)!r:.80}"
                    )
                yield cells[:column_count]
            line_number = layout.first_data_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"the quotation marks from line {line_number} on do not match ({error}).") from error


def validate_no_totals_row(columns: list[pd.Series]) -> None:
    """Raise InputError if the first non-empty cell of the last row is a unique label such as `Total`."""
    for column in columns:
        cell = column.iloc[-1]
        if isinstance(cell, str) and _TOTALS_LABEL.fullmatch(cell.strip()) and (column == cell).sum() == 1:
            raise InputError(f"the last row ({cell!r}) contains totals, not data. Remove that row.")
        if not pd.isna(cell) and cell != "":
            return
