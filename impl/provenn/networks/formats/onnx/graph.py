"""Loads and validates an ONNX model, and inspects its graph."""

import math
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from provenn import limits
from provenn.errors import InputError, import_extra
from provenn.networks.formats.onnx.signatures import (
    MIN_OPSET,
    SIGNATURES,
    STANDARD_DOMAINS,
)
from provenn.networks.formats.sources import Source, read_bytes
from provenn.networks.validation import validate_limit

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto, TensorProto


type ModelSource = Source | bytes | ModelProto
type InputTypes = dict[str, tuple[tuple[int, ...], type]]

FLOAT_TYPE, DOUBLE_TYPE = 1, 11  # values of TensorProto.DataType


def load_model(source: object) -> ModelProto:
    """Return the validated ModelProto for `source`: a path, a serialized model or a ModelProto."""
    onnx = import_extra("onnx", "onnx")
    path = source if isinstance(source, str | os.PathLike) else None
    name = "The model" if path is None else os.fspath(path)
    if path is None and not isinstance(source, bytes | onnx.ModelProto):
        raise InputError(
            f"model must be an ONNX ModelProto, its bytes or its path, not {type(source).__name__}."
        )
    model = _parse_model(source, name)
    if not model.graph.output:
        raise InputError(f"{name} is not an ONNX model with an output.")
    validate_limit(len(model.graph.node), limits.MAX_GRAPH_NODES, "nodes in the graph")
    tensors = _list_constants(model)
    validate_limit(
        sum(abs(math.prod(tensor.dims)) for tensor in tensors), limits.MAX_NETWORK_WEIGHTS, "weights"
    )
    if any(map(onnx.external_data_helper.uses_external_data, tensors)):
        if path is None:
            raise InputError("The model stores its weights as external data, so `model` must be a path.")
        try:
            onnx.load_external_data_for_model(model, str(Path(path).parent))
        except (onnx.checker.ValidationError, ValueError) as error:
            raise InputError(f"The weights of {name} cannot be read: {error}") from error
    validate_limit(model.ByteSize(), limits.MAX_ONNX_BYTES, "bytes in the model")
    _validate_definitions(model, name)
    return model


def list_external_data(path: Path) -> set[Path]:
    """Return the files that the model at `path` names as external data."""
    return {
        path.parent / entry.value
        for tensor in _list_constants(_parse_model(path, str(path)))
        for entry in tensor.external_data
        if entry.key == "location" and isinstance(entry.value, str) and "\0" not in entry.value
    }


def _parse_model(source: object, name: str) -> ModelProto:
    onnx = import_extra("onnx", "onnx")
    protobuf = import_extra("google.protobuf.message", "onnx")
    content = read_bytes(source, limits.MAX_ONNX_BYTES) if isinstance(source, str | os.PathLike) else source
    try:
        model = onnx.load_model_from_string(content) if isinstance(content, bytes) else content
    except protobuf.DecodeError as error:
        raise InputError(f"{name} is not an ONNX file.") from error
    return cast("ModelProto", model)  # `load_model` has validated the type of `source`


def _list_constants(model: ModelProto) -> list[TensorProto]:
    attributes = (attribute for node in model.graph.node for attribute in node.attribute)
    return [*model.graph.initializer, *(attribute.t for attribute in attributes)]


def _validate_definitions(model: ModelProto, name: str) -> None:
    """Raise InputError if an operator or a tensor name in `model` has an unknown or ambiguous definition."""
    opset, max_opset = get_opset(model), import_extra("onnx", "onnx").defs.onnx_opset_version()
    if opset < MIN_OPSET:
        raise InputError(f"{name} has opset {opset}; export it with {MIN_OPSET} or later.")
    if opset > max_opset:
        raise InputError(f"{name} has opset {opset}, but the installed onnx defines only up to {max_opset}.")
    if any(
        opset_id.version != opset for opset_id in model.opset_import if opset_id.domain in STANDARD_DOMAINS
    ):
        raise InputError(f"{name} imports more than one opset of the standard domain.")
    for function in model.functions:
        if function.domain in STANDARD_DOMAINS and function.name in SIGNATURES:
            raise InputError(f"{name} redefines the operator {function.name} as a local function.")
    if model.graph.sparse_initializer:
        raise InputError(f"{name} has sparse initializers, which are not supported.")
    for tensor_name, count in Counter(tensor.name for tensor in model.graph.initializer).items():
        if count > 1:
            raise InputError(f"{name} has {count} initializers named {tensor_name!r}.")


def get_opset(model: ModelProto) -> int:
    return max(
        (int(opset_id.version) for opset_id in model.opset_import if opset_id.domain in STANDARD_DOMAINS),
        default=0,
    )


def get_operator_name(node: NodeProto) -> str:
    return str(node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}")


def get_input_types(model: ModelProto) -> InputTypes:
    """Return the shape and dtype of each input of `model`. A symbolic first axis has size 1."""
    initializer_names = {tensor.name for tensor in model.graph.initializer}
    input_types: InputTypes = {}
    for graph_input in model.graph.input:
        if graph_input.name in initializer_names:
            continue
        tensor_type = graph_input.type.tensor_type
        if tensor_type.elem_type not in (FLOAT_TYPE, DOUBLE_TYPE):
            raise InputError(f"The input {graph_input.name!r} must be a tensor of float or double.")
        sizes = [axis.dim_value for axis in tensor_type.shape.dim]
        if not tensor_type.HasField("shape") or any(size <= 0 for size in sizes[1:]):
            raise InputError(
                f"The input {graph_input.name!r} must have a fixed size on every axis but the first."
            )
        input_types[graph_input.name] = (
            tuple(max(size, 1) for size in sizes),
            np.float32 if tensor_type.elem_type == FLOAT_TYPE else np.float64,
        )
    if not input_types:
        raise InputError("The model has no input.")
    return input_types


def find_ancestor_nodes(graph: GraphProto, output_names: list[str]) -> list[NodeProto]:
    """Return the nodes of `graph` that the tensors `output_names` depend on, in graph order."""
    required_names, nodes = set(output_names), []
    for node in reversed(graph.node):
        if required_names.intersection(node.output):
            required_names.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]
