"""Floating-point operations whose Python semantics differ from IEEE 754."""

import math


def power(base: float, exponent: float) -> float:
    """Return `base ** exponent` for `base` >= 0. Overflow gives infinity instead of `OverflowError`."""
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return math.inf
