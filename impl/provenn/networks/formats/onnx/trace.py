"""The reader's value for each tensor of the graph, recorded for the comparison with onnxruntime."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from provenn._core.arrays import IntArray
from provenn.networks.formats.onnx.call import Value

if TYPE_CHECKING:
    from onnx import NodeProto


class TracedTensor(NamedTuple):
    """The name, value and dtype of one output of an ONNX node."""

    name: str
    node: NodeProto
    value: Value
    dtype: np.dtype[np.generic]
    block_ends: list[int]  # the neuron count after each block of independent neurons that the node emitted
    neurons: IntArray | None  # set if each element is a distinct neuron that the node emitted


def describe_node(node: NodeProto) -> str:
    return f"the {node.op_type} node {node.name or node.output[0]!r}"
