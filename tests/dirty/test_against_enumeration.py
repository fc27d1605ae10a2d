"""Compares every uncertainty model with the definition by enumeration, on small tables with many ties."""

import math
import os
import random
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import provenn
from provenn.dirty import scheduler
from provenn.dirty.model import candidates
from provenn.dirty.solvers import smt_search
from provenn.errors import InputError
from provenn_spec import worlds as spec
from provenn_spec.worlds import OrSet

pytestmark = pytest.mark.filterwarnings("ignore::provenn.dirty.table.features.DirtyDataWarning")

ROUND_COUNT = int(os.environ.get("PROVENN_TEST_ROUNDS", "20"))
GRID = (0, 1, 2)
KEY = [("a", "*")]
CHAINS = [
    [("a", "b")],
    [("a", "b"), ("ac", "d")],
    [("", "a"), ("b", "c")],
    [("a", "b"), ("ac", "b"), ("ad", "b")],
]
CHAINS += [[("a", "y")], [("u", "v")], [("a", "b"), ("ab", "c")]]
NON_CHAINS = [
    [("a", "b"), ("b", "a")],
    [("a", "c"), ("b", "c")],
    [("a", "b"), ("c", "d")],
    [("a", "b"), ("b", "y")],
]
NON_FEATURE_FDS = [
    fds for fds in CHAINS + NON_CHAINS if not any(set(left + right) & set("uvy") for left, right in fds)
]
FEATURE_FDS = [KEY, [("a", "y")], [("a", "u"), ("b", "y")], [("a", "uy"), ("b", "u")], [("u", "y")]]
FEATURE_FDS += [[("a", "u"), ("u", "y")], [("a", "w"), ("ab", "y")]]
MODELS = {
    "key": {"fds": [KEY]},
    "chain": {"fds": CHAINS},
    "no chain": {"fds": NON_CHAINS},
    "nulls": {"fds": NON_FEATURE_FDS, "null_fraction": 0.25},
    "nulls ignored": {"fds": NON_FEATURE_FDS, "null_fraction": 0.25, "fd_nulls": "ignore"},
    "or-sets": {"or_sets": 3},
    "codd": {"missing": 3},
    "removals": {"removed": 3},
    "flips": {"flips": 2},
    "removals and flips": {"removed": 2, "flips": 1, "max_row_count": 5},
    "removals of incomplete rows": {"removed": 2, "missing": 2, "max_row_count": 7},
    "dependencies and cells": {"fds": NON_FEATURE_FDS, "or_sets": 1, "missing": 2},
    "all models": {
        "fds": NON_FEATURE_FDS,
        "or_sets": 1,
        "missing": 1,
        "removed": 1,
        "flips": 1,
        "max_row_count": 5,
    },
    "uncertain cells ignored by dependencies": {"fds": FEATURE_FDS, "missing": 3, "fd_nulls": "ignore"},
    "value-dependent": {"fds": FEATURE_FDS, "missing": 2},
    "value-dependent, with nulls and budgets": {
        "fds": FEATURE_FDS,
        "missing": 2,
        "null_fraction": 0.1,
        "removed": 1,
        "max_row_count": 5,
    },
    "value-dependent or-sets": {"fds": FEATURE_FDS[:4], "or_sets": 3, "flips": 1, "max_row_count": 5},
}


@dataclass
class Case:
    table: list
    options: dict
    fds: list
    labels: list
    has_interval: bool

    def build_frame(self):
        cells = [{c: None if isinstance(x, OrSet) else x for c, x in row.items()} for row in self.table]
        return pd.DataFrame(cells, index=range(100, 100 + len(cells))).astype({"u": float, "v": float})

    def run_certify(self, queries):
        return provenn.certify(
            self.build_frame(), pd.DataFrame(queries), "y", ["u", "v", "w"], **self.options
        )

    def enumerate_worlds(self):
        get_option, all_rows = self.options.get, range(100, 100 + len(self.table))
        return spec.enumerate_worlds(
            self.table,
            "y",
            self.labels,
            self.fds,
            ignore_nulls=get_option("fd_nulls") == "ignore",
            removable=[row - 100 for row in get_option("removable", all_rows)],
            max_removed=get_option("max_removed", 0),
            flippable=[row - 100 for row in get_option("flippable", all_rows)],
            max_flips=get_option("max_flips", 0),
        )

    def count_outcomes(self, worlds, query, any_ties):
        def compute_key(row):
            distances = [abs(row["u"] - query["u"]), abs(row["v"] - query["v"])] + 2 * [
                row["w"] != query["w"]
            ]
            return (
                max(distances)
                if self.options["p"] == math.inf
                else sum(distance ** self.options["p"] for distance in distances)
            )

        return spec.count_outcomes(worlds, "y", compute_key, self.options["k"], any_ties)


def create_case(
    rng,
    fds=([],),
    null_fraction=0,
    or_sets=0,
    missing=0,
    removed=0,
    flips=0,
    max_row_count=8,
    fd_nulls="value",
):
    row_count, labels, words = (
        rng.randint(1, max_row_count),
        rng.choice(["A", "AB", "AAAB", "ABC", "ABCD"]),
        rng.choice(["r", "rs"]),
    )
    table = [
        {c: None if rng.random() < null_fraction else rng.randrange(rng.choice([2, 4])) for c in "abcd"}
        | {"u": rng.choice(GRID), "v": rng.choice(GRID), "w": rng.choice(words), "y": rng.choice(labels)}
        for _ in range(row_count)
    ]
    dependencies = rng.choice(fds)
    options = {
        "k": rng.choice([1, 2, 3, 3, 4, 5]),
        "p": rng.choice([1, 2, 2, math.inf]),
        "fd_nulls": fd_nulls,
    }
    options |= {
        "ties": rng.choice(["row", "row", "any"]),
        "choices": {},
        "ranges": {"u": (0, 2), "v": (0, 2)},
    }
    options["fds"] = [f"{', '.join(left)} -> {', '.join(right)}" for left, right in dependencies]
    cells = [(row, column) for row in range(1, row_count) for column in "uvwy"]
    cells = rng.sample(cells, min(len(cells), or_sets + missing))
    for row, column in cells:
        table[row][column] = None
    for row, column in cells[:or_sets]:
        values = {"y": labels, "w": "rs"}.get(column, GRID)
        table[row][column] = OrSet(tuple(sorted(set(rng.choices(values, k=3)))))
        options["choices"][100 + row, column] = list(table[row][column].values)

    def list_column_values(column):
        recorded_cells = [row[column] for row in table if row[column] is not None]
        return tuple(
            sorted(
                {x for cell in recorded_cells for x in (cell.values if isinstance(cell, OrSet) else [cell])}
            )
        )

    for row, column in cells[or_sets:]:
        table[row][column] = OrSet(list_column_values(column) if column in "wy" else GRID)
    for max_budget, budget_name, selection_name in (
        (removed, "max_removed", "removable"),
        (flips, "max_flips", "flippable"),
    ):
        if max_budget:
            options[budget_name] = rng.randint(0, max_budget)
            if rng.random() < 0.5:
                options[selection_name] = [100 + row for row in range(row_count) if rng.random() < 0.6]
    columns = [
        (left, [c for c in (table[0] if right == "*" else right) if c not in left])
        for left, right in dependencies
    ]
    return Case(
        table,
        options,
        columns,
        list(list_column_values("y")),
        any(column in "uv" for _, column in cells[or_sets:]),
    )


def create_queries(rng):
    return [{"u": rng.choice(GRID), "v": rng.choice((*GRID, 5)), "w": rng.choice("rst")} for _ in range(3)]


@pytest.fixture
def small_cutoffs(monkeypatch):
    """Route small tables through the k-d trees, with cutoffs that exclude rows."""
    monkeypatch.setattr(candidates, "MIN_INDEXED_ROWS", 2)
    monkeypatch.setattr(candidates, "_is_searched", lambda source, count: count < len(source.rows))
    monkeypatch.setattr(scheduler, "_get_initial_candidate_count", lambda problem: 1)
    monkeypatch.setattr(smt_search, "_get_initial_candidate_count", lambda problem, budget: 1)


def extract_cells(frame):
    return [(i - 100, [row[c] for c in "uvwy"]) for i, row in frame.sort_index().iterrows()]


def extract_tables(worlds):
    return [[(i, [dict(row)[c] for c in "uvwy"]) for i, row in world.rows] for world in worlds]


def predict_winner(certificate, world, query, p):
    if world.empty:
        return None
    model = provenn.KNeighborsClassifier(min(certificate.k, len(world)), p=p)
    model.fit(certificate.encode(world), world["y"].to_numpy(str))
    probabilities = model.predict_proba(certificate.encode(pd.DataFrame([query])))[0]
    return (
        model.classes_[probabilities.argmax()] if (probabilities == probabilities.max()).sum() == 1 else None
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("use_heuristics", [True, False])
def test_answers_and_witnesses_match_enumeration(model, use_heuristics, small_cutoffs, monkeypatch):
    if not use_heuristics:  # Z3 alone
        monkeypatch.setattr(smt_search, "find_greedy_scenario", lambda *_: None)
        monkeypatch.setattr(scheduler, "_screen_queries", lambda *_: None)
    statuses = Counter()
    for seed in range(ROUND_COUNT if use_heuristics else ROUND_COUNT // 2):
        rng = random.Random(f"{model} {use_heuristics} {seed}")
        case, queries = create_case(rng, **MODELS[model]), create_queries(rng)
        certificate, worlds = case.run_certify(queries), case.enumerate_worlds()
        for i, answer in enumerate(certificate.to_frame().itertuples()):
            top_label_sets = case.count_outcomes(worlds, queries[i], case.options["ties"] == "any")
            possible_labels = sorted(frozenset().union(*top_label_sets))
            statuses[answer.status] += 1
            if model.startswith("value-dependent"):
                assert answer.status != "certain" or spec.is_certain(top_label_sets), seed
                assert set(possible_labels) <= set(answer.possible_labels), seed
            else:
                assert answer.status == ("certain" if spec.is_certain(top_label_sets) else "uncertain"), seed
                assert answer.possible_labels == possible_labels, seed
            assert answer.label == (possible_labels[0] if answer.status == "certain" else None), seed
            if answer.status == "uncertain":
                witness = certificate.witness(i)
                winners = [
                    predict_winner(certificate, world, queries[i], case.options["p"]) for world in witness
                ]
                assert winners == [None] or (None not in winners and len(set(winners)) == 2), seed
                assert all(extract_cells(world) in extract_tables(worlds) for world in witness), seed
    assert statuses["certain"] and statuses["uncertain"] and statuses["unknown"] <= statuses.total() / 10


@pytest.mark.parametrize("model", [model for model in MODELS if not model.startswith("value-dependent")])
def test_counts_and_samples_match_enumeration(model, small_cutoffs):
    for seed in range(ROUND_COUNT // 2):
        rng = random.Random(f"{model} {seed}")
        case, query = create_case(rng, **MODELS[model]), create_queries(rng)[0]
        certificate = case.run_certify([query])
        if case.has_interval:
            with pytest.raises(InputError, match="uncertain cell is an interval"):
                certificate.counts(0)
            continue
        worlds_by_winner = {}
        for world in case.enumerate_worlds():
            (top_labels,) = case.count_outcomes([world], query, False)
            worlds_by_winner.setdefault(min(top_labels) if len(top_labels) == 1 else None, []).append(world)
        assert certificate.counts(0) == {label: len(worlds) for label, worlds in worlds_by_winner.items()}, (
            seed
        )
        for label, worlds in worlds_by_winner.items():
            assert extract_cells(certificate.sample(0, label, seed)) in extract_tables(worlds), seed


@pytest.mark.parametrize("model", ["removals", "flips", "all models"])
def test_max_budget_matches_enumeration(model):
    kind = "flips" if model == "flips" else "removed"
    for seed in range(ROUND_COUNT // 2):
        rng = random.Random(seed)
        case, query = create_case(rng, **MODELS[model] | {"max_row_count": 5}), create_queries(rng)[0]
        certain_budgets = []
        for budget in range(len(case.table) + 1):
            budget_case = replace(case, options=case.options | {f"max_{kind}": budget})
            if spec.is_certain(
                budget_case.count_outcomes(
                    budget_case.enumerate_worlds(), query, case.options["ties"] == "any"
                )
            ):
                certain_budgets.append(math.inf if budget == len(case.table) else budget)
        np.testing.assert_equal(
            case.run_certify([query]).max_budget(kind).item(), max(certain_budgets, default=math.nan)
        )


@pytest.mark.parametrize("model", ["key", "chain", "no chain", "nulls", "nulls ignored"])
def test_min_and_forbidden_repairs_match_enumeration(model):
    for seed in range(ROUND_COUNT):
        rng = random.Random(seed)
        case = create_case(rng, **MODELS[model])
        frame, fds, fd_nulls = case.build_frame(), case.options["fds"], case.options["fd_nulls"]
        repairs = [[100 + row for row, _ in world.rows] for world in case.enumerate_worlds()]
        weights = pd.Series([rng.randint(-4, 6) / 2 for _ in frame.index], frame.index)
        min_rows = provenn.min_repair(frame, fds, weights[::-1], fd_nulls=fd_nulls).index.tolist()
        assert min_rows in repairs
        assert weights[min_rows].sum() == min(weights[rows].sum() for rows in repairs)
        forbidden_rows = [row for row in frame.index if rng.random() < 0.3]
        allowed_repairs = [rows for rows in repairs if not set(rows) & set(forbidden_rows)]
        repair = provenn.forbidden_repair(frame, fds, forbidden_rows, fd_nulls=fd_nulls)
        assert repair.index.tolist() in allowed_repairs if allowed_repairs else repair is None


@pytest.mark.parametrize("fds", [["a -> *"], ["a -> b"], ["a -> b", "a, c -> d"]])
@pytest.mark.parametrize("ties", ["row", "any"])
def test_compiled_search_matches_z3_on_larger_tables(fds, ties, monkeypatch):
    rng = np.random.default_rng(len(fds[0]) + len(fds))
    row_count = 1500
    train = pd.DataFrame(
        {c: rng.integers(0, n, row_count) for c, n in zip("abcd", (900, 2, 2, 2), strict=True)}
    )
    train[["u", "v"]] = rng.integers(0, 25, (row_count, 2)).astype(float)
    train["w"] = rng.choice([f"w{n}" for n in range(20)], row_count)
    train["y"] = np.where(rng.random(row_count) < 0.2, rng.integers(0, 4, row_count), train["u"] // 9).astype(
        float
    )
    queries = train.sample(40, random_state=0)
    if fds != ["a -> *"]:
        for column in "uvwy":
            train.loc[rng.random(row_count) < 0.04, column] = None
    options = {"features": ["u", "v", "w"], "k": 5, "fds": fds, "ties": ties}
    compiled_result = provenn.certify(train, queries, "y", **options)
    compiled_result.check_witnesses()
    monkeypatch.setattr(candidates, "_is_searched", lambda source, count: False)
    pd.testing.assert_frame_equal(
        provenn.certify(train, queries, "y", **options).to_frame(), compiled_result.to_frame()
    )
    monkeypatch.undo()
    monkeypatch.setattr(scheduler, "_screen_queries", lambda *_: None)
    solver_result = provenn.certify(train, queries[:12], "y", timeout=None, **options)
    pd.testing.assert_frame_equal(
        solver_result.to_frame(), compiled_result.to_frame()[:12], check_dtype=False
    )
