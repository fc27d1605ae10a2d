"""IEEE 754 binary64 operations as terms. On constants they are computed, so axioms can be tested.

Folding must commute with `convert_to_real`, because the solver may derive that an unknown equals a constant.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from provenn_proofs.checker.logic.terms import (
    BOOL,
    BUILDERS,
    FLOAT,
    REAL,
    Sort,
    Term,
    constant,
    create_term,
    iter_subterms,
    not_,
)

OVERFLOW = 2**1024 - 2**970  # the least magnitude that rounds to infinity
INFINITE = 2**1024  # stands for infinity among the reals
_NAN = constant(math.nan)
_NEGATED_NAN = create_term("constant", FLOAT, data=-math.nan)  # the solver's `fneg` negates NaN's encoding


def _define_operation(op: str, sort: Sort, compute: Callable[..., Any]) -> Callable[..., Term]:
    def build(*args: Term) -> Term:
        if all(arg.is_constant for arg in args):
            return constant(compute(*(arg.data for arg in args)))
        return create_term(op, sort, *args)

    BUILDERS[op] = build
    return build


def _suppress_float_errors(function: Callable[..., Any]) -> Callable[..., float]:
    def compute(*args: float) -> float:
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, args)))

    return compute


def round_to_nearest(value: Fraction) -> float:
    if abs(value) >= OVERFLOW:
        return math.inf if value > 0 else -math.inf
    return float(value)


def convert_to_real(value: float) -> Fraction:
    """Return the order-preserving real encoding of `value`. A real beyond `INFINITE` encodes NaN."""
    if math.isfinite(value):
        return Fraction(value)
    return Fraction(int(math.copysign(1.0, value)) * (2 * INFINITE if math.isnan(value) else INFINITE))


def neg(a: Term) -> Term:
    if not a.is_constant:
        return create_term("fneg", FLOAT, a)
    return _NEGATED_NAN if a is _NAN else constant(-a.data)


le = _define_operation("fle", BOOL, operator.le)
lt = _define_operation("flt", BOOL, operator.lt)
eq = _define_operation("feq", BOOL, operator.eq)
is_nan = _define_operation("isnan", BOOL, math.isnan)
is_finite = _define_operation("isfinite", BOOL, math.isfinite)
magnitude = _define_operation("fabs", FLOAT, abs)
add = _define_operation("fadd", FLOAT, operator.add)
mul = _define_operation("fmul", FLOAT, operator.mul)
div = _define_operation("fdiv", FLOAT, _suppress_float_errors(operator.truediv))
sqrt = _define_operation("fsqrt", FLOAT, _suppress_float_errors(np.sqrt))
power = _define_operation("fpow", FLOAT, _suppress_float_errors(operator.pow))
next_up = _define_operation("fnext", FLOAT, lambda value: math.nextafter(value, math.inf))
rounded = _define_operation("fround", FLOAT, round_to_nearest)
exact = _define_operation("exact", REAL, convert_to_real)
BUILDERS["fneg"] = neg

ROUNDING = frozenset({"fadd", "fmul", "fdiv", "fsqrt", "fpow", "fnext", "fround"})
ZERO, ONE, INFINITY = constant(0.0), constant(1.0), constant(math.inf)


def has_rounding(*terms: Term) -> bool:
    return any(term.op in ROUNDING for term in iter_subterms(*terms))


def is_number(a: Term) -> Term:
    return not_(is_nan(a))


def is_infinite(a: Term) -> Term:
    return eq(magnitude(a), INFINITY)
