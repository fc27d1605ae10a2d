"""Lowers the operators that rearrange elements without arithmetic."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from provenn import limits
from provenn._core.arrays import AnyArray
from provenn.errors import InputError
from provenn.networks.formats.onnx.call import Operator, OperatorCall, Value, convert_to_tensor
from provenn.networks.formats.onnx.tensor import PADDING, Tensor, concatenate_tensors, validate_shape
from provenn.networks.validation import validate_limit


def _rearrange_elements(x: Value, rearrange: Callable[[AnyArray], AnyArray]) -> Value:
    return x.take(np.asarray(rearrange(x.indices))) if isinstance(x, Tensor) else np.asarray(rearrange(x))


def _create_layout_operator(rearrange: Callable[[OperatorCall, AnyArray], AnyArray]) -> Operator:
    return lambda call: _rearrange_elements(call.get_value(0), lambda x: rearrange(call, x))


def _apply_reshape(call: OperatorCall, x: AnyArray) -> AnyArray:
    shape = call.get_constant(1).tolist()
    if call.attributes.get("allowzero"):
        return x.reshape(shape)
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


def _apply_flatten(call: OperatorCall, x: AnyArray) -> AnyArray:
    return x.reshape(math.prod(x.shape[: call.attributes.get("axis", 1)]), -1)


def _apply_squeeze(call: OperatorCall, x: AnyArray) -> AnyArray:
    axes = call.get_parameter("axes", 1)
    return np.squeeze(x, tuple(axes) if axes else None)


def _apply_gather(call: OperatorCall, x: AnyArray) -> AnyArray:
    indices, axis = call.get_constant(1), call.attributes.get("axis", 0)
    validate_limit(
        indices.size * x.size // x.shape[axis], limits.MAX_NETWORK_WEIGHTS, "elements in one tensor"
    )
    return np.take(x, indices, axis)


def _apply_slice(call: OperatorCall, x: AnyArray) -> AnyArray:
    starts, ends = call.get_parameter("starts", 1), call.get_parameter("ends", 2)
    axes, steps = (
        call.get_parameter("axes", 3, range(len(starts))),
        call.get_parameter("steps", 4, [1] * len(starts)),
    )
    slices = [slice(None)] * x.ndim
    for axis, start, end, step in zip(
        normalize_axis_tuple(axes, x.ndim, "axes"), starts, ends, steps, strict=True
    ):
        slices[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(slices)]


def _apply_expand(call: OperatorCall, x: AnyArray) -> AnyArray:
    shape = np.broadcast_shapes(x.shape, tuple(call.get_constant(1).tolist()))
    validate_shape(shape)
    return np.broadcast_to(x, shape)


def _lower_pad(call: OperatorCall) -> Value:
    x, pads, mode = call.get_tensor(0), call.get_parameter("pads", 1), call.attributes.get("mode", "constant")
    if np.any(call.get_parameter("value", 2, 0)):
        raise InputError(f"only padding with 0 is supported, not value={call.get_parameter('value', 2)}")
    pad_widths = [(0, 0)] * len(x.shape)
    axes = normalize_axis_tuple(call.get_parameter("axes", 3, range(len(x.shape))), len(x.shape), "axes")
    for axis, pad_before, pad_after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        pad_widths[axis] = pad_before, pad_after
    validate_shape(tuple(size + sum(width) for size, width in zip(x.shape, pad_widths, strict=True)))
    if mode == "constant":
        return x.take(np.pad(x.indices, pad_widths, constant_values=PADDING))
    return x.take(np.pad(x.indices, pad_widths, mode))


def _lower_concat(call: OperatorCall) -> Value:
    values, axis = [call.get_value(i) for i in range(len(call.operands))], call.attributes["axis"]
    validate_limit(sum(value.size for value in values), limits.MAX_NETWORK_WEIGHTS, "elements in one tensor")
    if not any(isinstance(value, Tensor) for value in values):
        return np.concatenate([call.get_constant(i) for i in range(len(values))], axis)
    tensors = [convert_to_tensor(value) for value in values]
    offsets = np.cumsum([0, *(tensor.size for tensor in tensors)])
    indices = [tensor.indices + offset for tensor, offset in zip(tensors, offsets, strict=False)]
    return concatenate_tensors(tensors).take(np.concatenate(indices, axis))


def _lower_split(call: OperatorCall) -> list[Value]:
    x, axis = call.get_value(0), call.attributes.get("axis", 0)
    if call.attributes.get("num_outputs", call.output_count) != call.output_count:
        raise InputError(
            f"num_outputs={call.attributes['num_outputs']}, but the node has {call.output_count} outputs"
        )
    sizes = call.get_parameter("split", 1) or [-(-x.shape[axis] // call.output_count)] * call.output_count
    chunks = np.split(np.arange(x.shape[axis]), np.cumsum(sizes)[:-1])
    return [_rearrange_elements(x, lambda elements: np.take(elements, chunk, axis)) for chunk in chunks]


def _lower_shape(call: OperatorCall) -> Value:
    return np.array(
        call.get_value(0).shape[call.attributes.get("start") : call.attributes.get("end")], np.int64
    )


def _lower_constant(call: OperatorCall) -> Value:
    ((name, value),) = call.attributes.items()
    return np.asarray(value, np.float32 if name.startswith("value_float") else None)


def _lower_constant_of_shape(call: OperatorCall) -> Value:
    shape = tuple(call.get_constant(0).tolist())
    validate_shape(shape)
    return np.full(shape, call.attributes.get("value", np.zeros(1, np.float32)).ravel()[0])


def _lower_dropout(call: OperatorCall) -> Value:
    if call.get_parameter("training_mode", 2):
        raise InputError("training mode is not supported; export the model for inference")
    return call.get_value(0)


OPERATORS: dict[str, Operator] = {
    "Concat": _lower_concat,
    "Constant": _lower_constant,
    "ConstantOfShape": _lower_constant_of_shape,
    "Dropout": _lower_dropout,
    "Expand": _create_layout_operator(_apply_expand),
    "Flatten": _create_layout_operator(_apply_flatten),
    "Gather": _create_layout_operator(_apply_gather),
    "Identity": lambda call: call.get_value(0),
    "Pad": _lower_pad,
    "Reshape": _create_layout_operator(_apply_reshape),
    "Shape": _lower_shape,
    "Slice": _create_layout_operator(_apply_slice),
    "Split": _lower_split,
    "Squeeze": _create_layout_operator(_apply_squeeze),
    "Transpose": _create_layout_operator(lambda call, x: np.transpose(x, call.attributes.get("perm"))),
    "Unsqueeze": _create_layout_operator(lambda call, x: np.expand_dims(x, call.get_parameter("axes", 1))),
}
