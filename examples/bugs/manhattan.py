"""Planted bug: `abs` is applied before the subtraction."""

from icontract import ensure, require


@require(lambda first, second: len(first) == len(second))
@ensure(lambda first, second, result: result == sum(abs(a - b) for a, b in zip(first, second, strict=True)))
def manhattan(first: list[int], second: list[int]) -> int:
    distance = 0
    for a, b in zip(first, second, strict=True):
        distance += abs(a) - abs(b)
    return distance
