"""Sums, searches, extrema and sorting."""

import ast
from collections.abc import Callable

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    arithmetic,
    calls,
    comparison,
    comprehensions,
    models,
    sequences,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context
from provenn_proofs.checker.frontend.values import Scalar, Sequence, Value, wrap_term
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import LENGTH, Type, select
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, REAL, TRUE, ZERO, Term

_INDEX, _INDICES = Type(INT), Type(INT, arity=1)


def emit_fold(
    context: Context, operation: ir.Operation, length: Term, operands: list[Term], *types: Type
) -> list[Term]:
    targets = [context.declare(operation, item_type) for item_type in types]
    context.emit(ir.Fold(operation, targets, length, operands))
    return targets


def materialize_elements(context: Context, sequence: Sequence, element: ty.Type | None = None) -> list[Term]:
    element = element or sequence.type.element
    readers = values.flatten_elements(sequence, element)
    return list(map(context.materialize, readers, ty.get_element_layout(element), strict=True))


def _tabulate_term(
    context: Context, length: Term, get_term: Callable[[Term], Term], default: Term
) -> list[Term]:
    table = comprehensions.tabulate_range(context, length, lambda index: wrap_term(get_term(index)))
    return materialize_elements(context, table, wrap_term(default).type)


def find_first(context: Context, length: Term, is_match: Callable[[Term], Term]) -> Term:
    """Return the first index that matches, or `length`."""
    return emit_fold(
        context, ir.Operation.FIND, length, _tabulate_term(context, length, is_match, TRUE), _INDEX
    )[0]


def count_matches(context: Context, length: Term, is_match: Callable[[Term], Term]) -> Term:
    operands = _tabulate_term(context, length, lambda index: t.ite(is_match(index), t.ONE, ZERO), ZERO)
    return emit_fold(context, ir.Operation.SUM, length, operands, _INDEX)[0]


def filter_sequence(context: Context, sequence: Sequence, is_kept: Callable[[Term], Term]) -> Sequence:
    mask = context.materialize(is_kept, Type(BOOL, arity=1))
    count, source = emit_fold(context, ir.Operation.FILTER, sequence.length, [mask], LENGTH, _INDICES)
    return Sequence(sequence.type, count, lambda index: sequence.get_item(select(source, index)))


def compute_sum(context: Context, source: Value, start: Value = wrap_term(ZERO)) -> Value:  # noqa: B008
    for _, option in values.list_cases(start):
        if isinstance(option, values.Static) and option != values.NONE:  # a string raises, also without items
            raise Unsupported(f"sum() that starts from a {values.describe_type(option)}")
    sequence, is_kept = comprehensions.evaluate_masked_elements(context, source)
    options = ty.get_options(sequence.type.element)
    is_exact = isinstance(start, Scalar) and start.sort in (INT, REAL) and not context.mode.is_compiled
    sorts = {
        option.sort if isinstance(option, ty.ScalarType) and not option.is_numpy else None
        for option in options
    }
    if is_exact and not options:
        return start
    if (
        is_exact
        and isinstance(start, Scalar)
        and not start.type.is_numpy
        and (sorts <= {BOOL, INT} or sorts == {REAL})
    ):
        zero = t.to_real(ZERO) if sorts == {REAL} else ZERO

        def read_term(index: Term) -> Term:
            cases = [
                (test, wrap_term(arithmetic.get_number(option)))
                for test, option in values.list_cases(sequence.get_item(index))
                if isinstance(option, Scalar)
            ]
            term = arithmetic.get_term(values.Union(tuple(cases)))
            return term if is_kept is None else t.ite(is_kept(index), term, zero)

        terms = context.materialize(read_term, Type(zero.sort, arity=1))
        total = wrap_term(emit_fold(context, ir.Operation.SUM, sequence.length, [terms], Type(zero.sort))[0])
        result = arithmetic.apply_binary(context, ast.Add, start, total)
        if result.sort is start.sort or context.mode.is_annotation:
            return result
        is_empty = t.le(sequence.length, ZERO)  # the sum of no Fractions is the int `start`
        if is_kept is not None:
            is_empty = comprehensions.quantify_range(
                context, ZERO, sequence.length, lambda index: t.not_(is_kept(index))
            )
        return values.select_value(is_empty, start, result)
    items = sequences.change_kind(
        sequence if is_kept is None else filter_sequence(context, sequence, is_kept), ty.Kind.TUPLE
    )
    has_floats = (
        any(option.type == ty.FLOAT_TYPE for _, option in values.list_cases(start))
        or ty.FLOAT_TYPE in options
    )
    if context.mode.is_compiled:
        raise Unsupported("sum() in compiled code; write a loop")
    if not has_floats:
        return calls.inline_model(context, models.add_in_order, items, start)
    if options != (ty.FLOAT_TYPE,) or start != wrap_term(ZERO):
        raise Unsupported("sum() of mixed types, whose rounding depends on their order; write a loop")
    return calls.inline_model(context, models.add_with_compensation, items)


def _get_key_type(*element_types: ty.Type) -> ty.Type | None:
    """Return the common type if it is a number or a tuple of numbers."""
    element = ty.join_types(*element_types)
    is_key = all(isinstance(part, ty.ScalarType | ty.TupleType) for part in ty.walk_type(element))
    return element if is_key and ty.get_layout(element) else None


def has_no_nan(context: Context, sequence: Sequence) -> Term:
    layout = ty.get_layout(sequence.type.element)
    if all(part.sort is not FLOAT for part in layout):
        return TRUE

    def is_number(index: Term) -> Term:
        terms = [read() for read in values.flatten_value(sequence.get_item(index), sequence.type.element)]
        return t.and_(*(f.is_number(term) for term in terms if term.sort is FLOAT))

    return comprehensions.quantify_range(context, ZERO, sequence.length, is_number)


def sort_sequence(context: Context, sequence: Sequence, reverse: Value) -> Sequence:
    is_reversed = comparison.convert_to_bool(context, reverse)
    if sequence.type.element == ty.NEVER:
        return sequence
    if _get_key_type(sequence.type.element) is None:
        raise Unsupported("sorting anything but numbers of one type, or tuples of them")
    context.require(has_no_nan(context, sequence), "no NaN is sorted")
    (source,) = emit_fold(
        context, ir.Operation.SORT, sequence.length, materialize_elements(context, sequence), _INDICES
    )
    ascending = Sequence(
        sequence.type,
        sequence.length,
        lambda index: sequence.get_item(select(source, index)),
        unsorted=sequence,
    )
    result = values.select_value(is_reversed, sequences.reverse_sequence(ascending), ascending)
    assert isinstance(result, Sequence)
    return result


def compare_sorted(context: Context, left: Sequence, right: Sequence) -> Term | None:
    """Return `left == right` as an equality of multisets, where at least one is the result of `sorted`."""
    if (key_type := _get_key_type(left.type.element, right.type.element)) is None:
        return None

    def is_ordered(sequence: Sequence) -> Term:
        def is_prefix_upper_bound(later: Term) -> Term:
            return comprehensions.quantify_range(
                context,
                ZERO,
                later,
                lambda earlier: comparison.evaluate_comparison(
                    context, ast.LtE, sequence.get_item(earlier), sequence.get_item(later)
                ),
            )

        return comprehensions.quantify_range(context, ZERO, sequence.length, is_prefix_upper_bound)

    operands = [
        operand
        for side in (left, right)
        for operand in materialize_elements(context, side.unsorted or side, key_type)
    ]
    length = left.length if left.length.is_constant else right.length
    (is_permutation,) = emit_fold(context, ir.Operation.SAME_MULTISET, length, operands, Type(BOOL))
    orders = [is_ordered(side) for side in (left, right) if side.unsorted is None]
    return t.and_(t.eq(left.length, right.length), *orders, is_permutation)


def find_extremum(context: Context, sequence: Sequence, is_maximum: bool) -> Value:
    """Return Python's `max` or `min` of a sequence that is not empty: the first of the best."""
    if sequence.items:
        best = sequence.items[0]
        for item in sequence.items[1:]:
            is_better = comparison.evaluate_comparison(context, ast.Gt if is_maximum else ast.Lt, item, best)
            best = context.bind(values.select_value(is_better, item, best), "extremum")
        return best
    if sequence.type.element == ty.NEVER:
        context.raise_exception(ValueError, "the sequence is not empty")
    if (key_type := _get_key_type(sequence.type.element)) is None:
        return calls.inline_model(
            context,
            models.find_maximum if is_maximum else models.find_minimum,
            sequences.change_kind(sequence, ty.Kind.TUPLE),
        )
    if isinstance(key_type, ty.TupleType):
        context.require(has_no_nan(context, sequence), "no compared tuple contains a NaN")
    operation = ir.Operation.ARGMAX if is_maximum else ir.Operation.ARGMIN
    return sequence.get_item(
        emit_fold(context, operation, sequence.length, materialize_elements(context, sequence), _INDEX)[0]
    )
