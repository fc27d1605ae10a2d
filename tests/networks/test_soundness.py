"""Verdicts and bounds, compared with an exact Z3 encoding that shares no code with the verifier."""

from fractions import Fraction

import numpy as np
import pytest
import z3

import provenn
from provenn.networks.engine.activation import compute_sigmoid, minimize_sigmoid_gap
from tests.networks.properties import format_exact_decimal, format_property
from tests.support.onnx_graphs import build_dense_model, generate_layers, run_onnxruntime


def evaluate_layers(layers, values, convert_number, activation):
    for depth, (weights, bias) in enumerate(layers):
        values = [activation(value) for value in values] if depth else values
        columns = zip(np.transpose(weights).tolist(), np.asarray(bias).tolist(), strict=True)
        values = [
            sum(convert_number(weight) * value for weight, value in zip(column, values, strict=True))
            + convert_number(bias_value)
            for column, bias_value in columns
        ]
    return values


def evaluate_in_rationals(layers, point, negative_slope=0):
    return evaluate_layers(
        layers,
        list(map(Fraction, point)),
        Fraction,
        lambda value: value if value > 0 else value * Fraction(negative_slope),
    )


def solve_with_z3(layers, negative_slope, text):
    """Return Z3's verdict on the VNN-LIB `text`, which Z3 parses itself, for the network `layers`."""
    inputs = [z3.Real(f"X_{i}") for i in range(len(layers[0][0]))]
    outputs = evaluate_layers(
        layers,
        inputs,
        lambda weight: z3.RealVal(Fraction(weight)),
        lambda value: z3.If(value > 0, value, negative_slope * value),
    )
    solver = z3.Solver()
    solver.from_string(text)
    solver.add(*(z3.Real(f"Y_{j}") == y for j, y in enumerate(outputs)))
    return str(solver.check())


def generate_quantized_layers(generator, sizes):
    """Return layers with weights in multiples of 1/8: fast for Z3, with many ties and inactive neurons."""
    return [
        (np.round(8 * weights) / 8, np.round(8 * bias) / 8)
        for weights, bias in generate_layers(generator, sizes)
    ]


def generate_formula(generator, outputs, depth):
    if depth and generator.random() < 0.8:
        operands = " ".join(generate_formula(generator, outputs, depth - 1) for _ in range(2))
        return f"({generator.choice(['and', 'and', 'or'])} {operands})"
    j, k = generator.permutation(outputs.shape[1])[:2]
    term, values = [
        (f"Y_{j}", outputs[:, j]),
        (f"(- Y_{j} Y_{k})", outputs[:, j] - outputs[:, k]),
        (f"(+ (* 0.3 Y_{j}) (* (- 2) Y_{k}) (/ X_0 10))", 0.3 * outputs[:, j] - 2 * outputs[:, k]),
    ][generator.integers(3)]
    threshold = values.max() + values.std() * generator.uniform(-1.5, 0.7) + 0.0013
    return f"({generator.choice(['>=', '>'])} {term} {threshold:.5f})"


@pytest.mark.parametrize(
    ("sizes", "instance_count"), [((2, 6, 5, 3), 60), ((5, 5, 4, 3), 40), ((34, 4, 3, 2), 25)]
)
def test_verdicts_match_z3(sizes, instance_count):
    verdicts = []
    for seed in range(instance_count):
        generator = np.random.default_rng([seed, *sizes])
        layers, negative_slope = (
            generate_quantized_layers(generator, sizes),
            float(generator.choice([0, 0, 0.25, -0.5, 2])),
        )
        model = build_dense_model(layers, "LeakyRelu", alpha=negative_slope)
        lower = np.round(generator.uniform(-1, 0, sizes[0]), 2)
        upper = lower + generator.choice([0, 1, 2], sizes[0], p=[0.02, 0.49, 0.49])
        samples = run_onnxruntime(
            model, lower + (upper - lower) * generator.uniform(-1, 2, (200, sizes[0])).clip(0, 1)
        )
        box = [
            (f"{lower_bound:.2f}", f"{upper_bound:.2f}")
            for lower_bound, upper_bound in zip(lower, upper, strict=True)
        ]
        text = format_property(box, generate_formula(generator, samples, 2), output_count=sizes[-1])
        verdicts.append(solve_with_z3(layers, negative_slope, text))
        for arithmetic in ("real", "float32"):
            result = provenn.verify(model, text, arithmetic=arithmetic, timeout=20, jobs=1)
            assert result.verdict == verdicts[-1], (seed, result)
    assert min(verdicts.count("sat"), verdicts.count("unsat")) >= instance_count // 6


@pytest.mark.parametrize("sizes", [(3, 12, 12, 1), (40, 10, 8, 1)])
def test_pruning_never_excludes_known_violation(sizes, monkeypatch):
    """With every witness rejected, only unsound pruning could give `unsat`."""
    for seed in range(4):
        layers = generate_layers(np.random.default_rng(seed), sizes)
        model, box, max_output = build_dense_model(layers), [(-1, 1)] * sizes[0], -9.0
        for step in 2.0 ** np.arange(2, -12, -1):
            while (
                result := provenn.verify(
                    model,
                    format_property(box, f"(>= Y_0 {format_exact_decimal(max_output + step)})"),
                    arithmetic="real",
                    timeout=3,
                )
            ).outputs is not None:
                point, max_output = result.counterexample, result.outputs[0]
        attained_output = evaluate_in_rationals(layers, point.tolist())[0]
        with monkeypatch.context() as patch:
            patch.setattr("provenn.networks.search.replay.validate_over_reals", lambda *_: None)
            text = format_property(
                box, f"(>= Y_0 (/ {attained_output.numerator} {attained_output.denominator}))"
            )
            assert provenn.verify(model, text, arithmetic="real", timeout=0.1).verdict == "unknown"


@pytest.mark.parametrize("seed", range(40))
def test_output_bounds_contain_exact_and_executed_values_under_cancellation(seed):
    generator = np.random.default_rng(seed)
    scales = 2.0 ** generator.integers(-20, 20, 3)
    layers = [
        ((weights * scale).astype("f"), (bias * 2.0 ** generator.integers(-9, 25)).astype("f"))
        for (weights, bias), scale in zip(generate_layers(generator, (4, 9, 9, 3)), scales, strict=True)
    ]
    center, radius = generator.normal(size=4), generator.choice([0, 1e-12, 1e-6, 1])
    lower, upper = center - radius, center + radius
    vertices = np.where(generator.random((16, 4)) < 0.5, lower, upper)
    real_bounds = provenn.output_bounds(build_dense_model(layers), lower, upper, arithmetic="real")
    float32_bounds = provenn.output_bounds(build_dense_model(layers), lower, upper)
    for vertex, executed_outputs in zip(
        vertices.tolist(), run_onnxruntime(build_dense_model(layers), vertices), strict=True
    ):
        exact_outputs = evaluate_in_rationals(layers, vertex)
        assert (
            exact_outputs in real_bounds.box
            and exact_outputs in float32_bounds.box
            and executed_outputs.tolist() in float32_bounds.box
        )


def test_float32_bounds_contain_every_summation_order():
    generator = np.random.default_rng(0)
    weights = np.array([2.0**24, *[1] * 30, -(2.0**24)], "f")
    bounds = provenn.output_bounds(build_dense_model([(weights[:, None], [0])]), 1, 1)
    orders = [weights, np.roll(weights, 1), *(generator.permutation(weights) for _ in range(200))]
    sums = [float(np.cumsum(order)[-1]) for order in orders]
    assert bounds.lower[0] <= min(sums) == 0 and 30 <= max(sums) <= bounds.upper[0]


def test_minimize_sigmoid_gap_finds_global_minimum():
    generator = np.random.default_rng(0)
    for _ in range(500):
        lower, upper = np.sort(generator.normal(size=2) * generator.choice([0.01, 3, 50]))
        weight = generator.normal()
        slope = weight * generator.choice([0, 0.25, 1e-9, -0.1, generator.uniform(0, 0.3)])
        z, minimizer = np.linspace(lower, upper, 2001), minimize_sigmoid_gap(weight, slope, lower, upper)
        min_gap = np.min(weight * (1 + np.tanh(z / 2)) / 2 - slope * z)
        assert (
            lower <= minimizer <= upper
            and weight * compute_sigmoid(minimizer) - slope * minimizer <= min_gap + 1e-14
        )


@pytest.mark.parametrize("activation", ["Sigmoid", "Tanh"])
@pytest.mark.parametrize("seed", range(4))
def test_sigmoid_networks_are_decided_near_maximum(activation, seed):
    model = build_dense_model(
        [(3 * weight, bias) for weight, bias in generate_layers(np.random.default_rng(seed), (2, 6, 5, 1))],
        activation,
    )
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2), axis=-1).reshape(-1, 2)
    max_output = run_onnxruntime(model, grid).max()
    for arithmetic in ("real", "float32"):
        for offset, verdict in [(-1e-4, "sat"), (0.02, "unsat")]:
            text = format_property([(-1, 1)] * 2, f"(>= Y_0 {max_output + offset:.6f})")
            assert provenn.verify(model, text, arithmetic=arithmetic).verdict == verdict
