"""Reads a table from a file of any supported format."""

import glob
import gzip
import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from provenn import limits
from provenn._core.columns import normalize_name
from provenn._core.files import decode_text, read_bytes
from provenn.errors import InputError
from provenn_cli.options import UTF8, WORKBOOK_SUFFIXES, DecimalEvidence, TableSource, split_sheet_name
from provenn_cli.tables.cell_types import NO_TYPES
from provenn_cli.tables.codes import has_text_codes, unify_column_types
from provenn_cli.tables.conversion import convert_columns
from provenn_cli.tables.database import quote_literal, run_query
from provenn_cli.tables.decimal_marks import validate_consistent_marks
from provenn_cli.tables.delimited import parse_delimited_text
from provenn_cli.tables.parse_options import ParseOptions
from provenn_cli.tables.size_checks import validate_byte_count, validate_shape

_PARQUET_SUFFIXES = (".parquet", ".pq")
_BINARY_SUFFIXES = (*_PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, ".npy")
_UNSUPPORTED_SUFFIXES = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".npz", ".pkl"}
_UNSUPPORTED_SUFFIXES |= {".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"}


def has_table_suffix(name: str) -> bool:
    """Return whether the extension of the input `name` is that of a table, as opposed to a model."""
    file_name = split_sheet_name(name)[0].name.lower()
    return file_name.removesuffix(".gz").endswith((".csv", ".tsv", *_BINARY_SUFFIXES))


def read_table(
    path: str | os.PathLike[str], encoding: str = UTF8, header: bool = True, decimal: str | None = None
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, xlsx or .npy file. A `path` such as `book.xlsx::Name` selects a sheet.

    If `header` is False, no header is detected, and every row of a text file or a sheet is data.
    """
    return _read_source(
        ParseOptions(TableSource(os.fspath(path), encoding, decimal), DecimalEvidence(), header)
    )


def read_tables(
    sources: Sequence[TableSource],
    used_columns: Iterable[str] | None = None,
    code_columns: Iterable[str] = (),
    keep_float_dtypes: bool = False,
) -> list[pd.DataFrame]:
    """Read tables that share columns. Codes that are text in one, as 01234 is, are text in all of them.

    An ambiguous number is an error only in `used_columns`, by default those of the first table.
    `code_columns` names labels and keys, in which 07 differs from 7, and 1.10 from 1.1. Floats are float64,
    unless `keep_float_dtypes` is true and a Parquet or .npy file stores a narrower type.
    """
    options = ParseOptions(
        sources[0],
        sources[0].decimal_evidence or DecimalEvidence(),
        used_columns=None if used_columns is None else frozenset(map(normalize_name, used_columns)),
        code_columns=frozenset(map(normalize_name, code_columns)),
        keep_float_dtypes=keep_float_dtypes,
    )
    tables = [_read_source(options)]
    if len(sources) > 1:
        inherited_options = _inherit_column_types(options, tables[0])
        tables += [_read_source(replace(inherited_options, source=source)) for source in sources[1:]]
    validate_consistent_marks(options.decimal_evidence)
    unify_column_types(tables, options.code_columns, options.decimal_evidence)
    return tables


def _inherit_column_types(options: ParseOptions, first_table: pd.DataFrame) -> ParseOptions:
    """Return `options` with the used, code and numeric columns inferred from `first_table`.

    Later tables inherit these types, since they may have too few rows for type inference.
    """
    columns = {normalize_name(name): column for name, column in first_table.items()}
    inferred_codes = {key for key in columns.keys() - options.code_columns if has_text_codes(columns[key])}
    return replace(
        options,
        used_columns=frozenset(columns) if options.used_columns is None else options.used_columns,
        code_columns=options.code_columns | inferred_codes,
        number_columns=frozenset(key for key, column in columns.items() if column.dtype.kind in "iuf"),
    )


def _read_source(options: ParseOptions) -> pd.DataFrame:
    source = options.source
    path, sheet_name = split_sheet_name(source.name)
    try:
        validate_byte_count(path.stat().st_size, limits.MAX_TABLE_BYTES)
        if path.is_dir():
            raise InputError("the path is a directory.")
        match path.suffix.lower():
            case suffix if suffix in _PARQUET_SUFFIXES:
                frame = _parse_text_columns(run_query(partial(_read_parquet, path)), options)
            case ".npy":
                frame = _read_npy(path)
            case suffix if suffix in WORKBOOK_SUFFIXES:
                from provenn_cli.tables.workbook import read_sheet

                frame = read_sheet(path, sheet_name, options)
            case ".gz" if Path(path.stem).suffix.lower() in {*_BINARY_SUFFIXES, *_UNSUPPORTED_SUFFIXES}:
                raise InputError("only CSV and TSV are read from .gz files. Decompress the file first.")
            case suffix if suffix in _UNSUPPORTED_SUFFIXES:
                raise InputError(
                    f"the {suffix} format is not supported. Use CSV, TSV, Parquet, xlsx or .npy."
                )
            case _:
                frame = parse_delimited_text(_read_text(path, source.encoding), options)
        if frame.empty:
            raise InputError("the table has no rows.")
        frame.columns = _normalize_column_names(list(frame.columns))
        if not options.keep_float_dtypes:
            frame = _widen_floats(frame)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {source.name}: {str(error).splitlines()[0]}") from error
    except InputError as error:
        raise InputError(f"Cannot read {source.name}: {error}") from error
    return frame


def _widen_floats(frame: pd.DataFrame) -> pd.DataFrame:
    names = [name for name, dtype in frame.dtypes.items() if dtype.kind == "f" and dtype.itemsize < 8]
    if len(names) == frame.shape[1]:
        return frame.astype(np.float64)  # one conversion instead of one for each column
    return frame.astype(dict.fromkeys(names, np.float64)) if names else frame


def _read_text(path: Path, encoding: str) -> str:
    read_content = _read_gzip if path.suffix.lower() == ".gz" else read_bytes
    content = read_content(path, limits.MAX_TABLE_BYTES)
    try:
        text = decode_text(content, encoding)
    except LookupError as error:
        raise InputError(f"there is no text encoding named {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(
            f"the file is not {'UTF-8' if encoding == UTF8 else encoding} text. "
            'Save it as "CSV UTF-8", or give its encoding, as in --encoding cp1252 or --encoding utf-16 '
            "(once for all input files, or once for each)."
        ) from error
    return text.removeprefix("\ufeff")


def _read_gzip(path: Path, max_bytes: int) -> bytes:
    try:
        with gzip.open(path) as stream:
            # Seeking decompresses in constant memory, and stops at the end of the data.
            if stream.seek(max_bytes + 1) > max_bytes:
                raise InputError(f"the file decompresses to more than the limit of {max_bytes:,} bytes.")
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the file is not a readable gzip file ({error}).") from error


def _parse_text_columns(frame: pd.DataFrame, options: ParseOptions) -> pd.DataFrame:
    """Convert the Parquet string columns of `frame` that contain numbers, with the rules for TSV."""
    names = [name for name, column in frame.items() if column.dtype.kind == "O"]
    text_columns = [frame[name].astype(object).fillna("") for name in names]
    for name, values in zip(
        names, convert_columns(text_columns, names, NO_TYPES, False, options), strict=True
    ):
        if values.dtype.kind in "if" and not np.isnan(values).all():
            frame[name] = values
    return frame


def _read_parquet(path: Path, connection: duckdb.DuckDBPyConnection) -> pd.DataFrame:
    path_literal = quote_literal(glob.escape(str(path.absolute())))
    table = connection.sql(f"FROM read_parquet({path_literal}, hive_partitioning = false)")
    validate_shape(table.count("*").fetchall()[0][0], len(table.columns))
    expressions = []
    for index, (column, sql_type) in enumerate(zip(table.columns, table.types, strict=True), start=1):
        if sql_type.id in ("list", "array", "struct", "map"):
            raise InputError(f"column {column!r} contains nested values. Flatten it to scalar columns.")
        expressions.append(f"#{index}::{_select_sql_type(sql_type.id)}")
    frame = table.project(", ".join(expressions)).df().set_axis(table.columns, axis=1)
    return frame.drop(columns=[name for name in frame.columns if name.startswith("__index_level_")])


def _select_sql_type(stored_type: str) -> str:
    if stored_type in ("double", "decimal"):
        return "DOUBLE"
    if stored_type in ("boolean", "float", "ubigint"):
        return stored_type
    return "BIGINT" if stored_type.endswith(("int", "integer")) else "VARCHAR"


def _read_npy(path: Path) -> pd.DataFrame:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # never unpickles, and checks the declared size
    except OSError, MemoryError:
        raise
    except Exception as error:  # NumPy propagates any exception of its parser for a corrupt header
        raise InputError(f"the file is not a .npy array of numbers ({error}).") from error
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise InputError(
            f"the array has dtype {array.dtype} and shape {array.shape}, not rows and columns of numbers."
        )
    validate_shape(len(array), array.shape[1] if array.ndim == 2 else 1)
    dtype = np.dtype(np.float64) if array.dtype.itemsize > 8 else array.dtype.newbyteorder("=")
    return pd.DataFrame(np.array(array, dtype=dtype), copy=False)


def _normalize_column_names(names: list[object]) -> list[str]:
    normalized_names = [
        " ".join(unicodedata.normalize("NFC", str(name)).split()) or f"Unnamed: {index}"
        for index, name in enumerate(names)
    ]
    name, occurrence_count = Counter(normalized_names).most_common(1)[0]
    if occurrence_count > 1:
        raise InputError(f"{occurrence_count} columns are named {name!r}. Give each its own name.")
    return normalized_names
