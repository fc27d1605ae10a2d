"""Validation and exact conversion of the real numbers that intervals and boxes accept."""

import math
from fractions import Fraction
from numbers import Rational

import numpy as np

from provenn.errors import InputError

type Real = float | Fraction


def round_to_float(value: Real, name: str) -> float:
    """Return the float nearest to `value`, which may be infinite. Reject NaN and non-numbers."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} must be a real number, not a masked entry")
    try:
        nearest = math.nan if isinstance(value, str) else float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except TypeError, ValueError:
        nearest = math.nan
    if math.isnan(nearest):
        raise InputError(f"{name} must be a real number, not {value!r}")
    return nearest


def validate_exact_float(value: Real, name: str) -> float:
    """Return `value` as a float. Raise InputError unless it is finite and exactly representable."""
    nearest = round_to_float(value, name)
    if math.isinf(nearest) or nearest != convert_to_fraction(value):
        raise InputError(f"{name} must be a finite number that float64 represents exactly, not {value!r}")
    return nearest


def convert_to_fraction(value: Real) -> Fraction:
    """Return the exact value of the finite number `value`."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(*value.as_integer_ratio())


def is_finite(value: Real, name: str) -> bool:
    """Return whether `value` is finite, even if float64 overflows. Raise as `round_to_float` does."""
    return math.isfinite(round_to_float(value, name)) or isinstance(value, Rational)
