"""Boyer-Moore majority vote: the element that occurs in more than half of a list, or None."""

from icontract import ensure

from provenn_spec import invariant


@ensure(lambda votes, result: result is None or 2 * votes.count(result) > len(votes))
@ensure(
    lambda votes, result: result is not None or all(2 * votes.count(vote) <= len(votes) for vote in votes)
)
def majority(votes: list[int]) -> int | None:
    candidate = margin = 0
    for index, vote in enumerate(votes):
        invariant(lambda: margin >= 0 and 2 * votes[:index].count(candidate) <= index + margin)
        invariant(
            lambda: all(
                2 * votes[:index].count(other) <= index - margin for other in votes if other != candidate
            )
        )
        if margin == 0:
            candidate = vote
        margin += 1 if vote == candidate else -1
    return candidate if 2 * votes.count(candidate) > len(votes) else None
