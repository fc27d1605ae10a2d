"""Planted bug: an element may be paired with itself."""

from icontract import ensure, require


@require(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda items, result: result is None or 0 <= result[0] < result[1] < len(items))
@ensure(lambda items, total, result: result is None or items[result[0]] + items[result[1]] == total)
@ensure(
    lambda items, total, result: (
        result is not None or all(items[i] + items[j] != total for j in range(len(items)) for i in range(j))
    )
)
def two_sum(items: list[int], total: int) -> tuple[int, int] | None:
    low, high = 0, len(items) - 1
    while low <= high:
        if items[low] + items[high] == total:
            return low, high
        if items[low] + items[high] < total:
            low += 1
        else:
            high -= 1
    return None
