"""The self-check covers the graph optimizations that onnxruntime applies to the unmodified model."""

import numpy as np
import pytest

import provenn
from provenn.errors import InputError
from provenn.networks import self_check
from provenn.networks.model import Model
from tests.networks.properties import format_property
from tests.support.onnx_graphs import SUM_MODEL, GraphBuilder, build_model, onnx, run_onnxruntime

UPPER = np.array([0.1, 1, 0.1, 0.1, 0.1, 0.1])
VECTOR = [0.0, 1.0]
PRODUCTS = {
    "direct": lambda g, transposed: g.MatMul(transposed, VECTOR),
    "through Identity": lambda g, transposed: g.MatMul(g.Identity(transposed), VECTOR),
    "through Dropout": lambda g, transposed: g.MatMul(g.Dropout(transposed), VECTOR),
    "scaled": lambda g, transposed: g.Mul(g.MatMul(transposed, VECTOR), 1.25),
    "computed vector": lambda g, transposed: g.MatMul(transposed, g.Reshape([VECTOR], [2])),
}


def build_transposed_model(add_product):
    """Return a model whose Transpose also feeds a Relu, so fetching the Relu input disables the fusion."""
    g = GraphBuilder([2, 3])
    transposed = g.Transpose(g.x, perm=[1, 0])
    product, mean = add_product(g, transposed), g.ReduceMean(g.Relu(transposed), axes=[1], keepdims=0)
    return g.create_model(g.Relu(g.Sub(g.Sub(product, mean), [0.85] * 3)))


@pytest.mark.parametrize("product", PRODUCTS)
def test_transpose_fused_into_matrix_vector_product_is_rejected(product):
    model = build_transposed_model(PRODUCTS[product])
    message = "Transpose that it fuses into a MatMul with a 1-D operand"
    with pytest.raises(InputError, match=message):
        provenn.verify(model, format_property([(0, bound) for bound in UPPER], "(>= Y_0 0.05)"))
    with pytest.raises(InputError, match=message):
        provenn.output_bounds(model, 0, UPPER)
    with pytest.raises(InputError, match=message):
        provenn.robustness(model, UPPER[None] / 2, epsilon=0.05, jobs=1)


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ([2, 3], lambda g, x: g.MatMul(g.Transpose(x), [[0.5], [2.0]])),
        ([2, 3], lambda g, x: g.MatMul([0.5, 2.0, -1.0], g.Transpose(x))),
        ([3, 1], lambda g, x: g.MatMul(g.Transpose(x), [0.5, 2.0, -1.0])),
        ([2], lambda g, x: g.MatMul(g.Transpose([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), x)),
    ],
)
def test_correct_transpose_fusions_are_accepted(shape, body):
    model, point = build_model(shape, body), np.arange(1.0, 1 + np.prod(shape))
    bounds = provenn.output_bounds(model, point, point)
    assert run_onnxruntime(model, [point])[0].tolist() in bounds.box


def test_unknown_optimizer_bug_behind_inactive_relu_is_detected(monkeypatch):
    """Simulate an optimizer that reorders the weights of a MatMul whose Relu is inactive at every probe."""
    weights = np.array([[1, 2], [3, 4]], np.float32)
    model = build_model([1, 2], lambda g, x: g.Relu(g.Sub(g.MatMul(x, weights), 1e5)))
    provenn.output_bounds(model, 0, 1)
    optimize_model = self_check.optimize_model

    def optimize_incorrectly(proto):
        optimized_proto = optimize_model(proto)
        (tensor,) = (tensor for tensor in optimized_proto.graph.initializer if len(tensor.dims) == 2)
        tensor.CopyFrom(onnx.numpy_helper.from_array(weights.T, tensor.name))
        return optimized_proto

    monkeypatch.setattr(self_check, "optimize_model", optimize_incorrectly)
    with pytest.raises(InputError, match="the Sub node"):
        provenn.output_bounds(model, 0, 1)


@pytest.mark.parametrize("probe_index", range(8))
def test_unmodified_model_is_compared_at_every_probe(probe_index, monkeypatch):
    probe = self_check.sample_probes([(np.zeros(2), np.ones(2))])[probe_index]
    execute = Model.execute
    monkeypatch.setattr(
        Model, "execute", lambda model, point: execute(model, point) + np.array_equal(point, probe)
    )
    with pytest.raises(InputError, match=f"outputs differ at probe {probe_index}"):
        provenn.output_bounds(SUM_MODEL, 0, 1)


def test_ir_version_3_model_is_accepted_after_optimizer_replaces_initializers():
    def add_layers(g, x):
        return g.Relu(g.Add(g.MatMul(g.Reshape(x, [1, 2, 2]), np.ones((2, 3))), np.ones(3)))

    model = build_model([4], add_layers)
    model.ir_version = 3
    model.graph.input.extend(
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in model.graph.initializer
    )
    assert provenn.output_bounds(model, 0, 1).upper == pytest.approx([3] * 6, abs=1e-4)
