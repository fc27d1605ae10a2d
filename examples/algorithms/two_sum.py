"""Two-pointer search of a sorted list for two indices whose elements sum to `total`."""

from icontract import ensure, require

from provenn_spec import invariant


def has_all_pairs_within(items: list[int], total: int, low: int, high: int) -> bool:
    return all(
        low <= i and j <= high for j in range(len(items)) for i in range(j) if items[i] + items[j] == total
    )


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
    while low < high:
        invariant(lambda: has_all_pairs_within(items, total, low, high))
        if items[low] + items[high] == total:
            return low, high
        if items[low] + items[high] < total:
            low += 1
        else:
            high -= 1
    return None
