"""The numeric form of a dirty table, which is the input of every search algorithm."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from provenn._core.arrays import BoolArray
from provenn.dirty.model.candidates import RowIndex
from provenn.dirty.model.cells import Cells, Labels
from provenn.dirty.model.conflicts import Conflicts


class Budget(NamedTuple):
    removed: int
    flips: int


@dataclass(frozen=True, eq=False)
class Problem:
    cells: Cells
    labels: Labels
    conflicts: Conflicts
    columns: tuple[Hashable, ...]  # the features, then the label
    removable: BoolArray
    flippable: BoolArray
    k: int  # at most the number of rows
    any_ties: bool

    @property
    def row_count(self) -> int:
        return len(self.labels.code)

    @property
    def label_count(self) -> int:
        return int(self.labels.sets.shape[1])

    @cached_property
    def index(self) -> RowIndex:
        return RowIndex(self.cells)

    @cached_property
    def has_uncertain_cell(self) -> BoolArray:
        return np.asarray((np.diff(self.cells.uncertain_offsets) > 0) | (self.labels.code < 0))


@dataclass(frozen=True)
class Scenario:
    """A partial world: the neighbors of one query. `worlds.build_world` extends it to a complete world."""

    neighbor_labels: dict[int, int]  # the nearest rows, each with its label before any flip
    repair_rows: tuple[int, ...] | None = None  # repair rows that fix the neighborhood, if known
    removed: tuple[int, ...] = ()
    flipped: dict[int, int] = field(default_factory=dict)

    def get_votes(self) -> list[int]:
        return list((self.neighbor_labels | self.flipped).values())


def find_top_labels(votes: ArrayLike) -> list[int]:
    """Return the most frequent labels of `votes`, in ascending order."""
    vote_counts = np.bincount(np.asarray(votes, np.int64))
    return np.flatnonzero(vote_counts == vote_counts.max(initial=1)).tolist()
