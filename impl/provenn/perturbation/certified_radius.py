"""The certified radius of each row, by bisection on all rows in lockstep."""

import math
from dataclasses import dataclass, field

import numpy as np

from provenn import limits
from provenn._core.arrays import FloatArray
from provenn.perturbation.backends.protocol import Status
from provenn.perturbation.neighborhoods import Neighborhoods

_RELATIVE_PRECISION = 1e-3  # for backends that report no boundary counterexample
_MIN_RADIUS_RATIO = 1e-12  # relative to the initial radius
_MAX_UNDECIDED_COUNT = 3
_GROWTH_FACTOR = 4.0


@dataclass
class Bracket:
    """A radius that is certified robust, and a radius that has a counterexample."""

    initial_radius: float
    robust_radius: float = 0.0
    fragile_radius: float = math.inf
    counterexample: FloatArray | None = None
    reason: str = ""  # why the bracket is wider than the target precision
    undecided_radii: list[float] = field(default_factory=list)
    is_piecewise_constant: bool = False
    is_testing_predecessor: bool = False

    def select_next_radius(self) -> float | None:
        """Return the next radius to decide, or None if the bisection has ended."""
        robust_radius, fragile_radius = self.robust_radius, self.fragile_radius
        predecessor = math.nextafter(fragile_radius, 0)
        if self.is_piecewise_constant:
            has_converged = robust_radius >= predecessor
        else:
            has_converged = (
                robust_radius >= (1 - _RELATIVE_PRECISION) * fragile_radius
                or fragile_radius < _MIN_RADIUS_RATIO * self.initial_radius
            )
        if has_converged or robust_radius >= limits.MAX_EPSILON:
            self.reason = ""
            return None
        if len(self.undecided_radii) >= _MAX_UNDECIDED_COUNT:
            return None
        inner_radii = sorted(r for r in self.undecided_radii if robust_radius < r < fragile_radius)
        if fragile_radius == math.inf:
            max_radius = max([robust_radius, *inner_radii])
            radius = max(
                _GROWTH_FACTOR * max_radius, max_radius**2 / self.initial_radius, self.initial_radius
            )
            return min(radius, limits.MAX_EPSILON)
        # Alternate iterations test whether the best boundary counterexample is already the nearest one.
        self.is_testing_predecessor = (
            self.is_piecewise_constant and not self.is_testing_predecessor and not inner_radii
        )
        if self.is_testing_predecessor:
            return predecessor
        endpoints = [robust_radius, *inner_radii, fragile_radius]
        low, high = max(endpoints[:2], endpoints[-2:], key=lambda interval: interval[1] - interval[0])
        midpoint = math.sqrt(low) * math.sqrt(high) if 0 < _GROWTH_FACTOR * low < high else (low + high) / 2
        return min(midpoint, predecessor)


def compute_brackets(rows: Neighborhoods, initial_radius: float) -> list[Bracket]:
    brackets = [Bracket(initial_radius) for _ in range(len(rows))]
    radii = dict.fromkeys(range(len(rows)), initial_radius)
    while radii:
        counterexamples, decisions = {}, rows[list(radii)].decide_boxes(np.array(list(radii.values())))
        for (row, radius), decision in zip(radii.items(), decisions, strict=True):
            bracket, boundary_point = brackets[row], decision.boundary_counterexample
            if decision.status is Status.ROBUST:
                bracket.robust_radius = radius
            elif decision.status is Status.UNKNOWN:
                bracket.undecided_radii.append(radius)
                bracket.reason = decision.reason
            else:
                bracket.fragile_radius, bracket.counterexample = radius, decision.counterexample
                bracket.is_piecewise_constant |= boundary_point is not None
                counterexamples[row] = decision.counterexample if boundary_point is None else boundary_point
        if counterexamples:
            fragile_rows, inputs = list(counterexamples), np.array(list(counterexamples.values()))
            _tighten_brackets(rows[fragile_rows], inputs, [brackets[row] for row in fragile_rows])
        next_radii = {row: brackets[row].select_next_radius() for row in radii}
        radii = {row: radius for row, radius in next_radii.items() if radius is not None}
    return brackets


def _tighten_brackets(rows: Neighborhoods, inputs: FloatArray, brackets: list[Bracket]) -> None:
    """Lower each `fragile_radius` to the smallest radius whose box contains that row of `inputs`."""
    # Nonnegative floats have the order of their bit patterns.
    high = np.array([bracket.fragile_radius for bracket in brackets]).view(np.int64)
    low = np.zeros_like(high)
    while (high - low > 1).any():
        midpoint = high - (high - low) // 2
        is_inside = rows.is_in_box(inputs, midpoint.view(np.float64))
        low, high = np.where(is_inside, low, midpoint), np.where(is_inside, midpoint, high)
    radii = high.view(np.float64)
    for row in np.flatnonzero(rows.is_counterexample(inputs, radii)).tolist():
        brackets[row].fragile_radius, brackets[row].counterexample = float(radii[row]), inputs[row]
