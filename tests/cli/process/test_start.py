"""Startup: help, missing files, an unwritable cache, and concurrent compilation."""

import os
import pkgutil

import pytest

from provenn_cli import commands
from tests.support.cli import run_command_in_subprocess, start_command, wait_for_exit

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]
SLOW_MODULES = {
    "crosshair",
    "duckdb",
    "icontract",
    "joblib",
    "numba",
    "numpy",
    "pandas",
    "rich",
    "sklearn",
    "z3",
}
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def test_help_imports_no_slow_module():
    result = run_command_in_subprocess("--help", prelude=LIST_MODULES)
    assert result.returncode == 0 and all(name in result.stdout for name in COMMANDS)
    assert "typer" in result.stderr and SLOW_MODULES.isdisjoint(result.stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_missing_file_is_bad_input(name):
    if name == "verify":
        pytest.importorskip("onnxruntime")
    arguments = {
        "capacity": "--check none.json",
        "certify": "none.csv none.csv --label y",
        "knn": "none.csv",
        "prove": "none.py",
        "robustness": "none.json none.csv --epsilon 1",
        "verify": "none.onnx none.vnnlib",
    }
    result = run_command_in_subprocess(name, *arguments[name].split())
    assert result.returncode == 2 and "none." in result.stderr


def test_closed_pipe_exits_141_without_error(write_tables):
    write_tables(100, 20_000)
    process = start_command("knn train.csv queries.csv")
    process.stdout.readline()
    process.stdout.close()
    assert "Error" not in process.stderr.read() and process.wait() == 141


@pytest.mark.parametrize("line", ["knn", "certify --label label", "robustness --label label --epsilon 1"])
def test_input_is_never_overwritten(write_tables, tmp_path, line):
    write_tables(20, 2)
    expected_bytes = (tmp_path / "train.csv").read_bytes()
    assert run_command_in_subprocess(line, "train.csv", "queries.csv", "--out", "./train.csv").returncode == 2
    assert (tmp_path / "train.csv").read_bytes() == expected_bytes


def test_concurrent_compilation_matches_cached_and_uncached_runs(write_tables, tmp_path):
    write_tables(500, 50)
    line = "knn train.csv queries.csv --jobs 1"
    # Nothing can be written under a file, even by root.
    cache_directories = [tmp_path / "cache", tmp_path / "cache", tmp_path / "train.csv" / "cache"]
    processes = [
        start_command(line, env=os.environ | {"PROVENN_CACHE_DIR": str(directory)})
        for directory in cache_directories
    ]
    results = list(map(wait_for_exit, processes))
    assert not any("Traceback" in result.stderr for result in results), results
    modification_times = {path: path.stat().st_mtime_ns for path in cache_directories[0].iterdir()}
    results.append(
        run_command_in_subprocess(line, env=os.environ | {"PROVENN_CACHE_DIR": str(cache_directories[0])})
    )
    assert {(result.returncode, result.stdout) for result in results} == {
        (0, run_command_in_subprocess(line).stdout)
    }
    assert modification_times and modification_times == {
        path: path.stat().st_mtime_ns for path in cache_directories[0].iterdir()
    }
