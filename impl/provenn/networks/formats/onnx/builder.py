"""Tensor arithmetic that emits neurons wherever an operation cannot be folded into an affine form."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, IntArray
from provenn.networks.formats.onnx.tensor import Tensor, create_constant, create_neuron_tensor
from provenn.networks.network import (
    Layer,
    Network,
    NeuronParameters,
    concatenate_parameters,
    stack_square_matrix,
)
from provenn.networks.validation import validate_limit

# The engine's overflow and underflow margins allow for folded scale factors up to this value.
MAX_GAIN = 2.0**24


class Builder:
    def __init__(self, input_count: int, has_float32: bool, has_float64: bool) -> None:
        self.input_count = input_count
        self.has_float64 = has_float64
        self.layers: list[Layer] = []
        self.is_rational = True
        self.block_ends: list[int] = []  # the neuron count after each call of `emit_neurons`
        self._unit_roundoff = 2.0**-24 if has_float32 else 2.0**-53
        self._blocks: list[sparse.csr_array] = []
        self._parameters: list[NeuronParameters] = []
        self._neuron_count = self._weight_count = 0
        self.layers.append(Layer("input", self.emit_neurons(create_constant(np.zeros(input_count)))))

    def emit_neurons(
        self, x: Tensor, negative_slope: FloatArray | float = 1.0, activation_error: float | None = None
    ) -> IntArray:
        """Emit neurons whose sums are `x`: sigmoids if `activation_error` is given, else leaky ReLUs."""
        first_neuron, self._neuron_count = self._neuron_count, self._neuron_count + x.size
        self._weight_count += x.weights.nnz
        validate_limit(self._neuron_count, limits.MAX_NEURONS, "neurons")
        validate_limit(self._weight_count, limits.MAX_NETWORK_WEIGHTS, "weights")
        # In channels-last order, a convolution reads long runs of consecutive neurons.
        order = (np.moveaxis(x.indices, 1, -1) if len(x.shape) > 2 else x.indices).ravel()
        negative_slopes = np.broadcast_to(negative_slope, x.shape).astype(np.float64).ravel()[order]
        x, shape = x.take(order), x.shape
        is_sigmoid, activation_errors = (
            np.full(x.size, activation_error is not None),
            np.full(x.size, activation_error or 0.0),
        )
        self._blocks.append(x.weights)
        self.block_ends.append(self._neuron_count)
        self._parameters.append(
            NeuronParameters(
                x.bias, x.bias_magnitude, x.rounding_count, negative_slopes, is_sigmoid, activation_errors
            )
        )
        self.is_rational &= activation_error is None
        return (first_neuron + np.argsort(order)).reshape(shape)

    def materialize_neurons(self, x: Tensor) -> IntArray:
        neurons = x.find_neurons()
        return self.emit_neurons(x) if neurons is None else neurons

    def materialize_tensor(self, x: Tensor) -> Tensor:
        return create_neuron_tensor(self.materialize_neurons(x))

    def _stop_folding(self, x: Tensor) -> Tensor:
        """Materialize `x` but keep its rounding counts: a runtime may fuse later nodes into its sums."""
        return self.materialize_tensor(x).add_roundings(
            (x.rounding_count > 0) * (x.rounding_count + np.diff(x.weights.indptr))
        )

    def apply_relu(self, x: Tensor) -> Tensor:
        return create_neuron_tensor(self.emit_neurons(x, negative_slope=0.0))

    def add(self, x: Tensor, y: Tensor, rounding_count: float = 1.0) -> Tensor:
        x, y = x.broadcast(y.shape), y.broadcast(x.shape)
        if not y.weights.nnz and not y.bias_magnitude.any():
            return x
        has_shared_neurons = (
            x.weights.nnz and y.weights.nnz and x.weights.astype(bool).multiply(y.weights.astype(bool)).nnz
        )
        if has_shared_neurons:
            x, y = self._stop_folding(x), self._stop_folding(y)
        bias = x.bias + y.bias
        self.is_rational &= bool(np.all((bias - x.bias == y.bias) & (bias - y.bias == x.bias)))
        magnitudes, rounding_counts = (
            x.bias_magnitude + y.bias_magnitude,
            x.rounding_count + y.rounding_count + rounding_count,
        )
        return Tensor(x.shape, x.weights + y.weights, bias, magnitudes, rounding_counts, max(x.gain, y.gain))

    def scale(self, x: Tensor, factors: AnyArray | float, rounding_count: float = 1.0) -> Tensor:
        x = x.broadcast(np.shape(factors))
        flat_factors = np.broadcast_to(factors, x.shape).astype(np.float64).ravel()
        if np.all(flat_factors == 1) and rounding_count <= 1:
            return x
        magnitudes = np.abs(flat_factors)
        gain = max(magnitudes.max(), 1 / magnitudes.min()) if magnitudes.all() else np.inf
        if x.gain * gain > MAX_GAIN:
            x = self._stop_folding(x)
        self.is_rational &= bool(np.all(magnitudes == 1)) or all(
            map(_is_float32, (flat_factors, x.bias, x.weights.data))
        )
        weights = x.weights.copy()
        weights.data *= np.repeat(flat_factors, np.diff(weights.indptr))
        scaled_tensor = Tensor(
            x.shape,
            weights,
            x.bias * flat_factors,
            x.bias_magnitude * magnitudes,
            x.rounding_count + rounding_count,
        )
        return (
            self._stop_folding(scaled_tensor)
            if gain > MAX_GAIN
            else replace(scaled_tensor, gain=x.gain * gain)
        )

    def negate(self, x: Tensor) -> Tensor:
        return replace(x, weights=-x.weights, bias=-x.bias)

    def compute_maximum(self, x: Tensor, y: Tensor) -> Tensor:
        """Return `y + relu(x - y)`. A runtime computes a maximum without rounding."""
        if y.rounding_count.any() or y.weights.nnz:
            y = self.materialize_tensor(y)
        if x.rounding_count.any():
            x = self.materialize_tensor(x)
        return self.add(self.apply_relu(self.add(x, self.negate(y), rounding_count=0)), y, rounding_count=0)

    def compute_minimum(self, x: Tensor, y: Tensor) -> Tensor:
        return self.negate(self.compute_maximum(self.negate(x), self.negate(y)))

    def build_network(self, outputs: list[Tensor]) -> Network:
        output_neurons = np.concatenate([self.materialize_neurons(output).ravel() for output in outputs])
        # In a property, X is the input before its conversion to float32 and Y the value after it.
        if output_neurons.min() < self.input_count:
            output_neurons = self.emit_neurons(create_neuron_tensor(output_neurons))
        layers = [layer for layer in self.layers if not np.array_equal(layer.neurons, output_neurons)]
        return Network(
            self.input_count,
            stack_square_matrix(self._blocks),
            concatenate_parameters(self._parameters),
            output_neurons,
            (*layers, Layer("output", output_neurons)),
            self._unit_roundoff,
            self.is_rational,
        )


def _is_float32(values: FloatArray) -> bool:
    """Return whether all `values` are float32 numbers, whose pairwise products are exact in float64."""
    return bool(np.all(values.astype(np.float32) == values))
