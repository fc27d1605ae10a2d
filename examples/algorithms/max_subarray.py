"""Kadane's algorithm: the slice with the maximum sum."""

from icontract import ensure

from provenn_spec import invariant


def is_upper_bound(items: list[int], total: int, stop: int) -> bool:
    return all(sum(items[i:j]) <= total for j in range(stop + 1) for i in range(j + 1))


@ensure(lambda items, result: 0 <= result[0] <= result[1] <= len(items))
@ensure(lambda items, result: is_upper_bound(items, sum(items[result[0] : result[1]]), len(items)))
def max_subarray(items: list[int]) -> tuple[int, int]:
    best = best_start = best_stop = 0
    total = start = 0
    for index, item in enumerate(items):
        invariant(lambda: 0 <= start <= index and total == sum(items[start:index]))
        invariant(lambda: all(sum(items[i:index]) <= total for i in range(index + 1)))
        invariant(lambda: 0 <= best_start <= best_stop <= index and best == sum(items[best_start:best_stop]))
        invariant(lambda: is_upper_bound(items, best, index))
        total += item
        if total < 0:
            total, start = 0, index + 1
        if total > best:
            best, best_start, best_stop = total, start, index + 1
    return best_start, best_stop
