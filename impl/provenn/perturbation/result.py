"""The result of `robustness`."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from provenn._core.arrays import BoolArray, FloatArray
from provenn._core.plotting import save_figure, validate_plot_path
from provenn.domains import Box, Interval
from provenn.errors import InputError
from provenn.perturbation.backends.protocol import Decision, OutputRange, Regressor, Status
from provenn.perturbation.batches import BatchRunner
from provenn.perturbation.certified_radius import Bracket, compute_brackets
from provenn.perturbation.inputs import is_correct
from provenn.perturbation.neighborhoods import Neighborhoods
from provenn.perturbation.plot import plot_curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Robustness:
    """The status of each row, as returned by `provenn.robustness`. `len` gives the row count.

    Attributes
    ----------
    is_regression : bool
        Whether the model is a regressor.

    Examples
    --------
    >>> import provenn
    >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
    >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
    >>> result
    Robustness(1 robust, 1 fragile, 0 unknown)
    """

    _neighborhoods: Neighborhoods
    _radius: float
    _is_per_feature: bool
    _decisions: list[Decision]
    _index: pd.Index
    _features: pd.Index
    _runner: BatchRunner

    def __len__(self) -> int:
        return len(self._neighborhoods)

    def __repr__(self) -> str:
        counts = ", ".join(f"{self._has_status(status).sum():,} {status}" for status in Status)
        return f"Robustness({counts})"

    @property
    def is_regression(self) -> bool:
        """Whether the model is a regressor."""
        return isinstance(self._neighborhoods.backend, Regressor)

    def to_frame(self) -> pd.DataFrame:
        """Return the prediction and the status of each row.

        Returns
        -------
        pandas.DataFrame
            On the index of `X`: `prediction`, `status` (`robust`, `fragile` or `unknown`), and `reason`,
            which is empty unless the status is `unknown`.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.to_frame()["status"].tolist()
        ['robust', 'fragile']
        """
        columns = {
            "prediction": self._neighborhoods.predictions,
            "status": [decision.status.value for decision in self._decisions],
            "reason": [decision.reason for decision in self._decisions],
        }
        return pd.DataFrame(columns, index=self._index)

    def counterexample(self, row: int) -> FloatArray | None:
        """Return an input in the box of `row` on which the model's `predict` changes.

        Parameters
        ----------
        row : int
            The position of the row in `X`, from 0.

        Returns
        -------
        ndarray of shape (n_features,) or None
            The input, in the model's feature order. None if the row is not `fragile`.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> model.predict([[0.375], result.counterexample(1)]).tolist()
        [0, 1]
        """
        counterexample = self._decisions[row].counterexample
        return None if counterexample is None else counterexample.copy()

    def counterexamples(self) -> pd.DataFrame:
        """Return the counterexamples of all `fragile` rows.

        Returns
        -------
        pandas.DataFrame
            One row per `fragile` row, under its index label. The columns are those of `model.predict`.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.counterexamples().index.tolist()
        [1]
        """
        inputs = [decision.counterexample for decision in self._decisions]
        values = np.reshape([point for point in inputs if point is not None], (-1, len(self._features)))
        return pd.DataFrame(values, self._index[self._has_status(Status.FRAGILE)], self._features)

    def box(self, row: int) -> Box:
        """Return the set of inputs that the status of `row` covers.

        Parameters
        ----------
        row : int
            The position of the row in `X`, from 0.

        Returns
        -------
        Box
            One interval per feature. A missing value, which is not perturbed, is shown as `Interval.top()`.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.box(1) == provenn.Box([provenn.Interval(0.125, 0.625)])
        True
        """
        corners = self._neighborhoods[[row]].compute_corners(self._radius)
        (lower,), (upper,) = (corner.tolist() for corner in corners)
        endpoints = zip(lower, upper, strict=True)
        return Box(Interval(low, high) if low <= high else Interval.top() for low, high in endpoints)

    def largest_epsilon(self) -> pd.DataFrame:
        """Bracket the certified radius of each row by bisection.

        Returns
        -------
        pandas.DataFrame
            `robust_up_to` is a robust epsilon, and `fragile_from` a fragile one. They are adjacent floats
            for trees, and otherwise within 0.1%, unless `reason` gives a cause. If `epsilon` is per
            feature, both are multiples of it.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.largest_epsilon()["robust_up_to"].round(3).tolist()
        [0.375, 0.125]
        """
        rows = [(bracket.robust_radius, bracket.fragile_radius, bracket.reason) for bracket in self._brackets]
        return pd.DataFrame(rows, self._index, ["robust_up_to", "fragile_from", "reason"])

    def nearest_counterexample(self, row: int) -> FloatArray | None:
        """Return the counterexample of `row` at the radius `fragile_from` of `largest_epsilon`.

        Parameters
        ----------
        row : int
            The position of the row in `X`, from 0.

        Returns
        -------
        ndarray of shape (n_features,) or None
            None if no counterexample was found at any radius.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.nearest_counterexample(0).round(2).tolist()
        [0.5]
        """
        counterexample = self._brackets[row].counterexample
        return None if counterexample is None else counterexample.copy()

    def output_range(self) -> pd.DataFrame:
        """Bound the predictions of a regressor over the box of each row.

        Returns
        -------
        pandas.DataFrame
            `low` and `high` bound every prediction in the box. If `tight`, both are attained up to rounding.

        Raises
        ------
        InputError
            If the model is a classifier.

        Examples
        --------
        >>> import provenn
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> model = DecisionTreeRegressor().fit([[0.0], [1.0]], [10.0, 20.0])
        >>> result = provenn.robustness(model, [[0.375]], 0.25)
        >>> result.output_range().round(6).to_dict("records")
        [{'low': 10.0, 'high': 20.0, 'tight': True}]
        """
        if not self.is_regression:
            raise InputError("output_range is for regressors, but the model is a classifier.")
        return pd.DataFrame(self._output_ranges, self._index, list(OutputRange._fields))

    def certified_accuracy(self, y: ArrayLike | None = None, steps: int = 10) -> pd.DataFrame:
        """Compute the certified accuracy at evenly spaced radii from 0 to epsilon.

        Parameters
        ----------
        y : array-like of shape (n_rows,), optional
            The true labels. By default, every prediction counts as correct.
        steps : int, default 10
            The number of radii after 0.

        Returns
        -------
        pandas.DataFrame
            Indexed by radius. `certified` is the fraction of rows that are correct and robust, and `unknown`
            the fraction that are correct and undecided.

        Raises
        ------
        InputError
            If `steps` is below 1, there are no rows, or `y` is invalid or is passed for a regressor.

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.certified_accuracy([0, 0], steps=3)["certified"].tolist()
        [1.0, 1.0, 0.5, 0.5]
        """
        if steps < 1 or len(self) == 0:
            raise InputError(
                f"certified_accuracy needs at least one step and one row, not steps={steps} and "
                f"{len(self)} rows."
            )
        if y is not None and self.is_regression:
            raise InputError("The labels y are for classifiers, but the model is a regressor.")
        is_counted = np.full(len(self), True) if y is None else is_correct(self._neighborhoods.predictions, y)
        radii = np.linspace(0, self._radius, steps + 1)
        last_robust_step = np.where(self._has_status(Status.ROBUST), steps, 0)
        first_fragile_step = np.where(self._has_status(Status.FRAGILE), steps, steps + 1)
        for step in range(1, steps):
            rows = np.flatnonzero(is_counted & (last_robust_step < step) & (step < first_fragile_step))
            decide_boxes = partial(Neighborhoods.decide_boxes, radius=radii[step])
            decisions = self._runner.map_rows(decide_boxes, self._neighborhoods[rows])
            statuses = np.array([decision.status for decision in decisions], dtype=object)
            last_robust_step[rows[statuses == Status.ROBUST]] = step
            first_fragile_step[rows[statuses == Status.FRAGILE]] = step
        step_indices = np.arange(steps + 1)[:, None]
        is_robust, is_fragile = step_indices <= last_robust_step, step_indices >= first_fragile_step
        fractions = {
            "certified": (is_counted & is_robust).mean(axis=1),
            "unknown": (is_counted & ~is_robust & ~is_fragile).mean(axis=1),
        }
        index_name = "multiple of epsilon" if self._is_per_feature else "epsilon"
        return pd.DataFrame(fractions, pd.Index(radii, name=index_name))

    def plot(
        self, y: ArrayLike | None = None, path: str | os.PathLike[str] | None = None, steps: int = 10
    ) -> Figure:
        """Plot `certified_accuracy` against epsilon. This needs the `plots` extra.

        Parameters
        ----------
        y : array-like of shape (n_rows,), optional
            The true labels. By default, every prediction counts as correct.
        path : str or path-like, optional
            The output file. Its suffix selects the format.
        steps : int, default 10
            The number of radii after 0.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import provenn
        >>> model = provenn.KNeighborsClassifier(1).fit([[0.0], [1.0]], [0, 1])
        >>> result = provenn.robustness(model, [[0.125], [0.375]], 0.25)
        >>> result.plot([0, 0]).axes[0].get_ylabel()
        'certified accuracy'
        """
        validate_plot_path(path)
        y_label = "fraction of rows certified" if y is None else "certified accuracy"
        figure = plot_curve(self.certified_accuracy(y, steps), y_label)
        save_figure(figure, path)
        return figure

    def _has_status(self, status: Status) -> BoolArray:
        return np.array([decision.status is status for decision in self._decisions], dtype=np.bool_)

    @cached_property
    def _brackets(self) -> list[Bracket]:
        bisect_radii = partial(compute_brackets, initial_radius=self._radius or 1.0)
        return self._runner.map_rows(bisect_radii, self._neighborhoods)

    @cached_property
    def _output_ranges(self) -> list[OutputRange]:
        compute_ranges = partial(Neighborhoods.compute_output_ranges, radius=self._radius)
        return self._runner.map_rows(compute_ranges, self._neighborhoods)
