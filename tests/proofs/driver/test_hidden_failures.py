"""Neither the selection of files, nor the order of imports, nor an early exit hides a failure."""

from pathlib import Path

import pytest

from provenn_proofs import Verdict
from provenn_proofs.driver.jobs import Job
from provenn_proofs.driver.scheduler import Settings, check_job
from provenn_proofs.driver.targets import SourceFile
from tests.support.cli import run_command_in_subprocess

POSITIVE = "from icontract import ensure\n@ensure(lambda result: result > 0)\n"
SHAPES = """\
import icontract

class Shape[T](icontract.DBC):
    @icontract.ensure(lambda result: result >= 0)
    def get_area(self, x: int) -> int:
        return abs(x)

class Plain: ...
"""


@pytest.mark.parametrize(
    ("statement", "base"),
    [
        ("from shapes.code import Shape", "Shape"),
        ("from .code import Shape as Base", "Base[int]"),
        ("from . import code", "code.Shape"),
        ("import shapes.code", "shapes.code.Shape"),
        ("from .code import *", "Shape"),
    ],
)
def test_override_without_decorator_is_checked(project, statement, base):
    square = f"{statement}\nclass Square({base}):\n def get_area(self, x: int) -> int: return x"
    project.write(**{"shapes/__init__": "", "shapes/code": SHAPES, "shapes/square": square})
    assert project.run_json("shapes/square.py --filter-files")["Square.get_area"]["verdict"] == "refuted"


def test_directory_includes_subclass_only_if_it_inherits_contracts(project):
    project.write(
        shapes=SHAPES,
        square="from shapes import Shape\nclass Square(Shape):\n def get_area(self, x: int): return x",
        script="from shapes import Plain\nclass Report(Plain): ...\nraise SystemExit('imported')",
        optional="from missing import Base\nclass Plugin(Base): ...",
    )
    verdicts = {name: entry["verdict"] for name, entry in project.run_json(". --accept unsupported").items()}
    assert verdicts == {"Shape.get_area": "unsupported", "Square.get_area": "refuted"}


def test_worker_discards_proofs_of_callees_after_an_import(project):
    caller = f"{POSITIVE}def f(x: int) -> int: return helpers.get_value(x) if x == 12345 else 1"
    project.write(
        helpers=f"VALUE = 1\n{POSITIVE}def get_value(x: int) -> int: return VALUE",
        first=f"import helpers\n{caller}",
        second=f"import helpers\nhelpers.VALUE = 0\n{caller}",
    )
    names = ("first.py", "second.py")
    jobs = [Job(name, source=SourceFile.read(Path(name)), function_name="f") for name in names]
    verdicts = [check_job(job, Settings(), str(project.directory)).result.verdict for job in jobs]
    assert verdicts == [Verdict.PROVED, Verdict.REFUTED]


@pytest.mark.parametrize(
    ("statement", "expected_text"),
    [
        ("os._exit(0)", "os._exit"),
        ("os.execl(sys.executable, 'python', '-c', '')", "os.execv"),
        (
            "class Lazy:\n def __call__(self): ...\n def __getattr__(self, name): sys.exit()\nlazy = Lazy()",
            ":7",
        ),
    ],
)
def test_exit_in_checked_code_is_an_error(project, statement, expected_text):
    project.write(subject=f"import os, sys\n{POSITIVE}def f(x: int) -> int: return x\n{statement}")
    process = run_command_in_subprocess("prove -j1 --no-cache subject.py")
    assert process.returncode == 2 and expected_text in process.stderr


def test_child_process_of_an_import_can_exit(project):
    fork = "import os\nif not os.fork(): os._exit(0)\nassert os.wait()[1] == 0\n"
    project.write(subject=f"{fork}{POSITIVE}def f(x: int) -> int: return 1")
    assert run_command_in_subprocess("prove -j1 --no-cache subject.py").returncode == 0
