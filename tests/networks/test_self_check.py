"""The self-check detects injected reader bugs and incorrect fusions, even those masked in the output."""

import numpy as np
import pytest

import provenn
from provenn.errors import InputError
from provenn.networks import self_check
from provenn.networks.formats.onnx.lowering import OPERATORS
from provenn.perturbation.backends import networks
from tests.networks.properties import format_property
from tests.support.onnx_graphs import build_dense_model, build_model, generate_layers

ENTRY_POINTS = {
    "verify": lambda model: provenn.verify(model, format_property([(10, 11)] * 2, "(>= Y_0 1e9)"), jobs=1),
    "verify, real": lambda model: provenn.verify(
        model, format_property([(10, 11)] * 2, "(>= Y_0 1e9)"), arithmetic="real", jobs=1
    ),
    "output_bounds": lambda model: provenn.output_bounds(model, 10, 11),
    "output_bounds, unbounded": lambda model: provenn.output_bounds(model, 10, np.inf),
    "robustness": lambda model: provenn.robustness(model, np.array([[10.5, 10.5]]), epsilon=0.5, jobs=1),
}
WEIGHTS = [[1.0, 2.0], [3.0, 4.0]]
# The operator, the attribute that the faulty reader ignores, and a graph whose output hides the fault.
FAULTS = {
    "before an inactive Relu": (
        "Gemm",
        "alpha",
        lambda g, x: g.Relu(g.Sub(g.Gemm(x, WEIGHTS, alpha=1.001), 1e30)),
    ),
    "after an inactive Relu": (
        "Gemm",
        "transB",
        lambda g, x: g.Gemm(g.Relu(g.Sub(x, 1e6)), WEIGHTS, transB=1),
    ),
    "after an inactive Max": (
        "Gemm",
        "transB",
        lambda g, x: g.Gemm(g.Max(g.Sub(x, 1e6), 0.0), WEIGHTS, transB=1),
    ),
    "negative slope outside the box": ("LeakyRelu", "alpha", lambda g, x: g.LeakyRelu(x, alpha=0.5)),
    "shape before a pool": (
        "Conv",
        "pads",
        lambda g, x: g.Flatten(
            g.GlobalMaxPool(g.Relu(g.Conv(g.Reshape(x, [1, 1, 2]), np.ones((2, 1, 2)), pads=[1, 0])))
        ),
    ),
    "integer constant": ("Shape", "start", lambda g, x: g.Expand(x, g.Shape(x, start=1))),
}


def ignore_attribute(monkeypatch, operator, attribute):
    read_operator = OPERATORS[operator]

    def read_without_attribute(call):
        call.attributes.pop(attribute, None)
        return read_operator(call)

    monkeypatch.setitem(OPERATORS, operator, read_without_attribute)
    networks._load_classifier.cache_clear()


@pytest.fixture(autouse=True)
def clear_classifier_cache():
    yield
    networks._load_classifier.cache_clear()


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize("fault", FAULTS)
def test_ignored_attribute_is_detected(fault, entry_point, monkeypatch):
    operator, attribute, body = FAULTS[fault]
    model = build_model([1, 2], body)
    ENTRY_POINTS[entry_point](model)
    ignore_attribute(monkeypatch, operator, attribute)
    with pytest.raises(InputError, match=f"differs from the ONNX reader.* the {operator} node"):
        ENTRY_POINTS[entry_point](model)


def test_fault_confined_to_second_box_is_detected(monkeypatch):
    model = build_model([1], lambda g, x: g.Clip(x, max=1e6), opset=9)
    ignore_attribute(monkeypatch, "Clip", "max")
    assert provenn.verify(model, format_property([(0, 1)], "(<= Y_0 -1)")).verdict == "unsat"
    with pytest.raises(InputError, match="the Clip node"):
        provenn.verify(model, format_property([(0, 3e6)], "(or (<= X_0 1) (>= X_0 2e6))", "(<= Y_0 -1)"))


def test_tolerance_does_not_grow_with_depth(monkeypatch):
    model = build_dense_model(generate_layers(np.random.default_rng(0), [30] * 25), "LeakyRelu")
    last_activation = [node for node in model.graph.node if node.op_type == "LeakyRelu"][-1]
    last_activation.attribute.add(name="alpha", f=0.011, type="FLOAT")
    provenn.output_bounds(model, 0, 1)
    ignore_attribute(monkeypatch, "LeakyRelu", "alpha")
    with pytest.raises(InputError, match=f"the LeakyRelu node '{last_activation.output[0]}'"):
        provenn.output_bounds(model, 0, 1)


def test_difference_caused_by_fusion_is_detected(monkeypatch):
    """Simulate an onnxruntime that computes a wrong sum when it can fuse the MatMul with the Add."""
    model = build_model([1, 2], lambda g, x: g.Relu(g.Add(g.MatMul(x, WEIGHTS), [-1e4, -1e4])))
    product_name, sum_name = (node.output[0] for node in model.graph.node[:2])
    fetch_tensors = self_check._fetch_tensors

    def fetch_with_faulty_fusion(*arguments, **options):
        tensors = fetch_tensors(*arguments, **options)
        if product_name not in tensors and sum_name in tensors:
            tensors[sum_name] -= 1
        return tensors

    monkeypatch.setattr(self_check, "_fetch_tensors", fetch_with_faulty_fusion)
    with pytest.raises(InputError, match="the Add node"):
        provenn.output_bounds(model, 0, 1)
