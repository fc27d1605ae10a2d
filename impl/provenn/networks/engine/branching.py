"""The branching heuristic: selects the input or neuron to split. It cannot affect soundness."""

import math

from provenn.networks.engine.activation import apply_activation, compute_relaxation_offset, is_unstable
from provenn.networks.engine.layout import Node, PackedNetwork, Workspace

NO_SPLIT = -1
_TIE_BREAK = 1e-20
# Bisecting an input tightens every neuron and adds no multiplier to optimize, so inputs score higher.
_INPUT_SCORE_FACTOR = 4.0


def _compute_width(node: Node, i: int) -> float:
    return float(node.upper[i] - node.lower[i])


def compute_midpoint(node: Node, i: int) -> float:
    return float(node.lower[i] / 2 + node.upper[i] / 2)


def _is_splittable(node: Node, i: int) -> bool:
    return bool(
        _compute_width(node, i) > 1e-13 * node.magnitude[i]
        and node.lower[i] < compute_midpoint(node, i) < node.upper[i]
    )


def _compute_relaxation_gap(net: PackedNetwork, node: Node, i: int) -> float:
    """Return the distance between the upper and lower lines that bound the activation of neuron `i`."""
    chord = node.chord_slope[i]
    return -compute_relaxation_offset(net, node, i, 1.0, chord) - compute_relaxation_offset(
        net, node, i, -1.0, -chord
    )


def _estimate_loss(net: PackedNetwork, node: Node, workspace: Workspace, i: int) -> float:
    """Estimate how much the relaxation of the unstable neuron `i` lowers the bound.

    The estimate combines the loss at the relaxation's minimizer with the maximum loss over the neuron's
    range. If the slope is a free variable, gradient ascent has already removed most of the latter.
    """
    weight = workspace.mean_coefficients[i]
    z = min(max(workspace.mean_sums[i], node.lower[i]), node.upper[i])
    minimizer_loss = max(weight * (apply_activation(net, i, z) - workspace.mean_values[i]), 0.0)
    is_chord = weight * (1 - net.negative_slope[i]) < 0 or net.is_sigmoid[i]
    max_loss = abs(weight) * _compute_relaxation_gap(net, node, i) * (1.0 if is_chord else 0.1)
    return math.sqrt(max_loss * (minimizer_loss + 0.1 * max_loss))


def select_split(net: PackedNetwork, node: Node, workspace: Workspace) -> int:
    """Return the neuron with the maximum loss, or the input that contributes most to all losses."""
    scores, free_inputs = workspace.scores, workspace.free_inputs
    for i in range(net.input_count):
        scores[i] = _TIE_BREAK * (abs(workspace.mean_coefficients[i]) + _TIE_BREAK) * _compute_width(node, i)
    for i in range(net.input_count, net.first_atom):
        scores[i] = -math.inf
        if is_unstable(net, node, i):
            scores[i] = _estimate_loss(net, node, workspace, i) + math.sqrt(
                _TIE_BREAK
            ) * _compute_relaxation_gap(net, node, i)
            total_contribution = 0.0
            for row in range(len(free_inputs)):
                total_contribution += workspace.sensitivities[row][i] * _compute_width(node, free_inputs[row])
            for row in range(len(free_inputs) if total_contribution > 0 else 0):
                fraction = (
                    workspace.sensitivities[row][i]
                    * _compute_width(node, free_inputs[row])
                    / total_contribution
                )
                scores[free_inputs[row]] += _INPUT_SCORE_FACTOR * scores[i] * fraction
    best_neuron, best_score = NO_SPLIT, -math.inf
    for i in range(net.first_atom):
        if scores[i] > best_score and _is_splittable(node, i):
            best_neuron, best_score = i, scores[i]
    return best_neuron
