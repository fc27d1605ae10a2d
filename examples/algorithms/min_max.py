"""The least and the greatest element in one pass."""

from icontract import ensure, require


@require(lambda items: len(items) > 0)
@ensure(lambda items, result: result == (min(items), max(items)))
def min_max(items: list[int]) -> tuple[int, int]:
    least = greatest = items[0]
    for item in items:
        if item < least:
            least = item
        elif item > greatest:
            greatest = item
    return least, greatest
