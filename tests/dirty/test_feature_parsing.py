"""Narrow float dtypes, timestamps, query categories and text features."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier

import provenn
from provenn.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Feature")

DAYS = pd.date_range("2023-12-01", periods=30, freq="3D")
TIMESTAMPS = pd.to_datetime(["2024-01-01", "2024-01-02"])


def certify_category(train_values, query_value, **options):
    """Certify `query_value`. The label is B if it matches `train_values[1]`, and otherwise A."""
    train = pd.DataFrame({"x": [0.0, 1.0], "kind": train_values, "y": ["A", "B"]})
    queries = pd.DataFrame({"x": [0.0], "kind": [query_value]})
    return provenn.certify(train, queries, "y", ["x", "kind"], 1, **options).to_frame()["label"].item()


@pytest.mark.parametrize(
    ("train_dtype", "query_dtype"),
    [("f4", "f4"), ("f4", "f8"), ("f8", "f4"), ("Float32", "Float32"), ("f2", "f2")],
)
@pytest.mark.parametrize("scale", [None, [0.3, 0.3]])
def test_narrow_float_grid_matches_integer_grid(train_dtype, query_dtype, scale):
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.integers(0, 8, (40, 2)), columns=["a", "b"])
    queries = pd.DataFrame(rng.integers(0, 8, (100, 2)), columns=["a", "b"])
    labels = rng.integers(0, 2, len(points))
    expected = provenn.certify(points.assign(y=labels), queries, "y", k=3)
    train = (points / 10).astype(train_dtype).assign(y=labels)
    actual = provenn.certify(train, (queries / 10).astype(query_dtype), "y", k=3, scale=scale)
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())
    actual.check_witnesses()


def test_polars_float32_preserves_tie():
    train = pl.DataFrame({"x": np.float32([0.1, 0.3]), "y": [0, 1]})
    certificate = provenn.certify(train, pl.DataFrame({"x": np.float32([0.2, 0.201])}), "y", k=1)
    assert certificate.to_frame()["label"].tolist() == [None, 1]


def test_float32_feature_does_not_widen_ties_of_float64_feature():
    train = pd.DataFrame({"a": np.float32([1, 1]), "b": [1e9, 1e9 + 3], "y": [0, 1]})
    queries = pd.DataFrame({"a": np.float32([1]), "b": [1e9 + 1]})
    assert provenn.certify(train, queries, "y", k=1).to_frame()["label"].tolist() == [0]


@pytest.mark.parametrize("time_zone", [None, "Europe/Paris"])
@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_encoded_timestamps_match_scikit_learn(time_zone, algorithm):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-06-30", tz=time_zone) + pd.to_timedelta(rng.integers(0, 120, 210), "s")
    train, queries = pd.DataFrame({"t": times[:10], "y": [0, 1] * 5}), pd.DataFrame({"t": times[10:]})
    certificate = provenn.certify(train, queries, "y", "t", 5)
    labels = certificate.to_frame()["label"].dropna()
    model = KNeighborsClassifier(5, algorithm=algorithm).fit(certificate.encode(train), train["y"])
    assert len(labels) > 100
    assert labels.tolist() == model.predict(certificate.encode(queries))[labels.index].tolist()
    assert certificate.points()["t"].tolist() == [time.timestamp() for time in times[10:]]


@pytest.mark.parametrize(
    ("train_values", "query_value"),
    [
        *(([False, True], value) for value in (True, 1, "true", " TRUE", "yes", "1")),
        (["false", "true"], True),
        *((TIMESTAMPS, value) for value in ("2024-01-02", "2024-01-02T00:00", datetime.date(2024, 1, 2))),
        (["2024-01-01", "2024-01-02"], TIMESTAMPS[1]),
        ([1.25, 1.5], "1.50"),
        ([3, 7], " 7"),
        (["03", "07"], 7),
    ],
)
def test_query_category_matches_across_types(train_values, query_value):
    assert certify_category(train_values, query_value, categories="kind") == "B"


@pytest.mark.parametrize(
    "query_value", ["Dark Blue", "dark blue ", "darkblue", "dark_blue", "dark\u00a0blue"]
)
@pytest.mark.parametrize("categories", [None, "kind"])
def test_query_category_spelling_variant_is_rejected(query_value, categories):
    with pytest.raises(InputError, match=r"'kind' has .* in the queries but 'dark blue'"):
        certify_category(["red", "dark blue"], query_value, categories=categories)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    ("train_values", "query_value"),
    [(["red", "blue"], "green"), (["03", "07"], "7"), (pd.Categorical(["r", "b"], ["r", "b", "B"]), "B")],
)
def test_different_query_category_is_unseen(train_values, query_value):
    assert certify_category(train_values, query_value, categories="kind") == "A"


def test_query_matching_several_categories_is_rejected():
    with pytest.raises(InputError, match="matches several categories of column 'kind'"):
        certify_category(["07", "007"], 7, categories="kind")


@pytest.mark.parametrize(
    "cells",
    [
        *(
            DAYS.strftime(date_format)
            for date_format in ("%Y_%m_%d", "%d/%b/%Y:%H:%M:%S +0000", "%Y:%m:%d %H:%M:%S", "day %j of %Y")
        ),
        *(
            [template.format(7 * row) for row in range(30)]
            for template in ("Fr. {}.50", "RM{}", "about {} m")
        ),
    ],
)
def test_distinct_text_with_digits_is_rejected(cells):
    train = pd.DataFrame({"value": cells, "y": [0, 1] * 15})
    with pytest.raises(InputError, match="'value'"):
        provenn.certify(train, train[:1], "y", "value", 1)
    certificate = provenn.certify(train, train[:1], "y", "value", 1, categories="value")
    assert certificate.to_frame()["label"].tolist() == [0]


@pytest.mark.parametrize(
    "cells", [[f"store {row % 10}" for row in range(30)], ["x" * (row + 1) for row in range(30)]]
)
def test_repeated_or_digit_free_text_is_categorical(cells):
    train = pd.DataFrame({"value": cells, "y": [0, 1] * 15})
    assert provenn.certify(train, train[:1], "y", "value", 1).to_frame()["label"].tolist() == [0]


@pytest.mark.parametrize(
    "convert", [pd.Series, lambda index: index.tz_localize("UTC"), lambda index: index.map(str)]
)
def test_nanoseconds_are_not_truncated(convert):
    times = convert(pd.to_datetime(1_700_000_000 * 10**9 + np.array([0, 1000, 900, 400, 500]), unit="ns"))
    frame = pd.DataFrame({"x": times})
    certificate = provenn.certify(frame[:2].assign(y=["a", "b"]), frame[2:], "y", features=["x"], k=1)
    assert certificate.to_frame()["status"].tolist() == ["certain", "certain", "uncertain"]
    assert certificate.to_frame()["label"].tolist()[:2] == ["b", "a"]


def test_witness_preserves_nanoseconds():
    times = pd.to_datetime(1_700_000_000 * 10**9 + np.array([100, 900, 300]), unit="ns")
    train = pd.DataFrame({"x": [times[0], times[1], pd.NaT], "y": ["a", "a", "b"]})
    certificate = provenn.certify(train, pd.DataFrame({"x": times[2:]}), "y", features=["x"], k=1)
    assert {world["x"][2] for world in certificate.witness(0)} == {times[1], times[2]}


@pytest.mark.parametrize(
    ("train", "options"),
    [
        (pd.DataFrame({"x": pd.Series(list(np.float32([0.1, 0.3])), dtype=object), "y": [0, 1]}), {}),
        (pd.DataFrame({"x": [np.float32([0.1]), np.float32([0.3, 0.9])], "y": [0, 1]}), {}),
        (pl.DataFrame({"x": pl.Series([[0.1], [0.3, 0.9]], dtype=pl.List(pl.Float32)), "y": [0, 1]}), {}),
        (pd.DataFrame({"x": [0.1, None], "y": [0, 1]}), {"choices": {"x": np.float32([0.3, 0.9])}}),
        (pd.DataFrame({"x": [0.1, None], "y": [0, 1]}), {"ranges": {"x": np.float32([0.3, 0.9])}}),
    ],
)
def test_float32_scalars_preserve_tie(train, options):
    certificate = provenn.certify(
        train, pd.DataFrame({"x": [0.2, 0.199]}), "y", features=["x"], k=1, **options
    )
    assert certificate.to_frame()["status"].tolist() == ["uncertain", "certain"]


@pytest.mark.parametrize("dtype", ["int64", "Int64", "str", object])
def test_inexact_integer_is_rejected_in_every_type(dtype):
    train = pd.DataFrame(
        {"x": pd.Series([2**53, 2**53 + 1, 0]).astype(dtype), "y": [0, 0, 1], "key": [1, 1, 2]}
    )
    options = {"label": "y", "features": ["x"], "k": 1, "fds": "key -> x"}
    with pytest.raises(provenn.InputError, match="integers above"):
        provenn.certify(train, train[:1], **options)
    assert provenn.certify(train[::2], train[:1], **options).to_frame()["label"].tolist() == [0]


@pytest.mark.parametrize(
    "keys", [(7, "7"), (7.0, "7"), (pd.Timestamp("2024-01-02").date(), pd.Timestamp("2024-01-02"))]
)
def test_dependency_value_in_two_types_is_rejected(keys):
    train = pd.DataFrame({"x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"], "key": [*keys, "other"]})
    options = {"label": "y", "features": ["x"], "k": 1, "fds": "key -> y"}
    with pytest.raises(provenn.InputError, match="one type"):
        provenn.certify(train, train[:1], **options)
    certificate = provenn.certify(train.assign(key=[keys[0], keys[0], "other"]), train[:1], **options)
    assert certificate.to_frame()["status"].tolist() == ["uncertain"]


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("fds", ["key -> y", "y -> key"])
def test_repairs_and_certify_reject_value_in_two_types(dtype, fds):
    table = pd.DataFrame(
        {"x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"], "key": pd.Series([7, "7", 8], dtype=dtype)}
    )
    with pytest.raises(provenn.InputError, match="one type"):
        provenn.min_repair(table, fds)
    with pytest.raises(provenn.InputError, match="one type"):
        provenn.forbidden_repair(table, fds, [0])
    with pytest.raises(provenn.InputError, match="one type"):
        provenn.certify(table, table[:1], "y", ["x"], 1, fds)


def test_missing_marker_in_two_types_is_accepted():
    table = pd.DataFrame({"key": [1, 1, 1], "value": [-99, "-99", 5]})
    assert len(provenn.min_repair(table, "key -> value", na=-99, fd_nulls="ignore")) == 3
