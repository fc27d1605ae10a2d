"""Certain predictions on dirty tables: the kernels and the SMT encoding agree with the definition.

Each kernel returns a repair and its margin. Each theorem takes another repair as an argument, so the solver
ranges over all repairs and labels, and shows that none has a larger margin. The block and tree shapes are
enumerated, which is much faster than leaving them symbolic.
"""

import math
from collections.abc import Callable, Iterator
from importlib import import_module
from inspect import unwrap
from itertools import combinations, product

from provenn.kernels.contracts import ensure, require
from provenn.kernels.repairs.budget_vote import is_top_label_feasible
from provenn.kernels.repairs.chain_margin import compute_chain_margin
from provenn.kernels.repairs.key_sweep import compute_key_margin
from provenn.kernels.repairs.min_repair import find_min_selection
from provenn_proofs.result import Result, Verdict
from provenn_proofs.theorem import Theorem
from provenn_spec import Bools, Floats, ghost, invariant, modifies, unaliased
from provenn_spec.selections import (
    NO_NODE,
    RepairTree,
    compute_margin,
    count_selected,
    has_valid_blocks,
    has_valid_weights,
    is_key_repair,
    is_repair_tree,
    is_selection,
    sum_selected_weights,
)

MAX_ROWS = 3

# The kernels without their contracts, which the theorems restate.
_compute_key_margin, _compute_chain_margin, _is_top_label_feasible = (
    unwrap(compute_key_margin),
    unwrap(compute_chain_margin),
    unwrap(is_top_label_feasible),
)


def enumerate_key_shapes(row_count: int) -> Iterator[tuple[list[int], list[bool]]]:
    """Yield each valid (`block`, `closes_block`) for `row_count` leaves, up to renumbering blocks."""
    for block, closes_block in product(
        product(range(row_count), repeat=row_count), product((False, True), repeat=row_count)
    ):
        is_canonical = all(block[i] <= max(block[:i], default=-1) + 1 for i in range(row_count))
        if is_canonical and has_valid_blocks(list(block), list(closes_block)):
            yield list(block), list(closes_block)


def enumerate_tree_shapes(row_count: int) -> Iterator[RepairTree]:
    """Yield every repair tree over `row_count` leaves, up to swapping a node's children."""

    def enumerate_joins(roots: frozenset[int], node: int) -> Iterator[list[tuple[int, int]]]:
        if len(roots) == 1:
            yield []
        for pair in combinations(sorted(roots), 2):
            yield from (
                [pair, *later_pairs] for later_pairs in enumerate_joins(roots - set(pair) | {node}, node + 1)
            )

    for pairs, choice_flags in product(
        enumerate_joins(frozenset(range(row_count)), row_count), product((False, True), repeat=row_count - 1)
    ):
        left, right = zip(*[(NO_NODE, NO_NODE)] * row_count, *pairs, strict=True)
        parents = {child: row_count + i for i, pair in enumerate(pairs) for child in pair}
        parent = [parents.get(node, NO_NODE) for node in range(len(left))]
        yield RepairTree(list(left), list(right), parent, [False] * row_count + list(choice_flags))


_KEY_CASES = tuple(
    (*shape, k)
    for row_count in range(1, MAX_ROWS + 1)
    for shape in enumerate_key_shapes(row_count)
    for k in range(1, row_count + 1)
)
_TREE_CASES = tuple(
    (shape, k)
    for row_count in range(1, MAX_ROWS + 1)
    for shape in enumerate_tree_shapes(row_count)
    for k in range(1, row_count + 1)
)


@require(lambda weight, other_repair: has_valid_weights(weight) and len(other_repair) == len(weight))
@ensure(lambda result: result)
@modifies()
def prove_key_margin_maximal(weight: list[int], other_repair: list[bool]) -> bool:
    is_maximal = True
    for block, closes_block, k in _KEY_CASES:
        if len(block) == len(weight):
            is_maximal &= _is_key_margin_maximal(block, closes_block, weight, k, other_repair)
    return is_maximal


def _is_key_margin_maximal(
    block: list[int], closes_block: list[bool], weight: list[int], k: int, other_repair: list[bool]
) -> bool:
    selected = [False] * len(block)
    margin, prefix_length = _compute_key_margin(block, closes_block, weight, k, [0] * len(block), selected)
    is_attained = (
        is_key_repair(block, closes_block, selected) and compute_margin(selected, weight, k, False) == margin
    )
    is_upper_bound = _is_bounded_by(other_repair, weight, k, False, margin, prefix_length)
    return is_attained and (is_upper_bound or not is_key_repair(block, closes_block, other_repair))


@require(lambda weight: has_valid_weights(weight))
@ensure(lambda result: result)
@modifies()
def prove_chain_margin_maximal(weight: list[int], is_complete: bool, other_repair: list[bool]) -> bool:
    is_maximal = True
    for tree, k in _TREE_CASES:
        if 2 * len(weight) - 1 <= len(tree.left) == len(other_repair):
            is_maximal &= _is_chain_margin_maximal(tree, weight, k, is_complete, other_repair)
    return is_maximal


def _is_chain_margin_maximal(
    tree: RepairTree, weight: list[int], k: int, is_complete: bool, other_repair: list[bool]
) -> bool:
    max_weight, selected = [[0] * (k + 1) for _ in other_repair], [False] * len(other_repair)
    margin, prefix_length = _compute_chain_margin(
        tree, weight, k, is_complete, max_weight, [0] * len(other_repair), selected
    )
    is_attained = is_selection(tree, selected) and compute_margin(selected, weight, k, is_complete) == margin
    is_upper_bound = _is_bounded_by(other_repair, weight, k, is_complete, margin, prefix_length)
    return is_attained and (is_upper_bound or not is_selection(tree, other_repair))


def _is_bounded_by(
    other_repair: list[bool], weight: list[int], k: int, is_complete: bool, margin: int, prefix_length: int
) -> bool:
    """Return whether the margin of `other_repair` is at most `margin`.

    If `prefix_length` is not 0, it must also select `k` of the first `prefix_length` leaves.
    """
    return compute_margin(other_repair, weight, k, is_complete) <= margin and (
        prefix_length == 0 or count_selected(other_repair, prefix_length) >= k
    )


@require(
    lambda votes, removed, flipped: all(
        removed[y] >= 0 and 0 <= flipped[y] <= votes[y] - removed[y] for y in range(3)
    )
)
@require(
    lambda votes, removable, removed: all(removed[y] <= removable[y] <= votes[y] <= 2**31 for y in range(3))
)
@require(
    lambda flipped, gained, max_flips: min(gained) >= 0 and sum(gained) == sum(flipped) <= max_flips <= 2**31
)
@ensure(lambda result: result)
def prove_budget_vote_complete(
    votes: tuple[int, int, int],
    removable: tuple[int, int, int],
    removed: tuple[int, int, int],
    flipped: tuple[int, int, int],
    gained: tuple[int, int, int],
    max_flips: int,
) -> bool:
    final_votes = [votes[y] - removed[y] - flipped[y] + gained[y] for y in range(3)]
    is_top_label = final_votes[0] == max(final_votes) >= 1
    vote_counts = [votes[y] for y in range(3)]
    return (
        _is_top_label_feasible(
            0, vote_counts, [removable[y] for y in range(3)], vote_counts, sum(removed), max_flips
        )
        or not is_top_label
    )


@require(lambda left, right, other_left, other_right: not other_left < left and not other_right < right)
@ensure(lambda left, right, other_left, other_right: not other_left + other_right < left + right)
def _prove_sum_monotone(left: float, right: float, other_left: float, other_right: float) -> None:
    """Prove that float addition is monotone in both operands."""


def _has_no_larger_weight(
    tree: RepairTree, leaf_weight: Floats, selected: Bools, other_repair: Bools
) -> bool:
    root = len(tree.left) - 1
    min_weight = sum_selected_weights(tree, leaf_weight, selected, root)
    return (
        not math.isnan(min_weight)
        and not sum_selected_weights(tree, leaf_weight, other_repair, root) < min_weight
    )


@require(
    lambda tree, other_repair: (
        is_repair_tree(tree) and len(other_repair) == len(tree.left) and is_selection(tree, other_repair)
    )
)
@require(
    lambda tree, leaf_weight, weight, selected: (
        len(tree.left) == len(leaf_weight) == len(weight) == len(selected)
        and all(math.isfinite(weight[v]) and weight[v] == leaf_weight[v] for v in range(len(weight)))
    )
)
@ensure(
    lambda tree, leaf_weight, weight, selected, other_repair: (
        any(math.isnan(weight[v]) for v in range(len(weight)))  # partial sums overflowed with opposite signs
        or _has_no_larger_weight(tree, leaf_weight, selected, other_repair)
    )
)
@unaliased
@modifies("weight", "selected")
def prove_min_selection_minimal(
    tree: RepairTree, leaf_weight: Floats, weight: Floats, selected: Bools, other_repair: Bools
) -> None:
    find_min_selection(tree, weight, selected)
    for node in range(len(weight)):
        invariant(lambda: all(not math.isnan(weight[v]) for v in range(node)))
        invariant(
            lambda: all(
                not selected[v] or sum_selected_weights(tree, leaf_weight, selected, v) == weight[v]
                for v in range(node)
            )
        )
        invariant(
            lambda: all(
                not sum_selected_weights(tree, leaf_weight, other_repair, v) < weight[v] for v in range(node)
            )
        )
        if math.isnan(weight[node]):
            return
        left, right = tree.left[node], tree.right[node]
        if left != NO_NODE:
            other_left = ghost(lambda: sum_selected_weights(tree, leaf_weight, other_repair, left))
            other_right = ghost(lambda: sum_selected_weights(tree, leaf_weight, other_repair, right))
            ghost(lambda: _prove_sum_monotone(weight[left], weight[right], other_left, other_right))


def _create_encoding_check(name: str) -> Callable[[], Result]:
    """Return a call of `check_<name>`. Its module loads pandas and the drivers, so it is imported lazily."""
    return lambda: getattr(import_module("provenn_proofs.theorems._dirty_encoding"), f"check_{name}")()


THEOREMS = [
    Theorem(
        "key_sweep",
        "Under a key, the sweep finds the maximum margin over all repairs, and a repair that attains it.",
        function=prove_key_margin_maximal,
        bound=MAX_ROWS,
    ),
    Theorem(
        "chain_margin",
        "On a chain's tree, dynamic programming finds the maximum margin, and a repair that attains it.",
        function=prove_chain_margin_maximal,
        bound=MAX_ROWS,
        sizes={"other_repair": 2 * MAX_ROWS - 1},
    ),
    Theorem(
        "budget_vote",
        "With three labels and up to 2**31 votes each, any of which may flip, no top label is missed.",
        function=prove_budget_vote_complete,
    ),
    Theorem(
        "key_sweep_contract",
        "The sweep satisfies its postconditions and frame condition, for any contents of its output arrays.",
        function=compute_key_margin,
        bound=2,
    ),
    Theorem(
        "chain_margin_contract",
        "The chain kernel satisfies its postconditions and frame condition, for any contents of its tables.",
        function=compute_chain_margin,
        bound=3,
    ),
    Theorem(
        "budget_vote_contract",
        "The budget vote writes to no argument and does not overflow, for up to 2**29 labels.",
        function=is_top_label_feasible,
    ),
    Theorem(
        "min_repair",
        "On a chain's tree, no repair has a lower float64 weight than the selected one, unless a sum is NaN.",
        function=prove_min_selection_minimal,
    ),
    Theorem(
        "repair_formula",
        "The models of the local repair formula are the repairs, projected on the neighborhood's rows.",
        check=_create_encoding_check("repair_formula"),
        verdict=Verdict.BOUNDED,
        bound=4,
    ),
    Theorem(
        "vote_formula",
        "The models of a label's goal are the votes of the worlds in which it leads or ties.",
        check=_create_encoding_check("vote_formula"),
        verdict=Verdict.BOUNDED,
        bound=3,
    ),
    Theorem(
        "matching_reduction",
        "The repairs of a bipartite graph's edges under A -> B and B -> A are its maximal matchings.",
        check=_create_encoding_check("matching_reduction"),
        verdict=Verdict.BOUNDED,
        bound=3,
    ),
]
