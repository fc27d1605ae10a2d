"""Compares the scores of an ensemble with the library's raw margins, on inputs built from its splits.

A probe follows the path to one split and takes one branch: left at the threshold, right at the next
float64, or the branch for NaN. Probing every branch therefore reaches every reachable leaf.
"""

from collections.abc import Callable

import numpy as np

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, IndexArray, Int32Array
from provenn.errors import InputError
from provenn.perturbation.backends.trees.ensemble import Ensemble
from provenn.perturbation.backends.trees.search import compute_scores
from provenn_spec.trees import LEAF

MAX_TRAVERSALS = 2**20  # probes times trees
MAX_CELLS = 2**20  # probes times features
MAX_PROBES = 2**16
MIN_PROBES = 64  # overrides MAX_TRAVERSALS
_MAX_INPUT = 2 * limits.MAX_INPUT_MAGNITUDE  # no box extends further
_MISSING_RATE = 1 / 16
_NO_PARENT = -1


def validate_margins(
    ensemble: Ensemble, compute_margins: Callable[[FloatArray], AnyArray], has_nan_support: bool
) -> None:
    """Raise InputError if a score differs from `compute_margins` by more than rounding on any probe."""
    probes = build_probes(ensemble, has_nan_support)
    scores = compute_scores(ensemble, probes)
    margins = np.asarray(compute_margins(probes), dtype=np.float64).reshape(len(probes), -1)
    if margins.shape[1] == 1 and scores.shape[1] == 2:
        margins = np.column_stack([np.zeros(len(probes)), margins])
    if margins.shape != scores.shape:
        mismatch = f"the library returns {margins.shape[1]} margins per row, not {scores.shape[1]}"
    elif (is_close := np.abs(scores - margins) <= ensemble.max_score_error).all():
        return
    else:
        row, column = np.argwhere(~is_close)[0]
        mismatch = (
            f"on a probe input the library's raw margin is {margins[row, column]} and the trees sum to "
            f"{scores[row, column]}, with a rounding tolerance of {ensemble.max_score_error:.3g}"
        )
    raise InputError(f"The model is inconsistent with the parsed trees, so it is unsupported: {mismatch}.")


def build_probes(ensemble: Ensemble, has_nan_support: bool) -> FloatArray:
    """Return a probe for each branch, or for a seeded sample if that would exceed the size limits."""
    generator = np.random.default_rng(0)
    left, right = np.asarray(ensemble.forest.left), np.asarray(ensemble.forest.right)
    feature, threshold = np.asarray(ensemble.splits.feature), np.asarray(ensemble.splits.threshold)
    split_nodes = np.flatnonzero(left != LEAF)
    parents = np.full(len(left), _NO_PARENT, dtype=np.int32)
    parents[left[split_nodes]] = parents[right[split_nodes]] = split_nodes

    # Leaves have priority. An eighth of the limit is reserved for NaN.
    max_count = min(max(MAX_TRAVERSALS // len(ensemble.roots), MIN_PROBES), MAX_PROBES)
    max_count = min(max_count, 1 + MAX_CELLS // ensemble.feature_count)
    missing_candidates = split_nodes if has_nan_support else split_nodes[:0]
    branch_count = max_count - min(len(missing_candidates), max_count // 8)
    leaves = _sample_nodes(generator, np.flatnonzero(left == LEAF), branch_count)
    inner_nodes = _sample_nodes(generator, split_nodes, branch_count - len(leaves))
    missing_nodes = _sample_nodes(generator, missing_candidates, max_count - len(leaves) - len(inner_nodes))
    targets = np.concatenate([leaves, inner_nodes, missing_nodes])

    probes = _sample_thresholds(generator, ensemble, len(targets))
    # Clipping then moves this value to the nearest float64 on the target's side of the threshold.
    rows = np.flatnonzero((parents[targets] != _NO_PARENT) & (abs(threshold[parents[targets]]) < _MAX_INPUT))
    probes[rows, feature[parents[targets[rows]]]] = threshold[parents[targets[rows]]]
    lower, upper = _compute_path_bounds(ensemble, parents, targets)
    probes = np.clip(np.clip(probes, lower, upper), -_MAX_INPUT, _MAX_INPUT)
    if has_nan_support:
        is_unconstrained = (lower == -_MAX_INPUT) & (upper == _MAX_INPUT)
        probes[is_unconstrained & (generator.random(probes.shape) < _MISSING_RATE)] = np.nan
        probes[lower > upper] = np.nan  # only NaN can follow such a path
        probes[np.arange(len(targets) - len(missing_nodes), len(targets)), feature[missing_nodes]] = np.nan
    return probes


def _sample_nodes(generator: np.random.Generator, nodes: IndexArray, max_count: int) -> IndexArray:
    return nodes if len(nodes) <= max_count else generator.choice(nodes, max_count, replace=False)


def _sample_thresholds(generator: np.random.Generator, ensemble: Ensemble, row_count: int) -> FloatArray:
    """Return rows in which each feature is at or just above one of its thresholds, or 0 if it has none."""
    is_in_range = np.abs(ensemble.unique_splits.threshold) < _MAX_INPUT
    thresholds = ensemble.unique_splits.threshold[is_in_range]
    values = np.column_stack([thresholds, np.nextafter(thresholds, np.inf)]).ravel()
    features, starts, counts = np.unique(
        ensemble.unique_splits.feature[is_in_range], return_index=True, return_counts=True
    )
    rows = np.zeros((row_count, ensemble.feature_count))
    rows[:, features] = values[2 * starts + generator.integers(2 * counts, size=(row_count, len(features)))]
    return rows


def _compute_path_bounds(
    ensemble: Ensemble, parents: Int32Array, nodes: IndexArray
) -> tuple[FloatArray, FloatArray]:
    """Return the inclusive lower and upper bounds of the inputs that reach each of `nodes`."""
    left = np.asarray(ensemble.forest.left)
    feature, threshold = np.asarray(ensemble.splits.feature), np.asarray(ensemble.splits.threshold)
    upper = np.full((len(nodes), ensemble.feature_count), _MAX_INPUT)
    lower, rows = -upper, np.arange(len(nodes))
    while (has_parent := parents[nodes] != _NO_PARENT).any():
        rows, children = rows[has_parent], nodes[has_parent]
        nodes = parents[children]
        cells, is_left = (rows, feature[nodes]), left[nodes] == children
        successors = np.nextafter(np.minimum(threshold[nodes], _MAX_INPUT), np.inf)
        upper[cells] = np.minimum(upper[cells], np.where(is_left, threshold[nodes], np.inf))
        lower[cells] = np.maximum(lower[cells], np.where(is_left, -np.inf, successors))
    return lower, upper
