"""The domains of uncertain cells: or-sets from `choices`, intervals from `ranges`, or a default."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn._core.columns import find_column
from provenn._core.validation import validate_unmasked
from provenn.dirty.table.frames import convert_to_list
from provenn.dirty.table.row_selection import find_row_indices
from provenn.errors import InputError

ALL_MISSING_CELLS = -1


class ColumnMapping[V](Protocol):
    """A mapping whose keys are column names or cells. Unlike `Mapping`, it accepts any key type."""

    def items(self) -> Iterable[tuple[Hashable, V]]: ...


@dataclass
class CellDomains:
    """One column's or-sets and intervals, by row index or for ALL_MISSING_CELLS."""

    # The values are the caller's objects at first, and numbers or category codes after parsing.
    choices: dict[int, list[Any]] = field(default_factory=dict)
    ranges: dict[int, object] = field(default_factory=dict)

    def get_rows(self) -> IntArray:
        """Return the indices of the rows that have a cell-specific or-set or interval."""
        return np.array([*(self.choices.keys() | self.ranges.keys()) - {ALL_MISSING_CELLS}], np.int64)

    def filter_rows(self, row_mask: BoolArray) -> CellDomains:
        """Return the domains of the rows in `row_mask`, keyed by their row indices after filtering."""
        new_indices = np.append(np.cumsum(row_mask) - 1, ALL_MISSING_CELLS)
        is_retained = np.append(row_mask, True)
        choices = {int(new_indices[row]): values for row, values in self.choices.items() if is_retained[row]}
        ranges = {int(new_indices[row]): bounds for row, bounds in self.ranges.items() if is_retained[row]}
        return CellDomains(choices, ranges)


def parse_domains(
    choices: object, ranges: object, frame: pd.DataFrame, names: Sequence[Hashable]
) -> dict[Hashable, CellDomains]:
    """Return each column's domains, from mappings whose keys are a column or (index label, column)."""
    domains = {name: CellDomains() for name in names}
    for parameter_name, mapping in (("choices", choices), ("ranges", ranges)):
        if mapping is None:
            continue
        if not isinstance(mapping, Mapping):
            raise InputError(
                f"{parameter_name} must be a dict whose keys are a column or (row, column), "
                f"not {type(mapping).__name__}."
            )
        validate_unmasked(mapping, parameter_name)
        is_cell = [isinstance(key, tuple) and len(key) == 2 and key not in domains for key in mapping]
        labels = [key[0] for key, is_cell_key in zip(mapping, is_cell, strict=True) if is_cell_key]
        rows = iter(find_row_indices(labels, frame, parameter_name).tolist() if labels else ())
        for (key, values), is_cell_key in zip(mapping.items(), is_cell, strict=True):
            name = key[1] if is_cell_key else key
            column = domains[
                name if name in domains else find_column(name, names, "the features and the label")
            ]
            row = next(rows) if is_cell_key else ALL_MISSING_CELLS
            if row in column.choices or row in column.ranges:
                raise InputError(f"The key {key!r} occurs twice in choices and ranges.")
            if parameter_name == "ranges":
                column.ranges[row] = values
            elif isinstance(values, Mapping):
                raise InputError(f"choices[{key!r}] must be a list. For one cell, use the key (row, column).")
            else:
                column.choices[row] = (
                    list(values) if isinstance(values, list | tuple) else convert_to_list(values)
                )
    return domains


class DomainBuilder:
    """Collects domains. Each is a list of options, and each option is a closed interval."""

    def __init__(self) -> None:
        self.option_offsets: list[int] = [0]
        self.low: list[float] = []
        self.high: list[float] = []

    def add_column(
        self,
        name: Hashable,
        values: FloatArray,
        domains: CellDomains,
        default_options: list[tuple[float, float]],
    ) -> IntArray:
        """Return the domain id of each NaN in `values`. The choices in `domains` must be numbers or codes."""
        domain_ids = {row: self._add_points(name, points) for row, points in domains.choices.items()}
        domain_ids |= {
            row: self._add_options([_parse_interval(name, bounds)]) for row, bounds in domains.ranges.items()
        }
        rows = np.flatnonzero(np.isnan(values))
        default_id = domain_ids.pop(ALL_MISSING_CELLS, None)
        if default_id is None and len(domain_ids) < len(rows):
            if not default_options:
                raise InputError(
                    f"Column {name!r} has only missing cells, so it has no default domain. "
                    "Pass ranges or choices."
                )
            default_id = self._add_options(default_options)
        domain = np.full(len(rows), default_id or 0)
        domain[np.searchsorted(rows, list(domain_ids))] = list(domain_ids.values())
        return domain

    def _add_points(self, name: Hashable, points: list[Any]) -> int:
        try:
            numbers = sorted(set(map(float, points)))
        except TypeError, ValueError, OverflowError:
            numbers = []
        if not numbers or not math.isfinite(sum(numbers)):
            raise InputError(
                f"The choices for column {name!r} must be one or more numbers, not {points!r:.80}."
            )
        self.low += numbers
        self.high += numbers
        self.option_offsets.append(len(self.low))
        return len(self.option_offsets) - 2

    def _add_options(self, options: list[tuple[float, float]]) -> int:
        self.low += [low for low, _ in options]
        self.high += [high for _, high in options]
        self.option_offsets.append(len(self.low))
        return len(self.option_offsets) - 2


def _parse_interval(name: Hashable, bounds: object) -> tuple[float, float]:
    try:
        low, high = np.array(convert_to_list(bounds), np.float64).reshape(2).tolist()
    except TypeError, ValueError, OverflowError:
        low = high = math.nan
    if not -math.inf < low <= high < math.inf:
        raise InputError(
            f"A range for column {name!r} must be two finite numbers, low then high, not {bounds!r:.80}."
        )
    return low, high
