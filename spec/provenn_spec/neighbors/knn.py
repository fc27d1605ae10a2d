"""The specification of a k-nearest-neighbor result."""

from provenn_spec.arrays import FloatRows, Floats, Ints
from provenn_spec.neighbors.kdtree import Tree
from provenn_spec.neighbors.metrics import Metric, compute_key, compute_slot_key
from provenn_spec.neighbors.queues import is_queued_or_dominated
from provenn_spec.ordering import is_entry_less


def is_sorted_result(keys: Floats, rows: Ints, limit: float, row_count: int) -> bool:
    """Return whether (`keys`, `rows`) is strictly sorted up to `limit` and padded with (limit, row_count)."""
    return (
        1 <= len(keys) == len(rows)
        and all(0 <= rows[i] <= row_count and keys[i] <= limit for i in range(len(keys)))
        and all(keys[i] == limit for i in range(len(keys)) if rows[i] == row_count)
        and all(
            is_entry_less(keys[i], rows[i], keys[j], rows[j]) or rows[i] == rows[j] == row_count
            for j in range(len(keys))
            for i in range(j)
        )
    )


def is_knn_result(
    data: FloatRows, query: Floats, metric: Metric, limit: float, keys: Floats, rows: Ints
) -> bool:
    """Return whether (`keys`, `rows`) lists the rows of `data` nearest to `query`, within `limit`.

    Each listed row has its correct key, and every other row is greater than the last entry.
    """
    return (
        is_sorted_result(keys, rows, limit, len(data))
        and all(
            keys[i] == compute_key(data[rows[i]], query, metric)
            for i in range(len(keys))
            if rows[i] < len(data)
        )
        and all(
            is_queued_or_dominated(keys, rows, compute_key(data[row], query, metric), row)
            for row in range(len(data))
        )
    )


def has_correct_keys(
    tree: Tree, query: Floats, metric: Metric, keys: Floats, rows: Ints, entry_count: int
) -> bool:
    """Return whether each of the first `entry_count` entries has the key of its row in `tree`."""
    return all(
        keys[i] == compute_slot_key(tree.points, slot, query, metric)
        for i in range(entry_count)
        for slot in range(len(tree.rows))
        if rows[i] == tree.rows[slot]
    )


def is_search_result(
    tree: Tree, query: Floats, metric: Metric, limit: float, keys: Floats, rows: Ints
) -> bool:
    """Return whether (`keys`, `rows`) satisfies `is_knn_result` for the points of `tree`."""
    return (
        is_sorted_result(keys, rows, limit, len(tree.rows))
        and has_correct_keys(tree, query, metric, keys, rows, len(keys))
        and all(
            is_queued_or_dominated(
                keys, rows, compute_slot_key(tree.points, slot, query, metric), tree.rows[slot]
            )
            for slot in range(len(tree.rows))
        )
    )
