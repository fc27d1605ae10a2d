"""Lowers convolution and pooling by unrolling them into sums and maxima over sliding windows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from provenn import limits
from provenn._core.arrays import IntArray
from provenn.errors import InputError
from provenn.networks.formats.onnx.arithmetic import PRODUCT_ROUNDING_COUNT
from provenn.networks.formats.onnx.call import Operator, OperatorCall, Value
from provenn.networks.formats.onnx.tensor import (
    PADDING,
    Tensor,
    create_constant,
    create_neuron_tensor,
    create_weighted_sums,
)
from provenn.networks.validation import validate_limit

_OVERHANG = -2  # an index beyond the padding, which the last window can cover with `ceil_mode`


def _extract_windows(call: OperatorCall, kernel_shape: Sequence[int]) -> IntArray:
    """Return the neurons in each window of `kernel_shape`, in shape (batch, channel, *spatial, window)."""
    x, rank = call.materialize_operand(0), len(kernel_shape)
    strides, dilations = (call.attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads, mode = call.attributes.get("pads", [0] * 2 * rank), call.attributes.get("auto_pad") or "NOTSET"
    if len(pads) != 2 * rank:
        raise InputError(f"pads={pads} must have {2 * rank} elements")
    if mode != "NOTSET" and any(pads):
        raise InputError(f"auto_pad={mode!r} conflicts with pads={pads}")
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(kernel_shape, dilations, strict=True)]
    pad_widths, overhangs = [(0, 0)] * 2, [(0, 0)] * 2
    for axis, (size, extent, stride) in enumerate(zip(x.shape[2:], extents, strides, strict=True)):
        pad_before, pad_after = (pads[axis], pads[rank + axis]) if mode == "NOTSET" else (0, 0)
        if mode.startswith("SAME"):
            total_padding = (-(-size // stride) - 1) * stride + extent - size
            if extent != kernel_shape[axis] or total_padding < (-1 if mode == "SAME_UPPER" else -2):
                raise InputError(
                    f"runtimes disagree on auto_pad={mode!r} with {strides=} and {dilations=};"
                    " export the model with explicit pads"
                )
            pad_before = (max(total_padding, 0) + (mode == "SAME_LOWER")) // 2
            pad_after = max(total_padding, 0) - pad_before
        max_offset = size + pad_before + pad_after - extent
        overhang = -max_offset % stride if call.attributes.get("ceil_mode") else 0
        pad_widths.append((pad_before, pad_after))
        overhangs.append((0, overhang if max_offset + overhang < size + pad_before else 0))
    padded_size = math.prod(
        size + sum(pad_width) + sum(overhang_width)
        for size, pad_width, overhang_width in zip(x.shape, pad_widths, overhangs, strict=True)
    )
    validate_limit(padded_size, limits.MAX_NETWORK_WEIGHTS, "elements in one tensor")
    padded = np.pad(np.pad(x, pad_widths, constant_values=PADDING), overhangs, constant_values=_OVERHANG)
    views = sliding_window_view(padded, extents, axis=tuple(range(2, 2 + rank)))
    views = views[tuple(slice(None, None, step) for step in (1, 1, *strides, *dilations))]
    validate_limit(views.size, limits.MAX_NETWORK_WEIGHTS, "weights")
    return np.asarray(views.reshape(*views.shape[: 2 + rank], -1))


def _lower_conv(call: OperatorCall) -> Value:
    filters, group_count = call.get_constant(1), call.attributes.get("group", 1)
    if tuple(kernel_shape := call.attributes.get("kernel_shape", filters.shape[2:])) != filters.shape[2:]:
        raise InputError(f"kernel_shape={kernel_shape} does not match the filters' shape {filters.shape}")
    windows = _extract_windows(call, kernel_shape)
    batch_size, channel_count, *spatial_shape, window_size = windows.shape
    if channel_count != group_count * filters.shape[1]:
        raise InputError(f"filters of shape {filters.shape} do not match {channel_count} input channels")
    grouped_windows = windows.reshape(
        batch_size, group_count, channel_count // group_count, -1, window_size
    ).swapaxes(2, 3)
    term_count = channel_count // group_count * window_size
    sums = create_weighted_sums(
        grouped_windows.reshape(batch_size, group_count, 1, -1, term_count),
        filters.reshape(group_count, -1, 1, term_count),
    )
    result = replace(sums, shape=(batch_size, len(filters), *spatial_shape)).add_roundings(
        PRODUCT_ROUNDING_COUNT
    )
    if not call.has_operand(2):
        return result
    return call.builder.add(
        result, create_constant(call.get_constant(2).reshape(-1, *[1] * len(spatial_shape)))
    )


def _reduce_mean(call: OperatorCall, windows: IntArray) -> Tensor:
    mask = windows > (_OVERHANG if call.attributes.get("count_include_pad") else PADDING)
    element_counts = mask.sum(axis=-1)
    if not element_counts.all():
        raise InputError(f"a pooling window contains only padding (pads={call.attributes.get('pads')})")
    call.builder.is_rational &= not np.any(element_counts & (element_counts - 1))
    return call.builder.scale(_reduce_sum(call, windows), 1 / element_counts, rounding_count=2)


def _reduce_sum(call: OperatorCall, windows: IntArray) -> Tensor:
    return create_weighted_sums(np.maximum(windows, PADDING), np.ones(1)).add_roundings(1)


def _reduce_max(call: OperatorCall, windows: IntArray) -> Tensor:
    """Reduce `windows` by a binary tree of maxima. Padding is replaced by an element of its window."""
    fill_neurons = windows.max(axis=-1, keepdims=True)
    if np.any(fill_neurons < 0):
        raise InputError(f"a pooling window contains only padding (pads={call.attributes.get('pads')})")
    candidates = np.where(windows < 0, fill_neurons, windows)
    while (pair_count := candidates.shape[-1] // 2) > 0:
        maxima = call.builder.compute_maximum(
            create_neuron_tensor(candidates[..., :pair_count]),
            create_neuron_tensor(candidates[..., pair_count : 2 * pair_count]),
        )
        candidates = np.concatenate(
            [call.builder.materialize_neurons(maxima), candidates[..., 2 * pair_count :]], axis=-1
        )
    return create_neuron_tensor(candidates[..., 0])


type Reducer = Callable[[OperatorCall, IntArray], Tensor]


def _create_pool_operator(reducer: Reducer) -> Operator:
    return lambda call: reducer(call, _extract_windows(call, call.attributes["kernel_shape"]))


def _create_reduction_operator(reducer: Reducer, is_spatial: bool = False) -> Operator:
    def lower_call(call: OperatorCall) -> Value:
        x = call.materialize_operand(0)
        axes = list(range(2, x.ndim)) if is_spatial else call.get_parameter("axes", 1)
        if not axes and not is_spatial and not call.attributes.get("noop_with_empty_axes"):
            axes = range(x.ndim)
        axes = sorted({range(x.ndim)[axis] for axis in axes or ()})
        remaining_rank = x.ndim - len(axes)
        transposed = np.moveaxis(x, axes, range(remaining_rank, x.ndim))
        result = reducer(call, transposed.reshape(*transposed.shape[:remaining_rank], -1))
        return (
            result.take(np.expand_dims(result.indices, tuple(axes)))
            if call.attributes.get("keepdims", 1)
            else result
        )

    return lower_call


OPERATORS: dict[str, Operator] = {
    "AveragePool": _create_pool_operator(_reduce_mean),
    "Conv": _lower_conv,
    "GlobalAveragePool": _create_reduction_operator(_reduce_mean, is_spatial=True),
    "GlobalMaxPool": _create_reduction_operator(_reduce_max, is_spatial=True),
    "MaxPool": _create_pool_operator(_reduce_max),
    "ReduceMax": _create_reduction_operator(_reduce_max),
    "ReduceMean": _create_reduction_operator(_reduce_mean),
    "ReduceSum": _create_reduction_operator(_reduce_sum),
}
