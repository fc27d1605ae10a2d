"""Infers the type of each column of a training frame, and parses it into a `DirtyTable`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from provenn._core.arrays import BoolArray, FloatArray
from provenn._core.column_types import has_quantities, is_temporal
from provenn._core.columns import find_spelling_variants, has_only_booleans, is_numeric_text
from provenn._core.labels import validate_class_labels
from provenn.dirty.table.cell_parser import CellParser, create_unparsable_error, parse_boolean
from provenn.dirty.table.dirty_table import TRAIN, DirtyTable
from provenn.dirty.table.domains import ALL_MISSING_CELLS, CellDomains
from provenn.dirty.table.features import Column
from provenn.dirty.table.frames import split_or_sets
from provenn.dirty.table.scaling import Scale, compute_divisors, find_dominance_warning
from provenn.dirty.table.timestamps import TimeAxis
from provenn.errors import InputError

_MIN_DISTINCT_DIGIT_TEXTS = 4  # fewer are plausible as categories, even if each occurs once


@dataclass(frozen=True)
class ParseOptions:
    parser: CellParser
    unparsable: str
    categories: Sequence[Hashable]


class ParsedTable(NamedTuple):
    table: DirtyTable
    row_mask: BoolArray  # the rows of the input that `table` has
    notes: list[str]  # on unparsable cells


def read_table(
    train: pd.DataFrame, domains: dict[Hashable, CellDomains], options: ParseOptions, scale: Scale
) -> ParsedTable:
    """Parse the columns of `train` that are keys of `domains`. The last key is the label column."""
    *feature_names, label_name = domains
    parser, series = options.parser, {}
    for name in domains:
        series[name], or_sets = split_or_sets(train[name])
        domains[name].choices = or_sets | domains[name].choices
    axes = {
        name: TimeAxis.from_column(series[name], parser)
        for name in feature_names
        if name not in options.categories and _has_dates(series[name], domains[name], parser)
    }
    for name, axis in axes.items():
        series[name] = pd.Series(axis.read_column(series[name], parser, TRAIN), name=name)
        domains[name] = axis.read_domains(domains[name])
    numbers, row_mask, notes = _parse_numeric_columns(
        {name: series[name] for name in feature_names if name not in axes}, domains, options, len(train)
    )
    numbers |= {name: series[name].to_numpy() for name in axes}
    if not row_mask.all():
        train, domains = train[row_mask], {name: domains[name].filter_rows(row_mask) for name in domains}
        series = {name: column[row_mask] for name, column in series.items()}
        numbers = {name: column[row_mask] for name, column in numbers.items()}
    *features, label = (
        Column(name, numbers[name], domains[name], time_axis=axes.get(name))
        if name in numbers
        else Column.from_categories(series[name], domains[name], parser, TRAIN)
        for name in domains
    )
    frame = train.copy(deep=False)  # pandas copies on write
    table = DirtyTable(frame, features, label, compute_divisors(scale, features), parser, options.unparsable)
    if label_name not in options.categories:
        advice = f"certify needs a classification task. {_format_categories_advice(label_name)}"
        validate_class_labels(parser.sample_non_missing_cells(series[label_name]), TRAIN, advice)
    for column in table.columns:
        is_declared = column.name in options.categories or train[column.name].dtype.name == "category"
        if column.categories is not None and not is_declared:
            _validate_inferred_categories(column, is_feature=column is not label)
    return ParsedTable(table, row_mask, notes)


def find_table_warnings(table: DirtyTable, row_mask: BoolArray) -> list[str]:
    """Return the warnings about `table`. `row_mask` maps its rows to those of the input."""
    messages = [
        find_dominance_warning(table.features, table.scale),
        *map(_describe_spelling_variants, table.columns),
    ]
    blank_rows = np.arange(len(table.frame))
    for column in (table.label, *table.features):
        blank_rows = np.setdiff1d(blank_rows[np.isnan(column.values[blank_rows])], column.domains.get_rows())
    if len(blank_rows):
        messages.append(
            f"Rows with no label and no feature: {len(blank_rows):,}, first data row "
            f"{np.flatnonzero(row_mask)[blank_rows[0]] + 1}. Such a row can be a neighbor of any query, "
            "so remove it if it is not data."
        )
    return list(filter(None, messages))


def _parse_numeric_columns(
    series: Mapping[Hashable, pd.Series],
    domains: Mapping[Hashable, CellDomains],
    options: ParseOptions,
    row_count: int,
) -> tuple[dict[Hashable, FloatArray], BoolArray, list[str]]:
    """Return the numeric columns of `series`, the mask of retained rows, and notes on unparsable cells."""
    numbers, row_mask, notes = {}, np.ones(row_count, bool), []
    for name, column in series.items():
        if name in options.categories:
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            if has_quantities(options.parser.sample_non_missing_cells(column)):
                raise InputError(
                    f"Column {name!r} of {TRAIN} is a categorical of quantities. Convert it to numbers. "
                    + _format_categories_advice(name)
                )
            continue
        values, is_unparsable = options.parser.parse_numbers(column, TRAIN)
        is_unparsable[domains[name].get_rows()] = False
        if (
            column.dtype.kind == "O"
            and np.isnan(values).all()
            and _has_words(options.parser.sample_non_missing_cells(column), domains[name])
        ):
            continue
        numbers[name] = values
        if column.dtype.kind in "bO" and not np.isnan(values).all():
            _set_boolean_domains(column[~np.isnan(values)], domains[name])
        if is_unparsable.any():
            if options.unparsable == "error":
                raise create_unparsable_error(column, is_unparsable, TRAIN)
            is_dropped = options.unparsable == "drop"
            row_mask &= ~(is_unparsable & is_dropped)
            action = "their rows are dropped" if is_dropped else "they count as missing"
            notes.append(f"Cells of {name!r} that are not numbers: {is_unparsable.sum():,}; {action}.")
    if not row_mask.any():
        raise InputError(f"unparsable='drop' drops all {row_count:,} rows of {TRAIN}.")
    return numbers, row_mask, notes


def _set_boolean_domains(recorded_cells: pd.Series, domains: CellDomains) -> None:
    """Restrict `domains` to 0 and 1, instead of an interval, if `recorded_cells` are Booleans."""
    if recorded_cells.dtype.kind == "b" or has_only_booleans(recorded_cells.unique()):
        default = {} if ALL_MISSING_CELLS in domains.ranges else {ALL_MISSING_CELLS: [0.0, 1.0]}
        choices = {row: list(map(parse_boolean, values)) for row, values in domains.choices.items()}
        domains.choices = {**default, **choices}


def _has_words(column: pd.Series, domains: CellDomains) -> bool:
    """Return whether the non-numeric `column`, or the choices in `domains` if it is empty, is categorical."""
    if len(column):
        return not (domains.ranges or is_numeric_text(column) or has_quantities(column))
    return any(isinstance(value, str) for values in domains.choices.values() for value in values)


def _has_dates(column: pd.Series, domains: CellDomains, parser: CellParser) -> bool:
    """Return whether `column` contains dates or times. If all its cells are missing, test `domains`."""
    if column.dtype.kind != "O":
        return is_temporal(column)
    if (cells := parser.sample_non_missing_cells(column)).empty:
        cells = pd.Series([value for values in domains.choices.values() for value in values], dtype=object)
    return is_temporal(cells)


def _validate_inferred_categories(column: Column, is_feature: bool) -> None:
    """Raise InputError if `column` has spelling variants, or may be a feature of dates or prices."""
    assert column.categories is not None
    advice = _format_categories_advice(column.name)
    if message := _describe_spelling_variants(column):
        raise InputError(f"{message} Use one spelling. {advice}")
    recorded_count = np.count_nonzero(~np.isnan(column.values))
    if is_feature and 2 * len(column.categories) > recorded_count:
        digit_texts = [text for text in map(str, column.categories) if any(map(str.isdigit, text))]
        if len(digit_texts) >= _MIN_DISTINCT_DIGIT_TEXTS and 2 * len(digit_texts) > len(column.categories):
            raise InputError(
                f"Column {column.name!r} of {TRAIN} has mostly distinct text with digits, such as "
                f"{digit_texts[0]!r:.60}, which one-hot encoding would not order. Convert it to numbers "
                f"or ISO 8601 dates. {advice}"
            )


def _format_categories_advice(name: Hashable) -> str:
    return f"If each value is a separate class, pass --categories {name} (categories=[{name!r}])."


def _describe_spelling_variants(column: Column) -> str | None:
    if column.categories is None or (pair := find_spelling_variants(column.categories)) is None:
        return None
    return f"Column {column.name!r} has both {pair[0]!r} and {pair[1]!r}, which count as different values."
