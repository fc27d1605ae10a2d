"""Insertion into a bounded priority queue (Coq: insert_bounded)."""

# crosshair: per_condition_timeout=1.5

import math

from provenn.kernels.contracts import ensure, require, snapshot
from provenn.kernels.selection.comparison import is_before
from provenn_spec import Floats, Ints, claim, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.queues import has_entry, is_queue, is_queue_successor, is_queued_or_dominated
from provenn_spec.ordering import is_entry_less


@require(lambda keys, rows, entry_count, key: is_queue(keys, rows, entry_count) and not math.isnan(key))
@snapshot(lambda keys: list(keys), name="keys")
@snapshot(lambda rows: list(rows), name="rows")
@ensure(lambda keys, rows, result, OLD: is_queue_successor(keys, rows, result, OLD.keys, OLD.rows))
@ensure(lambda keys, rows, key, row: is_queued_or_dominated(keys, rows, key, row))
@ensure(
    lambda keys, rows, key, row, OLD: all(
        (keys[i] == key and rows[i] == row) or has_entry(OLD.keys, OLD.rows, len(keys), keys[i], rows[i])
        for i in range(len(keys))
    )
)
@ensure(
    lambda keys, entry_count, key, row, result, OLD: (
        result
        == (
            entry_count
            if is_queued_or_dominated(OLD.keys, OLD.rows, key, row)
            else min(entry_count + 1, len(keys))
        )
    )
)
@unaliased
@modifies("keys", "rows")
def insert_bounded(keys: Floats, rows: Ints, entry_count: int, key: float, row: int) -> int:
    """Insert (`key`, `row`) unless it is a duplicate, evict the last entry, and return the entry count."""
    if not is_before(key, row, keys[len(keys) - 1], rows[len(keys) - 1]):
        return entry_count
    shift_stop = min(entry_count, len(keys) - 1)
    insert_index = shift_stop
    while insert_index > 0 and is_before(key, row, keys[insert_index - 1], rows[insert_index - 1]):
        invariant(
            lambda: (
                0 <= insert_index <= shift_stop
                and is_entry_less(key, row, keys[insert_index], rows[insert_index])
            )
        )
        insert_index -= 1
    if insert_index > 0 and rows[insert_index - 1] == row and keys[insert_index - 1] == key:
        return entry_count
    claim(lambda: all(is_entry_less(keys[i], rows[i], key, row) for i in range(insert_index)))
    claim(lambda: all(is_entry_less(key, row, keys[i], rows[i]) for i in range(insert_index, len(keys))))
    old_keys = ghost(lambda: list(keys))
    old_rows = ghost(lambda: list(rows))
    for shift_index in range(shift_stop, insert_index, -1):
        invariant(
            lambda: all(keys[i] == old_keys[i - (shift_index < i <= shift_stop)] for i in range(len(keys)))
        )
        invariant(
            lambda: all(rows[i] == old_rows[i - (shift_index < i <= shift_stop)] for i in range(len(keys)))
        )
        keys[shift_index], rows[shift_index] = keys[shift_index - 1], rows[shift_index - 1]
    keys[insert_index], rows[insert_index] = key, row
    claim(lambda: is_queue(keys, rows, shift_stop + 1))
    claim(
        lambda: all(
            keys[i + (insert_index <= i < shift_stop)] == old_keys[i]
            and rows[i + (insert_index <= i < shift_stop)] == old_rows[i]
            for i in range(shift_stop)
        )
    )
    claim(lambda: has_entry(keys, rows, len(keys), key, row))
    return shift_stop + 1
