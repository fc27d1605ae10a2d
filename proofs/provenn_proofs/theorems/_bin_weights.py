"""Runs the histogram kernel on concrete points whose weights are Z3 reals."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, product
from typing import Any

from provenn.compiler.contract_stripping import strip_contracts
from provenn.kernels.crosshair.knn import build_list_tree
from provenn.kernels.kdtree.search import BLOCK_WIDTH
from provenn.kernels.radius import bin_count
from provenn_proofs.result import Result
from provenn_proofs.theorems._identities import VariableFactory, prove_identities
from provenn_spec.neighbors.metrics import Metric, compute_slot_key
from provenn_spec.neighbors.radius_queries import is_in_bins

_COORDINATES = (0.0, 1.0, 2.0)
_QUERIES = [[0.0], [1.0]]
_EDGES = [-math.inf, 0.0, 1.0, math.inf]
_METRIC = Metric(2.0, [])


def _state_bin_weights(
    row_count: int, leaf_count: int, create_variables: VariableFactory
) -> Iterator[tuple[object, object]]:
    """Yield each weight sum of the kernel, paired with the total weight of the slots in its bin."""
    count_radius_bins, bins = strip_contracts(bin_count.count_radius_bins), range(len(_EDGES) - 1)
    slot_weights: list[Any] = create_variables(row_count)
    uninitialized_sums: list[Any] = create_variables(len(bins))
    # `BLOCK_WIDTH` selects the specialized branch, and a width of 2 splits a leaf into several blocks.
    for coordinates, width in product(
        combinations_with_replacement(_COORDINATES, row_count), (2, BLOCK_WIDTH)
    ):
        tree = build_list_tree([[coordinate] for coordinate in coordinates], leaf_count)
        tree = tree._replace(points=[[*tree.points[0], *[0.0] * width]])
        node_weights = [
            sum(slot_weights[start:stop]) for start, stop in zip(tree.starts, tree.stops, strict=True)
        ]
        workspace = bin_count.BinWorkspace(_EDGES, node_weights + slot_weights, [0.0] * width, [0] * width)
        weight_sums = [list(uninitialized_sums) for _ in _QUERIES]
        count_radius_bins(
            tree, _QUERIES, _METRIC, workspace, [[0] * len(bins) for _ in _QUERIES], weight_sums
        )
        for query, query_sums in zip(_QUERIES, weight_sums, strict=True):
            keys = [compute_slot_key(tree.points, slot, query, _METRIC) for slot in range(row_count)]
            for i in bins:
                yield (
                    query_sums[i],
                    sum(
                        weight
                        for weight, key in zip(slot_weights, keys, strict=True)
                        if is_in_bins(key, _EDGES, i, i)
                    ),
                )


def check_bin_weights(max_rows: int, scope: str) -> Result:
    claims = {
        f"{row_count} points in {leaf_count} leaves": partial(_state_bin_weights, row_count, leaf_count)
        for row_count in range(1, max_rows + 1)
        for leaf_count in (1, 2, 4)
        if leaf_count <= row_count
    }
    return prove_identities("bin_weights_in_reals", claims, scope)
