"""Intervals and boxes: lattices, a Galois connection with sets of reals, and sound transformers.

A `Fraction` denotes any real number, and endpoints are floats with their rounding. Each law is a function
that calls the library code and returns whether the law holds. Its docstring is the theorem's statement.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from provenn.kernels.contracts import ensure, require
from provenn.kernels.intervals import layers, soundness
from provenn.kernels.intervals.lattice import (
    compute_hull,
    create_bottom,
    create_interval,
    create_top,
    is_bottom,
    is_box_within,
    is_within,
    join_boxes,
    join_intervals,
    meet_boxes,
    meet_intervals,
    normalize_box,
)
from provenn.kernels.intervals.transformers import (
    add_intervals,
    apply_leaky_relu,
    apply_relu,
    clip_interval,
    compute_maximum,
    get_negative_part,
    negate_interval,
    scale_interval,
)
from provenn_proofs.theorem import Theorem
from provenn_spec import modifies
from provenn_spec.intervals import (
    IntervalBounds,
    has_member,
    has_point,
    is_box,
    is_interval,
    is_interval_list,
)

ensure_true = ensure(lambda result: result)


def is_implied(premise: bool, conclusion: bool) -> bool:
    return conclusion or not premise


def select_member(a: IntervalBounds) -> Fraction:
    """Return a real number in `a`, unless `a` is empty."""
    if math.isinf(a.lower):
        return Fraction(0) if math.isinf(a.upper) else Fraction(a.upper) - 1
    return Fraction(a.lower) + 1 if math.isinf(a.upper) else (Fraction(a.lower) + Fraction(a.upper)) / 2


def has_member_outside(a: IntervalBounds, b: IntervalBounds) -> bool:
    """Return whether a witness below or above `b` shows that `a` is not a subset of `b`."""
    lower_witness = select_member(
        meet_intervals(a, create_interval(-math.inf, b.lower, True, not b.lower_open))
    )
    upper_witness = select_member(
        meet_intervals(a, create_interval(b.upper, math.inf, not b.upper_open, True))
    )
    return (has_member(a, lower_witness) and not has_member(b, lower_witness)) or (
        has_member(a, upper_witness) and not has_member(b, upper_witness)
    )


@require(lambda lower, upper: not math.isnan(lower) and not math.isnan(upper))
@ensure_true
def prove_interval_normalization(
    lower: float, upper: float, lower_open: bool, upper_open: bool, x: Fraction
) -> bool:
    """Prove that `create_interval` returns the normal form of the set that its endpoints describe."""
    normalized = create_interval(lower, upper, lower_open, upper_open)
    return is_interval(normalized) and has_member(normalized, x) == has_member(
        IntervalBounds(lower, upper, lower_open, upper_open), x
    )


@require(lambda a, b, c: is_interval(a) and is_interval(b) and is_interval(c))
@ensure_true
def prove_interval_order(a: IntervalBounds, b: IntervalBounds, c: IntervalBounds) -> bool:
    """Prove that inclusion of intervals is a partial order, with bottom least and top greatest."""
    return (
        is_within(a, a)
        and is_implied(is_within(a, b) and is_within(b, a), a == b)
        and is_implied(is_within(a, b) and is_within(b, c), is_within(a, c))
        and is_interval(create_bottom())
        and is_interval(create_top())
        and is_within(create_bottom(), a)
        and is_within(a, create_top())
    )


@require(lambda a, b, c: is_interval(a) and is_interval(b) and is_interval(c))
@ensure_true
def prove_interval_lattice(a: IntervalBounds, b: IntervalBounds, c: IntervalBounds) -> bool:
    """Prove that join is the least upper bound, and meet the greatest lower bound."""
    return (
        is_interval(join_intervals(a, b))
        and is_interval(meet_intervals(a, b))
        and is_within(join_intervals(a, b), c) == (is_within(a, c) and is_within(b, c))
        and is_within(c, meet_intervals(a, b)) == (is_within(c, a) and is_within(c, b))
    )


@require(lambda a, b, c: is_interval(a) and is_interval(b) and is_interval(c))
@ensure_true
def prove_interval_lattice_laws(a: IntervalBounds, b: IntervalBounds, c: IntervalBounds) -> bool:
    """Prove that join and meet are idempotent, commutative, associative, absorbing and monotone."""
    return (
        join_intervals(a, a) == a
        and meet_intervals(a, a) == a
        and join_intervals(a, b) == join_intervals(b, a)
        and meet_intervals(a, b) == meet_intervals(b, a)
        and join_intervals(join_intervals(a, b), c) == join_intervals(a, join_intervals(b, c))
        and meet_intervals(meet_intervals(a, b), c) == meet_intervals(a, meet_intervals(b, c))
        and join_intervals(a, meet_intervals(a, b)) == a
        and meet_intervals(a, join_intervals(a, b)) == a
        and is_implied(
            is_within(a, b),
            is_within(join_intervals(a, c), join_intervals(b, c))
            and is_within(meet_intervals(a, c), meet_intervals(b, c)),
        )
    )


@require(lambda a, b: is_interval(a) and is_interval(b))
@ensure_true
def prove_order_embedding(a: IntervalBounds, b: IntervalBounds, x: Fraction) -> bool:
    """Prove that interval `a` is within `b` if and only if gamma(a) is a subset of gamma(b).

    Top contains every real, bottom contains none, and meet is intersection.
    """
    return (
        (is_implied(has_member(a, x), has_member(b, x)) if is_within(a, b) else has_member_outside(a, b))
        and has_member(create_top(), x)
        and not has_member(create_bottom(), x)
        and has_member(meet_intervals(a, b), x) == (has_member(a, x) and has_member(b, x))
    )


@require(lambda intervals, a: is_interval_list(intervals) and is_interval(a))
@ensure_true
@modifies()
def prove_galois_round_trips(intervals: list[IntervalBounds], a: IntervalBounds, x: Fraction) -> bool:
    """Prove that a finite union S of intervals is a subset of gamma(alpha(S)), and alpha(gamma(a)) = a."""
    is_in_union = any(has_member(intervals[i], x) for i in range(len(intervals)))
    hull = compute_hull(intervals)
    return is_implied(is_in_union, has_member(hull, x)) and is_implied(
        len(intervals) == 1 and intervals[0] == a, hull == a
    )


@require(lambda intervals, a: is_interval_list(intervals) and is_interval(a))
@ensure_true
@modifies()
def prove_galois_adjunction(intervals: list[IntervalBounds], a: IntervalBounds, x: Fraction) -> bool:
    """Prove that the hull alpha(S) is within `a` if and only if S is a subset of gamma(a)."""
    if is_within(compute_hull(intervals), a):
        return all(is_implied(has_member(intervals[i], x), has_member(a, x)) for i in range(len(intervals)))
    # By gamma_mirrors_order, that interval has a real number outside a.
    return any(not is_within(intervals[i], a) for i in range(len(intervals)))


@require(lambda intervals, other_intervals: is_interval_list(intervals) and is_interval_list(other_intervals))
@ensure_true
@modifies()
def prove_alpha_monotone(intervals: list[IntervalBounds], other_intervals: list[IntervalBounds]) -> bool:
    """Prove that if S is a subset of T, or only of gamma(alpha(T)), alpha(S) is within alpha(T)."""
    hull, other_hull = compute_hull(intervals), compute_hull(other_intervals)
    is_covered = all(is_within(intervals[i], other_hull) for i in range(len(intervals)))
    return is_implied(is_covered, is_within(hull, other_hull)) and is_implied(
        len(intervals) == 0, is_bottom(hull)
    )


@require(lambda intervals: is_interval_list(intervals))
@ensure_true
@modifies()
def prove_box_normalization(intervals: list[IntervalBounds], point: list[Fraction]) -> bool:
    """Prove that `normalize_box` returns the normal form of the Cartesian product of `intervals`."""
    normalized = normalize_box(intervals)
    return is_box(normalized) and has_point(normalized, point) == has_point(intervals, point)


@require(lambda a, b, c: is_box(a) and is_box(b) and is_box(c) and len(a) == len(b) == len(c))
@ensure_true
@modifies()
def prove_box_lattice(a: list[IntervalBounds], b: list[IntervalBounds], c: list[IntervalBounds]) -> bool:
    """Prove that boxes form a lattice: join is the least upper bound, and meet the greatest lower bound."""
    box_join, box_meet = join_boxes(a, b), meet_boxes(a, b)
    return (
        is_box_within(a, a)
        and is_implied(is_box_within(a, b) and is_box_within(b, a), all(a[i] == b[i] for i in range(len(a))))
        and is_implied(is_box_within(a, b) and is_box_within(b, c), is_box_within(a, c))
        and is_box(box_join)
        and is_box(box_meet)
        and is_box_within(box_join, c) == (is_box_within(a, c) and is_box_within(b, c))
        and is_box_within(c, box_meet) == (is_box_within(c, a) and is_box_within(c, b))
    )


@require(lambda a, b: is_box(a) and is_box(b) and len(a) == len(b))
@require(lambda a, axis: 0 <= axis < len(a))
@ensure_true
@modifies()
def prove_box_order_embedding(
    a: list[IntervalBounds], b: list[IntervalBounds], point: list[Fraction], axis: int
) -> bool:
    """Prove that box `a` is within `b` if and only if gamma(a) is a subset of gamma(b).

    Since alpha of a union is the join of its operands, this and box_lattice give the Galois connection.
    """
    if is_box_within(a, b):
        return is_implied(has_point(a, point), has_point(b, point))
    # The witness is a point of `a` that is outside `b` on one axis, with any member on the other axes.
    return is_within(a[axis], b[axis]) or (
        has_member_outside(a[axis], b[axis])
        and all(has_member(a[i], select_member(a[i])) for i in range(len(a)))
    )


@require(lambda a, b, x, y: is_interval(a) and is_interval(b) and has_member(a, x) and has_member(b, y))
@require(lambda min_value, max_value: math.isfinite(min_value) and math.isfinite(max_value))
@ensure_true
def prove_exact_transformers_sound(
    a: IntervalBounds, b: IntervalBounds, x: Fraction, y: Fraction, min_value: float, max_value: float
) -> bool:
    """Prove that negation, maximum, ReLU and Clip contain the result for any members `x` and `y`."""
    return (
        has_member(negate_interval(a), -x)
        and has_member(compute_maximum(a, b), max(x, y))
        and has_member(apply_relu(a), max(x, Fraction(0)))
        and has_member(
            clip_interval(a, min_value, max_value), min(max(x, Fraction(min_value)), Fraction(max_value))
        )
    )


def _has_member_at_most(a: IntervalBounds, y: Fraction) -> bool:
    """Return whether `a` has a member that is at most `y`."""
    return has_member(a, y) or (has_member(a, select_member(a)) and select_member(a) <= y)


@require(lambda a, b: is_interval(a) and is_interval(b))
@require(
    lambda min_value, max_value: (
        math.isfinite(min_value) and math.isfinite(max_value) and min_value < max_value
    )
)
@ensure_true
def prove_exact_transformers_optimal(
    a: IntervalBounds, b: IntervalBounds, y: Fraction, min_value: float, max_value: float
) -> bool:
    """Prove that every member of a negation, maximum, ReLU or Clip interval is the image of an input."""
    is_maximum = (has_member(a, y) and _has_member_at_most(b, y)) or (
        has_member(b, y) and _has_member_at_most(a, y)
    )
    is_clipped = min_value <= y <= max_value and (
        has_member(a, y)
        or (y == min_value and _has_member_at_most(a, y))
        or (y == max_value and _has_member_at_most(negate_interval(a), -y))
    )
    return (
        is_implied(has_member(negate_interval(a), y), has_member(a, -y))
        and is_implied(has_member(compute_maximum(a, b), y), is_maximum)
        and is_implied(
            has_member(apply_relu(a), y),
            (y > 0 and has_member(a, y)) or (y == 0 and _has_member_at_most(a, y)),
        )
        and is_implied(has_member(clip_interval(a, min_value, max_value), y), is_clipped)
    )


@require(lambda a, negative_slope: is_interval(a) and math.isfinite(negative_slope))
@ensure_true
def prove_leaky_relu_split(a: IntervalBounds, negative_slope: float, x: Fraction) -> bool:
    """Prove that leaky ReLU scales only the negative members of `a`, and keeps `a` if it has none."""
    return has_member(get_negative_part(a), x) == (has_member(a, x) and x < 0) and is_implied(
        a.lower >= 0, apply_leaky_relu(a, negative_slope) == a
    )


def _prove_float_product_order(x: float, y: float, factor: float) -> None:
    if math.isfinite(x) and math.isfinite(y):
        soundness.prove_product_order(Fraction(x), Fraction(y), Fraction(factor))


def _is_optimal_upper(result: IntervalBounds, exact: Fraction, is_open: bool, other: float) -> bool:
    return is_implied(exact <= other, result.upper <= other) and result.upper_open == (
        is_open or exact < result.upper
    )


def _is_optimal_lower(result: IntervalBounds, exact: Fraction, is_open: bool, other: float) -> bool:
    """Return whether `result.lower` is at least `other` if `other` <= `exact`.

    The endpoint must also be open exactly if `is_open` is true or it is below `exact`.
    """
    return is_implied(other <= exact, other <= result.lower) and result.lower_open == (
        is_open or result.lower < exact
    )


@require(lambda a, b: is_interval(a) and is_interval(b) and math.isfinite(a.lower) and math.isfinite(b.lower))
@ensure_true
def prove_sum_optimal(a: IntervalBounds, b: IntervalBounds, other: float) -> bool:
    """Prove that the lower endpoint of a sum is the tightest float. The upper endpoint is symmetric."""
    exact = Fraction(a.lower) + Fraction(b.lower)
    return _is_optimal_lower(
        add_intervals(a, b), exact, a.lower_open or b.lower_open, other
    ) and add_intervals(negate_interval(a), negate_interval(b)) == negate_interval(add_intervals(a, b))


@require(lambda a, factor: is_interval(a) and not is_bottom(a) and 0 < abs(factor) < math.inf)
@ensure_true
def prove_scaling_optimal(a: IntervalBounds, factor: float, other: float) -> bool:
    """Prove that scaling by `factor` rounds the products of finite endpoints to the tightest floats."""
    _prove_float_product_order(a.lower, a.upper, factor)
    result, is_optimal = scale_interval(a, factor), True
    for endpoint, is_open, is_lower in (
        (a.lower, a.lower_open, factor > 0),
        (a.upper, a.upper_open, factor < 0),
    ):
        if math.isfinite(endpoint):
            exact = Fraction(endpoint) * Fraction(factor)
            is_optimal = is_optimal and (
                _is_optimal_lower(result, exact, is_open, other)
                if is_lower
                else _is_optimal_upper(result, exact, is_open, other)
            )
    return is_optimal


@require(lambda a, b, c: is_interval(a) and is_interval(b) and is_interval(c) and is_within(a, b))
@require(lambda min_value, max_value: math.isfinite(min_value) and math.isfinite(max_value))
@ensure_true
def prove_exact_transformers_monotone(
    a: IntervalBounds, b: IntervalBounds, c: IntervalBounds, min_value: float, max_value: float
) -> bool:
    """Prove that a smaller interval has a smaller negation, maximum, ReLU and Clip."""
    return (
        is_within(negate_interval(a), negate_interval(b))
        and is_within(compute_maximum(a, c), compute_maximum(b, c))
        and is_within(apply_relu(a), apply_relu(b))
        and is_within(clip_interval(a, min_value, max_value), clip_interval(b, min_value, max_value))
    )


@require(lambda a, b, c: is_interval(a) and is_interval(b) and is_interval(c) and is_within(a, b))
@ensure_true
def prove_sum_monotone(a: IntervalBounds, b: IntervalBounds, c: IntervalBounds) -> bool:
    """Prove that a smaller interval has a smaller sum."""
    return is_within(add_intervals(a, c), add_intervals(b, c))


@require(lambda a, b, factor: is_interval(a) and is_interval(b) and is_within(a, b) and math.isfinite(factor))
@ensure_true
def prove_scaling_monotone(a: IntervalBounds, b: IntervalBounds, factor: float) -> bool:
    """Prove that a smaller interval has a smaller product with a constant."""
    _prove_float_product_order(a.lower, b.lower, factor)
    _prove_float_product_order(a.upper, b.upper, factor)
    _prove_float_product_order(a.lower, a.upper, factor)
    _prove_float_product_order(b.lower, b.upper, factor)
    return is_within(scale_interval(a, factor), scale_interval(b, factor))


def _extract_statement(law: Callable[..., object]) -> str:
    """Return the docstring of `law` as a declarative sentence on one line."""
    statement = " ".join(str(law.__doc__).split()).removeprefix("Prove that ")
    return statement[0].upper() + statement[1:]


_LAWS: dict[str, Callable[..., object]] = {
    "span_means_its_ends": prove_interval_normalization,
    "interval_order": prove_interval_order,
    "interval_lattice": prove_interval_lattice,
    "interval_lattice_laws": prove_interval_lattice_laws,
    "gamma_mirrors_order": prove_order_embedding,
    "galois_round_trips": prove_galois_round_trips,
    "galois_adjunction": prove_galois_adjunction,
    "alpha_is_monotone": prove_alpha_monotone,
    "box_means_its_sides": prove_box_normalization,
    "box_lattice": prove_box_lattice,
    "box_gamma_mirrors_order": prove_box_order_embedding,
    "sum_is_sound": soundness.prove_sum_sound,
    "scaling_is_sound": soundness.prove_scaling_sound,
    "leaky_relu_is_sound": soundness.prove_leaky_relu_sound,
    "exact_transformers_are_sound": prove_exact_transformers_sound,
    "exact_transformers_are_best": prove_exact_transformers_optimal,
    "leaky_relu_splits_at_zero": prove_leaky_relu_split,
    "sum_is_best": prove_sum_optimal,
    "scaling_is_best": prove_scaling_optimal,
    "exact_transformers_are_monotone": prove_exact_transformers_monotone,
    "sum_is_monotone": prove_sum_monotone,
    "scaling_is_monotone": prove_scaling_monotone,
}

THEOREMS = [
    *(Theorem(name, _extract_statement(law), function=law) for name, law in _LAWS.items()),
    Theorem(
        "layers_are_sound",
        "A box propagated through any number of dense layers contains the output for every real input in it.",
        function=layers.propagate_layers,
    ),
]
