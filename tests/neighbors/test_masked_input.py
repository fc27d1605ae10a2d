"""Masked entries are rejected in every argument of `KDTree` and the estimators."""

from collections import deque

import numpy as np
import pandas as pd
import pytest

import provenn
from provenn import KDTree, KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from provenn.errors import InputError
from provenn.neighbors.index import Index

POINTS, TARGETS = np.array([[0.0, 0.0], [1.0, 1.0]]), np.array([1, 2])


class ArrayProvider:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def create_object_array(values):
    objects = values.data.astype(object)
    for index in np.argwhere(values.mask):
        objects[tuple(index[:-1])][index[-1] :][:1] = np.fromiter([np.ma.masked], object)
    return objects


def mask_last_entry(values):
    masked = np.ma.array(values, mask=False)
    masked.mask.flat[-1] = True
    return masked


def fit_regressor(**parameters):
    return KNeighborsRegressor(2, **parameters).fit(POINTS, TARGETS)


CONTAINERS = {
    "array": lambda values: values,
    "list": list,
    "tuple": tuple,
    "deque": deque,
    "nested_lists": lambda values: [list(row) if np.ndim(row) else row for row in values],
    "object_array": create_object_array,
    "array_provider": ArrayProvider,
}
MATRIX_CALLS = {
    "data": KDTree,
    "index": Index,
    "query": lambda values: KDTree(POINTS).query(values),
    "query_ball_point": lambda values: KDTree(POINTS).query_ball_point(values, 1),
    "within": lambda values: KDTree(POINTS).within(values, 1),
    "fit": lambda values: NearestNeighbors().fit(values),
    "fit_nan_euclidean": lambda values: NearestNeighbors(metric="nan_euclidean").fit(values),
    "fit_precomputed": lambda values: NearestNeighbors(metric="precomputed").fit(values),
    "predict": lambda values: fit_regressor().predict(values),
    "multioutput_y": lambda values: KNeighborsRegressor().fit(POINTS, values),
    "weights_function": lambda values: fit_regressor(weights=lambda _: values).predict(POINTS),
    "radius_weights_function": lambda values: (
        provenn.RadiusNeighborsRegressor(9, weights=lambda _: values).fit(POINTS, TARGETS).predict(POINTS)
    ),
}
VECTOR_CALLS = {
    "single_query": lambda values: KDTree(POINTS).query(values),
    "single_ball": lambda values: KDTree(POINTS).query_ball_point(values, 1),
    "k": lambda values: KDTree(POINTS).query(POINTS, values),
    "r": lambda values: KDTree(POINTS).query_ball_point(POINTS, values),
    "boxsize": lambda values: KDTree(POINTS / 2, boxsize=values),
    "count_radii": lambda values: KDTree(POINTS).count_neighbors(KDTree(POINTS), values),
    "count_weights": lambda values: KDTree(POINTS).count_neighbors(KDTree(POINTS), 1, weights=(None, values)),
    "radius": lambda values: NearestNeighbors().fit(POINTS).radius_neighbors(POINTS, values),
    "regressor_y": lambda values: KNeighborsRegressor().fit(POINTS, values),
    "classifier_y": lambda values: KNeighborsClassifier().fit(POINTS, values),
    "score_y": lambda values: fit_regressor().score(POINTS, values),
    "sample_weight": lambda values: (
        KNeighborsClassifier(1).fit(POINTS, TARGETS).score(POINTS, TARGETS, values)
    ),
    "metric_weights": lambda values: fit_regressor(metric_params={"w": values}),
}
SCALAR_CALLS = {
    "k": lambda value: KDTree(POINTS).query([0, 0], value),
    "p": lambda value: KDTree(POINTS).query([0, 0], p=value),
    "eps": lambda value: KDTree(POINTS).query([0, 0], eps=value),
    "bound": lambda value: KDTree(POINTS).query([0, 0], distance_upper_bound=value),
    "r": lambda value: KDTree(POINTS).query_ball_point([0, 0], value),
    "pair_radius": lambda value: KDTree(POINTS).query_pairs(value),
    "boxsize": lambda value: KDTree(POINTS / 2, boxsize=value),
    "radius": lambda value: NearestNeighbors(radius=value).fit(POINTS),
    "outlier_label": lambda value: provenn.RadiusNeighborsClassifier(outlier_label=value).fit(
        POINTS, TARGETS
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", [*MATRIX_CALLS, *VECTOR_CALLS])
def test_masked_entry_is_rejected(name, container):
    call, values = (MATRIX_CALLS[name], POINTS + 1) if name in MATRIX_CALLS else (VECTOR_CALLS[name], TARGETS)
    if (name, container) == ("radius_weights_function", "array_provider"):
        message = "one weight for each distance"  # the result must be iterable
    else:
        message = "masked"
    with pytest.raises(InputError, match=message):
        call(CONTAINERS[container](mask_last_entry(values)))


@pytest.mark.parametrize("value", [np.ma.masked, np.ma.array(2, mask=True)], ids=["constant", "0d_array"])
@pytest.mark.parametrize("name", SCALAR_CALLS)
def test_masked_scalar_is_rejected(name, value):
    with pytest.raises(InputError, match="masked"):
        SCALAR_CALLS[name](value)


@pytest.mark.parametrize("name", ["data", "query", "fit", "predict", "multioutput_y"])
def test_masked_entry_in_object_column_is_rejected(name):
    with pytest.raises(InputError, match="masked"):
        MATRIX_CALLS[name](pd.DataFrame(create_object_array(mask_last_entry(POINTS))))


@pytest.mark.parametrize("convert", [CONTAINERS["array"], list])
def test_masked_array_without_masked_entries_is_accepted(convert):
    points, targets = convert(np.ma.array(POINTS, mask=False)), convert(np.ma.array(TARGETS, mask=False))
    assert KDTree(points).query(points)[1].tolist() == [0, 1]
    assert KNeighborsRegressor(1).fit(points, targets).score(points, targets, targets) == 1
