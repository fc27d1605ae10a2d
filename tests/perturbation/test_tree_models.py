"""Every kind of tree model, against its own `predict` on one input from each cell of the box."""

import itertools
import json
import re
import warnings
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree

import provenn
from provenn.errors import InputError
from provenn.perturbation.api import load_model
from provenn.perturbation.backends.trees.search import compute_scores
from provenn.perturbation.models import create_backend

SMALL_ENSEMBLE = {"n_estimators": 7, "random_state": 0}
XGBOOST = SMALL_ENSEMBLE | {"max_depth": 3, "n_jobs": 1}
LIGHTGBM = SMALL_ENSEMBLE | {
    "num_leaves": 6,
    "min_child_samples": 3,
    "learning_rate": 0.4,
    "n_jobs": 1,
    "verbose": -1,
}
HISTOGRAM = {"max_iter": 6, "max_depth": 3, "min_samples_leaf": 3, "learning_rate": 0.4}
BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}

CLASSIFIERS = {
    "tree": lambda: tree.DecisionTreeClassifier(max_depth=5, random_state=0),
    "extra tree": lambda: tree.ExtraTreeClassifier(max_depth=5, random_state=0),
    "forest with tied votes": lambda: ensemble.RandomForestClassifier(4, random_state=0),
    "forest of probabilities": lambda: ensemble.RandomForestClassifier(max_depth=3, **SMALL_ENSEMBLE),
    "extra trees": lambda: ensemble.ExtraTreesClassifier(max_depth=3, **SMALL_ENSEMBLE),
    "boosting": lambda: ensemble.GradientBoostingClassifier(learning_rate=0.5, **SMALL_ENSEMBLE),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
    "xgboost": lambda: xgboost.XGBClassifier(**XGBOOST),
    "xgboost exact": lambda: xgboost.XGBClassifier(tree_method="exact", gamma=0.5, base_score=0.3, **XGBOOST),
    "xgboost dart": lambda: xgboost.XGBClassifier(booster="dart", rate_drop=0.4, **XGBOOST),
    "xgboost forest": lambda: xgboost.XGBRFClassifier(**XGBOOST),
    "xgboost stopped": lambda: xgboost.XGBClassifier(
        early_stopping_rounds=3, **XGBOOST | {"n_estimators": 60}
    ),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**LIGHTGBM),
    "lightgbm forest": lambda: lightgbm.LGBMClassifier(**LIGHTGBM, **BAGGED),
    "lightgbm stopped": lambda: lightgbm.LGBMClassifier(
        early_stopping_rounds=3, **LIGHTGBM | {"n_estimators": 60}
    ),
}
REGRESSORS = {
    "tree": lambda: tree.DecisionTreeRegressor(max_depth=5, random_state=0),
    "forest": lambda: ensemble.RandomForestRegressor(max_depth=4, **SMALL_ENSEMBLE),
    "extra trees": lambda: ensemble.ExtraTreesRegressor(max_depth=3, **SMALL_ENSEMBLE),
    "boosting": lambda: ensemble.GradientBoostingRegressor(loss="huber", learning_rate=0.5, **SMALL_ENSEMBLE),
    "histogram": lambda: ensemble.HistGradientBoostingRegressor(**HISTOGRAM),
    "histogram poisson": lambda: ensemble.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM),
    "xgboost": lambda: xgboost.XGBRegressor(**XGBOOST),
    "xgboost exact": lambda: xgboost.XGBRegressor(tree_method="exact", **XGBOOST),
    "xgboost gamma": lambda: xgboost.XGBRegressor(objective="reg:gamma", **XGBOOST),
    "xgboost logistic": lambda: xgboost.XGBRegressor(objective="reg:logistic", **XGBOOST),
    "lightgbm": lambda: lightgbm.LGBMRegressor(**LIGHTGBM),
    "lightgbm forest": lambda: lightgbm.LGBMRegressor(**LIGHTGBM, **BAGGED),
    "lightgbm tweedie": lambda: lightgbm.LGBMRegressor(objective="tweedie", **LIGHTGBM),
}
CASES = [(name, class_count) for name in CLASSIFIERS for class_count in (2, 3)] + [
    (name, 0) for name in REGRESSORS
]


@cache
def fit_model(name, class_count):
    """Fit on two features whose grid is inexact in float32. The first has NaN if the model supports it."""
    generator = np.random.default_rng(class_count)
    X = generator.integers(-7, 8, (160, 2)) / 10
    signal = np.sin(4 * X[:, 0]) + X[:, 1] + generator.normal(0, 0.4, len(X))
    y = np.digitize(signal, [-0.3, 0.6][: class_count - 1]) if class_count else 1 / (1 + np.exp(-signal))
    if name != "boosting":
        X[::9, 0] = np.nan
    model = (CLASSIFIERS if class_count else REGRESSORS)[name]()
    with warnings.catch_warnings(action="ignore"):
        options = {"eval_set": [(X[120:], y[120:])]} if "stopped" in name else {}
        model.fit(X[:120], y[:120], **options)
    rows = X[120:150].copy()
    if name != "boosting":
        rows[1::7, 1] = np.nan  # this feature has no NaN in training
    return model, rows


def call_method(model, method, X):
    names = getattr(model, "feature_names_in_", None)
    return getattr(model, method)(X if names is None else pd.DataFrame(X, columns=names))


def compute_boundary_values(model, feature):
    """Return each threshold of `feature` and its adjacent floats, in float64 and in float32."""
    unique_splits = create_backend(model, None).ensemble.unique_splits
    thresholds = np.append(
        unique_splits.threshold[
            (unique_splits.feature == feature) & (np.abs(unique_splits.threshold) < 1e30)
        ],
        0.0,
    )
    values = [thresholds, thresholds.astype(np.float32)]
    return np.unique([np.nextafter(value, value + step) for value in values for step in (-1, 0, 1)])


def predict_cells(model, rows, epsilon):
    """Return, for each of `rows`, the predictions of `model` on every cell of its box."""
    boundary_values, grids = [compute_boundary_values(model, feature) for feature in range(2)], []
    for row in rows:
        axes = [
            [x - epsilon, x + epsilon, *values[(x - epsilon <= values) & (values <= x + epsilon)]]
            for x, values in zip(row, boundary_values, strict=True)
        ]
        grids.append(np.array(list(itertools.product(*axes))))
    return np.split(
        call_method(model, "predict", np.vstack(grids)), np.cumsum([len(grid) for grid in grids])[:-1]
    )


@pytest.mark.parametrize(("name", "class_count"), CASES)
def test_scores_match_library_around_thresholds(name, class_count):
    model, rows = fit_model(name, class_count)
    backend = create_backend(model, None)
    points = [
        np.where(np.arange(2) == feature, value, rows[:12])
        for feature in range(2)
        for value in compute_boundary_values(model, feature)
    ]
    points = np.vstack(points)
    scores = compute_scores(backend.ensemble, points)
    if not class_count:
        expected = call_method(model, "predict", points)
        assert np.abs(backend._bound_predictions(scores[:, 1:]) - expected[:, None]).max() < 1e-4
    elif name in ("tree", "extra tree"):
        assert (scores.argmax(axis=1) == model.predict(points)).all()
    else:
        weights = scores if isinstance(model, ensemble._forest.BaseForest) else np.exp(scores)
        probabilities = weights / weights.sum(axis=1, keepdims=True)
        assert np.abs(probabilities - call_method(model, "predict_proba", points)).max() < 1e-6


@pytest.mark.parametrize(("name", "class_count"), CASES)
def test_decisions_match_enumeration(name, class_count):
    model, rows = fit_model(name, class_count)
    predictions, observed_outcomes = call_method(model, "predict", rows), set()
    for epsilon, tolerance in ((0.05, 0.0), (0.1, 0.05), (0.23, 0.15)):
        result = provenn.robustness(
            model, rows, epsilon, tolerance=None if class_count else tolerance, jobs=1
        )
        max_changes = [
            np.abs(box_predictions - float(prediction)).max()
            for prediction, box_predictions in zip(
                predictions, predict_cells(model, rows, epsilon), strict=True
            )
        ]
        is_fragile = np.array(max_changes) > tolerance
        assert list(result.to_frame()["status"]) == list(np.where(is_fragile, "fragile", "robust"))
        counterexamples = result.counterexamples().to_numpy()
        if len(counterexamples):
            assert (
                np.abs(call_method(model, "predict", counterexamples) - predictions[is_fragile]) > tolerance
            ).all()
            assert (np.isnan(counterexamples) == np.isnan(rows[is_fragile])).all()
            assert np.nanmax(np.abs(counterexamples - rows[is_fragile])) <= epsilon + 1e-15
        observed_outcomes.update(is_fragile)
    assert observed_outcomes == {True, False}


@pytest.mark.parametrize(("name", "class_count"), [("xgboost", 2), ("xgboost dart", 3), ("lightgbm", 3)])
def test_near_ties_are_resolved_by_replay(name, class_count):
    model, rows = fit_model(name, class_count)
    loaded_model = load_model(model, None)
    loaded_model.backend.ensemble.slack = 1.0  # makes most margins near ties
    expected = provenn.robustness(model, rows, 0.15).to_frame()
    assert provenn.robustness(loaded_model, rows, 0.15, timeout=600, jobs=1).to_frame().equals(expected)


def test_float32_absorption_gives_fragile():
    """Above 0.5 the exact leaf sum is 0.25, but XGBoost's float32 sum absorbs the 0.75 and gives -0.5."""
    X = np.repeat([[0.0], [1.0]], 20, axis=0)
    model = xgboost.XGBClassifier(**XGBOOST | {"n_estimators": 4, "min_child_weight": 0}).fit(X, X[:, 0])
    document = json.loads(model.get_booster().save_raw("json"))
    leaves = [(0.0, 2.0**25), (0.0, 0.75), (0.0, -(2.0**25)), (5.0, -0.5)]
    for stump, pair in zip(document["learner"]["gradient_booster"]["model"]["trees"], leaves, strict=True):
        stump["split_conditions"] = [0.5, *pair]
    model.load_model(bytearray(json.dumps(document), "ascii"))
    assert list(model.predict([[0.4], [0.6]])) == [1, 0]
    assert list(provenn.robustness(model, [[0.4], [0.1]], 0.2).to_frame()["status"]) == ["fragile", "robust"]


@pytest.mark.parametrize("name", REGRESSORS)
def test_output_ranges_are_sound_and_tight(name):
    model, rows = fit_model(name, 0)
    ranges = provenn.robustness(model, rows, 0.23, jobs=1).output_range()
    exact_ranges = np.array([(values.min(), values.max()) for values in predict_cells(model, rows, 0.23)])
    excess = (ranges[["low", "high"]].to_numpy() - exact_ranges) * [-1, 1]
    assert ranges["tight"].all()
    assert excess.min() >= 0
    assert excess.max() < (1e-4 if "xgboost" in name else 1e-10)


@pytest.mark.parametrize("name", ["tree", "forest with tied votes", "histogram", "xgboost", "lightgbm"])
def test_largest_epsilon_returns_adjacent_floats(name):
    model, rows = fit_model(name, 3)
    rows = rows[np.isfinite(rows).all(axis=1)][:5]
    result = provenn.robustness(model, rows, 0.01, jobs=1)
    for row, (robust, fragile, reason) in enumerate(result.largest_epsilon().itertuples(index=False)):
        assert (np.nextafter(robust, 1), reason) == (fragile, "")
        assert len(set(predict_cells(model, rows[[row]], robust)[0])) == 1
        assert len(set(predict_cells(model, rows[[row]], fragile)[0])) > 1
        assert (
            len(set(call_method(model, "predict", np.array([rows[row], result.nearest_counterexample(row)]))))
            == 2
        )


@pytest.mark.parametrize(
    ("name", "class_count", "suffix"),
    [
        ("xgboost", 2, "json"),
        ("xgboost exact", 3, "json"),
        ("xgboost stopped", 3, "ubj"),
        ("xgboost dart", 3, "json"),
        ("xgboost logistic", 0, "json"),
        ("lightgbm", 2, "txt"),
        ("lightgbm stopped", 3, "txt"),
        ("lightgbm forest", 0, "txt"),
    ],
)
def test_model_file_matches_estimator(name, class_count, suffix, tmp_path):
    model, rows = fit_model(name, class_count)
    path = tmp_path / f"model.{suffix}"
    getattr(model, "booster_", model).save_model(path)
    expected = provenn.robustness(model, rows, 0.1).to_frame()
    pd.testing.assert_frame_equal(provenn.robustness(path, rows, 0.1).to_frame(), expected, check_dtype=False)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match=r"truncated|not a complete model"):
        provenn.robustness(path, rows, 0.1)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("xgboost", '"parents":[2147483647,'),
        ("xgboost", '"left_children":['),
        ("xgboost", '"split_indices":['),
        ("xgboost", '"tree_info":['),
        ("lightgbm", "split_feature="),
        ("lightgbm", "right_child="),
    ],
)
def test_corrupt_text_file_is_rejected(name, prefix, tmp_path):
    (model, rows), path = fit_model(name, 2), tmp_path / "model.json"
    getattr(model, "booster_", model).save_model(path)
    path.write_text(re.sub(re.escape(prefix) + r"-?\d+", prefix + "1000000", path.read_text(), count=1))
    with pytest.raises(InputError, match="cannot be used"):
        provenn.robustness(path, rows, 0.1)


def test_booster_includes_rounds_after_best_iteration():
    model, rows = fit_model("xgboost stopped", 2)
    tree_counts = [
        len(create_backend(source, None).ensemble.roots) for source in (model, model.get_booster())
    ]
    assert tree_counts == [model.best_iteration + 1, model.best_iteration + 4]
    predictions = provenn.robustness(model.get_booster(), rows, 0.1).to_frame()["prediction"]
    assert (predictions == (model.get_booster().inplace_predict(rows) > 0.5)).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ensemble.AdaBoostClassifier(n_estimators=2), "AdaBoostClassifier"),
        (ensemble.GradientBoostingRegressor(init=tree.DecisionTreeRegressor(), **SMALL_ENSEMBLE), "init="),
        (ensemble.HistGradientBoostingClassifier(categorical_features=[0], **HISTOGRAM), "categorical"),
        (xgboost.XGBClassifier(booster="gblinear", n_jobs=1, **SMALL_ENSEMBLE), "gblinear"),
        (xgboost.XGBClassifier(missing=0, **XGBOOST), "missing=0"),
        (xgboost.XGBClassifier(feature_types=["c", "q"], enable_categorical=True, **XGBOOST), "categorical"),
        (xgboost.XGBClassifier(multi_strategy="multi_output_tree", **XGBOOST), "multi_output_tree"),
        (lightgbm.LGBMRegressor(linear_tree=True, **LIGHTGBM), "linear trees"),
        (lightgbm.LGBMRegressor(zero_as_missing=True, **LIGHTGBM), "zero_as_missing"),
        (lightgbm.LGBMClassifier(objective="multiclassova", **LIGHTGBM), "multiclassova"),
    ],
)
def test_unsupported_option_is_named_in_error(model, message):
    X = np.random.default_rng(0).integers(0, 3, (60, 2))
    with pytest.raises(InputError, match=message):
        provenn.robustness(model.fit(X, X[:, 0]), X, 0.1)


def test_overridden_predict_is_rejected():
    model = tree.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    model.predict = lambda X: np.ones(len(X), dtype=int)
    with pytest.raises(InputError, match="inconsistent with the parsed trees"):
        provenn.robustness(model, [[0.0]], 0.1)


@pytest.mark.parametrize(
    ("prefix", "offset", "message"),
    [
        (b"parents[$l#L", 12, "a parent index is outside"),
        (b"left_children[$l#L", 8, "a child index is outside"),
        (b"left_children[$l#L", 0, "truncated"),
        (b"\x02idi", 0, "tree ids are not a permutation"),
    ],
)
def test_corrupt_binary_file_is_rejected(prefix, offset, message, tmp_path):
    (model, rows), path = fit_model("xgboost", 2), tmp_path / "model.ubj"
    model.save_model(path)
    contents = bytearray(path.read_bytes())
    contents[contents.index(prefix) + len(prefix) + offset] = 127
    path.write_bytes(contents)
    with pytest.raises(InputError, match=message):
        provenn.robustness(path, rows, 0.1)


def test_epsilon_is_matched_to_correct_feature():
    X = pd.DataFrame({"a": [0.0, 1.0], "b": [0.0, 0.0]})
    model, swapped = tree.DecisionTreeClassifier().fit(X, [0, 1]), X[["b", "a"]]
    for options in ({"epsilon": [0, 1]}, {"epsilon": 1, "bounds": (0, [1, 2])}):
        with pytest.raises(InputError, match="different orders"):
            provenn.robustness(model, swapped, **options)
    assert set(provenn.robustness(model, swapped, {"b": 0, "a": 1}).to_frame()["status"]) == {"fragile"}
    model.fit(X.to_numpy(), [0, 1])
    epsilon_by_index = pd.Series({1: 0.0, 0: 1.0})
    assert set(provenn.robustness(model, X.to_numpy(), epsilon_by_index).to_frame()["status"]) == {"fragile"}


def test_largest_epsilon_is_exact_for_tied_counterexample():
    """Above 0.5 the three classes have probability 1/3 each, which only a replay can resolve."""
    model = ensemble.RandomForestClassifier(1, bootstrap=False).fit([[0], [1], [1], [1]], [2, 0, 1, 2])
    robust, fragile, reason = provenn.robustness(model, [[0.0]], 0.7).largest_epsilon().iloc[0]
    assert (np.nextafter(robust, 1), reason) == (fragile, "")
    assert list(model.predict([[robust], [fragile]])) == [2, 0]
