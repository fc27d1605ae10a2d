"""`provenn prove --solver cvc5`."""

import json
from pathlib import Path

import pytest

from provenn_proofs import Result, Verdict
from provenn_proofs.driver import cvc5_recheck, registry
from provenn_proofs.driver.cvc5_recheck import RecheckStatus
from provenn_proofs.driver.jobs import Job
from provenn_proofs.driver.scheduler import Outcome, Settings, check_job

pytest.importorskip("cvc5")
BINARY_SEARCH_PATH = str(Path(__file__).parents[2] / "examples" / "algorithms" / "binary_search.py")


def build_script(formula):
    return f"; f.py:3: a goal\n(set-logic ALL)\n(declare-fun x () Int)\n(assert {formula})\n(check-sat)\n"


def test_recheck_script_returns_each_status(monkeypatch):
    assert cvc5_recheck.recheck_script(build_script("(< x x)")) is RecheckStatus.CONFIRMED
    assert cvc5_recheck.recheck_script(build_script("(< x 0)")) is RecheckStatus.CONTRADICTED
    assert cvc5_recheck.recheck_script(build_script("(< x undeclared)")) is RecheckStatus.UNDECIDED
    monkeypatch.setattr(cvc5_recheck, "RESOURCE_LIMIT", 1)
    assert cvc5_recheck.recheck_script(build_script("(= (* x x) 2)")) is RecheckStatus.UNDECIDED


def test_shared_contradiction_counts_once_and_fails_both_results():
    outcomes = [
        Outcome(Result(name, Verdict.PROVED), [build_script("(< x 0)"), build_script("false")])
        for name in "fg"
    ]
    first, second = cvc5_recheck.recheck_outcomes(outcomes, worker_count=1)
    assert (first.status_counts, second.status_counts) == (
        {RecheckStatus.CONFIRMED: 1, RecheckStatus.CONTRADICTED: 1},
        {},
    )
    assert first.result.verdict is second.result.verdict is Verdict.UNKNOWN
    assert "f.py:3: a goal" in first.result.reason


def test_command_confirms_exported_scripts(tmp_path, run_prove):
    status, output = run_prove(BINARY_SEARCH_PATH, "--solver", "cvc5", "--smtlib", str(tmp_path), "--json")
    (entry,) = json.loads(output)
    script_count = len(list(tmp_path.glob("*.smt2")))
    assert (status, entry["verdict"]) == (0, "proved")
    assert script_count > 5
    assert entry["cvc5"] == {"confirmed": script_count, "undecided": 0, "contradicted": 0}


def test_sat_from_cvc5_fails_command(monkeypatch, run_prove):
    monkeypatch.setattr(cvc5_recheck, "_run_solver", lambda script, options: "sat")
    status, output = run_prove(BINARY_SEARCH_PATH, "--solver", "cvc5")
    assert status == 1
    assert "cvc5 confirms 0 of" in output and "1 unknown" in output


@pytest.mark.parametrize(
    "name", ["chord_to_cosine_in_reals", "tensor_holds_unit_values", "matching_reduction"]
)
def test_theorem_without_checker_exports_scripts_that_cvc5_confirms(name):
    (job,) = (
        Job(name, area=area)
        for area in ("metrics", "capacity", "dirty")
        if any(theorem.name == name for theorem in registry.load_theorems(area))
    )
    outcome = check_job(job, Settings(export_scripts=True))
    assert outcome.result
    assert {cvc5_recheck.recheck_script(script) for script in outcome.scripts[:20]} == {
        RecheckStatus.CONFIRMED
    }
