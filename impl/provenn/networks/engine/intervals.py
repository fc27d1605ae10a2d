"""Interval bound propagation (IBP), which also bounds the rounding error of each executed sum."""

from provenn.kernels.intervals.relaxation import compute_min_product
from provenn.networks.engine.activation import apply_activation
from provenn.networks.engine.layout import Node, PackedNetwork, Workspace

FLOAT64_EPSILON = 2.0**-52


def initialize_intervals(net: PackedNetwork, workspace: Workspace) -> None:
    for i in range(len(net.bias)):
        workspace.interval_lower[i] = workspace.interval_upper[i] = net.bias[i]
        workspace.term_magnitude[i] = net.bias_magnitude[i]
        workspace.term_count[i] = 0.0
    workspace.fuel[0] -= 64 * len(net.bias)


def finalize_interval(
    net: PackedNetwork, node: Node, workspace: Workspace, i: int, max_magnitude: float
) -> bool:
    """Intersect the bounds of neuron `i` in `node` with its accumulated interval. Return False on overflow.

    If each term of a sum is rounded k times, the error is at most k u / (1 - k u) times the terms' total
    absolute value, in any summation order and with or without fused operations. Zero terms cause no rounding.
    `max_magnitude` bounds the earlier activations, by which an underflowing weight may be multiplied.
    """
    magnitude, rounding_count = workspace.term_magnitude[i], workspace.term_count[i] + net.rounding_count[i]
    execution_error = rounding_count * net.unit_roundoff[i]
    if not (magnitude < net.overflow_threshold and execution_error < 0.5):
        return False
    # The second term covers this pass, and weights that were rounded when the graph was read.
    relative_error = execution_error / (1 - execution_error) + (2 * rounding_count + 16) * FLOAT64_EPSILON
    node.error[i] = relative_error * (1 + 2.0**-20) * magnitude + net.underflow_error * (1 + max_magnitude)
    node.lower[i] = max(node.lower[i], workspace.interval_lower[i] - node.error[i])
    node.upper[i] = min(node.upper[i], workspace.interval_upper[i] + node.error[i])
    node.magnitude[i] = magnitude + _bound_magnitude(net, node, i)
    return bool(node.magnitude[i] < net.overflow_threshold)


def _bound_magnitude(net: PackedNetwork, node: Node, i: int) -> float:
    """Return an upper bound on the absolute sum plus the absolute activation of neuron `i`."""
    return float(
        max(-node.lower[i], node.upper[i]) * (2 + abs(net.negative_slope[i])) + 2 * net.is_sigmoid[i]
    )


def bound_activation(net: PackedNetwork, node: Node, i: int) -> tuple[float, float]:
    lower, upper = node.lower[i], node.upper[i]
    lower_value, upper_value = apply_activation(net, i, lower), apply_activation(net, i, upper)
    if net.is_sigmoid[i]:
        return lower_value - net.activation_error[i], upper_value + net.activation_error[i]
    breakpoint_value = apply_activation(net, i, min(max(lower, 0.0), upper))
    return min(lower_value, breakpoint_value, upper_value), max(lower_value, breakpoint_value, upper_value)


def bound_activations(net: PackedNetwork, node: Node, workspace: Workspace) -> None:
    """Store the range of every activation in `workspace.interval_lower` and `workspace.interval_upper`."""
    for i in range(len(net.bias)):
        min_value, max_value = bound_activation(net, node, i)
        # The relative error of the product with the negative slope.
        relative_error = 0.0 if net.negative_slope[i] == 0 or net.negative_slope[i] == 1 else FLOAT64_EPSILON
        workspace.interval_lower[i], workspace.interval_upper[i] = (
            min_value - 2 * relative_error * abs(min_value),
            max_value + 2 * relative_error * abs(max_value),
        )


def propagate_interval(net: PackedNetwork, node: Node, workspace: Workspace, i: int) -> None:
    """Add the terms of neuron `i` to the intervals of the neurons that read it."""
    min_value, max_value = bound_activation(net, node, i)
    max_magnitude = max(-min_value, max_value)
    if max_magnitude == 0:
        return
    out_edges, lower, upper, magnitude, term_count = (
        net.out_edges,
        workspace.interval_lower,
        workspace.interval_upper,
        workspace.term_magnitude,
        workspace.term_count,
    )
    for run in range(out_edges.row_starts[i], out_edges.row_starts[i + 1]):
        start, offset = out_edges.start_columns[run], out_edges.offsets[run]
        run_length = out_edges.offsets[run + 1] - offset
        for k in range(run_length):
            weight = out_edges.weights[offset + k]
            lower[start + k] += compute_min_product(weight, min_value, max_value)
            upper[start + k] -= compute_min_product(-weight, min_value, max_value)
            magnitude[start + k] += abs(weight) * max_magnitude
            term_count[start + k] += 1.0
        workspace.fuel[0] -= 4 * run_length + 32
