"""The estimators are drop-in replacements for scikit-learn's. Without ties, the two libraries must agree."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import neighbors as sklearn_neighbors
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.manifold import Isomap
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import provenn
from provenn.errors import InputError

PREDICTOR_NAMES = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
]
ESTIMATOR_NAMES = [
    "NearestNeighbors",
    "KNeighborsTransformer",
    "RadiusNeighborsTransformer",
    *PREDICTOR_NAMES,
]
RNG = np.random.default_rng(0)
X, QUERIES, LABELS = RNG.random((120, 3)), RNG.random((30, 3)), RNG.integers(3, size=(120, 2))


def fit_both_libraries(name, *data, **parameters):
    return [getattr(library, name)(**parameters).fit(*data) for library in (provenn, sklearn_neighbors)]


def assert_close(actual, expected):
    assert type(actual) is type(expected)
    if sparse.issparse(actual):
        assert actual.nnz == expected.nnz
        np.testing.assert_allclose(actual.toarray(), expected.toarray(), atol=1e-7)
    elif isinstance(actual, tuple | list) or actual.dtype == object:
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_close(actual_item, expected_item)
    else:
        np.testing.assert_allclose(actual, expected, atol=1e-7, strict=True)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_check_estimator_passes(name):
    with warnings.catch_warnings(action="ignore"):
        results = estimator_checks.check_estimator(getattr(provenn, name)())
    assert sum(result["status"] == "passed" for result in results) >= 40
    estimator_checks.check_dataframe_column_names_consistency(name, getattr(provenn, name)())


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_parameters_match_scikit_learn(name):
    assert getattr(provenn, name)().get_params() == getattr(sklearn_neighbors, name)().get_params()


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("y", [LABELS[:, 0], LABELS], ids=["one output", "two outputs"])
@pytest.mark.parametrize("queries", [QUERIES, X[:9], None], ids=["new", "training", "leave one out"])
def test_predictions_match_scikit_learn(name, weights, y, queries):
    radius_options = {"radius": 0.45} if name.startswith("Radius") else {}
    provenn_model, baseline_model = fit_both_libraries(name, X, y, weights=weights, **radius_options)
    assert_close(provenn_model.predict(queries), baseline_model.predict(queries))
    if name.endswith("Classifier"):
        assert_close(provenn_model.predict_proba(queries), baseline_model.predict_proba(queries))


@pytest.mark.parametrize(
    "metric",
    [
        {},
        {"p": 1},
        {"p": 3},
        {"p": np.inf},
        {"metric": "l1"},
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": "canberra"},
        {"metric": "nan_euclidean"},
        {"metric_params": {"w": np.array([1.0, 4, 9])}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.diag([1.0, 2, 3])}},
        {"metric": lambda a, b: np.abs(a - b).sum()},
    ],
    ids=lambda metric: "-".join(value if isinstance(value, str) else key for key, value in metric.items()),
)
def test_queries_and_graphs_match_scikit_learn(metric):
    column_count = 2 if metric.get("metric") == "haversine" else 3
    provenn_model, baseline_model = fit_both_libraries(
        "NearestNeighbors", X[:40, :column_count], radius=0.3, **metric
    )
    assert provenn_model.effective_metric_ == baseline_model.effective_metric_
    for queries in (QUERIES[:, :column_count], None):
        assert_close(provenn_model.kneighbors(queries), baseline_model.kneighbors(queries))
        assert_close(
            *(model.radius_neighbors(queries, sort_results=True) for model in (provenn_model, baseline_model))
        )
        for mode in ("connectivity", "distance"):
            assert_close(
                *(model.kneighbors_graph(queries, 3, mode) for model in (provenn_model, baseline_model))
            )
            assert_close(
                *(
                    model.radius_neighbors_graph(queries, 0.2, mode)
                    for model in (provenn_model, baseline_model)
                )
            )


@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_transformers_match_scikit_learn(name, mode):
    provenn_model, baseline_model = fit_both_libraries(name, X, mode=mode)
    assert_close(provenn_model.fit_transform(X), baseline_model.fit_transform(X))
    assert list(provenn_model.get_feature_names_out()) == list(baseline_model.get_feature_names_out())
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            assert_close(provenn_model.transform(QUERIES), baseline_model.transform(QUERIES))


def test_precomputed_estimator_accepts_transformer_graph():
    expected = provenn.KNeighborsClassifier().fit(X, LABELS[:, 0]).predict(QUERIES)
    for library in (provenn, sklearn_neighbors):
        pipeline = make_pipeline(
            provenn.KNeighborsTransformer(), library.KNeighborsClassifier(metric="precomputed")
        )
        assert_close(pipeline.fit(X, LABELS[:, 0]).predict(QUERIES), expected)
    pipeline = make_pipeline(provenn.KNeighborsTransformer(n_neighbors=6), Isomap(metric="precomputed"))
    assert pipeline.fit_transform(X).shape == (120, 2)
    pipeline = make_pipeline(
        provenn.KNeighborsTransformer(n_neighbors=2), provenn.KNeighborsRegressor(metric="precomputed")
    )
    with pytest.raises(InputError, match="only 3"):
        pipeline.fit(X, LABELS).predict(QUERIES)


def test_grid_search_on_dataframe_matches_scikit_learn():
    table, labels = load_wine(return_X_y=True, as_frame=True)
    grid = {
        "kneighborsclassifier__n_neighbors": [1, 7],
        "kneighborsclassifier__weights": ["uniform", "distance"],
    }
    scores = [
        GridSearchCV(
            make_pipeline(StandardScaler().set_output(transform="pandas"), library.KNeighborsClassifier()),
            grid,
            cv=3,
        )
        .fit(table, labels.map("abc".__getitem__))
        .cv_results_["mean_test_score"]
        for library in (provenn, sklearn_neighbors)
    ]
    assert_close(*scores)


@pytest.mark.parametrize("name", PREDICTOR_NAMES)
def test_infinite_weights_match_distance_weights(name):
    function_model, distance_model = (
        getattr(provenn, name)(weights=weights).fit(X, LABELS)
        for weights in (lambda distances: 1 / distances, "distance")
    )
    queries = np.vstack([X[:5], QUERIES])
    with np.errstate(divide="ignore"):
        assert_close(function_model.predict(queries), distance_model.predict(queries))


def test_fit_accepts_trees_estimators_and_metric_objects():
    expected = provenn.NearestNeighbors(p=1).fit(X)
    for source in (
        expected,
        sklearn_neighbors.NearestNeighbors().fit(X),
        sklearn_neighbors.BallTree(X),
        provenn.KDTree(X),
    ):
        model = provenn.NearestNeighbors(metric=DistanceMetric.get_metric("manhattan")).fit(source)
        assert_close(model.kneighbors(QUERIES), expected.kneighbors(QUERIES))


def test_reordered_columns_are_rejected():
    table = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="same order"):
        provenn.KNeighborsRegressor().fit(table, LABELS).predict(table[list("cba")])


@pytest.mark.parametrize(
    "labels",
    [
        [7, -2, 7],
        [2**62, 1, 2**62],
        [True, False, True],
        ["b", "a", "b"],
        np.array(["b", "a", "b"], object),
        [3.0, 1.0, 3.0],
        np.uint8([9, 0, 9]),
        np.int8([2, 0, 2]),
    ],
)
def test_predict_preserves_label_dtype(labels):
    points = [[0], [1], [2]]
    np.testing.assert_array_equal(
        provenn.KNeighborsClassifier(1).fit(points, labels).predict(points), np.asarray(labels), strict=True
    )


def test_query_without_neighbors_uses_outlier_policy():
    points, labels, queries = [[0], [1], [1.5]], ["a", "b", "b"], [[0], [9]]
    with pytest.raises(InputError, match=r"No neighbors found for test samples \[1\]"):
        provenn.RadiusNeighborsClassifier().fit(points, labels).predict(queries)
    most_frequent_model = provenn.RadiusNeighborsClassifier(0.1, outlier_label="most_frequent").fit(
        points, labels
    )
    assert most_frequent_model.predict(queries).tolist() == ["a", "b"]
    assert most_frequent_model.predict_proba(queries).tolist() == [[1, 0], [0, 1]]
    fixed_label_model = provenn.RadiusNeighborsClassifier(0.1, weights="distance", outlier_label="none").fit(
        points, labels
    )
    assert fixed_label_model.predict(queries).tolist() == ["a", "none"]
    assert fixed_label_model.predict([[9]]).tolist() == ["none"]
    with pytest.warns(UserWarning, match="predicting NaN"):
        np.testing.assert_equal(
            provenn.RadiusNeighborsRegressor().fit(points, [1, 2, 3]).predict(queries), [1.5, np.nan]
        )


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "canberra"])
def test_pickle_stores_data_and_format(metric):
    model = provenn.KNeighborsClassifier(metric=metric).fit(X, LABELS)
    assert_close(pickle.loads(pickle.dumps(model)).predict_proba(QUERIES), model.predict_proba(QUERIES))
    assert b"kdtree" not in pickle.dumps(model)
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        provenn.KNeighborsClassifier().__setstate__(model.__getstate__() | {"format": 2})


def test_failed_fit_leaves_estimator_unfitted():
    model = provenn.KNeighborsClassifier().fit(X, LABELS)
    with pytest.raises(InputError, match="inconsistent numbers"):
        model.fit(X[:50], LABELS)
    with pytest.raises(NotFittedError):
        model.predict(QUERIES)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors > 0"),
        ({"n_neighbors": 2.5}, "integer"),
        ({"n_neighbors": 121}, "n_neighbors <= n_samples_fit"),
        ({"p": 0}, "greater than 0"),
        ({"metric": "nearness"}, "metric must be"),
        ({"metric": "haversine"}, "2 dimensions"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": "cosine", "metric_params": {"w": [1, 2, 3]}}, "does not take"),
        ({"metric": "seuclidean"}, "metric_params"),
        ({"algorithm": "fast"}, "algorithm"),
        ({"n_jobs": 0}, "jobs"),
        ({"weights": "far"}, "weights"),
        ({"weights": lambda distances: 0 * distances}, "zero weights"),
        ({"weights": lambda distances: distances[:, 1:]}, "same shape"),
        ({"weights": lambda distances: distances * np.nan}, "NaN"),
    ],
)
def test_invalid_parameter_error_names_cause(parameters, message):
    with pytest.raises(InputError, match=message):
        provenn.KNeighborsClassifier(**parameters).fit(X, LABELS).predict(QUERIES)
