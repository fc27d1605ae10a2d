"""Planted bug: the loop stops one iteration early."""

from icontract import ensure, require, snapshot


@require(lambda items, start: 0 <= start < len(items))
@ensure(lambda items, start, result: start <= result < len(items))
@ensure(lambda items, start, result: all(items[result] <= item for item in items[start:]))
def find_min_index(items: list[int], start: int) -> int:
    min_index = start
    for index in range(start + 1, len(items)):
        if items[index] < items[min_index]:
            min_index = index
    return min_index


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def selection_sort(items: list[int]) -> None:
    for sorted_count in range(len(items) - 2):
        min_index = find_min_index(items, sorted_count)
        items[sorted_count], items[min_index] = items[min_index], items[sorted_count]
