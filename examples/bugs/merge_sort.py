"""Planted bug: `merge` stops when either list is exhausted."""

from icontract import ensure, require


def is_sorted(items: list[int]) -> bool:
    return all(items[i] <= items[j] for j in range(len(items)) for i in range(j))


@require(lambda left, right: is_sorted(left) and is_sorted(right))
@ensure(lambda result: is_sorted(result))
@ensure(lambda left, right, result: sorted(result) == sorted(left + right))
def merge(left: list[int], right: list[int]) -> list[int]:
    merged: list[int] = []
    i = j = 0
    while i < len(left) and j < len(right):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            merged.append(left[i])
            i += 1
        else:
            merged.append(right[j])
            j += 1
    return merged


@ensure(lambda result: is_sorted(result))
@ensure(lambda items, result: sorted(result) == sorted(items))
def merge_sort(items: list[int]) -> list[int]:
    if len(items) <= 1:
        return items[:]
    middle = len(items) // 2
    return merge(merge_sort(items[:middle]), merge_sort(items[middle:]))
