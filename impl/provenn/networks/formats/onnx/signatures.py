"""The allow-list: the operator versions, inputs, outputs and attribute values that the readers implement."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from provenn.errors import InputError, import_extra

if TYPE_CHECKING:
    from onnx import NodeProto


type AttributeValue = Any  # untyped in onnx; `read_attributes` validates each against the operator's schema
type Attributes = dict[str, AttributeValue]

MIN_OPSET = 7  # earlier opsets have different broadcasting rules
MAX_OPERATOR_VERSION = 28  # the last opset whose operator definitions were compared with the readers
STANDARD_DOMAINS = ("", "ai.onnx")

_ANY = None  # every value of the attribute's type
_FLAG = (0, 1)  # onnxruntime reads other values as true in some operators and as false in others
_WINDOW_ATTRIBUTES = {
    "auto_pad": ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"),
    "dilations": range(1, 2**31),
    "kernel_shape": range(1, 2**31),
    "pads": range(2**31),
    "strides": range(1, 2**31),
}
_REDUCTION_ATTRIBUTES = {"axes": _ANY, "keepdims": _FLAG, "noop_with_empty_axes": _FLAG}


class Signature(NamedTuple):
    """The supported form of an operator.

    A count of None is unlimited. The allowed values of a list attribute apply to each element.
    """

    max_input_count: int | None
    attributes: dict[str, Collection[object] | None] = {}  # noqa: RUF012 (never mutated)
    max_output_count: int | None = 1


SIGNATURES = {
    "Add": Signature(2),
    "ArgMax": Signature(1, {"axis": _ANY, "keepdims": _FLAG, "select_last_index": _FLAG}),
    "AveragePool": Signature(1, {**_WINDOW_ATTRIBUTES, "ceil_mode": _FLAG, "count_include_pad": _FLAG}),
    "BatchNormalization": Signature(
        5, {"epsilon": _ANY, "momentum": _ANY, "spatial": _FLAG, "training_mode": _FLAG}, max_output_count=5
    ),
    # `round_mode` and `saturate` affect only casts to 8-bit floats, which the reader rejects.
    "Cast": Signature(1, {"round_mode": ("up", "down", "nearest"), "saturate": _FLAG, "to": _ANY}),
    "Clip": Signature(3, {"max": _ANY, "min": _ANY}),
    "Concat": Signature(None, {"axis": _ANY}),
    "Constant": Signature(
        0, dict.fromkeys(("value", "value_float", "value_floats", "value_int", "value_ints"), _ANY)
    ),
    "ConstantOfShape": Signature(1, {"value": _ANY}),
    "Conv": Signature(3, {**_WINDOW_ATTRIBUTES, "group": range(1, 2**31)}),
    "Div": Signature(2),
    "Dropout": Signature(3, {"ratio": _ANY, "seed": _ANY}, max_output_count=2),
    "Expand": Signature(2),
    "Flatten": Signature(1, {"axis": _ANY}),
    "Gather": Signature(2, {"axis": _ANY}),
    "Gemm": Signature(3, {"alpha": _ANY, "beta": _ANY, "transA": _FLAG, "transB": _FLAG}),
    "GlobalAveragePool": Signature(1),
    "GlobalMaxPool": Signature(1),
    "Identity": Signature(1),
    "LeakyRelu": Signature(1, {"alpha": _ANY}),
    "LogSoftmax": Signature(1, {"axis": _ANY}),
    "MatMul": Signature(2),
    "Max": Signature(None),
    "MaxPool": Signature(
        1, {**_WINDOW_ATTRIBUTES, "ceil_mode": _FLAG, "storage_order": _FLAG}, max_output_count=2
    ),
    "Min": Signature(None),
    "Mul": Signature(2),
    "Neg": Signature(1),
    "PRelu": Signature(2),
    "Pad": Signature(4, {"mode": ("constant", "edge", "reflect", "wrap"), "pads": _ANY, "value": _ANY}),
    "ReduceMax": Signature(2, {**_REDUCTION_ATTRIBUTES}),
    "ReduceMean": Signature(2, {**_REDUCTION_ATTRIBUTES}),
    "ReduceSum": Signature(2, {**_REDUCTION_ATTRIBUTES}),
    "Relu": Signature(1),
    "Reshape": Signature(2, {"allowzero": _FLAG}),
    "Shape": Signature(1, {"end": _ANY, "start": _ANY}),
    "Sigmoid": Signature(1),
    "Slice": Signature(5, {"axes": _ANY, "ends": _ANY, "starts": _ANY}),
    "Softmax": Signature(1, {"axis": _ANY}),
    "Split": Signature(
        2, {"axis": _ANY, "num_outputs": range(1, 2**31), "split": _ANY}, max_output_count=None
    ),
    "Squeeze": Signature(2, {"axes": _ANY}),
    "Sub": Signature(2),
    "Tanh": Signature(1),
    "Transpose": Signature(1, {"perm": _ANY}),
    "Unsqueeze": Signature(2, {"axes": _ANY}),
}


def read_attributes(node: NodeProto, opset: int) -> Attributes:
    """Return the attributes of `node` as Python values. Raise InputError for anything not allow-listed."""
    onnx = import_extra("onnx", "onnx")
    signature = SIGNATURES[node.op_type]
    if not onnx.defs.has(node.op_type, opset):
        raise InputError(f"opset {opset} does not define this operator")
    schema = onnx.defs.get_schema(node.op_type, opset)
    if schema.since_version > MAX_OPERATOR_VERSION:
        raise InputError(
            f"version {schema.since_version} of this operator is not supported;"
            f" export the model with opset {MAX_OPERATOR_VERSION} or earlier"
        )
    for description, count, max_count in (
        ("inputs", len(node.input), signature.max_input_count),
        ("outputs", len(node.output), signature.max_output_count),
    ):
        if max_count is not None and count > max_count:
            raise InputError(f"the node has {count} {description}, but at most {max_count} are supported")
    attributes: Attributes = {}
    for attribute in node.attribute:
        name = attribute.name
        if name not in signature.attributes or name not in schema.attributes:
            raise InputError(f"the attribute {name!r} is not supported in opset {opset}")
        if name in attributes:
            raise InputError(f"the attribute {name!r} occurs twice")
        expected_type = schema.attributes[name].type
        if attribute.type != int(expected_type) or attribute.ref_attr_name:
            raise InputError(f"the attribute {name!r} must be a literal of type {expected_type.name}")
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            value = onnx.numpy_helper.to_array(value)
        elif isinstance(value, bytes):
            value = value.decode(errors="replace")
        allowed_values = signature.attributes[name]
        elements = value if isinstance(value, list) else [value]
        if allowed_values is not None and any(element not in allowed_values for element in elements):
            raise InputError(f"the attribute value {name}={value!r} is not supported")
        attributes[name] = value
    return attributes
