import math

import numpy as np
import pytest

from provenn.neighbors.queries.distances import convert_keys_to_distances
from provenn_spec.neighbors.metrics import Metric, compute_key


class BruteForce:
    """Every key between some queries and some data, from the definition in the specification."""

    def __init__(self, data, queries, p=2.0, boxsize=None):
        data, queries = np.asarray(data, float), np.asarray(queries, float)
        periods = (
            [] if boxsize is None else [size or math.inf for size in np.broadcast_to(boxsize, data.shape[1])]
        )
        metric, rows = Metric(float(p), periods), data.tolist()
        self.keys = np.array(
            [[compute_key(row, query, metric) for row in rows] for query in queries.tolist()]
        )
        self.distances = convert_keys_to_distances(self.keys.copy(), p)

    def nearest(self, k):
        rows = self.keys.argsort(axis=1, kind="stable")[:, :k]
        return np.take_along_axis(self.distances, rows, axis=1), rows

    def balls(self, r):
        inside = self.distances <= np.reshape(r, (-1, 1))
        return [np.flatnonzero(row).tolist() for row in inside]


@pytest.fixture
def brute_force():
    return BruteForce


@pytest.fixture
def rng():
    return np.random.default_rng(0)
