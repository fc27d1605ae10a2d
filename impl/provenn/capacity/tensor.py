"""Circuit evaluation, a circuit's tensors, and their matricization."""

# crosshair: off
# CrossHair cannot construct NumPy arrays. Debug mode checks these contracts, and the theorem registry
# verifies them for small shapes.

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from provenn import debug, limits
from provenn._core.arrays import AnyArray, IntArray, ObjectArray
from provenn.capacity.arithmetic import EXACT, ExactArrayLike, Ring, convert_to_exact
from provenn.capacity.circuit import Circuit, Conv, Pool
from provenn.capacity.sizes import MAX_DEBUG_ENTRIES, validate_size
from provenn.errors import InputError
from provenn.kernels.contracts import ensure
from provenn_spec.circuits import compute_tensor_index, contract_tensor, create_unit_vectors, encode_digits

_SAMPLE_SIZE = 64


def _sample_indices(shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield evenly spaced indices into an array of `shape`, or all of them if the array is small."""
    size = prod(shape)
    return (tuple(encode_digits(offset, shape)) for offset in range(0, size, size // _SAMPLE_SIZE | 1))


def _is_checkable(array: AnyArray) -> bool:
    """Return whether debug mode is on and `array` is numeric. Equality of symbolic terms needs a solver."""
    return bool(debug.level) and all(hasattr(x, "denominator") for x in array.flat)


def _is_contraction(circuit: Circuit, inputs: Sequence[ExactArrayLike], result: ObjectArray) -> bool:
    if not _is_checkable(result) or prod(circuit.input_sizes) > MAX_DEBUG_ENTRIES:
        return True
    vectors = [list(convert_to_exact(vector)) for vector in inputs]
    return list(result) == [contract_tensor(tensor, vectors) for tensor in tensors(circuit)]


def _has_unit_vector_outputs(circuit: Circuit, ring: Ring, result: AnyArray) -> bool:
    return not _is_checkable(result[..., 0]) or all(
        np.array_equal(
            np.moveaxis(result, 0, -1)[index],
            ring.embed_array(
                _evaluate_node(
                    circuit, map(convert_to_exact, create_unit_vectors(index, circuit.input_sizes))
                )
            ),
        )
        for index in _sample_indices(circuit.input_sizes)
    )


def _is_matricization(tensor: AnyArray, row_modes: Sequence[int] | None, result: AnyArray) -> bool:
    modes = range(0, tensor.ndim, 2) if row_modes is None else row_modes
    return not _is_checkable(result[:1]) or all(
        result[row, column] == tensor[compute_tensor_index(row, column, tensor.shape, modes)]
        for row, column in _sample_indices(result.shape)
    )


@ensure(_is_contraction, "evaluate_net_from_tensors")
def evaluate(circuit: Circuit, inputs: Sequence[ExactArrayLike]) -> ObjectArray:
    """Evaluate `circuit` on `inputs` in exact arithmetic (Isabelle: evaluate_net).

    Parameters
    ----------
    circuit : Circuit
        The root node of the circuit.
    inputs : sequence of array_like
        One vector per input, with the lengths `circuit.input_sizes`.

    Returns
    -------
    ndarray of shape (circuit.width,)
        The outputs, as `int` and `Fraction` objects.

    Raises
    ------
    InputError
        If `inputs` has the wrong shapes, or an entry that is not a finite real number.

    Examples
    --------
    >>> from provenn.capacity import Conv, Input, Pool, evaluate
    >>> evaluate(Conv([[1, 2]], Pool(Input(2), Input(2))), [[1, 2], [3, 5]]).tolist()
    [23]
    """
    vectors = [convert_to_exact(vector) for vector in inputs]
    if (shapes := [vector.shape for vector in vectors]) != [(size,) for size in circuit.input_sizes]:
        raise InputError(
            f"inputs must be vectors of lengths {list(circuit.input_sizes)}, not arrays of shapes {shapes}."
        )
    return _evaluate_node(circuit, iter(vectors))


def _evaluate_node(node: Circuit, inputs: Iterator[ObjectArray]) -> ObjectArray:
    match node:
        case Conv(weights, child):
            return EXACT.multiply_matrices(weights, _evaluate_node(child, inputs))
        case Pool(left, right):
            return EXACT.multiply_entries(_evaluate_node(left, inputs), _evaluate_node(right, inputs))
    return next(inputs)


@ensure(_has_unit_vector_outputs, "lookup_tensors_from_net")
def tensors(circuit: Circuit, ring: Ring = EXACT) -> ObjectArray | IntArray:
    """Compute the coefficient tensor of each output of `circuit` (Isabelle: tensors_from_net).

    Parameters
    ----------
    circuit : Circuit
        The root node of the circuit.
    ring : provenn.capacity.arithmetic.Ring, optional
        The arithmetic to use. The default is exact.

    Returns
    -------
    ndarray of shape (circuit.width, *circuit.input_sizes)
        `int` and `Fraction` objects, or int64 residues if `ring` has a modulus.

    Raises
    ------
    InputError
        If a layer has more than `limits.MAX_TENSOR_ENTRIES` entries, or `circuit` more than 63 inputs.

    Examples
    --------
    >>> from provenn.capacity import Conv, Input, Pool, tensors
    >>> tensors(Conv([[1, 2]], Pool(Input(2), Input(2)))).tolist()
    [[[1, 0], [0, 2]]]
    """
    validate_size(
        circuit.width * prod(circuit.input_sizes), limits.MAX_TENSOR_ENTRIES, "The tensors have {} entries"
    )
    validate_size(len(circuit.input_sizes), 63, "The tensors have {} axes")  # NumPy's limit
    return compute_flat_tensors(circuit, ring).reshape(circuit.width, *circuit.input_sizes)


def compute_flat_tensors(circuit: Circuit, ring: Ring) -> AnyArray:
    """Compute the tensor of each output of `circuit` in `ring` as one row, flattened in C order."""
    validate_size(
        circuit.width * prod(circuit.input_sizes),
        limits.MAX_TENSOR_ENTRIES,
        "A layer's tensors have {} entries",
    )
    match circuit:
        case Conv(weights, Pool(left, right)):  # sums over the pool's width without materializing the terms
            a, b = compute_flat_tensors(left, ring).T, compute_flat_tensors(right, ring)
            rows = ring.embed_array(weights)
            return np.stack(
                [ring.multiply_matrices(ring.multiply_entries(a, row), b).ravel() for row in rows]
            )
        case Conv(weights, Conv() as child):
            return ring.multiply_matrices(ring.embed_array(weights), compute_flat_tensors(child, ring))
        case Conv(weights, _):
            return ring.embed_array(weights)
        case Pool(left, right):
            a, b = compute_flat_tensors(left, ring), compute_flat_tensors(right, ring)
            return np.reshape(ring.multiply_entries(a[:, :, None], b[:, None, :]), (circuit.width, -1))
    return ring.embed_array(np.eye(circuit.width, dtype=object))


@ensure(_is_matricization, "matricize")
def matricize[T: np.generic](tensor: NDArray[T], row_modes: Sequence[int] | None = None) -> NDArray[T]:
    """Unfold `tensor` into a matrix whose rows are indexed by `row_modes` (Isabelle: matricize).

    In a row or column index, the first mode is the least significant digit.

    Parameters
    ----------
    tensor : ndarray
        The tensor, with one axis per mode.
    row_modes : sequence of int, optional
        The modes that index the rows. The default is the even modes.

    Returns
    -------
    ndarray
        The matrix, with the dtype of `tensor`.

    Raises
    ------
    InputError
        If `row_modes` has a duplicate, or a mode that is out of range.

    Examples
    --------
    >>> import numpy as np
    >>> from provenn.capacity import matricize
    >>> matricize(np.arange(8).reshape(2, 2, 2)).tolist()
    [[0, 2], [4, 6], [1, 3], [5, 7]]
    """
    modes = range(tensor.ndim)
    row_axes = sorted(modes[::2] if row_modes is None else row_modes)
    column_axes = [mode for mode in modes if mode not in row_axes]
    if len(row_axes) + len(column_axes) != tensor.ndim:
        raise InputError(f"row_modes must be distinct and between 0 and {tensor.ndim - 1}, not {row_modes}.")
    row_count = prod(tensor.shape[axis] for axis in row_axes)
    return tensor.transpose(row_axes[::-1] + column_axes[::-1]).reshape(row_count, -1)
