"""The units of work: one job for each theorem, contracted function, unchecked contract or broken file."""

import inspect
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from provenn.errors import InputError
from provenn_proofs.checker.decorators import index_module
from provenn_proofs.driver import discovery, registry, targets
from provenn_proofs.driver.targets import LoadError, SourceFile, Target


@dataclass(frozen=True)
class Job:
    """A theorem of the registry, or a function in a user's file."""

    name: str
    area: str = ""
    counterpart: str = ""
    statement: str = ""
    source: SourceFile | None = None
    function_name: str | None = None  # None for a file without contracts
    unsupported_reason: str = ""  # set, instead of `function_name`, for a contract that cannot be checked
    load_error: str = ""  # set for a file that cannot be read or imported
    path: str = ""  # of the file, or of a target without contracts, as the user wrote it
    line: int = 1  # of the `def` statement, or of the error

    @property
    def local_name(self) -> str:
        """The name within the file or area. It is empty for a job that is about a whole file."""
        return self.name.removeprefix(self.path).removeprefix("::")

    def load_function(self) -> Callable[..., object] | None:
        """Import the user's function, or return None if the job has none."""
        if self.source is None or self.function_name is None:
            return None
        return discovery.get_function(targets.load_module(self.source), self.function_name)


def create_theorem_jobs(areas: Sequence[str] = ()) -> list[Job]:
    """Return a job for each registered theorem of `areas`, or of all areas if `areas` is empty."""
    return [
        Job(theorem.name, area, theorem.counterpart, theorem.statement)
        for area in areas or registry.list_areas()
        for theorem in registry.load_theorems(area)
    ]


def _find_line(source: SourceFile, name: str, function: Callable[..., object] | None = None) -> int:
    definitions = index_module(source.text).definitions
    code = getattr(function and inspect.unwrap(function), "__code__", None)
    if code is not None and code.co_filename == str(source.path):
        lines = (item.node.lineno for item in definitions if item.line == code.co_firstlineno)
        return int(next(lines, code.co_firstlineno))
    return next((item.node.lineno for item in reversed(definitions) if item.qualified_name == name), 1)


def _create_module_jobs(
    path: str, source: SourceFile, module: ModuleType, requested_name: str | None
) -> list[Job]:
    functions = discovery.find_contracted_functions(module)
    unchecked = discovery.find_unchecked_contracts(source, module)
    if requested_name:
        unchecked = [contract for contract in unchecked if contract.name == requested_name]
        if requested_name in functions or not unchecked:
            functions, unchecked = {requested_name: discovery.get_function(module, requested_name)}, []
        else:
            functions = {}
    return [
        Job(
            f"{path}::{name}",
            source=source,
            function_name=name,
            path=path,
            line=_find_line(source, name, value),
        )
        for name, value in functions.items()
    ] + [
        Job(
            f"{path}::{name}",
            source=source,
            unsupported_reason=reason,
            path=path,
            line=_find_line(source, name),
        )
        for name, reason in unchecked
    ]


def _create_file_jobs(target: Target, skips_scripts: bool) -> list[Job]:
    """Return the jobs of the files of `target`, with one for each file that cannot be loaded."""
    sources, errors = dict[Path, SourceFile](), dict[Path, LoadError]()
    for path in target.paths:
        try:
            sources[path] = SourceFile.read(path)
        except LoadError as error:
            errors[path] = error
        except OSError as error:
            if not target.is_directory:
                raise
            errors[path] = LoadError(f"{path}: {error.strerror}.", path)
    # Discovery imports a single file even if it shows no sign of a contract.
    padding = [SourceFile(Path(os.devnull), "")] * (skips_scripts and bool(sources))
    while True:
        try:
            modules = discovery.load_candidate_modules([*dict.fromkeys(sources.values()), *padding])
            break
        except LoadError as error:
            errors |= {path: error for path, source in sources.items() if source.path == error.path}
            sources = {path: source for path, source in sources.items() if path not in errors}
            padding *= bool(sources)
    jobs = []
    for path in target.paths:
        name = os.path.normpath(path)
        if path in errors:
            jobs.append(Job(name, load_error=str(errors[path]), path=name, line=errors[path].line))
        elif sources[path] in modules:
            jobs += _create_module_jobs(name, sources[path], modules[sources[path]], target.function_name)
    return jobs


def create_jobs(
    arguments: Sequence[str],
    warn: Callable[[str], object] = lambda message: None,
    *,
    excluded_patterns: Collection[Path] = (),
    filters_files: bool = False,
) -> list[Job]:
    """Return a job for each contract in the targets `arguments`, or for each target if there is no contract.

    With `filters_files`, the files in `arguments` are selected like those of a directory, and the result
    may be empty. `warn` receives a message for each path that is skipped.
    """
    resolved_targets = {
        argument: targets.resolve_target(argument, excluded_patterns, filters_files) for argument in arguments
    }
    if filters_files:  # one file can define the contract decorator of another
        files = {
            argument: resolved_targets.pop(argument).paths
            for argument, target in list(resolved_targets.items())
            if not (target.function_name or target.is_directory)
        }
        resolved_targets[""] = Target([path for paths in files.values() for path in paths], is_directory=True)
    jobs, empty_arguments = dict[object, Job](), list[str]()
    for argument, target in resolved_targets.items():
        for path in target.excluded_paths:
            warn(f"Skipped {path}, which contains Python source. Pass it as a target to check it.")
        skips_scripts = target.is_directory and (len(target.paths) > 1 or filters_files)
        target_jobs = _create_file_jobs(target, skips_scripts)
        if len(arguments) == 1 and not target.is_directory and target_jobs and target_jobs[0].load_error:
            raise InputError(target_jobs[0].load_error)
        empty_arguments += [argument] * (not target_jobs and not filters_files)
        for job in target_jobs:  # targets can overlap
            jobs.setdefault((os.path.realpath(job.path), job.local_name, job.unsupported_reason), job)
    if not jobs:
        return [Job(argument, path=argument) for argument in empty_arguments]
    for argument in empty_arguments:
        warn(f"{argument} has no contract.")
    return list(jobs.values())


def create_target_jobs(target: str) -> list[Job]:
    """Return a job for each contract in `target`."""
    return create_jobs([target])
