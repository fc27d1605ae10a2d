"""Compiled branch and bound for an input in a box whose leaf values sum to a required margin.

Each step restricts the forest to the current box, bounds the margin, and then tightens the box, splits it
at one threshold, or prunes it. All state is in arrays, so the search is resumable.
"""

import math
from typing import NamedTuple

from provenn._core.arrays import FloatArray, Int32Array, IntArray
from provenn.kernels.intervals.decision_trees import bound_leaf_values, descend_tree, restrict_forest
from provenn.perturbation.backends.trees.ensemble import UniqueSplits
from provenn_spec import Floats, Int32s
from provenn_spec.trees import LEAF, Forest, Splits

EXHAUSTED, VIOLATED, NEAR_TIE, PAUSED = range(4)

# A restricted forest is cached for deeper steps if it is at most this fraction of the last cached one.
SHRINK_FACTOR = 0.75
# The weight of the child with the larger estimate in the estimate of a split.
_MAX_CHILD_WEIGHT = 0.9
# The weight, in the branching score, of the side that is easier to prune.
_MIN_BRANCH_WEIGHT = 0.3
_GREEDY_ATTACK_INTERVAL = 4


class ForestStack(NamedTuple):
    """Restricted forests, stored consecutively."""

    node: Int32Array
    left: Int32Array
    right: Int32Array


class Trail(NamedTuple):
    """The stack of box splits, oldest first. `length[0]` is its size, or -1 when the search is exhausted."""

    length: Int32Array
    split: Int32Array
    is_left: Int32Array
    has_alternative: Int32Array  # the other branch is unexplored
    start: Int32Array  # per depth: the offset of the restricted forest in the stack
    entry_count: Int32Array
    previous_bound: FloatArray


class Entries(NamedTuple):
    """Scratch values for each entry of the current restricted forest."""

    origin: Int32s
    min_values: Floats
    max_values: Floats
    estimate: FloatArray
    weight: FloatArray


class SplitStatistics(NamedTuple):
    """Accumulators for each unique split and side (0 left, 1 right). They are zero between steps."""

    penalty: FloatArray  # the upper bound decreases by at least this on that side
    estimate_change: FloatArray
    first_split: IntArray  # per feature: the range of its splits that have been updated
    last_split: IntArray


class SearchState(NamedTuple):
    splits: Splits
    model: Forest
    roots: Int32Array
    unique_splits: UniqueSplits
    stack: ForestStack
    restricted_roots: Int32s  # 0, 1, 2, ...
    active_roots: Int32s  # the roots of the model that affect the margin
    active_count: Int32Array  # `active_count[0]` of them are in use
    leaf_margins: Floats  # the contribution of each leaf of the model
    lower: Floats
    upper: Floats
    witness_lower: Floats
    witness_upper: Floats
    trail: Trail
    entries: Entries
    statistics: SplitStatistics


def advance_search(
    state: SearchState, prune_margin: float, accept_margin: float, is_exhaustive: bool, fuel: int
) -> tuple[int, float, int]:
    """Search for about `fuel` entries. Return the outcome, the witness's minimum margin, and the unused fuel.

    After VIOLATED, every margin in the witness box is at least `accept_margin`. After NEAR_TIE, its margin is
    constant and at least `prune_margin`, and if `is_exhaustive`, it reaches one leaf of every tree.
    """
    trail, entries, roots = state.trail, state.entries, state.restricted_roots[: state.active_count[0]]
    while trail.length[0] >= 0:
        if fuel <= 0:
            return PAUSED, 0.0, fuel
        depth = trail.length[0]
        start, end = trail.start[depth], trail.start[depth] + trail.entry_count[depth]
        source, scratch_forest = (
            slice_forest(state.stack, start, end),
            slice_forest(state.stack, end, 2 * end - start),
        )
        entry_count = restrict_forest(
            state.splits, source, roots, state.lower, state.upper, scratch_forest, entries.origin
        )
        restricted_forest = slice_forest(state.stack, end, end + entry_count)
        fuel -= trail.entry_count[depth] + len(state.lower)
        bound_leaf_values(
            restricted_forest, entry_count, state.leaf_margins, entries.min_values, entries.max_values
        )
        min_margin = max_margin = 0.0
        is_constant = True
        for tree in range(len(roots)):
            min_margin += entries.min_values[tree]
            max_margin += entries.max_values[tree]
            is_constant &= entries.min_values[tree] == entries.max_values[tree]
        if min_margin >= accept_margin:
            _copy_box_to_witness(state)
            return VIOLATED, min_margin, fuel
        if max_margin >= prune_margin:
            if entry_count <= SHRINK_FACTOR * trail.entry_count[depth]:
                trail.start[depth], trail.entry_count[depth] = end, entry_count
            if is_constant:
                if is_exhaustive and _split_any_tree(state):
                    continue
                _copy_box_to_witness(state)
                return NEAR_TIE, min_margin, fuel
            _compute_estimates(state, restricted_forest, entry_count)
            if depth % _GREEDY_ATTACK_INTERVAL == 0:
                min_margin = _run_greedy_attack(
                    state, restricted_forest, len(roots), min_margin, max_margin, accept_margin
                )
                if min_margin >= accept_margin:
                    return VIOLATED, min_margin, fuel
            if _refine_box(state, restricted_forest, entry_count, len(roots), max_margin - prune_margin):
                continue
        backtrack_search(state)
    return EXHAUSTED, 0.0, fuel


def _copy_box_to_witness(state: SearchState) -> None:
    for feature in range(len(state.lower)):
        state.witness_lower[feature], state.witness_upper[feature] = (
            state.lower[feature],
            state.upper[feature],
        )


def _run_greedy_attack(
    state: SearchState,
    forest: Forest,
    tree_count: int,
    min_margin: float,
    max_margin: float,
    accept_margin: float,
) -> float:
    """Shrink a copy of the box to the best estimated leaf of each tree, and return its minimum margin."""
    entries, splits, lower, upper = state.entries, state.splits, state.witness_lower, state.witness_upper
    _copy_box_to_witness(state)
    for tree in range(tree_count):
        if entries.min_values[tree] == entries.max_values[tree]:
            continue
        entry = descend_tree(splits, forest, lower, upper, tree)
        while forest.left[entry] != LEAF:
            feature, threshold = splits.feature[forest.node[entry]], splits.threshold[forest.node[entry]]
            left = descend_tree(splits, forest, lower, upper, forest.left[entry])
            right = descend_tree(splits, forest, lower, upper, forest.right[entry])
            if entries.estimate[left] > entries.estimate[right]:
                upper[feature], entry = threshold, left
            else:
                lower[feature], entry = math.nextafter(threshold, math.inf), right
            entry = descend_tree(splits, forest, lower, upper, entry)
        min_margin += entries.max_values[entry] - entries.min_values[tree]
        max_margin += entries.max_values[entry] - entries.max_values[tree]
        if min_margin >= accept_margin or max_margin < accept_margin:
            break
    return min_margin


def _split_any_tree(state: SearchState) -> bool:
    """Split at any undecided node, because leaves with equal margins may round differently in the library."""
    for root in state.roots:
        node = descend_tree(state.splits, state.model, state.lower, state.upper, root)
        if state.model.left[node] != LEAF:
            _push_split(state, state.unique_splits.node_split_index[node], True, True)
            return True
    return False


def slice_forest(stack: ForestStack, start: int, stop: int) -> Forest:
    # These slices must be views, so the stack keeps array types, which debug mode does not copy to lists.
    node, left, right = stack.node[start:stop], stack.left[start:stop], stack.right[start:stop]
    return Forest(node, left, right)  # type: ignore[arg-type]


def backtrack_search(state: SearchState) -> None:
    """Abandon the current box, and enter the next unexplored one if it exists."""
    trail = state.trail
    while trail.length[0] > 0:
        trail.length[0] -= 1
        step = trail.length[0]
        bounds = state.upper if trail.is_left[step] else state.lower
        bounds[state.unique_splits.feature[trail.split[step]]] = trail.previous_bound[step]
        if trail.has_alternative[step]:
            _push_split(state, trail.split[step], trail.is_left[step] == 0, False)
            return
    trail.length[0] = -1


def _push_split(state: SearchState, split: int, is_left: bool, has_alternative: bool) -> None:
    trail, step = state.trail, state.trail.length[0]
    feature, threshold = state.unique_splits.feature[split], state.unique_splits.threshold[split]
    bounds = state.upper if is_left else state.lower
    trail.split[step], trail.is_left[step], trail.has_alternative[step] = split, is_left, has_alternative
    trail.previous_bound[step] = bounds[feature]
    bounds[feature] = threshold if is_left else math.nextafter(threshold, math.inf)
    trail.start[step + 1], trail.entry_count[step + 1] = trail.start[step], trail.entry_count[step]
    trail.length[0] += 1


def _refine_box(
    state: SearchState, forest: Forest, entry_count: int, tree_count: int, bound_gap: float
) -> bool:
    """Tighten or split the box. Return False if every margin is over `bound_gap` below the upper bound."""
    statistics = state.statistics
    _accumulate_estimate_changes(state, forest, entry_count, tree_count)
    _accumulate_penalties(state, forest, tree_count)
    feature_count = len(state.lower)
    for feature in range(feature_count):
        bound_gap -= _normalize_penalties(statistics, feature)
    depth = state.trail.length[0]
    if bound_gap >= 0:
        for feature in range(feature_count):
            _tighten_feature_bounds(state, feature, bound_gap)
        if state.trail.length[0] == depth:
            _push_best_split(state)
    for feature in range(feature_count):
        for split in range(statistics.first_split[feature], statistics.last_split[feature] + 1):
            statistics.penalty[split][0] = statistics.penalty[split][1] = statistics.estimate_change[split][
                0
            ] = statistics.estimate_change[split][1] = 0.0
        statistics.first_split[feature], statistics.last_split[feature] = len(state.unique_splits.feature), -1
    return bound_gap >= 0


def _compute_estimates(state: SearchState, forest: Forest, entry_count: int) -> None:
    """Estimate the margin of each entry, and collapse each subtree with a constant margin into a leaf."""
    entries = state.entries
    for entry in range(entry_count - 1, -1, -1):
        left, right = forest.left[entry], forest.right[entry]
        entries.weight[entry] = 0.0
        if entries.min_values[entry] == entries.max_values[entry]:
            entries.estimate[entry] = entries.max_values[entry]
            if left != LEAF:
                forest.node[entry], forest.left[entry] = forest.node[left], LEAF
        else:
            left_estimate, right_estimate = entries.estimate[left], entries.estimate[right]
            entries.estimate[entry] = _MAX_CHILD_WEIGHT * max(left_estimate, right_estimate) + (
                1 - _MAX_CHILD_WEIGHT
            ) * min(left_estimate, right_estimate)


def _accumulate_estimate_changes(
    state: SearchState, forest: Forest, entry_count: int, tree_count: int
) -> None:
    entries, statistics, estimate = state.entries, state.statistics, state.entries.estimate
    for entry in range(entry_count):
        left, right = forest.left[entry], forest.right[entry]
        if left == LEAF:
            continue
        weight = 1.0 if entry < tree_count else entries.weight[entry]
        branch_weight = _MAX_CHILD_WEIGHT if estimate[left] > estimate[right] else 1 - _MAX_CHILD_WEIGHT
        entries.weight[left], entries.weight[right] = weight * branch_weight, weight * (1 - branch_weight)
        split = state.unique_splits.node_split_index[forest.node[entry]]
        statistics.estimate_change[split][0] += weight * (estimate[left] - estimate[entry])
        statistics.estimate_change[split][1] += weight * (estimate[right] - estimate[entry])
        feature = state.unique_splits.feature[split]
        statistics.first_split[feature] = min(statistics.first_split[feature], split)
        statistics.last_split[feature] = max(statistics.last_split[feature], split)


def _accumulate_penalties(state: SearchState, forest: Forest, tree_count: int) -> None:
    """Assign a penalty to the opposite branch of each split on the path to the best leaf of each tree.

    The penalties from a split downward sum to at most the margin lost by leaving the path at that split, so
    the total penalty of an input never exceeds its loss.
    """
    max_values, penalty = state.entries.max_values, state.statistics.penalty
    for tree in range(tree_count):
        entry, path_penalty, split, side = tree, math.inf, -1, 0
        while path_penalty > 0 and forest.left[entry] != LEAF:
            left, right = forest.left[entry], forest.right[entry]
            next_penalty = min(path_penalty, abs(max_values[left] - max_values[right]))
            if split >= 0:
                penalty[split][side] += path_penalty - next_penalty
            split, side = (
                state.unique_splits.node_split_index[forest.node[entry]],
                int(max_values[left] > max_values[right]),
            )
            entry, path_penalty = left if side else right, next_penalty
        if split >= 0:
            penalty[split][side] += path_penalty


def _normalize_penalties(statistics: SplitStatistics, feature: int) -> float:
    """Return the minimum total penalty over the values of `feature`.

    Each split's two penalties become the excess over that minimum, immediately left and right of the split.
    """
    first_split, last_split, penalty = (
        statistics.first_split[feature],
        statistics.last_split[feature],
        statistics.penalty,
    )
    left_penalty = 0.0
    for split in range(first_split, last_split + 1):
        left_penalty += penalty[split][0]
    min_penalty = left_penalty
    for split in range(first_split, last_split + 1):
        right_penalty = left_penalty - penalty[split][0] + penalty[split][1]
        penalty[split][0], penalty[split][1], left_penalty = left_penalty, right_penalty, right_penalty
        min_penalty = min(min_penalty, right_penalty)
    for split in range(first_split, last_split + 1):
        penalty[split][0] -= min_penalty
        penalty[split][1] -= min_penalty
    return min_penalty


def _tighten_feature_bounds(state: SearchState, feature: int, bound_gap: float) -> None:
    """Remove the values at both ends of the range of `feature` whose penalty exceeds `bound_gap`."""
    first_split, last_split, penalty = (
        state.statistics.first_split[feature],
        state.statistics.last_split[feature],
        state.statistics.penalty,
    )
    low, high = first_split, last_split
    while low <= last_split and penalty[low][0] > bound_gap:
        low += 1
    while high >= first_split and penalty[high][1] > bound_gap:
        high -= 1
    if low > first_split:
        _push_split(state, low - 1, False, False)
    if high < last_split:
        _push_split(state, high + 1, True, False)


def _push_best_split(state: SearchState) -> None:
    """Branch on the split that most lowers the margin estimate.

    Visit the side with the larger estimate first.
    """
    statistics, estimate_change = state.statistics, state.statistics.estimate_change
    best_score, best_split, is_left_first = -math.inf, 0, False
    for feature in range(len(state.lower)):
        first_split, last_split = statistics.first_split[feature], statistics.last_split[feature]
        left_change = right_change = 0.0
        for split in range(first_split, last_split + 1):
            left_change += estimate_change[split][0]
        for split in range(first_split, last_split + 1):
            right_change += estimate_change[split][1]
            score = -_MIN_BRANCH_WEIGHT * min(left_change, right_change) - (1 - _MIN_BRANCH_WEIGHT) * max(
                left_change, right_change
            )
            if score > best_score:
                best_score, best_split, is_left_first = score, split, left_change > right_change
            left_change -= estimate_change[split][0]
    _push_split(state, best_split, is_left_first, True)
