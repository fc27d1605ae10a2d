"""Interval analysis of integer terms, which decides many range checks without the solver."""

import math
from typing import Any

from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import FALSE, INT, TRUE, Term

type Interval = tuple[int | float, int | float]  # a float end is infinite
_UNBOUNDED: Interval = -math.inf, math.inf
_MAX_FINITE_END = 2**512  # larger ends would overflow when added to an infinite one


def compute_interval(term: Term) -> Interval:
    """Return bounds that hold for every value of the integer `term`, given its symbols' limits."""
    if term.op == "constant":
        return term.data, term.data
    if "interval" not in term.memo:
        term.memo["interval"] = _compute_interval(term)
    interval: Interval = term.memo["interval"]
    return interval


def _compute_interval(term: Term) -> Interval:
    if term.op == "apply" and term.data.limits:
        lower, upper = term.data.limits
        return lower, math.inf if upper is None else upper
    if term.op == "ite":
        first, second = compute_interval(term.args[1]), compute_interval(term.args[2])
        return min(first[0], second[0]), max(first[1], second[1])
    if term.op == "linear":
        parts, lower = t.linear_parts(term)
        upper = lower
        for atom, weight in parts:
            ends = compute_interval(atom)
            operands: tuple[Any, ...] = (*ends, weight, lower, upper)
            if any(_MAX_FINITE_END < abs(value) < math.inf for value in operands):
                return _UNBOUNDED
            lower, upper = lower + weight * ends[weight < 0], upper + weight * ends[weight > 0]
        return lower, upper
    if term.op in ("div", "mod") and term.args[1].is_constant and (divisor := term.args[1].data) > 0:
        if term.op == "mod":
            return 0, divisor - 1
        lower, upper = (
            end // divisor if isinstance(end, int) else end for end in compute_interval(term.args[0])
        )
        return lower, upper
    return _UNBOUNDED


def simplify_comparison(condition: Term) -> Term:
    """Return TRUE or FALSE if intervals decide the integer comparison `condition`, else `condition`."""
    if condition.op == "not":
        return t.not_(simplify_comparison(condition.args[0]))
    if condition.op in ("<=0", "=0") and condition.args[0].sort is INT:
        lower, upper = compute_interval(condition.args[0])
        if lower > 0 or (upper < 0 and condition.op == "=0"):
            return FALSE
        if upper <= 0 and (lower == 0 or condition.op == "<=0"):
            return TRUE
    return condition
