"""Small ONNX models for the tests."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

onnxruntime = pytest.importorskip("onnxruntime")  # skips every test module that imports this one
onnx = pytest.importorskip("onnx")
TensorProto, helper, numpy_helper = onnx.TensorProto, onnx.helper, onnx.numpy_helper

DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data" / "networks"
requires_benchmark_data = pytest.mark.skipif(
    not DATA_DIRECTORY.is_dir(), reason="the public benchmark data is not in ../shared"
)


class GraphBuilder:
    """A graph builder: `g.Relu(g.MatMul(g.x, weights))` adds nodes. Non-string operands become constants."""

    x = "x"

    def __init__(self, shape, opset=17, dtype=np.float32):
        self.shape, self.opset, self.dtype = shape, opset, dtype
        self.nodes, self.constants = [], []

    def __getattr__(self, operator):
        def add_node(*operands, output_count=1, **attributes):
            names = [f"t{len(self.nodes)}_{i}" for i in range(output_count)]
            self.nodes.append(
                helper.make_node(operator, list(map(self._get_operand_name, operands)), names, **attributes)
            )
            return names[0] if output_count == 1 else names

        return add_node

    def _get_operand_name(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def create_model(self, *outputs):
        element_type = TensorProto.FLOAT if self.dtype is np.float32 else TensorProto.DOUBLE
        graph_input = helper.make_tensor_value_info("x", element_type, self.shape)
        graph_outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", [graph_input], graph_outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8)


def build_model(shape, body, **options):
    g = GraphBuilder(shape, **options)
    return g.create_model(body(g, g.x))


def build_dense_model(layers, activation="Relu", **attributes):
    """Build a fully connected model from `layers`: (weights, bias) pairs with weights of shape (in, out)."""
    g = GraphBuilder(["batch", len(layers[0][0])])
    x = g.x
    for layer_index, (weights, bias) in enumerate(layers):
        x = getattr(g, activation)(x, **attributes) if layer_index else x
        x = g.Add(g.MatMul(x, np.array(weights, float)), np.array(bias, float))
    return g.create_model(x)


def generate_layers(generator, sizes):
    return [
        ((generator.normal(size=(m, n)) / m**0.5).astype("f"), (generator.normal(size=n) / 4).astype("f"))
        for m, n in pairwise(sizes)
    ]


def run_onnxruntime(model, points, optimize=True):
    """Return onnxruntime's first output of `model`, flattened, for each of `points`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model if isinstance(model, Path) else model.SerializeToString(), options
    )
    graph_input = session.get_inputs()[0]
    shape = [size if isinstance(size, int) else 1 for size in graph_input.shape]
    dtype = np.float32 if graph_input.type == "tensor(float)" else np.float64
    return np.array(
        [
            session.run(None, {graph_input.name: np.array(point, dtype).reshape(shape)})[0].ravel()
            for point in points
        ]
    )


IDENTITY_MODEL = build_dense_model([([[1]], [0])])
SUM_MODEL = build_dense_model([([[1], [1]], [0])])
