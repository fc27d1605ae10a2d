"""The on-disk machine code cache: one file per program, signature and processor.

Numba's built-in cache checks only the file of the outermost function, so it returns stale code when a
callee changes, and two processes can corrupt its shared index. Here a file name is a digest of all
compiler inputs, and files are written atomically. A cache that cannot be read or written is skipped,
and the first failed write in a process logs a warning.
"""

import hashlib
import logging
import pickle
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

import llvmlite
import numba
import numpy as np
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import CPUCodegen
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.types import Type
from numba.core.types.containers import BaseTuple

from provenn._core.cache_directory import get_cache_directory

_DIGEST_BYTES = hashlib.sha256().digest_size
_warning_lock = threading.Lock()  # acquired by the first warning and never released


class ProgramCache(NullCache):  # type: ignore[misc]
    """The cache of one dispatcher, keyed by the `digest` of its sources."""

    def __init__(self, name: str, digest: str) -> None:
        self._name = name
        self._digest = digest

    def load_overload(self, signature: Sequence[Type], context: BaseContext) -> CompileResult | None:
        context.refresh()
        try:
            content = self._get_path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Sequence[Type], result: CompileResult) -> None:
        if result.library.has_dynamic_globals:
            return
        path = self._get_path(signature, result.codegen)
        temporary_path = path.with_suffix(f".{uuid4().hex}.tmp")
        payload = dumps(result._reduce())
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)
        except OSError as error:
            _warn_unwritable_directory(path.parent, error)

    def _get_path(self, signature: Sequence[Type], codegen: CPUCodegen) -> Path:
        versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = (numba.config.BOUNDSCHECK, repr(numba.config.OPT), codegen.magic_tuple())
        key = repr((self._digest, [_describe_layout(argument) for argument in signature], versions, settings))
        return get_cache_directory() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.bin"


def _warn_unwritable_directory(directory: Path, error: OSError) -> None:
    """Log `error` for `directory` once.

    It uses `logging`, since a `warnings` filter could hide or raise it.
    """
    if _warning_lock.acquire(blocking=False):
        logging.getLogger(__name__).warning(
            "Warning: provenn cannot write its machine code cache in %s (%s), so each process compiles "
            "again. Set PROVENN_CACHE_DIR to a writable directory.",
            directory,
            error.strerror,
        )


def _describe_layout(numba_type: Type) -> object:
    """Describe `numba_type` with its NamedTuple fields, whose order is compiled in but not in its name."""
    if isinstance(numba_type, BaseTuple):
        tuple_class = getattr(numba_type, "instance_class", tuple)
        return (
            tuple_class.__module__,
            tuple_class.__qualname__,
            getattr(numba_type, "fields", ()),
            list(map(_describe_layout, numba_type)),
        )
    return str(numba_type)
