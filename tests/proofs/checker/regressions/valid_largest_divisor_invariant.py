"""A loop finds the largest proper divisor, with a quantified invariant over `n % k`.
The call target([0] * 10) returns 5 and satisfies the contract and the invariants."""

from icontract import ensure, require

from provenn_spec import invariant
from provenn_spec.annotations import enforce_annotations


@require(lambda items: len(items) >= 10)
@ensure(lambda items, result: 1 <= result < len(items) and len(items) % result == 0)
@ensure(lambda items, result: all(len(items) % k != 0 for k in range(result + 1, len(items))))
def target(items: list[int]) -> int:
    n = len(items)
    divisor = n - 1
    while n % divisor != 0:
        invariant(lambda: 1 <= divisor < n)
        invariant(lambda: all(n % k != 0 for k in range(divisor + 1, n)))
        divisor -= 1
    return divisor


if __name__ == "__main__":
    with enforce_annotations():
        assert target([0] * 10) == 5
