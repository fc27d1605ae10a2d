"""Run the theorems about intervals on sampled arguments, which finds a counterexample faster than Z3."""

import inspect
import math
import random
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import get_args, get_origin, get_type_hints

from provenn_proofs.checker.frontend.procedures import create_target
from provenn_proofs.checker.refutation.replay import Arguments, FailureKind, Replayer
from provenn_proofs.checker.source import unwrap
from provenn_proofs.mutants.interval_cases import FINITE_VALUES, list_bounds
from provenn_proofs.mutants.targets import Function
from provenn_spec.intervals import IntervalBounds, is_interval

SAMPLE_COUNT = 400
_ELEMENT_TYPES = (IntervalBounds, Fraction, float, int, bool)
_HINTS = (*_ELEMENT_TYPES, list[IntervalBounds], list[Fraction])


@cache
def _list_values(x: float, y: float) -> dict[object, list[object]]:
    """Return values of each of `_ELEMENT_TYPES`. They derive from two numbers, so that ties are frequent."""
    floats = list(filter(math.isfinite, (x, y, x + y, x * y)))
    exact_x, exact_y = Fraction(x), Fraction(y)
    return {
        IntervalBounds: [bounds for bounds in list_bounds((x, y)) if is_interval(bounds)],
        Fraction: [exact_x, exact_y, (exact_x + exact_y) / 2, exact_x - 1, exact_y + 1],
        float: list(floats),
        int: [0, 1],
        bool: [False, True],
    }


@cache
def _sample_arguments(theorem: Function) -> list[Arguments]:
    parameter_hints = get_type_hints(inspect.unwrap(theorem))
    del parameter_hints["return"]
    if not all(hint in _HINTS for hint in parameter_hints.values()):
        return []
    rng, samples = random.Random(0), list[Arguments]()
    for _ in range(SAMPLE_COUNT):
        values, length = _list_values(*rng.sample(FINITE_VALUES, 2)), rng.randrange(3)
        samples.append(
            {
                name: rng.choices(values[get_args(hint)[0]], k=length)
                if get_origin(hint)
                else rng.choice(values[hint])
                for name, hint in parameter_hints.items()
            }
        )
    return samples


def find_failing_call(theorems: Iterable[Function]) -> tuple[Function, str] | None:
    """Return one of `theorems` and a call of it that meets its precondition and fails, or None."""
    for theorem in filter(_sample_arguments, theorems):
        replayer = Replayer(create_target(*unwrap(theorem)))
        for arguments in _sample_arguments(theorem):
            failure = replayer.find_failure(arguments)
            if failure is not None and failure.kind is not FailureKind.NONTERMINATION:
                return theorem, replayer.format_call(arguments)
    return None
