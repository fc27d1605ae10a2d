"""The histogram of the keys over radius bins, computed in one traversal.

Weights are accumulated together with the counts. The contracts cover the counts and the bounds of every
weight access. They do not specify the weight sums, because a float sum depends on the summation order.
The bounded theorem `bin_weights_in_reals` checks those sums in real arithmetic.
"""

# crosshair: per_condition_timeout=1 max_uninteresting_iterations=30

from typing import NamedTuple

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.closest_point import compute_box_key
from provenn.kernels.distance.farthest_point import compute_farthest_key
from provenn.kernels.distance.leaf_keys import compute_leaf_keys
from provenn.kernels.kdtree.search import BLOCK_WIDTH
from provenn.kernels.kdtree.traversal import bound_remaining_steps, count_visited_slots, find_next_node
from provenn.kernels.radius.bin_search import find_bin, find_bins
from provenn_spec import (
    FloatRows,
    Floats,
    IntRows,
    Ints,
    claim,
    decreases,
    ghost,
    invariant,
    modifies,
    unaliased,
)
from provenn_spec.neighbors.kdtree import Tree, is_valid_query
from provenn_spec.neighbors.metrics import Metric, compute_slot_key, is_point
from provenn_spec.neighbors.radius_queries import (
    count_in_bin,
    has_valid_bin_edges,
    is_histogram,
    is_in_bins,
    is_query_matrix,
    is_valid_traversal,
)


class BinWorkspace(NamedTuple):
    edges: Floats
    weights: Floats  # empty, or the total weight of each subtree followed by the weight of each slot
    key_buffer: Floats  # scratch: the keys of one block
    bin_indices: Ints  # scratch: the bin of each key in key_buffer


def is_valid_bin_workspace(tree: Tree, metric: Metric, workspace: BinWorkspace) -> bool:
    return (
        is_valid_traversal(tree, metric, workspace.key_buffer)
        and has_valid_bin_edges(workspace.edges)
        and (len(workspace.weights) == 0 or len(workspace.weights) == len(tree.starts) + len(tree.rows))
        and len(workspace.key_buffer) == len(workspace.bin_indices)
    )


def is_range_in_bins(
    tree: Tree,
    start: int,
    stop: int,
    query: Floats,
    metric: Metric,
    edges: Floats,
    first_bin: int,
    last_bin: int,
) -> bool:
    return (
        0 <= start < stop <= len(tree.rows)
        and 0 <= first_bin <= last_bin < len(edges) - 1
        and all(
            is_in_bins(compute_slot_key(tree.points, slot, query, metric), edges, first_bin, last_bin)
            for slot in range(start, stop)
        )
    )


def is_single_bin_increment(
    tree: Tree, start: int, stop: int, query: Floats, metric: Metric, edges: Floats, bin_index: int
) -> bool:
    """Return whether the slots in [`start`, `stop`) contribute only to bin `bin_index`."""
    return all(
        count_in_bin(tree, stop, query, metric, edges, i)
        == count_in_bin(tree, start, query, metric, edges, i) + (stop - start if i == bin_index else 0)
        for i in range(len(edges) - 1)
    )


@require(
    lambda tree, start, stop, query, metric, edges, bin_index: is_range_in_bins(
        tree, start, stop, query, metric, edges, bin_index, bin_index
    )
)
@require(
    lambda tree, query, metric, edges: is_valid_query(tree, query, metric) and has_valid_bin_edges(edges)
)
@ensure(is_single_bin_increment)
@modifies()
def prove_range_fills_one_bin(
    tree: Tree, start: int, stop: int, query: Floats, metric: Metric, edges: Floats, bin_index: int
) -> None:
    """Prove that slots whose keys are all in bin `bin_index` add `stop - start` to that bin only."""
    # crosshair: off
    for slot in range(start, stop):
        invariant(lambda: is_single_bin_increment(tree, start, slot, query, metric, edges, bin_index))


@require(
    lambda tree, start, query, metric, workspace, counts, weight_sums: (
        len(weight_sums) == len(counts) and is_histogram(counts, tree, start, query, metric, workspace.edges)
    )
)
@require(
    lambda tree, start, stop, query, metric, workspace, first_bin, last_bin: is_range_in_bins(
        tree, start, stop, query, metric, workspace.edges, first_bin, last_bin
    )
)
@require(
    lambda tree, query, metric, workspace: (
        is_valid_bin_workspace(tree, metric, workspace) and is_point(query, len(tree.points))
    )
)
@ensure(
    lambda tree, stop, query, metric, workspace, counts: is_histogram(
        counts, tree, stop, query, metric, workspace.edges
    )
)
@unaliased
@modifies("workspace.key_buffer", "workspace.bin_indices", "counts", "weight_sums")
def bin_slots(
    tree: Tree,
    start: int,
    stop: int,
    query: Floats,
    metric: Metric,
    workspace: BinWorkspace,
    first_bin: int,
    last_bin: int,
    counts: Ints,
    weight_sums: Floats,
) -> None:
    """Add the slots in [`start`, `stop`), with keys in bins `first_bin` to `last_bin`, to the histogram."""
    # CrossHair cannot generate valid counts. It covers this function through `compute_histogram`.
    # crosshair: off
    edges, slot = workspace.edges, start
    while slot < stop:
        invariant(lambda: start <= slot <= stop and is_histogram(counts, tree, slot, query, metric, edges))
        decreases(lambda: stop - slot)
        compute_leaf_keys(tree.points, slot, query, metric, workspace.key_buffer)
        width = min(len(workspace.key_buffer), stop - slot)
        find_bins(edges, workspace.key_buffer, width, first_bin, last_bin, workspace.bin_indices)
        for lane in range(width):
            invariant(lambda: is_histogram(counts, tree, slot + lane, query, metric, edges))
            bin_index = workspace.bin_indices[lane]
            counts[bin_index] += 1
            if len(workspace.weights) > 0:
                weight_sums[bin_index] += workspace.weights[len(tree.starts) + slot + lane]
        slot += width


@require(lambda workspace, counts, weight_sums: len(counts) == len(weight_sums) == len(workspace.edges) - 1)
@require(
    lambda tree, query, metric, workspace: (
        is_valid_bin_workspace(tree, metric, workspace) and is_point(query, len(tree.points))
    )
)
@ensure(
    lambda tree, query, metric, workspace, counts: is_histogram(
        counts, tree, len(tree.rows), query, metric, workspace.edges
    )
)
@unaliased
@modifies("workspace.key_buffer", "workspace.bin_indices", "counts", "weight_sums")
def compute_histogram(
    tree: Tree, query: Floats, metric: Metric, workspace: BinWorkspace, counts: Ints, weight_sums: Floats
) -> None:
    """Write the number and total weight of the points in each bin around `query` to the output arrays."""
    for bin_index in range(len(counts)):
        invariant(lambda: all(counts[i] == 0 for i in range(bin_index)))
        counts[bin_index], weight_sums[bin_index] = 0, 0.0
    edges, node, max_bin = workspace.edges, 1, len(counts) - 1
    while node > 0:
        invariant(lambda: 0 <= node < len(tree.starts))
        invariant(lambda: is_histogram(counts, tree, count_visited_slots(tree, node), query, metric, edges))
        decreases(lambda: bound_remaining_steps(tree, node))
        start, stop = tree.starts[node], tree.stops[node]
        min_key, max_key, first_bin = compute_box_key(tree, node, query, metric), edges[max_bin + 1], max_bin
        claim(lambda: 0.0 <= min_key <= compute_slot_key(tree.points, start, query, metric))
        if min_key <= edges[max_bin]:
            max_key, first_bin = (
                compute_farthest_key(tree, node, query, metric),
                find_bin(edges, min_key, 0, max_bin),
            )
        if max_key <= edges[first_bin + 1]:
            ghost(lambda: prove_range_fills_one_bin(tree, start, stop, query, metric, edges, first_bin))
            counts[first_bin] += stop - start
            if len(workspace.weights) > 0:
                weight_sums[first_bin] += workspace.weights[node]
        elif node < len(tree.split_dimensions):
            node *= 2
            continue
        else:
            bin_slots(
                tree,
                start,
                stop,
                query,
                metric,
                workspace,
                first_bin,
                find_bin(edges, max_key, first_bin, max_bin),
                counts,
                weight_sums,
            )
        node = find_next_node(tree, node)


def is_valid_histogram_batch(
    tree: Tree,
    queries: FloatRows,
    metric: Metric,
    workspace: BinWorkspace,
    counts: IntRows,
    weight_sums: FloatRows,
) -> bool:
    return (
        is_valid_bin_workspace(tree, metric, workspace)
        and is_query_matrix(queries, tree)
        and len(queries) == len(counts) == len(weight_sums)
        and len(counts[0]) == len(weight_sums[0]) == len(workspace.edges) - 1
    )


def has_histograms(
    tree: Tree, queries: FloatRows, metric: Metric, edges: Floats, counts: IntRows, completed_count: int
) -> bool:
    return all(
        is_histogram(counts[i], tree, len(tree.rows), queries[i], metric, edges)
        for i in range(completed_count)
    )


@require(is_valid_histogram_batch)
@ensure(
    lambda tree, queries, metric, workspace, counts: has_histograms(
        tree, queries, metric, workspace.edges, counts, len(counts)
    )
)
@unaliased
@modifies("workspace.key_buffer", "workspace.bin_indices", "counts", "weight_sums")
def count_radius_bins(
    tree: Tree,
    queries: FloatRows,
    metric: Metric,
    workspace: BinWorkspace,
    counts: IntRows,
    weight_sums: FloatRows,
) -> None:
    """Call `compute_histogram` for each of `queries`.

    The branches are identical, but the compiler specializes the first to its condition.
    """
    is_common_case = metric.p == 2.0 and len(metric.periods) == 0 and len(workspace.key_buffer) == BLOCK_WIDTH
    for i in range(len(queries)):
        invariant(lambda: has_histograms(tree, queries, metric, workspace.edges, counts, i))
        if is_common_case:
            compute_histogram(tree, queries[i], metric, workspace, counts[i], weight_sums[i])
        else:
            compute_histogram(tree, queries[i], metric, workspace, counts[i], weight_sums[i])
