"""The data layout of the compiled loops. An array has one entry per neuron unless its comment differs."""

from typing import NamedTuple

from provenn._core.arrays import BoolArray, FloatArray, IntArray

# With more free inputs than this, bisecting an input rarely improves a bound as much as splitting a neuron.
MAX_SPLIT_INPUTS = 32


class RunMatrix(NamedTuple):
    """A sparse matrix, stored as runs of consecutive columns.

    Row i has the runs from `row_starts[i]` up to `row_starts[i + 1]`. Run r starts at column
    `start_columns[r]` and has the weights from `offsets[r]` up to `offsets[r + 1]`.
    """

    row_starts: IntArray
    start_columns: IntArray
    offsets: IntArray
    weights: FloatArray


class PackedNetwork(NamedTuple):
    """A network in array form. Neurons from `first_atom` on compute the left sides of the atoms (`<= 0`)."""

    input_count: int
    first_atom: int
    in_edges: RunMatrix  # row i has the weights of the neurons that i reads
    out_edges: RunMatrix  # the transpose of `in_edges`
    bias: FloatArray
    bias_magnitude: FloatArray
    rounding_count: FloatArray
    negative_slope: FloatArray
    is_sigmoid: BoolArray
    activation_error: FloatArray
    unit_roundoff: FloatArray  # the relative error of one executed operation; 0 in real arithmetic
    underflow_error: float  # the absolute error of a sum, in addition to its relative error
    overflow_threshold: float  # a sum whose terms have this magnitude may overflow
    analysis_error: float  # the relative rounding error of one complete back-substitution


class Node(NamedTuple):
    """A branch-and-bound subproblem: bounds and slopes per neuron.

    The sum of an input neuron is the input.
    """

    lower: FloatArray  # bounds on the sum
    upper: FloatArray
    error: FloatArray  # bounds the difference between the executed sum and the exact sum of executed values
    magnitude: FloatArray  # at least the total absolute value of the terms, the sum and the activation
    chord_slope: FloatArray  # the slope of the line through the activation at `lower` and `upper`
    default_slope: FloatArray  # DeepPoly's slope for the opposite bound
    slope: FloatArray  # the optimized slope for that bound: alpha in alpha-CROWN
    split_sign: FloatArray  # 1 if a split set `upper`, -1 if a split set `lower`, else 0
    multiplier: FloatArray  # the split's Lagrange multiplier, signed like `split_sign`: beta in beta-CROWN


class DualVariables(NamedTuple):
    """The free parameters of a back-substitution (alpha and beta). All feasible values give a sound bound."""

    slope: FloatArray
    multiplier: FloatArray


class Workspace(NamedTuple):
    """The scratch buffers of the compiled loops."""

    fuel: IntArray  # one entry: the multiplications that remain before control returns to Python
    rounding_slack: FloatArray  # one entry: the rounding error that was subtracted from the last bound
    best_point: FloatArray  # the input with the minimum margin so far, followed by that margin
    coefficients: FloatArray  # of the activations, in the last back-substitution or gradient
    zeros: FloatArray
    interval_lower: FloatArray  # this field and the next three accumulate each sum in an interval pass
    interval_upper: FloatArray
    term_magnitude: FloatArray
    term_count: FloatArray
    sums: FloatArray  # of the last forward pass, exact or relaxed
    scores: FloatArray
    point: FloatArray
    trial_slope: FloatArray
    trial_multiplier: FloatArray
    mean_sums: FloatArray  # this field and the next two are moving averages over the gradient ascent steps
    mean_values: FloatArray
    mean_coefficients: FloatArray
    moments: FloatArray  # Adam's gradient moments: two rows for the slopes and two for the multipliers
    sensitivities: FloatArray  # one row per free input: its absolute coefficient in each neuron's bounds
    atom_mask: FloatArray  # 1 for the atoms of the attacked case, else 0
    free_inputs: IntArray  # the inputs that are not fixed; empty if there are more than MAX_SPLIT_INPUTS


def get_node(stack: FloatArray, index: int) -> Node:
    """Return a view of the node at `index` in `stack`."""
    rows = stack[index]
    return Node(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7], rows[8])
