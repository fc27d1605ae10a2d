"""Classifies a column name as that of an identifier, a counter, a date or a measurement."""

import re
from collections.abc import Hashable
from itertools import takewhile

_TOKEN = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+|#")
_PREPOSITION = re.compile(r"at|by|for|from|in|of|on|per|since|to|with")
_ENTITY = (
    "row|record|line|case|obs|observation|sample|subject|patient|participant|respondent|person|student|user"
    "|customer|cust|client|member|employee|emp|passenger|account|order|invoice|transaction|ticket|product"
    "|item|store|session|device|movie|serial|policy|encounter|claim"
)
_NUMBER_SUFFIX = "no|nr|nbr|num|number|#"
_IDENTIFIER_TOKEN = re.compile(
    r"ids?|uid|uuid|guid|pk|identifier|zip|zipcode|postcode|postal|plz|fips|barcode"
    r"|ssn|isbn|sku|mrn|seqn|npi|upc|ean|imei"
)
_IDENTIFIER_NAME = re.compile(
    r"(?:.* )?(?:key|code|phone(?: ?number)?)"
    rf"|(?:(?:{_ENTITY}) ?)?(?:index|idx)|(?:{_ENTITY}) ?(?:id|key|{_NUMBER_SUFFIX})"
    r"|level 0|unnamed \d.*|index level \d"
)
_PERSON_NAME = re.compile("patient|subject|participant|respondent|customer|client|user", re.IGNORECASE)
_WORD_ENDING_IN_ID = re.compile(
    r".*(?:acid|valid|humid|grid|paid|liquid|fluid|solid|lipid|hybrid|covid|rigid|morbid|[cilnr]oid)"
    r"|aid|arid|bid|kid|lid|mid|rapid|turbid|void|medicaid|pyramid"
)
_COUNTER_NAME = re.compile(rf"{_ENTITY}|.*(?:{_NUMBER_SUFFIX}|code|key)|(?:.* )?(?:ref|reference|seq)")
_DATE_TOKEN = re.compile(r".*date(?:time)?|datum|fecha|dt|dob|timestamp|y{2,4}mm(?:dd)?")
_MONEY = "price|cost|amount|salary|wage|income|revenue|fee|fare|rent|balance"
_MONEY_TOKEN = re.compile(rf"(?:{_MONEY})s?")
_QUANTITY_TOKEN = re.compile(
    rf"(?:{_MONEY}|age|count|density|depth|distance|dist|duration|height|length|len|mass|population|pressure"
    r"|rate|ratio|score|size|speed|temperature|temp|volume|weight|width|altitude|elevation|angle|frequency"
    r"|wavelength|dose|mile|meter)s?|[ckm]?m|[km]g|ms|sec|ft|pct|hz|deg"
)
_AXIS_TOKEN = re.compile(r"(?:year|month|week|day|hour|minute|second|time|area)s?")
_VARIABLE_NAME = re.compile(r"[a-hp-z]_?\d*")  # not i or n, and not X, which is R's name for a saved index


def _tokenize_name(name: Hashable) -> list[str]:
    return [token.lower() for token in _TOKEN.findall(str(name))]


def _extract_head_phrase(name: Hashable) -> list[str]:
    """Return the words of `name` before its first preposition. The last one is the head noun."""
    words = [token for token in _tokenize_name(name) if not token.isdecimal()] or [""]
    return [words[0], *takewhile(lambda word: not _PREPOSITION.fullmatch(word), words[1:])]


def is_identifier_name(name: Hashable) -> bool:
    """Return whether `name` denotes an identifier: `customerID` or `zip`, but not `zip_distance`."""
    words = _extract_head_phrase(name)
    if any(map(_IDENTIFIER_TOKEN.fullmatch, words)) and not _QUANTITY_TOKEN.fullmatch(words[-1]):
        return True
    return bool(_IDENTIFIER_NAME.fullmatch(" ".join(_tokenize_name(name))))


def is_probable_identifier_name(name: Hashable) -> bool:
    """Return whether `name` probably denotes an identifier: `policyid` or `patient`, but not `valid`."""
    if _PERSON_NAME.fullmatch(str(name)):
        return True
    head_noun = _extract_head_phrase(name)[-1]
    return head_noun.endswith("id") and not _WORD_ENDING_IN_ID.fullmatch(head_noun)


def is_counter_name(name: Hashable) -> bool:
    """Return whether `name`, such as `No` or `contract_nbr`, denotes an identifier if no value repeats."""
    return bool(_COUNTER_NAME.fullmatch(" ".join(_tokenize_name(name))))


def is_date_name(name: Hashable) -> bool:
    """Return whether `name` denotes a date, such as `date`, `birthdate` or `timestamp`."""
    return bool(_DATE_TOKEN.fullmatch(_extract_head_phrase(name)[-1]))


def is_money_name(name: Hashable) -> bool:
    """Return whether `name` denotes a monetary amount, such as `price` or `unit_cost`."""
    return bool(_MONEY_TOKEN.fullmatch(_extract_head_phrase(name)[-1]))


def is_measurement_name(name: Hashable) -> bool:
    """Return whether `name` has a quantity or a unit (`year_built`, `depth_m`), or is a variable (`t`)."""
    return bool(_VARIABLE_NAME.fullmatch(str(name))) or any(
        _QUANTITY_TOKEN.fullmatch(token) or _AXIS_TOKEN.fullmatch(token) for token in _tokenize_name(name)
    )
