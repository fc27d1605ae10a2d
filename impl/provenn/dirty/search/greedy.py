"""A greedy search for a world that favors one label, which avoids the solver for most uncertain queries."""

from provenn.dirty.model.conflicts import MISSING
from provenn.dirty.model.problem import Problem, Scenario
from provenn.dirty.search.leaves import Neighborhood

MAX_BLOCKER_ATTEMPTS = 64


def find_greedy_scenario(problem: Problem, neighborhood: Neighborhood, label: int) -> Scenario | None:
    """Return a scenario that selects the nearest rows of `label` and excludes other rows by conflicts.

    Return None if it has fewer than k neighbors.
    """
    rules = problem.conflicts.rules
    label_options = {row: problem.labels.get_options(row) for row in neighborhood.rows}
    leaf_indices = {
        row: near_leaf if label in label_options[row] else far_leaf
        for row, near_leaf, far_leaf in zip(
            neighborhood.rows, neighborhood.near_leaves, neighborhood.far_leaves, strict=True
        )
    }
    order = sorted(
        (row for row in leaf_indices if leaf_indices[row] < neighborhood.leaf_count),
        key=leaf_indices.__getitem__,
    )
    selected_groups: list[dict[int, int]] = [{} for _ in rules]
    repair_rows: set[int] = set()

    def is_consistent(row: int) -> bool:
        return all(
            groups.get(rule.block[row], rule.group[row]) == rule.group[row]
            for rule, groups in zip(rules, selected_groups, strict=True)
        )

    def select_row(row: int) -> None:
        repair_rows.add(row)
        for rule, groups in zip(rules, selected_groups, strict=True):
            if rule.block[row] != MISSING:
                groups[rule.block[row]] = rule.group[row]

    def find_blocker(row: int) -> int:
        """Return a selectable row that conflicts with `row`, or `row` itself if none is found."""
        for rule in (rule for rule in rules if rule.block[row] != MISSING):
            members = rule.get_block_rows(rule.block[row])
            for other_row in members[rule.group[members] != rule.group[row]][:MAX_BLOCKER_ATTEMPTS].tolist():
                if (
                    other_row not in label_options
                    or label in label_options[other_row]
                    or leaf_indices[other_row] > majority_leaf
                ) and is_consistent(other_row):
                    return int(other_row)
        return row

    majority_leaf = 0  # the leaf at which the label has a majority
    for row in order:
        if 2 * len(repair_rows) <= problem.k and label in label_options[row] and is_consistent(row):
            select_row(row)
            majority_leaf = leaf_indices[row]
    neighbor_labels: dict[int, int] = {}
    for row in order:
        if is_consistent(row):
            select_row(row if row in repair_rows or label in label_options[row] else find_blocker(row))
        if row in repair_rows:
            neighbor_labels[row] = label if label in label_options[row] else label_options[row][0]
        if len(neighbor_labels) == problem.k:
            return Scenario(neighbor_labels, tuple(repair_rows))
    return None
