"""MIN-REPAIR for an lhs chain: a choice node takes the minimum of its children, any other node their sum."""

import math

from provenn.kernels.contracts import ensure, require, snapshot
from provenn_spec import ghost, invariant, modifies, unaliased
from provenn_spec.arrays import Bools, Floats
from provenn_spec.frames import is_same_float
from provenn_spec.selections import NO_NODE, RepairTree, has_required_children, is_repair_tree, is_selection


def has_min_weight(tree: RepairTree, leaf_weight: Floats, weight: Floats, node: int) -> bool:
    """Return whether `weight[node]` satisfies the recurrence of the minimum weight of a subtree."""
    left, right = tree.left[node], tree.right[node]
    if left == NO_NODE:
        return weight[node] == leaf_weight[node]
    if tree.is_choice[node]:
        return is_same_float(weight[node], min(weight[left], weight[right]))
    return is_same_float(weight[node], weight[left] + weight[right])


def has_min_child_selected(tree: RepairTree, weight: Floats, selected: Bools, node: int) -> bool:
    """Return False if `node` is a choice node whose selected child has a larger `weight` than the other."""
    left, right = tree.left[node], tree.right[node]
    if left == NO_NODE or not tree.is_choice[node]:
        return True
    return not (selected[left] and weight[right] < weight[left]) and not (
        selected[right] and weight[left] < weight[right]
    )


@require(lambda tree: is_repair_tree(tree))
@require(lambda tree, weight, selected: len(tree.left) == len(weight) == len(selected))
@require(lambda weight: all(math.isfinite(weight[v]) for v in range(len(weight))))
@ensure(lambda tree, selected: is_selection(tree, selected))
@snapshot(lambda weight: list(weight), name="weight")
@ensure(
    lambda tree, weight, OLD: all(has_min_weight(tree, OLD.weight, weight, v) for v in range(len(weight)))
)
@ensure(
    lambda tree, weight, selected: all(
        has_min_child_selected(tree, weight, selected, v) for v in range(len(weight))
    )
)
@unaliased
@modifies("weight", "selected")
def find_min_selection(tree: RepairTree, weight: Floats, selected: Bools) -> None:
    """Fill `selected` with the selection of minimum leaf `weight`. Inner nodes' weights are overwritten."""
    # crosshair: per_condition_timeout=1
    root = len(tree.left) - 1
    leaf_weight = ghost(lambda: list(weight))
    for node in range(root + 1):
        invariant(lambda: all(has_min_weight(tree, leaf_weight, weight, v) for v in range(node)))
        invariant(lambda: all(weight[v] == leaf_weight[v] for v in range(node, root + 1)))
        left, right = tree.left[node], tree.right[node]
        if left != NO_NODE:
            left_weight, right_weight = weight[left], weight[right]
            weight[node] = (
                min(left_weight, right_weight) if tree.is_choice[node] else left_weight + right_weight
            )
    selected[root] = True
    for node in range(root, -1, -1):
        invariant(lambda: selected[root])
        invariant(lambda: all(has_required_children(tree, selected, v) for v in range(node + 1, root + 1)))
        invariant(
            lambda: all(has_min_child_selected(tree, weight, selected, v) for v in range(node + 1, root + 1))
        )
        left, right = tree.left[node], tree.right[node]
        if left != NO_NODE:
            is_left_chosen = weight[left] <= weight[right]
            selected[left] = selected[node] and (is_left_chosen or not tree.is_choice[node])
            selected[right] = selected[node] and (not is_left_chosen or not tree.is_choice[node])
