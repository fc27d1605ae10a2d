"""The integer square root, by bisection."""

from icontract import ensure, require

from provenn_spec import invariant


@require(lambda n: n >= 0)
@ensure(lambda n, result: result >= 0 and result * result <= n < (result + 1) * (result + 1))
def integer_root(n: int) -> int:
    low, high = 0, n + 1
    while high - low > 1:
        invariant(lambda: 0 <= low < high and low * low <= n < high * high)
        middle = (low + high) // 2
        if middle * middle <= n:
            low = middle
        else:
            high = middle
    return low
