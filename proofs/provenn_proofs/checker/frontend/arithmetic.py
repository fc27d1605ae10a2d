"""Operators on numbers, as Python, NumPy and Numba define them."""

import ast
from collections.abc import Callable
from fractions import Fraction

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context
from provenn_proofs.checker.frontend.values import NONE, Scalar, Value, describe_type, list_cases, wrap_term
from provenn_proofs.checker.ir import expressions as ir
from provenn_proofs.checker.ir.statements import ObligationKind
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, ONE, REAL, ZERO, Term

type Operator = type[ast.operator] | type[ast.cmpop]

MAX_EXACT_INTEGER = 2**53
_LOGICAL: dict[type, Callable[[Term, Term], Term]] = {
    ast.BitAnd: t.and_,
    ast.BitOr: t.or_,
    ast.BitXor: lambda left, right: t.not_(t.eq(left, right)),
}
_EXACT: dict[type, Callable[[Term, Term], Term]] = {
    **{ast.Add: t.add, ast.Sub: t.sub, ast.Mult: t.mul},
    **{ast.Eq: t.eq, ast.Lt: t.lt, ast.LtE: t.le},
}
_ROUNDED: dict[type, Callable[[Term, Term], Term]] = {
    **{
        ast.Add: f.add,
        ast.Sub: lambda left, right: f.add(left, f.neg(right)),
        ast.Mult: f.mul,
        ast.Div: f.div,
    },
    **{ast.Eq: f.eq, ast.Lt: f.lt, ast.LtE: f.le},
}


def expect_scalar(context: Context, value: Value) -> Scalar:
    if value == NONE:
        context.raise_exception(TypeError, "the operand is not None")
    if not isinstance(value, Scalar):
        raise Unsupported(f"a {describe_type(value)} where a number is needed")
    return value


def get_number(value: Scalar) -> Term:
    """Return the value, with a bool as 0 or 1."""
    return t.ite(value.term, ONE, ZERO) if value.sort is BOOL else value.term


def convert_to_index(context: Context, value: Value) -> Term:
    """Return `operator.index(value)`."""

    def convert_option(option: Value) -> Value:
        scalar = expect_scalar(context, option)
        if scalar.sort in (FLOAT, REAL) or (scalar.sort is BOOL and scalar.type.is_numpy):
            context.raise_exception(TypeError, f"the index or count is an int, not a {describe_type(scalar)}")
        return wrap_term(get_number(scalar))

    return get_term(context.dispatch(value, convert_option))


def get_term(value: Value) -> Term:
    """Return the term of a scalar, or of a union of scalars of one sort."""
    *cases, (_, last) = list_cases(value)
    assert isinstance(last, Scalar)
    result = last.term
    for condition, option in reversed(cases):
        result = t.ite(condition, get_term(option), result)
    return result


def is_nonzero(term: Term) -> Term:
    if term.sort is BOOL:
        return term
    return t.not_(f.eq(term, f.ZERO) if term.sort is FLOAT else t.eq(term, t.zero_like(term)))


def is_representable(term: Term, bits: int) -> Term:
    lower, upper = ir.get_integer_limits(bits)
    return t.between(lower, term, upper)


def require_fit(context: Context, term: Term, bits: int = 64) -> None:
    context.require(is_representable(term, bits), f"the integer fits in {bits} bits", ObligationKind.OVERFLOW)


def create_result(context: Context, term: Term, is_numpy: bool = False) -> Scalar:
    """Return the result of an operation. A machine integer must not have wrapped."""
    if term.sort is INT and (is_numpy or context.mode.is_compiled):
        require_fit(context, term)
        return Scalar(term, ty.ScalarType(INT, is_numpy, 64 * context.mode.is_domain_checked))
    return Scalar(term, ty.ScalarType(term.sort, is_numpy))


def _to_real(term: Term) -> Term:
    return t.to_real(term) if term.sort is INT else term


def _round_to_float(context: Context, real: Term) -> Term:
    limit = t.constant(Fraction(f.OVERFLOW))
    is_small = t.and_(t.lt(t.neg(limit), real), t.lt(real, limit))
    context.check(is_small, OverflowError, "the number is not too large for a float")
    return f.rounded(real)


def convert_to_float(context: Context, value: Value) -> Term:
    def convert_option(option: Value) -> Value:
        scalar = expect_scalar(context, option)
        if scalar.sort is BOOL:
            return wrap_term(t.ite(scalar.term, f.ONE, f.ZERO))
        if scalar.type.bits:
            return wrap_term(f.rounded(t.to_real(scalar.term)))
        return wrap_term(
            scalar.term if scalar.sort is FLOAT else _round_to_float(context, _to_real(scalar.term))
        )

    return get_term(context.dispatch(value, convert_option))


def convert_to_exact(context: Context, value: Scalar) -> Term:
    if value.sort is not FLOAT:
        return _to_real(get_number(value))
    context.check(f.is_number(value.term), ValueError, "the float is not NaN")
    context.check(f.is_finite(value.term), OverflowError, "the float is finite")
    if context.mode.checking is Checking.TOTAL and context.mode.is_speculative:
        # It may be NaN, on whose value constant folding and the solver's encodings disagree.
        return t.ite(f.is_number(value.term), f.exact(value.term), t.to_real(ZERO))
    return f.exact(value.term)


def _check_divisor(context: Context, divisor: Term, is_machine: bool) -> None:
    """NumPy and Numba give a value where Python raises."""
    if is_machine:
        context.require(is_nonzero(divisor), "the divisor is not zero")
    else:
        context.check(is_nonzero(divisor), ZeroDivisionError, "the divisor is not zero")


def apply_unary(context: Context, operator: type, value: Scalar) -> Scalar:
    """`operator` is `ast.USub`, `ast.UAdd`, `ast.Invert` or `abs`."""
    is_numpy, number = value.type.is_numpy, get_number(value)
    if value.sort is BOOL and (is_numpy or context.mode.is_compiled):
        raise Unsupported("a unary operator on a bool, which differs between Python, NumPy and Numba")
    if operator is ast.Invert:
        if number.sort is not INT:
            context.raise_exception(TypeError, "the operand of `~` is an int")
        return create_result(context, t.sub(t.constant(-1), number), is_numpy)
    if operator is ast.UAdd:
        return create_result(context, number, is_numpy)
    operations = (f.neg, f.magnitude) if number.sort is FLOAT else (t.neg, t.magnitude)
    return create_result(context, operations[operator is not ast.USub](number), is_numpy)


def apply_binary(context: Context, operator: type, left: Scalar, right: Scalar) -> Scalar:
    is_numpy = left.type.is_numpy or right.type.is_numpy
    is_machine = is_numpy or context.mode.is_compiled
    if left.sort is BOOL is right.sort and operator in _LOGICAL:
        return create_result(context, _LOGICAL[operator](left.term, right.term), is_numpy)
    if is_numpy and (left.sort is BOOL is right.sort or REAL in (left.sort, right.sort)):
        raise Unsupported(
            "arithmetic on two bools, or on a Fraction, together with a NumPy scalar; use int()"
        )
    if FLOAT in (left.sort, right.sort):
        return create_result(
            context, _apply_float_operator(context, operator, left, right, is_machine), is_numpy
        )
    first, second = get_number(left), get_number(right)
    for operand in (left, right) if is_numpy else ():
        if operand.sort is INT and not operand.type.bits:
            require_fit(context, operand.term)
    if operator is ast.Div:
        _check_divisor(context, second, is_machine)
        if is_machine:
            return create_result(
                context, f.div(f.rounded(t.to_real(first)), f.rounded(t.to_real(second))), is_numpy
            )
        ratio = t.quotient(_to_real(first), _to_real(second))
        return wrap_term(_round_to_float(context, ratio) if first.sort is INT is second.sort else ratio)
    if first.sort is INT is second.sort:
        return create_result(
            context, _apply_integer_operator(context, operator, first, second, is_machine), is_numpy
        )
    if (
        operator is ast.Pow
        and second.is_constant
        and second.sort is INT
        and 0 <= second.data <= ir.MAX_EXPANDED_EXPONENT
    ):
        product = t.to_real(ONE)
        for _ in range(second.data):
            product = t.mul(product, first)
        return wrap_term(product)
    if operator not in _EXACT:
        raise Unsupported(f"the operator {operator.__name__} on fractions")
    return wrap_term(_EXACT[operator](_to_real(first), _to_real(second)))


def _apply_float_operator(
    context: Context, operator: type, left: Scalar, right: Scalar, is_machine: bool
) -> Term:
    if operator in (*_LOGICAL, ast.LShift, ast.RShift):
        context.raise_exception(TypeError, "the operands of a bitwise operator are ints")
    first, second = convert_to_float(context, left), convert_to_float(context, right)
    # An np.float64 calls pow. Other NumPy scalars call np.power, which may multiply or take a root instead.
    numpy_sorts = {operand.sort for operand in (left, right) if operand.type.is_numpy}
    if operator is ast.Pow and numpy_sorts == {INT}:
        raise Unsupported("`**` on a NumPy integer and a Python float, which may not call pow; use math.pow")
    if operator is ast.Pow and not context.mode.is_compiled:
        return compute_float_power(context, first, second)
    if operator is ast.Pow and second is t.constant(2.0) and right.sort is INT and context.mode.is_compiled:
        return f.mul(first, first)  # Numba squares by multiplying
    if operator is ast.Pow:
        raise Unsupported("`**` on machine floats, which may multiply instead of calling pow; use math.pow")
    if operator not in _ROUNDED:
        raise Unsupported(f"the operator {operator.__name__} on floats")
    if operator is ast.Div:
        _check_divisor(context, second, is_machine)
    return _ROUNDED[operator](first, second)


def require_power_domain(context: Context, base: Term, exponent: Term) -> None:
    is_valid = t.and_(t.not_(f.lt(base, f.ZERO)), f.lt(f.ZERO, exponent))
    context.require(is_valid, "the power has base >= 0 and exponent > 0")


def compute_float_power(context: Context, base: Term, exponent: Term) -> Term:
    if exponent.is_constant and exponent.data > 0 and exponent.data % 2 == 0:
        base = f.magnitude(base)
    require_power_domain(context, base, exponent)
    result = f.power(base, exponent)
    overflows = t.and_(f.is_finite(base), f.is_finite(exponent), f.is_infinite(result))
    context.require(t.not_(overflows), "the power does not overflow")
    return result


def _apply_integer_operator(
    context: Context, operator: type, left: Term, right: Term, is_machine: bool
) -> Term:
    if operator in _EXACT:
        return _EXACT[operator](left, right)
    if operator in (ast.FloorDiv, ast.Mod):
        _check_divisor(context, right, is_machine)
        operation = t.mod if operator is ast.Mod else t.div
        mirrored_result = operation(t.neg(left), t.neg(right))
        return ir.choose(
            t.lt(ZERO, right),
            operation(left, right),
            t.neg(mirrored_result) if operator is ast.Mod else mirrored_result,
        )
    if operator is ast.Pow:
        context.require(t.le(ZERO, right), "the exponent is not negative")
        if context.mode.is_compiled:  # Numba converts a large exponent to a float, which loses its parity
            is_exact = t.implies(t.eq(left, t.neg(ONE)), t.le(right, t.constant(MAX_EXACT_INTEGER)))
            context.require(is_exact, "the exponent of -1 is exact as a float")
        return ir.power(left, context.split(right))
    if operator in (ast.LShift, ast.RShift):
        if is_machine:
            context.require(t.between(0, right, 63), "the shift count is from 0 to 63")
        else:
            context.check(t.le(ZERO, right), ValueError, "the shift count is not negative")
        scale = ir.power(t.constant(2), context.split(right))
        return t.mul(left, scale) if operator is ast.LShift else t.div(left, scale)
    value, mask = (left, right) if right.is_constant and right.data >= 0 else (right, left)
    if operator in _LOGICAL and mask.is_constant and mask.data >= 0:
        bitwise_and = _apply_mask(value, mask.data)
        weight = -2 if operator is ast.BitXor else -1
        return (
            bitwise_and
            if operator is ast.BitAnd
            else t.combine_linear(INT, ((left, 1), (right, 1), (bitwise_and, weight)))
        )
    raise Unsupported(f"the operator {operator.__name__} on these integers")


def _apply_mask(value: Term, mask: int) -> Term:
    """Return `value & mask`, as a sum over the runs of ones in `mask`."""
    edges = mask ^ (mask << 1)
    moduli = [1 << bit for bit in range(edges.bit_length()) if edges >> bit & 1]
    parts = [(modulus, 1 if index % 2 else -1) for index, modulus in enumerate(moduli) if modulus > 1]
    return t.combine_linear(INT, ((t.mod(value, t.constant(modulus)), sign) for modulus, sign in parts))


def compare_numbers(context: Context, operator: type, left: Scalar, right: Scalar) -> Scalar:
    """`operator` is ==, < or <=. Python compares an int with a float exactly; NumPy and Numba convert it."""
    is_numpy = left.type.is_numpy or right.type.is_numpy
    first, second = get_number(left), get_number(right)
    if is_numpy and REAL in (left.sort, right.sort):
        raise Unsupported("a comparison of a Fraction with a NumPy scalar")
    for flag, number in ((left, right), (right, left)):
        if flag.sort is BOOL and flag.type.is_numpy and number.sort is INT and not number.type.bits:
            require_fit(context, number.term)  # np.bool_ converts an int to 64 bits
    if left.sort is BOOL is right.sort and operator is ast.Eq:
        result = t.eq(left.term, right.term)
    elif FLOAT not in (first.sort, second.sort):
        operands = (first, second) if first.sort is second.sort else map(_to_real, (first, second))
        result = _EXACT[operator](*operands)
    else:
        other = right if first.sort is FLOAT else left
        is_small = other.sort is BOOL or (
            other.term.is_constant and other.sort is INT and abs(other.term.data) <= MAX_EXACT_INTEGER
        )
        if other.sort is FLOAT or is_small or is_numpy or context.mode.is_compiled:
            result = _ROUNDED[operator](convert_to_float(context, left), convert_to_float(context, right))
        else:
            exact = _EXACT[operator](
                *(f.exact(term) if term.sort is FLOAT else _to_real(term) for term in (first, second))
            )
            if_infinite = (
                FALSE
                if operator is ast.Eq
                else f.lt(first, f.ZERO)
                if first.sort is FLOAT
                else f.lt(f.ZERO, second)
            )
            result = t.ite(f.is_finite(first if first.sort is FLOAT else second), exact, if_infinite)
    return create_result(context, result, is_numpy)


def round_to_integer(context: Context, value: Scalar, direction: int) -> Scalar:
    """Round down (`direction` -1), up (1) or toward zero (0)."""
    # `math.floor` and `math.ceil` convert a machine integer to a float first.
    if value.sort is INT and direction and (value.type.is_numpy or context.mode.is_compiled):
        value = wrap_term(convert_to_float(context, value))
    if value.sort in (BOOL, INT):
        return create_result(context, get_number(value))
    real = convert_to_exact(context, value)
    down, up = t.floor(real), t.neg(t.floor(t.neg(real)))
    return create_result(
        context,
        t.ite(t.le(t.zero_like(real), real), down, up) if direction == 0 else (down, up)[direction > 0],
    )
