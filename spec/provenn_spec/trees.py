"""Decision trees as arrays, the leaf that an input reaches, and the restriction of a forest to a box."""

import math
from typing import NamedTuple

from provenn_spec.annotations import decreases
from provenn_spec.arrays import Bools, Floats, Int32s

LEAF = -1


class Splits(NamedTuple):
    """The split at each node of a model: the left branch is taken if `input[feature] <= threshold`."""

    feature: Int32s
    threshold: Floats
    missing_left: Bools


class Forest(NamedTuple):
    """Entry i represents `node[i]` of the model. Its children are later entries, or LEAF."""

    node: Int32s
    left: Int32s
    right: Int32s


def is_valid_splits(splits: Splits, feature_count: int) -> bool:
    return len(splits.feature) == len(splits.threshold) == len(splits.missing_left) and all(
        0 <= splits.feature[n] < feature_count and not math.isnan(splits.threshold[n])
        for n in range(len(splits.feature))
    )


def has_capacity(forest: Forest, entry_count: int) -> bool:
    return 0 <= entry_count <= len(forest.node) == len(forest.left) == len(forest.right) < 2**31


def is_linked(forest: Forest, entry_count: int, node_count: int, entry: int) -> bool:
    """Return whether `entry` refers to a model node, and its children are later entries in use."""
    return 0 <= forest.node[entry] < node_count and (
        forest.left[entry] == LEAF
        or (entry < forest.left[entry] < entry_count and entry < forest.right[entry] < entry_count)
    )


def is_forest(forest: Forest, entry_count: int, node_count: int) -> bool:
    return has_capacity(forest, entry_count) and all(
        is_linked(forest, entry_count, node_count, i) for i in range(entry_count)
    )


def is_in_box(point: Floats, lower: Floats, upper: Floats) -> bool:
    """Return whether each value of `point` is within its bounds, or is NaN and has NaN bounds."""
    return len(point) == len(lower) == len(upper) and all(
        lower[f] <= point[f] <= upper[f]
        or (math.isnan(point[f]) and math.isnan(lower[f]) and math.isnan(upper[f]))
        for f in range(len(point))
    )


def is_left_branch(splits: Splits, node: int, point: Floats) -> bool:
    value = point[splits.feature[node]]
    return splits.missing_left[node] if math.isnan(value) else value <= splits.threshold[node]


def find_leaf(splits: Splits, forest: Forest, entry_count: int, point: Floats, entry: int) -> int:
    """Return the model leaf that `point` reaches from `entry`, one of the first `entry_count` entries."""
    decreases(lambda: entry_count - entry)
    if not 0 <= entry < entry_count:
        return LEAF
    if forest.left[entry] == LEAF:
        return forest.node[entry]
    if is_left_branch(splits, forest.node[entry], point):
        return find_leaf(splits, forest, entry_count, point, forest.left[entry])
    return find_leaf(splits, forest, entry_count, point, forest.right[entry])


def is_model(splits: Splits, forest: Forest, lower: Floats, upper: Floats) -> bool:
    """Return whether all of `forest` refers to `splits`, whose features are dimensions of the box."""
    return (
        len(lower) == len(upper)
        and is_valid_splits(splits, len(lower))
        and is_forest(forest, len(forest.node), len(splits.feature))
    )


def find_undecided_entry(splits: Splits, forest: Forest, lower: Floats, upper: Floats, entry: int) -> int:
    """Return the first entry from `entry` that is a leaf, or whose split the box does not decide."""
    decreases(lambda: len(forest.node) - entry)
    if not 0 <= entry < len(forest.node) or forest.left[entry] == LEAF:
        return entry
    node = forest.node[entry]
    feature, threshold = splits.feature[node], splits.threshold[node]
    is_missing = math.isnan(lower[feature])
    if upper[feature] <= threshold or (is_missing and splits.missing_left[node]):
        return find_undecided_entry(splits, forest, lower, upper, forest.left[entry])
    if lower[feature] > threshold or is_missing:
        return find_undecided_entry(splits, forest, lower, upper, forest.right[entry])
    return entry


def is_copied(
    splits: Splits, source: Forest, lower: Floats, upper: Floats, target: Forest, origin: Int32s, entry: int
) -> bool:
    """Return whether `entry` of `target` copies `origin[entry]` of `source`, skipping decided splits."""
    source_entry = origin[entry]
    if source.left[source_entry] == LEAF or target.left[entry] == LEAF:
        return (
            target.node[entry] == source.node[source_entry]
            and target.left[entry] == source.left[source_entry]
        )
    return (
        target.node[entry] == source.node[source_entry]
        and origin[target.left[entry]]
        == find_undecided_entry(splits, source, lower, upper, source.left[source_entry])
        and origin[target.right[entry]]
        == find_undecided_entry(splits, source, lower, upper, source.right[source_entry])
    )


def is_restriction(
    splits: Splits,
    source: Forest,
    lower: Floats,
    upper: Floats,
    target: Forest,
    origin: Int32s,
    entry_count: int,
) -> bool:
    """Return whether the first `entry_count` entries of `target` restrict `source` to the box."""
    return (
        is_forest(target, entry_count, len(splits.feature))
        and entry_count <= len(origin)
        and all(0 <= origin[i] < len(source.node) for i in range(entry_count))
        and all(is_copied(splits, source, lower, upper, target, origin, i) for i in range(entry_count))
    )


def has_valid_bounds(
    forest: Forest, leaf_values: Floats, min_values: Floats, max_values: Floats, entry: int
) -> bool:
    """Return whether the bounds of `entry` enclose its leaf value, or the bounds of both children."""
    left, right = forest.left[entry], forest.right[entry]
    if left == LEAF:
        return min_values[entry] <= leaf_values[forest.node[entry]] <= max_values[entry]
    return (
        min_values[entry] <= min_values[left] <= max_values[left] <= max_values[entry]
        and min_values[entry] <= min_values[right] <= max_values[right] <= max_values[entry]
    )
