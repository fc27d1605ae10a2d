"""The exit status of `provenn prove` for declared verdicts, `--accept` and internal errors."""

import inspect
import json
from collections import Counter
from dataclasses import replace

import pytest

from provenn.errors import InputError, ProvennError
from provenn.kernels.kdtree import bounding_boxes
from provenn_proofs import InternalError, Result, Verdict, prove
from provenn_proofs.checker.induction import Induction
from provenn_proofs.checker.verifier import Checker
from provenn_proofs.comparison import far_child
from provenn_proofs.driver import cvc5_recheck, registry, scheduler, targets
from provenn_proofs.driver.jobs import Job
from provenn_proofs.theorem import Theorem
from tests.support.mutation import load_mutant

SOURCE = """\
from icontract import ensure

@ensure(lambda items, result: result == items)
def copy(items: list[int]) -> list[int]:
    return items[:8]

@ensure(lambda x, result: result > x)
def increment(x: int) -> int:
    return x + 1
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "subject.py").write_text(SOURCE)
    return tmp_path / "subject.py"


@pytest.fixture
def module(path):
    return targets.load_module(targets.SourceFile.read(path))


@pytest.fixture
def register_theorem(monkeypatch):
    """Return a function that replaces the registry's theorems with one theorem."""

    def register_theorem(**fields):
        theorem = Theorem("subject", "A statement.", **fields)
        monkeypatch.setattr(registry, "load_theorems", lambda area: [theorem] if area == "knn" else [])

    return register_theorem


def test_fallback_is_true_only_if_accepted(module):
    result = prove(module.copy)
    assert result.verdict is Verdict.BOUNDED and not result
    assert 'accept=["bounded"]' in repr(result)
    assert prove(module.copy, accept=["bounded"]) and prove(module.copy, accept=Verdict.BOUNDED)
    assert prove(module.copy, bound=3) and prove(module.copy, bound=0)
    assert not prove(module.copy, bound=9, accept=["bounded"])


@pytest.mark.parametrize(
    ("options", "expected_status"),
    [
        ([], 1),
        (["--accept", "proved"], 1),
        (["--accept", "bounded"], 0),
        (["--accept", "bounded", "--accept", "proved"], 0),
        (["--bound", "3"], 0),
        (["--bound", "9", "--accept", "bounded"], 1),
    ],
)
def test_bounded_exit_status_depends_on_options(path, run_prove, options, expected_status):
    status, output = run_prove(str(path), *options, "--json")
    assert (status, json.loads(output)[0]["success"]) == (expected_status, expected_status == 0)


def test_report_explains_failed_fallback(path, run_prove):
    output = run_prove(str(path))[1]
    assert "--accept bounded" in " ".join(output.split())
    assert output.endswith("1 proved, 1 bounded (failed)\n")


@pytest.mark.parametrize("verdict", ["refuted", "unknown", "unsupported", "vacuous", "error"])
def test_other_verdicts_do_not_accept_a_fallback(path, module, run_prove, verdict):
    assert run_prove(str(path), "--accept", verdict)[0] == (2 if verdict in ("refuted", "error") else 1)
    with pytest.raises(InputError, match=verdict):
        prove(module.copy, accept=[verdict])


def test_registry_rejects_accept_option(run_prove):
    assert run_prove("--accept", "bounded")[0] == 2


def test_bounded_mutant_survives_only_if_accepted(tmp_path, run_prove):
    path = tmp_path / "subject.py"
    path.write_text(SOURCE.replace("result == items", "len(result) <= 8"))

    def count_statuses(*options):
        output = run_prove(f"{path}::copy", "--mutants", "--json", *options)[1]
        return Counter(entry["fate"] for entry in json.loads(output))

    assert count_statuses() == {"rejected": 1}
    assert count_statuses("--accept", "bounded") == {"survived": 1}


def test_cvc5_contradiction_overrides_rejected_fallback(module, monkeypatch):
    monkeypatch.setattr(cvc5_recheck, "_run_solver", lambda script, options: "sat")
    (recheck,) = cvc5_recheck.recheck_outcomes(
        [scheduler.Outcome(prove(module.copy), ["; goal\n"])], worker_count=1
    )
    assert recheck.result.verdict is Verdict.UNKNOWN and "--accept" not in repr(recheck.result)


def test_theorem_fails_below_declared_verdict(module, register_theorem, run_prove):
    register_theorem(function=module.copy)
    status, output = run_prove()
    assert status == 1 and "declared `proved`, but obtained `bounded` (bound 6)" in output
    assert "--accept" not in output
    status, output = run_prove("--json")
    assert (status, json.loads(output)[0]["success"]) == (1, False)
    assert run_prove("--bound", "3")[0] == 0
    register_theorem(function=module.copy, bound=2, sizes={"items": 4})
    assert run_prove()[0] == 0
    assert run_prove("--bound", "1")[0] == 0


@pytest.mark.parametrize(
    ("declaration", "actual", "expected_status"),
    [
        ({"verdict": Verdict.PROVED}, {"bound": 9}, 1),
        ({"bound": 4}, {"bound": 4}, 0),
        ({"bound": 4}, {"bound": 5}, 0),
        ({"bound": 4}, {"verdict": Verdict.PROVED}, 0),
        ({"bound": 4}, {"bound": 3}, 1),
        ({"bound": 4}, {}, 1),
        ({"bound": 4}, {"verdict": Verdict.UNKNOWN, "bound": 4}, 1),
        ({"scope": "widths 1,2; 2,2"}, {"scope": "widths 1,2; 2,2"}, 0),
        ({"scope": "widths 1,2; 2,2"}, {"scope": "widths 1,2"}, 1),
        ({"bound": 2, "sizes": {"a": (3, 2)}}, {"bound": 2, "sizes": (("a", (3, 2)),)}, 0),
        ({"bound": 2, "sizes": {"a": (3, 2)}}, {"bound": 2, "sizes": (("a", (4, 1)),)}, 1),
        ({"bound": 2, "sizes": {"a": 3}}, {"bound": 2}, 1),
    ],
)
def test_check_result_is_compared_with_declaration(
    register_theorem, run_prove, declaration, actual, expected_status
):
    result = Result("", **{"verdict": Verdict.BOUNDED} | actual)
    register_theorem(check=lambda: result, **{"verdict": Verdict.BOUNDED} | declaration)
    status, output = run_prove()
    assert (status, "but obtained" in output) == (expected_status, expected_status == 1)


def test_check_fails_below_requested_bound(register_theorem, run_prove):
    register_theorem(check=lambda: Result("", Verdict.BOUNDED, 4), verdict=Verdict.BOUNDED, bound=4)
    assert run_prove("--bound", "2")[0] == 0
    status, output = run_prove("--bound", "5")
    assert status == 1 and "requested `bounded` (bound 5), but obtained `bounded` (bound 4)" in output


@pytest.mark.parametrize(
    "fields",
    [{}, {"verdict": Verdict.BOUNDED}, {"verdict": Verdict.UNKNOWN}, {"verdict": Verdict.PROVED, "bound": 2}],
)
def test_check_requires_complete_declaration(fields):
    with pytest.raises(ValueError, match="subject"):
        Theorem("subject", "A statement.", check=lambda: Result("", Verdict.PROVED), **fields)


def test_comparison_fails_below_declared_verdict(monkeypatch, run_prove):
    monkeypatch.setattr(Checker, "prove", lambda *args, **kwargs: Result("", Verdict.BOUNDED, 2))
    load_theorems = registry.load_theorems
    stub = {"check": lambda: Result("", Verdict.PROVED)}
    monkeypatch.setattr(
        registry,
        "load_theorems",
        lambda area: [
            replace(theorem, **stub) if theorem.check else theorem for theorem in load_theorems(area)
        ],
    )
    monkeypatch.setattr(far_child, "POINT_COUNTS", (100,))
    status, output = run_prove("--compare")
    assert status == 1 and "build: bounded (failed)" in output


def test_mutated_kernel_fails_registered_theorem(tmp_path, monkeypatch):
    module = load_mutant(bounding_boxes, "indices[node] = min(", "indices[node] = max(", tmp_path)
    mutant = inspect.unwrap(module.compute_min_row_indices)
    monkeypatch.setattr(inspect.unwrap(bounding_boxes.compute_min_row_indices), "__code__", mutant.__code__)
    result = scheduler.check_job(Job("build", "knn"), scheduler.Settings()).result
    assert not result and result.rejection.startswith("declared `proved`, but obtained"), result


def raise_key_error(*args, **kwargs):
    raise KeyError("planted")


def test_checker_crash_raises_internal_error(module, monkeypatch):
    monkeypatch.setattr(Induction, "prove", raise_key_error)
    with pytest.raises(InternalError, match="increment") as exception_info:
        prove(module.increment)
    assert isinstance(exception_info.value, ProvennError)
    assert isinstance(exception_info.value.__cause__, KeyError)


def test_command_reports_crash_and_continues(path, monkeypatch, run_prove):
    original = Induction.prove

    def prove_or_crash(self, target, *args):
        is_copy = target.function.__name__ == "copy"
        return raise_key_error() if is_copy else original(self, target, *args)

    monkeypatch.setattr(Induction, "prove", prove_or_crash)
    status, output = run_prove(str(path), "--accept", "bounded")
    assert status == 1 and "in raise_key_error" in output and output.endswith("1 proved, 1 internal error\n")
    error_entry, proved_entry = json.loads(run_prove(str(path), "--json")[1])
    assert (error_entry["verdict"], error_entry["success"], proved_entry["success"]) == (None, False, True)
    assert "in raise_key_error" in error_entry["error"] and error_entry.keys() == proved_entry.keys()


def test_crash_in_check_is_internal_error(register_theorem, run_prove):
    register_theorem(check=raise_key_error, verdict=Verdict.PROVED)
    status, output = run_prove()
    assert status == 1 and "in raise_key_error" in output


def test_crash_does_not_count_as_killed_mutant(path, monkeypatch, run_prove):
    original = Induction.prove

    def prove_or_crash(self, target, *args):
        is_mutant = "#mutant" in target.function.__code__.co_filename
        return raise_key_error() if is_mutant else original(self, target, *args)

    monkeypatch.setattr(Induction, "prove", prove_or_crash)
    status, output = run_prove(f"{path}::increment", "--mutants")
    assert status == 1 and "in raise_key_error" in output and "internal error" in output
