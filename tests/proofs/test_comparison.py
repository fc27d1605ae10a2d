"""`provenn prove --compare`. The tests of the theorem registry run the proofs."""

import json
import random
import re
from pathlib import Path

import pytest

from provenn_proofs import Result, Verdict, comparison
from provenn_proofs.comparison import far_child, line_counts
from provenn_proofs.driver import scheduler

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT.parent / "shared" / "reference"
EXTERNAL_THEOREMS = {
    theorem.name: theorem
    for development in comparison.list_developments()
    for theorem in development.theorems
}
requires_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="../shared does not exist")


def test_counterparts_are_registered_or_absence_is_explained():
    names = [job.name for job in comparison.create_comparison_jobs()]
    assert len(names) == len(set(names))
    for theorem in EXTERNAL_THEOREMS.values():
        assert set(theorem.counterparts) <= set(names)
        assert theorem.counterparts or theorem.difference


def test_docs_list_every_theorem_with_counterparts():
    lines = (ROOT / "docs" / "proof-assistants.md").read_text(encoding="utf-8").splitlines()
    for name, theorem in EXTERNAL_THEOREMS.items():
        (row,) = [line for line in lines if line.startswith(f"| `{name}` |")]
        assert all(f"`{counterpart}`" in row for counterpart in theorem.counterparts)


@requires_reference
@pytest.mark.parametrize("page", ["coq-theorems.md", "isabelle-theorems.md"])
def test_comparison_covers_reference_theorems(page):
    cells = re.findall(r"^\| (`[^|]*) \|", (REFERENCE / page).read_text(encoding="utf-8"), re.MULTILINE)
    names = {name for cell in cells for name in re.findall(r"`(\w+)`", cell)} - {"cprank"}  # a definition
    assert len(names) > 25
    assert names <= set(EXTERNAL_THEOREMS)


def test_report_uses_computed_verdicts(monkeypatch, run_prove):
    def check_job(job, settings, run_id):
        verdict = Verdict.UNKNOWN if job.name == "quickselect" else Verdict.PROVED
        return scheduler.Outcome(Result(job.name, verdict), [])

    monkeypatch.setattr(scheduler, "check_job", check_job)
    monkeypatch.setattr(far_child, "POINT_COUNTS", (100,))
    status, output = run_prove("--compare")
    assert status == 1
    assert re.search(r"qsp_works .* quickselect: unknown", output)
    assert re.search(r"data_tree_same .* build: proved", output)
    assert "measure-theoretic step is not discharged" in output
    report = json.loads(run_prove("--compare", "--json")[1])
    assert {entry["name"] for entry in report["ledger"] if entry["verdict"] == "unknown"} == {"quickselect"}


def test_lines_are_counted_by_kind():
    from provenn_proofs.theorems import _knn_metrics

    lemma_count = sum(hasattr(value, "__postconditions__") for value in vars(_knn_metrics).values())
    assert line_counts._count_module_lines(_knn_metrics, set()).proof >= 3 * lemma_count > 0
    assert line_counts.count_knn_lines().proof > 100


def test_far_first_search_is_correct_and_expands_more_nodes():
    rng = random.Random(1)
    points = [(rng.randrange(9), rng.randrange(9)) for _ in range(60)]
    tree = far_child.build_tree(points)
    for x, y in points[:20]:
        expected = sorted(abs(x - a) + abs(y - b) for a, b in points)[:4]
        assert all(
            far_child.search_tree(tree, (x, y), 4, near_first)[0] == expected for near_first in (False, True)
        )
    visit_counts = far_child.measure(1000)
    assert visit_counts.as_written > 5 * visit_counts.near_first


@requires_reference
def test_model_matches_coq_test_vectors():
    def convert_to_dict(node):
        return node and node._asdict() | {
            "left": convert_to_dict(node.left),
            "right": convert_to_dict(node.right),
        }

    cases = json.loads((REFERENCE / "coq-vectors.json").read_text(encoding="utf-8"))["knn"]
    cases = [case for case in cases if case["K"] and case["k"] == len(case["query"])]
    assert len(cases) >= 12
    for case in cases:
        tree = far_child.build_tree(case["data"])
        assert convert_to_dict(tree) == case["tree"]
        assert far_child.search_tree(tree, case["query"], case["K"], False)[0] == case["distances"][::-1]
