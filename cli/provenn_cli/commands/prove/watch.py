"""`provenn prove --watch`. Each check runs in a new process, so that it imports the current source."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import watchfiles

from provenn_cli.terminal import print_diagnostic
from provenn_proofs.driver.config import Config, find_project_file
from provenn_proofs.driver.installation import is_installed_file
from provenn_proofs.driver.targets import find_import_root

_POLL_MILLISECONDS = 100  # between tests for the end of the check


def _iter_python_files(directories: Iterable[Path]) -> Iterator[Path]:
    """Yield the Python files below `directories`, except for those in caches and installations."""
    ignored_names = {*watchfiles.DefaultFilter.ignore_dirs, "site-packages"}
    for directory in directories:
        for parent, directory_names, file_names in directory.walk():
            directory_names[:] = set(directory_names) - ignored_names
            yield from (parent / name for name in file_names if name.endswith(".py"))


def _list_watched_directories(config: Config, extra_files: list[Path]) -> list[Path]:
    """Return the directories from which the targets can import a module that is not installed."""
    paths = [Path(target.partition("::")[0]).resolve(strict=True) for target in config.targets]
    directories = {find_import_root(path if path.is_dir() else path.parent) for path in paths}
    directories |= {path.parent for path in extra_files}
    directories |= {Path(entry).resolve() for entry in sys.path[1:] if not is_installed_file(entry + os.sep)}
    directories = set(filter(Path.is_dir, directories))
    directories |= {
        path.resolve().parent
        for path in _iter_python_files(directories)
        if path.is_symlink() and path.exists()
    }
    return sorted(directory for directory in directories if directories.isdisjoint(directory.parents))


def _stop_process(process: subprocess.Popen[bytes] | None) -> None:
    if process is not None:
        process.terminate()
        process.wait()


def watch_project(config: Config) -> NoReturn:
    """Run the command line without `--watch`, and again after each change, until it is interrupted."""
    extra_files = [path.resolve() for path in (find_project_file(Path.cwd()), config.baseline) if path]
    is_python_file = watchfiles.PythonFilter()
    directories = _list_watched_directories(config, extra_files)
    source_directories = set[Path]()

    def is_relevant(kind: watchfiles.Change, path: str) -> bool:
        """A directory that is moved causes no event for its files."""
        if kind is watchfiles.Change.added and os.path.isdir(path):
            return any(is_python_file(kind, str(file)) for file in _iter_python_files([Path(path)]))
        is_removed_directory = kind is watchfiles.Change.deleted and Path(path) in source_directories
        return is_removed_directory or is_python_file(kind, path) or Path(path) in extra_files

    change_sets = watchfiles.watch(
        *directories,
        watch_filter=None,  # with a filter, continuous writes to other files would stop the loop below
        rust_timeout=_POLL_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    # -P omits the working directory from `sys.path`, as the `provenn` script does.
    command = [
        sys.executable,
        "-P",
        "-m",
        "provenn_cli",
        *(word for word in sys.argv[1:] if word != "--watch"),
    ]
    process, is_reported = None, False
    try:
        with closing(change_sets):
            for change_set in change_sets:  # the first check starts after the watcher, which misses no change
                changes = [path for kind, path in change_set if is_relevant(kind, path)]
                if changes or process is None:
                    _stop_process(process)
                    source_directories = {
                        parent for path in _iter_python_files(directories) for parent in path.parents
                    }
                    if changes:
                        print_diagnostic(f"\n{os.path.relpath(min(changes))} changed.")
                    process, is_reported = subprocess.Popen(command), False
                elif not is_reported and process.poll() is not None:
                    print_diagnostic(f"Exit status {process.returncode}. Watching for changes; Ctrl-C stops.")
                    is_reported = True
    finally:
        _stop_process(process)
    raise KeyboardInterrupt
