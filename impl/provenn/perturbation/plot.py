"""The plot of certified accuracy against epsilon."""

from typing import TYPE_CHECKING

import pandas as pd

from provenn._core.plotting import create_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_curve(curve: pd.DataFrame, y_label: str) -> Figure:
    """Plot `curve`, a result of `Robustness.certified_accuracy`."""
    figure = create_figure((6, 4))
    axes = figure.subplots()
    # Between two measured epsilons, only the fraction at the larger one is certified.
    axes.step(curve.index, curve["certified"], where="pre", marker="o", clip_on=False, label="certified")
    if curve["unknown"].any():
        upper_bound = curve["certified"] + curve["unknown"]
        axes.fill_between(
            curve.index, curve["certified"], upper_bound, step="pre", alpha=0.25, label="unknown"
        )
        axes.legend()
    axes.set(xlabel=curve.index.name, ylabel=y_label, ylim=(0, 1))
    axes.grid(alpha=0.3)
    return figure
