"""`provenn.certify` through its public interface."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier

import provenn
from provenn import debug
from provenn.dirty import scheduler
from provenn.dirty.deadline import GaveUp
from provenn.dirty.model.dependencies import Dependency, find_chain_steps
from provenn.dirty.search import enumeration
from provenn.dirty.table.features import DirtyDataWarning
from provenn.errors import InputError

EXAMPLE_TABLE = pd.DataFrame(
    {"A": [1, 1, 2, 2, 3, 4], "B": [0, 2, 0, 5, 1, 2], "C": list("abacad"), "Label": [0, 0, 2, 1, 0, 2]}
)
ORIGIN = pd.DataFrame({"A": [0], "B": [0]})
LINE_TABLE = pd.DataFrame({"x": [0.0, 1.0, 2.0, 3.0, None], "y": list("aabbb")})


def create_queries(*values):
    return pd.DataFrame({"x": values})


def get_statuses(*arguments, **options):
    return provenn.certify(*arguments, **options).to_frame()["status"].tolist()


def create_noisy_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((row_count, 2)) * [1, 100], columns=["u", "v"])
    table[["a", "b"]] = rng.integers(0, row_count, (row_count, 2))
    return table.assign(y=(table["u"] + rng.normal(0, 0.1, row_count) > 0.5).astype(int))


@pytest.mark.parametrize("level", [0, 1, 2])
def test_key_example_is_certain_at_every_debug_level(level):
    with debug.at_level(level):
        certificate = provenn.certify(EXAMPLE_TABLE, ORIGIN, label="Label", k=3, fds=["A -> B"])
    assert certificate.to_frame().iloc[0].tolist() == ["certain", 0, [0], "wins in every world"]
    assert certificate.counts(0) == {0: 4}
    assert certificate.shares(0) == {0: 1.0}
    assert certificate.method == "key sweep"


def test_repair_retains_rows_with_equal_sides():
    train = pd.DataFrame({"a": 1, "b": [1, 1, 2], "x": [0, 1, 2], "y": list("pqp")})
    certificate = provenn.certify(train, create_queries(0), "y", k=2, fds="a -> b")
    assert certificate.method == "lhs chain dynamic program"
    assert certificate.counts(0) == {"p": 1, None: 1}


@pytest.mark.parametrize(
    ("fds", "is_chain"),
    [("A>B AC>B AD>B", True), ("AB>C B>D", True), ("A>B AB>C", True), ("A>C B>C", False), ("A>B B>A", False)],
)
def test_chain_detection_accepts_equivalent_dependencies(fds, is_chain):
    dependencies = [Dependency(*map(tuple, fd.split(">"))) for fd in fds.split()]
    assert (find_chain_steps(dependencies) is not None) == is_chain


def test_witnesses_replay_in_scikit_learn_with_reported_scale():
    train, queries = create_noisy_table(300), create_noisy_table(40, seed=1)
    train.loc[::25, "v"] = None
    certificate = provenn.certify(train, queries, "y", ["u", "v"], 3, "a -> b", "standard")
    uncertain = np.flatnonzero(certificate.to_frame()["status"] == "uncertain")
    assert len(uncertain)
    for i in uncertain:
        predictions = set()
        for world in certificate.witness(i):
            assert (world.groupby("a")["b"].nunique() == 1).all() and set(world["a"]) == set(train["a"])
            model = KNeighborsClassifier(3).fit(world[["u", "v"]] / certificate.scale, world["y"])
            predictions.add(model.predict_proba(queries[["u", "v"]].iloc[[i]] / certificate.scale).argmax())
        assert predictions == {0, 1}


def test_missing_number_spans_column_range():
    assert get_statuses(LINE_TABLE, create_queries(0.4), "y", k=1) == ["uncertain"]
    assert get_statuses(LINE_TABLE, create_queries(0.4), "y", k=1, choices={"x": [1, 2, 3]}) == ["certain"]
    assert get_statuses(LINE_TABLE, create_queries(0.4), "y", k=1, ranges={(4, "x"): (0.9, 3)}) == ["certain"]
    assert get_statuses(LINE_TABLE.assign(x=[0, 1, 2, 3, {0.5, 9}]), create_queries(0.4, -1), "y", k=1) == [
        "uncertain",
        "certain",
    ]


def test_counts_are_exact_beyond_float_range():
    train = pd.DataFrame({"id": np.arange(3000) // 3, "x": np.arange(3000), "y": np.arange(3000) == 0})
    assert provenn.certify(train, create_queries(0), "y", k=1, fds="id -> *").counts(0) == {
        False: 2 * 3**999,
        True: 3**999,
    }


def test_samples_are_uniform():
    train = pd.DataFrame({"a": [0, 0, 0, 0, 1, 1], "b": [0, 1, 1, 1, 0, 1], "c": [0, 0, 1, 2, 0, 0]})
    train = train.assign(x=range(6), y="p")
    certificate = provenn.certify(train, create_queries(0), "y", k=1, fds=["a -> b", "a, b -> c"])
    sample_counts = Counter(tuple(certificate.sample(0, "p", seed).index) for seed in range(480))
    assert len(sample_counts) == certificate.counts(0)["p"] == 8
    assert all(35 < count < 85 for count in sample_counts.values())


def test_counting_raises_at_timeout_and_size_limit(monkeypatch):
    grid = pd.DataFrame(itertools.product(range(5), repeat=2), columns=["a", "b"]).assign(x=range(25), y=0)
    options = {"k": 3, "fds": ["a -> b", "b -> a"]}
    assert provenn.certify(grid, create_queries(0), "y", **options).counts(0) == {0: math.factorial(5)}
    with pytest.raises(TimeoutError, match="Counting exceeded timeout=0 seconds"):
        provenn.certify(grid, create_queries(0), "y", **options).counts(0, timeout=0)
    monkeypatch.setattr(enumeration, "MAX_LEAF_COUNT", 100)
    with pytest.raises(GaveUp, match="without an lhs chain"):
        provenn.certify(grid, create_queries(0), "y", **options).counts(0)


def test_timeout_affects_only_solver_queries():
    train = pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 2], "x": [0, 1, 9], "y": list("pqp")})
    frame = provenn.certify(
        train, create_queries(0, 9), "y", k=1, fds=["a -> b", "b -> a"], timeout=0
    ).to_frame()
    assert frame["status"].tolist() == ["unknown", "certain"]
    assert frame.iloc[0].tolist()[1:] == [None, ["p", "q"], "the time limit ran out"]


def test_min_repair_raises_at_timeout():
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(0, 200, (900, 2)), columns=["a", "b"]).assign(w=1 + rng.random(900))
    with pytest.raises(TimeoutError):
        provenn.min_repair(edges, ["a -> b", "b -> a"], "w", timeout=0.5)


def test_nulls_in_dependencies_and_queries_follow_documented_rules():
    train = pd.DataFrame({"a": [1, 1], "b": ["s", None], "x": [0, 1], "y": list("pq")})
    assert get_statuses(train, create_queries(0), "y", k=1, fds="a -> b") == ["uncertain"]
    assert get_statuses(train, create_queries(0), "y", k=1, fds="a -> b", fd_nulls="ignore") == ["certain"]
    with pytest.warns(DirtyDataWarning, match="'a' is empty"):
        assert get_statuses(train.assign(a=None), create_queries(0), "y", k=1, fds="a -> b") == ["certain"]
    frame = provenn.certify(train, create_queries(None, 0.0), "y", ["x"], k=1).to_frame()
    assert frame["status"].tolist() == ["unknown", "certain"]
    assert frame["reason"][0] == "the query has no value for x"


def test_unparsable_option_controls_text_in_numeric_column():
    train = LINE_TABLE.assign(x=["0", "1", "2", "3", "0.5%"])
    with pytest.raises(
        InputError, match=r"(?s)1 cell that is not a number.*'0.5%'.*--unparsable missing.*--na"
    ):
        provenn.certify(train, create_queries(0.4), "y")
    assert get_statuses(train, create_queries(0.4), "y", k=1, unparsable="missing") == ["uncertain"]
    assert get_statuses(train, create_queries(0.4), "y", k=1, na="0.5%") == ["uncertain"]
    assert get_statuses(train, create_queries(0.4), "y", k=1, unparsable="drop") == ["certain"]
    assert (
        provenn.certify(train, create_queries(3), "y", k=1, categories="x").to_frame()["label"].item() == "b"
    )


def test_dropped_rows_do_not_shift_choices_or_masks():
    train = pd.DataFrame({"x": ["?!", "0", "5", "6"], "y": list("aabb")}, index=list("pqrs"))
    options = {"k": 1, "unparsable": "drop"}
    assert get_statuses(train, create_queries(1), "y", choices={("s", "x"): [1, 6]}, **options) == [
        "uncertain"
    ]
    assert get_statuses(train, create_queries(1), "y", removable=["q"], **options) == ["uncertain"]
    assert get_statuses(train, create_queries(1), "y", removable=["p", "r"], **options) == ["certain"]


@pytest.mark.parametrize(
    "rows", [[2], [0, 0, 1, 0], np.arange(4) == 2, pd.Series([0, 1, 0, 0], [3, 2, 1, 0]), "z"]
)
def test_row_selection_accepts_labels_masks_and_columns(rows):
    train = LINE_TABLE[:4].assign(z=["no", None, "Yes", "no"])
    assert get_statuses(train, create_queries(0, 1.9), "y", k=1, removable=rows) == ["certain", "uncertain"]


def test_dominant_feature_triggers_warning():
    with pytest.warns(DirtyDataWarning, match="'v' makes up 99.9%"):
        provenn.certify(create_noisy_table(50), create_noisy_table(2), "y", ["u", "v"])
    assert not provenn.certify(
        create_noisy_table(50), create_noisy_table(2), "y", ["u", "v"], scale="range"
    ).warnings


def test_numeric_column_absent_from_queries_is_rejected():
    with pytest.raises(InputError, match=r"lack the numeric columns \['z'\].*--features"):
        provenn.certify(LINE_TABLE.assign(z=1), create_queries(0), "y")
    assert provenn.certify(LINE_TABLE.assign(row_id=range(5)), create_queries(0), "y").features == ["x"]


def test_blank_row_triggers_warning():
    with pytest.warns(DirtyDataWarning, match="no label and no feature: 1, first data row 5"):
        provenn.certify(LINE_TABLE.assign(y=[*"aabb", None]), create_queries(0), "y")


def test_polars_frames_match_pandas_frames():
    columns = {
        "id": [2**60, 2**60 + 1, None, 7, 7],
        "x": [0.0, 1, 2, 3, None],
        "w": ["r", "s", None, "r", "s"],
    }
    columns["y"] = list("abbab")
    queries = {"w": ["r", "s", "t"], "x": [0.0, 1.0, 3.0]}
    options = {"features": ["x", "w"], "k": 1, "fds": "id -> w"}
    actual = provenn.certify(pl.LazyFrame(columns), pl.DataFrame(queries), "y", **options).to_frame()
    frame = pd.DataFrame(columns | {"id": pd.array(columns["id"], "Int64")})
    pd.testing.assert_frame_equal(
        actual, provenn.certify(frame, pd.DataFrame(queries), "y", **options).to_frame()
    )
    assert actual["status"][0] == "certain"


def test_cleaning_order_ranks_rows_by_expected_gain():
    train = pd.DataFrame({"x": [0, 10, 20], "y": [None, None, "a"]}, index=["few", "many", "clean"])
    certificate = provenn.certify(
        train, create_queries(0, 9, 10, 11, 20), "y", k=1, choices={"y": ["a", "b"]}
    )
    order = certificate.cleaning_order()
    assert order["settles"].to_dict() == {"many": 3, "few": 1} and order.index[0] == "many"
    assert certificate.causes(0)["fault"].to_dict() == {"few": "y is missing"}
    assert provenn.certify(train[2:], create_queries(0), "y").cleaning_order().empty


def test_certificate_is_unchanged_by_input_mutation_and_pickling():
    train = LINE_TABLE.copy()
    certificate = provenn.certify(train, create_queries(0.4), "y", k=1)
    expected_worlds = certificate.witness(0)
    train.loc[0, "x"], train.loc[0, "y"] = 99.0, "b"
    for copy in (certificate, pickle.loads(pickle.dumps(certificate))):
        for world, expected in zip(copy.witness(0), expected_worlds, strict=True):
            pd.testing.assert_frame_equal(world, expected)


def test_threads_processes_and_cluster_match_serial_results(monkeypatch):
    from distributed import LocalCluster

    def compute_answers(fds, row_count, **options):
        return provenn.certify(
            create_noisy_table(200),
            create_noisy_table(row_count, 1),
            "y",
            ["u", "v"],
            3,
            fds,
            "range",
            **options,
        ).to_frame()

    monkeypatch.setattr(scheduler, "MIN_WORK_PER_THREAD", 1000)
    pd.testing.assert_frame_equal(
        compute_answers("a -> b", 3000, jobs=2), compute_answers("a -> b", 3000, jobs=1)
    )
    monkeypatch.setattr(scheduler, "MIN_SOLVER_QUERIES_PER_PROCESS", 5)
    non_chain_fds = ["a -> b", "b -> a"]
    expected = compute_answers(non_chain_fds, 70, jobs=1)
    pd.testing.assert_frame_equal(compute_answers(non_chain_fds, 70, jobs=2), expected)
    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp://", host="127.0.0.1"
    ) as cluster:
        pd.testing.assert_frame_equal(
            compute_answers(non_chain_fds, 70, scheduler=cluster.scheduler_address), expected
        )


def test_default_jobs_use_all_cores_only_for_large_calls(monkeypatch):
    requested_jobs = []
    monkeypatch.setattr(scheduler, "resolve_worker_count", lambda jobs: requested_jobs.append(jobs) or 2)
    provenn.certify(
        create_noisy_table(200), create_noisy_table(2000, 1), "y", ["u", "v"], 3, "a -> b", "range"
    )
    assert not requested_jobs
    provenn.certify(
        create_noisy_table(200), create_noisy_table(40_000, 1), "y", ["u", "v"], 3, "a -> b", "range"
    )
    assert set(requested_jobs) == {None}


def test_empty_queries_give_empty_results():
    certificate = provenn.certify(LINE_TABLE, create_queries(0.0)[:0], "y", ["x"])
    assert (
        certificate.to_frame().empty and certificate.max_budget().empty and certificate.cleaning_order().empty
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "Lable"}, "Did you mean 'Label'"),
        ({"fds": ["A -> Lbel"]}, "Did you mean 'Label'"),
        ({"fds": ["A B"]}, "not a functional dependency"),
        ({"fds": ["A ->"]}, "empty right side"),
        ({"features": ["A", "Label"]}, "cannot be a feature"),
        ({"features": ["A", "C"]}, "no column 'C' in the queries"),
        ({"k": 0}, "k must be"),
        ({"jobs": 0}, "jobs"),
        ({"scale": {"A": 0}}, "positive divisor"),
        ({"scale": {"A": 1e-200}}, "must stay within"),
        ({"scale": [1e200, 1e200]}, "larger unit"),
        ({"ranges": {"A": (3, 1)}}, "low then high"),
        ({"choices": {(9, "A"): [1]}}, "row 9"),
        ({"choices": {(0, "A"): []}}, "one or more numbers"),
        ({"choices": {(0, "A"): [1, 2]}, "fds": "A -> B"}, "on the left of a dependency"),
        ({"removable": "C"}, "Boolean column"),
        ({"removable": [True]}, "has 1 values"),
        ({"max_flips": -1}, "at least 0"),
        ({"timeout": math.nan}, "timeout must be"),
        ({"train": EXAMPLE_TABLE[:0]}, "no rows"),
        ({"train": EXAMPLE_TABLE.to_numpy()}, "pandas or polars"),
        ({"train": EXAMPLE_TABLE.assign(A=2**60)}, r"above 2\*\*53"),
        ({"train": EXAMPLE_TABLE.assign(Label=None)}, "is empty"),
    ],
)
def test_invalid_argument_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        provenn.certify(**{"train": EXAMPLE_TABLE, "queries": ORIGIN, "label": "Label"} | options)


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("flags", [[None, True, False], ["?", "True", "FALSE"]])
def test_boolean_column_with_missing_cell_is_default_feature(frame_type, flags):
    train = frame_type({"x": [0.0, 0.5, 2.0], "flag": flags, "y": list("abb")})
    query = frame_type({"x": [0.0], "flag": [True]})
    assert provenn.certify(train, query, "y", k=1, na="?").counts(0) == {"a": 1, "b": 1}
    assert get_statuses(train[:2], query, "y", k=1, na="?") == ["uncertain"]
    assert get_statuses(train, query, "y", k=1, na="?", choices={"flag": ["true"]}) == ["certain"]


@pytest.mark.parametrize(
    ("column", "na"),
    [
        (["0", "1", "-999.0", "?"], ["-999", "?"]),
        (np.float32([0, 1, -99.9, 1]), -99.9),
        (pd.array([0, 1, -99.9, None], "Float32"), "-99.9"),
    ],
)
def test_numeric_na_value_matches_every_dtype(column, na):
    train = pd.DataFrame({"x": column, "y": list("aaba")})
    assert get_statuses(train, create_queries(0.4), "y", k=1, na=na) == ["uncertain"]


def test_missing_label_ranges_over_enum_values():
    train = pl.DataFrame({"x": [0.0, 1.0], "y": pl.Series([None, "a"], dtype=pl.Enum(["a", "b"]))})
    assert get_statuses(train, create_queries(0.0), "y", k=1) == ["uncertain"]


def test_mask_is_not_interpreted_as_index_labels():
    with pytest.raises(InputError, match="has 4 values"):
        get_statuses(LINE_TABLE, create_queries(0.0), "y", k=1, removable=[0, 0, 1, 0])
    line = LINE_TABLE.iloc[:4]
    assert get_statuses(
        line, create_queries(0.0), "y", k=1, removable={row: row == 0 for row in line.index}
    ) == ["certain"]


@pytest.mark.parametrize(("train_values", "query_value"), [([1.5, 2.0], "2.0"), (["other", "2.0"], 2.0)])
def test_integral_float_matches_integer_category(train_values, query_value):
    train = pd.DataFrame({"x": train_values, "y": list("ab")})
    assert provenn.certify(train, create_queries(query_value), "y", k=1, categories="x").to_frame()[
        "label"
    ].tolist() == ["b"]
