"""The state of a `Certificate`, and its conversion to and from builtins, NumPy and pandas objects.

The keys are the stored format, including the field names of `Cells`, `Labels`, `Scenario` and the other
records that are converted to dicts. A change to any of them needs a new FORMAT_VERSION and a migration.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from provenn._core.arrays import FloatArray
from provenn.dirty.model.cells import Cells, Labels
from provenn.dirty.model.conflicts import Conflicts
from provenn.dirty.model.dependencies import Dependency
from provenn.dirty.model.problem import Budget, Problem, Scenario
from provenn.dirty.scheduler import QueryResults, SolverOptions
from provenn.dirty.table.cell_parser import CellParser
from provenn.dirty.table.dirty_table import DirtyTable
from provenn.dirty.table.domains import CellDomains
from provenn.dirty.table.features import Column
from provenn.dirty.table.timestamps import TimeAxis

FORMAT_VERSION = 2

type StoredData = dict[str, Any]  # as pickle returns it


@dataclass(frozen=True, eq=False)
class CertificateState:
    table: DirtyTable
    problem: Problem
    budget: Budget
    options: SolverOptions
    query_index: pd.Index
    points: FloatArray
    results: QueryResults


def serialize_state(state: CertificateState) -> StoredData:
    """Return `state` as plain data, without its caches."""
    table, problem, results = state.table, state.problem, state.results
    scenarios = {index: list(map(vars, scenarios)) for index, scenarios in results.scenarios.items()}
    return {
        "frame": table.frame,
        "columns": [
            vars(column)
            | {"domains": vars(column.domains), "time_axis": column.time_axis and vars(column.time_axis)}
            for column in table.columns
        ],
        "na_values": table.parser.na_values,
        "unparsable": str(table.unparsable),
        "cells": problem.cells._asdict(),
        "labels": problem.labels._asdict(),
        "fds": list(map(tuple, problem.conflicts.fds)),
        "fd_codes": problem.conflicts.codes,
        "ignore_nulls": problem.conflicts.ignore_nulls,
        "removable": problem.removable,
        "flippable": problem.flippable,
        "neighbor_count": problem.k,
        "any_ties": problem.any_ties,
        "budget": tuple(state.budget),
        "options": vars(state.options),
        "query_index": state.query_index,
        "points": state.points,
        "results": vars(results) | {"scenarios": scenarios},
    }


def deserialize_state(data: StoredData) -> CertificateState:
    """Rebuild the state from `data`, a result of `serialize_state`."""
    *features, label = map(_deserialize_column, data["columns"])
    cells, parser = Cells(**data["cells"]), CellParser(data["na_values"])
    table = DirtyTable(data["frame"], features, label, cells.scale, parser, data["unparsable"])
    names, fds = tuple(column.name for column in table.columns), list(map(Dependency._make, data["fds"]))
    problem = Problem(
        cells,
        Labels(**data["labels"]),
        Conflicts(len(table.frame), fds, data["fd_codes"], data["ignore_nulls"], names),
        names,
        data["removable"],
        data["flippable"],
        data["neighbor_count"],
        data["any_ties"],
    )
    scenarios = {
        index: [Scenario(**fields) for fields in scenarios]
        for index, scenarios in data["results"]["scenarios"].items()
    }
    return CertificateState(
        table,
        problem,
        Budget(*data["budget"]),
        SolverOptions(**data["options"]),
        data["query_index"],
        data["points"],
        QueryResults(**data["results"] | {"scenarios": scenarios}),
    )


def _deserialize_column(fields: StoredData) -> Column:
    time_axis = fields["time_axis"] and TimeAxis(**fields["time_axis"])
    domains = CellDomains(**fields["domains"])
    return Column(fields["name"], fields["values"], domains, fields["categories"], time_axis)
