"""Data frame detection, and conversion to pandas without pyarrow."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from provenn._core.dataframes import convert_to_pandas, is_dataframe
from tests.support.cli import start_python, wait_for_exit

COLUMNS = {"x": [1, 2], "y": [0.5, 1.5]}


class MinimalFrame:
    def __init__(self, data):
        self._data, self.columns = data, list(data)

    def __getitem__(self, name):
        return self._data[name]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, MinimalFrame])
def test_frames_are_detected_and_converted(frame_class):
    frame = frame_class(COLUMNS)
    assert is_dataframe(frame)
    pd.testing.assert_frame_equal(convert_to_pandas(frame), pd.DataFrame(COLUMNS))


@pytest.mark.parametrize("value", [None, COLUMNS, [[1]], np.eye(2), pd.Series([1]), pl.Series([1])])
def test_other_containers_are_not_dataframes(value):
    assert not is_dataframe(value)


def test_pandas_frame_is_not_copied():
    frame = pd.DataFrame(COLUMNS)
    assert convert_to_pandas(frame) is frame


def test_nullable_polars_integers_stay_exact():
    column = convert_to_pandas(pl.DataFrame({"x": [2**53 + 1, None]}))["x"]
    assert int(column[0]) == 2**53 + 1 and column.isna().tolist() == [False, True]


def test_polars_categories_lists_and_time_zones_are_preserved():
    timestamp = datetime(2020, 1, 1, 12, tzinfo=UTC)
    columns = {
        "enum": pl.Series(["b"], dtype=pl.Enum(["c", "b", "a"])),
        "category": pl.Series(["b"], dtype=pl.Categorical),
        "list": [[1, 2]],
        "time": pl.Series([timestamp]).dt.convert_time_zone("Asia/Tokyo"),
    }
    frame = convert_to_pandas(pl.DataFrame(columns))
    assert frame.iloc[0].tolist() == ["b", "b", [1, 2], timestamp]
    assert frame["enum"].cat.categories.tolist() == ["c", "b", "a"]
    assert frame["category"].dtype == "category"


def test_module_does_not_import_pandas():
    script = "import sys, provenn._core.dataframes; print('pandas' in sys.modules)"
    assert wait_for_exit(start_python("-c", script)).stdout.strip() == "False"
