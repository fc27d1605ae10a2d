"""Validates that a label column contains classes, and not a continuous target."""

import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.column_types import has_quantities, is_temporal
from provenn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FRACTION = re.compile(r"\d[.,]\d")
_INTEGER = re.compile(r"\d[\d,']{0,30}")
_MAX_SMALL_COUNT = 20  # of rows or labels; scikit-learn's threshold for its warning about unique classes
_MIN_SPARSE_LABEL_COUNT = 5
_MIN_SPARSE_SPACING = 10  # the mean distance between adjacent labels


def validate_class_labels(column: pd.Series, source_name: str, advice: str = "") -> None:
    """Raise InputError if the labels are continuous, such as prices. `advice` ends the message.

    Missing cells are skipped. A categorical dtype declares its values to be classes, so it always passes.
    """
    if column.dtype.name != "category" and (evidence := _find_continuous_evidence(column)):
        message = f"The label column {column.name!r} of {source_name} contains {evidence}, not classes."
        raise InputError(f"{message} {advice}".strip())


def _find_continuous_evidence(column: pd.Series) -> str | None:
    counts = column.value_counts(sort=False)
    if not len(counts):
        return None
    labels, row_count = counts.index.tolist(), int(counts.sum())
    if any(map(_is_fractional, labels)):
        return "fractions"
    distinct_labels = counts.index.to_series(name=column.name)
    is_numeric = column.dtype.kind in "iuf"
    if not (is_numeric or has_quantities(distinct_labels) or is_temporal(distinct_labels)):
        return None
    is_mostly_distinct, has_many_labels = 2 * len(labels) > row_count, len(labels) > _MAX_SMALL_COUNT
    if not is_numeric and any(_FRACTION.search(str(label)) for label in labels):
        is_continuous = has_many_labels or (is_mostly_distinct and len(labels) > 2)
    elif is_mostly_distinct and row_count > _MAX_SMALL_COUNT:
        is_continuous = True
    else:
        # A small table, or rounded prices that repeat: widely spaced values, many of which occur once.
        singleton_count = int((counts == 1).sum())
        has_singletons = 3 * singleton_count > len(labels) if has_many_labels else len(labels) == row_count
        is_continuous = has_singletons and _is_sparse(labels if is_numeric else _extract_integers(labels))
    return f"{len(labels):,} distinct quantities in {row_count:,} rows" if is_continuous else None


def _is_fractional(label: object) -> bool:
    if isinstance(label, int) or not isinstance(label, Real | Decimal):
        return False
    return not float(label).is_integer()


def _extract_integers(labels: list[object]) -> list[int]:
    matches = (_INTEGER.search(str(label)) for label in labels)
    return [int(re.sub(r"\D", "", match[0])) for match in matches if match]


def _is_sparse(values: Sequence[object]) -> bool:
    return len(values) >= _MIN_SPARSE_LABEL_COUNT and bool(
        np.ptp(np.array(values, np.float64)) > _MIN_SPARSE_SPACING * len(values)
    )
