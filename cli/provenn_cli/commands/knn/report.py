"""Builds the result table, the diagnostics and the plot of `provenn knn`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import provenn
from provenn._core.arrays import AnyArray
from provenn._core.columns import format_names
from provenn._core.plotting import create_figure, save_figure
from provenn_cli.commands.knn.inputs import Inputs
from provenn_cli.commands.knn.search import Neighbors, Prediction


def build_neighbor_table(neighbors: Neighbors, max_distance: float | None) -> pd.DataFrame:
    """Return one row for each neighbor whose distance is below `max_distance`."""
    offsets, rows, distances = neighbors
    queries = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    ranks = np.arange(1, len(rows) + 1) - offsets[queries]
    table = pd.DataFrame({"query": queries, "rank": ranks, "row": rows, "distance": distances}, copy=False)
    return table if max_distance is None else table[distances < max_distance]


def build_prediction_table(predictions: Mapping[str, Prediction]) -> pd.DataFrame:
    """Return one row for each query, with its index, its predictions and their class probabilities."""
    columns: dict[str, AnyArray] = {}
    for name, prediction in predictions.items():
        columns[name] = prediction.values
        columns |= {f"P({name}={label})": values for label, values in prediction.probabilities.items()}
    index_name = "query"
    while index_name in columns:
        index_name += " row"
    table = pd.DataFrame(columns, copy=False)
    table.insert(0, index_name, np.arange(len(table)))
    return table


def format_default_features(inputs: Inputs) -> str:
    message = f"Features: {format_names(inputs.features, str)}."
    if inputs.omitted_columns:
        message += f" Omitted non-numeric columns: {format_names(inputs.omitted_columns, str)}."
    return message


def format_scores(
    predictions: Mapping[str, Prediction], inputs: Inputs, is_regression: bool
) -> Iterator[str]:
    """Yield the accuracy or the mean absolute error for each label column that the queries have."""
    for name, query_target in inputs.query_targets.items():
        values = predictions[name].values
        mask = (query_target.notna() & pd.notna(values)).to_numpy()
        predicted, expected = values[mask], query_target.to_numpy()[mask]
        if not is_regression and mask.any():
            correct_count = np.count_nonzero(predicted == expected)
            yield f"{name}: {correct_count:,} of {len(expected):,} known labels predicted correctly."
        elif mask.any() and query_target.dtype.kind in "iuf":
            yield f"{name}: mean absolute error {np.abs(predicted - expected).mean():.6g}."


def write_plot(prediction: Prediction, features: list[str], path: Path) -> None:
    """Plot the decision regions of the model of `prediction`, and save the figure to `path`."""
    assert prediction.model is not None
    figure = create_figure()
    axes = provenn.plot_decision_regions(prediction.model, figure.subplots())
    axes.set(xlabel=features[0], ylabel=features[1])
    save_figure(figure, path)
