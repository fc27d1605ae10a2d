"""The entry point `provenn.certify`: argument validation and construction of the `Certificate`."""

import math
import warnings
from collections.abc import Hashable, Iterable
from typing import Literal

import numpy as np

from provenn import debug, limits
from provenn._core.arrays import BoolArray
from provenn._core.columns import find_column
from provenn._core.dataframes import DataFrameLike
from provenn._core.deadline import validate_timeout
from provenn._core.parallel.jobs import resolve_worker_count
from provenn._core.validation import validate_choice, validate_positive_int
from provenn.dirty.certificate import Certificate
from provenn.dirty.model.dependencies import DependencyArgument, parse_dependencies
from provenn.dirty.model.problem import Budget, Problem
from provenn.dirty.scheduler import QueryResults, SolverOptions, decide_queries
from provenn.dirty.storage.state import CertificateState
from provenn.dirty.table.cell_parser import CellParser
from provenn.dirty.table.dirty_table import QUERIES, TRAIN
from provenn.dirty.table.domains import ColumnMapping, parse_domains
from provenn.dirty.table.feature_selection import select_features
from provenn.dirty.table.features import DirtyDataWarning
from provenn.dirty.table.frames import convert_frame, convert_to_list
from provenn.dirty.table.model_builder import (
    build_cells,
    build_conflicts,
    build_labels,
    compute_column_epsilon,
)
from provenn.dirty.table.reader import ParseOptions, find_table_warnings, read_table
from provenn.dirty.table.row_selection import RowSelection, build_row_mask
from provenn.dirty.table.scaling import Scale
from provenn.errors import InputError


def certify(
    train: DataFrameLike,
    queries: DataFrameLike,
    label: Hashable,
    features: Hashable | Iterable[Hashable] = None,
    k: int = 5,
    fds: DependencyArgument = None,
    scale: Scale = None,
    *,
    categories: Hashable | Iterable[Hashable] = None,
    choices: ColumnMapping[object] | None = None,
    ranges: ColumnMapping[Iterable[object]] | None = None,
    removable: RowSelection | None = None,
    max_removed: int | None = None,
    flippable: RowSelection | None = None,
    max_flips: int | None = None,
    ties: Literal["any", "row"] = "any",
    p: float = 2,
    fd_nulls: Literal["value", "ignore"] = "value",
    na: object = None,
    unparsable: Literal["error", "missing", "drop"] = "error",
    timeout: float | None = 10.0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Certificate:
    """Find the k-nearest-neighbor predictions that are the same in every possible world of `train`.

    Parameters
    ----------
    train : DataFrame
        The dirty training table, as a pandas or Polars frame.
    queries : DataFrame
        The rows to predict.
    label : column name
        The column of classes.
    features : column name or list, optional
        By default the numeric columns; an ambiguous one raises `InputError`. A named column of words is
        categorical, and one of dates is a time axis.
    k : int
        The number of neighbors.
    fds : str or iterable, optional
        Functional dependencies, such as ``"zip -> city, state"``, or ``"id -> *"`` for a key.
    scale : {"standard", "range"}, mapping or array_like, optional
        The divisor of each feature, or the statistic to use as one.
    categories : column name or list, optional
        Further features to read as categories, exactly as they are. The label may be listed.
    choices : dict, optional
        Or-sets: by column for its missing cells, or by (index label, column) for one cell.
    ranges : dict, optional
        Intervals (low, high), with the same keys as `choices`.
    removable : str or iterable, optional
        The rows that may be absent: a Boolean column's name, a mask or index labels. By default all rows.
    max_removed : int, optional
        The maximum number of absent rows. By default all of `removable` if that is passed, else 0.
    flippable : str or iterable, optional
        The rows whose label may be wrong, in the same forms as `removable`.
    max_flips : int, optional
        The maximum number of wrong labels. By default all of `flippable` if that is passed, else 0.
    ties : {"any", "row"}
        "any" allows every order of distances that are equal up to rounding error. "row" orders equal
        distances by row.
    p : {1, 2, inf}
        The order of the Minkowski distance.
    fd_nulls : {"value", "ignore"}
        Whether a missing cell on the right side of a dependency is a value, or conflicts with nothing.
    na : scalar or list, optional
        Further values that represent a missing cell.
    unparsable : {"error", "missing", "drop"}
        The treatment of text in a numeric column.
    timeout : float or None
        The limit in seconds for each query.
    jobs : int, optional
        The number of local cores. By default all; a small call uses one.
    scheduler : str, optional
        The address of a Dask scheduler to run on.

    Returns
    -------
    Certificate
        The status of each query, and methods that compute the evidence.

    Raises
    ------
    InputError
        If an argument is malformed or ambiguous, or exceeds a limit.

    Warns
    -----
    DirtyDataWarning
        If the table probably has an unintended defect, such as a dominant feature.

    Examples
    --------
    >>> import pandas as pd
    >>> from provenn import certify
    >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
    >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
    >>> result.to_frame()["status"].tolist()
    ['uncertain', 'certain']
    """
    train_frame, query_frame = convert_frame(train, TRAIN), convert_frame(queries, QUERIES)
    k = validate_positive_int(k, "k")
    solver_options = SolverOptions(validate_timeout(timeout, allow_zero=True), jobs, scheduler)
    if jobs not in (None, 1):
        resolve_worker_count(jobs)  # rejects an invalid value even if the call is too small to use it
    validate_choice(ties, "ties", "row", "any")
    validate_choice(fd_nulls, "fd_nulls", "value", "ignore")
    validate_choice(unparsable, "unparsable", "error", "missing", "drop")
    if p not in (1, 2, math.inf):
        raise InputError(f"p must be 1, 2 or infinity, not {p!r}.")
    column_names = list(train_frame.columns)
    label = find_column(label, column_names, TRAIN)
    if not len(train_frame):
        raise InputError("The training table has no rows.")
    dependencies = parse_dependencies(fds, column_names, TRAIN)
    category_names = [find_column(name, column_names, TRAIN) for name in convert_to_list(categories)]
    mask_columns = [
        find_column(name, column_names, TRAIN) for name in (removable, flippable) if isinstance(name, str)
    ]
    parse_options = ParseOptions(CellParser(na), unparsable, category_names)
    feature_names = select_features(
        train_frame, query_frame, features, label, mask_columns, dependencies, parse_options
    )
    domains = parse_domains(choices, ranges, train_frame, [*feature_names, label])
    table, row_mask, notes = read_table(train_frame, domains, parse_options, scale)
    removable_mask, flippable_mask = (
        build_row_mask(True if rows is None else rows, train_frame, parameter_name, TRAIN)[row_mask]
        for rows, parameter_name in ((removable, "removable"), (flippable, "flippable"))
    )
    budget = Budget(
        _resolve_budget(max_removed, "max_removed", removable_mask, has_selection=removable is not None),
        _resolve_budget(max_flips, "max_flips", flippable_mask, has_selection=flippable is not None),
    )
    column_epsilon = (
        compute_column_epsilon(table, query_frame) if ties == "any" else np.zeros(len(feature_names))
    )
    problem = Problem(
        build_cells(table, float(p), column_epsilon),
        build_labels(table.label),
        build_conflicts(table, dependencies, fd_nulls == "ignore"),
        (*feature_names, label),
        removable_mask,
        flippable_mask,
        min(k, len(table.frame)),
        ties == "any",
    )
    if len(query_frame) * problem.label_count > limits.MAX_QUERY_LABEL_PAIRS:
        raise InputError(
            f"{len(query_frame):,} queries times {problem.label_count:,} labels exceeds the limit of "
            f"{limits.MAX_QUERY_LABEL_PAIRS:,}. Check that {label!r} is the label, or certify the queries "
            "in batches."
        )
    points = table.parse_points(query_frame)
    complete_indices = np.flatnonzero(~np.isnan(points).any(axis=1))
    budgets = np.tile(budget, (len(complete_indices), 1))
    results = QueryResults.create_undecided(problem, len(points))
    results.assign_rows(
        complete_indices, decide_queries(problem, points[complete_indices], budgets, solver_options)
    )
    messages = find_table_warnings(table, row_mask)
    for name, codes in problem.conflicts.codes.items():
        if codes.max() < 0:
            messages.append(f"Column {name!r} is empty, so it causes no conflicts.")
    for message in messages:
        warnings.warn(message, DirtyDataWarning, stacklevel=2)
    state = CertificateState(table, problem, budget, solver_options, query_frame.index, points, results)
    certificate = Certificate(state, k, notes + messages)
    if debug.level:
        certificate.check_witnesses()
    return certificate


def _resolve_budget(max_count: int | None, parameter_name: str, mask: BoolArray, has_selection: bool) -> int:
    """Return `max_count`, capped at the row count of `mask`.

    A `max_count` of None means that row count if `has_selection` is true, and otherwise 0.
    """
    if max_count is None:
        return int(mask.sum()) if has_selection else 0
    if not isinstance(max_count, int | np.integer) or max_count < 0:
        raise InputError(f"{parameter_name} must be an integer of at least 0, not {max_count!r}.")
    return min(int(max_count), int(mask.sum()))
