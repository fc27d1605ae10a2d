"""Clip floats to an interval, and propagate NaN."""

import math

from icontract import ensure, require


def is_clipped(x: float, low: float, high: float, y: float) -> bool:
    return math.isnan(y) if math.isnan(x) else y == (low if x < low else high if x > high else x)


@require(lambda low, high: low <= high)
@ensure(lambda values, result: len(result) == len(values))
@ensure(
    lambda values, low, high, result: all(
        is_clipped(x, low, high, y) for x, y in zip(values, result, strict=True)
    )
)
def clip(values: list[float], low: float, high: float) -> list[float]:
    return [min(max(x, low), high) for x in values]
