"""Sorts a query's candidates into leaves: one at each row's minimum distance, and one at its maximum.

No other completion matters. Given a world's k-th neighbor, moving the rows before it to their minimum
distance and the rest to their maximum preserves the k neighbors. If equal distances may come in any order, a
row's far leaf follows every near leaf of the same key, up to rounding error.
"""

import math
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray, IntArray
from provenn.compiler import compile_lazily
from provenn.dirty.model.candidates import Candidates
from provenn.dirty.model.cells import Cells, compute_coordinate_error, compute_row_key, widen_key
from provenn.dirty.model.merge_sort import SortBuffers, allocate_sort_buffers, sort_items
from provenn.dirty.model.problem import Problem
from provenn.kernels.selection.comparison import is_before


class Leaves(NamedTuple):
    """The buffers for one query's leaves."""

    row: IntArray
    far_leaf: IntArray  # the index of the row's last leaf: this one, a later one, or an unlisted one
    item_row: IntArray  # the same before sorting
    item_far: IntArray
    item_leaf: IntArray
    sort_buffers: SortBuffers


class Neighborhood(NamedTuple):
    """The candidate rows of one query, nearest first, with the indices of their near and far leaves."""

    rows: list[int]
    near_leaves: list[int]
    far_leaves: list[int]  # `leaf_count` if the leaf exceeds the cutoff
    leaf_count: int
    is_complete: bool  # no leaf exceeds the cutoff
    cutoff: tuple[float, int]


def allocate_leaves(candidates: Candidates) -> Leaves:
    capacity = 2 * (candidates.rows.shape[1] + len(candidates.shared_rows))
    row, far_leaf, item_row, item_far, item_leaf = np.empty((5, capacity), np.int64)
    return Leaves(row, far_leaf, item_row, item_far, item_leaf, allocate_sort_buffers(capacity))


def find_neighborhood(problem: Problem, query: FloatArray, neighbor_count: int) -> Neighborhood:
    candidates = problem.index.find_candidates(query[None], neighbor_count)
    leaves = allocate_leaves(candidates)
    leaf_count = _gather_leaves(problem.cells, problem.any_ties, query, candidates, 0, leaves)
    rows = leaves.row[:leaf_count]
    near_leaves = np.sort(np.unique(rows, return_index=True)[1])
    cutoff = float(candidates.cutoff_key[0]), int(candidates.cutoff_row[0])
    far_leaves = np.minimum(leaves.far_leaf[near_leaves], leaf_count)
    return Neighborhood(
        rows[near_leaves].tolist(),
        near_leaves.tolist(),
        far_leaves.tolist(),
        leaf_count,
        cutoff[0] == math.inf,
        cutoff,
    )


def gather_leaves(
    cells: Cells, any_ties: bool, query: FloatArray, candidates: Candidates, query_index: int, leaves: Leaves
) -> int:
    """Fill `leaves` up to the cutoff of query `query_index`, and return the leaf count."""
    sort_buffers, sentinel = leaves.sort_buffers, len(leaves.row)
    cutoff_key, cutoff_row = candidates.cutoff_key[query_index], candidates.cutoff_row[query_index]
    slot_count, item_count = candidates.rows.shape[1], 0
    coordinate_error = compute_coordinate_error(cells, query)
    for slot in range(slot_count + len(candidates.shared_rows)):
        row = (
            candidates.rows[query_index][slot]
            if slot < slot_count
            else candidates.shared_rows[slot - slot_count]
        )
        min_key = compute_row_key(cells, row, query, False)
        if is_before(cutoff_key, cutoff_row, min_key, row):
            continue
        is_uncertain = cells.uncertain_offsets[row + 1] > cells.uncertain_offsets[row]
        max_key = widen_key(
            cells, compute_row_key(cells, row, query, True) if is_uncertain else min_key, coordinate_error
        )
        far_tie = row + len(cells.values) if any_ties else row
        sort_buffers.key[item_count], sort_buffers.tie[item_count], leaves.item_row[item_count] = (
            min_key,
            row,
            row,
        )
        if is_before(cutoff_key, cutoff_row, max_key, far_tie):
            leaves.item_far[item_count] = sentinel
        elif is_before(min_key, row, max_key, far_tie):
            leaves.item_far[item_count] = item_count + 1
            item_count += 1
            sort_buffers.key[item_count], sort_buffers.tie[item_count], leaves.item_row[item_count] = (
                max_key,
                far_tie,
                row,
            )
            leaves.item_far[item_count] = item_count
        else:
            leaves.item_far[item_count] = item_count
        item_count += 1
    sort_items(sort_buffers, item_count)
    leaf_count = 0
    for index in range(item_count):
        item = sort_buffers.order[index]
        # Adjacent leaves of one row are merged. That also removes duplicate candidates.
        if leaf_count == 0 or leaves.row[leaf_count - 1] != leaves.item_row[item]:
            leaves.row[leaf_count], leaves.far_leaf[leaf_count] = leaves.item_row[item], leaves.item_far[item]
            leaf_count += 1
        leaves.item_leaf[item] = leaf_count - 1
    for leaf in range(leaf_count):
        if leaves.far_leaf[leaf] != sentinel:
            leaves.far_leaf[leaf] = leaves.item_leaf[leaves.far_leaf[leaf]]
    return leaf_count


_gather_leaves = compile_lazily(gather_leaves)
