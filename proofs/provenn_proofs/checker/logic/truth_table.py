"""A decision procedure for formulas whose unknowns have few values, or are only compared with each other.

Such a formula depends only on the order type of its unknowns: there are 47,293 for seven numbers. The table
has one row for each, and a set of rows is the bits of an int, so one operation evaluates all rows at once.

Every model of the root's path condition has a row. A row may have no model: a fact may be ignored, and
applications are unrelated unless they are the same term. So only an empty set of rows is conclusive.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from math import inf

import numpy as np
from numpy.typing import NDArray

from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import PathCondition, PathSolver
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, TRUE, Term

type Rows = int  # a bit set
type Cases = dict[Term, Rows]  # a partition of the rows by the value of a term, which has no conditional
type Column = NDArray[np.int8]

MAX_ROWS = 2**20
MAX_CACHED_BITS = 2**33
MAX_CASES = 256
MAX_DOMAIN_SIZE = 8
_NAN_RANK = -1
_BOOLEANS = [FALSE, TRUE]
_RELATIONS: dict[str, Callable[[Column, Column], NDArray[np.bool_]]] = {
    "fle": lambda left, right: (left <= right) & (left != _NAN_RANK),
    "flt": lambda left, right: (left < right) & (left != _NAN_RANK),
    "feq": lambda left, right: (left == right) & (left != _NAN_RANK),
    "=": np.equal,
}


class NotTabulable(Exception):
    """A formula is outside the fragment, or its table would be too large."""


class _MissingColumn(Exception):
    def __init__(self, term: Term) -> None:
        self.term = term


class TruthTable:
    """Evaluates formulas under extensions of the path condition `root`. Columns are added on demand."""

    def __init__(self, solver: PathSolver, root: PathCondition) -> None:
        self._solver, self._root, self._facts = solver, root, dict.fromkeys(root.list_terms())
        self._unapplied_facts = {fact: _find_unknowns(fact) for fact in self._facts}
        bounds = [unknowns for fact, unknowns in self._unapplied_facts.items() if not _is_disequality(fact)]
        self._constrained_unknowns = frozenset[Term]().union(*bounds)
        # A column holds an index into the term's domain or, if it has none, its dense rank in its sort.
        self._columns: dict[Term, Column] = {}
        self._domains: dict[Term, list[Term] | None] = {}
        self._consults_root = True
        self._resize(1)

    def _resize(self, row_count: int) -> None:
        self._row_count, self._all_rows = row_count, (1 << row_count) - 1
        self.clear_caches()

    def clear_caches(self) -> None:
        self._cached_bits = 0
        self._rows: dict[Term | PathCondition, Rows] = {TRUE: self._all_rows, FALSE: 0}
        self._rows[self._root] = self._all_rows
        self._cases: dict[Term, Cases] = {}

    def find_rows(self, path_condition: PathCondition, condition: Term = TRUE) -> Rows:
        """Return the rows that satisfy both arguments. The set is valid until the next query."""
        while True:
            try:
                rows = self._evaluate_path(path_condition)
                return rows & self._evaluate_formula(condition) if rows and condition is not TRUE else rows
            except _MissingColumn as missing:
                self._add_column(missing.term)

    def list_values(self, path_condition: PathCondition, term: Term) -> list[int]:
        """Return every value that the integer `term` may have, ascending."""
        while True:
            try:
                rows, cases = self._evaluate_path(path_condition), self._evaluate_cases(term)
                break
            except _MissingColumn as missing:
                self._add_column(missing.term)
        values = [value for value, case_rows in cases.items() if case_rows & rows]
        if not all(value.is_constant for value in values):
            raise NotTabulable
        return sorted(value.data for value in values)

    def include_related_facts(self) -> bool:
        """Add the columns for the facts that mention a column, and return whether any were missing."""
        columns = set(self._columns)
        for fact, unknowns in list(self._unapplied_facts.items()):
            while fact in self._unapplied_facts and not unknowns.isdisjoint(columns):
                try:
                    self._evaluate_fact(fact)
                except _MissingColumn as missing:
                    self._add_column(missing.term)
                    continue
                except NotTabulable:
                    break
                self._apply_facts([fact])
        return len(self._columns) > len(columns)

    def describe_row(self, rows: Rows) -> Term:
        """Return a formula whose models have the values and the order of the first of `rows`."""
        row = (rows & -rows).bit_length() - 1
        literals, ranks = [], {}
        for term, column in self._columns.items():
            if domain := self._domains.get(term):
                literals.append(t.eq(term, domain[column[row]]))
            elif column[row] == _NAN_RANK:
                literals.append(f.is_nan(term))
            else:
                ranks[term] = term.sort, int(column[row])
                literals += [f.is_number(term)] if term.sort is FLOAT else []
        for lower, upper in pairwise(sorted(ranks, key=ranks.__getitem__)):
            if lower.sort is upper.sort:
                is_equal, is_less = (f.eq, f.lt) if lower.sort is FLOAT else (t.eq, t.lt)
                literals.append((is_equal if ranks[lower] == ranks[upper] else is_less)(lower, upper))
        return t.and_(*literals)

    def _evaluate_path(self, path_condition: PathCondition) -> Rows:
        nodes = []
        while (rows := self._rows.get(path_condition)) is None:
            assert path_condition.parent is not None and path_condition.term is not None
            nodes.append((path_condition, path_condition.term))
            path_condition = path_condition.parent
        for node, term in reversed(nodes):
            rows = self._rows[node] = rows and rows & self._evaluate_formula(term)
        self._count_cached_sets(len(nodes))
        return rows

    def _count_cached_sets(self, set_count: int) -> None:
        self._cached_bits += set_count * self._row_count
        if self._cached_bits > MAX_CACHED_BITS:
            raise NotTabulable

    def _evaluate_formula(self, formula: Term) -> Rows:
        if (rows := self._rows.get(formula)) is not None:
            return rows
        op, args = formula.op, formula.args
        if op == "not":
            rows = self._all_rows ^ self._evaluate_formula(args[0])
        elif op == "and":
            rows = self._all_rows
            for part in args:
                if not (rows := rows & self._evaluate_formula(part)):
                    break
        elif op == "or":
            rows = 0
            for part in args:
                rows |= self._evaluate_formula(part)
        elif op == "ite":
            test, if_true, if_false = (self._evaluate_formula(part) for part in args)
            rows = if_false ^ (test & (if_true ^ if_false))
        elif op == "=" and args[0].sort is BOOL:
            rows = self._all_rows ^ self._evaluate_formula(args[0]) ^ self._evaluate_formula(args[1])
        elif op == "forall":
            raise NotTabulable
        else:
            rows = 0
            for atom, case_rows in self._apply_to_cases(formula):
                rows |= case_rows & (self._evaluate_atom if atom is formula else self._evaluate_formula)(atom)
        self._count_cached_sets(1)
        self._rows[formula] = rows
        return rows

    def _evaluate_cases(self, term: Term) -> Cases:
        if (cases := self._cases.get(term)) is not None:
            return cases
        if term.sort is BOOL:
            rows = self._evaluate_formula(term)
            cases = _collect_cases([(TRUE, rows), (FALSE, self._all_rows ^ rows)])
        elif term.op == "ite":
            test = self._evaluate_formula(term.args[0])
            cases = _collect_cases(
                (value, rows & case_rows)
                for rows, branch in zip((test, self._all_rows ^ test), term.args[1:], strict=True)
                if rows
                for value, case_rows in self._evaluate_cases(branch).items()
            )
        elif term.op == "apply" and dict(self._apply_to_cases(term)).keys() != {term}:
            cases = _collect_cases(
                (value, rows & case_rows)
                for application, rows in self._apply_to_cases(term)
                for value, case_rows in self._evaluate_cases(application).items()
            )
        elif term.op == "apply" and (domain := self._get_domain(term)):
            column = self._get_column(term)
            cases = _collect_cases((value, _pack_rows(column == index)) for index, value in enumerate(domain))
        else:
            cases = _collect_cases(self._apply_to_cases(term))
        self._count_cached_sets(len(cases))
        self._cases[term] = cases
        return cases

    def _apply_to_cases(self, term: Term) -> Iterator[tuple[Term, Rows]]:
        """Yield the operation of `term` on each combination of its operands' values that has a row."""
        if term.op == "linear":  # one summand at a time, so that equal partial sums are merged
            sums = {t.combine_linear(term.sort, (), term.data[1]): self._all_rows}
            for summand, weight in zip(term.args, term.data[0], strict=True):
                cases = [
                    (t.combine_linear(term.sort, ((value, weight),)), rows)
                    for value, rows in self._evaluate_cases(summand).items()
                ]
                sums = _collect_cases(
                    (t.add(total, value), common_rows)
                    for total, total_rows in sums.items()
                    for value, rows in cases
                    if (common_rows := total_rows & rows)
                )
            yield from sums.items()
            return
        choices: list[tuple[tuple[Term, ...], Rows]] = [((), self._all_rows)]
        for operand in term.args:
            operand_cases = self._evaluate_cases(operand).items()
            choices = [
                ((*operands, value), common_rows)
                for operands, choice_rows in choices
                for value, rows in operand_cases
                if (common_rows := choice_rows & rows)
            ]
            if len(choices) > MAX_CASES:
                raise NotTabulable
        for operands, rows in choices:
            yield term if operands == term.args else _rebuild_term(term, operands), rows

    def _evaluate_atom(self, atom: Term) -> Rows:
        """Return the rows of a predicate whose operands have one value each."""
        if atom.op == "apply":
            self._domains[atom] = _BOOLEANS
            return _pack_rows(self._get_column(atom) == 1)
        relation, operands = _match_comparison(atom)
        needs_solver = not operands or any(
            operand not in self._columns and (operand.is_constant or atom.op == "isnan")
            for operand in operands
        )
        for literal, rows in ((atom, self._all_rows), (t.not_(atom), 0)) if self._consults_root else ():
            if literal in self._facts or (needs_solver and self._is_implied(literal)):
                return rows
        if atom.op == "isfinite":
            return self._evaluate_formula(
                t.and_(f.lt(f.neg(f.INFINITY), *atom.args), f.lt(*atom.args, f.INFINITY))
            )
        if not operands:
            raise NotTabulable
        rows = _pack_rows(_RELATIONS[relation](*map(self._get_column, operands)))
        return self._all_rows ^ rows if atom.op == "isnan" else rows

    def _is_implied(self, literal: Term) -> bool:
        return self._solver.is_satisfiable(self._root, t.not_(literal)) is False

    def _get_domain(self, application: Term) -> list[Term] | None:
        if application.data.unfold is not None:
            raise NotTabulable
        if application not in self._domains:
            is_integer = application.sort is INT and application in self._constrained_unknowns
            values = (
                self._solver.list_values(self._root, application, MAX_DOMAIN_SIZE) if is_integer else None
            )
            self._domains[application] = list(map(t.constant, values)) if values else None
        return self._domains[application]

    def _get_column(self, term: Term) -> Column:
        if term not in self._columns:
            raise _MissingColumn(term)
        return self._columns[term]

    def _add_column(self, term: Term) -> None:
        if domain := self._domains.get(term):
            indices = self._repeat_rows(np.full(self._row_count, len(domain)))
            self._columns[term] = indices
        else:
            self._insert_into_order(term)
        self._resize(len(self._columns[term]))
        columns = self._columns.keys()
        self._apply_facts([fact for fact, unknowns in self._unapplied_facts.items() if unknowns <= columns])

    def _repeat_rows(self, counts: NDArray[np.int64]) -> Column:
        """Repeat each row `counts` times, and return the number of each copy."""
        if counts.sum() > 2 * MAX_ROWS or counts.max(initial=0) > np.iinfo(np.int8).max:
            raise NotTabulable
        self._columns = {term: column.repeat(counts) for term, column in self._columns.items()}
        return (np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)).astype(np.int8)

    def _insert_into_order(self, term: Term) -> None:
        """Put `term` below, at and above each rank of each row, and for a float also at NaN."""
        peers = [other for other in self._columns if other.sort is term.sort and not self._domains.get(other)]
        rank_counts = np.zeros(self._row_count, np.int64)
        for peer in peers:
            rank_counts = np.maximum(rank_counts, self._columns[peer] + 1)
        may_be_nan = term.sort is FLOAT and not self._is_implied(f.is_number(term))
        positions = self._repeat_rows(2 * rank_counts + 1 + may_be_nan) - np.int8(may_be_nan)
        columns, ranks = self._columns, positions // 2  # position -1 is NaN, and an odd position is a tie
        for peer in peers:
            columns[peer] += (positions % 2 == 0) & (columns[peer] >= ranks)
        columns[term] = ranks
        is_kept = _find_consistent_rows({member: columns[member] for member in (*peers, term)})
        self._columns = {other: column[is_kept] for other, column in columns.items()}

    def _evaluate_fact(self, fact: Term) -> Rows:
        """Evaluate `fact` from the columns alone. With the help of the root it would hold in every row."""
        self.clear_caches()
        self._consults_root = False
        try:
            return self._evaluate_formula(fact)
        finally:
            self._consults_root = True

    def _apply_facts(self, facts: Iterable[Term]) -> None:
        """Remove the rows that violate one of `facts`, where the present columns can tell."""
        rows = self._all_rows
        for fact in facts:
            with suppress(_MissingColumn, NotTabulable):
                rows &= self._evaluate_fact(fact)
                del self._unapplied_facts[fact]
        is_kept = _unpack_rows(rows, self._row_count)
        self._columns = {term: column[is_kept] for term, column in self._columns.items()}
        if rows.bit_count() > MAX_ROWS:
            raise NotTabulable
        self._resize(rows.bit_count())


def _is_disequality(fact: Term) -> bool:
    return fact.op == "not" and fact.args[0].op == "=0"


@t.memoize
def _find_unknowns(term: Term) -> frozenset[Term]:
    """Return the outermost applications in `term`."""
    return (
        frozenset([term]) if term.op == "apply" else frozenset[Term]().union(*map(_find_unknowns, term.args))
    )


@t.memoize
def _rebuild_term(term: Term, operands: tuple[Term, ...]) -> Term:
    return t.rebuild_term(term, operands)


def _collect_cases(pairs: Iterable[tuple[Term, Rows]]) -> Cases:
    cases: Cases = {}
    for value, rows in pairs:
        if rows:
            cases[value] = cases[value] | rows if value in cases else rows
    if len(cases) > MAX_CASES:
        raise NotTabulable
    return cases


def _match_comparison(atom: Term) -> tuple[str, tuple[Term, ...]]:
    """Return a key of `_RELATIONS` and two unknowns or constants. Any other `atom` gives no operands."""
    relation, operands = atom.op, atom.args
    if atom.op == "isnan":
        relation, operands = "feq", 2 * atom.args
    elif atom.op in ("<=0", "=0"):
        sort, (summands, offset) = atom.args[0].sort, t.split_linear(atom.args[0])
        sides = {weight: term for term, weight in summands}
        relation = "fle" if atom.op == "<=0" else "feq"
        if len(sides) != len(dict(t.split_linear(atom.args[0])[0])) or not sides.keys() <= {1, -1}:
            return "", ()
        if len(sides) == 2 and offset != 0:
            if (relation, sort, offset) != ("fle", INT, 1):
                return "", ()
            relation = "flt"
        left = sides.get(1) or t.combine_linear(sort, (), offset)
        operands = left, sides.get(-1) or t.combine_linear(sort, (), -offset)
    is_ordered = all(term.op == "apply" or (term.is_constant and term.data == term.data) for term in operands)
    return (relation, operands) if relation in _RELATIONS and is_ordered else ("", ())


def _find_consistent_rows(ranks: dict[Term, Column]) -> NDArray[np.bool_]:
    """Return whether each row gives the constants among the terms of one sort their true order."""
    constants = sorted((term for term in ranks if term.is_constant), key=lambda term: term.data)
    highest_ranks = np.max(list(ranks.values()), axis=0)
    is_consistent = np.ones(len(highest_ranks), np.bool_)
    for lower, upper in pairwise(constants):
        max_gap = min(upper.data - lower.data, len(ranks)) if lower.sort is INT else len(ranks)
        is_consistent &= (ranks[lower] < ranks[upper]) & (ranks[upper] - ranks[lower] <= max_gap)
    for constant in constants:
        if constant.data in (-inf, inf):
            is_consistent &= ranks[constant] == (highest_ranks if constant.data > 0 else 0)
    return is_consistent


def _pack_rows(flags: NDArray[np.bool_]) -> Rows:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _unpack_rows(rows: Rows, row_count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(rows.to_bytes((row_count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=row_count, bitorder="little").astype(np.bool_)
