"""The installed tools that a verdict depends on, and which source files belong to an installation."""

import hashlib
import os
import platform
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_STANDARD_LIBRARY_PREFIX = os.path.dirname(os.__file__) + os.sep
_PACKAGE_DIRECTORY_NAMES = frozenset({"site-packages", "dist-packages"})
_OWN_PACKAGES = ("provenn", "provenn_proofs", "provenn_spec")
_DISTRIBUTIONS = {
    "crosshair": "crosshair-tool",
    "hypothesis": "hypothesis",
    "icontract": "icontract",
    "llvmlite": "llvmlite",
    "numba": "numba",
    "numpy": "numpy",
    "z3": "z3-solver",
}


def _is_in_package_directory(file: str) -> bool:
    return not _PACKAGE_DIRECTORY_NAMES.isdisjoint(file.split(os.sep))


def is_standard_library_file(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY_PREFIX) and not _is_in_package_directory(file)


def is_installed_file(file: str) -> bool:
    """Return whether `file` is in the standard library or in a package that is not an editable install."""
    return file.startswith(_STANDARD_LIBRARY_PREFIX) or _is_in_package_directory(file)


def _describe_dependency(package: str) -> object:
    """Return the version of `package` and the identity of its files, without importing it."""
    if (spec := find_spec(package)) is None or spec.origin is None:
        return None
    status = os.stat(spec.origin)  # a copy earlier in `sys.path` may have no metadata of its own
    versions = [distribution.version for distribution in metadata.distributions(name=_DISTRIBUTIONS[package])]
    return versions, spec.origin, status.st_size, status.st_mtime_ns


def _list_package_directories() -> list[Path]:
    specs = filter(None, map(find_spec, _OWN_PACKAGES))
    return [Path(directory) for spec in specs for directory in spec.submodule_search_locations or ()]


def compute_tool_digest() -> str:
    """Return a digest of the interpreter, the solvers and libraries, and the source of provenn."""
    variables = [
        (name, value)
        for name, value in sorted(os.environ.items())
        if name == "PROVENN_DEBUG" or (name.startswith("NUMBA_") and name != "NUMBA_NUM_THREADS")
    ]
    interpreter = (sys.version, sys.platform, platform.machine(), sys.flags.optimize)
    dependencies = list(map(_describe_dependency, _DISTRIBUTIONS))
    digest = hashlib.sha256(ascii((interpreter, dependencies, variables)).encode())
    for directory in _list_package_directories():
        for path in sorted(directory.rglob("*.py")):  # the version of an editable install does not change
            digest.update(os.fsencode(path) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
