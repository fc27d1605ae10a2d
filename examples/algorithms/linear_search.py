"""The first place of a value, or -1."""

from icontract import ensure


@ensure(lambda items, result: -1 <= result < len(items))
@ensure(lambda items, wanted, result: (result != -1) == any(item == wanted for item in items))
@ensure(
    lambda items, wanted, result: result == -1 or (items[result] == wanted and wanted not in items[:result])
)
def linear_search(items: list[int], wanted: int) -> int:
    for place, item in enumerate(items):
        if item == wanted:
            return place
    return -1
