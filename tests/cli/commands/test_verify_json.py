"""The JSON of `provenn verify` equals format version 1, as commit 3c4f49d printed it."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.networks.properties import format_property
from tests.support.cli import run_command
from tests.support.onnx_graphs import IDENTITY_MODEL, build_dense_model, build_model, generate_layers

# The exit status and the JSON output of commit 3c4f49d for each command line, on the files below.
RELEASED_RUNS = json.loads(Path(__file__).with_name("verify_json_v1.json").read_text())


def write_input_files(directory):
    models = {
        "identity": IDENTITY_MODEL,
        "cancel": build_model([1], lambda g, x: g.Sub(g.Relu(g.Add(x, 2.0**24)), 2.0**24)),
        "nan": build_dense_model([([[np.nan]], [0])]),
        "hard": build_dense_model(generate_layers(np.random.default_rng(0), (50, 60, 60, 60, 1))),
    }
    properties = {
        "unsat": format_property([(0, 1)], "(>= Y_0 2)"),
        "sat": format_property([(0, 1)], "(>= Y_0 1)"),
        "empty": format_property([(1, 0)]),
        "real": format_property([(0.5, 0.75)], "(>= Y_0 0.4)"),
        "rounding": format_property([(0.5, 0.75)], "(>= Y_0 0.9)"),
        "hard": format_property([(-1, 1)] * 50, "(>= Y_0 4)"),
    }
    for name, model in models.items():
        (directory / f"{name}.onnx").write_bytes(model.SerializeToString())
    for name, text in properties.items():
        (directory / f"{name}.vnnlib").write_text(text)
    (directory / "list.csv").write_text(
        "identity.onnx,sat.vnnlib,60\nhard.onnx,hard.vnnlib,1e-9\nidentity.onnx,hard.vnnlib,60\n"
    )


def normalize_output(output):
    """Return the fields of each record in `output` in order, with the time replaced by its type."""
    if isinstance(output, list):
        return list(map(normalize_output, output))
    return [(name, type(value) if name == "seconds" else value) for name, value in output.items()]


@pytest.mark.parametrize("arguments", RELEASED_RUNS)
def test_json_matches_released_output(arguments, tmp_path, monkeypatch):
    write_input_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    completed, expected = run_command(f"verify {arguments} --json -j1"), RELEASED_RUNS[arguments]
    assert completed.returncode == expected["exit_status"]
    assert normalize_output(json.loads(completed.stdout)) == normalize_output(expected["output"])
