"""Allocation of the arrays that the k-d kernels write, in the shapes that their preconditions require."""

from collections.abc import Iterator
from typing import Protocol, cast

import numpy as np

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, Int32Array
from provenn.kernels.kdtree.search import BLOCK_WIDTH, STACK_CAPACITY, Scratch
from provenn.kernels.selection.candidate_buffer import CandidateBuffer, SortWorkspace
from provenn.neighbors.alignment import allocate_aligned_array
from provenn_spec.neighbors.kdtree import Tree

_MAX_POOLED_K = 1024  # a larger workspace costs more memory than its reuse saves time
_MAX_POOL_COUNT = 16


class TreeArrays(Protocol):
    """The specification's `Tree`, with its fields typed as the NumPy arrays that they are at run time."""

    points: FloatArray
    rows: Int32Array
    starts: Int32Array
    stops: Int32Array
    box_lower: FloatArray
    box_upper: FloatArray
    min_row_indices: Int32Array
    split_dimensions: Int32Array

    def __iter__(self) -> Iterator[AnyArray]: ...


def allocate_tree(row_count: int, column_count: int, leaf_size: int) -> TreeArrays:
    """Allocate the shallowest tree whose leaves each have between 1 and `leaf_size` points."""
    leaf_count = 1
    while leaf_count * leaf_size < row_count and 2 * leaf_count <= row_count:
        leaf_count *= 2
    node_count = 2 * leaf_count
    box_shape = 2, column_count, node_count + BLOCK_WIDTH
    bounding_boxes = allocate_aligned_array(box_shape) if row_count > 4096 else np.zeros(box_shape)
    arrays: dict[str, AnyArray] = {
        "points": np.zeros((column_count, row_count + BLOCK_WIDTH)),
        "rows": np.zeros(row_count, np.int32),
        "starts": np.zeros(node_count, np.int32),
        "stops": np.zeros(node_count, np.int32),
        "box_lower": bounding_boxes[0],
        "box_upper": bounding_boxes[1],
        "min_row_indices": np.zeros(node_count, np.int32),
        "split_dimensions": np.zeros(leaf_count, np.int32),
    }
    return cast("TreeArrays", Tree._make(map(arrays.__getitem__, Tree._fields)))


class Workspace:
    """A priority queue of `k` entries and scratch arrays, for one thread at a time.

    Allocating one costs several searches, so workspaces are pooled by `k`.
    """

    def __init__(self, k: int) -> None:
        self.k = k
        # With this capacity, a good initial pruning bound never fills the candidate buffer.
        capacity = min(2 * k + 12 + BLOCK_WIDTH, limits.MAX_POINTS)
        candidates = CandidateBuffer._make(
            (allocate_aligned_array((capacity,)), allocate_aligned_array((capacity,), np.int32))
        )
        sort_workspace = SortWorkspace._make(
            allocate_aligned_array((length,), np.int32) for length in (capacity, capacity, 2 * capacity)
        )
        key_buffer, stack = (
            allocate_aligned_array((BLOCK_WIDTH,)),
            allocate_aligned_array((STACK_CAPACITY,), np.int64),
        )
        scratch = Scratch._make((key_buffer, stack, candidates, sort_workspace))
        self.arrays = allocate_aligned_array((k,)), allocate_aligned_array((k,), np.int64), scratch


_workspace_pools: dict[int, list[Workspace]] = {}


def acquire_workspace(k: int) -> Workspace:
    """Take a workspace for `k` neighbors from the pool, or allocate one."""
    try:
        return _workspace_pools[k].pop()
    except KeyError, IndexError:
        return Workspace(k)


def release_workspace(workspace: Workspace) -> None:
    """Return `workspace` to the pool."""
    if workspace.k <= _MAX_POOLED_K:
        if workspace.k not in _workspace_pools and len(_workspace_pools) >= _MAX_POOL_COUNT:
            _workspace_pools.clear()
        _workspace_pools.setdefault(workspace.k, []).append(workspace)
