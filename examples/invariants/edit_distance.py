"""Levenshtein distance with two rows, against its recursive definition. Its invariants are inferred."""

from collections.abc import Sequence

from icontract import ensure


def compute_recursively(a: Sequence[int], b: Sequence[int], i: int, j: int) -> int:
    """Return the distance between `a[:i]` and `b[:j]`."""
    if not (0 < i <= len(a) and 0 < j <= len(b)):
        return i + j
    return min(
        compute_recursively(a, b, i - 1, j) + 1,
        compute_recursively(a, b, i, j - 1) + 1,
        compute_recursively(a, b, i - 1, j - 1) + (a[i - 1] != b[j - 1]),
    )


@ensure(lambda a, b, result: result == compute_recursively(a, b, len(a), len(b)))
def edit_distance(a: Sequence[int], b: Sequence[int]) -> int:
    previous = list(range(len(b) + 1))
    for i in range(len(a)):
        current = [i + 1]
        for j in range(len(b)):
            current.append(min(previous[j + 1] + 1, current[j] + 1, previous[j] + (a[i] != b[j])))
        previous = current
    return previous[len(b)]
