"""Checks the formulas that `provenn.certify` passes to Z3 against the definition by enumeration.

The production encoder runs on every table within a bound. For each formula, Z3 shows that it has no model
outside the definition, and finds a model for every case inside it.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement, permutations, product

import numpy as np
import pandas as pd
import z3

from provenn.dirty.api import certify
from provenn.dirty.model.conflicts import Conflicts
from provenn.dirty.model.dependencies import Dependency
from provenn.dirty.search.leaves import find_neighborhood
from provenn.dirty.solvers import smt_encoding
from provenn.dirty.solvers.smt_encoding import Formula, format_at_most, format_or
from provenn_proofs.checker.errors import Undecided
from provenn_proofs.result import Result, Verdict
from provenn_proofs.script_export import report_unsatisfiable
from provenn_spec import worlds

type Table = list[dict[Hashable, Hashable]]
TWO_FDS = [Dependency(("a",), ("b",)), Dependency(("c",), ("d",))]


class _ModelChecker:
    def __init__(self) -> None:
        self._solver, self.query_count = z3.SimpleSolver(z3.Context()), 0
        self._solver.set(ctrl_c=False)
        self._solver.push()
        self._commands = ""

    def load_formula(self, formula: Formula, *commands: str) -> None:
        self._commands = "\n".join([str(formula), *commands])
        self._parser = z3.ParserContext(self._solver.ctx)
        self._solver.pop()
        self._solver.push()
        self._solver.add(self._parser.from_string(self._commands))

    def is_term_satisfiable(self, term: str) -> bool:
        self.query_count += 1
        answer = self._solver.check(*self._parser.from_string(f"(assert {term})"))
        if answer == z3.unknown:
            raise Undecided(f"Z3 could not decide {term}")
        if answer == z3.unsat:
            report_unsatisfiable(lambda: z3.parse_smt2_string(f"{self._commands}\n(assert {term})"))
        return bool(answer == z3.sat)

    def has_exact_models(self, outcomes: Collection[str], assumption: str = "true") -> bool:
        has_other_model = self.is_term_satisfiable(f"(and {assumption} (not {format_or(outcomes)}))")
        return not has_other_model and all(
            self.is_term_satisfiable(f"(and {assumption} {outcome})") for outcome in outcomes
        )

    def build_result(self, name: str, bound: int, scope: str, failure: object | None) -> Result:
        if failure is not None:
            return Result(
                name, Verdict.REFUTED, bound, counterexample=repr(failure), obligations=self.query_count
            )
        return Result(name, Verdict.BOUNDED, bound, scope=scope, obligations=self.query_count)


def _format_literals(literals: Mapping[str, bool]) -> str:
    return f"(and true {' '.join(name if value else f'(not {name})' for name, value in literals.items())})"


def _enumerate_partitions(row_count: int) -> list[tuple[int, ...]]:
    numberings = product(range(row_count), repeat=row_count)
    return [
        numbering
        for numbering in numberings
        if all(numbering[i] <= max(numbering[:i], default=-1) + 1 for i in range(row_count))
    ]


def _enumerate_conflict_graphs(row_count: int) -> dict[frozenset[tuple[int, int]], Table]:
    """Return one table for each conflict graph that a -> b can produce on `row_count` rows."""
    tables: Iterator[Table] = (
        [{"a": a, "b": b} for a, b in zip(*partition_pair, strict=True)]
        for partition_pair in product(_enumerate_partitions(row_count), repeat=2)
    )
    return {frozenset(worlds.find_conflicts(table, table, TWO_FDS[:1])): table for table in tables}


def _build_conflicts(table: Table, fds: Sequence[Dependency]) -> Conflicts:
    return Conflicts(len(table), fds, {name: np.array([row[name] for row in table]) for name in table[0]})


def _enumerate_two_fd_tables(row_count: int, near_count: int) -> Iterator[Table]:
    """Yield one table with two dependencies for each distinct conflict pattern on `row_count` rows.

    Patterns are equal if they differ by permutations within the first `near_count` rows and within the
    others.
    """
    graphs, seen_patterns = _enumerate_conflict_graphs(row_count), set()
    orders = [
        a + b for a in permutations(range(near_count)) for b in permutations(range(near_count, row_count))
    ]
    for first_graph, second_graph in combinations_with_replacement(graphs, 2):
        if frozenset([first_graph, second_graph]) not in seen_patterns:
            seen_patterns |= {
                frozenset(
                    frozenset((order[s], order[t]) for s, t in pairs) for pairs in (first_graph, second_graph)
                )
                for order in orders
            }
            yield [
                row | {"c": second_row["a"], "d": second_row["b"]}
                for row, second_row in zip(graphs[first_graph], graphs[second_graph], strict=True)
            ]


def check_repair_formula(bound: int = 4) -> Result:
    checker = _ModelChecker()

    def is_encoding_correct(table: Table, near_rows: range) -> bool:
        formula = Formula()
        context_rows = smt_encoding.encode_repairs(formula, _build_conflicts(table, TWO_FDS), near_rows)
        checker.load_formula(formula)
        repairs = worlds.enumerate_repairs(len(table), worlds.find_conflicts(table, table, TWO_FDS))
        expected_models = {_format_literals({f"x{t}": t in repair for t in near_rows}) for repair in repairs}
        subset_terms = [
            _format_literals({f"x{t}": False for t in context_rows if t not in repair}) for repair in repairs
        ]
        return checker.has_exact_models(expected_models) and not checker.is_term_satisfiable(
            f"(not {format_or(subset_terms)})"
        )

    sizes = [
        (row_count, near_count) for row_count in range(1, bound + 1) for near_count in range(1, row_count + 1)
    ]
    cases = (
        (table, range(near_count))
        for row_count, near_count in sizes
        for table in _enumerate_two_fd_tables(row_count, near_count)
    )
    scope = (
        f"two dependencies, up to {bound} rows, any of them near; one numbering of each pattern of conflicts"
    )
    return checker.build_result(
        "repair_formula", bound, scope, next((case for case in cases if not is_encoding_correct(*case)), None)
    )


def check_vote_formula(bound: int = 3) -> Result:
    checker = _ModelChecker()

    def is_encoding_correct(table: Table, k: int, budget: int) -> bool:
        cells = [
            {column: cell.values if isinstance(cell, worlds.OrSet) else cell for column, cell in row.items()}
            for row in table
        ]
        certificate = certify(
            pd.DataFrame(cells),
            pd.DataFrame({"u": []}),
            "y",
            ["u"],
            k,
            ["a -> b"],
            max_removed=budget,
            max_flips=budget,
        )
        problem, labels, rows = certificate._state.problem, certificate.labels, range(len(table))
        encoding = smt_encoding.Encoding(
            problem, find_neighborhood(problem, np.zeros(1), bound), certificate._state.budget
        )
        goals = [*encoding.labels, len(labels)]
        checker.load_formula(encoding.formula, *map(encoding.encode_goal, goals))
        expected_models: dict[Hashable, set[str]] = {goal: set() for goal in goals}
        for world in worlds.enumerate_worlds(
            table,
            "y",
            labels,
            TWO_FDS[:1],
            removable=rows,
            flippable=rows,
            max_removed=budget,
            max_flips=budget,
        ):
            (nearest,) = worlds.enumerate_neighbor_sets(
                [float(str(row["u"])) for row in world.to_table()], k, False
            )
            votes = {world.rows[t][0]: labels.index(world.to_table()[t]["y"]) for t in nearest}
            vote_literals = {
                f"y{t}_{y}": True for t, y in votes.items() if f"y{t}_{y}" in encoding.formula.variables
            }
            for goal in worlds.find_top_labels(votes.values()) or [len(labels)]:
                expected_models[goal].add(
                    _format_literals({f"v{t}": t in votes for t in rows} | vote_literals)
                )
        return all(checker.has_exact_models(expected_models[goal], f"g{goal}") for goal in goals)

    scope = (
        f"one dependency, up to {bound} rows, every labeling and k; plain, with or-sets in the first row, "
        f"and with one removal and one flip"
    )
    failure = next((case for case in _enumerate_vote_cases(bound) if not is_encoding_correct(*case)), None)
    return checker.build_result("vote_formula", bound, scope, failure)


def _enumerate_vote_cases(bound: int) -> Iterable[tuple[Table, int, int]]:
    for row_count in range(1, bound + 1):
        for base_table, labels, k in product(
            _enumerate_conflict_graphs(row_count).values(),
            _enumerate_partitions(row_count),
            range(1, row_count + 1),
        ):
            table = [
                row | {"u": t, "y": y} for t, (row, y) in enumerate(zip(base_table, labels, strict=True))
            ]
            yield table, k, 0
            yield table, k, 1
            yield (
                [table[0] | {"u": worlds.OrSet((0, 1.5, row_count)), "y": worlds.OrSet((0, 1))}, *table[1:]],
                k,
                0,
            )


def check_matching_reduction(bound: int = 3) -> Result:
    checker, fds = _ModelChecker(), [Dependency(("a",), ("b",)), Dependency(("b",), ("a",))]

    def is_encoding_correct(edges: Sequence[tuple[int, ...]]) -> bool:
        table: Table = [{"a": a, "b": b} for a, b in edges]
        rows = range(len(edges))
        incident_edges = [
            [[f"x{t}" for t in rows if edges[t][side] == end] for end in range(bound)] for side in (0, 1)
        ]
        matching = [format_at_most(1, incident_terms) for side in incident_edges for incident_terms in side]
        maximal = [format_or(incident_edges[0][a] + incident_edges[1][b]) for a, b in edges]
        is_maximal_matching = f"(and {' '.join(matching + maximal)})"
        repairs = worlds.enumerate_repairs(len(table), worlds.find_conflicts(table, table, fds))
        is_repair = format_or([_format_literals({f"x{t}": t in repair for t in rows}) for repair in repairs])
        formula = Formula()
        smt_encoding.encode_repairs(formula, _build_conflicts(table, fds), rows)
        formula.define_term("encoded", formula.pop_constraints())
        checker.load_formula(formula)
        return not checker.is_term_satisfiable(
            f"(or (xor {is_maximal_matching} {is_repair}) (xor {is_maximal_matching} encoded))"
        )

    all_edges = list(product(range(bound), repeat=2))
    graphs = (edges for edge_count in range(1, bound**2 + 1) for edges in combinations(all_edges, edge_count))
    scope = f"every bipartite graph with up to {bound} vertices a side"
    return checker.build_result(
        "matching_reduction",
        bound,
        scope,
        next((edges for edges in graphs if not is_encoding_correct(edges)), None),
    )
