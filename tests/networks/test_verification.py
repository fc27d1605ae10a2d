"""`provenn.verify`: other verifiers' bugs, rounding, resource limits and public benchmarks."""

import csv
import gzip

import numpy as np
import pytest

import provenn
from provenn import Box
from provenn.errors import InputError
from provenn.networks.search import case_search, neuron_bounds
from provenn.networks.search.solver import Reason
from tests.networks.properties import format_declarations, format_property
from tests.support.onnx_graphs import (
    DATA_DIRECTORY,
    IDENTITY_MODEL,
    SUM_MODEL,
    build_dense_model,
    build_model,
    generate_layers,
    onnx,
    requires_benchmark_data,
    run_onnxruntime,
)

UNIT_BOX = [(0, 1)]
CANCELLATION_MODEL = build_model([1], lambda g, x: g.Sub(g.Relu(g.Add(x, 2.0**24)), 2.0**24))
THREE_OUTPUT_MODEL = build_dense_model([([[1, 2, 3]], [0, 0, 0])])
RELU_MODEL = build_model([1, 2], lambda g, x: g.Relu(g.MatMul(x, [[1.0], [1.0]])))
DECLARATIONS = format_declarations(1, 1)

CASES = {
    "no satisfiable disjunct": (
        IDENTITY_MODEL,
        format_property(UNIT_BOX, "(or (>= Y_0 2) (<= Y_0 -1))"),
        "unsat",
    ),
    "narrow input interval": (
        build_dense_model([([[1e6]], [0])]),
        format_property([("0", "1e-6")], "(>= Y_0 0.9)"),
        "sat",
    ),
    "conjunct after disjunction": (
        IDENTITY_MODEL,
        format_property(UNIT_BOX, "(or (>= Y_0 0.5) (<= Y_0 0.2))", "(>= Y_0 2)"),
        "unsat",
    ),
    "input bound is local to its disjunct": (
        IDENTITY_MODEL,
        format_property(UNIT_BOX, "(or (and (<= X_0 0.1) (>= Y_0 0.5)) (>= Y_0 0.9))"),
        "sat",
    ),
    "input bound constrains its disjunct": (
        IDENTITY_MODEL,
        format_property(UNIT_BOX, "(or (and (<= X_0 0.1) (>= Y_0 0.5)) (>= Y_0 1.1))"),
        "unsat",
    ),
    "no spaces between parentheses": (
        THREE_OUTPUT_MODEL,
        format_property([(1, 2)], "(and (<= Y_1 Y_0)(<= Y_2 Y_0))", output_count=3),
        "unsat",
    ),
    "a fixed input": (RELU_MODEL, format_property([(0.5, 0.5), (-1, 1)], "(>= Y_0 1)"), "sat"),
    "fixed input not representable as float": (
        RELU_MODEL,
        format_property([("0.1", "0.1"), (-1, 1)], "(>= Y_0 1)"),
        "sat",
    ),
    "all inputs fixed": (RELU_MODEL, format_property([("0.1", "0.1"), (1, 1)], "(>= Y_0 1.2)"), "unsat"),
    "Div": (
        build_model([1], lambda g, x: g.Div(g.Sub(x, 0.5), 0.2)),
        format_property(UNIT_BOX, "(>= Y_0 2.6)"),
        "unsat",
    ),
    "Gather": (
        build_model([1, 2], lambda g, x: g.Gather(x, 0, axis=1)),
        format_property([(0, 1), (5, 6)], "(>= Y_0 2)"),
        "unsat",
    ),
    "Clip": (
        build_model([1], lambda g, x: g.Clip(x, 0.0, 1.0)),
        format_property([(-9, 9)], "(or (>= Y_0 1.01) (<= Y_0 -0.01))"),
        "unsat",
    ),
    "a violation at one point": (IDENTITY_MODEL, format_property(UNIT_BOX, "(>= Y_0 1)"), "sat"),
    "violation with zero gradient": (RELU_MODEL, format_property([(0, 1), (-1, 0)], "(<= Y_0 0)"), "sat"),
    "an equality": (IDENTITY_MODEL, format_property(UNIT_BOX, "(= Y_0 0.5)"), "sat"),
    "a constraint between inputs": (
        SUM_MODEL,
        format_property(UNIT_BOX * 2, "(<= (+ X_0 X_1) 1)", "(>= Y_0 1.01)"),
        "unsat",
    ),
    "atom with inputs and outputs": (
        SUM_MODEL,
        format_property(UNIT_BOX * 2, "(>= Y_0 (+ (* 3 X_0) 0.9))"),
        "sat",
    ),
    "strict input bound": (IDENTITY_MODEL, format_property(UNIT_BOX, "(< X_0 1)", "(>= Y_0 0.99)"), "sat"),
    "strict bound with empty interval": (IDENTITY_MODEL, format_property(UNIT_BOX, "(> X_0 1)"), "unsat"),
    "no condition on the outputs": (IDENTITY_MODEL, format_property(UNIT_BOX), "sat"),
    "an empty box": (IDENTITY_MODEL, format_property([(1, 0)], "(>= Y_0 0)"), "unsat"),
    "a huge threshold": (IDENTITY_MODEL, format_property(UNIT_BOX, "(>= Y_0 1e200)"), "unsat"),
}


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize("name", CASES)
def test_verify_decides_edge_cases(name, arithmetic):
    model, text, verdict = CASES[name]
    result = provenn.verify(model, text, arithmetic=arithmetic)
    assert result.verdict == verdict
    assert bool(result) == (verdict == "unsat") == (result.counterexample is None)
    if verdict == "sat":
        assert run_onnxruntime(model, [result.counterexample])[0] == pytest.approx(result.outputs, abs=1e-6)


def test_arithmetic_modes_differ_under_cancellation():
    def get_verdict_and_reason(assertion, arithmetic):
        result = provenn.verify(
            CANCELLATION_MODEL, format_property([(0.5, 0.75)], assertion), arithmetic=arithmetic
        )
        return result.verdict, result.reason

    assert get_verdict_and_reason("(<= Y_0 0.25)", "float32") == ("sat", "")
    assert get_verdict_and_reason("(<= Y_0 0.25)", "real") == ("unsat", "")
    assert get_verdict_and_reason("(>= Y_0 0.4)", "float32") == ("unknown", Reason.ONLY_OVER_REALS)
    assert get_verdict_and_reason("(>= Y_0 0.4)", "real") == ("sat", "")
    assert get_verdict_and_reason("(>= Y_0 0.9)", "float32") == ("unknown", Reason.ROUNDING_ERROR)


def test_float32_mode_includes_input_rounding():
    text = format_property([("0.1", "0.1")], "(> Y_0 0.1000000001)")
    model = build_model([1], lambda g, x: g.Identity(x))
    assert provenn.verify(model, text).verdict == "sat"
    assert provenn.verify(model, text, arithmetic="real").verdict == "unsat"
    assert provenn.verify(model, format_property([("0.1", "0.1")], "(> Y_0 (+ X_0 1e-10))")).verdict == "sat"


def test_real_counterexample_is_validated_in_rationals():
    model = build_dense_model([([[3]], [0])])
    assert (
        provenn.verify(model, format_property([("0", "0.1")], "(>= Y_0 0.3)"), arithmetic="real").verdict
        == "sat"
    )
    unreachable_property = format_property([("0", "0.1")], "(>= Y_0 0.3000000000000000000001)")
    assert provenn.verify(model, unreachable_property, arithmetic="real").verdict == "unknown"


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize(
    "model",
    [
        build_dense_model([([[3e38, 3e38]], [0, 0]), ([[3e38], [-3e38]], [0])]),
        build_dense_model([([[1e20]], [0]), ([[1e20]], [0]), ([[0]], [0])]),
        build_dense_model([([[np.nan]], [0])]),
        build_dense_model([([[1]], [np.nan])]),
        build_dense_model([([[-1]], [-1]), ([[np.inf]], [0])]),
        build_model([1], lambda g, x: g.Mul(g.Mul(g.Mul(g.Mul(x, 1e30), 1e30), 1e-30), 1e-30)),
        build_model([1], lambda g, x: g.Mul(g.Add(x, np.inf), 0.0)),
    ],
)
def test_nan_and_overflow_are_never_unsat(model, arithmetic):
    result = provenn.verify(model, format_property([(1, 2)], "(<= Y_0 -5)"), arithmetic=arithmetic)
    assert (result.verdict, result.reason) == ("unknown", Reason.OVERFLOW)
    assert provenn.output_bounds(model, 1, 2, arithmetic=arithmetic).box == Box.top(1)


def test_float32_mode_includes_underflow():
    model = build_model([1], lambda g, x: g.Mul(g.Relu(g.Mul(g.Relu(g.Mul(x, 1e-25)), 1e-25)), 1e25))
    assert provenn.verify(model, format_property([(1, 2)], "(<= Y_0 0)")).verdict == "sat"
    assert (
        provenn.verify(model, format_property([(1, 2)], "(<= Y_0 0)"), arithmetic="real").verdict == "unsat"
    )


def build_hard_instance():
    model = build_dense_model(generate_layers(np.random.default_rng(0), (50, 60, 60, 60, 1)))
    return model, format_property([(-1, 1)] * 50, "(>= Y_0 4)")


def test_timeout_returns_unknown():
    result = provenn.verify(*build_hard_instance(), timeout=0.2)
    assert (result.verdict, result.reason, result.format_result_file()) == (
        "unknown",
        "time limit",
        "timeout\n",
    )


def test_stack_limit_returns_unknown(monkeypatch):
    monkeypatch.setattr(case_search, "MAX_STACK_BYTES", 1)
    assert provenn.verify(*build_hard_instance(), jobs=1).reason == Reason.OUT_OF_MEMORY


@pytest.mark.parametrize("jobs", [1, 3])
def test_verdicts_are_independent_of_slice_length_and_thread_count(jobs, monkeypatch):
    instances = [
        (
            build_dense_model(generate_layers(np.random.default_rng(seed), (4, 16, 16, 1))),
            format_property([(-2, 2)] * 4, f"(>= Y_0 {y})"),
        )
        for seed in range(4)
        for y in (0.5, 1, 1.5, 2)
    ]
    expected = [provenn.verify(*instance).verdict for instance in instances]
    for module in (neuron_bounds, case_search):
        monkeypatch.setattr(module, "SLICE_FUEL", 20_000 if module is case_search else 1)
        monkeypatch.setattr(module, "compute_min_fuel", lambda net: 20_000)
    monkeypatch.setattr(case_search.Attack, "run_round", lambda *_: None)
    assert [provenn.verify(*instance, jobs=jobs).verdict for instance in instances] == expected
    assert set(expected) == {"sat", "unsat"}


def test_verify_reads_gzipped_files(tmp_path):
    (tmp_path / "net.onnx.gz").write_bytes(gzip.compress(IDENTITY_MODEL.SerializeToString()))
    (tmp_path / "p.vnnlib.gz").write_bytes(gzip.compress(format_property(UNIT_BOX, "(>= Y_0 2)").encode()))
    assert provenn.verify(tmp_path / "net.onnx.gz", tmp_path / "p.vnnlib.gz").verdict == "unsat"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (
            (SUM_MODEL, format_property(UNIT_BOX)),
            {},
            "declares 1 inputs and 1 outputs, but the network has 2 and 1",
        ),
        ((IDENTITY_MODEL, format_property(UNIT_BOX, output_count=2)), {}, "declares 1 inputs and 2 outputs"),
        ((IDENTITY_MODEL, format_property(UNIT_BOX)), {"timeout": float("nan")}, "timeout must be"),
        ((IDENTITY_MODEL, format_property(UNIT_BOX)), {"arithmetic": "double"}, "float32 or real"),
        ((3, format_property(UNIT_BOX)), {}, "model must be an ONNX ModelProto"),
        ((IDENTITY_MODEL, 3), {}, "prop must be the path or the text"),
    ],
)
def test_verify_rejects_invalid_arguments(arguments, options, message):
    with pytest.raises(InputError, match=message):
        provenn.verify(*arguments, **options)


@requires_benchmark_data
def test_published_rounding_example_has_expected_verdicts():
    directory = DATA_DIRECTORY / "rounding"
    assert provenn.verify(directory / "cancel.onnx", directory / "at_most_quarter.vnnlib").verdict == "sat"
    assert provenn.verify(directory / "cancel.onnx", directory / "at_least_0.4.vnnlib").verdict == "unknown"


@requires_benchmark_data
@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize(("name", "stride"), [("test", 1), ("acasxu", 13), ("mnistfc", 7)])
def test_verdicts_match_published_benchmarks(name, stride, arithmetic):
    rows = list(csv.DictReader((DATA_DIRECTORY / name / "expected.csv").read_text().splitlines()))
    for row in rows[::stride]:
        result = provenn.verify(
            DATA_DIRECTORY / name / row["onnx"], DATA_DIRECTORY / name / row["vnnlib"], arithmetic=arithmetic
        )
        assert result.verdict == row["verdict"], row


def build_shifted_relu_instance(element_type, constant):
    """Return relu(x + c) on a box where it is mostly 0, so that the output rarely reveals a misread c."""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        g ({element_type}[1] x) => ({element_type}[1] y) {{ {constant}  s = Add(x, c)  y = Relu(s) }}""")
    return model, DECLARATIONS + "(assert (<= -100 X_0 0)) (assert (>= Y_0 1.0000001))"


def test_float32_constants_in_float64_model_round_to_float32():
    terms = "a = Constant<value=float{1}>()  b = Constant<value_float=0.00000009>()  t = Add(a, b)"
    assert (
        provenn.verify(*build_shifted_relu_instance("double", terms + "  c = Cast<to=11>(t)")).verdict
        != "unsat"
    )


def test_integer_arithmetic_on_constants_is_rejected():
    terms = "a = Constant<value_int=-3>()  b = Constant<value_int=2>()  n = Neg(a)  t = Div(n, b)"
    with pytest.raises(InputError, match="computes in int64"):
        provenn.verify(*build_shifted_relu_instance("float", terms + "  c = Cast<to=1>(t)"))


def test_conv_with_empty_auto_pad_applies_pads():
    model = build_model(
        [1, 1, 2],
        lambda g, x: g.GlobalMaxPool(g.Relu(g.Conv(x, [[[-1.0, 1.0]]], [-10.9], auto_pad="", pads=[1, 0]))),
    )
    result = provenn.verify(model, format_property([(10, 11)] * 2, "(>= Y_0 0.05)"), jobs=1)
    assert result.verdict == "sat" and run_onnxruntime(model, [result.counterexample]).item() >= 0.05


def test_assertions_after_exit_are_not_applied():
    text = format_property(UNIT_BOX, "(>= Y_0 0.5)") + "(check-sat) (exit) (assert (<= X_0 0.1))"
    assert provenn.verify(build_model([1, 1], lambda g, x: g.Relu(x)), text).verdict == "sat"
