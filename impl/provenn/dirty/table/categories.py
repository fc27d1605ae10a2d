"""Matches choices and query values with the categories of a training column."""

import re
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from provenn._core.arrays import IntArray
from provenn._core.columns import find_spelling_variants, normalize_name
from provenn.dirty.model.conflicts import MISSING
from provenn.dirty.table.cell_parser import BOOLEAN_SPELLINGS, CellParser, fold_text
from provenn.dirty.table.timestamps import parse_microsecond_fraction, parse_timestamp
from provenn.errors import InputError

_INTEGRAL_FLOAT = re.compile(r"(-?\d+)\.0+")


class CategoryCodes:
    """Maps values to category codes. Values match by their text, so 7, 7.0 and "7" have the same code."""

    def __init__(self, categories: pd.Index, column_name: Hashable) -> None:
        self._categories, self._column_name = categories, column_name
        self._codes: dict[object, int] = {_format_key(value): code for code, value in enumerate(categories)}
        self._codes |= {value: code for code, value in enumerate(categories)}
        self._is_numeric = categories.dtype.kind in "iuf" and len(categories) > 0
        self.added_values: list[object] = []

    def add_value(self, value: object) -> int:
        """Return the code of `value`, and append it to `added_values` if it matches no category."""
        if (code := self._find_code(value)) is None:
            code = self._codes[_format_key(value)] = len(self._categories) + len(self.added_values)
            self.added_values.append(
                int(str(value)) if self._is_numeric and str(value).isdecimal() else value
            )
        return code

    def find_query_code(self, value: object, source_name: str) -> int:
        """Return the category code of `value`, or the category count if `value` is an unseen category.

        Raise InputError if `value` differs from a category only in case or spacing.
        """
        if (code := self._find_code(value)) is not None:
            return code
        if (variant := self._spelling_variants.get(_normalize_spelling(value))) is not None:
            raise InputError(
                f"Column {self._column_name!r} has {value!r:.60} in {source_name} but {variant!r:.60} in the "
                "training table. Use one spelling. If they are different categories, list both in a "
                "categorical dtype of the training column."
            )
        return len(self._categories)

    def _find_code(self, value: object) -> int | None:
        if not isinstance(value, Hashable) or pd.isna(value) is True:
            raise InputError(f"{value!r:.60} cannot be a value of column {self._column_name!r}.")
        if (code := self._codes.get(value, self._codes.get(_format_key(value)))) is not None:
            return code
        # Two texts are not compared by their parsed values: "07" and "7" are different codes.
        matches = [
            code
            for code, category in self._categories_by_parsed_value.get(_parse_value(value), ())
            if not (isinstance(value, str) and isinstance(category, str))
        ]
        if len(matches) > 1:
            raise InputError(
                f"{value!r:.60} matches several categories of column {self._column_name!r}: "
                f"{self._categories[matches].tolist()!r:.120}. Use the type of the training column."
            )
        return matches[0] if matches else None

    @cached_property
    def _categories_by_parsed_value(self) -> dict[object, list[tuple[int, object]]]:
        groups = defaultdict(list)
        for code, category in enumerate(self._categories):
            groups[_parse_value(category)].append((code, category))
        return groups

    @cached_property
    def _spelling_variants(self) -> dict[str, object]:
        """A map from normalized spelling to category, or an empty map if two categories normalize equally."""
        if find_spelling_variants(self._categories):
            return {}
        return {_normalize_spelling(category): category for category in self._categories}


def compute_dependency_codes(column: pd.Series, parser: CellParser, source_name: str) -> IntArray:
    """Return the equality codes of `column`. Raise InputError if it has one value in two types."""
    codes = parser.compute_equality_codes(column, source_name)
    if column.dtype.kind == "O":
        _validate_value_types(column[codes != MISSING])
    return codes


def _validate_value_types(column: pd.Series) -> None:
    """Raise InputError if `column` has one value in two types that compare unequal, such as 7 and "7"."""
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if dtype != np.dtype(object) or len(set(map(type, values := column.unique()))) < 2:
        return
    first_values: dict[Hashable, object] = {}
    for value in values:
        key = _parse_value(value) if parse_timestamp(value) else _format_key(value)
        if type(first_value := first_values.setdefault(key, value)) is not type(value):
            raise InputError(
                f"Column {column.name!r} has both {first_value!r:.60} and {value!r:.60}, which a dependency "
                "would treat as different values. Convert the column to one type."
            )


def format_value(value: object) -> str:
    """Return `value` as text. An integral float is formatted as an integer."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _format_key(value: object) -> str:
    text = format_value(value)
    return match[1] if (match := _INTEGRAL_FLOAT.fullmatch(text)) else text


def _normalize_spelling(value: object) -> str:
    return normalize_name(_format_key(value)).rstrip(".")


def _parse_value(value: object) -> Hashable:
    """Parse `str(value)` as a Boolean, a timestamp or a number. If that fails, return the stripped text."""
    text = str(value).strip()
    if isinstance(value, str | bool | np.bool_) and fold_text(text) in BOOLEAN_SPELLINGS:
        return BOOLEAN_SPELLINGS[fold_text(text)]
    if (timestamp := parse_timestamp(value)) is not None:
        return timestamp, parse_microsecond_fraction(value)
    for number_type in (int, float):  # int first, since float rounds long codes
        with suppress(ValueError):
            return text if "_" in text else number_type(text)
    return text
