"""NumPy arrays and kernel arrays."""

from collections.abc import Iterable
from dataclasses import replace

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import arithmetic, comparison, comprehensions, effects, memory, sequences
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.unit import MemoryUse
from provenn_proofs.checker.frontend.values import (
    ArrayView,
    Reader,
    Scalar,
    Sequence,
    Value,
    describe_type,
    wrap_term,
)
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import REFERENCE, select
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, TRUE, ZERO, Term

INITIALIZED = "the element of an np.empty array has been written"


def compute_positions(view: ArrayView, *indices: Term) -> list[Term]:
    """Return the indices into the whole array that correspond to `indices` into `view`."""
    remaining = iter(indices)
    axes = zip(view.offsets, view.type.strides, strict=True)
    return [
        t.combine_linear(INT, ((offset, 1), (next(remaining), stride))) if stride else offset
        for offset, stride in axes
    ]


def is_in_view(view: ArrayView, *positions: Term) -> Term:
    """Return whether `view` covers the element of the whole array at `positions`."""
    conditions, lengths = [], iter(view.shape)
    for position, offset, stride in zip(positions, view.offsets, view.type.strides, strict=True):
        distance = t.sub(position, offset) if stride >= 0 else t.sub(offset, position)
        if stride == 0:
            conditions.append(t.eq(distance, ZERO))
        elif (length := next(lengths)) and view.type.is_slice:
            step = t.constant(abs(stride))
            conditions.append(t.within(ZERO, distance, t.mul(length, step)))
            conditions += [t.eq(t.mod(distance, step), ZERO)] if abs(stride) > 1 else []
    return t.and_(*conditions)


def get_element_type(context: Context, view: ArrayView) -> ty.ScalarType:
    """Compiled code has no NumPy scalars."""
    return replace(view.type.element, is_numpy=False) if context.mode.is_compiled else view.type.element


def fix_axis(view: ArrayView, axis: int, position: Term) -> ArrayView:
    array_axis = [index for index, stride in enumerate(view.type.strides) if stride][axis]
    offsets, strides = list(view.offsets), list(view.type.strides)
    offsets[array_axis] = t.combine_linear(INT, ((offsets[array_axis], 1), (position, strides[array_axis])))
    strides[array_axis] = 0
    shape = view.shape[:axis] + view.shape[axis + 1 :]
    return ArrayView(replace(view.type, strides=tuple(strides)), view.reference, tuple(offsets), shape)


def _slice_axis(context: Context, view: ArrayView, axis: int, bounds: sequences.Slice) -> ArrayView:
    if bounds == sequences.Slice():
        return view
    start, extent = sequences.resolve_slice(context, bounds, view.shape[axis])
    array_axis = [index for index, stride in enumerate(view.type.strides) if stride][axis]
    strides, shape = list(view.type.strides), list(view.shape)
    strides[array_axis] *= bounds.step
    shape[axis] = sequences.clamp_length(context, extent)
    view_type = replace(view.type, strides=tuple(strides), is_slice=True)
    return ArrayView(view_type, view.reference, fix_axis(view, axis, start).offsets, tuple(shape))


def select_view(context: Context, view: ArrayView, indices: Iterable[Term | sequences.Slice]) -> ArrayView:
    """Return `view[indices]` as a view, which has rank 0 for one element."""
    axis = 0
    for index in indices:
        if axis >= view.type.rank:
            raise Unsupported(
                "too many indices; a 2-D array needs the hint np.ndarray[tuple[int, int], np.dtype[...]]"
            )
        if isinstance(index, Term):
            position = sequences.normalize_index(
                context, index, view.shape[axis], view.type.kind, view.type.is_slice
            )
            view = fix_axis(view, axis, position)
        else:
            view, axis = _slice_axis(context, view, axis, index), axis + 1
    return view


def index_array(context: Context, array: ArrayView, indices: list[Term | sequences.Slice]) -> Value:
    view = select_view(context, array, indices)
    has_slice = any(isinstance(index, sequences.Slice) for index in indices)
    if has_slice and array.type.kind is Kind.KERNEL_ARRAY and not context.mode.is_compiled:
        # Interpreted, a kernel array is a list, whose slice is a copy.
        if context.mode.is_code or len(indices) > 1:
            raise Unsupported(
                "a slice of a kernel array in code that Numba cannot compile; use a comprehension"
            )
        return sequences.create_container(context, read_array(context, view), Kind.LIST, is_view=True)
    return read_element(context, view)


def read_element(context: Context, view: ArrayView) -> Value:
    """Return the element of a view of rank 0, and any other view itself."""
    if view.type.rank:
        return view
    if view.type.may_be_uninitialized:
        is_initialized = context.load(ty.get_initialization_field(view.type), view.reference, *view.offsets)
        context.require(is_initialized, INITIALIZED, ir.ObligationKind.INITIALIZATION)
    return Scalar(
        context.load(ty.get_array_field(view.type), view.reference, *view.offsets),
        get_element_type(context, view),
    )


def is_initialized(context: Context, view: ArrayView) -> Term:
    """Return whether every element of `view` has been written."""
    if not view.type.may_be_uninitialized:
        return TRUE
    if view.type.rank == 0:
        return context.load(ty.get_initialization_field(view.type), view.reference, *view.offsets)
    return comprehensions.quantify_range(
        context, ZERO, view.shape[0], lambda index: is_initialized(context, fix_axis(view, 0, index))
    )


def require_initialized(context: Context, view: ArrayView) -> None:
    if context.mode.is_domain_checked:
        context.require(is_initialized(context, view), INITIALIZED, ir.ObligationKind.INITIALIZATION)


def load_reader(context: Context, view: ArrayView) -> Reader:
    """Return the present elements of `view`, as a function of its indices."""
    require_initialized(context, view)
    contents = context.load(ty.get_array_field(view.type), view.reference)
    return lambda *indices: select(contents, *compute_positions(view, *indices))


def read_array(context: Context, view: ArrayView) -> Sequence:
    """Return the elements of a 1-D array, or the rows of a 2-D array as views."""
    if view.type.rank == 1:
        return copy_array(context, view)
    row_type = fix_axis(view, 0, ZERO).type
    return Sequence(
        ty.SequenceType(row_type, view.type.kind), view.shape[0], lambda index: fix_axis(view, 0, index)
    )


def copy_array(context: Context, view: ArrayView) -> Sequence:
    """Return the elements as nested sequence values."""
    read, element = load_reader(context, view), get_element_type(context, view)
    row_type = ty.SequenceType(element, view.type.kind)

    def get_row(*outer: Term) -> Sequence:
        return Sequence(row_type, view.shape[-1], lambda index: Scalar(read(*outer, index), element))

    return (
        get_row()
        if view.type.rank == 1
        else Sequence(ty.SequenceType(row_type, view.type.kind), view.shape[0], get_row)
    )


def convert_element(context: Context, array: ty.ArrayType, value: Value) -> Term:
    """Return `value` as the array stores it."""

    def convert_option(option: Value) -> Value:
        if not isinstance(option, Scalar):
            raise Unsupported(f"storing a {describe_type(option)} in an array")
        sort = array.element.sort
        if array.kind is Kind.KERNEL_ARRAY and not context.mode.is_compiled and option.sort is not sort:
            # A list would keep the type, and an array convert it. They agree on values that convert exactly.
            if sort is not FLOAT or option.sort not in (BOOL, INT):
                return wrap_term(_convert_to_integer(context, array, option))
            limit = arithmetic.MAX_EXACT_INTEGER
            context.require(
                t.between(-limit, arithmetic.get_number(option), limit), "the integer is exact as a float"
            )
        if sort is FLOAT:
            return wrap_term(arithmetic.convert_to_float(context, option))
        if sort is BOOL and (option.sort is BOOL or not context.mode.is_compiled):
            return wrap_term(comparison.convert_to_bool(context, option))
        return wrap_term(_convert_to_integer(context, array, option))

    return arithmetic.get_term(context.dispatch(value, convert_option))


def _convert_to_integer(context: Context, array: ty.ArrayType, value: Scalar) -> Term:
    if array.element.sort is not INT or value.sort not in (BOOL, INT):
        raise Unsupported(f"storing a {value.sort} in an array of {array.element.sort}")
    number = arithmetic.get_number(value)
    if not 0 < value.type.bits <= array.element.bits:
        is_representable = arithmetic.is_representable(number, array.element.bits)
        if context.mode.is_domain_checked:
            arithmetic.require_fit(context, number, array.element.bits)
        else:  # the field's type promises the range
            context.raise_unless(is_representable, OverflowError, "the integer fits in the array")
    return number


def store_scalar(context: Context, view: ArrayView, value: Value) -> None:
    """Store the scalar `value` in every element of `view`."""
    if view.type.rank and view.type.kind is Kind.KERNEL_ARRAY and not context.mode.is_compiled:
        raise Unsupported(
            "assignment to a row or a slice of a kernel array in code that Numba cannot compile"
        )
    element = convert_element(context, view.type, value)
    effects.write_array(context, view, lambda *positions: element)


def list_write_assumptions(view: ArrayView) -> list[str]:
    """Return what a write to `view` needs of the arguments' memory, which no hint can state."""
    if not (sites := ty.get_parameter_sites(view.type.sites)):
        return []
    if view.type.kind is Kind.KERNEL_ARRAY:
        return ["each written kernel array is writable, and its elements do not overlap"]
    return [f"{site.path} is writable, and its elements do not overlap" for site in sites]


def require_empty_shape_limit(context: Context, shape: list[Term]) -> None:
    """Memory does not limit the axes of an empty array, but NumPy and the proofs of callees do."""
    if len(shape) > 1:
        is_empty = t.or_(*(t.eq(length, ZERO) for length in shape))
        is_small = t.and_(*map(memory.is_within_limit, shape))
        context.require(t.implies(is_empty, is_small), "no axis of an empty array is longer than 2**56")


def allocate_array(
    context: Context, shape: list[Term], element: ty.ScalarType, read: Reader | None
) -> ArrayView:
    """Return a new array whose elements `read` gives, or that is uninitialized."""
    context.raise_unless(
        t.and_(*(t.le(ZERO, length) for length in shape)), ValueError, "no dimension is negative"
    )
    is_small = t.and_(*map(memory.is_within_limit, shape))
    memory.record_use(context, MemoryUse.ALLOCATES)
    if context.mode.is_code:
        context.unit.assumptions["each new array fits in memory"] = None
    if not context.mode.is_code or memory.is_speculative(context):
        context.raise_unless(is_small, MemoryError, "the array fits in memory")
    context.unit.has_arrays = True
    kind = Kind.KERNEL_ARRAY if context.mode.is_compiled else Kind.ARRAY
    element = replace(element, is_numpy=not context.mode.is_compiled)
    array_type = ty.ArrayType(element, kind, (1,) * len(shape), frozenset([context.key]), False, read is None)
    context.emit(ir.Allocate(reference := context.declare("array", REFERENCE)))
    field, flag_field = ty.get_array_field(array_type), ty.get_initialization_field(array_type)
    contents = context.havoc("empty", field.type) if read is None else context.materialize(read, field.type)
    context.emit(ir.Store(field, reference, (), contents))
    flags = context.materialize(lambda *indices: FALSE if read is None else TRUE, flag_field.type)
    context.emit(ir.Store(flag_field, reference, (), flags))
    return ArrayView(array_type, reference, (ZERO,) * len(shape), tuple(shape))
