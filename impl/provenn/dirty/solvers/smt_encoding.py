"""The SMT-LIB formula whose models are the possible worlds, projected on one query's neighborhood.

There are variables for the rows of the neighborhood and for every row that conflicts with one of them.
Only the former must be selected or blocked: any consistent set that does so extends to a repair.

    x<row>   the row is in the repair             v<row>          it is one of the k neighbors
    r<row>   it is removed afterwards             y<row>_<label>  it votes with this label
    p<leaf>  the leaf is inside the threshold     distinct_cells  uncertain cells differ from all others

An uncertain cell on a right side may or may not equal its block's value, so with such cells the formula
over-approximates the worlds. `distinct_cells` restricts it to models that are more often realizable.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from provenn._core.arrays import IntArray
from provenn.dirty.model.conflicts import MISSING, Conflicts, Rule
from provenn.dirty.model.problem import Budget, Problem, Scenario
from provenn.dirty.search.leaves import Neighborhood


class Formula:
    def __init__(self) -> None:
        self.variables: list[str] = []
        self._commands: list[str] = []
        self._constraints: list[str] = []

    def declare_variable(self, name: str) -> str:
        self.variables.append(name)
        self._commands.append(f"(declare-const {name} Bool)")
        return name

    def define_term(self, name: str, term: str) -> str:
        self._commands.append(f"(define-fun {name} () Bool {term})")
        return name

    def add_constraint(self, term: str) -> None:
        self._constraints.append(term)

    def pop_constraints(self) -> str:
        """Remove all constraints, and return their conjunction."""
        term, self._constraints = self._format_conjunction(), []
        return term

    def _format_conjunction(self) -> str:
        return f"(and true {' '.join(self._constraints)})"

    def __str__(self) -> str:
        # One assertion, since each costs a call into Z3.
        return "\n".join([*self._commands, f"(assert {self._format_conjunction()})"])


def format_or(terms: Collection[str]) -> str:
    return f"(or {' '.join(terms)})" if len(terms) > 1 else next(iter(terms), "false")


def format_at_most(bound: int, terms: Collection[str]) -> str:
    return f"((_ at-most {bound}) {' '.join(terms)})" if bound < len(terms) else "true"


def format_at_least(bound: int, terms: Collection[str]) -> str:
    return "true" if bound <= 0 else f"((_ at-least {bound}) {' '.join(terms)})" if terms else "false"


def encode_repairs(formula: Formula, conflicts: Conflicts, rows: Sequence[int]) -> list[int]:
    """Constrain `formula` to a consistent row set that contains, or conflicts with, each of `rows`.

    Return the indices of all rows that have a variable.
    """
    context_rows = _find_context_rows(conflicts, np.array(rows, np.int64))
    for row in context_rows.tolist():
        formula.declare_variable(f"x{row}")
    formula.declare_variable("distinct_cells")
    blockers: dict[int, list[str]] = {row: [] for row in rows}
    for rule_index, rule in enumerate(conflicts.rules):
        blocks: dict[int, dict[int, list[int]]] = {}
        constrained_rows = context_rows[rule.block[context_rows] != MISSING]
        for row, block, group in zip(
            *(
                array.tolist()
                for array in (constrained_rows, rule.block[constrained_rows], rule.group[constrained_rows])
            ),
            strict=True,
        ):
            blocks.setdefault(block, {}).setdefault(group, []).append(row)
        for block, groups in blocks.items():
            if len(groups) > 1:
                _encode_block(
                    formula, f"{rule_index}_{block}", conflicts, rule, list(groups.values()), blockers
                )
    for row, blocking_terms in blockers.items():
        formula.add_constraint(format_or([f"x{row}", *blocking_terms]))
    return list(context_rows.tolist())


def _find_context_rows(conflicts: Conflicts, rows: IntArray) -> IntArray:
    """Return `rows`, followed by one representative of each equivalence class that conflicts with them."""
    row_blocks = [rows[:0]]
    for rule in conflicts.rules:
        groups: dict[int, set[int]] = {}
        for block, group in zip(rule.block[rows].tolist(), rule.group[rows].tolist(), strict=True):
            groups.setdefault(block, set()).add(group)
        for block in groups.keys() - {MISSING}:
            members = rule.get_block_rows(block)
            row_blocks.append(
                members if len(groups[block]) > 1 else members[rule.group[members] != groups[block].pop()]
            )
    outer_rows = np.setdiff1d(np.concatenate(row_blocks), rows)
    return np.concatenate(
        [rows, outer_rows[np.unique(conflicts.row_classes[outer_rows], return_index=True)[1]]]
    )


def _encode_block(
    formula: Formula,
    name: str,
    conflicts: Conflicts,
    rule: Rule,
    groups: list[list[int]],
    blockers: dict[int, list[str]],
) -> None:
    group_terms = [format_or([f"x{row}" for row in rows]) for rows in groups]
    group_terms = [
        formula.define_term(f"u{name}_{i}", term) if term[0] == "(" else term
        for i, term in enumerate(group_terms)
    ]
    if rule.uncertain_column is None:
        formula.add_constraint(format_at_most(1, group_terms))
    else:
        is_recorded = conflicts.codes[rule.uncertain_column][[rows[0] for rows in groups]] != MISSING
        formula.add_constraint(
            format_at_most(
                1,
                [
                    term
                    for term, is_group_recorded in zip(group_terms, is_recorded, strict=True)
                    if is_group_recorded
                ],
            )
        )
        formula.add_constraint(f"(=> distinct_cells {format_at_most(1, group_terms)})")
    if any(row in blockers for rows in groups for row in rows):
        block_term = formula.define_term(f"b{name}", format_or(group_terms))
        for rows, term in zip(groups, group_terms, strict=True):
            for row in rows:
                if row in blockers:
                    blockers[row].append(f"(and {block_term} (not {term}))")


class Encoding:
    """The SMT formula for one `neighborhood` of `problem` under `budget`.

    Goals are selected by the assumption variables `short`, `full`, and `g<label>` for each of `labels`.
    """

    def __init__(self, problem: Problem, neighborhood: Neighborhood, budget: Budget) -> None:
        self.formula = formula = Formula()
        self._problem, self._neighborhood = problem, neighborhood
        self._context_rows = encode_repairs(formula, problem.conflicts, neighborhood.rows)
        self._removable_rows = [row for row in neighborhood.rows if budget.removed and problem.removable[row]]
        self._options = {row: problem.labels.get_options(row) for row in neighborhood.rows}
        flippable = {row for row in neighborhood.rows if budget.flips and problem.flippable[row]}
        self._flippable = flippable
        self._encode_neighbors(budget.removed)
        self._votes = self._encode_votes(budget.flips)
        self.labels = sorted(self._votes)
        neighbor_variables = [f"v{row}" for row in neighborhood.rows]
        formula.add_constraint(format_at_most(problem.k, neighbor_variables))
        formula.add_constraint(
            f"(= {formula.declare_variable('full')} {format_at_least(problem.k, neighbor_variables)})"
        )
        formula.add_constraint(f"(= {formula.declare_variable('short')} (not full))")
        formula.add_constraint(f"(or full p{neighborhood.leaf_count - 1})")

    def encode_goal(self, label: int) -> str:
        """Return the SMT-LIB definition of the goal g<label>, which implies that `label` leads or ties.

        If `label` equals `label_count`, the goal is that there are no neighbors.
        """
        if label == self._problem.label_count:
            conditions = [f"(not {format_or([f'v{row}' for row in self._neighborhood.rows])})"]
        else:
            label_votes = self._votes[label]
            conditions = [format_or(label_votes)] + [
                format_at_least(len(votes), [*label_votes, *(f"(not {vote})" for vote in votes)])
                for other_label, votes in self._votes.items()
                if other_label != label
            ]
        return f"(declare-const g{label} Bool) (assert (=> g{label} (and true {' '.join(conditions)})))"

    def decode_scenario(self, true_variables: Collection[str]) -> Scenario:
        """Return the scenario that `true_variables` describes."""
        neighbor_labels, flipped = {}, {}
        for row in (row for row in self._neighborhood.rows if f"v{row}" in true_variables):
            options = self._options[row]
            label = next((label for label in self.labels if f"y{row}_{label}" in true_variables), options[0])
            neighbor_labels[row] = label if label in options else options[0]
            if label not in options:
                flipped[row] = label
        repair_rows = tuple(row for row in self._context_rows if f"x{row}" in true_variables)
        return Scenario(
            neighbor_labels,
            repair_rows,
            tuple(row for row in self._removable_rows if f"r{row}" in true_variables),
            flipped,
        )

    def _encode_neighbors(self, max_removed: int) -> None:
        formula, neighborhood = self.formula, self._neighborhood
        for leaf in range(neighborhood.leaf_count):
            formula.declare_variable(f"p{leaf}")
            if leaf:
                formula.add_constraint(f"(=> p{leaf} p{leaf - 1})")
        presence_terms = {row: f"x{row}" for row in neighborhood.rows}
        for row in self._removable_rows:
            formula.add_constraint(f"(=> {formula.declare_variable(f'r{row}')} x{row})")
            presence_terms[row] = f"(and x{row} (not r{row}))"
        formula.add_constraint(format_at_most(max_removed, [f"r{row}" for row in self._removable_rows]))
        for row, near_leaf, far_leaf in zip(
            neighborhood.rows, neighborhood.near_leaves, neighborhood.far_leaves, strict=True
        ):
            formula.add_constraint(
                f"(=> {formula.declare_variable(f'v{row}')} (and {presence_terms[row]} p{near_leaf}))"
            )
            if far_leaf < neighborhood.leaf_count:
                formula.add_constraint(f"(=> (and {presence_terms[row]} p{far_leaf}) v{row})")

    def _encode_votes(self, max_flips: int) -> dict[int, list[str]]:
        formula, flips = self.formula, []
        votes: dict[int, list[str]] = {}
        for row, options in self._options.items():
            labels: Iterable[int] = range(self._problem.label_count) if row in self._flippable else options
            if len(options) == 1 and row not in self._flippable:
                votes.setdefault(options[0], []).append(f"v{row}")
                continue
            vote_variables = {label: formula.declare_variable(f"y{row}_{label}") for label in labels}
            formula.add_constraint(f"(= v{row} {format_or(vote_variables.values())})")
            formula.add_constraint(format_at_most(1, vote_variables.values()))
            for label, vote_variable in vote_variables.items():
                votes.setdefault(label, []).append(vote_variable)
            flips += [
                vote_variable for label, vote_variable in vote_variables.items() if label not in options
            ]
        formula.add_constraint(format_at_most(max_flips, flips))
        return votes
