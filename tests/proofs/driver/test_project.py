"""Several targets, files that cannot be imported, `[tool.provenn]`, `--accept` and baselines."""

import json
import shlex
from pathlib import Path

import pytest

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker
from provenn_proofs.driver import config, cvc5_recheck, registry
from provenn_proofs.driver.baseline import Baseline, Entry

PROVED = (
    "from icontract import ensure\n@ensure(lambda result: result >= 0)\ndef f(x: int) -> int: return abs(x)\n"
)
REFUTED = PROVED.replace("abs(x)", "x")
SCRIPT = "raise SystemExit('must not be imported')\n"
COUNTER = "create_counter.<locals>.count"


def get_waivers(project, line="."):
    return {
        name: entry["waiver"]
        for name, entry in project.run_json(line).items()
        if entry["verdict"] != "proved"
    }


def read_failures(path="known.json"):
    return [tuple(entry.values()) for entry in json.loads(Path(path).read_text())["failures"]]


def test_target_without_contracts_fails_only_if_all_have_none(project):
    project.write(a=PROVED, plain="x = 1", **{"package/plain": "x = 1"})
    process = project.run("plain.py a.py package")
    assert process.returncode == 0 and "plain.py has no contract" in process.stderr
    process = project.run("plain.py package")
    assert process.returncode == 1 and process.stdout.endswith("2 vacuous\n")


def test_overlapping_targets_are_checked_once(project):
    project.write(a=PROVED)
    assert project.run("a.py ./a.py::f .").stdout.endswith("\n1 proved\n")


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("import icontract\nimport missing_module\n@icontract.require\ndef f(): ...", 2, "missing_module"),
        (f"{PROVED}raise SystemExit(0)", 4, "SystemExit"),
        (f"{PROVED}import pytest\npytest.importorskip('missing_module')", 5, "Skipped"),
        ("x = 1\n\ndef f(:\n", 3, "not valid Python"),
    ],
)
@pytest.mark.parametrize("targets", [".", "a.py broken.py c.py"])
def test_broken_file_is_reported_and_the_others_are_checked(project, source, line, message, targets):
    project.write(a=PROVED, broken=source, c=REFUTED)
    process = project.run(f"{targets} --json")
    first, broken, last = json.loads(process.stdout)
    assert (process.returncode, first["verdict"], last["verdict"]) == (2, "proved", "refuted")
    assert (broken["verdict"], broken["success"], broken["location"]["line"]) == (None, False, line)
    assert message in broken["error"] and broken.keys() == first.keys()
    assert project.run(targets).stdout.endswith("1 proved, 1 refuted, 1 import error\n")
    assert project.run(f"{targets} --baseline known.json --write-baseline").returncode == 2
    assert project.run(f"{targets} --mutants").returncode == 2


def test_broken_file_does_not_cause_the_import_of_a_script(project):
    project.write(broken="def f(:", script=SCRIPT)
    (project.directory / "dangling.py").symlink_to("missing.py")
    assert list(project.run_json()) == ["broken.py", "dangling.py"]


def test_import_cannot_change_the_working_directory(project):
    project.write(a=f"{REFUTED}import os\nos.chdir('sub')", **{"sub/b": PROVED})
    assert project.run("a.py sub --baseline known.json --write-baseline").returncode == 0
    assert read_failures(project.directory / "known.json") == [("a.py", "f", "refuted")]


def test_single_broken_file_and_missing_file_are_bad_input(project):
    project.write(a=PROVED, broken="import missing_module")
    for line in ("broken.py", "a.py missing.py", "--filter-files missing.py"):
        process = project.run(line)
        assert (process.returncode, process.stdout) == (2, "") and process.stderr.startswith("Error: ")


def test_filter_files_selects_as_a_directory_does(project):
    project.write(
        a=PROVED, script=SCRIPT, pyproject="[tool.provenn]\nexclude = ['old']", **{"old/b": REFUTED}
    )
    assert project.run("--filter-files script.py").stdout == "No contract to check.\n"
    for files in ("script.py", "old/b.py", "script.py a.py old/b.py"):
        assert project.run(f"--filter-files {files}").returncode == 0
    assert project.run("old/b.py").returncode == 1


def test_hooks_run_as_declared(mixed_project):
    yaml = pytest.importorskip("yaml")
    hooks = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
    mixed_project.write(a=PROVED, script=SCRIPT)
    assert len(hooks) == 2
    for hook in hooks:
        files = ["a.py", "script.py", "shop.py"] if hook.get("pass_filenames", True) else []
        line = hook["entry"].removeprefix("provenn prove") + " " + shlex.join([*hook.get("args", []), *files])
        process = mixed_project.run(line)
        assert process.returncode == 1 and process.stdout.startswith("shop.py:9:12: get_item: refuted")


def test_accepted_verdict_is_shown_and_does_not_fail(mixed_project):
    assert get_waivers(mixed_project, ". --accept unsupported") == {"get_item": None, COUNTER: "accept"}
    assert mixed_project.run(". --accept unsupported").returncode == 1
    mixed_project.replace("shop", "<= len", "< len")
    assert mixed_project.run(". --accept unknown --accept vacuous --accept bounded").returncode == 1
    process = mixed_project.run(". --accept unsupported")
    assert process.returncode == 0 and process.stdout.endswith("2 proved, 1 unsupported (accepted)\n")
    entry = mixed_project.run_json(". --accept unsupported")[COUNTER]
    assert (entry["verdict"], entry["success"]) == ("unsupported", True)


def test_errors_of_the_tools_are_never_waived(project, monkeypatch):
    pytest.importorskip("cvc5")
    project.write(a=PROVED)
    line = ". --accept unknown --baseline known.json --write-baseline"
    monkeypatch.setattr(cvc5_recheck, "_run_solver", lambda script, options: "sat")
    assert project.run(f"{line} --solver cvc5").returncode == 1
    monkeypatch.setattr(Checker, "prove", lambda *args, **kwargs: 1 / 0)
    assert project.run(line).returncode == 1 and read_failures() == []


def test_only_regressions_fail_against_a_baseline(mixed_project):
    line = ". --baseline known.json"
    assert "--write-baseline" in mixed_project.run(line).stderr
    assert mixed_project.run(f"{line} --write-baseline").returncode == 0
    assert read_failures() == [("shop.py", COUNTER, "unsupported"), ("shop.py", "get_item", "refuted")]
    mixed_project.replace("shop", "from icontract", "# New lines.\n\nfrom icontract")
    process = mixed_project.run(line)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout.endswith("1 proved, 1 refuted (baseline), 1 unsupported (baseline)\n")
    assert mixed_project.run().returncode == 1
    mixed_project.replace("shop", "abs(x)", "x")
    assert mixed_project.run(line).returncode == 1
    assert get_waivers(mixed_project, line) == {
        "get_distance": None,
        "get_item": "baseline",
        COUNTER: "baseline",
    }


def test_fixed_failure_is_reported_and_removed(mixed_project):
    mixed_project.run(". --baseline known.json --write-baseline")
    mixed_project.replace("shop", "<= len", "< len")
    process = mixed_project.run(". --baseline known.json")
    assert process.returncode == 0 and "lists 1 failure that this run does not have" in process.stderr
    assert mixed_project.run("shop.py::get_distance --baseline known.json").stderr == ""
    mixed_project.run(". --baseline known.json --write-baseline")
    assert read_failures() == [("shop.py", COUNTER, "unsupported")]


def test_writing_keeps_the_entries_that_were_not_checked(project, monkeypatch):
    project.write(a=REFUTED, b=REFUTED, c=REFUTED, **{"sub/d": REFUTED})
    project.run(". --baseline known.json --write-baseline")
    monkeypatch.chdir("sub")
    assert project.run(".. --baseline ../known.json").returncode == 0
    project.write(a=PROVED, b="def f(:", c=PROVED)
    project.run("../a.py ../b.py --baseline ../known.json --write-baseline")
    assert [file for file, _, _ in read_failures("../known.json")] == ["b.py", "c.py", "sub/d.py"]


@pytest.mark.parametrize(
    ("known", "actual", "expected"),
    [
        ("unsupported", "refuted", [False]),
        ("bounded", "unknown", [False]),
        ("unknown", "vacuous", [False]),
        ("unsupported", "bounded", [True]),
        ("unsupported", "unsupported unsupported", [True, False]),
        ("refuted unsupported", "unsupported refuted", [True, True]),
    ],
)
def test_worse_or_additional_failure_is_a_regression(known, actual, expected):
    known, actual = ([Entry("a.py", "f", Verdict(name)) for name in text.split()] for text in (known, actual))
    assert Baseline(Path("known.json"), known).match_failures(actual) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "not valid JSON"),
        ('{"name": "package"}', "not a baseline"),
        ('{"provenn_baseline": 2, "failures": []}', "format version 2"),
        (
            '{"provenn_baseline": 1, "failures": [{"file": "a.py", "function": "f", "verdict": "proved"}]}',
            "needs",
        ),
    ],
)
def test_invalid_baseline_is_rejected_and_not_overwritten(project, text, message):
    project.write(a=REFUTED)
    Path("known.json").write_text(text)
    for option in ("", "--write-baseline"):
        process = project.run(f". --baseline known.json {option}")
        assert process.returncode == 2 and message in process.stderr
    assert Path("known.json").read_text() == text


def test_version_one_baseline_loads_with_byte_order_mark_and_crlf(project):
    project.write(**{"größe/a": REFUTED})
    text = '{"provenn_baseline": 1,\r\n"failures": ['
    text += '{"file": "größe/a.py", "function": "f", "verdict": "refuted"}]}'
    Path("known.json").write_bytes(text.encode("utf-8-sig"))
    assert project.run(". --baseline known.json").returncode == 0


def test_project_settings_apply_from_a_subdirectory(mixed_project, monkeypatch):
    mixed_project.write(
        pyproject="""
        [tool.provenn]
        targets = ["shop.py", "sub"]
        exclude = ["**/old_*.py"]
        accept = ["unsupported"]
        baseline = "known.json"
        format = "json"
        cache = false
        timeout = 600
        jobs = 1
        """,
        **{"sub/a": PROVED, "sub/deep/old_b": "def f(:"},
    )
    monkeypatch.chdir("sub")
    assert mixed_project.run("--write-baseline").returncode == 0
    assert read_failures("../known.json") == [("shop.py", "get_item", "refuted")]
    process = mixed_project.run("")
    entries = json.loads(process.stdout)
    assert process.returncode == 0 and [entry["waiver"] for entry in entries] == [
        None,
        "baseline",
        "accept",
        None,
    ]
    assert not any(entry["cached"] for entry in entries)
    process = mixed_project.run("--accept proved --format table")
    assert process.returncode == 1 and process.stdout.endswith("1 refuted (baseline), 1 unsupported\n")
    assert mixed_project.run("../shop.py --no-config").returncode == 1


def test_solver_settings_are_overridden_by_options(project, monkeypatch):
    project.write(a=PROVED, pyproject="[tool.provenn]\nbound = 3\ntimeout = 500\nseed = 7")
    calls, prove = [], Checker.prove

    def record_call(self, function, bound, **options):
        calls.append((bound, options["timeout"], self.seed))
        return prove(self, function, bound, **options)

    monkeypatch.setattr(Checker, "prove", record_call)
    project.run("a.py")
    project.run("a.py --bound 0 --timeout 400 --seed 0")
    assert calls == [(3, 500, 7), (0, 400, 0)]


def test_project_settings_do_not_apply_to_the_registry(project, monkeypatch):
    project.write(pyproject="[tool.provenn]\naccept = ['unknown']\nbaseline = 'missing.json'\ntimeout = 0")
    theorems = registry.load_theorems("vote")[:1]
    monkeypatch.setattr(registry, "load_theorems", lambda area: theorems if area == "vote" else [])
    assert project.run("").stdout.endswith("\n1 proved\n")


def test_nearest_project_file_applies(project):
    project.write(pyproject="[tool.provenn]\nbound = 1", **{"sub/a": ""})
    assert config.load_config(project.directory / "sub").bound == 1
    (project.directory / "sub" / "pyproject.toml").write_text("[project]\nname = 'other'")
    assert config.load_config(project.directory / "sub").bound is None


@pytest.mark.parametrize(
    "setting",
    [
        "acept = []",
        "accept = 'unknown'",
        "accept = ['refuted']",
        "bound = true",
        "timeout = nan",
        "format = 'xml'",
        "=",
    ],
)
def test_invalid_setting_is_named(project, setting):
    project.write(a=PROVED, pyproject=f"[tool.provenn]\n{setting}")
    process = project.run()
    assert process.returncode == 2 and "pyproject.toml" in process.stderr
    assert setting.partition("=")[0].strip() in process.stderr


@pytest.mark.parametrize(
    "line",
    [
        "--baseline known.json",
        "--watch",
        "--write-tests test_a.py",
        ". --write-baseline",
        ". --baseline missing/known.json --write-baseline",
        ". --json --format sarif",
        ". --mutants --format concise",
        ". --mutants --accept unknown",
        ". --watch --write-tests test_a.py",
        ". -j0",
    ],
)
def test_invalid_combination_is_bad_input(project, line):
    project.write(a=PROVED)
    assert project.run(line).returncode == 2
