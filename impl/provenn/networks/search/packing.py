"""Converts a network and the atoms of a property to the data layout of the compiled loops."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn.networks.engine.layout import MAX_SPLIT_INPUTS, Node, PackedNetwork, RunMatrix, Workspace
from provenn.networks.network import (
    Arithmetic,
    Network,
    NeuronParameters,
    concatenate_parameters,
    create_linear_parameters,
    stack_square_matrix,
)
from provenn.networks.property import Atom

SIGMOID_ANALYSIS_ERROR = 1e-14
# Both constants leave a margin to the float32 limits, for the scale factors that the reader folds.
UNDERFLOW_ERRORS = {Arithmetic.FLOAT32: 2.0**-90, Arithmetic.REAL: 2.0**-600}
OVERFLOW_THRESHOLD = 2.0**100


def append_atoms(network: Network, atoms: Sequence[Atom]) -> Network:
    """Return `network` with one additional neuron for each of `atoms`. These neurons become its outputs."""
    neurons = np.concatenate([np.arange(network.input_count), network.outputs])
    columns: list[int] = []
    weights, row_starts, constants, rounding_counts = [], [0], [], []
    for atom in atoms:
        coefficients: dict[int, Fraction] = {}  # two variables may map to the same neuron
        for variable, coefficient in atom.terms:
            coefficients[neurons[variable]] = coefficients.get(neurons[variable], 0) + coefficient
        # Scaled so that the atoms of a case are comparable, and no coefficient overflows.
        scale = max(
            abs(atom.constant) / 2**80,
            *(abs(coefficient) for _, coefficient in atom.terms),
            Fraction(1, 2**4000),
        )
        weights += [float(coefficient / scale) for coefficient in coefficients.values()]
        columns += coefficients
        row_starts.append(len(columns))
        constants.append(float(atom.constant / scale))
        # The property refers to the input before its conversion to float32.
        rounding_counts.append(float(any(variable < network.input_count for variable, _ in atom.terms)))
    rows = sparse.csr_array(
        (np.array(weights), np.array(columns, np.int64), row_starts), shape=(len(atoms), len(network))
    )
    return replace(
        network,
        weights=stack_square_matrix([network.weights, rows]),
        parameters=concatenate_parameters(
            [network.parameters, create_linear_parameters(np.array(constants), np.array(rounding_counts))]
        ),
        outputs=len(network) + np.arange(len(atoms)),
    )


def extract_subnetwork(network: Network, neurons: IntArray, atom_count: int) -> Network:
    """Return `network` restricted to `neurons`, of which the last `atom_count` are atoms.

    Every omitted neuron must be 0 or have no reader.
    """
    return replace(
        network,
        weights=network.weights[neurons][:, neurons],
        parameters=NeuronParameters._make(column[neurons] for column in network.parameters),
        outputs=np.arange(len(neurons) - atom_count, len(neurons)),
        layers=(),
    )


def pack_network(network: Network, arithmetic: Arithmetic, atom_count: int = 0) -> PackedNetwork:
    parameters, is_executed = network.parameters, arithmetic is Arithmetic.FLOAT32
    max_weight = float(np.abs(np.concatenate([network.weights.data, parameters.negative_slope])).max())
    is_leaky = not np.isin(parameters.negative_slope, (0, 1)).all()
    return PackedNetwork(
        input_count=network.input_count,
        first_atom=len(network) - atom_count,
        in_edges=_build_run_matrix(network.weights),
        out_edges=_build_run_matrix(network.weights.tocsc()),
        bias=parameters.bias,
        bias_magnitude=parameters.bias_magnitude,
        rounding_count=parameters.rounding_count,
        negative_slope=parameters.negative_slope,
        is_sigmoid=parameters.is_sigmoid,
        activation_error=parameters.activation_error * is_executed
        + parameters.is_sigmoid * SIGMOID_ANALYSIS_ERROR,
        unit_roundoff=(parameters.rounding_count > 0) * network.unit_roundoff * is_executed,
        # The product with a negative slope may also underflow.
        underflow_error=UNDERFLOW_ERRORS[arithmetic] * (1 + max_weight * is_leaky),
        # An infinite weight gives NaN even for an activation of 0.
        overflow_threshold=OVERFLOW_THRESHOLD if max_weight < OVERFLOW_THRESHOLD else 0.0,
        # Each term of a back-substitution is rounded at most 3 times per neuron, plus a constant number of
        # times.
        analysis_error=(3 * len(network) + 32) * 2.0**-52,
    )


def _build_run_matrix(matrix: sparse.csr_array) -> RunMatrix:
    matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
    columns, nonzero_count = matrix.indices, matrix.nnz
    is_run_start = np.ones(nonzero_count + 1, np.bool_)
    is_run_start[1:nonzero_count] = np.diff(columns) != 1
    is_run_start[matrix.indptr] = True
    offsets = np.flatnonzero(is_run_start)
    row_starts = np.searchsorted(offsets, matrix.indptr)
    return RunMatrix(
        row_starts, columns[offsets[:-1]].astype(np.int64), offsets, np.array(matrix.data, np.float64)
    )


def create_root_rows(net: PackedNetwork, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Return the `Node` arrays in which only the inputs are bounded, by `lower` and `upper`."""
    rows = np.zeros((len(Node._fields), len(net.bias)))
    node = Node(*rows)
    node.lower[:], node.upper[:] = -np.inf, np.inf
    node.lower[: net.input_count], node.upper[: net.input_count] = lower, upper
    return rows


def create_workspace(net: PackedNetwork, is_free: BoolArray | None = None) -> Workspace:
    """Allocate a workspace. It enables input splits if `is_free` marks at most MAX_SPLIT_INPUTS inputs."""
    neuron_count = len(net.bias)
    free_inputs = (
        np.flatnonzero(is_free)
        if is_free is not None and is_free.sum() <= MAX_SPLIT_INPUTS
        else np.zeros(0, np.int64)
    )
    custom_buffers = {
        "fuel": np.zeros(1, np.int64),
        "rounding_slack": np.zeros(1),
        "best_point": np.full(net.input_count + 1, np.inf),
        "moments": np.zeros((4, neuron_count)),
        "sensitivities": np.zeros((len(free_inputs), neuron_count)),
        "atom_mask": (np.arange(neuron_count) >= net.first_atom).astype(np.float64),
        "free_inputs": free_inputs,
    }
    return Workspace._make(
        custom_buffers[name] if name in custom_buffers else np.zeros(neuron_count)
        for name in Workspace._fields
    )
