"""Calls the radius kernels, which work with keys and not distances, and establishes their preconditions.

Queries must be finite, C-contiguous float64 with the index's column count. Key limits must not be NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray, IndexArray, IntArray
from provenn._core.interrupts import run_interruptibly
from provenn._core.parallel.threads import run_in_slices
from provenn.compiler import compile_lazily
from provenn.compiler.binding import bind_arguments
from provenn.kernels.kdtree.search import BLOCK_WIDTH
from provenn.kernels.radius.bin_count import BinWorkspace, count_radius_bins
from provenn.kernels.radius.count import count_within_radius
from provenn.kernels.radius.search import RadiusQueries, ResultRanges, find_within_radius
from provenn.neighbors.index import Index
from provenn.neighbors.queries.containers import ENTRY_DTYPE, EntryArray, Matches
from provenn_spec.neighbors.radius_queries import RadiusMatches

type BoundRadiusSearch = Callable[[AnyArray, float], list[int] | np.intp | None]

_find_within_radius = compile_lazily(find_within_radius, unaliased=True)
_count_within_radius = compile_lazily(count_within_radius, unaliased=True)
_count_radius_bins = compile_lazily(count_radius_bins, unaliased=True)

_BATCH_CAPACITY = 1 << 15  # matches per kernel call, unless one query has more; they fit in the CPU cache
_SINGLE_QUERY_CAPACITY = 1 << 12
_BIN_CAPACITY = 1 << 16  # bin counts per kernel call
_MAX_UNSORTED_QUERIES = 8
_MIN_THREADED_SORT_SIZE = 1 << 22  # a smaller sort does not delay Ctrl-C noticeably
_EMPTY_FLOATS = np.empty(0)


class SortedQueries(NamedTuple):
    """Queries in an order in which consecutive ones are near each other."""

    points: FloatArray
    query_indices: AnyArray  # the index of each point in the caller's order


class _MatchChunk(NamedTuple):
    """The output of one kernel call: `counts[i]` consecutive matches for query `query_indices[i]`."""

    query_indices: AnyArray
    counts: IndexArray
    rows: AnyArray
    keys: FloatArray


def sort_queries(index: Index, queries: FloatArray) -> SortedQueries:
    """Group `queries` by their leaf in `index`."""
    order = (
        index.locate_queries(queries)[0] if len(queries) > _MAX_UNSORTED_QUERIES else np.arange(len(queries))
    )
    return SortedQueries(queries.take(order, axis=0), order)


def get_points_as_queries(index: Index) -> SortedQueries:
    """Return the points of `index` in the order of its leaves."""
    return SortedQueries(index.tree.points[:, : index.n].T.copy(), index.tree.rows)


def find_matches(
    index: Index, batch: SortedQueries, limits: FloatArray, p: float, thread_count: int, with_keys: bool
) -> Matches:
    """Return the rows within `limits`, which is in the order of `batch`, with keys in place of distances."""
    chunks: list[_MatchChunk] = []
    starts = np.zeros(len(limits) + 1, np.intp)

    def store_chunk(chunk: _MatchChunk) -> None:
        starts[1:][chunk.query_indices] = chunk.counts
        chunks.append(_sort_chunk(chunk, index.n.bit_length(), with_keys))

    _collect_matches(index, batch, limits, p, thread_count, store_chunk)
    starts.cumsum(out=starts)
    rows, keys = np.empty(starts[-1], np.intp), np.empty(starts[-1] * with_keys)
    while chunks:
        chunk = chunks.pop()
        output_indices = (starts[1:].take(chunk.query_indices) - chunk.counts.cumsum()).repeat(chunk.counts)
        output_indices += np.arange(len(output_indices))
        rows[output_indices] = chunk.rows
        if with_keys:
            keys[output_indices] = chunk.keys
    return Matches(starts, rows, keys)


def find_pairs(index: Index, limit: float, p: float, is_sorted: bool) -> IndexArray:
    """Return the pairs of rows i < j whose key is at most `limit`, as a (count, 2) array."""
    tree, row_bits, packed_chunks = index.tree, index.n.bit_length(), []

    def store_chunk(chunk: _MatchChunk) -> None:
        query_rows = chunk.query_indices.repeat(chunk.counts)
        packed_pairs: AnyArray = np.minimum(query_rows, chunk.rows).astype(
            np.uint32 if row_bits <= 16 else np.int64
        )
        packed_pairs <<= row_bits
        packed_pairs |= np.maximum(query_rows, chunk.rows).view(np.uint32)
        packed_chunks.append(packed_pairs)

    # Each point is compared only with the slots after its own, so its traversal can start at its own leaf.
    leaves = np.arange(len(tree.starts) // 2, len(tree.starts))
    origins = np.arange(1, index.n + 1), leaves.repeat((tree.stops - tree.starts)[leaves])
    _collect_matches(index, get_points_as_queries(index), np.full(index.n, limit), p, 1, store_chunk, origins)
    packed_pairs: AnyArray = np.concatenate(packed_chunks)
    if is_sorted and len(packed_pairs) < _MIN_THREADED_SORT_SIZE:
        packed_pairs.sort()
    elif is_sorted:
        run_interruptibly(packed_pairs.sort)
    pairs = np.empty((len(packed_pairs), 2), np.intp)
    pairs[:, 0] = packed_pairs >> row_bits
    packed_pairs &= (1 << row_bits) - 1
    pairs[:, 1] = packed_pairs
    return pairs


def find_entries(index: Index, batch: SortedQueries, limit: float, p: float) -> EntryArray:
    """Return a record (query, row, key) for each key up to `limit`, in traversal order."""
    chunks: list[_MatchChunk] = []

    def store_chunk(chunk: _MatchChunk) -> None:
        chunks.append(chunk._replace(keys=chunk.keys[: len(chunk.rows)].copy()))

    _collect_matches(index, batch, np.full(len(batch.points), limit), p, 1, store_chunk)
    unfilled_entries = entries = np.empty(sum(len(chunk.rows) for chunk in chunks), ENTRY_DTYPE)
    for chunk in chunks:
        output, unfilled_entries = unfilled_entries[: len(chunk.rows)], unfilled_entries[len(chunk.rows) :]
        output["i"], output["j"], output["v"] = (
            chunk.query_indices.repeat(chunk.counts),
            chunk.rows,
            chunk.keys,
        )
    return entries


def bind_radius_search(index: Index, p: float, return_length: bool) -> BoundRadiusSearch:
    """Return a function of one query and a key limit that reuses its buffers, for one thread at a time.

    It returns the match count if `return_length` is set. Otherwise it returns the matching rows in
    ascending order, or None if they exceed the buffers.
    """
    queries, limits, key_buffer = np.zeros((1, index.m)), np.full(1, -1.0), np.empty(BLOCK_WIDTH)
    tree, metric, query_buffer, counts = index.tree, index.create_metric(p), queries[0], np.zeros(1, np.intp)
    tree_rows, (slots, keys) = tree.rows, _allocate_match_buffers(_SINGLE_QUERY_CAPACITY)
    call_kernel: Callable[[], object]
    if return_length:
        call_kernel = bind_arguments(_count_within_radius, tree, queries, metric, limits, key_buffer, counts)
    else:
        batch = RadiusQueries._make((queries, limits, *_create_root_origins(1)))
        matches, ranges = (
            RadiusMatches._make((slots, keys)),
            ResultRanges._make((np.zeros(1, np.int64), counts)),
        )
        call_kernel = bind_arguments(_find_within_radius, tree, batch, metric, key_buffer, matches, ranges)

    def search_radius(query: AnyArray, limit: float) -> list[int] | np.intp | None:
        query_buffer[...], limits[0] = query, limit
        is_complete = call_kernel()
        if return_length:
            match_count: np.intp = counts[0]
            return match_count
        if not is_complete:
            return None
        rows = tree_rows[slots[: counts.item()]]
        rows.sort()
        row_list: list[int] = rows.tolist()
        return row_list

    return search_radius


def count_matches(
    index: Index, queries: FloatArray, limits: FloatArray, p: float, thread_count: int
) -> IndexArray:
    """Return, for each of `queries`, the number of keys up to its entry in `limits`."""
    tree, metric, counts = index.tree, index.create_metric(p), np.empty(len(queries), np.int64)

    def prepare_chunk(chunk: slice) -> Callable[[slice], None]:
        key_buffer = np.empty(BLOCK_WIDTH)
        return lambda query_slice: _count_within_radius(
            tree,
            queries[chunk][query_slice],
            metric,
            limits[chunk][query_slice],
            key_buffer,
            counts[chunk][query_slice],
        )

    if len(queries):
        run_in_slices(prepare_chunk, len(queries), index.estimate_scan_cost(p), thread_count)
    return counts


def count_bins(
    index: Index,
    queries: FloatArray,
    query_weights: AnyArray,
    limits: FloatArray,
    p: float,
    row_weights: FloatArray | None,
) -> AnyArray:
    """Count the keys in each bin (limits[i - 1], limits[i]] of the ascending `limits`, over all `queries`.

    A match counts as its entry in `query_weights`, times its entry in `row_weights` unless that is None.
    """
    tree, metric, edges = index.tree, index.create_metric(p), np.concatenate([[-np.inf], limits, [np.inf]])
    tree_weights = _EMPTY_FLOATS if row_weights is None else _compute_tree_weights(index, row_weights)
    workspace = BinWorkspace._make(
        (edges, tree_weights, np.empty(BLOCK_WIDTH), np.empty(BLOCK_WIDTH, np.int64))
    )
    block_size, bin_count = min(_BIN_CAPACITY // len(edges) + 1, len(queries)), len(edges) - 1
    counts, weight_sums = np.empty((block_size, bin_count), np.int64), np.empty((block_size, bin_count))
    histograms = counts if row_weights is None else weight_sums
    totals = np.zeros(bin_count, np.result_type(query_weights, histograms))

    def prepare_chunk(chunk: slice) -> Callable[[slice], None]:
        def run_slice(query_slice: slice) -> None:
            slice_queries, slice_weights = queries[chunk][query_slice], query_weights[chunk][query_slice]
            for start in range(0, len(slice_queries), block_size):
                query_count = len(block := slice_queries[start : start + block_size])
                _count_radius_bins(
                    tree, block, metric, workspace, counts[:query_count], weight_sums[:query_count]
                )
                totals[:] += slice_weights[start : start + block_size] @ histograms[:query_count]

        return run_slice

    run_in_slices(prepare_chunk, len(queries), index.estimate_scan_cost(p) + 8 * index.n + len(edges), 1)
    return totals[:-1]


def _collect_matches(
    index: Index,
    batch: SortedQueries,
    limits: FloatArray,
    p: float,
    thread_count: int,
    store_chunk: Callable[[_MatchChunk], None],
    origins: tuple[IntArray, IntArray] | None = None,
) -> None:
    """Pass the matches of each kernel call to `store_chunk`. The next call overwrites the chunk's keys.

    `origins` has, for each query, the first slot that can match and the node at which its traversal starts.
    """
    tree, metric = index.tree, index.create_metric(p)
    fields = batch.points, limits, *(origins or _create_root_origins(len(limits)))

    def prepare_chunk(chunk: slice) -> Callable[[slice], None]:
        key_buffer, (slots, keys) = np.empty(BLOCK_WIDTH), _allocate_match_buffers(_BATCH_CAPACITY)
        query_range = range(len(limits))[chunk]
        start_offsets, stop_offsets = (
            np.empty(len(query_range), np.int64),
            np.empty(len(query_range), np.int64),
        )

        def run_slice(query_slice: slice) -> None:
            nonlocal slots, keys
            start, stop = query_range[query_slice].start, query_range[query_slice].stop
            while start < stop:
                queries = RadiusQueries._make(field[start:stop] for field in fields)
                ranges = ResultRanges._make((start_offsets[: stop - start], stop_offsets[: stop - start]))
                matches = RadiusMatches._make((slots, keys))
                if completed_count := _find_within_radius(tree, queries, metric, key_buffer, matches, ranges):
                    rows = tree.rows.take(slots[: stop_offsets[completed_count - 1]])
                    counts = stop_offsets[:completed_count] - start_offsets[:completed_count]
                    store_chunk(
                        _MatchChunk(batch.query_indices[start : start + completed_count], counts, rows, keys)
                    )
                    start += completed_count
                else:
                    slots, keys = _allocate_match_buffers(min(4 * len(slots), index.n))

        return run_slice

    run_in_slices(prepare_chunk, len(limits), index.estimate_scan_cost(p) + 8 * index.n, thread_count)


def _sort_chunk(chunk: _MatchChunk, row_bits: int, with_keys: bool) -> _MatchChunk:
    """Sort each query's rows in `chunk`. One sort of packed integers is faster than one sort per query."""
    match_count = len(chunk.rows)
    index_bits = match_count.bit_length() if with_keys else 0
    total_bits = len(chunk.counts).bit_length() + row_bits + index_bits
    sort_keys: AnyArray = np.arange(len(chunk.counts), dtype=np.int32 if total_bits < 32 else np.int64)
    sort_keys = (sort_keys << row_bits).repeat(chunk.counts)
    sort_keys |= chunk.rows
    if not with_keys:
        sort_keys.sort()
        sort_keys &= (1 << row_bits) - 1
        return _MatchChunk(chunk.query_indices, chunk.counts, sort_keys, _EMPTY_FLOATS)
    if total_bits < 64:
        sort_keys <<= index_bits
        sort_keys |= np.arange(match_count, dtype=sort_keys.dtype)
        sort_keys.sort()
        sort_keys &= (1 << index_bits) - 1
        order = sort_keys
    else:
        order = sort_keys.argsort()
    return _MatchChunk(chunk.query_indices, chunk.counts, chunk.rows.take(order), chunk.keys.take(order))


def _compute_tree_weights(index: Index, row_weights: FloatArray) -> FloatArray:
    """Return the total of `row_weights` in each node's subtree, followed by the weight of each slot."""
    tree, level_width = index.tree, len(index.tree.split_dimensions)
    totals = np.concatenate([np.zeros(2 * level_width), row_weights.take(tree.rows)])
    totals[level_width : 2 * level_width] = np.add.reduceat(
        totals[2 * level_width :], tree.starts[level_width:]
    )
    while level_width := level_width // 2:
        totals[level_width : 2 * level_width] = (
            totals[2 * level_width : 4 * level_width].reshape(-1, 2).sum(axis=1)
        )
    return totals


def _create_root_origins(query_count: int) -> tuple[IntArray, IntArray]:
    return np.zeros(query_count, np.int64), np.ones(query_count, np.int64)


def _allocate_match_buffers(capacity: int) -> tuple[IntArray, FloatArray]:
    return np.empty(capacity, np.int64), np.empty(capacity)
