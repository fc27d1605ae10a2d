"""Finds candidate neighbors of a query, with k-d trees whose keys never exceed a row's minimum key.

A row with at most MAX_INDEXED_COMPLETIONS completions is indexed once per completion. Any other row with
uncertain cells is indexed by its non-missing columns only, in one tree per set of uncertain columns.
"""

from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray, IntArray
from provenn.dirty.model.cells import Cells
from provenn.neighbors.index import Index

MAX_INDEXED_COMPLETIONS = 32
MAX_TREE_COUNT = 32
MIN_INDEXED_ROWS = 48  # fewer rows are faster to scan
MAX_SEARCHED_NEIGHBORS = 20_000  # above this neighbor count, a scan is faster
ONE_HOT_WIDTH = 16  # categories that share a column count as equal, which only lowers a key


class Candidates(NamedTuple):
    """For each query, a superset of the rows whose (minimum key, row) is at most the cutoff."""

    rows: IntArray  # [query][slot], possibly with duplicates
    shared_rows: IntArray  # further rows, common to all queries
    cutoff_key: FloatArray  # [query]: infinite if no row is omitted
    cutoff_row: IntArray


class _PatternIndex:
    def __init__(self, cells: Cells, values: FloatArray, rows: IntArray, columns: IntArray) -> None:
        self.rows, self._cells, self._columns = rows, cells, columns
        self._category_counts = {
            column: int(values[:, column].max()) + 1 for column in columns if cells.is_category[column]
        }
        self._index = Index(self._embed_values(values))

    def find_nearest(self, queries: FloatArray, neighbor_count: int) -> tuple[FloatArray, IntArray]:
        keys, points = self._index.find_nearest_keys(
            self._embed_values(queries), neighbor_count, self._cells.p
        )
        return keys, self.rows[points]

    def _embed_values(self, values: FloatArray) -> FloatArray:
        scale = self._cells.scale
        if len(self._columns) == len(scale) and not self._category_counts:
            return values if (scale == 1).all() else values / scale
        blocks = []
        for column in self._columns:
            block = values[:, [column]]
            if category_count := self._category_counts.get(column):
                block = np.minimum(block, category_count) % ONE_HOT_WIDTH == np.arange(
                    min(category_count + 1, ONE_HOT_WIDTH)
                )
            blocks.append(block / scale[column])
        return np.hstack(blocks)


class RowIndex:
    def __init__(self, cells: Cells) -> None:
        self._row_count, column_count = cells.values.shape
        values, rows, projected_rows = _expand_completions(cells)
        groups = [(values, rows, np.arange(column_count))]
        if len(projected_rows):
            is_recorded = ~np.isnan(cells.values[projected_rows])
            packed_patterns = np.packbits(is_recorded, axis=1)
            pattern = np.unique(
                packed_patterns.view(f"V{packed_patterns.shape[1]}").ravel(), return_inverse=True
            )[1]
            for pattern_id in np.argsort(-np.bincount(pattern))[:MAX_TREE_COUNT]:
                members = projected_rows[pattern == pattern_id]
                groups.append(
                    (cells.values[members], members, np.flatnonzero(is_recorded[pattern == pattern_id][0]))
                )
        self._pattern_indexes = [
            _PatternIndex(cells, *group)
            for group in groups
            if len(group[1]) >= MIN_INDEXED_ROWS and len(group[2])
        ]
        is_scanned = np.ones(self._row_count, bool)
        for pattern_index in self._pattern_indexes:
            is_scanned[pattern_index.rows] = False
        self._scanned_rows = np.flatnonzero(is_scanned)

    def count_candidates(self, neighbor_count: int) -> int:
        """Return the number of candidates per query when each tree returns `neighbor_count` points."""
        candidate_counts = (
            neighbor_count if _is_searched(pattern_index, neighbor_count) else len(pattern_index.rows)
            for pattern_index in self._pattern_indexes
        )
        return len(self._scanned_rows) + sum(candidate_counts)

    def find_candidates(self, queries: FloatArray, neighbor_count: int) -> Candidates:
        """Return the `neighbor_count` nearest points of each tree, for each of `queries`."""
        row_blocks, shared_rows = [np.empty((len(queries), 0), np.int64)], [self._scanned_rows]
        key, row = np.full(len(queries), np.inf), np.full(len(queries), self._row_count)
        for pattern_index in self._pattern_indexes:
            if not _is_searched(pattern_index, neighbor_count):
                shared_rows.append(pattern_index.rows)
                continue
            keys, rows = pattern_index.find_nearest(queries, neighbor_count)
            row_blocks.append(rows)
            is_nearer = (keys[:, -1] < key) | ((keys[:, -1] == key) & (rows[:, -1] < row))
            key, row = np.where(is_nearer, keys[:, -1], key), np.where(is_nearer, rows[:, -1], row)
        return Candidates(np.hstack(row_blocks), np.concatenate(shared_rows), key, row)


def _is_searched(pattern_index: _PatternIndex, neighbor_count: int) -> bool:
    return neighbor_count < min(len(pattern_index.rows) // 2, MAX_SEARCHED_NEIGHBORS)


def _expand_completions(cells: Cells) -> tuple[FloatArray, IntArray, IntArray]:
    """Return (completed values, their row indices, indices of the unexpanded rows) for `cells`.

    A row is expanded if it has at most MAX_INDEXED_COMPLETIONS completions. Completions are in row order.
    """
    row_count = len(cells.values)
    if not len(cells.domain):
        return cells.values, np.arange(row_count), np.arange(0)
    cell_row, cell_column = np.nonzero(np.isnan(cells.values))
    is_finite = np.add.reduceat(cells.low != cells.high, cells.option_offsets[:-1]) == 0
    option_counts = np.diff(cells.option_offsets)[cells.domain]
    log_option_counts = np.where(is_finite[cells.domain], np.log(option_counts), np.inf)
    completion_counts = np.rint(
        np.exp(np.minimum(np.bincount(cell_row, log_option_counts, row_count), 10))
    ).astype(np.int64)
    copy_counts = np.where(completion_counts <= MAX_INDEXED_COMPLETIONS, completion_counts, 0)
    rows = np.repeat(np.arange(row_count), copy_counts)
    values = cells.values[rows]
    rank = np.arange(len(rows)) - (np.cumsum(copy_counts) - copy_counts)[rows]
    cell, points = cells.uncertain_offsets[rows], np.arange(len(rows))
    while len(points := points[cell[points] < cells.uncertain_offsets[rows[points] + 1]]):
        cell_indices = cell[points]
        rank[points], digit = np.divmod(rank[points], option_counts[cell_indices])
        values[points, cell_column[cell_indices]] = cells.low[
            cells.option_offsets[cells.domain[cell_indices]] + digit
        ]
        cell[points] += 1
    return values, rows, np.flatnonzero(copy_counts == 0)
