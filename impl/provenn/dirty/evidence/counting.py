"""Exact counts of the worlds that each label wins, and uniform samples of them.

Each node of the repair tree has a count table: the number of worlds under it for each multiset of votes
inside the threshold, removal count and flip count. A choice node adds tables, and any other node convolves
them. Every world is counted once, when the threshold passes its k-th neighbor.
"""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray
from provenn.dirty.deadline import GaveUp, TaskDeadline
from provenn.dirty.model.problem import Budget, Problem, find_top_labels
from provenn.dirty.model.worlds import World
from provenn.dirty.search.enumeration import build_repair_tree
from provenn.dirty.search.leaves import find_neighborhood
from provenn.errors import InputError
from provenn_spec.selections import NO_NODE

MAX_COMPLETIONS = 1_000_000  # of one row
MAX_STATES = 1_000_000  # in one count table
REMOVED = -1  # a sentinel label


class State(NamedTuple):
    votes: tuple[int, ...] = ()  # sorted labels
    removed: int = 0
    flips: int = 0


CountTable = dict[State, int]


class SweepEvent(NamedTuple):
    """The event in which the distance threshold reaches the completion `values` of the row of `leaf`."""

    leaf: int
    values: FloatArray
    inside_count: int  # the number of its completions that were already inside


class WorldCounter:
    """The repair tree of `problem` and its initial count tables, with no row inside the threshold."""

    def __init__(self, problem: Problem, budget: Budget, deadline: TaskDeadline) -> None:
        cells = problem.cells
        if np.add.reduceat(np.append(cells.low != cells.high, False), cells.option_offsets)[
            cells.domain
        ].any():
            raise InputError(
                "Cannot count worlds when the domain of an uncertain cell is an interval, which is "
                "infinite. Pass choices for the uncertain cells."
            )
        if problem.conflicts.has_value_dependent_conflicts:
            raise InputError(
                "Cannot count worlds when uncertain cells on the right side of fds may conflict."
            )
        self.problem, self.budget = problem, budget
        tree, rows = build_repair_tree(problem.conflicts, deadline)
        self.left, self.right, self.parent, self.is_choice = (np.asarray(array).tolist() for array in tree)
        self.rows = rows.tolist()
        self._leaves = np.argsort(rows, kind="stable")
        self._starts = np.searchsorted(rows[self._leaves], np.arange(problem.row_count + 1))
        self.base_tables = self._build_base_tables(deadline)

    def get_row_leaves(self, row: int) -> list[int]:
        return list(self._leaves[self._starts[row] : self._starts[row + 1]].tolist())

    def get_options(self, row: int) -> list[list[float]]:
        return [
            [low for low, _ in self.problem.cells.get_options(row, column)]
            for column in range(len(self.problem.cells.scale))
        ]

    def count_completions(self, row: int) -> int:
        cells = self.problem.cells
        domains = cells.domain[cells.uncertain_offsets[row] : cells.uncertain_offsets[row + 1]]
        return math.prod((cells.option_offsets[domains + 1] - cells.option_offsets[domains]).tolist())

    def list_completions(self, row: int) -> FloatArray:
        if self.count_completions(row) > MAX_COMPLETIONS:
            raise GaveUp(f"Counting aborted: row {row} has more than {MAX_COMPLETIONS:,} completions.")
        return np.array(list(product(*self.get_options(row))))

    def enumerate_outcomes(
        self, row: int, inside_count: int, outside_count: int
    ) -> Iterator[tuple[State, int, int]]:
        """Yield (vote state, label or REMOVED, world count) for each outcome of `row` in a repair.

        `inside_count` and `outside_count` are the numbers of its completions inside and outside the
        threshold.
        """
        problem, own_labels = self.problem, self.problem.labels.get_options(row)
        for label in (
            range(problem.label_count) if self.budget.flips and problem.flippable[row] else own_labels
        ):
            flips = int(label not in own_labels)
            if inside_count:
                yield State((label,), 0, flips), label, inside_count
            if outside_count:
                yield State((), 0, flips), label, outside_count
        if self.budget.removed and problem.removable[row]:
            yield State((), 1, 0), REMOVED, 1

    def join_states(self, left_state: State, right_state: State) -> State | None:
        removed, flips = left_state.removed + right_state.removed, left_state.flips + right_state.flips
        has_too_many_votes = len(left_state.votes) + len(right_state.votes) > self.problem.k
        if has_too_many_votes or removed > self.budget.removed or flips > self.budget.flips:
            return None
        return State(tuple(sorted(left_state.votes + right_state.votes)), removed, flips)

    def combine_tables(
        self, is_choice: bool, left_table: CountTable, right_table: CountTable, deadline: TaskDeadline
    ) -> CountTable:
        if is_choice:
            return _build_table([*left_table.items(), *right_table.items()])
        product_table: CountTable = {}
        for state, world_count in left_table.items():
            deadline.check_timeout()
            for right_state, right_count in right_table.items():
                if (joined_state := self.join_states(state, right_state)) is not None:
                    product_table[joined_state] = (
                        product_table.get(joined_state, 0) + world_count * right_count
                    )
            if len(product_table) > MAX_STATES:
                raise GaveUp(f"Counting aborted: there are more than {MAX_STATES:,} vote states.")
        return product_table

    def _build_base_tables(self, deadline: TaskDeadline) -> list[CountTable]:
        """Return the initial count table of each tree node. Equal tables are computed once and cached."""
        problem, table_cache = self.problem, {}
        base_tables: list[CountTable] = []
        row_classes = np.where(
            problem.has_uncertain_cell,
            4 + np.arange(problem.row_count),
            problem.removable + 2 * problem.flippable,
        )
        interned_tables: dict[frozenset[tuple[State, int]], CountTable] = {}
        for node, (left, right) in enumerate(zip(self.left, self.right, strict=True)):
            is_leaf = left == NO_NODE
            key = (
                row_classes[self.rows[node]]
                if is_leaf
                else (self.is_choice[node], id(base_tables[left]), id(base_tables[right]))
            )
            if key not in table_cache:
                deadline.check_timeout()
                if is_leaf:
                    outcomes = self.enumerate_outcomes(
                        self.rows[node], 0, self.count_completions(self.rows[node])
                    )
                    table = _build_table((state, world_count) for state, _, world_count in outcomes)
                else:
                    table = self.combine_tables(
                        self.is_choice[node], base_tables[left], base_tables[right], deadline
                    )
                table_cache[key] = interned_tables.setdefault(frozenset(table.items()), table)
            base_tables.append(table_cache[key])
        return base_tables


class Sweep:
    """The count tables of one query, updated as the distance threshold increases."""

    def __init__(self, counter: WorldCounter, query: FloatArray, deadline: TaskDeadline) -> None:
        self._counter, self._query, self._deadline = counter, query, deadline
        self._root = len(counter.left) - 1
        self._updated_tables: dict[int, CountTable] = {}
        self._inside_completions: dict[int, list[FloatArray]] = {}  # by leaf: its completions that are inside

    def count_worlds(self) -> Counter[int | None]:
        """Return the world count by winning label. The key None counts the worlds without a winner."""
        totals: Counter[int | None] = Counter()
        for _, table in self._iterate_final_tables():
            for state, world_count in table.items():
                totals[_get_winner(state)] += world_count
        return totals

    def sample_world(self, winner: int | None, rank: int, rng: random.Random) -> World:
        """Sample a world that `winner` wins, with the event and vote state of the world at index `rank`."""
        for last_event, table in self._iterate_final_tables():
            for state, world_count in table.items():
                if _get_winner(state) == winner and (rank := rank - world_count) < 0:
                    return self._sample_world(state, last_event, rng)
        raise AssertionError(f"rank must be less than the world count of winner={winner}")

    def _get_table(self, node: int) -> CountTable:
        return self._updated_tables.get(node, self._counter.base_tables[node])

    def _iterate_final_tables(self) -> Iterator[tuple[SweepEvent | None, CountTable]]:
        """Yield (event, count table) for the worlds whose k-th neighbor is the row of that event.

        The last item is (None, count table) for the worlds with fewer than k rows.
        """
        counter, k = self._counter, self._counter.problem.k
        for event in self._iterate_events():
            yield (
                event,
                {
                    state: world_count
                    for state, world_count in self._compute_path_tables(event)[self._root].items()
                    if len(state.votes) == k
                },
            )
            node, row = event.leaf, counter.rows[event.leaf]
            self._inside_completions.setdefault(node, []).append(event.values)
            outcomes = counter.enumerate_outcomes(
                row, event.inside_count + 1, counter.count_completions(row) - event.inside_count - 1
            )
            self._updated_tables[node] = _build_table(
                (state, world_count) for state, _, world_count in outcomes
            )
            while (node := counter.parent[node]) != NO_NODE:
                child_tables = self._get_table(counter.left[node]), self._get_table(counter.right[node])
                self._updated_tables[node] = counter.combine_tables(
                    counter.is_choice[node], *child_tables, self._deadline
                )
            if all(len(state.votes) == k for state in self._get_table(self._root)):
                return
        yield (
            None,
            {
                state: world_count
                for state, world_count in self._get_table(self._root).items()
                if len(state.votes) < k
            },
        )

    def _iterate_events(self) -> Iterator[SweepEvent]:
        counter, problem = self._counter, self._counter.problem
        neighbor_count, previous_cutoff = 4 * problem.k, (-math.inf, 0)
        while True:
            neighborhood, events = find_neighborhood(problem, self._query, neighbor_count), []
            for row in neighborhood.rows:
                self._deadline.check_timeout()
                values = counter.list_completions(row)
                keys = problem.cells.compute_keys(values, self._query).tolist()
                events += [
                    (key, row, completion)
                    for key, completion in zip(keys, values, strict=True)
                    if previous_cutoff < (key, row) <= neighborhood.cutoff
                ]
            for _, row, values in sorted(events, key=lambda event: event[:2]):
                for leaf in counter.get_row_leaves(row):
                    yield SweepEvent(leaf, values, len(self._inside_completions.get(leaf, ())))
            if neighborhood.is_complete:
                return
            neighbor_count, previous_cutoff = 4 * neighbor_count, max(previous_cutoff, neighborhood.cutoff)

    def _compute_path_tables(self, event: SweepEvent) -> dict[int, CountTable]:
        """Return, by node, the count tables on the path from `event.leaf` to the root.

        They count only the worlds in which the row of that leaf is a neighbor.
        """
        counter, node = self._counter, event.leaf
        path = {
            node: {
                state: world_count
                for state, _, world_count in counter.enumerate_outcomes(counter.rows[node], 1, 0)
                if state.votes
            }
        }
        while (parent := counter.parent[node]) != NO_NODE:
            sibling_table = (
                {}
                if counter.is_choice[parent]
                else self._get_table(counter.left[parent] + counter.right[parent] - node)
            )
            path[parent] = counter.combine_tables(
                counter.is_choice[parent], path[node], sibling_table, self._deadline
            )
            node = parent
        return path

    def _sample_world(self, state: State, last_event: SweepEvent | None, rng: random.Random) -> World:
        counter, problem = self._counter, self._counter.problem
        path = {} if last_event is None else self._compute_path_tables(last_event)
        values, labels = problem.cells.values.copy(), problem.labels.code.copy()
        repair_mask, stack = np.zeros(problem.row_count, bool), [(self._root, state)]
        is_complete = (~problem.has_uncertain_cell).tolist()
        while stack:
            node, state = stack.pop()
            children = counter.left[node], counter.right[node]
            if children[0] == NO_NODE:
                row = counter.rows[node]
                repair_mask[row] = not state.removed
                if repair_mask[row] and (state.flips or not is_complete[row]):
                    labels[row] = _sample_weighted_item(
                        rng,
                        [
                            (label, 1)
                            for row_state, label, _ in counter.enumerate_outcomes(row, 1, 1)
                            if row_state == state
                        ],
                    )
                    values[row] = (
                        last_event.values
                        if last_event and node == last_event.leaf
                        else self._sample_completion(node, state, rng)
                    )
                continue
            left_table, right_table = (
                path[child] if child in path else self._get_table(child) for child in children
            )
            if not counter.is_choice[node]:
                splits = [
                    ((left_state, right_state), left_table[left_state] * right_table[right_state])
                    for left_state in left_table
                    if (right_state := _subtract_state(state, left_state)) is not None
                    and right_state in right_table
                ]
                stack += zip(children, _sample_weighted_item(rng, splits), strict=True)
            elif node in path:
                stack.append((children[children[1] in path], state))
            else:
                stack.append(
                    (
                        _sample_weighted_item(
                            rng,
                            [
                                (children[0], left_table.get(state, 0)),
                                (children[1], right_table.get(state, 0)),
                            ],
                        ),
                        state,
                    )
                )
        return World(np.flatnonzero(repair_mask), values, labels)

    def _sample_completion(self, leaf: int, state: State, rng: random.Random) -> FloatArray | list[float]:
        inside_completions, row = self._inside_completions.get(leaf, []), self._counter.rows[leaf]
        if state.votes:
            return rng.choice(inside_completions)
        if not inside_completions:
            return [rng.choice(options) for options in self._counter.get_options(row)]
        inside_set = {tuple(values) for values in inside_completions}
        completions = self._counter.list_completions(row)
        return np.asarray(rng.choice([values for values in completions if tuple(values) not in inside_set]))


def _build_table(entries: Iterable[tuple[State, int]]) -> CountTable:
    table: CountTable = {}
    for state, world_count in entries:
        table[state] = table.get(state, 0) + world_count
    return table


def _subtract_state(state: State, substate: State) -> State | None:
    """Return `state` minus `substate`, or None if `state` does not contain it."""
    votes = list(state.votes)
    for label in substate.votes:
        if label not in votes:
            return None
        votes.remove(label)
    return State(tuple(votes), state.removed - substate.removed, state.flips - substate.flips)


def _get_winner(state: State) -> int | None:
    top_labels = find_top_labels(state.votes)
    return top_labels[0] if len(top_labels) == 1 else None


def _sample_weighted_item[T](rng: random.Random, weighted_items: list[tuple[T, int]]) -> T:
    """Sample from `weighted_items` in exact proportion to integer weights of any size."""
    rank = (
        rng.randrange(sum(world_count for _, world_count in weighted_items)) if len(weighted_items) > 1 else 0
    )
    return next(item for item, world_count in weighted_items if (rank := rank - world_count) < 0)
