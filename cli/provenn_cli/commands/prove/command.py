"""`provenn prove`."""

import traceback
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from provenn.errors import InputError
from provenn_cli.options import Jobs, Json, Scheduler, validate_writable_path


class Solver(StrEnum):
    Z3 = "z3"
    CVC5 = "cvc5"


class Format(StrEnum):
    TABLE = "table"
    CONCISE = "concise"
    JSON = "json"
    SARIF = "sarif"


def run_command(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET",
            help="FILE, FILE::FUNCTION or DIR.  [default: the project's targets, or the theorem registry]",
        ),
    ] = None,
    bound: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Check all inputs up to this size; needs no invariants."),
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VERDICT", help="Do not fail on this verdict: bounded, unknown, unsupported or vacuous."
        ),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Do not fail on the known failures that FILE lists.")
    ] = None,
    write_baseline: Annotated[
        bool, typer.Option("--write-baseline", help="Record the failures of this run in the baseline file.")
    ] = False,
    write_tests: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=validate_writable_path,
            help="Append a pytest test for each counterexample to FILE.",
        ),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Check again whenever a source file is saved.")
    ] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor write cached results.")
    ] = False,
    no_config: Annotated[
        bool, typer.Option("--no-config", help="Ignore [tool.provenn] in pyproject.toml.")
    ] = False,
    filter_files: Annotated[
        bool,
        typer.Option(
            "--filter-files",
            help="Skip each FILE that a DIR would skip, and succeed if there is no contract.",
        ),
    ] = False,
    area: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Check only this area of the theorem registry, such as knn."),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(min=0, metavar="S", help="CPU seconds for each function and mode.  [default: 60]"),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="List every failed obligation, and do not fall back to a bound.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**31, metavar="N", help="Z3's random seed.  [default: 0]")
    ] = None,
    smtlib: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Write the obligations to DIR as SMT-LIB."),
    ] = None,
    solver: Annotated[
        Solver, typer.Option(case_sensitive=False, help="With cvc5, recheck each obligation that Z3 proves.")
    ] = Solver.Z3,
    mutants: Annotated[
        bool,
        typer.Option("--mutants", help="Run mutation tests, and list the mutants that no contract detects."),
    ] = False,
    max_mutants: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Check a sample of N mutants, drawn with --seed.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Compare the theorem registry with Coq and Isabelle.")
    ] = False,
    output_format: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="The format of the report.  [default: table]"),
    ] = None,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Check functions against their icontract conditions, for all sizes if possible.

    Checking a file imports it, which runs its top-level code.
    """
    from provenn_cli.commands.prove import inputs, modes
    from provenn_proofs.driver.config import Config, load_config
    from provenn_proofs.driver.findings import parse_verdicts

    if as_json and output_format not in (None, Format.JSON):
        raise InputError(f"--json cannot be combined with --format {output_format}.")
    config = Config() if no_config or compare or (area and not targets) else load_config(Path.cwd())
    if not (targets or config.targets):  # a project's settings do not apply to the theorem registry
        config = Config()
    elif mutants:
        config = inputs.restrict_to_mutation_settings(config)
    options: dict[str, Any] = {
        "targets": tuple(targets) if targets else None,
        "accept": parse_verdicts(accept, "--accept") if accept else None,
        "baseline": baseline,
        "bound": bound,
        "timeout": timeout,
        "seed": seed,
        "format": Format.JSON if as_json else output_format,
        "jobs": jobs,
        "cache": False if no_cache else None,
    }
    request = inputs.Request(
        config=replace(config, **{name: value for name, value in options.items() if value is not None}),
        areas=area or (),
        explain=explain,
        smtlib_directory=smtlib,
        use_cvc5=solver is Solver.CVC5,
        mutate=mutants,
        max_mutants=max_mutants,
        compare=compare,
        write_baseline=write_baseline,
        test_path=write_tests,
        watch=watch,
        filter_files=filter_files,
        scheduler=scheduler,
    )
    inputs.validate_request(request)
    if watch:
        from provenn_cli.commands.prove.watch import watch_project

        watch_project(request.config)
    run_mode = modes.run_mutation_tests if mutants else modes.run_comparison if compare else modes.run_checks
    try:
        raise typer.Exit(run_mode(request))
    except SystemExit as error:  # from the user's code, such as a `__getattr__` that discovery calls
        if error.code:
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(f"{frame.filename}:{frame.lineno} raised SystemExit during the check.") from None
