"""Planted bug: the new slice starts on the element that spoiled the last one."""

from icontract import ensure


def beats_all(items: list[int], total: int, stop: int) -> bool:
    return all(sum(items[i:j]) <= total for j in range(stop + 1) for i in range(j + 1))


@ensure(lambda items, result: 0 <= result[0] <= result[1] <= len(items))
@ensure(lambda items, result: beats_all(items, sum(items[result[0] : result[1]]), len(items)))
def max_subarray(items: list[int]) -> tuple[int, int]:
    best = best_start = best_stop = 0
    total = start = 0
    for place, item in enumerate(items):
        total += item
        if total < 0:
            total, start = 0, place
        if total > best:
            best, best_start, best_stop = total, start, place + 1
    return best_start, best_stop
