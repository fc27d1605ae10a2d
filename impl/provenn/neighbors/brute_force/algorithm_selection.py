"""Selects the k-d tree or the product filter with a cost model, measured on a sample of the queries.

Both give the same result, so a poor selection costs only time. Costs are approximate nanoseconds.
"""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from provenn import debug
from provenn._core.arrays import FloatArray, IndexArray, IntArray
from provenn.compiler import compile_lazily
from provenn.kernels.distance.closest_point import compute_box_key
from provenn.neighbors.brute_force.error_bound import MAX_COLUMNS, SUPPORTED_ORDERS
from provenn_spec import FloatRows, Floats
from provenn_spec.neighbors.kdtree import Tree
from provenn_spec.neighbors.metrics import Metric

if TYPE_CHECKING:
    from provenn.neighbors.brute_force.filter import ProductFilter

MIN_FILTER_COLUMNS = 6  # with fewer columns, the tree is always faster
MIN_LAZY_TREE_COLUMNS = 16  # from here up, the tree is built only if the estimated saving exceeds its cost

_PROBE_COUNT = 6
_PROBE_INTERVAL = 100  # queries
_MIN_PROBED_SIZE = 1e6  # queries x rows x columns; a smaller batch does not amortize preparing the filter
_MAX_PRUNABLE_RATIO = 0.2  # the tree prunes little if a neighbor's distance exceeds this fraction of the mean

# Nanoseconds per value.
_PRODUCT_COST = 0.012
_SCORE_COST = 0.03
_KEY_COST = 0.6
_TREE_VISIT_COST = 0.3
_PACK_COST = 2.0
_BUILD_COST = 5.0


class TreeIndex(Protocol):
    """The members of `Index` that the cost model uses."""

    n: int
    m: int

    @property
    def points(self) -> FloatArray: ...

    @property
    def tree(self) -> object: ...

    @property
    def has_tree(self) -> bool: ...

    def create_metric(self, p: float) -> Metric: ...

    def search_tree(
        self, queries: FloatArray, k: int, metric: Metric, limit: float, thread_count: int
    ) -> tuple[FloatArray, IntArray]: ...


class AlgorithmSelector:
    """Runs a search with the product filter, or returns None if the tree is estimated to be faster."""

    def __init__(self, index: TreeIndex) -> None:
        self._index: TreeIndex = weakref.proxy(index)  # a reference cycle would delay freeing the index
        self._filters: dict[float, ProductFilter] = {}
        self._is_filter_preferred = index.m >= MIN_LAZY_TREE_COLUMNS
        self._unprobed_query_count = _PROBE_INTERVAL // 2
        self._filtered_query_count = 0

    def try_nearest_search(
        self, queries: FloatArray, k: int, p: float, limit: float, thread_count: int
    ) -> tuple[FloatArray, IntArray] | None:
        """Return `ProductFilter.find_nearest_keys` for `queries`, or None if the tree is selected."""

        def compute_kth_keys(probe_slice: slice) -> FloatArray:
            index, probes = self._index, queries[probe_slice].copy()
            if index.has_tree:
                return index.search_tree(probes, k, index.create_metric(p), limit, 1)[0][:, -1]
            return self._get_filter(p).find_nearest_keys(probes, k, limit, 1)[0][:, -1]

        if k * k > 8 * _TREE_VISIT_COST * self._index.n * self._index.m > _MIN_PROBED_SIZE / 10:
            return None  # filling a queue of this length by insertion costs more than visiting every leaf
        if self._select_filter(queries, p, compute_kth_keys, expected_key_count=k + 8 * min(k, 24)):
            return self._get_filter(p).find_nearest_keys(queries, k, limit, thread_count)
        return None

    def try_radius_search(
        self, queries: FloatArray, limits: FloatArray, p: float, thread_count: int
    ) -> tuple[IndexArray, IndexArray, FloatArray] | None:
        """Return `ProductFilter.find_keys_within` for `queries`, or None if the tree is selected."""
        if self._select_filter(queries, p, limits.__getitem__, expected_key_count=0):
            return self._get_filter(p).find_keys_within(queries, limits, thread_count)
        return None

    def _get_filter(self, p: float) -> ProductFilter:
        if p not in self._filters:
            from provenn.neighbors.brute_force.filter import ProductFilter

            self._filters[p] = ProductFilter(self._index.points, p)
        return self._filters[p]

    def _select_filter(
        self,
        queries: FloatArray,
        p: float,
        compute_limits: Callable[[slice], FloatArray],
        expected_key_count: int,
    ) -> bool:
        """Return whether the filter should search `queries`. Update the estimate at intervals."""
        index = self._index
        scan_size = len(queries) * index.n * index.m
        if scan_size < _MIN_PROBED_SIZE / 10 and index.has_tree:
            return False
        if p not in SUPPORTED_ORDERS or index.m > MAX_COLUMNS or debug.level == 2:
            return False
        self._unprobed_query_count += len(queries)
        if self._unprobed_query_count >= _PROBE_INTERVAL and scan_size > _MIN_PROBED_SIZE:
            self._unprobed_query_count = 0
            self._is_filter_preferred = self._is_filter_cheaper(
                queries, p, compute_limits, expected_key_count
            )
        self._filtered_query_count += len(queries) * self._is_filter_preferred
        return self._is_filter_preferred

    def _is_filter_cheaper(
        self,
        queries: FloatArray,
        p: float,
        compute_limits: Callable[[slice], FloatArray],
        expected_key_count: int,
    ) -> bool:
        index, probe_slice = self._index, slice(None, None, -(-len(queries) // _PROBE_COUNT))
        n, m, probes = index.n, index.m, queries[probe_slice].copy()
        scoring_cost = n * (_PRODUCT_COST * m * (1 if p == 2.0 else 2) + _SCORE_COST)
        if index.has_tree:
            limits = compute_limits(probe_slice)
            filter_cost = scoring_cost + _KEY_COST * (m + 30) * min(expected_key_count, n)
        else:
            initial_key_count = self._get_filter(p).computed_key_count
            limits = compute_limits(probe_slice)
            mean_key_count = (self._get_filter(p).computed_key_count - initial_key_count) / len(probes)
            filter_cost = scoring_cost + _KEY_COST * (m + 30) * mean_key_count
            is_tree_viable = mean_key_count > 2 * expected_key_count + n / 16 or self._is_prunable(
                probes, limits, p
            )
            total_filter_cost = filter_cost * (self._filtered_query_count + len(queries))
            if not (is_tree_viable and total_filter_cost > 2 * _BUILD_COST * n * m):
                return True
        if p not in self._filters:
            filter_cost += (_PACK_COST * n * m + _MIN_PROBED_SIZE / 10) / len(queries)
        max_visits = int(len(probes) * filter_cost / (_TREE_VISIT_COST * (m + 2)))
        return (
            _count_visits(index.tree, probes, index.create_metric(p), limits.copy(), max_visits) > max_visits
        )

    def _is_prunable(self, probes: FloatArray, limits: FloatArray, p: float) -> bool:
        sample = self._index.points[:: 1 + self._index.n // 16]
        with np.errstate(over="ignore", invalid="ignore"):
            mean_distances = np.linalg.norm(sample[:, None] - probes, p, axis=2).mean(axis=0)
            distances = np.sqrt(limits) if p == 2.0 else limits
        return bool(2 * np.count_nonzero(distances <= _MAX_PRUNABLE_RATIO * mean_distances) >= len(probes))


@compile_lazily
def _count_visits(tree: Tree, queries: FloatRows, metric: Metric, limits: Floats, max_visits: int) -> int:
    """Count the points that a tree search for `queries` visits, with each bounding box as 4 points.

    Counting stops when the count exceeds `max_visits`.
    """
    visit_count = 0
    for i in range(len(queries)):
        node = 1
        while node > 0 and visit_count <= max_visits:
            visit_count += 4
            if compute_box_key(tree, node, queries[i], metric) < limits[i]:
                if 2 * node < len(tree.starts):
                    node *= 2
                    continue
                visit_count += tree.stops[node] - tree.starts[node]
            while node % 2 == 1:
                node //= 2
            node += node > 0
    return visit_count
