"""Lowers dense layers, elementwise arithmetic and activations."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from provenn._core.arrays import AnyArray
from provenn.errors import InputError
from provenn.networks.formats.onnx.builder import Builder
from provenn.networks.formats.onnx.call import Operator, OperatorCall, Value, convert_to_tensor
from provenn.networks.formats.onnx.tensor import (
    Tensor,
    create_constant,
    create_neuron_tensor,
    create_weighted_sums,
    validate_shape,
)

# The maximum absolute errors of onnxruntime's rational approximations.
SIGMOID_ERROR = 1e-6
TANH_ERROR = 1e-6
# A runtime may move a constant factor from one operand of a matrix product to the other.
PRODUCT_ROUNDING_COUNT = 2

_CAST_TYPES = {1: np.float32, 6: np.int32, 7: np.int64, 11: np.float64}


def _multiply_matrices(builder: Builder, left: Value, right: Value) -> Tensor:
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        raise InputError("operand 1 or operand 2 must be a constant")
    left_array = builder.materialize_neurons(left) if isinstance(left, Tensor) else left
    right_array = (
        right
        if isinstance(left, Tensor) and isinstance(right, np.ndarray)
        else builder.materialize_neurons(convert_to_tensor(right))
    )
    if right_array.ndim > 1:
        left_array, right_array = (
            (left_array[..., None, :], right_array.mT[..., None, :, :])
            if left_array.ndim > 1
            else (left_array, right_array.mT)
        )
    if left_array.shape[-1] != right_array.shape[-1]:
        raise InputError(f"shapes {left.shape} and {right.shape} do not match")
    return (
        create_weighted_sums(left_array, right_array)
        if isinstance(left, Tensor)
        else create_weighted_sums(right_array, left_array)
    ).add_roundings(PRODUCT_ROUNDING_COUNT)


def _lower_gemm(call: OperatorCall) -> Value:
    def get_matrix(index: int, transpose_attribute: str) -> Value:
        x = call.get_value(index)
        if not call.attributes.get(transpose_attribute):
            return x
        return x.take(x.indices.T) if isinstance(x, Tensor) else x.T

    builder = call.builder
    product = _multiply_matrices(builder, get_matrix(0, "transA"), get_matrix(1, "transB"))
    product = builder.scale(product, call.attributes.get("alpha", 1.0))
    if not call.has_operand(2):
        return product
    return builder.add(product, builder.scale(call.get_tensor(2), call.attributes.get("beta", 1.0)))


def _create_binary_operator(
    tensor_operation: Callable[[OperatorCall], Tensor], integer_operation: Callable[..., AnyArray]
) -> Operator:
    """Return an operator that applies `integer_operation` to shape arithmetic, else `tensor_operation`."""

    def lower_call(call: OperatorCall) -> Value:
        if all(isinstance(x, np.ndarray) and x.dtype.kind == "i" for x in call.operands):
            validate_shape(np.broadcast_shapes(call.get_value(0).shape, call.get_value(1).shape))
            return np.asarray(integer_operation(call.get_constant(0), call.get_constant(1)))
        return tensor_operation(call)

    return lower_call


def _lower_mul(call: OperatorCall) -> Tensor:
    tensor_index = int(isinstance(call.get_value(1), Tensor))
    return call.builder.scale(call.get_tensor(tensor_index), call.get_constant(1 - tensor_index))


def _lower_div(call: OperatorCall) -> Tensor:
    divisors = call.get_constant(1).astype(np.float64)
    if not divisors.all():
        raise InputError("the divisor (operand 2) contains zero")
    call.builder.is_rational &= bool(np.all(np.abs(np.frexp(divisors)[0]) == 0.5))
    return call.builder.scale(call.get_tensor(0), 1 / divisors, rounding_count=2)


def _lower_batch_normalization(call: OperatorCall) -> Value:
    if call.attributes.get("training_mode") or call.output_count > 1:
        raise InputError("training mode is not supported; export the model for inference")
    builder, x = call.builder, call.get_tensor(0)
    gamma, beta, mean, variance = (
        parameter.astype(np.float64).reshape(parameter.shape + (1,) * (len(x.shape) - 1 - parameter.ndim))
        for parameter in map(call.get_constant, range(1, 5))
    )
    adjusted_variance = variance + call.attributes.get("epsilon", float(np.float32(1e-5)))
    if np.any(adjusted_variance < 2.0**-100):
        raise InputError(f"variance + epsilon must be positive, but its minimum is {adjusted_variance.min()}")
    builder.is_rational = False
    # A runtime may scale x and the mean separately, so both incur all roundings of the factor.
    centered = builder.add(x, create_constant(-mean), rounding_count=8)
    return builder.add(
        builder.scale(centered, gamma / np.sqrt(adjusted_variance), rounding_count=6),
        create_constant(beta),
        rounding_count=2,
    )


def _lower_leaky_relu(call: OperatorCall, negative_slope: AnyArray | float) -> Tensor:
    # Rounding the product with the negative slope is equivalent to one more rounding of the sum.
    x = call.get_tensor(0).add_roundings(float(np.any(negative_slope)))
    return create_neuron_tensor(call.builder.emit_neurons(x, np.asarray(negative_slope, np.float64)))


def _lower_sigmoid(call: OperatorCall) -> Value:
    return create_neuron_tensor(call.builder.emit_neurons(call.get_tensor(0), activation_error=SIGMOID_ERROR))


def _lower_tanh(call: OperatorCall) -> Value:
    """Lower Tanh as `2 * sigmoid(2 * x) - 1`."""
    builder = call.builder
    sigmoid = create_neuron_tensor(
        builder.emit_neurons(
            builder.scale(call.get_tensor(0), 2.0, rounding_count=0), activation_error=TANH_ERROR / 2
        )
    )
    return builder.add(
        builder.scale(sigmoid, 2.0, rounding_count=0), create_constant(np.array(-1.0)), rounding_count=0
    )


def _lower_clip(call: OperatorCall) -> Value:
    x, max_float32 = call.get_tensor(0), np.finfo(np.float32).max
    lower, upper = (
        np.array(call.get_parameter("min", 1, -np.inf)),
        np.array(call.get_parameter("max", 2, np.inf)),
    )
    if np.isnan(lower) or np.isnan(upper):
        raise InputError(f"min={lower} and max={upper} must not be NaN")
    if lower > -max_float32:
        x = call.builder.compute_maximum(x, create_constant(lower))
    return call.builder.compute_minimum(x, create_constant(upper)) if upper < max_float32 else x


def _lower_cast(call: OperatorCall) -> Value:
    x, target_dtype = call.get_value(0), _CAST_TYPES.get(call.attributes["to"])
    if target_dtype is None or (isinstance(x, Tensor) and target_dtype not in (np.float32, np.float64)):
        raise InputError(f"only casts to float and double are supported, not to={call.attributes['to']}")
    if not isinstance(x, Tensor):
        return x.astype(target_dtype)
    return x.add_roundings(1) if target_dtype is np.float32 and call.builder.has_float64 else x


def _create_variadic_operator(
    binary_operation: Callable[[Builder, Tensor, Tensor], Tensor],
) -> Callable[[OperatorCall], Tensor]:
    return lambda call: reduce(
        lambda x, y: binary_operation(call.builder, x, y), map(call.get_tensor, range(len(call.operands)))
    )


OPERATORS: dict[str, Operator] = {
    "Add": _create_binary_operator(_create_variadic_operator(Builder.add), np.add),
    "BatchNormalization": _lower_batch_normalization,
    "Cast": _lower_cast,
    "Clip": _lower_clip,
    "Div": _create_binary_operator(
        _lower_div, lambda dividend, divisor: (dividend - np.fmod(dividend, divisor)) // divisor
    ),
    "Gemm": _lower_gemm,
    "LeakyRelu": lambda call: _lower_leaky_relu(call, call.attributes.get("alpha", float(np.float32(0.01)))),
    "MatMul": lambda call: _multiply_matrices(call.builder, call.get_value(0), call.get_value(1)),
    "Max": _create_variadic_operator(Builder.compute_maximum),
    "Min": _create_variadic_operator(Builder.compute_minimum),
    "Mul": _create_binary_operator(_lower_mul, np.multiply),
    "Neg": lambda call: call.builder.negate(call.get_tensor(0)),
    "PRelu": lambda call: _lower_leaky_relu(call, call.get_constant(1)),
    "Relu": lambda call: _lower_leaky_relu(call, 0.0),
    "Sigmoid": _lower_sigmoid,
    "Sub": _create_binary_operator(
        _create_variadic_operator(lambda builder, x, y: builder.add(x, builder.negate(y))), np.subtract
    ),
    "Tanh": _lower_tanh,
}
