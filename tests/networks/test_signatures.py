"""The reader rejects attributes, attribute values, inputs and opsets that it does not implement."""

import numpy as np
import pytest

import provenn
from provenn.errors import InputError
from provenn.networks.formats.onnx import signatures
from provenn.networks.formats.onnx.lowering import OPERATORS
from tests.support.onnx_graphs import build_model, onnx

FILTERS = np.ones((1, 1, 2))


def test_signatures_cover_all_operators():
    assert signatures.SIGNATURES.keys() == OPERATORS.keys() | {"ArgMax", "LogSoftmax", "Softmax"}


@pytest.mark.parametrize("operator", signatures.SIGNATURES)
def test_unknown_attribute_is_rejected(operator):
    with pytest.raises(InputError, match="attribute '__unknown' is not supported"):
        signatures.read_attributes(onnx.helper.make_node(operator, [], ["y"], **{"__unknown": 1}), 17)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda g, x: g.Conv(x, FILTERS, auto_pad="SAME"), "auto_pad='SAME' is not supported"),
        (lambda g, x: g.Conv(x, FILTERS, auto_pad="VALID", pads=[1, 0]), "conflicts with pads"),
        (lambda g, x: g.Conv(x, FILTERS, pads=[1, 0, 1]), "must have 2 elements"),
        (lambda g, x: g.Conv(x, FILTERS, strides=[-1]), r"strides=\[-1\] is not supported"),
        (lambda g, x: g.Conv(x, FILTERS, kernel_shape=[3]), "kernel_shape=.* does not match"),
        (lambda g, x: g.MaxPool(x, kernel_shape=[2], ceil_mode=2), "ceil_mode=2 is not supported"),
        (lambda g, x: g.ReduceMax(x, keepdims=2), "keepdims=2 is not supported"),
        (lambda g, x: g.Pad(x, [0, 0, 1] * 2, mode="mean"), "mode='mean' is not supported"),
        (lambda g, x: g.Clip(x, min=0.0), "attribute 'min' is not supported in opset 17"),
        (lambda g, x: g.LeakyRelu(x, alpha=1), "'alpha' must be a literal of type FLOAT"),
        (lambda g, x: g.Add(x, g.Constant(value_string="1")), "'value_string' is not supported"),
        (lambda g, x: g.Add(x, x, x), "3 inputs, but at most 2"),
        (lambda g, x: g.Relu(x, output_count=2)[0], "2 outputs, but at most 1"),
        (lambda g, x: g.Reshape(x, [0, 4], allowzero=1), "Reshape node .* cannot reshape"),
        (lambda g, x: g.Slice(x, [0, 1], [2, 3], [2, -1]), "repeated axis"),
    ],
)
def test_unsupported_node_is_rejected(body, message):
    with pytest.raises(InputError, match=message):
        provenn.output_bounds(build_model([1, 1, 4], body), 0, 1)


@pytest.mark.parametrize(
    ("modify_model", "message"),
    [
        (lambda model: model.opset_import.add(domain="ai.onnx", version=11), "more than one opset"),
        (lambda model: model.opset_import.add(version=1000), "opset 1000"),
        (lambda model: model.functions.add(name="Gemm"), "redefines the operator Gemm"),
        (lambda model: model.graph.sparse_initializer.add(), "sparse initializers"),
        (lambda model: model.graph.initializer.add(name="c0"), "2 initializers named 'c0'"),
        (lambda model: model.graph.node[0].attribute.add(name="alpha"), "'alpha' occurs twice"),
    ],
)
def test_ambiguous_model_is_rejected(modify_model, message):
    model = build_model([1, 1], lambda g, x: g.Gemm(x, [[1.0]], alpha=2.0))
    modify_model(model)
    with pytest.raises(InputError, match=message):
        provenn.output_bounds(model, 0, 1)


def test_newer_operator_version_is_rejected():
    with pytest.raises(InputError, match="version 29 of this operator"):
        provenn.output_bounds(build_model([1, 1], lambda g, x: g.Gemm(x, [[1.0]]), opset=29), 0, 1)


def test_classifier_head_attributes_are_validated():
    model = build_model([1, 2], lambda g, x: g.ArgMax(x, axis=1, keepdims=2))
    with pytest.raises(InputError, match=r"ArgMax node .* keepdims=2"):
        provenn.robustness(model, np.array([[0.0, 1.0]]), epsilon=0.1, jobs=1)
