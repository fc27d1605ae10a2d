"""A property, represented by the cases in which it is violated (disjunctive normal form)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import FloatArray

Number = Fraction | float


class Atom(NamedTuple):
    """The comparison `terms + constant <= 0`, or `< 0` if `is_strict`.

    Variable indices cover the inputs first, then the outputs.
    """

    terms: tuple[tuple[int, Fraction], ...]
    constant: Fraction
    is_strict: bool = False

    def is_input_bound(self, input_count: int) -> bool:
        """Return whether the atom compares one of the first `input_count` variables with a constant."""
        return len(self.terms) == 1 and self.terms[0][0] < input_count

    def is_satisfied(self, lower: Sequence[Number], upper: Sequence[Number]) -> bool:
        """Return whether the atom is true, in exact arithmetic, on the finite box from `lower` to `upper`."""
        max_value = self.constant + sum(
            coefficient * Fraction(upper[variable] if coefficient > 0 else lower[variable])
            for variable, coefficient in self.terms
        )
        return max_value < 0 if self.is_strict else max_value <= 0


Case = tuple[Atom, ...]


@dataclass(frozen=True, eq=False)
class Region:
    """An input box with exact bounds, and the conjunctions of atoms that are violations in it.

    The box is closed. An open bound is also a strict atom in each case that has it.
    """

    lower: Sequence[Number]
    upper: Sequence[Number]
    cases: list[Case]

    def round_outward(self) -> tuple[FloatArray, FloatArray]:
        """Return `lower` and `upper` as float64 arrays, rounded outward."""
        return np.array([_round_down(bound) for bound in self.lower]), -np.array(
            [_round_down(-bound) for bound in self.upper]
        )


@dataclass(frozen=True)
class Property:
    input_count: int
    output_count: int
    regions: list[Region]


def _round_down(number: Number) -> float:
    nearest = float(number)
    return math.nextafter(nearest, -math.inf) if nearest > number else nearest
