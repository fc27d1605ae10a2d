"""Built-in functions and methods, and the parts of `math` and NumPy that the checker models."""

import ast
import inspect
import itertools
import math
from abc import ABCMeta
from collections.abc import Callable, Hashable
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    arithmetic,
    arrays,
    comparison,
    comprehensions,
    effects,
    expressions,
    folds,
    hints,
    sequences,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.arithmetic import convert_to_float, convert_to_index, expect_scalar
from provenn_proofs.checker.frontend.context import Context, format_source
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.values import (
    NONE,
    ArrayView,
    ListReference,
    Scalar,
    Sequence,
    Static,
    Tuple,
    Value,
    wrap_term,
)
from provenn_proofs.checker.ir.expressions import choose
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, ONE, REAL, ZERO, Term
from provenn_spec.floats import power

type Model = Callable[..., Value]

NOT_EMPTY = "the sequence is not empty"
_ZERO, _ONE, _FALSE = wrap_term(ZERO), wrap_term(ONE), wrap_term(FALSE)
_KEYWORDS = frozenset({"default", "dtype", "fill_value", "reverse", "shape", "start", "strict"})
_DTYPES = hints.DTYPES | {
    float: hints.DTYPES[np.float64],
    int: hints.DTYPES[np.int64],
    bool: hints.DTYPES[np.bool_],
}
_CLASSES: dict[object, type] = {
    INT: int,
    BOOL: bool,
    FLOAT: float,
    REAL: Fraction,
    Kind.LIST: list,
    Kind.TUPLE: tuple,
}
_CLASS_BASED_CHECKS = (vars(type)["__instancecheck__"], ABCMeta.__instancecheck__)
_get_signature = cache(inspect.signature)


def find_function(function: object) -> Model | None:
    return FUNCTIONS.get(function) if isinstance(function, Hashable) else None


def get_method(owner: Value, name: str) -> Model | None:
    kind = sequences.get_kind(owner)
    is_frozen_array = kind in (Kind.ARRAY, Kind.KERNEL_ARRAY) and not isinstance(owner, ArrayView)
    return None if is_frozen_array else _METHODS.get(kind, {}).get(name)


def call_model(
    context: Context, model: Model | None, positional: list[Value], named: dict[str, Value]
) -> Value:
    assert isinstance(context.node, ast.Call)
    if model is None:
        raise Unsupported(f"a call of `{format_source(context.node.func)}`")
    if named or len(positional) != 1 or len(_get_signature(model).parameters) != 2:
        try:
            _get_signature(model).bind(
                context,
                *positional,
                **{name if name in _KEYWORDS else "?": value for name, value in named.items()},
            )
        except TypeError:
            raise Unsupported(f"the arguments of `{format_source(context.node)}`") from None
    return model(context, *positional, **named)


def _on_scalar(model: Callable[[Context, Scalar], Value]) -> Model:
    return lambda context, value: context.dispatch(
        value, lambda option: model(context, expect_scalar(context, option))
    )


def _on_float(operation: Callable[[Term], Term]) -> Model:
    return lambda context, value: wrap_term(operation(convert_to_float(context, value)))


def _on_numpy_float(operation: Callable[[Term], Term]) -> Model:
    def apply(context: Context, value: Scalar) -> Value:
        if value.sort not in (INT, FLOAT):
            raise Unsupported("a NumPy function of anything but an int or a float")
        if value.sort is INT:
            arithmetic.require_fit(context, value.term)
        return arithmetic.create_result(
            context, operation(convert_to_float(context, value)), not context.mode.is_compiled
        )

    return _on_scalar(apply)


def _lower_len(context: Context, value: Value) -> Value:
    def get_option_length(option: Value) -> Value:
        option_length = sequences.get_length(context, option)
        if sequences.get_kind(option) is Kind.RANGE:
            arithmetic.require_fit(context, option_length)
        return wrap_term(option_length)

    length = context.dispatch(value, get_option_length)
    return Scalar(arithmetic.get_term(length), ty.INT64_TYPE) if context.mode.is_compiled else length


def _lower_range(
    context: Context, first: Value, second: Value | None = None, third: Value = _ONE, /
) -> Value:
    bounds = (_ZERO, first) if second is None else (first, second)
    start, stop, step = (convert_to_index(context, context.bind(value)) for value in (*bounds, third))
    context.raise_unless(t.not_(t.eq(step, ZERO)), ValueError, "the step is not zero")
    if not step.is_constant:
        if context.mode.is_compiled or context.unit.reads_annotations:
            raise Unsupported("a range whose step is not a constant")
        step = context.split(step)
        extent = t.ite(
            t.lt(ZERO, step),
            t.div(t.sub(t.add(stop, step), t.add(start, ONE)), step),
            t.div(t.sub(t.sub(start, step), t.add(stop, ONE)), t.neg(step)),
        )
        get_item: Callable[[Term], Value] = lambda index: wrap_term(t.add(start, t.mul(index, step)))  # noqa: E731
        return Sequence(
            ty.SequenceType(ty.INT_TYPE, Kind.RANGE), sequences.clamp_length(context, extent), get_item
        )
    if context.mode.is_compiled:  # Numba computes the length, and the item after the last
        arithmetic.require_fit(context, t.sub(stop, start) if step.data > 0 else t.sub(start, stop))
        if abs(step.data) > 1:
            arithmetic.require_fit(context, t.add(stop, step))
    return values.Range(start, stop, step.data)


def _validate_sources(*sources: Value) -> tuple[Value, ...]:
    if any(isinstance(source, values.Generator) for source in sources):
        raise Unsupported("a generator inside another iterator; use a list")
    return sources


def _create_iterator(
    context: Context, name: str, read: Callable[[], Sequence], *sources: Value, is_buffered: bool = False
) -> Value:
    for source in _validate_sources(*sources):
        sequences.check_iterable(context, source)
    is_buffered |= any(isinstance(source, values.LazyIterator) and source.is_buffered for source in sources)
    return values.LazyIterator(name, read, sources, is_buffered)


def _create_tuples(
    length: Term, get_items: Callable[[Term], tuple[Value, ...]], element_types: list[ty.Type]
) -> Sequence:
    if ty.NEVER in element_types:
        return Sequence(ty.SequenceType(ty.NEVER, Kind.TUPLE), length, lambda index: values.NO_VALUE)
    return Sequence(
        ty.SequenceType(ty.TupleType(tuple(element_types)), Kind.TUPLE),
        length,
        lambda index: Tuple(get_items(index)),
    )


def _lower_enumerate(context: Context, source: Value, /, start: Value = _ZERO) -> Value:
    first = convert_to_index(context, start)
    index_type = ty.INT64_TYPE if context.mode.is_compiled else ty.INT_TYPE
    if context.mode.is_compiled and first is not ZERO:
        arithmetic.require_fit(context, t.add(first, sequences.read_sequence(context, source).length))

    def read() -> Sequence:
        items = sequences.read_sequence(context, source)
        return _create_tuples(
            items.length,
            lambda index: (Scalar(t.add(first, index), index_type), items.get_item(index)),
            [index_type, items.type.element],
        )

    return _create_iterator(context, "enumerate", read, source)


def _lower_zip(context: Context, first: Value, /, *others: Value, strict: Value = _FALSE) -> Value:
    if not (is_strict := comparison.convert_to_bool(context, strict)).is_constant:
        raise Unsupported("zip() whose `strict` is not a constant")

    def read() -> Sequence:
        columns = [sequences.read_sequence(context, source) for source in (first, *others)]
        lengths = [column.length for column in columns]
        if is_strict.data:
            context.require(
                t.and_(*(t.eq(lengths[0], length) for length in lengths)), "the lengths are equal"
            )
        length = (
            lengths[0]
            if is_strict.data
            else reduce(
                lambda left, right: choose(t.le(left, right), left, choose(t.le(right, left), right, left)),
                lengths,
            )
        )
        return _create_tuples(
            length,
            lambda index: tuple(column.get_item(index) for column in columns),
            [column.type.element for column in columns],
        )

    return _create_iterator(context, "zip", read, first, *others)


def _lower_pairwise(context: Context, source: Value, /) -> Value:
    def read() -> Sequence:
        items = sequences.read_sequence(context, source)
        extent = t.sub(items.length, ONE)
        pairs = _create_tuples(
            sequences.clamp_length(context, extent),
            lambda index: (items.get_item(index), items.get_item(t.add(index, ONE))),
            [items.type.element] * 2,
        )
        return replace(pairs, extent=extent)

    return _create_iterator(context, "pairwise", read, source, is_buffered=True)


def _lower_reversed(context: Context, source: Value, /) -> Value:
    if isinstance(source, values.Range) and abs(source.step) == 1:
        step = t.constant(source.step)
        return values.LazyIterator(
            "reversed",
            partial(
                sequences.read_sequence,
                context,
                values.Range(t.sub(source.stop, step), t.sub(source.start, step), -source.step),
            ),
            (),
        )
    if isinstance(source, values.LazyIterator | values.Generator):
        context.raise_exception(TypeError, "the operand of reversed() is not an iterator")
    length = sequences.read_sequence(context, source).length

    def read() -> Sequence:
        items = sequences.read_sequence(context, source)
        context.require(t.le(length, items.length), "the list does not shrink while reversed() runs over it")
        return sequences.create_window(items, t.sub(length, ONE), length, -1)

    return _create_iterator(context, "reversed", read, source)


def _find_extremum(
    is_maximum: bool, context: Context, first: Value, /, *others: Value, default: Value | None = None
) -> Value:
    if others and default is not None:
        raise Unsupported("a default together with several arguments")
    default = default and expressions.validate_storable(default)
    items = (
        values.create_sequence(map(context.bind, (first, *others)), Kind.TUPLE)
        if others
        else sequences.read_sequence(context, first)
    )
    if context.mode.is_compiled and not others:
        context.require(folds.has_no_nan(context, items), "the sequence contains no NaN")
    is_not_empty, find = t.lt(ZERO, items.length), partial(folds.find_extremum, context, items, is_maximum)
    if default is not None:
        return context.branch(is_not_empty, find, lambda: default)
    context.raise_unless(is_not_empty, ValueError, NOT_EMPTY)
    return find()


def _lower_sorted(context: Context, source: Value, /, *, reverse: Value = _FALSE) -> Value:
    return sequences.create_container(
        context, folds.sort_sequence(context, sequences.read_sequence(context, source), reverse), Kind.LIST
    )


def _lower_constructor(kind: Kind, context: Context, source: Value = Tuple(()), /) -> Value:  # noqa: B008
    return sequences.create_container(context, sequences.read_sequence(context, source), kind)


def _lower_float(context: Context, value: Value = _ZERO, /) -> Value:
    if isinstance(value, Static) and value.value in ("inf", "-inf", "+inf", "nan"):
        return wrap_term(t.constant(float(str(value.value))))
    return wrap_term(convert_to_float(context, value))


def _lower_fraction(context: Context, value: Value = _ZERO, denominator: Value = NONE, /) -> Value:
    return context.dispatch(denominator, partial(_create_fraction, context, value))


def _create_fraction(context: Context, value: Value, denominator: Value) -> Value:
    def convert(context: Context, number: Scalar) -> Value:
        if number.type.is_numpy and number.sort is not FLOAT:
            raise Unsupported("a Fraction of a NumPy integer, whose numerator wraps; use int()")
        if denominator != NONE and number.sort is FLOAT:
            context.raise_exception(TypeError, "the arguments of Fraction are ints")
        return wrap_term(arithmetic.convert_to_exact(context, number))

    numerator = _on_scalar(convert)(context, value)
    return (
        numerator
        if denominator == NONE
        else expressions.apply_operator(
            context, ast.Div(), numerator, _on_scalar(convert)(context, denominator)
        )
    )


def _lower_divmod(context: Context, dividend: Value, divisor: Value, /) -> Value:
    return Tuple(
        tuple(
            expressions.apply_operator(context, operator, dividend, divisor)
            for operator in (ast.FloorDiv(), ast.Mod())
        )
    )


def _lower_sqrt(context: Context, value: Value, /) -> Value:
    operand = convert_to_float(context, value)
    context.require(t.not_(f.lt(operand, f.ZERO)), "the operand of sqrt is not negative")
    return wrap_term(f.sqrt(operand))


def _power_to_infinity(context: Context, base: Value, exponent: Value, /) -> Value:
    operands = convert_to_float(context, base), convert_to_float(context, exponent)
    arithmetic.require_power_domain(context, *operands)
    return wrap_term(f.power(*operands))


def _lower_pow(context: Context, base: Value, exponent: Value, /) -> Value:
    return wrap_term(
        arithmetic.compute_float_power(
            context, convert_to_float(context, base), convert_to_float(context, exponent)
        )
    )


def _next_after(context: Context, value: Value, target: Value, /) -> Value:
    start, goal = convert_to_float(context, value), convert_to_float(context, target)
    downward = t.ite(
        f.lt(goal, start),
        f.neg(f.next_up(f.neg(start))),
        t.ite(f.eq(start, goal), start, t.constant(math.nan)),
    )
    return wrap_term(t.ite(f.lt(start, goal), f.next_up(start), downward))


def _lower_full(context: Context, shape: Value, fill_value: Value | None, dtype: Value = NONE) -> Value:
    """`np.full`, or `np.empty` without `fill_value`."""
    if dtype == NONE and isinstance(fill_value, Scalar) and fill_value.sort is not REAL:
        dtype = Static(_CLASSES[fill_value.sort])
    if not isinstance(dtype, Static) or not isinstance(dtype.value, Hashable) or dtype.value not in _DTYPES:
        raise Unsupported("a dtype other than float64, int64 and bool")
    dimensions = shape.items if isinstance(shape, Tuple) else (shape,)
    if not 1 <= len(dimensions) <= 2 or not all(
        isinstance(dimension, Scalar) and dimension.sort is INT for dimension in dimensions
    ):
        raise Unsupported("an array whose shape is not one or two ints")
    lengths, element = (
        [context.split(convert_to_index(context, dimension)) for dimension in dimensions],
        _DTYPES[dtype.value],
    )
    arrays.require_empty_shape_limit(context, lengths)
    if fill_value is None:
        return arrays.allocate_array(context, lengths, element, None)
    for _, option in values.list_cases(fill_value) if element.sort is BOOL else ():
        if isinstance(option, Scalar) and option.sort is INT:  # np.full converts it to 64 bits first
            arithmetic.require_fit(context, option.term)
    value = arrays.convert_element(context, ty.ArrayType(element, Kind.ARRAY, (1,), frozenset()), fill_value)
    return arrays.allocate_array(context, lengths, element, lambda *indices: value)


def _create_filled(value: Value | None) -> Model:
    return lambda context, shape, dtype=NONE: _lower_full(
        context, shape, value, Static(float) if dtype == NONE else dtype
    )


def _zeros_like(context: Context, array: Value, /) -> Value:
    if not isinstance(array, ArrayView) or (
        array.type.kind is Kind.KERNEL_ARRAY and not context.mode.is_compiled
    ):
        raise Unsupported("zeros_like() of anything but a NumPy array")
    zero = arrays.convert_element(context, array.type, _FALSE)
    return arrays.allocate_array(context, list(array.shape), array.type.element, lambda *indices: zero)


def _is_subclass(own_class: type, other: Any) -> bool:
    """`type.__instancecheck__` reads the MRO, and ignores a metaclass's `__subclasscheck__`."""
    return issubclass(own_class, other) if isinstance(other, ABCMeta) else other in own_class.__mro__


def _lower_isinstance(context: Context, value: Value, classes: Value, /) -> Value:
    options = [
        getattr(class_value, "value", None)
        for class_value in (classes.items if isinstance(classes, Tuple) else (classes,))
    ]
    if not all(isinstance(option, type) for option in options) or context.mode.is_compiled:
        raise Unsupported("isinstance() with anything but classes, or in compiled code")

    for option in options:
        if inspect.getattr_static(type(option), "__instancecheck__") not in _CLASS_BASED_CHECKS:
            raise Unsupported(f"isinstance() with {option}, whose metaclass has its own `__instancecheck__`")

    def test_class(own_class: type) -> Term:
        return t.constant(any(map(partial(_is_subclass, own_class), options)))

    def test_option(option: Value) -> Value:
        kind = sequences.get_kind(option)
        if isinstance(option, Sequence | ListReference) and kind in ty.LIST_KINDS:
            return wrap_term(t.ite(values.get_tuple_flag(option), test_class(tuple), test_class(list)))
        if isinstance(option, Scalar) and not option.type.is_numpy:
            return wrap_term(test_class(_CLASSES[option.sort]))
        if isinstance(option, Tuple) or option == NONE:
            return wrap_term(test_class(option.record or tuple if isinstance(option, Tuple) else type(None)))
        raise Unsupported(f"isinstance() of a {values.describe_type(option)}")

    return context.dispatch(value, test_option)


def _lower_append(context: Context, owner: Value, value: Value, /) -> Value:
    target = effects.get_writable_list(context, owner)
    effects.store_list_item(
        context,
        target,
        sequences.get_length(context, target),
        expressions.validate_storable(value),
        is_appended=True,
    )
    return NONE


def lower_extend(context: Context, owner: Value, more: Value, /) -> Value:
    target = effects.get_writable_list(context, owner)
    start = len(context.statements)
    added_items = sequences.read_sequence(context, more)
    if isinstance(
        more, values.Generator | values.LazyIterator
    ):  # it would see the elements that it has added
        for reference in effects.list_loaded_references(context.statements[start:], target):
            if reference is target.reference:
                raise Unsupported(
                    "extend() with an iterator that may read the list; use a list comprehension"
                )
            context.require(
                t.not_(t.eq(reference, target.reference)),
                "the iterator does not read the list that it extends",
            )
    effects.replace_list_contents(
        context,
        target,
        sequences.concatenate_sequences(sequences.read_sequence(context, target), added_items),
    )
    return NONE


def _replace_range(context: Context, target: ListReference, start: Term, stop: Term, items: Sequence) -> None:
    old = sequences.read_sequence(context, target)
    head, tail = (
        sequences.create_window(old, ZERO, start),
        sequences.create_window(old, stop, t.sub(old.length, stop)),
    )
    effects.replace_list_contents(
        context, target, sequences.concatenate_sequences(sequences.concatenate_sequences(head, items), tail)
    )


def replace_slice(context: Context, target: ListReference, bounds: sequences.Slice, items: Sequence) -> None:
    if bounds.step != 1:
        raise Unsupported("assignment to a slice with a step")
    length = sequences.get_length(context, target)
    start, extent = sequences.resolve_slice(context, bounds, length)
    start = choose(t.le(start, length), start, length)
    _replace_range(context, target, start, t.add(start, sequences.clamp_length(context, extent)), items)


def lower_pop(context: Context, owner: Value, index: Value | None = None, /) -> Value:
    target = effects.get_writable_list(context, owner)
    old = sequences.read_sequence(context, target)
    position = t.sub(old.length, ONE) if index is None else convert_to_index(context, index)
    position = (
        position if index is None else choose(t.le(ZERO, position), position, t.add(position, old.length))
    )
    context.raise_unless(
        t.within(ZERO, position, old.length), IndexError, NOT_EMPTY if index is None else sequences.IN_RANGE
    )
    if index is None:
        effects.replace_list_contents(context, target, sequences.create_window(old, ZERO, position))
    else:
        _replace_range(context, target, position, t.add(position, ONE), values.create_sequence((), Kind.LIST))
    return old.get_item(position)


def _lower_insert(context: Context, owner: Value, index: Value, value: Value, /) -> Value:
    target, position = effects.get_writable_list(context, owner), convert_to_index(context, index)
    arithmetic.require_fit(context, position)
    replace_slice(
        context,
        target,
        sequences.Slice(position, position),
        values.create_sequence([expressions.validate_storable(value)], Kind.LIST),
    )
    return NONE


def _lower_reverse(context: Context, owner: Value, /) -> Value:
    target = effects.get_writable_list(context, owner)
    effects.replace_list_contents(
        context,
        target,
        sequences.reverse_sequence(sequences.read_sequence(context, target)),
        is_resized=False,
    )
    return NONE


def _lower_sort(context: Context, owner: Value, /, *, reverse: Value = _FALSE) -> Value:
    target = effects.get_writable_list(context, owner)
    effects.replace_list_contents(
        context,
        target,
        folds.sort_sequence(context, sequences.read_sequence(context, target), reverse),
        is_resized=False,
    )
    return NONE


def _copy_list(context: Context, owner: Value, /) -> Value:
    items = sequences.read_sequence(context, owner)
    context.raise_unless(
        t.not_(values.get_tuple_flag(items)), AttributeError, "the sequence is a list, not a tuple"
    )
    return sequences.create_container(context, items, Kind.LIST)


def _lower_index(context: Context, owner: Value, value: Value, /) -> Value:
    items = sequences.read_sequence(context, owner)
    position = folds.find_first(context, items.length, comparison.create_matcher(context, items, value))
    context.check(t.lt(position, items.length), ValueError, "the value is in the sequence")
    return wrap_term(position)


def _lower_count(context: Context, owner: Value, value: Value, /) -> Value:
    items = sequences.read_sequence(context, owner)
    return wrap_term(
        folds.count_matches(context, items.length, comparison.create_matcher(context, items, value))
    )


def _copy_array(context: Context, array: ArrayView, /) -> Value:
    if array.type.kind is Kind.KERNEL_ARRAY and not context.mode.is_compiled:
        if array.type.rank > 1:
            raise Unsupported("copy() of a 2-D kernel array, which as a list shares its rows")
        return sequences.create_container(context, sequences.read_sequence(context, array), Kind.LIST)
    return arrays.allocate_array(
        context, list(array.shape), array.type.element, arrays.load_reader(context, array)
    )


def _convert_to_list(context: Context, array: ArrayView, /) -> Value:
    read = arrays.load_reader(context, array)

    def convert_row(*outer: Term) -> Value:
        row = Sequence(
            ty.SequenceType(ty.ScalarType(array.type.element.sort), Kind.LIST),
            array.shape[-1],
            lambda index: wrap_term(read(*outer, index)),
        )
        with context.override(call_stack=(*context.call_stack, len(outer))):
            return sequences.create_container(context, row)

    if array.type.rank == 1:
        return convert_row()
    return sequences.create_container(
        context, comprehensions.tabulate_range(context, array.shape[0], convert_row), Kind.LIST
    )


def _lower_fill(context: Context, array: ArrayView, value: Value, /) -> Value:
    arrays.store_scalar(context, array, value)
    return NONE


def _read_vector(context: Context, array: ArrayView) -> Sequence:
    if array.type.rank > 1:
        raise Unsupported("a reduction over a 2-D array")
    return sequences.read_sequence(context, array)


def _sum_array(context: Context, array: ArrayView, /) -> Value:
    if array.type.element.sort is FLOAT:
        raise Unsupported("NumPy's sum of floats, whose summation order is unspecified")
    items = _read_vector(context, array)
    numbers = Sequence(
        ty.SequenceType(ty.INT_TYPE, Kind.TUPLE),
        items.length,
        lambda index: wrap_term(arithmetic.get_number(expect_scalar(context, items.get_item(index)))),
    )
    with context.override(
        mode=replace(context.mode, is_compiled=False)
    ):  # wrapping cancels if the total fits
        total = arithmetic.get_term(folds.compute_sum(context, numbers))
    return arithmetic.create_result(context, total, not context.mode.is_compiled)


def _find_array_extremum(is_maximum: bool, context: Context, array: ArrayView, /) -> Value:
    context.require(folds.has_no_nan(context, _read_vector(context, array)), "the array contains no NaN")
    return _find_extremum(is_maximum, context, array)


FUNCTIONS: dict[Any, Model] = {
    **{
        len: _lower_len,
        range: _lower_range,
        enumerate: _lower_enumerate,
        zip: _lower_zip,
        reversed: _lower_reversed,
        sorted: _lower_sorted,
    },
    **{min: partial(_find_extremum, False), max: partial(_find_extremum, True)},
    **{
        list: partial(_lower_constructor, Kind.LIST),
        tuple: partial(_lower_constructor, Kind.TUPLE),
        itertools.pairwise: _lower_pairwise,
    },
    **{float: _lower_float, Fraction: _lower_fraction, divmod: _lower_divmod, isinstance: _lower_isinstance},
    **{math.sqrt: _lower_sqrt, math.pow: _lower_pow, math.nextafter: _next_after, power: _power_to_infinity},
    **{math.fabs: _on_float(f.magnitude), np.sqrt: _on_numpy_float(f.sqrt)},
    **{math.isnan: _on_float(f.is_nan), np.isnan: _on_numpy_float(f.is_nan)},
    **{math.isinf: _on_float(f.is_infinite), np.isinf: _on_numpy_float(f.is_infinite)},
    **{math.isfinite: _on_float(f.is_finite), np.isfinite: _on_numpy_float(f.is_finite)},
    **{
        np.zeros: _create_filled(_FALSE),
        np.ones: _create_filled(wrap_term(t.TRUE)),
        np.empty: _create_filled(None),
    },
    **{np.full: _lower_full, np.zeros_like: _zeros_like},
    abs: _on_scalar(lambda context, value: arithmetic.apply_unary(context, type(abs), value)),
    int: _on_scalar(lambda context, value: arithmetic.round_to_integer(context, value, 0)),
    math.floor: _on_scalar(lambda context, value: arithmetic.round_to_integer(context, value, -1)),
    math.ceil: _on_scalar(lambda context, value: arithmetic.round_to_integer(context, value, 1)),
    bool: lambda context, value: wrap_term(comparison.convert_to_bool(context, value)),
    sum: lambda context, source, /, start=_ZERO: folds.compute_sum(context, source, start),
    all: lambda context, source: wrap_term(comprehensions.evaluate_all(context, source)),
    any: lambda context, source: wrap_term(t.not_(comprehensions.evaluate_all(context, source, False))),
}
_TUPLE_METHODS: dict[str, Model] = {"count": _lower_count, "index": _lower_index}
_LIST_METHODS: dict[str, Model] = {
    **_TUPLE_METHODS,
    "append": _lower_append,
    "extend": lower_extend,
    "pop": lower_pop,
    "insert": _lower_insert,
    "reverse": _lower_reverse,
    "sort": _lower_sort,
    "copy": _copy_list,
}
_ARRAY_METHODS: dict[str, Model] = {
    "copy": _copy_array,
    "tolist": _convert_to_list,
    "fill": _lower_fill,
    "sum": _sum_array,
    "min": partial(_find_array_extremum, False),
    "max": partial(_find_array_extremum, True),
}
_METHODS: dict[Kind | None, dict[str, Model]] = {
    Kind.TUPLE: _TUPLE_METHODS,
    Kind.LIST: _LIST_METHODS,
    Kind.LIST_OR_TUPLE: _LIST_METHODS,
    Kind.KERNEL_ARRAY: {"copy": _copy_array},
    Kind.ARRAY: _ARRAY_METHODS,
}
