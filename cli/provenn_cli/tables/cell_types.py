"""Classifies the text of a cell as a number in some notation, a missing value, a Boolean or text."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntFlag, auto
from functools import reduce
from operator import or_


class CellType(IntFlag):
    INTEGER = auto()
    LONG_INTEGER = auto()  # exact in int64, but not in float64
    EXPONENT = auto()  # 1e-07, which has no decimal mark
    POINT = auto()  # 1.5 or 1,234.5
    COMMA = auto()  # 1,5 or 1.234,5
    POINT_OR_THOUSANDS = auto()  # 1.234
    COMMA_OR_THOUSANDS = auto()  # 1,234
    GROUPED = auto()  # 1'234, or the same with a no-break space
    LEADING_ZERO = auto()  # 01234: a code or a padded number; see `codes.has_padded_codes`
    MISSING = auto()
    MISSING_NUMBER = auto()  # missing in a numeric column, but an ordinary value in a text column
    BOOLEAN = auto()
    TWO_LETTER_CODE = auto()  # in a column of these, NA is Namibia or North America
    TEXT = auto()


_SIGN = "[-+\u2212]?"
_EXPONENT = "(?:[eE][-+]?[0-9]+)"
_GROUP_SEPARATORS = "'\u2019\u00a0\u202f"
_FIRST_GROUP = "[1-9][0-9]{0,2}"
_NUMBER_PATTERNS = {  # the first match takes precedence
    CellType.INTEGER: "0|[1-9][0-9]{0,14}",
    CellType.POINT_OR_THOUSANDS: rf"{_FIRST_GROUP}\.[0-9]{{3}}",
    CellType.POINT: rf"(?:[0-9]+\.[0-9]*|\.[0-9]+){_EXPONENT}?"
    rf"|{_FIRST_GROUP}(?:[, {_GROUP_SEPARATORS}][0-9]{{3}})+\.[0-9]+|{_FIRST_GROUP}(?:,[0-9]{{3}}){{2,}}",
    CellType.EXPONENT: f"(?:0|[1-9][0-9]*){_EXPONENT}|(?i:inf|infinity)",
    CellType.LONG_INTEGER: "[1-9][0-9]{15,17}",
    CellType.COMMA_OR_THOUSANDS: f"{_FIRST_GROUP},[0-9]{{3}}",
    CellType.COMMA: rf"[0-9]+,[0-9]+{_EXPONENT}?"
    rf"|{_FIRST_GROUP}(?:[. {_GROUP_SEPARATORS}][0-9]{{3}})+,[0-9]+|{_FIRST_GROUP}(?:\.[0-9]{{3}}){{2,}}",
    CellType.GROUPED: f"{_FIRST_GROUP}(?:[{_GROUP_SEPARATORS}][0-9]{{3}})+",
}
MISSING_MARKERS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")
_PATTERNS = {
    **{cell_type: f"{_SIGN}(?:{pattern})" for cell_type, pattern in _NUMBER_PATTERNS.items()},
    CellType.LEADING_ZERO: f"{_SIGN}0[0-9]+",
    CellType.MISSING: "|".join(map(re.escape, MISSING_MARKERS)),
    CellType.MISSING_NUMBER: r"(?i:na|n/a|-?nan|null|none)|-|\.",
    CellType.BOOLEAN: "(?i:true|false)",
    CellType.TWO_LETTER_CODE: "[A-Z]{2}",
    CellType.TEXT: "(?s:.*)",
}
_TYPES_BY_GROUP = list(_PATTERNS)
_CELL = re.compile("|".join(f"({pattern})" for pattern in _PATTERNS.values()), re.ASCII)

NO_TYPES = CellType(0)
NUMBER_TYPES = reduce(or_, _NUMBER_PATTERNS)
INTEGER_TYPES = CellType.INTEGER | CellType.LONG_INTEGER | CellType.LEADING_ZERO
MISSING_TYPES = CellType.MISSING | CellType.MISSING_NUMBER
DECIMAL_MARK_TYPES = CellType.POINT | CellType.COMMA
AMBIGUOUS_TYPES = CellType.POINT_OR_THOUSANDS | CellType.COMMA_OR_THOUSANDS
NUMERIC_COLUMN_TYPES = NUMBER_TYPES | MISSING_TYPES | CellType.LEADING_ZERO
PYTHON_SYNTAX_TRANSLATIONS = {
    CellType.POINT: str.maketrans("\u2212", "-", ", " + _GROUP_SEPARATORS),
    CellType.COMMA: str.maketrans("\u2212,", "-.", ". " + _GROUP_SEPARATORS),
}

# A cell that a spreadsheet would evaluate. The writer prepends an apostrophe, and the reader removes it.
FORMULA_PATTERN = r"'*(?:[=@\t\r]|[-+][\s\S])"
ESCAPED_FORMULA = re.compile(f"'{FORMULA_PATTERN}")


def classify_cells(cells: Iterable[str]) -> CellType:
    """Return the union of the `CellType` flags of `cells`, stopping at the first TEXT cell."""
    groups = set()
    for match in filter(None, map(_CELL.fullmatch, cells)):
        groups.add(match.lastindex or 0)
        if match.lastindex == len(_TYPES_BY_GROUP):
            break
    return reduce(or_, (_TYPES_BY_GROUP[group - 1] for group in groups), NO_TYPES)


def is_number(cell: str) -> bool:
    return classify_cells([cell]) in NUMBER_TYPES


def is_missing(cell: str) -> bool:
    return cell in MISSING_MARKERS


def normalize_text(cell: str) -> str:
    """Return `cell` in NFC form, without a formula escape or no-break spaces."""
    text = cell[1:] if ESCAPED_FORMULA.match(cell) else cell
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\u00a0", " "))
