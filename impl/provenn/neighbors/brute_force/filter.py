"""Brute-force search that returns the same keys and rows as the tree, bit for bit."""

import math
from collections.abc import Callable

import numpy as np

from provenn._core.arrays import AnyArray, Float32Array, FloatArray, IndexArray, IntArray
from provenn._core.parallel.threads import run_in_slices
from provenn.compiler import compile_lazily
from provenn.neighbors.alignment import allocate_aligned_array
from provenn.neighbors.brute_force.error_bound import MAX_SCALE
from provenn.neighbors.brute_force.scan import (
    Panels,
    Tiles,
    pack_points,
    scan_nearest,
    scan_within,
    set_offsets,
)
from provenn.neighbors.brute_force.tile import PANEL_ROWS, TILE_QUERIES
from provenn_spec.neighbors.metrics import Metric

_pack_points = compile_lazily(pack_points, unaliased=True)
_set_offsets = compile_lazily(set_offsets)
_scan_nearest = compile_lazily(scan_nearest)
_scan_within = compile_lazily(scan_within)

_SAMPLE_ROW_COUNT = 64
_MAX_CALL_PRODUCTS = 1 << 29  # per compiled call: a fraction of a second even if no row is eliminated
_ESTIMATE_STRIDE = 16
_MIN_ESTIMATED_K = 24


class ProductFilter:
    """Searches finite, C-contiguous float64 `points` with a `p` of 1, 2 or inf.

    It does not copy `points`, and is thread-safe.
    """

    def __init__(self, points: FloatArray, p: float = 2.0) -> None:
        self.n: int = points.shape[0]
        self.m: int = points.shape[1]
        self.computed_key_count = 0  # a work counter for `AlgorithmSelector`
        # Every center and scale is sound. The median and a quantile range make the error bound tight.
        sample = np.sort(points[:: 1 + self.n // _SAMPLE_ROW_COUNT], axis=0)
        self._center = sample[len(sample) // 2].copy()
        half_range = float((sample[len(sample) * 7 // 8] / 2 - sample[len(sample) // 8] / 2).max())
        scale = 2.0 ** -math.frexp(min(max(half_range or 1.0, 1 / MAX_SCALE), MAX_SCALE / 2))[1]
        packed_points, squared_norms = self._pack_groups(points, scale, PANEL_ROWS)
        offsets = np.full(len(squared_norms), math.nan, np.float32)
        _set_offsets(squared_norms[: self.n], self.m, p, offsets)
        metric = Metric._make((p, np.empty(0)))
        self._panels = Panels(points, packed_points, offsets.reshape(-1, PANEL_ROWS), scale, metric)

    def find_nearest_keys(
        self, queries: FloatArray, k: int, limit: float, thread_count: int
    ) -> tuple[FloatArray, IntArray]:
        """Return the `k` smallest keys up to `limit` and their rows, padded with (`limit`, n)."""
        keys, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def search_block(block: slice) -> None:
            block_queries, block_keys, block_rows = queries[block], keys[block], rows[block]
            estimates = self._estimate_kth_keys(block_queries, k, limit)
            queue_sizes = self._fill_queues(block_queries, estimates, 1, block_keys, block_rows)
            if len(retry_indices := np.flatnonzero((queue_sizes < k) & (estimates < limit))):
                queues = block_keys[retry_indices], block_rows[retry_indices]
                self._fill_queues(
                    block_queries[retry_indices], np.full(len(retry_indices), limit), 1, *queues
                )
                block_keys[retry_indices], block_rows[retry_indices] = queues

        self._run_in_blocks(search_block, len(queries), thread_count)
        return keys, rows

    def find_keys_within(
        self, queries: FloatArray, limits: FloatArray, thread_count: int
    ) -> tuple[IndexArray, IndexArray, FloatArray]:
        """Return each query's ascending rows with keys up to its `limits` entry: CSR starts, rows, keys."""
        match_counts = np.zeros(len(queries) + 1, np.intp)
        results = {-1: (np.empty(0, np.intp), np.empty(0))}

        def search_block(block: slice) -> None:
            query_indices, rows, keys = self._collect_matches(queries[block], limits[block])
            order = query_indices.argsort(kind="stable")
            match_counts[1:][block] = np.bincount(query_indices, minlength=len(queries[block]))
            results[block.start] = rows[order], keys[order]

        self._run_in_blocks(search_block, len(queries), thread_count)
        rows, keys = map(np.concatenate, zip(*(results[start] for start in sorted(results)), strict=True))
        return match_counts.cumsum(), rows, keys

    def _estimate_kth_keys(self, queries: FloatArray, k: int, limit: float) -> FloatArray:
        """Estimate upper bounds on the `k`-th keys from a sample. They avoid most insertions for large k."""
        if k < _MIN_ESTIMATED_K or self.n < _ESTIMATE_STRIDE * max(k // 2, 2 * PANEL_ROWS):
            return np.full(len(queries), limit)
        expected_rank = k / _ESTIMATE_STRIDE
        shape = len(queries), round(expected_rank + 3 * math.sqrt(expected_rank) + 2)
        keys = np.empty(shape)
        self._fill_queues(
            queries, np.full(len(queries), limit), _ESTIMATE_STRIDE, keys, np.empty(shape, np.int64)
        )
        return keys[:, -1].copy()

    def _fill_queues(
        self, queries: FloatArray, limits: FloatArray, stride: int, keys: FloatArray, rows: IntArray
    ) -> IntArray:
        keys[:], rows[:] = limits[:, None], self.n
        tiles, queue_sizes = self._create_tiles(queries), np.zeros(len(queries), np.int64)
        panel_indices = np.arange(0, len(self._panels.packed_points), stride)
        step = self._compute_panels_per_call(len(queries), self.m + keys.shape[1] // 16)
        for start in range(0, len(panel_indices), step):
            call_indices = panel_indices[start : start + step]
            self.computed_key_count += _scan_nearest(
                self._panels, call_indices, tiles, keys, rows, queue_sizes
            )
        return queue_sizes

    def _collect_matches(self, queries: FloatArray, limits: FloatArray) -> tuple[AnyArray, ...]:
        tiles, panel_indices = self._create_tiles(queries), np.arange(len(self._panels.packed_points))
        capacity, step = 4 * PANEL_ROWS * len(queries), self._compute_panels_per_call(len(queries), self.m)
        buffers, chunks = (np.empty(capacity, np.int16), np.empty(capacity, np.intp), np.empty(capacity)), []
        while len(panel_indices):
            match_count, panel_count = _scan_within(
                self._panels, panel_indices[:step], tiles, limits, *buffers
            )
            chunks.append([buffer[:match_count].copy() for buffer in buffers])
            panel_indices = panel_indices[panel_count:]
        return tuple(map(np.concatenate, zip(*chunks, strict=True)))

    def _compute_panels_per_call(self, query_count: int, pair_cost: int) -> int:
        return max(1, _MAX_CALL_PRODUCTS // (PANEL_ROWS * query_count * pair_cost))

    def _run_in_blocks(
        self, search_block: Callable[[slice], None], query_count: int, thread_count: int
    ) -> None:
        """Call `search_block` on blocks of queries that fit in the CPU cache. Each reads every panel once."""
        max_block_size = min(max(2**16 // self.m, 48), 384)
        block_count = thread_count * -(-query_count // (thread_count * max_block_size))
        block_size = TILE_QUERIES * -(-query_count // (max(block_count, 1) * TILE_QUERIES)) or 1
        starts = range(0, query_count, block_size)

        def prepare_chunk(chunk: slice) -> Callable[[slice], None]:
            def run_slice(block_slice: slice) -> None:
                for start in starts[chunk][block_slice]:
                    search_block(slice(start, start + block_size))

            return run_slice

        run_in_slices(prepare_chunk, len(starts), block_size * self.n * self.m // 32 + 1, thread_count)

    def _create_tiles(self, queries: FloatArray) -> Tiles:
        factor = -2.0 if self._panels.metric.p == 2.0 else 1.0
        packed_queries, squared_norms = self._pack_groups(queries, factor * self._panels.scale, TILE_QUERIES)
        score_limits = np.full(len(squared_norms), math.nan, np.float32)
        scores, masks = np.empty((TILE_QUERIES, PANEL_ROWS), np.float32), np.empty(TILE_QUERIES, np.int64)
        return Tiles(queries, packed_queries, squared_norms / factor**2, score_limits, scores, masks)

    def _pack_groups(
        self, points: FloatArray, scale: float, group_size: int
    ) -> tuple[Float32Array, FloatArray]:
        group_count = -(-len(points) // group_size)
        packed_points = allocate_aligned_array((group_count, self.m, group_size), np.float32)
        squared_norms = np.zeros(group_count * group_size)
        step = max(1, _MAX_CALL_PRODUCTS // (8 * self.m * group_size))
        for group in range(0, group_count, step):
            start = group * group_size
            _pack_points(
                points[start:],
                self._center,
                scale,
                packed_points[group : group + step],
                squared_norms[start:],
            )
        return packed_points, squared_norms
