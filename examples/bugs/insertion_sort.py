"""Planted bug: no element is moved to index 0."""

from icontract import ensure, snapshot


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def insertion_sort(items: list[int]) -> None:
    for end in range(len(items)):
        for index in range(end, 1, -1):
            if items[index - 1] <= items[index]:
                break
            items[index - 1], items[index] = items[index], items[index - 1]
