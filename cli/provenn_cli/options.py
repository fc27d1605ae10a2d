"""Options that several commands share."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from provenn.errors import InputError

UTF8 = "utf-8-sig"  # with or without a byte-order mark
OUTPUT_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".npy")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


@dataclass
class DecimalEvidence:
    """The decimal marks detected so far in the input files of one command. The table reader updates it."""

    comma_source: str | None = None  # the name of a file with decimal commas
    assumed_point: str | None = None  # the location of a cell such as 3.750 in a file that shows no mark
    has_dotted_codes: bool = False  # whether a label or key such as 1.10 was read as text


class TableSource(NamedTuple):
    """An input file, with its values of --encoding and --decimal."""

    name: str
    encoding: str = UTF8
    decimal: str | None = None
    decimal_evidence: DecimalEvidence | None = None  # shared by the sources of one command


def build_sources(
    names: Iterable[str | None], encodings: Sequence[str] | None, decimals: Sequence[str] | None
) -> list[TableSource]:
    """Return a `TableSource` for each of `names` that is not None.

    `encodings` and `decimals` have one value per file, or a single value that applies to all files.
    """
    file_names = [name for name in names if name is not None]

    def broadcast_values[T](option: str, values: Sequence[T]) -> Sequence[T]:
        if len(values) not in (1, len(file_names)):
            raise InputError(
                f"{option} is given {len(values)} times for {len(file_names)} input file(s). "
                f"Give it once, or once for each of: {', '.join(file_names)}."
            )
        return [*values] * (len(file_names) // len(values))

    file_encodings = broadcast_values("--encoding", encodings or [UTF8])
    file_decimals = broadcast_values("--decimal", [*decimals] if decimals else [None])
    evidence = DecimalEvidence()
    return [
        TableSource(*fields, evidence)
        for fields in zip(file_names, file_encodings, file_decimals, strict=True)
    ]


def split_sheet_name(name: str) -> tuple[Path, str | None]:
    """Split `book.xlsx::Sheet` into path and sheet. The name of an existing file is never split."""
    workbook, _, sheet = name.rpartition("::")
    if workbook.lower().endswith(WORKBOOK_SUFFIXES) and not os.path.exists(name):
        return Path(workbook), sheet
    return Path(name), None


def validate_writable_path(path: Path | None) -> Path | None:
    """Reject an unwritable output `path` before the computation starts."""
    if path is None:
        return None
    if path.is_dir():
        raise typer.BadParameter(f"{str(path)!r} is a directory.")
    if not path.parent.is_dir():
        raise typer.BadParameter(f"the directory {str(path.parent)!r} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise typer.BadParameter(f"{str(path)!r} cannot be written.")
    return path


def validate_table_path(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise typer.BadParameter(f"the path must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    return validate_writable_path(path)


def validate_distinct_paths(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    """Raise InputError if one of `outputs` is the same file as one of `inputs` or as another output."""
    names_by_id = {
        _get_file_id(path): name
        for name in map(str, filter(None, inputs))
        for path in (Path(name), split_sheet_name(name)[0])
    }
    for path in filter(None, outputs):
        if (file_id := _get_file_id(path)) in names_by_id:
            raise InputError(
                f"The output {path} is the same file as {names_by_id[file_id]}, which would be overwritten."
            )
        names_by_id[file_id] = str(path)


def _get_file_id(path: Path) -> tuple[int, int] | str:
    """Return the device and inode, which links share, or the resolved path if no such file exists."""
    resolved_path = os.path.realpath(path)
    try:
        status = os.stat(resolved_path)
    except OSError:
        return os.path.normcase(resolved_path)
    return status.st_dev, status.st_ino


def _disable_dask_logging(address: str | None) -> str | None:
    """Disable Dask's traceback log of each lost connection. A fatal failure is raised as an error."""
    if address is not None:
        import logging

        logging.disable(logging.CRITICAL)
    return address


def split_names(names: str | None) -> list[str] | None:
    """Split the comma-separated list `names`."""
    return None if names is None else [name.strip() for name in names.split(",") if name.strip()]


Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="FILE",
        callback=validate_table_path,
        help=f"Write the result to FILE ({', '.join(OUTPUT_SUFFIXES)}).",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", help="Number of cores to use.  [default: all]")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        callback=_disable_dask_logging,
        help="Run on this Dask scheduler's workers.",
    ),
]
Encoding = Annotated[
    str,
    typer.Option(
        "--encoding",
        metavar="NAME",
        show_default=False,
        help="Encoding of CSV and TSV input, such as cp1252 or utf-16.  [default: UTF-8]",
    ),
]
_PER_FILE_HELP = "Give it once for all input files, or once for each, in order."
Encodings = Annotated[
    list[str] | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help=f"Encoding of CSV and TSV input, such as cp1252 or utf-16. {_PER_FILE_HELP}  [default: UTF-8]",
    ),
]
Decimals = Annotated[
    list[DecimalMark] | None,
    typer.Option(
        "--decimal",
        metavar="MARK",
        help=f"Decimal mark of the input, '.' or ','. {_PER_FILE_HELP}  [default: from the cells]",
    ),
]
Features = Annotated[
    str | None,
    typer.Option("--features", metavar="A,B", help="Feature columns.  [default: the numeric columns]"),
]
