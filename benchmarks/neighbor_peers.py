"""Adapters that give provenn and the baseline libraries one interface, each with its default settings."""

import warnings
from collections.abc import Callable

import numpy as np

from provenn._core.arrays import AnyArray

type Search = Callable[[AnyArray, int, int], AnyArray]  # (queries, k, thread_count) -> distances


def build_provenn_search(data: AnyArray) -> Search:
    from provenn import KDTree

    tree = KDTree(data)
    return lambda queries, k, thread_count: np.asarray(tree.query(queries, k, workers=thread_count)[0])


def build_scipy_search(data: AnyArray) -> Search:
    from scipy.spatial import cKDTree

    tree = cKDTree(data)
    return lambda queries, k, thread_count: tree.query(queries, k, workers=thread_count)[0]


def build_pykdtree_search(data: AnyArray) -> Search:
    """Index `data`. The thread count comes from OpenMP, which the caller limits."""
    from pykdtree.kdtree import KDTree

    tree = KDTree(data)
    return lambda queries, k, thread_count: tree.query(queries, k)[0]


def build_pynanoflann_search(data: AnyArray) -> Search:
    from pynanoflann import KDTree

    tree = KDTree()
    with warnings.catch_warnings(action="ignore"):
        tree.fit(data)
    return lambda queries, k, thread_count: tree.kneighbors(queries, k, n_jobs=thread_count)[0]


def build_flannrust_search(data: AnyArray) -> Search:
    """Index `data`. The search returns squared distances, whose roots are computed outside the timing."""
    from flannrust import KDTree

    tree = KDTree(data, threads=1)
    return lambda queries, k, thread_count: tree.query(queries, k, workers=thread_count)[0]


def build_sklearn_search(data: AnyArray) -> Search:
    from sklearn.neighbors import NearestNeighbors

    model = NearestNeighbors().fit(data)
    return lambda queries, k, thread_count: model.set_params(n_jobs=thread_count).kneighbors(queries, k)[0]


LIBRARIES = {
    "provenn": build_provenn_search,
    "scipy": build_scipy_search,
    "pykdtree": build_pykdtree_search,
    "pynanoflann": build_pynanoflann_search,
    "flannrust": build_flannrust_search,
    "sklearn": build_sklearn_search,
}


def is_supported(library: str, column_count: int) -> bool:
    return library != "pykdtree" or column_count < 128


def convert_to_distances(library: str, result: AnyArray) -> AnyArray:
    return np.ravel(np.sqrt(result) if library == "flannrust" else result)
