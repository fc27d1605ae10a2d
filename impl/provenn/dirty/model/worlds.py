"""Extends a scenario near one query to a complete possible world."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray, IntArray
from provenn.dirty.model.conflicts import MISSING, Rule
from provenn.dirty.model.problem import Problem, Scenario, find_top_labels


class World(NamedTuple):
    rows: IntArray  # in tie-breaking order
    values: FloatArray  # for every row of the table
    labels: IntArray


def build_world(problem: Problem, query: FloatArray, scenario: Scenario) -> World:
    """Return a world with the neighbors of `scenario`, unless conflicts depend on uncertain cells."""
    rows, neighbors = np.arange(problem.row_count), np.array(list(scenario.neighbor_labels), np.int64)
    is_other = np.ones(problem.row_count, bool)
    is_other[neighbors] = False
    values = problem.cells.complete_rows(rows, query, is_other)
    codes = problem.labels.code
    first_labels = np.append(problem.labels.sets.argmax(axis=1), 0)
    labels = np.where(codes >= 0, codes, first_labels[np.maximum(-1 - codes, 0)])
    labels[neighbors] = list(scenario.neighbor_labels.values())
    if scenario.repair_rows is None:
        priority_rows = _find_chain_repair(problem, query, values, neighbors)
    else:
        priority_rows = np.array(scenario.repair_rows, np.int64)
    columns = dict(zip(problem.columns, [*values.T, labels], strict=True))
    if problem.conflicts.has_value_dependent_conflicts:
        for rule in problem.conflicts.rules:
            if rule.uncertain_column is not None:
                _align_uncertain_cells(problem, rule, priority_rows, columns[rule.uncertain_column])
    repair_mask = problem.conflicts.find_greedy_repair(priority_rows, columns)
    repair_mask[list(scenario.removed)] = False
    labels[list(scenario.flipped)] = list(scenario.flipped.values())
    order = np.argsort(is_other, kind="stable") if problem.any_ties else rows
    return World(order[repair_mask[order]], values, labels)


def find_neighbors(problem: Problem, query: FloatArray, world: World) -> IntArray:
    """Return the k nearest rows of `world` to `query`, by brute force."""
    keys = problem.cells.compute_keys(world.values[world.rows], query)
    if len(keys) <= problem.k:
        return world.rows
    keys[problem.k :] = problem.cells.widen_keys(keys[problem.k :], query)  # the first k rows win ties
    candidates = np.flatnonzero(keys <= np.partition(keys, problem.k - 1)[problem.k - 1])
    return np.asarray(world.rows[candidates[np.argsort(keys[candidates], kind="stable")[: problem.k]]])


def find_world_top_labels(problem: Problem, query: FloatArray, world: World) -> list[int]:
    return find_top_labels(world.labels[find_neighbors(problem, query, world)])


def _find_chain_repair(
    problem: Problem, query: FloatArray, values: FloatArray, neighbors: IntArray
) -> IntArray:
    """Return the rows of a repair that contains `neighbors` and no other row that precedes one of them."""
    keys = problem.cells.compute_keys(values, query)
    key, row = (
        max(zip(keys[neighbors], neighbors, strict=True)) if len(neighbors) == problem.k else (math.inf, 0)
    )
    keys = problem.cells.widen_keys(keys, query)
    is_before = (keys < key) | ((keys == key) & (np.arange(len(keys)) < row) & (not problem.any_ties))
    weights = is_before.astype(np.float64)
    weights[neighbors] = -1.0
    return np.flatnonzero(problem.conflicts.find_min_repair(weights) & ~problem.conflicts.non_chain_mask)


def _align_uncertain_cells(problem: Problem, rule: Rule, repair_rows: IntArray, column: AnyArray) -> None:
    """Make the uncertain cells of `column` equal their block's value exactly in `repair_rows`.

    A cell is unchanged if its domain does not allow that.
    """
    name = rule.uncertain_column
    is_uncertain = problem.conflicts.codes[name] == MISSING
    block_values: dict[int, float] = {}
    for row in sorted(
        repair_rows[rule.block[repair_rows] != MISSING].tolist(), key=lambda row: is_uncertain[row]
    ):
        block_values.setdefault(rule.block[row], column[row])
    repair_row_set = set(repair_rows.tolist())
    for block, value in block_values.items():
        members = rule.get_block_rows(block)
        for row in members[is_uncertain[members]].tolist():
            options = _get_cell_options(problem, name, row)
            if row in repair_row_set and any(low <= value <= high for low, high in options):
                column[row] = value
            elif row not in repair_row_set and column[row] == value:
                column[row] = next((bound for option in options for bound in option if bound != value), value)


def _get_cell_options(problem: Problem, name: Hashable, row: int) -> list[tuple[float, float]]:
    if name == problem.columns[-1]:
        return [(label, label) for label in problem.labels.get_options(row)]
    return problem.cells.get_options(row, problem.columns.index(name))
