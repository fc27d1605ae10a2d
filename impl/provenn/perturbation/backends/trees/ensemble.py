"""The library-independent representation of a tree ensemble.

Each split is `input <= threshold` on float64 inputs: the readers fold a library's casts and comparison
operator into the threshold. Each class has a score, the sum of a base and one leaf from each tree.
A binary boosted model, or a regressor, has the scores (0, margin).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, Int32Array, IntArray
from provenn.errors import InputError
from provenn_spec.trees import LEAF, Forest, Splits

FLOAT32_ROUNDOFF, FLOAT64_ROUNDOFF = 2.0**-24, 2.0**-53
_FLOAT32_UNDERFLOW = 2.0**-149


class Link(Enum):
    """The function that maps a regressor's margin to its prediction."""

    IDENTITY = "identity"
    EXP = "exp"
    LOGISTIC = "logistic"


class Tree(NamedTuple):
    """One decision tree as arrays. Node 0 is the root, and `left` is LEAF for a leaf.

    `values[node][j]` is added to the class score at index `output + j`.
    """

    left: AnyArray
    right: AnyArray
    feature: AnyArray
    threshold: AnyArray
    missing_left: AnyArray
    values: AnyArray
    output: int


class Leaves(NamedTuple):
    """The leaf values of an ensemble: `values[node][j]` is added to the score at index `output[node] + j`."""

    values: FloatArray
    output: IntArray


class UniqueSplits(NamedTuple):
    """The distinct splits, sorted by feature and then by threshold, and the index of each node's split."""

    feature: Int32Array
    threshold: FloatArray
    node_split_index: Int32Array


@dataclass(frozen=True)
class TreeModel:
    """The output of a reader: the parsed trees, and the library's own prediction functions."""

    trees: Sequence[Tree]
    base: ArrayLike  # one value per score
    predict: Callable[[FloatArray], AnyArray]  # the library's own
    feature_count: int
    feature_names: tuple[str, ...] | None
    classes: AnyArray | None  # None for a regressor
    # The library's own raw scores. A single column stands for the scores (0, margin).
    compute_margins: Callable[[FloatArray], AnyArray] = field(kw_only=True)
    link: Link = Link.IDENTITY
    roundoff: float = FLOAT64_ROUNDOFF  # of the library's sums
    has_float32_inputs: bool = False  # splits are `float32(input) <= threshold`
    has_nan_support: bool = True
    is_first_argmax: bool = False  # the class is the first argmax of the scores themselves
    has_softmax_margins: bool = False  # the class is the argmax of a float32 softmax of the margins


class Ensemble:
    """All trees of a model in one set of arrays, validated so that kernels need no bounds checks."""

    def __init__(self, tree_model: TreeModel) -> None:
        trees = tree_model.trees
        node_counts = np.array([len(tree.left) for tree in trees], dtype=np.int64)
        if node_counts.sum() > limits.MAX_TREE_NODES:
            raise InputError(
                f"The model has {node_counts.sum():,} nodes. The limit is {limits.MAX_TREE_NODES:,}."
            )
        if not 1 <= tree_model.feature_count <= limits.MAX_TREE_FEATURES:
            raise InputError(
                f"The model has {tree_model.feature_count:,} features, not 1 to {limits.MAX_TREE_FEATURES:,}."
            )
        validate_integrity(len(trees) > 0 and node_counts.min() > 0, "it has no trees, or an empty tree")
        validate_integrity(
            all(len(set(map(len, tree[:-1]))) == 1 for tree in trees),
            "the node arrays of a tree differ in length",
        )
        left, right, feature, threshold, missing_left, values = (
            np.concatenate(arrays) for arrays in list(zip(*trees, strict=True))[:-1]
        )
        self.feature_count = tree_model.feature_count
        self.base = np.array(tree_model.base, dtype=np.float64).ravel()
        self.roots = (np.cumsum(node_counts) - node_counts).astype(np.int32)
        self.tree_outputs = np.array([tree.output for tree in trees], dtype=np.int64)
        self.forest = _link_nodes(left, right, self.roots, node_counts)
        is_split = left != LEAF
        if tree_model.has_float32_inputs:
            threshold = convert_float32_threshold(threshold.astype(np.float64))
        split_arrays = (
            np.where(is_split, feature, 0).astype(np.int32),
            np.where(is_split, threshold, 0.0).astype(np.float64),
        )
        self.splits = Splits._make([*split_arrays, missing_left.astype(np.bool_)])
        values = np.where(is_split[:, None], 0.0, values).astype(np.float64, order="C")
        self.leaves = Leaves(values, np.repeat(self.tree_outputs, node_counts))
        validate_integrity(
            np.isfinite(values).all() and np.isfinite(self.base).all(), "a score is not finite"
        )
        validate_integrity(not np.isnan(self.splits.threshold).any(), "a threshold is NaN")
        validate_integrity(
            ((feature >= 0) & (feature < self.feature_count))[is_split].all(),
            "a split has an invalid feature index",
        )
        last_output = len(self.base) - values.shape[1]
        validate_integrity(
            np.isin(self.tree_outputs, range(last_output + 1)).all(), "a tree has an invalid class index"
        )
        self.max_score_error, self.slack = self._compute_rounding_bounds(tree_model.roundoff)

    def _compute_rounding_bounds(self, roundoff: float) -> tuple[float, float]:
        """Bound the rounding error, in the library and here together, of one score and of a difference."""
        max_leaf_magnitudes = np.maximum.reduceat(np.abs(self.leaves.values).max(axis=1), self.roots)
        magnitude = np.bincount(self.tree_outputs, max_leaf_magnitudes).max() + np.abs(self.base).max()
        term_count = np.bincount(self.tree_outputs).max()
        # The 16 additional roundings cover the base score, scaled leaves, and a sigmoid or softmax.
        library_error = 2 * (term_count + 16) * roundoff
        search_error = 8 * (len(self.forest.node) + self.feature_count) * FLOAT64_ROUNDOFF
        score_error = (term_count + 16) * ((roundoff + FLOAT64_ROUNDOFF) * magnitude + _FLOAT32_UNDERFLOW)
        return float(score_error), float((library_error + search_error) * (magnitude + 1))

    @cached_property
    def unique_splits(self) -> UniqueSplits:
        split_nodes = np.flatnonzero(np.asarray(self.forest.left) != LEAF)
        feature, threshold = np.asarray(self.splits.feature), np.asarray(self.splits.threshold)
        distinct_thresholds, threshold_ranks = np.unique(threshold[split_nodes], return_inverse=True)
        keys, split_indices = np.unique(
            feature[split_nodes] * np.int64(len(distinct_thresholds)) + threshold_ranks, return_inverse=True
        )
        node_split_index = np.zeros(len(feature), dtype=np.int32)
        node_split_index[split_nodes] = split_indices
        features, ranks = np.divmod(keys, max(len(distinct_thresholds), 1))
        return UniqueSplits(features.astype(np.int32), distinct_thresholds[ranks], node_split_index)


def _link_nodes(left: AnyArray, right: AnyArray, roots: Int32Array, node_counts: IntArray) -> Forest:
    """Convert the per-tree child indices `left` and `right` to indices into the whole model."""
    node = np.arange(len(left), dtype=np.int32)
    tree_starts, tree_stops, is_split = (
        np.repeat(roots, node_counts),
        np.repeat(roots + node_counts, node_counts),
        left != LEAF,
    )
    children = np.stack([left, right]).astype(np.int64) + tree_starts
    validate_integrity(
        ((node < children) & (children < tree_stops)).all(axis=0)[is_split].all(),
        "a child index is outside its tree",
    )
    validate_integrity(
        np.bincount(children[:, is_split].ravel(), minlength=1).max() <= 1, "a node has two parents"
    )
    return Forest._make([node, *np.where(is_split, children, LEAF).astype(np.int32)])


def validate_integrity(condition: object, description: str) -> None:
    if not condition:
        raise InputError(f"The model cannot be used: {description}.")


def convert_float32_threshold(threshold: FloatArray) -> FloatArray:
    """Return the largest float64 x with `float32(x) <= threshold`."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = threshold.astype(np.float32)
        float32_floor = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        float32_successor = np.nextafter(float32_floor, np.float32(np.inf))
        midpoint = (float32_floor.astype(np.float64) + float32_successor) / 2
        return np.where(midpoint.astype(np.float32) <= threshold, midpoint, np.nextafter(midpoint, -np.inf))
