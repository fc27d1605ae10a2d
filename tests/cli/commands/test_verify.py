"""`provenn verify`."""

import csv
import json
import sys
from pathlib import Path

import pytest

import provenn
from tests.networks.properties import format_property
from tests.support.cli import run_command
from tests.support.onnx_graphs import (
    DATA_DIRECTORY,
    IDENTITY_MODEL,
    build_model,
    onnx,
    requires_benchmark_data,
)


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.onnx").write_bytes(IDENTITY_MODEL.SerializeToString())
    (tmp_path / "unsat.vnnlib").write_text(format_property([(0, 1)], "(>= Y_0 2)"))
    (tmp_path / "sat.vnnlib").write_text(format_property([(0, 1)], "(>= Y_0 1)"))
    (tmp_path / "list.csv").write_text(
        "onnx,vnnlib,timeout\nnet.onnx, unsat.vnnlib,60\n\nnet.onnx,sat.vnnlib,60.0\n"
    )


def test_verify_prints_verdict_and_writes_result_file(tmp_path):
    unsat_run = run_command("verify", "net.onnx", "unsat.vnnlib", "--result", "r.txt")
    assert (unsat_run.returncode, unsat_run.stdout, (tmp_path / "r.txt").read_text()) == (
        0,
        "unsat\n",
        "unsat\n",
    )
    sat_run = run_command("verify", "net.onnx", "sat.vnnlib", "--result", "r.txt", "--arithmetic", "real")
    assert (sat_run.returncode, sat_run.stdout) == (1, "sat\nX_0 = 1.0\nY_0 = 1.0\n")
    assert (tmp_path / "r.txt").read_text() == "sat\n((X_0 1.0)\n (Y_0 1.0))\n"
    record = json.loads(run_command("verify", "net.onnx", "sat.vnnlib", "--json").stdout)
    assert (record["version"], record["verdict"], record["counterexample"]) == (1, "sat", [1.0])


@pytest.mark.parametrize("jobs", [1, 2])
def test_instance_list_writes_table_and_result_files(jobs, tmp_path):
    completed = run_command("verify", "list.csv", "--result", "results", "--jobs", jobs)
    assert [row["verdict"] for row in csv.DictReader(completed.stdout.splitlines())] == ["unsat", "sat"]
    assert (tmp_path / "results" / "2_net_unsat.txt").read_text() == "unsat\n"
    assert completed.returncode == 1 and "2 instances" in completed.stderr


def test_instance_list_continues_after_failed_line(tmp_path):
    (tmp_path / "list.csv").write_text("missing.onnx,unsat.vnnlib,60\nnet.onnx,unsat.vnnlib,60\n")
    completed = run_command("verify", "list.csv", "--json", "-j1")
    assert [record["verdict"] for record in json.loads(completed.stdout)] == ["error", "unsat"]
    assert completed.returncode == 2 and "missing.onnx" in completed.stderr


def test_instance_list_runs_on_dask_cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp://", host="127.0.0.1"
    ) as cluster:
        results = provenn.verify_instances("list.csv", scheduler=cluster.scheduler_address)
    assert [result.status for result in results] == ["unsat", "sat"]


def test_bounds_option_prints_json_and_writes_plot(tmp_path):
    record = json.loads(
        run_command("verify", "net.onnx", "unsat.vnnlib", "--bounds", "--json", "--plot", "b.svg").stdout
    )
    assert -1e-6 < record["lower"][0] <= 0 and 1 <= record["upper"][0] < 1 + 1e-6
    assert "<svg" in (tmp_path / "b.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("net.onnx", "PROPERTY is required"),
        ("unsat.vnnlib net.onnx", "not an ONNX"),
        ("net.onnx missing.vnnlib", "No such file"),
        ("net.onnx unsat.vnnlib --timeout 0", "above 0"),
        ("net.onnx unsat.vnnlib --result net.onnx", "overwritten"),
        ("semicolons.csv", "separated by commas"),
    ],
)
def test_invalid_arguments_exit_with_status_2(arguments, message, tmp_path):
    (tmp_path / "semicolons.csv").write_text("net.onnx;unsat.vnnlib;60\n")
    completed = run_command(f"verify {arguments}")
    assert completed.returncode == 2 and message in completed.stderr


@pytest.mark.parametrize("module", ["onnx", "onnxruntime"])
def test_missing_extra_error_names_install_command(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    completed = run_command("verify", "net.onnx", "unsat.vnnlib")
    assert completed.returncode == 2 and "[onnx]" in completed.stderr


@requires_benchmark_data
def test_command_matches_library():
    paths = (
        DATA_DIRECTORY / "acasxu" / "ACASXU_run2a_4_5_batch_2000.onnx",
        DATA_DIRECTORY / "acasxu" / "prop_10.vnnlib",
    )
    assert run_command("verify", *paths).stdout.strip() == provenn.verify(*paths).verdict == "unsat"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("source_name", "link_name", "line", "options"),
    [
        ("net.onnx", "net.csv", "net.csv,unsat.vnnlib", "--out net.csv"),
        ("unsat.vnnlib", "prop.csv", "net.onnx,prop.csv", "--out prop.csv"),
        ("unsat.vnnlib", "alias.csv", "net.onnx,unsat.vnnlib", "--out alias.csv"),
        ("unsat.vnnlib", "1_net_sat.txt", "net.onnx,1_net_sat.txt", "--result ."),
        ("net.onnx", "1_net_sat.txt", "1_net_sat.txt,unsat.vnnlib", "--result ."),
        ("net.onnx", "1_net_sat.txt", "net.onnx,unsat.vnnlib", "--result ."),
        ("list.csv", "1_net_sat.txt", "net.onnx,unsat.vnnlib", "--result ."),
        ("unsat.vnnlib", "unused", "net.onnx,unsat.vnnlib", "--result unsat.vnnlib"),
        ("list.csv", "unused", "net.onnx,unsat.vnnlib", "--out list.csv"),
    ],
)
@pytest.mark.parametrize("create_link", [Path.hardlink_to, Path.symlink_to])
def test_instance_list_rejects_output_that_is_input(
    source_name, link_name, line, options, create_link, tmp_path
):
    (tmp_path / "list.csv").write_text(f"net.onnx,sat.vnnlib,60\n{line},60\n")
    create_link(tmp_path / link_name, tmp_path / source_name)
    expected_files = read_files(tmp_path)
    completed = run_command(f"verify list.csv -j1 {options}")
    assert completed.returncode == 2 and "overwritten" in completed.stderr
    assert read_files(tmp_path) == expected_files


@pytest.mark.parametrize(
    ("location", "arguments"),
    [
        ("net.data", "net.onnx unsat.vnnlib --result net.data"),
        ("weights.npy", "net.onnx unsat.vnnlib --bounds --out weights.npy"),
        ("weights.npy", "list.csv -j1 --out weights.npy"),
        ("2_net_unsat.txt", "list.csv -j1 --result ."),
    ],
)
def test_output_that_is_external_data_is_rejected(location, arguments, tmp_path):
    model = build_model([1], lambda g, x: g.Mul(x, 1.5))
    onnx.save(model, "net.onnx", save_as_external_data=True, location=location, size_threshold=0)
    expected_files = read_files(tmp_path)
    completed = run_command(f"verify {arguments}")
    assert completed.returncode == 2 and "overwritten" in completed.stderr
    assert read_files(tmp_path) == expected_files


def test_instance_list_replaces_previous_results(tmp_path):
    (tmp_path / "2_net_unsat.txt").write_text("timeout\n")
    assert run_command("verify list.csv -j1 --result .").returncode == 1
    assert (tmp_path / "2_net_unsat.txt").read_text() == "unsat\n"
