"""The brute-force oracle for neighbor queries."""

import math

import numpy as np

from provenn.neighbors.queries.distances import convert_keys_to_distances
from provenn_spec.neighbors.metrics import Metric, compute_key

_SPECIFICATION_SAMPLE_SIZE = 8


def compute_keys(data, queries, p=2.0, periods=None):
    """Return the key of every (query, row) pair. A sample of them is compared with the specification's."""
    data, queries = np.asarray(data, float), np.asarray(queries, float)
    periods = (
        [] if periods is None else [size or math.inf for size in np.broadcast_to(periods, data.shape[1])]
    )
    keys = np.zeros((len(queries), len(data)))
    with np.errstate(over="ignore", invalid="ignore"):
        for column in range(data.shape[1]):
            distances = np.abs(data[:, column] - queries[:, column, None])
            if periods:
                distances = np.fmin(distances, np.maximum(periods[column] - distances, 0.0))
            keys = np.maximum(keys, distances) if p == math.inf else keys + _raise_to_power(distances, p)
    metric = Metric(float(p), [float(period) for period in periods])
    for index in np.linspace(0, keys.size - 1, min(keys.size, _SPECIFICATION_SAMPLE_SIZE)).astype(int):
        query, row = divmod(index, len(data))
        assert keys[query, row] == compute_key(data[row].tolist(), queries[query].tolist(), metric)
    return keys


def _raise_to_power(distances, p):
    """Raise `distances` to the power `p` with the C library's `pow`. `np.power` may round differently."""
    return distances if p == 1 else distances * distances if p == 2 else np.float_power(distances, p)


class BruteForce:
    """Answers queries by scanning every key. `periods` is scipy's `boxsize`: 0 means no wrapping."""

    def __init__(self, data, queries, p=2.0, periods=None):
        self.keys = compute_keys(data, queries, p, periods)
        self.distances = convert_keys_to_distances(self.keys.copy(), p)

    def find_nearest(self, k):
        """Return the distances and rows of the min(k, n) nearest points, with ties to the lower row."""
        rows = self.keys.argsort(axis=1, kind="stable")[:, :k]
        return np.take_along_axis(self.distances, rows, axis=1), rows

    def find_nearest_keys(self, k, limit=math.inf):
        """Return the k smallest keys up to `limit` and their rows, padded with (inf, n)."""
        row_count = self.keys.shape[1]
        padded = np.pad(self.keys, ((0, 0), (0, k)), constant_values=math.inf)
        rows = padded.argsort(axis=1, kind="stable")[:, :k]
        keys = np.take_along_axis(padded, rows, axis=1)
        is_padding = (keys > limit) | (rows >= row_count)
        return np.where(is_padding, math.inf, keys), np.where(is_padding, row_count, rows)

    def find_within_radius(self, radius):
        """Return, for each query, the sorted rows within `radius`, which is one number or one per query."""
        return [np.flatnonzero(row).tolist() for row in self.distances <= np.reshape(radius, (-1, 1))]
