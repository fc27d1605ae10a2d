"""Compiled branch and bound for an input in a box whose k nearest neighbors vote for another class.

Each step assigns one point inside or outside the k nearest. A branch is pruned when no other class can win
the vote, or when its order of points is infeasible. All state is in arrays, so the search is resumable.
"""

import math
from typing import NamedTuple

from provenn._core.arrays import FloatArray, IndexArray, IntArray
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.perturbation.backends.knn.geometry import (
    ELIMINATED,
    FREE,
    INSIDE,
    NO_FACE,
    OUTSIDE,
    BranchConstraints,
    compute_query_key,
    find_next_face,
    is_always_nearer,
    solve_relaxation,
)
from provenn.perturbation.backends.knn.simplex import LinearProgram
from provenn_spec import Floats, Ints

EXHAUSTED, CANDIDATE, TIED, PAUSED = range(4)
MAX_BOX_SPLITS = 2**14
_SIDE, _LOWER, _UPPER, _FACE = range(4)  # the kinds of trail entry


class Vote(NamedTuple):
    labels: IndexArray
    predicted_class: int
    keys: FloatArray  # of each point, at the query
    neighbor_keys: Floats  # of the k nearest points
    neighbors: Ints
    inside_counts: IntArray  # per class
    free_counts: IntArray


class Trail(NamedTuple):
    """The stack of assumptions, oldest first. `length[0]` is its size, or -1 when the search is exhausted."""

    length: IntArray
    kind: IntArray
    operand: IntArray  # a point or a column
    has_alternative: IntArray  # the other branch is unexplored
    previous_bound: FloatArray


class SearchState(NamedTuple):
    constraints: BranchConstraints
    vote: Vote
    trail: Trail
    program: LinearProgram
    distance_order: IndexArray  # the points, by distance from the center of the box
    attack_points: IndexArray  # points of other classes, whose projections onto the box are tried first
    presolve_step: IntArray  # `presolve_step[0]` counts the attack points, then the dominance tests


def advance_search(state: SearchState, fuel: int) -> int:
    """Run the search in `state` for about `fuel` coordinate operations, and return the outcome.

    After CANDIDATE or TIED, `state.constraints.query` is the input to replay.

    TIED abandons a branch in which rounding or the model's tie-breaking determines the vote.
    """
    constraints, point_count, column_count = (
        state.constraints,
        len(state.constraints.side),
        len(state.constraints.lower),
    )
    while state.trail.length[0] >= 0:
        if fuel <= 0:
            return PAUSED
        presolve_index = state.presolve_step[0] - len(state.attack_points)
        if 0 <= presolve_index < point_count:
            state.presolve_step[0] += 1
            fuel -= _eliminate_dominated_point(state, state.distance_order[presolve_index]) * column_count
            continue
        fuel -= 3 * point_count * column_count
        if presolve_index < 0:
            for column in range(column_count):
                coordinate = constraints.points[column][state.attack_points[state.presolve_step[0]]]
                constraints.query[column] = min(
                    max(coordinate, constraints.lower[column]), constraints.upper[column]
                )
            state.presolve_step[0] += 1
        else:
            is_feasible, operation_count = (
                solve_relaxation(constraints, state.program)
                if _has_adversarial_assignment(state)
                else (False, 0)
            )
            fuel -= operation_count
            if not is_feasible:
                _backtrack_search(state)
                continue
        is_violated = _is_violated_at_query(state)
        if presolve_index >= 0 and not _push_branch(state):
            _backtrack_search(state)
            return TIED
        if is_violated:
            return CANDIDATE
    return EXHAUSTED


def _eliminate_dominated_point(state: SearchState, point: int) -> int:
    """Eliminate `point` if k other points always precede it. Return the number of comparisons."""
    k, predecessor_count = len(state.vote.neighbors), 0
    for rank in range(min(len(state.distance_order), 2 * k + 8)):
        predecessor_count += is_always_nearer(state.constraints, state.distance_order[rank], point)
        if predecessor_count == k:
            state.constraints.side[point] = ELIMINATED
            break
    return rank + 1


def _reset_counts(vote: Vote) -> None:
    for label in range(len(vote.inside_counts)):
        vote.inside_counts[label] = vote.free_counts[label] = 0


def _has_adversarial_assignment(state: SearchState) -> bool:
    vote, side = state.vote, state.constraints.side
    _reset_counts(vote)
    unassigned_count, free_count = len(vote.neighbors), 0
    for point in range(len(side)):
        vote.inside_counts[vote.labels[point]] += side[point] == INSIDE
        vote.free_counts[vote.labels[point]] += side[point] == FREE
        unassigned_count, free_count = (
            unassigned_count - (side[point] == INSIDE),
            free_count + (side[point] == FREE),
        )
    return 0 <= unassigned_count <= free_count and _has_winning_target_class(
        vote, unassigned_count, free_count
    )


def _has_winning_target_class(vote: Vote, unassigned_count: int, free_count: int) -> bool:
    """Return whether a class other than the predicted one can win with `unassigned_count` more neighbors.

    The target class gets the maximum number of those neighbors, and the predicted class the minimum.
    """
    for target_class in range(len(vote.inside_counts)):
        other_count = free_count - vote.free_counts[target_class] - vote.free_counts[vote.predicted_class]
        target_votes = vote.inside_counts[target_class] + min(
            unassigned_count, vote.free_counts[target_class]
        )
        predicted_votes = vote.inside_counts[vote.predicted_class] + max(
            unassigned_count - vote.free_counts[target_class] - other_count, 0
        )
        if target_class != vote.predicted_class and (
            target_votes > predicted_votes
            or (target_votes == predicted_votes and target_class < vote.predicted_class)
        ):
            return True
    return False


def _is_violated_at_query(state: SearchState) -> bool:
    constraints, vote, neighbor_count = state.constraints, state.vote, 0
    for rank in range(len(vote.neighbors)):
        vote.neighbor_keys[rank], vote.neighbors[rank] = math.inf, len(constraints.side)
    for point in range(len(constraints.side)):
        if constraints.side[point] != ELIMINATED:
            vote.keys[point] = compute_query_key(constraints, point)
            neighbor_count = insert_bounded(
                vote.neighbor_keys, vote.neighbors, neighbor_count, vote.keys[point], point
            )
    _reset_counts(vote)
    for point in vote.neighbors:
        vote.inside_counts[vote.labels[point]] += 1
    return _has_winning_target_class(vote, 0, 0)


def _push_branch(state: SearchState) -> bool:
    """Add one branching assumption. Return False if none remains."""
    constraints = state.constraints
    point, violating_point = (
        _select_branch_point(constraints, state.vote),
        _find_violating_point(constraints, state.vote.keys),
    )
    if violating_point >= 0 and constraints.p == math.inf:
        is_feasible = _assume_face(state, violating_point, NO_FACE)
    elif violating_point >= 0 and constraints.p == 1.0 and point < 0 and _split_box(state, violating_point):
        return True
    elif point >= 0:
        is_inside = state.vote.keys[point] <= state.vote.neighbor_keys[len(state.vote.neighbors) - 1]
        is_feasible = _assume_side(state, point, INSIDE if is_inside else OUTSIDE, True)
    else:
        return False
    if not is_feasible:
        _backtrack_search(state)
    return True


def _select_branch_point(constraints: BranchConstraints, vote: Vote) -> int:
    """Return the free point that most favors the predicted class: a near member or a far nonmember."""
    radius, best_point, max_score = vote.neighbor_keys[len(vote.neighbors) - 1], -1, -math.inf
    for point in range(len(constraints.side)):
        score = (radius - vote.keys[point]) * (1 if vote.labels[point] == vote.predicted_class else -1)
        if constraints.side[point] == FREE and score > max_score:
            best_point, max_score = point, score
    return best_point


def _find_violating_point(constraints: BranchConstraints, keys: FloatArray) -> int:
    """Return the OUTSIDE point with NO_FACE that minimizes `keys`.

    Return -1 if there is none, or if it is farther than every INSIDE point.
    """
    best_point, radius = -1, -math.inf
    for point in range(len(constraints.side)):
        if constraints.side[point] == INSIDE:
            radius = max(radius, keys[point])
        elif constraints.side[point] == OUTSIDE and constraints.face[point] == NO_FACE:
            best_point = point if best_point < 0 or keys[point] < keys[best_point] else best_point
    return best_point if best_point >= 0 and keys[best_point] <= radius + abs(constraints.slack) else -1


def _split_box(state: SearchState, point: int) -> bool:
    """Split the box in the column where the linear form of `point` most exceeds its Manhattan key.

    Return False if there is no such column, or if the trail has reached MAX_BOX_SPLITS.
    """
    constraints, best_column, max_gap = state.constraints, -1, 0.0
    for column in range(len(constraints.lower)):
        coordinate, query = constraints.points[column][point], constraints.query[column]
        relaxation_gap = (min(coordinate, query) - constraints.lower[column]) * (
            constraints.upper[column] - max(coordinate, query)
        )
        if constraints.lower[column] < coordinate < constraints.upper[column]:
            relaxation_gap /= constraints.upper[column] - constraints.lower[column]
            if relaxation_gap > max_gap:
                best_column, max_gap = column, relaxation_gap
    if best_column < 0 or state.trail.length[0] >= MAX_BOX_SPLITS:
        return False
    coordinate = constraints.points[best_column][point]
    _assume_bound(
        state,
        _LOWER if constraints.query[best_column] > coordinate else _UPPER,
        best_column,
        coordinate,
        True,
    )
    return True


def _push_trail(trail: Trail, kind: int, operand: int, has_alternative: bool) -> None:
    step = trail.length[0]
    trail.kind[step], trail.operand[step], trail.has_alternative[step] = kind, operand, has_alternative
    trail.length[0] += 1


def _assume_side(state: SearchState, point: int, side: int, has_alternative: bool) -> bool:
    """Assign `point` to `side` and propagate. Return False on a conflict.

    A predecessor of an inside point is inside, and a successor of an outside point is outside.
    """
    constraints = state.constraints
    _push_trail(state.trail, _SIDE, point, has_alternative)
    constraints.side[point] = side
    for other_point in range(len(constraints.side)):
        first, second = (other_point, point) if side == INSIDE else (point, other_point)
        if constraints.side[other_point] not in (side, ELIMINATED) and is_always_nearer(
            constraints, first, second
        ):
            if constraints.side[other_point] != FREE:
                return False
            _push_trail(state.trail, _SIDE, other_point, False)
            constraints.side[other_point] = side
    return True


def _assume_bound(state: SearchState, kind: int, column: int, value: float, has_alternative: bool) -> None:
    bounds = state.constraints.lower if kind == _LOWER else state.constraints.upper
    state.trail.previous_bound[state.trail.length[0]], bounds[column] = bounds[column], value
    _push_trail(state.trail, kind, column, has_alternative)
    state.program.form_count[0] = 0


def _assume_face(state: SearchState, point: int, previous_face: int) -> bool:
    state.constraints.face[point] = find_next_face(state.constraints, point, previous_face)
    _push_trail(state.trail, _FACE, point, state.constraints.face[point] != NO_FACE)
    return bool(state.constraints.face[point] != NO_FACE)


def _backtrack_search(state: SearchState) -> None:
    """Abandon the current branch, and enter the next unexplored one if it exists."""
    constraints, trail = state.constraints, state.trail
    state.program.form_count[0] = 0
    while trail.length[0] > 0:
        trail.length[0] -= 1
        step = trail.length[0]
        kind, operand, has_alternative = trail.kind[step], trail.operand[step], trail.has_alternative[step]
        if kind == _SIDE:
            side, constraints.side[operand] = constraints.side[operand], FREE
            if has_alternative and _assume_side(state, operand, INSIDE + OUTSIDE - side, False):
                return
        elif kind == _FACE:
            face, constraints.face[operand] = constraints.face[operand], NO_FACE
            if has_alternative and _assume_face(state, operand, face):
                return
        else:
            bounds = constraints.lower if kind == _LOWER else constraints.upper
            value, bounds[operand] = bounds[operand], trail.previous_bound[step]
            if has_alternative:
                _assume_bound(state, _LOWER + _UPPER - kind, operand, value, False)
                return
    trail.length[0] = -1
