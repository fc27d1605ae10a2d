"""The tree readers return the library's raw margins, or reject the model."""

import json
import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree

import provenn
from provenn.errors import InputError
from provenn.perturbation.backends.trees import from_lightgbm, from_sklearn, from_xgboost, probes
from provenn.perturbation.backends.trees.ensemble import Ensemble
from provenn.perturbation.backends.trees.search import compute_scores
from provenn.perturbation.models import create_backend
from provenn_spec.trees import LEAF

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*booster=dart")

GENERATOR = np.random.default_rng(0)
POINTS = GENERATOR.random((300, 2))
SIGNAL = POINTS.sum(axis=1) + 0.4 * GENERATOR.normal(size=300)
LABELS, TARGETS = (SIGNAL > 1).astype(int), 1 / (1 + np.exp(-SIGNAL))
INCOMPLETE_POINTS = np.where(np.column_stack([SIGNAL > 1.6, SIGNAL < 0.3]), np.nan, POINTS)
FOREST = {"n_estimators": 4, "max_depth": 4, "random_state": 0}
XGBOOST = FOREST | {"n_jobs": 1}
LIGHTGBM = XGBOOST | {"min_child_samples": 5, "verbose": -1}
DART = {"booster": "dart", "rate_drop": 0.5, "one_drop": True}
MODELS = {
    "tree": (from_sklearn, tree.DecisionTreeRegressor(max_depth=5, random_state=0)),
    "forest": (from_sklearn, ensemble.RandomForestClassifier(**FOREST)),
    "histogram": (from_sklearn, ensemble.HistGradientBoostingClassifier(max_iter=4)),
    "xgboost": (from_xgboost, xgboost.XGBClassifier(**XGBOOST)),
    "lightgbm": (from_lightgbm, lightgbm.LGBMClassifier(**LIGHTGBM)),
}


def fit_model(name):
    reader_module, model = MODELS[name]
    model = type(model)(**model.get_params())
    return reader_module, model.fit(INCOMPLETE_POINTS, TARGETS if name == "tree" else LABELS)


def compute_statuses(model, rows, epsilon):
    return provenn.robustness(model, rows, epsilon, jobs=1).to_frame()["status"].to_numpy()


def assert_margins_match(model, expected):
    scores = compute_scores(create_backend(model, None).ensemble, POINTS)
    np.testing.assert_allclose(scores if expected.ndim == 2 else scores[:, 1], expected, 1e-5, 1e-5)


def test_xgboost_dart_weights_are_applied():
    model = xgboost.XGBClassifier(
        booster="dart", rate_drop=0.5, n_estimators=20, max_depth=3, random_state=0, n_jobs=1
    ).fit(POINTS, LABELS)
    samples = POINTS + 0.0297 * np.random.default_rng(0).uniform(-1, 1, (200, *POINTS.shape))
    sample_labels = model.predict(samples.reshape(-1, 2)).reshape(200, -1)
    is_refuted = (sample_labels != model.predict(POINTS)).any(axis=0)
    assert set(compute_statuses(model, POINTS, 0.03)[is_refuted]) == {"fragile"}


def test_xgboost_legacy_dart_file_preserves_weights(tmp_path):
    model = xgboost.XGBClassifier(**XGBOOST, **DART).fit(POINTS, LABELS)
    document = json.loads(model.get_booster().save_raw("json"))
    booster = document["learner"]["gradient_booster"]
    weights = booster["model"].pop("weight_drop")
    document["learner"]["gradient_booster"] = {"name": "dart", "gbtree": booster, "weight_drop": weights}
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    assert_margins_match(path, model.predict(POINTS, output_margin=True))
    weights.pop()
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="weight_drop and trees differ"):
        create_backend(path, None)


def test_xgboost_base_score_is_clamped():
    points = np.linspace(0, 1, 100)[:, None]
    options = {"max_depth": 1, "learning_rate": 1, "max_delta_step": 1, "min_child_weight": 0, "n_jobs": 1}
    model = xgboost.XGBClassifier(base_score=1e-8, n_estimators=16, **options)
    model.fit(points, (points[:, 0] > 0.5).astype(int))
    assert list(compute_statuses(model, [[0.45], [0.1]], 0.2)) == ["fragile", "robust"]


@pytest.mark.parametrize("objective", from_xgboost._CLASSIFIERS | from_xgboost._REGRESSORS)
@pytest.mark.parametrize("base_score", [None, 1e-8, 1 - 1e-7])
def test_xgboost_margins_match_for_each_objective(objective, base_score, tmp_path):
    is_classifier = objective in from_xgboost._CLASSIFIERS
    model_class = xgboost.XGBClassifier if is_classifier else xgboost.XGBRegressor
    options = {"quantile_alpha": 0.3} if "quantile" in objective else {}
    y = np.digitize(SIGNAL, [0.7, 1.3]) if "multi" in objective else LABELS if is_classifier else TARGETS
    model = model_class(objective=objective, base_score=base_score, **XGBOOST, **DART, **options)
    expected = model.fit(POINTS, y).predict(POINTS, output_margin=True)
    paths = [tmp_path / "model.json", tmp_path / "model.ubj"]
    for path in paths:
        model.save_model(path)
    for source in (model, model.get_booster(), *paths):
        assert_margins_match(source, expected)


@pytest.mark.parametrize("objective", [*from_lightgbm._CLASSIFIERS, *from_lightgbm._REGRESSORS])
@pytest.mark.parametrize("boosting_type", ["gbdt", "dart"])
def test_lightgbm_margins_match_for_each_objective(objective, boosting_type, tmp_path):
    y = {"binary": LABELS, "multiclass": np.digitize(SIGNAL, [0.7, 1.3])}.get(objective, TARGETS)
    model_class = lightgbm.LGBMRegressor if y is TARGETS else lightgbm.LGBMClassifier
    model = model_class(
        objective=objective, boosting_type=boosting_type, drop_rate=0.9, skip_drop=0, **LIGHTGBM
    )
    model.fit(POINTS, y).booster_.save_model(path := tmp_path / "model.txt")
    for source in (model, model.booster_, path):
        assert_margins_match(source, model.booster_.predict(POINTS, raw_score=True))


@pytest.mark.parametrize(
    "model",
    [
        tree.ExtraTreeRegressor(criterion="poisson", random_state=0),
        ensemble.RandomForestClassifier(30, oob_score=True, class_weight="balanced", random_state=0),
        ensemble.ExtraTreesRegressor(monotonic_cst=[1, 0], **FOREST),
        ensemble.GradientBoostingClassifier(loss="exponential", subsample=0.5, n_iter_no_change=1, **FOREST),
        ensemble.GradientBoostingRegressor(loss="quantile", init="zero", **FOREST),
        ensemble.GradientBoostingRegressor(loss="absolute_error", **FOREST),
        ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=4, early_stopping=True, random_state=0),
        xgboost.XGBRFRegressor(monotone_constraints=(1, 0), **XGBOOST),
        xgboost.XGBClassifier(ignored_by_xgboost=1, verbosity=0, eta=0.2, **XGBOOST),
        lightgbm.LGBMClassifier(ignored_by_lightgbm=1, sub_feature=0.9, sigmoid=0.123456789, **LIGHTGBM),
        lightgbm.LGBMRegressor(monotone_constraints=[1, 0], **LIGHTGBM),
        lightgbm.LGBMRegressor(min_split_gain=1e9, **LIGHTGBM),
    ],
    ids=lambda model: type(model).__name__,
)
def test_training_options_are_accepted(model):
    table = pd.DataFrame(POINTS, columns=["first", "second"])
    model.fit(table, LABELS if "Classifier" in type(model).__name__ else TARGETS)
    backend = pickle.loads(pickle.dumps(create_backend(model, None)))
    np.testing.assert_array_equal(backend.predict(POINTS), model.predict(table))


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize(
    "family", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "HistGradientBoosting"]
)
def test_sklearn_categorical_splits_are_rejected(family, task):
    categories = np.arange(300) % 4
    points = np.column_stack([categories, POINTS[:, 0]])
    labels = (POINTS[:, 0] > np.array([0.2, 0.8, 0.2, 0.8])[categories]).astype(int)
    model_class = getattr(tree, family + task, None) or getattr(ensemble, family + task)
    model = model_class(categorical_features=[0], max_depth=2, random_state=0).fit(points, labels)
    with pytest.raises(InputError, match=r"categorical splits .* columns \[0\]"):
        provenn.robustness(model, points, [0, 0.1])


def test_categorical_columns_without_categorical_splits_are_rejected(tmp_path):
    ordered = pd.DataFrame({"size": pd.Categorical(10 + 10 * LABELS, ordered=True)})
    lightgbm_model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(ordered, LABELS)
    lightgbm_model.booster_.save_model(path := tmp_path / "model.txt")
    unused = pd.DataFrame({"signal": SIGNAL, "constant": pd.Categorical([5] * 300)})
    for model in (lightgbm_model, path, xgboost.XGBClassifier(**XGBOOST).fit(unused, LABELS)):
        with pytest.raises(InputError, match="fitted on categorical"):
            create_backend(model, None)


def test_lightgbm_categorical_splits_are_rejected():
    points = (np.arange(300) % 4)[:, None]
    model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(points, points[:, 0] % 2, categorical_feature=[0])
    with pytest.raises(InputError, match="categorical splits"):
        create_backend(model, None)


@pytest.mark.parametrize(
    ("name", "original", "replacement", "message"),
    [
        *[
            ("xgboost", f'"{field}":', f'"new_field":1,"{field}":', "unknown XGBoost model field new_field")
            for field in (
                "learner",
                "objective",
                "model",
                "trees",
                "parents",
                "num_nodes",
                "base_score",
                "scale_pos_weight",
            )
        ],
        ("xgboost", '"split_type":[0', '"split_type":[2', "unknown XGBoost split_type 2"),
        ("xgboost", "binary:logistic", "binary:new", "objective binary:new"),
        ("lightgbm", "label_index=", "new_field=1\nlabel_index=", "unknown LightGBM model field new_field"),
        ("lightgbm", "shrinkage=", "new_field=1\nshrinkage=", "unknown LightGBM tree field new_field"),
        ("lightgbm", "decision_type=", "decision_type=16 ", "unknown LightGBM decision_type 16"),
        ("lightgbm", "sigmoid:1", "sigmoid:1 shift:1", "objective binary sigmoid:1 shift:1"),
        ("lightgbm", "version=v4", "version=v5", "unknown LightGBM model version v5"),
    ],
)
def test_unknown_file_contents_are_rejected(name, original, replacement, message, tmp_path):
    _, model = fit_model(name)
    getattr(model, "booster_", model).save_model(path := tmp_path / "model.json")
    path.write_text(path.read_text().replace(original, replacement, 1))
    with pytest.raises(InputError, match=message):
        create_backend(path, None)


@pytest.mark.parametrize("name", MODELS)
def test_unknown_estimator_parameter_is_rejected(name):
    _, model = fit_model(name)
    parameters = model.get_params() | {"new_parameter": 1}
    model.get_params = lambda deep=True: parameters
    with pytest.raises(InputError, match=r"unknown \S+ parameter new_parameter"):
        create_backend(model, None)


@pytest.mark.parametrize("name", MODELS)
def test_user_attributes_are_accepted(name):
    _, model = fit_model(name)
    expected = compute_statuses(model, POINTS, 0.05)
    for attribute in ("feature_names_", "columns_", "labels_", "offset_", "threshold_", "version_", "notes"):
        setattr(model, attribute, ["first", "second"])
    np.testing.assert_array_equal(compute_statuses(model, POINTS, 0.05), expected)


@pytest.mark.parametrize("class_name", from_sklearn.READERS)
def test_unknown_attribute_set_by_sklearn_is_rejected(class_name, monkeypatch):
    """Removing a name from the allow-list simulates a release that adds the attribute."""
    model = (getattr(tree, class_name, None) or getattr(ensemble, class_name))(max_depth=1)
    model.set_params(**dict.fromkeys(model.get_params().keys() & {"n_estimators", "max_iter"}, 2))
    model.fit(pd.DataFrame(POINTS, columns=["first", "second"]), LABELS)
    allowed_names = set(from_sklearn.FITTED_ATTRIBUTES)
    attributes = allowed_names & vars(model).keys()
    assert {"feature_names_in_", "n_features_in_"} < attributes
    for attribute in attributes:
        monkeypatch.setattr(from_sklearn, "FITTED_ATTRIBUTES", allowed_names - {attribute})
        with pytest.raises(InputError, match=f"unknown scikit-learn attribute {attribute}"):
            create_backend(model, None)


def test_unknown_sklearn_node_type_and_node_field_are_rejected():
    _, model = fit_model("forest")
    model.estimators_[-1].tree_.split_kind[0] = 3
    with pytest.raises(InputError, match="split_kind=3"):
        create_backend(model, None)
    _, model = fit_model("histogram")
    predictor = model._predictors[-1][0]
    predictor.nodes = np.zeros(1, [*predictor.nodes.dtype.descr, ("slope", "f8")])
    with pytest.raises(InputError, match="unknown scikit-learn node field slope"):
        create_backend(model, None)


def replace_node_value(tree_model, field, node, value):
    """Return `tree_model` with one changed entry in its last tree."""
    array = getattr(tree_model.trees[-1], field).copy()
    array[node] = value
    return replace(
        tree_model, trees=[*tree_model.trees[:-1], tree_model.trees[-1]._replace(**{field: array})]
    )


@pytest.mark.parametrize("name", MODELS)
def test_injected_reader_faults_are_detected(name, monkeypatch):
    """The self-check detects faults in leaf values and base scores that are too small to change a label."""
    reader_module, model = fit_model(name)
    tree_model = reader_module.READERS[type(model).__name__](model)
    last_tree = tree_model.trees[-1]
    split = np.flatnonzero((last_tree.left != LEAF) & (np.abs(last_tree.threshold) < 1))[0]
    threshold = last_tree.threshold[split].astype(np.float32 if tree_model.has_float32_inputs else np.float64)
    faulty_models = [
        replace(tree_model, base=np.asarray(tree_model.base) + 1e-4),
        replace(tree_model, trees=tree_model.trees[:-1] or [last_tree, last_tree]),
        replace(tree_model, has_float32_inputs=not tree_model.has_float32_inputs),
        replace_node_value(tree_model, "missing_left", 0, not last_tree.missing_left[0]),
        replace_node_value(tree_model, "feature", split, 1 - last_tree.feature[split]),
        *[
            replace_node_value(tree_model, "threshold", split, threshold + step * np.spacing(threshold))
            for step in (-2, 2)
        ],
        *[
            replace_node_value(tree_model, "values", leaf, last_tree.values[leaf] + 1e-4)
            for leaf in np.flatnonzero(last_tree.left == LEAF)
        ],
    ]
    assert len(compute_statuses(model, POINTS[:1], 0.1)) == 1
    for faulty_model in faulty_models:
        monkeypatch.setitem(reader_module.READERS, type(model).__name__, lambda _: faulty_model)
        with pytest.raises(InputError, match="raw margin"):
            compute_statuses(model, POINTS[:1], 0.1)


def test_probes_reach_every_leaf_of_deep_forest():
    generator = np.random.default_rng(1)
    points = np.where(generator.random((400, 6)) < 0.1, np.nan, generator.random((400, 6)))
    model = ensemble.RandomForestRegressor(5, random_state=0).fit(points, generator.random(400))
    leaves = model.apply(probes.build_probes(Ensemble(from_sklearn.read_forest(model)), True))
    assert [len(set(column)) for column in leaves.T] == [member.get_n_leaves() for member in model]


def test_probe_count_is_limited(monkeypatch):
    _, model = fit_model("forest")
    monkeypatch.setattr(probes, "MAX_TRAVERSALS", 4 * 70)
    assert probes.build_probes(Ensemble(from_sklearn.read_forest(model)), True).shape == (70, 2)
