"""The self-check: compares the reader's value of every tensor with onnxruntime's.

The comparison is local: after each activation, evaluation continues from onnxruntime's values, so the
tolerance does not grow with depth. Fetching a tensor can disable a graph optimization, so three sessions
run the probes:

1. The source graph, with every tensor fetched. This attributes a reader bug to its node.
2. The source graph, with only the outputs and the inputs and outputs of activations fetched. onnxruntime can
   fuse the nodes between activations.
3. The graph that onnxruntime executes for the unmodified model, without further optimization. It has exactly
   the fusions of a user's session. The tensors of session 2 are fetched if the optimizer did not remove them.

In sessions 1 and 2, some probes add random offsets to each activation's output, in onnxruntime and in the
reader, so that an inactive ReLU cannot hide an error in the next layer. Session 3 cannot add offsets: the
optimizer may make a node read a merged or reordered copy of its input.
"""

from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray
from provenn.errors import InputError, import_extra
from provenn.networks.formats.onnx.graph import InputTypes, find_ancestor_nodes, get_input_types
from provenn.networks.formats.onnx.tensor import Tensor
from provenn.networks.formats.onnx.trace import TracedTensor, describe_node
from provenn.networks.network import Network
from provenn.networks.probe_evaluator import ProbeEvaluator
from provenn.networks.runtime import Runtime, optimize_model

if TYPE_CHECKING:
    from onnx import ModelProto

BOX_PROBE_COUNT = 6
MISMATCH_MESSAGE = "The model is unsupported, because onnxruntime's result differs from the ONNX reader's"

_RANDOM_SCALES = np.array([1.0, 100.0])  # of the probes that do not depend on the boxes
_PROBE_COUNT = BOX_PROBE_COUNT + len(_RANDOM_SCALES)
_MAX_PROBE_VALUE = 2.0**60
_SATURATING_OPERATORS = ("Clip", "Max", "Min", "PRelu", "LeakyRelu", "Relu", "Sigmoid", "Tanh")

type InputBox = tuple[FloatArray, FloatArray]  # the lower and upper bounds
type TensorValues = dict[str, AnyArray]  # by tensor name; the last axis indexes the probes


def select_boxes[T](boxes: list[T]) -> list[T]:
    """Return at most BOX_PROBE_COUNT of `boxes`, evenly spaced."""
    return boxes[:: -(-len(boxes) // BOX_PROBE_COUNT)]


def sample_probes(boxes: list[InputBox]) -> FloatArray:
    """Return one input per row: two vertices and interior points of `boxes`, then normal samples."""
    generator = np.random.default_rng(0)
    box_bounds = np.array([boxes[index % len(boxes)] for index in range(BOX_PROBE_COUNT)])
    lower, upper = box_bounds.clip(-_MAX_PROBE_VALUE, _MAX_PROBE_VALUE).swapaxes(0, 1)
    fractions = generator.random(lower.shape)
    fractions[0], fractions[1] = fractions[0] < 0.5, fractions[0] >= 0.5
    samples = generator.normal(size=(len(_RANDOM_SCALES), lower.shape[1])) * _RANDOM_SCALES[:, None]
    return np.vstack([((1 - fractions) * lower + fractions * upper).clip(lower, upper), samples])


def check_tensors(proto: ModelProto, network: Network, trace: list[TracedTensor], probes: FloatArray) -> None:
    """Raise InputError, naming the first node in `trace` whose output differs in onnxruntime at `probes`."""
    if not trace:
        return
    input_types, boundary_names = get_input_types(proto), _find_boundary_names(trace)
    with np.errstate(all="ignore"):
        inputs = _round_probes(probes, input_types)
        optimized_proto = optimize_model(proto)
        _validate_fusions(optimized_proto, input_types, probes)

        offsets = _sample_offsets(trace)
        values = _fetch_tensors(proto, input_types, {tensor.name for tensor in trace}, probes, offsets)
        for name, fused_values in _fetch_tensors(proto, input_types, boundary_names, probes, offsets).items():
            if fused_values.shape != values[name].shape:
                raise InputError(f"The shape of {name!r} depends on onnxruntime's graph optimizations.")
            values[name] = np.concatenate([values[name], fused_values], axis=-1)
        tiled_offsets = {name: np.tile(offset, 2) for name, offset in offsets.items()}
        _compare_tensors(ProbeEvaluator(network, np.tile(inputs, 2)), trace, values, tiled_offsets)

        optimized_names = {name for node in optimized_proto.graph.node for name in node.output}
        if retained_names := boundary_names & optimized_names:
            values = _fetch_tensors(optimized_proto, input_types, retained_names, probes, {}, optimize=False)
            _compare_tensors(ProbeEvaluator(network, inputs), trace, values, {})


def _validate_fusions(optimized_proto: ModelProto, input_types: InputTypes, probes: FloatArray) -> None:
    """Raise InputError if `optimized_proto` contains a fusion that onnxruntime is known to miscompute.

    In onnxruntime 1.32, FusedMatMul with `transA` gives wrong values if the right operand is 1-D,
    unless the left operand has a single row or column.
    """
    nodes = [
        node
        for node in optimized_proto.graph.node
        if node.op_type == "FusedMatMul" and any(flag.name == "transA" and flag.i for flag in node.attribute)
    ]
    if not nodes:
        return
    operand_names = {name for node in nodes for name in node.input}
    operands = _fetch_tensors(optimized_proto, input_types, operand_names, probes[:1], {}, optimize=False)
    for node in nodes:
        left_shape, right_shape = (operands[name].shape[:-1] for name in node.input)
        if len(right_shape) == 1 and min(left_shape[-2:]) > 1:
            raise InputError(
                "The model is unsupported, because onnxruntime miscomputes a Transpose that it fuses into a"
                f" MatMul with a 1-D operand (tensor {node.output[0]!r}). Reshape that operand from"
                f" {right_shape} to {(*right_shape, 1)}."
            )


def _find_boundary_names(trace: list[TracedTensor]) -> set[str]:
    """Return the tensors in `trace` that are unread, or are an input or output of an activation."""
    consumed_names = {name for tensor in trace for name in tensor.node.input}
    activation_inputs = {
        name for tensor in trace if tensor.node.op_type in _SATURATING_OPERATORS for name in tensor.node.input
    }
    return {
        tensor.name
        for tensor in trace
        if tensor.name not in consumed_names or tensor.name in activation_inputs or tensor.neurons is not None
    }


def _round_probes(probes: FloatArray, input_types: InputTypes) -> AnyArray:
    """Return `probes` transposed, with each element rounded to the dtype of its input in `input_types`."""
    sizes = [int(np.prod(shape)) for shape, _ in input_types.values()]
    chunks = np.split(probes.T, np.cumsum(sizes)[:-1])
    return np.vstack(
        [chunk.astype(dtype) for chunk, (_, dtype) in zip(chunks, input_types.values(), strict=True)]
    )


def _sample_offsets(trace: list[TracedTensor]) -> TensorValues:
    """Return an offset for each activation output in `trace`. It is 0 for the probes inside the boxes."""
    generator = np.random.default_rng(1)
    scales = np.concatenate([np.zeros(BOX_PROBE_COUNT), _RANDOM_SCALES])
    return {
        tensor.name: (generator.normal(size=(*tensor.value.shape, _PROBE_COUNT)) * scales).astype(
            tensor.dtype
        )
        for tensor in trace
        if tensor.neurons is not None
    }


def _fetch_tensors(
    proto: ModelProto,
    input_types: InputTypes,
    names: set[str],
    probes: FloatArray,
    offsets: TensorValues,
    *,
    optimize: bool = True,
) -> TensorValues:
    """Return onnxruntime's value of each of `names` at `probes`, before its entry of `offsets` is added."""
    helper = import_extra("onnx", "onnx").helper
    instrumented_proto, sorted_names = deepcopy(proto), sorted(names)
    graph = instrumented_proto.graph
    del graph.node[:], graph.output[:]
    for node in find_ancestor_nodes(proto.graph, sorted_names):
        graph.node.append(node)
        outputs = graph.node[-1].output
        for index, name in enumerate(node.output):
            if name in offsets:
                outputs[index], offset_name = f"{name} (before offset)", f"{name} (offset)"
                element_type = helper.np_dtype_to_tensor_dtype(offsets[name].dtype)
                # Symbolic sizes: onnxruntime infers a wrong static size for some pools with `ceil_mode`.
                shape = [1 if size == 1 else None for size in offsets[name].shape[:-1]]
                graph.input.append(helper.make_tensor_value_info(offset_name, element_type, shape))
                graph.node.append(helper.make_node("Add", [outputs[index], offset_name], [name], offset_name))
    output_names = [f"{name} (before offset)" if name in offsets else name for name in sorted_names]
    for name in output_names:
        graph.output.add(name=name)
    try:
        runtime = Runtime(instrumented_proto, output_names, input_types, optimize=optimize)
        runs = [
            runtime.run(
                probe, {f"{name} (offset)": offset[..., index].copy() for name, offset in offsets.items()}
            )
            for index, probe in enumerate(probes)
        ]
    except InputError as error:
        raise InputError(f"{MISMATCH_MESSAGE}. {error}") from error
    return {name: np.stack(arrays, axis=-1) for name, *arrays in zip(sorted_names, *runs, strict=True)}


def _compare_tensors(
    evaluator: ProbeEvaluator, trace: list[TracedTensor], values: TensorValues, offsets: TensorValues
) -> None:
    """Raise InputError at the first tensor in `trace` whose entry in `values` differs from `evaluator`'s."""
    for tensor in trace:
        for end in tensor.block_ends:
            evaluator.evaluate_block(end)
        if (actual := values.get(tensor.name)) is None:
            continue
        if difference := _find_difference(evaluator, tensor, actual):
            raise InputError(f"{MISMATCH_MESSAGE}: {describe_node(tensor.node)} {difference}.")
        if tensor.neurons is not None:
            evaluator.set_values(tensor.neurons, actual + offsets.get(tensor.name, 0))


def _find_difference(evaluator: ProbeEvaluator, tensor: TracedTensor, actual: AnyArray) -> str | None:
    value = tensor.value
    if actual.shape[:-1] != value.shape:
        return f"has output shape {actual.shape[:-1]} in onnxruntime and {value.shape} in the reader"
    column_count = actual.shape[-1]  # fewer than in `evaluator` if a session did not fetch `tensor`
    actual = actual.reshape(-1, column_count)
    if isinstance(value, Tensor):
        if tensor.neurons is None:
            expected, tolerance = evaluator.evaluate_sums(value)
        else:
            expected, tolerance = evaluator.get_values(tensor.neurons.ravel())
        is_close = np.abs(actual - expected[:, :column_count]) <= tolerance[:, :column_count]
        is_different = ~is_close & evaluator.is_in_range[:column_count]
    else:
        expected = np.broadcast_to(value.reshape(-1, 1), actual.shape)
        is_different = (actual != expected) & ((actual == actual) | (expected == expected))  # NaN matches NaN
    if not is_different.any():
        return None
    index = tuple(np.argwhere(is_different)[0])
    return f"has element {index[0]} = {actual[index]} in onnxruntime and {expected[index]} in the reader"
