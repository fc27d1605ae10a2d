"""MIN-REPAIR and FORBIDDEN-REPAIR: in linear time for an lhs chain, and otherwise with a solver."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from provenn._core.columns import convert_to_matrix, find_column
from provenn._core.dataframes import DataFrameLike
from provenn._core.validation import validate_choice
from provenn.dirty.deadline import TaskDeadline
from provenn.dirty.model.conflicts import Conflicts
from provenn.dirty.model.dependencies import DependencyArgument, parse_dependencies
from provenn.dirty.solvers.smt_encoding import Formula, encode_repairs
from provenn.dirty.table.categories import compute_dependency_codes
from provenn.dirty.table.cell_parser import CellParser
from provenn.dirty.table.domains import ColumnMapping
from provenn.dirty.table.frames import convert_frame
from provenn.dirty.table.row_selection import RowSelection, align_row_values, build_row_mask
from provenn.errors import InputError

_TABLE = "the table"


def min_repair(
    table: DataFrameLike,
    fds: DependencyArgument,
    weights: str | ColumnMapping[float] | ArrayLike | None = None,
    *,
    fd_nulls: Literal["value", "ignore"] = "value",
    na: object = None,
    timeout: float | None = 60.0,
) -> pd.DataFrame:
    """Return the repair of `table` with the minimum total weight.

    Parameters
    ----------
    table : DataFrame
        A pandas or Polars frame.
    fds : str or iterable
        Functional dependencies, such as ``"zip -> city, state"``, or (left, right) pairs.
    weights : str, mapping or array_like, optional
        A column name, or one number per row, which may be negative. By default every weight is 1.
    fd_nulls : {"value", "ignore"}
        Whether a missing cell on a right side is a value, or conflicts with nothing.
    na : scalar or list, optional
        Further values that represent a missing cell.
    timeout : float or None
        The limit in seconds for dependencies without an lhs chain.

    Returns
    -------
    pandas.DataFrame
        The rows of the repair, with their index labels.

    Raises
    ------
    TimeoutError
        If the solver exceeds `timeout`.

    Examples
    --------
    >>> import pandas as pd
    >>> from provenn import min_repair
    >>> table = pd.DataFrame({"zip": [1, 1, 2], "city": ["A", "B", "C"], "cost": [5, 2, 1]})
    >>> min_repair(table, "zip -> city", "cost").index.tolist()
    [1, 2]
    """
    frame, deadline = convert_frame(table, _TABLE), TaskDeadline(timeout, "min_repair")
    conflicts = _build_conflicts(frame, fds, fd_nulls, na)
    if conflicts is None:
        return frame.copy()
    if isinstance(weights, str):
        weights = frame[find_column(weights, frame.columns, _TABLE)]
    column = align_row_values(np.ones(len(frame)) if weights is None else weights, frame, "weights")
    row_weights = convert_to_matrix(column.to_frame(column.name or "weights"), _TABLE)[:, 0]
    if np.abs(row_weights).max() > 1e290:
        raise InputError(
            f"weights must not exceed 1e290 in magnitude, but one is {np.abs(row_weights).max():g}."
        )
    repair_mask = conflicts.find_min_repair(row_weights)
    for rows in conflicts.find_non_chain_components():
        from provenn.dirty.solvers.integer_program import solve_min_repair

        repair_mask[rows] = solve_min_repair(conflicts, rows, row_weights[rows], deadline)
    return frame[repair_mask]


def forbidden_repair(
    table: DataFrameLike,
    fds: DependencyArgument,
    forbidden: RowSelection,
    *,
    fd_nulls: Literal["value", "ignore"] = "value",
    na: object = None,
    timeout: float | None = 60.0,
) -> pd.DataFrame | None:
    """Return a repair of `table` that has none of the `forbidden` rows.

    Parameters
    ----------
    table : DataFrame
        A pandas or Polars frame.
    fds : str or iterable
        Functional dependencies, such as ``"zip -> city, state"``, or (left, right) pairs.
    forbidden : str or iterable
        Index labels, one Boolean per row, or the name of a Boolean column.
    fd_nulls : {"value", "ignore"}
        Whether a missing cell on a right side is a value, or conflicts with nothing.
    na : scalar or list, optional
        Further values that represent a missing cell.
    timeout : float or None
        The limit in seconds for dependencies without an lhs chain.

    Returns
    -------
    pandas.DataFrame or None
        The rows of the repair, or None if every repair has a forbidden row.

    Raises
    ------
    TimeoutError
        If the solver exceeds `timeout`.

    Examples
    --------
    >>> import pandas as pd
    >>> from provenn import forbidden_repair
    >>> table = pd.DataFrame({"zip": [1, 1, 2], "city": ["A", "B", "C"]})
    >>> forbidden_repair(table, "zip -> city", [0]).index.tolist()
    [1, 2]
    """
    frame, deadline = convert_frame(table, _TABLE), TaskDeadline(timeout, "forbidden_repair")
    conflicts, is_forbidden = (
        _build_conflicts(frame, fds, fd_nulls, na),
        build_row_mask(forbidden, frame, "forbidden", _TABLE),
    )
    if conflicts is None:
        return frame.copy()
    repair_mask = conflicts.find_min_repair(is_forbidden.astype(np.float64)) & ~conflicts.non_chain_mask
    if (repair_mask & is_forbidden).any():
        return None
    if not conflicts.non_chain_mask.any():
        return frame[repair_mask]
    from provenn.dirty.solvers.smt_solver import Solver

    formula, rows = Formula(), np.flatnonzero(is_forbidden & conflicts.non_chain_mask).tolist()
    context_rows = encode_repairs(formula, conflicts, rows)
    for row in rows:
        formula.add_constraint(f"(not x{row})")
    solver = Solver()
    solver.load_formula(formula)
    if (model := solver.find_model([], deadline)) is None:
        return None
    repair_mask[[row for row in context_rows if f"x{row}" in model]] = True
    return frame[conflicts.find_greedy_repair(np.flatnonzero(repair_mask))]


def _build_conflicts(
    frame: pd.DataFrame, fds: DependencyArgument, fd_nulls: str, na: object
) -> Conflicts | None:
    """Return the conflicts of `frame` under `fds`, or None if it has no rows."""
    validate_choice(fd_nulls, "fd_nulls", "value", "ignore")
    dependencies, parser = parse_dependencies(fds, list(frame.columns), _TABLE), CellParser(na)
    if not len(frame):
        return None
    names = {name for fd in dependencies for name in fd.left + fd.right}
    codes = {name: compute_dependency_codes(frame[name], parser, _TABLE) for name in names}
    return Conflicts(len(frame), dependencies, codes, fd_nulls == "ignore")
