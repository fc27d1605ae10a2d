"""The specification of the majority vote among the neighbor labels `labels[start:stop]`."""

import math

from provenn_spec.annotations import decreases
from provenn_spec.arrays import Floats, Ints

NO_WINNER = -1


def count_votes(label: int, labels: Ints, start: int, stop: int) -> int:
    decreases(lambda: max(stop - start, 0))
    if stop <= start:
        return 0
    return count_votes(label, labels, start, stop - 1) + (1 if labels[stop - 1] == label else 0)


def sum_label_weights(label: int, labels: Ints, weights: Floats, start: int, stop: int) -> float:
    """Sum the `weights` of the neighbors in [`start`, `stop`) that have `label`, in index order."""
    decreases(lambda: max(stop - start, 0))
    if stop <= start:
        return 0.0
    partial_sum = sum_label_weights(label, labels, weights, start, stop - 1)
    return partial_sum + weights[stop - 1] if labels[stop - 1] == label else partial_sum


def has_valid_labels(labels: Ints, start: int, stop: int, class_count: int) -> bool:
    return (
        start >= 0 and stop <= len(labels) and all(0 <= labels[j] < class_count for j in range(start, stop))
    )


def has_finite_weights(weights: Floats, start: int, stop: int) -> bool:
    return stop <= len(weights) and all(math.isfinite(weights[j]) for j in range(start, stop))


def is_neighbor_label(label: int, labels: Ints, start: int, stop: int) -> bool:
    return any(labels[j] == label for j in range(start, stop))


def is_at_least_as_good(label: int, score: float, other_label: int, other_score: float) -> bool:
    """Return whether `score` exceeds `other_score`, or equals it with `label` <= `other_label`."""
    return score > other_score or (score == other_score and label <= other_label)


def has_max_votes(winner: int, labels: Ints, start: int, stop: int) -> bool:
    """Return whether `winner` is the lowest label with the maximum vote count in `labels[start:stop]`."""
    if stop <= start:
        return winner == NO_WINNER
    return is_neighbor_label(winner, labels, start, stop) and all(
        is_at_least_as_good(
            winner,
            count_votes(winner, labels, start, stop),
            labels[j],
            count_votes(labels[j], labels, start, stop),
        )
        for j in range(start, stop)
    )


def has_max_weight(winner: int, labels: Ints, weights: Floats, start: int, stop: int) -> bool:
    """Return whether `winner` is the lowest label with the maximum total weight in `labels[start:stop]`."""
    if stop <= start:
        return winner == NO_WINNER
    return is_neighbor_label(winner, labels, start, stop) and all(
        is_at_least_as_good(
            winner,
            sum_label_weights(winner, labels, weights, start, stop),
            labels[j],
            sum_label_weights(labels[j], labels, weights, start, stop),
        )
        for j in range(start, stop)
    )


def has_valid_label_ranges(starts: Ints, labels: Ints, class_count: int) -> bool:
    """Return whether every query's range `labels[starts[i]:starts[i + 1]]` is in bounds with valid labels."""
    return (
        len(starts) >= 1
        and has_valid_labels(labels, 0, len(labels), class_count)
        and all(0 <= starts[i] <= len(labels) for i in range(len(starts)))
    )
