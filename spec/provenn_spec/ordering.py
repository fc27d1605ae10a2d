"""The order of neighbors, and the predicates for permutations and partitions."""

import math

from provenn_spec.arrays import Floats, Int32s


def is_entry_less(key: float, row: int, other_key: float, other_row: int) -> bool:
    """Return whether (`key`, `row`) is lexicographically less than (`other_key`, `other_row`)."""
    return key < other_key or (key == other_key and row < other_row)


def has_no_nan(keys: Floats, start: int, stop: int) -> bool:
    return all(not math.isnan(keys[i]) for i in range(start, stop))


def has_distinct_rows(rows: Int32s) -> bool:
    return all(rows[i] != rows[j] for i in range(len(rows)) for j in range(i))


def is_permutation(rows: Int32s) -> bool:
    """Return whether `rows` is a permutation of `range(len(rows))`."""
    return all(0 <= rows[i] < len(rows) for i in range(len(rows))) and has_distinct_rows(rows)


def has_values_below(values: Int32s, value_count: int, upper_bound: int) -> bool:
    return 0 <= value_count <= len(values) and all(0 <= values[i] < upper_bound for i in range(value_count))


def is_inverse_permutation(order: Int32s, ranks: Int32s, item_count: int) -> bool:
    """Return whether `order` and `ranks` are inverse permutations of `range(item_count)`."""
    return (
        has_values_below(order, item_count, item_count)
        and has_values_below(ranks, item_count, item_count)
        and all(order[ranks[i]] == i for i in range(item_count))
    )


def is_range_permutation(
    keys: Floats, rows: Int32s, old_keys: Floats, old_rows: Int32s, start: int, stop: int
) -> bool:
    """Return whether the (key, row) pairs in [`start`, `stop`) are a permutation of the old pairs.

    Pairs outside the range are unchanged. Coq: qsp_permutation.
    """
    return (
        has_distinct_rows(rows)
        and all(
            any(keys[i] == old_keys[j] and rows[i] == old_rows[j] for j in range(start, stop))
            for i in range(start, stop)
        )
        and all(
            keys[i] == old_keys[i] and rows[i] == old_rows[i]
            for i in range(len(rows))
            if not start <= i < stop
        )
    )


def is_partitioned_at(keys: Floats, start: int, stop: int, rank: int) -> bool:
    """Return whether `keys[start:stop]` is partitioned at `rank` (Coq: qsp_all_smaller, qsp_all_larger)."""
    return all(keys[i] <= keys[rank] for i in range(start, rank)) and all(
        keys[rank] <= keys[i] for i in range(rank, stop)
    )
