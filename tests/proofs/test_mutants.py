"""`provenn prove --mutants`."""

import json
import textwrap
from pathlib import Path

import pytest

from provenn_proofs.driver import scheduler
from provenn_proofs.driver.jobs import create_target_jobs
from provenn_proofs.mutants import oracles, runner
from provenn_proofs.mutants.results import MutantStatus

ALGORITHMS = Path(__file__).parents[2] / "examples" / "algorithms"
WEAK_CONTRACT = """
@ensure(lambda a, b, result: result == a or result == b)
def larger(a: int, b: int) -> int:
    return a if a > b else b
"""


@pytest.fixture
def write_source(tmp_path):
    def write_source(text):
        path = tmp_path / "mine.py"
        header = "from icontract import ensure, require\nfrom provenn_spec import invariant\n"
        path.write_text(header + textwrap.dedent(text), encoding="utf-8")
        return str(path)

    return write_source


def check_mutants(mutants, **settings):
    return [
        result for _, result in runner.check_mutants(mutants, scheduler.Settings(**settings), worker_count=1)
    ]


def get_statuses(target, **settings):
    results = check_mutants(runner.list_mutants(create_target_jobs(target)), **settings)
    return {result.mutant: result.status for result in results}


def test_complete_contract_kills_every_mutant():
    statuses = get_statuses(str(ALGORITHMS / "binary_search.py"))
    assert len(statuses) >= 10
    assert set(statuses.values()) == {MutantStatus.REFUTED}


def test_incorrect_mutant_survives_weak_contract(write_source):
    assert get_statuses(write_source(WEAK_CONTRACT))["a <= b"] is MutantStatus.SURVIVED
    strong_contract = WEAK_CONTRACT.replace("result == a or result == b", "result == max(a, b)")
    assert get_statuses(write_source(strong_contract)) == {
        "a >= b": MutantStatus.SURVIVED,
        "a <= b": MutantStatus.REFUTED,
    }


def test_mutation_covers_helpers_and_excludes_specifications(write_source):
    path = write_source("""
        def step(x: int) -> int:
            é = x; return é + 2

        @require(lambda n: n >= 0)
        @ensure(lambda n, result: result == 2 * n)
        def double(n: int) -> int:
            assert n > -5
            total = n - n
            for i in range(n):
                invariant(lambda: total == 2 * i)
                total = step(total)
            return total
    """)
    original_bytes = Path(path).read_bytes()
    assert get_statuses(path) == dict.fromkeys(["n + n", "é - 2", "3"], MutantStatus.REFUTED)
    assert Path(path).read_bytes() == original_bytes


def test_mutants_of_failing_function_are_untried(write_source):
    assert set(get_statuses(write_source(WEAK_CONTRACT.replace("result == a or ", ""))).values()) == {
        MutantStatus.UNTRIED
    }


def test_timeout_has_separate_status(monkeypatch):
    monkeypatch.setattr(oracles, "TIMEOUT_MARGIN_SECONDS", -1e9)
    assert get_statuses(str(ALGORITHMS / "min_max.py"))["item <= minimum"] is MutantStatus.TIMED_OUT


def test_statuses_are_independent_of_mutant_order(write_source):
    path = write_source("""
        @ensure(lambda x, result: result == x + 1)
        def inner(x: int) -> int:
            return x + 1

        @ensure(lambda x, result: result > x)
        def outer(x: int) -> int:
            return inner(x) + 2
    """)
    mutants = runner.list_mutants(create_target_jobs(path))
    statuses = [result.status for result in check_mutants(mutants)]
    assert statuses == [
        MutantStatus.REFUTED,
        MutantStatus.REFUTED,
        MutantStatus.REFUTED,
        MutantStatus.SURVIVED,
    ]
    assert [result.status for result in check_mutants(mutants[::-1])] == statuses[::-1]


def test_command_reports_survivors_and_exit_status(write_source, run_prove):
    status, output = run_prove(write_source(WEAK_CONTRACT), "--mutants")
    assert status == 0
    assert "mine.py:6" in output and "a <= b" in output and "2 survived" in output
    status, output = run_prove(write_source(WEAK_CONTRACT), "--mutants", "--max-mutants", "1", "--json")
    assert [entry["fate"] for entry in json.loads(output)] == ["survived"]
    assert run_prove(write_source(WEAK_CONTRACT.replace("result == a or ", "")), "--mutants")[0] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["--mutants", "--compare"],
        ["--mutants", "--bound", "0"],
        ["--mutants", "--area", "vote"],
        ["--max-mutants", "3"],
        ["--compare", "x.py"],
    ],
)
def test_incompatible_options_are_rejected(arguments, run_prove):
    assert run_prove(*arguments)[0] == 2
