"""The KNN reader reproduces the estimator's neighbors and predictions, or rejects the estimator."""

import numpy as np
import pytest
from sklearn import neighbors

import provenn
from provenn.errors import InputError
from provenn.perturbation.backends.knn import reader

pytestmark = pytest.mark.filterwarnings("ignore:Parameter p is found in metric_params")

GENERATOR = np.random.default_rng(0)
POINTS, QUERIES = GENERATOR.normal(size=(2, 60, 4))
LABELS = GENERATOR.integers(3, size=60)
IMPLEMENTATIONS = [(provenn, "auto"), (neighbors, "brute"), (neighbors, "kd_tree"), (neighbors, "ball_tree")]


@pytest.fixture(params=IMPLEMENTATIONS, ids=lambda pair: f"{pair[0].__name__}-{pair[1]}")
def fit_model(request):
    library, algorithm = request.param

    def fit_classifier(points=POINTS, **parameters):
        return library.KNeighborsClassifier(3, algorithm=algorithm, **parameters).fit(points, LABELS)

    return fit_classifier


def compute_statuses(model, rows=QUERIES, epsilon=0.02):
    return provenn.robustness(model, rows, epsilon, timeout=600, jobs=1).to_frame()["status"].tolist()


@pytest.mark.parametrize(
    "parameters",
    [
        {"p": 1},
        {"p": 3},
        {"p": np.inf},
        {"metric": "manhattan"},
        {"metric": "cosine"},
        {"metric": "precomputed"},
        {"metric_params": {"p": 1}},
        {"metric_params": {"w": np.arange(1.0, 5.0)}},
    ],
)
def test_metric_changed_after_fit_is_rejected(fit_model, parameters):
    with pytest.raises(InputError, match="inconsistent with its effective_metric_='euclidean'"):
        compute_statuses(fit_model().set_params(**parameters))


@pytest.mark.parametrize(("p", "overriding_p"), [(1, 2), (2, 1), (3, 1), (np.inf, 1)])
def test_conflicting_orders_are_rejected_for_sklearn_brute_force_only(fit_model, p, overriding_p):
    model = fit_model(p=p, metric_params={"p": overriding_p})
    if model.algorithm == "brute":
        with pytest.raises(InputError, match="inconsistent with its effective_metric_"):
            compute_statuses(model)
    else:
        assert compute_statuses(model) == compute_statuses(fit_model(p=overriding_p))


def test_equivalent_parameters_and_user_attributes_are_accepted(fit_model):
    model = fit_model(p=1).set_params(metric="cityblock", p=2, n_neighbors=1, leaf_size=5)
    model.feature_names_ = list("abcd")
    expected = compute_statuses(neighbors.KNeighborsClassifier(1, p=1).fit(POINTS, LABELS))
    assert compute_statuses(model) == expected
    assert set(expected) == {"robust", "fragile"}


def test_unsorted_classes_give_identical_statuses(fit_model):
    model = fit_model()
    expected = compute_statuses(model)
    model.classes_ = np.array(["c", "a", "b"])
    assert compute_statuses(model) == expected


def test_integers_rounded_by_float64_are_not_falsely_certified():
    """Two points round to `origin`, but provenn's estimator compares their exact distances."""
    origin, distant_point = 2**60, 2**60 + 2**50
    model = provenn.KNeighborsClassifier(1).fit(
        np.array([[origin - 10], [origin + 11], [distant_point]]), [0, 1, 2]
    )
    assert model.predict([[float(origin)], [float(origin + 256)]]).tolist() == [0, 1]
    statuses = compute_statuses(model, [[float(origin)], [float(distant_point)]], 256)
    assert statuses[0] != "robust"
    assert statuses[1] == "robust"


def test_unknown_parameter_is_rejected(fit_model):
    model = fit_model()
    parameters = model.get_params() | {"new_parameter": 1}
    model.get_params = lambda deep=True: parameters
    with pytest.raises(InputError, match=r"unknown \S+ parameter new_parameter"):
        compute_statuses(model)


def test_unknown_attribute_set_by_library_is_rejected(fit_model, monkeypatch):
    monkeypatch.setattr(reader, "FITTED_ATTRIBUTES", set(reader.FITTED_ATTRIBUTES) - {"outputs_2d_"})
    with pytest.raises(InputError, match=r"unknown \S+ attribute outputs_2d_"):
        compute_statuses(fit_model())


@pytest.mark.parametrize("incorrect_order", [1.0, np.inf])
def test_self_check_detects_incorrect_metric(fit_model, incorrect_order, monkeypatch):
    monkeypatch.setattr(reader, "_read_minkowski_order", lambda *_: incorrect_order)
    with pytest.raises(InputError, match="nothing can be certified"):
        compute_statuses(fit_model(), QUERIES[:0])


def test_self_check_detects_prebuilt_tree_with_different_metric():
    model = neighbors.KNeighborsClassifier(1).fit(POINTS, np.zeros(60))
    model._tree = neighbors.KDTree(POINTS, metric="manhattan")
    with pytest.raises(InputError, match="neighbor 1 of kneighbors is at distance"):
        compute_statuses(model)


def test_self_check_detects_incorrect_neighbor_rows(fit_model):
    model = fit_model()
    reference = fit_model()
    model.predict = reference.predict
    model.kneighbors = lambda X: (reference.kneighbors(X)[0], (reference.kneighbors(X)[1] + 1) % 60)
    with pytest.raises(InputError, match="of kneighbors is at distance"):
        compute_statuses(model)


@pytest.mark.parametrize("threshold", [0.0, 50.0], ids=["probes", "query rows"])
def test_self_check_detects_incorrect_predictions(fit_model, threshold):
    model, reference = fit_model(), fit_model()
    model.predict = lambda X: (reference.predict(X) + (X[:, 0] > threshold)) % 3
    with pytest.raises(InputError, match=r"predict returns \d for an input whose neighbors vote for \d"):
        compute_statuses(model, [[2 * threshold, 0, 0, 0]], 0.0)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_self_check_accepts_ties_offsets_and_extreme_scales(fit_model, metric):
    grid = POINTS.round()
    for points in (
        *(grid, grid.astype(int), grid > 0, 0 * grid, POINTS[:, :1], np.tile(POINTS, 10)),
        *(POINTS + 1e9, POINTS * 1e30, POINTS * 1e-160, POINTS * 1e-300, POINTS * [1e12, 1, 1e-12, 0]),
        *(POINTS.astype(np.float32), (POINTS + 1e4).astype(np.float32), POINTS.astype(np.float16)),
    ):
        model = fit_model(points, metric=metric)
        for k in (1, 4, 60):
            assert compute_statuses(model.set_params(n_neighbors=k), points[:5] * 1.0, 0.0) == ["robust"] * 5
