"""Counterexample search by forward evaluation and projected gradient descent (PGD)."""

import math

from provenn._core.arrays import FloatArray
from provenn.networks.engine.activation import apply_activation, compute_derivative
from provenn.networks.engine.back_substitution import add_row
from provenn.networks.engine.layout import PackedNetwork, Workspace


def evaluate_margin(net: PackedNetwork, workspace: Workspace) -> float:
    """Return the maximum atom value at `workspace.point`, and update `workspace.best_point`.

    A margin that is not positive is a violation.
    """
    sums, margin, cost = workspace.sums, -math.inf, 16 * len(net.bias)
    for i in range(len(sums)):
        sums[i] = net.bias[i]
    for i in range(net.first_atom):
        value = workspace.point[i] if i < net.input_count else apply_activation(net, i, sums[i])
        if value != 0:
            cost += add_row(sums, value, net.out_edges, i)
    for i in range(net.first_atom, len(sums)):
        if workspace.atom_mask[i]:
            margin = math.inf if math.isnan(sums[i]) else max(margin, sums[i])
    workspace.fuel[0] -= cost
    if margin < workspace.best_point[net.input_count]:
        for i in range(net.input_count):
            workspace.best_point[i] = workspace.point[i]
        workspace.best_point[net.input_count] = margin
    return margin


def run_pgd(
    net: PackedNetwork,
    workspace: Workspace,
    lower: FloatArray,
    upper: FloatArray,
    starts: FloatArray,
    step_count: int,
    step_size: float,
) -> int:
    """Run PGD with a decaying step size from each of `starts`, and return the number of starts used.

    Stop when the fuel is exhausted or a better violation is found. `starts` and `step_size` are fractions of
    the box from `lower` to `upper`.
    """
    previous_margin = min(workspace.best_point[net.input_count], 0.0)
    for start in range(len(starts)):
        for i in range(net.input_count):
            workspace.point[i] = lower[i] + starts[start][i] * (upper[i] - lower[i])
        for step in range(step_count + 1):
            margin = evaluate_margin(net, workspace)
            if workspace.fuel[0] <= 0 or step == step_count:
                break
            _compute_gradient(net, workspace, margin)
            step_length = step_size * 0.01 ** (step / step_count)
            for i in range(net.input_count):
                slope = workspace.coefficients[i]
                direction = 1.0 if slope < 0 else -1.0 if slope > 0 else 0.0
                coordinate = workspace.point[i] + direction * step_length * (upper[i] - lower[i])
                workspace.point[i] = min(max(coordinate, lower[i]), upper[i])
        if workspace.fuel[0] <= 0 or workspace.best_point[net.input_count] < previous_margin:
            return start + 1
    return len(starts)


def _compute_gradient(net: PackedNetwork, workspace: Workspace, margin: float) -> None:
    """Store the gradient of the atom that attained `margin` in `workspace.coefficients`."""
    coefficients, cost = workspace.coefficients, 16 * len(net.bias)
    for i in range(len(coefficients)):
        coefficients[i] = workspace.atom_mask[i] if workspace.sums[i] == margin else 0.0
    for i in range(len(coefficients) - 1, net.input_count - 1, -1):
        slope = coefficients[i] * compute_derivative(net, i, workspace.sums[i])
        if slope != 0:
            cost += add_row(coefficients, slope, net.in_edges, i)
    workspace.fuel[0] -= cost
