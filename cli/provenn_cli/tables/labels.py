"""Validation of class labels across the training and query tables."""

import pandas as pd

from provenn._core.columns import find_spelling_variants
from provenn.errors import InputError


def validate_label_spelling(*columns: pd.Series) -> None:
    """Raise InputError if two labels in `columns` differ only in case, spacing or a final period."""
    labels = [label for column in columns if column.dtype.kind == "O" for label in column.dropna().unique()]
    if pair := find_spelling_variants(labels):
        raise InputError(
            f"Column {columns[0].name!r} has the labels {pair[0]!r} and {pair[1]!r}. Use one spelling, "
            "or add --exact-labels if they are different classes."
        )
