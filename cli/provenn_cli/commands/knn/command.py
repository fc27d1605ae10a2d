"""provenn knn: the nearest training rows of each query, or a prediction from them."""

import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from provenn_cli.commands.knn.request import Request
from provenn_cli.options import (
    Decimals,
    Encodings,
    Features,
    Jobs,
    Out,
    build_sources,
    split_names,
    validate_writable_path,
)
from provenn_cli.terminal import print_diagnostic


class Weighting(StrEnum):
    UNIFORM = "uniform"
    DISTANCE = "distance"


def run_command(
    train: Annotated[str, typer.Argument(metavar="TRAIN", help="The table to search.")],
    queries: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERIES",
            show_default=False,
            help="The query table. By default each training row is a query, and excludes itself.",
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("-k", "--k", min=1, metavar="N", help="Number of neighbors per query.  [default: 5]"),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(min=0, metavar="R", help="Use all rows within distance R, instead of -k.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Predict this column. Repeat it for several.")
    ] = None,
    regress: Annotated[
        bool, typer.Option("--regress", help="Predict the mean, not the majority class.")
    ] = False,
    weights: Annotated[
        Weighting,
        typer.Option(case_sensitive=False, help="'distance' weights each neighbor by 1 / distance."),
    ] = Weighting.UNIFORM,
    proba: Annotated[bool, typer.Option("--proba", help="Add the probability of each class.")] = False,
    exact_labels: Annotated[
        bool,
        typer.Option(
            "--exact-labels",
            help="Treat each distinct label as a class, even quantities or spelling variants.",
        ),
    ] = False,
    outlier_label: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Label of a query with no row within --radius, or most_frequent."),
    ] = None,
    features: Features = None,
    metric: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="euclidean, manhattan, chebyshev, minkowski, cosine, haversine, or any of scikit-learn's.",
        ),
    ] = "minkowski",
    p: Annotated[
        float | None,
        typer.Option("-p", "--p", metavar="P", help="The order of the Minkowski metric.  [default: 2]"),
    ] = None,
    metric_params: Annotated[
        str | None, typer.Option(metavar="JSON", help='As in scikit-learn, such as {"w": [1, 4]}.')
    ] = None,
    degrees: Annotated[
        bool,
        typer.Option(
            "--degrees",
            help="For haversine: latitude and longitude are in degrees. Distances stay in radians.",
        ),
    ] = False,
    boxsize: Annotated[
        str | None, typer.Option(metavar="L,L", help="Periodic box lengths; 0 makes an axis non-periodic.")
    ] = None,
    max_distance: Annotated[
        float | None,
        typer.Option(min=0, metavar="D", help="List only the neighbors at a distance below D."),
    ] = None,
    leaf_size: Annotated[
        int, typer.Option(min=1, metavar="N", help="Leaf size of the tree. It does not affect the result.")
    ] = 30,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="IMAGE",
            callback=validate_writable_path,
            help="Plot the decision regions of two features (.png, .svg or .pdf).",
        ),
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    encoding: Encodings = None,
    decimal: Decimals = None,
) -> None:
    """List each query's nearest training rows, or with --label predict from them.

    Rows are numbered from 0, not counting the header. Distance ties go to the lower row index.
    """
    request = Request(
        train=train,
        queries=queries,
        k=k,
        radius=radius,
        labels=label or [],
        regress=regress,
        weights=weights.value,
        proba=proba,
        exact_labels=exact_labels,
        outlier_label=outlier_label,
        features=split_names(features),
        metric=metric.strip().lower(),
        p=p,
        metric_params=metric_params,
        degrees=degrees,
        boxsize=boxsize,
        max_distance=max_distance,
        leaf_size=leaf_size,
        plot=plot,
        out=out,
        jobs=jobs,
        sources=build_sources([train, queries], encoding, decimal),
    )
    _execute_request(request)


def _execute_request(request: Request) -> None:
    """Compute the result and write the output files, then print the diagnostics and the result."""
    from provenn_cli.commands.knn import report, search
    from provenn_cli.commands.knn.inputs import read_inputs
    from provenn_cli.tables import emit_table, write_table

    inputs = read_inputs(request)
    diagnostics = [report.format_default_features(inputs)] if request.features is None else []
    try:
        with warnings.catch_warnings(record=True) as caught_warnings:
            search.validate_result_size(request, inputs)
            if request.labels:
                predictions = search.predict_targets(request, inputs)
                table = report.build_prediction_table(predictions)
                diagnostics += report.format_scores(predictions, inputs, request.regress)
                if request.plot is not None:
                    [prediction] = predictions.values()
                    report.write_plot(prediction, inputs.features, request.plot)
            else:
                table = report.build_neighbor_table(
                    search.find_neighbors(request, inputs), request.max_distance
                )
        diagnostics += dict.fromkeys(str(warning.message) for warning in caught_warnings)
        if request.out is not None:
            write_table(table, request.out)
    finally:  # the list of features also explains an error
        for message in diagnostics:
            print_diagnostic(message)
    if request.out is None:
        emit_table(table, None)
