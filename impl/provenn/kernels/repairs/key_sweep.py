"""The maximum margin of a target label under a primary key, in one pass over the nearest rows."""

from provenn.kernels.contracts import ensure, require
from provenn_spec import modifies, unaliased
from provenn_spec.arrays import Bools, Ints
from provenn_spec.selections import (
    NO_NODE,
    NO_WORLD,
    compute_margin,
    has_valid_blocks,
    has_valid_weights,
    is_key_repair,
)


@require(lambda block, closes_block: has_valid_blocks(block, closes_block))
@require(lambda weight, k: has_valid_weights(weight) and k >= 1)
@require(
    lambda block, weight, max_leaf, selected: len(block) == len(weight) == len(max_leaf) == len(selected)
)
@ensure(lambda block, closes_block, selected: is_key_repair(block, closes_block, selected))
@ensure(lambda weight, k, selected, result: compute_margin(selected, weight, k, False) == result[0])
@unaliased
@modifies("max_leaf", "selected")
def compute_key_margin(
    block: Ints, closes_block: Bools, weight: Ints, k: int, max_leaf: Ints, selected: Bools
) -> tuple[int, int]:
    """Return the maximum margin of any repair, and the length of a leaf prefix with `k` rows of each.

    The second value is 0 if no prefix of the leaves does. `selected` becomes a repair with that margin. A
    block is closed once all its leaves are visited, so it must contribute a neighbor. An open block may still
    select an unvisited leaf.
    """
    # crosshair: per_condition_timeout=1
    _reset_max_leaves(max_leaf)
    closed_count, closed_weight, positive_count, zero_count, negative_count = 0, 0, 0, 0, 0
    margin, threshold, visited_count = NO_WORLD, 0, 0
    while visited_count < len(block) and closed_count < k:
        previous_leaf = max_leaf[block[visited_count]]
        positive_count, zero_count, negative_count = _update_counts(
            positive_count,
            zero_count,
            negative_count,
            weight[max(previous_leaf, 0)],
            0 if previous_leaf == NO_NODE else -1,
        )
        max_weight = weight[_update_max_leaf(block, weight, max_leaf, visited_count)]
        positive_count, zero_count, negative_count = _update_counts(
            positive_count, zero_count, negative_count, max_weight, 0 if closes_block[visited_count] else 1
        )
        if closes_block[visited_count]:
            closed_count, closed_weight = closed_count + 1, closed_weight + max_weight
        visited_count += 1
        free_count = k - closed_count
        candidate_margin = (
            closed_weight + min(free_count, positive_count) - max(0, free_count - positive_count - zero_count)
        )
        if free_count <= positive_count + zero_count + negative_count and candidate_margin > margin:
            margin, threshold = candidate_margin, visited_count
    _select_repair(block, closes_block, weight, k, threshold, max_leaf, selected)
    return margin, visited_count if closed_count == k else 0


def _reset_max_leaves(max_leaf: Ints) -> None:
    for block_index in range(len(max_leaf)):
        max_leaf[block_index] = NO_NODE


def _update_max_leaf(block: Ints, weight: Ints, max_leaf: Ints, leaf: int) -> int:
    """Update `max_leaf` with `leaf`, and return the maximum-weight leaf of its block so far."""
    previous_leaf = max_leaf[block[leaf]]
    best_leaf = leaf if previous_leaf == NO_NODE or weight[leaf] > weight[previous_leaf] else previous_leaf
    max_leaf[block[leaf]] = best_leaf
    return best_leaf


def _update_counts(
    positive_count: int, zero_count: int, negative_count: int, weight: int, delta: int
) -> tuple[int, int, int]:
    return (
        positive_count + (delta if weight == 1 else 0),
        zero_count + (delta if weight == 0 else 0),
        negative_count + (delta if weight == -1 else 0),
    )


def _select_repair(
    block: Ints, closes_block: Bools, weight: Ints, k: int, threshold: int, max_leaf: Ints, selected: Bools
) -> None:
    """Fill `selected`: closed blocks first, then open blocks by descending `weight`, up to `k` neighbors.

    Every other block selects its last leaf.
    """
    _reset_max_leaves(max_leaf)
    free_count = k
    for leaf in range(threshold):
        selected[leaf] = False
        best_leaf = _update_max_leaf(block, weight, max_leaf, leaf)
        selected[best_leaf] = closes_block[leaf]
        free_count -= 1 if closes_block[leaf] else 0
    for target_weight in range(1, -2, -1):
        for leaf in range(threshold):
            is_added = (
                free_count > 0
                and max_leaf[block[leaf]] == leaf
                and weight[leaf] == target_weight
                and not selected[leaf]
            )
            selected[leaf] = selected[leaf] or is_added
            free_count -= 1 if is_added else 0
    for leaf in range(threshold, len(block)):
        previous_leaf = max_leaf[block[leaf]]
        selected[leaf] = closes_block[leaf] and (previous_leaf == NO_NODE or not selected[previous_leaf])
