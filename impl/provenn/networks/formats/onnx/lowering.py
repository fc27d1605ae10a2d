"""Lowers the nodes of an ONNX graph to a `Network`, and records the value of each tensor."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from provenn import limits
from provenn.errors import InputError, import_extra
from provenn.networks.formats.onnx import arithmetic, convolution, shapes
from provenn.networks.formats.onnx.builder import Builder
from provenn.networks.formats.onnx.call import OperatorCall, Value, convert_to_tensor
from provenn.networks.formats.onnx.graph import (
    DOUBLE_TYPE,
    FLOAT_TYPE,
    find_ancestor_nodes,
    get_input_types,
    get_operator_name,
    get_opset,
)
from provenn.networks.formats.onnx.signatures import (
    Attributes,
    read_attributes,
)
from provenn.networks.formats.onnx.tensor import Tensor, create_neuron_tensor
from provenn.networks.formats.onnx.trace import TracedTensor, describe_node
from provenn.networks.network import Layer, Network
from provenn.networks.validation import validate_limit

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto


OPERATORS = arithmetic.OPERATORS | shapes.OPERATORS | convolution.OPERATORS

_ACTIVATIONS = ("Clip", "LeakyRelu", "MaxPool", "PRelu", "Relu", "Sigmoid", "Tanh")

_HEAD_OPERATORS = ("ArgMax", "LogSoftmax", "Softmax")


def lower_graph(model: ModelProto, output_names: list[str]) -> tuple[Network, list[TracedTensor]]:
    """Return the network that computes the tensors `output_names`, and the value of every node output."""
    nodes = find_ancestor_nodes(model.graph, output_names)
    _validate_operators(nodes)
    input_types = get_input_types(model)
    input_count = sum(math.prod(shape) for shape, _ in input_types.values())
    validate_limit(input_count, limits.MAX_NEURONS, "inputs")
    cast_types = {
        attribute.i
        for node in nodes
        if node.op_type == "Cast"
        for attribute in node.attribute
        if attribute.name == "to"
    }
    element_types = cast_types | {graph_input.type.tensor_type.elem_type for graph_input in model.graph.input}
    element_types |= {tensor.data_type for tensor in model.graph.initializer}
    for node in nodes:
        if node.op_type in ("Constant", "ConstantOfShape"):
            element_types |= {
                FLOAT_TYPE if "value_float" in str(attribute.name) else attribute.t.data_type
                for attribute in node.attribute
            }
    builder = Builder(
        input_count, has_float32=FLOAT_TYPE in element_types, has_float64=DOUBLE_TYPE in element_types
    )
    values: dict[str, Value] = {}
    offset = 0
    for name, (shape, _) in input_types.items():
        values[name] = create_neuron_tensor(np.arange(offset, offset + math.prod(shape)).reshape(shape))
        offset += math.prod(shape)
    dtypes: dict[str, np.dtype[np.generic]] = {
        name: np.dtype(dtype) for name, (_, dtype) in input_types.items()
    }
    trace: list[TracedTensor] = []
    opset = get_opset(model)
    location = "the initializers"
    try:
        to_array = import_extra("onnx", "onnx").numpy_helper.to_array
        values.update({tensor.name: to_array(tensor) for tensor in model.graph.initializer})
        with np.errstate(all="ignore"):  # the engine treats every non-finite value as an overflow
            for node in nodes:
                location = describe_node(node)
                block_count = len(builder.block_ends)
                _lower_node(builder, node, read_attributes(node, opset), values)
                trace += _trace_node(node, values, dtypes, builder.block_ends[block_count - 1 :])
            location = "the graph outputs"
            return builder.build_network([convert_to_tensor(values[name]) for name in output_names]), trace
    except KeyError as error:
        raise InputError(f"Cannot read the model at {location}: {error} is not defined.") from error
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise InputError(f"Cannot read the model at {location}: {str(error).rstrip('.')}.") from error


def _lower_node(builder: Builder, node: NodeProto, attributes: Attributes, values: dict[str, Value]) -> None:
    operands = [values[name] if name else None for name in node.input]
    result = OPERATORS[node.op_type](OperatorCall(builder, operands, attributes, len(node.output)))
    # A Tensor has no dtype, so later nodes would neither truncate nor round as the runtime does.
    first_operand = operands[0] if isinstance(result, Tensor) else None
    if isinstance(first_operand, np.ndarray) and first_operand.dtype not in (np.float32, np.float64):
        raise InputError(f"the node computes in {first_operand.dtype}; fold the model's constants first")
    if isinstance(result, Tensor) and node.op_type in _ACTIVATIONS:
        neurons = builder.materialize_neurons(result)
        builder.layers.append(Layer(node.name or node.output[0], neurons.ravel()))
        result = create_neuron_tensor(neurons)
    values.update(zip(node.output, result if isinstance(result, list) else [result], strict=False))


def _trace_node(
    node: NodeProto, values: dict[str, Value], dtypes: dict[str, np.dtype[np.generic]], block_ends: list[int]
) -> Iterator[TracedTensor]:
    """Record the outputs of `node` and add their types to `dtypes`. Its neurons start at `block_ends[0]`."""
    first_neuron, *new_block_ends = block_ends
    for name in node.output:
        if not name or name not in values:  # an optional output that the reader does not compute
            continue
        value, neurons = values[name], None
        if not isinstance(value, Tensor):
            dtypes[name] = value.dtype
        elif node.op_type == "Cast":
            is_float32 = any(
                attribute.name == "to" and attribute.i == FLOAT_TYPE for attribute in node.attribute
            )
            dtypes[name] = np.dtype(np.float32 if is_float32 else np.float64)
        else:
            operand = values[node.input[0]]
            dtypes[name] = dtypes[node.input[0]] if isinstance(operand, Tensor) else operand.dtype
        if isinstance(value, Tensor) and new_block_ends and np.all(value.weights.indices >= first_neuron):
            neurons = value.find_neurons()
        yield TracedTensor(name, node, value, dtypes[name], new_block_ends, neurons)
        new_block_ends = []


def _validate_operators(nodes: list[NodeProto]) -> None:
    if unsupported_names := sorted({get_operator_name(node) for node in nodes} - OPERATORS.keys()):
        hint = (
            " Only robustness accepts a final Softmax or ArgMax."
            if set(unsupported_names) & set(_HEAD_OPERATORS)
            else ""
        )
        raise InputError(
            f"Unsupported ONNX operator{'s' * (len(unsupported_names) > 1)}:"
            f" {', '.join(unsupported_names)}.{hint}"
        )
