"""Nearest-neighbor tasks on public dirty tables, which are read from ../shared next to the checkout."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import provenn

TABLE_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"

BREWERY_FD = "brewery_id -> brewery-name, city, state"
FLIGHT_FD = "flight -> sched_dep_time, act_dep_time, sched_arr_time, act_arr_time"
HOSPITAL_FDS = [
    "ProviderNumber -> HospitalName, Address1, City, State, ZipCode, CountyName, PhoneNumber, "
    "HospitalType, HospitalOwner, EmergencyService",
    "MeasureCode -> MeasureName, Condition",
    "ZipCode -> City, State",
    "City -> CountyName",
    "State, MeasureCode -> StateAverage",
]


@dataclass(frozen=True)
class Task:
    train: pd.DataFrame
    clean_train: pd.DataFrame  # the same rows, cleaned
    queries: pd.DataFrame
    features: list[str]
    options: dict[str, Any] = field(default_factory=dict)

    def run_certify(self, train: pd.DataFrame | None = None, **options: Any) -> provenn.Certificate:
        """Certify `train` with the scale of the dirty table. The reference figures use ties="row"."""
        scale = self.train[self.features].std(ddof=0)
        settings = {"k": 3, "scale": scale, "ties": "row", "jobs": 1} | self.options | options
        return provenn.certify(
            self.train if train is None else train, self.queries, "y", self.features, **settings
        )

    def find_dirty_groups(self) -> list[pd.Index | list[int]]:
        """Return the row groups to clean: single rows with a missing feature, or violating blocks."""
        if not self.options:
            return [[row] for row in self.train.index[self.train[self.features].isna().any(axis=1)]]
        left, right = self.options["fds"][0].split(" -> ")
        blocks = self.train.groupby(left)[right.split(", ")]
        return [block.index for _, block in blocks if len(block.drop_duplicates()) > 1]

    def clean_rows(self, rows: ArrayLike) -> pd.DataFrame:
        """Return `train` with `rows` taken from `clean_train`, or dropped if incomplete there."""
        corrected_rows = self.clean_train.loc[rows].dropna(subset=self.features)
        return pd.concat([self.train.drop(index=rows), corrected_rows]).sort_index()


def _read_tables(name: str) -> list[pd.DataFrame]:
    return [
        pd.read_csv(TABLE_DIRECTORY / f"{name}_{kind}.csv", dtype=str, keep_default_na=False)
        for kind in ("dirty", "clean")
    ]


def _parse_numbers(column: pd.Series, unit: str = "%?$") -> pd.Series:
    return column.str.extract(rf"^([\d.]+){unit}")[0].astype(float)


def _split_task(
    dirty_table: pd.DataFrame,
    clean_table: pd.DataFrame,
    is_held_out: ArrayLike,
    features: list[str],
    required_columns: list[str],
    **options: Any,
) -> Task:
    train = dirty_table[~is_held_out].dropna(subset=required_columns)
    queries = clean_table[is_held_out][features].dropna()
    return Task(
        train,
        clean_table.loc[train.index],
        queries.drop_duplicates() if options else queries,
        features,
        options,
    )


def load_beers(missing_ibu: bool = False) -> Task:
    dirty_table, clean_table = (
        table.assign(
            abv=_parse_numbers(table["abv"]),
            ibu=_parse_numbers(table["ibu"]),
            y=table["style"].str.contains("IPA"),
        )
        for table in _read_tables("beers")
    )
    is_held_out, features = dirty_table.index % 5 == 0, ["abv", "ibu"]
    if missing_ibu:
        return _split_task(dirty_table, clean_table, is_held_out, features, ["abv"])
    return _split_task(dirty_table, clean_table, is_held_out, features, features, fds=[BREWERY_FD])


def _parse_minutes(column: pd.Series) -> pd.Series:
    parts = column.str.extract(r"(\d{1,2}):(\d\d) ?([ap])")
    return parts[0].astype(float) % 12 * 60 + parts[1].astype(float) + 720 * (parts[2] == "p")


def load_flights(label: str = "late") -> Task:
    tables = _read_tables("flights")
    for table in tables:
        table["departs"], table["arrives"] = (
            _parse_minutes(table["sched_dep_time"]),
            _parse_minutes(table["sched_arr_time"]),
        )
        delay = _parse_minutes(table["act_arr_time"]) - table["arrives"]
        table["y"] = table["flight"].str[:2] if label == "carrier" else (delay > 0).where(delay.notna())
    dirty_table, clean_table = tables
    is_held_out, features = (
        dirty_table["flight"].isin(dirty_table["flight"].unique()[::3]),
        ["departs", "arrives"],
    )
    return _split_task(dirty_table, clean_table, is_held_out, features, [*features, "y"], fds=[FLIGHT_FD])


def load_hospital(fds: list[str]) -> Task:
    dirty_table, clean_table = (
        table.assign(
            score=_parse_numbers(table["Score"], "%"),
            sample=np.log1p(_parse_numbers(table["Sample"], " ")),
            y=table["Condition"] == "surgical infection prevention",
        )
        for table in _read_tables("hospital")
    )
    return _split_task(
        dirty_table,
        clean_table,
        dirty_table.index % 7 == 0,
        ["score", "sample"],
        ["score", "sample"],
        fds=fds,
    )


def load_penguins() -> Task:
    table = pd.read_csv(TABLE_DIRECTORY / "penguins.csv").rename(columns={"species": "y"})
    features = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
    return _split_task(table, table, table.index % 5 == 0, features, [])
