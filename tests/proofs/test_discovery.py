"""The command checks or reports every contract in a file."""

import json
import os

import pytest

from tests.support.cli import run_command, start_python, wait_for_exit

HEADER = """\
import functools

import icontract
from icontract import ensure, require

from provenn_spec import modifies

@ensure(lambda result: result >= 0)
def magnitude(x: int) -> int:
    '''A docstring, which -OO removes.'''
    return abs(x)

"""
FALSE_CONTRACT = "@ensure(lambda result: result > 0)"
DISABLED_CONTRACT = "ensure(lambda result: result > 0, enabled=icontract.SLOW)"
BODY = "def f(x: int) -> int: return x"
POSITIVE = "ensure(lambda result: result > 0)"
CLEAR = "def f(items: list[int]) -> None: items[:] = []"
# Source, the name in the report, and its verdict.
CASES = {
    "disabled": (f"@{DISABLED_CONTRACT}\n{BODY}", "f", "refuted"),
    "disabled instance": (f"positive = {DISABLED_CONTRACT}\n@positive\n{BODY}", "f", "refuted"),
    "disabled assignment": (f"{BODY}\ng = {DISABLED_CONTRACT}(f)", "g", "refuted"),
    "conditional assignment": (f"{BODY}\nif not icontract: f = {DISABLED_CONTRACT}(f)", "f", "unsupported"),
    "imported function": (f"from math import sin\ng = {DISABLED_CONTRACT}(sin)", "g", "unsupported"),
    "nested class": (
        f"class A:\n class B:\n  @staticmethod\n  {FALSE_CONTRACT}\n  {BODY}",
        "A.B.f",
        "refuted",
    ),
    "inner function": (f"def outer():\n {FALSE_CONTRACT}\n {BODY}", "outer.<locals>.f", "unsupported"),
    "local import": (
        f"def outer():\n from icontract import ensure as post\n @post(lambda: False)\n {BODY}",
        "outer.<locals>.f",
        "unsupported",
    ),
    "property setter": (
        "class A:\n @property\n def x(self): return 0\n @x.setter\n"
        " @require(lambda v: v)\n def x(self, v): ...",
        "A.x.setter",
        "unsupported",
    ),
    "cached property": (
        f"class A:\n @functools.cached_property\n {FALSE_CONTRACT}\n def x(self): return 0",
        "A.x",
        "refuted",
    ),
    "njit": (f"import numba\n@numba.njit\n{FALSE_CONTRACT}\n{BODY}", "f", "unsupported"),
    "opaque decorator": (f"@(lambda g: lambda x: g(x))\n{FALSE_CONTRACT}\n{BODY}", "f", "unsupported"),
    "shadowed": (f"{FALSE_CONTRACT}\n{BODY}\n{BODY}", "f", "unsupported"),
    "deleted": (f"{FALSE_CONTRACT}\n{BODY}\ndel f", "f", "unsupported"),
    "branch taken": (f"if True:\n {FALSE_CONTRACT}\n {BODY}", "f", "refuted"),
    "branch not taken": (f"if __name__ == '__main__':\n {FALSE_CONTRACT}\n {BODY}", "f", "unsupported"),
    "coroutine": (f"{FALSE_CONTRACT}\nasync {BODY}", "f", "unsupported"),
    "invariant": (
        "@icontract.invariant(lambda self: self.x < 1)\nclass A:\n x: int = 0\n def f(self): self.x += 1",
        "A.f",
        "refuted",
    ),
    "invariant with a property": (
        "@icontract.invariant(lambda self: True)\nclass A:\n @property\n def x(self): ...",
        "A.x",
        "unsupported",
    ),
    "invariant of a dataclass": (
        "import dataclasses\n@icontract.invariant(lambda self: self.x)\n@dataclasses.dataclass\n"
        "class A:\n x: int",
        "A",
        "unsupported",
    ),
    "disabled invariant": (
        "@icontract.invariant(lambda: False, enabled=False)\nclass A: ...",
        "A",
        "unsupported",
    ),
    "assigned invariant": ("class A: ...\nicontract.invariant(lambda self: False)(A)", "A", "unsupported"),
    "invariant of deleted class": (
        "class A: ...\nicontract.invariant(lambda self: False)(A)\ndel A",
        "A",
        "unsupported",
    ),
    "frame condition": (f"@modifies()\n{CLEAR}", "f", "refuted"),
    "inner frame condition": (f"def outer():\n @modifies()\n {CLEAR}", "outer.<locals>.f", "unsupported"),
    "stored frame condition": (f"{CLEAR}\ntable = [modifies()(f)]\ndel f", "f", "unsupported"),
    "stored result": (f"{BODY}\ntable = {{'f': {POSITIVE}(f)}}", "f", "unsupported"),
    "mapped decorator": (f"{BODY}\ntable = list(map({POSITIVE}, [f]))", "f", "unsupported"),
    "stored lambda": (f"table = [{POSITIVE}(lambda x: x)]", "<lambda>", "unsupported"),
    "shadowed, with popped decorator": (
        f"table = [{POSITIVE}]\n@table.pop()\n{BODY}\n{BODY}",
        "f",
        "unsupported",
    ),
    "local decorator": (
        f"def outer():\n positive = {POSITIVE}\n @positive\n {BODY}",
        "outer.<locals>.f",
        "unsupported",
    ),
    "inner call": (f"def outer():\n {BODY}\n return {POSITIVE}(f)", "outer.<locals>.f", "unsupported"),
    "inner lambda": (f"def outer():\n return {POSITIVE}(lambda x: x)", "<lambda>", "unsupported"),
    "inner lambda, with local names": (
        f"def outer():\n positive = {POSITIVE}\n f = lambda x: x\n return positive(f)",
        "<lambda>",
        "unsupported",
    ),
    "inner lambda, with decorator function": (
        f"def positive(f): return {POSITIVE}(f)\ndef outer(): return positive(lambda x: x)",
        "<lambda>",
        "unsupported",
    ),
    "inner call on global": (f"{BODY}\ndef outer(): return {POSITIVE}(f)", "f", "unsupported"),
    "call in lambda": (f"{BODY}\nouter = lambda: {POSITIVE}(f)", "f", "unsupported"),
    "call in branch not taken": (f"{BODY}\nif __name__ == '__main__': g = {POSITIVE}(f)", "f", "unsupported"),
    "executed inner call": (f"{BODY}\ndef outer(): return {POSITIVE}(f)\ng = outer()", "g", "refuted"),
    "decorator parameter": (
        f"def outer(contract):\n @contract\n {BODY}\n return f\ntable = [outer({POSITIVE})]",
        "outer.<locals>.f",
        "unsupported",
    ),
}


def parse_verdicts(output):
    return [(entry["name"].partition("::")[2], entry["verdict"]) for entry in json.loads(output)]


@pytest.mark.parametrize("case", CASES)
def test_no_contract_is_skipped(case, tmp_path, run_prove):
    source, name, verdict = CASES[case]
    path = tmp_path / "subject.py"
    path.write_text(f"{HEADER}{source}\n")
    status, output = run_prove(str(path), "--json")
    assert (status, parse_verdicts(output)) == (1, [("magnitude", "proved"), (name, verdict)])
    status, output = run_prove(f"{path}::{name}", "--json")
    assert (status, parse_verdicts(output)) == (1, [(name, verdict)])
    assert run_prove(f"{path}::magnitude")[0] == 0


@pytest.mark.parametrize("statement", ["def outer(): return {}", "if not icontract: magnitude = {}"])
def test_unexecuted_contract_on_proved_function_fails(tmp_path, run_prove, statement):
    path = tmp_path / "subject.py"
    path.write_text(HEADER + statement.format(f"{POSITIVE}(magnitude)"))
    status, output = run_prove(path, "--json")
    assert (status, parse_verdicts(output)[-1]) == (1, ("magnitude", "unsupported"))


def test_other_decorators_are_not_reported(tmp_path, run_prove):
    path = tmp_path / "subject.py"
    path.write_text(
        f"{HEADER}import dataclasses, numba\n@dataclasses.dataclass\nclass A:\n"
        " @property\n def x(self): ...\n @x.setter\n def x(self, value): ...\n"
        "def create(app):\n @app.route\n def get_page(): ...\n"
        f"@numba.njit(cache=False)\n{BODY}\n"
        "@functools.cache\ndef g(): return magnitude(1)\nvalue = magnitude(2)\n"
    )
    status, output = run_prove(str(path), "--json")
    assert (status, parse_verdicts(output)) == (0, [("magnitude", "proved")])


def test_inner_functions_of_contracted_function_are_not_reported(tmp_path, run_prove):
    path = tmp_path / "subject.py"
    path.write_text(
        f"{HEADER}@ensure(lambda x, result: result == x)\ndef outer(x: int) -> int:\n"
        f" {BODY}\n def apply(g): return g(x)\n return apply(f)\n"
    )
    assert parse_verdicts(run_prove(path, "--json")[1]) == [("magnitude", "proved"), ("outer", "proved")]


def test_directory_includes_file_without_decorator_syntax(tmp_path, run_prove):
    (tmp_path / "a.py").write_text(HEADER)
    (tmp_path / "b.py").write_text(f"import icontract\n{BODY}\nf = icontract.{DISABLED_CONTRACT}(f)\n")
    (tmp_path / "script.py").write_text("raise SystemExit('must not be imported')\n")
    assert parse_verdicts(run_prove(str(tmp_path), "--json")[1]) == [
        ("magnitude", "proved"),
        ("f", "refuted"),
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (f"{BODY}\nf = positive(f)", ("f", "refuted")),
        (f"{BODY}\ntable = list(map(positive, [f]))", ("f", "unsupported")),
        ("table = [positive(lambda x: x)]", ("<lambda>", "unsupported")),
    ],
)
def test_directory_includes_file_with_imported_decorator(tmp_path, run_prove, source, expected):
    name = f"a_{tmp_path.name}"  # unique, because sys.modules outlives the test
    (tmp_path / f"{name}.py").write_text(f"{HEADER}positive = {POSITIVE}\n")
    (tmp_path / "b.py").write_text(f"from {name} import positive\n{source}\n")
    (tmp_path / "script.py").write_text(f"from {name} import magnitude\nraise SystemExit(magnitude(1))")
    assert parse_verdicts(run_prove(tmp_path, "--json")[1]) == [("magnitude", "proved"), expected]


def test_invariant_on_imported_class_is_reported(tmp_path, run_prove):
    (tmp_path / "imported_counter.py").write_text("class Counter: ...\n")
    path = tmp_path / "subject.py"
    path.write_text(
        f"{HEADER}from imported_counter import Counter\nicontract.invariant(lambda: False)(Counter)"
    )
    assert parse_verdicts(run_prove(path, "--json")[1]) == [
        ("magnitude", "proved"),
        ("Counter", "unsupported"),
    ]


@pytest.mark.parametrize("directory_name", ["build/lib", ".hidden", "nested/node_modules"])
def test_excluded_directory_is_named(tmp_path, run_prove, directory_name):
    (tmp_path / "a.py").write_text(HEADER)
    (tmp_path / ".without_python").mkdir()
    (directory := tmp_path / directory_name).mkdir(parents=True)
    (directory / "b.py").write_text(f"{HEADER}{FALSE_CONTRACT}\n{BODY}\n")
    process = run_command("prove -j1", tmp_path)
    assert process.returncode == 0
    assert process.stderr.count("Skipped") == 1 and f"Skipped {directory}," in process.stderr
    assert run_prove(directory)[0] == 1


@pytest.mark.parametrize("directory_name", ["build", "app/build/steps", "package/build/lib"])
def test_source_directory_named_build_is_checked(tmp_path, run_prove, directory_name):
    (directory := tmp_path / directory_name).mkdir(parents=True)
    (directory / "b.py").write_text(f"{HEADER}{FALSE_CONTRACT}\n{BODY}\n")
    if directory.name == "lib":
        (directory.parent / "__init__.py").touch()
    (tmp_path / "a.py").write_text(HEADER)
    status, output = run_prove(tmp_path, "--json", "-j1")
    assert (status, parse_verdicts(output)[-1]) == (1, ("f", "refuted"))


def test_linked_directory_is_checked_once(tmp_path, run_prove):
    (target := tmp_path / "target").mkdir()
    (shared := tmp_path / "shared").mkdir()
    (shared / "b.py").write_text(f"{HEADER}{FALSE_CONTRACT}\n{BODY}\n")
    (tmp_path / "outside.py").write_text(HEADER)
    for name, destination in {"first": shared, "second": shared, "cycle": target, "up": tmp_path}.items():
        (target / name).symlink_to(destination)
    status, output = run_prove(target, "--json", "-j1")
    assert (status, parse_verdicts(output)) == (1, [("magnitude", "proved"), ("f", "refuted")])


def test_unreadable_directory_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text(HEADER)
    (private := tmp_path / "private").mkdir()
    scan_directory = os.scandir

    def scan_readable_directory(path):  # a mock, because file modes do not restrict root
        if os.path.samefile(path, private):
            raise PermissionError(13, "Permission denied", str(path))
        return scan_directory(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scan_readable_directory)
        process = run_command("prove -j1", tmp_path)
    assert process.returncode == 2 and "private" in process.stderr


@pytest.mark.parametrize("layout", ["script", "package", "namespace package", "installed module"])
def test_each_file_imports_its_own_modules(tmp_path, run_prove, monkeypatch, layout):
    module_name = {"script": "clamping", "installed module": "installed_clamping"}.get(layout)
    module_name = module_name or f"{layout.replace(' ', '_')}.clamping"
    for root_name, function_name in {"a": "max", "b": "min", "c": "max"}.items():
        (root := tmp_path / "target" / root_name).mkdir(parents=True)
        is_installed = layout == "installed module" and root_name == "a"
        module_path = (tmp_path if is_installed else root) / f"{module_name.replace('.', '/')}.py"
        module_path.parent.mkdir(exist_ok=True)
        module_path.write_text(f"def clamp(x: int) -> int: return {function_name}(x, 1)\n")
        if layout == "package":
            root = module_path.parent
            (root / "__init__.py").touch()
        (root / "main.py").write_text(
            f"from icontract import ensure\nfrom {module_name} import clamp\n"
            f"{FALSE_CONTRACT}\ndef f(x: int) -> int: return clamp(x)\n"
        )
    monkeypatch.syspath_prepend(tmp_path)
    status, output = run_prove(tmp_path / "target", "--json", "-j1")
    assert (status, parse_verdicts(output)) == (1, [("f", "proved"), ("f", "refuted"), ("f", "proved")])


def test_mutation_mode_fails_on_unchecked_contract(tmp_path, run_prove):
    path = tmp_path / "subject.py"
    source = f"{HEADER}@ensure(lambda x, result: result > x)\n{BODY} + 1\n"
    path.write_text(source)
    assert run_prove(str(path), "--mutants")[0] == 0
    for case in ("invariant", "invariant of a dataclass"):
        path.write_text(source + CASES[case][0])
        assert run_prove(str(path), "--mutants")[0] == 1


@pytest.mark.parametrize("is_package", [False, True])
def test_optimize_flag_preserves_verdicts(tmp_path, is_package):
    if is_package:
        (tmp_path / "__init__.py").touch()
    path = tmp_path / "subject.py"
    path.write_text(
        f"{HEADER}@require(lambda x: x > 0)\n{BODY}\n"
        "@ensure(lambda: True)\ndef caller(x: int) -> int: return f(x)\n"
        "@ensure(lambda: True)\ndef asserting(x: int) -> None: assert x\n"
        "@ensure(lambda result: result)\ndef is_optimized(x: int) -> bool: return not __debug__\n"
    )
    process = wait_for_exit(start_python("-OO", "-m", "provenn_cli", "prove", path, "--json", "-j1"))
    expected = [("magnitude", "proved"), ("f", "proved"), ("caller", "refuted"), ("asserting", "refuted")]
    expected.append(("is_optimized", "refuted"))
    assert (process.returncode, parse_verdicts(process.stdout)) == (1, expected)


def test_contract_selected_by_the_slow_flag_is_checked(tmp_path, run_prove):
    path = tmp_path / "slow_branch.py"
    path.write_text(
        "from icontract import SLOW, ensure\n"
        "check = ensure(lambda result: result > 0) if SLOW else (lambda function: function)\n"
        "@check\n"
        "def f(x: int) -> int:\n"
        "    return x\n"
    )
    status, output = run_prove(str(path))
    assert status == 1 and "1 refuted" in output


@pytest.mark.parametrize(
    "assignment",
    [
        "check = ensure(lambda result: result > 0) if ENABLED else (lambda function: function)",
        "check = ENABLED and ensure(condition=lambda result: result > 0) or (lambda function: function)",
        "if ENABLED:\n check = ensure(lambda result: result > 0)\nelse:\n def check(g): return g",
    ],
    ids=["conditional expression", "boolean operator", "if statement"],
)
def test_stored_contract_in_an_untaken_branch_is_reported(tmp_path, run_prove, assignment):
    path = tmp_path / "untaken_branch.py"
    header = "from icontract import ensure\nENABLED = False\n"
    path.write_text(f"{header}{assignment}\n@check\ndef f(x: int) -> int:\n    return x\n")
    status, output = run_prove(str(path))
    assert status == 1 and "1 unsupported" in output
