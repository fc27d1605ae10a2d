"""Cases for the k-d tree kernels: small inputs with many ties, whose expected results are by brute force."""

import math
import random
from collections.abc import Iterator
from functools import partial
from itertools import cycle, pairwise
from typing import Any, NamedTuple

from provenn.kernels.kdtree.batch import Batch, search_batch
from provenn.kernels.kdtree.build import build_tree
from provenn.kernels.kdtree.locate import locate_queries
from provenn.kernels.kdtree.search import BLOCK_WIDTH
from provenn.kernels.radius.bin_count import BinWorkspace, count_radius_bins
from provenn.kernels.radius.count import count_within_radius
from provenn.kernels.radius.search import RadiusQueries, ResultRanges, find_within_radius
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.quickselect import partition, quickselect
from provenn.neighbors.index.workspace import Workspace, allocate_tree
from provenn_proofs.mutants.differential import Case, KernelLoader
from provenn_spec.neighbors.metrics import Metric, compute_key
from provenn_spec.neighbors.radius_queries import RadiusMatches

type Neighbors = list[tuple[float, int]]  # (key, row), in ascending order

KERNELS = (build_tree, locate_queries, search_batch)  # the entry points that a k-d tree compiles
RADIUS_KERNELS = (find_within_radius, count_within_radius, count_radius_bins)
QUERY_COUNT = 8
# Row count, column count, leaf size, k and block width. A small block width makes a small tree reach the
# states of a large one.
_SHAPES = [
    *[(1, 1, 1, 1, BLOCK_WIDTH), (2, 2, 1, 3, 2), (7, 1, 1, 2, 2), (19, 2, 2, 1, 4), (33, 3, 4, 5, 4)],
    *[(40, 6, 3, 4, 8), (70, 2, 32, 1, BLOCK_WIDTH), (70, 3, 1, 3, BLOCK_WIDTH), (90, 1, 8, 45, BLOCK_WIDTH)],
    *[(50, 6, 8, 2, BLOCK_WIDTH), (150, 2, 1, 10, BLOCK_WIDTH), (30, 3, 4, 2, BLOCK_WIDTH)],
]
_MINKOWSKI_ORDERS = (2.0, 1.0, 2.0, math.inf, 2.0, 3.0, 2.0)
_RADIUS_LIMITS = [0.0, 1.0, 2.0, 4.0, 9.0, 25.0, 100.0, math.inf]  # one for each query
_BIN_EDGES = [-math.inf, *_RADIUS_LIMITS]


class _DataSet(NamedTuple):
    data: list[list[float]]
    queries: list[list[float]]
    metric: Metric
    key_limit: float
    leaf_size: int
    k: int
    block_width: int

    def __str__(self) -> str:
        return f"{len(self.data)} x {len(self.data[0])} points, p={self.metric.p}, leaf size {self.leaf_size}"


def _generate_data_sets() -> Iterator[_DataSet]:
    rng, orders = random.Random(0), cycle(_MINKOWSKI_ORDERS)
    for grid_size, shapes in ((3, _SHAPES), (12, _SHAPES), (1, _SHAPES[3:5])):
        for index, (row_count, column_count, leaf_size, k, block_width) in enumerate(shapes):
            points = [
                [float(rng.randrange(grid_size)) for _ in range(column_count)]
                for _ in range(row_count + QUERY_COUNT)
            ]
            queries = [[x + rng.choice((0.0, 0.0, 0.5)) for x in point] for point in points[row_count:]]
            queries[1] = list(queries[0])
            metric = Metric(next(orders), [float(grid_size)] * column_count if index % 5 == 3 else [])
            key_limit = 2.0 if index % 4 == 2 else math.inf
            yield _DataSet(points[:row_count], queries, metric, key_limit, leaf_size, k, block_width)


def _list_neighbors(data_set: _DataSet, query: list[float], key_limit: float) -> Neighbors:
    pairs = ((compute_key(point, query, data_set.metric), row) for row, point in enumerate(data_set.data))
    return sorted(pair for pair in pairs if pair[0] <= key_limit)


def _convert_to_lists(value: Any) -> Any:
    """Replace each array in `value`, an array or a nested named tuple of arrays, by a list."""
    return type(value)(*map(_convert_to_lists, value)) if isinstance(value, tuple) else value.tolist()


def _build_list_tree(data_set: _DataSet, load_kernel: KernelLoader) -> Any:
    data = data_set.data
    tree = _convert_to_lists(allocate_tree(len(data), len(data[0]), data_set.leaf_size))
    load_kernel(build_tree)(data, tree, [0.0] * len(data))
    return tree


def _search_nearest(data_set: _DataSet, load_kernel: KernelLoader) -> list[Neighbors]:
    """Call `KERNELS` as a k-d tree does, on lists instead of arrays."""
    tree, queries = _build_list_tree(data_set, load_kernel), data_set.queries
    *queue, scratch = map(_convert_to_lists, Workspace(data_set.k).arrays)
    # The workspace is uninitialized memory, which would make the result of a mutant nondeterministic.
    for array in (*queue, scratch.stack, *scratch.candidates, *scratch.sort_workspace):
        array[:] = [type(array[0])(1)] * len(array)
    scratch = scratch._replace(key_buffer=[1.0] * data_set.block_width)
    query_leaves, ranks, query_order = ([0] * QUERY_COUNT for _ in range(3))
    keys, rows = ([list(column) for _ in queries] for column in queue)
    histogram = [0] * len(tree.split_dimensions)
    load_kernel(locate_queries)(tree, queries, query_leaves, ranks, query_order, histogram)
    batch = Batch(queries, query_leaves, keys, rows)
    load_kernel(search_batch)(tree, batch, query_order, data_set.metric, data_set.key_limit, *queue, scratch)
    return [list(zip(*columns, strict=True)) for columns in zip(keys, rows, strict=True)]


def _select_rank(original_keys: list[float], rank: int, load_kernel: KernelLoader) -> list[Any]:
    """Return the keys before and after `rank`, each sorted, the key at `rank`, and the keys by row."""
    keys, rows = list(original_keys), list(range(len(original_keys)))
    load_kernel(quickselect)(keys, rows, 0, len(keys), rank)
    keys_by_row = [key for _, key in sorted(zip(rows, keys, strict=True))]
    return [*sorted(keys[:rank]), keys[rank], *sorted(keys[rank + 1 :]), *keys_by_row]


def _partition_keys(original_keys: list[float], is_inclusive: bool, load_kernel: KernelLoader) -> list[float]:
    """Return the keys below the pivot 1, sorted."""
    keys, rows = list(original_keys), list(range(len(original_keys)))
    return sorted(keys[: load_kernel(partition)(keys, rows, 0, len(keys), 1.0, is_inclusive)])


def _insert_entries(entries: Neighbors, k: int, load_kernel: KernelLoader) -> Neighbors:
    """Return the used part of a queue of capacity `k` after inserting `entries`."""
    keys, rows, entry_count = [math.inf] * k, [len(entries)] * k, 0
    for key, row in entries:
        entry_count = load_kernel(insert_bounded)(keys, rows, entry_count, key, row)
    return [(keys[index], rows[index]) for index in range(entry_count)]


def _generate_selection_cases() -> Iterator[Case]:
    rng = random.Random(0)
    for count in range(1, 40):
        entries, k = [(float(rng.randrange(3)), rng.randrange(3)) for _ in range(count % 10)], 1 + count // 6
        description = f"inserting {entries} with k={k}"
        yield Case(description, partial(_insert_entries, entries, k), sorted(set(entries))[:k], True)
        keys, is_inclusive = [key for key, _ in entries], count % 2 == 0
        expected = sorted(key for key in keys if key < 1.0 or (is_inclusive and key == 1.0))
        yield Case(f"partitioning {keys}", partial(_partition_keys, keys, is_inclusive), expected, True)
    # Keys that rise and then fall defeat the median of three, so quickselect uses the median of medians.
    for key_count, rank in ((63, 31), (63, 62), (62, 50), (60, 45)):
        keys = [float(min(index, key_count - 1 - index)) for index in range(key_count)]
        description = f"rank {rank} of {key_count} keys in organ-pipe order"
        yield Case(description, partial(_select_rank, keys, rank), [*sorted(keys), *keys], True)


def generate_knn_cases(load_original: KernelLoader) -> Iterator[Case]:
    yield from _generate_selection_cases()
    for data_set in _generate_data_sets():
        padding = [(data_set.key_limit, len(data_set.data))] * data_set.k
        expected = [
            (_list_neighbors(data_set, query, data_set.key_limit) + padding)[: data_set.k]
            for query in data_set.queries
        ]
        yield Case(f"k={data_set.k} in {data_set}", partial(_search_nearest, data_set), expected, True)


def _search_radius(data_set: _DataSet, tree: Any, load_kernel: KernelLoader) -> list[Neighbors]:
    """Search with a buffer for one full result, so that it fills and the search resumes."""
    results: list[Neighbors] = []
    slots, keys = [0] * len(data_set.data), [0.0] * len(data_set.data)
    while remaining_count := QUERY_COUNT - len(results):
        queries, limits = data_set.queries[len(results) :], _RADIUS_LIMITS[len(results) :]
        batch = RadiusQueries(queries, limits, [0] * remaining_count, [1] * remaining_count)
        starts, stops, key_buffer = [0] * remaining_count, [0] * remaining_count, [0.0] * data_set.block_width
        completed_count = load_kernel(find_within_radius)(
            tree, batch, data_set.metric, key_buffer, RadiusMatches(slots, keys), ResultRanges(starts, stops)
        )
        if completed_count < 1:
            break
        results += [
            sorted((keys[index], tree.rows[slots[index]]) for index in range(starts[i], stops[i]))
            for i in range(completed_count)
        ]
    return results


def _count_radius(data_set: _DataSet, tree: Any, load_kernel: KernelLoader) -> list[int]:
    counts, key_buffer = [-1] * QUERY_COUNT, [0.0] * data_set.block_width
    load_kernel(count_within_radius)(
        tree, data_set.queries, data_set.metric, _RADIUS_LIMITS, key_buffer, counts
    )
    return counts


def _fill_bins(data_set: _DataSet, tree: Any, is_weighted: bool, load_kernel: KernelLoader) -> object:
    """Return the count of each bin or, if `is_weighted`, the sum of its row indices."""
    slot_weights, width = list(map(float, tree.rows)), data_set.block_width
    node_weights = [
        sum(slot_weights[start:stop]) for start, stop in zip(tree.starts, tree.stops, strict=True)
    ]
    weights = node_weights + slot_weights if is_weighted else []
    counts = [[-1] * len(_RADIUS_LIMITS) for _ in data_set.queries]
    weight_sums = [[-1.0] * len(_RADIUS_LIMITS) for _ in data_set.queries]
    workspace = BinWorkspace(_BIN_EDGES, weights, [0.0] * width, [0] * width)
    load_kernel(count_radius_bins)(tree, data_set.queries, data_set.metric, workspace, counts, weight_sums)
    return weight_sums if is_weighted else counts


def generate_radius_cases(load_original: KernelLoader) -> Iterator[Case]:
    for data_set in _generate_data_sets():
        tree = _build_list_tree(data_set, load_original)
        balls = list(map(partial(_list_neighbors, data_set), data_set.queries, _RADIUS_LIMITS, strict=True))
        yield Case(f"a radius search of {data_set}", partial(_search_radius, data_set, tree), balls, True)
        counts = list(map(len, balls))
        yield Case(f"a radius count of {data_set}", partial(_count_radius, data_set, tree), counts, True)
        bins = [
            [[row for key, row in neighbors if low < key <= high] for low, high in pairwise(_BIN_EDGES)]
            for neighbors in (_list_neighbors(data_set, query, math.inf) for query in data_set.queries)
        ]
        for is_weighted in (False, True):  # the theorem about weights is bounded, so it omits these inputs
            expected = [
                [sum(rows) if is_weighted else len(rows) for rows in query_bins] for query_bins in bins
            ]
            run = partial(_fill_bins, data_set, tree, is_weighted)
            yield Case(f"a histogram of {data_set}", run, expected, not is_weighted)
