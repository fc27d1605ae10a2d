"""Plots the width of the bounds in each layer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import FloatArray
from provenn._core.plotting import create_figure, save_figure
from provenn.networks.formats.sources import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type BoundsByLayer = Sequence[tuple[FloatArray, FloatArray]]

_INTERVAL_COLOR, _DEEPPOLY_COLOR = "#e69f00", "#0072b2"
_MAX_PLOTTED_NEURONS = 100  # per layer
_MAX_LABEL_LENGTH = 24


def plot_layers(
    names: Sequence[str], interval_bounds: BoundsByLayer, deeppoly_bounds: BoundsByLayer, path: Source | None
) -> Figure:
    """Plot each neuron's range above each layer's mean width, and save the figure unless `path` is None."""
    figure = create_figure((10, 6.5))
    range_axes, width_axes = figure.subplots(2, 1, sharex=True, height_ratios=(3, 2))
    _draw_bounds(range_axes, width_axes, interval_bounds, "intervals", _INTERVAL_COLOR)
    _draw_bounds(range_axes, width_axes, deeppoly_bounds, "DeepPoly", _DEEPPOLY_COLOR)
    range_axes.set(title="Bounds by layer", ylabel="range of each neuron")
    range_axes.set_yscale("symlog", linthresh=1)
    width_axes.set(ylabel="mean width")
    if any(np.any((upper > lower) & np.isfinite(upper)) for lower, upper in deeppoly_bounds):
        width_axes.set_yscale("log")
    labels = [name[-_MAX_LABEL_LENGTH:] for name in names]
    width_axes.set_xticks(range(len(names)), labels, rotation=30, ha="right", parse_math=False)
    width_axes.legend()
    save_figure(figure, path)
    return figure


def _draw_bounds(range_axes: Axes, width_axes: Axes, bounds: BoundsByLayer, label: str, color: str) -> None:
    for layer_index, (lower, upper) in enumerate(bounds):
        neurons = np.unique(np.linspace(0, len(lower) - 1, _MAX_PLOTTED_NEURONS).astype(int))
        x = layer_index + 0.8 * ((np.arange(len(neurons)) + 0.5) / len(neurons) - 0.5)
        line_width = min(4, 300 / len(bounds) / len(neurons))
        range_axes.vlines(x, lower[neurons], upper[neurons], color=color, linewidth=line_width)
    width_axes.plot([np.mean(upper - lower) for lower, upper in bounds], "o-", color=color, label=label)
