"""Planted bug: a positive `margin` is treated as a majority."""

from icontract import ensure


@ensure(lambda votes, result: result is None or 2 * votes.count(result) > len(votes))
@ensure(
    lambda votes, result: result is not None or all(2 * votes.count(vote) <= len(votes) for vote in votes)
)
def majority(votes: list[int]) -> int | None:
    candidate = margin = 0
    for vote in votes:
        if margin == 0:
            candidate = vote
        margin += 1 if vote == candidate else -1
    return candidate if margin > 0 else None
