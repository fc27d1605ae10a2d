"""Identifies a classifier's head: the nodes between its score tensor and its prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from provenn.errors import InputError, import_extra
from provenn.networks.formats.onnx.graph import get_input_types, get_operator_name, get_opset
from provenn.networks.formats.onnx.signatures import read_attributes
from provenn.networks.formats.onnx.trace import describe_node

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto


_ORDER_PRESERVING_OPERATORS = ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ai.onnx.ml.ZipMap")
_SOFTMAX_OPERATORS = ("LogSoftmax", "Softmax")
_LABEL_LOOKUP_OPERATORS = (
    *_ORDER_PRESERVING_OPERATORS,
    "Cast",
    "Gather",
    "ai.onnx.ml.ArrayFeatureExtractor",
    "ai.onnx.ml.LabelEncoder",
)


@dataclass(frozen=True)
class Head:
    scores: str
    prediction: str  # the tensor that predictions are read from
    is_label: bool  # `prediction` contains the label, not one score per class
    axes: list[tuple[str, str, int | None]]  # the operator, operand and axis of each Softmax and ArgMax
    is_normalized: bool
    logit: str | None  # the input of the Sigmoid, if the scores are its output p, or (1 - p, p)
    has_complement: bool


def find_head(model: ModelProto) -> Head:
    """Return the head of the first output of `model` that an ArgMax produces, else of its first output."""
    dependent_names, producers = set(get_input_types(model)), {}
    for node in model.graph.node:
        if node.op_type != "Shape" and dependent_names.intersection(node.input):
            dependent_names.update(node.output)
            producers.update(dict.fromkeys(node.output, node))

    def trace_chain(name: str, operators: tuple[str, ...]) -> list[NodeProto]:
        """Return the chain of nodes among `operators` that produces the tensor `name`, last node first."""
        chain: list[NodeProto] = []
        while (
            name in producers
            and get_operator_name(producers[name]) in operators
            and len(chain) <= len(producers)
        ):
            operands = [input_name for input_name in producers[name].input if input_name in dependent_names]
            if len(operands) > 1:
                break
            chain.append(producers[name])
            name = operands[0]
        return chain

    def get_chain_input(name: str, chain: list[NodeProto]) -> str:
        return (
            str(next(input_name for input_name in chain[-1].input if input_name in dependent_names))
            if chain
            else name
        )

    outputs = [output.name for output in model.graph.output]
    argmax_chains = {
        name: trace_chain(get_chain_input(name, trace_chain(name, _LABEL_LOOKUP_OPERATORS)), ("ArgMax",))
        for name in outputs
    }
    prediction = next((name for name in outputs if argmax_chains[name]), outputs[0])
    argmax_chain = argmax_chains[prediction]
    chain = argmax_chain + trace_chain(
        get_chain_input(prediction, argmax_chain), _ORDER_PRESERVING_OPERATORS + _SOFTMAX_OPERATORS
    )
    if sum(node.op_type in _SOFTMAX_OPERATORS for node in chain) > 1 or len(argmax_chain) > 1:
        raise InputError(
            "The model must end in at most one Softmax and one ArgMax, "
            f"not in {[node.op_type for node in reversed(chain)]}."
        )
    scores = get_chain_input(prediction, chain)
    while prediction in producers and producers[prediction].op_type == "ZipMap":
        prediction = producers[prediction].input[0]
    axes = [
        (node.op_type, node.input[0], _read_axis(node, get_opset(model)))
        for node in chain
        if node.op_type in (*_SOFTMAX_OPERATORS, "ArgMax")
    ]
    is_normalized = any(node.op_type in _SOFTMAX_OPERATORS for node in chain)
    probability = _find_complemented_probability(model, producers, scores)
    sigmoid_chain = trace_chain(probability or scores, ("Sigmoid",))
    logit = sigmoid_chain[0].input[0] if sigmoid_chain and not is_normalized else None
    return Head(scores, prediction, bool(argmax_chain), axes, is_normalized, logit, probability is not None)


def _read_axis(node: NodeProto, opset: int) -> int | None:
    try:
        return read_attributes(node, opset).get("axis")
    except InputError as error:
        raise InputError(f"Cannot read the model at {describe_node(node)}: {error}.") from error


def _find_complemented_probability(
    model: ModelProto, producers: dict[str, NodeProto], scores: str
) -> str | None:
    """Return the name of p if `scores` is (1 - p, p), as in scikit-learn's binary classifiers."""
    concat_node = producers.get(scores)
    if concat_node is None or concat_node.op_type != "Concat" or len(concat_node.input) != 2:
        return None
    sub_node = producers.get(concat_node.input[0])
    if sub_node is None or sub_node.op_type != "Sub" or sub_node.input[1] != concat_node.input[1]:
        return None
    to_array = import_extra("onnx", "onnx").numpy_helper.to_array
    constants = [
        to_array(tensor).ravel().tolist()
        for tensor in model.graph.initializer
        if tensor.name == sub_node.input[0]
    ]
    return str(concat_node.input[1]) if constants == [[1]] else None
