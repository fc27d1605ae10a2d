"""Ranks the rows to clean, without ground truth.

Sampled worlds substitute for the ground truth. In each, a query with a winner becomes certain once a required
set of dirty rows is cleaned: its neighbors, and the rows of another label that could precede its k-th
neighbor. Rows are then selected greedily, as in weighted set cover, by the fraction of such sets that they
cover per cleaned row.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn.dirty.model.conflicts import MISSING
from provenn.dirty.model.problem import Budget, Problem, find_top_labels
from provenn.dirty.search.leaves import find_neighborhood


class Ranking(NamedTuple):
    """The dirty rows that affect an uncertain query, in cleaning order, with per-row statistics."""

    rows: IntArray
    step: IntArray  # rows that conflict are cleaned in one step
    settles: FloatArray  # the expected number of queries that the row's step makes certain
    affects: IntArray  # the number of uncertain queries that depend on the step


class SampledWorlds:
    """`world_count` random worlds of `problem`.

    Uncertain cells are sampled from their column's distribution, and repairs are greedy in random row order.
    """

    def __init__(self, problem: Problem, budget: Budget, world_count: int, seed: int | None) -> None:
        self.problem, self.world_count, rng = problem, world_count, np.random.default_rng(seed)
        self._is_flippable = problem.flippable & bool(budget.flips)
        is_changeable = self._is_flippable | (problem.removable & bool(budget.removed))
        self._is_dirty = problem.has_uncertain_cell | problem.conflicts.conflict_mask | is_changeable
        conflicting_rows = np.flatnonzero(problem.conflicts.conflict_mask)
        self._repair_masks = np.array(
            [
                problem.conflicts.find_greedy_repair(rng.permutation(conflicting_rows))
                for _ in range(world_count)
            ]
        )
        self._cell_values = _sample_cell_values(problem, world_count, rng)
        self._label_scores = rng.random((world_count, problem.label_count))

    def find_required_sets(self, query: FloatArray) -> list[IntArray]:
        """Return, for each world with a winner, the dirty rows to clean for `query` to be certain."""
        rows, is_required, has_winner = self._find_required_rows(query)
        return [rows[mask] for mask in is_required[has_winner]]

    def find_causes(self, query: FloatArray) -> IntArray:
        """Return the dirty rows that `query` depends on in any world, nearest first."""
        rows, is_required, _ = self._find_required_rows(query)
        return np.asarray(rows[is_required.any(axis=0)])

    def _find_required_rows(self, query: FloatArray) -> tuple[IntArray, BoolArray, BoolArray]:
        problem, neighbor_count = self.problem, 4 * self.problem.k
        while True:
            neighborhood = find_neighborhood(problem, query, neighbor_count)
            rows = np.array(neighborhood.rows, np.int64)
            keys = np.where(self._repair_masks[:, rows], self._compute_keys(rows, query), np.inf)
            if neighborhood.is_complete or ((keys < neighborhood.cutoff[0]).sum(axis=1) >= problem.k).all():
                break
            neighbor_count *= 4
        min_keys = problem.cells.compute_keys(
            problem.cells.complete_rows(rows, query, np.zeros(len(rows), bool)), query
        )
        codes = problem.labels.code[rows]
        is_required, has_winner = np.zeros(keys.shape, bool), np.zeros(self.world_count, bool)
        for world, neighbors in enumerate(
            np.lexsort((np.broadcast_to(rows, keys.shape), keys))[:, : problem.k]
        ):
            neighbors = neighbors[keys[world, neighbors] < np.inf]
            top_labels = find_top_labels([self._get_label(world, code) for code in codes[neighbors]])
            kth_key = keys[world, neighbors[-1]] if len(neighbors) == problem.k else np.inf
            has_winner[world] = len(top_labels) == 1
            is_other_label = (codes != top_labels[0]) | self._is_flippable[rows] | (len(top_labels) > 1)
            is_required[world] = (min_keys <= kth_key) & is_other_label
            is_required[world, neighbors] = True
            if problem.cells.tie_epsilon and kth_key < np.inf:
                widened_keys = problem.cells.widen_keys(keys[world], query)
                is_candidate = keys[world] <= widened_keys[neighbors[-1]]
                if is_candidate.sum() > problem.k:
                    labels = np.array([self._get_label(world, code) for code in codes[is_candidate]])
                    has_winner[world] = _is_winner_under_all_ties(
                        top_labels[0], labels, widened_keys[is_candidate] >= kth_key, problem.k
                    )
                    is_required[world] |= is_candidate
        return rows, is_required & self._is_dirty[rows], has_winner

    def _compute_keys(self, rows: IntArray, query: FloatArray) -> FloatArray:
        cells = self.problem.cells
        values = np.tile(cells.values[rows], (self.world_count, 1, 1))
        is_uncertain = np.isnan(values[0])
        uncertain_cells = (cells.uncertain_offsets[rows, None] + np.cumsum(is_uncertain, axis=1) - 1)[
            is_uncertain
        ]
        values[:, is_uncertain] = self._cell_values[:, uncertain_cells]
        return cells.compute_keys(values.reshape(-1, len(query)), query).reshape(self.world_count, len(rows))

    def _get_label(self, world: int, code: int) -> int:
        return (
            code
            if code >= 0
            else int((self._label_scores[world] * self.problem.labels.sets[-1 - code]).argmax())
        )


def _is_winner_under_all_ties(top_label: int, labels: IntArray, is_tied: BoolArray, k: int) -> bool:
    """Return whether `top_label` wins for every choice of tied rows among the `k` neighbors."""
    label_count, free_count = labels.max() + 1, k - np.count_nonzero(~is_tied)
    fixed_votes, tied_votes = (
        np.bincount(labels[mask], minlength=label_count) for mask in (~is_tied, is_tied)
    )
    min_votes = fixed_votes[top_label] + max(0, free_count - (tied_votes.sum() - tied_votes[top_label]))
    max_votes = fixed_votes + np.minimum(tied_votes, free_count)
    return bool((np.delete(max_votes, top_label) < min_votes).all())


def _sample_cell_values(problem: Problem, world_count: int, rng: np.random.Generator) -> FloatArray:
    """Return sampled values of the uncertain cells, with shape (`world_count`, uncertain cell count).

    Each value is sampled from the cell's column, and clipped to a random option of the cell's domain.
    """
    cells = problem.cells
    columns = np.nonzero(np.isnan(cells.values))[1]
    shape = world_count, len(columns)
    option = rng.integers(cells.option_offsets[cells.domain], cells.option_offsets[cells.domain + 1], shape)
    samples = np.zeros(shape)
    for column in np.unique(columns):
        if len(recorded_values := cells.values[~np.isnan(cells.values[:, column]), column]):
            samples[:, columns == column] = rng.choice(
                recorded_values, (world_count, np.count_nonzero(columns == column))
            )
    return np.asarray(np.clip(samples, cells.low[option], cells.high[option]))


def rank_rows(worlds: SampledWorlds, required_sets: list[list[IntArray]]) -> Ranking:
    """Rank the dirty rows by greedy set cover.

    `required_sets[i]` lists the required row sets of uncertain query i.
    """
    unit = _assign_units(worlds.problem)
    cost = np.bincount(unit)
    query_indices = np.repeat(np.arange(len(required_sets)), list(map(len, required_sets)))
    requirements = _build_requirement_matrix(
        worlds.problem, [rows for query_sets in required_sets for rows in query_sets], unit
    )
    unit_requirements = requirements.T.tocsr()
    relevant_units = np.flatnonzero(np.diff(unit_requirements.indptr))
    requirements, unit_requirements, cost = (
        requirements[:, relevant_units],
        unit_requirements[relevant_units],
        cost[relevant_units],
    )
    remaining_cost = requirements @ cost
    score = unit_requirements @ (1 / np.maximum(remaining_cost, 1))
    step, settles, affects = (
        np.empty(len(relevant_units), np.int64),
        np.empty(len(relevant_units)),
        np.empty(len(relevant_units), np.int64),
    )
    for step_index in range(len(relevant_units)):
        best_unit = int(score.argmax())
        covered_sets = unit_requirements.indices[
            unit_requirements.indptr[best_unit] : unit_requirements.indptr[best_unit + 1]
        ]
        old_cost, new_cost = remaining_cost[covered_sets], remaining_cost[covered_sets] - cost[best_unit]
        remaining_cost[covered_sets] = new_cost
        for set_index, gain in zip(
            covered_sets[new_cost > 0], 1 / new_cost[new_cost > 0] - 1 / old_cost[new_cost > 0], strict=True
        ):
            score[
                requirements.indices[requirements.indptr[set_index] : requirements.indptr[set_index + 1]]
            ] += gain
        score[best_unit] = -np.inf
        step[best_unit], settles[best_unit], affects[best_unit] = (
            step_index,
            (new_cost == 0).sum() / worlds.world_count,
            len(set(query_indices[covered_sets])),
        )
    rows = np.flatnonzero(np.isin(unit, relevant_units))
    rows = rows[np.argsort(step[np.searchsorted(relevant_units, unit[rows])], kind="stable")]
    unit_indices = np.searchsorted(relevant_units, unit[rows])
    return Ranking(rows, step[unit_indices], settles[unit_indices], affects[unit_indices])


def _assign_units(problem: Problem) -> IntArray:
    """Return each row's cleaning unit id. Rows under the same choice node of a chain have the same id."""
    unit, conflicts = np.arange(problem.row_count), problem.conflicts
    for ids, option_counts in zip(*conflicts.layers, strict=True):
        rows = np.flatnonzero((option_counts > 1) & ~conflicts.non_chain_mask)
        representatives = np.zeros(problem.row_count, np.int64)
        representatives[ids[rows]] = rows
        unit[rows] = representatives[ids[rows]]
    return unit


def _build_requirement_matrix(problem: Problem, required_sets: list[IntArray], unit: IntArray) -> csr_array:
    """Return the sparse incidence matrix of `required_sets` (rows) and the ids in `unit` (columns).

    A set that contains a non-chain row also requires all non-chain rows of that row's blocks.
    """
    starts = np.cumsum([0, *map(len, required_sets)])
    rows = np.concatenate([np.arange(0), *required_sets])
    direct_requirements = csr_array(
        (np.ones(len(rows)), rows, starts), shape=(len(required_sets), problem.row_count)
    )
    requirements = direct_requirements
    for rule in problem.conflicts.rules if problem.conflicts.non_chain_mask.any() else ():
        non_chain_rows = np.flatnonzero((rule.block != MISSING) & problem.conflicts.non_chain_mask)
        blocks = csr_array(
            (np.ones(len(non_chain_rows)), (non_chain_rows, rule.block[non_chain_rows])),
            shape=(problem.row_count, len(rule.starts)),
        )
        requirements = requirements + direct_requirements @ blocks @ blocks.T
    members = csr_array((np.ones(len(unit)), (np.arange(len(unit)), unit)), shape=(len(unit), unit.max() + 1))
    return (requirements @ members > 0).astype(np.int64)
