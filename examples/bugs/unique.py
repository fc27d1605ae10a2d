"""Planted bug: each item is compared with `distinct[0]` instead of `distinct[-1]`."""

from icontract import ensure, require


@require(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda result: all(result[i] < result[j] for j in range(len(result)) for i in range(j)))
@ensure(lambda items, result: all(item in items for item in result))
@ensure(lambda items, result: all(item in result for item in items))
def unique(items: list[int]) -> list[int]:
    distinct: list[int] = []
    for item in items:
        if distinct and distinct[0] == item:
            continue
        distinct.append(item)
    return distinct
