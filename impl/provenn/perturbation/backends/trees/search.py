"""Margin queries, which test whether one class score can exceed another in a box, and their search."""

import math
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from provenn._core.arrays import FloatArray, Int32Array, IntArray
from provenn.compiler import compile_lazily
from provenn.kernels.intervals.decision_trees import bound_leaf_values, descend_tree, restrict_forest
from provenn.perturbation.backends.trees.branching import (
    NEAR_TIE,
    PAUSED,
    SHRINK_FACTOR,
    VIOLATED,
    Entries,
    ForestStack,
    SearchState,
    SplitStatistics,
    Trail,
    advance_search,
    backtrack_search,
    slice_forest,
)
from provenn.perturbation.backends.trees.ensemble import Ensemble, Leaves
from provenn_spec import FloatRows, Floats, Int32s
from provenn_spec.trees import LEAF, Forest, Splits

# Fuel is counted in forest entries. A million take tens of milliseconds.
_FUEL_PER_CALL = 4_000_000
_FUEL_PER_SLICE = 200_000
_INITIAL_STEP_COUNT = 50
_GRID_SCALE = 2.0**20  # sums of probabilities that are multiples of 1 / _GRID_SCALE are exact


class Boxes(NamedTuple):
    """The box of each row, and its witness: the sub-box that the search last reported."""

    lower: FloatArray
    upper: FloatArray
    witness_lower: FloatArray
    witness_upper: FloatArray


def create_boxes(lower: FloatArray, upper: FloatArray) -> Boxes:
    return Boxes(*(np.array(corner, dtype=np.float64, order="C") for corner in (lower, upper, lower, upper)))


class MarginQueries(NamedTuple):
    """Queries sorted by `row`. A margin is the leaf sum of `target_class` minus that of `predicted_class`."""

    row: IntArray
    target_class: IntArray
    predicted_class: IntArray
    prune_margin: FloatArray  # a box whose margins are all smaller is pruned
    accept_margin: FloatArray  # this margin is a violation; one between the two is a near tie
    outcome: IntArray
    upper_bound: FloatArray  # on every margin in the box
    # If positive, the margin is maximized: each violation raises both thresholds to this much above it.
    min_improvement: float
    is_first_argmax: bool


def create_queries(
    row: ArrayLike,
    target_class: ArrayLike,
    predicted_class: ArrayLike,
    prune_margin: ArrayLike,
    accept_margin: ArrayLike,
    min_improvement: float = 0.0,
    is_first_argmax: bool = False,
) -> MarginQueries:
    """Broadcast the array arguments against each other, and return one query per element."""
    arrays = np.broadcast_arrays(row, target_class, predicted_class, prune_margin, accept_margin)
    rows, target_classes, predicted_classes, prune_margins, accept_margins = (
        array.flatten() for array in arrays
    )
    return MarginQueries(
        rows.astype(np.int64),
        target_classes.astype(np.int64),
        predicted_classes.astype(np.int64),
        prune_margins,
        accept_margins,
        np.full(len(rows), PAUSED, dtype=np.int64),
        np.full(len(rows), np.inf),
        min_improvement,
        is_first_argmax,
    )


class Search:
    """The state of one resumable search, and the index of its current query."""

    def __init__(
        self, ensemble: Ensemble, boxes: Boxes, queries: MarginQueries, is_exhaustive: bool = True
    ) -> None:
        self.is_exhaustive = is_exhaustive
        self._arguments = (
            _create_state(ensemble),
            ensemble.leaves,
            boxes,
            queries,
            np.array([-1]),
            is_exhaustive,
        )
        self._query_count = len(queries.row)

    def run_initial_pass(self) -> None:
        """Run a few search steps on every query. Most queries are decided in this pass."""
        query = 0
        while query < self._query_count:
            query = _solve_queries(*self._arguments, query, self._query_count, 0, _INITIAL_STEP_COUNT)

    def resume_query(self, query: int) -> None:
        """Search on `query` for a few milliseconds, from the state of the previous call for it."""
        _solve_queries(*self._arguments, query, query + 1, _FUEL_PER_SLICE, 0)


def compute_scores(ensemble: Ensemble, points: FloatArray) -> FloatArray:
    scores = np.tile(ensemble.base, (len(points), 1))
    chunk_size = 1 + _FUEL_PER_CALL // len(ensemble.roots)
    for start in range(0, len(points), chunk_size):
        chunk = np.array(points[start : start + chunk_size], dtype=np.float64, order="C")
        model = ensemble.splits, ensemble.forest, ensemble.roots, ensemble.leaves
        _add_scores(*model, chunk, scores[start : start + chunk_size])
    return scores


def _allocate_integers(*shape: int) -> Int32Array:
    return np.empty(shape, dtype=np.int32)


def _create_state(ensemble: Ensemble) -> SearchState:
    node_count, tree_count = len(ensemble.forest.node), len(ensemble.roots)
    split_count, feature_count = len(ensemble.unique_splits.feature), ensemble.feature_count
    # A geometric series of cached forests, plus the forest being written.
    stack_capacity = math.ceil(node_count / (1 - SHRINK_FACTOR)) + node_count
    max_trail_length = split_count + 2  # each step decides one split
    lower, upper, witness_lower, witness_upper = (cast(Floats, np.empty(feature_count)) for _ in range(4))
    return SearchState(
        splits=ensemble.splits,
        model=ensemble.forest,
        roots=ensemble.roots,
        unique_splits=ensemble.unique_splits,
        stack=ForestStack(*(_allocate_integers(stack_capacity) for _ in range(3))),
        restricted_roots=cast(Int32s, np.arange(tree_count, dtype=np.int32)),
        active_roots=cast(Int32s, _allocate_integers(tree_count)),
        active_count=_allocate_integers(1),
        leaf_margins=cast(Floats, np.zeros(node_count)),
        lower=lower,
        upper=upper,
        witness_lower=witness_lower,
        witness_upper=witness_upper,
        trail=Trail._make(
            [_allocate_integers(1), *_allocate_integers(5, max_trail_length), np.empty(max_trail_length)]
        ),
        entries=Entries._make([_allocate_integers(node_count), *np.empty((4, node_count))]),
        statistics=SplitStatistics(
            np.zeros((split_count, 2)),
            np.zeros((split_count, 2)),
            np.full(feature_count, split_count),
            np.full(feature_count, -1),
        ),
    )


@compile_lazily
def _add_scores(
    splits: Splits, forest: Forest, roots: Int32Array, leaves: Leaves, points: FloatRows, scores: FloatArray
) -> None:
    for root in roots:
        for row in range(len(points)):
            leaf = descend_tree(splits, forest, points[row], points[row], root)
            for column in range(leaves.values.shape[1]):
                scores[row][leaves.output[leaf] + column] += leaves.values[leaf][column]


@compile_lazily
def _solve_queries(
    state: SearchState,
    leaves: Leaves,
    boxes: Boxes,
    queries: MarginQueries,
    current_query: IntArray,
    is_exhaustive: bool,
    start: int,
    stop: int,
    fuel: int,
    step_count: int,
) -> int:
    """Run the queries in [`start`, `stop`), and return the index of the first query that was not run.

    Each query gets `fuel`, plus the fuel for `step_count` initial steps.
    """
    used_fuel = 0
    for query in range(start, stop):
        row = queries.row[query]
        if used_fuel > _FUEL_PER_CALL:
            return query
        has_same_row = (
            step_count > 0 and queries.min_improvement == 0 and query > 0 and queries.row[query - 1] == row
        )
        if has_same_row and queries.outcome[query - 1] == VIOLATED:
            queries.outcome[query] = VIOLATED  # the row already has a counterexample
            continue
        if current_query[0] != query:
            current_query[0] = query
            _initialize_query(state, leaves, boxes, queries, query)
            used_fuel += len(state.roots) + state.trail.entry_count[0]
        remaining_fuel = fuel + min(
            step_count * (state.trail.entry_count[0] + len(state.lower)), _FUEL_PER_CALL
        )
        used_fuel += remaining_fuel
        while True:
            outcome, margin, remaining_fuel = advance_search(
                state,
                queries.prune_margin[query],
                queries.accept_margin[query],
                is_exhaustive,
                remaining_fuel,
            )
            if outcome != VIOLATED or queries.min_improvement == 0:
                break
            queries.prune_margin[query] = queries.accept_margin[query] = margin + queries.min_improvement
        used_fuel -= remaining_fuel
        queries.outcome[query] = outcome
        if outcome in (VIOLATED, NEAR_TIE):
            for feature in range(len(state.lower)):
                boxes.witness_lower[row][feature] = state.witness_lower[feature]
                boxes.witness_upper[row][feature] = state.witness_upper[feature]
        if outcome == NEAR_TIE:
            backtrack_search(state)
    return stop


def _initialize_query(
    state: SearchState, leaves: Leaves, boxes: Boxes, queries: MarginQueries, query: int
) -> None:
    """Initialize `state` for `query`, with the trees that affect its margin, restricted to its box."""
    row, target_class, predicted_class = (
        queries.row[query],
        queries.target_class[query],
        queries.predicted_class[query],
    )
    for feature in range(len(state.lower)):
        state.lower[feature], state.upper[feature] = boxes.lower[row][feature], boxes.upper[row][feature]
    tree_count, active_roots = 0, state.active_roots
    for root in state.roots:
        if leaves.values.shape[1] > 1 or leaves.output[root] in (target_class, predicted_class):
            active_roots[tree_count] = root
            tree_count += 1
    restricted_forest, entries = slice_forest(state.stack, 0, len(state.model.node)), state.entries
    entry_count = restrict_forest(
        state.splits,
        state.model,
        active_roots[:tree_count],
        state.lower,
        state.upper,
        restricted_forest,
        entries.origin,
    )
    state.active_count[0], state.trail.length[0], state.trail.start[0], state.trail.entry_count[0] = (
        tree_count,
        0,
        0,
        entry_count,
    )
    is_exact = queries.is_first_argmax
    for entry in range(entry_count):
        if restricted_forest.left[entry] == LEAF:
            leaf = restricted_forest.node[entry]
            target_value, predicted_value = (
                _get_leaf_value(leaves, leaf, target_class),
                _get_leaf_value(leaves, leaf, predicted_class),
            )
            state.leaf_margins[leaf] = target_value - predicted_value
            is_exact = is_exact and _is_on_grid(target_value) and _is_on_grid(predicted_value)
    if is_exact:  # ties, which are common in a vote, then need no replay
        queries.prune_margin[query] = queries.accept_margin[query] = (
            -0.5 if target_class < predicted_class else 0.5
        ) / _GRID_SCALE
    if queries.min_improvement > 0:
        bound_leaf_values(
            restricted_forest, entry_count, state.leaf_margins, entries.min_values, entries.max_values
        )
        queries.upper_bound[query] = 0.0
        for tree in range(tree_count):
            queries.upper_bound[query] += entries.max_values[tree]


def _get_leaf_value(leaves: Leaves, leaf: int, class_index: int) -> float:
    column = class_index - leaves.output[leaf]
    return float(leaves.values[leaf][column]) if 0 <= column < leaves.values.shape[1] else 0.0


def _is_on_grid(probability: float) -> bool:
    return probability * _GRID_SCALE == math.floor(probability * _GRID_SCALE)
