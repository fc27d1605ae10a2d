"""Node expansion: descends several levels at once, so that the bounding boxes are tested with SIMD."""

# crosshair: per_condition_timeout=1.5

import math

from provenn.kernels.contracts import ensure, require, snapshot
from provenn.kernels.distance.closest_point import compute_box_keys
from provenn.kernels.selection.comparison import is_before
from provenn_spec import Floats, Ints, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import (
    Tree,
    has_padding,
    has_shape,
    is_balanced,
    is_in_subtree,
    is_valid_query,
)
from provenn_spec.neighbors.metrics import Metric, compute_slot_key
from provenn_spec.ordering import is_entry_less

MAX_UNORDERED_PUSHES = 6  # with this few boxes the bound is already tight, so their order has little effect


def is_stack(tree: Tree, stack: Ints, depth: int) -> bool:
    return 0 <= depth <= len(stack) and all(1 <= stack[i] < len(tree.starts) for i in range(depth))


def is_on_stack(tree: Tree, slot: int, stack: Ints, depth: int) -> bool:
    """Return whether `slot` is in the subtree of a node in `stack[:depth]`."""
    return any(is_in_subtree(tree, stack[i], slot) for i in range(depth))


def is_covered_by_nodes(tree: Tree, node: int, first_node: int, stop_node: int) -> bool:
    """Return whether every slot of `node` is in one of the nodes in [`first_node`, `stop_node`)."""
    return 1 <= first_node < stop_node <= len(tree.starts) and all(
        any(is_in_subtree(tree, descendant, slot) for descendant in range(first_node, stop_node))
        for slot in range(tree.starts[node], tree.stops[node])
        if tree.rows[slot] < len(tree.rows)  # always true; provides a trigger for quantifier instantiation
    )


@require(
    lambda tree, node, fanout: (
        has_shape(tree) and is_balanced(tree) and 1 <= node < len(tree.starts) and fanout >= 1
    )
)
@ensure(
    lambda tree, node, fanout, result: (
        is_covered_by_nodes(tree, node, result[0], result[1]) and result[1] - result[0] <= fanout
    )
)
@modifies()
def find_descendant_range(tree: Tree, node: int, fanout: int) -> tuple[int, int]:
    """Return the range of the descendants of `node` on the deepest level with at most `fanout` of them."""
    first_node, stop_node = node, node + 1
    while 2 * (stop_node - first_node) <= fanout and stop_node <= len(tree.split_dimensions):
        invariant(
            lambda: (
                is_covered_by_nodes(tree, node, first_node, stop_node) and stop_node - first_node <= fanout
            )
        )
        first_node, stop_node = 2 * first_node, 2 * stop_node
    return first_node, stop_node


@require(
    lambda tree, first_node, bounds, stack, base_depth, depth: (
        has_shape(tree)
        and 0 <= base_depth < depth
        and is_stack(tree, stack, depth)
        and all(first_node <= stack[i] < first_node + len(bounds) for i in range(base_depth, depth))
    )
)
@ensure(lambda base_depth, depth, result: base_depth <= result < depth)
@modifies()
def find_nearest_stack_entry(
    tree: Tree, first_node: int, bounds: Floats, stack: Ints, base_depth: int, depth: int
) -> int:
    """Return the index of the nearest box in `stack[base_depth:depth]`. The choice affects only speed."""
    best_index, min_bound, min_row = base_depth, math.inf, len(tree.rows)
    for index in range(base_depth, depth):
        invariant(lambda: base_depth <= best_index < depth)
        node = stack[index]
        if is_before(bounds[node - first_node], tree.min_row_indices[node], min_bound, min_row):
            best_index, min_bound, min_row = index, bounds[node - first_node], tree.min_row_indices[node]
    return best_index


@require(
    lambda tree, node, fanout, query, metric, pruning_bound, key_buffer, stack, base_depth: (
        is_valid_query(tree, query, metric)
        and has_padding(tree, len(key_buffer))
        and 1 <= node < len(tree.starts)
        and 1 <= fanout <= len(key_buffer)
        and (not math.isnan(pruning_bound))
        and is_stack(tree, stack, base_depth)
        and base_depth + len(key_buffer) <= len(stack)
    )
)
@snapshot(lambda stack: list(stack), name="stack")
@ensure(
    lambda tree, fanout, stack, base_depth, result: (
        is_stack(tree, stack, result) and base_depth <= result <= base_depth + fanout
    )
)
@ensure(lambda stack, base_depth, OLD: all(stack[i] == OLD.stack[i] for i in range(base_depth)))
@ensure(
    lambda tree, node, query, metric, pruning_bound, stack, result: all(
        is_entry_less(
            pruning_bound, len(tree.rows), compute_slot_key(tree.points, slot, query, metric), tree.rows[slot]
        )
        or is_on_stack(tree, slot, stack, result)
        for slot in range(tree.starts[node], tree.stops[node])
    )
)
@unaliased
@modifies("key_buffer", "stack")
def expand_node(
    tree: Tree,
    node: int,
    fanout: int,
    query: Floats,
    metric: Metric,
    pruning_bound: float,
    key_buffer: Floats,
    stack: Ints,
    base_depth: int,
) -> int:
    """Push the descendants of `node` whose box keys are <= `pruning_bound`, and return the stack depth."""
    first_node, stop_node = find_descendant_range(tree, node, fanout)
    compute_box_keys(tree, first_node, query, metric, key_buffer)
    old_stack = ghost(lambda: list(stack))
    stack_indices: list[int] = ghost(lambda: [])
    depth = base_depth
    for descendant in range(first_node, stop_node):
        invariant(
            lambda: (
                base_depth <= depth <= base_depth + descendant - first_node
                and all(stack[i] == old_stack[i] for i in range(base_depth))
            )
        )
        invariant(lambda: all(first_node <= stack[i] < descendant for i in range(base_depth, depth)))
        invariant(
            lambda: (
                len(stack_indices) == descendant - first_node
                and all(
                    base_depth <= stack_indices[i] < depth and stack[stack_indices[i]] == first_node + i
                    for i in range(descendant - first_node)
                    if key_buffer[i] <= pruning_bound
                )
            )
        )
        stack_indices = ghost(lambda: [*stack_indices, depth])
        stack[depth] = descendant
        depth += key_buffer[descendant - first_node] <= pruning_bound
    if depth - base_depth > MAX_UNORDERED_PUSHES:
        best_index = find_nearest_stack_entry(tree, first_node, key_buffer, stack, base_depth, depth)
        stack[best_index], stack[depth - 1] = stack[depth - 1], stack[best_index]
    return depth
