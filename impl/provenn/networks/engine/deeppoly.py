"""Bounds on every neuron in topological order: by intervals, then by DeepPoly (CROWN) if it is unstable."""

from provenn.networks.engine.activation import is_unstable, update_slopes
from provenn.networks.engine.bound_optimization import optimize_bound
from provenn.networks.engine.intervals import finalize_interval, initialize_intervals, propagate_interval
from provenn.networks.engine.layout import DualVariables, Node, PackedNetwork, Workspace

# The results of `tighten_bounds`, other than the neuron at which the fuel was exhausted.
DONE, INFEASIBLE, OVERFLOW = -1, -2, -3


def tighten_bounds(
    net: PackedNetwork,
    node: Node,
    workspace: Workspace,
    first_neuron: int,
    step_count: int,
    include_stable: bool,
) -> int:
    """Tighten the bounds in `node`. Return DONE, INFEASIBLE, OVERFLOW, or the neuron at which to resume.

    Neurons before `first_neuron` get interval bounds only. The others get DeepPoly bounds and `step_count`
    steps of alpha-CROWN, if they are unstable or atoms, or if `include_stable` is set.
    """
    initialize_intervals(net, workspace)
    max_magnitude = 0.0
    for i in range(len(net.bias)):
        if i < net.input_count:
            node.magnitude[i] = max(-node.lower[i], node.upper[i])
            if not node.magnitude[i] < net.overflow_threshold:
                return OVERFLOW
        elif not finalize_interval(net, node, workspace, i, max_magnitude):
            return OVERFLOW
        elif i >= first_neuron and (include_stable or i >= net.first_atom or is_unstable(net, node, i)):
            if workspace.fuel[0] <= 0 and i > first_neuron:
                return i
            _bound_neuron(net, node, workspace, i, step_count, include_stable)
        if node.lower[i] > node.upper[i]:
            return INFEASIBLE
        max_magnitude = max(max_magnitude, node.magnitude[i])
        update_slopes(net, node, i)
        propagate_interval(net, node, workspace, i)
    return DONE


def _is_first_layer(net: PackedNetwork, i: int) -> bool:
    """Return whether neuron `i` reads only inputs."""
    end_run = net.in_edges.row_starts[i + 1]
    if end_run == net.in_edges.row_starts[i]:
        return True
    return bool(
        net.in_edges.start_columns[end_run - 1]
        + net.in_edges.offsets[end_run]
        - net.in_edges.offsets[end_run - 1]
        <= net.input_count
    )


def _bound_neuron(
    net: PackedNetwork, node: Node, workspace: Workspace, i: int, step_count: int, include_stable: bool
) -> None:
    if len(workspace.free_inputs) == 0 and _is_first_layer(net, i):
        return
    if _is_first_layer(net, i):
        step_count = 0
    for row in range(len(workspace.free_inputs)):
        workspace.sensitivities[row][i] = 0.0
    # Tighten the bound nearer to 0 first: if it crosses 0, the neuron is stable and the other is not needed.
    sign = 1.0 if i >= net.first_atom or node.upper[i] > -node.lower[i] else -1.0
    for _ in range(2):
        dual = DualVariables(node.default_slope, workspace.zeros)
        if step_count > 0:
            dual = DualVariables(workspace.trial_slope, workspace.trial_multiplier)
            for j in range(i):
                dual.slope[j], dual.multiplier[j] = node.default_slope[j], 0.0
        bound = optimize_bound(net, node, dual, workspace, i, sign, step_count)
        if sign > 0:
            node.lower[i] = max(node.lower[i], bound)
        else:
            node.upper[i] = min(node.upper[i], -bound)
        for row in range(len(workspace.free_inputs)):
            workspace.sensitivities[row][i] += abs(workspace.coefficients[workspace.free_inputs[row]])
        if not (include_stable or is_unstable(net, node, i)):
            break
        sign = -sign
