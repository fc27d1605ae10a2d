"""The maximum margin of a target label over the repairs of an lhs chain, by dynamic programming on its tree.

With the first leaves inside a threshold, `max_weight[v][j]` is the maximum weight inside of any selection
under v that has exactly j leaves inside, or NO_WORLD. A leaf entering the threshold changes only its
ancestors.
"""

from provenn.kernels.contracts import ensure, require
from provenn_spec import modifies, unaliased
from provenn_spec.arrays import Bools, IntRows, Ints
from provenn_spec.selections import (
    NO_NODE,
    NO_WORLD,
    RepairTree,
    compute_margin,
    has_leading_leaves,
    has_valid_weights,
    is_repair_tree,
    is_selection,
)


@require(lambda weight, k: has_valid_weights(weight) and k >= 1)
@require(lambda tree, weight: is_repair_tree(tree) and has_leading_leaves(tree, len(weight)))
@require(lambda k, max_weight: all(len(max_weight[v]) > k for v in range(len(max_weight))))
@require(
    lambda tree, max_weight, neighbor_counts, selected: (
        len(tree.left) == len(max_weight) == len(neighbor_counts) == len(selected) >= 1
    )
)
@ensure(
    lambda tree, weight, k, is_complete, selected, result: (
        is_selection(tree, selected) and compute_margin(selected, weight, k, is_complete) == result[0]
    )
)
@unaliased
@modifies("max_weight", "neighbor_counts", "selected")
def compute_chain_margin(
    tree: RepairTree,
    weight: Ints,
    k: int,
    is_complete: bool,
    max_weight: IntRows,
    neighbor_counts: Ints,
    selected: Bools,
) -> tuple[int, int]:
    """Return the maximum margin of any selection, and the length of a leaf prefix with `k` rows of each.

    The length is 0 if there is no such prefix. `selected` is set to a selection with the maximum margin.
    Leaves with an index of at least `len(weight)` are outside every threshold.
    """
    # crosshair: per_condition_timeout=5
    root = len(tree.left) - 1
    _fill_table(tree, weight, k, 0, max_weight)
    margin, threshold, neighbor_count, visited_count, is_closed = NO_WORLD, 0, 0, 0, False
    while visited_count < len(weight) and not is_closed:
        max_weight[visited_count][0], max_weight[visited_count][1] = NO_WORLD, weight[visited_count]
        node = tree.parent[visited_count]
        while node != NO_NODE:
            _combine_children(tree, node, k, max_weight)
            node = tree.parent[node]
        visited_count += 1
        if max_weight[root][k] > margin:
            margin, threshold, neighbor_count = max_weight[root][k], visited_count, k
        is_closed = True
        for j in range(k):
            is_closed = is_closed and max_weight[root][j] == NO_WORLD
    for j in range(k):
        if is_complete and max_weight[root][j] > margin:
            margin, threshold, neighbor_count = max_weight[root][j], visited_count, j
    _fill_table(tree, weight, k, threshold, max_weight)
    _backtrack_selection(tree, k, neighbor_count, max_weight, neighbor_counts, selected)
    return margin, visited_count if is_closed else 0


def _fill_table(tree: RepairTree, weight: Ints, k: int, threshold: int, max_weight: IntRows) -> None:
    for node in range(len(tree.left)):
        if tree.left[node] != NO_NODE:
            _combine_children(tree, node, k, max_weight)
            continue
        for j in range(2, k + 1):
            max_weight[node][j] = NO_WORLD
        max_weight[node][0] = NO_WORLD if node < threshold else 0
        max_weight[node][1] = weight[node] if node < threshold else NO_WORLD


def _combine_children(tree: RepairTree, node: int, k: int, max_weight: IntRows) -> None:
    left, right = tree.left[node], tree.right[node]
    if tree.is_choice[node]:
        for j in range(k + 1):
            max_weight[node][j] = max(max_weight[left][j], max_weight[right][j])
        return
    for j in range(k + 1):
        max_weight[node][j] = NO_WORLD
    for i in range(k + 1):
        if max_weight[left][i] != NO_WORLD:  # few are, since most rows have no choice
            for j in range(k + 1 - i):
                max_weight[node][i + j] = max(
                    max_weight[node][i + j], _add_weights(max_weight[left][i], max_weight[right][j])
                )


def _add_weights(left_weight: int, right_weight: int) -> int:
    return NO_WORLD if left_weight == NO_WORLD or right_weight == NO_WORLD else left_weight + right_weight


def _backtrack_selection(
    tree: RepairTree, k: int, neighbor_count: int, max_weight: IntRows, neighbor_counts: Ints, selected: Bools
) -> None:
    """Fill `selected` from the root down, splitting each node's neighbor count as `max_weight` requires."""
    root = len(tree.left) - 1
    selected[root], neighbor_counts[root] = True, neighbor_count
    for node in range(root, -1, -1):
        left, right = tree.left[node], tree.right[node]
        if left == NO_NODE:
            continue
        node_count = neighbor_counts[node]
        if tree.is_choice[node]:
            is_left_chosen = max_weight[left][node_count] == max_weight[node][node_count]
            selected[left], selected[right] = (
                selected[node] and is_left_chosen,
                selected[node] and not is_left_chosen,
            )
            neighbor_counts[left], neighbor_counts[right] = node_count, node_count
            continue
        left_count = 0
        for i in range(k + 1):
            if (
                i <= node_count
                and _add_weights(max_weight[left][i], max_weight[right][node_count - i])
                == max_weight[node][node_count]
            ):
                left_count = i
        selected[left], selected[right], neighbor_counts[left], neighbor_counts[right] = (
            selected[node],
            selected[node],
            left_count,
            node_count - left_count,
        )
