"""The majority vote of the neighbors, by count or by weight, in time independent of the class count.

`scores` is a scratch array with one entry per class. Ties are broken toward the lowest label.
"""

import math

from provenn.kernels.contracts import ensure, require
from provenn_spec import Floats, Ints, invariant, modifies, unaliased
from provenn_spec.neighbors.vote import (
    NO_WINNER,
    count_votes,
    has_finite_weights,
    has_max_votes,
    has_max_weight,
    has_valid_label_ranges,
    has_valid_labels,
    is_at_least_as_good,
    is_neighbor_label,
    sum_label_weights,
)


def is_better_label(label: int, score: float, best_label: int, best_score: float) -> bool:
    return score > best_score or (score == best_score and label < best_label)


@require(lambda labels, start, stop, scores: has_valid_labels(labels, start, stop, len(scores)))
@ensure(lambda labels, start, stop, result: has_max_votes(result, labels, start, stop))
@unaliased
@modifies("scores")
def compute_majority(labels: Ints, start: int, stop: int, scores: Ints) -> int:
    """Return the most frequent label in `labels[start:stop]`."""
    # crosshair: max_uninteresting_iterations=12 per_condition_timeout=2
    if stop <= start:
        return NO_WINNER
    for j in range(start, stop):
        invariant(lambda: all(scores[labels[i]] == 0 for i in range(start, j)))
        scores[labels[j]] = 0
    for j in range(start, stop):
        invariant(
            lambda: all(
                scores[labels[i]] == count_votes(labels[i], labels, start, j) for i in range(start, stop)
            )
        )
        invariant(lambda: all(0 <= scores[labels[i]] <= j - start for i in range(start, stop)))
        scores[labels[j]] += 1
    winner = labels[start]
    for j in range(start, stop):
        invariant(lambda: is_neighbor_label(winner, labels, start, stop))
        invariant(
            lambda: all(
                is_at_least_as_good(winner, scores[winner], labels[i], scores[labels[i]])
                for i in range(start, j)
            )
        )
        if is_better_label(labels[j], scores[labels[j]], winner, scores[winner]):
            winner = labels[j]
    return winner


@require(lambda labels, start, stop, scores: has_valid_labels(labels, start, stop, len(scores)))
@require(lambda weights, start, stop: start >= 0 and has_finite_weights(weights, start, stop))
@ensure(lambda labels, weights, start, stop, result: has_max_weight(result, labels, weights, start, stop))
@unaliased
@modifies("scores")
def compute_weighted_majority(labels: Ints, weights: Floats, start: int, stop: int, scores: Floats) -> int:
    """Return the label in `labels[start:stop]` with the maximum sum of `weights`."""
    # crosshair: max_uninteresting_iterations=12 per_condition_timeout=2
    if stop <= start:
        return NO_WINNER
    for j in range(start, stop):
        invariant(lambda: all(scores[labels[i]] == 0.0 for i in range(start, j)))
        scores[labels[j]] = 0.0
    for j in range(start, stop):
        invariant(
            lambda: all(
                scores[labels[i]] == sum_label_weights(labels[i], labels, weights, start, j)
                for i in range(start, stop)
            )
        )
        invariant(lambda: all(not math.isnan(scores[labels[i]]) for i in range(start, stop)))
        scores[labels[j]] += weights[j]
    winner = labels[start]
    for j in range(start, stop):
        invariant(lambda: is_neighbor_label(winner, labels, start, stop))
        invariant(
            lambda: all(
                is_at_least_as_good(winner, scores[winner], labels[i], scores[labels[i]])
                for i in range(start, j)
            )
        )
        if is_better_label(labels[j], scores[labels[j]], winner, scores[winner]):
            winner = labels[j]
    return winner


@require(lambda labels, starts, scores: has_valid_label_ranges(starts, labels, len(scores)))
@require(lambda starts, winners: len(winners) == len(starts) - 1)
@ensure(
    lambda labels, starts, winners: all(
        has_max_votes(winners[i], labels, starts[i], starts[i + 1]) for i in range(len(winners))
    )
)
@unaliased
@modifies("scores", "winners")
def compute_majorities(labels: Ints, starts: Ints, scores: Ints, winners: Ints) -> None:
    """Write the majority of `labels[starts[i]:starts[i + 1]]` to `winners[i]` for each query i."""
    # crosshair: max_uninteresting_iterations=12 per_condition_timeout=2
    for query_index in range(len(winners)):
        invariant(
            lambda: all(
                has_max_votes(winners[i], labels, starts[i], starts[i + 1]) for i in range(query_index)
            )
        )
        winners[query_index] = compute_majority(labels, starts[query_index], starts[query_index + 1], scores)


@require(lambda labels, starts, scores: has_valid_label_ranges(starts, labels, len(scores)))
@require(lambda labels, weights: has_finite_weights(weights, 0, len(labels)))
@require(lambda starts, winners: len(winners) == len(starts) - 1)
@ensure(
    lambda labels, weights, starts, winners: all(
        has_max_weight(winners[i], labels, weights, starts[i], starts[i + 1]) for i in range(len(winners))
    )
)
@unaliased
@modifies("scores", "winners")
def compute_weighted_majorities(
    labels: Ints, weights: Floats, starts: Ints, scores: Floats, winners: Ints
) -> None:
    """Write the weighted majority of `labels[starts[i]:starts[i + 1]]` to `winners[i]` for each query i."""
    # crosshair: max_uninteresting_iterations=12 per_condition_timeout=2
    for query_index in range(len(winners)):
        invariant(
            lambda: all(
                has_max_weight(winners[i], labels, weights, starts[i], starts[i + 1])
                for i in range(query_index)
            )
        )
        winners[query_index] = compute_weighted_majority(
            labels, weights, starts[query_index], starts[query_index + 1], scores
        )
