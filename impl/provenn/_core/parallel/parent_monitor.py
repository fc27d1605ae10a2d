"""Termination of a worker process when its parent exits, including by SIGKILL.

The parent holds the only write end of a pipe and never writes to it, so workers see its exit as end-of-file.
PR_SET_PDEATHSIG is no substitute: it also fires when the thread that started the worker ends.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait

_pipe: list[Connection] = []
_pipe_lock = threading.Lock()


def get_parent_pipe() -> Connection:
    """Return the pipe's read end for `exit_with_parent`. It is cached, so that joblib reuses workers."""
    with _pipe_lock:
        if not _pipe:
            _pipe.extend(Pipe(duplex=False))
        return _pipe[0]


def exit_with_parent(reader: Connection) -> None:
    """Make this worker process exit when `reader` reaches end-of-file."""
    if sys.platform == "linux":
        with suppress(OSError):  # /proc may not be mounted
            _request_kill_signal(reader)
    threading.Thread(target=_exit_at_end_of_file, args=(reader,), daemon=True).start()


def _exit_at_end_of_file(reader: Connection) -> None:
    wait([reader])
    os._exit(1)


def _request_kill_signal(reader: Connection) -> None:
    """Request SIGKILL when `reader` reaches end-of-file. No thread can run while FLINT holds the GIL."""
    import fcntl

    # The signal's recipient belongs to the open file description, which `reader` shares with other workers.
    descriptor = os.open(f"/proc/self/fd/{reader.fileno()}", os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)


def _reset_after_fork() -> None:
    """Close the inherited pipe, because a forked child must not keep the write end open."""
    global _pipe_lock
    _pipe_lock = threading.Lock()
    while _pipe:
        _pipe.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
