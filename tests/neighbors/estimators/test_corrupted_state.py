"""Corrupted pickles, reassigned attributes and invalid sparse matrices never reach unchecked code."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from provenn import KDTree, KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsRegressor
from provenn.errors import InputError
from provenn.neighbors.index import Index
from tests.support.cli import start_python, wait_for_exit

POINTS, LABELS = np.arange(40.0)[:, None], np.random.default_rng(0).integers(0, 3, 40)
LOAD_SCRIPT = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).predict([[0.0]])"


@pytest.mark.parametrize("group", ["pickle", "attribute", "sparse"])
def test_corruption_never_crashes(group):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    script = Path(__file__).with_name("corrupted_state_cases.py")
    completed = wait_for_exit(start_python("-W", "ignore", script, group, env=environment))
    assert completed.returncode == 0, completed.stdout[-200:] + completed.stderr
    assert int(completed.stdout.splitlines()[-1]) > 200


@pytest.mark.parametrize("class_index", [-1, 3, 2**40])
def test_pickle_with_out_of_range_class_index_is_rejected(class_index, tmp_path):
    model = KNeighborsClassifier(3).fit(POINTS, np.array(["a", "b", "c"])[LABELS])
    corrupted_labels = np.append(class_index, LABELS[1:])
    payload = pickle.dumps(model).replace(LABELS.tobytes(), corrupted_labels.tobytes())
    (tmp_path / "model.pickle").write_bytes(payload)
    completed = wait_for_exit(start_python("-c", LOAD_SCRIPT, tmp_path / "model.pickle"))
    assert completed.returncode == 1
    assert f"InputError: _y has the class index {class_index}," in completed.stderr


@pytest.mark.parametrize(
    ("estimator", "name", "value", "message"),
    [
        (KNeighborsClassifier, "_y", LABELS - 3, "class index -"),
        (KNeighborsClassifier, "_y", LABELS + 0.5, "integer indices"),
        (KNeighborsClassifier, "classes_", np.array([0]), "classes_ has 1 entries"),
        (KNeighborsClassifier, "classes_", None, "classes_ must be"),
        (KNeighborsClassifier, "outputs_2d_", True, "outputs_2d_ must be False"),
        (KNeighborsClassifier, "n_neighbors", 41, "n_neighbors <= n_samples_fit"),
        (KNeighborsClassifier, "n_jobs", "all", "n_jobs"),
        (KNeighborsRegressor, "_y", np.zeros(1), r"_y has shape \(1,\)"),
        (KNeighborsRegressor, "n_samples_fit_", 99, "n_samples_fit_ is 99"),
        (KNeighborsRegressor, "n_features_in_", 2, "n_features_in_ is 2"),
        (KNeighborsRegressor, "weights", lambda distances: distances + 1j, "weights function"),
        (
            RadiusNeighborsRegressor,
            "weights",
            lambda distances: [["1"] * len(query_distances) for query_distances in distances],
            "numeric",
        ),
    ],
)
def test_reassigned_attribute_error_names_attribute(estimator, name, value, message):
    model = estimator().fit(POINTS, LABELS)
    setattr(model, name, value)
    for method in {"predict", "predict_proba"} & set(dir(model)):
        with pytest.raises(InputError, match=message):
            getattr(model, method)(POINTS)


@pytest.mark.parametrize(
    ("instance", "name"),
    [(KDTree(POINTS), "_kd_index"), (KNeighborsRegressor().fit(POINTS, LABELS), "_search")],
)
def test_pickle_cannot_replace_rebuilt_index(instance, name):
    state = instance.__getstate__()
    state["attributes"][name] = None
    with pytest.raises(InputError, match=f"unexpected fields.*{name}"):
        type(instance).__new__(type(instance)).__setstate__(state)


def test_pickled_index_with_data_outside_periods_is_rejected():
    state = Index(POINTS).__getstate__() | {"periods": np.ones(1)}
    with pytest.raises(InputError, match="outside periods"):
        Index.__new__(Index).__setstate__(state)


def test_mutating_sparse_training_data_has_no_effect():
    points = sparse.random_array((40, 100), density=0.03, format="csr", rng=0)
    model = KNeighborsRegressor().fit(points, LABELS)
    expected = model.predict(None)
    points.indices[:] = model._fit_X.indices[:] = 0
    np.testing.assert_array_equal(model.predict(None), expected)


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_formats_match_dense_result(sparse_format):
    points = sparse.random_array((40, 8), density=0.4, format=sparse_format, rng=0)
    expected = KNeighborsRegressor().fit(points.toarray(), LABELS).predict(points.toarray())
    np.testing.assert_array_equal(KNeighborsRegressor().fit(points, LABELS).predict(points), expected)
