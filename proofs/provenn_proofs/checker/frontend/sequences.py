"""Reading sequences: indices, slices, concatenation, and the bridge from the heap to sequence values."""

import ast
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import arithmetic, arrays, comprehensions, effects, memory, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.unit import MemoryUse
from provenn_proofs.checker.frontend.values import (
    ArrayView,
    ListReference,
    Sequence,
    Tuple,
    Value,
    describe_type,
    wrap_term,
)
from provenn_proofs.checker.ir import expressions as ir_expressions
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import LIST_LENGTH, REFERENCE, choose
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import INT, ONE, ZERO, Term

IN_RANGE = "the index is in range"
MAX_LISTED_ITEMS = 64
CONTAINERS = (Tuple, Sequence, ListReference, ArrayView)


class Slice(NamedTuple):
    lower: Term | None = None
    upper: Term | None = None
    step: int = 1


def get_kind(value: Value) -> Kind | None:
    if isinstance(value, Tuple | values.Range):
        return Kind.TUPLE if isinstance(value, Tuple) else Kind.RANGE
    return value.type.kind if isinstance(value, Sequence | ListReference | ArrayView) else None


def count_steps(start: Term, stop: Term, step: int) -> Term:
    """Return a term whose maximum with 0 is `len(range(start, stop, step))`."""
    distance = t.sub(stop, start) if step > 0 else t.sub(start, stop)
    return t.div(t.add(distance, t.constant(abs(step) - 1)), t.constant(abs(step)))


def clamp_length(context: Context, extent: Term) -> Term:
    return arithmetic.get_term(context.bind(wrap_term(choose(t.le(ZERO, extent), extent, ZERO)), "length"))


def read_sequence(context: Context, value: Value) -> Sequence:
    """Return the elements that iteration over `value` yields now."""
    match value:
        case Sequence():
            return value
        case Tuple():
            return values.create_sequence(value.items, Kind.TUPLE)
        case ListReference():
            element = value.type.element
            context.unit.read_element_types.add(ty.erase_sites(element))
            maps = [context.load(field, value.reference) for field in ty.get_list_fields(element)]
            get_item = values.create_item_getter(
                element, [partial(ir_expressions.select, component) for component in maps]
            )
            length = context.load(LIST_LENGTH, value.reference)
            return Sequence(ty.SequenceType(element, value.type.kind), length, get_item, value.is_tuple)
        case ArrayView():
            return arrays.read_array(context, value)
        case values.Range(start, stop, step):
            extent, element = (
                count_steps(start, stop, step),
                ty.INT64_TYPE if context.mode.is_compiled else ty.INT_TYPE,
            )
            return Sequence(
                ty.SequenceType(element, Kind.RANGE),
                clamp_length(context, extent),
                lambda index: values.Scalar(t.combine_linear(INT, ((start, 1), (index, step))), element),
                extent=extent,
            )
        case values.LazyIterator():
            return value.read()
        case values.Generator():
            return comprehensions.evaluate_elements(context, value)
        case values.Union():
            joined_value = context.dispatch(
                value, lambda option: change_kind(read_sequence(context, option), Kind.TUPLE)
            )
            assert isinstance(joined_value, Sequence)
            return joined_value
    if isinstance(value, values.Scalar) or value == values.NONE:
        context.raise_exception(TypeError, f"the operand is a sequence, not {describe_type(value)}")
    raise Unsupported(f"a {describe_type(value)} where a sequence is needed")


def check_iterable(context: Context, value: Value) -> None:
    """Emit the check of `iter(value)`, which reads no element."""
    if not isinstance(value, (*CONTAINERS, values.LazyIterator, values.Generator, values.Range)):
        read_sequence(context, value)


def change_kind(sequence: Sequence, kind: Kind) -> Sequence:
    return replace(sequence, type=ty.SequenceType(sequence.type.element, kind))


def create_container(
    context: Context, sequence: Sequence, kind: Kind | None = None, *, is_view: bool = False
) -> Value:
    """Return a new list or tuple. A list is allocated on the heap only if it is ever written.

    With `is_view`, `sequence` reads an existing one at a fixed offset and stride, also past its own end.
    """
    kind, site = kind or sequence.type.kind, context.key
    if not context.mode.is_code and not is_view:
        context.mode.built_sites.add(Kind.TUPLE if kind is Kind.TUPLE else site)
    if not is_view and memory.is_within_limit(sequence.length) is not t.TRUE:
        memory.record_use(context, MemoryUse.BUILDS_SEQUENCE)
    if kind is Kind.TUPLE:
        return change_kind(sequence, kind) if sequence.items is None else Tuple(sequence.items)
    if context.mode.is_compiled and len(ty.get_options(sequence.type.element)) > 1:
        raise Unsupported("a list of mixed types in compiled code")
    if site not in context.unit.inferred.heap_sites:
        return replace(sequence, type=ty.SequenceType(sequence.type.element, kind, frozenset([site])))
    element = context.unit.get_inferred_type(site, sequence.type.element)
    context.emit(ir.Allocate(reference := context.declare("list", REFERENCE)))
    result = ListReference(ty.ListType(element, kind, frozenset([site])), reference, sequence.is_tuple)
    effects.store_list_contents(context, result, sequence)
    return result


def freeze_value(context: Context, value: Value) -> Value:
    """Return a deep copy that does not depend on the heap."""
    if not any(
        isinstance(part, ty.ListType | ty.ArrayType | ty.SequenceType) for part in ty.walk_type(value.type)
    ):
        return value
    if isinstance(value, values.Union):
        return context.dispatch(value, partial(freeze_value, context))
    if isinstance(value, Tuple):
        return Tuple(tuple(freeze_value(context, item) for item in value.items), value.record)
    sequence = (
        arrays.copy_array(context, value) if isinstance(value, ArrayView) else read_sequence(context, value)
    )
    if any(isinstance(part, ty.ListType | ty.ArrayType) for part in ty.walk_type(sequence.type.element)):
        rows = sequence
        copy = comprehensions.tabulate_range(
            context, rows.length, lambda index: freeze_value(context, rows.get_item(index))
        )
        sequence = replace(
            rows, type=replace(rows.type, element=copy.type.element), get_item=copy.get_item, items=None
        )
    frozen_type = mark_frozen(sequence.type)
    if frozen_type == sequence.type:
        return sequence
    return values.unflatten_value(frozen_type, values.flatten_value(sequence, sequence.type))


def mark_frozen(value_type: ty.Type) -> ty.Type:
    match value_type:
        case ty.SequenceType(element, kind) | ty.ListType(element, kind):
            return ty.SequenceType(mark_frozen(element), kind, frozenset([ty.FROZEN_SITE]))
        case ty.TupleType(items, record):
            return ty.TupleType(tuple(map(mark_frozen, items)), record)
        case ty.UnionType(options):
            return ty.UnionType(tuple(map(mark_frozen, options)))
    return value_type


def get_length(context: Context, value: Value) -> Term:
    if isinstance(value, ListReference):
        return context.load(LIST_LENGTH, value.reference)
    if isinstance(value, values.LazyIterator | values.Generator):
        context.raise_exception(TypeError, "the operand of len() is not an iterator")
    return value.shape[0] if isinstance(value, ArrayView) else read_sequence(context, value).length


def normalize_index(context: Context, index: Term, length: Term, kind: Kind, is_slice: bool = False) -> Term:
    """Check an index, and return the position that it names."""
    wrapped_index = choose(t.le(ZERO, index), index, t.add(index, length))
    if context.mode.is_compiled and not index.is_constant:  # the compile pass makes it unsigned
        position = index
    elif kind is Kind.KERNEL_ARRAY and not index.is_constant and not is_slice:
        # A conditional would prevent quantifier instantiation. Entries at negative positions are otherwise
        # unconstrained, so in a precondition they can stand for the entries that Python wraps around to.
        if context.mode.checking is Checking.ASSUMED:
            context.check(t.within(t.neg(length), index, length), IndexError, IN_RANGE)
            return index
        if context.mode.checking is Checking.GUARDED:  # Python wraps around and does not raise
            context.require(t.le(ZERO, index), IN_RANGE)
        position = index
    else:
        position = arithmetic.get_term(context.bind(wrap_term(wrapped_index), "position"))
    context.check(t.within(ZERO, position, length), IndexError, IN_RANGE)
    return position


def is_built_by_formula(context: Context, value_type: ty.Type) -> bool:
    """Return whether the contract or annotation that is being lowered may have built a sequence of this type.

    The entries past its end depend on which lengths are known, so two evaluations may disagree on them.
    """
    if isinstance(value_type, ty.TupleType) or getattr(value_type, "kind", None) is Kind.TUPLE:
        return Kind.TUPLE in context.mode.built_sites
    return not context.mode.built_sites.isdisjoint(getattr(value_type, "sites", ()))


def erase_entries_past_end(value: Value) -> Value:
    """Return `value`, which is frozen, with constant entries past the end of each of its sequences."""
    if isinstance(value, values.Union):
        return values.Union(tuple((test, erase_entries_past_end(case)) for test, case in value.cases))
    if isinstance(value, Tuple):
        return Tuple(tuple(erase_entries_past_end(item) for item in value.items), value.record)
    if not isinstance(value, Sequence):
        return value
    element = value.type.element
    default = values.unflatten_value(element, values.flatten_value(values.NO_VALUE, element))

    def get_masked_item(index: Term) -> Value:
        item = erase_entries_past_end(value.get_item(index))
        return values.select_value(t.within(ZERO, index, value.length), item, default)

    return replace(value, get_item=get_masked_item, items=None)


def get_item(context: Context, container: Value, index: Term) -> Value:
    if isinstance(container, ArrayView):
        return arrays.index_array(context, container, [index])
    if isinstance(container, values.LazyIterator | values.Generator):
        context.raise_exception(TypeError, "an iterator is not indexed")
    if (
        isinstance(container, Tuple)
        and index.is_constant
        and -len(container.items) <= index.data < len(container.items)
    ):
        return container.items[int(index.data)]
    if context.mode.checking is Checking.TOTAL and is_built_by_formula(context, container.type):

        def read_checked() -> Value:
            with context.override(mode=replace(context.mode, checking=Checking.GUARDED)):
                return get_item(context, container, index)

        return context.evaluate_total(read_checked) if context.mode.is_annotation else read_checked()
    if isinstance(container, ListReference) and all(
        part.arity == 0 for part in ty.get_layout(container.type.element)
    ):
        element = container.type.element
        context.unit.read_element_types.add(ty.erase_sites(element))
        position = normalize_index(context, index, get_length(context, container), Kind.LIST)
        loaded_terms = [
            context.load(field, container.reference, position) for field in ty.get_list_fields(element)
        ]
        return values.unflatten_value(
            element, [partial(ir_expressions.select, component) for component in loaded_terms]
        )
    sequence = read_sequence(context, container)
    return sequence.get_item(normalize_index(context, index, sequence.length, sequence.type.kind))


def resolve_slice(context: Context, bounds: Slice, length: Term) -> tuple[Term, Term]:
    """Return the first position of a slice, and a term whose maximum with 0 is its length."""
    minimum, maximum = (ZERO, length) if bounds.step > 0 else (t.neg(ONE), t.sub(length, ONE))

    def resolve_bound(bound: Term | None, default: Term, is_clamped: bool) -> Term:
        if bound is None:
            return default
        from_end = choose(t.le(minimum, t.add(bound, length)), t.add(bound, length), minimum)
        forward = choose(t.le(bound, maximum), bound, maximum) if is_clamped else bound
        return arithmetic.get_term(
            context.bind(wrap_term(choose(t.le(ZERO, bound), forward, from_end)), "bound")
        )

    # A start past the end gives a negative extent, so a forward slice needs no clamp there.
    start = resolve_bound(bounds.lower, minimum if bounds.step > 0 else maximum, bounds.step < 0)
    stop = resolve_bound(bounds.upper, maximum if bounds.step > 0 else minimum, True)
    return start, count_steps(start, stop, bounds.step)


def create_window(
    sequence: Sequence, start: Term, length: Term, step: int = 1, extent: Term | None = None
) -> Sequence:
    def get_shifted_item(index: Term) -> Value:
        return sequence.get_item(t.combine_linear(INT, ((start, 1), (index, step))))

    if sequence.items is not None and start.is_constant and length.is_constant:
        listed_items = values.create_sequence(
            (get_shifted_item(t.constant(i)) for i in range(length.data)), sequence.type.kind
        )
        return replace(listed_items, is_tuple=sequence.is_tuple)
    return Sequence(sequence.type, length, get_shifted_item, sequence.is_tuple, extent)


def reverse_sequence(sequence: Sequence) -> Sequence:
    return create_window(sequence, t.sub(sequence.length, ONE), sequence.length, -1)


def get_slice(context: Context, container: Value, bounds: Slice) -> Value:
    if isinstance(container, ArrayView):
        return arrays.index_array(context, container, [bounds])
    if get_kind(container) in (None, Kind.RANGE):
        read_sequence(context, container)
        raise Unsupported(f"a slice of a {describe_type(container)}")
    sequence = read_sequence(context, container)
    start, extent = resolve_slice(context, bounds, sequence.length)
    window = create_window(sequence, start, clamp_length(context, extent), bounds.step, extent)
    is_view = sequence.items is None and not is_built_by_formula(context, container.type)
    if sequence.type.kind is Kind.KERNEL_ARRAY:
        return create_container(context, window, Kind.LIST, is_view=is_view)
    return window if sequence.type.kind is Kind.ARRAY else create_container(context, window, is_view=is_view)


def concatenate_sequences(first: Sequence, second: Sequence) -> Sequence:
    element = ty.join_types(first.type.element, second.type.element)
    sequence_type, boundary = ty.SequenceType(element, first.type.kind), first.length
    if first.items is not None and second.items is not None:
        return replace(
            values.create_sequence(first.items + second.items, first.type.kind), is_tuple=first.is_tuple
        )
    if ZERO in (first.length, second.length):
        return replace(second if first.length is ZERO else first, type=sequence_type, is_tuple=first.is_tuple)

    def get_concatenated_item(index: Term) -> Value:
        if second.length is ONE:  # as a store, which the sum axioms can follow
            return values.select_value(t.eq(index, boundary), second.get_item(ZERO), first.get_item(index))
        return values.select_value(
            t.lt(index, boundary), first.get_item(index), second.get_item(t.sub(index, boundary))
        )

    return Sequence(sequence_type, t.add(first.length, second.length), get_concatenated_item, first.is_tuple)


def repeat_sequence(context: Context, sequence: Sequence, count: Term) -> Sequence:
    lower, upper = map(t.constant, ir_expressions.get_integer_limits(64))
    # A larger count of a sequence that is not empty exhausts the memory, which is assumed not to happen.
    is_index = t.and_(t.le(lower, count), t.or_(t.le(count, upper), t.lt(ZERO, sequence.length)))
    context.check(is_index, OverflowError, "the count fits in 64 bits")
    count = clamp_length(context, count)
    if (
        sequence.items is not None
        and count.is_constant
        and count.data * len(sequence.items) <= MAX_LISTED_ITEMS
    ):
        listed_items = values.create_sequence(sequence.items * count.data, sequence.type.kind)
        return replace(listed_items, is_tuple=sequence.is_tuple)
    period = context.split(sequence.length)

    def get_repeated_item(index: Term) -> Value:
        return sequence.get_item(ZERO if period is ONE else t.mod(index, period))

    return Sequence(sequence.type, t.mul(period, count), get_repeated_item, sequence.is_tuple)


def apply_operator(context: Context, operator: type, left: Value, right: Value) -> Value:
    """Apply a binary operator to two operands that are not unions and not both numbers."""
    if operator is ast.Mult and isinstance(left, values.Scalar) and not left.type.is_numpy:
        left, right = right, left
    kinds = get_kind(left), get_kind(right)
    if operator is ast.Add and set(kinds) <= ty.LIST_KINDS:
        first, second = read_sequence(context, left), read_sequence(context, right)
        is_same_class = t.eq(values.get_tuple_flag(first), values.get_tuple_flag(second))
        context.raise_unless(is_same_class, TypeError, "both operands of `+` are lists, or both are tuples")
        return create_container(context, concatenate_sequences(first, second))
    if operator is ast.Mult and kinds[0] in ty.LIST_KINDS and isinstance(right, values.Scalar):
        count = arithmetic.convert_to_index(context, right)
        return create_container(context, repeat_sequence(context, read_sequence(context, left), count))
    is_plain = all(  # any other operand, such as a class or a named tuple, may define the operator
        (kind in ty.LIST_KINDS and not getattr(value, "record", None))
        or value == values.NONE
        or (isinstance(value, values.Scalar) and (not value.type.is_numpy or values.NONE in (left, right)))
        for kind, value in zip(kinds, (left, right), strict=True)
    )
    if is_plain:
        context.raise_exception(
            TypeError, f"{operator.__name__} is defined for {describe_type(left)} and {describe_type(right)}"
        )
    raise Unsupported(
        f"the operator {operator.__name__} on a {describe_type(left)} and a {describe_type(right)}"
    )
