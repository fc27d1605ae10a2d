"""CrossHair on a contracted function, with a bound on its input size so that it can exhaust all paths."""

import inspect
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import icontract

SIZES = (*range(1, 9), 10, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)
MIN_TIMEOUT_FRACTION = 1 / 30  # of the timeout: shorter runs do not predict the growth rate
MAX_STRIDE = 4  # indices in SIZES


class Run(NamedTuple):
    size: int
    seconds: float


def _is_within_size(size: int, arguments: Mapping[str, Any]) -> bool:
    """Return whether `size` bounds the sequence lengths, or the integers if there is no sequence."""
    lengths = [len(value) for value in arguments.values() if isinstance(value, list | tuple)]
    return all(length <= size for length in lengths or arguments.values())


def confirm_contract(function: Callable[..., object], size: int, timeout: float) -> Run | None:
    """Analyze all postconditions of `function` together. CrossHair's command analyzes each separately."""
    # Importing CrossHair turns icontract's checks off for the whole process.
    from crosshair.core import ConditionCheckable
    from crosshair.core_and_libs import MessageType, analyze_function
    from crosshair.options import AnalysisKind, AnalysisOptionSet

    options = AnalysisOptionSet(
        analysis_kind=[AnalysisKind.icontract], per_condition_timeout=timeout, per_path_timeout=timeout
    )
    checks = [check for check in analyze_function(function, options) if isinstance(check, ConditionCheckable)]
    conditions, postconditions = checks[0].conditions, [check.conditions.post[0] for check in checks]
    names = list(inspect.signature(function).parameters)
    size_bound = replace(
        postconditions[0],
        evaluate=lambda bindings: _is_within_size(size, {name: bindings[name] for name in names}),
    )
    conjunction = replace(
        postconditions[0], evaluate=lambda bindings: all(post.evaluate(bindings) for post in postconditions)
    )
    check = replace(
        checks[0], conditions=replace(conditions, pre=[size_bound, *conditions.pre], post=[conjunction])
    )
    # icontract creates a set on first use. If it were created under CrossHair, each call would be slower.
    icontract.require(lambda: True)(lambda: None)()
    start_time = time.process_time()
    states = [message.state for message in check.analyze()]
    elapsed_seconds = time.process_time() - start_time
    return (
        Run(size, elapsed_seconds)
        if states == [MessageType.CONFIRMED] and elapsed_seconds <= timeout
        else None
    )


def _predict_log_time(previous: Run, last: Run, size: int) -> float:
    """Predict the log of the time at `size`, as the mean of polynomial and exponential extrapolation."""
    polynomial = math.log(size / last.size) / math.log(last.size / previous.size)
    exponential = (size - last.size) / (last.size - previous.size)
    return math.log(last.seconds) + math.log(last.seconds / previous.seconds) * (polynomial + exponential) / 2


def _choose_next_size(runs: list[Run], failed_size: int, timeout: float) -> int | None:
    """Return the next size below `failed_size` that `runs` predict to finish in `timeout`, or None."""
    candidate_sizes = [size for size in SIZES if (runs[-1].size if runs else 0) < size < failed_size]
    if len(runs) < 2 or runs[-1].seconds < timeout * MIN_TIMEOUT_FRACTION:
        return next(iter(candidate_sizes), None)
    feasible_sizes = [
        size
        for size in candidate_sizes[:MAX_STRIDE]
        if _predict_log_time(runs[-2], runs[-1], size) <= math.log(timeout)
    ]
    return max(feasible_sizes, default=None)


def find_largest_confirmed_size(function: Callable[..., object], timeout: float) -> Run | None:
    """Return the run at the largest size confirmed within `timeout` CPU seconds (a tenth for size 1)."""
    runs, failed_size = list[Run](), SIZES[-1] + 1
    while (size := _choose_next_size(runs, failed_size, timeout)) is not None:
        if (run := confirm_contract(function, size, timeout if runs else timeout / 10)) is None:
            failed_size = size
        else:
            runs.append(run)
    return runs[-1] if runs else None
