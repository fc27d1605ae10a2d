"""Parses the command's options into arguments of `provenn.certify`."""

import csv
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from provenn._core.columns import find_column, is_numeric_text, normalize_name, select_columns
from provenn.errors import InputError
from provenn_cli.options import DecimalEvidence, TableSource, split_names
from provenn_cli.tables import read_tables
from provenn_cli.tables.cell_types import (
    DECIMAL_MARK_TYPES,
    PYTHON_SYNTAX_TRANSLATIONS,
    CellType,
    classify_cells,
    is_number,
)
from provenn_cli.tables.decimal_marks import DECIMAL_ADVICE, DecimalMarkResolver
from provenn_cli.tables.parse_options import ParseOptions

_CELL_KEY = re.compile(r"(\d+)\s*:\s*(.+)")
_SCALE_SEPARATOR = re.compile(r"[,;](?=[^,;]*=)")  # only before a name, so 0,5 is one divisor
_COMMA_BETWEEN_DIGITS = re.compile(r"\d,\d")


@dataclass(frozen=True)
class OptionParser:
    """Parses option values. Their numbers follow the decimal mark of `source`, the file of `train`."""

    train: pd.DataFrame
    source: TableSource
    code_columns: list[str]

    def parse_scale(self, text: str | None) -> Literal["standard", "range"] | dict[str, float] | None:
        match "none" if text is None else text.strip().lower():
            case "none":
                return None
            case "standard":
                return "standard"
            case "range":
                return "range"
        pairs = [entry.rpartition("=") for entry in _SCALE_SEPARATOR.split(text or "")]
        divisors = {name.strip(): self._normalize_number(divisor, "--scale") for name, _, divisor in pairs}
        try:
            if "" not in divisors:
                return {name: float(divisor) for name, divisor in divisors.items()}
        except ValueError:
            pass
        raise InputError(f"--scale takes standard, range, or divisors such as a=10,b=0.5, not {text!r}.")

    def parse_na_values(self, texts: Iterable[str] | None) -> list[str]:
        """Return the --na values in `texts`, with numbers in Python's syntax.

        The original text is also returned, unless Python would parse it as a different number.
        """
        na_values = []
        for text in texts or ():
            na_values.append(number := self._normalize_number(text, "--na"))
            if number != text and classify_cells([text.strip()]) != CellType.POINT_OR_THOUSANDS:
                na_values.append(text)
        return na_values

    def parse_domains(self, texts: Iterable[str] | None, option: str) -> dict[Hashable, list[str]]:
        """Return the values of --choices or --range, by column or by (row, column)."""
        domains: dict[Hashable, list[str]] = {}
        for text in texts or ():
            name, separator, value_list = (part.strip() for part in text.partition("="))
            if not separator or not value_list:
                raise InputError(f"{option} takes COLUMN=A,B or ROW:COLUMN=A,B, not {text!r}.")
            cell = None if name in self.train.columns else _CELL_KEY.fullmatch(name)
            if (key := (int(cell[1]), cell[2]) if cell else name) in domains:
                raise InputError(f"{option} lists {name!r} twice.")
            column = self._find_numeric_column(cell[2] if cell else name)
            domains[key] = (
                _split_values(value_list, ",")
                if column is None
                else self._parse_numbers(value_list, column, option)
            )
        return domains

    def read_choices(self, source: TableSource) -> dict[Hashable, list[object]]:
        """Return the or-sets of --choices-file, by (row, column)."""
        [table] = read_tables([source], used_columns=["value"], code_columns=["column", "value"])
        table = select_columns(table, ["row", "column", "value"], source.name)
        if table.isna().any(axis=None):
            raise InputError(f"Every line of {source.name} needs a row, a column and a value.")
        names, values = list(map(str, table["column"])), table["value"].tolist()
        # One word makes the reader leave every value as text, including those of numeric columns.
        numeric_names = {name for name in set(names) if self._find_numeric_column(name) is not None}
        indices = [
            index
            for index, (name, value) in enumerate(zip(names, values, strict=True))
            if name in numeric_names and isinstance(value, str) and is_number(value)
        ]
        numbers = _normalize_file_numbers([values[index] for index in indices], source)
        for index, number in zip(indices, numbers, strict=True):
            values[index] = number
        choices: dict[Hashable, list[object]] = defaultdict(list)
        for row, name, value in zip(table["row"].tolist(), names, values, strict=True):
            choices[row, name].append(value)
        return dict(choices)

    def _has_decimal_comma(self) -> bool:
        evidence = self.source.decimal_evidence
        if self.source.decimal is None and evidence is not None:
            return evidence.comma_source is not None
        return self.source.decimal == ","

    def _find_numeric_column(self, name: str) -> pd.Series | None:
        """Return the training column `name`, or None if its values are text."""
        column = self.train[find_column(name, self.train.columns, "the training table")]
        if column.dtype.kind in "iuf":
            return column
        is_code_column = normalize_name(name) in map(normalize_name, self.code_columns)
        return column if not is_code_column and (column.isna().all() or is_numeric_text(column)) else None

    def _parse_numbers(self, value_list: str, column: pd.Series, option: str) -> list[str]:
        """Split `value_list` at semicolons if it has any, and otherwise at commas."""
        values = _split_values(value_list, ";" if ";" in value_list else ",")
        is_ambiguous = (
            self._has_decimal_comma()
            and _COMMA_BETWEEN_DIGITS.search(value_list)
            and not {";", '"'} & set(value_list)
            and not classify_cells(values) & CellType.POINT
            and not (len(values) == 2 and (option == "--range" or _has_only_integers(column)))
        )
        if is_ambiguous:
            raise InputError(
                f"In {option} {value_list!r}, a comma may separate values or decimals. "
                "Separate the values with semicolons, as in '1,5;2,5'."
            )
        return [self._normalize_number(value, option) for value in values]

    def _normalize_number(self, text: str, option: str) -> str:
        """Return `text` in Python's syntax if it is a number, and otherwise unchanged."""
        if not is_number(cell := text.strip()):
            return text
        cell_type = classify_cells([cell])
        if not (mark := cell_type & DECIMAL_MARK_TYPES):
            has_comma = self._has_decimal_comma()
            # Without --decimal, a comma or a point that may group thousands must be the tables' decimal mark.
            grouping_type = CellType.POINT_OR_THOUSANDS if has_comma else CellType.COMMA_OR_THOUSANDS
            if self.source.decimal is None and cell_type == grouping_type:
                raise InputError(
                    f"In {option}, the mark in {cell!r} may separate decimals or thousands. {DECIMAL_ADVICE}"
                )
            mark = CellType.COMMA if has_comma else CellType.POINT
        return cell.translate(PYTHON_SYNTAX_TRANSLATIONS[mark])


def parse_key_columns(dependencies: list[str] | None) -> list[str]:
    """Return the column names on the left sides of the --fd values."""
    return [name for text in dependencies or () for name in split_names(text.partition("->")[0]) or ()]


def _split_values(value_list: str, separator: str) -> list[str]:
    values = next(csv.reader([value_list], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, values))


def _has_only_integers(column: pd.Series) -> bool:
    return bool((pd.to_numeric(column, errors="coerce").dropna() % 1 == 0).all())


def _normalize_file_numbers(cells: list[str], source: TableSource) -> list[str]:
    """Return `cells` in Python's number syntax, under the rules of a numeric column of `source`."""
    cell_types = classify_cells(cells)
    options = ParseOptions(source, source.decimal_evidence or DecimalEvidence())
    resolver = DecimalMarkResolver(options, cell_types & DECIMAL_MARK_TYPES, is_comma_separated=False)
    try:
        mark = resolver.resolve_mark("value", cells, cell_types)
    except InputError as error:
        raise InputError(f"Cannot read {source.name}: {error}") from error
    return cells if mark is None else [cell.translate(PYTHON_SYNTAX_TRANSLATIONS[mark]) for cell in cells]
