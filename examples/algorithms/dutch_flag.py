"""Dijkstra's Dutch national flag: a three-way partition around `pivot`."""

from icontract import ensure, snapshot

from provenn_spec import ghost, invariant


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items, result: 0 <= result[0] <= result[1] <= len(items))
@ensure(lambda items, pivot, result: all(item < pivot for item in items[: result[0]]))
@ensure(lambda items, pivot, result: all(item == pivot for item in items[result[0] : result[1]]))
@ensure(lambda items, pivot, result: all(item > pivot for item in items[result[1] :]))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def dutch_flag(items: list[int], pivot: int) -> tuple[int, int]:
    original = ghost(lambda: items[:])
    low, middle, high = 0, 0, len(items)
    while middle < high:
        invariant(lambda: 0 <= low <= middle <= high <= len(items) and sorted(items) == sorted(original))
        invariant(lambda: all(item < pivot for item in items[:low]))
        invariant(lambda: all(item == pivot for item in items[low:middle]))
        invariant(lambda: all(item > pivot for item in items[high:]))
        if items[middle] < pivot:
            items[low], items[middle] = items[middle], items[low]
            low += 1
            middle += 1
        elif items[middle] > pivot:
            high -= 1
            items[middle], items[high] = items[high], items[middle]
        else:
            middle += 1
    return low, middle
