"""Possible worlds of a dirty table, and certainty, defined by enumeration.

A world is built in four steps: complete the uncertain cells, repair, remove rows, flip labels.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import NamedTuple

Row = Mapping[Hashable, Hashable]  # None is a missing cell that stays missing
Dependency = tuple[Sequence[Hashable], Sequence[Hashable]]  # left side, right side


@dataclass(frozen=True)
class OrSet:
    """An uncertain cell whose value is one of `values`."""

    values: tuple[Hashable, ...]


class World(NamedTuple):
    rows: tuple[tuple[int, tuple[tuple[Hashable, Hashable], ...]], ...]  # row number and cells
    removed: tuple[int, ...]

    def to_table(self) -> list[Row]:
        return [dict(cells) for _, cells in self.rows]


def enumerate_subsets(items: Collection[int], max_size: int) -> Iterator[tuple[int, ...]]:
    for size in range(min(max_size, len(items)) + 1):
        yield from combinations(items, size)


def is_recorded(cell: object) -> bool:
    return cell is not None and not isinstance(cell, OrSet)


def find_conflicts(
    recorded: Sequence[Row], completion: Sequence[Row], fds: Iterable[Dependency], ignore_nulls: bool = False
) -> set[tuple[int, int]]:
    """Return the row pairs that violate `fds`: equal and non-missing on an lhs, but different on its rhs."""
    return {
        (s, t)
        for left, right in fds
        for s, t in permutations(range(len(recorded)), 2)
        if all(
            is_recorded(recorded[s][column]) and recorded[s][column] == recorded[t][column] for column in left
        )
        and any(
            completion[s][column] != completion[t][column]
            for column in right
            if not ignore_nulls or (is_recorded(recorded[s][column]) and is_recorded(recorded[t][column]))
        )
    }


def is_repair(repair_rows: Collection[int], row_count: int, pairs: Collection[tuple[int, int]]) -> bool:
    """Return whether `repair_rows` is a maximal set of rows that contains none of the conflicting `pairs`."""
    return all((t in repair_rows) != any((s, t) in pairs for s in repair_rows) for t in range(row_count))


def enumerate_repairs(row_count: int, pairs: Collection[tuple[int, int]]) -> list[tuple[int, ...]]:
    return [
        repair_rows
        for repair_rows in enumerate_subsets(range(row_count), row_count)
        if is_repair(repair_rows, row_count, pairs)
    ]


def enumerate_completions(table: Sequence[Row]) -> Iterator[Sequence[Row]]:
    def complete_row(row: Row) -> list[Row]:
        options = [cell.values if isinstance(cell, OrSet) else (cell,) for cell in row.values()]
        return [dict(zip(row, cells, strict=True)) for cells in product(*options)]

    return product(*map(complete_row, table))


def enumerate_worlds(
    table: Sequence[Row],
    label: Hashable,
    labels: Collection[Hashable],
    fds: Sequence[Dependency] = (),
    *,
    ignore_nulls: bool = False,
    removable: Collection[int] = (),
    max_removed: int = 0,
    flippable: Collection[int] = (),
    max_flips: int = 0,
) -> set[World]:
    worlds = set()
    for completion in enumerate_completions(table):
        for repair in enumerate_repairs(len(table), find_conflicts(table, completion, fds, ignore_nulls)):
            for removed in enumerate_subsets([t for t in repair if t in removable], max_removed):
                remaining_rows = [t for t in repair if t not in removed]
                for flipped in enumerate_subsets([t for t in remaining_rows if t in flippable], max_flips):
                    for new_labels in product(labels, repeat=len(flipped)):
                        flipped_rows = {
                            t: {**completion[t], label: y} for t, y in zip(flipped, new_labels, strict=True)
                        }
                        rows = tuple(
                            (t, tuple(flipped_rows.get(t, completion[t]).items())) for t in remaining_rows
                        )
                        worlds.add(World(rows, removed))
    return worlds


def enumerate_neighbor_sets(keys: Sequence[float], k: int, any_ties: bool) -> Iterator[Collection[int]]:
    """Yield the `k` smallest indices by (key, index), or if `any_ties` for every order of equal `keys`."""
    nearest = sorted(range(len(keys)), key=lambda t: (keys[t], t))[:k]
    if not any_ties:
        yield nearest
        return
    for neighbors in combinations(range(len(keys)), len(nearest)):
        if sorted(keys[t] for t in neighbors) == [keys[t] for t in nearest]:
            yield neighbors


def find_top_labels(votes: Iterable[Hashable]) -> frozenset[Hashable]:
    """Return the most frequent labels in `votes`. A winner exists only if there is exactly one."""
    vote_counts = Counter(votes)
    return frozenset(label for label in vote_counts if vote_counts[label] == max(vote_counts.values()))


def count_outcomes(
    worlds: Iterable[World], label: Hashable, key: Callable[[Row], float], k: int, any_ties: bool = False
) -> Counter[frozenset[Hashable]]:
    """Count how often each set of labels has the most votes in `worlds`."""
    return Counter(
        find_top_labels(table[t][label] for t in neighbors)
        for table in map(World.to_table, worlds)
        for neighbors in enumerate_neighbor_sets([key(row) for row in table], k, any_ties)
    )


def is_certain(top_label_sets: Collection[frozenset[Hashable]]) -> bool:
    """Return whether one label has strictly the most votes in every world of `top_label_sets`."""
    return len(top_label_sets) == 1 and all(len(labels) == 1 for labels in top_label_sets)
