"""Planted bug: each item is added to `sums[0]` instead of `sums[-1]`."""

from icontract import ensure


@ensure(lambda items, result: result == [sum(items[:stop]) for stop in range(len(items) + 1)])
def prefix_sums(items: list[int]) -> list[int]:
    sums = [0]
    for item in items:
        sums.append(sums[0] + item)
    return sums
