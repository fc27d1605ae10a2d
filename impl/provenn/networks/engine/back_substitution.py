"""Back-substitution of DeepPoly and CROWN: a lower bound from one backward pass over the neurons.

Invariant of the pass: the objective is at least `total + coefficients . activations`. Each step replaces a
neuron's activation by a linear function of its sum, and the sum by the activations that it reads. With
optimized slopes this is alpha-CROWN, and with multipliers for the split constraints it is beta-CROWN.
"""

import math

from provenn._core.arrays import FloatArray
from provenn.kernels.intervals.relaxation import add_scaled, compute_min_product
from provenn.networks.engine.activation import compute_relaxation_offset, is_inactive
from provenn.networks.engine.layout import DualVariables, Node, PackedNetwork, RunMatrix, Workspace

# Bounds the products that underflow in the pass, times activations below `overflow_threshold`.
ANALYSIS_UNDERFLOW_ERROR = 2.0**-600


def add_row(sums: FloatArray, factor: float, matrix: RunMatrix, row: int) -> int:
    """Add `factor` times row `row` of `matrix` to `sums`, and return the cost in fuel."""
    first_run, end_run = matrix.row_starts[row], matrix.row_starts[row + 1]
    for run in range(first_run, end_run):
        offset = matrix.offsets[run]
        start, length = matrix.start_columns[run], matrix.offsets[run + 1] - offset
        # The kernel is annotated with sequences for the checker; an ndarray is one only structurally.
        add_scaled(sums, start, factor, matrix.weights, offset, length)  # type: ignore[arg-type]
    return int(matrix.offsets[end_run] - matrix.offsets[first_run] + 16 * (end_run - first_run))


def select_slope(net: PackedNetwork, node: Node, dual: DualVariables, i: int, weight: float) -> float:
    """Return the chord slope if `weight * activation` is concave for neuron `i`, else the slope in `dual`."""
    is_free = net.is_sigmoid[i] or weight * (1 - net.negative_slope[i]) > 0
    return dual.slope[i] if is_free else node.chord_slope[i]  # type: ignore[no-any-return]


def compute_crown_bound(
    net: PackedNetwork, node: Node, dual: DualVariables, workspace: Workspace, target: int, sign: float
) -> float:
    """Return a lower bound on `sign` times the sum of neuron `target`, over all executions in `node`.

    If `sign` is 0 and `target` is the neuron count, the objective is 0, so a positive bound proves that
    `node` is infeasible. The inputs' coefficients remain in `workspace.coefficients`.
    """
    coefficients = workspace.coefficients
    for i in range(target):
        coefficients[i] = 0.0
    total = error = magnitude = 0.0
    cost = 8 * target
    if sign != 0:
        cost += add_row(coefficients, sign, net.in_edges, target)
        total, error, magnitude = (
            sign * net.bias[target],
            abs(sign) * node.error[target],
            abs(sign) * node.magnitude[target],
        )
    for i in range(target - 1, net.input_count - 1, -1):
        weight, multiplier = coefficients[i], dual.multiplier[i]
        if multiplier == 0 and (is_inactive(net, node, i) or weight == 0):
            continue
        slope = weight * select_slope(net, node, dual, i, weight) + multiplier
        total += compute_relaxation_offset(net, node, i, weight, slope) + slope * net.bias[i]
        error += abs(slope) * node.error[i]
        magnitude += (abs(weight) + abs(slope)) * node.magnitude[i]
        if slope != 0:
            cost += add_row(coefficients, slope, net.in_edges, i)
    for i in range(net.input_count):
        total += compute_min_product(coefficients[i], node.lower[i], node.upper[i])
        magnitude += abs(coefficients[i]) * node.magnitude[i]
    workspace.fuel[0] -= cost
    workspace.rounding_slack[0] = error + net.analysis_error * magnitude + ANALYSIS_UNDERFLOW_ERROR
    bound = total - workspace.rounding_slack[0]
    return bound if math.isfinite(bound) else -math.inf
