"""Ctrl-C stops each command. The delay is measured in CPU time, which is independent of load."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.cli import run_command_in_subprocess, start_command, wait_for_exit

psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")

MAX_EXIT_CPU_SECONDS = 3  # about one second on each of two cores, and the interpreter's exit
SLOW_PROOF_SOURCE = """
from icontract import ensure, require

@require(lambda x, y, z: x > 0 and y > 0 and z > 0)
@ensure(lambda result: result != 0)
def compute_residual_{}(x: int, y: int, z: int) -> int:
    return x * x * x + y * y * y - z * z * z
"""


class ProcessTree:
    """A process with its descendants."""

    def __init__(self, pid):
        self.root, self.cpu_seconds = psutil.Process(pid), {}

    def measure_cpu_seconds(self):
        with suppress(psutil.Error):
            self.cpu_seconds = (
                dict.fromkeys([self.root, *self.root.children(recursive=True)], 0) | self.cpu_seconds
            )
        for process in self.cpu_seconds:
            with suppress(psutil.Error):
                self.cpu_seconds[process] = sum(process.cpu_times()[:2])
        return sum(self.cpu_seconds.values())

    def is_alive(self):
        for process in self.cpu_seconds:
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    return True
        return False


def assert_sigint_stops(line, cpu_delay, **options):
    """Send SIGINT to the process group of the command `line`, after `cpu_delay` seconds of CPU time."""
    initial_paths = set(Path().iterdir())
    # A test runner in the background ignores SIGINT, and its children would too.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start_command(line, prelude=prelude, start_new_session=True, **options)
    process_tree, deadline = ProcessTree(process.pid), time.monotonic() + 600
    try:
        while (start_seconds := process_tree.measure_cpu_seconds()) < cpu_delay:
            assert process_tree.is_alive(), f"the command exited before SIGINT: {process.communicate()}"
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        while process_tree.is_alive():
            assert (
                process_tree.measure_cpu_seconds() - start_seconds < MAX_EXIT_CPU_SECONDS
                and time.monotonic() < deadline
            )
            time.sleep(0.05)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    completed = wait_for_exit(process)
    assert completed.returncode == 130 and "Traceback" not in completed.stderr, completed
    assert set(Path().iterdir()) - {Path("__pycache__")} == initial_paths


@pytest.mark.parametrize(
    "line",
    [
        "knn train.csv queries.csv -p 3",
        "certify train.csv queries.csv --label label -k 15 --max-flips 2 --counts",
        "robustness train.csv queries.csv --label label --epsilon 0.05",
    ],
)
def test_sigint_stops_table_commands(write_tables, line):
    write_tables(100, 2, feature_count=24)
    run_command_in_subprocess(line)  # so that the long run is not spent compiling
    write_tables(60_000, 60_000, feature_count=24)
    assert_sigint_stops(f"{line} --jobs 2 --out result.csv", cpu_delay=5)


def test_sigint_stops_compilation(write_tables, tmp_path_factory):
    write_tables(1000, 1000)
    environment = os.environ | {"PROVENN_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    assert_sigint_stops(
        "certify train.csv queries.csv --label label --max-flips 2", cpu_delay=3, env=environment
    )


def test_sigint_stops_verify(write_network):
    write_network([2, 4])("p.vnnlib", 100)
    run_command_in_subprocess("verify net.onnx p.vnnlib")
    write_network([40, 100, 100, 100, 100])("p.vnnlib", 20)
    assert_sigint_stops("verify net.onnx p.vnnlib --jobs 2 --timeout 900", cpu_delay=5)


@pytest.mark.parametrize("jobs", [1, 2])
def test_sigint_stops_prove(tmp_path, jobs):
    (tmp_path / "hard.py").write_text("".join(map(SLOW_PROOF_SOURCE.format, range(50))))
    assert_sigint_stops(f"prove hard.py --jobs {jobs}", cpu_delay=3)


def test_sigint_stops_capacity():
    assert_sigint_stops("capacity 1,8,8,12,8 --random 0 --save c.json", cpu_delay=6)
