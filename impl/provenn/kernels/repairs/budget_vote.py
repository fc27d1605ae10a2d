"""Decides from per-label counts whether a label can lead or tie after row removals and label flips."""

from provenn.kernels.contracts import require
from provenn_spec import invariant, modifies
from provenn_spec.arrays import Ints

MAX_COUNT = 2**31
MAX_LABELS = 2**29


def has_valid_counts(counts: Ints) -> bool:
    return len(counts) <= MAX_LABELS and all(0 <= counts[i] <= MAX_COUNT for i in range(len(counts)))


@require(
    lambda votes, removable, flippable: (
        has_valid_counts(votes) and has_valid_counts(removable) and has_valid_counts(flippable)
    )
)
@require(lambda votes, removable, flippable: len(votes) == len(removable) == len(flippable))
@require(lambda label, votes: 0 <= label < len(votes))
@require(lambda removal_count, max_flips: 0 <= removal_count <= MAX_COUNT and max_flips >= 0)
@modifies()
def is_top_label_feasible(
    label: int, votes: Ints, removable: Ints, flippable: Ints, removal_count: int, max_flips: int
) -> bool:
    """Return whether `label` can lead or tie after exactly `removal_count` removals and `max_flips` flips.

    `max_flips` is an upper bound. If `removal_count` is positive, `flippable` must cover all neighbors or
    none.
    """
    # crosshair: per_condition_timeout=4
    other_votes, other_removable, other_flippable = 0, 0, 0
    for other_label in range(len(votes)):
        invariant(lambda: 0 <= other_votes <= other_label * MAX_COUNT)
        invariant(lambda: 0 <= other_removable <= other_label * MAX_COUNT)
        invariant(lambda: 0 <= other_flippable <= other_label * MAX_COUNT)
        if other_label != label:
            other_votes += votes[other_label]
            other_removable += removable[other_label]
            other_flippable += flippable[other_label]
    other_removal_count = min(removal_count, other_removable)
    flip_count = min(max_flips, other_flippable, other_votes - other_removal_count)
    label_votes = votes[label] - (removal_count - other_removal_count) + flip_count
    total_excess, required_flips, is_infeasible = 0, 0, False
    for other_label in range(len(votes)):
        invariant(lambda: 0 <= required_flips <= total_excess <= other_label * 3 * MAX_COUNT)
        if other_label != label:
            excess = max(0, votes[other_label] - label_votes)
            total_excess += excess
            required_flips += max(0, excess - removable[other_label] if removal_count > 0 else excess)
            is_infeasible = is_infeasible or excess > flippable[other_label] + (
                removable[other_label] if removal_count > 0 else 0
            )
    is_attainable = removal_count - other_removal_count <= removable[label] and label_votes >= 1
    return (
        is_attainable
        and not is_infeasible
        and required_flips <= flip_count
        and total_excess <= other_removal_count + flip_count
    )
