"""The options of `provenn capacity`."""

from pathlib import Path
from typing import Annotated

import typer

from provenn.errors import InputError
from provenn_cli.options import (
    UTF8,
    Decimals,
    Encoding,
    Json,
    Out,
    build_sources,
    validate_distinct_paths,
    validate_writable_path,
)


def run_command(
    widths_text: Annotated[
        str | None, typer.Argument(metavar="WIDTHS", help="Layer widths from output to input, as in 1,2,2,2.")
    ] = None,
    weights_path: Annotated[
        str | None,
        typer.Option("--weights", metavar="FILE", help="Certify the weights in a table, .npy or JSON list."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option("--random", metavar="SEED", help="Certify random weights from --drawn-from.")
    ] = None,
    drawn_from: Annotated[
        str,
        typer.Option(
            "--drawn-from",
            metavar="SET",
            help="The set of weight values: int8 to int64, float16 to float64, bfloat16, or LOW..HIGH.",
        ),
    ] = "int64",
    shared: Annotated[bool, typer.Option("--shared", help="Share the weights within each level.")] = False,
    output_index: Annotated[
        int, typer.Option("--output", metavar="N", help="Index of the model's output, from 0.")
    ] = 0,
    save_path: Annotated[
        Path | None,
        typer.Option("--save", metavar="FILE", help="Save the certificate.", callback=validate_writable_path),
    ] = None,
    check_path: Annotated[
        Path | None, typer.Option("--check", metavar="FILE", help="Check a saved certificate instead.")
    ] = None,
    max_depth: Annotated[
        int | None, typer.Option("--max-depth", metavar="N", help="Maximum depth in the table and plot.")
    ] = None,
    plot_path: Annotated[
        Path | None,
        typer.Option(
            "--plot",
            metavar="FILE",
            help="Plot the table (.png, .svg, .pdf).",
            callback=validate_writable_path,
        ),
    ] = None,
    table_path: Out = None,
    as_json: Json = False,
    encoding: Encoding = UTF8,
    decimal: Decimals = None,
) -> None:
    """Certify a lower bound on the width of a shallow circuit that equals a deep one.

    Without weights, the command certifies the witness, which implies the bound for almost all weights. A
    table compares the two models' sizes by depth; --out writes it.
    """
    from provenn import capacity
    from provenn._core.plotting import validate_plot_path
    from provenn.capacity.models import validate_weight_count
    from provenn_cli.commands.capacity import inputs, report

    if check_path is not None:
        other_options = (widths_text, weights_path, seed, save_path, plot_path, table_path)
        if any(option is not None for option in other_options) or shared or output_index:
            raise InputError(
                "--check reads all parameters from the certificate. Use it alone, or with --json."
            )
        certificate = capacity.Certificate.load(check_path)
        check_result = capacity.check_certificate(certificate)
        report.print_check_result(certificate, check_result, as_json)
        if not check_result:
            raise typer.Exit(1)
        return
    if weights_path is not None and seed is not None:
        raise InputError("--weights and --random are mutually exclusive.")
    if plot_path is not None:
        validate_plot_path(plot_path)
    validate_distinct_paths([weights_path], [save_path, plot_path, table_path])
    widths = inputs.parse_widths(widths_text or "")
    validate_weight_count(capacity.Architecture(widths, shared))
    probability = capacity.failure_probability(widths, drawn_from)
    table = capacity.build_growth_table(widths, shared, max_depth)
    weights = None
    if weights_path is not None:
        (source,) = build_sources([weights_path], [encoding], decimal)
        weights = inputs.read_weights(source)
    elif seed is not None:
        weights = capacity.draw_weights(widths, drawn_from, seed, shared)
    certificate = capacity.certify_capacity(widths, weights, shared=shared, output=output_index)
    report.write_files(certificate, table, save_path, plot_path, table_path)
    if as_json:
        report.print_json_report(certificate, table, drawn_from, probability)
    else:
        report.print_certificate(certificate, is_witness=weights is None)
        report.print_failure_probability(certificate, drawn_from, probability)
        report.print_growth_table(table)
