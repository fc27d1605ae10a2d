"""The majority vote, and the zero training loss of the 1-nearest-neighbor classifier."""

import math

from provenn.kernels.contracts import ensure, require
from provenn.kernels.selection.vote import compute_majorities, compute_majority, compute_weighted_majorities
from provenn_proofs.theorem import Theorem
from provenn_spec import FloatRows, Floats, Ints, claim, ghost, invariant, modifies, unaliased
from provenn_spec.neighbors.kdtree import is_finite_matrix
from provenn_spec.neighbors.knn import is_knn_result
from provenn_spec.neighbors.metrics import Metric, compute_key, compute_partial_key, is_metric, is_point
from provenn_spec.neighbors.vote import has_valid_labels


@require(
    lambda point, other_point, metric: (
        is_point(point, len(point)) and is_point(other_point, len(point)) and is_metric(metric, len(point))
    )
)
@ensure(
    lambda point, other_point, metric: (
        compute_key(point, point, metric) == 0.0 <= compute_key(other_point, point, metric)
    )
)
@modifies()
def prove_self_key_minimal(point: Floats, other_point: Floats, metric: Metric) -> None:
    """Prove that the key from `point` to itself is 0, and that its key to `other_point` is at least 0."""
    for column in range(len(point)):
        invariant(lambda: compute_partial_key(point, point, metric, column) == 0.0)
        invariant(lambda: compute_partial_key(other_point, point, metric, column) >= 0.0)


def is_labeled_consistently(data: FloatRows, labels: Ints, row: int, metric: Metric) -> bool:
    """Return whether every earlier row at distance 0 from `row` has the same label."""
    return all(
        labels[other_row] == labels[row]
        for other_row in range(row)
        if compute_key(data[other_row], data[row], metric) == 0.0
    )


@require(lambda data, labels, row, metric: is_labeled_consistently(data, labels, row, metric))
@require(
    lambda data, row, metric, keys, rows: (
        len(rows) == 1 and is_knn_result(data, data[row], metric, math.inf, keys, rows)
    )
)
@require(
    lambda data, labels, scores: (
        len(labels) == len(data) and has_valid_labels(labels, 0, len(labels), len(scores))
    )
)
@require(
    lambda data, row, metric: (
        0 <= row < len(data) and is_finite_matrix(data) and is_metric(metric, len(data[row]))
    )
)
@ensure(lambda labels, row, result: result == labels[row])
@unaliased
@modifies("scores")
def predict_training_row(
    data: FloatRows, labels: Ints, row: int, metric: Metric, keys: Floats, rows: Ints, scores: Ints
) -> int:
    """Predict the label of training row `row` from its 1-nearest-neighbor result (`keys`, `rows`)."""
    ghost(lambda: prove_self_key_minimal(data[row], data[row], metric))
    claim(lambda: keys[0] <= 0.0 and 0 <= rows[0] < len(data))
    ghost(lambda: prove_self_key_minimal(data[row], data[rows[0]], metric))
    return compute_majority(labels, rows[0], rows[0] + 1, scores)


THEOREMS = [
    Theorem(
        "vote_has_most_votes",
        "Each query's predicted label is the lowest label with the maximum vote count.",
        function=compute_majorities,
    ),
    Theorem(
        "vote_has_most_weight",
        "Each query's predicted label is the lowest label with the maximum sum of finite weights, "
        "added in float64 in neighbor order.",
        function=compute_weighted_majorities,
    ),
    Theorem(
        "one_neighbour_has_zero_loss",
        "1-NN gives a training row its own label, unless an earlier row at distance 0 has a different label.",
        function=predict_training_row,
    ),
]
