"""The items of `pytest --provenn`: one for each contracted function.

A separate process imports and checks the code. In pytest's own process, the import would enable disabled
contracts for the other tests, and their mocks would change what is checked.
"""

import multiprocessing
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import chdir
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import Any

import pytest

from provenn.errors import InputError
from provenn_cli.commands.prove import report, table
from provenn_proofs.driver import incremental
from provenn_proofs.driver.baseline import Baseline
from provenn_proofs.driver.config import load_config
from provenn_proofs.driver.findings import Finding, accept_verdicts, apply_baseline
from provenn_proofs.driver.jobs import Job, create_jobs
from provenn_proofs.driver.scheduler import Settings, check_job

_open_cache = cache(incremental.open_cache)
_RUN_ID = "pytest"  # the process serves one session


def _create_jobs(
    targets: Sequence[str], excluded_patterns: Sequence[Path], filters_files: bool
) -> tuple[list[Job], list[str]]:
    """Return the jobs of `targets`, and a warning for each path that is skipped."""
    warnings = list[str]()
    jobs = create_jobs(
        targets, warnings.append, excluded_patterns=excluded_patterns, filters_files=filters_files
    )
    return jobs, warnings


def _check_job(job: Job, settings: Settings, uses_cache: bool) -> Finding:
    if uses_cache and (result_cache := _open_cache(settings)) is not None:
        ((_, outcome),) = incremental.check_changed_jobs([job], settings, result_cache, 1, _RUN_ID)
    else:
        outcome = check_job(job, settings, _RUN_ID)
    return Finding(job, outcome.result, outcome.is_cached)


class ContractPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._directory = config.invocation_params.dir
        try:
            self._project = load_config(config.rootpath)
            self._baseline = self._project.baseline and Baseline.read(self._project.baseline)
        except (InputError, OSError) as error:
            raise pytest.UsageError(f"--provenn: {error}") from None
        self._executor: ProcessPoolExecutor | None = None
        self._jobs: dict[Path, list[Job]] = {}
        self._warnings: list[str] = []
        self._has_path_arguments = config.args_source is pytest.Config.ArgsSource.ARGS
        self._argument_paths = [
            self._resolve_path(argument.partition("::")[0])
            for argument in (config.args if self._has_path_arguments else ())
        ]
        self._ignored_paths = list(map(self._resolve_path, config.getoption("ignore") or ()))
        self._ignored_patterns = list(map(self._resolve_path, config.getoption("ignore_glob") or ()))
        if config.getoption("pyargs") and not all(map(Path.exists, self._argument_paths)):
            raise pytest.UsageError("--provenn takes files and directories, not the modules of --pyargs.")

    def _resolve_path(self, path: str) -> Path:
        return Path(os.path.abspath(self._directory / path))

    def _is_file_argument(self, path: Path) -> bool:
        """Return whether `path` is an argument outside the other arguments, so that pytest collects it."""
        return path in self._argument_paths and set(path.parents).isdisjoint(self._argument_paths)

    def _is_ignored(self, path: Path) -> bool:
        return any(
            part in self._ignored_paths
            or any(fnmatch(str(part), str(glob)) for glob in self._ignored_patterns)
            for part in (path, *path.parents)
        )

    def _call_in_subprocess[T](self, call: Callable[[], T]) -> T:
        if self._executor is None:
            context = multiprocessing.get_context("spawn")
            self._executor = ProcessPoolExecutor(1, context, os.chdir, (self._directory,))
        try:
            return self._executor.submit(call).result()
        except BaseException as error:
            if isinstance(error, BrokenExecutor) or not isinstance(
                error, Exception
            ):  # such as a test's timeout
                self.pytest_unconfigure()
            raise

    def _load_jobs(self, config: pytest.Config) -> list[Job]:
        if self._has_path_arguments:
            paths = self._argument_paths
            targets = [os.path.relpath(path) for path in paths if path.is_dir() or path.suffix == ".py"]
            targets = list(filter(os.path.exists, targets))  # pytest reports the others
        else:
            targets = list(self._project.targets or [os.path.relpath(config.rootpath)])
        load = partial(_create_jobs, targets, self._project.exclude, self._has_path_arguments)
        try:
            jobs, self._warnings = self._call_in_subprocess(load)
        except (InputError, OSError, BrokenExecutor) as error:
            raise pytest.UsageError(f"--provenn: {error}") from None
        return jobs

    def pytest_report_collectionfinish(self) -> list[str]:
        return [f"provenn: {warning}" for warning in self._warnings]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Find the contracts. Add those in directories, which `testpaths` and `norecursedirs` would hide."""
        if not isinstance(collector, pytest.Session):
            return (yield)
        self._jobs = {}
        for job in self._load_jobs(collector.config):
            self._jobs.setdefault(self._resolve_path(job.path), []).append(job)
        collect_report = yield
        collect_report.result += [
            self._create_collector(path, collector)
            for path in self._jobs
            if not (self._is_file_argument(path) or self._is_ignored(path))
        ]
        return collect_report

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ContractFile | None:
        if file_path in self._jobs and self._is_file_argument(file_path):
            return self._create_collector(file_path, parent)
        return None

    def _create_collector(self, path: Path, parent: pytest.Collector) -> ContractFile:
        return ContractFile.from_parent(parent, path=path, jobs=self._jobs[path], check=self._check)

    def _check(self, jobs: Sequence[Job]) -> list[Finding]:
        settings = self._project.create_settings()
        findings = [
            self._call_in_subprocess(partial(_check_job, job, settings, self._project.cache)) for job in jobs
        ]
        findings = accept_verdicts(findings, self._project.accept)
        return apply_baseline(findings, self._baseline) if self._baseline else findings

    def pytest_unconfigure(self) -> None:
        if self._executor is not None:
            self._executor.kill_workers()
            self._executor = None


class ContractFile(pytest.File):
    def __init__(
        self, *, jobs: Sequence[Job], check: Callable[[Sequence[Job]], list[Finding]], **options: Any
    ) -> None:
        super().__init__(**options)
        self._jobs, self._check = jobs, check

    def collect(self) -> Iterator[ContractItem]:
        jobs_by_name = dict[str, list[Job]]()  # a function can also have a contract that cannot be checked
        for job in self._jobs:
            jobs_by_name.setdefault(job.local_name or "contracts", []).append(job)
        for name, jobs in jobs_by_name.items():
            yield ContractItem.from_parent(
                self, name=name, line=jobs[0].line, check=partial(self._check, jobs)
            )


class ContractItem(pytest.Item):
    def __init__(self, *, line: int, check: Callable[[], list[Finding]], **options: Any) -> None:
        super().__init__(**options)
        self._line, self._check = line, check
        self.add_marker("provenn")

    def runtest(self) -> None:
        with chdir(self.config.invocation_params.dir):  # the paths of jobs are relative to it
            self._report_findings(self._check())

    def _report_findings(self, findings: Sequence[Finding]) -> None:
        if failures := [finding for finding in findings if finding.is_failure]:
            texts = (
                f"{report.format_status(failure)}\n{table.format_explanation(failure)}"
                for failure in failures
            )
            pytest.fail("\n".join(texts), pytrace=False)
        if statuses := [report.format_status(finding) for finding in findings if finding.waiver]:
            pytest.xfail(", ".join(statuses))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, f"provenn: {self.name}"
