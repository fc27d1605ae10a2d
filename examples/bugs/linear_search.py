"""Planted bug: the last element is never compared."""

from icontract import ensure


@ensure(lambda items, result: -1 <= result < len(items))
@ensure(lambda items, target, result: (result != -1) == any(item == target for item in items))
@ensure(
    lambda items, target, result: result == -1 or (items[result] == target and target not in items[:result])
)
def linear_search(items: list[int], target: int) -> int:
    for index, item in enumerate(items[:-1]):
        if item == target:
            return index
    return -1
