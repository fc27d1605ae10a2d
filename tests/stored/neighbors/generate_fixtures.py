"""Writes the pickles in this directory, and their expected answers, with the provenn that is on the path.

The committed files come from release 0.1.0 (commit 3c4f49d). Regenerating them with later code would
defeat their purpose. Queries are stored with the answers, so the tests do not depend on NumPy's generator.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import provenn

DIRECTORY = Path(__file__).parent
ESTIMATOR_METHODS = ("predict", "predict_proba", "transform", "kneighbors", "radius_neighbors")
TIMESTAMP = 1_700_000_000_000_000_001


def convert_to_lists(value):
    """Return `value` as nested lists of JSON scalars."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return list(map(convert_to_lists, value)) if isinstance(value, list | tuple) else value


def compute_answers(instance, queries, dtype):
    """Return the result of each query method of `instance`, and its public attributes."""
    queries = np.array(queries, dtype)
    if isinstance(instance, provenn.KDTree):
        answers = {
            "query": instance.query(queries, 3),
            "single_query": instance.query(queries[0], p=1),
            "query_ball_point": instance.query_ball_point(queries, 3),
            "query_pairs": instance.query_pairs(3, output_type="ndarray"),
            "attributes": (instance.data, instance.leafsize, instance.boxsize, getattr(instance, "tag", 0)),
        }
    else:
        if hasattr(instance, "feature_names_in_"):
            queries = pd.DataFrame(queries, columns=instance.feature_names_in_)
        answers = {
            name: getattr(instance, name)(queries) for name in ESTIMATOR_METHODS if name in dir(instance)
        }
        answers["attributes"] = instance.n_samples_fit_, instance.n_features_in_, instance.effective_metric_
    return {name: convert_to_lists(answer) for name, answer in answers.items()}


def generate_instances():
    """Yield (name, tree or fitted estimator, queries)."""
    rng = np.random.default_rng(0)
    grid = rng.integers(8, size=(14, 2)).astype(float)
    wide_points = rng.integers(2, size=(14, 20)).astype(float)
    sparse_points = sparse.csr_array(rng.integers(1, 4, (14, 100)) * (rng.random((14, 100)) < 0.03) * 1.0)
    labels, targets = np.array(list("abcabcaabbccab")), rng.integers(20, size=(14, 2)) / 4
    timestamps = grid.astype(np.int64) + TIMESTAMP
    frame, queries = pd.DataFrame(grid, columns=["width", "height"]), grid[:3] + 0.5
    distance_matrix = np.abs(grid[:, None] - grid).sum(axis=2)

    tagged_tree = provenn.cKDTree(grid, 3)
    tagged_tree.tag = "user attribute"
    yield "ckdtree", tagged_tree, queries
    yield "kdtree", provenn.KDTree(grid), queries
    yield "kdtree_empty", provenn.KDTree(grid[:0]), queries
    yield "kdtree_float32", provenn.KDTree(grid.astype(np.float32) / 3), queries
    yield "kdtree_periodic", provenn.KDTree(grid, boxsize=[8, 0]), queries
    yield "kdtree_many_columns", provenn.KDTree(wide_points), wide_points[:3]
    yield "kdtree_dataframe", provenn.KDTree(frame), queries
    yield "kdtree_large_integers", provenn.KDTree(timestamps), timestamps[:3] + 1
    yield "kdtree_datetimes", provenn.KDTree(timestamps.astype("M8[ns]")), timestamps[:3].astype("M8[ns]")

    for name, options, data, case_queries in [
        ("minkowski", {"p": 3}, grid, queries),
        ("chebyshev", {"metric": "chebyshev"}, grid, queries),
        ("weighted", {"metric_params": {"w": np.array([1.0, 4.0])}}, grid, queries),
        ("periodic", {"metric_params": {"boxsize": 8}}, grid, queries),
        ("cosine", {"metric": "cosine"}, grid, queries),
        ("haversine", {"metric": "haversine"}, grid / 8, queries / 8),
        ("canberra", {"metric": "canberra"}, grid, queries),
        ("nan_euclidean", {"metric": "nan_euclidean"}, np.vstack([grid, [np.nan, 1]]), queries),
        ("precomputed", {"metric": "precomputed"}, distance_matrix, distance_matrix[:3]),
        (
            "precomputed_sparse",
            {"metric": "precomputed"},
            sparse.csr_array(distance_matrix),
            distance_matrix[:3],
        ),
        ("sparse", {}, sparse_points, sparse_points[:3].toarray()),
        ("sparse_manhattan", {"p": 1}, sparse_points, sparse_points[:3].toarray()),
        ("sparse_cosine", {"metric": "cosine"}, sparse_points, sparse_points[:3].toarray()),
        ("many_columns", {}, wide_points, wide_points[:3]),
        ("large_integers", {}, timestamps, timestamps[:3] + 1),
    ]:
        model = provenn.NearestNeighbors(n_neighbors=3, radius=2.5, **options)
        yield f"nearest_neighbors_{name}", model.fit(data), case_queries

    for name, model, data, y in [
        ("k_classifier", provenn.KNeighborsClassifier(3), grid, labels),
        (
            "k_classifier_dataframe",
            provenn.KNeighborsClassifier(weights="distance"),
            frame,
            pd.Series(labels),
        ),
        ("k_classifier_multioutput", provenn.KNeighborsClassifier(p=1), grid, targets.astype(int)),
        ("k_regressor", provenn.KNeighborsRegressor(3, weights="distance", n_jobs=2), grid, targets),
        ("radius_classifier", provenn.RadiusNeighborsClassifier(outlier_label="most_frequent"), grid, labels),
        ("radius_regressor", provenn.RadiusNeighborsRegressor(4), frame, targets[:, 0]),
        ("k_transformer", provenn.KNeighborsTransformer(n_neighbors=2), grid, None),
        ("radius_transformer", provenn.RadiusNeighborsTransformer(radius=3, mode="connectivity"), grid, None),
    ]:
        yield name, model.fit(data, y), np.vstack([queries, [-2, 3]])[: 4 if "classifier" in name else 3]


def write_fixtures():
    lines = []
    for name, instance, queries in generate_instances():
        (DIRECTORY / f"{name}.pickle").write_bytes(pickle.dumps(instance))
        case = {"queries": queries.tolist(), "dtype": queries.dtype.name}
        case |= {"class": type(instance).__name__, "answers": compute_answers(instance, **case)}
        lines.append(f'"{name}": {json.dumps(case)}')
    (DIRECTORY / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    (DIRECTORY / "unfitted.pickle").write_bytes(pickle.dumps(provenn.KNeighborsClassifier(7, p=1)))


if __name__ == "__main__":
    write_fixtures()
