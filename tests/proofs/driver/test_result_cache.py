"""The command reuses a result only while it is the result that a new check would give."""

import json
import os
import py_compile
from importlib import metadata
from types import SimpleNamespace

import pytest

from provenn_proofs import Result, Verdict
from provenn_proofs.checker.verifier import Checker
from provenn_proofs.driver import incremental, installation, result_cache, scheduler
from provenn_proofs.driver.scheduler import Settings
from tests.support.cli import run_command_in_subprocess

HEADER = "from icontract import ensure, require\n"
POSITIVE = "@ensure(lambda result: result > 0)\n"
SUBJECT = f"{HEADER}import helpers\n{POSITIVE}def f(x: int) -> int:\n    return helpers.get_value(x)\n"
HELPERS = "VALUE = 1\ndef get_value(x: int) -> int:\n    return VALUE\n"
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def get_state(project, line="subject.py"):
    entry = project.run_json(line)["f"]
    return entry["verdict"], entry["cached"]


def assert_change_refutes(project, change):
    assert [get_state(project), get_state(project)] == [("proved", False), ("proved", True)]
    change()
    assert [get_state(project), get_state(project)] == [("refuted", False), ("refuted", True)]


@pytest.fixture(autouse=True)
def write_default_files(project):
    project.write(subject=SUBJECT, helpers=HELPERS)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("subject", "result > 0", "result > 1"),
        ("subject", "return helpers", "return -helpers"),
        ("subject", "import helpers\n", "import helpers\nhelpers.VALUE = 0\n"),
        ("helpers", "VALUE = 1", "VALUE = 0"),
        ("helpers", "return VALUE", "return x"),
        ("helpers", "def get", f"{HEADER}@require(lambda x: x > 0)\ndef get"),
    ],
)
def test_edit_invalidates_result(project, name, old, new):
    assert_change_refutes(project, lambda: project.replace(name, old, new))


def test_edit_that_preserves_size_and_time_invalidates_result(project):
    py_compile.compile("helpers.py")
    status = os.stat("helpers.py")

    def edit():
        project.replace("helpers", "VALUE = 1", "VALUE = 0")
        os.utime("helpers.py", ns=(status.st_atime_ns, status.st_mtime_ns))

    assert_change_refutes(project, edit)


def test_environment_variable_invalidates_result(project, monkeypatch):
    project.replace("helpers", "VALUE = 1", "import os\nVALUE = int(os.environ.get('SUBJECT_VALUE', 1))")
    assert_change_refutes(project, lambda: monkeypatch.setenv("SUBJECT_VALUE", "0"))


def test_data_file_invalidates_result(project):
    (path := project.directory / "value.txt").write_text("1")
    project.replace(
        "helpers", "VALUE = 1", "import pathlib\nVALUE = int(pathlib.Path('value.txt').read_text())"
    )
    assert_change_refutes(project, lambda: path.write_text("0"))


def test_patch_from_another_module_invalidates_result(project):
    project.write(subject=f"import patches\n{SUBJECT}", patches="")
    assert_change_refutes(project, lambda: project.write(patches="import helpers\nhelpers.get_value = abs\n"))


def test_predicate_and_field_type_invalidate_result(project):
    helpers = "import typing\nclass Pair(typing.NamedTuple):\n    a: bool\ndef is_valid(y): return y >= 0\n"
    subject = f"{HEADER}from helpers import *\n@ensure(lambda result: is_valid(result))\n"
    project.write(subject=subject + "def f(pair: Pair) -> int: return pair.a + 0\n", helpers=helpers)
    assert_change_refutes(project, lambda: project.replace("helpers", "a: bool", "a: int"))
    project.write(helpers=helpers)
    assert_change_refutes(project, lambda: project.replace("helpers", ">= 0", "> 0"))


def test_edit_of_another_method_invalidates_the_result_of_a_search(project):
    project.write(
        subject=f"{HEADER}class A:\n def get_text(self): return 'a'\n @ensure(lambda result: result)\n"
        " def f(self): return self.get_text()\n"
    )

    def get_method_state():
        entry = project.run_json("subject.py")["A.f"]
        return entry["verdict"], entry["cached"]

    assert get_method_state() == ("unsupported", False)
    project.replace("subject", "'a'", "''")
    assert [get_method_state(), get_method_state()] == [("refuted", False), ("refuted", True)]


def test_only_dependants_are_checked_again(project):
    functions = {"uses_a": "A", "uses_b": "B", "calls_uses_a": "uses_a(x)", "constant": "1"}
    definitions = (
        f"{POSITIVE}def {name}(x: int) -> int: return {body}\n" for name, body in functions.items()
    )
    project.write(subject=f"{HEADER}A = 1\nB = 1\n{''.join(definitions)}")
    project.run()
    project.replace("subject", "A = 1", "# A new line.\nA = 2")
    entries = project.run_json()
    assert [name for name, entry in entries.items() if not entry["cached"]] == ["uses_a", "calls_uses_a"]


def test_cached_failure_has_current_lines_and_paths(project, monkeypatch):
    project.replace("helpers", "return VALUE", "return [1][VALUE]")
    project.write(subject=f"{SUBJECT}{POSITIVE}def g(x: int) -> int:\n    return x\n")
    assert "helpers.py:3:" in project.run_json()["f"]["reason"]
    project.replace("helpers", "VALUE = 1", "\n\nVALUE = 1")
    project.replace("subject", "import helpers", "\nimport helpers")
    cached, fresh = project.run_json(), project.run_json(". --no-cache")
    assert "\nhelpers.py:5:" in cached["f"]["reason"] and "\nsubject.py:7:" in cached["g"]["reason"]
    for name in "fg":
        assert cached[name]["cached"] and cached[name]["location"] == fresh[name]["location"]
        assert cached[name]["reason"].split("\n")[1:] == fresh[name]["reason"].split("\n")[1:]
    (project.directory / "other").mkdir()
    monkeypatch.chdir("other")
    entry = project.run_json("../subject.py")["f"]
    assert entry["cached"] and f"\n{project.directory / 'helpers.py'}:5:" in entry["reason"]


def test_cached_counterexample_uses_current_names(project):
    project.write(
        subject=f"{HEADER}ALIAS = ITEMS = [1]\n@require(lambda a: len(a) == 1)\n{POSITIVE}"
        "def f(a: list[int]) -> int:\n    a[0] = 0\n    return ITEMS[0]\n"
    )
    assert project.run_json()["f"]["counterexample"] == "f(ALIAS)" and get_state(project)[1]
    project.replace("subject", "ALIAS = ", "")
    assert project.run_json()["f"]["counterexample"] == "f(ITEMS)"


def test_message_with_another_location_is_not_cached(project, monkeypatch):
    result = Result(
        "", Verdict.REFUTED, reason="raises Error: File helpers.py, line 3", counterexample="f(0)"
    )
    monkeypatch.setattr(Checker, "prove", lambda *args, **kwargs: result)
    assert get_state(project) == get_state(project) == ("refuted", False)


@pytest.mark.parametrize(
    "option", ["--bound 2", "--seed 1", "--timeout 600", "--explain", "--accept bounded"]
)
def test_each_option_has_its_own_result(project, option):
    project.run()
    assert [get_state(project, f". {option}")[1] for _ in range(2)] == [False, True]
    assert get_state(project)[1]


def test_changed_source_of_provenn_invalidates_result(project, monkeypatch):
    project.write(**{".tools/checker": "LIMIT = 1"})
    assert any((directory / "checker").is_dir() for directory in installation._list_package_directories())
    monkeypatch.setattr(installation, "_list_package_directories", lambda: [project.directory / ".tools"])
    assert [get_state(project)[1] for _ in range(2)] == [False, True]
    project.write(**{".tools/checker": "LIMIT = 2"})
    assert not get_state(project)[1]


@pytest.mark.parametrize("distribution", ["z3-solver", "numba", "numpy", "icontract", "crosshair-tool"])
def test_tool_digest_covers_library_version(monkeypatch, distribution):
    digest, find_distributions = installation.compute_tool_digest(), metadata.distributions
    assert list(find_distributions(name=distribution))
    monkeypatch.setattr(
        metadata,
        "distributions",
        lambda name: (
            [SimpleNamespace(version="0")] if name == distribution else find_distributions(name=name)
        ),
    )
    assert installation.compute_tool_digest() != digest


def test_tool_digest_covers_interpreter_and_environment(monkeypatch):
    digests = [installation.compute_tool_digest()]
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "changed")
    digests.append(installation.compute_tool_digest())
    monkeypatch.setattr("sys.version", "4.0.0")
    assert len({*digests, installation.compute_tool_digest()}) == 3


def test_file_that_is_saved_during_the_check_is_not_cached(project, monkeypatch, cache_directory):
    prove = Checker.prove

    def save_and_prove(*args, **kwargs):
        project.replace("helpers", "return VALUE", "return VALUE  # changed")
        return prove(*args, **kwargs)

    monkeypatch.setattr(Checker, "prove", save_and_prove)
    assert get_state(project) == ("proved", False) and not cache_directory.exists()


def test_result_for_another_state_than_the_lookup_is_not_cached(project, monkeypatch, cache_directory):
    check_jobs = scheduler.check_jobs

    def change_and_check(jobs, *args, **kwargs):
        jobs[0].load_function().__wrapped__.__globals__["helpers"].VALUE = 2
        return check_jobs(jobs, *args, **kwargs)

    monkeypatch.setattr(scheduler, "check_jobs", change_and_check)
    assert get_state(project) == ("proved", False) and not cache_directory.exists()


def test_function_without_fingerprint_is_always_checked(project):
    project.replace("helpers", "def get_value(x: int)", "def get_value(x: int, unused=iter([]))")
    assert not get_state(project)[1] and not get_state(project)[1]


@pytest.mark.parametrize(
    ("fields", "bound", "seconds", "expected"),
    [
        ({"verdict": Verdict.PROVED}, None, 40, True),
        ({"verdict": Verdict.PROVED}, 3, 61, False),  # the samples of other argument types were skipped
        ({"verdict": Verdict.REFUTED}, None, 61, True),
        ({"verdict": Verdict.BOUNDED, "bound": 3}, 3, 40, True),
        ({"verdict": Verdict.BOUNDED, "bound": 6}, None, 3, True),
        ({"verdict": Verdict.BOUNDED, "bound": 6}, None, 10, False),  # one query may have timed out
        ({"verdict": Verdict.BOUNDED, "bound": 6}, None, 46, False),
        ({"verdict": Verdict.BOUNDED, "bound": 4}, None, 2, False),
        ({"verdict": Verdict.UNKNOWN}, None, 0.1, True),
        ({"verdict": Verdict.UNKNOWN}, None, 6, False),
        (
            {"verdict": Verdict.UNKNOWN, "reason": "the time limit of 0.5 CPU seconds ran out"},
            None,
            0.6,
            False,
        ),
        ({"verdict": Verdict.UNSUPPORTED}, None, 2, True),
        ({"verdict": Verdict.UNSUPPORTED}, None, 46, False),
    ],
)
def test_result_that_a_time_limit_can_cause_depends_on_the_machine(fields, bound, seconds, expected):
    result = Result("f", seconds=seconds, **fields)
    assert incremental.is_machine_independent(result, Settings(bound), seconds) is expected


def test_timeout_and_internal_error_are_not_cached(project, monkeypatch):
    assert get_state(project, ". --timeout 0") == get_state(project, ". --timeout 0") == ("unknown", False)
    with monkeypatch.context() as patch:
        patch.setattr(Checker, "prove", lambda *args, **kwargs: 1 / 0)
        assert get_state(project) == (None, False)
    assert get_state(project) == ("proved", False)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:-10],
        lambda content: b"\xff" * 100,
        lambda content: content.replace(b'"refuted"', b'"proved"'),
        lambda content: result_cache._compute_checksum(b"[]") + b"\n[]",
    ],
)
def test_corrupt_file_is_a_miss(project, cache_directory, corrupt):
    project.replace("helpers", "VALUE = 1", "VALUE = 0")
    project.run()
    (path,) = cache_directory.iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    assert [get_state(project), get_state(project)] == [("refuted", False), ("refuted", True)]


def test_other_format_version_is_a_miss(project, monkeypatch):
    project.run()
    monkeypatch.setattr(result_cache, "FORMAT_VERSION", result_cache.FORMAT_VERSION + 1)
    assert not get_state(project)[1]


def test_unwritable_cache_is_a_miss(project, monkeypatch):
    monkeypatch.setattr(
        result_cache, "get_results_directory", lambda: project.directory / "subject.py" / "cache"
    )
    assert get_state(project) == get_state(project) == ("proved", False)


@pytest.mark.parametrize(
    "line", [". --no-cache", ". --smtlib out", ". --solver cvc5", ". --mutants", "--area vote"]
)
def test_mode_neither_reads_nor_writes_the_cache(project, monkeypatch, line):
    if "cvc5" in line:
        pytest.importorskip("cvc5")
    project.replace("subject", "get_value(x)", "get_value(x) + 1")
    project.run()
    for method in ("load", "store"):
        monkeypatch.setattr(result_cache.ResultCache, method, lambda *args: pytest.fail("the cache is used"))
    assert project.run(line).returncode == 0


def test_workers_store_results_that_need_no_checker_import(project):
    project.write(subject=f"{SUBJECT}{POSITIVE}def g(x: int) -> int:\n    return x\n")
    prelude = "from provenn_proofs.driver import scheduler; scheduler.WORKER_STARTUP_SECONDS = 0"
    options = {"prelude": f"{prelude}\n{LIST_MODULES}", "env": os.environ | {"PROVENN_CACHE_DIR": "cache"}}
    first, second = (run_command_in_subprocess("prove . --json -j2", **options) for _ in range(2))
    states = [
        [(entry["verdict"], entry["cached"]) for entry in json.loads(run.stdout)] for run in (first, second)
    ]
    assert states == [[("proved", False), ("refuted", False)], [("proved", True), ("refuted", True)]]
    assert "joblib" in first.stderr.split() and second.returncode == 1
    slow_modules = {"crosshair", "joblib", "numba", "numpy", "z3", "provenn_proofs.checker.verifier"}
    assert slow_modules.isdisjoint(second.stderr.split())
