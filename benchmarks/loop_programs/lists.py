"""Loops over lists against which inference was developed."""

from icontract import ensure, require, snapshot


@snapshot(lambda items: items[:], name="items")
@ensure(
    lambda items, OLD: (
        len(items) == len(OLD.items)
        and all(items[k] == OLD.items[len(items) - 1 - k] for k in range(len(items)))
    )
)
def reverse_in_place(items: list[int]) -> None:
    left, right = 0, len(items) - 1
    while left < right:
        items[left], items[right] = items[right], items[left]
        left, right = left + 1, right - 1


@ensure(lambda items, result: result == sum(items))
def sum_backward(items: list[int]) -> int:
    total, i = 0, len(items)
    while i > 0:
        i -= 1
        total += items[i]
    return total


@require(lambda items: all(item >= 0 for item in items))
@ensure(lambda result: result >= 0)
def sum_nonnegative(items: list[int]) -> int:
    total = 0
    for item in items:
        total += 2 * item
    return total + len(items)


@ensure(lambda items, result: result == (1 if any(item < 0 for item in items) else 0))
def flag_negative(items: list[int]) -> int:
    has_negative = False
    for item in items:
        if item < 0:
            has_negative = True
    if has_negative:
        return 1
    return 0


@ensure(
    lambda items, result: (
        len(result) == len(items) + 1 and all(result[k] == sum(items[:k]) for k in range(len(items) + 1))
    )
)
def accumulate_items(items: list[int]) -> list[int]:
    sums, total = [0] * (len(items) + 1), 0
    for i, item in enumerate(items):
        total += item
        sums[i + 1] = total
    return sums


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items: all(items[a] <= items[b] for b in range(len(items)) for a in range(b)))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def sort_by_selection(items: list[int]) -> None:
    for i in range(len(items)):
        best = i
        for j in range(i + 1, len(items)):
            if items[j] < items[best]:
                best = j
        items[i], items[best] = items[best], items[i]


@require(lambda items: all(items[k] <= items[k + 1] for k in range(len(items) - 1)))
@ensure(lambda items, target, result: result == (target in items))
def search_sorted(items: list[int], target: int) -> bool:
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] == target:
            return True
        if items[middle] < target:
            low = middle + 1
        else:
            high = middle
    return False


def compute_fibonacci(n: int) -> int:
    return n if n < 2 else compute_fibonacci(n - 1) + compute_fibonacci(n - 2)


@require(lambda n: n >= 1)
@ensure(lambda n, result: result == compute_fibonacci(n))
def tabulate_fibonacci(n: int) -> int:
    table = [0, 1]
    for i in range(2, n + 1):
        table.append(table[i - 1] + table[i - 2])
    return table[n]


@ensure(lambda items, result: result == sum(items) - 2 * sum(item for item in items if item < 0))
def sum_by_sign(items: list[int]) -> int:
    total = negative_total = 0
    for item in items:
        total += item
        if item < 0:
            negative_total += item
    return total - 2 * negative_total


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items, result: 0 <= result[0] <= result[1] <= len(items))
@ensure(lambda items, pivot, result: all(item < pivot for item in items[: result[0]]))
@ensure(lambda items, pivot, result: all(item == pivot for item in items[result[0] : result[1]]))
@ensure(lambda items, pivot, result: all(item > pivot for item in items[result[1] :]))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def partition_three_ways(items: list[int], pivot: int) -> tuple[int, int]:
    low, middle, high = 0, 0, len(items)
    while middle < high:
        if items[middle] < pivot:
            items[low], items[middle] = items[middle], items[low]
            low += 1
            middle += 1
        elif items[middle] > pivot:
            high -= 1
            items[middle], items[high] = items[high], items[middle]
        else:
            middle += 1
    return low, middle


@require(lambda items: len(items) > 0)
@ensure(lambda items, result: all(items[result] >= item for item in items))
def find_argmax_backward(items: list[int]) -> int:
    best = i = len(items) - 1
    while i >= 0:
        if items[i] > items[best]:
            best = i
        i -= 1
    return best
