"""The options and the control flow of `provenn robustness`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from provenn_cli.commands.robustness.inputs import (
    FEATURE_VALUES_HELP,
    Metric,
    parse_feature_values,
    read_inputs,
)
from provenn_cli.commands.robustness.report import print_epsilons, print_records, print_summary, write_tables
from provenn_cli.options import (
    Decimals,
    Encodings,
    Features,
    Jobs,
    Json,
    Out,
    Scheduler,
    build_sources,
    split_names,
    validate_distinct_paths,
    validate_table_path,
    validate_writable_path,
)
from provenn_cli.terminal import show_progress


class _PhaseProgress:
    """A progress callback that advances the progress bar of the current phase."""

    def __init__(self, row_count: int) -> None:
        self._row_count = row_count
        self._advance_bar: Callable[[int], object] | None = None

    def __call__(self, completed_count: int) -> None:
        if self._advance_bar is not None:
            self._advance_bar(completed_count)

    @contextmanager
    def show_phase(self, description: str) -> Iterator[None]:
        with show_progress(self._row_count, description) as self._advance_bar:
            yield
        self._advance_bar = None


def run_command(
    model: Annotated[str, typer.Argument(help="An XGBoost, LightGBM or ONNX file, or KNN's training table.")],
    data: Annotated[str, typer.Argument(help="The rows to check.")],
    epsilon: Annotated[str, typer.Option("--epsilon", "-e", metavar="E", help=FEATURE_VALUES_HELP)],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="True labels, for certified accuracy. KNN requires it."),
    ] = None,
    features: Features = None,
    low: Annotated[
        str | None, typer.Option(metavar="L", help="Lower bound of the input domain, in the forms of E.")
    ] = None,
    high: Annotated[str | None, typer.Option(metavar="H", help="Upper bound of the input domain.")] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="T", help="Largest permitted change of a regressor's prediction.")
    ] = None,
    output_range: Annotated[
        bool, typer.Option("--range", help="Add a regressor's output range.  [default without --tolerance]")
    ] = False,
    largest: Annotated[bool, typer.Option("--largest", help="Add each row's largest epsilon.")] = False,
    counterexamples: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", callback=validate_table_path, help="Write the counterexamples to this table."
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=validate_writable_path,
            help="Plot certified accuracy (.png, .svg, .pdf).",
        ),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Number of plotted epsilons after 0.")] = 10,
    k: Annotated[int | None, typer.Option("-k", min=1, help="KNN's neighbor count.  [default: 5]")] = None,
    metric: Annotated[
        Metric | None, typer.Option(case_sensitive=False, help="KNN's distance metric.  [default: euclidean]")
    ] = None,
    exact_labels: Annotated[
        bool, typer.Option("--exact-labels", help="KNN: labels such as cat and CAT are different classes.")
    ] = False,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Timeout per row.")] = 10.0,
    out: Out = None,
    as_json: Json = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    encoding: Encodings = None,
    decimal: Decimals = None,
) -> None:
    """Check that each row's prediction is unchanged for every input within epsilon.

    Each row is robust, fragile (with a counterexample) or unknown. The exit status is
    0 if all are robust, and 1 otherwise. Pickles are never loaded.
    """
    from provenn._core.plotting import validate_plot_path
    from provenn.perturbation.api import robustness
    from provenn.perturbation.inputs import is_correct
    from provenn_cli.tables import emit_table

    if plot is not None:
        validate_plot_path(plot)
    validate_distinct_paths([model, data], [out, counterexamples, plot])
    radius = parse_feature_values(epsilon, "--epsilon")
    bounds = parse_feature_values(low or "-inf", "--low"), parse_feature_values(high or "inf", "--high")
    loaded_model, rows, labels = read_inputs(
        model,
        data,
        build_sources([model, data], encoding, decimal),
        feature_names=split_names(features),
        label=label,
        tolerance=tolerance,
        k=k,
        metric=metric,
        exact_labels=exact_labels,
    )

    progress = _PhaseProgress(len(rows))
    with progress.show_phase("Deciding"):
        result = robustness(
            loaded_model,
            rows,
            radius,
            bounds=bounds,
            timeout=timeout,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    frame = result.to_frame()
    if labels is not None and not result.is_regression:
        frame.insert(1, "correct", is_correct(frame["prediction"].to_numpy(), labels))
    if output_range or (result.is_regression and tolerance is None):
        with progress.show_phase("Output ranges"):
            frame = frame.join(result.output_range())
    if largest:
        with progress.show_phase("Largest epsilon"):
            frame = frame.join(result.largest_epsilon().rename(columns={"reason": "gap_reason"}))

    # Files are written first, because printing ends the command if the pipe is closed, as by `head`.
    numbered_frame, counterexample_frame = frame.rename_axis("row").reset_index(), result.counterexamples()
    write_tables(numbered_frame, counterexample_frame, out, counterexamples)
    if plot is not None:
        result.plot(labels if "correct" in frame else None, plot, steps)
    if as_json:
        print_records(numbered_frame, counterexample_frame)
    elif out is None:
        emit_table(numbered_frame, None)
    if isinstance(radius, list):
        print_epsilons(counterexample_frame.columns, radius)
    print_summary(frame)
    raise typer.Exit(0 if (frame["status"] == "robust").all() else 1)
