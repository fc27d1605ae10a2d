"""Restriction of a forest to a box of inputs, and interval bounds on its leaf values."""

import math

from provenn.kernels.contracts import ensure, require
from provenn_spec import Floats, Int32s, decreases, ghost, invariant, modifies, unaliased
from provenn_spec.trees import (
    LEAF,
    Forest,
    Splits,
    find_undecided_entry,
    has_capacity,
    has_valid_bounds,
    is_copied,
    is_forest,
    is_linked,
    is_model,
    is_restriction,
)

CAPACITY_EXCEEDED = -1


@require(lambda splits, forest, lower, upper: is_model(splits, forest, lower, upper))
@require(lambda forest, start: 0 <= start < len(forest.node))
@ensure(lambda forest, start, result: start <= result < len(forest.node))
@ensure(
    lambda splits, forest, lower, upper, start, result: (
        result == find_undecided_entry(splits, forest, lower, upper, start)
    )
)
@modifies()
def descend_tree(splits: Splits, forest: Forest, lower: Floats, upper: Floats, start: int) -> int:
    """Follow the splits that the box decides from `start`, and return a leaf or an undecided split."""
    # CrossHair does not generate a valid forest and entry within a practical timeout.
    # crosshair: off
    entry = start
    expected_entry = ghost(lambda: find_undecided_entry(splits, forest, lower, upper, start))
    while forest.left[entry] != LEAF:
        invariant(lambda: start <= entry < len(forest.node))
        invariant(lambda: find_undecided_entry(splits, forest, lower, upper, entry) == expected_entry)
        decreases(lambda: len(forest.node) - entry)
        node = forest.node[entry]
        feature, threshold = splits.feature[node], splits.threshold[node]
        if upper[feature] <= threshold:
            entry = forest.left[entry]
        elif lower[feature] > threshold:
            entry = forest.right[entry]
        elif math.isnan(lower[feature]):
            entry = forest.left[entry] if splits.missing_left[node] else forest.right[entry]
        else:
            break
    return entry


def is_allocated(target: Forest, root_count: int, parent_count: int, entry_count: int) -> bool:
    """Return whether the roots and the children of the first `parent_count` entries need `entry_count`."""
    return entry_count <= root_count or any(
        target.left[i] != LEAF and entry_count <= target.right[i] + 1 for i in range(parent_count)
    )


@require(lambda splits, source, lower, upper: is_model(splits, source, lower, upper))
@require(lambda source, roots: all(0 <= roots[t] < len(source.node) for t in range(len(roots))))
@require(lambda roots, target, origin: has_capacity(target, len(roots)) and len(target.node) <= len(origin))
@ensure(
    lambda splits, source, roots, lower, upper, target, origin, result: (
        result == CAPACITY_EXCEEDED
        or (
            len(roots) <= result
            and is_restriction(splits, source, lower, upper, target, origin, result)
            and all(
                origin[t] == find_undecided_entry(splits, source, lower, upper, roots[t])
                for t in range(len(roots))
            )
        )
    )
)
@ensure(
    lambda roots, target, result: (
        result != CAPACITY_EXCEEDED
        or is_allocated(target, len(roots), len(target.node), len(target.node) - 1)
    )
)
@unaliased
@modifies("target", "origin")
def restrict_forest(
    splits: Splits,
    source: Forest,
    roots: Int32s,
    lower: Floats,
    upper: Floats,
    target: Forest,
    origin: Int32s,
) -> int:
    """Copy the entries reachable from the box into `target`, without decided splits. Return their count.

    Tree t starts at entry t. A `target` as large as `source` suffices, unless an entry has two parents.
    The result is `CAPACITY_EXCEEDED` only if `target` has fewer than two free entries.
    """
    # crosshair: per_condition_timeout=1
    entry_count = len(roots)
    for tree in range(entry_count):
        invariant(lambda: all(0 <= origin[t] < len(source.node) for t in range(tree)))
        invariant(
            lambda: all(
                origin[t] == find_undecided_entry(splits, source, lower, upper, roots[t]) for t in range(tree)
            )
        )
        origin[tree] = descend_tree(splits, source, lower, upper, roots[tree])
    next_entry = 0
    while next_entry < entry_count:
        invariant(lambda: 0 <= next_entry <= entry_count and len(roots) <= entry_count <= len(target.node))
        invariant(lambda: all(0 <= origin[i] < len(source.node) for i in range(entry_count)))
        invariant(
            lambda: all(
                origin[t] == find_undecided_entry(splits, source, lower, upper, roots[t])
                for t in range(len(roots))
            )
        )
        invariant(
            lambda: all(is_linked(target, entry_count, len(splits.feature), i) for i in range(next_entry))
        )
        invariant(
            lambda: all(is_copied(splits, source, lower, upper, target, origin, i) for i in range(next_entry))
        )
        invariant(lambda: is_allocated(target, len(roots), next_entry, entry_count))
        decreases(lambda: len(target.node) - next_entry)
        entry = origin[next_entry]
        target.node[next_entry] = source.node[entry]
        if source.left[entry] == LEAF:
            target.left[next_entry] = LEAF
        elif entry_count + 2 > len(target.node):
            return CAPACITY_EXCEEDED
        else:
            target.left[next_entry], target.right[next_entry] = entry_count, entry_count + 1
            origin[entry_count] = descend_tree(splits, source, lower, upper, source.left[entry])
            origin[entry_count + 1] = descend_tree(splits, source, lower, upper, source.right[entry])
            entry_count += 2
        next_entry += 1
    return entry_count


@require(lambda forest, entry_count, leaf_values: is_forest(forest, entry_count, len(leaf_values)))
@require(lambda leaf_values: all(not math.isnan(leaf_values[n]) for n in range(len(leaf_values))))
@require(
    lambda entry_count, min_values, max_values: (
        entry_count <= len(min_values) and entry_count <= len(max_values)
    )
)
@ensure(
    lambda forest, entry_count, leaf_values, min_values, max_values: all(
        has_valid_bounds(forest, leaf_values, min_values, max_values, i) for i in range(entry_count)
    )
)
@unaliased
@modifies("min_values", "max_values")
def bound_leaf_values(
    forest: Forest, entry_count: int, leaf_values: Floats, min_values: Floats, max_values: Floats
) -> None:
    """Write the minimum and the maximum of `leaf_values` over the subtree of each entry."""
    # crosshair: per_condition_timeout=1
    for entry in range(entry_count - 1, -1, -1):
        invariant(
            lambda: all(
                has_valid_bounds(forest, leaf_values, min_values, max_values, i)
                for i in range(entry + 1, entry_count)
            )
        )
        left, right = forest.left[entry], forest.right[entry]
        if left == LEAF:
            min_values[entry] = max_values[entry] = leaf_values[forest.node[entry]]
        else:
            min_values[entry] = min(min_values[left], min_values[right])
            max_values[entry] = max(max_values[left], max_values[right])
