"""The linear relaxation of DeepPoly and CROWN. The functions are generic: the verifier runs them on floats,
and the theorem registry proves them on reals.

To bound `weight * f(z)` from below on an interval, choose any `slope` and subtract `slope * z`. The minimum
of the difference is the offset of a linear lower bound. A suboptimal slope therefore reduces precision but
not soundness, and slopes can be optimized without constraints, as in alpha-CROWN.
"""

from collections.abc import MutableSequence, Sequence
from fractions import Fraction

from provenn_spec import ghost, invariant


def apply_leaky_relu[Real: (float, Fraction)](z: Real, negative_slope: Real) -> Real:
    return z if z > 0 else negative_slope * z


def compute_min_product[Real: (float, Fraction)](weight: Real, lower: Real, upper: Real) -> Real:
    """Compute the minimum of `weight * x` for x from `lower` to `upper`."""
    return min(weight * lower, weight * upper)


def compute_chord_slope[Real: (float, Fraction)](lower: Real, upper: Real, negative_slope: Real) -> Real:
    """Compute the slope of DeepPoly's linear upper bound, for `lower < 0 < upper`."""
    return (upper - negative_slope * lower) / (upper - lower)


def compute_line_offset[Real: (float, Fraction)](
    weight: Real, slope: Real, lower: Real, upper: Real, negative_slope: Real
) -> Real:
    """Compute the minimum of `weight * leaky_relu(z) - slope * z` for z from `lower` to `upper`.

    The function is piecewise linear, so the minimum is at an endpoint or at the breakpoint.
    """
    breakpoint_z = min(max(lower, lower - lower), upper)
    lower_offset = weight * apply_leaky_relu(lower, negative_slope) - slope * lower
    breakpoint_offset = weight * apply_leaky_relu(breakpoint_z, negative_slope) - slope * breakpoint_z
    upper_offset = weight * apply_leaky_relu(upper, negative_slope) - slope * upper
    return min(lower_offset, breakpoint_offset, upper_offset)


def add_scaled[Real: (float, Fraction)](
    sums: MutableSequence[Real],
    sum_start: int,
    factor: Real,
    weights: Sequence[Real],
    weight_start: int,
    term_count: int,
) -> None:
    """Add `factor` times the `term_count` `weights` from `weight_start` to the `sums` from `sum_start`."""
    old_sums = ghost(lambda: list(sums))
    for k in range(term_count):
        invariant(
            lambda: all(
                sums[j]
                == (
                    old_sums[j] + factor * weights[weight_start + j - sum_start]
                    if sum_start <= j < sum_start + k
                    else old_sums[j]
                )
                for j in range(len(sums))
            )
        )
        sums[sum_start + k] += factor * weights[weight_start + k]
