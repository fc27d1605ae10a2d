"""The tie order, features and labels that `certify` uses by default."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier

import provenn
from provenn.errors import InputError

DATES = pd.Series(
    pd.to_datetime(
        ["2001-01-01", "2001-01-02", "2001-01-03", "2024-06-01", "2024-06-02", "2024-06-03", "2024-06-04"]
    )
)
LABELS = ["old"] * 3 + ["new"] * 3
SMALL_TABLE = pd.DataFrame({"x": [0.0, 1.0, 8.0, 9.0], "y": list("aabb")})


def get_labels(*arguments, **options):
    return provenn.certify(*arguments, **options).to_frame()["label"].tolist()


def certify_last_cell(cells, **options):
    """Run `certify` with the first six of `cells` as training data and the seventh as the query."""
    frame = pd.DataFrame({"value": cells})
    return provenn.certify(frame[:6].assign(y=LABELS), frame[6:], "y", ["value"], 3, **options)


@pytest.mark.parametrize(("k", "label_count"), [(1, 2), (2, 2), (3, 3), (4, 2), (5, 3)])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_certain_labels_match_scikit_learn_in_any_row_order(k, label_count, p):
    generator = np.random.default_rng(0)
    train = pd.DataFrame(generator.permutation(np.argwhere(np.ones((10, 10)))), columns=["a", "b"])
    train["y"] = generator.integers(0, label_count, len(train))
    queries = pd.DataFrame(np.argwhere(np.ones((19, 19))) / 2, columns=["a", "b"])
    answers = provenn.certify(train, queries, "y", k=k, p=p).to_frame()
    is_certain = (answers["status"] == "certain").to_numpy()
    assert is_certain.any() and not is_certain.all()
    for seed, algorithm in enumerate(["kd_tree", "ball_tree", "brute"]):
        shuffled = train.sample(frac=1, random_state=seed)
        model = KNeighborsClassifier(k, algorithm=algorithm, p=p).fit(shuffled[["a", "b"]], shuffled["y"])
        expected = model.predict(queries)
        assert answers["label"][is_certain].tolist() == expected[is_certain].tolist()
        assert all(
            label in labels for label, labels in zip(expected, answers["possible_labels"], strict=True)
        )


@pytest.mark.filterwarnings("ignore:Feature")
@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize(
    ("divisor", "offset", "scale"), [(10, 0, None), (100, 5000, None), (1, 7, [3.7, 3.7])]
)
@pytest.mark.parametrize("options", [{}, {"fds": "group -> y"}, {"max_flips": 1}])
def test_rounding_error_does_not_break_ties(p, divisor, offset, scale, options):
    """A grid in decimal units, or a scaled one, has the same answers as the exact integer grid."""
    generator = np.random.default_rng(0)
    points = pd.DataFrame(2 * generator.permutation(np.argwhere(np.ones((8, 8)))), columns=["a", "b"])
    other_columns = {"y": generator.random(64) < 0.25, "group": generator.integers(0, 60, 64)}
    queries = pd.DataFrame(generator.integers(0, 15, (30, 2)), columns=["a", "b"])
    options = {"label": "y", "features": ["a", "b"], "k": 3, "p": p} | options
    expected = provenn.certify(points.assign(**other_columns), queries, **options)
    train = ((points + offset) / divisor).assign(**other_columns)
    actual = provenn.certify(train, (queries + offset) / divisor, scale=scale, **options)
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())
    actual.check_witnesses()


def test_rounding_error_preserves_tie_at_distance_zero():
    train = pd.DataFrame({"x": [0.3, 0.1 + 0.2], "y": list("ab")})
    assert get_labels(train, train[:1], "y", k=1) == [None]


def test_difference_above_rounding_error_is_not_tied():
    assert get_labels(SMALL_TABLE, pd.DataFrame({"x": [4.5 - 1e-12, 4.5 + 1e-12]}), "y", k=1) == ["a", "b"]


def test_duplicate_queries_match_single_queries():
    queries = pd.DataFrame({"x": [9, 4.5, 0] * 4})
    options = {"k": 1, "removable": [2]}
    certificate = provenn.certify(SMALL_TABLE, queries, "y", **options)
    expected = [get_labels(SMALL_TABLE, queries[row : row + 1], "y", **options)[0] for row in range(12)]
    assert certificate.to_frame()["label"].tolist() == expected == ["b", None, "a"] * 4
    certificate.check_witnesses()


def test_cleaning_order_predicts_no_gain_for_distance_tie():
    train = pd.DataFrame({"x": [0, 2], "y": [None, "b"]})
    certificate = provenn.certify(train, pd.DataFrame({"x": [1]}), "y", k=1, choices={"y": ["a", "c"]})
    assert certificate.cleaning_order()["settles"].sum() == 0


def test_row_order_breaks_ties_only_with_row_option():
    queries = pd.DataFrame({"x": [4.5]})
    assert get_labels(SMALL_TABLE, queries, "y", k=1) == [None]
    assert get_labels(SMALL_TABLE, queries, "y", k=1, ties="row") == ["a"]


@pytest.mark.parametrize(
    "cells",
    [
        DATES,
        DATES.dt.date,
        DATES.astype(object),
        DATES.astype(str),
        DATES.astype("category"),
        DATES.astype(str).astype("category"),
        DATES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        DATES.dt.tz_localize("UTC"),
    ],
)
def test_unambiguous_dates_parse_as_time_axis(cells):
    certificate = pickle.loads(pickle.dumps(certify_last_cell(cells)))
    assert certificate.to_frame()["label"].tolist() == ["new"]
    assert certificate.points()["value"].item() == DATES[6].timestamp()


def test_polars_dates_parse_as_time_axis():
    train = pl.DataFrame({"day": DATES.dt.date[:6].tolist(), "y": LABELS})
    assert get_labels(train, pd.DataFrame({"day": ["2024-06-04"]}), "y", "day", 3) == ["new"]
    train = train.with_columns(pl.col("day").cast(pl.Datetime(time_zone="UTC")))
    with pytest.raises(InputError, match="'day' mixes times with and without a time zone"):
        provenn.certify(train, pd.DataFrame({"day": ["2024-06-04"]}), "y", "day", 3)


DATE_FORMATS = [
    *["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%d %B %Y", "%b %Y", "%b %d"],
    *["%Y-%m", "%G-W%V", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%m/%d/%Y %I:%M %p", "%H:%M"],
    *["%I:%M %p", "%Y%m%dT%H%M%S", "%A, %B %d, %Y"],
]


@pytest.mark.parametrize(
    "cells",
    [
        *(DATES.dt.strftime(date_format) for date_format in DATE_FORMATS),
        *(DATES.dt.to_period(frequency) for frequency in "DWMQY"),
        DATES.dt.to_period("Y").astype("category"),
        DATES.dt.strftime("%d/%m/%Y").astype("category"),
        DATES - DATES[0],
        [datetime.time(hour) for hour in range(7)],
        [*DATES.astype(str)[:6], "soon"],
        *(
            [template.format(number) for number in range(7)]
            for template in [
                "${}.50",
                "{} kg",
                "USD {}.50",
                "R$ {},50",
                " {} sq ft",
                "{} kilograms",
                "5 ft {} in",
            ]
        ),
        pd.Categorical([f"${number}.50" for number in range(7)]),
    ],
)
def test_ambiguous_dates_and_quantities_are_rejected(cells):
    with pytest.raises(InputError, match="'value'"):
        certify_last_cell(cells)
    assert certify_last_cell(cells, categories="value").points().empty


def test_decimal_objects_are_numbers():
    cells = [Decimal(text) for text in ["1.5", "2", "3", "70", "80", "90", "75.25"]]
    assert certify_last_cell(cells).to_frame()["label"].tolist() == ["new"]


@pytest.mark.parametrize("words", [["May", "June"], ["A1", "B2"], ["room 1", "room 2"]])
def test_words_are_categories(words):
    assert certify_last_cell([words[0]] * 3 + [words[1]] * 4).to_frame()["label"].tolist() == ["new"]


def test_missing_date_spans_time_axis():
    train = pd.DataFrame({"day": ["2020-01-01", "2020-03-01", None], "y": list("abb")}, index=list("pqr"))
    queries = pd.DataFrame({"day": [datetime.date(2020, 1, 10)]})
    certificate = provenn.certify(train, queries, "y", "day", 1)
    predictions = {
        KNeighborsClassifier(1)
        .fit(certificate.encode(world), world["y"])
        .predict(certificate.encode(queries))[0]
        for world in certificate.witness(0)
    }
    assert predictions == {"a", "b"}
    assert get_labels(train, queries, "y", "day", 1, ranges={"day": ("2020-02-01", "2020-04-01")}) == ["a"]
    assert get_labels(train, queries, "y", "day", 1, choices={"day": ["2020-01-11"]}) == ["b"]


@pytest.mark.filterwarnings("ignore:Feature")
def test_dates_with_other_features_require_scale():
    train = pd.DataFrame({"day": ["2020-01-01", "2020-01-03"], "x": [0, 5], "y": list("ab")})
    queries = pd.DataFrame({"day": ["2020-01-01"], "x": [5]})
    for scale in (None, {"x": 2}):
        with pytest.raises(InputError, match=r"'day'.*--scale"):
            provenn.certify(train, queries, "y", ["day", "x"], 1, scale=scale)
    assert get_labels(train, queries, "y", ["day", "x"], 1, scale={"day": 86400}) == ["b"]
    assert get_labels(train, queries, "y", ["day", "x"], 1, scale={"day": 3600}) == ["a"]


@pytest.mark.parametrize(
    ("name", "cells", "fds"),
    [
        ("id", np.arange(1, 21), None),
        ("id", np.arange(1, 21), "id -> *"),
        ("entry", np.arange(1, 21), None),
        ("employee", np.arange(20) // 2, "employee -> *"),
        ("hour", ["07", *map(str, range(19))], None),
        ("sold_on", ["2024-01-01"] * 20, None),
    ],
)
def test_ambiguous_default_feature_is_rejected(name, cells, fds):
    train = pd.DataFrame({name: cells, "x": np.linspace(0, 1, 20), "y": ["low"] * 10 + ["high"] * 10})
    queries = pd.DataFrame({name: cells[-1:], "x": [0.01]})
    with pytest.raises(InputError, match=f"'{name}'.*features="):
        provenn.certify(train, queries, "y", k=3, fds=fds)
    assert get_labels(train, queries, "y", ["x"], 3, fds) == ["low"]
    assert get_labels(train, queries[["x"]], "y", k=3, fds=fds) == ["low"]


def test_feature_determining_only_label_is_accepted():
    assert get_labels(SMALL_TABLE, SMALL_TABLE[:1], "y", k=1, fds="x -> *") == ["a"]


@pytest.mark.parametrize(
    "prices",
    [
        100.37 + 12.71 * np.arange(30),
        [Decimal("100.37") + row for row in range(6)],
        [f"${row}.37" for row in range(100, 106)],
        [f"${row},000" for row in range(100, 130)],
        [f"{row} EUR" for row in range(100, 130)],
        np.arange(100, 130),
        [250_000, 310_000, 199_000, 420_000, 275_500, 180_000],
        np.random.default_rng(0).lognormal(5, 0.6, 1000).astype(int) * 1000,
    ],
)
def test_continuous_label_is_rejected(prices):
    train = pd.DataFrame({"area": np.arange(float(len(prices))), "price": prices})
    queries = pd.DataFrame({"area": [4.2]})
    with pytest.raises(InputError, match=r"'price'.*not classes"):
        provenn.certify(train, queries, "price", k=3)
    assert get_labels(train, queries, "price", k=1, categories="price") == [prices[4]]


@pytest.mark.parametrize(
    "labels",
    [
        [0.0, 1.0, None, 1.0],
        list(range(6)),
        ["<=50K", ">50K"] * 3,
        [200, 404, 500] * 2,
        ["2.4 GHz", "5.0 GHz"] * 3,
        list(range(100)) * 3,
        [f"city {row}" for row in range(30)],
        pd.Categorical([0.5, 1.5]),
    ],
)
def test_classes_are_accepted(labels):
    train = pd.DataFrame({"x": np.arange(float(len(labels))), "y": labels})
    assert get_labels(train, train[:1], "y", k=1) == [labels[0]]


def test_label_spelling_variants_are_rejected():
    train = pd.DataFrame({"x": np.arange(7.0), "y": ["cat", "cat", "Cat", "Cat", "dog", "dog", "dog"]})
    with pytest.raises(InputError, match="'y' has both 'Cat' and 'cat'"):
        provenn.certify(train, train[:1], "y", k=7)
    with pytest.warns(UserWarning, match="different values"):
        assert get_labels(train, train[:1], "y", k=7, categories="y") == ["dog"]


@pytest.mark.parametrize("convert", [np.ma.asarray, list, lambda cells: pd.Series(list(cells), dtype=object)])
@pytest.mark.filterwarnings("ignore:.*masked element")
def test_masked_cells_are_missing(convert):
    cells = convert(np.ma.array([0.0, 1.0, 8.0, 9.0], mask=[0, 0, 1, 0]))
    queries = pd.DataFrame({"x": [0.4]})
    assert get_labels(SMALL_TABLE.assign(x=cells), queries, "y", k=1) == [None]
    answers = provenn.certify(SMALL_TABLE, pd.DataFrame({"x": cells}), "y", k=1).to_frame()
    assert answers["status"].tolist() == ["certain", "certain", "unknown", "certain"]


@pytest.mark.parametrize(
    "options",
    [
        {"scale": np.ma.array([2.0], mask=[1])},
        {"removable": np.ma.array([True, False, False, False], mask=[1, 0, 0, 0])},
        {"flippable": np.ma.array([0, 1], mask=[0, 1])},
        {"choices": {(0, "x"): np.ma.array([0, 1], mask=[0, 1])}},
        {"choices": {(0, "y"): ["a", np.ma.masked]}},
        {"ranges": {"x": np.ma.array([0, 1], mask=[0, 1])}},
    ],
)
def test_masked_options_are_rejected(options):
    with pytest.raises(InputError, match="masked entries"):
        provenn.certify(SMALL_TABLE, SMALL_TABLE, "y", k=1, **options)
