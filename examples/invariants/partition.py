"""Lomuto's partition around the last item. Its invariants are inferred."""

from icontract import ensure, require, snapshot


@snapshot(lambda items: items[:], name="items")
@require(lambda items: len(items) > 0)
@ensure(lambda items, result: 0 <= result < len(items))
@ensure(lambda items, result: all(items[k] < items[result] for k in range(result)))
@ensure(lambda items, result: all(items[k] >= items[result] for k in range(result, len(items))))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def partition(items: list[int]) -> int:
    last = len(items) - 1
    pivot, boundary = items[last], 0
    for i in range(last):
        if items[i] < pivot:
            items[i], items[boundary] = items[boundary], items[i]
            boundary += 1
    items[boundary], items[last] = items[last], items[boundary]
    return boundary
