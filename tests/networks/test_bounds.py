"""`provenn.output_bounds`: precision, the plot and argument validation."""

import numpy as np
import pytest

import provenn
from provenn import Box, Interval
from provenn.errors import InputError
from tests.support.onnx_graphs import (
    SUM_MODEL,
    build_dense_model,
)


def test_deeppoly_bounds_are_tighter_than_intervals_and_plotted(tmp_path):
    model = build_dense_model(
        [([[1, 1], [1, -1]], [0, 0]), ([[1, 1], [1, -1]], [0, 0]), ([[1, 0], [1, 1]], [1, 0])]
    )
    bounds = provenn.output_bounds(model, Box([Interval(-1, 1)] * 2), arithmetic="real")
    assert bounds.upper == pytest.approx([5.5, 2]) and bounds.lower == pytest.approx([1, 0], abs=1e-9)
    assert bounds.layers[-1].interval_upper == pytest.approx([7, 2])
    figure = bounds.plot(tmp_path / "bounds.png")
    assert (tmp_path / "bounds.png").read_bytes().startswith(b"\x89PNG")
    assert [len(line.get_ydata()) for line in figure.axes[1].lines] == [4, 4]
    for arguments, message in [
        ((1, 0), "empty"),
        ((np.nan, 1), "NaN"),
        (([0] * 3, 1), "has 2 inputs"),
        ((0,), "must be None exactly if"),
    ]:
        with pytest.raises(InputError, match=message):
            provenn.output_bounds(model, *arguments)


MASKED_BOUNDS = np.ma.array([0.0, 0.5], mask=[False, True])


@pytest.mark.parametrize(
    "bound", [MASKED_BOUNDS, [MASKED_BOUNDS], [[MASKED_BOUNDS]], list(MASKED_BOUNDS), np.ma.masked]
)
def test_masked_bounds_are_rejected(bound):
    for lower, upper in ((bound, 1), (-1, bound)):
        with pytest.raises(InputError, match="masked entries"):
            provenn.output_bounds(SUM_MODEL, lower, upper)


def test_masked_array_without_masked_entries_is_accepted():
    assert provenn.output_bounds(SUM_MODEL, np.ma.array([0.0, 0.5]), 1).lower == pytest.approx(
        [0.5], abs=1e-5
    )
