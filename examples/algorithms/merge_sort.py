"""Merge sort: recursion on slices, and a merge that appends."""

from icontract import ensure, require

from provenn_spec import invariant


def is_sorted(items: list[int]) -> bool:
    return all(items[i] <= items[j] for j in range(len(items)) for i in range(j))


@require(lambda left, right: is_sorted(left) and is_sorted(right))
@ensure(lambda result: is_sorted(result))
@ensure(lambda left, right, result: sorted(result) == sorted(left + right))
def merge(left: list[int], right: list[int]) -> list[int]:
    merged: list[int] = []
    i = j = 0
    while i < len(left) or j < len(right):
        invariant(lambda: 0 <= i <= len(left) and 0 <= j <= len(right) and is_sorted(merged))
        invariant(lambda: sorted(merged) == sorted(left[:i] + right[:j]))
        invariant(lambda: i == len(left) or all(item <= left[i] for item in merged))
        invariant(lambda: j == len(right) or all(item <= right[j] for item in merged))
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
