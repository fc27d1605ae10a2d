"""Batched k-nearest-neighbor search. An estimated key limit avoids most queue insertions of each query."""

# crosshair: per_condition_timeout=1.5
# ruff: noqa: SIM114

import math
from typing import NamedTuple

from provenn.kernels.contracts import ensure, require, snapshot
from provenn.kernels.distance.leaf_keys import compute_leaf_keys, extend_key
from provenn.kernels.kdtree.search import BLOCK_WIDTH, Scratch, is_valid_scratch, search_nearest
from provenn_spec import (
    FloatRows,
    Floats,
    Int32s,
    IntRows,
    Ints,
    claim,
    decreases,
    ghost,
    invariant,
    modifies,
    unaliased,
)
from provenn_spec.frames import is_same_float
from provenn_spec.neighbors.kdtree import Tree, has_padding, is_finite_matrix, is_tree, is_valid_query
from provenn_spec.neighbors.knn import is_search_result
from provenn_spec.neighbors.metrics import Metric, compute_partial_slot_key, compute_slot_key, is_metric
from provenn_spec.ordering import has_values_below


def compute_root_fanout(leaf_count: int, width: int) -> int:
    """Return the root fanout after which all remaining expansions have the full fanout `BLOCK_WIDTH`."""
    fanout = leaf_count
    while fanout > BLOCK_WIDTH:
        fanout //= BLOCK_WIDTH
    return min(fanout, width)


@require(
    lambda tree, query, metric, key_buffer: (
        is_valid_query(tree, query, metric) and has_padding(tree, len(key_buffer))
    )
)
@unaliased
@modifies("key_buffer")
def estimate_nearest_key(tree: Tree, leaf: int, query: Floats, metric: Metric, key_buffer: Floats) -> float:
    """Estimate the key of the nearest neighbor of `query` from the points in `leaf`."""
    if not (1 <= leaf < len(tree.starts) and len(key_buffer) <= len(tree.rows)):
        return math.inf
    compute_leaf_keys(
        tree.points, min(tree.starts[leaf], len(tree.rows) - len(key_buffer)), query, metric, key_buffer
    )
    min_key = math.inf
    for group in range(len(key_buffer) >> 2):
        min_key = min(
            min_key,
            min(
                min(key_buffer[4 * group], key_buffer[4 * group + 1]),
                min(key_buffer[4 * group + 2], key_buffer[4 * group + 3]),
            ),
        )
    return min_key


@require(
    lambda tree, query, metric, limit, keys, rows, scratch: (
        is_valid_query(tree, query, metric)
        and is_valid_scratch(scratch, tree)
        and not math.isnan(limit)
        and 1 <= len(keys) == len(rows)
    )
)
@ensure(
    lambda tree, query, metric, limit, keys, rows: is_search_result(tree, query, metric, limit, keys, rows)
)
@unaliased
@modifies("keys", "rows", "scratch")
def search_with_estimate(
    tree: Tree,
    key_estimate: float,
    growth_factor: float,
    query: Floats,
    metric: Metric,
    limit: float,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> bool:
    """Run `search_nearest` with `key_estimate` as the initial limit, and return whether it was too small.

    A failed search is retried with the estimate times `growth_factor`, and then with `limit`. The result
    is correct for any estimate.
    """
    fanout = compute_root_fanout(len(tree.split_dimensions), len(scratch.key_buffer))
    retry_count = 0
    while True:
        invariant(lambda: 0 <= retry_count <= 2)
        decreases(lambda: 2 - retry_count)
        trial_limit = key_estimate if retry_count < 2 and key_estimate < limit else limit
        search_nearest(tree, fanout, query, metric, trial_limit, keys, rows, scratch)
        if rows[len(rows) - 1] < len(tree.rows) or trial_limit == limit:
            return retry_count > 0
        key_estimate = key_estimate * growth_factor if key_estimate > 0.0 else math.inf
        retry_count += 1


@require(lambda query, other_query: len(query) == len(other_query))
@ensure(
    lambda query, other_query, result: (
        not result or all(query[i] == other_query[i] for i in range(len(query)))
    )
)
@modifies()
def is_same_query(query: Floats, other_query: Floats) -> bool:
    is_equal = True
    for column in range(len(query)):
        invariant(lambda: not is_equal or all(query[i] == other_query[i] for i in range(column)))
        is_equal &= query[column] == other_query[column]
    return is_equal


@require(
    lambda tree, query, other_query, metric: (
        is_valid_query(tree, query, metric)
        and len(query) == len(other_query)
        and all(query[i] == other_query[i] for i in range(len(query)))
    )
)
@ensure(
    lambda tree, query, other_query, metric: all(
        compute_slot_key(tree.points, slot, query, metric)
        == compute_slot_key(tree.points, slot, other_query, metric)
        for slot in range(len(tree.rows))
    )
)
@modifies()
def prove_equal_queries_have_equal_keys(
    tree: Tree, query: Floats, other_query: Floats, metric: Metric
) -> None:
    """Prove that every slot has the same key for `query` as for the equal `other_query`."""
    points = tree.points
    for slot in range(len(tree.rows)):
        invariant(
            lambda: all(
                compute_slot_key(points, i, query, metric) == compute_slot_key(points, i, other_query, metric)
                for i in range(slot)
            )
        )
        key = 0.0
        for column in range(len(query)):
            invariant(lambda: 0.0 <= key == compute_partial_slot_key(points, slot, query, metric, column))
            invariant(lambda: key == compute_partial_slot_key(points, slot, other_query, metric, column))
            claim(lambda: query[column] == other_query[column])
            key = extend_key(key, points, slot, query, metric, column)


@require(
    lambda tree, query, metric, limit, keys, rows, out_keys, out_rows: (
        is_valid_query(tree, query, metric)
        and is_search_result(tree, query, metric, limit, keys, rows)
        and len(keys) == len(out_keys) == len(out_rows)
    )
)
@ensure(
    lambda tree, query, metric, limit, out_keys, out_rows: is_search_result(
        tree, query, metric, limit, out_keys, out_rows
    )
)
@unaliased
@modifies("out_keys", "out_rows")
def copy_result(
    tree: Tree,
    query: Floats,
    metric: Metric,
    limit: float,
    keys: Floats,
    rows: Ints,
    out_keys: Floats,
    out_rows: Ints,
) -> None:
    """Copy the search result (`keys`, `rows`) to (`out_keys`, `out_rows`)."""
    # CrossHair cannot generate a valid search result. It covers this function through `search_queries`.
    # crosshair: off
    for index in range(len(keys)):
        invariant(lambda: all(out_keys[i] == keys[i] and out_rows[i] == rows[i] for i in range(index)))
        out_keys[index], out_rows[index] = keys[index], rows[index]


class Batch(NamedTuple):
    queries: FloatRows
    query_leaves: Int32s  # the leaf of each query, or 0; a hint that affects no result
    keys: FloatRows  # one row of results per query
    rows: IntRows


def has_batch_shape(tree: Tree, batch: Batch, keys: Floats, rows: Ints) -> bool:
    return (
        1 <= len(batch.queries) == len(batch.query_leaves) == len(batch.keys) == len(batch.rows)
        and len(batch.queries[0]) == len(tree.points)
        and 1 <= len(keys) == len(rows) == len(batch.keys[0]) == len(batch.rows[0])
    )


def is_valid_batch(
    tree: Tree,
    batch: Batch,
    query_indices: Int32s,
    metric: Metric,
    limit: float,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> bool:
    return (
        has_batch_shape(tree, batch, keys, rows)
        and has_values_below(query_indices, len(query_indices), len(batch.queries))
        and not math.isnan(limit)
        and is_metric(metric, len(tree.points))
        and is_finite_matrix(batch.queries)
        and is_tree(tree)
        and is_valid_scratch(scratch, tree)
    )


def has_other_results_unchanged(
    batch: Batch, query_indices: Int32s, old_keys: FloatRows, old_rows: IntRows
) -> bool:
    """Return whether results outside `query_indices` are unchanged, so several calls can fill one batch."""
    return all(
        is_same_float(batch.keys[q][j], old_keys[q][j]) and batch.rows[q][j] == old_rows[q][j]
        for q in range(len(batch.keys))
        if all(query_indices[i] != q for i in range(len(query_indices)))
        for j in range(len(batch.keys[q]))
    )


def has_search_results(
    tree: Tree, batch: Batch, query_indices: Int32s, completed_count: int, metric: Metric, limit: float
) -> bool:
    return all(
        is_search_result(
            tree,
            batch.queries[query_indices[i]],
            metric,
            limit,
            batch.keys[query_indices[i]],
            batch.rows[query_indices[i]],
        )
        for i in range(completed_count)
    )


def is_batch_complete(tree: Tree, batch: Batch, query_indices: Int32s, metric: Metric, limit: float) -> bool:
    """Return whether `batch` has the search result of every query in `query_indices`."""
    return has_search_results(tree, batch, query_indices, len(query_indices), metric, limit)


def copy_batch_keys(batch: Batch) -> list[list[float]]:
    return [list(row) for row in batch.keys]


def copy_batch_rows(batch: Batch) -> list[list[int]]:
    return [list(row) for row in batch.rows]


@require(is_valid_batch)
@ensure(is_batch_complete)
@snapshot(copy_batch_keys, name="keys")
@snapshot(copy_batch_rows, name="rows")
@ensure(
    lambda batch, query_indices, OLD: has_other_results_unchanged(batch, query_indices, OLD.keys, OLD.rows)
)
@unaliased
@modifies("batch.keys", "batch.rows", "keys", "rows", "scratch")
def search_queries(
    tree: Tree,
    batch: Batch,
    query_indices: Int32s,
    metric: Metric,
    limit: float,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> None:
    """Search the queries in `query_indices` in order. Spatial locality in that order improves speed."""
    # The estimate is a moving average of the k-th keys, plus a relative margin.
    mean_last_key, margin = math.inf, 0.5
    previous_index = 0
    old_keys = ghost(lambda: copy_batch_keys(batch))
    old_rows = ghost(lambda: copy_batch_rows(batch))
    for position in range(len(query_indices)):
        invariant(lambda: has_other_results_unchanged(batch, query_indices, old_keys, old_rows))
        invariant(lambda: has_search_results(tree, batch, query_indices, position, metric, limit))
        invariant(lambda: 0 <= previous_index < len(batch.queries))
        invariant(
            lambda: (
                position == 0
                or is_search_result(tree, batch.queries[previous_index], metric, limit, keys, rows)
            )
        )
        query_index = query_indices[position]
        query = batch.queries[query_index]
        if position > 0 and is_same_query(query, batch.queries[previous_index]):
            ghost(
                lambda: prove_equal_queries_have_equal_keys(
                    tree, query, batch.queries[previous_index], metric
                )
            )
        else:
            key_estimate = mean_last_key * (1.0 + margin)
            if len(keys) == 1 and batch.query_leaves[query_index] > 0:
                key_estimate = estimate_nearest_key(
                    tree, batch.query_leaves[query_index], query, metric, scratch.key_buffer
                )
            is_underestimate = search_with_estimate(
                tree, key_estimate, 1.0 + 3.0 * margin, query, metric, limit, keys, rows, scratch
            )
            # The margin converges to a value at which about one estimate in eight is too small.
            margin = min(margin * 1.07, 3.0) if is_underestimate else max(margin * 0.99, 0.02)
            last_key = keys[len(keys) - 1]
            mean_last_key = (
                0.75 * mean_last_key + 0.25 * last_key
                if 0.25 * last_key < mean_last_key < 4.0 * last_key
                else last_key
            )
        copy_result(tree, query, metric, limit, keys, rows, batch.keys[query_index], batch.rows[query_index])
        previous_index = query_index


@require(is_valid_batch)
@ensure(is_batch_complete)
@snapshot(copy_batch_keys, name="keys")
@snapshot(copy_batch_rows, name="rows")
@ensure(
    lambda batch, query_indices, OLD: has_other_results_unchanged(batch, query_indices, OLD.keys, OLD.rows)
)
@unaliased
@modifies("batch.keys", "batch.rows", "keys", "rows", "scratch")
def search_batch(
    tree: Tree,
    batch: Batch,
    query_indices: Int32s,
    metric: Metric,
    limit: float,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> None:
    """Call `search_queries`. The compiler specializes each identical branch to its condition."""
    p, column_count = metric.p, len(tree.points)
    is_common_case = (
        len(metric.periods) == 0
        and len(scratch.key_buffer) == BLOCK_WIDTH
        and len(batch.queries[0]) == column_count
    )
    if is_common_case and p == 2.0 and column_count == 2:
        search_queries(tree, batch, query_indices, metric, limit, keys, rows, scratch)
    elif is_common_case and p == 2.0 and column_count == 3:
        search_queries(tree, batch, query_indices, metric, limit, keys, rows, scratch)
    elif is_common_case and p == 2.0:
        search_queries(tree, batch, query_indices, metric, limit, keys, rows, scratch)
    else:
        search_queries(tree, batch, query_indices, metric, limit, keys, rows, scratch)
