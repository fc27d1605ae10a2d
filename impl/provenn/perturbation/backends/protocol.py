"""The interface between `robustness` and each kind of model."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from provenn._core.arrays import AnyArray, BoolArray, FloatArray
from provenn.errors import InputError


class Status(StrEnum):
    ROBUST = "robust"  # no input in the box changes the prediction
    FRAGILE = "fragile"  # the decision has a counterexample
    UNKNOWN = "unknown"  # the decision has a reason


@dataclass(frozen=True)
class Decision:
    """The result for one box."""

    status: Status
    counterexample: FloatArray | None = None
    reason: str = ""
    # For a piecewise-constant model: a counterexample adjacent to a threshold.
    boundary_counterexample: FloatArray | None = None


ROBUST = Decision(Status.ROBUST)
TIMED_OUT = Decision(Status.UNKNOWN, reason="time limit")


class Backend(Protocol):
    """A decision procedure for one model. It is pickled to run in worker processes."""

    @property
    def feature_count(self) -> int: ...

    @property
    def feature_names(self) -> tuple[str, ...] | None: ...

    @property
    def has_nan_support(self) -> bool:
        """Whether a row may contain NaN. A missing value is not perturbed: both of its bounds are NaN."""

    def predict(self, points: FloatArray) -> AnyArray:
        """Return the original model's prediction for each of `points`. Counterexamples are replayed here."""

    def decide_boxes(
        self, points: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float
    ) -> list[Decision]:
        """Decide for each row whether every input in [`lower`, `upper`] has the prediction of its point.

        `timeout` is in seconds per row. A counterexample lies in its box.
        """


@runtime_checkable
class Regressor(Protocol):
    """The additional members of a backend whose predictions are real numbers."""

    @property
    def tolerance(self) -> float:
        """The largest difference between two predictions that does not count as a change."""

    def compute_output_ranges(
        self, points: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float
    ) -> list[OutputRange]: ...


class OutputRange(NamedTuple):
    """Bounds on every prediction in a box. The fields are the columns of `Robustness.output_range`."""

    low: float
    high: float
    tight: bool  # both bounds are attained, up to rounding


def has_prediction_changed(backend: Backend, original: AnyArray, perturbed: AnyArray) -> BoolArray:
    if isinstance(backend, Regressor):
        return np.asarray(np.abs(perturbed.astype(np.float64) - original) > backend.tolerance)
    return np.asarray(perturbed != original)


def create_unsupported_error(description: str) -> InputError:
    return InputError(f"robustness does not support {description}.")
