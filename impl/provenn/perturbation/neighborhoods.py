"""The L-infinity boxes around a set of rows, and their decisions with replayed counterexamples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from provenn._core.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from provenn.perturbation.backends.protocol import (
    Backend,
    Decision,
    OutputRange,
    Regressor,
    Status,
    has_prediction_changed,
)

_REPLAY_FAILED = Decision(Status.UNKNOWN, reason="a counterexample did not replay")


@dataclass(frozen=True)
class Neighborhoods:
    """At radius r, a feature ranges from `point - r * scale` to `point + r * scale`, within `domain`."""

    backend: Backend
    points: FloatArray
    predictions: AnyArray
    scale: FloatArray
    domain: tuple[FloatArray, FloatArray]
    timeout: float

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | list[int] | IndexArray | BoolArray) -> Self:
        return replace(self, points=self.points[rows], predictions=self.predictions[rows])

    def compute_corners(self, radius: FloatArray | float) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper corners of the boxes. `radius` is one number, or one per row."""
        half_widths, (low, high) = np.reshape(radius, (-1, 1)) * self.scale, self.domain
        return np.maximum(self.points - half_widths, low), np.minimum(self.points + half_widths, high)

    def is_in_box(self, inputs: FloatArray, radius: FloatArray | float) -> BoolArray:
        """Return whether each of `inputs` is in the box of its row."""
        lower, upper = self.compute_corners(radius)
        is_inside = ((lower <= inputs) & (inputs <= upper)) | (np.isnan(inputs) & np.isnan(self.points))
        return np.asarray(is_inside.all(axis=1))

    def decide_boxes(self, radius: FloatArray | float) -> list[Decision]:
        """Return the decisions at `radius`. A counterexample is accepted only if it replays on the model."""
        decisions = self.backend.decide_boxes(self.points, *self.compute_corners(radius), self.timeout)
        rows = [row for row, decision in enumerate(decisions) if decision.status is Status.FRAGILE]
        if not rows:
            return decisions
        fragile, radii = self[rows], np.broadcast_to(radius, len(self))[rows]
        candidates = np.array([decisions[row].counterexample for row in rows], dtype=np.float64)
        candidates = candidates.reshape(len(rows), -1)
        # `point + epsilon` may round up. Prefer a counterexample that is one ulp inside such a bound.
        exceeds_radius = np.abs(candidates - fragile.points) > radii[:, None] * self.scale
        inputs = np.where(exceeds_radius, np.nextafter(candidates, fragile.points), candidates)
        is_confirmed = fragile.is_counterexample(inputs, radii)
        if (is_retried := ~is_confirmed & exceeds_radius.any(axis=1)).any():
            inputs[is_retried] = candidates[is_retried]
            is_confirmed[is_retried] = fragile[is_retried].is_counterexample(
                candidates[is_retried], radii[is_retried]
            )
        for row, witness, is_valid in zip(rows, inputs, is_confirmed, strict=True):
            decisions[row] = replace(decisions[row], counterexample=witness) if is_valid else _REPLAY_FAILED
        return decisions

    def is_counterexample(self, inputs: FloatArray, radius: FloatArray) -> BoolArray:
        is_changed = has_prediction_changed(self.backend, self.predictions, self.backend.predict(inputs))
        return self.is_in_box(inputs, radius) & is_changed

    def compute_output_ranges(self, radius: float) -> list[OutputRange]:
        assert isinstance(self.backend, Regressor)
        return self.backend.compute_output_ranges(self.points, *self.compute_corners(radius), self.timeout)
