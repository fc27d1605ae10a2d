"""The Kronecker structure of a deep model's matrix: the matricization of one output, even inputs by odd.

A block is a deep model with a single output.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from provenn import limits
from provenn._core.arrays import AnyArray, ObjectArray
from provenn.capacity.arithmetic import EXACT, Ring, estimate_bit_length
from provenn.capacity.circuit import Circuit, Conv, Input, Pool, iterate_convs, replace_nodes
from provenn.capacity.sizes import validate_size
from provenn.capacity.tensor import compute_flat_tensors, matricize
from provenn.errors import InputError
from provenn_spec.circuits import encode_digits

_MAX_EXACT_OPERATIONS = 30_000_000  # the row count cubed, times the bits per entry: at most about a second


def select_output(circuit: Circuit, output: int) -> Conv:
    """Return the block that computes the output of `circuit` with index `output`."""
    if not isinstance(circuit, Conv) or not 0 <= output < circuit.width:
        raise InputError(f"output must be between 0 and {circuit.width - 1}, not {output}.")
    return Conv(circuit.weights[output : output + 1], circuit.child)


def split_block(block: Conv) -> list[Conv]:
    """Split `block` into blocks on consecutive inputs.

    Its matrix is the Kronecker product of their matrices, in reverse order. A Conv whose row has one nonzero
    weight selects a single product from the Pool below it.
    """
    nonzero_columns = np.flatnonzero(~(block.weights[0] == 0))
    if len(nonzero_columns) != 1 or not isinstance(block.child, Pool) or len(block.input_sizes) == 2:
        return [block]
    left = select_output(block.child.left, nonzero_columns[0])
    right = select_output(block.child.right, nonzero_columns[0])
    return split_block(Conv(left.weights * block.weights[:, nonzero_columns], left.child)) + split_block(
        right
    )


def get_leaf_matrices(block: Circuit) -> list[ObjectArray]:
    """Return the matrix that `block` applies to each input."""
    return [conv.weights for conv in iterate_convs(block) if isinstance(conv.child, Input)]


def build_core(block: Circuit) -> Circuit:
    """Build the circuit of the levels of `block` above the leaves, with one input per pair of leaves.

    The block's matrix is U' D V. U and V are the Kronecker products of the even and of the odd leaves,
    and D is diagonal, with the entries of the core's tensor.
    """
    return replace_nodes(block, lambda node: Input(node.width) if _is_leaf_pair(node) else None)


def _is_leaf_pair(node: Circuit) -> bool:
    return isinstance(node, Pool) and len(node.input_sizes) == 2


def compute_restricted_matrix(
    block: Circuit, digit_sets: Sequence[Sequence[int]], ring: Ring = EXACT
) -> AnyArray:
    """Compute the rows and columns of the matrix of `block` whose digit for input i is in `digit_sets[i]`."""
    validate_size(
        max(prod(map(len, digit_sets[::2])), prod(map(len, digit_sets[1::2]))),
        limits.MAX_MATRIX_ROWS,
        "The weights require the rank of a matricization with {} rows or columns",
    )
    leaf_columns = iter(digit_sets)

    def restrict_leaf(node: Circuit) -> Circuit | None:
        if not (isinstance(node, Conv) and isinstance(node.child, Input)):
            return None
        weights = node.weights[:, list(next(leaf_columns))]
        return Conv(weights, Input(weights.shape[1]))

    modes = [mode for mode, digits in enumerate(digit_sets) if len(digits) > 1]  # NumPy allows only 64 axes
    shape = [len(digit_sets[mode]) for mode in modes]
    tensor = compute_flat_tensors(replace_nodes(block, restrict_leaf), ring).reshape(shape)
    return matricize(tensor, [axis for axis, mode in enumerate(modes) if mode % 2 == 0])


def enumerate_indices(digit_sets: Sequence[Sequence[int]], base: int) -> list[int]:
    """List, in ascending order, the indices whose digit i in `base` is in `digit_sets[i]`."""
    indices = [0]
    for exponent, digits in enumerate(digit_sets):
        indices = [digit * base**exponent + index for digit in digits for index in indices]
    return indices


def compute_submatrix(
    block: Circuit, rows: Sequence[int], columns: Sequence[int], ring: Ring = EXACT
) -> AnyArray:
    """Compute the entries of the matrix of `block` in `rows` and `columns`."""
    base, digit_count = block.input_sizes[0], len(block.input_sizes) // 2
    axis_digit_sets, restricted_indices = [], []
    for indices in (rows, columns):
        encodings = (encode_digits(index, [base] * digit_count) for index in indices)
        digit_sets = [sorted(set(digits)) for digits in zip(*encodings, strict=True)]
        validate_size(
            prod(map(len, digit_sets)), limits.MAX_MATRIX_ROWS, "The minor spans {} rows or columns"
        )
        offsets = {index: offset for offset, index in enumerate(enumerate_indices(digit_sets, base))}
        axis_digit_sets.append(digit_sets)
        restricted_indices.append([offsets[index] for index in indices])
    input_digit_sets = [digits for pair in zip(*axis_digit_sets, strict=True) for digits in pair]
    return compute_restricted_matrix(block, input_digit_sets, ring)[np.ix_(*restricted_indices)]


def _estimate_entry_bits(block: Circuit) -> int:
    return sum(
        estimate_bit_length(conv.weights) + conv.child.width.bit_length() for conv in iterate_convs(block)
    )


def is_exactly_tractable(block: Circuit) -> bool:
    """Return whether elimination over the rationals on the matrix of `block` is within the cost limit."""
    row_count = prod(block.input_sizes[::2])
    operation_count = row_count**2 * max(row_count, *(conv.child.width for conv in iterate_convs(block)))
    return (
        operation_count <= _MAX_EXACT_OPERATIONS
        and operation_count * _estimate_entry_bits(block) <= _MAX_EXACT_OPERATIONS
    )
