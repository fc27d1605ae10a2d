"""The brute-force specification of radius queries. A ball is the set of points with a key <= `limit`."""

import math
from typing import NamedTuple

from provenn_spec.arrays import FloatRows, Floats, Ints
from provenn_spec.neighbors.kdtree import Tree, is_finite_matrix, is_tree
from provenn_spec.neighbors.metrics import Metric, compute_slot_key, is_metric


class RadiusMatches(NamedTuple):
    """The output buffer of a radius search: the slot and the key of each match."""

    slots: Ints
    keys: Floats


def is_valid_traversal(tree: Tree, metric: Metric, key_buffer: Floats) -> bool:
    """Return whether `tree` is valid, has no empty node, and is padded for the width of `key_buffer`."""
    return (
        is_tree(tree)
        and has_no_empty_node(tree)
        and is_metric(metric, len(tree.points))
        and 1 <= len(key_buffer) <= len(tree.points[0]) - len(tree.rows) + 1
    )


def has_no_empty_node(tree: Tree) -> bool:
    return all(tree.starts[node] < tree.stops[node] for node in range(1, len(tree.starts)))


def is_query_matrix(queries: FloatRows, tree: Tree) -> bool:
    return len(queries) >= 1 and len(queries[0]) == len(tree.points) and is_finite_matrix(queries)


def is_radius_result(
    matches: RadiusMatches,
    offset: int,
    match_stop: int,
    tree: Tree,
    first_slot: int,
    stop_slot: int,
    query: Floats,
    metric: Metric,
    limit: float,
) -> bool:
    """Return whether `matches[offset:match_stop]` lists the ball's slots in [first_slot, stop_slot).

    Each entry is such a slot with its key, no slot repeats, and there are as many entries as such slots.
    """
    return (
        0 <= offset <= match_stop <= len(matches.slots) == len(matches.keys)
        and all(first_slot <= matches.slots[i] < stop_slot for i in range(offset, match_stop))
        and all(
            compute_slot_key(tree.points, matches.slots[i], query, metric) == matches.keys[i]
            for i in range(offset, match_stop)
        )
        and all(matches.keys[i] <= limit for i in range(offset, match_stop))
        and all(
            matches.slots[i] < matches.slots[j] for j in range(offset, match_stop) for i in range(offset, j)
        )
        and match_stop - offset
        == count_in_ball(tree, stop_slot, query, metric, limit)
        - count_in_ball(tree, first_slot, query, metric, limit)
    )


def count_in_ball(tree: Tree, stop: int, query: Floats, metric: Metric, limit: float) -> int:
    """Count the slots below `stop` whose key is at most `limit`."""
    return sum(
        1 if compute_slot_key(tree.points, slot, query, metric) <= limit else 0 for slot in range(stop)
    )


def is_ascending(edges: Floats) -> bool:
    return all(edges[i] <= edges[j] for j in range(len(edges)) for i in range(j))


def has_valid_bin_edges(edges: Floats) -> bool:
    """Return whether `edges` ascends from -inf to inf, so that its bins partition all keys."""
    return (
        len(edges) >= 2
        and edges[0] == -math.inf
        and edges[len(edges) - 1] == math.inf
        and is_ascending(edges)
    )


def is_in_bins(key: float, edges: Floats, first_bin: int, last_bin: int) -> bool:
    """Return whether `key` is in a bin from `first_bin` to `last_bin`. Bin i is (edges[i], edges[i + 1]]."""
    return 0 <= first_bin <= last_bin < len(edges) - 1 and edges[first_bin] < key <= edges[last_bin + 1]


def count_in_bin(tree: Tree, stop: int, query: Floats, metric: Metric, edges: Floats, bin_index: int) -> int:
    """Count the slots below `stop` whose key is in bin `bin_index`."""
    low, high = edges[bin_index], edges[bin_index + 1]
    return sum(
        1 if low < compute_slot_key(tree.points, slot, query, metric) <= high else 0 for slot in range(stop)
    )


def is_histogram(counts: Ints, tree: Tree, stop: int, query: Floats, metric: Metric, edges: Floats) -> bool:
    """Return whether `counts` is the histogram over `edges` of the keys of the slots below `stop`."""
    return len(counts) == len(edges) - 1 and all(
        0 <= counts[bin_index] <= stop
        and counts[bin_index] == count_in_bin(tree, stop, query, metric, edges, bin_index)
        for bin_index in range(len(counts))
    )
