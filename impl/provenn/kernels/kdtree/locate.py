"""Sorts queries by leaf, so that consecutive searches reuse the cached nodes and points."""

# crosshair: per_condition_timeout=1.5

from provenn.kernels.contracts import ensure, require
from provenn.kernels.selection.presort import invert_permutation, rank_by_counting_sort
from provenn_spec import FloatRows, Int32s, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import MAX_POINTS, Tree, has_shape, is_rectangular
from provenn_spec.ordering import has_values_below, is_inverse_permutation


def has_locatable_shape(tree: Tree, queries: FloatRows, query_leaves: Int32s) -> bool:
    return (
        has_shape(tree)
        and 1 <= len(queries) == len(query_leaves) <= MAX_POINTS
        and len(queries[0]) == len(tree.points)
        and is_rectangular(queries)
    )


@require(lambda tree, queries, query_leaves: has_locatable_shape(tree, queries, query_leaves))
@ensure(lambda tree, query_leaves: has_values_below(query_leaves, len(query_leaves), len(tree.starts)))
@unaliased
@modifies("query_leaves")
def find_query_leaves(tree: Tree, queries: FloatRows, query_leaves: Int32s) -> None:
    """Write a leaf near each query to `query_leaves`. Queries descend in lockstep, so their loads overlap."""
    for query_index in range(len(queries)):
        invariant(lambda: has_values_below(query_leaves, query_index, 2))
        query_leaves[query_index] = 1
    level_stop = 2  # an exclusive upper bound on every entry of query_leaves
    while level_stop <= len(tree.split_dimensions):
        invariant(
            lambda: (
                2 <= level_stop <= len(tree.starts)
                and has_values_below(query_leaves, len(query_leaves), level_stop)
            )
        )
        for query_index in range(len(queries)):
            invariant(
                lambda: all(
                    0 <= query_leaves[i] < (2 * level_stop if i < query_index else level_stop)
                    for i in range(len(query_leaves))
                )
            )
            # Never true. The early exit prevents LLVM from emitting slow gather instructions.
            if query_leaves[query_index] == 0:
                return
            left_child = 2 * query_leaves[query_index]
            dimension = min(max(tree.split_dimensions[query_leaves[query_index]], 0), len(tree.points) - 1)
            query_coordinate = queries[query_index][dimension]
            query_leaves[query_index] = left_child + (
                query_coordinate - tree.box_upper[dimension][left_child]
                > tree.box_lower[dimension][left_child + 1] - query_coordinate
            )
        level_stop *= 2


@require(
    lambda tree, queries, query_leaves, ranks, order, histogram: (
        has_locatable_shape(tree, queries, query_leaves)
        and len(query_leaves) == len(ranks) == len(order)
        and 1 <= len(histogram) <= MAX_POINTS
    )
)
@ensure(lambda ranks, order: is_inverse_permutation(order, ranks, len(order)))
@unaliased
@modifies("query_leaves", "ranks", "order", "histogram")
def locate_queries(
    tree: Tree, queries: FloatRows, query_leaves: Int32s, ranks: Int32s, order: Int32s, histogram: Int32s
) -> None:
    """Write to `order` a permutation of the queries, sorted by leaf if `histogram` has an entry per leaf."""
    find_query_leaves(tree, queries, query_leaves)
    for query_index in range(len(queries)):
        invariant(lambda: has_values_below(ranks, query_index, len(histogram)))
        ranks[query_index] = min(
            max(query_leaves[query_index] - len(tree.split_dimensions), 0), len(histogram) - 1
        )
    rank_by_counting_sort(ranks, len(queries), len(histogram), histogram)
    invert_permutation(ranks, order, len(queries))
