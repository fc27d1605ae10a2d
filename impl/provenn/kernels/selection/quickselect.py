"""In-place selection (Coq: quick_select). Each key is paired with a distinct row that identifies it."""

# crosshair: per_condition_timeout=1.5

import math

from provenn.kernels.contracts import ensure, require, snapshot
from provenn.kernels.selection.comparison import is_before
from provenn_spec import Floats, Int32s, claim, decreases, ghost, invariant, modifies, unaliased
from provenn_spec.ordering import has_distinct_rows, has_no_nan, is_partitioned_at, is_range_permutation

MIN_NINTHER_SIZE = 64
GROUP_SIZE = 5
MIN_FALLBACK_SIZE = 8 * GROUP_SIZE
SCAN_BUDGET = 6  # keys that sampled pivots may partition, as a multiple of the length of the range


def is_valid_range(keys: Floats, rows: Int32s, start: int, stop: int) -> bool:
    return (
        0 <= start <= stop <= len(keys) == len(rows)
        and has_no_nan(keys, 0, len(keys))
        and has_distinct_rows(rows)
    )


def swap_entries(keys: Floats, rows: Int32s, i: int, j: int) -> None:
    keys[i], keys[j] = keys[j], keys[i]
    rows[i], rows[j] = rows[j], rows[i]


def is_below_pivot(key: float, pivot: float, is_inclusive: bool) -> bool:
    return key <= pivot if is_inclusive else key < pivot


def is_partitioned_by_pivot(
    keys: Floats, start: int, boundary: int, stop: int, pivot: float, is_inclusive: bool
) -> bool:
    # This does not call `is_below_pivot`, because a fault in it would then change the contract too.
    return start <= boundary <= stop and all(
        (keys[i] <= pivot if is_inclusive else keys[i] < pivot) == (i < boundary) for i in range(start, stop)
    )


@require(lambda keys, rows, start, stop: is_valid_range(keys, rows, start, stop))
@snapshot(lambda keys: list(keys), name="keys")
@snapshot(lambda rows: list(rows), name="rows")
@ensure(
    lambda keys, rows, start, stop, OLD: is_range_permutation(keys, rows, OLD.keys, OLD.rows, start, stop)
)
@ensure(
    lambda keys, start, stop, pivot, is_inclusive, result: is_partitioned_by_pivot(
        keys, start, result, stop, pivot, is_inclusive
    )
)
@unaliased
@modifies("keys", "rows")
def partition(keys: Floats, rows: Int32s, start: int, stop: int, pivot: float, is_inclusive: bool) -> int:
    """Move the keys below `pivot` to the front of [`start`, `stop`), and return the boundary index.

    This is a branchless Lomuto partition. With `is_inclusive`, keys equal to `pivot` also move to the front.
    """
    old_keys = ghost(lambda: list(keys))
    old_rows = ghost(lambda: list(rows))
    boundary = start
    for scan_index in range(start, stop):
        invariant(lambda: is_range_permutation(keys, rows, old_keys, old_rows, start, stop))
        invariant(lambda: is_partitioned_by_pivot(keys, start, boundary, scan_index, pivot, is_inclusive))
        is_in_left_part = is_below_pivot(keys[scan_index], pivot, is_inclusive)
        swap_entries(keys, rows, scan_index, boundary)
        boundary += is_in_left_part
    return boundary


def is_separated_by(keys: Floats, start: int, boundary: int, stop: int, value: float) -> bool:
    return all(keys[i] <= value if i < boundary else value <= keys[i] for i in range(start, stop))


def find_median_of_three(keys: Floats, first: int, middle: int, last: int) -> int:
    first_key, middle_key, last_key = keys[first], keys[middle], keys[last]
    endpoint = last if (first_key < middle_key) == (first_key < last_key) else first
    return middle if (first_key < middle_key) == (middle_key < last_key) else endpoint


@require(lambda keys, start, stop: 0 <= start < stop <= len(keys))
@ensure(lambda start, stop, result: start <= result < stop)
@modifies()
def choose_pivot(keys: Floats, start: int, stop: int) -> int:
    """Return the index of the median of three, or of Tukey's ninther, in `keys[start:stop]`.

    The choice affects only speed: any index in the range is correct.
    """
    middle = (start + stop) >> 1
    if stop - start < MIN_NINTHER_SIZE:
        return find_median_of_three(keys, start, middle, stop - 1)
    step = (stop - start) // 9
    return find_median_of_three(
        keys,
        find_median_of_three(keys, middle - 4 * step, middle - step, middle + 2 * step),
        find_median_of_three(keys, middle - 3 * step, middle, middle + 3 * step),
        find_median_of_three(keys, middle - 2 * step, middle + step, middle + 4 * step),
    )


@require(lambda keys, start: 0 <= start <= len(keys) - GROUP_SIZE)
@ensure(lambda start, result: start <= result < start + GROUP_SIZE)
@modifies()
def find_group_median(keys: Floats, start: int) -> int:
    """Return the index of the median of `keys[start:start + GROUP_SIZE]`."""
    median_index = start
    for index in range(start, start + GROUP_SIZE):
        invariant(lambda: start <= median_index < start + GROUP_SIZE)
        rank = 0
        for other_index in range(start, start + GROUP_SIZE):
            invariant(lambda: 0 <= rank <= other_index - start)
            rank += is_before(keys[other_index], other_index, keys[index], index)
        median_index = index if rank == GROUP_SIZE // 2 else median_index
    return median_index


@require(lambda keys, rows, start, stop: is_valid_range(keys, rows, start, stop))
@snapshot(lambda keys: list(keys), name="keys")
@snapshot(lambda rows: list(rows), name="rows")
@ensure(
    lambda keys, rows, start, stop, OLD: is_range_permutation(keys, rows, OLD.keys, OLD.rows, start, stop)
)
@unaliased
@modifies("keys", "rows")
def gather_group_medians(keys: Floats, rows: Int32s, start: int, stop: int) -> None:
    """Move the median of each full group of `GROUP_SIZE` keys to the front of [`start`, `stop`)."""
    old_keys = ghost(lambda: list(keys))
    old_rows = ghost(lambda: list(rows))
    for group in range((stop - start) // GROUP_SIZE):
        invariant(lambda: is_range_permutation(keys, rows, old_keys, old_rows, start, stop))
        swap_entries(keys, rows, start + group, find_group_median(keys, start + GROUP_SIZE * group))


@require(
    lambda keys, rows, start, stop, rank: is_valid_range(keys, rows, start, stop) and start <= rank < stop
)
@snapshot(lambda keys: list(keys), name="keys")
@snapshot(lambda rows: list(rows), name="rows")
@ensure(
    lambda keys, rows, start, stop, OLD: is_range_permutation(keys, rows, OLD.keys, OLD.rows, start, stop)
)
@ensure(lambda keys, start, stop, rank: is_partitioned_at(keys, start, stop, rank))
@unaliased
@modifies("keys", "rows")
def quickselect(keys: Floats, rows: Int32s, start: int, stop: int, rank: int) -> None:
    """Partition `keys[start:stop]` at the order statistic `rank` (Coq: quick_select_exists_correct).

    This is introselect: when sampled pivots have exhausted `SCAN_BUDGET`, each further pivot is the median
    of medians, which discards 3/10 of the range. The worst case is therefore linear.
    """
    decreases(lambda: stop - start)
    old_keys = ghost(lambda: list(keys))
    old_rows = ghost(lambda: list(rows))
    lower_bound = ghost(lambda: -math.inf)
    upper_bound = ghost(lambda: math.inf)
    low, high, budget = start, stop, SCAN_BUDGET * (stop - start)
    while high - low > 1:
        invariant(lambda: start <= low <= rank < high <= stop and 0 <= budget <= SCAN_BUDGET * (stop - start))
        invariant(lambda: is_range_permutation(keys, rows, old_keys, old_rows, start, stop))
        invariant(lambda: is_separated_by(keys, start, low, stop, lower_bound))
        invariant(lambda: is_separated_by(keys, start, high, stop, upper_bound))
        budget = max(budget - (high - low), 0)
        is_fallback = budget == 0 and high - low >= MIN_FALLBACK_SIZE
        if is_fallback:
            gather_group_medians(keys, rows, low, high)
            group_count = (high - low) // GROUP_SIZE
            pivot_index = low + group_count // 2
            quickselect(keys, rows, low, low + group_count, pivot_index)
            # Restating the invariants after each phase keeps the quantifier instantiation chains short.
            claim(lambda: is_separated_by(keys, start, low, stop, lower_bound))
            claim(lambda: is_separated_by(keys, start, high, stop, upper_bound))
            claim(lambda: is_range_permutation(keys, rows, old_keys, old_rows, start, stop))
        else:
            pivot_index = choose_pivot(keys, low, high)
        swap_entries(keys, rows, pivot_index, high - 1)
        pivot = keys[high - 1]
        middle = partition(keys, rows, low, high - 1, pivot, False)
        swap_entries(keys, rows, middle, high - 1)
        claim(lambda: is_separated_by(keys, start, low, stop, lower_bound))
        claim(lambda: is_separated_by(keys, start, high, stop, upper_bound))
        claim(lambda: is_range_permutation(keys, rows, old_keys, old_rows, start, stop))
        if rank < middle:
            upper_bound = ghost(lambda: pivot)
            high = middle
            continue
        equal_stop = middle + 1
        if middle == low or is_fallback:  # exclude the duplicates of the pivot
            equal_stop = partition(keys, rows, equal_stop, high, pivot, True)
        if rank < equal_stop:
            return
        lower_bound = ghost(lambda: pivot)
        low = equal_stop
