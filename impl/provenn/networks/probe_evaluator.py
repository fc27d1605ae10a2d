"""Evaluates a `Network` at the self-check's probes, with a bound on the rounding error of execution."""

import numpy as np
from scipy import sparse, special

from provenn._core.arrays import AnyArray, BoolArray, FloatArray, IntArray
from provenn.networks.engine.intervals import FLOAT64_EPSILON
from provenn.networks.formats.onnx.tensor import Tensor
from provenn.networks.network import Arithmetic, Network
from provenn.networks.search.packing import OVERFLOW_THRESHOLD, UNDERFLOW_ERRORS

_UNDERFLOW_ERROR = UNDERFLOW_ERRORS[Arithmetic.FLOAT32]


class ProbeEvaluator:
    """The activation of each neuron (row) at each probe (column), with a bound on its execution error."""

    def __init__(self, network: Network, inputs: AnyArray) -> None:
        self._network, self._evaluated_count = network, network.input_count
        self._values, self._errors = np.zeros((2, len(network), inputs.shape[1]))
        self._values[: network.input_count] = inputs
        self._max_magnitude = np.abs(self._values).max(axis=0)

    @property
    def is_in_range(self) -> BoolArray:
        """For each probe, whether overflow and NaN are excluded for all values evaluated so far."""
        return np.asarray(self._max_magnitude < OVERFLOW_THRESHOLD)

    def get_values(self, neurons: IntArray) -> tuple[FloatArray, FloatArray]:
        return self._values[neurons], self._errors[neurons]

    def set_values(self, neurons: IntArray, values: AnyArray) -> None:
        self._values[neurons], self._errors[neurons] = values, 0

    def evaluate_sums(self, tensor: Tensor) -> tuple[FloatArray, FloatArray]:
        """Return the elements of `tensor`, and the rounding bound that the verifier assumes for them."""
        tensor_weights = tensor.weights
        shape = tensor.size, len(self._network)
        weights = sparse.csr_array(
            (tensor_weights.data, tensor_weights.indices, tensor_weights.indptr), shape=shape
        )
        absolute_weights = sparse.csr_array(
            (np.abs(tensor_weights.data), weights.indices, weights.indptr), shape=shape
        )
        inherited_error = absolute_weights @ self._errors
        magnitude = absolute_weights @ np.abs(self._values) + inherited_error + tensor.bias_magnitude[:, None]
        self._max_magnitude = np.maximum(self._max_magnitude, magnitude.max(axis=0))
        rounding_count = np.diff(tensor_weights.indptr) + tensor.rounding_count
        execution_error = rounding_count * self._network.unit_roundoff * (tensor.rounding_count > 0)
        relative_error = (
            np.where(execution_error < 0.5, execution_error / (1 - execution_error), np.inf)
            + (4 * rounding_count + 32) * FLOAT64_EPSILON
        )
        error = (
            inherited_error
            + relative_error[:, None] * magnitude
            + _UNDERFLOW_ERROR * (1 + self._max_magnitude)
        )
        return weights @ self._values + tensor.bias[:, None], np.fmin(error, np.inf)  # NaN becomes inf

    def evaluate_block(self, end: int) -> None:
        """Evaluate the remaining neurons before index `end`. They must not read each other."""
        block, parameters = slice(self._evaluated_count, end), self._network.parameters
        weights = self._network.weights[block]
        sums, errors = self.evaluate_sums(
            Tensor(
                weights.shape[:1],
                weights,
                parameters.bias[block],
                parameters.bias_magnitude[block],
                parameters.rounding_count[block],
            )
        )
        slopes = parameters.negative_slope[block, None]
        values = np.where(sums > 0, sums, slopes * sums)
        if parameters.is_sigmoid[block].any():
            values = np.where(parameters.is_sigmoid[block, None], special.expit(sums), values)
        self._values[block] = values
        self._errors[block] = (
            errors * np.maximum(1, np.abs(slopes)) + parameters.activation_error[block, None]
        )
        self._max_magnitude = np.maximum(self._max_magnitude, np.abs(values).max(axis=0))
        self._evaluated_count = end
