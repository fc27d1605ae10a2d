"""Formats the descriptions of the selected algorithm and of each dirty row's faults."""

import math

from provenn.dirty.model.conflicts import MISSING
from provenn.dirty.model.problem import Budget, Problem
from provenn.dirty.table.dirty_table import DirtyTable

_MAX_LISTED_ROWS = 3


def describe_method(problem: Problem, budget: Budget) -> str:
    conflicts = problem.conflicts
    if any(budget):
        is_mixed = conflicts.conflict_mask.any() or problem.has_uncertain_cell.any()
        return "budget window" + (", and Z3 near conflicts and open cells" if is_mixed else "")
    if conflicts.chain_steps is None:
        return "Z3 on each neighbourhood (no lhs chain)"
    name = "key sweep" if conflicts.is_key else "lhs chain dynamic program"
    if not conflicts.fds:
        name = "sweep over nearest and farthest completions"
    return name + (", and Z3 near missing cells of dependencies" if conflicts.non_chain_mask.any() else "")


def describe_uncertainty(problem: Problem, budget: Budget) -> list[str]:
    conflicts = problem.conflicts
    counts = {
        f"rows in conflict under {' and '.join(map(str, conflicts.fds))}": int(conflicts.conflict_mask.sum()),
        "rows with an open cell": int(problem.has_uncertain_cell.sum()),
        "rows that may be removed": budget.removed,
        "labels that may be flipped": budget.flips,
    }
    return [f"{description}: {count:,}" for description, count in counts.items() if count]


def describe_row_faults(table: DirtyTable, problem: Problem, budget: Budget, row: int) -> str:
    faults = []
    for rule in problem.conflicts.rules:
        if rule.block[row] != MISSING:
            members = rule.get_block_rows(rule.block[row])
            conflicting_rows = members[rule.group[members] != rule.group[row]]
            codes = problem.conflicts.codes
            differing_columns = [
                name for name in rule.fd.right if (codes[name][conflicting_rows] != codes[name][row]).any()
            ]
            row_list = ", ".join(map(str, table.frame.index[conflicting_rows[:_MAX_LISTED_ROWS]]))
            suffix = (
                f" and {len(conflicting_rows) - _MAX_LISTED_ROWS:,} more"
                if len(conflicting_rows) > _MAX_LISTED_ROWS
                else ""
            )
            fd = rule.fd._replace(right=tuple(differing_columns) or rule.fd.right)
            faults.append(f"conflicts with row{'s' * (len(conflicting_rows) > 1)} {row_list}{suffix} on {fd}")
    for column in (*table.features, table.label) if problem.has_uncertain_cell[row] else ():
        if row in column.domains.choices or row in column.domains.ranges:
            faults.append(f"{column.name} has several possible values")
        elif math.isnan(column.values[row]):
            faults.append(f"{column.name} is missing")
    if budget.removed and problem.removable[row]:
        faults.append("may be removed")
    if budget.flips and problem.flippable[row]:
        faults.append("its label may be flipped")
    return "; ".join(faults)
