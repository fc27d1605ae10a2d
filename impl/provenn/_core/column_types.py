"""Infers from a column's name and cells whether it contains dates, quantities or identifiers."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import AnyArray
from provenn._core.column_names import (
    is_counter_name,
    is_date_name,
    is_identifier_name,
    is_measurement_name,
    is_money_name,
    is_probable_identifier_name,
)

if TYPE_CHECKING:
    import pandas as pd

_MAX_SAMPLE_SIZE = 1000
_MAX_CELL_LENGTH = 80  # bounds the backtracking of the patterns below

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_MONTH_NUMBER = r"(?:0?[1-9]|1[0-2])"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"[12]\d{3}"
_SEPARATOR = r"(?:\W{1,3}|_)"
_DATE = "|".join(
    [
        r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?\.?",
        r"\d\d?[-/._] ?\d\d?[-/._] ?(?:\d\d|\d{4})\.?",
        rf"{_YEAR}{_SEPARATOR}{_MONTH_NUMBER}{_SEPARATOR}[0-3]?\d",
        rf"[0-3]?\d{_SEPARATOR}[0-3]?\d{_SEPARATOR}{_YEAR}",
        rf"{_YEAR}[-/_m]{_MONTH_NUMBER}|{_MONTH_NUMBER}[-/_]{_YEAR}",
        rf"(?:{_DAY}[-/_ ]?(?:of )?)?{_MONTH}[-/_, ']*\d{{2,4}}|{_DAY}[-/_ ]?(?:of )?{_MONTH}",
        rf"(?:{_YEAR}[-/_. ]?)?{_MONTH}[-/_ ]?{_DAY}(?:[-/_, ]+\d{{2,4}})?|{_YEAR}[-/_ ]?{_MONTH}",
        rf"{_DAY}[-/_ ](?:de )?[^\W\d]{{3,10}}\.?[-/_ ](?:de )?{_YEAR}",  # month names in other languages
        rf"{_YEAR}[-_ ]?(?:[qh][1-4]|w\d\d(?:-?\d)?)|[qh][1-4][-/_ ]+(?:\d\d|{_YEAR})",
        r"\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?",
    ]
)
_COMPACT_DATE = r"(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_MERIDIEM = r" ?[ap]\.?m\.?"
_TIME = rf"\d{{1,3}}:\d\d(?::\d\d(?:[.,:]\d+)?)?(?:{_MERIDIEM})?|\d\d?(?:\.\d\d)?{_MERIDIEM}|\d\d?h\d\d"
# After a date, any separator between hours, minutes and seconds is unambiguous.
_TIME_SUFFIX = (
    rf"(?:t|{_SEPARATOR}(?:at )?)(?:{_TIME}|[0-2]?\d(?:[-._hm]?[0-5]\d){{0,2}}(?:[-.,_]\d+)?(?:{_MERIDIEM})?)"
)
_ZONE = r"(?: ?[a-z]{1,5})?(?: ?[-+]\d\d(?::?\d\d)?)?(?: ?[(\[]?[a-z][a-z/_ ]+[)\]]?)?"
_TEMPORAL = re.compile(
    rf"\[?(?:(?:[^\W\d]{{2,10}}\.?,? )?(?:{_DATE})(?:{_TIME_SUFFIX}{_ZONE}(?: {_YEAR})?)?"
    rf"|(?:{_TIME})(?: ?[a-z]{{1,5}})?(?: ?[-+]\d\d(?::?\d\d)?)?(?:,? (?:{_DATE}))?"
    rf"|\d{{8}}t\d{{4,6}}{_ZONE}|{_COMPACT_DATE}(?![.,]){_TIME_SUFFIX}{_ZONE})\]?",
    re.IGNORECASE,
)
_INTEGER_DATE = re.compile(rf"{_COMPACT_DATE}(?:[0-2]\d(?:[0-5]\d){{0,2}})?")
_MIN_UNNAMED_DATE_COUNT = 3  # under 4% of the integers from 18,000,000 to 21,999,999 are valid dates
_MIN_NAMED_DATE = 10_000  # excludes a day of the month; includes YYMMDD, Excel serial dates and Unix times

_LETTER = r"[^\W\d_]"
_NUMBER = r"\.?\d[\d.,'/ ]*(?:[eE][-+]?\d+)?"
_UNIT = r"[^\d\s]{1,12}[23]?"
_QUANTITY = re.compile(
    rf"[^\w#]{{0,3}}(?:{_LETTER}{{0,3}}[$¢-¥\u20a0-\u20bf] ?-?)?{_NUMBER}[-)]?"
    rf"(?:(?P<unit>{_UNIT}(?: {_UNIT})?)(?: ?\d[\d.]* ?{_UNIT})?)?"
)
_PROPER_NAME = re.compile(r"[A-Z][a-z]{3,}|.+ .+")
_STREET_NAME = re.compile(
    r".+ (?:st|street|ave?|avenue|rd|road|dr|drive|ln|lane|blvd|boulevard|way|ct|court|pl|place)\.?",
    re.IGNORECASE,
)
_MAX_UNIT_COUNT = 8
# The shape of a currency abbreviation before an amount: PLN 12.50, RM12.50, Fr. 12.50, S/ 12 or Rp 686.
_PREFIXED_AMOUNT = re.compile(
    rf"[-(]?(?P<prefix>(?:{_LETTER}{{1,3}}|[A-Z]{{4}})[./]{{0,2}}(?: -?)?)"
    r"(?P<amount>(?:0|[1-9]\d*)(?:[.,' ]\d{2,3})*(?:[.,]\d)?)(?:[.,]-|\))?"
)
_MONEY_FORMAT = re.compile(r".*[.,' ]\d{2,3}")
_MAX_CURRENCY_COUNT = 3
_MAX_ENUMERATION_SIZE = 50
_CATEGORY_CODE = re.compile(r"[-+]?\d+(?:st|nd|rd|th|[A-Z+])?")

_MIN_EXPECTED_COLLISIONS = 9  # random values are then all distinct with probability below 0.0002
_MIN_DISTINCT_FRACTION = 0.95
_MIN_REPEATED_IDENTIFIER = 10_000


def count_sampled_cells(column: pd.Series) -> Counter[str]:
    """Count the text of at most `_MAX_SAMPLE_SIZE` non-missing cells, with whitespace normalized."""
    cells = column.dropna()
    sample = cells.iloc[:: 1 + len(cells) // _MAX_SAMPLE_SIZE]
    return Counter(" ".join(str(cell).split())[:_MAX_CELL_LENGTH] for cell in sample)


def _has_majority(counts: Counter[str], matches: list[str]) -> bool:
    """Return whether `matches` has at least half of the cells in `counts`, or most of its distinct values."""
    cell_count = sum(counts[text] for text in matches)
    return bool(matches) and (2 * cell_count >= counts.total() or 2 * len(matches) > len(counts))


def is_temporal(column: pd.Series) -> bool:
    """Return whether `column` contains dates, times, periods or durations, as a dtype, objects or text."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "mM"
    if column.dtype.name.startswith("period"):
        return True
    first_cells = column.dropna().iloc[:1]
    if any(isinstance(cell, datetime.date | datetime.timedelta) for cell in first_cells):
        return True
    if any(type(cell).__name__ == "Period" for cell in first_cells):
        return True
    counts = count_sampled_cells(column)
    return _has_majority(counts, list(filter(_TEMPORAL.fullmatch, counts)))


def has_integer_dates(column: pd.Series) -> bool:
    """Return whether `column` contains dates as integers: 20240630, or large values under a date name."""
    values = _extract_integers(column.iloc[:: 1 + len(column) // _MAX_SAMPLE_SIZE])
    if not len(values):
        return False
    if is_date_name(column.name) and np.median(values) >= _MIN_NAMED_DATE:
        return True
    distinct_values = np.unique(values[values > 0])  # 0 and -1 are common placeholders
    date_count = sum(bool(_INTEGER_DATE.fullmatch(str(int(value)))) for value in distinct_values)
    return date_count >= max(_MIN_UNNAMED_DATE_COUNT, _MIN_DISTINCT_FRACTION * len(distinct_values))


def has_quantities(column: pd.Series) -> bool:
    """Return whether a non-numeric `column` contains mostly numbers, with or without a currency or a unit.

    Numbers and codes such as `2` or `1st` in a categorical column are categories, not quantities.
    """
    if column.dtype.kind != "O":
        return False
    counts = count_sampled_cells(column)
    matches = _find_quantities(counts) + _find_prefixed_amounts(counts, column)
    if column.dtype.name == "category":
        if column.cat.categories.dtype.kind != "O":
            return False
        matches = [text for text in matches if not _CATEGORY_CODE.fullmatch(text)]
    return _has_majority(counts, matches)


def _find_quantities(cells: Iterable[str]) -> list[str]:
    """Return the `cells` that are numbers with an optional symbol or unit, excluding street addresses.

    The cells of a quantity share a few units, whereas the words after a house number vary.
    """
    units = {match[0]: match["unit"] or "" for match in map(_QUANTITY.fullmatch, cells) if match}
    names = set(filter(_PROPER_NAME.fullmatch, units.values()))
    if len(names) <= min(_MAX_UNIT_COUNT, max(len(units) // 2, 1)):
        names = set(filter(_STREET_NAME.fullmatch, names))
    return [cell for cell, unit in units.items() if unit not in names]


def _find_prefixed_amounts(counts: Counter[str], column: pd.Series) -> list[str]:
    """Return the cells that are amounts after a currency abbreviation, as opposed to codes such as `A1`."""
    matches = [match for match in map(_PREFIXED_AMOUNT.fullmatch, counts) if match]
    cells = [match[0] for match in matches]
    if not matches or is_money_name(column.name):
        return cells
    prefixes, amounts = {match["prefix"] for match in matches}, [match["amount"] for match in matches]
    formatted_count = sum(bool(_MONEY_FORMAT.fullmatch(amount)) for amount in amounts)
    if min(map(len, prefixes)) == 1:  # R12.50, but not v1.2 or the diagnosis codes E11.9 and I10
        return cells if len(prefixes) == 1 and formatted_count == len(amounts) else []
    if 2 * formatted_count >= len(amounts):
        return cells
    if len(prefixes) > _MAX_CURRENCY_COUNT:
        return []
    if not all(map(str.isdecimal, amounts)):
        return cells if formatted_count else []
    if all(map(str.isalpha, prefixes)) and len(set(map(len, amounts))) == 1:
        return []  # codes of a fixed width, such as AB1234
    range_size = max(map(int, amounts)) - min(map(int, amounts)) + 1
    is_enumeration = range_size <= min(2 * len(amounts), _MAX_ENUMERATION_SIZE)
    is_serial = counts.total() == len(counts) and range_size <= 2 * len(column)
    return [] if is_enumeration or is_serial else cells


def _extract_integers(column: pd.Series) -> AnyArray:
    """Return the non-missing values of `column` if all are integers, and otherwise an empty array.

    One missing cell gives a column of integers a float dtype, and one placeholder gives it a text dtype.
    """
    import pandas as pd

    if column.dtype.kind == "O":
        column = pd.to_numeric(column.astype(object), errors="coerce")
    if column.dtype.kind not in "iuf" or not _is_integral(column.iloc[:_MAX_SAMPLE_SIZE]):
        return np.empty(0)
    return np.asarray(column.dropna()) if _is_integral(column) else np.empty(0)


def _is_integral(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def is_identifier(column: pd.Series) -> bool:
    """Return whether a numeric `column` has an identifier's name, and neither fractions nor Booleans."""
    if column.dtype.kind == "b":
        return False
    if is_identifier_name(column.name):
        return _is_integral(column)
    return (
        is_probable_identifier_name(column.name)
        and _is_integral(column)
        and not column.dropna().isin([0, 1]).all()
    )


def is_row_counter(column: pd.Series) -> bool:
    """Return whether the integers of `column` have far fewer duplicates than random values in their range.

    This is true for 20 or more consecutive integers in any order, and for a large subset of them. A column
    with the name of a measurement is exempt.
    """
    if is_measurement_name(column.name) or (row_count := len(values := _extract_integers(column))) < 3:
        return False
    range_size = int(values.max()) - int(values.min()) + 1
    if range_size < _MIN_DISTINCT_FRACTION * row_count and values.min() < _MIN_REPEATED_IDENTIFIER:
        return False
    duplicate_count = int(np.count_nonzero(np.diff(np.sort(values)) == 0))
    is_distinct = row_count - duplicate_count >= _MIN_DISTINCT_FRACTION * row_count
    if is_counter_name(column.name) and (is_distinct or values.min() >= _MIN_REPEATED_IDENTIFIER):
        return True
    expected_collisions = row_count * (row_count - 1) / (2 * range_size)
    return is_distinct and expected_collisions > _MIN_EXPECTED_COLLISIONS * (duplicate_count + 1)
