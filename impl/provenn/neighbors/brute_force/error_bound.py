"""The forward error bound that shows that the filter never eliminates a neighbor.

Let u = 2**-24 and e = (3 m + 16) u, for m <= MAX_COLUMNS columns. A row x and a query q are centered, scaled
by a power of two s, and rounded to float32 as y and z. Scores are computed in float32, in any order.

For p = 2, the score is (1 - e) |y|^2 - 2 y.z. With N = |y|^2 + |z|^2, and apart from underflow:

    rounding the coordinates     |y - z|^2 <= s^2 |x - q|^2 + 4.1 u N
    rounding (1 - e) |y|^2       adds at most 1.1 u N
    m products and m sums        add at most 2.01 (m + 1) u N
    the key's own rounding       |x - q|^2 <= (1 + u) key

Since e covers all of these, and the float64 rounding of the norms and the limit,

    score <= (1 + e) s^2 key - (1 - e) |z|^2 + UNDERFLOW_ERROR.

For p = 1 and infinity, the score is |y - z|_p - margin(y). Rounding moves y by at most half its
margin, and the float32 sum is off by a factor below 1 + 1.01 (m + 1) u, so

    score <= (1 + e) s key + margin(z) + UNDERFLOW_ERROR.

A score is a float32, so rounding these limits to float32 keeps them true. A row or query too large for
the sums passes every comparison. Each row's error depends only on its own norm, so an outlier does not
loosen the bound for other rows.
"""

import math

SUPPORTED_ORDERS = (1.0, 2.0, math.inf)
MAX_COLUMNS = 2**16
MAX_SQUARED_NORM = 2.0**100
MAX_SCALE = 2.0**400  # s lies between this and its inverse
UNDERFLOW_ERROR = 2.0**-100  # covers float32 even if flushed to zero, and s^2 times the key's underflow


def compute_relative_error(column_count: int) -> float:
    return (3 * column_count + 16) * 2.0**-24


def compute_rounding_margin(squared_norm: float, column_count: int) -> float:
    """Return margin(y), which is at least 2.5 u |y|_1, for `squared_norm` = |y|^2."""
    return 2.5 * 2.0**-24 * math.sqrt(column_count * squared_norm)


def compute_score_offset(squared_norm: float, column_count: int, p: float) -> float:
    """Return the query-independent term of a row's score, for `squared_norm` = |y|^2."""
    if squared_norm > MAX_SQUARED_NORM:
        return -math.inf
    return (
        (1.0 - compute_relative_error(column_count)) * squared_norm
        if p == 2.0
        else -compute_rounding_margin(squared_norm, column_count)
    )


def compute_score_limit(key: float, squared_norm: float, scale: float, column_count: int, p: float) -> float:
    """Return an upper bound on the score of any row with a key up to `key`, for `squared_norm` = |z|^2."""
    if squared_norm > MAX_SQUARED_NORM:
        return math.inf
    relative_error = compute_relative_error(column_count)
    if p == 2.0:
        return (
            (1.0 + relative_error) * (scale * scale) * key
            - (1.0 - relative_error) * squared_norm
            + UNDERFLOW_ERROR
        )
    return (
        (1.0 + relative_error) * scale * key
        + compute_rounding_margin(squared_norm, column_count)
        + UNDERFLOW_ERROR
    )
