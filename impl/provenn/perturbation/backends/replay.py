"""Runs searches under a timeout, and replays their candidate counterexamples on the original model."""

from collections.abc import Generator, Iterable
from itertools import islice
from time import monotonic

import numpy as np

from provenn._core.arrays import FloatArray
from provenn._core.deadline import Deadline
from provenn.perturbation.backends.protocol import (
    TIMED_OUT,
    Backend,
    Decision,
    Status,
    has_prediction_changed,
)

# Yields None every few milliseconds, or a candidate. It is resumed only if the candidate is spurious.
type CandidateSearch = Generator[FloatArray | None, None, Decision]

_MAX_ACTIVE_SEARCHES = 128  # `predict` costs about the same for one row as for this many


def run_searches(
    backend: Backend, points: FloatArray, searches: Iterable[CandidateSearch], timeout: float
) -> list[Decision]:
    """Run one of `searches` for each of `points`, for at most `timeout` seconds each."""
    decisions = [TIMED_OUT] * len(points)
    pending, remaining_seconds = enumerate(searches), [timeout] * len(points)
    active: dict[int, CandidateSearch] = {}
    while active := active | dict(islice(pending, _MAX_ACTIVE_SEARCHES - len(active))):
        candidates = {}
        for row, search in list(active.items()):
            outcome, remaining_seconds[row] = _resume_search(search, remaining_seconds[row])
            if isinstance(outcome, Decision):
                decisions[row] = outcome
                active.pop(row).close()
            else:
                candidates[row] = outcome
        if candidates:
            start_time = monotonic()
            inputs = np.vstack([points[list(candidates)], *candidates.values()])
            is_changed = has_prediction_changed(backend, *np.split(backend.predict(inputs), 2))
            seconds_per_replay = (monotonic() - start_time) / len(candidates)
            for row, is_counterexample in zip(candidates, is_changed, strict=True):
                remaining_seconds[row] -= seconds_per_replay
                if is_counterexample:
                    decisions[row] = Decision(Status.FRAGILE, candidates[row])
                if is_counterexample or remaining_seconds[row] <= 0:
                    active.pop(row).close()
    return decisions


def _resume_search(search: CandidateSearch, timeout: float) -> tuple[Decision | FloatArray, float]:
    """Return the next candidate or the decision of `search`, and the seconds that remain of `timeout`.

    The first step is not timed, because it may compile the kernels.
    """
    try:
        candidate = next(search)
        deadline = Deadline(timeout)
        while candidate is None:
            if deadline.has_expired():
                return TIMED_OUT, 0.0
            candidate = next(search)
    except StopIteration as stop:
        return stop.value, 0.0
    return candidate, deadline.remaining_seconds
