"""alpha-CROWN and beta-CROWN: gradient ascent on the relaxation slopes and the split multipliers.

Every value of these variables gives a sound bound, so the ascent cannot affect soundness.
"""

import math

from provenn.networks.engine.activation import (
    MAX_SIGMOID_SLOPE,
    apply_activation,
    is_unstable,
    minimize_sigmoid_gap,
)
from provenn.networks.engine.back_substitution import add_row, compute_crown_bound, select_slope
from provenn.networks.engine.layout import DualVariables, Node, PackedNetwork, Workspace

_LEARNING_RATE, _MULTIPLIER_RATE, _ATOM_RATE = 0.35, 2.0, 0.3  # the last two are relative to the first
_RATE_DECAY = 0.8  # the fraction by which the learning rate has decreased at the last step
_MOMENTUM, _SCALE_MOMENTUM = 0.5, 0.8
_AVERAGING_WINDOW = 6  # of the moving averages, in steps


def optimize_bound(
    net: PackedNetwork,
    node: Node,
    dual: DualVariables,
    workspace: Workspace,
    target: int,
    sign: float,
    step_count: int,
) -> float:
    """Return the maximum `compute_crown_bound` over `step_count` steps of gradient ascent on `dual`.

    Stop at the first positive bound, unless `target` is a sigmoid.
    """
    best_bound = -math.inf
    for step in range(step_count + 1):
        bound = compute_crown_bound(net, node, dual, workspace, target, sign)
        best_bound = max(best_bound, bound)
        if bound == -math.inf or (bound > 0 and (sign == 0 or not net.is_sigmoid[target])):
            break
        if sign == 0 or (sign > 0 and target >= net.first_atom and node.split_sign[target] > 0):
            _clip_inputs(node, workspace, bound)
        if step_count == 0:
            break
        _evaluate_relaxation(net, node, dual, workspace, target, 1 / (1 + min(step, _AVERAGING_WINDOW)))
        if step < step_count:
            _update_dual_variables(
                net,
                node,
                dual,
                workspace,
                target,
                step,
                bound,
                _LEARNING_RATE * (1 - _RATE_DECAY * step / step_count),
            )
    return best_bound


def _clip_inputs(node: Node, workspace: Workspace, bound: float) -> None:
    """Shrink the input box of `node` to where the linear form of `bound` can be nonpositive.

    This requires that the objective is nonpositive at every violation in `node`.
    """
    for i in workspace.free_inputs:
        weight = workspace.coefficients[i]
        if weight != 0:
            # The added tolerance far exceeds the rounding error of these operations.
            max_width = -bound / abs(weight) * (1 + 1e-12) + 1e-12 * node.magnitude[i] + 1e-300
            if weight > 0:
                node.upper[i] = min(node.upper[i], node.lower[i] + max_width)
            else:
                node.lower[i] = max(node.lower[i], node.upper[i] - max_width)


def _compute_tangent_point(
    net: PackedNetwork, node: Node, dual: DualVariables, i: int, weight: float
) -> float:
    """Return the sum at which the selected line for neuron `i` meets its activation."""
    if net.is_sigmoid[i]:
        return minimize_sigmoid_gap(
            weight, weight * dual.slope[i] + dual.multiplier[i], node.lower[i], node.upper[i]
        )
    return 0.0 if weight * (1 - net.negative_slope[i]) > 0 else float(node.lower[i])


def _evaluate_relaxation(
    net: PackedNetwork,
    node: Node,
    dual: DualVariables,
    workspace: Workspace,
    target: int,
    averaging_rate: float,
) -> None:
    """Evaluate the relaxed network at the input vertex that attains the bound.

    The sums give the gradient. Their moving averages, updated at `averaging_rate`, converge to the minimizer
    of the relaxation.
    """
    sums, cost = workspace.sums, 32 * target
    for i in range(len(sums)):
        sums[i] = net.bias[i]
    for i in range(target):
        weight = workspace.coefficients[i]
        if i < net.input_count:
            value = sums[i] = node.lower[i] if weight > 0 else node.upper[i]
        elif not is_unstable(net, node, i):
            value = node.chord_slope[i] * sums[i]
        elif weight == 0:
            value = apply_activation(net, i, sums[i])
        else:
            tangent_point = _compute_tangent_point(net, node, dual, i, weight)
            value = apply_activation(net, i, tangent_point) + select_slope(net, node, dual, i, weight) * (
                sums[i] - tangent_point
            )
        if value != 0:
            cost += add_row(sums, value, net.out_edges, i)
        workspace.mean_sums[i] += averaging_rate * (sums[i] - workspace.mean_sums[i])
        workspace.mean_values[i] += averaging_rate * (value - workspace.mean_values[i])
        workspace.mean_coefficients[i] += averaging_rate * (weight - workspace.mean_coefficients[i])
    workspace.fuel[0] -= cost


def _compute_adam_step(workspace: Workspace, row: int, i: int, step: int, gradient: float) -> float:
    """Update the moments of variable `i` with `gradient`, and return Adam's step, of length about 1."""
    first_moment, second_moment = gradient, gradient * gradient
    if step > 0:
        first_moment += _MOMENTUM * (workspace.moments[row][i] - first_moment)
        second_moment += _SCALE_MOMENTUM * (workspace.moments[row + 1][i] - second_moment)
    workspace.moments[row][i], workspace.moments[row + 1][i] = first_moment, second_moment
    return first_moment / math.sqrt(second_moment) if 0 < second_moment < math.inf else 0.0


def _update_dual_variables(
    net: PackedNetwork,
    node: Node,
    dual: DualVariables,
    workspace: Workspace,
    target: int,
    step: int,
    bound: float,
    learning_rate: float,
) -> None:
    for i in range(net.input_count, min(target, net.first_atom)):
        weight, z = workspace.coefficients[i], workspace.sums[i]
        if is_unstable(net, node, i):
            min_slope = 0.0 if net.is_sigmoid[i] else min(net.negative_slope[i], 1.0)
            max_slope = MAX_SIGMOID_SLOPE if net.is_sigmoid[i] else max(net.negative_slope[i], 1.0)
            is_free = net.is_sigmoid[i] or weight * (1 - net.negative_slope[i]) > 0
            gradient = weight * (z - _compute_tangent_point(net, node, dual, i, weight)) if is_free else 0.0
            scale = node.chord_slope[i] if net.is_sigmoid[i] else max_slope - min_slope
            dual.slope[i] = min(
                max(
                    dual.slope[i]
                    + learning_rate * scale * _compute_adam_step(workspace, 0, i, step, gradient),
                    min_slope,
                ),
                max_slope,
            )
        split_sign = node.split_sign[i]
        if split_sign != 0:
            gradient = z - (node.upper[i] if split_sign > 0 else node.lower[i])
            scale = _MULTIPLIER_RATE * max(
                abs(workspace.mean_coefficients[i]), abs(dual.multiplier[i]), abs(bound) / node.magnitude[i]
            )
            dual.multiplier[i] = split_sign * max(
                split_sign
                * (
                    dual.multiplier[i]
                    + learning_rate * scale * _compute_adam_step(workspace, 2, i, step, gradient)
                ),
                0.0,
            )
    if target - net.first_atom > 1:
        _update_atom_multipliers(net, dual, workspace, step, learning_rate)


def _update_atom_multipliers(
    net: PackedNetwork, dual: DualVariables, workspace: Workspace, step: int, learning_rate: float
) -> None:
    """Update the atoms' multipliers in `dual` and normalize their sum to 1, which fixes the bound's scale."""
    mean = total = 0.0
    for i in range(net.first_atom, len(net.bias)):
        mean += dual.multiplier[i] * workspace.sums[i]
    for i in range(net.first_atom, len(net.bias)):
        dual.multiplier[i] = max(
            dual.multiplier[i]
            + learning_rate
            * _ATOM_RATE
            * _compute_adam_step(workspace, 2, i, step, workspace.sums[i] - mean),
            0.0,
        )
        total += dual.multiplier[i]
    for i in range(net.first_atom, len(net.bias)):
        dual.multiplier[i] = dual.multiplier[i] / total if total > 0 else 1 / (len(net.bias) - net.first_atom)
