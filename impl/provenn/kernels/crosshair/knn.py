"""CrossHair harnesses for the k-d tree kernels.

CrossHair cannot generate a tree that satisfies the invariant, and it assumes the contract of every callee.
These harnesses therefore construct their own input and call the kernels without their contracts.
"""

import copy
import math
import sys

from provenn.compiler.contract_stripping import strip_contracts
from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.closest_point import compute_box_key
from provenn.kernels.kdtree.batch import Batch
from provenn.kernels.kdtree.build import build_tree
from provenn.kernels.kdtree.search import Scratch, search_nearest
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.candidate_buffer import CandidateBuffer, SortWorkspace
from provenn.kernels.selection.quickselect import quickselect
from provenn_spec import FloatRows
from provenn_spec.neighbors.kdtree import Tree, has_contents, is_tree
from provenn_spec.neighbors.knn import is_knn_result
from provenn_spec.neighbors.metrics import Metric, compute_key
from provenn_spec.ordering import is_partitioned_at, is_range_permutation

HARNESS_BLOCK_WIDTH = 2  # small enough that three points exercise expansion, flushing and pruning

_quickselect, _insert_bounded = strip_contracts(quickselect), strip_contracts(insert_bounded)
_compute_box_key, _build_tree, _search_nearest = (
    strip_contracts(compute_box_key),
    strip_contracts(build_tree),
    strip_contracts(search_nearest),
)

Triple = tuple[int, int, int]  # three points in one dimension


def allocate_tree(row_count: int, column_count: int, leaf_count: int) -> Tree:
    """Allocate a zero-filled `Tree` of Python lists."""
    columns, node_count = range(column_count), 2 * leaf_count
    return Tree(
        points=[[0.0] * (row_count + HARNESS_BLOCK_WIDTH) for _ in columns],
        rows=[0] * row_count,
        starts=[0] * node_count,
        stops=[0] * node_count,
        box_lower=[[0.0] * (node_count + HARNESS_BLOCK_WIDTH) for _ in columns],
        box_upper=[[0.0] * (node_count + HARNESS_BLOCK_WIDTH) for _ in columns],
        min_row_indices=[0] * node_count,
        split_dimensions=[0] * leaf_count,
    )


def build_list_tree(data: FloatRows, leaf_count: int) -> Tree:
    """Build a `Tree` of Python lists with `leaf_count` leaves from `data`."""
    tree = allocate_tree(len(data), len(data[0]), leaf_count)
    _build_tree(data, tree, [0.0] * len(data))
    return tree


def allocate_scratch() -> Scratch:
    sort_workspace = SortWorkspace(
        [0] * HARNESS_BLOCK_WIDTH, [0] * HARNESS_BLOCK_WIDTH, [0] * 2 * HARNESS_BLOCK_WIDTH
    )
    return Scratch(
        [0.0] * HARNESS_BLOCK_WIDTH,
        [0] * 2 * HARNESS_BLOCK_WIDTH,
        CandidateBuffer([0.0] * HARNESS_BLOCK_WIDTH, [0] * HARNESS_BLOCK_WIDTH),
        sort_workspace,
    )


def has_small_values(values: tuple[int, ...]) -> bool:
    return all(-9 <= value <= 9 for value in values)


@require(lambda values, rank: has_small_values(values) and 0 <= rank < len(values))
@ensure(lambda result: result)
def quickselect_is_correct(values: Triple, rank: int) -> bool:
    # crosshair: per_condition_timeout=8
    old_keys = [float(value) for value in values]
    keys, rows = list(old_keys), [0, 1, 2]
    _quickselect(keys, rows, 0, 3, rank)
    return is_range_permutation(keys, rows, old_keys, [0, 1, 2], 0, 3) and is_partitioned_at(keys, 0, 3, rank)


@require(lambda values: has_small_values(values))
@ensure(lambda result: result)
def insert_is_correct(values: Triple) -> bool:
    # crosshair: per_condition_timeout=8
    entries = [(float(value), row) for value, row in zip(values, (1, 2, 0), strict=True)]
    keys, rows, entry_count = [math.inf] * 2, [3] * 2, 0
    for key, row in entries:
        entry_count = _insert_bounded(keys, rows, entry_count, key, row)
    return list(zip(keys, rows, strict=True)) == sorted(entries)[:2]


@require(lambda corners, query_coordinate: has_small_values((*corners, query_coordinate)))
@ensure(lambda result: result)
def closest_point_is_correct(corners: tuple[int, int], query_coordinate: int) -> bool:
    # crosshair: per_condition_timeout=8
    data, query, metric = [[float(corner)] for corner in corners], [float(query_coordinate)], Metric(1.0, [])
    bound = _compute_box_key(build_list_tree(data, 1), 1, query, metric)
    return all(bound <= compute_key(point, query, metric) for point in data)


@require(lambda values: has_small_values(values))
@ensure(lambda result: result)
def build_is_correct(values: Triple) -> bool:
    # crosshair: per_condition_timeout=8
    data = [[float(value)] for value in values]
    tree = build_list_tree(data, 2)
    return is_tree(tree) and has_contents(tree, data)


@require(lambda values, k: has_small_values(values) and 1 <= k <= 2)
@ensure(lambda result: result)
def search_is_correct(values: Triple, k: int) -> bool:
    # crosshair: per_condition_timeout=20
    data, query, metric = [[float(value)] for value in values], [0.0], Metric(1.0, [])
    keys, rows = ([0.0], [0]) if k == 1 else ([0.0, 0.0], [0, 0])
    _search_nearest(
        build_list_tree(data, 2), HARNESS_BLOCK_WIDTH, query, metric, math.inf, keys, rows, allocate_scratch()
    )
    return is_knn_result(data, query, metric, math.inf, keys, rows)


def register_samples(*samples: object) -> None:
    """Register copies of `samples` as CrossHair's values for their types, to satisfy preconditions."""
    crosshair = sys.modules.get("crosshair")
    if crosshair is None:
        return
    for sample in samples:

        def copy_sample(_: object, sample: object = sample) -> object:
            with crosshair.NoTracing():
                return copy.deepcopy(sample)

        crosshair.register_type(type(sample), copy_sample)


_SCRATCH = allocate_scratch()
register_samples(
    Metric(2.0, []),
    build_list_tree([[1.0], [-1.0]], 2),
    _SCRATCH,
    _SCRATCH.candidates,
    _SCRATCH.sort_workspace,
    Batch([[2.0]], [3], [[0.0]], [[0]]),
)
