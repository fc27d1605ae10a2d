"""Remove the duplicates from a sorted list."""

from icontract import ensure, require

from provenn_spec import invariant


@require(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda result: all(result[i] < result[j] for j in range(len(result)) for i in range(j)))
@ensure(lambda items, result: all(item in items for item in result))
@ensure(lambda items, result: all(item in result for item in items))
def unique(items: list[int]) -> list[int]:
    distinct: list[int] = []
    for index, item in enumerate(items):
        invariant(lambda: all(distinct[i] < distinct[j] for j in range(len(distinct)) for i in range(j)))
        invariant(
            lambda: all(x in items[:index] for x in distinct) and all(x in distinct for x in items[:index])
        )
        if distinct and distinct[-1] == item:
            continue
        distinct.append(item)
    return distinct
