"""Truth, equality, order and membership."""

import ast
from collections.abc import Callable
from functools import partial

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    arithmetic,
    comprehensions,
    folds,
    machine_types,
    sequences,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.arithmetic import get_term
from provenn_proofs.checker.frontend.context import Context
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.values import (
    NONE,
    ListReference,
    Scalar,
    Sequence,
    Value,
    describe_type,
    wrap_term,
)
from provenn_proofs.checker.ir.expressions import Type, is_identical
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, TRUE, ZERO, Term

_NEGATED: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_MIRRORED: dict[type, type] = {ast.Gt: ast.Lt, ast.GtE: ast.LtE}


def convert_to_bool(context: Context, value: Value) -> Term:
    def convert_option(option: Value) -> Value:
        if isinstance(option, Scalar):
            return wrap_term(arithmetic.is_nonzero(option.term))
        if sequences.get_kind(option) in (*ty.LIST_KINDS, Kind.RANGE):
            return wrap_term(t.lt(ZERO, sequences.get_length(context, option)))
        if option == NONE:
            machine_types.require_value(context, option)
            return wrap_term(FALSE)
        raise Unsupported(f"the truth of a {describe_type(option)}")

    return get_term(context.dispatch(value, convert_option))


def evaluate_conjunction(context: Context, first: Term, lower_second: Callable[[], Term]) -> Term:
    """Return `first and second`, where `second` is evaluated only if `first` holds."""
    return get_term(context.branch(first, lambda: wrap_term(lower_second()), lambda: wrap_term(FALSE)))


def compare_values(context: Context, operator: type, left: Value, right: Value) -> Value:
    if operator in _MIRRORED:
        return compare_values(context, _MIRRORED[operator], right, left)
    return context.dispatch(
        left, lambda first: context.dispatch(right, partial(_compare_options, context, operator, first))
    )


def evaluate_comparison(context: Context, operator: type, left: Value, right: Value) -> Term:
    return get_term(compare_values(context, operator, left, right))


def _compare_options(context: Context, operator: type, left: Value, right: Value) -> Value:
    if operator in _NEGATED:
        result = _compare_options(context, _NEGATED[operator], left, right)
        assert isinstance(result, Scalar)
        return Scalar(t.not_(result.term), result.type)
    if operator is ast.Is:
        return wrap_term(_is_same_object(context, left, right))
    if operator is ast.In:
        return wrap_term(_contains_value(context, right, left))
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        return arithmetic.compare_numbers(context, operator, left, right)
    kinds = [sequences.get_kind(value) for value in (left, right)]
    if set(kinds) <= ty.LIST_KINDS:
        first, second = sequences.read_sequence(context, left), sequences.read_sequence(context, right)
        is_same_class = t.eq(values.get_tuple_flag(first), values.get_tuple_flag(second))
        if operator is ast.Eq:
            return wrap_term(
                evaluate_conjunction(
                    context, is_same_class, partial(_has_equal_items, context, first, second)
                )
            )
        context.raise_unless(is_same_class, TypeError, "both operands are lists, or both are tuples")
        if context.mode.is_compiled and Kind.LIST in kinds:  # Numba skips a pair that has no order
            has_no_nan = t.and_(folds.has_no_nan(context, first), folds.has_no_nan(context, second))
            context.require(has_no_nan, "no compared list contains a NaN")
        return _compare_lexicographically(context, operator, first, second)
    is_numpy_operation = any(kinds) and any(
        isinstance(value, Scalar) and value.type.is_numpy for value in (left, right)
    )
    is_plain = all(
        kind in ty.LIST_KINDS or isinstance(value, Scalar) or value == NONE
        for kind, value in zip(kinds, (left, right), strict=True)
    )
    if is_plain and not is_numpy_operation:
        if operator is not ast.Eq:
            context.raise_exception(
                TypeError, f"{describe_type(left)} and {describe_type(right)} have an order"
            )
        machine_types.require_value(context, left, right)
        return wrap_term(t.constant(left == NONE == right))
    advice = "; compare list(...) of each" if {Kind.ARRAY, Kind.KERNEL_ARRAY} & set(kinds) else ""
    raise Unsupported(f"a comparison of a {describe_type(left)} with a {describe_type(right)}{advice}")


def _is_same_object(context: Context, left: Value, right: Value) -> Term:
    if isinstance(left, values.Generator) or isinstance(right, values.Generator):
        raise Unsupported("`is` on a generator")
    if NONE in (left, right):
        return t.constant(left == right)
    if isinstance(left, Scalar) and isinstance(right, Scalar) and BOOL in (left.sort, right.sort):
        return t.eq(left.term, right.term) if left.type == right.type else FALSE
    for operand in (left, right):
        if sequences.get_kind(operand) not in (Kind.LIST, Kind.LIST_OR_TUPLE):
            raise Unsupported("`is` on anything but None, bools and lists")
        if isinstance(operand, Sequence):
            context.unit.move_to_heap(operand.type.sites)
    assert isinstance(left, ListReference) and isinstance(right, ListReference)
    context.require(
        t.not_(t.and_(*map(values.get_tuple_flag, (left, right)))), "an operand of `is` is a list"
    )
    return t.eq(left.reference, right.reference)


def is_same_item(context: Context, left: Value, right: Value) -> Term:
    """Return equality as containers test it: a NaN equals itself there if it is the same object."""

    def compare_options(first: Value, second: Value) -> Value:
        is_equal = get_term(_compare_options(context, ast.Eq, first, second))
        is_float = (
            isinstance(first, Scalar) and isinstance(second, Scalar) and first.sort is FLOAT is second.sort
        )
        if not is_float or context.mode.is_compiled or context.mode.is_annotation:
            return wrap_term(is_equal)
        left_term, right_term = get_term(first), get_term(second)
        are_nan = t.and_(f.is_nan(left_term), f.is_nan(right_term))
        if are_nan is FALSE:
            return wrap_term(is_equal)
        context.unit.tests_nan_identity = True
        is_same_object = context.havoc("same_object", Type(BOOL))
        return wrap_term(
            t.or_(is_identical(left_term, right_term), is_equal, t.and_(are_nan, is_same_object))
        )

    return get_term(
        context.dispatch(left, lambda first: context.dispatch(right, partial(compare_options, first)))
    )


def _may_raise_on_equality(element: ty.Type) -> bool:
    """NumPy converts the other operand, an array has no truth, and a global may define `==`."""
    return any(
        (isinstance(part, ty.ScalarType) and part.is_numpy)
        or (isinstance(part, ty.SingletonType) and part != NONE.type)
        or getattr(part, "kind", None) in (Kind.ARRAY, Kind.KERNEL_ARRAY)
        for part in ty.walk_type(element)
    )


def _has_equal_prefix(context: Context, left: Sequence, right: Sequence, length: Term) -> Term:
    """`length` is that of the shorter sequence."""
    if left.items is not None and right.items is not None:
        result = TRUE
        for pair in zip(left.items, right.items, strict=False):
            result = evaluate_conjunction(context, result, partial(is_same_item, context, *pair))
        return result
    return comprehensions.quantify_range(
        context,
        ZERO,
        length,
        lambda index: is_same_item(context, left.get_item(index), right.get_item(index)),
    )


def _get_shorter_length(left: Sequence, right: Sequence) -> Term:
    return t.ite(t.le(left.length, right.length), left.length, right.length)


def _has_equal_items(context: Context, left: Sequence, right: Sequence) -> Term:
    if (left.unsorted or right.unsorted) and (result := folds.compare_sorted(context, left, right)):
        return result
    is_same_length = t.eq(left.length, right.length)
    if any(_may_raise_on_equality(side.type.element) for side in (left, right)):
        # Tuples, unlike lists, compare their items before their lengths.
        evaluate_conjunction(
            context,
            t.and_(values.get_tuple_flag(left), t.not_(is_same_length)),
            partial(_has_equal_prefix, context, left, right, _get_shorter_length(left, right)),
        )
    length = left.length if left.length.is_constant else right.length
    return evaluate_conjunction(
        context, is_same_length, partial(_has_equal_prefix, context, left, right, length)
    )


def _compare_lexicographically(context: Context, operator: type, left: Sequence, right: Sequence) -> Value:
    """The result is that of the first unequal pair, which is an `np.bool_` for NumPy scalars."""
    by_length = arithmetic.compare_numbers(context, operator, wrap_term(left.length), wrap_term(right.length))
    if left.items is not None and right.items is not None:
        pairs = list(zip(left.items, right.items, strict=False))

        def compare_from(position: int) -> Value:
            if position == len(pairs):
                return by_length
            return context.branch(
                is_same_item(context, *pairs[position]),
                partial(compare_from, position + 1),
                lambda: compare_values(context, operator, *pairs[position]),
            )

        return compare_from(0)
    length = _get_shorter_length(left, right)
    first = folds.find_first(
        context,
        length,
        lambda index: t.not_(is_same_item(context, left.get_item(index), right.get_item(index))),
    )
    return context.branch(
        t.lt(first, length),
        lambda: compare_values(context, operator, left.get_item(first), right.get_item(first)),
        lambda: by_length,
    )


def create_matcher(context: Context, sequence: Sequence, value: Value) -> Callable[[Term], Term]:
    """Return the test that `in`, `count` and `index` apply to each index of `sequence`."""
    if sequence.type.kind is Kind.KERNEL_ARRAY or sequence.type.kind is Kind.ARRAY:
        if not isinstance(sequence.type.element, ty.ScalarType) or not isinstance(value, Scalar):
            raise Unsupported("a search for or among the rows of an array")
        if sequence.type.kind is Kind.ARRAY:
            return lambda index: evaluate_comparison(context, ast.Eq, sequence.get_item(index), value)
    return lambda index: is_same_item(context, sequence.get_item(index), value)


def _contains_value(context: Context, container: Value, value: Value) -> Term:
    if isinstance(container, values.Generator):
        raise Unsupported("`in` on a generator; use any()")
    if isinstance(container, values.Union):
        return get_term(
            context.dispatch(container, lambda option: wrap_term(_contains_value(context, option, value)))
        )
    sequence = sequences.read_sequence(context, container)
    is_match = create_matcher(context, sequence, value)
    if sequences.get_kind(container) is Kind.ARRAY:  # NumPy converts `value` also if the array is empty
        element = sequence.type.element
        zero = values.unflatten_value(element, values.flatten_value(values.NO_VALUE, element))
        evaluate_comparison(context, ast.Eq, zero, value)
    return t.not_(
        comprehensions.quantify_range(
            context, ZERO, sequence.extent or sequence.length, lambda index: t.not_(is_match(index))
        )
    )
