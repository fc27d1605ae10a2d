"""Closed pipes, full disks and an unwritable cache."""

import errno
import os
import sys

import pytest

from tests.support.cli import run_command_in_subprocess, start_python, wait_for_exit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and RLIMIT_FSIZE")

CERTIFY = "certify train.csv queries.csv --label label -k 1"
# Writes each format through the command's error handling, in one process, to avoid an import for each.
WRITE_FORMATS = """
import gc, resource, sys
import numpy as np, pandas as pd, typer
from matplotlib.figure import Figure
from provenn._core.files import write_atomically, write_text
from provenn_cli.main import _add_error_handling
from provenn_cli.tables import write_table

def write_file(name):
    if name.endswith((".png", ".svg", ".pdf")):
        figure = Figure()
        figure.subplots().plot(values[:, 0])
        with write_atomically(name) as temporary_path:
            figure.savefig(temporary_path)
    elif name.endswith((".html", ".json")):
        write_text(name, str(values.tolist()))
    else:
        write_table(pd.DataFrame(values, columns=["x", "y"]), name)

row_count, max_bytes = map(int, sys.argv[1:3])
values = np.random.default_rng(0).random((row_count, 2))
resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
for name in sys.argv[3:]:
    try:
        _add_error_handling(write_file)(name)
    except typer.Exit as exit_request:
        print(exit_request.exit_code)
    gc.collect()
"""
FILE_NAMES = [f"out.{suffix}" for suffix in "csv tsv parquet xlsx npy html json png svg pdf".split()]  # noqa: SIM905


@pytest.fixture
def closed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as pipe:
        yield pipe


@pytest.mark.parametrize("stream_names", [["stdout"], ["stderr"], ["stdout", "stderr"]], ids="+".join)
def test_closed_pipe_does_not_prevent_output_files(tmp_path, write_tables, closed_pipe, stream_names):
    write_tables(20, 3)
    line = f"{CERTIFY} --report report.html --cleaning-order order.csv"
    completed = run_command_in_subprocess(line, **dict.fromkeys(stream_names, closed_pipe))
    assert completed.returncode == 141 and "Error" not in (completed.stderr or "")
    assert (tmp_path / "report.html").read_text().endswith("</html>\n")
    assert (tmp_path / "order.csv").read_text().startswith("row,")
    assert "stdout" in stream_names or len(completed.stdout.splitlines()) == 4


@pytest.mark.parametrize("line", ["--help", "--version", "capacity 1,2,2"])
def test_closed_pipe_is_silent(closed_pipe, line):
    completed = run_command_in_subprocess(line, stdout=closed_pipe)
    assert (completed.returncode, completed.stderr) == (141, "")


def test_closed_descriptors_do_not_prevent_output_files(tmp_path):
    line = "capacity 1,2,2 --save certificate.json"
    completed = run_command_in_subprocess(line, preexec_fn=lambda: os.closerange(1, 3))
    assert completed.returncode == 0 and (tmp_path / "certificate.json").exists()


@pytest.mark.parametrize("line", ["--help", "--version", "capacity 1,2,2", "capacity 1,2,2 --json"])
def test_full_stdout_is_reported(line):
    with open("/dev/full", "wb") as full_device:
        completed = run_command_in_subprocess(line, stdout=full_device)
    assert completed.stderr == "Error: standard output: No space left on device.\n"
    assert completed.returncode == 2


def test_partial_write_to_unbuffered_stdout_is_reported(tmp_path):
    prelude = "from resource import *; setrlimit(RLIMIT_FSIZE, (9, 9))"
    script = f"{prelude}; from provenn_cli.main import main; main()"
    with (tmp_path / "help.txt").open("wb") as file:
        completed = wait_for_exit(start_python("-uBc", script, "--help", stdout=file))
    assert (completed.returncode, completed.stderr) == (2, "Error: standard output: File too large.\n")


@pytest.mark.parametrize("row_count", [10, 5000])  # the error comes from close, or from write
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EFBIG], ids=errno.errorcode.get)
def test_failed_write_names_file_and_keeps_content(tmp_path, code, row_count):
    pytest.importorskip("matplotlib.font_manager")  # writes the font cache before the limit applies
    for name in FILE_NAMES:
        if code == errno.ENOSPC:
            (tmp_path / name).symlink_to("/dev/full")
        else:
            (tmp_path / name).write_text("old")
    max_bytes = 2**40 if code == errno.ENOSPC else min(15 * row_count, 10_000)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    completed = wait_for_exit(
        start_python("-Bc", WRITE_FORMATS, row_count, max_bytes, *FILE_NAMES, env=environment)
    )
    assert completed.stderr.splitlines() == [f"Error: {name}: {os.strerror(code)}." for name in FILE_NAMES]
    assert completed.stdout.split() == ["2"] * len(FILE_NAMES)
    assert sorted(os.listdir(tmp_path)) == sorted(FILE_NAMES)
    assert code == errno.ENOSPC or {(tmp_path / name).read_text() for name in FILE_NAMES} == {"old"}


def test_failed_file_takes_precedence_over_closed_pipe(write_tables, closed_pipe):
    write_tables(20, 3)
    completed = run_command_in_subprocess(f"{CERTIFY} --report /dev/full", stdout=closed_pipe)
    assert completed.stderr == "Error: /dev/full: No space left on device.\n"
    assert completed.returncode == 2


def test_unwritable_cache_warns_once(tmp_path):
    kernel = "@compile_lazily\ndef add_{0}(x: int) -> int:\n    return x + {0}\n\nprint(add_{0}(1))\n"
    program = tmp_path / "program.py"
    program.write_text("from provenn.compiler import compile_lazily\n" + kernel.format(1) + kernel.format(2))
    cache_directory = program / "cache"  # no user, including root, can create a directory below a file
    environment = os.environ | {"PROVENN_CACHE_DIR": str(cache_directory)}
    completed = wait_for_exit(start_python(program, env=environment))
    (warning,) = completed.stderr.splitlines()
    assert str(cache_directory) in warning and "PROVENN_CACHE_DIR" in warning
    assert completed.stdout.split() == ["2", "3"]
