"""`pytest --provenn`."""

import os
import re
import tomllib
from pathlib import Path

import pytest

from tests.support.cli import start_python, wait_for_exit

PROJECT_FILE = Path(__file__).parents[3] / "pyproject.toml"
PLUGIN = tomllib.loads(PROJECT_FILE.read_text(encoding="utf-8"))["project"]["entry-points"]["pytest11"][
    "provenn"
]
COUNTER = "shop.py::create_counter.<locals>.count"


def run_pytest(*arguments):
    """Return the process, and the outcome of each item."""
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PROVENN_CACHE_DIR": ".cache"}
    process = wait_for_exit(start_python("-m", "pytest", "-p", PLUGIN, "-rA", *arguments, env=environment))
    matches = re.findall(r"^(PASSED|FAILED|XFAIL|ERROR) (\S+)", process.stdout, re.MULTILINE)
    return process, {name: outcome for outcome, name in matches}


def test_plugin_imports_nothing_without_the_option(mixed_project):
    mixed_project.write(
        test_modules=f"""
        import sys
        def test_modules():
            names = {{name for name in sys.modules if name.startswith(("provenn", "icontract", "shop"))}}
            assert names == {{"provenn_cli", "{PLUGIN}"}}
        """
    )
    assert run_pytest()[1] == {"test_modules.py::test_modules": "PASSED"}


def test_each_contract_is_an_item_that_is_isolated_from_the_tests(mixed_project):
    mixed_project.write(
        pyproject="[tool.pytest]\ntestpaths = ['tests']\n[tool.provenn]\naccept = ['unsupported']",
        broken="import icontract\n@missing\ndef f(): ...",
        **{".hidden/a": ""},
        script="raise SystemExit('must not be imported')",
        **{
            "tests/test_a": "import sys\ndef test_a(): assert not any('shop' in name for name in sys.modules)"
        },
    )
    process, outcomes = run_pytest("--provenn", "--strict-markers")
    assert outcomes == {
        "tests/test_a.py::test_a": "PASSED",
        "shop.py::get_distance": "PASSED",
        "shop.py::get_item": "FAILED",
        COUNTER: "XFAIL",
        "broken.py::contracts": "FAILED",
    }
    assert "provenn: Skipped .hidden" in process.stdout
    assert process.returncode == 1 and "get_item([], 0)" in process.stdout
    assert "9 | return items[index]" in process.stdout and len(os.listdir(".cache/results")) == 2


def test_items_are_selected_by_node_id(mixed_project):
    process, outcomes = run_pytest("--provenn", "shop.py::get_distance")
    assert (process.returncode, outcomes) == (0, {"shop.py::get_distance": "PASSED"})


def test_baseline_applies_with_distributed_workers(mixed_project):
    pytest.importorskip("xdist")
    mixed_project.write(
        pyproject="[tool.provenn]\nbaseline = 'known.json'", test_a="def test_a(): assert False"
    )
    assert run_pytest("--provenn")[0].returncode == pytest.ExitCode.USAGE_ERROR
    mixed_project.run(". --write-baseline")
    process, outcomes = run_pytest("--provenn", ".", "-m", "provenn", "-p", "xdist.plugin", "-n2")
    assert outcomes == {"shop.py::get_distance": "PASSED", "shop.py::get_item": "XFAIL", COUNTER: "XFAIL"}
    assert process.returncode == 0


def test_project_without_contracts_fails(project):
    project.write(pyproject="", test_a="def test_a(): pass")
    process, _ = run_pytest("--provenn")
    assert process.returncode == 1 and "no function in the target has a contract" in process.stdout
    assert run_pytest("--provenn", "test_a.py")[0].returncode == 0


@pytest.mark.parametrize("arguments", [["src"], ["src", "src/dist/normal.py"]])
def test_directory_argument_includes_what_pytest_does_not_recurse_into(project, arguments):
    source = "from icontract import ensure\n@ensure(lambda result: result > 0)\ndef f(x: int): return x"
    project.write(
        **dict.fromkeys(["src/dist/normal", "src/legacy/a", "src/b_pb2", "src/c"], source),
        conftest="collect_ignore = ['src/c.py']",
    )
    process, outcomes = run_pytest("--provenn", *arguments, "--ignore=src/legacy", "--ignore-glob=*_pb2.py")
    assert outcomes == {"src/dist/normal.py::f": "FAILED", "src/c.py::f": "FAILED"}
    assert "2 failed" in process.stdout


def test_module_argument_is_rejected(mixed_project):
    process, _ = run_pytest("--provenn", "--pyargs", "shop")
    assert process.returncode == pytest.ExitCode.USAGE_ERROR and "--pyargs" in process.stderr
