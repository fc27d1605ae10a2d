"""The result of `certify`: the status of each query, and lazily computed evidence."""

import math
import random
from collections.abc import Hashable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from provenn import debug
from provenn._core.arrays import BoolArray, FloatArray, IntArray, ObjectArray
from provenn._core.dataframes import DataFrameLike
from provenn._core.validation import validate_choice, validate_positive_int
from provenn.dirty.deadline import TaskDeadline
from provenn.dirty.evidence.counting import Sweep, WorldCounter
from provenn.dirty.evidence.descriptions import describe_method, describe_row_faults, describe_uncertainty
from provenn.dirty.model.problem import Budget
from provenn.dirty.model.worlds import World, build_world, find_world_top_labels
from provenn.dirty.scheduler import decide_queries, find_screened_scenarios
from provenn.dirty.storage.migration import migrate_version_1, register_placeholders
from provenn.dirty.storage.state import (
    FORMAT_VERSION,
    CertificateState,
    StoredData,
    deserialize_state,
    serialize_state,
)
from provenn.dirty.table.frames import convert_frame
from provenn.errors import InputError

if TYPE_CHECKING:
    from provenn.dirty.evidence.cleaning import SampledWorlds

DEFAULT_WORLD_COUNT = 16

register_placeholders()


class Certificate:
    """The result of `certify`. Methods identify a query by its position, from 0, as `iloc` does.

    A certificate can be pickled, and later releases load it with the same answers.

    Attributes
    ----------
    k : int
        The number of neighbors.
    warnings : list of str
        The warnings about the table, and notes on its unparsable cells.
    features : list
        The names of the feature columns.
    label : column name
        The name of the label column.
    labels : list
        The classes, in sorted order.
    scale : pandas.Series
        The divisor of each feature.
    method : str
        The algorithm that the table requires.
    uncertainty_sources : list of str
        The sources of uncertainty, each with its row count.

    Examples
    --------
    >>> import pandas as pd
    >>> from provenn import certify
    >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
    >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
    >>> result
    <Certificate: 1 of 2 predictions certain, 1 uncertain, 0 unknown>
    """

    def __init__(self, state: CertificateState, k: int, warnings: list[str]) -> None:
        self._state, self.k, self.warnings = state, k, warnings
        self._world_counter: WorldCounter | None = None

    @property
    def features(self) -> list[Hashable]:
        """The names of the feature columns."""
        return [feature.name for feature in self._state.table.features]

    @property
    def label(self) -> Hashable:
        """The name of the label column."""
        return self._state.table.label.name

    @cached_property
    def labels(self) -> list[Hashable]:
        """The classes, in sorted order."""
        categories = self._state.table.label.categories
        assert categories is not None
        return list(categories.tolist())

    @property
    def scale(self) -> pd.Series:
        """The divisor of each feature."""
        return pd.Series(self._state.table.scale, pd.Index(self.features), name="scale")

    @property
    def method(self) -> str:
        """The algorithm that the table requires."""
        return describe_method(self._state.problem, self._state.budget)

    @property
    def uncertainty_sources(self) -> list[str]:
        """The sources of uncertainty, each with its row count."""
        return describe_uncertainty(self._state.problem, self._state.budget)

    def points(self) -> pd.DataFrame:
        """Return the numeric features of the queries, as they were parsed.

        Returns
        -------
        pandas.DataFrame
            Unscaled values on the queries' index. Dates are seconds since 1970.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.points()["x"].tolist()
        [0.0, 8.0]
        """
        state = self._state
        origins = [feature.time_axis.origin if feature.time_axis else 0 for feature in state.table.features]
        frame = pd.DataFrame(state.points + origins, state.query_index, pd.Index(self.features))
        return frame.loc[:, ~state.problem.cells.is_category]

    def __len__(self) -> int:
        return len(self._state.query_index)

    def __repr__(self) -> str:
        return f"<Certificate: {self.summary()}>"

    def summary(self) -> str:
        """Count the queries of each status.

        Returns
        -------
        str
            One line of text.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.summary()
        '1 of 2 predictions certain, 1 uncertain, 0 unknown'
        """
        results = self._state.results
        certain_count, uncertain_count = int(results.certain.sum()), int(results.uncertain.sum())
        unknown_count = len(self) - certain_count - uncertain_count
        return (
            f"{certain_count:,} of {len(self):,} predictions certain, {uncertain_count:,} uncertain, "
            f"{unknown_count:,} unknown"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the answer for each query.

        Returns
        -------
        pandas.DataFrame
            The columns `status`, `label`, `possible_labels` and `reason`, on the queries' index.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.to_frame()["possible_labels"].tolist()
        [['a', 'b'], ['b']]
        """
        results = self._state.results
        certain_mask = results.certain
        status = np.where(certain_mask, "certain", np.where(results.uncertain, "uncertain", "unknown"))
        rows, codes = np.nonzero((results.possible | results.undecided)[:, :-1])
        names = [self.labels[code] for code in codes.tolist()]
        stops = np.cumsum(np.bincount(rows, minlength=len(self))).tolist()
        possible_labels = [names[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
        certain_labels = [
            labels[0] if is_certain else None
            for labels, is_certain in zip(possible_labels, certain_mask, strict=True)
        ]
        columns = {
            "status": status,
            "label": pd.Series(certain_labels, dtype=object),
            "possible_labels": pd.Series(possible_labels, dtype=object),
            "reason": self._build_reasons(),
        }
        return pd.DataFrame(columns).set_axis(self._state.query_index)

    def _build_reasons(self) -> ObjectArray:
        results = self._state.results
        is_uncertain = results.uncertain
        reasons = np.full(len(self), "a missing cell in a dependency leaves it open", object)
        reasons[results.timed_out] = "the time limit ran out"
        reasons[results.certain] = "wins in every world"
        reasons[is_uncertain] = "the winner changes or the vote ties"
        reasons[is_uncertain & (results.possible[:, :-1].sum(axis=1) == 1)] = "every row can be removed"
        reasons[is_uncertain & results.undecided[:, :-1].any(axis=1)] += (
            "; some listed labels may not be possible"
        )
        for index in np.flatnonzero(~self._is_complete):
            cells = zip(self.features, self._state.points[index], strict=True)
            missing_names = (str(name) for name, value in cells if math.isnan(value))
            reasons[index] = f"the query has no value for {', '.join(missing_names)}"
        return reasons

    def encode(self, frame: DataFrameLike) -> FloatArray:
        """Return the feature matrix that a classifier needs to reproduce the distances.

        Parameters
        ----------
        frame : DataFrame
            A witness, a sample or queries.

        Returns
        -------
        numpy.ndarray
            Scaled features. Categories are one-hot, and dates are relative to a central training date.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.encode(train).tolist()
        [[0.0], [1.0], [9.0]]
        """
        table = self._state.table
        return table.encode_points(table.parse_points(convert_frame(frame, "the frame"), "the frame"))

    def witness(self, i: int) -> tuple[pd.DataFrame, ...]:
        """Return the possible worlds that show a query to be uncertain.

        Parameters
        ----------
        i : int
            The position of the query.

        Returns
        -------
        tuple of pandas.DataFrame
            Two worlds with different winners, or one world without a winner, on the training index.

        Raises
        ------
        InputError
            If the query is not uncertain.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> [world.index.tolist() for world in result.witness(0)]
        [[0, 2], [1, 2]]
        """
        return tuple(map(self._state.table.decode_world, self._build_witness(self._validate_position(i))))

    def _build_witness(self, index: int) -> list[World]:
        results, problem, query = self._state.results, self._state.problem, self._state.points[index]
        if not results.uncertain[index]:
            status = "certain" if results.certain[index] else "unknown"
            raise InputError(f"The query at position {index} is {status}, so it has no witness.")
        worlds_by_winner: dict[int, World] = {}
        scenarios = results.scenarios.get(index) or find_screened_scenarios(
            problem, query, self._state.budget
        )
        for scenario in scenarios:
            world = build_world(problem, query, scenario)
            if len(top_labels := find_world_top_labels(problem, query, world)) != 1:
                return [world]
            worlds_by_winner[top_labels[0]] = world
        debug.assert_theorem(len(worlds_by_winner) == 2, "an uncertain query has a witness")
        return list(worlds_by_winner.values())

    def check_witnesses(self) -> None:
        """Replay the witness of every uncertain query by brute force. PROVENN_DEBUG=1 does so in `certify`.

        Raises
        ------
        AssertionError
            If a witness does not show its query to be uncertain.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.check_witnesses()
        """
        for index in np.flatnonzero(self._state.results.uncertain).tolist():
            self._build_witness(index)

    def counts(self, i: int, timeout: float | None = 30.0) -> dict[Hashable, int]:
        """Count exactly the worlds that each label wins. Equal distances are ordered by row.

        Parameters
        ----------
        i : int
            The position of the query.
        timeout : float or None
            The limit in seconds.

        Returns
        -------
        dict
            The nonzero counts by label. The key None counts the worlds without a winner.

        Raises
        ------
        GaveUp
            If counting exceeds `timeout` or a size limit.
        InputError
            If the worlds cannot be counted, as with an interval.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.counts(0)
        {'a': 1, 'b': 1}
        """
        totals = self._create_sweep(i, TaskDeadline(timeout, "Counting")).count_worlds()
        codes = sorted(totals, key=lambda code: math.inf if code is None else code)
        return {None if code is None else self.labels[code]: totals[code] for code in codes}

    def shares(self, i: int, timeout: float | None = 30.0) -> dict[Hashable, float]:
        """Return the fraction of the worlds that each label wins.

        Parameters
        ----------
        i : int
            The position of the query.
        timeout : float or None
            The limit in seconds.

        Returns
        -------
        dict
            The result of `counts`, divided by its sum.

        Raises
        ------
        GaveUp
            If counting exceeds `timeout` or a size limit.
        InputError
            If the worlds cannot be counted, as with an interval.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.shares(0)
        {'a': 0.5, 'b': 0.5}
        """
        counts = self.counts(i, timeout)
        return {label: float(Fraction(count, sum(counts.values()))) for label, count in counts.items()}

    def sample(
        self, i: int, label: Hashable, seed: int | None = None, timeout: float | None = 30.0
    ) -> pd.DataFrame:
        """Sample uniformly from the worlds that `label` wins.

        Parameters
        ----------
        i : int
            The position of the query.
        label : class or None
            The winner. None selects the worlds without a winner.
        seed : int, optional
            The seed of the random generator.
        timeout : float or None
            The limit in seconds.

        Returns
        -------
        pandas.DataFrame
            The world, on the training index.

        Raises
        ------
        GaveUp
            If counting exceeds `timeout` or a size limit.
        InputError
            If the worlds cannot be counted, or `label` wins none.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.sample(0, "b", seed=0).index.tolist()
        [1, 2]
        """
        if label is not None and label not in self.labels:
            raise InputError(f"label must be None or one of {self.labels!r:.200}, not {label!r}.")
        code = None if label is None else self.labels.index(label)
        deadline, rng = TaskDeadline(timeout, "Sampling"), random.Random(None if seed is None else int(seed))
        if not (world_count := self._create_sweep(i, deadline).count_worlds()[code]):
            outcome = "has no winner" if label is None else f"predicts {label!r}"
            raise InputError(f"No world {outcome} for the query at position {i}.")
        world = self._create_sweep(i, deadline).sample_world(code, rng.randrange(world_count), rng)
        return self._state.table.decode_world(world)

    def _create_sweep(self, i: int, deadline: TaskDeadline) -> Sweep:
        if not self._is_complete[index := self._validate_position(i)]:
            raise InputError(
                f"The query at position {index} has a missing cell, so its worlds cannot be counted."
            )
        if self._world_counter is None:
            self._world_counter = WorldCounter(self._state.problem, self._state.budget, deadline)
        return Sweep(self._world_counter, self._state.points[index], deadline)

    def max_budget(self, kind: Literal["removed", "flips"] | None = None) -> pd.Series:
        """Find the largest budget under which each prediction is shown to be certain.

        Parameters
        ----------
        kind : {"removed", "flips"}, optional
            The budget to vary; the other is unchanged. By default "flips" if only flips were allowed.

        Returns
        -------
        pandas.Series
            NaN if the query is not certain at 0, and infinity if it is certain under every budget.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.max_budget("flips").tolist()
        [nan, 0.0]
        """
        problem, budget = self._state.problem, self._state.budget
        kind = kind or ("flips" if budget.flips and not budget.removed else "removed")
        validate_choice(kind, "kind", *Budget._fields)
        options = replace(self._state.options, find_all_labels=False)
        max_count = (
            int(problem.removable.sum())
            if kind == "removed"
            else min(problem.k, int(problem.flippable.sum()))
        )
        # Binary search: a query is certain at its lower bound, and not shown certain at its upper bound.
        lower_bound, upper_bound = np.full(len(self), -1), np.where(self._is_complete, max_count + 1, 0)
        while len(indices := np.flatnonzero(lower_bound + 1 < upper_bound)):
            probe = np.minimum(4 * lower_bound + 4, (lower_bound + upper_bound) // 2)[indices]
            budgets = np.tile(budget, (len(indices), 1))
            budgets[:, Budget._fields.index(kind)] = probe
            results = decide_queries(problem, self._state.points[indices], budgets, options)
            is_certain, is_exact = results.certain, (results.min_removal_count >= 0) & (kind == "removed")
            lower_bound[indices[is_certain]] = probe[is_certain]
            upper_bound[indices[~is_certain]] = probe[~is_certain]
            lower_bound[indices[is_exact]] = results.min_removal_count[is_exact] - 1
            upper_bound[indices[is_exact]] = results.min_removal_count[is_exact]
        max_budgets = np.where(
            lower_bound < 0, np.nan, np.where(lower_bound == max_count, np.inf, lower_bound)
        )
        return pd.Series(max_budgets, self._state.query_index, name=f"max_{kind}")

    def cleaning_order(self, worlds: int = DEFAULT_WORLD_COUNT, seed: int | None = 0) -> pd.DataFrame:
        """Rank the dirty rows that affect a query which is not certain, most useful first.

        Parameters
        ----------
        worlds : int
            The number of sampled worlds that the estimates average over.
        seed : int or None
            The seed of the random generator.

        Returns
        -------
        pandas.DataFrame
            On the training index. Rows of one `step` conflict and are cleaned together. `settles` estimates
            how many predictions a step makes certain after the earlier steps, `affects` counts the queries
            that depend on it, and `fault` describes the row.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.cleaning_order()["step"].to_dict()
        {0: 1, 1: 1}
        """
        from provenn.dirty.evidence.cleaning import SampledWorlds, rank_rows

        state = self._state
        sample = SampledWorlds(state.problem, state.budget, validate_positive_int(worlds, "worlds"), seed)
        queries = state.points[~state.results.certain & self._is_complete]
        rows, step, settles, affects = rank_rows(sample, list(map(sample.find_required_sets, queries)))
        faults = self._describe_faults(rows)
        columns = {"step": step + 1, "settles": settles, "affects": affects, "fault": faults}
        return pd.DataFrame(columns, state.table.frame.index[rows])

    def causes(self, i: int) -> pd.DataFrame:
        """Return the dirty rows that affect a query, nearest first.

        Parameters
        ----------
        i : int
            The position of the query.

        Returns
        -------
        pandas.DataFrame
            Training rows, with a last column `fault` that describes each.

        Examples
        --------
        >>> import pandas as pd
        >>> from provenn import certify
        >>> train = pd.DataFrame({"zip": [1, 1, 2], "x": [0.0, 1.0, 9.0], "y": ["a", "b", "b"]})
        >>> result = certify(train, pd.DataFrame({"x": [0.0, 8.0]}), "y", k=1, fds="zip -> y")
        >>> result.causes(0)["fault"].iloc[0]
        'conflicts with row 1 on zip -> y'
        """
        rows = np.arange(0)
        if self._is_complete[index := self._validate_position(i)]:
            rows = self._sampled_worlds.find_causes(self._state.points[index])
        frame = self._state.table.frame.iloc[rows].copy()
        frame.insert(frame.shape[1], "fault", self._describe_faults(rows), allow_duplicates=True)
        return frame

    def _describe_faults(self, rows: IntArray) -> list[str]:
        state = self._state
        return [describe_row_faults(state.table, state.problem, state.budget, row) for row in rows.tolist()]

    @cached_property
    def _sampled_worlds(self) -> SampledWorlds:
        from provenn.dirty.evidence.cleaning import SampledWorlds

        return SampledWorlds(self._state.problem, self._state.budget, DEFAULT_WORLD_COUNT, 0)

    @cached_property
    def _is_complete(self) -> BoolArray:
        return np.asarray(~np.isnan(self._state.points).any(axis=1))

    def _validate_position(self, i: int) -> int:
        if not isinstance(i, int | np.integer) or not -len(self) <= i < len(self):
            raise InputError(f"i must be the position of a query, from 0 to {len(self) - 1}, not {i!r}.")
        return int(i) % len(self)

    def __getstate__(self) -> StoredData:
        return {"format": FORMAT_VERSION, "k": self.k, "warnings": self.warnings} | serialize_state(
            self._state
        )

    def __setstate__(self, data: StoredData) -> None:
        if (version := data.get("format")) == 1:
            data = migrate_version_1(data)
        elif version != FORMAT_VERSION:
            raise InputError(
                f"This certificate has format version {version}, but this release reads versions up to "
                f"{FORMAT_VERSION}. Upgrade provenn to open it."
            )
        Certificate.__init__(self, deserialize_state(data), data["k"], data["warnings"])
