"""Depth-first branch and bound with beta-CROWN bounds. The nodes on the stack cover every violation."""

import math

from provenn._core.arrays import FloatArray, IntArray
from provenn.networks.engine.activation import is_unstable, update_slopes
from provenn.networks.engine.attack import evaluate_margin
from provenn.networks.engine.bound_optimization import optimize_bound
from provenn.networks.engine.branching import NO_SPLIT, compute_midpoint, select_split
from provenn.networks.engine.deeppoly import DONE, INFEASIBLE, tighten_bounds
from provenn.networks.engine.layout import DualVariables, Node, PackedNetwork, Workspace, get_node

# The columns of `metadata`, which has one row per node.
STATE, DEPTH = 0, 1
# A state is the neuron at which tightening resumes, DONE, or one of these two linear program (LP) states.
NEEDS_LP, LP_SOLVED, _PRUNED = -4, -5, -6
# The entries of `counters`.
PENDING_COUNT, VISITED_COUNT, ABANDONED_COUNT = 0, 1, 2

# Gradient ascent steps. A child starts from its parent's slopes and multipliers, so it needs fewer.
_ROOT_STEP_COUNT, _ROOT_NEURON_STEP_COUNT, _CHILD_STEP_COUNT = 30, 10, 4
# With at most this many free inputs, bisection decides a linear node faster than a linear program.
_MAX_BISECTION_ONLY_INPUTS = 5


def run_branch_and_bound(
    net: PackedNetwork, stack: FloatArray, metadata: IntArray, counters: IntArray, workspace: Workspace
) -> None:
    """Process the nodes on `stack` by depth-first branch and bound.

    Return when `stack` is empty or full, the fuel is exhausted, a better violation needs validation, or the
    top node needs a linear program.
    """
    previous_margin = min(workspace.best_point[net.input_count], 0.0)
    while (
        0 < counters[PENDING_COUNT] < len(stack)
        and workspace.fuel[0] > 0
        and workspace.best_point[net.input_count] >= previous_margin
    ):
        top = counters[PENDING_COUNT] - 1
        node, state, depth = get_node(stack, top), metadata[top][STATE], metadata[top][DEPTH]
        if state >= 0:
            state = tighten_bounds(
                net, node, workspace, state, 0 if depth else _ROOT_NEURON_STEP_COUNT, False
            )
        split_neuron = _PRUNED if state == INFEASIBLE else NO_SPLIT
        if state in (DONE, LP_SOLVED):
            split_neuron = _process_node(
                net, node, workspace, depth, state == LP_SOLVED, counters[ABANDONED_COUNT] > 0
            )
        if state >= 0 or split_neuron == NEEDS_LP:
            metadata[top][STATE] = state if state >= 0 else NEEDS_LP
            return
        counters[VISITED_COUNT] += 1
        counters[PENDING_COUNT] = top
        if split_neuron >= 0:
            _split_node(net, stack, top, split_neuron, workspace.mean_sums[split_neuron])
            for child in range(top, top + 2):
                # After a neuron split, recomputing the intermediate bounds is not worth its cost.
                metadata[child][STATE], metadata[child][DEPTH] = (
                    0 if split_neuron < net.input_count else DONE,
                    depth + 1,
                )
            counters[PENDING_COUNT] = top + 2
        elif split_neuron != _PRUNED:
            counters[ABANDONED_COUNT] += 1


def _process_node(
    net: PackedNetwork,
    node: Node,
    workspace: Workspace,
    depth: int,
    is_solved: bool,
    has_abandoned_nodes: bool,
) -> int:
    """Bound `node` and return the neuron to split, _PRUNED, NEEDS_LP, or NO_SPLIT to abandon `node`."""
    step_count = (
        0
        if is_solved
        else _ROOT_STEP_COUNT
        if depth == 0
        else _CHILD_STEP_COUNT + min(depth // 8, _ROOT_STEP_COUNT)
    )
    bound = optimize_bound(
        net, node, DualVariables(node.slope, node.multiplier), workspace, len(net.bias), 0.0, step_count
    )
    if bound > 0:
        return _PRUNED
    for i in range(net.input_count):
        workspace.point[i] = min(max(workspace.mean_sums[i], node.lower[i]), node.upper[i])
    margin, slack = evaluate_margin(net, workspace), workspace.rounding_slack[0]
    is_within_rounding_error = margin <= slack and margin - bound <= 1.25 * slack
    # After a node is abandoned, `unsat` is impossible, so search only for violations in real arithmetic.
    if (
        is_solved
        or is_within_rounding_error
        or bound == -math.inf
        or (has_abandoned_nodes and bound + slack > 0)
    ):
        return NO_SPLIT
    if not 0 < len(workspace.free_inputs) <= _MAX_BISECTION_ONLY_INPUTS and _is_linear(net, node):
        return NEEDS_LP
    return select_split(net, node, workspace)


def _is_linear(net: PackedNetwork, node: Node) -> bool:
    unstable_count = 0
    for i in range(net.input_count, net.first_atom):
        unstable_count += is_unstable(net, node, i)
    return unstable_count == 0


def _split_node(net: PackedNetwork, stack: FloatArray, top: int, i: int, minimizer: float) -> None:
    """Replace the node at `top` by two children, split on neuron `i`.

    The child that contains `minimizer`, the neuron's sum at the relaxation's minimum, is processed first.
    """
    for row in range(stack.shape[1]):
        for j in range(stack.shape[2]):
            stack[top + 1][row][j] = stack[top][row][j]
    split_value = (
        compute_midpoint(get_node(stack, top), i) if i < net.input_count or net.is_sigmoid[i] else 0.0
    )
    split_sign = 1.0 if minimizer < split_value else -1.0
    _apply_split(net, get_node(stack, top + 1), i, split_value, split_sign)
    _apply_split(net, get_node(stack, top), i, split_value, -split_sign)


def _apply_split(net: PackedNetwork, node: Node, i: int, split_value: float, split_sign: float) -> None:
    if split_sign > 0:
        node.upper[i] = split_value
    else:
        node.lower[i] = split_value
    if i >= net.input_count:
        node.split_sign[i], node.multiplier[i] = split_sign, 0.0
        update_slopes(net, node, i)
