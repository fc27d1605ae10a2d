"""The geometry of the page's two charts, which `templates/charts.html.jinja` draws as inline SVG."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from provenn._core.arrays import FloatArray, IntArray

STATUS_COLORS = {"certain": "#2a7ab0", "uncertain": "#e2711d", "unknown": "#8b93a1"}
MAX_CHART_POINTS = 3000
_MAX_TICK_INTERVALS = 6
_MAX_TITLE_LENGTH = 50


class ChartLayout(NamedTuple):
    """The size of a chart and the edges of its plot area, in SVG units."""

    width: int = 480
    height: int = 320
    left: int = 64
    right: int = 466
    top: int = 14
    bottom: int = 276


LAYOUT = ChartLayout()


class Axis:
    """A linear map from the padded range of `values` to the SVG coordinates `start` to `end`."""

    def __init__(self, title: object, values: ArrayLike, start: float, end: float) -> None:
        low, high = float(np.asarray(values).min()), float(np.asarray(values).max())
        padding = (high - low) * 0.04 or max(1.0, abs(low) * 0.04)
        self.title = str(title)[:_MAX_TITLE_LENGTH]
        self._value_range, self._coordinate_range = (low - padding, high + padding), (start, end)

    def project_value(self, value: float) -> float:
        return round(float(np.interp(value, self._value_range, self._coordinate_range)), 1)

    def compute_ticks(self) -> list[tuple[float, str]]:
        """Return the coordinate and the text of each tick."""
        low, high = self._value_range
        unit = 10.0 ** math.floor(math.log10((high - low) / _MAX_TICK_INTERVALS))
        steps = (unit * factor for factor in (1, 2, 5, 10, 20))
        step = next(step for step in steps if (high - low) / step <= _MAX_TICK_INTERVALS)
        values = (step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1))
        return [(self.project_value(value), f"{value:g}") for value in values]


class QueryChart(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    points_by_status: dict[str, list[tuple[float, float]]]
    stride: int  # every stride-th query is drawn


class ProgressChart(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    corners: list[tuple[float, float]]  # of a step function


def build_query_chart(points: pd.DataFrame, statuses: pd.Series) -> QueryChart | None:
    """Plot the first two columns of `points`. The query index replaces an absent column."""
    query_indices = pd.Series(np.arange(len(points)), name="query")
    columns = [column for _, column in points.reset_index(drop=True).items()]
    x_column, y_column = [*columns, query_indices, query_indices][:2]
    if not len(rows := np.flatnonzero(x_column.notna() & y_column.notna())):
        return None
    stride = math.ceil(len(rows) / MAX_CHART_POINTS)
    x_values, y_values, point_statuses = (
        column.to_numpy()[rows[::stride]] for column in (x_column, y_column, statuses)
    )
    x_axis, y_axis = _create_axes(x_column.name, x_values, y_column.name, y_values)
    points_by_status = {
        status: _project_points(x_axis, x_values[mask], y_axis, y_values[mask])
        for status in STATUS_COLORS
        if (mask := point_statuses == status).any()
    }
    return QueryChart(x_axis, y_axis, points_by_status, stride)


def build_progress_chart(
    step_sizes: IntArray, step_gains: FloatArray, certain_count: int, query_count: int
) -> ProgressChart | None:
    """Plot the expected number of certain predictions against the number of cleaned rows."""
    if not len(step_sizes):
        return None
    x_values, y_values = np.cumsum([0.0, *step_sizes]), np.cumsum([certain_count, *step_gains])
    x_axis, y_axis = _create_axes(
        "rows cleaned, in order", x_values, "certain predictions", [certain_count, query_count]
    )
    corners = dict.fromkeys(_project_points(x_axis, x_values, y_axis, y_values))
    return ProgressChart(x_axis, y_axis, list(corners))


def _create_axes(
    x_title: object, x_values: ArrayLike, y_title: object, y_values: ArrayLike
) -> tuple[Axis, Axis]:
    x_axis = Axis(x_title, x_values, LAYOUT.left, LAYOUT.right)
    return x_axis, Axis(y_title, y_values, LAYOUT.bottom, LAYOUT.top)


def _project_points(
    x_axis: Axis, x_values: FloatArray, y_axis: Axis, y_values: FloatArray
) -> list[tuple[float, float]]:
    return list(zip(map(x_axis.project_value, x_values), map(y_axis.project_value, y_values), strict=True))
