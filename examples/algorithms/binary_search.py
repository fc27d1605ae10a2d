"""Binary search for the insertion index of `target`, as in `bisect.bisect_left`."""

from icontract import ensure, require


@require(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda items, result: 0 <= result <= len(items))
@ensure(lambda items, target, result: all(item < target for item in items[:result]))
@ensure(lambda items, target, result: all(item >= target for item in items[result:]))
def binary_search(items: list[int], target: int) -> int:
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low
