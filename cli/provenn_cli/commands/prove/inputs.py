"""Validate the options of `provenn prove`, and resolve its targets to jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from provenn._core.parallel.jobs import resolve_worker_count
from provenn.errors import InputError
from provenn_cli.terminal import print_diagnostic
from provenn_proofs.driver import registry
from provenn_proofs.driver.config import Config
from provenn_proofs.driver.jobs import Job, create_jobs, create_theorem_jobs
from provenn_proofs.driver.scheduler import Settings
from provenn_proofs.result import ACCEPTABLE_VERDICTS, Verdict

_VERDICT_OPTIONS = ("--explain", "--smtlib", "--solver cvc5", "--format concise", "--format sarif")
_INCOMPATIBLE_OPTIONS = {
    "--compare": ("a file", "--area", "--bound", "--mutants", *_VERDICT_OPTIONS),
    "--mutants": ("--baseline", "--write-tests", "--filter-files", *_VERDICT_OPTIONS),
    "--watch": ("--write-baseline", "--write-tests"),
}
_FILE_OPTIONS = ("--baseline", "--write-tests", "--watch", "--filter-files")


@dataclass(frozen=True, kw_only=True)
class Request:
    config: Config  # the project's settings, overridden by the command line
    areas: Sequence[str]
    explain: bool
    smtlib_directory: Path | None
    use_cvc5: bool
    mutate: bool
    max_mutants: int | None
    compare: bool
    write_baseline: bool
    test_path: Path | None
    watch: bool
    filter_files: bool
    scheduler: str | None

    @property
    def settings(self) -> Settings:
        export_scripts = self.smtlib_directory is not None or self.use_cvc5
        return self.config.create_settings(explain=self.explain, export_scripts=export_scripts)

    @property
    def as_json(self) -> bool:
        return self.config.format == "json"


def restrict_to_mutation_settings(config: Config) -> Config:
    """Return `config` without the settings that `--mutants` has no use for."""
    output_format = config.format if config.format == "json" else Config.format
    return replace(config, accept=config.accept & {Verdict.BOUNDED}, baseline=None, format=output_format)


def validate_request(request: Request) -> None:
    """Raise `InputError` if `request` names an unknown area, or has an option that would be ignored."""
    config = request.config
    is_set = {
        "a file": bool(config.targets),
        "--area": bool(request.areas),
        "--bound": config.bound is not None,
        "--explain": request.explain,
        "--smtlib": request.smtlib_directory is not None,
        "--solver cvc5": request.use_cvc5,
        "--mutants": request.mutate,
        "--compare": request.compare,
        "--baseline": config.baseline is not None,
        "--write-baseline": request.write_baseline,
        "--write-tests": request.test_path is not None,
        "--watch": request.watch,
        "--filter-files": request.filter_files,
        f"--format {config.format}": True,
    }
    for option, incompatible_options in _INCOMPATIBLE_OPTIONS.items():
        if is_set[option] and (conflict := next(filter(is_set.get, incompatible_options), None)):
            raise InputError(f"{option} cannot be combined with {conflict}.")
    if config.targets and request.areas:
        raise InputError("--area selects theorems of the registry, so it cannot be combined with a file.")
    if config.accept and not config.targets:
        raise InputError("--accept requires a file: each registered theorem declares its verdict.")
    if not config.targets and (file_option := next(filter(is_set.get, _FILE_OPTIONS), None)):
        raise InputError(f"{file_option} requires a file or a directory to check.")
    if request.write_baseline and config.baseline is None:
        raise InputError("--write-baseline requires --baseline FILE, or `baseline` in [tool.provenn].")
    if request.mutate and (verdicts := config.accept.difference(ACCEPTABLE_VERDICTS)):
        raise InputError(f"--mutants cannot be combined with --accept {min(verdicts)}.")
    if request.mutate and not config.targets and is_set["--bound"]:
        raise InputError("--mutants --bound requires a file: the kernels are checked for all sizes.")
    if request.max_mutants is not None and not request.mutate:
        raise InputError("--max-mutants requires --mutants.")
    if config.jobs == 0:
        resolve_worker_count(config.jobs)  # it raises, also where no worker would be needed
    if unknown_areas := set(request.areas) - set(registry.list_areas()):
        raise InputError(
            f"--area must be one of {', '.join(registry.list_areas())}, not {min(unknown_areas)!r}."
        )


def load_jobs(request: Request) -> list[Job]:
    """Return the jobs of `request`. With `--mutants`, an empty list selects provenn's kernels."""
    if request.compare:
        from provenn_proofs.comparison import create_comparison_jobs

        return create_comparison_jobs()
    if request.config.targets or request.mutate:
        return create_jobs(
            request.config.targets,
            print_diagnostic,
            excluded_patterns=request.config.exclude,
            filters_files=request.filter_files,
        )
    return create_theorem_jobs(request.areas)
