"""Feasibility of an order of training points over a box: by pairwise dominance, and by an LP relaxation."""

import math
from typing import NamedTuple

from provenn._core.arrays import FloatArray, IntArray
from provenn.kernels.distance.interval_keys import compute_max_axis_distance, compute_max_key, compute_min_key
from provenn.kernels.distance.minkowski import accumulate_key
from provenn.perturbation.backends.knn.simplex import (
    LinearProgram,
    compute_dual_bound,
    drop_inactive_forms,
    evaluate_form,
    solve_program,
)
from provenn_spec import FloatRows, Floats

FREE, INSIDE, OUTSIDE, ELIMINATED = range(4)  # INSIDE means among the k nearest
NO_FACE = -1
_MAX_RELAXATION_OPERATIONS = 200_000_000  # a relaxation cannot be interrupted


class BranchConstraints(NamedTuple):
    """The candidate neighbors, in row order, and the assumptions of the current branch."""

    points: FloatRows  # points[column][point]
    p: float
    scale: float  # the approximate magnitude of the keys
    slack: float  # exceeds the rounding error of a difference of two keys, in the model and here together
    has_row_tie_break: bool  # equal keys are ordered by row
    lower: Floats
    upper: Floats
    query: Floats  # an input in the box
    side: IntArray  # FREE, INSIDE, OUTSIDE or ELIMINATED
    # Chebyshev: the key is the axis distance in column `face // 2`. If `face` is even, the query is above.
    face: IntArray


def compute_query_key(constraints: BranchConstraints, point: int) -> float:
    return compute_min_key(
        constraints.points, constraints.points, point, constraints.query, constraints.query, constraints.p
    )


def is_always_nearer(constraints: BranchConstraints, first: int, second: int) -> bool:
    """Return whether point `first` precedes point `second` for every input in the box."""
    if constraints.p == math.inf:
        return _is_always_nearer_chebyshev(constraints, first, second)
    max_difference, has_tie_priority = 0.0, constraints.has_row_tie_break and first < second
    for column in range(len(constraints.lower)):
        # The difference of the two terms is monotone, so its maximum is at an endpoint.
        x, y = constraints.points[column][first], constraints.points[column][second]
        endpoint = constraints.lower[column] if x > y else constraints.upper[column]
        max_difference += accumulate_key(0.0, abs(x - endpoint), constraints.p) - accumulate_key(
            0.0, abs(y - endpoint), constraints.p
        )
        has_tie_priority &= _is_never_farther(x, y, endpoint)
    return max_difference < -constraints.slack or has_tie_priority


def _is_never_farther(x: float, y: float, endpoint: float) -> bool:
    """Return whether `x` is at most as far as `y` from every value of an interval.

    `endpoint` is the interval's bound in the direction from `x` to `y`. Rounding is monotone, so it preserves
    the result.
    """
    return x == y or ((endpoint >= y if x > y else endpoint <= y) and abs(x - endpoint) <= abs(y - endpoint))


def _is_always_nearer_chebyshev(constraints: BranchConstraints, first: int, second: int) -> bool:
    min_key = compute_min_key(
        constraints.points, constraints.points, second, constraints.lower, constraints.upper, constraints.p
    )
    for column in range(len(constraints.lower)):
        x, y = constraints.points[column][first], constraints.points[column][second]
        lower, upper = constraints.lower[column], constraints.upper[column]
        is_dominated = (
            _is_never_farther(x, y, lower if x > y else upper)
            or compute_max_axis_distance(x, lower, upper) <= min_key
        )
        if is_dominated and constraints.has_row_tie_break and first < second:
            continue
        lower, upper = lower - y, upper - y  # relative to `second`, to avoid cancellation
        for corner in (lower, upper, -min_key, min_key):
            offset = min(max(corner, lower), upper)
            if abs(x - y - offset) - max(abs(offset), min_key) >= -constraints.slack:
                return False
    return True


def find_next_face(constraints: BranchConstraints, point: int, previous_face: int) -> int:
    """Return the next face after `previous_face` that can attain the key of `point`, or NO_FACE."""
    min_key = compute_min_key(
        constraints.points, constraints.points, point, constraints.lower, constraints.upper, constraints.p
    )
    for face in range(previous_face + 1, 2 * len(constraints.lower)):
        column, sign = face // 2, 1 - 2 * (face % 2)
        coordinate, endpoint = (
            constraints.points[column][point],
            (constraints.upper if sign > 0 else constraints.lower)[column],
        )
        if sign * (endpoint - coordinate) >= min_key and not _has_tie_priority(constraints, point, column):
            return face
    return NO_FACE


def _has_tie_priority(constraints: BranchConstraints, point: int, column: int) -> bool:
    """Return whether `point`, if `column` determines its key, precedes an inside point by row order."""
    if constraints.has_row_tie_break:
        for later_point in range(point + 1, len(constraints.side)):
            if (
                constraints.side[later_point] == INSIDE
                and constraints.points[column][later_point] == constraints.points[column][point]
            ):
                return True
    return False


def _write_form(constraints: BranchConstraints, point: int, form: FloatArray) -> None:
    """Write a linear form on the unit cube into `form`, which bounds the key of `point`.

    It is a lower bound for an inside point, and an upper bound for an outside point. Euclidean forms are
    exact except for a quadratic term common to all. Other inner forms are exact at the query.
    """
    column_count, is_inside = len(constraints.lower), constraints.side[point] == INSIDE
    constant, face, max_distance = 0.0, constraints.face[point], -1.0
    for column in range(column_count):
        coordinate, width = (
            constraints.points[column][point],
            constraints.upper[column] - constraints.lower[column],
        )
        lower_offset, query_offset = (
            constraints.lower[column] - coordinate,
            constraints.query[column] - coordinate,
        )
        if constraints.p == 2.0:
            constant, slope = constant + lower_offset * lower_offset, 2 * lower_offset * width
        elif constraints.p == math.inf:
            slope = 0.0
            if is_inside and abs(query_offset) > max_distance:
                face, max_distance = 2 * column + (query_offset < 0), abs(query_offset)
        elif is_inside:
            sign = 1.0 if lower_offset >= 0 or query_offset > 0 else -1.0
            constant, slope = constant + sign * lower_offset, sign * width
        else:
            constant, slope = (
                constant + abs(lower_offset),
                abs(constraints.upper[column] - coordinate) - abs(lower_offset),
            )
        form[column] = slope / constraints.scale
    if constraints.p == math.inf and face == NO_FACE:
        constant = compute_max_key(
            constraints.points, point, constraints.lower, constraints.upper, constraints.p
        )
    elif constraints.p == math.inf:
        column, sign = face // 2, 1 - 2 * (face % 2)
        constant = sign * (constraints.lower[column] - constraints.points[column][point])
        form[column] = sign * (constraints.upper[column] - constraints.lower[column]) / constraints.scale
    form[column_count] = constant / constraints.scale


def _update_query(constraints: BranchConstraints, program: LinearProgram) -> None:
    for column in range(len(constraints.lower)):
        lower, upper, fraction = constraints.lower[column], constraints.upper[column], program.values[column]
        constraints.query[column] = upper if fraction == 1 else min(lower + fraction * (upper - lower), upper)


def solve_relaxation(constraints: BranchConstraints, program: LinearProgram) -> tuple[bool, int]:
    """Return whether the LP relaxation is feasible, and the operation count.

    Infeasible means that no input has every inside point at least as near as every outside point. Otherwise
    the query moves to a point that satisfies this for the linear forms, or minimizes the violation.
    """
    slack, capacity, operation_count, bound = (
        constraints.slack / constraints.scale,
        len(program.weights),
        0,
        -math.inf,
    )
    for point in range(len(constraints.side)):
        if constraints.face[point] != NO_FACE and _has_tie_priority(
            constraints, point, constraints.face[point] // 2
        ):
            return False, operation_count
    for _ in range(4 * capacity):
        _update_query(constraints, program)
        farthest_inside, nearest_outside, max_inside_value, min_outside_value = -1, -1, -math.inf, math.inf
        for point in range(len(constraints.side)):
            if constraints.side[point] in (INSIDE, OUTSIDE):
                _write_form(constraints, point, program.forms[capacity])
                value = evaluate_form(program, capacity)
                operation_count += 2 * len(constraints.lower)
                if constraints.side[point] == INSIDE and value > max_inside_value:
                    farthest_inside, max_inside_value = point, value
                if constraints.side[point] == OUTSIDE and value < min_outside_value:
                    nearest_outside, min_outside_value = point, value
        if (
            farthest_inside < 0
            or nearest_outside < 0
            or max_inside_value - min_outside_value < max(bound + abs(slack) / 4, -abs(slack))
        ):
            break
        if program.form_count[0] + 2 > capacity:
            drop_inactive_forms(program)
        if program.form_count[0] + 2 > capacity or operation_count > _MAX_RELAXATION_OPERATIONS:
            break
        for point in (farthest_inside, nearest_outside):
            _write_form(constraints, point, program.forms[program.form_count[0]])
            program.is_inner[program.form_count[0]] = point == farthest_inside
            program.point_index[program.form_count[0]] = point
            program.form_count[0] += 1
        operation_count += solve_program(program)
        bound = compute_dual_bound(program)
        if bound > slack or (
            constraints.p == 1.0 and _compute_manhattan_dual_bound(constraints, program) > constraints.slack
        ):
            return False, operation_count
    _update_query(constraints, program)
    return True, operation_count


def _compute_manhattan_dual_bound(constraints: BranchConstraints, program: LinearProgram) -> float:
    """Compute `compute_dual_bound` on the piecewise-linear Manhattan keys instead of their linear forms.

    The minimum of a column is at an endpoint or at a breakpoint.
    """
    bound, form_count = 0.0, program.form_count[0]
    for column in range(len(constraints.lower)):
        lower, upper, column_minimum = constraints.lower[column], constraints.upper[column], math.inf
        for breakpoint_index in range(-2, form_count):
            if breakpoint_index < 0:
                value = lower if breakpoint_index == -2 else upper
            else:
                value = constraints.points[column][program.point_index[breakpoint_index]]
            if breakpoint_index < 0 or (program.weights[breakpoint_index] > 0 and lower < value < upper):
                weighted_sum = 0.0
                for form in range(form_count):
                    weighted_sum += program.weights[form] * abs(
                        constraints.points[column][program.point_index[form]] - value
                    )
                column_minimum = min(column_minimum, weighted_sum)
        bound += column_minimum
    return bound
