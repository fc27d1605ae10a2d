"""Radius search: lists the points within a key limit of each query."""

# crosshair: per_condition_timeout=1 max_uninteresting_iterations=30

from typing import NamedTuple

from provenn.kernels.contracts import ensure, require, snapshot
from provenn.kernels.distance.closest_point import compute_box_key
from provenn.kernels.distance.leaf_keys import compute_leaf_keys
from provenn.kernels.kdtree.search import BLOCK_WIDTH
from provenn.kernels.kdtree.traversal import bound_remaining_steps, count_visited_slots, find_next_node
from provenn.kernels.radius.count import prove_uniform_range_count
from provenn_spec import FloatRows, Floats, Ints, claim, decreases, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import Tree
from provenn_spec.neighbors.metrics import Metric, is_point
from provenn_spec.neighbors.radius_queries import (
    RadiusMatches,
    is_query_matrix,
    is_radius_result,
    is_valid_traversal,
)


class RadiusQueries(NamedTuple):
    queries: FloatRows
    limits: Floats
    first_slots: Ints  # lower slots are excluded from the query's result
    start_nodes: Ints  # the first node of each traversal: any node that starts at or before the first slot


class ResultRanges(NamedTuple):
    """The matches of query i are the entries in [`starts[i]`, `stops[i]`) of a `RadiusMatches`."""

    starts: Ints
    stops: Ints


def is_valid_start_node(tree: Tree, start_node: int, first_slot: int) -> bool:
    return 1 <= start_node < len(tree.starts) and tree.starts[start_node] <= first_slot <= len(tree.rows)


def has_unchanged_prefix(
    matches: RadiusMatches, old_slots: list[int], old_keys: list[float], prefix_length: int
) -> bool:
    """Return whether the first `prefix_length` entries of `matches`, from earlier queries, are unchanged."""
    return all(
        matches.slots[i] == old_slots[i] and (matches.keys[i] == old_keys[i] or old_keys[i] != old_keys[i])
        for i in range(prefix_length)
    )


@require(lambda matches, offset: 0 <= offset <= len(matches.slots) == len(matches.keys))
@require(lambda tree, start_node, first_slot: is_valid_start_node(tree, start_node, first_slot))
@require(
    lambda tree, query, metric, key_buffer: (
        is_valid_traversal(tree, metric, key_buffer) and is_point(query, len(tree.points))
    )
)
@snapshot(lambda matches: list(matches.slots), name="slots")
@snapshot(lambda matches: list(matches.keys), name="keys")
@ensure(lambda matches, offset, OLD: has_unchanged_prefix(matches, OLD.slots, OLD.keys, offset))
@ensure(lambda tree, matches, offset, result: result >= 0 or offset + len(tree.rows) > len(matches.slots))
@ensure(
    lambda tree, first_slot, query, metric, limit, matches, offset, result: (
        result < 0
        or is_radius_result(matches, offset, result, tree, first_slot, len(tree.rows), query, metric, limit)
    )
)
@unaliased
@modifies("key_buffer", "matches")
def find_query_matches(
    tree: Tree,
    start_node: int,
    first_slot: int,
    query: Floats,
    metric: Metric,
    limit: float,
    key_buffer: Floats,
    matches: RadiusMatches,
    offset: int,
) -> int:
    """Append the matches of `query` at `offset`. Return their stop index, or -1 if `matches` is full."""
    # crosshair: per_condition_timeout=4 max_uninteresting_iterations=100
    old_slots = ghost(lambda: list(matches.slots))
    old_keys = ghost(lambda: list(matches.keys))
    node, match_stop = start_node, offset
    while node > 0:
        invariant(
            lambda: 0 <= node < len(tree.starts) and match_stop - offset <= count_visited_slots(tree, node)
        )
        invariant(
            lambda: is_radius_result(
                matches,
                offset,
                match_stop,
                tree,
                first_slot,
                max(first_slot, count_visited_slots(tree, node)),
                query,
                metric,
                limit,
            )
        )
        invariant(lambda: has_unchanged_prefix(matches, old_slots, old_keys, offset))
        decreases(lambda: bound_remaining_steps(tree, node))
        slot, stop = max(first_slot, tree.starts[node]), max(first_slot, tree.stops[node])
        if not (slot < stop and compute_box_key(tree, node, query, metric) <= limit):
            ghost(lambda: prove_uniform_range_count(tree, slot, stop, query, metric, limit, False))
        elif node < len(tree.split_dimensions):
            node *= 2
            continue
        elif stop - slot > len(matches.slots) - match_stop:
            return -1
        else:
            while slot < stop:
                invariant(lambda: first_slot <= slot <= stop and match_stop - offset <= slot)
                invariant(lambda: stop - slot <= len(matches.slots) - match_stop)
                invariant(
                    lambda: is_radius_result(
                        matches, offset, match_stop, tree, first_slot, slot, query, metric, limit
                    )
                )
                invariant(lambda: has_unchanged_prefix(matches, old_slots, old_keys, offset))
                decreases(lambda: stop - slot)
                compute_leaf_keys(tree.points, slot, query, metric, key_buffer)
                width = min(len(key_buffer), stop - slot)
                for lane in range(width):
                    invariant(
                        lambda: (
                            match_stop - offset <= slot + lane
                            and stop - slot - lane <= len(matches.slots) - match_stop
                        )
                    )
                    invariant(
                        lambda: is_radius_result(
                            matches, offset, match_stop, tree, first_slot, slot + lane, query, metric, limit
                        )
                    )
                    invariant(lambda: has_unchanged_prefix(matches, old_slots, old_keys, offset))
                    # Branchless append: always write, and increment the index only for a match.
                    matches.slots[match_stop], matches.keys[match_stop] = slot + lane, key_buffer[lane]
                    match_stop += key_buffer[lane] <= limit
                slot += width
        node = find_next_node(tree, node)
    return match_stop


def is_valid_radius_batch(
    tree: Tree,
    batch: RadiusQueries,
    metric: Metric,
    key_buffer: Floats,
    matches: RadiusMatches,
    ranges: ResultRanges,
) -> bool:
    query_count = len(batch.queries)
    return (
        is_valid_traversal(tree, metric, key_buffer)
        and is_query_matrix(batch.queries, tree)
        and query_count == len(batch.limits) == len(batch.first_slots) == len(batch.start_nodes)
        and all(
            is_valid_start_node(tree, batch.start_nodes[i], batch.first_slots[i]) for i in range(query_count)
        )
        and query_count == len(ranges.starts) == len(ranges.stops)
        and len(matches.slots) == len(matches.keys)
    )


def has_radius_results(
    tree: Tree,
    batch: RadiusQueries,
    metric: Metric,
    matches: RadiusMatches,
    ranges: ResultRanges,
    completed_count: int,
) -> bool:
    """Return whether the first `completed_count` result ranges are contiguous from 0 and correct."""
    starts, stops, row_count = ranges.starts, ranges.stops, len(tree.rows)
    return (
        0 <= completed_count <= len(batch.queries)
        and (completed_count == 0 or starts[0] == 0)
        and all(stops[i] == starts[j] for j in range(completed_count) for i in range(j) if i + 1 == j)
        and all(
            is_radius_result(
                matches,
                starts[i],
                stops[i],
                tree,
                batch.first_slots[i],
                row_count,
                batch.queries[i],
                metric,
                batch.limits[i],
            )
            for i in range(completed_count)
        )
    )


def is_radius_batch_result(
    tree: Tree,
    batch: RadiusQueries,
    metric: Metric,
    matches: RadiusMatches,
    ranges: ResultRanges,
    result: int,
) -> bool:
    """Return whether the first `result` queries are complete.

    `result` must be at least 1 if `matches` has capacity for every point of `tree`.
    """
    return has_radius_results(tree, batch, metric, matches, ranges, result) and (
        result >= 1 or len(tree.rows) > len(matches.slots)
    )


@require(is_valid_radius_batch)
@ensure(is_radius_batch_result)
@unaliased
@modifies("key_buffer", "matches", "ranges")
def find_batch_matches(
    tree: Tree,
    batch: RadiusQueries,
    metric: Metric,
    key_buffer: Floats,
    matches: RadiusMatches,
    ranges: ResultRanges,
) -> int:
    """Search the queries of `batch` until `matches` is full, and return the number of completed queries."""
    # CrossHair covers this function through `find_within_radius`.
    # crosshair: off
    offset = 0
    for i in range(len(batch.queries)):
        invariant(
            lambda: 0 <= offset <= len(matches.slots) and offset == (ranges.stops[i - 1] if i > 0 else 0)
        )
        invariant(lambda: all(ranges.stops[j] <= offset for j in range(i)))
        invariant(lambda: has_radius_results(tree, batch, metric, matches, ranges, i))
        query, limit = batch.queries[i], batch.limits[i]
        match_stop = find_query_matches(
            tree,
            batch.start_nodes[i],
            batch.first_slots[i],
            query,
            metric,
            limit,
            key_buffer,
            matches,
            offset,
        )
        claim(lambda: has_radius_results(tree, batch, metric, matches, ranges, i))
        if match_stop < 0:
            return i
        ranges.starts[i], ranges.stops[i] = offset, match_stop
        offset = match_stop
    return len(batch.queries)


@require(is_valid_radius_batch)
@ensure(is_radius_batch_result)
@unaliased
@modifies("key_buffer", "matches", "ranges")
def find_within_radius(
    tree: Tree,
    batch: RadiusQueries,
    metric: Metric,
    key_buffer: Floats,
    matches: RadiusMatches,
    ranges: ResultRanges,
) -> int:
    """Call `find_batch_matches`. The compiler specializes each identical branch to its condition."""
    is_common_case = metric.p == 2.0 and len(metric.periods) == 0 and len(key_buffer) == BLOCK_WIDTH
    if is_common_case and len(tree.points) == 2:
        return find_batch_matches(tree, batch, metric, key_buffer, matches, ranges)
    if is_common_case and len(tree.points) == 3:
        return find_batch_matches(tree, batch, metric, key_buffer, matches, ranges)
    if is_common_case:
        return find_batch_matches(tree, batch, metric, key_buffer, matches, ranges)
    return find_batch_matches(tree, batch, metric, key_buffer, matches, ranges)
