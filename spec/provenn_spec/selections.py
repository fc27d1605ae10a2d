"""The kernels' representation of worlds: selections of leaves, which represent rows in distance order.

A leaf has weight 1 if it has the target label, -1 if it has the predicted label, and otherwise 0. The
predicted label loses or ties in a world exactly if, for some target, the k nearest leaves have a total weight
of at least 0.
"""

from typing import NamedTuple

from provenn_spec.annotations import decreases
from provenn_spec.arrays import Bools, Floats, Ints

NO_NODE = -1
NO_WORLD = -(2**40)  # below every margin


class RepairTree(NamedTuple):
    """A binary tree with its root last. A choice node selects one child, and any other node selects both."""

    left: Ints  # NO_NODE at a leaf
    right: Ints
    parent: Ints  # NO_NODE at the root
    is_choice: Bools


def is_repair_tree(tree: RepairTree) -> bool:
    node_count = len(tree.left)
    return (
        node_count >= 1
        and len(tree.right) == node_count
        and len(tree.parent) == node_count
        and len(tree.is_choice) == node_count
        and tree.parent[node_count - 1] == NO_NODE
        and all(node < tree.parent[node] < node_count for node in range(node_count - 1))
        and all(
            node == tree.left[tree.parent[node]] or node == tree.right[tree.parent[node]]
            for node in range(node_count - 1)
        )
        and all(_is_valid_node(tree, node) for node in range(node_count))
    )


def _is_valid_node(tree: RepairTree, node: int) -> bool:
    if tree.left[node] == NO_NODE:
        return tree.right[node] == NO_NODE
    return (
        0 <= tree.left[node] < node
        and 0 <= tree.right[node] < node
        and tree.left[node] != tree.right[node]
        and tree.parent[tree.left[node]] == node
        and tree.parent[tree.right[node]] == node
    )


def has_leading_leaves(tree: RepairTree, leaf_count: int) -> bool:
    return leaf_count <= len(tree.left) and all(tree.left[node] == NO_NODE for node in range(leaf_count))


def is_selection(tree: RepairTree, selected: Bools) -> bool:
    """Return whether `selected` is exactly the root and the children that selected nodes require."""
    return selected[len(tree.left) - 1] and all(
        has_required_children(tree, selected, node) for node in range(len(tree.left))
    )


def has_required_children(tree: RepairTree, selected: Bools, node: int) -> bool:
    return tree.left[node] == NO_NODE or (
        selected[tree.left[node]] != selected[tree.right[node]]
        if selected[node] and tree.is_choice[node]
        else selected[tree.left[node]] == selected[node] and selected[tree.right[node]] == selected[node]
    )


def sum_selected_weights(tree: RepairTree, weight: Floats, selected: Bools, node: int) -> float:
    """Sum `weight` over the selected leaves under the selected `node`, in float64 and in tree order."""
    decreases(lambda: max(node, 0))
    if (
        not 0
        <= node
        < len(tree.left)
        == len(tree.right)
        == len(tree.is_choice)
        == len(weight)
        == len(selected)
    ):
        return 0.0
    left, right = tree.left[node], tree.right[node]
    if not (0 <= left < node and 0 <= right < node):
        return weight[node]
    if tree.is_choice[node]:
        return sum_selected_weights(tree, weight, selected, left if selected[left] else right)
    return sum_selected_weights(tree, weight, selected, left) + sum_selected_weights(
        tree, weight, selected, right
    )


def has_valid_blocks(block: Ints, closes_block: Bools) -> bool:
    """Return whether `block` is in range, and each leaf in `closes_block` is the last of its block."""
    return len(closes_block) == len(block) and all(
        0 <= block[i] < len(block) and not any(closes_block[j] and block[j] == block[i] for j in range(i))
        for i in range(len(block))
    )


def is_key_repair(block: Ints, closes_block: Bools, selected: Bools) -> bool:
    """Return whether `selected` has one leaf per block. An unclosed block may select an unlisted leaf."""
    return all(
        not (selected[i] and any(selected[j] and block[j] == block[i] for j in range(i)))
        and (not closes_block[i] or any(selected[j] and block[j] == block[i] for j in range(i + 1)))
        for i in range(len(block))
    )


def has_valid_weights(weight: Ints) -> bool:
    return all(-1 <= weight[i] <= 1 for i in range(len(weight)))


def count_selected(selected: Bools, leaf_count: int) -> int:
    return sum(1 if selected[i] else 0 for i in range(leaf_count))


def compute_margin(selected: Bools, weight: Ints, k: int, is_complete: bool) -> int:
    """Return the total `weight` of the `k` nearest `selected` leaves.

    If fewer than `k` are selected and `is_complete` is false, return NO_WORLD.
    """
    if not is_complete and count_selected(selected, len(weight)) < k:
        return NO_WORLD
    return sum(
        weight[i] if selected[i] and count_selected(selected, i) < k else 0 for i in range(len(weight))
    )
