"""The weight counts of deep models and of equivalent shallow models, by depth."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from provenn import limits
from provenn._core.plotting import create_figure
from provenn.capacity.models import Architecture
from provenn.capacity.sizes import validate_size
from provenn.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_DEPTH = 7  # 64 inputs


class GrowthRow(NamedTuple):
    """One row of `build_growth_table`. The fields are also the columns of `provenn capacity --out`.

    Attributes
    ----------
    depth : int
        The number of Conv levels.
    widths : tuple of int
        The widths of the deep model, from output to input.
    inputs : int
        The number of input vectors.
    deep_weights : int
        The weight count of the deep model.
    shallow_width : int
        A lower bound on the width of an equivalent shallow model, for almost all deep weights.
    shallow_weights : int
        The weight count of the shallow model of that width.

    Examples
    --------
    >>> from provenn.capacity import build_growth_table
    >>> build_growth_table([1, 2, 2])[1].shallow_width
    4
    """

    depth: int
    widths: tuple[int, ...]
    inputs: int
    deep_weights: int
    shallow_width: int
    shallow_weights: int


def build_growth_table(
    widths: Sequence[int], shared: bool = False, max_depth: int | None = None
) -> list[GrowthRow]:
    """Compare deep and shallow weight counts for each depth from 2 to `max_depth`.

    Other depths are derived from `widths` by removing or repeating the level next to the output.

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.
    max_depth : int, optional
        The last depth. The default is the larger of 7 and the depth of `widths`.

    Returns
    -------
    list of GrowthRow
        One row per depth.

    Raises
    ------
    InputError
        If `max_depth` is below 2, or implies more than `limits.MAX_CIRCUIT_INPUTS` inputs.

    Examples
    --------
    >>> from provenn.capacity import build_growth_table
    >>> [(row.deep_weights, row.shallow_weights) for row in build_growth_table([1, 2, 2], max_depth=4)]
    [(10, 10), (26, 36), (58, 272)]
    """
    output_count, *lower_widths = Architecture(widths).widths
    if max_depth is None:
        max_depth = max(len(lower_widths), _DEFAULT_DEPTH)
    if max_depth < 2:
        raise InputError(f"max_depth must be at least 2, not {max_depth}.")
    validate_size(max_depth, limits.MAX_CIRCUIT_INPUTS.bit_length(), "max_depth is {}")
    padded_widths = [lower_widths[0]] * max_depth + lower_widths
    return [
        _build_row(Architecture([output_count, *padded_widths[-depth:]], shared))
        for depth in range(2, max_depth + 1)
    ]


def _build_row(architecture: Architecture) -> GrowthRow:
    return GrowthRow(
        depth=len(architecture.widths) - 1,
        widths=architecture.widths,
        inputs=architecture.input_count,
        deep_weights=architecture.weight_count,
        shallow_width=architecture.bound,
        shallow_weights=architecture.count_shallow_weights(architecture.bound),
    )


def plot_growth(table: Sequence[GrowthRow]) -> Figure:
    """Plot the deep and shallow weight counts of `table` on a logarithmic axis.

    Parameters
    ----------
    table : sequence of GrowthRow
        The result of `build_growth_table`.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure, which is not registered with pyplot.

    Raises
    ------
    MissingExtraError
        If matplotlib is not installed.

    Examples
    --------
    >>> from provenn.capacity import build_growth_table, plot_growth
    >>> plot_growth(build_growth_table([1, 2, 2])).axes[0].get_ylabel()
    'weights'
    """
    figure = create_figure((6.4, 4))
    axes = figure.subplots()
    depths = [row.depth for row in table]
    # The logarithms are computed here, because the counts can exceed the range of float64.
    axes.plot(depths, [math.log10(row.shallow_weights) for row in table], "o-", label="shallow, at least")
    axes.plot(depths, [math.log10(row.deep_weights) for row in table], "s-", label="deep")
    axes.set_xticks(depths, [f"{row.depth}\n({row.inputs})" for row in table])
    axes.locator_params("y", integer=True)
    axes.yaxis.set_major_formatter("$10^{{{x:g}}}$")
    axes.set(xlabel="depth (inputs)", ylabel="weights", title="Weights needed to compute the same function")
    axes.legend()
    return figure
