"""Theorems about the DeepPoly (CROWN) formulas that the verifier's loops call, in real arithmetic."""

from collections.abc import Callable
from fractions import Fraction

from provenn.kernels.contracts import ensure, require
from provenn.kernels.intervals.relaxation import (
    add_scaled,
    apply_leaky_relu,
    compute_chord_slope,
    compute_line_offset,
    compute_min_product,
)
from provenn_proofs.theorem import Theorem
from provenn_spec import claim, ghost, invariant, modifies

ensure_true = ensure(lambda result: result)


@require(lambda lower, z, upper: lower <= z <= upper)
@ensure_true
def prove_relaxation_sound(
    weight: Fraction, slope: Fraction, lower: Fraction, upper: Fraction, negative_slope: Fraction, z: Fraction
) -> bool:
    """For every slope, the relaxation is at most the weighted ReLU or leaky ReLU between the bounds."""
    return slope * z + compute_line_offset(
        weight, slope, lower, upper, negative_slope
    ) <= weight * apply_leaky_relu(z, negative_slope)


@require(lambda lower, upper: lower <= upper)
@ensure_true
def prove_relaxation_tight(
    weight: Fraction, slope: Fraction, lower: Fraction, upper: Fraction, negative_slope: Fraction
) -> bool:
    """The relaxation equals the activation at some point, so no parallel line is tighter."""
    offset = compute_line_offset(weight, slope, lower, upper, negative_slope)
    return (
        slope * lower + offset == weight * apply_leaky_relu(lower, negative_slope)
        or slope * upper + offset == weight * apply_leaky_relu(upper, negative_slope)
        or (lower <= 0 <= upper and offset == 0)
    )


@require(lambda lower, upper, slope: lower < 0 < upper and 0 <= slope <= 1)
@ensure_true
def prove_relaxation_equals_deeppoly(
    lower: Fraction, upper: Fraction, slope: Fraction, negative_slope: Fraction
) -> bool:
    """For an unstable ReLU the lines are DeepPoly's: slope * z below, and u (z - l) / (u - l) above.

    For a leaky ReLU too, the chord passes through both endpoints.
    """
    zero, one = Fraction(0), Fraction(1)
    chord = compute_chord_slope(lower, upper, zero)
    return (
        compute_line_offset(one, slope, lower, upper, zero) == 0
        and chord * (upper - lower) == upper
        and compute_line_offset(-one, -chord, lower, upper, zero) == chord * lower
        and compute_chord_slope(lower, upper, negative_slope) * (upper - lower)
        == apply_leaky_relu(upper, negative_slope) - apply_leaky_relu(lower, negative_slope)
    )


@require(lambda lower, x, upper: lower <= x <= upper)
@ensure_true
def prove_input_term_minimal(weight: Fraction, lower: Fraction, upper: Fraction, x: Fraction) -> bool:
    """The lower bound of a weighted input holds on its interval, and is attained at an endpoint."""
    min_product = compute_min_product(weight, lower, upper)
    return min_product <= weight * x and (min_product == weight * lower or min_product == weight * upper)


def compute_dot_product(
    weights: list[Fraction], weight_offset: int, values: list[Fraction], start: int, count: int
) -> Fraction:
    if not (0 <= weight_offset < weight_offset + count <= len(weights) and 0 <= start <= len(values) - count):
        return Fraction(0)
    return (
        compute_dot_product(weights, weight_offset, values, start, count - 1)
        + weights[weight_offset + count - 1] * values[start + count - 1]
    )


@require(lambda form, values: len(form) == len(values))
@require(lambda values, start, count: 0 <= start <= start + count <= len(values))
@require(lambda weights, weight_offset, count: 0 <= weight_offset <= len(weights) - count)
@require(
    lambda weights, weight_offset, values, start, count, bias, lower, upper: (
        lower <= compute_dot_product(weights, weight_offset, values, start, count) + bias <= upper
    )
)
@ensure_true
@modifies()
def prove_substitution_step_sound(
    form: list[Fraction],
    values: list[Fraction],
    weights: list[Fraction],
    weight_offset: int,
    start: int,
    count: int,
    bias: Fraction,
    weight: Fraction,
    slope: Fraction,
    lower: Fraction,
    upper: Fraction,
    negative_slope: Fraction,
) -> bool:
    """Substituting a neuron's relaxation, and then its inputs, never increases a linear form."""
    z = compute_dot_product(weights, weight_offset, values, start, count) + bias
    updated_form = list(form)
    add_scaled(updated_form, start, slope, weights, weight_offset, count)
    for j in range(len(values)):
        invariant(
            lambda: (
                compute_dot_product(updated_form, 0, values, 0, j)
                == compute_dot_product(form, 0, values, 0, j)
                + slope * compute_dot_product(weights, weight_offset, values, start, min(j - start, count))
            )
        )
        claim(
            lambda: (
                updated_form[j]
                == form[j] + (slope * weights[weight_offset + j - start] if start <= j < start + count else 0)
            )
        )
    ghost(lambda: _prove_line_is_lower_bound(weight, slope, lower, upper, negative_slope, z))
    constant = slope * bias + compute_line_offset(weight, slope, lower, upper, negative_slope)
    neuron_count = len(values)
    return compute_dot_product(updated_form, 0, values, 0, neuron_count) + constant <= compute_dot_product(
        form, 0, values, 0, neuron_count
    ) + weight * apply_leaky_relu(z, negative_slope)


@require(lambda lower, z, upper: lower <= z <= upper)
@ensure(
    lambda weight, slope, lower, upper, negative_slope, z: (
        slope * z + compute_line_offset(weight, slope, lower, upper, negative_slope)
        <= weight * apply_leaky_relu(z, negative_slope)
    )
)
def _prove_line_is_lower_bound(
    weight: Fraction, slope: Fraction, lower: Fraction, upper: Fraction, negative_slope: Fraction, z: Fraction
) -> None:
    """Prove that the line with `slope` is at most `weight` times the leaky ReLU at `z`."""


_THEOREM_FUNCTIONS: dict[str, Callable[..., bool]] = {
    "relaxation_is_sound": prove_relaxation_sound,
    "relaxation_touches": prove_relaxation_tight,
    "relaxation_is_deeppoly": prove_relaxation_equals_deeppoly,
    "input_term_is_least": prove_input_term_minimal,
    "substitution_step_is_sound": prove_substitution_step_sound,
}

THEOREMS = [
    Theorem(name, " ".join(str(function.__doc__).split()), function=function)
    for name, function in _THEOREM_FUNCTIONS.items()
]
