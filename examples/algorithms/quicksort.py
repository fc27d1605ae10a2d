"""Quicksort with comprehensions.

It is checked up to a bound only, so `provenn prove` needs `--bound N` or `--accept bounded`.
"""

from icontract import ensure


@ensure(lambda items, result: result == sorted(items))
def quicksort(items: list[int]) -> list[int]:
    if not items:
        return []
    pivot, remaining = items[0], items[1:]
    smaller = [item for item in remaining if item < pivot]
    larger = [item for item in remaining if item >= pivot]
    return [*quicksort(smaller), pivot, *quicksort(larger)]
