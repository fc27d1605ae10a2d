"""A feature or label column in numeric form."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from provenn._core.arrays import FloatArray, IntArray
from provenn.dirty.model.conflicts import MISSING
from provenn.dirty.table.categories import CategoryCodes
from provenn.dirty.table.cell_parser import CellParser
from provenn.dirty.table.domains import CellDomains
from provenn.dirty.table.timestamps import TimeAxis
from provenn.errors import InputError


class DirtyDataWarning(UserWarning):
    """The result is correct for the input table, but the table probably has an unintended defect.

    Examples
    --------
    >>> import warnings
    >>> import pandas as pd
    >>> from provenn import DirtyDataWarning, certify
    >>> train = pd.DataFrame({"a": [0.0, 1.0], "b": [0.0, 100.0], "y": ["p", "q"]})
    >>> with warnings.catch_warnings(action="ignore", category=DirtyDataWarning):
    ...     result = certify(train, train, "y", k=1)
    >>> result.warnings[0][:26]
    "Feature 'b' makes up 99.9%"
    """


@dataclass(frozen=True, eq=False)
class Column:
    """A feature or the label, as floats with NaN for missing cells."""

    name: Hashable
    values: FloatArray
    domains: CellDomains
    categories: pd.Index | None = None  # if set, values and choices are indices into it
    time_axis: TimeAxis | None = None  # if set, values, choices and ranges are seconds from its origin

    @classmethod
    def from_categories(
        cls, column: pd.Series, domains: CellDomains, parser: CellParser, source_name: str
    ) -> Column:
        if domains.ranges:
            raise InputError(f"Column {column.name!r} is categorical, so it takes choices, not ranges.")
        codes, distinct_values = parser.factorize(column, source_name)
        category_codes = CategoryCodes(distinct_values, column.name)
        choices = {
            row: [category_codes.add_value(value) for value in values]
            for row, values in domains.choices.items()
        }
        categories = (
            distinct_values.append(pd.Index(category_codes.added_values))
            if category_codes.added_values
            else distinct_values
        )
        try:
            order = categories.argsort()
        except TypeError:
            order = categories.astype(str).argsort()
        rank = np.append(np.argsort(order), np.nan)
        choices = {row: rank[values].tolist() for row, values in choices.items()}
        return cls(column.name, rank[codes], CellDomains(choices), categories[order].infer_objects())

    def mask_uncertain_values(self) -> FloatArray:
        """Return the column's values, with NaN for each cell that has a cell-specific or-set or interval."""
        if not len(rows := self.domains.get_rows()):
            return self.values
        values = self.values.copy()
        values[rows] = np.nan
        return values

    def get_default_options(self) -> list[tuple[float, float]]:
        """Return the default domain: one point per category, or the range of the non-missing values."""
        if self.categories is not None:
            return [(code, code) for code in range(len(self.categories))]
        low, high = float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))
        return [] if math.isnan(low) else [(low, high)]

    def encode_queries(self, column: pd.Series, parser: CellParser, source_name: str) -> FloatArray:
        """Return the category codes of `column`. All unseen categories get the code `len(categories)`."""
        assert self.categories is not None
        codes, distinct_values = parser.factorize(column, source_name)
        category_codes = CategoryCodes(self.categories, self.name)
        query_codes = [category_codes.find_query_code(value, source_name) for value in distinct_values]
        return np.array([*query_codes, np.nan], np.float64)[
            np.where(codes == MISSING, len(distinct_values), codes)
        ]

    def decode_values(self, values: FloatArray | IntArray) -> FloatArray | pd.Index:
        if self.time_axis is not None:
            return self.time_axis.restore_timestamps(values.astype(np.float64))
        return values if self.categories is None else self.categories[values.astype(np.int64)]
