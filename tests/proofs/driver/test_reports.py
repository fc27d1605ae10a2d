"""The table, the concise format, SARIF, and counterexamples as tests."""

import importlib
import json
import math
import runpy
from pathlib import Path

import pytest
from rich.cells import cell_len

from provenn_cli.commands.prove import table
from provenn_proofs import Result, Verdict
from provenn_proofs.checker.verifier import Checker
from provenn_proofs.driver.findings import Finding
from provenn_proofs.driver.jobs import Job, create_theorem_jobs
from provenn_proofs.testing import replay_counterexample

HEADER = "import icontract\nimport numpy\nfrom icontract import ensure, require\nfrom provenn_spec import *\n"
# A function with a bug, and the replacement that fixes it.
BUGS = {
    "exception": ("@ensure(lambda: True)\ndef f(a: list[int]) -> int: return a[0]", "a[0]", "len(a)"),
    "stronger precondition": (
        "@require(lambda a: True)\ndef f(a: list[int]) -> int: return a[0]",
        "True",
        "a",
    ),
    "disabled contract": (
        "@ensure(lambda result: result >= 0, enabled=False)\ndef f(*, x: float) -> float: return abs(x)",
        "abs(x)",
        "0.0",
    ),
    "frame condition": ("@modifies()\ndef f(a: list[int]) -> None: a.append(1)", "a.append(1)", "pass"),
    "infinite loop": ("@ensure(lambda: True)\ndef f(x: int) -> None:\n while x == 1: pass", "pass", "break"),
    "aliased arguments": (
        "@ensure(lambda a: len(a) == 0)\n"
        "def f(a: list[int], b: list[int]) -> None:\n a[:] = []\n b.append(1)",
        "b.append(1)",
        "pass",
    ),
    "global list": (
        "ITEMS = [1]\n@require(lambda a: len(a) == 1)\n@ensure(lambda result: result == 1)\n"
        "def f(a: list[int]) -> int:\n a[0] = 2\n return ITEMS[0]",
        "ITEMS[0]",
        "1",
    ),
    "wraparound": (
        "@require(lambda a: len(a) > 0)\ndef f(a: Ints) -> None: a[0] = a[0] + 1",
        "a[0] + 1",
        "0",
    ),
    "array": ("@ensure(lambda: True)\ndef f(a: numpy.ndarray) -> float: return a[0]", "a[0]", "0.0"),
    "record of another module": (
        "import shapes\n@ensure(lambda result: result > 0)\n"
        "def f(a: list[shapes.Point], p: shapes.Point) -> int:\n return p.x",
        "p.x",
        "1",
    ),
    "method": (
        "@icontract.invariant(lambda self: self.count >= 0)\nclass A:\n"
        " def __init__(self) -> None: self.count = 0\n def f(self, step: int) -> None: self.count += step",
        "+= step",
        "+= abs(step)",
    ),
    "constructor": (
        "class A:\n @require(lambda text: True)\n def __init__(self, text: str) -> None: text[0]",
        "True",
        "text",
    ),
    "class method": (
        "class A:\n size = 1\n @classmethod\n @ensure(lambda result: result)\n def f(cls): return cls.size\n"
        "class B(A):\n size = 0",
        "size = 0",
        "size = 2",
    ),
    "property": (
        "class A:\n @property\n @ensure(lambda result: result)\n def f(self): return ''",
        "''",
        "'a'",
    ),
    "setter": (
        "class A:\n @property\n def f(self): ...\n @f.setter\n @require(lambda text: True)\n"
        " def f(self, text: str): text[0]",
        "text[0]",
        "text[:1]",
    ),
    "generator": ("@require(lambda text: True)\ndef f(text: str):\n yield text[0]", "text[0]", "text"),
    "other decorator": (
        "import functools\n@functools.cache\n@ensure(lambda result: result)\n"
        "def f(text: str): return text + ''",
        "''",
        "'a'",
    ),
    "documented exception": (
        "@require(lambda: True)\ndef f(text: str):\n 'Parse.'\n if not text: raise ValueError",
        "Parse.",
        ":raises ValueError: if it is empty.",
    ),
    "static method": (
        "class A:\n @staticmethod\n @ensure(lambda result: result > 0)\n def f(x: int) -> int: return x + 0",
        "x + 0",
        "1",
    ),
}


def load_tests(path):
    return [value for name, value in runpy.run_path(str(path)).items() if name.startswith("test_")]


def test_table_groups_by_file_and_ends_with_failures(mixed_project):
    mixed_project.write(zoo="from icontract import ensure\n@ensure(lambda: True)\ndef feed() -> None: pass")
    output = mixed_project.run(". --accept unsupported").stdout
    rows = [line.split()[0] for line in output.partition("\n\n")[0].splitlines()]
    assert rows == ["shop.py", "get_distance", "get_item", "create_counter.<locals>.count", "zoo.py", "feed"]
    *_, accepted, failure, summary = output.split("\n\n")
    assert accepted.startswith("shop.py::create_counter.<locals>.count: unsupported (accepted)")
    assert failure.startswith("shop.py::get_item: refuted\n  get_item([], 0)\n")
    assert failure.endswith("\n  9 | return items[index]\n    |        ^")
    assert summary == "2 proved, 1 refuted, 1 unsupported (accepted)\n"


@pytest.mark.parametrize("name", ["compute_" * 15, "関数" * 30])
def test_table_fits_80_columns(project, name):
    source = f"{HEADER}@ensure(lambda: True)\ndef {name}({name}2: list[int]) -> int:\n"
    source += f"\treturn {'1 + ' * 40}{name}2[0]"
    project.write(**{f"{'directory/' * 10}a": source, "broken": "import icontract\n@a\ndef f(): ..."})
    output = project.run().stdout
    assert max(map(cell_len, output.splitlines())) <= 80 and "1 refuted, 1 import error" in output
    assert f"{name}([])" in "".join(output.split())
    line, marker = (line for line in output.rpartition("::")[2].splitlines() if "|" in line)
    assert line[marker.index("^") :].startswith(name[:4])


def test_registry_table_fits_80_columns(capsys):
    jobs = create_theorem_jobs(["vote", "capacity"])
    result = Result(
        "", Verdict.BOUNDED, scope="widths 1,2,2; " * 9, assumptions=("word " * 40,), rejection="Too weak."
    )
    table.print_report([Finding(job, result) for job in jobs])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80 and [line for line in lines if line.isalpha()][:2] == [
        "vote",
        "capacity",
    ]


def test_source_line_cannot_control_the_terminal(project):
    project.write(a="x = '\x1b[2J'")
    finding = Finding(Job("a.py::f", path="a.py"), Result("f", Verdict.UNKNOWN, reason="\x1b"))
    assert "\x1b" not in (text := table.format_explanation(finding)) and "x = '\\x1b[2J'" in text


def test_concise_format_has_one_line_for_each_failure(mixed_project):
    process = mixed_project.run(". --format concise --accept unsupported")
    accepted, failure = process.stdout.splitlines()
    assert accepted.startswith(
        "shop.py:12:5: create_counter.<locals>.count: unsupported (accepted): a contract"
    )
    assert failure.startswith("shop.py:9:12: get_item: refuted: get_item([], 0) raises IndexError")
    assert (process.returncode, process.stderr) == (1, "1 proved, 1 refuted, 1 unsupported (accepted)\n")
    assert mixed_project.run("shop.py::get_distance --format concise").stdout == ""


def test_json_option_is_the_json_format(mixed_project):
    mixed_project.run()
    assert mixed_project.run(". --json").stdout == mixed_project.run(". --format json").stdout
    assert mixed_project.run_json()["get_distance"]["location"] == {"file": "shop.py", "line": 4, "column": 1}


def test_sarif_has_a_result_for_each_failure(mixed_project):
    mixed_project.write(**{"a b/broken": "\nraise_error({0: [1](2)}"})
    process = mixed_project.run(". --format sarif --accept unsupported")
    log = json.loads(process.stdout)
    (run,) = log["runs"]
    assert (process.returncode, log["version"], run["invocations"]) == (
        2,
        "2.1.0",
        [{"executionSuccessful": False}],
    )
    summaries = []
    for result in run["results"]:
        location = result["locations"][0]["physicalLocation"]
        site = (location["artifactLocation"]["uri"], location["region"]["startLine"])
        summaries.append((result["ruleId"], result["level"], len(result["suppressions"]), *site))
    assert summaries == [
        ("import-error", "error", 0, "a%20b/broken.py", 2),
        ("refuted", "error", 0, "shop.py", 9),
        ("unsupported", "note", 1, "shop.py", 12),
    ]
    assert {summary[0] for summary in summaries} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_sarif_escapes_placeholders_and_links(mixed_project, monkeypatch):
    result = Result("", Verdict.UNKNOWN, reason="{0} in a[1](2) and a[3]")
    monkeypatch.setattr(Checker, "prove", lambda *args, **kwargs: result)
    (run,) = json.loads(mixed_project.run("shop.py::get_item --format sarif").stdout)["runs"]
    assert run["results"][0]["message"]["text"] == r"get_item: unknown: {{0}} in a\[1\](2) and a[3]"


@pytest.mark.parametrize("case", BUGS)
def test_written_test_fails_until_the_bug_is_fixed(project, case):
    source, old, new = BUGS[case]
    project.write(subject=HEADER + source, shapes="import typing\nclass Point(typing.NamedTuple):\n x: int")
    (path := project.directory / "tests" / "test_bugs.py").parent.mkdir()
    assert project.run(f"subject.py --write-tests {path}").returncode == 1
    (test,) = load_tests(path)
    with pytest.raises(AssertionError, match=r"raises|violates|changes|finish|overflows"):
        test()
    project.replace("subject", old, new)
    test()


def test_replay_passes_variadic_arguments(project):
    project.write(a=f"{HEADER}@require(lambda: True)\ndef f(*texts, **sizes): assert not (texts and sizes)")
    replay_counterexample("a.py", "f", "f(*['a'])")
    with pytest.raises(AssertionError, match="raises AssertionError"):
        replay_counterexample("a.py", "f", "f(*['a'], **{'b': 1})")


def test_replay_stops_before_a_side_effect(project):
    project.write(a=f"{HEADER}@require(lambda: True)\ndef f(name: str): open(name, 'w')")
    with pytest.warns(UserWarning, match="a file write"):
        replay_counterexample("a.py", "f", "f('output')")
    assert not Path("output").exists()


def test_replay_with_an_undefined_name_does_not_pass(mixed_project):
    with pytest.raises(NameError, match="Renamed"):
        replay_counterexample("shop.py", "get_item", "get_item(Renamed(), 0)")


def test_replay_checks_a_contract_that_an_earlier_import_disabled(project, monkeypatch):
    project.write(**{"package/__init__": "", "package/a": HEADER + BUGS["disabled contract"][0]})
    monkeypatch.syspath_prepend(project.directory)
    assert math.isnan(importlib.import_module("package.a").f(x=math.nan))
    with pytest.raises(AssertionError, match="violates its contract"):
        replay_counterexample("package/a.py", "f", "f(x=float('nan'))")


def test_written_tests_are_appended_once(mixed_project):
    path = Path("test_bugs.py")
    for _ in range(2):
        mixed_project.run("shop.py --write-tests test_bugs.py")
    assert len(load_tests(path)) == 1
    text = path.read_text() + "# A comment.\n"
    path.write_text(text)
    mixed_project.replace("shop", "0 <= index <= len(items)", "index == 1")
    mixed_project.run("shop.py --write-tests test_bugs.py")
    assert path.read_text().startswith(text) and len(load_tests(path)) == 2


def test_other_file_is_not_overwritten_by_tests(mixed_project):
    text = Path("shop.py").read_text()
    assert mixed_project.run(". --write-tests shop.py").returncode == 2
    assert Path("shop.py").read_text() == text


def test_counterexample_that_passes_is_not_written(mixed_project, monkeypatch):
    result = Result("", Verdict.REFUTED, counterexample="get_item([1], 0)")
    monkeypatch.setattr(Checker, "prove", lambda *args, **kwargs: result)
    process = mixed_project.run("shop.py::get_item --write-tests test_bugs.py")
    assert "No test was written" in process.stderr and not Path("test_bugs.py").exists()
