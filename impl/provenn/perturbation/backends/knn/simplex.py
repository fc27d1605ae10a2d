"""A linear program on the unit cube: minimize the largest inner form minus the smallest outer form.

The simplex method is untrusted. `compute_dual_bound` derives a valid lower bound from any weights (weak
duality), so a poor pivot affects only the running time.
"""

import math
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import BoolArray, FloatArray, IntArray

_PIVOT_TOLERANCE = 1e-13  # forms are scaled to about 1


class LinearProgram(NamedTuple):
    form_count: IntArray  # `form_count[0]` forms are in use
    forms: FloatArray  # a coefficient for each variable, and then a constant
    is_inner: BoolArray
    point_index: IntArray  # the point that each form belongs to
    # The dual solution. The inner weights sum to 1 and the outer weights to -1, or all are 0.
    weights: FloatArray
    values: FloatArray  # the variables, and then the slack of each form
    tableau: FloatArray  # basic by nonbasic variables; the objective follows the last row in use
    basic: IntArray
    nonbasic: IntArray


def create_program(variable_count: int, form_capacity: int) -> LinearProgram:
    return LinearProgram(
        np.zeros(1, dtype=np.int64),
        np.empty((form_capacity + 1, variable_count + 1)),
        np.empty(form_capacity, dtype=np.bool_),
        np.empty(form_capacity, dtype=np.int64),
        np.empty(form_capacity),
        np.zeros(variable_count + form_capacity),
        np.empty((form_capacity + 1, variable_count + 2)),
        np.empty(form_capacity, dtype=np.int64),
        np.empty(variable_count + 2, dtype=np.int64),
    )


def evaluate_form(program: LinearProgram, form: int) -> float:
    variable_count = len(program.nonbasic) - 2
    value = program.forms[form][variable_count]
    for variable in range(variable_count):
        value += program.forms[form][variable] * program.values[variable]
    return float(value)


def compute_dual_bound(program: LinearProgram) -> float:
    """Return a lower bound on the objective: the minimum over the cube of the weighted sum of the forms."""
    variable_count, bound = len(program.nonbasic) - 2, 0.0
    for column in range(variable_count + 1):
        weighted_sum = 0.0
        for form in range(program.form_count[0]):
            weighted_sum += program.weights[form] * program.forms[form][column]
        bound += weighted_sum if column == variable_count else min(weighted_sum, 0.0)
    return bound


def solve_program(program: LinearProgram) -> int:
    """Run the simplex method from the point in `program.values`, and return the operation count.

    `program` must have at least one inner and one outer form.
    """
    variable_count, row_count = len(program.nonbasic) - 2, program.form_count[0] - 2
    tableau, values = program.tableau, program.values
    _initialize_tableau(program)
    operation_count = (row_count + 3) * variable_count
    for _ in range(8 * (variable_count + row_count + 2)):
        column = _select_entering_column(program, row_count)
        if column < 0:
            break
        variable, direction = program.nonbasic[column], -1.0 if tableau[row_count][column] > 0 else 1.0
        step, leaving_row = _compute_max_step(program, variable, direction), -1
        for row in range(row_count):
            rate = direction * tableau[row][column]
            if abs(rate) > _PIVOT_TOLERANCE and _compute_max_step(
                program, program.basic[row], rate
            ) < step * abs(rate):
                step, leaving_row = _compute_max_step(program, program.basic[row], rate) / abs(rate), row
        if step == math.inf:
            break
        values[variable] += direction * step
        for row in range(row_count):
            values[program.basic[row]] += direction * step * tableau[row][column]
        operation_count += variable_count + row_count
        if leaving_row >= 0:
            _pivot_tableau(program, row_count, leaving_row, column)
            operation_count += row_count * variable_count
    _set_weights(program, row_count)
    for variable in range(variable_count):
        values[variable] = min(values[variable], 1.0) if values[variable] > 0 else 0.0
    return int(operation_count)


def _set_weights(program: LinearProgram, objective_row: int) -> None:
    variable_count, weights, inner_sum, outer_sum = len(program.nonbasic) - 2, program.weights, 0.0, 0.0
    for form in range(program.form_count[0]):
        weights[form] = 0.0
    for column in range(variable_count + 2):
        form, reduced_cost = program.nonbasic[column] - variable_count, program.tableau[objective_row][column]
        if form >= 0 and reduced_cost > 0:
            weights[form] = reduced_cost
            inner_sum, outer_sum = (
                (inner_sum + reduced_cost, outer_sum)
                if program.is_inner[form]
                else (inner_sum, outer_sum + reduced_cost)
            )
    is_usable = 0 < inner_sum < math.inf and 0 < outer_sum < math.inf
    for form in range(program.form_count[0]):
        weights[form] = (
            weights[form] / (inner_sum if program.is_inner[form] else -outer_sum) if is_usable else 0.0
        )


def _initialize_tableau(program: LinearProgram) -> None:
    """Express the objective and the slacks in terms of the two extreme forms, whose slacks are 0."""
    variable_count, forms, slacks = (
        len(program.nonbasic) - 2,
        program.forms,
        program.values[len(program.nonbasic) - 2 :],
    )
    max_inner_form = min_outer_form = -1
    for form in range(program.form_count[0]):
        slacks[form] = evaluate_form(program, form)
        if program.is_inner[form] and (max_inner_form < 0 or slacks[form] > slacks[max_inner_form]):
            max_inner_form = form
        if not program.is_inner[form] and (min_outer_form < 0 or slacks[form] < slacks[min_outer_form]):
            min_outer_form = form
    max_inner_value, min_outer_value, row = slacks[max_inner_form], slacks[min_outer_form], 0
    for form in range(program.form_count[0] + 1):
        minuend, subtrahend = max_inner_form, min_outer_form
        if form < program.form_count[0]:
            minuend, subtrahend = (max_inner_form, form) if program.is_inner[form] else (form, min_outer_form)
            slacks[form] = (
                max_inner_value - slacks[form] if program.is_inner[form] else slacks[form] - min_outer_value
            )
            program.basic[row] = variable_count + form
        if minuend != subtrahend:
            for variable in range(variable_count):
                program.tableau[row][variable] = forms[minuend][variable] - forms[subtrahend][variable]
            program.tableau[row][variable_count], program.tableau[row][variable_count + 1] = (
                minuend == max_inner_form,
                subtrahend == min_outer_form,
            )
            row += 1
    for variable in range(variable_count):
        program.nonbasic[variable] = variable
    program.nonbasic[variable_count], program.nonbasic[variable_count + 1] = (
        variable_count + max_inner_form,
        variable_count + min_outer_form,
    )


def _compute_max_step(program: LinearProgram, variable: int, direction: float) -> float:
    if direction < 0:
        return max(float(program.values[variable]), 0.0)
    return max(1 - float(program.values[variable]), 0.0) if variable < len(program.nonbasic) - 2 else math.inf


def _select_entering_column(program: LinearProgram, objective_row: int) -> int:
    best_column, max_cost = -1, _PIVOT_TOLERANCE
    for column in range(len(program.nonbasic)):
        reduced_cost = program.tableau[objective_row][column]
        if (
            abs(reduced_cost) > max_cost
            and _compute_max_step(program, program.nonbasic[column], -reduced_cost) > _PIVOT_TOLERANCE
        ):
            best_column, max_cost = column, abs(reduced_cost)
    return best_column


def _pivot_tableau(program: LinearProgram, row_count: int, leaving_row: int, entering_column: int) -> None:
    tableau = program.tableau
    inverse = 1 / tableau[leaving_row][entering_column]
    for column in range(len(program.nonbasic)):
        tableau[leaving_row][column] *= -inverse
    tableau[leaving_row][entering_column] = inverse
    for row in range(row_count + 1):
        if row != leaving_row:
            factor, tableau[row][entering_column] = tableau[row][entering_column], 0.0
            for column in range(len(program.nonbasic)):
                tableau[row][column] += factor * tableau[leaving_row][column]
    program.basic[leaving_row], program.nonbasic[entering_column] = (
        program.nonbasic[entering_column],
        program.basic[leaving_row],
    )


def drop_inactive_forms(program: LinearProgram) -> None:
    active_count = 0
    for form in range(program.form_count[0]):
        if program.weights[form] != 0:
            program.is_inner[active_count], program.weights[active_count] = (
                program.is_inner[form],
                program.weights[form],
            )
            program.point_index[active_count] = program.point_index[form]
            for column in range(program.forms.shape[1]):
                program.forms[active_count][column] = program.forms[form][column]
            active_count += 1
    program.form_count[0] = active_count
