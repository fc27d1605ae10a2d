"""Branch-and-bound search for the k nearest neighbors of one query (Coq: knn)."""

# crosshair: per_condition_timeout=1.5

import math
from typing import NamedTuple

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.closest_point import compute_box_key
from provenn.kernels.kdtree.expand import expand_node, is_on_stack, is_stack
from provenn.kernels.selection.candidate_buffer import (
    CandidateBuffer,
    SortWorkspace,
    collect_candidates,
    flush_candidates,
    has_capacity,
    has_valid_candidates,
)
from provenn.kernels.selection.comparison import is_before
from provenn_spec import Floats, Ints, decreases, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import MAX_POINTS, Tree, has_padding, is_valid_query
from provenn_spec.neighbors.knn import has_correct_keys, is_search_result
from provenn_spec.neighbors.metrics import Metric, compute_slot_key
from provenn_spec.neighbors.queues import has_entry, is_queue, is_queued_or_dominated
from provenn_spec.ordering import is_entry_less

BLOCK_WIDTH = 32  # keys per block: a multiple of the SIMD width of every processor
STACK_CAPACITY = 7 * BLOCK_WIDTH  # sufficient for MAX_POINTS; a smaller stack only reduces speed
MAX_DENSE_COLUMNS = 4  # with more columns, most leaves have no candidate
DUPLICATE_FANOUT = 4  # among equal points only the lowest rows are needed, so a large fanout wastes work


class Scratch(NamedTuple):
    """The scratch arrays of a search. Their initial contents do not affect the result."""

    key_buffer: Floats
    stack: Ints
    candidates: CandidateBuffer
    sort_workspace: SortWorkspace


def is_valid_scratch(scratch: Scratch, tree: Tree) -> bool:
    width = len(scratch.key_buffer)
    return (
        width <= BLOCK_WIDTH
        and len(scratch.stack) >= 1
        and has_capacity(scratch.candidates, scratch.sort_workspace, width)
        and has_padding(tree, width)
    )


@require(
    lambda tree, fanout, query, metric, limit, keys, rows, scratch: (
        is_valid_query(tree, query, metric)
        and is_valid_scratch(scratch, tree)
        and not math.isnan(limit)
        and 1 <= len(keys) == len(rows)
        and 1 <= fanout <= len(scratch.key_buffer)
    )
)
@ensure(
    lambda tree, query, metric, limit, keys, rows: is_search_result(tree, query, metric, limit, keys, rows)
)
@unaliased
@modifies("keys", "rows", "scratch")
def search_nearest(
    tree: Tree,
    fanout: int,
    query: Floats,
    metric: Metric,
    limit: float,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> None:
    """Write the nearest points to `query` within `limit` to `keys` and `rows`.

    `fanout` is the number of descendants into which the root is expanded.
    """
    key_buffer, stack, candidates = scratch.key_buffer, scratch.stack, scratch.candidates
    row_count, last_index, width = len(tree.rows), len(keys) - 1, len(scratch.key_buffer)
    for index in range(len(keys)):
        invariant(lambda: all(keys[i] == limit and rows[i] == row_count for i in range(index)))
        keys[index], rows[index] = limit, row_count
    stack[0] = 1
    entry_count, candidate_count, depth = 0, 0, 1
    start, stop = 0, 0  # the slot range that remains to be scanned
    # No node is expanded twice, so the budget is never exhausted. The ranking function uses it.
    expansion_budget = len(tree.split_dimensions)
    is_sparse = last_index == 0 or len(query) > MAX_DENSE_COLUMNS
    while True:
        invariant(
            lambda: (
                is_queue(keys, rows, entry_count)
                and (entry_count == len(keys) or rows[last_index] == row_count)
            )
        )
        invariant(
            lambda: all(
                0 <= rows[i] < row_count or (rows[i] == row_count and keys[i] == limit)
                for i in range(len(keys))
            )
        )
        invariant(lambda: not is_entry_less(limit, row_count, keys[last_index], rows[last_index]))
        invariant(lambda: has_correct_keys(tree, query, metric, keys, rows, len(keys)))
        invariant(
            lambda: (
                has_valid_candidates(tree, query, metric, candidates, candidate_count)
                and is_stack(tree, stack, depth)
            )
        )
        invariant(lambda: 0 <= start <= stop <= row_count and expansion_budget >= 0)
        invariant(
            lambda: all(
                is_queued_or_dominated(
                    keys, rows, compute_slot_key(tree.points, slot, query, metric), tree.rows[slot]
                )
                or has_entry(
                    candidates.keys,
                    candidates.rows,
                    candidate_count,
                    compute_slot_key(tree.points, slot, query, metric),
                    tree.rows[slot],
                )
                or start <= slot < stop
                or is_on_stack(tree, slot, stack, depth)
                for slot in range(row_count)
            )
        )
        decreases(
            lambda: (
                ((expansion_budget * BLOCK_WIDTH + depth) * (MAX_POINTS + 1) + stop - start) * 2
                + min(candidate_count, 1)
            )
        )
        is_finished = start == stop and depth == 0
        # With tied keys, pruning depends on the last row in the queue, so flush the candidates early.
        is_tied = candidate_count > len(keys) and candidates.keys[0] == candidates.keys[candidate_count - 1]
        if is_finished or is_tied or candidate_count + width > len(candidates.keys):
            entry_count = flush_candidates(
                candidates, candidate_count, scratch.sort_workspace, width, keys, rows, entry_count
            )
            candidate_count = 0
            if is_finished:
                return
        elif start < stop:
            block_stop = min(start + width, stop)
            candidate_count = collect_candidates(
                tree,
                start,
                block_stop,
                query,
                metric,
                keys[last_index],
                key_buffer,
                candidates,
                candidate_count,
                is_sparse,
            )
            start = block_stop
        else:
            depth -= 1
            node = stack[depth]
            # Until the queue is full, its last entry is `limit`, which was tested when `node` was pushed.
            if entry_count > last_index and is_before(
                keys[last_index],
                rows[last_index],
                compute_box_key(tree, node, query, metric),
                tree.min_row_indices[node],
            ):
                continue
            if node < len(tree.split_dimensions) and expansion_budget > 0 and depth + width <= len(stack):
                node_fanout = (
                    min(DUPLICATE_FANOUT, width)
                    if tree.split_dimensions[node] < 0
                    else fanout
                    if node == 1
                    else width
                )
                depth = expand_node(
                    tree, node, node_fanout, query, metric, keys[last_index], key_buffer, stack, depth
                )
                expansion_budget -= 1
            else:
                start, stop = tree.starts[node], tree.stops[node]
