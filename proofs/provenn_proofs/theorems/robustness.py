"""Theorems for the robustness searches: tree traversal over a box, and interval keys for KNN.

The contracts of the kernels refer only to the box. These lemmas derive the claim for each input in it.
"""

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.interval_keys import compute_max_key, compute_min_key, gather_candidates
from provenn.kernels.distance.monotonicity import prove_accumulation_monotone
from provenn.kernels.intervals.decision_trees import CAPACITY_EXCEEDED, bound_leaf_values, restrict_forest
from provenn_proofs.theorem import Theorem
from provenn_spec import FloatRows, Floats, Int32s, decreases, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.distance_bounds import (
    compute_axis_lower_bound,
    compute_axis_upper_bound,
    compute_partial_max_key,
    compute_partial_min_key,
    has_point_at,
    is_query_in_box,
)
from provenn_spec.neighbors.kdtree import Tree, is_tree
from provenn_spec.neighbors.metrics import Metric, compute_partial_slot_key, compute_slot_key
from provenn_spec.trees import (
    LEAF,
    Forest,
    Splits,
    find_leaf,
    find_undecided_entry,
    has_capacity,
    has_valid_bounds,
    is_forest,
    is_in_box,
    is_left_branch,
    is_model,
    is_restriction,
    is_valid_splits,
)


@require(lambda splits, forest, lower, upper: is_model(splits, forest, lower, upper))
@require(lambda forest, lower, upper, x, entry: is_in_box(x, lower, upper) and 0 <= entry < len(forest.node))
@ensure(
    lambda splits, forest, lower, upper, entry: (
        entry <= find_undecided_entry(splits, forest, lower, upper, entry) < len(forest.node)
    )
)
@ensure(
    lambda splits, forest, lower, upper, x, entry: (
        find_leaf(
            splits, forest, len(forest.node), x, find_undecided_entry(splits, forest, lower, upper, entry)
        )
        == find_leaf(splits, forest, len(forest.node), x, entry)
    )
)
@modifies()
def prove_descent_preserves_leaf(
    splits: Splits, forest: Forest, lower: Floats, upper: Floats, x: Floats, entry: int
) -> None:
    decreases(lambda: len(forest.node) - entry)
    if forest.left[entry] != LEAF:
        child = forest.left[entry] if is_left_branch(splits, forest.node[entry], x) else forest.right[entry]
        prove_descent_preserves_leaf(splits, forest, lower, upper, x, child)


@require(
    lambda splits, source, lower, upper, x: (
        is_model(splits, source, lower, upper) and is_in_box(x, lower, upper)
    )
)
@require(
    lambda splits, source, lower, upper, target, origin, entry_count, entry: (
        is_model(splits, source, lower, upper)
        and is_restriction(splits, source, lower, upper, target, origin, entry_count)
        and 0 <= entry < entry_count
    )
)
@ensure(
    lambda splits, source, target, origin, entry_count, x, entry: (
        find_leaf(splits, target, entry_count, x, entry)
        == find_leaf(splits, source, len(source.node), x, origin[entry])
    )
)
@modifies()
def prove_restriction_preserves_leaf(
    splits: Splits,
    source: Forest,
    lower: Floats,
    upper: Floats,
    target: Forest,
    origin: Int32s,
    entry_count: int,
    x: Floats,
    entry: int,
) -> None:
    decreases(lambda: entry_count - entry)
    if target.left[entry] != LEAF:
        is_left = is_left_branch(splits, target.node[entry], x)
        source_child = source.left[origin[entry]] if is_left else source.right[origin[entry]]
        target_child = target.left[entry] if is_left else target.right[entry]
        prove_descent_preserves_leaf(splits, source, lower, upper, x, source_child)
        prove_restriction_preserves_leaf(
            splits, source, lower, upper, target, origin, entry_count, x, target_child
        )


@require(
    lambda splits, leaf_values, x: is_valid_splits(splits, len(x)) and len(leaf_values) == len(splits.feature)
)
@require(
    lambda forest, entry_count, leaf_values, entry: (
        is_forest(forest, entry_count, len(leaf_values)) and 0 <= entry < entry_count
    )
)
@require(
    lambda entry_count, min_values, max_values: (
        entry_count <= len(min_values) and entry_count <= len(max_values)
    )
)
@require(
    lambda forest, entry_count, leaf_values, min_values, max_values: all(
        has_valid_bounds(forest, leaf_values, min_values, max_values, i) for i in range(entry_count)
    )
)
@ensure(
    lambda splits, forest, entry_count, leaf_values, x, entry: (
        0 <= find_leaf(splits, forest, entry_count, x, entry) < len(leaf_values)
    )
)
@ensure(
    lambda splits, forest, entry_count, leaf_values, min_values, max_values, x, entry: (
        min_values[entry]
        <= leaf_values[find_leaf(splits, forest, entry_count, x, entry)]
        <= max_values[entry]
    )
)
@modifies()
def prove_bounds_enclose_leaf(
    splits: Splits,
    forest: Forest,
    entry_count: int,
    leaf_values: Floats,
    min_values: Floats,
    max_values: Floats,
    x: Floats,
    entry: int,
) -> None:
    decreases(lambda: entry_count - entry)
    if forest.left[entry] != LEAF:
        child = forest.left[entry] if is_left_branch(splits, forest.node[entry], x) else forest.right[entry]
        prove_bounds_enclose_leaf(splits, forest, entry_count, leaf_values, min_values, max_values, x, child)


@require(
    lambda splits, model, lower, upper, x: (
        is_model(splits, model, lower, upper) and is_in_box(x, lower, upper)
    )
)
@require(lambda model, roots: all(0 <= roots[t] < len(model.node) for t in range(len(roots))))
@require(lambda roots, tree, restriction: 0 <= tree < len(roots) and has_capacity(restriction, len(roots)))
@require(
    lambda restriction, origin, min_values, max_values: (
        len(restriction.node) == len(origin) == len(min_values) == len(max_values)
    )
)
@require(lambda splits, leaf_values: len(leaf_values) == len(splits.feature))
@require(lambda leaf_values: all(not math.isnan(leaf_values[n]) for n in range(len(leaf_values))))
@ensure(
    lambda splits, model, roots, restriction, leaf_values, min_values, max_values, x, tree, result: (
        result == CAPACITY_EXCEEDED
        or (
            find_leaf(splits, restriction, result, x, tree)
            == find_leaf(splits, model, len(model.node), x, roots[tree])
            and min_values[tree]
            <= leaf_values[find_leaf(splits, model, len(model.node), x, roots[tree])]
            <= max_values[tree]
        )
    )
)
@unaliased
@modifies("restriction", "origin", "min_values", "max_values")
def prove_traversal_sound(
    splits: Splits,
    model: Forest,
    roots: Int32s,
    lower: Floats,
    upper: Floats,
    restriction: Forest,
    origin: Int32s,
    leaf_values: Floats,
    min_values: Floats,
    max_values: Floats,
    x: Floats,
    tree: int,
) -> int:
    """Prove that one restriction step is sound for any input `x` in the box and any `tree`."""
    entry_count = restrict_forest(splits, model, roots, lower, upper, restriction, origin)
    if entry_count != CAPACITY_EXCEEDED:
        bound_leaf_values(restriction, entry_count, leaf_values, min_values, max_values)
        prove_descent_preserves_leaf(splits, model, lower, upper, x, roots[tree])
        prove_restriction_preserves_leaf(
            splits, model, lower, upper, restriction, origin, entry_count, x, tree
        )
        prove_bounds_enclose_leaf(
            splits, restriction, entry_count, leaf_values, min_values, max_values, x, tree
        )
    return entry_count


@require(lambda x, lower, y, upper: not math.isnan(x) and -math.inf < lower <= y <= upper < math.inf)
@ensure(
    lambda x, lower, y, upper: (
        0.0
        <= compute_axis_lower_bound(x, x, lower, upper)
        <= abs(x - y)
        <= compute_axis_upper_bound(x, lower, upper)
    )
)
def prove_axis_distance_enclosed(x: float, lower: float, y: float, upper: float) -> None:
    """Prove that the axis bounds enclose `abs(x - y)`, because rounding is monotone."""


@require(lambda query, lower, upper, metric: is_query_in_box(query, lower, upper, metric))
@require(lambda points, slot, lower: has_point_at(points, slot, lower))
@ensure(
    lambda points, slot, query, metric, result: (
        result[0] <= compute_slot_key(points, slot, query, metric) <= result[1]
    )
)
@ensure(
    lambda points, slot, lower, upper, metric, result: (
        result[0] == compute_partial_min_key(points, points, slot, lower, upper, metric.p, len(lower))
    )
)
@modifies()
def prove_key_enclosed(
    points: FloatRows, slot: int, lower: Floats, upper: Floats, query: Floats, metric: Metric
) -> tuple[float, float]:
    p = metric.p
    for c in range(len(lower)):
        invariant(
            lambda: (
                0.0
                <= compute_partial_min_key(points, points, slot, lower, upper, p, c)
                <= compute_partial_slot_key(points, slot, query, metric, c)
                <= compute_partial_max_key(points, slot, lower, upper, p, c)
            )
        )
        x = points[c][slot]
        min_distance, distance, max_distance = (
            compute_axis_lower_bound(x, x, lower[c], upper[c]),
            abs(x - query[c]),
            compute_axis_upper_bound(x, lower[c], upper[c]),
        )
        prove_axis_distance_enclosed(x, lower[c], query[c], upper[c])
        key = ghost(lambda: compute_partial_slot_key(points, slot, query, metric, c))
        min_key = ghost(lambda: compute_partial_min_key(points, points, slot, lower, upper, p, c))
        max_key = ghost(lambda: compute_partial_max_key(points, slot, lower, upper, p, c))
        ghost(lambda: prove_accumulation_monotone(min_key, key, min_distance, distance, p))
        ghost(lambda: prove_accumulation_monotone(key, max_key, distance, max_distance, p))
    return compute_min_key(points, points, slot, lower, upper, p), compute_max_key(
        points, slot, lower, upper, p
    )


@require(
    lambda tree, query, lower, upper, metric: is_query_in_box(query, lower, upper, metric) and is_tree(tree)
)
@require(
    lambda tree, lower, candidate_slots: (
        len(lower) == len(tree.points) and len(candidate_slots) >= len(tree.rows)
    )
)
@require(lambda tree, slot, limit: 0 <= slot < len(tree.rows) and not math.isnan(limit))
@ensure(
    lambda tree, query, metric, limit, candidate_slots, slot, result: (
        compute_slot_key(tree.points, slot, query, metric) > limit
        or any(candidate_slots[i] == slot for i in range(result))
    )
)
@unaliased
@modifies("candidate_slots")
def prove_gathering_sound(
    tree: Tree,
    lower: Floats,
    upper: Floats,
    query: Floats,
    metric: Metric,
    limit: float,
    candidate_slots: Int32s,
    slot: int,
) -> int:
    prove_key_enclosed(tree.points, slot, lower, upper, query, metric)
    return gather_candidates(tree, lower, upper, metric.p, limit, candidate_slots)


THEOREMS = [
    Theorem(
        "tree_traversal_is_sound",
        "Every input in a box reaches the same leaf in a tree and in its restriction to the box, and that "
        "leaf's value is within the computed bounds.",
        function=prove_traversal_sound,
    ),
    Theorem(
        "interval_keys_are_sound",
        "From every query in a box, a point's rounded key is between its lower and its upper bound.",
        function=prove_key_enclosed,
    ),
    Theorem(
        "gathering_is_sound",
        "The k-d tree traversal lists every point whose key is within the limit for some query in the box.",
        function=prove_gathering_sound,
    ),
]
