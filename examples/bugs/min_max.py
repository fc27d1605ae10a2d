"""Planted bug: `maximum` is initialized to 0."""

from icontract import ensure, require


@require(lambda items: len(items) > 0)
@ensure(lambda items, result: result == (min(items), max(items)))
def min_max(items: list[int]) -> tuple[int, int]:
    minimum, maximum = items[0], 0
    for item in items:
        if item < minimum:
            minimum = item
        elif item > maximum:
            maximum = item
    return minimum, maximum
