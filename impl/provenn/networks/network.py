"""A network as a sequence of neurons in topological order, starting with the inputs.

Neuron i computes the sum (pre-activation) z[i] = weights[i] . a + bias[i] and the activation a[i] = f(z[i]),
where f is the sigmoid or a leaky ReLU. A negative slope of 0 gives ReLU, and 1 the identity. Convolution,
pooling, clipping and residual sums are all lowered to this form.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn.errors import InputError


class Arithmetic(StrEnum):
    FLOAT32 = "float32"  # over the reals, and as executed in any summation order
    REAL = "real"  # over the reals only


type ArithmeticName = Literal["float32", "real"]


def parse_arithmetic(name: str) -> Arithmetic:
    try:
        return Arithmetic(name)
    except ValueError:
        raise InputError(f"arithmetic must be float32 or real, not {name!r}.") from None


class NeuronParameters(NamedTuple):
    """The parameters of each neuron other than its weights."""

    bias: FloatArray
    bias_magnitude: FloatArray  # the sum of the absolute values of the constants that make up the bias
    rounding_count: FloatArray  # roundings per term beyond those of the dot product; 0 if execution is exact
    negative_slope: FloatArray
    is_sigmoid: BoolArray
    activation_error: FloatArray  # the maximum absolute error of an executed sigmoid


class Layer(NamedTuple):
    name: str
    neurons: IntArray


@dataclass(frozen=True)
class Network:
    input_count: int
    weights: sparse.csr_array
    parameters: NeuronParameters
    outputs: IntArray
    layers: tuple[Layer, ...]
    unit_roundoff: float  # the relative error of one executed operation
    is_rational: bool  # there is no sigmoid, and lowering rounded no weight

    def __len__(self) -> int:
        return len(self.parameters.bias)


def concatenate_parameters(blocks: list[NeuronParameters]) -> NeuronParameters:
    return NeuronParameters._make(np.concatenate(columns) for columns in zip(*blocks, strict=True))


def create_linear_parameters(bias: FloatArray, rounding_count: FloatArray | float = 0.0) -> NeuronParameters:
    """Return the parameters of neurons that have `bias` and the identity activation."""
    zeros = np.zeros(len(bias))
    return NeuronParameters(bias, np.abs(bias), zeros + rounding_count, zeros + 1, zeros > 0, zeros)


def stack_square_matrix(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    """Stack the rows of `blocks` into a square matrix."""
    row_count = sum(block.shape[0] for block in blocks)
    resized_blocks = [
        sparse.csr_array((block.data, block.indices, block.indptr), shape=(block.shape[0], row_count))
        for block in blocks
    ]
    return sparse.vstack(resized_blocks, format="csr")
