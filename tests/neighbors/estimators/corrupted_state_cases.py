"""Script that corrupts pickles, fitted attributes and sparse matrices, and uses the result.

It prints each case before running it, so the last line names the case that crashed.
"""

import copy
import pickle
import sys
from functools import partial

import numpy as np
from scipy import sparse

import provenn
from provenn.errors import InputError
from provenn.neighbors.index import Index

POINTS = np.random.default_rng(0).random((12, 2))
LABELS = np.arange(12) % 3
WIDE_POINTS = sparse.random_array((12, 100), density=0.03, format="csr", rng=0)
GRAPH = sparse.csr_array(np.abs(POINTS[:, :1] - POINTS[:, 0]) + 1)
SCALARS = [None, -1, 0, 13, 2**40, 2.5, np.nan, "text", [], {}, True]


class SerializedState:
    """Pickles as an instance of `cls` with the given `state`."""

    def __init__(self, cls, state):
        self.cls, self.state = cls, state

    def __reduce__(self):
        return object.__new__, (self.cls,), self.state


def load_with_state(instance, state):
    return pickle.loads(pickle.dumps(SerializedState(type(instance), state)))


def generate_replacements(value):
    yield from SCALARS
    if isinstance(value, np.ndarray) and value.size:
        yield from (
            value[:1],
            value[:0],
            value[None],
            value[..., :1],
            value.repeat(2, axis=0),
            value.tolist(),
        )
        yield from (value.astype(dtype) for dtype in (np.int8, np.uint64, ">i8", "f2", complex, object, str))
        yield from (np.full(value.shape, entry) for entry in (-1, 2**40, np.nan))
    elif isinstance(value, list):
        yield from (value[:1], value * 2, [np.zeros(1)] * len(value))


def generate_corrupted_dicts(fields):
    for name, value in fields.items():
        yield f"no {name}", {key: item for key, item in fields.items() if key != name}
        if isinstance(value, dict):
            for description, corrupted_fields in generate_corrupted_dicts(value):
                yield f"{name}: {description}", fields | {name: corrupted_fields}
        for replacement in generate_replacements(value):
            yield f"{name} = {replacement!r}", fields | {name: replacement}


def create_models():
    multioutput_labels = np.column_stack([LABELS, LABELS % 2])
    yield provenn.KNeighborsClassifier(3).fit(POINTS, LABELS), POINTS
    yield provenn.KNeighborsClassifier(3, weights="distance").fit(POINTS, multioutput_labels), POINTS
    yield provenn.RadiusNeighborsClassifier(0.2, outlier_label=0).fit(POINTS, LABELS), POINTS + 0.2
    yield provenn.KNeighborsRegressor(3, metric="haversine").fit(POINTS, LABELS), POINTS
    yield provenn.RadiusNeighborsRegressor(9, metric="cosine").fit(WIDE_POINTS, LABELS), WIDE_POINTS
    yield provenn.KNeighborsRegressor(3, metric="precomputed").fit(GRAPH, LABELS), GRAPH
    yield provenn.KNeighborsTransformer(n_neighbors=3).fit(POINTS), POINTS


def query_model(model, queries):
    if hasattr(model, "transform"):
        model.transform(queries).toarray()
        return
    model.predict(queries), model.predict(None)
    if hasattr(model, "predict_proba"):
        model.predict_proba(queries)


def query_tree(tree):
    tree.query(POINTS, 3), tree.query(POINTS[0]), tree.query_ball_point(POINTS, 0.3)


def assign_and_query(model, attributes, queries):
    modified_model = copy.copy(model)
    modified_model.__dict__ = attributes | {"_search": model._search}
    query_model(modified_model, queries)


def generate_pickle_cases():
    subjects = [(model, partial(query_model, queries=queries)) for model, queries in create_models()]
    subjects += [(provenn.KDTree(POINTS, boxsize=1), query_tree)]
    subjects += [(Index(POINTS, periods=[1, 1]), lambda index: index.find_nearest_keys(POINTS, 3))]
    for instance, query in subjects:
        query(load_with_state(instance, instance.__getstate__()))
        for description, state in generate_corrupted_dicts(instance.__getstate__()):
            yield f"{type(instance).__name__} {description}", lambda: query(load_with_state(instance, state))


def generate_attribute_cases():
    for model, queries in create_models():
        for description, attributes in generate_corrupted_dicts(model.__getstate__()["attributes"]):
            yield (
                f"{type(model).__name__} {description}",
                partial(assign_and_query, model, attributes, queries),
            )


def generate_corrupted_matrices(valid_matrix):
    for sparse_format in ("csr", "csc", "bsr", "coo", "lil"):
        names = {"coo": ["row", "col"], "lil": ["rows"]}.get(sparse_format, ["indices", "indptr"])
        for name in names:
            for entry in (-1, 2**31 - 1):
                matrix = valid_matrix.asformat(sparse_format, copy=True)
                getattr(matrix, name)[1] = [entry] if sparse_format == "lil" else entry
                yield f"{sparse_format} {name}[1] = {entry}", matrix
        matrix = valid_matrix.asformat(sparse_format, copy=True)
        matrix.data = matrix.data[:-1]
        yield f"{sparse_format} with truncated data", matrix
    for indptr in ([0, 10**6] + [0] * 11, [0, 2**31 - 1, -2] + [1] * 10):
        matrix = valid_matrix.copy()
        matrix.indptr[:] = indptr
        yield f"indptr = {indptr}", matrix


def generate_sparse_cases():
    for metric in ("precomputed", "cosine", "euclidean", "manhattan"):
        valid_matrix = GRAPH if metric == "precomputed" else WIDE_POINTS
        model = provenn.KNeighborsRegressor(3, metric=metric).fit(valid_matrix, LABELS)
        for description, matrix in generate_corrupted_matrices(valid_matrix):
            state = model.__getstate__() | {"data": matrix}
            yield f"{metric} predict {description}", partial(model.predict, matrix)
            yield f"{metric} fit {description}", partial(copy.copy(model).fit, matrix, LABELS)
            yield f"{metric} load {description}", partial(load_with_state, model, state)


def run_cases(group):
    """Run the cases of `group`. Any exception must name its cause.

    A case may succeed if its edit gives a valid state, except for sparse matrices.
    """
    generators = {
        "pickle": generate_pickle_cases,
        "attribute": generate_attribute_cases,
        "sparse": generate_sparse_cases,
    }
    rejected_count = 0
    for description, run_case in generators[group]():
        print(" ".join(description.split())[:150], flush=True)
        try:
            run_case()
        except (ValueError, TypeError, AttributeError) as error:
            # scikit-learn reports malformed arrays, and Python a deleted attribute.
            is_deleted = isinstance(error, AttributeError) and f"no {error.name}" in description
            assert isinstance(error, ValueError) or is_deleted, repr(error)
            rejected_count += isinstance(error, InputError)
        else:
            assert group != "sparse", "accepted"
    print(rejected_count)


if __name__ == "__main__":
    run_cases(sys.argv[1])
