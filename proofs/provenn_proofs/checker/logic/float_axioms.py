"""All that proofs assume about floating point. Rounding is an unknown monotone function.

Each axiom takes operands and returns a formula. It is only ever instantiated on terms that are floats.
"""

import sys
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.floats import INFINITY, ONE, ZERO, is_finite, is_infinite, is_nan, is_number
from provenn_proofs.checker.logic.terms import Term, and_, implies, not_, or_


def _iff(a: Term, b: Term) -> Term:
    return t.eq(a, b)


def _has_no_larger_magnitude(a: Term, b: Term) -> Term:
    return f.le(f.magnitude(a), f.magnitude(b))


def _follows_sign_rule(a: Term, b: Term, result: Term) -> Term:
    alike = _iff(f.le(ZERO, a), f.le(ZERO, b))
    return implies(is_number(result), t.ite(alike, f.le(ZERO, result), f.le(result, ZERO)))


def _is_rounded_result(a: Term, b: Term, result: Term, operation: Callable[[Term, Term], Term]) -> Term:
    nearest = f.rounded(operation(f.exact(a), f.exact(b)))
    return implies(and_(is_finite(a), is_finite(b)), f.eq(result, nearest))


def build_addition_axiom(a: Term, b: Term) -> Term:
    """A sum is the rounded exact sum, keeps its sign, and treats NaN and infinity as IEEE 754 says."""
    result, opposite = f.add(a, b), f.neg(b)
    moves = [
        and_(
            implies(f.le(ZERO, y), f.le(x, result)),
            implies(f.le(y, ZERO), f.le(result, x)),
            implies(is_infinite(x), f.eq(result, x)),
        )
        for x, y in ((a, b), (b, a))
    ]
    signs = (_iff(f.lt(opposite, a), f.lt(ZERO, result)), _iff(f.lt(a, opposite), f.lt(result, ZERO)))
    return and_(
        _iff(is_nan(result), or_(is_nan(a), is_nan(b), and_(is_infinite(a), f.eq(a, opposite)))),
        implies(is_number(result), and_(*moves, *signs)),
        _is_rounded_result(a, b, result, t.add),
    )


def build_multiplication_axiom(a: Term, b: Term) -> Term:
    """A product has the usual sign and special values. A factor within 1 shrinks it, and no other does."""
    result = f.mul(a, b)
    orders = ((a, b), (b, a))
    invalid = [or_(is_nan(x), and_(is_infinite(x), f.eq(y, ZERO))) for x, y in orders]
    sizes = [
        and_(
            implies(_has_no_larger_magnitude(y, ONE), _has_no_larger_magnitude(result, x)),
            implies(_has_no_larger_magnitude(ONE, y), _has_no_larger_magnitude(x, result)),
            implies(f.eq(x, ZERO), f.eq(result, ZERO)),
            implies(is_infinite(x), is_infinite(result)),
        )
        for x, y in orders
    ]
    return and_(
        _iff(is_nan(result), or_(*invalid)),
        _follows_sign_rule(a, b, result),
        implies(is_number(result), and_(*sizes)),
    )


def build_multiplication_monotonicity_axiom(a: Term, b: Term, c: Term, d: Term) -> Term:
    """Factors of no larger magnitude give a product of no larger magnitude."""
    first, second = f.mul(a, b), f.mul(c, d)
    smaller = or_(
        and_(_has_no_larger_magnitude(a, c), _has_no_larger_magnitude(b, d)),
        and_(_has_no_larger_magnitude(a, d), _has_no_larger_magnitude(b, c)),
    )
    return implies(
        and_(smaller, is_number(first), is_number(second)), _has_no_larger_magnitude(first, second)
    )


def build_multiplication_rounding_axiom(a: Term, b: Term) -> Term:
    """A product of finite floats is the rounded exact product."""
    return _is_rounded_result(a, b, f.mul(a, b), t.mul)


def build_division_axiom(a: Term, b: Term) -> Term:
    """A quotient by a nonzero float has the usual sign and special values, and is on the right side of 1."""
    result = f.div(a, b)
    sizes = and_(
        implies(_has_no_larger_magnitude(a, b), _has_no_larger_magnitude(result, ONE)),
        implies(_has_no_larger_magnitude(b, a), _has_no_larger_magnitude(ONE, result)),
        implies(_has_no_larger_magnitude(ONE, b), _has_no_larger_magnitude(result, a)),
        implies(_has_no_larger_magnitude(b, ONE), _has_no_larger_magnitude(a, result)),
        implies(or_(f.eq(a, ZERO), is_infinite(b)), f.eq(result, ZERO)),
        implies(is_infinite(a), is_infinite(result)),
    )
    invalid = or_(is_nan(a), is_nan(b), and_(is_infinite(a), is_infinite(b)))
    rules = and_(
        _iff(is_nan(result), invalid), _follows_sign_rule(a, b, result), implies(is_number(result), sizes)
    )
    return implies(not_(f.eq(b, ZERO)), rules)


def build_division_monotonicity_axiom(a: Term, b: Term, c: Term, d: Term) -> Term:
    """A dividend no larger and a divisor no smaller give a quotient of no larger magnitude."""
    first, second = f.div(a, b), f.div(c, d)
    smaller = and_(_has_no_larger_magnitude(a, c), _has_no_larger_magnitude(d, b), not_(f.eq(d, ZERO)))
    return implies(
        and_(smaller, is_number(first), is_number(second)), _has_no_larger_magnitude(first, second)
    )


def build_division_rounding_axiom(a: Term, b: Term) -> Term:
    """A quotient of finite floats is the rounded exact quotient."""
    return implies(not_(f.eq(b, ZERO)), _is_rounded_result(a, b, f.div(a, b), t.quotient))


def build_square_root_axiom(a: Term) -> Term:
    """A root lies between its operand and 1, and is zero or infinite only if its operand is."""
    result = f.sqrt(a)
    lies = t.ite(
        f.le(a, ONE), and_(f.le(a, result), f.le(result, ONE)), and_(f.le(ONE, result), f.le(result, a))
    )
    ends = and_(_iff(f.eq(a, ZERO), f.eq(result, ZERO)), _iff(is_finite(a), is_finite(result)))
    return t.ite(f.le(ZERO, a), and_(lies, ends), is_nan(result))


def build_square_root_monotonicity_axiom(a: Term, b: Term) -> Term:
    """A larger operand has no smaller root."""
    return implies(and_(f.le(ZERO, a), f.le(a, b)), f.le(f.sqrt(a), f.sqrt(b)))


def build_power_axiom(base: Term, exponent: Term) -> Term:
    """A positive power of a base >= 0 is >= 0, is 0 at 0, and is at most 1 up to 1."""
    result = f.power(base, exponent)
    small = and_(implies(f.eq(base, ZERO), f.eq(result, ZERO)), implies(f.le(base, ONE), f.le(result, ONE)))
    return implies(and_(f.le(ZERO, base), f.lt(ZERO, exponent)), and_(f.le(ZERO, result), small))


def build_power_monotonicity_axiom(a: Term, p: Term, b: Term, q: Term) -> Term:
    """A positive power does not fall as its base rises from 0. IEEE 754 leaves this to the C library."""
    rises = and_(f.le(ZERO, a), f.le(a, b), f.lt(ZERO, p), f.eq(p, q))
    return implies(rises, f.le(f.power(a, p), f.power(b, q)))


def build_successor_axiom(a: Term) -> Term:
    """The next float up is larger, but infinity and NaN stay."""
    result = f.next_up(a)
    return t.ite(is_nan(a), is_nan(result), t.ite(f.eq(a, INFINITY), f.eq(result, a), f.lt(a, result)))


def build_successor_minimality_axiom(a: Term, other: Term) -> Term:
    """No float lies between a float and its successor."""
    return implies(f.lt(a, other), f.le(f.next_up(a), other))


def build_rounding_axiom(x: Term) -> Term:
    """Rounding gives no NaN, keeps the sign, and is finite up to the largest float."""
    result, zero = f.rounded(x), t.zero_like(x)
    return and_(
        is_number(result),
        implies(t.le(zero, x), f.le(ZERO, result)),
        implies(t.le(x, zero), f.le(result, ZERO)),
        _iff(t.lt(t.magnitude(x), t.constant(Fraction(f.OVERFLOW))), is_finite(result)),
    )


def build_rounding_monotonicity_axiom(x: Term, y: Term) -> Term:
    """Rounding keeps order, and commutes with negation."""
    first, second = f.rounded(x), f.rounded(y)
    return and_(
        implies(t.le(x, y), f.le(first, second)),
        implies(t.le(x, t.neg(y)), f.le(first, f.neg(second))),
        implies(t.le(t.neg(y), x), f.le(f.neg(second), first)),
    )


def build_rounding_bound_axiom(x: Term, other: Term) -> Term:
    """Rounding never crosses a float."""
    result, value = f.rounded(x), f.exact(other)
    sides = and_(implies(t.le(x, value), f.le(result, other)), implies(t.le(value, x), f.le(other, result)))
    return implies(is_finite(other), sides)


def build_rounding_error_axiom(x: Term) -> Term:
    """A finite result is within half a unit in the last place."""
    result = f.rounded(x)
    relative = t.mul(t.magnitude(x), t.constant(Fraction(sys.float_info.epsilon) / 2))
    allowed = t.add(relative, t.constant(Fraction(1, 2**1075)))
    return implies(is_finite(result), t.le(t.magnitude(t.sub(f.exact(result), x)), allowed))


def build_exact_integer_axiom(x: Term) -> Term:
    """Integers up to 2**53 are floats."""
    whole = x.args[0] if x.op == "to_real" else t.floor(x)
    is_small = and_(t.eq(t.to_real(whole), x), t.between(-(2**53), whole, 2**53))
    return implies(is_small, t.eq(f.exact(f.rounded(x)), x))


class Axiom(NamedTuple):
    op: str
    partner: str  # its other operand: "" (nothing), "pair" (a second use of op) or "float" (any float)
    formula: Callable[..., Term]
    # If this is false for the operands, the axiom is used only after a first attempt has failed.
    is_cheap: Callable[..., bool] = lambda *operands: True


def _is_never_cheap(*operands: Term) -> bool:
    return False


AXIOMS = (
    Axiom("fadd", "", build_addition_axiom),
    Axiom("fmul", "", build_multiplication_axiom),
    Axiom("fmul", "pair", build_multiplication_monotonicity_axiom),
    Axiom("fmul", "", build_multiplication_rounding_axiom, lambda a, b: a.is_constant or b.is_constant),
    Axiom("fdiv", "", build_division_axiom),
    Axiom("fdiv", "pair", build_division_monotonicity_axiom),
    Axiom("fdiv", "", build_division_rounding_axiom, lambda a, b: b.is_constant),
    Axiom("fsqrt", "", build_square_root_axiom),
    Axiom("fsqrt", "pair", build_square_root_monotonicity_axiom),
    Axiom("fpow", "", build_power_axiom),
    Axiom("fpow", "pair", build_power_monotonicity_axiom),
    Axiom("fnext", "", build_successor_axiom),
    Axiom("fnext", "float", build_successor_minimality_axiom, _is_never_cheap),
    Axiom("fround", "", build_rounding_axiom),
    Axiom("fround", "pair", build_rounding_monotonicity_axiom),
    Axiom("fround", "float", build_rounding_bound_axiom, _is_never_cheap),
    Axiom("fround", "", build_rounding_error_axiom, _is_never_cheap),
    Axiom("fround", "", build_exact_integer_axiom, lambda x: x.op == "to_real"),
)
