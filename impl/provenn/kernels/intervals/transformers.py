"""Abstract transformers on intervals. Endpoints are rounded outward, and only when they are inexact."""

import math
from fractions import Fraction

import icontract

from provenn.kernels.intervals.lattice import (
    create_bottom,
    create_interval,
    create_top,
    is_bottom,
    join_intervals,
    meet_intervals,
)
from provenn_spec.intervals import IntervalBounds, is_tight_enclosure


def create_point(value: float) -> IntervalBounds:
    return IntervalBounds(value, value, False, False)


def round_lower_endpoint(exact: Fraction, nearest: float, is_open: bool) -> IntervalBounds:
    """Return the interval from `exact`, rounded down, to infinity. `nearest` is the float nearest to it."""
    lower = math.nextafter(nearest, -math.inf) if nearest > exact else nearest
    return IntervalBounds(lower, math.inf, is_open or lower < exact, True)


def negate_interval(a: IntervalBounds) -> IntervalBounds:
    return IntervalBounds(-a.upper, -a.lower, a.upper_open, a.lower_open)


def _bound_sum_below(a: IntervalBounds, b: IntervalBounds) -> IntervalBounds:
    if math.isinf(a.lower) or math.isinf(b.lower):
        return create_top()
    exact = Fraction(a.lower) + Fraction(b.lower)
    return round_lower_endpoint(exact, a.lower + b.lower, a.lower_open or b.lower_open)


def add_intervals(a: IntervalBounds, b: IntervalBounds) -> IntervalBounds:
    if is_bottom(a) or is_bottom(b):
        return create_bottom()
    return meet_intervals(
        _bound_sum_below(a, b), negate_interval(_bound_sum_below(negate_interval(a), negate_interval(b)))
    )


@icontract.require(lambda endpoint, factor: not math.isnan(endpoint) and 0 < abs(factor) < math.inf)
@icontract.ensure(
    lambda endpoint, factor, result: (
        result[0] == result[1] == (endpoint if factor > 0 else -endpoint)
        if math.isinf(endpoint)
        else is_tight_enclosure(result[0], result[1], Fraction(endpoint) * Fraction(factor))
    )
)
def _enclose_product(endpoint: float, factor: float) -> tuple[float, float]:
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1
    nearest = endpoint * factor
    if math.isinf(endpoint):
        return nearest, nearest
    exact = Fraction(endpoint) * Fraction(factor)
    if nearest > exact:
        return math.nextafter(nearest, -math.inf), nearest
    return nearest, math.nextafter(nearest, math.inf) if nearest < exact else nearest


def scale_interval(a: IntervalBounds, factor: float) -> IntervalBounds:
    """Multiply `a` by the finite constant `factor`."""
    if is_bottom(a):
        return create_bottom()
    if factor == 0:
        return create_point(0.0)
    lower_product, upper_product = _enclose_product(a.lower, factor), _enclose_product(a.upper, factor)
    is_lower_product_open, is_upper_product_open = (
        a.lower_open or lower_product[0] < lower_product[1],
        a.upper_open or upper_product[0] < upper_product[1],
    )
    if factor > 0:
        return create_interval(
            lower_product[0], upper_product[1], is_lower_product_open, is_upper_product_open
        )
    return create_interval(upper_product[0], lower_product[1], is_upper_product_open, is_lower_product_open)


def compute_maximum(a: IntervalBounds, b: IntervalBounds) -> IntervalBounds:
    """Bound max(x, y) for x in `a` and y in `b`: max pooling, or with a constant, ReLU or half of Clip."""
    if is_bottom(a) or is_bottom(b):
        return create_bottom()
    a_unbounded_above = IntervalBounds(a.lower, math.inf, a.lower_open, True)
    b_unbounded_above = IntervalBounds(b.lower, math.inf, b.lower_open, True)
    return meet_intervals(join_intervals(a, b), meet_intervals(a_unbounded_above, b_unbounded_above))


def apply_relu(a: IntervalBounds) -> IntervalBounds:
    return compute_maximum(a, create_point(0.0))


def clip_interval(a: IntervalBounds, min_value: float, max_value: float) -> IntervalBounds:
    """Bound `min(max(x, min_value), max_value)` for x in `a`. Both limits must be finite."""
    return negate_interval(
        compute_maximum(
            negate_interval(compute_maximum(a, create_point(min_value))), create_point(-max_value)
        )
    )


def get_negative_part(a: IntervalBounds) -> IntervalBounds:
    return meet_intervals(a, create_interval(-math.inf, 0.0, True, True))


def apply_leaky_relu(a: IntervalBounds, negative_slope: float) -> IntervalBounds:
    return join_intervals(
        scale_interval(get_negative_part(a), negative_slope),
        meet_intervals(a, create_interval(0.0, math.inf, False, True)),
    )
