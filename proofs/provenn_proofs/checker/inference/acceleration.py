"""Extrapolation of a long loop, so that a run reaches its later phases and its exit.

An extrapolated state may be unreachable. That can only cost a proof, since states only suggest candidates.
"""

import ast
from bisect import bisect_left
from collections.abc import Sequence

from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.traces import State, Trace

PERIOD = 60  # iterations; a multiple of the common periods of `i % m`
MAX_PERIODS = 2**48


def _list_differences(node: ast.AST) -> list[str]:
    """Return `left - right` for each comparison in `node` that is not periodic and calls nothing."""
    return [
        syntax.substitute("a - b", {"a": ast.unparse(test.left), "b": ast.unparse(test.comparators[0])})
        for test in syntax.iter_comparisons(node)
        if not any(isinstance(part, ast.Mod | ast.BitAnd | ast.Call) for part in ast.walk(test))
    ]


def extrapolate_state(trace: Trace, snapshots: Sequence[State], max_periods: int) -> tuple[State, int]:
    """Return the changed integers and the period count, shortly before a comparison changes its outcome.

    `snapshots` holds three states that are one period apart. Unless they are collinear, no period is skipped.
    """
    first, second, last = snapshots
    steps = {
        name: last[name] - second[name]
        for name in last
        if type(last[name]) is type(second.get(name)) is type(first.get(name)) is int
    }
    if any(
        second[name] - first[name] != steps[name]
        if name in steps
        else repr(last[name]) != repr(second.get(name))
        for name in last
    ):
        return {}, 0
    differences = list(map(trace.compile_expression, _list_differences(trace.loop.node)))

    def advance(period_count: int) -> State:
        return {name: last[name] + period_count * step for name, step in steps.items() if step}

    def compute_signs(period_count: int) -> list[int]:
        values = [difference(last | advance(period_count)) for difference in differences]
        return [(value > 0) - (value < 0) for value in values if type(value) is int]

    signs = compute_signs(-2)
    boundary = bisect_left(
        range(max_periods + 1), True, key=lambda period_count: compute_signs(period_count) != signs
    )
    period_count = max(boundary - 1, 0) if boundary <= MAX_PERIODS else 0
    return advance(period_count), period_count
