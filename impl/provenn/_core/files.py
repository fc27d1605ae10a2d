"""Text files of bounded size, and atomic writes of output files."""

import io
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from provenn.errors import InputError

_CHUNK_BYTES = 2**24  # `read(n)` reserves n bytes at once, regardless of the file size


def read_bytes(path: str | os.PathLike[str], max_bytes: int) -> bytes:
    """Read `path`, and raise InputError if it exceeds `max_bytes`. A pipe is measured while it is read."""
    byte_count, chunks = 0, []
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size <= max_bytes:
            while byte_count <= max_bytes and (chunk := file.read(_CHUNK_BYTES)):
                byte_count += len(chunk)
                chunks.append(chunk)
            if byte_count <= max_bytes:
                return b"".join(chunks)
    raise InputError(f"{os.fspath(path)} is larger than the limit of {max_bytes:,} bytes.")


def decode_text(content: bytes, encoding: str = "utf-8-sig") -> str:
    """Decode `content` as `encoding`, and translate all line endings to line feeds."""
    return io.TextIOWrapper(io.BytesIO(content), encoding).read()


def read_text(path: str | os.PathLike[str], max_bytes: int) -> str:
    """Read at most `max_bytes` from `path` as UTF-8, with or without a byte-order mark."""
    try:
        return decode_text(read_bytes(path, max_bytes))
    except UnicodeError:
        raise InputError(f"{os.fspath(path)} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Create a directory in `parent` that is removed after the block, or when this process is killed."""
    with ExitStack() as cleanup_stack, TemporaryDirectory(prefix=".provenn-", dir=parent) as directory:
        with suppress(OSError):  # the block does not need the cleanup process, and Windows has no /bin/sh
            # `read` returns when this process closes the pipe, which the kernel does even after SIGKILL.
            cleanup_process = subprocess.Popen(
                ["/bin/sh", "-c", 'read line; exec rm -rf -- "$0"', directory],
                stdin=subprocess.PIPE,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            cleanup_stack.enter_context(cleanup_process)
            cleanup_stack.callback(cleanup_process.kill)
        yield Path(directory)


@contextmanager
def attribute_errors_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Set the filename of an OSError in the block to `path`, replacing a missing or temporary filename."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, and rename it to `path` if the block succeeds."""
    with attribute_errors_to(path):
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # a device or a pipe must be written to, never replaced
            return
        target_path = Path(path).resolve()
        with create_temporary_directory(target_path.parent) as directory:
            temporary_path = directory / ("output" + Path(path).suffix)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            temporary_path.replace(target_path)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
