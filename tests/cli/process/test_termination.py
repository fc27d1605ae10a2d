"""SIGTERM, SIGHUP and SIGKILL leave no worker process and no temporary file."""

import os
import signal
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from tests.support.cli import start_python

psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux signals")

TIMEOUT = 120
# Each worker imports this file, and so records its pid.
SLOW_PROOF_SOURCE = """
import os
from icontract import ensure, require

open(f"{os.getpid()}.pid", "w").close()

@require(lambda x, y, z: x > 0 and y > 0 and z > 0)
@ensure(lambda result: result != 0)
def compute_residual(x: int, y: int, z: int) -> int:
    return x * x * x + y * y * y - z * z * z
"""
LIBRARY_PROGRAM = """
import ctypes, os, threading
from provenn._core.parallel.jobs import map_jobs

def hold_interpreter_lock(index):
    open(f"{os.getpid()}.pid", "w").close()
    ctypes.PyDLL(None).sleep(900)

# The workers must survive the thread that starts them.
thread = threading.Thread(target=map_jobs, args=(abs, [0, 1]), kwargs={"jobs": 2})
thread.start()
thread.join()
map_jobs(hold_interpreter_lock, [0, 1], jobs=2)
"""
# `provenn capacity --save`, paused between writing the temporary file and renaming it.
PAUSED_WRITE = """
import os, signal, time
from provenn_cli.main import main

def pause_write(descriptor):
    print("paused", flush=True)
    while True:
        try:
            time.sleep(0.05)
        except {}:
            pass

os.fsync = pause_write
signal.signal(signal.SIGHUP, signal.{})
main()
"""


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def start_session(*arguments):
    """Start Python in a new session, and kill its process group on exit."""
    restore_sighup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # nohup passes SIG_IGN on
    with start_python(*arguments, start_new_session=True, preexec_fn=restore_sighup) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def send_signal_and_wait(process, signal_number, send_signal=os.kill):
    """Return the exit status and standard error, once `process` and all its descendants have exited."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    send_signal(process.pid, signal_number)
    _, stderr = process.communicate(timeout=TIMEOUT)
    wait_until(lambda: not any(map(is_running, descendants)))
    return process.returncode, stderr


@pytest.mark.parametrize(
    ("signal_number", "send_signal"), [(signal.SIGTERM, os.kill), (signal.SIGHUP, os.killpg)]
)
def test_signal_to_prove_terminates_workers(tmp_path, signal_number, send_signal):
    for index in range(4):
        (tmp_path / f"fermat_{index}.py").write_text(SLOW_PROOF_SOURCE)
    with start_session("-m", "provenn_cli", "prove", ".", "-j2", "--timeout", "900") as process:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 3)
        assert send_signal_and_wait(process, signal_number, send_signal) == (
            128 + signal_number,
            "Interrupted.\n",
        )


def test_sigterm_to_verify_terminates_workers(tmp_path, write_network):
    write_network([40, 100, 100, 100, 100])("p.vnnlib", 20)
    (tmp_path / "instances.csv").write_text("net.onnx,p.vnnlib,900\n" * 4)
    with start_session("-m", "provenn_cli", "verify", "instances.csv", "-j2") as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: sum(child.cpu_times().user > 1.5 for child in parent.children()) >= 2)
        assert send_signal_and_wait(process, signal.SIGTERM)[0] == 143


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_exit_with_library_caller(tmp_path, signal_number):
    with start_session("-c", LIBRARY_PROGRAM) as process:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        assert send_signal_and_wait(process, signal_number)[0] == -signal_number


@pytest.mark.parametrize(
    ("signal_number", "swallowed_exceptions", "expected_status"),
    [
        (signal.SIGTERM, "()", 143),
        (signal.SIGHUP, "()", 129),
        (signal.SIGKILL, "()", -9),
        (signal.SIGTERM, "KeyboardInterrupt", 143),
    ],
)
def test_signal_during_write_keeps_old_file(tmp_path, signal_number, swallowed_exceptions, expected_status):
    (tmp_path / "out.json").write_text("old")
    script = PAUSED_WRITE.format(swallowed_exceptions, "SIG_DFL")
    with start_session("-c", script, "capacity", "1,2,2", "--save", "out.json") as process:
        assert process.stdout.readline() == "paused\n" and len(os.listdir(tmp_path)) == 2
        assert send_signal_and_wait(process, signal_number, os.killpg)[0] == expected_status
    assert os.listdir(tmp_path) == ["out.json"] and (tmp_path / "out.json").read_text() == "old"


def test_ignored_sighup_stays_ignored(tmp_path):
    script = PAUSED_WRITE.format("()", "SIG_IGN")
    with start_session("-c", script, "capacity", "1,2,2", "--save", "out.json") as process:
        assert process.stdout.readline() == "paused\n"
        process.send_signal(signal.SIGHUP)
        assert send_signal_and_wait(process, signal.SIGTERM)[0] == 143
