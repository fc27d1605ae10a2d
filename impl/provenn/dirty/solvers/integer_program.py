"""MIN-REPAIR without an lhs chain, which is NP-hard, as an integer program for HiGHS."""

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn._core.interrupts import run_interruptibly
from provenn.dirty.deadline import TaskDeadline
from provenn.dirty.model.conflicts import MISSING, Conflicts

MAX_COST = 2.0**20  # HiGHS stops within 1e-6 of the optimum, whatever the weights' unit


def solve_min_repair(
    conflicts: Conflicts, rows: IntArray, weights: FloatArray, deadline: TaskDeadline
) -> BoolArray:
    """Return the repair mask of the component `rows`. The variables are rows, groups and blocks."""
    blocks, groups = (
        np.array([getattr(rule, name)[rows] for rule in conflicts.rules]).reshape(-1, len(rows))
        for name in ("block", "group")
    )
    rule, row = np.nonzero(blocks != MISSING)
    if not len(row):
        return np.ones(len(rows), bool)
    row_incidence = _build_incidence_matrix(row, len(rows))
    group_incidence, block_incidence = (
        _build_incidence_matrix(rule * conflicts.row_count + ids[rule, row]) for ids in (groups, blocks)
    )
    block_groups = (block_incidence.T @ group_incidence).sign()
    row_identity, group_identity, block_identity = (
        sparse.eye_array(incidence.shape[1])
        for incidence in (row_incidence, group_incidence, block_incidence)
    )
    matrix = sparse.block_array(
        [
            [
                row_identity,
                -row_incidence.T @ group_incidence,
                row_incidence.T @ block_incidence,
            ],  # a row or another group is selected
            [-row_incidence, group_incidence, None],  # a selected row selects its groups
            [group_incidence.T @ row_incidence, -group_identity, None],  # a selected group has a selected row
            [None, -block_groups, block_identity],  # a block's variable, at most 1, is the sum of its groups'
        ]
    )
    lower, upper = np.zeros(matrix.shape[0]), np.full(matrix.shape[0], np.inf)
    lower[: len(rows)], upper[-block_incidence.shape[1] :] = 1, 0
    cost = np.zeros(matrix.shape[1])
    cost[: len(rows)] = weights / (np.abs(weights).max() or 1.0) * MAX_COST
    options = {"time_limit": min(deadline.check_timeout(), 1e9), "mip_rel_gap": 0.0}
    settings = {"integrality": 1, "bounds": (0, 1), "constraints": LinearConstraint(matrix, lower, upper)}
    result = run_interruptibly(lambda: milp(cost, options=options, **settings))
    if not result.success:
        raise deadline.create_error()
    return np.asarray(result.x[: len(rows)] > 0.5)


def _build_incidence_matrix(ids: IntArray, column_count: int | None = None) -> sparse.csr_array:
    """Return the sparse one-hot encoding of `ids`.

    If `column_count` is None, there is one column per distinct id.
    """
    columns = np.unique(ids, return_inverse=True)[1] if column_count is None else ids
    shape = len(ids), column_count or int(columns.max()) + 1
    return sparse.csr_array((np.ones(len(ids)), (np.arange(len(ids)), columns)), shape=shape)
