"""The default features of the commands: an ambiguous column is rejected by name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from provenn._core.column_types import has_quantities, is_temporal
from provenn._core.columns import select_default_features
from provenn._core.labels import validate_class_labels
from provenn.errors import InputError
from tests.support.cli import run_command

GENERATOR = np.random.default_rng(0)


def create_frame(name, cells):
    return pd.DataFrame({name: cells, "size": np.linspace(0, 1, len(cells))})


def run_classifier(command, *options):
    return run_command(f"{command} train.csv queries.csv --label y -k 1", *options)


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "ID",
        "row_id",
        "customerID",
        "PassengerId",
        "userid",
        "index",
        "key",
        "zip",
        "Zip Code",
        "Order No.",
        *[
            "policyid",
            "PATID",
            "jobid",
            "patient",
            "MRN",
            "SEQN",
            "barcode",
            "encounter_nbr",
            "id1",
            "id_of_owner",
            "year_id",
        ],
    ],
)
@pytest.mark.parametrize("cells", [[7, 3, 3], [7.0, None, 3.0], ["7", "3", "3"]])
def test_identifier_name_is_rejected(name, cells):
    with pytest.raises(InputError, match=f"'{name}'.*--features"):
        select_default_features(create_frame(name, cells))
    assert select_default_features(create_frame(name, cells), exclude=[name]) == ["size"]


@pytest.mark.parametrize(
    "cells",
    [
        np.arange(1, 21),
        GENERATOR.permutation(50) + 1000,
        GENERATOR.permutation(500)[:150],
        [*range(200), 5, 6],
        [*range(30), None, *range(31, 40)],
        pd.array([*range(30), None], dtype="Int64"),
        np.arange(30.0),
        list(map(str, range(30))),
        [20240630, 20240701, 20231224],
        [20240630, None, 20240701, 0, 20231224],
        ["20240630", "20240701", "20231224"],
        [202406301405, 202407010900, 202312242359],
        ["01234", "98765"],
        ["45000", "09500", "82000"],
        ["1", "2", "07", "10"],
        ["none"] * 6 + ["1.5", "2.5", "4"],
        ["USD 1.50", "USD 2.50"],
        ["1700000000000000001", "1700000000000000002"],
        ["2024-01-13", "2024-01-14"],
        ["13.01.2024", "14.01.2024"],
        ["9:30", "10:15"],
        pd.date_range("2024-01-01", periods=3),
        pd.to_timedelta([1, 2], unit="h"),
    ],
)
def test_ambiguous_cells_are_rejected(cells):
    with pytest.raises(InputError, match=r"'value'.*--features"):
        select_default_features(create_frame("value", cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [0, 1, 8, 9]),
        ("load", np.arange(14)),
        ("area", np.arange(30.0)),
        ("year", np.arange(1980, 2025)),
        ("income", GENERATOR.integers(0, 100_000, 1000)),
        ("score", GENERATOR.integers(0, 100, 100)),
        ("ID", [1.5, 2.25]),
        ("has_id", [True, False]),
        ("revenue", [20240630, 20245000, 19999999]),
        ("days_since_date", [7, 3, 3]),
        *(
            (name, [7, 3, 3])
            for name in ["valid", "humid", "grid", "uricacid", "zip_distance", "id_length", "age_at_id"]
        ),
        *(
            (name, np.arange(1960, 2020))
            for name in ["year_built", "age_years", "day_of_year", "depth_m", "temperature", "t"]
        ),
        *((name, [7, 3, 3]) for name in ["acid", "paid", "width", "body_mass_index", "atomic_number"]),
    ],
)
def test_measurements_are_features(name, cells):
    assert select_default_features(create_frame(name, cells)) == [name, "size"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", ["a1", "a2"]),
        ("zip", ["01234", "9876"]),
        ("postal_code", ["01234", "98765"]),
        ("policyid", ["01234", "98765"]),
        ("address", ["12 Main St", "450 Oak Avenue"]),
        ("address", ["12 main st", "14 main st", "9 main st"]),
        ("address", ["12 Broadway", "7 Kingsway"]),
        ("address", ["221B Baker Street", "1 Infinite Loop", "10 Downing Street"]),
        ("city", ["Ulm", "Rome"]),
    ],
)
def test_text_and_codes_are_omitted(name, cells):
    assert select_default_features(create_frame(name, cells)) == ["size"]


@pytest.mark.parametrize("command", [["knn"], ["certify"], ["robustness", "--epsilon", "0.001"]])
def test_commands_reject_identifier_column(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{index + 1},{index / 20},{'low' if index < 10 else 'high'}\n" for index in range(20))
    Path("train.csv").write_text("id,x,y\n" + rows)
    Path("queries.csv").write_text("id,x\n21,0.01\n")
    result = run_classifier(*command)
    assert result.returncode == 2 and "'id'" in result.stderr and "--features" in result.stderr
    result = run_classifier(*command, "--features", "x")
    assert result.returncode == 0 and "low" in result.stdout and "high" not in result.stdout


def test_single_zero_padded_cell_does_not_drop_column(tmp_path, monkeypatch):
    """The command must either parse `07` as 7 or reject the column."""
    monkeypatch.chdir(tmp_path)
    hours = ["1", "2", "3", "4", "5", "6", "07", "8", "9", "10", "20", "21", "22", "23"]
    rows = "".join(
        f"{hour},{load},{'day' if int(hour) < 20 else 'night'}\n" for load, hour in enumerate(hours)
    )
    Path("train.csv").write_text("hour,load,y\n" + rows)
    Path("queries.csv").write_text("hour,load\n22,5\n")
    result = run_classifier("knn")
    assert "'hour'" in result.stderr if result.returncode == 2 else "night" in result.stdout


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("date", [20240630, 20240630]),
        ("birthdate", [45473, 45474]),
        ("contract_nbr", [481516, 234200, 481516, 108108]),
        ("No", [1.0, 2.0, None, 4.0]),
    ],
)
def test_name_and_values_together_reject_column(name, cells):
    with pytest.raises(InputError, match=f"'{name}'.*--features"):
        select_default_features(create_frame(name, cells))
    assert select_default_features(create_frame("value", cells)) == ["value", "size"]


@pytest.mark.parametrize(
    "template",
    [
        *[
            "PLN {:.2f}",
            "RM{:.2f}",
            "Fr. {:.2f}",
            "R {:.2f}",
            "R{:.2f}",
            "S/ {:.2f}",
            "zł {:.2f}",
            "HK${:.0f}",
        ],
        *[
            "Rp {:.0f}",
            "RM{:.0f}",
            "Ksh {:.0f},000",
            "FCFA {:.0f}",
            "Fr. {:.0f}.-",
            "{:.2f} Kč",
            "{:.0f} Dollars",
        ],
    ],
)
def test_prices_are_quantities(template):
    column = pd.Series(map(template.format, np.random.default_rng(0).uniform(10, 900, 60)), name="value")
    assert has_quantities(column)
    with pytest.raises(InputError, match="not classes"):
        validate_class_labels(column, "the table")


@pytest.mark.parametrize(
    "cells",
    [
        ["E11.9", "I10", "J45.20"],
        ["v1.2", "v1.10", "v2.0"],
        ["AB1234", "AB9876", "AB4000"],
        ["Lot 1", "Lot 2", "Lot 3", "Lot 1"],
        [f"ID{number}" for number in range(5000)],
        [f"k{number}" for number in range(0, 900, 7)],
    ],
)
def test_codes_are_neither_quantities_nor_dates(cells):
    assert not has_quantities(pd.Series(cells)) and not is_temporal(pd.Series(cells))


@pytest.mark.parametrize(
    "date_format",
    [
        *["%Y_%m_%d", "%Y %m %d", "%d_%m_%Y", "%d_%b_%Y", "%Y%b%d", "%d-%m-%Y %H.%M", "%d/%m/%Y - %H:%M"],
        *["%d/%b/%Y:%H:%M:%S +0000", "[%d/%b/%Y:%H:%M:%S +0000]", "%Y:%m:%d %H:%M:%S", "%Y-%m-%d_%H-%M-%S"],
        *["%Y%m%d_%H%M%S", "%Y%m%d %H:%M", "%b %d %H:%M:%S", "%H:%M %d/%m/%Y", "%Y-%m-%d %H:%M Europe/Paris"],
    ],
)
def test_date_formats_are_temporal(date_format):
    assert is_temporal(pd.Series(pd.date_range("2023-12-01", periods=60, freq="77h").strftime(date_format)))
