"""The arguments of `robustness`, and the methods of its result."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import provenn
from provenn.domains import Box, Interval
from provenn.errors import InputError
from provenn.perturbation import batches
from provenn.perturbation.api import LoadedModel
from provenn.perturbation.backends.protocol import TIMED_OUT, Decision, Status

# "high" exactly when dose > 0.5.
TRAIN = pd.DataFrame({"age": [1.0, 1.0], "dose": [0.0, 1.0]})
MODEL = DecisionTreeClassifier().fit(TRAIN, ["low", "high"])
ROWS = pd.DataFrame({"age": [3.0, 4.0, 5.0], "dose": [0.1, 0.45, 0.8]}, index=["a", "b", "c"])


def compute_status_codes(*arguments, **options):
    return "".join(status[0] for status in provenn.robustness(*arguments, **options).to_frame()["status"])


def test_result_preserves_row_feature_and_label_names():
    result = provenn.robustness(MODEL, ROWS, 0.1)
    assert repr(result) == "Robustness(2 robust, 1 fragile, 0 unknown)"
    assert result.to_frame().loc["b"].to_dict() == {"prediction": "low", "status": "fragile", "reason": ""}
    assert list(result.counterexamples().index) == ["b"]
    assert list(MODEL.predict(result.counterexamples().round(4))) == ["high"]
    assert result.counterexample(0) is None
    assert list(result.counterexample(1)) in result.box(1)
    assert result.box(2) == Box([Interval(5 - 0.1, 5 + 0.1), Interval(0.8 - 0.1, 0.8 + 0.1)])


def test_rows_accept_frames_arrays_lists_and_series():
    polars = pytest.importorskip("polars")
    shuffled = ROWS[["dose", "age"]].assign(note="x")
    for rows in (shuffled, ROWS.to_numpy(), ROWS.to_numpy().tolist(), ROWS.astype("float32")):
        assert compute_status_codes(MODEL, rows, 0.1) == "rfr"
    assert compute_status_codes(MODEL, polars.DataFrame(shuffled.to_dict("list")), 0.1) == "rfr"
    assert (
        compute_status_codes(MODEL, [4, 0.45], 0.1)
        == compute_status_codes(MODEL, shuffled.loc["b"], 0.1)
        == "f"
    )
    assert compute_status_codes(MODEL, ROWS[:0], 0.1) == ""


def test_epsilon_accepts_per_feature_values():
    for epsilon in ([9, 0.35], {"Dose": 0.35, "age": 9}, pd.Series({"dose": 0.35, "age": 9})):
        assert compute_status_codes(MODEL, ROWS, epsilon) == "rff"
    assert compute_status_codes(MODEL, ROWS, [9, 0]) == compute_status_codes(MODEL, ROWS, 0) == "rrr"
    radii = provenn.robustness(MODEL, ROWS, [9, 0.1]).largest_epsilon()
    assert np.allclose(radii["robust_up_to"], [4, 0.5, 3])
    unbounded = provenn.robustness(MODEL, ROWS, [9, 0]).largest_epsilon()
    assert (unbounded["fragile_from"] == np.inf).all()


def test_bounds_restrict_input_domain():
    assert compute_status_codes(MODEL, ROWS[:2], 1.0, bounds=(0, {"age": 9, "dose": 0.5})) == "rr"
    assert compute_status_codes(MODEL, ROWS[:2], 1.0, bounds=Box([Interval.top(), Interval(0, 0.5)])) == "rr"
    assert compute_status_codes(MODEL, ROWS[:2], 1.0, bounds=(0, [9, 0.51])) == "ff"


def test_certified_accuracy_matches_expected_curve_and_plot(tmp_path):
    result = provenn.robustness(MODEL, ROWS, 0.48)
    curve = result.certified_accuracy(["low", "low", "low"], steps=4)
    assert np.allclose(curve.index, [0, 0.12, 0.24, 0.36, 0.48])
    assert np.allclose(3 * curve["certified"], [2, 1, 1, 1, 0])
    assert np.allclose(3 * result.certified_accuracy(steps=4)["certified"], [3, 2, 2, 1, 0])
    figure = result.plot(["low", "low", "low"], tmp_path / "curve.png", steps=4)
    assert np.allclose(figure.axes[0].lines[0].get_ydata(), curve["certified"])
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="labels such as 'low'"):
        result.certified_accuracy([0, 0, 1])


class SignBackend:
    """A stub backend that predicts the sign of one feature, and delegates decisions to `decide_corner`."""

    feature_count, feature_names, has_nan_support = 1, None, False

    def __init__(self, decide_corner):
        self.decide_corner = decide_corner

    def predict(self, points):
        return points[:, 0] > 0

    def decide_boxes(self, points, lower, upper, timeout):
        return [self.decide_corner(corner) for corner in lower]


@pytest.mark.parametrize("candidate", [0.95, -1.0], ids=["unchanged prediction", "outside the box"])
def test_invalid_counterexample_gives_unknown(candidate):
    model = LoadedModel(SignBackend(lambda _: Decision(Status.FRAGILE, np.array([candidate]))))
    assert compute_status_codes(model, [1.0], 0.1) == "u"


def test_timeout_propagates_to_largest_epsilon_and_curve():
    def decide_corner(lower):
        return (
            Decision(Status.ROBUST)
            if lower > 0.5
            else TIMED_OUT
            if lower > 0
            else Decision(Status.FRAGILE, lower)
        )

    result = provenn.robustness(LoadedModel(SignBackend(decide_corner)), [1.0], 1.2)
    robust, fragile, reason = result.largest_epsilon().iloc[0]
    assert 0 < robust < 0.5
    assert 1 <= fragile <= 1.2
    assert reason == "time limit"
    assert result.certified_accuracy(steps=3).to_numpy().tolist() == [[1, 0], [1, 0], [0, 1], [0, 0]]


def test_worker_processes_and_cluster_match_serial_results(monkeypatch):
    distributed = pytest.importorskip("distributed")
    X = np.random.default_rng(0).random((300, 3))
    monkeypatch.setattr(batches, "_MIN_PARALLEL_SECONDS", 0.0)
    monkeypatch.setattr(batches, "_MAX_GROWTH_FACTOR", 1)
    options = {
        "processes": False,
        "n_workers": 1,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        for model in (RandomForestClassifier(5, random_state=0), KNeighborsClassifier()):
            model.fit(X, X[:, 0] > X[:, 1])
            expected, completed_counts = compute_status_codes(model, X, 0.05, jobs=1), []
            assert set(expected) == {"r", "f"}
            assert compute_status_codes(model, X, 0.05, jobs=2, progress=completed_counts.append) == expected
            assert compute_status_codes(model, X, 0.05, scheduler=cluster.scheduler_address) == expected
            assert sum(completed_counts) == len(X)


class TreeSubclass(DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"epsilon": -0.1}, "from 0 to"),
        ({"epsilon": np.inf}, "from 0 to"),
        ({"epsilon": np.nan}, "must be a number"),
        ({"epsilon": "wide"}, "must be a number"),
        ({"epsilon": [1, 2, 3]}, "one number or 2"),
        ({"epsilon": {"age": 1}}, "'dose'"),
        ({"epsilon": {"age": 1, "dose": 1, "weight": 1}}, "'weight'"),
        ({"X": ROWS[["age"]]}, "no column 'dose'"),
        ({"X": np.zeros((2, 3))}, "takes 2 features, but X has 3"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": [[1, np.inf]]}, "infinite"),
        ({"X": [[1, 1e39]]}, "exceeds the limit"),
        ({"X": [[1, "much"]]}, "not a number"),
        ({"X": csr_array(np.eye(2))}, "sparse"),
        ({"X": ROWS.astype({"age": "category"})}, "categorical"),
        ({"bounds": (0, 1)}, r"X\[0, 'age'\] = 3 .* is outside bounds=\(0, 1\)"),
        ({"bounds": 1}, "a pair"),
        ({"timeout": 0}, "timeout"),
        ({"jobs": 0}, "jobs"),
        ({"tolerance": 0.1}, "for regressors"),
        ({"model": DecisionTreeRegressor().fit(TRAIN, [0, 1]), "tolerance": -1}, "tolerance"),
        ({"model": DecisionTreeRegressor().fit(TRAIN, np.eye(2))}, "several outputs"),
        ({"model": DecisionTreeClassifier()}, "not been fitted"),
        ({"model": make_pipeline(MODEL)}, "Pipeline"),
        ({"model": TreeSubclass().fit(TRAIN, [0, 1])}, "TreeSubclass"),
        ({"model": KNeighborsClassifier(1).fit(TRAIN, [0, 1]), "X": [[1, np.nan]]}, "missing"),
    ],
)
def test_invalid_input_reports_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        provenn.robustness(**{"model": MODEL, "X": ROWS, "epsilon": 0.1} | overrides)


MASKED_ROWS = np.ma.masked_equal(ROWS.to_numpy(), 0.45)
MASKED_PAIR = np.ma.array([9.0, 9.0], mask=[False, True])


@pytest.mark.parametrize(
    "arguments",
    [
        {"X": MASKED_ROWS},
        {"X": MASKED_ROWS[1]},
        {"X": list(MASKED_ROWS)},
        {"X": tuple(map(list, MASKED_ROWS))},
        {"X": pd.DataFrame({"age": [1.0], "dose": pd.Series([np.ma.masked], dtype=object)})},
        {"epsilon": MASKED_PAIR},
        {"epsilon": np.ma.masked},
        {"epsilon": list(MASKED_PAIR)},
        {"epsilon": {"age": 1, "dose": np.ma.masked}},
        {"bounds": (0, MASKED_PAIR)},
        {"bounds": np.ma.array([0.0, 9.0], mask=[True, False])},
        {"bounds": np.ma.vstack([-MASKED_PAIR, MASKED_PAIR])},
    ],
)
def test_masked_entries_are_rejected(arguments):
    with pytest.raises(InputError, match="has masked entries"):
        provenn.robustness(MODEL, **{"X": ROWS, "epsilon": 0.1} | arguments)


def test_masked_labels_are_rejected():
    result = provenn.robustness(MODEL, ROWS, 0.1)
    labels = np.ma.array(["low", "low", "high"], mask=[False, True, False])
    for y in (labels, list(labels), list(labels[:, None])):
        with pytest.raises(InputError, match="y has masked entries"):
            result.certified_accuracy(y)


def test_masked_array_without_masked_entries_is_accepted():
    assert (
        compute_status_codes(MODEL, np.ma.array(ROWS.to_numpy(), mask=False), np.ma.array([0.1, 0.1]))
        == "rfr"
    )
