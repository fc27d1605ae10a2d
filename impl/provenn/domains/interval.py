"""Intervals of real numbers: input validation and operators around the proved lattice and transformers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from provenn.domains.scalars import Real, convert_to_fraction, is_finite, round_to_float, validate_exact_float
from provenn.kernels.intervals import lattice, transformers
from provenn_spec.intervals import IntervalBounds, has_member


def _create_half_line(endpoint: Real, name: str, is_open: bool, sign: int) -> IntervalBounds:
    """Return the interval from `sign * endpoint`, rounded down, to infinity."""
    nearest = sign * round_to_float(endpoint, name)
    if not is_finite(endpoint, name):
        return lattice.create_interval(nearest, math.inf, True, True)
    return transformers.round_lower_endpoint(sign * convert_to_fraction(endpoint), nearest, bool(is_open))


@dataclass(frozen=True, init=False, repr=False)
class Interval:
    """An interval of real numbers, with open, closed or infinite endpoints.

    `<=` is the partial order (inclusion), `|` the join, `&` the meet and `in` the concretization (gamma).
    `+`, `-` and `*` with a constant are sound abstract transformers. An endpoint that float64 cannot
    represent, such as `Fraction(1, 3)`, is rounded outward.

    Parameters
    ----------
    lower, upper : float or Fraction
        The endpoints. If no real number lies between them, the interval is empty.
    lower_open, upper_open : bool, default False
        Whether the endpoint is excluded. An infinite endpoint is always excluded.

    Attributes
    ----------
    bounds : IntervalBounds
        The named tuple `(lower, upper, lower_open, upper_open)`, in normal form.

    Raises
    ------
    InputError
        If an endpoint is NaN, masked or not a number.

    Examples
    --------
    >>> from provenn import Interval
    >>> Interval(-10, 9) & Interval(-20, 7)
    [-10, 7]
    >>> Interval(-1, 2, upper_open=True) * -2 + 1
    (-3, 3]
    >>> 0 in Interval(0, 1, lower_open=True)
    False
    """

    bounds: IntervalBounds

    def __init__(self, lower: Real, upper: Real, lower_open: bool = False, upper_open: bool = False) -> None:
        upper_half_line = transformers.negate_interval(_create_half_line(upper, "upper", upper_open, -1))
        lower_half_line = _create_half_line(lower, "lower", lower_open, 1)
        object.__setattr__(self, "bounds", lattice.meet_intervals(lower_half_line, upper_half_line))

    @classmethod
    def top(cls) -> Self:
        """Return the greatest element of the lattice.

        Returns
        -------
        Interval
            The interval of all real numbers.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval.top()
        (-inf, inf)
        """
        return cls(*lattice.create_top())

    @classmethod
    def bottom(cls) -> Self:
        """Return the least element of the lattice.

        Returns
        -------
        Interval
            The empty interval.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval.bottom()
        empty
        """
        return cls(*lattice.create_bottom())

    @classmethod
    def alpha(cls, elements: Iterable[Interval | Real]) -> Self:
        """Abstract the finite union of `elements`.

        Parameters
        ----------
        elements : iterable of Interval, float or Fraction
            The intervals and numbers in the union.

        Returns
        -------
        Interval
            The smallest interval that contains the union.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval.alpha([1, Interval(2, 5)])
        [1, 5]
        """
        return cls(*lattice.compute_hull([convert_to_interval(element).bounds for element in elements]))

    @property
    def lower(self) -> float:
        """The lower endpoint, which is `inf` for the empty interval."""
        return self.bounds.lower

    @property
    def upper(self) -> float:
        """The upper endpoint, which is `-inf` for the empty interval."""
        return self.bounds.upper

    @property
    def lower_open(self) -> bool:
        """Whether `lower` is excluded."""
        return self.bounds.lower_open

    @property
    def upper_open(self) -> bool:
        """Whether `upper` is excluded."""
        return self.bounds.upper_open

    @property
    def is_bottom(self) -> bool:
        """Whether the interval is empty."""
        return lattice.is_bottom(self.bounds)

    def __contains__(self, value: Real) -> bool:
        return is_finite(value, "value") and has_member(self.bounds, convert_to_fraction(value))

    def __le__(self, other: Interval) -> bool:
        return lattice.is_within(self.bounds, convert_to_interval(other).bounds)

    def join(self, other: Interval) -> Interval:
        """Compute the least upper bound with `other`, as `self | other` does.

        Parameters
        ----------
        other : Interval
            The second operand.

        Returns
        -------
        Interval
            The smallest interval that contains both operands.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval(0, 1).join(Interval(3, 4))
        [0, 4]
        """
        return Interval(*lattice.join_intervals(self.bounds, convert_to_interval(other).bounds))

    def meet(self, other: Interval) -> Interval:
        """Compute the greatest lower bound with `other`, as `self & other` does.

        Parameters
        ----------
        other : Interval
            The second operand.

        Returns
        -------
        Interval
            The intersection of the operands.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval(0, 3).meet(Interval(2, 4))
        [2, 3]
        """
        return Interval(*lattice.meet_intervals(self.bounds, convert_to_interval(other).bounds))

    def __neg__(self) -> Interval:
        return Interval(*transformers.negate_interval(self.bounds))

    def __add__(self, other: Interval | Real) -> Interval:
        return Interval(*transformers.add_intervals(self.bounds, convert_to_interval(other).bounds))

    def __sub__(self, other: Interval | Real) -> Interval:
        return self + -convert_to_interval(other)

    def __rsub__(self, other: Real) -> Interval:
        return -self + other

    def __mul__(self, factor: Real) -> Interval:
        return Interval(*transformers.scale_interval(self.bounds, validate_exact_float(factor, "factor")))

    __or__, __and__, __radd__, __rmul__ = join, meet, __add__, __mul__

    def maximum(self, other: Interval | Real) -> Interval:
        """Bound `max(x, y)` for x in this interval and y in `other`.

        Parameters
        ----------
        other : Interval, float or Fraction
            The second operand.

        Returns
        -------
        Interval
            The smallest interval that contains every result.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval(0, 5).maximum(Interval(2, 3))
        [2, 5]
        """
        return Interval(*transformers.compute_maximum(self.bounds, convert_to_interval(other).bounds))

    def relu(self) -> Interval:
        """Bound `max(x, 0)` for x in this interval.

        Returns
        -------
        Interval
            The smallest interval that contains every result.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval(-1, 2).relu()
        [0, 2]
        """
        return Interval(*transformers.apply_relu(self.bounds))

    def leaky_relu(self, negative_slope: float) -> Interval:
        """Bound `x if x >= 0 else negative_slope * x` for x in this interval.

        Parameters
        ----------
        negative_slope : float
            The finite slope for negative inputs.

        Returns
        -------
        Interval
            An interval that contains every result.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval(-1, 2).leaky_relu(0.5)
        [-0.5, 2]
        """
        negative_slope = validate_exact_float(negative_slope, "negative_slope")
        return Interval(*transformers.apply_leaky_relu(self.bounds, negative_slope))

    def clip(self, min_value: float, max_value: float) -> Interval:
        """Bound `min(max(x, min_value), max_value)` for x in this interval.

        Parameters
        ----------
        min_value, max_value : float
            The finite clipping limits.

        Returns
        -------
        Interval
            The smallest interval that contains every result.

        Examples
        --------
        >>> from provenn import Interval
        >>> Interval(-1, 9).clip(0, 6)
        [0, 6]
        """
        min_value = validate_exact_float(min_value, "min_value")
        max_value = validate_exact_float(max_value, "max_value")
        return Interval(*transformers.clip_interval(self.bounds, min_value, max_value))

    def __repr__(self) -> str:
        if self.is_bottom:
            return "empty"
        endpoints = ", ".join(repr(value + 0.0).removesuffix(".0") for value in (self.lower, self.upper))
        return ("(" if self.lower_open else "[") + endpoints + (")" if self.upper_open else "]")


def convert_to_interval(value: Interval | Real) -> Interval:
    """Return `value` if it is an interval, and otherwise the point interval `[value, value]`."""
    if isinstance(value, Interval):
        return value
    round_to_float(value, "value")  # the constructor's error would name `upper`
    return Interval(value, value)
