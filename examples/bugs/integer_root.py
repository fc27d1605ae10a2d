"""Planted bug: `high` starts at `n` instead of `n + 1`."""

from icontract import ensure, require


@require(lambda n: n >= 0)
@ensure(lambda n, result: result >= 0 and result * result <= n < (result + 1) * (result + 1))
def integer_root(n: int) -> int:
    low, high = 0, n
    while high - low > 1:
        middle = (low + high) // 2
        if middle * middle <= n:
            low = middle
        else:
            high = middle
    return low
