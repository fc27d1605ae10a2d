"""Counts the points within a key limit of each query. A subtree inside the ball is counted without a scan."""

# crosshair: per_condition_timeout=1 max_uninteresting_iterations=30

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.closest_point import compute_box_key
from provenn.kernels.distance.farthest_point import compute_farthest_key
from provenn.kernels.distance.leaf_keys import compute_leaf_keys
from provenn.kernels.kdtree.search import BLOCK_WIDTH
from provenn.kernels.kdtree.traversal import bound_remaining_steps, count_visited_slots, find_next_node
from provenn_spec import FloatRows, Floats, Ints, decreases, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import Tree, is_valid_query
from provenn_spec.neighbors.metrics import Metric, compute_slot_key, is_point
from provenn_spec.neighbors.radius_queries import count_in_ball, is_query_matrix, is_valid_traversal


@require(
    lambda tree, start, stop, query, metric, limit, is_inside: all(
        (compute_slot_key(tree.points, slot, query, metric) <= limit) == is_inside
        for slot in range(start, stop)
    )
)
@require(
    lambda tree, start, stop, query, metric: (
        is_valid_query(tree, query, metric) and 0 <= start <= stop <= len(tree.rows)
    )
)
@ensure(
    lambda tree, start, stop, query, metric, limit, is_inside: (
        count_in_ball(tree, stop, query, metric, limit)
        == count_in_ball(tree, start, query, metric, limit) + (stop - start if is_inside else 0)
    )
)
@modifies()
def prove_uniform_range_count(
    tree: Tree, start: int, stop: int, query: Floats, metric: Metric, limit: float, is_inside: bool
) -> None:
    """Prove that slots [`start`, `stop`) add their number to the count if `is_inside`, and otherwise 0."""
    # crosshair: off
    prefix_count = ghost(lambda: count_in_ball(tree, start, query, metric, limit))
    for slot in range(start, stop):
        invariant(
            lambda: (
                count_in_ball(tree, slot, query, metric, limit)
                == prefix_count + (slot - start if is_inside else 0)
            )
        )


@require(lambda tree, start, stop: 0 <= start <= stop <= len(tree.rows))
@require(
    lambda tree, query, metric, key_buffer: (
        is_valid_traversal(tree, metric, key_buffer) and is_point(query, len(tree.points))
    )
)
@ensure(
    lambda tree, start, stop, query, metric, limit, result: (
        0 <= result <= stop - start
        and count_in_ball(tree, start, query, metric, limit) + result
        == count_in_ball(tree, stop, query, metric, limit)
    )
)
@unaliased
@modifies("key_buffer")
def count_slot_matches(
    tree: Tree, start: int, stop: int, query: Floats, metric: Metric, limit: float, key_buffer: Floats
) -> int:
    """Count the slots in [`start`, `stop`) whose key is at most `limit`."""
    prefix_count = ghost(lambda: count_in_ball(tree, start, query, metric, limit))
    slot, match_count = start, 0
    while slot < stop:
        invariant(lambda: start <= slot <= stop and 0 <= match_count <= slot - start)
        invariant(lambda: prefix_count + match_count == count_in_ball(tree, slot, query, metric, limit))
        decreases(lambda: stop - slot)
        compute_leaf_keys(tree.points, slot, query, metric, key_buffer)
        width = min(len(key_buffer), stop - slot)
        for lane in range(len(key_buffer)):  # all lanes, so that the loop has no scalar remainder
            invariant(lambda: 0 <= match_count <= slot + min(lane, width) - start)
            invariant(
                lambda: (
                    prefix_count + match_count
                    == count_in_ball(tree, slot + min(lane, width), query, metric, limit)
                )
            )
            match_count += (lane < width) & (key_buffer[lane] <= limit)
        slot += width
    return match_count


@require(
    lambda tree, query, metric, key_buffer: (
        is_valid_traversal(tree, metric, key_buffer) and is_point(query, len(tree.points))
    )
)
@ensure(
    lambda tree, query, metric, limit, result: (
        result == count_in_ball(tree, len(tree.rows), query, metric, limit)
    )
)
@unaliased
@modifies("key_buffer")
def count_query_matches(tree: Tree, query: Floats, metric: Metric, limit: float, key_buffer: Floats) -> int:
    """Count the points of `tree` whose key from `query` is at most `limit`."""
    node, match_count = 1, 0
    while node > 0:
        invariant(
            lambda: 0 <= node < len(tree.starts) and 0 <= match_count <= count_visited_slots(tree, node)
        )
        invariant(
            lambda: match_count == count_in_ball(tree, count_visited_slots(tree, node), query, metric, limit)
        )
        decreases(lambda: bound_remaining_steps(tree, node))
        start, stop = tree.starts[node], tree.stops[node]
        if not compute_box_key(tree, node, query, metric) <= limit:
            ghost(lambda: prove_uniform_range_count(tree, start, stop, query, metric, limit, False))
        elif compute_farthest_key(tree, node, query, metric) <= limit:
            ghost(lambda: prove_uniform_range_count(tree, start, stop, query, metric, limit, True))
            match_count += stop - start
        elif node < len(tree.split_dimensions):
            node *= 2
            continue
        else:
            match_count += count_slot_matches(tree, start, stop, query, metric, limit, key_buffer)
        node = find_next_node(tree, node)
    return match_count


def is_valid_count_batch(
    tree: Tree, queries: FloatRows, metric: Metric, limits: Floats, key_buffer: Floats, counts: Ints
) -> bool:
    return (
        is_valid_traversal(tree, metric, key_buffer)
        and is_query_matrix(queries, tree)
        and len(queries) == len(limits) == len(counts)
    )


def has_match_counts(
    tree: Tree, queries: FloatRows, metric: Metric, limits: Floats, counts: Ints, completed_count: int
) -> bool:
    return all(
        counts[i] == count_in_ball(tree, len(tree.rows), queries[i], metric, limits[i])
        for i in range(completed_count)
    )


def has_all_match_counts(
    tree: Tree, queries: FloatRows, metric: Metric, limits: Floats, counts: Ints
) -> bool:
    """Return whether every `counts[i]` is the number of points within `limits[i]` of `queries[i]`."""
    return has_match_counts(tree, queries, metric, limits, counts, len(counts))


@require(is_valid_count_batch)
@ensure(has_all_match_counts)
@unaliased
@modifies("key_buffer", "counts")
def count_batch_matches(
    tree: Tree, queries: FloatRows, metric: Metric, limits: Floats, key_buffer: Floats, counts: Ints
) -> None:
    """Write the number of points within `limits[i]` of `queries[i]` to `counts[i]`."""
    # CrossHair covers this function through `count_within_radius`.
    # crosshair: off
    for i in range(len(queries)):
        invariant(lambda: has_match_counts(tree, queries, metric, limits, counts, i))
        counts[i] = count_query_matches(tree, queries[i], metric, limits[i], key_buffer)


@require(is_valid_count_batch)
@ensure(has_all_match_counts)
@unaliased
@modifies("key_buffer", "counts")
def count_within_radius(
    tree: Tree, queries: FloatRows, metric: Metric, limits: Floats, key_buffer: Floats, counts: Ints
) -> None:
    """Call `count_batch_matches`. The compiler specializes each identical branch to its condition."""
    is_common_case = metric.p == 2.0 and len(metric.periods) == 0 and len(key_buffer) == BLOCK_WIDTH
    if is_common_case and len(tree.points) == 2:  # noqa: SIM114
        count_batch_matches(tree, queries, metric, limits, key_buffer, counts)
    elif is_common_case and len(tree.points) == 3:  # noqa: SIM114
        count_batch_matches(tree, queries, metric, limits, key_buffer, counts)
    elif is_common_case:
        count_batch_matches(tree, queries, metric, limits, key_buffer, counts)
    else:
        count_batch_matches(tree, queries, metric, limits, key_buffer, counts)
