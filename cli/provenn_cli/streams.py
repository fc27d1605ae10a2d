"""Standard output and error with deferred write errors, so that a command still writes its output files."""

import io
import os
import sys
from collections.abc import Buffer
from typing import BinaryIO, TextIO


class _DeferredErrorBuffer(io.BufferedIOBase):
    """Appends a write error to `errors` instead of raising it, and discards all later output."""

    def __init__(self, buffer: BinaryIO, name: str, errors: list[OSError]) -> None:
        self._buffer, self.name, self._errors = buffer, name, errors

    def write(self, data: Buffer) -> int:
        view = remaining = memoryview(data).cast("B")
        try:
            while remaining:  # under `python -u`, the buffer is a raw file, whose writes can be partial
                remaining = remaining[self._buffer.write(remaining) :]
        except OSError as error:
            self._defer_error(error)
        return len(view)

    def flush(self) -> None:
        try:
            self._buffer.flush()
        except OSError as error:
            self._defer_error(error)

    def _defer_error(self, error: OSError) -> None:
        self._errors.append(OSError(error.errno, error.strerror, self.name))
        with open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), self.fileno())  # also for workers that start later

    def fileno(self) -> int:
        return self._buffer.fileno()

    def isatty(self) -> bool:
        return self._buffer.isatty()

    def writable(self) -> bool:
        return True


def defer_stream_errors() -> list[OSError]:
    """Replace `sys.stdout` and `sys.stderr`, and return the list that collects their write errors."""
    errors: list[OSError] = []
    sys.stdout = _wrap_stream(sys.stdout, "standard output", errors)
    sys.stderr = _wrap_stream(sys.stderr, "standard error", errors)
    return errors


def _wrap_stream(stream: TextIO | None, name: str, errors: list[OSError]) -> TextIO:
    if stream is None:  # the descriptor is closed, as after `>&-`
        return open(os.devnull, "w", encoding="utf-8", errors="backslashreplace")
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    return io.TextIOWrapper(
        _DeferredErrorBuffer(stream.buffer, name, errors),
        encoding=stream.encoding,
        errors="backslashreplace",  # an ASCII locale must not stop the output
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )
