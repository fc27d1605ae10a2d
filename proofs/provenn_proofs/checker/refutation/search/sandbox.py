"""Run the user's code in a forked process that has no side effects and limited resources.

This guards against accidents. It is no security boundary: native code bypasses audit hooks.
"""

import gc
import importlib
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

import icontract

from provenn_proofs.checker.refutation.replay import DEFAULT_RECURSION_LIMIT
from provenn_spec.annotations import enforce_annotations

MAX_MEMORY_BYTES = 2**30  # in addition to what the parent process has mapped
CPU_TICK_SECONDS, WALL_TICK_SECONDS = 0.25, 2.0
MAX_TICKS = 3  # of either clock, during one call
WATCHDOG_SECONDS = 2.0  # of CPU time in native code that handles no signal
_MONITORING_TOOL = 3  # CrossHair uses 4
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_BLOCKED_EVENT_PREFIXES = (
    *("os.", "shutil.", "tempfile.", "fcntl.", "dbm.", "sqlite3.connect", "syslog.", "resource."),
    *("subprocess.", "_posixsubprocess.", "pty.", "signal.", "webbrowser.", "socket.", "urllib."),
    *("builtins.input", "builtins.breakpoint", "time.sleep"),
)
_READING_EVENTS = frozenset(
    {"os.listdir", "os.scandir", "os.walk", "os.fwalk", "os.getxattr", "os.listxattr", "socket.gethostname"}
)


class Interrupted(BaseException):
    """A call reached a limit or attempted a side effect, so its outcome is unknown."""


class _ChildTraceback(str):
    """The message by which the child process reports an internal error."""


class Sandbox:
    """The state of the child process. `send` passes a picklable message to the parent process."""

    def __init__(self, send: Callable[[object], None], cpu_seconds: float) -> None:
        self.send, self._cpu_seconds = send, cpu_seconds
        self.step_count = 0  # of the last call: function entries and jumps
        self.timeout_count = 0
        self.blocked_event = ""  # the first audit event that was blocked in a call
        self.watched_code: CodeType | None = None
        self.has_entered_watched_code = False
        self._max_steps, self._is_in_call, self._is_interrupted = 0, False, False
        self._tick_counts = dict[int, int]()
        self._uncounted_directories = tuple[str, ...]()

    def block_side_effect(self, event: str) -> NoReturn:
        if self._is_in_call:
            self._is_interrupted, self.blocked_event = True, self.blocked_event or event
        raise PermissionError(f"{event} is blocked during the search for a counterexample")

    def _audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & _WRITE_FLAGS and arguments[0] != os.devnull:
                self.block_side_effect("a file write")
        elif (
            event.startswith(_BLOCKED_EVENT_PREFIXES)
            and event not in _READING_EVENTS
            and (event, *arguments) != ("sqlite3.connect", ":memory:")
            and event != "sqlite3.connect/handle"
        ):
            self.block_side_effect(event)

    def _count_step(self, code: CodeType, *offsets: int) -> object:
        if code is self.watched_code:
            self.has_entered_watched_code = True
        elif code.co_filename.startswith(self._uncounted_directories):
            return sys.monitoring.DISABLE
        if self._is_in_call:
            self.step_count += 1
            if self.step_count > self._max_steps:
                self._is_interrupted = True
                raise Interrupted
        return None

    def _reset_watchdog(self) -> None:
        """SIGPROF has no handler, so the timer ends the process."""
        remaining_seconds = self._cpu_seconds - time.process_time()
        signal.setitimer(signal.ITIMER_PROF, max(min(remaining_seconds, WATCHDOG_SECONDS), 1e-3))

    def _handle_tick(self, signal_number: int, frame: object) -> None:
        self._reset_watchdog()
        self._tick_counts[signal_number] = self._tick_counts.get(signal_number, 0) + 1
        if self._is_in_call and self._tick_counts[signal_number] >= MAX_TICKS:
            self._is_interrupted = True
            self.timeout_count += 1
            raise Interrupted

    def engage(self) -> None:
        """Restrict this process for the rest of its life."""
        sys.dont_write_bytecode = True
        sys.stdin = _BlockedInput(self)
        sys.stdout = sys.stderr = open(os.devnull, "w", errors="replace")  # noqa: SIM115
        warnings.simplefilter("ignore")
        for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_CORE):
            resource.setrlimit(limit, (0, 0))
        with suppress(OSError, ValueError):  # there is no /proc, or the existing limit is lower
            mapped_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes + MAX_MEMORY_BYTES,) * 2)
        for signal_number in (signal.SIGPROF, signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.SIG_DFL)
        for signal_number, timer, seconds in (
            (signal.SIGVTALRM, signal.ITIMER_VIRTUAL, CPU_TICK_SECONDS),
            (signal.SIGALRM, signal.ITIMER_REAL, WALL_TICK_SECONDS),
        ):
            signal.signal(signal_number, self._handle_tick)
            signal.setitimer(timer, seconds, seconds)
        self._reset_watchdog()
        sys.addaudithook(self._audit_event)

    @contextmanager
    def count_steps(self, *uncounted_files: str) -> Iterator[None]:
        """Count steps outside the packages of `uncounted_files`, icontract, contextlib and this package."""
        files = (__file__, icontract.__file__, *uncounted_files)
        self._uncounted_directories = (
            *(os.path.dirname(file) + os.sep for file in files),
            contextmanager.__code__.co_filename,
        )
        monitoring = sys.monitoring
        monitoring.free_tool_id(_MONITORING_TOOL)
        monitoring.use_tool_id(_MONITORING_TOOL, "provenn")
        for event in (monitoring.events.PY_START, monitoring.events.JUMP):
            monitoring.register_callback(_MONITORING_TOOL, event, self._count_step)
        monitoring.set_events(_MONITORING_TOOL, monitoring.events.PY_START | monitoring.events.JUMP)
        try:
            yield
        finally:
            monitoring.set_events(_MONITORING_TOOL, monitoring.events.NO_EVENTS)

    @contextmanager
    def limit_call(self, max_steps: int) -> Iterator[None]:
        """Raise `Interrupted` after a limit or a side effect, even if the block catches the exception."""
        previous_limit = sys.getrecursionlimit()
        sys.setrecursionlimit(_measure_stack_depth() + DEFAULT_RECURSION_LIMIT)
        self._tick_counts.clear()
        self.step_count, self._max_steps, self._is_interrupted, self._is_in_call = 0, max_steps, False, True
        try:
            yield
        finally:
            self._is_in_call = False
            sys.setrecursionlimit(previous_limit)
            if self._is_interrupted:
                raise Interrupted


class _BlockedInput:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def __getattr__(self, name: str) -> NoReturn:
        self._sandbox.block_side_effect("standard input")

    def __iter__(self) -> NoReturn:
        self._sandbox.block_side_effect("standard input")


def _measure_stack_depth() -> int:
    depth, frame = 0, sys._getframe().f_back
    while frame is not None:
        depth, frame = depth + 1, frame.f_back
    return depth


def _detach_descriptors(connection: Connection) -> None:
    """Make inherited files and sockets fail on use: a write to an open descriptor has no audit event."""
    null_descriptor, directory_descriptor = os.open(os.devnull, os.O_RDWR), os.open(os.sep, os.O_RDONLY)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor not in (connection.fileno(), null_descriptor, directory_descriptor):
            os.dup2(null_descriptor if descriptor <= 2 else directory_descriptor, descriptor)


def _run_child(task: Callable[[Sandbox], None], connection: Connection, cpu_seconds: float) -> NoReturn:
    try:
        gc.freeze()  # the finalizers of the parent's objects must not run here
        _detach_descriptors(connection)
        importlib.reload(icontract._checkers)  # importing CrossHair replaces the functions that check
        sandbox = Sandbox(connection.send, cpu_seconds)
        sandbox.engage()
        with enforce_annotations(False):
            task(sandbox)
    except MemoryError, Interrupted:
        pass
    except BaseException:
        connection.send(_ChildTraceback(traceback.format_exc()))
    finally:
        os._exit(0)


def run_in_sandbox(task: Callable[[Sandbox], None], cpu_seconds: float, wall_seconds: float) -> Any:
    """Run `task` in a child process until it ends or reaches a limit. Return its last message, or None."""
    deadline, message = time.monotonic() + wall_seconds, None
    receiver, sender = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process_id = os.fork()  # this warns of deadlocks if there are threads; `deadline` ends a deadlock
    if process_id == 0:
        _run_child(task, sender, cpu_seconds)
    try:
        sender.close()
        with receiver, suppress(EOFError, OSError):  # OSError: the child ended in the middle of a message
            while (remaining_seconds := deadline - time.monotonic()) > 0 and receiver.poll(remaining_seconds):
                message = receiver.recv()
    finally:
        os.kill(process_id, signal.SIGKILL)
        os.waitpid(process_id, 0)
    if isinstance(message, _ChildTraceback):
        raise RuntimeError(f"the search for a counterexample crashed:\n{message}")
    return message
