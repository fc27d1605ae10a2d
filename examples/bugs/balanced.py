"""Planted bug: only the final depth is tested, so a bracket may close before it opens."""

from icontract import ensure


def compute_depth(brackets: list[bool], stop: int) -> int:
    return sum(1 if bracket else -1 for bracket in brackets[:stop])


@ensure(
    lambda brackets, result: (
        result
        == (
            compute_depth(brackets, len(brackets)) == 0
            and all(compute_depth(brackets, stop) >= 0 for stop in range(len(brackets) + 1))
        )
    )
)
def balanced(brackets: list[bool]) -> bool:
    depth = 0
    for bracket in brackets:
        depth += 1 if bracket else -1
    return depth == 0
