"""The lattices of intervals and of boxes.

Their laws quantify over all real numbers or relate several calls, so they are stated in the theorem
registry instead of in contracts.
"""

import math

from provenn_spec import invariant
from provenn_spec.intervals import IntervalBounds, is_interval


def create_top() -> IntervalBounds:
    return IntervalBounds(-math.inf, math.inf, True, True)


def create_bottom() -> IntervalBounds:
    return IntervalBounds(math.inf, -math.inf, True, True)


def is_bottom(a: IntervalBounds) -> bool:
    return a.lower > a.upper


def create_interval(lower: float, upper: float, lower_open: bool, upper_open: bool) -> IntervalBounds:
    """Return the normal form of the interval from `lower` to `upper`, which must not be NaN."""
    lower_open = lower_open or math.isinf(lower)
    upper_open = upper_open or math.isinf(upper)
    if lower > upper or (lower == upper and (lower_open or upper_open)):
        return create_bottom()
    return IntervalBounds(lower, upper, lower_open, upper_open)


def is_lower_within(a: IntervalBounds, b: IntervalBounds) -> bool:
    return b.lower < a.lower or (b.lower == a.lower and (a.lower_open or not b.lower_open))


def is_upper_within(a: IntervalBounds, b: IntervalBounds) -> bool:
    return a.upper < b.upper or (a.upper == b.upper and (a.upper_open or not b.upper_open))


def is_within(a: IntervalBounds, b: IntervalBounds) -> bool:
    """Return whether `a` is a subset of `b`, which is the partial order of the lattice."""
    return is_lower_within(a, b) and is_upper_within(a, b)


def join_intervals(a: IntervalBounds, b: IntervalBounds) -> IntervalBounds:
    lower_source = b if is_lower_within(a, b) else a
    upper_source = b if is_upper_within(a, b) else a
    return IntervalBounds(
        lower_source.lower, upper_source.upper, lower_source.lower_open, upper_source.upper_open
    )


def meet_intervals(a: IntervalBounds, b: IntervalBounds) -> IntervalBounds:
    lower_source = a if is_lower_within(a, b) else b
    upper_source = a if is_upper_within(a, b) else b
    return create_interval(
        lower_source.lower, upper_source.upper, lower_source.lower_open, upper_source.upper_open
    )


def compute_hull(intervals: list[IntervalBounds]) -> IntervalBounds:
    """Compute the smallest interval that contains all `intervals` (the abstraction function, alpha)."""
    hull = create_bottom()
    for i in range(len(intervals)):
        invariant(lambda: is_interval(hull) and all(is_within(intervals[j], hull) for j in range(i)))
        # Each endpoint of `hull` is an endpoint of one of `intervals`.
        invariant(lambda: is_bottom(hull) or any(is_lower_within(hull, intervals[j]) for j in range(i)))
        invariant(lambda: is_bottom(hull) or any(is_upper_within(hull, intervals[j]) for j in range(i)))
        hull = join_intervals(hull, intervals[i])
    return hull


def normalize_box(intervals: list[IntervalBounds]) -> list[IntervalBounds]:
    """Return the normal form of the Cartesian product of `intervals`."""
    is_empty = any(is_bottom(intervals[i]) for i in range(len(intervals)))
    return [create_bottom() if is_empty else intervals[i] for i in range(len(intervals))]


def is_box_within(a: list[IntervalBounds], b: list[IntervalBounds]) -> bool:
    return all(is_within(a[i], b[i]) for i in range(len(a)))


def join_boxes(a: list[IntervalBounds], b: list[IntervalBounds]) -> list[IntervalBounds]:
    return [join_intervals(a[i], b[i]) for i in range(len(a))]


def meet_boxes(a: list[IntervalBounds], b: list[IntervalBounds]) -> list[IntervalBounds]:
    return normalize_box([meet_intervals(a[i], b[i]) for i in range(len(a))])
