"""`provenn prove --watch`."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from tests.support.cli import start_command

TIMEOUT = 600
SUBJECT = """
from icontract import ensure
from helpers import VALUE

@ensure(lambda result: result > 0)
def f() -> int:
    return VALUE
"""
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@contextmanager
def start_watching(target):
    """Yield a function that returns the output up to the next line that contains its argument."""
    environment = os.environ | {"PROVENN_CACHE_DIR": ".cache"}
    with start_command(f"prove {target} --watch -j1", stderr=subprocess.STDOUT, env=environment) as process:
        (timer := threading.Timer(TIMEOUT, process.terminate)).start()

        def read_until(text):
            lines = []
            for line in process.stdout:
                lines.append(line)
                if text in line:
                    return "".join(lines)
            pytest.fail(f"{text!r} is not in {lines}")

        try:
            yield read_until
        finally:
            timer.cancel()
            process.terminate()
        assert process.wait(TIMEOUT) == 143


def test_each_save_starts_a_check(project):
    project.write(helpers="VALUE = 1\n", subject=SUBJECT)
    with start_watching("subject.py") as read_until:
        assert "1 proved" in read_until("Exit status 0")
        project.write(helpers="VALUE = 0\n")
        output = read_until("Exit status 1")
        assert "helpers.py changed" in output and "1 refuted" in output
        project.write(helpers="VALUE = (\n")
        assert "SyntaxError" in read_until("Exit status 2")
        project.write(helpers="VALUE = 2\n")
        assert "1 proved" in read_until("Exit status 0")


def test_moved_directory_and_linked_file_start_a_check(project):
    project.write(
        **{
            "src/subject": SUBJECT,
            "src/helpers/__init__": "from linked import VALUE",
            "shared/a": "VALUE = 1",
        }
    )
    os.symlink("../shared/a.py", "src/linked.py")
    with start_watching("src") as read_until:
        assert "1 proved" in read_until("Exit status 0")
        os.rename("src/helpers", "moved")
        assert "ModuleNotFoundError" in read_until("Exit status 2")
        os.rename("moved", "src/helpers")
        assert "1 proved" in read_until("Exit status 0")
        project.write(**{"shared/a": "VALUE = 0"})
        assert "1 refuted" in read_until("Exit status 1")
