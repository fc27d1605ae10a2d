"""The divisor of each feature, and the warning about a dominant feature."""

import math
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from provenn._core.arrays import FloatArray
from provenn._core.columns import find_column
from provenn._core.validation import validate_unmasked
from provenn.dirty.table.domains import ColumnMapping
from provenn.dirty.table.features import Column
from provenn.errors import InputError

type Scale = Literal["standard", "range"] | ColumnMapping[float] | ArrayLike | None

MAX_VARIANCE_FRACTION = 0.9
_MAX_SAMPLE_SIZE = 20_000


def compute_divisors(scale: Scale, features: Sequence[Column]) -> FloatArray:
    """Return the divisor of each of `features` for `scale`.

    It depends only on non-missing cells, so it is the same in every world.
    """
    names = [feature.name for feature in features]
    if scale is None:
        _validate_time_units(features, scaled_names=())
        return np.ones(len(features))
    if isinstance(scale, str):
        if scale not in ("standard", "range"):
            raise InputError(
                f"scale must be 'standard', 'range' or a divisor for each feature, not {scale!r}."
            )
        return np.array([_compute_spread(feature, scale) for feature in features])
    if isinstance(scale, Mapping | pd.Series):
        named_divisors = {
            find_column(name, names, "the features"): divisor for name, divisor in scale.items()
        }
        _validate_time_units(features, named_divisors)
        scale = [named_divisors.get(name, 1.0) for name in names]
    validate_unmasked(scale, "scale")
    try:
        scale_values = np.array(scale, np.float64)
    except TypeError, ValueError:
        scale_values = np.empty(0)
    if scale_values.shape != (len(names),) or not (np.isfinite(scale_values) & (scale_values > 0)).all():
        raise InputError(
            f"scale needs a positive divisor for each of the {len(names)} features, not {scale!r:.80}."
        )
    return scale_values


def _validate_time_units(features: Sequence[Column], scaled_names: Container[Hashable]) -> None:
    """Raise InputError if a time feature is not in `scaled_names` and there are other `features`."""
    for feature in features:
        if feature.time_axis is not None and len(features) > 1 and feature.name not in scaled_names:
            raise InputError(
                f"Column {feature.name!r} contains dates, whose unit differs from the other features. "
                "Pass --scale standard (scale='standard'), or its divisor in seconds: 86400 for days."
            )


def _compute_spread(feature: Column, method: str) -> float:
    recorded_values = feature.values[~np.isnan(feature.values)]
    if (
        feature.categories is not None
        or not len(recorded_values)
        or recorded_values.min() == recorded_values.max()
    ):
        return 1.0
    with np.errstate(over="ignore", under="ignore"):
        spread = float(recorded_values.std() if method == "standard" else np.ptp(recorded_values))
    return spread if 0 < spread < math.inf else 1.0


def find_dominance_warning(features: Sequence[Column], scale: FloatArray) -> str | None:
    """Return a warning if one of `features` contributes nearly all of the mean squared distance."""
    variances = np.array([_estimate_variance(feature) for feature in features]) / scale / scale
    if (
        np.count_nonzero(variances) < 2
        or (fraction := variances.max() / variances.sum()) <= MAX_VARIANCE_FRACTION
    ):
        return None
    return (
        f"Feature {features[variances.argmax()].name!r} makes up {math.floor(fraction * 1000) / 10}% of the "
        "squared distance, so the others have little effect. "
        "--scale standard (scale='standard') normalizes them."
    )


def _estimate_variance(feature: Column) -> float:
    sample = feature.values[:: 1 + len(feature.values) // _MAX_SAMPLE_SIZE]
    if not len(recorded_values := sample[~np.isnan(sample)]):
        return 0.0
    if feature.categories is None:
        return float(recorded_values.var())
    return float(1 - ((np.bincount(recorded_values.astype(np.int64)) / len(recorded_values)) ** 2).sum())
