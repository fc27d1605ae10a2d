"""Reads benchmark files, which VNN-COMP distributes uncompressed or gzipped."""

import os
import zlib

from provenn._core import files
from provenn.errors import InputError
from provenn.networks.validation import validate_limit

type Source = str | os.PathLike[str]

_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS


def read_bytes(path: Source, max_bytes: int) -> bytes:
    name, content = os.fspath(path), files.read_bytes(path, max_bytes)
    if not name.lower().endswith(".gz"):
        return content
    stream = zlib.decompressobj(_GZIP_WINDOW_BITS)
    try:
        content = stream.decompress(content, max_bytes + 1)
    except zlib.error as error:
        raise InputError(f"{name} is not a gzip file.") from error
    validate_limit(len(content), max_bytes, f"bytes in {name}")
    if not stream.eof or stream.unused_data:
        raise InputError(f"{name} is a truncated gzip stream or has trailing data.")
    return content


def read_text(path: Source, max_bytes: int) -> str:
    try:
        return files.decode_text(read_bytes(path, max_bytes))
    except UnicodeError as error:
        raise InputError(f"{os.fspath(path)} is not UTF-8 text.") from error
