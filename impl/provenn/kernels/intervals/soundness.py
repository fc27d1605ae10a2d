"""Soundness lemmas: the rounding transformers enclose every exact result. They run only in debug mode."""

import math
from fractions import Fraction

import icontract

from provenn.kernels.intervals.transformers import (
    add_intervals,
    apply_leaky_relu,
    get_negative_part,
    scale_interval,
)
from provenn_spec import ghost
from provenn_spec.intervals import IntervalBounds, compute_exact_leaky_relu, has_member, is_interval


@icontract.require(lambda a, b: is_interval(a) and is_interval(b))
@icontract.ensure(lambda a, b: is_interval(add_intervals(a, b)))
@icontract.ensure(
    lambda a, b, x, y: not (has_member(a, x) and has_member(b, y)) or has_member(add_intervals(a, b), x + y)
)
def prove_sum_sound(a: IntervalBounds, b: IntervalBounds, x: Fraction, y: Fraction) -> None:
    """Prove that the sum of the intervals `a` and `b` contains the sum of any two members `x` and `y`."""
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1


@icontract.ensure(
    lambda x, y, factor: (
        (x * factor < y * factor) == ((x < y and factor > 0) or (x > y and factor < 0))
        and (x * factor == y * factor) == (x == y or factor == 0)
    )
)
def prove_product_order(x: Fraction, y: Fraction, factor: Fraction) -> None:
    """Prove how multiplying by `factor` orders `x` and `y`: the only nonlinear fact that scaling needs."""
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1


def prove_endpoint_product_order(a: IntervalBounds, factor: float, x: Fraction) -> None:
    if math.isfinite(a.lower):
        prove_product_order(Fraction(a.lower), x, Fraction(factor))
    if math.isfinite(a.upper):
        prove_product_order(Fraction(a.upper), x, Fraction(factor))


@icontract.require(lambda a, factor: is_interval(a) and math.isfinite(factor))
@icontract.ensure(lambda a, factor: is_interval(scale_interval(a, factor)))
@icontract.ensure(
    lambda a, factor, x: not has_member(a, x) or has_member(scale_interval(a, factor), Fraction(factor) * x)
)
def prove_scaling_sound(a: IntervalBounds, factor: float, x: Fraction) -> None:
    """Prove that the interval `a` times the constant `factor` contains the product for any member `x`."""
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1
    ghost(lambda: prove_endpoint_product_order(a, factor, x))


@icontract.require(lambda a, negative_slope: is_interval(a) and math.isfinite(negative_slope))
@icontract.ensure(lambda a, negative_slope: is_interval(apply_leaky_relu(a, negative_slope)))
@icontract.ensure(
    lambda a, negative_slope, x: (
        not has_member(a, x)
        or has_member(apply_leaky_relu(a, negative_slope), compute_exact_leaky_relu(x, negative_slope))
    )
)
def prove_leaky_relu_sound(a: IntervalBounds, negative_slope: float, x: Fraction) -> None:
    """Prove that the leaky ReLU of `a` contains that of any member `x`, for any `negative_slope`."""
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1
    ghost(lambda: prove_endpoint_product_order(get_negative_part(a), negative_slope, x))
