"""Input-dependent tensors, represented as affine forms over the neurons emitted so far.

Additions and scalings fold into the preceding form, so that a MatMul, its bias and a batch normalization
become one neuron. Folding never cancels terms, so the magnitude of the terms still bounds the rounding error
of the operations, whether or not a runtime fuses them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, IntArray
from provenn.errors import InputError
from provenn.networks.validation import validate_limit

PADDING = -1  # the element or neuron index that denotes the constant 0


@dataclass(frozen=True)
class Tensor:
    """Element k, in C order, is weights[k] . neurons + bias[k]."""

    shape: tuple[int, ...]
    weights: sparse.csr_array
    bias: FloatArray
    bias_magnitude: FloatArray
    rounding_count: FloatArray
    # bounds the ratio, in either direction, between an intermediate value and its folded term
    gain: float = 1.0

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def indices(self) -> IntArray:
        return np.arange(self.size).reshape(self.shape)

    def take(self, indices: IntArray) -> Tensor:
        """Return the elements at `indices`, in the shape of `indices`."""
        validate_shape(indices.shape)
        rows = indices.ravel()
        if np.array_equal(rows, np.arange(self.size)):
            return replace(self, shape=indices.shape)
        source = concatenate_tensors([self, create_constant(np.zeros(1))])
        validate_limit(np.diff(source.weights.indptr)[rows].sum(), limits.MAX_NETWORK_WEIGHTS, "weights")
        bias, magnitudes, rounding_count = (
            source.bias[rows],
            source.bias_magnitude[rows],
            source.rounding_count[rows],
        )
        return Tensor(indices.shape, source.weights[rows], bias, magnitudes, rounding_count, self.gain)

    def broadcast(self, shape: tuple[int, ...]) -> Tensor:
        return self.take(np.broadcast_to(self.indices, np.broadcast_shapes(self.shape, shape)))

    def add_roundings(self, count: FloatArray | float) -> Tensor:
        return replace(self, rounding_count=self.rounding_count + count)

    def find_neurons(self) -> IntArray | None:
        """Return the neuron indices if every element is exactly one distinct neuron, else None."""
        neurons = self.weights.indices
        is_identity = (
            np.all(np.diff(self.weights.indptr) == 1)
            and np.all(self.weights.data == 1)
            and not self.bias_magnitude.any()
            and not self.rounding_count.any()
            and len(np.unique(neurons)) == self.size
        )
        return neurons.astype(np.int64).reshape(self.shape) if is_identity else None


def validate_shape(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise InputError(f"a tensor of shape {shape} has no elements")
    validate_limit(math.prod(shape), limits.MAX_NEURONS, "elements in one tensor")


def create_constant(values: AnyArray) -> Tensor:
    validate_shape(values.shape)
    bias = values.astype(np.float64).ravel()
    empty_weights = sparse.csr_array((len(bias), limits.MAX_NEURONS))
    return Tensor(values.shape, empty_weights, bias, np.abs(bias), np.zeros(len(bias)))


def create_weighted_sums(neurons: IntArray, weights: AnyArray) -> Tensor:
    """Return the exact sums of `neurons` times `weights` along the last axis, after broadcasting."""
    shape = np.broadcast_shapes(neurons.shape, weights.shape)
    validate_shape(shape[:-1])
    validate_limit(math.prod(shape), limits.MAX_NETWORK_WEIGHTS, "weights")
    neurons, weights = (np.broadcast_to(array, shape).reshape(-1, shape[-1]) for array in (neurons, weights))
    mask = (neurons != PADDING) & (weights != 0)
    row_starts = np.concatenate([[0], np.cumsum(mask.sum(axis=1))])
    matrix = sparse.csr_array(
        (weights[mask].astype(np.float64), neurons[mask], row_starts), shape=(len(mask), limits.MAX_NEURONS)
    )
    zeros = np.zeros(len(mask))
    return Tensor(shape[:-1], matrix, zeros, zeros, zeros)


def create_neuron_tensor(neurons: IntArray) -> Tensor:
    return create_weighted_sums(neurons[..., None], np.ones(1))


def concatenate_tensors(tensors: list[Tensor]) -> Tensor:
    """Return the elements of all `tensors` as one 1-D tensor."""
    element_count = sum(tensor.size for tensor in tensors)
    validate_limit(sum(tensor.weights.nnz for tensor in tensors), limits.MAX_NETWORK_WEIGHTS, "weights")
    validate_limit(element_count, limits.MAX_NEURONS + 1, "elements in one tensor")
    return Tensor(
        (element_count,),
        sparse.vstack([tensor.weights for tensor in tensors], format="csr"),
        np.concatenate([tensor.bias for tensor in tensors]),
        np.concatenate([tensor.bias_magnitude for tensor in tensors]),
        np.concatenate([tensor.rounding_count for tensor in tensors]),
        max(tensor.gain for tensor in tensors),
    )
