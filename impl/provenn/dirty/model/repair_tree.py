"""Builds the balanced binary repair tree over a set of leaves, from the nested groups of an lhs chain."""

from typing import NamedTuple

import numpy as np

from provenn._core.arrays import BoolArray, IntArray
from provenn.compiler import compile_lazily
from provenn.dirty.model.merge_sort import SortBuffers, allocate_sort_buffers, sort_items
from provenn_spec.selections import NO_NODE, RepairTree


class Layers(NamedTuple):
    """Nested groups of rows, innermost first and the whole table last."""

    ids: IntArray  # [layer][row]: the row's group
    option_counts: IntArray  # [layer][row]: its group's number of alternatives; 0 if it selects all parts


class Nodes(NamedTuple):
    """The node arrays of a repair tree. `row[node]` is the index of one row in the subtree of `node`."""

    left: IntArray
    right: IntArray
    parent: IntArray
    is_choice: BoolArray
    row: IntArray


def allocate_nodes(capacity: int) -> Nodes:
    left, right, parent, row = np.empty((4, capacity), np.int64)
    return Nodes(left, right, parent, np.empty(capacity, bool), row)


def build_full_tree(layers: Layers) -> RepairTree:
    row_count = layers.ids.shape[1]
    nodes, sort_buffers = allocate_nodes(2 * row_count - 1), allocate_sort_buffers(row_count)
    nodes.row[:row_count] = np.arange(row_count)
    _build_tree(layers, np.zeros(row_count, bool), row_count, nodes, sort_buffers)
    return RepairTree._make(nodes[:4])


def build_tree(
    layers: Layers, escapes: BoolArray, leaf_count: int, nodes: Nodes, sort_buffers: SortBuffers
) -> int:
    """Join the first `leaf_count` entries of `nodes` into a repair tree, and return its node count.

    Leaves of the same row are alternatives. A choice node gets one extra leaf that represents all its
    alternatives without a leaf. A leaf that is set in `escapes`, whose row may be farther than all listed
    leaves, also gets an extra alternative.
    """
    roots, node_count, root_count = sort_buffers.order, leaf_count, leaf_count
    for leaf in range(leaf_count):
        _set_node(nodes, leaf, NO_NODE, NO_NODE, False, nodes.row[leaf])
        roots[leaf] = leaf
    for layer in range(-1, len(layers.ids)):
        for i in range(root_count):
            row = nodes.row[roots[i]]
            sort_buffers.key[i] = row if layer < 0 else layers.ids[layer][row]
            sort_buffers.tie[i] = roots[i]
        sort_items(sort_buffers, root_count)
        for i in range(root_count):
            sort_buffers.scratch[i] = sort_buffers.tie[roots[i]]
        start, group_count = 0, 0
        while start < root_count:
            stop = start + 1
            while stop < root_count and sort_buffers.key[roots[stop]] == sort_buffers.key[roots[start]]:
                stop += 1
            row = nodes.row[sort_buffers.scratch[start]]
            option_count = (
                layers.option_counts[layer][row] if layer >= 0 else 1 + escapes[sort_buffers.scratch[start]]
            )
            node_count = _join_roots(nodes, node_count, sort_buffers.scratch, start, stop, option_count > 0)
            root = sort_buffers.scratch[start]
            if option_count > stop - start:
                _set_node(nodes, node_count, NO_NODE, NO_NODE, False, row)
                _set_node(nodes, node_count + 1, root, node_count, True, row)
                root, node_count = node_count + 1, node_count + 2
            roots[group_count] = root
            start, group_count = stop, group_count + 1
        root_count = group_count
    return node_count


def _join_roots(
    nodes: Nodes, node_count: int, roots: IntArray, start: int, stop: int, is_choice: bool
) -> int:
    """Join `roots[start:stop]` pairwise, store their root in `roots[start]`, and return the node count."""
    stride = 1
    while stride < stop - start:
        for i in range(start, stop - stride, 2 * stride):
            _set_node(nodes, node_count, roots[i], roots[i + stride], is_choice, nodes.row[roots[i]])
            roots[i] = node_count
            node_count += 1
        stride *= 2
    return node_count


def _set_node(nodes: Nodes, node: int, left: int, right: int, is_choice: bool, row: int) -> None:
    nodes.left[node], nodes.right[node], nodes.parent[node] = left, right, NO_NODE
    nodes.is_choice[node], nodes.row[node] = is_choice, row
    if left != NO_NODE:
        nodes.parent[left], nodes.parent[right] = node, node


_build_tree = compile_lazily(build_tree)
