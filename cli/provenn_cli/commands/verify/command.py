"""`provenn verify`: one property of an ONNX network, or every line of an instances.csv."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from provenn_cli.commands.verify import report
from provenn_cli.commands.verify.inputs import (
    Arithmetic,
    VerifyOptions,
    build_result_path,
    read_input_box,
    validate_instance_arguments,
    validate_list_arguments,
)
from provenn_cli.options import Jobs, Json, Out, Scheduler, validate_writable_path
from provenn_cli.terminal import show_progress

if TYPE_CHECKING:
    from provenn.networks.instances import InstanceResult

DEFAULT_TIMEOUT = 60.0


def run_command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX network, or an instances.csv.")],
    prop: Annotated[
        Path | None,
        typer.Argument(metavar="PROPERTY", help="A VNN-LIB file that describes the violations."),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="Timeout per instance in seconds.  [default: 60, or those in instances.csv]"
        ),
    ] = None,
    arithmetic: Annotated[
        Arithmetic,
        typer.Option(help="float32: over the reals and as executed. real: over the reals only."),
    ] = Arithmetic.FLOAT32,
    result: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the VNN-COMP result file. For an instances.csv, a directory with one file per line.",
        ),
    ] = None,
    bounds: Annotated[
        bool, typer.Option("--bounds", help="Print output bounds over the property's inputs, not a verdict.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=validate_writable_path,
            help="Plot the bounds of each layer (.png, .svg, .pdf).",
        ),
    ] = None,
    out: Out = None,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Verify a property of a neural network.

    unsat: the property holds (exit status 0). sat: the printed counterexample violates it.
    unknown: undecided.
    """
    options = VerifyOptions(timeout, arithmetic.value, result, bounds, plot, out, as_json, jobs, scheduler)
    if prop is None:
        raise typer.Exit(0 if _verify_list(model, options) else 1)
    validate_instance_arguments(model, prop, options)
    if bounds or plot:
        _run_bounds(model, prop, options)
    if not bounds:
        raise typer.Exit(0 if _verify_instance(model, prop, options) else 1)


def _verify_instance(model: Path, prop: Path, options: VerifyOptions) -> bool:
    """Verify `prop` of `model`, report the result, and return whether it is `unsat`."""
    from provenn.networks.verification import verify

    timeout = DEFAULT_TIMEOUT if options.timeout is None else options.timeout
    verification = verify(model, prop, timeout=timeout, arithmetic=options.arithmetic, jobs=options.jobs)
    if options.result_path:
        report.write_result_file(options.result_path, verification)
    report.report_verification(model, prop, verification, options)
    return bool(verification)


def _verify_list(path: Path, options: VerifyOptions) -> bool:
    """Verify the instances.csv at `path`, report the results, and return whether all are `unsat`."""
    from provenn.networks.instances import verify_instances

    instances, result_directory = validate_list_arguments(path, options), options.result_path
    if result_directory:
        result_directory.mkdir(parents=True, exist_ok=True)
    with show_progress(len(instances), "Verifying") as advance_progress:

        def handle_result(result: InstanceResult) -> None:
            if result_directory:  # written immediately, so that an interrupt loses no completed result
                result_path = build_result_path(result_directory, result.instance)
                report.write_result_file(result_path, result.verification)
            advance_progress()

        results = verify_instances(
            path,
            timeout=options.timeout,
            arithmetic=options.arithmetic,
            jobs=options.jobs,
            scheduler=options.scheduler,
            on_done=handle_result,
        )
    report.report_instances(results, options)
    return all(result.verification for result in results)


def _run_bounds(model: Path, prop: Path, options: VerifyOptions) -> None:
    """Bound `model` over the inputs of `prop`, and plot or print the bounds as `options` request."""
    from provenn.networks.bounds import output_bounds

    bounds = output_bounds(model, *read_input_box(prop), arithmetic=options.arithmetic)
    if options.plot_path:
        bounds.plot(options.plot_path)
    if options.print_bounds:
        report.report_bounds(bounds, options)
