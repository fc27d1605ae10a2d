"""Writes a table atomically."""

import errno
import gc
import os
import re
import shutil
import sys
import tempfile
import traceback
from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd

from provenn._core.files import attribute_errors_to, create_temporary_directory, write_atomically
from provenn.errors import InputError
from provenn_cli.options import OUTPUT_SUFFIXES
from provenn_cli.tables.cell_types import FORMULA_PATTERN
from provenn_cli.tables.database import quote_literal, run_query
from provenn_cli.terminal import print_frame

_PLAIN_NUMBER = r"[-+][0-9]*\.?[0-9]+"


def emit_table(frame: pd.DataFrame, output_path: Path | None) -> None:
    """Write `frame` to `output_path`, or else print its first rows to a terminal or CSV to a pipe."""
    if output_path is not None:
        write_table(frame, output_path)
    elif sys.stdout.isatty():
        print_frame(frame)
    else:
        with create_temporary_directory() as directory:
            path = directory / "result.csv"
            with attribute_errors_to(path):
                _write_delimited_text(frame, path, ",")
            sys.stdout.flush()
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()  # before any diagnostic on standard error


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame`, without its index, in the format that the extension of `path` specifies."""
    with write_atomically(path) as temporary_path:
        match temporary_path.suffix.lower():
            case ".csv":
                _write_delimited_text(frame, temporary_path, ",")
            case ".tsv":
                _write_delimited_text(frame, temporary_path, "\t")
            case ".parquet":
                names = ['"' + str(name).replace('"', '""') + '"' for name in frame.columns]
                _export_with_duckdb(
                    frame,
                    [f"c{index} AS {name}" for index, name in enumerate(names)],
                    temporary_path,
                    "FORMAT parquet",
                )
            case ".xlsx":
                _write_xlsx(frame, temporary_path)
            case ".npy":
                _write_npy(frame, temporary_path)
            case _:
                raise InputError(
                    f"The output path {os.fspath(path)} must end in {', '.join(OUTPUT_SUFFIXES)}."
                )


def _write_delimited_text(frame: pd.DataFrame, path: Path, separator: str) -> None:
    names = ["'" + name if re.match(FORMULA_PATTERN, name) else name for name in map(str, frame.columns)]
    header = pd.DataFrame(columns=names).to_csv(sep=separator, index=False, lineterminator="\n")
    if frame.empty:
        path.write_text(header, encoding="utf-8", newline="")
        return
    expressions = [
        f"c{index}" if _is_numeric(column) else _build_formula_escape(f"c{index}::VARCHAR")
        for index, (_, column) in enumerate(frame.items())
    ]
    options = (
        f"FORMAT csv, DELIMITER {quote_literal(separator)}, HEADER false, PREFIX {quote_literal(header)}"
    )
    _export_with_duckdb(frame, expressions, path, options + ", SUFFIX '\n'")


def _build_formula_escape(cell: str) -> str:
    """Return SQL that prepends an apostrophe to `cell` if a spreadsheet would evaluate it as a formula."""
    is_formula = f"regexp_matches({cell}, {quote_literal('^' + FORMULA_PATTERN)})"
    is_number = f"regexp_full_match({cell}, {quote_literal(_PLAIN_NUMBER)})"
    return f"CASE WHEN {is_formula} AND NOT {is_number} THEN '''' || {cell} ELSE nullif({cell}, '') END"


def _export_with_duckdb(frame: pd.DataFrame, expressions: list[str], path: Path, options: str) -> None:
    columns = {
        f"c{index}": column if _is_numeric(column) else column.astype("string")
        for index, (_, column) in enumerate(frame.reset_index(drop=True).infer_objects().items())
    }
    query = f"SELECT {', '.join(expressions)} FROM result"

    def execute_copy(connection: duckdb.DuckDBPyConnection) -> None:
        connection.register("result", pd.DataFrame(columns, copy=False))
        connection.execute(f"COPY ({query}) TO {quote_literal(path)} ({options}, USE_TMP_FILE false)")

    try:
        run_query(execute_copy)
    except duckdb.Error as error:
        # DuckDB reports errno only as text, and under several exception types.
        codes = [code for code in errno.errorcode if f": {os.strerror(code)}" in str(error)]
        if codes:
            code = max(codes, key=lambda code: len(os.strerror(code)))
            raise OSError(code, os.strerror(code)) from error
        if isinstance(error, duckdb.IOException):
            raise OSError(str(error)) from error
        raise


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    from provenn_cli.tables.workbook import write_workbook

    # openpyxl writes the sheet to a temporary file first. Keep it on the disk that an error would name,
    # unless `path` is a device or a pipe, and in a directory that is removed if this process is killed.
    with create_temporary_directory(None if path.exists() else path.parent) as directory:
        previous_directory, tempfile.tempdir = tempfile.tempdir, str(directory)
        try:
            write_workbook(frame, path)
        except (OSError, KeyboardInterrupt) as error:
            _finalize_silently(error)
            raise
        finally:
            tempfile.tempdir = previous_directory


def _finalize_silently(error: BaseException | None) -> None:
    """Release the objects in the traceback of `error`. openpyxl's open writers fail again when finalized."""
    previous_hook, sys.unraisablehook = sys.unraisablehook, lambda unraisable: None
    try:
        while error is not None:
            traceback.clear_frames(error.__traceback__)
            error = error.__context__
        gc.collect()
    finally:
        sys.unraisablehook = previous_hook


def _write_npy(frame: pd.DataFrame, path: Path) -> None:
    for name, column in frame.items():
        if not _is_numeric(column):
            raise InputError(
                f"Column {name!r} is text, which a .npy file cannot store. Write CSV or Parquet."
            )
    with path.open("wb") as file:
        # Given a real file, NumPy writes through C stdio and drops errno.
        np.save(SimpleNamespace(write=file.write), frame.to_numpy(dtype=np.float64, na_value=np.nan))


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"
