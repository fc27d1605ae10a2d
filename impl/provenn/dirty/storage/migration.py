"""Loads version 1 pickles of `Certificate`, which name internal classes that no longer exist.

Such a pickle names `provenn.dirty.certificate` first. That module calls `register_placeholders`, so that
pickle finds a class at every old path. `migrate_version_1` then converts the placeholders to plain data.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Self

import numpy as np

from provenn._core.deadline import validate_timeout
from provenn.dirty.storage.state import StoredData


class _ObjectPlaceholder:
    """An unpickling target that stores the attributes of a version 1 object."""


class _TuplePlaceholder(tuple[object, ...]):
    """An unpickling target that stores the fields of a version 1 named tuple."""

    def __new__(cls, *fields: object) -> Self:
        return super().__new__(cls, fields)


_REMOVED_MODULES: dict[str, dict[str, type]] = {
    "provenn.dirty.candidates": {"RowIndex": _ObjectPlaceholder, "_Source": _ObjectPlaceholder},
    "provenn.dirty.cells": {"Cells": _TuplePlaceholder, "Labels": _TuplePlaceholder},
    "provenn.dirty.conflicts": {"Conflicts": _ObjectPlaceholder, "Rule": _TuplePlaceholder},
    "provenn.dirty.deciding": {"Effort": _ObjectPlaceholder, "Findings": _ObjectPlaceholder},
    "provenn.dirty.dependencies": {"Dependency": _TuplePlaceholder, "Step": _TuplePlaceholder},
    "provenn.dirty.domains": {"Given": _ObjectPlaceholder},
    "provenn.dirty.features": {"Column": _ObjectPlaceholder},
    "provenn.dirty.frames": {"Nulls": _ObjectPlaceholder},
    "provenn.dirty.problem": {
        "Budget": _TuplePlaceholder,
        "Problem": _ObjectPlaceholder,
        "Scenario": _ObjectPlaceholder,
    },
    "provenn.dirty.repair_tree": {"Layers": _TuplePlaceholder},
}
_EXISTING_MODULES: dict[str, dict[str, type]] = {
    "provenn.dirty.table": {"DirtyTable": _ObjectPlaceholder, "Reading": _ObjectPlaceholder},
    "provenn.neighbors.index": {"Index": _ObjectPlaceholder},
    "provenn_spec.selections": {"RepairTree": _TuplePlaceholder},
}
_CELLS_FIELDS = (
    "values",
    "uncertain_offsets",
    "domain",
    "option_offsets",
    "low",
    "high",
    "scale",
    "is_category",
    "p",
)


def register_placeholders() -> None:
    """Make every class path of version 1 importable. A class that still exists is not replaced."""
    for module_name in _REMOVED_MODULES:
        sys.modules.setdefault(module_name, ModuleType(module_name))
    for module_name, classes in (_REMOVED_MODULES | _EXISTING_MODULES).items():
        for class_name, placeholder in classes.items():
            vars(import_module(module_name)).setdefault(class_name, placeholder)


def migrate_version_1(data: StoredData) -> StoredData:
    """Return the version 2 form of `data`. Cached indexes and repair trees are discarded."""
    table, problem, options, results = (data[key] for key in ("_table", "_problem", "_effort", "_findings"))
    parser = table._reading.nulls
    # Version 1 compared distances exactly, also under ties="any", and its witnesses depend on that.
    tolerance = {"column_epsilon": np.zeros(len(table.features)), "tie_epsilon": 0.0}
    return {
        "k": data["k"],
        "warnings": data["warnings"],
        "frame": table.frame,
        "columns": [
            {
                "name": column.name,
                "values": column.values,
                "domains": {"choices": column.given.choices, "ranges": column.given.ranges},
                "categories": column.categories,
                "time_axis": None,
            }
            for column in (*table.features, table.label)
        ],
        "na_values": [*sorted(parser._texts), *parser._numbers],
        "unparsable": table._reading.unparsable,
        "cells": dict(zip(_CELLS_FIELDS, problem.cells, strict=True)) | tolerance,
        "labels": dict(zip(("code", "sets"), problem.labels, strict=True)),
        "fds": list(map(tuple, problem.conflicts.fds)),
        "fd_codes": problem.conflicts.codes,
        "ignore_nulls": problem.conflicts._ignore_nulls,
        "removable": problem.removable,
        "flippable": problem.flippable,
        "neighbor_count": problem.k,
        "any_ties": problem.any_ties,
        "budget": tuple(data["_budget"]),
        "options": {
            "timeout": validate_timeout(options.timeout, allow_zero=True),
            "jobs": options.jobs,
            "scheduler": options.scheduler,
        },
        "query_index": data["_index"],
        "points": data["_points"],
        "results": {
            "possible": results.possible,
            "undecided": results.doubtful,
            "timed_out": results.timed_out,
            "min_removal_count": results.breaking,
            "scenarios": {
                index: [
                    {
                        "neighbor_labels": scenario.voters,
                        "repair_rows": scenario.kept,
                        "removed": scenario.removed,
                        "flipped": scenario.flipped,
                    }
                    for scenario in scenarios
                ]
                for index, scenarios in results.scenarios.items()
            },
        },
    }
