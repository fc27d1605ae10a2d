"""Check that brackets are balanced. True is an opening bracket and False a closing one."""

from icontract import ensure

from provenn_spec import invariant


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
    for index, bracket in enumerate(brackets):
        invariant(lambda: depth == compute_depth(brackets, index))
        invariant(lambda: all(compute_depth(brackets, stop) >= 0 for stop in range(index + 1)))
        depth += 1 if bracket else -1
        if depth < 0:
            return False
    return depth == 0
