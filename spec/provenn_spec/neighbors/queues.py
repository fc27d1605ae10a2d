"""The bounded priority queue: k sorted (key, row) entries, of which the first `entry_count` are filled.

The other entries are copies of one *sentinel* that is greater than every insertable entry. The last entry
is therefore always the threshold for insertion.
"""

from provenn_spec.arrays import Floats, Ints
from provenn_spec.ordering import has_no_nan, is_entry_less


def is_queue(keys: Floats, rows: Ints, entry_count: int) -> bool:
    """Return whether (`keys`, `rows`) is a sorted queue of `entry_count` entries followed by sentinels."""
    last_index = len(keys) - 1
    return (
        1 <= len(keys) == len(rows)
        and 0 <= entry_count <= len(keys)
        and has_no_nan(keys, 0, len(keys))
        and all(
            is_entry_less(keys[i], rows[i], keys[j], rows[j])
            for j in range(len(keys))
            for i in range(min(j, entry_count))
        )
        and all(
            keys[i] == keys[last_index] and rows[i] == rows[last_index] for i in range(entry_count, len(keys))
        )
    )


def has_entry(keys: Floats, rows: Ints, entry_count: int, key: float, row: int) -> bool:
    """Return whether (`key`, `row`) is among the first `entry_count` entries."""
    return any(keys[i] == key and rows[i] == row for i in range(entry_count))


def is_queued_or_dominated(keys: Floats, rows: Ints, key: float, row: int) -> bool:
    """Return whether (`key`, `row`) is in the queue or is greater than its last entry."""
    last_index = len(keys) - 1
    return is_entry_less(keys[last_index], rows[last_index], key, row) or has_entry(
        keys, rows, len(keys), key, row
    )


def is_queue_successor(keys: Floats, rows: Ints, entry_count: int, old_keys: Floats, old_rows: Ints) -> bool:
    """Return whether (`keys`, `rows`) is a valid later state of the queue (`old_keys`, `old_rows`).

    Only dominated entries were evicted, and the sentinel is unchanged.
    """
    last_index = len(keys) - 1
    return (
        is_queue(keys, rows, entry_count)
        and all(is_queued_or_dominated(keys, rows, old_keys[i], old_rows[i]) for i in range(len(keys)))
        and not is_entry_less(old_keys[last_index], old_rows[last_index], keys[last_index], rows[last_index])
        and (entry_count == len(keys) or rows[last_index] == old_rows[last_index])
    )
