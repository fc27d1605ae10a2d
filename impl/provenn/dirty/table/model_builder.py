"""Builds the cells, labels and conflicts of the numeric model from a `DirtyTable`."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from provenn import limits
from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn._core.columns import find_column
from provenn.dirty.model.cells import Cells, Labels
from provenn.dirty.model.conflicts import MISSING, Conflicts
from provenn.dirty.model.dependencies import Dependency
from provenn.dirty.table.categories import compute_dependency_codes
from provenn.dirty.table.dirty_table import QUERIES, TRAIN, DirtyTable, compute_max_magnitude
from provenn.dirty.table.domains import ALL_MISSING_CELLS, CellDomains, DomainBuilder
from provenn.dirty.table.features import Column
from provenn.dirty.table.frames import convert_to_list
from provenn.errors import InputError


def compute_column_epsilon(table: DirtyTable, queries: pd.DataFrame) -> FloatArray:
    """Return each feature's machine epsilon: that of its narrowest float type in `table` or `queries`."""
    epsilon = np.full(len(table.features), np.finfo(np.float64).eps)
    for index, feature in enumerate(table.features):
        if feature.categories is not None:
            continue
        domains = (*feature.domains.choices.values(), *feature.domains.ranges.values())
        scalar_types = {type(value) for domain in domains for value in convert_to_list(domain)}
        query_column = queries[find_column(feature.name, queries.columns, QUERIES)]
        for column in (table.frame[feature.name], query_column):
            if (dtype := column.dtype) == np.dtype(object):
                scalar_types.update(map(type, column))
            elif dtype.kind == "f":
                scalar_types.add(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)).type)
        if np.float16 in scalar_types:
            epsilon[index] = np.finfo(np.float16).eps
        elif np.float32 in scalar_types:
            epsilon[index] = np.finfo(np.float32).eps
    return epsilon


def build_cells(table: DirtyTable, p: float, column_epsilon: FloatArray) -> Cells:
    values = np.column_stack([feature.mask_uncertain_values() for feature in table.features])
    is_uncertain, builder = np.isnan(values), DomainBuilder()
    rows, columns = np.nonzero(is_uncertain) if is_uncertain.any() else (np.arange(0), np.arange(0))
    domain = np.empty(len(rows), np.int64)
    for index, feature in enumerate(table.features):
        if (is_in_column := columns == index).any() or feature.domains != CellDomains():
            domain[is_in_column] = builder.add_column(
                feature.name, values[:, index], feature.domains, feature.get_default_options()
            )
    uncertain_offsets = np.zeros(len(values) + 1, np.int64)
    if len(rows):
        np.cumsum(np.bincount(rows, minlength=len(values)), out=uncertain_offsets[1:])
    low, high = np.array(builder.low, np.float64), np.array(builder.high, np.float64)
    magnitude = max(map(compute_max_magnitude, (values, low, high)))
    table.validate_magnitude(magnitude, TRAIN)
    if 0 < magnitude / float(table.scale.min()) < limits.MIN_SCALED_MAGNITUDE:
        raise InputError(
            f"Every scaled feature is within {limits.MIN_SCALED_MAGNITUDE:g} of zero. "
            "Use a larger unit or a scale."
        )
    return Cells(
        values,
        uncertain_offsets,
        domain,
        np.array(builder.option_offsets),
        low,
        high,
        table.scale,
        np.array([feature.categories is not None for feature in table.features]),
        p,
        column_epsilon,
        float(column_epsilon.max()),
    )


def build_labels(label: Column) -> Labels:
    assert label.categories is not None
    label_count, values = len(label.categories), label.mask_uncertain_values()
    if not label_count:
        raise InputError(f"The label column {label.name!r} is empty.")
    choices = {ALL_MISSING_CELLS: list(range(label_count))} | label.domains.choices
    if not all(choices.values()):
        raise InputError(f"The choices for column {label.name!r} must not be empty.")
    row_sets = {row: tuple(sorted(set(map(int, labels)))) for row, labels in choices.items()}
    set_codes = dict.fromkeys(row_sets.values(), 0)
    sets = np.zeros((len(set_codes), label_count), bool)
    for index, labels in enumerate(set_codes):
        sets[index, list(labels)] = True
        set_codes[labels] = labels[0] if len(labels) == 1 else -1 - index
    row_codes = {row: set_codes[labels] for row, labels in row_sets.items()}
    code = np.where(np.isnan(values), row_codes.pop(ALL_MISSING_CELLS), values).astype(np.int64)
    code[list(row_codes)] = list(row_codes.values())
    return Labels(code, sets)


def build_conflicts(table: DirtyTable, fds: Sequence[Dependency], ignore_nulls: bool) -> Conflicts:
    columns = {column.name: column for column in table.columns}
    codes, is_compared = {}, np.ones(len(table.frame), bool)
    for name in {name for fd in fds for name in fd.left}:
        if name in columns and len(columns[name].domains.get_rows()):
            raise InputError(
                f"Column {name!r} is on the left of a dependency, so its cells cannot have their own "
                "choices or ranges. Leave them missing, or give each alternative a row under a key."
            )
        codes[name] = _compute_codes(table, name, columns.get(name), is_compared)
    if fds and all(fd.left for fd in fds):  # a row with a unique left side is never compared
        lhs_codes = (codes[name] - MISSING for name in {fd.left[0] for fd in fds})
        is_compared = np.any([(np.bincount(code) > 1)[code] for code in lhs_codes], axis=0)
    for name in {name for fd in fds for name in fd.right} - codes.keys():
        codes[name] = _compute_codes(table, name, columns.get(name), is_compared)
    return Conflicts(len(table.frame), fds, codes, ignore_nulls, columns)


def _compute_codes(
    table: DirtyTable, name: Hashable, column: Column | None, is_compared: BoolArray
) -> IntArray:
    """Return the codes of column `name`, with MISSING for a missing or uncertain cell.

    Among the rows in the mask `is_compared`, codes are equal exactly if the cells are equal.
    """
    if column is None:
        return compute_dependency_codes(table.frame[name], table.parser, TRAIN)
    values = column.mask_uncertain_values()
    codes = np.where(np.isnan(values), MISSING, 0)
    codes[is_compared] = pd.factorize(values[is_compared])[0]
    return codes
