"""The verdicts of the textbook algorithms, and the counterexamples for their planted bugs."""

import json
import runpy
from pathlib import Path

import icontract
import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.driver import discovery, targets
from tests.support.cli import run_command_in_subprocess

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = sorted(path.stem for path in (EXAMPLES / "algorithms").glob("*.py"))
ONLY_BOUNDED = {"gcd", "quicksort"}


def load_contracted_functions(name):
    source = targets.SourceFile.read(EXAMPLES / "algorithms" / f"{name}.py")
    return discovery.find_contracted_functions(targets.load_module(source))


@pytest.fixture(scope="module")
def refutations():
    process = run_command_in_subprocess("prove --json -j1", EXAMPLES / "bugs")
    assert process.returncode == 1, process.stderr
    return {entry["name"].partition("::")[2]: entry for entry in json.loads(process.stdout)}


def test_each_algorithm_has_buggy_variant():
    assert len(NAMES) >= 15
    assert sorted(path.stem for path in (EXAMPLES / "bugs").glob("*.py")) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_algorithm_has_expected_verdict(name):
    for function in load_contracted_functions(name).values():
        if name in ONLY_BOUNDED:
            result = prove(function, bound=4)
            assert (result.verdict, result.bound) == (Verdict.BOUNDED, 4), result
        else:
            assert (result := prove(function)).verdict is Verdict.PROVED, result


@pytest.mark.parametrize("name", NAMES)
def test_counterexample_fails_only_on_buggy_variant(name, refutations):
    assert refutations[name]["verdict"] == "refuted"
    call = refutations[name]["counterexample"]
    exec(call, runpy.run_path(str(EXAMPLES / "algorithms" / f"{name}.py")))  # satisfies the precondition
    with pytest.raises(icontract.ViolationError):
        exec(call, runpy.run_path(str(EXAMPLES / "bugs" / f"{name}.py")))


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [("binary_search", "([0], 0)"), ("reverse", "reverse(shared, shared)"), ("clip", "[float('nan')]")],
)
def test_counterexample_contains_minimal_failing_input(name, expected_text, refutations):
    assert expected_text in refutations[name]["counterexample"]


def test_fallback_reports_the_last_size_that_the_solver_decided(monkeypatch):
    monkeypatch.setattr("provenn_proofs.checker.verifier.FALLBACK_SECONDS", 60.0)
    result = prove(load_contracted_functions("quicksort")["quicksort"], accept=["bounded"])
    assert result.verdict is Verdict.BOUNDED and result.bound >= 4, result
