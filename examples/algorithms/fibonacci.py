"""Fibonacci numbers in linear time, against their recursive definition."""

from icontract import ensure, require

from provenn_spec import invariant


def compute_recursively(n: int) -> int:
    return n if n < 2 else compute_recursively(n - 1) + compute_recursively(n - 2)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == compute_recursively(n))
def fibonacci(n: int) -> int:
    current, successor = 0, 1
    for i in range(n):
        invariant(lambda: current == compute_recursively(i) and successor == compute_recursively(i + 1))
        current, successor = successor, current + successor
    return current
