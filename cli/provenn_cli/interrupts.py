"""Ctrl-C, SIGTERM and SIGHUP. Each raises KeyboardInterrupt, and a thread forces the exit where that fails.

LLVM can run for seconds, and Numba's callbacks can discard the exception.
"""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress

_COMPILER_PACKAGES = ("llvmlite", "numba")
_TERMINATION_SIGNALS = [
    signal_number for signal_number in signal.Signals if signal_number.name in ("SIGTERM", "SIGHUP")
]
_TERMINATION_TIMEOUT = 3.0  # seconds
_received_signal: int | None = None


def install_signal_handlers() -> None:
    """Handle the termination signals that are not ignored, as SIGHUP is under nohup, and start the thread."""
    if threading.current_thread() is threading.main_thread():
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for signal_number in _TERMINATION_SIGNALS:
            if signal.getsignal(signal_number) == signal.SIG_DFL:
                signal.signal(signal_number, _raise_interrupt)
        threading.Thread(target=_monitor_signals, args=(reader, writer), daemon=True).start()


def get_interrupt_status() -> int:
    """Return the exit status for a KeyboardInterrupt: 128 plus the number of the signal that raised it."""
    return 128 + (_received_signal or signal.SIGINT)


def _raise_interrupt(signal_number: int, frame: object) -> None:
    global _received_signal
    if _received_signal is None:  # `timeout` sends its signal twice, which must not abort the cleanup
        _received_signal = signal_number
        raise KeyboardInterrupt


def _monitor_signals(reader: socket.socket, writer: socket.socket) -> None:
    """Exit if a thread is compiling after a signal, or if a termination signal exceeds its timeout."""
    with reader, writer:
        while (signal_number := reader.recv(1)[0]) not in (signal.SIGINT, *_TERMINATION_SIGNALS):
            pass
        reader.settimeout(0.1)
        start_time = time.monotonic()
        while not _is_compiling():
            if signal_number != signal.SIGINT and time.monotonic() - start_time > _TERMINATION_TIMEOUT:
                break
            with suppress(TimeoutError):
                if (next_signal_number := reader.recv(1)[0]) in _TERMINATION_SIGNALS:
                    signal_number = next_signal_number
        from multiprocessing import active_children

        for worker in active_children():
            worker.terminate()
        with suppress(OSError):
            os.write(2, b"Interrupted.\n")
        os._exit(128 + signal_number)


def _is_compiling() -> bool:
    return any(
        frame.f_globals.get("__name__", "").startswith(_COMPILER_PACKAGES)
        for innermost_frame in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(innermost_frame)
    )
