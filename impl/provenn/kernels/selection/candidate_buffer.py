"""A buffer of candidate neighbors, which are inserted into the queue together in nearly sorted order.

Inserting each candidate immediately would cost several branch mispredictions and shift half the queue.
"""

# crosshair: per_condition_timeout=1.5

import math
from typing import NamedTuple

from provenn.kernels.contracts import ensure, require, snapshot
from provenn.kernels.distance.leaf_keys import compute_leaf_keys
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.key_range import find_match_range
from provenn.kernels.selection.presort import invert_permutation, rank_by_bucket_sort, rank_by_comparison
from provenn_spec import Floats, Int32s, Ints, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import MAX_POINTS, Tree, has_padding, is_valid_query
from provenn_spec.neighbors.knn import has_correct_keys
from provenn_spec.neighbors.metrics import Metric, compute_slot_key
from provenn_spec.neighbors.queues import has_entry, is_queue, is_queue_successor, is_queued_or_dominated
from provenn_spec.ordering import has_no_nan


class CandidateBuffer(NamedTuple):
    keys: Floats
    rows: Int32s


class SortWorkspace(NamedTuple):
    """The scratch arrays of `flush_candidates`."""

    ranks: Int32s
    order: Int32s
    histogram: Int32s


def has_capacity(candidates: CandidateBuffer, sort_workspace: SortWorkspace, width: int) -> bool:
    capacity = len(candidates.keys)
    return (
        1
        <= width
        <= capacity
        == len(candidates.rows)
        == len(sort_workspace.ranks)
        == len(sort_workspace.order)
        <= min(len(sort_workspace.histogram) // 2, MAX_POINTS)
    )


def has_valid_candidates(
    tree: Tree, query: Floats, metric: Metric, candidates: CandidateBuffer, candidate_count: int
) -> bool:
    return (
        0 <= candidate_count <= len(candidates.keys) == len(candidates.rows)
        and all(
            candidates.keys[i] >= 0.0 and 0 <= candidates.rows[i] < len(tree.rows)
            for i in range(candidate_count)
        )
        and has_correct_keys(tree, query, metric, candidates.keys, candidates.rows, candidate_count)
    )


def is_buffered_or_pruned(
    tree: Tree,
    slot: int,
    query: Floats,
    metric: Metric,
    candidates: CandidateBuffer,
    candidate_count: int,
    pruning_bound: float,
) -> bool:
    """Return whether `slot` is in `candidates` or its key exceeds `pruning_bound`."""
    key = compute_slot_key(tree.points, slot, query, metric)
    return key > pruning_bound or has_entry(
        candidates.keys, candidates.rows, candidate_count, key, tree.rows[slot]
    )


def has_prefix(candidates: CandidateBuffer, keys: Floats, rows: Int32s, candidate_count: int) -> bool:
    return all(
        candidates.keys[i] == keys[i] and candidates.rows[i] == rows[i] for i in range(candidate_count)
    )


@require(
    lambda tree, start, stop, query, metric, pruning_bound, key_buffer, candidates, candidate_count: (
        is_valid_query(tree, query, metric)
        and has_padding(tree, len(key_buffer))
        and 0 <= start < stop <= min(start + len(key_buffer), len(tree.rows))
        and has_valid_candidates(tree, query, metric, candidates, candidate_count)
        and not math.isnan(pruning_bound)
        and candidate_count + len(key_buffer) <= len(candidates.keys)
    )
)
@snapshot(lambda candidates: list(candidates.keys), name="keys")
@snapshot(lambda candidates: list(candidates.rows), name="rows")
@ensure(
    lambda tree, query, metric, candidates, result: has_valid_candidates(
        tree, query, metric, candidates, result
    )
)
@ensure(
    lambda candidates, candidate_count, result, OLD: (
        candidate_count <= result and has_prefix(candidates, OLD.keys, OLD.rows, candidate_count)
    )
)
@ensure(
    lambda tree, start, stop, query, metric, pruning_bound, candidates, result: all(
        is_buffered_or_pruned(tree, slot, query, metric, candidates, result, pruning_bound)
        for slot in range(start, stop)
    )
)
@unaliased
@modifies("key_buffer", "candidates")
def collect_candidates(
    tree: Tree,
    start: int,
    stop: int,
    query: Floats,
    metric: Metric,
    pruning_bound: float,
    key_buffer: Floats,
    candidates: CandidateBuffer,
    candidate_count: int,
    is_sparse: bool,
) -> int:
    """Append the slots in [`start`, `stop`) with keys <= `pruning_bound`, and return the candidate count.

    `is_sparse` hints that at most one slot matches, in which case locating the matches first is faster.
    """
    compute_leaf_keys(tree.points, start, query, metric, key_buffer)
    first_lane, stop_lane = find_match_range(key_buffer, pruning_bound) if is_sparse else (0, len(key_buffer))
    if first_lane >= stop_lane:
        return candidate_count
    old_keys = ghost(lambda: list(candidates.keys))
    old_rows = ghost(lambda: list(candidates.rows))
    new_count = candidate_count
    for slot in range(start + first_lane, min(start + stop_lane, stop)):
        invariant(
            lambda: (
                candidate_count <= new_count <= candidate_count + slot - start
                and has_prefix(candidates, old_keys, old_rows, candidate_count)
            )
        )
        invariant(lambda: has_valid_candidates(tree, query, metric, candidates, new_count))
        invariant(
            lambda: all(
                is_buffered_or_pruned(tree, i, query, metric, candidates, new_count, pruning_bound)
                for i in range(start, slot)
            )
        )
        # Branchless append: always write, and increment the count only for a match.
        candidates.keys[new_count], candidates.rows[new_count] = key_buffer[slot - start], tree.rows[slot]
        new_count += key_buffer[slot - start] <= pruning_bound
    return new_count


def is_subset_of_inputs(
    keys: Floats,
    rows: Ints,
    old_keys: Floats,
    old_rows: Ints,
    candidates: CandidateBuffer,
    candidate_count: int,
) -> bool:
    """Return whether every entry of (`keys`, `rows`) is in the old queue or in `candidates`."""
    return all(
        has_entry(old_keys, old_rows, len(keys), keys[i], rows[i])
        or has_entry(candidates.keys, candidates.rows, candidate_count, keys[i], rows[i])
        for i in range(len(keys))
    )


@require(
    lambda candidates, candidate_count, sort_workspace, width, keys, rows, entry_count: (
        has_capacity(candidates, sort_workspace, width)
        and 0 <= candidate_count <= len(candidates.keys)
        and has_no_nan(candidates.keys, 0, candidate_count)
        and is_queue(keys, rows, entry_count)
    )
)
@snapshot(lambda keys: list(keys), name="keys")
@snapshot(lambda rows: list(rows), name="rows")
@ensure(
    lambda keys, rows, entry_count, result, OLD: (
        entry_count <= result and is_queue_successor(keys, rows, result, OLD.keys, OLD.rows)
    )
)
@ensure(
    lambda candidates, candidate_count, keys, rows: all(
        is_queued_or_dominated(keys, rows, candidates.keys[i], candidates.rows[i])
        for i in range(candidate_count)
    )
)
@ensure(
    lambda candidates, candidate_count, keys, rows, OLD: is_subset_of_inputs(
        keys, rows, OLD.keys, OLD.rows, candidates, candidate_count
    )
)
@unaliased
@modifies("sort_workspace", "keys", "rows")
def flush_candidates(
    candidates: CandidateBuffer,
    candidate_count: int,
    sort_workspace: SortWorkspace,
    width: int,
    keys: Floats,
    rows: Ints,
    entry_count: int,
) -> int:
    """Insert `candidates` into the queue (`keys`, `rows`), and return its new entry count."""
    if candidate_count <= width // 4:  # the compiler specializes each call to its constant width
        rank_by_comparison(
            candidates.keys, candidates.rows, candidate_count, width // 4, sort_workspace.ranks
        )
    elif candidate_count <= width // 2:
        rank_by_comparison(
            candidates.keys, candidates.rows, candidate_count, width // 2, sort_workspace.ranks
        )
    elif candidate_count <= 3 * width // 4:
        rank_by_comparison(
            candidates.keys, candidates.rows, candidate_count, 3 * width // 4, sort_workspace.ranks
        )
    elif candidate_count <= width:
        rank_by_comparison(candidates.keys, candidates.rows, candidate_count, width, sort_workspace.ranks)
    else:
        rank_by_bucket_sort(candidates.keys, candidate_count, sort_workspace.ranks, sort_workspace.histogram)
    invert_permutation(sort_workspace.ranks, sort_workspace.order, candidate_count)
    old_keys = ghost(lambda: list(keys))
    old_rows = ghost(lambda: list(rows))
    new_entry_count = entry_count
    for rank in range(candidate_count):
        invariant(
            lambda: (
                entry_count <= new_entry_count
                and is_queue_successor(keys, rows, new_entry_count, old_keys, old_rows)
            )
        )
        invariant(lambda: is_subset_of_inputs(keys, rows, old_keys, old_rows, candidates, candidate_count))
        invariant(
            lambda: all(
                is_queued_or_dominated(keys, rows, candidates.keys[i], candidates.rows[i])
                for i in range(candidate_count)
                if sort_workspace.ranks[i] < rank
            )
        )
        candidate_index = sort_workspace.order[rank]
        new_entry_count = insert_bounded(
            keys, rows, new_entry_count, candidates.keys[candidate_index], candidates.rows[candidate_index]
        )
    return new_entry_count
