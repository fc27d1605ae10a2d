"""Decides queries under removal and flip budgets, if their nearest rows have no other uncertainty.

With e removals, only the k + e nearest rows can be neighbors, so each e is tested on those rows.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn.compiler import compile_lazily
from provenn.dirty.model.candidates import Candidates
from provenn.dirty.model.cells import Cells
from provenn.dirty.model.problem import Budget, Problem, Scenario, find_top_labels
from provenn.dirty.search.chain_search import DECIDED, NEEDS_CANDIDATES, NEEDS_SOLVER
from provenn.dirty.search.leaves import Leaves, allocate_leaves, find_neighborhood, gather_leaves
from provenn.kernels.repairs.budget_vote import is_top_label_feasible

INFEASIBLE = -1


class BudgetTable(NamedTuple):
    cells: Cells
    label: IntArray
    conflict_mask: BoolArray
    removable: BoolArray
    flippable: BoolArray
    k: int
    any_ties: bool


def screen_budgets(
    problem: Problem, queries: FloatArray, budgets: IntArray, neighbor_count: int
) -> tuple[IntArray, IntArray]:
    """Return the search state of each of `queries`, and the minimum removal counts by query and label.

    A count is the minimum for that label to lead or tie, or INFEASIBLE. Label index `label_count` represents
    the empty world.
    """
    candidates = problem.index.find_candidates(queries, neighbor_count)
    row_arrays = problem.labels.code, problem.conflicts.conflict_mask, problem.removable, problem.flippable
    table = BudgetTable(problem.cells, *row_arrays, problem.k, problem.any_ties)
    state, min_removals = (
        np.empty(len(queries), np.int64),
        np.full((len(queries), problem.label_count + 1), INFEASIBLE),
    )
    label_counts = np.empty((3, problem.label_count), np.int64)
    _screen_batch(
        table, queries, budgets, candidates, allocate_leaves(candidates), label_counts, state, min_removals
    )
    return state, min_removals


def screen_batch(
    table: BudgetTable,
    queries: FloatArray,
    budgets: IntArray,
    candidates: Candidates,
    leaves: Leaves,
    label_counts: IntArray,
    state: IntArray,
    min_removals: IntArray,
) -> None:
    for query_index in range(len(queries)):
        leaf_count = gather_leaves(
            table.cells, table.any_ties, queries[query_index], candidates, query_index, leaves
        )
        is_complete = candidates.cutoff_key[query_index] == math.inf
        budget = Budget(budgets[query_index][0], budgets[query_index][1])
        state[query_index] = _try_windows(
            table, leaves, leaf_count, is_complete, budget, label_counts, min_removals[query_index]
        )


def _try_windows(
    table: BudgetTable,
    leaves: Leaves,
    leaf_count: int,
    is_complete: bool,
    budget: Budget,
    label_counts: IntArray,
    min_removals: IntArray,
) -> int:
    votes, removable, flippable = label_counts[0], label_counts[1], label_counts[2]
    label_count = len(votes)
    for label in range(label_count):
        votes[label], removable[label], flippable[label] = 0, 0, 0
    window_size, removable_count, flippable_count, feasible_count = 0, 0, 0, 0
    for removal_count in range(budget.removed + 1):
        while window_size < table.k + removal_count and not (is_complete and window_size == leaf_count):
            if window_size == leaf_count:
                return NEEDS_CANDIDATES
            row = leaves.row[window_size]
            label = table.label[row]
            if label < 0 or table.conflict_mask[row] or leaves.far_leaf[window_size] != window_size:
                return NEEDS_CANDIDATES if window_size == leaf_count - 1 and not is_complete else NEEDS_SOLVER
            votes[label] += 1
            removable[label] += table.removable[row]
            flippable[label] += table.flippable[row]
            window_size, removable_count, flippable_count = (
                window_size + 1,
                removable_count + table.removable[row],
                flippable_count + table.flippable[row],
            )
        if removal_count > removable_count:
            break
        if removal_count > 0 and budget.flips > 0 and 0 < flippable_count < window_size:
            return NEEDS_SOLVER
        if removal_count == window_size:
            min_removals[label_count] = removal_count
        for label in range(label_count):
            is_candidate = min_removals[label] == INFEASIBLE and votes[label] + budget.flips > 0
            if is_candidate and is_top_label_feasible(
                label, votes, removable, flippable, removal_count, budget.flips
            ):
                min_removals[label] = removal_count
                feasible_count += 1
        if feasible_count == label_count and label_count > 1:
            break
    return DECIDED


def build_budget_scenarios(
    problem: Problem, query: FloatArray, budget: Budget, min_removals: IntArray, neighbor_count: int
) -> list[Scenario]:
    """Return the unchanged scenario and, if `min_removals` allows, one where its top label loses or ties."""
    rows = find_neighborhood(problem, query, neighbor_count).rows
    row_labels = dict(zip(rows, problem.labels.code[rows].tolist(), strict=True))
    unchanged = Scenario({row: row_labels[row] for row in rows[: problem.k]}, repair_rows=())
    top_label = find_top_labels(unchanged.get_votes())[0]
    target_labels = [
        label for label in np.flatnonzero(min_removals != INFEASIBLE).tolist() if label != top_label
    ]
    if not target_labels:
        return [unchanged]
    target_label = min(target_labels, key=lambda label: min_removals[label])
    neighbor_labels = {row: row_labels[row] for row in rows[: problem.k + min_removals[target_label]]}
    removed_rows = _order_by_vote_count(neighbor_labels, problem.removable, target_label)[
        : min_removals[target_label]
    ]
    for row in removed_rows:
        del neighbor_labels[row]
    flipped_rows = [
        row
        for row in _order_by_vote_count(neighbor_labels, problem.flippable, target_label)
        if neighbor_labels[row] != target_label
    ]
    return [
        unchanged,
        Scenario(
            neighbor_labels,
            (),
            tuple(removed_rows),
            dict.fromkeys(flipped_rows[: budget.flips], target_label),
        ),
    ]


def _order_by_vote_count(
    neighbor_labels: dict[int, int], allowed_mask: BoolArray, target_label: int
) -> list[int]:
    """Return the rows of `neighbor_labels` in `allowed_mask`, by descending remaining votes of their label.

    Rows with `target_label` come last.
    """
    votes, priority = Counter(neighbor_labels.values()), {}
    for row, label in neighbor_labels.items():
        if allowed_mask[row]:
            priority[row] = 0 if label == target_label else votes[label]
            votes[label] -= 1
    return sorted(priority, key=lambda row: -priority[row])


_screen_batch = compile_lazily(screen_batch)
