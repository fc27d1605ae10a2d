"""KNN against a Z3 encoding of the vote, with and without ties."""

from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
import z3
from sklearn import neighbors

import provenn
from provenn import debug
from provenn.errors import InputError

METRICS = ["euclidean", "manhattan", "chebyshev"]


def encode_key(point, query, metric):
    if metric == "euclidean":  # omits the squared norm of the query, which is common to all keys
        return sum(
            Fraction(coordinate) ** 2 - 2 * Fraction(coordinate) * x
            for coordinate, x in zip(point, query, strict=True)
        )
    axis_distances = [z3.Abs(x - Fraction(coordinate)) for coordinate, x in zip(point, query, strict=True)]
    return (
        sum(axis_distances)
        if metric == "manhattan"
        else reduce(lambda coordinate, other: z3.If(coordinate > other, coordinate, other), axis_distances)
    )


def build_smt_oracle(X, y, k, metric, has_row_tie_break):
    """Return a predicate that decides whether a real input in a box has another majority label."""
    query, is_neighbor = z3.RealVector("x", X.shape[1]), z3.BoolVector("inside", len(X))
    radius, last_tied_row, solver = z3.Real("radius"), z3.Int("last"), z3.Solver()
    for row, point in enumerate(X):
        distance = encode_key(point, query, metric)
        solver.add(z3.If(is_neighbor[row], distance <= radius, distance >= radius))
        if has_row_tie_break:
            solver.add(z3.Implies(distance == radius, is_neighbor[row] == (row <= last_tied_row)))
    solver.add(z3.PbEq([(variable, 1) for variable in is_neighbor], k))
    votes = [
        z3.Sum([z3.If(is_neighbor[row], 1, 0) for row in np.flatnonzero(y == label)]) for label in range(3)
    ]

    def has_counterexample(point, epsilon, predicted_class):
        box = [
            z3.And(Fraction(coordinate - epsilon) <= x, x <= Fraction(coordinate + epsilon))
            for coordinate, x in zip(point, query, strict=True)
        ]
        win_conditions = [
            vote_count >= votes[predicted_class]
            if label < predicted_class
            else vote_count > votes[predicted_class]
            for label, vote_count in enumerate(votes)
        ]
        solver_result = solver.check(*box, z3.Or(win_conditions))
        assert solver_result != z3.unknown
        return solver_result == z3.sat

    return has_counterexample


def compute_validated_statuses(classifier, metric, k, seed, grid_size):
    """Return the statuses of seeded rows, after validating each `robust` and `fragile`."""
    generator = np.random.default_rng(seed)
    X, rows = (generator.integers(0, grid_size + 1, (row_count, 3)) / grid_size for row_count in (14, 6))
    y = np.append([0, 1, 2], np.digitize(X[3:, 0] + generator.normal(0, 0.2, 11), [0.55, 0.9]))
    model = classifier(k, metric=metric).fit(X, y)
    has_counterexample, statuses = (
        build_smt_oracle(X, y, k, metric, classifier is provenn.KNeighborsClassifier),
        [],
    )
    for epsilon in (1 / 16, 3 / 16):
        result = provenn.robustness(model, rows, epsilon, timeout=600, jobs=1)
        for row, (predicted_class, status, _) in enumerate(result.to_frame().itertuples(index=False)):
            if status == "fragile":
                assert np.abs(result.counterexample(row) - rows[row]).max() <= epsilon
                assert model.predict([result.counterexample(row)]) != predicted_class
            elif status == "robust":
                assert not has_counterexample(rows[row], epsilon, predicted_class)
            statuses.append(status)
    return statuses


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("library", [provenn, neighbors])
def test_rows_without_ties_are_decided(library, metric):
    statuses = [
        status
        for k in (1, 2, 3, 6)
        for status in compute_validated_statuses(library.KNeighborsClassifier, metric, k, k, 2**20)
    ]
    assert set(statuses) == {"robust", "fragile"}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("library", [provenn, neighbors])
def test_statuses_match_oracle_on_tied_grid(library, metric):
    statuses = [
        status
        for k in (1, 4, 5)
        for status in compute_validated_statuses(library.KNeighborsClassifier, metric, k, k, 4)
    ]
    assert {"robust", "fragile"} <= set(statuses)


@pytest.mark.parametrize("metric", METRICS)
def test_duplicate_points_use_row_order_in_provenn_only(metric):
    X, y = [[0.0, 0.0], [0.0, 0.0], [5.0, 5.0]], ["b", "a", "a"]
    for library, status in ((provenn, "robust"), (neighbors, "unknown")):
        model = library.KNeighborsClassifier(1, metric=metric).fit(X, y)
        assert provenn.robustness(model, [[0.5, 0.0]], 0.1).to_frame()["status"].item() == status


@pytest.mark.parametrize("metric", METRICS)
def test_box_touching_bisector_uses_row_order(metric):
    model = provenn.KNeighborsClassifier(1, metric=metric).fit([[0.0, 0.0], [1.0, 0.0]], [0, 1])
    frame = provenn.robustness(model, [[0.25, 0.0], [0.75, 0.0]], 0.25).to_frame()
    assert list(frame["status"]) == ["robust", "fragile"]


def test_catastrophic_cancellation_prevents_certification():
    """Far from the origin, the rounding error of scikit-learn's matrix products exceeds the distance."""
    X, row = 1e9 + np.array([[0.0], [1.0]]), 1e9 + np.array([[0.2]])
    for algorithm, is_robust in (("kd_tree", True), ("brute", False)):
        model = neighbors.KNeighborsClassifier(1, algorithm=algorithm).fit(X, [0, 1])
        assert (provenn.robustness(model, row, 0.1).to_frame()["status"].item() == "robust") == is_robust


@pytest.mark.parametrize("metric", METRICS)
def test_robust_rows_have_no_sampled_counterexample(metric):
    generator = np.random.default_rng(0)
    X, rows = generator.random((3000, 4)), generator.random((150, 4))
    model = provenn.KNeighborsClassifier(5, metric=metric).fit(
        X, X[:, 0] + generator.normal(0, 0.2, 3000) > 0.5
    )
    frame = provenn.robustness(model, rows, 0.02, timeout=600, jobs=1).to_frame()
    is_robust = (frame["status"] == "robust").to_numpy()
    samples = rows[is_robust, None] + np.clip(
        generator.normal(0, 0.03, (is_robust.sum(), 300, 4)), -0.02, 0.02
    )
    assert set(frame["status"]) == {"robust", "fragile"}
    assert (model.predict(samples.reshape(-1, 4)) == np.repeat(frame["prediction"][is_robust], 300)).all()


def test_largest_epsilon_brackets_bisector():
    model = provenn.KNeighborsClassifier(1).fit([[0.0, 0.0], [1.0, 1.0]], [0, 1])
    robust, fragile, reason = provenn.robustness(model, [[0.1, 0.3]], 0.01).largest_epsilon().iloc[0]
    assert 0.2997 <= robust <= 0.3 <= fragile <= 0.3004
    assert reason == ""


@pytest.mark.parametrize("metric", METRICS)
def test_interpreted_search_matches_compiled_search(metric):
    generator = np.random.default_rng(1)
    model = neighbors.KNeighborsClassifier(3, metric=metric).fit(generator.random((12, 2)), np.arange(12) % 2)
    rows = generator.random((5, 2))
    compiled = provenn.robustness(model, rows, 0.08)
    with debug.at_level(2):
        interpreted = provenn.robustness(model, rows, 0.08, timeout=600)
    assert interpreted.to_frame().equals(compiled.to_frame())
    assert interpreted.counterexamples().equals(compiled.counterexamples())


@pytest.mark.parametrize("library", [provenn, neighbors])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "distance"}, "weights='distance'"),
        ({"metric": "cosine"}, "cosine"),
        ({"p": 3}, "'p': 3"),
        ({"metric_params": {"w": np.array([1.0, 2.0])}}, "'w'"),
        ({"n_neighbors": 9}, "k is 9"),
    ],
)
def test_unsupported_option_is_named_in_error(library, options, message):
    model = library.KNeighborsClassifier(**{"n_neighbors": 1} | options).fit(np.eye(2), [0, 1])
    with pytest.raises(InputError, match=message):
        provenn.robustness(model, np.eye(2), 0.1)
