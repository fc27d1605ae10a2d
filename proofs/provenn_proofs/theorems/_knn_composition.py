"""The end-to-end KNN theorem, and the lemmas that map results from tree slots to data rows."""

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.leaf_keys import extend_key
from provenn.kernels.kdtree.batch import Batch, has_batch_shape, search_batch
from provenn.kernels.kdtree.build import build_tree
from provenn.kernels.kdtree.locate import locate_queries
from provenn.kernels.kdtree.search import Scratch, is_valid_scratch
from provenn_spec import FloatRows, Floats, Int32s, Ints, claim, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import (
    MAX_POINTS,
    Tree,
    has_contents,
    has_matching_shape,
    is_finite_matrix,
    is_valid_query,
)
from provenn_spec.neighbors.knn import is_knn_result, is_search_result
from provenn_spec.neighbors.metrics import (
    Metric,
    compute_key,
    compute_partial_key,
    compute_partial_slot_key,
    compute_slot_key,
    is_metric,
    is_point,
)
from provenn_spec.neighbors.queues import is_queued_or_dominated
from provenn_spec.ordering import is_permutation


def is_injection(values: list[int], value_count: int, upper_bound: int) -> bool:
    """Return whether the first `value_count` of `values` are distinct elements of `range(upper_bound)`."""
    return (
        upper_bound >= 0
        and all(0 <= values[i] < upper_bound for i in range(value_count))
        and all(values[i] != values[j] for i in range(value_count) for j in range(i))
    )


@require(lambda values, upper_bound: is_injection(values, len(values), upper_bound))
@ensure(lambda values, upper_bound: len(values) <= upper_bound)
@modifies()
def prove_pigeonhole(values: list[int], upper_bound: int) -> None:
    """Prove that distinct `values` in `range(upper_bound)` number at most `upper_bound`.

    Each step of the induction removes the last value and decrements the greater ones.
    """
    remaining = list(values)
    for removed_count in range(len(values)):
        invariant(
            lambda: (
                len(remaining) == len(values)
                and is_injection(remaining, len(values) - removed_count, upper_bound - removed_count)
            )
        )
        removed_value = remaining[len(values) - removed_count - 1]
        remaining = [value - 1 if value > removed_value else value for value in remaining]


@require(lambda rows, row: is_permutation(rows) and 0 <= row < len(rows))
@ensure(lambda rows, row, result: 0 <= result < len(rows) and rows[result] == row)
@modifies()
def find_slot(rows: Int32s, row: int) -> int:
    """Return the index of `row` in the permutation `rows`, which exists by the pigeonhole principle."""
    for slot in range(len(rows)):
        invariant(lambda: all(rows[i] != row for i in range(slot)))
        if rows[slot] == row:
            return slot
    ghost(
        lambda: prove_pigeonhole(
            [other_row - 1 if other_row > row else other_row for other_row in rows], len(rows) - 1
        )
    )
    return 0


@require(
    lambda data, tree, slot, query, metric: (
        has_matching_shape(tree, data)
        and is_valid_query(tree, query, metric)
        and has_contents(tree, data)
        and 0 <= slot < len(tree.rows)
    )
)
@ensure(
    lambda data, tree, slot, query, metric: (
        compute_slot_key(tree.points, slot, query, metric)
        == compute_key(data[tree.rows[slot]], query, metric)
    )
)
@modifies()
def prove_slot_key_is_row_key(data: FloatRows, tree: Tree, slot: int, query: Floats, metric: Metric) -> None:
    """Prove that the key of `slot` in `tree` equals the key of the corresponding row of `data`."""
    point = data[tree.rows[slot]]
    for column in range(len(query)):
        invariant(
            lambda: (
                0.0
                <= compute_partial_slot_key(tree.points, slot, query, metric, column)
                == compute_partial_key(point, query, metric, column)
            )
        )
        claim(lambda: tree.points[column][slot] == point[column])
        extend_key(
            compute_partial_slot_key(tree.points, slot, query, metric, column),
            tree.points,
            slot,
            query,
            metric,
            column,
        )


@require(
    lambda data, tree, query, metric, limit, keys, rows: (
        has_matching_shape(tree, data)
        and is_valid_query(tree, query, metric)
        and has_contents(tree, data)
        and is_search_result(tree, query, metric, limit, keys, rows)
    )
)
@ensure(lambda data, query, metric, limit, keys, rows: is_knn_result(data, query, metric, limit, keys, rows))
@modifies()
def prove_search_result_is_knn(
    data: FloatRows, tree: Tree, query: Floats, metric: Metric, limit: float, keys: Floats, rows: Ints
) -> None:
    """Prove that a search result for `tree` is a k-nearest-neighbor result for `data`."""
    for row in range(len(data)):
        invariant(
            lambda: all(
                keys[i] == compute_key(data[rows[i]], query, metric)
                for i in range(len(keys))
                if rows[i] < row
            )
        )
        invariant(
            lambda: all(
                is_queued_or_dominated(keys, rows, compute_key(data[r], query, metric), r) for r in range(row)
            )
        )
        prove_slot_key_is_row_key(data, tree, find_slot(tree.rows, row), query, metric)


def has_knn_results(
    data: FloatRows, batch: Batch, metric: Metric, limit: float, completed_count: int
) -> bool:
    return all(
        is_knn_result(data, batch.queries[i], metric, limit, batch.keys[i], batch.rows[i])
        for i in range(completed_count)
    )


@require(
    lambda data, batch, metric, limit, tree, split_keys, ranks, order, histogram, keys, rows, scratch: (
        is_finite_matrix(data)
        and is_finite_matrix(batch.queries)
        and (not math.isnan(limit))
        and has_matching_shape(tree, data)
        and is_finite_matrix(tree.points)
        and is_metric(metric, len(tree.points))
        and (len(split_keys) == len(data))
        and has_batch_shape(tree, batch, keys, rows)
        and is_valid_scratch(scratch, tree)
        and len(batch.queries) == len(ranks) == len(order) <= MAX_POINTS
        and 1 <= len(histogram) <= MAX_POINTS
    )
)
@ensure(lambda data, batch, metric, limit: has_knn_results(data, batch, metric, limit, len(batch.queries)))
@unaliased
@modifies(
    "batch.query_leaves",
    "batch.keys",
    "batch.rows",
    "tree",
    "split_keys",
    "ranks",
    "order",
    "histogram",
    "keys",
    "rows",
    "scratch",
)
def run_knn(
    data: FloatRows,
    batch: Batch,
    metric: Metric,
    limit: float,
    tree: Tree,
    split_keys: Floats,
    ranks: Int32s,
    order: Int32s,
    histogram: Int32s,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> None:
    """Build, locate and search, as `KDTree.query` does. The parameters from `tree` on are scratch arrays."""
    build_tree(data, tree, split_keys)
    locate_queries(tree, batch.queries, batch.query_leaves, ranks, order, histogram)
    search_batch(tree, batch, order, metric, limit, keys, rows, scratch)
    for i in range(len(batch.queries)):
        invariant(lambda: has_knn_results(data, batch, metric, limit, i))
        claim(lambda: order[ranks[i]] == i)
        ghost(
            lambda: prove_search_result_is_knn(
                data, tree, batch.queries[i], metric, limit, batch.keys[i], batch.rows[i]
            )
        )


@require(lambda rows, row: any(rows[i] == row for i in range(len(rows))))
@ensure(lambda rows, row, result: 0 <= result < len(rows) and rows[result] == row)
@modifies()
def find_row_index(rows: Ints, row: int) -> int:
    """Return the index of the first occurrence of `row` in `rows`."""
    for index in range(len(rows)):
        invariant(lambda: all(rows[i] != row for i in range(index)))
        if rows[index] == row:
            return index
    return 0


@require(
    lambda data, query, metric, keys, rows: (
        len(data) >= 1
        and is_point(query, len(data[0]))
        and is_metric(metric, len(query))
        and is_knn_result(data, query, metric, math.inf, keys, rows)
    )
)
@ensure(
    lambda data, rows, result: (
        result == min(len(rows), len(data))
        and all((rows[i] < len(data)) == (i < result) for i in range(len(rows)))
    )
)
@modifies()
def count_result_rows(data: FloatRows, query: Floats, metric: Metric, keys: Floats, rows: Ints) -> int:
    """Count the entries of `rows` that are not padding. With an infinite limit there are min(k, n)."""
    row_count, neighbor_count = len(data), 0
    while neighbor_count < len(rows) and rows[neighbor_count] < row_count:
        invariant(
            lambda: (
                0 <= neighbor_count <= len(rows) and all(rows[i] < row_count for i in range(neighbor_count))
            )
        )
        neighbor_count += 1
    claim(lambda: all(rows[i] == row_count and keys[i] == math.inf for i in range(neighbor_count, len(rows))))
    ghost(lambda: prove_pigeonhole([rows[i] for i in range(neighbor_count)], row_count))
    if neighbor_count < len(rows):
        row_positions: list[int] = []
        for row in range(row_count):
            invariant(
                lambda: (
                    len(row_positions) == row
                    and all(
                        0 <= row_positions[r] < neighbor_count and rows[row_positions[r]] == r
                        for r in range(row)
                    )
                )
            )
            claim(lambda: is_queued_or_dominated(keys, rows, compute_key(data[row], query, metric), row))
            row_positions.append(find_row_index(rows, row))
        ghost(lambda: prove_pigeonhole(row_positions, neighbor_count))
    return neighbor_count
