"""Label encoding, and the compiled plurality vote on class indices."""

import numpy as np

from provenn import debug
from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn._core.validation import InputTypeError
from provenn.compiler import compile_lazily
from provenn.errors import InputError
from provenn.kernels.selection.vote import compute_majorities, compute_weighted_majorities
from provenn.neighbors.queries.containers import expand_starts
from provenn_spec.neighbors.vote import NO_WINNER

_compute_majorities = compile_lazily(compute_majorities)
_compute_weighted_majorities = compile_lazily(compute_weighted_majorities)


def encode_labels(labels: AnyArray) -> tuple[AnyArray, IndexArray]:
    """Return the sorted classes and the class index of each of `labels`, without sorting all of them."""
    if labels.dtype.kind == "O":
        try:
            class_indices = {label: index for index, label in enumerate(sorted(set(labels)))}
        except TypeError as error:
            raise InputTypeError(f"The labels in y must be all strings or all numbers: {error}") from error
        return np.fromiter(class_indices, object), np.fromiter(
            map(class_indices.__getitem__, labels), np.intp, len(labels)
        )
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() <= len(labels):
        is_present = np.bincount(labels) > 0
        return np.flatnonzero(is_present).astype(labels.dtype), (is_present.cumsum() - 1)[labels]
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def validate_class_indices(class_indices: AnyArray, class_count: int) -> IndexArray:
    """Return integer `class_indices` as intp. Raise unless all are in range(class_count)."""
    indices = class_indices.astype(np.intp, copy=False)
    is_out_of_range = indices.view(np.uintp) >= class_count  # a negative index wraps to a large one
    if np.count_nonzero(is_out_of_range):
        raise InputError(
            f"_y has the class index {class_indices[is_out_of_range][0]}, but classes_ has "
            f"{class_count} entries. Call fit again."
        )
    return indices


def compute_winners(
    neighbor_labels: IndexArray, weights: FloatArray | None, starts: IndexArray, class_count: int
) -> IndexArray:
    """Return the winner of each `neighbor_labels[starts[i]:starts[i + 1]]`, or NO_WINNER if it is empty."""
    neighbor_labels = validate_class_indices(neighbor_labels, class_count)
    winners = np.empty(len(starts) - 1, np.intp)
    if weights is None:
        _compute_majorities(neighbor_labels, starts, np.zeros(class_count, np.intp), winners)
    else:
        _compute_weighted_majorities(neighbor_labels, weights, starts, np.zeros(class_count), winners)
    if debug.level:
        for winner, start, stop in zip(winners, starts, starts[1:], strict=False):
            labels, label_indices = np.unique(neighbor_labels[start:stop], return_inverse=True)
            vote_totals = np.bincount(label_indices, None if weights is None else weights[start:stop])
            debug.assert_theorem(
                winner == (labels[vote_totals.argmax()] if stop > start else NO_WINNER),
                "the winner has the most votes",
            )
    return winners


def compute_vote_fractions(
    neighbor_labels: IndexArray, weights: FloatArray | None, starts: IndexArray, class_count: int
) -> FloatArray:
    """Return each class's fraction of the vote in each `neighbor_labels[starts[i]:starts[i + 1]]`."""
    neighbor_labels, query_count = validate_class_indices(neighbor_labels, class_count), len(starts) - 1
    query_indices = expand_starts(starts)
    vote_totals = np.bincount(
        query_indices * class_count + neighbor_labels, weights, query_count * class_count
    ).reshape(query_count, class_count)
    query_totals = vote_totals.sum(axis=1, keepdims=True)
    return np.asarray(vote_totals / np.where(query_totals == 0, 1, query_totals))
