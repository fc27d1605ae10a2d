"""Planted bug: the second assignment reads the new `current`."""

from icontract import ensure, require


def compute_recursively(n: int) -> int:
    return n if n < 2 else compute_recursively(n - 1) + compute_recursively(n - 2)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == compute_recursively(n))
def fibonacci(n: int) -> int:
    current, successor = 0, 1
    for _ in range(n):
        current = successor
        successor = current + successor
    return current
