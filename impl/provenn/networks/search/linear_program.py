"""The linear program for a node in which every neuron is stable.

The LP solver is untrusted: back-substitution derives the bound from its multipliers, and its solution is
evaluated like any other candidate.
"""

import numpy as np
from scipy import sparse

from provenn._core.arrays import FloatArray
from provenn.networks.engine.layout import Node, PackedNetwork

# The weight of a split constraint relative to an atom. Split constraints are soft, so that an infeasible node
# also has multipliers.
_SPLIT_WEIGHT = 1000.0
_TIMEOUT = 1.0  # seconds


def solve_linear_node(weights: sparse.csr_array, net: PackedNetwork, node: Node) -> FloatArray | None:
    """Minimize the maximum constraint violation in `node`. Set its multipliers and return the inputs."""
    from scipy.optimize import linprog

    neuron_count, input_count, constrained_neurons = (
        len(net.bias),
        net.input_count,
        np.flatnonzero(node.split_sign),
    )
    # The variables are the neurons' sums, and then the margin.
    slopes = np.concatenate([np.ones(input_count), node.chord_slope[input_count:]])
    equalities = sparse.eye_array(neuron_count, format="csr") - weights @ sparse.diags_array(slopes)
    signed_weights = node.split_sign[constrained_neurons] * np.where(
        constrained_neurons < net.first_atom, _SPLIT_WEIGHT, 1.0
    )
    inequalities = sparse.csr_array(
        (signed_weights, (np.arange(len(constrained_neurons)), constrained_neurons)),
        shape=(len(constrained_neurons), neuron_count),
    )
    variable_bounds = np.tile([-np.inf, np.inf], (neuron_count + 1, 1))
    variable_bounds[:input_count] = np.column_stack([node.lower, node.upper])[:input_count]
    solution = linprog(
        np.eye(1, neuron_count + 1, neuron_count).ravel(),
        A_ub=sparse.hstack([inequalities, -np.ones((len(constrained_neurons), 1))]),
        b_ub=signed_weights
        * np.where(signed_weights > 0, node.upper[constrained_neurons], node.lower[constrained_neurons]),
        A_eq=sparse.hstack([equalities[input_count:], sparse.csr_array((neuron_count - input_count, 1))]),
        b_eq=net.bias[input_count:],
        bounds=variable_bounds,
        options={"time_limit": _TIMEOUT},
    )
    if not solution.success:
        return None
    node.multiplier[constrained_neurons] = -solution.ineqlin.marginals * signed_weights
    return np.asarray(solution.x[:input_count], np.float64)
