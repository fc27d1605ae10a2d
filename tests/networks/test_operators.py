"""Every operator, compared with onnxruntime with and without graph optimizations."""

import numpy as np
import pytest

import provenn
from provenn import limits
from provenn.errors import InputError
from provenn.networks.formats.onnx.arithmetic import SIGMOID_ERROR, TANH_ERROR
from provenn.networks.formats.onnx.lowering import OPERATORS
from provenn.networks.model import Model
from provenn.networks.search.replay import compute_exact_outputs
from tests.networks.properties import format_property
from tests.support.onnx_graphs import IDENTITY_MODEL, GraphBuilder, build_model, onnx, run_onnxruntime


def generate_weights(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def add_batch_normalization(g, x, channel_count, gamma=None):
    gamma = generate_weights(channel_count) if gamma is None else gamma
    return g.BatchNormalization(
        x,
        gamma,
        generate_weights(channel_count) * 50,
        generate_weights(channel_count) + 100,
        np.abs(generate_weights(channel_count)) + 0.1,
    )


def add_dynamic_reshape(g, x):
    batch_size = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    return g.Reshape(x, g.Concat(g.Div(g.Mul(batch_size, [4]), [4]), g.Constant(value_ints=[-1]), axis=0))


ROW, IMAGE = ["n", 4], ["n", 2, 5, 6]
GRAPHS = {
    "gemm": (
        ROW,
        lambda g, x: g.Gemm(x, generate_weights(3, 4), generate_weights(3), transB=1, alpha=0.3, beta=-2.0),
    ),
    "gemm on the right": ([1, 4], lambda g, x: g.Gemm(generate_weights(4, 3), x, transA=1, transB=1)),
    "weights on the left": ([4], lambda g, x: g.MatMul(generate_weights(3, 4), x)),
    "dot product": ([4], lambda g, x: g.MatMul(x, generate_weights(4))),
    "batched product": (
        [2, 3, 4],
        lambda g, x: g.MatMul(generate_weights(5, 3), g.MatMul(x, generate_weights(2, 4, 2))),
    ),
    "standardized": (
        ROW,
        lambda g, x: g.MatMul(
            g.Div(g.Sub(x, generate_weights(4)), generate_weights(1, 4)), generate_weights(4, 2)
        ),
    ),
    "constant first": (ROW, lambda g, x: g.Mul(generate_weights(3, 1), g.Sub(generate_weights(4), g.Neg(x)))),
    "extreme scales": (
        ROW,
        lambda g, x: g.Mul(g.Mul(g.MatMul(x, generate_weights(4, 3)), [1e-12, 0.0, 1.0]), [1e12, 2.0, 1.0]),
    ),
    "negative slopes": (
        ROW,
        lambda g, x: g.PRelu(g.LeakyRelu(g.LeakyRelu(x), alpha=-0.5), [0.1, 2.0, -1.0, 0.0]),
    ),
    "clips": (ROW, lambda g, x: g.Clip(g.Clip(g.Clip(x, -0.3, 0.7), "", 0.5), -0.1)),
    "clip with min above max": (ROW, lambda g, x: g.Clip(x, 0.5, -0.5)),
    "max and min": (
        ROW,
        lambda g, x: g.Min(g.Max(x, g.MatMul(x, generate_weights(4, 4)), generate_weights(4)), g.Neg(x)),
    ),
    "sigmoid and tanh": (
        ROW,
        lambda g, x: g.Sigmoid(g.MatMul(g.Tanh(g.MatMul(x, generate_weights(4, 5))), generate_weights(5, 2))),
    ),
    "residual": (
        ROW,
        lambda g, x: g.Add(
            g.Add(g.MatMul(g.Relu(g.MatMul(x, generate_weights(4, 4))), generate_weights(4, 4)), x), x
        ),
    ),
    "cancelling": (ROW, lambda g, x: g.Sub(g.Add(x, 4.0), x)),
    "no-ops": (ROW, lambda g, x: g.Cast(g.Cast(g.Dropout(g.Identity(g.Relu(x)), 0.5), to=11), to=1)),
    "conv": (
        IMAGE,
        lambda g, x: g.Conv(
            g.Relu(g.Conv(x, generate_weights(3, 2, 3, 3), generate_weights(3), pads=[1, 0, 2, 1])),
            generate_weights(2, 3, 2, 2),
        ),
    ),
    "grouped conv": (
        IMAGE,
        lambda g, x: g.Conv(x, generate_weights(4, 1, 2, 2), group=2, strides=[2, 1], dilations=[1, 2]),
    ),
    "same upper": (
        IMAGE,
        lambda g, x: g.Conv(x, generate_weights(2, 2, 2, 3), auto_pad="SAME_UPPER", strides=[1, 2]),
    ),
    "same lower": (
        IMAGE,
        lambda g, x: g.Conv(x, generate_weights(2, 2, 2, 3), auto_pad="SAME_LOWER", strides=[1, 2]),
    ),
    "same, wide stride": (
        IMAGE,
        lambda g, x: g.Conv(x, generate_weights(2, 2, 1, 1), auto_pad="SAME_UPPER", strides=[3, 2]),
    ),
    "empty auto_pad": (
        IMAGE,
        lambda g, x: g.Conv(x, generate_weights(2, 2, 2, 3), auto_pad="", pads=[1, 0, 0, 2]),
    ),
    "max pool, empty auto_pad": (
        IMAGE,
        lambda g, x: g.MaxPool(x, kernel_shape=[2, 2], auto_pad="", pads=[1] * 4),
    ),
    "average, empty auto_pad": (
        IMAGE,
        lambda g, x: g.AveragePool(x, kernel_shape=[2, 2], auto_pad="", pads=[1] * 4),
    ),
    "max pool, dropped window": (
        IMAGE,
        lambda g, x: g.MaxPool(x, kernel_shape=[3, 2], strides=[1, 3], ceil_mode=1),
    ),
    "conv 1d": ([1, 2, 7], lambda g, x: g.Conv(x, generate_weights(3, 2, 3), auto_pad="VALID")),
    "conv and skip": (
        IMAGE,
        lambda g, x: g.Relu(g.Add(g.Conv(x, generate_weights(2, 2, 3, 3), pads=[1] * 4), x)),
    ),
    "normalized conv": (
        IMAGE,
        lambda g, x: add_batch_normalization(g, g.Conv(x, generate_weights(3, 2, 2, 2)), 3),
    ),
    "pruned channel": (
        IMAGE,
        lambda g, x: add_batch_normalization(g, g.Conv(x, generate_weights(3, 2, 2, 2)), 3, [0.0, 1e-9, 1.0]),
    ),
    "normalized row": (ROW, lambda g, x: add_batch_normalization(g, x, 4)),
    "max pool": (IMAGE, lambda g, x: g.MaxPool(x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1])),
    "max pool, ceil": (IMAGE, lambda g, x: g.MaxPool(x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)),
    "padded max pool": (IMAGE, lambda g, x: g.MaxPool(g.Pad(x, [0, 0, 1, 1] * 2), kernel_shape=[2, 2])),
    "average pool": (IMAGE, lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4)),
    "padded average": (IMAGE, lambda g, x: g.AveragePool(g.Pad(x, [0, 0, 1, 1] * 2), kernel_shape=[2, 2])),
    "average with pads": (
        IMAGE,
        lambda g, x: g.AveragePool(x, kernel_shape=[2, 2], pads=[1] * 4, count_include_pad=1),
    ),
    "average, ceil": (IMAGE, lambda g, x: g.AveragePool(x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)),
    "global pools": (IMAGE, lambda g, x: g.Add(g.GlobalAveragePool(x), g.GlobalMaxPool(x))),
    "reductions": (IMAGE, lambda g, x: g.ReduceMax(g.ReduceSum(g.ReduceMean(x, axes=[-1], keepdims=0), [1]))),
    "channels last": (
        IMAGE,
        lambda g, x: g.MatMul(g.Flatten(g.Transpose(g.Relu(x), perm=[0, 2, 3, 1])), generate_weights(60, 2)),
    ),
    "reshapes": (IMAGE, lambda g, x: g.Squeeze(g.Unsqueeze(g.Reshape(x, [0, -1, 3]), [1, -1]), [1])),
    "computed shape": (IMAGE, add_dynamic_reshape),
    "column": (ROW, lambda g, x: g.Gather(x, -1, axis=1)),
    "repeats": (ROW, lambda g, x: g.MatMul(g.Gather(x, [0, 0, 3], axis=1), generate_weights(3, 2))),
    "slices": (IMAGE, lambda g, x: g.Slice(x, [1, -1], [99, -99], [2, 3], [2, -2])),
    "split": (
        ROW,
        lambda g, x: g.Concat(
            *g.Split(x, [1, 3], axis=1, output_count=2)[::-1], generate_weights(1, 2), axis=-1
        ),
    ),
    "expand": (ROW, lambda g, x: g.Add(g.Expand(x, [3, 1]), g.ConstantOfShape([3, 4]))),
    "reflect": (IMAGE, lambda g, x: g.Pad(x, [0, 0, 2, 1, 0, 0, 1, 2], mode="reflect")),
}
OPSET_9_GRAPHS = {
    "attributes": lambda g, x: g.Squeeze(g.Unsqueeze(g.Clip(x, min=-0.2, max=0.3), axes=[0]), axes=[0]),
    "slice and pad": lambda g, x: g.Pad(g.Slice(x, starts=[1], ends=[3], axes=[1]), pads=[0, 1, 0, 2]),
}
MODELS = {name: build_model(shape, body) for name, (shape, body) in GRAPHS.items()}
MODELS |= {name: build_model(ROW, body, opset=9) for name, body in OPSET_9_GRAPHS.items()}
MODELS["double"] = build_model(ROW, GRAPHS["residual"][1], dtype=np.float64)


def test_models_cover_all_operators():
    assert {node.op_type for model in MODELS.values() for node in model.graph.node} == set(OPERATORS)


@pytest.mark.parametrize("name", MODELS)
def test_output_bounds_contain_executions_and_are_tight_at_points(name):
    model, generator = MODELS[name], np.random.default_rng(0)
    loaded_model = Model(model)
    center = generator.normal(size=loaded_model.network.input_count).astype("f").astype(float)
    for radius in (0, 0.01, 2):
        bounds = provenn.output_bounds(model, center - radius, center + radius)
        points = center + radius * generator.uniform(-1.5, 1.5, (30, len(center))).clip(-1, 1)
        for optimize in (True, False):
            outputs = run_onnxruntime(model, points, optimize)
            assert np.all((bounds.lower <= outputs) & (outputs <= bounds.upper))
        if radius == 0:
            assert np.all(bounds.upper - bounds.lower < 1e-3 * (1 + np.abs(outputs).max()))
    if loaded_model.network.is_rational:
        real_bounds = provenn.output_bounds(model, center, center, arithmetic="real")
        exact_outputs = compute_exact_outputs(loaded_model.network, center.tolist())
        assert all(
            lower <= y <= upper
            for lower, y, upper in zip(
                real_bounds.lower.tolist(), exact_outputs, real_bounds.upper.tolist(), strict=True
            )
        )


@pytest.mark.parametrize(
    ("operator", "function", "error"),
    [("Sigmoid", lambda x: (1 + np.tanh(x / 2)) / 2, SIGMOID_ERROR), ("Tanh", np.tanh, TANH_ERROR)],
)
def test_onnxruntime_activation_error_is_below_half_of_bound(operator, function, error):
    bit_pattern_samples = np.arange(0, 2**32, 4099, dtype=np.int64).astype(np.uint32).view(np.float32)
    x = np.concatenate(
        [bit_pattern_samples[np.isfinite(bit_pattern_samples)], np.linspace(-20, 20, 2_000_001, dtype="f")]
    )
    y = run_onnxruntime(build_model([len(x)], lambda g, x: getattr(g, operator)(x)), [x])[0]
    assert 0 < np.abs(y - function(x.astype(float))).max() < error / 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda g, x: g.Erf(g.Sin(x)), "Unsupported ONNX operators: Erf, Sin"),
        (lambda g, x: g.Softmax(x), "Softmax. Only robustness"),
        (lambda g, x: g.Relu(x, domain="custom"), "custom.Relu"),
        (lambda g, x: g.Mul(x, x), "Mul node .* must be a constant"),
        (lambda g, x: g.Div(1.0, x), "Div node .* must be a constant"),
        (lambda g, x: g.Div(x, 0.0), "divisor .* contains zero"),
        (lambda g, x: g.MatMul(x, x), "must be a constant"),
        (lambda g, x: g.MatMul(x, generate_weights(3, 2)), "do not match"),
        (lambda g, x: g.Cast(x, to=7), "only casts to float and double"),
        (lambda g, x: g.Cast(x, to=10), "only casts to float and double"),
        (lambda g, x: g.Dropout(x, 0.5, True), "training mode"),
        (lambda g, x: g.Clip(x, np.nan), "NaN"),
        (lambda g, x: g.Relu("undefined"), "'undefined' is not defined"),
        (lambda g, x: g.Relu(x, unknown=1), "attribute 'unknown' is not supported"),
        (lambda g, x: g.Add(x, 1), "onnxruntime cannot load"),
        (lambda g, x: g.Expand(x, [10**6, 10**6]), "limit is 1,000,000"),
        (lambda g, x: g.Pad(x, [0, 10**9, 0, 0]), "limit is 1,000,000"),
        (lambda g, x: g.MatMul(g.Expand(x, [500, 1000]), np.ones((1000, 1000))), "weights: the limit"),
    ],
)
def test_unsupported_graph_error_names_cause(body, message):
    with pytest.raises(InputError, match=message):
        provenn.verify(build_model([1, 1], body), format_property([(0, 1)]))


def test_verify_rejects_invalid_models(tmp_path, monkeypatch):
    prop = format_property([(0, 1)])
    for content, message in [(b"", "not an ONNX model"), (prop.encode(), "not an ONNX")]:
        (tmp_path / "net.onnx").write_bytes(content)
        with pytest.raises(InputError, match=message):
            provenn.verify(tmp_path / "net.onnx", prop)
    for shape, opset, message in [
        ([1, "width"], 17, "fixed size"),
        ([1], 6, "opset 6"),
        ([10**7], 17, "inputs"),
    ]:
        with pytest.raises(InputError, match=message):
            provenn.verify(build_model(shape, lambda g, x: g.Relu(x), opset=opset), prop)
    monkeypatch.setattr(limits, "MAX_GRAPH_NODES", 1)
    with pytest.raises(InputError, match="nodes in the graph"):
        provenn.verify(IDENTITY_MODEL, prop)


def test_verify_loads_external_data(tmp_path):
    model = build_model([1], lambda g, x: g.Mul(x, 3.0))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    assert provenn.verify(tmp_path / "net.onnx", format_property([(0, 1)], "(>= Y_0 2)")).verdict == "sat"
    (tmp_path / "net.data").unlink()
    with pytest.raises(InputError, match="weights of"):
        provenn.verify(tmp_path / "net.onnx", format_property([(0, 1)], "(>= Y_0 2)"))


def test_output_indices_concatenate_tensors():
    g = GraphBuilder([1])
    model = g.create_model(g.Neg(g.x), g.Relu(g.x))
    assert provenn.verify(model, format_property([(1, 2)], "(>= Y_0 Y_1)", output_count=2)).verdict == "unsat"
    assert provenn.verify(model, format_property([(1, 2)], "(<= Y_0 Y_1)", output_count=2)).verdict == "sat"


def test_corrupted_models_load_or_raise_input_error():
    generator, outcomes = np.random.default_rng(0), set()
    for name in ("gemm", "grouped conv", "max pool", "slices", "computed shape", "split"):
        for _ in range(60):
            content = bytearray(MODELS[name].SerializeToString())
            content[generator.integers(len(content))] = generator.choice([0, 1, 2, 3, 127, 255])
            try:
                provenn.output_bounds(bytes(content), 0, 1)
                outcomes.add("read")
            except InputError:
                outcomes.add("rejected")
    assert outcomes == {"read", "rejected"}
