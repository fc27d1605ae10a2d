"""Activation functions and their linear relaxations, as in DeepPoly and CROWN."""

import math

from provenn.kernels.intervals.relaxation import apply_leaky_relu, compute_chord_slope, compute_line_offset
from provenn.networks.engine.layout import Node, PackedNetwork

MAX_SIGMOID_SLOPE = 0.25


def compute_sigmoid(z: float) -> float:
    exponential = math.exp(-abs(z))
    return (1.0 if z >= 0 else exponential) / (1.0 + exponential)


def apply_activation(net: PackedNetwork, i: int, z: float) -> float:
    return compute_sigmoid(z) if net.is_sigmoid[i] else apply_leaky_relu(z, net.negative_slope[i])


def compute_derivative(net: PackedNetwork, i: int, z: float) -> float:
    if net.is_sigmoid[i]:
        return compute_sigmoid(z) * compute_sigmoid(-z)
    return 1.0 if z > 0 else float(net.negative_slope[i])


def is_unstable(net: PackedNetwork, node: Node, i: int) -> bool:
    """Return whether the activation of neuron `i` is nonlinear between its bounds in `node`."""
    return bool(net.is_sigmoid[i] or (node.lower[i] < 0 < node.upper[i] and net.negative_slope[i] != 1))


def is_inactive(net: PackedNetwork, node: Node, i: int) -> bool:
    return bool(node.upper[i] <= 0 and net.negative_slope[i] == 0)


def minimize_sigmoid_gap(weight: float, slope: float, lower: float, upper: float) -> float:
    """Return the z between `lower` and `upper` that minimizes `weight * sigmoid(z) - slope * z`.

    The minimum is at an endpoint or at the function's only local minimum.
    """
    minimizer = lower
    if weight * compute_sigmoid(upper) - slope * upper < weight * compute_sigmoid(lower) - slope * lower:
        minimizer = upper
    if weight != 0 and 0 < slope / weight < MAX_SIGMOID_SLOPE:
        ratio = slope / weight
        sigmoid_value = 2 * ratio / (1 + math.sqrt(1 - 4 * ratio))  # the smaller root of s * (1 - s) = ratio
        negative_root = math.log(sigmoid_value / (1 - sigmoid_value))
        critical_point = min(max(negative_root if weight > 0 else -negative_root, lower), upper)
        if (
            weight * compute_sigmoid(critical_point) - slope * critical_point
            < weight * compute_sigmoid(minimizer) - slope * minimizer
        ):
            minimizer = critical_point
    return minimizer


def compute_relaxation_offset(net: PackedNetwork, node: Node, i: int, weight: float, slope: float) -> float:
    """Return c such that `weight * activation >= slope * sum + c` for neuron `i` throughout `node`."""
    if net.is_sigmoid[i]:
        minimizer = minimize_sigmoid_gap(weight, slope, node.lower[i], node.upper[i])
        return float(
            weight * compute_sigmoid(minimizer) - slope * minimizer - abs(weight) * net.activation_error[i]
        )
    return compute_line_offset(weight, slope, node.lower[i], node.upper[i], net.negative_slope[i])


def update_slopes(net: PackedNetwork, node: Node, i: int) -> None:
    """Recompute the relaxation slopes of neuron `i` from its bounds in `node`."""
    lower, upper = node.lower[i], node.upper[i]
    if net.is_sigmoid[i]:
        is_wide = upper - lower > 1e-6
        chord = (
            (compute_sigmoid(upper) - compute_sigmoid(lower)) / (upper - lower)
            if is_wide
            else compute_derivative(net, i, lower)
        )
        node.chord_slope[i] = node.default_slope[i] = chord
    elif is_unstable(net, node, i):
        node.chord_slope[i] = compute_chord_slope(lower, upper, net.negative_slope[i])
        node.default_slope[i] = 1.0 if upper > -lower else net.negative_slope[i]
    else:
        node.chord_slope[i] = node.default_slope[i] = node.slope[i] = compute_derivative(net, i, upper)
