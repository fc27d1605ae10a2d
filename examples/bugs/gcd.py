"""Planted bug: the coefficient update has `+` instead of `-`."""

from icontract import ensure, require


@require(lambda a, b: a > 0 and b >= 0)
@ensure(lambda result: result[0] > 0)
@ensure(lambda a, b, result: result[0] == a * result[1] + b * result[2])
@ensure(lambda a, b, result: a % result[0] == 0 and b % result[0] == 0)
def gcd(a: int, b: int) -> tuple[int, int, int]:
    if b == 0:
        return a, 1, 0
    divisor, x, y = gcd(b, a % b)
    return divisor, y, x + a // b * y
