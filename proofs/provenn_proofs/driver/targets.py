"""Resolve a command-line target to source files, and import them."""

import ast
import contextlib
import hashlib
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

from provenn import limits
from provenn.errors import InputError
from provenn_proofs.checker.decorators import enable_contracts
from provenn_proofs.driver.import_cache import isolate_imports
from provenn_proofs.driver.installation import is_installed_file

_EXCLUDED_DIRECTORIES = {"__pycache__", "node_modules", "site-packages"}
_BUILD_OUTPUTS = ("build/lib", "build/lib.*", "build/bdist.*")  # setuptools copies the source into these
MODULE_NAME_SUFFIX = re.compile(r"_[0-9a-f]{12}\b")  # of the name under which a script is imported
_loaded_sources: set[SourceFile] = set()


class LoadError(InputError):
    """The file `path` cannot be parsed or imported, because of the statement at `line`."""

    def __init__(self, message: str, path: Path | None = None, line: int = 1) -> None:
        super().__init__(message)
        self.path, self.line = path, line


@dataclass(frozen=True)
class SourceFile:
    """A file with its text, so that a worker on another machine can load it."""

    path: Path
    text: str

    @staticmethod
    def read(path: Path) -> SourceFile:
        """Read `path`, and raise `LoadError` if it exceeds the size limit or is not valid Python."""
        if path.stat().st_size > limits.MAX_SOURCE_BYTES:
            raise LoadError(
                f"{path} is larger than the limit of {limits.MAX_SOURCE_BYTES:,} bytes for checked source.",
                path,
            )
        try:
            text = decode_source(path.read_bytes())
            ast.parse(text, str(path))
        except (RecursionError, MemoryError) as error:
            raise LoadError(f"{path} is nested too deeply: {error}", path) from None
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None) or 1
            raise LoadError(f"{path} is not valid Python: {error}", path, line) from None
        return SourceFile(path.resolve(), text)


class Target(NamedTuple):
    paths: list[Path]
    function_name: str | None = None
    excluded_paths: Sequence[Path] = ()  # Python files, and directories that contain some
    is_directory: bool = False


def _is_excluded(path: Path) -> bool:
    is_build_output = any(map(path.match, _BUILD_OUTPUTS)) and not (path.parent / "__init__.py").exists()
    is_ancestor_link = path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
    return (
        path.name in _EXCLUDED_DIRECTORIES or path.name.startswith(".") or is_build_output or is_ancestor_link
    )


def _matches_any(path: Path, patterns: Collection[Path]) -> bool:
    return any(map(Path(os.path.abspath(path)).full_match, patterns))


def _iter_python_paths(
    directory: Path, visited_directories: set[Path], excluded_patterns: Collection[Path]
) -> Iterator[Path]:
    """Yield the Python files below `directory`, with each excluded directory in place of its files.

    A path that matches one of `excluded_patterns` is omitted.
    """
    visited_directories.add(directory.resolve())
    for path in sorted(directory.iterdir()):  # `glob` would suppress a PermissionError
        if _matches_any(path, excluded_patterns):
            continue
        if not path.is_dir():
            if path.suffix == ".py":
                yield path
        elif path.resolve() in visited_directories:
            continue
        elif not _is_excluded(path):
            yield from _iter_python_paths(path, visited_directories, excluded_patterns)
        elif any(path.rglob("*.py")):
            yield path


def resolve_target(
    target: str, excluded_patterns: Collection[Path] = (), filters_files: bool = False
) -> Target:
    """Resolve `target`, which has the form FILE, FILE::FUNCTION or DIR.

    `excluded_patterns` are absolute glob patterns. They apply to a FILE only with `filters_files`.
    """
    location, _, function_name = target.partition("::")
    if not Path(location).is_dir():
        path = Path(os.path.abspath(location))
        is_omitted = filters_files and any(
            _matches_any(part, excluded_patterns) for part in (path, *path.parents)
        )
        Path(location).stat()  # a missing file is bad input, also among other targets
        return Target([] if is_omitted else [Path(location)], function_name or None)
    if function_name:
        raise InputError(f"{location} is a directory; name a function as FILE::FUNCTION.")
    paths = list(_iter_python_paths(Path(location), set(), excluded_patterns))
    excluded_paths = list(filter(_is_excluded, paths))
    if paths == excluded_paths and not filters_files:
        exception = f" outside the excluded {', '.join(map(str, paths))}" if paths else ""
        raise InputError(f"{location} contains no Python file{exception}.")
    return Target([path for path in paths if path not in excluded_paths], None, excluded_paths, True)


def _compile_unoptimized(source: str | bytes, file_name: str) -> CodeType:
    return compile(source, file_name, "exec", dont_inherit=True, optimize=0)


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return _compile_unoptimized(self.get_data(self.path), self.path)


@dataclass(frozen=True)
class _SourceFinder:
    """Compiles the modules that are not installed from their source, without optimization.

    Replays need `assert` and `if __debug__:`, which `python -O` removes. And Python accepts an outdated
    `.pyc` file if an edit preserves the size of the source and its modification time in seconds.
    """

    root: Path  # under `python -O`, its modules are compiled from source even if they are installed

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.origin is None or type(spec.loader) is not SourceFileLoader:
            return None
        origin = Path(spec.origin)
        is_in_root = (
            origin.is_relative_to(self.root) and "site-packages" not in origin.relative_to(self.root).parts
        )
        if (sys.flags.optimize and is_in_root) or not is_installed_file(spec.origin):
            spec.loader = _SourceLoader(name, spec.origin)
        return spec


@contextlib.contextmanager
def _intercept_termination(name: str) -> Iterator[None]:
    """Make the function `name` of `os` raise SystemExit, where it could end this process with status 0."""
    function: Callable[..., object] = getattr(os, name)
    process_id = os.getpid()

    def call_or_raise(*arguments: object, **keywords: object) -> object:
        if os.getpid() == process_id and not (name == "_exit" and any((*arguments, *keywords.values()))):
            raise SystemExit(f"it calls os.{name}")
        return function(*arguments, **keywords)

    setattr(os, name, call_or_raise)
    try:
        yield
    finally:
        setattr(os, name, function)


@contextlib.contextmanager
def _use_import_root(directory: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        sys.path.insert(0, str(directory))
        stack.callback(sys.path.remove, str(directory))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder := _SourceFinder(directory))
        stack.callback(sys.meta_path.remove, finder)
        stack.enter_context(isolate_imports())
        for name in ("_exit", "execv", "execve"):  # the other `exec` functions call these
            stack.enter_context(_intercept_termination(name))
        stack.enter_context(contextlib.chdir(os.curdir))  # targets and output files are relative to it
        with contextlib.redirect_stdout(sys.stderr):  # the module's output would corrupt --json
            yield


def find_import_root(directory: Path) -> Path:
    """Return the parent of the top-level package that contains the absolute path `directory`, if any."""
    while (directory / "__init__.py").exists() and directory != directory.parent:
        directory = directory.parent
    return directory


def count_loaded_sources() -> int:
    """Return how many files this process has passed to `load_module`. Each can change any module."""
    return len(_loaded_sources)


def execute_imports(source: SourceFile, statements: Iterable[ast.stmt]) -> dict[str, object]:
    """Return the names that the import `statements` of `source` bind. One that fails binds none."""
    root = find_import_root(source.path.parent)
    namespace: dict[str, object] = {"__package__": ".".join(source.path.parent.relative_to(root).parts)}
    for statement in statements:
        try:
            with _use_import_root(root), enable_contracts():
                exec(_compile_unoptimized(ast.unparse(statement), str(source.path)), namespace)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a file without a contract need not be importable
            continue
    return namespace


def load_module(source: SourceFile) -> ModuleType:
    """Import `source` with all contracts enabled. A file in a package is imported under its package name."""
    root = find_import_root(source.path.parent)
    name_parts = [*source.path.parent.relative_to(root).parts, source.path.stem]
    _loaded_sources.add(source)
    try:
        with _use_import_root(root), enable_contracts():
            if len(name_parts) > 1:
                module = import_module(".".join(name_parts).removesuffix(".__init__"))
                if module.__file__ and Path(module.__file__).resolve() == source.path:
                    return module
            return _execute_as_module(source)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # such as SystemExit, or the exception of `pytest.importorskip`
        frames = traceback.walk_tb(error.__traceback__)
        line = next((line for frame, line in frames if frame.f_code.co_filename == str(source.path)), 1)
        message = f"{source.path} fails when it is imported: {type(error).__name__}: {error}"
        raise LoadError(message, source.path, line) from error


def _execute_as_module(source: SourceFile) -> ModuleType:
    name = f"{source.path.stem}_{hashlib.sha256(f'{source.path}{source.text}'.encode()).hexdigest()[:12]}"
    file_name = str(source.path)
    linecache.cache[file_name] = (len(source.text), None, source.text.splitlines(keepends=True), file_name)
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = file_name
        try:
            exec(_compile_unoptimized(source.text, file_name), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
