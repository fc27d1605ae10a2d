"""Writes to the heap, with their obligations: frame conditions, aliasing and element types."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from types import FunctionType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import arrays, comprehensions, memory, sequences, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context, Restart
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.unit import MemoryUse
from provenn_proofs.checker.frontend.values import ArrayView, ListReference, Reader, Sequence, Value
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import LIST_LENGTH, Field, select
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import FALSE, TRUE, ZERO, Term
from provenn_spec.frames import get_modifies_set, is_covered

type HeapObject = ListReference | ArrayView
# Gives the condition that the predicate holds for some object of a set, which may have unknown size.
type ObjectSet = Callable[[Callable[[HeapObject], Term]], Term]


def walk_arguments(arguments: Mapping[str, Value]) -> Iterator[tuple[str, Term, Value]]:
    """Yield the path of each value inside tuples and unions, the condition that it exists, and the value."""

    def walk_value(path: str, condition: Term, value: Value) -> Iterator[tuple[str, Term, Value]]:
        if isinstance(value, values.Tuple):
            names = getattr(value.record, "_fields", range(len(value.items)))
            for name, item in zip(names, value.items, strict=True):
                yield from walk_value(f"{path}.{name}", condition, item)
        elif isinstance(value, values.Union):
            for test, option in values.list_cases(value):
                yield from walk_value(path, t.and_(condition, test), option)
                condition = t.and_(condition, t.not_(test))
        else:
            yield path, condition, value

    for name, value in arguments.items():
        yield from walk_value(name, TRUE, value)


def _has_heap_objects(value_type: ty.Type) -> bool:
    return any(isinstance(part, ty.ListType | ty.ArrayType) for part in ty.walk_type(value_type))


def capture_objects(context: Context, condition: Term, value: Value) -> ObjectSet:
    """Return the lists and arrays that `value` is or now holds, at any depth."""
    parts: list[ObjectSet] = []
    if isinstance(value, ListReference | ArrayView):
        parts.append(lambda predicate: predicate(value))
    if isinstance(value, ListReference | Sequence) and _has_heap_objects(value.type.element):
        rows = sequences.read_sequence(context, value)

        def test_row(predicate: Callable[[HeapObject], Term], index: Term) -> Term:
            members = walk_arguments({"row": rows.get_item(index)})
            return t.not_(
                t.or_(*(capture_objects(context, exists, row)(predicate) for _, exists, row in members))
            )

        parts.append(
            lambda predicate: t.not_(
                comprehensions.quantify_range(context, ZERO, rows.length, partial(test_row, predicate))
            )
        )
    return lambda predicate: t.and_(condition, t.or_(*(part(predicate) for part in parts)))


def may_overlap(context: Context, first: HeapObject, second: HeapObject) -> Term:
    """Return a condition that holds whenever the two objects share an element."""
    if isinstance(first, ListReference) or isinstance(second, ListReference):
        return t.eq(first.reference, second.reference) if type(first) is type(second) else FALSE
    is_same_array = FALSE
    if ty.get_array_field(first.type) == ty.get_array_field(second.type):
        axes = zip(first.offsets, second.offsets, first.type.strides, second.type.strides, strict=True)
        same_rows = [t.eq(left, right) for left, right, *strides in axes if strides == [0, 0]]
        is_same_array = t.and_(t.eq(first.reference, second.reference), *same_rows)
    pairs = [
        frozenset([left.path, right.path])
        for left in ty.get_parameter_sites(first.type.sites)
        for right in ty.get_parameter_sites(second.type.sites)
    ]
    return t.or_(is_same_array, *(context.unit.overlaps.get(pair, FALSE) for pair in pairs))


@dataclass
class FrameCondition:
    """The arguments of one call that `@modifies` lists, and the others."""

    function: FunctionType
    writable: list[ObjectSet]
    protected: dict[str, list[ObjectSet]]


def capture_frame_condition(
    context: Context, function: FunctionType, arguments: Mapping[str, Value]
) -> FrameCondition | None:
    if (modifies_set := get_modifies_set(function)) is None:
        return None
    frame = FrameCondition(function, [], {})
    for path, condition, value in walk_arguments(arguments):
        if _has_heap_objects(value.type):
            group = frame.writable if is_covered(path, modifies_set) else frame.protected.setdefault(path, [])
            group.append(capture_objects(context, condition, value))
    return frame


def _is_contained(target: HeapObject, other: HeapObject) -> Term:
    """Return a condition under which every element of `target` is an element of `other`."""
    is_same_object = t.eq(target.reference, other.reference) if type(other) is type(target) else FALSE
    if isinstance(target, ListReference) or isinstance(other, ListReference):
        return is_same_object
    if ty.get_array_field(target.type) != ty.get_array_field(other.type):
        return FALSE
    if other.type.is_slice and target.type.rank:
        return t.constant(target == other)
    has_free_axis = any(
        stride and not other_stride
        for stride, other_stride in zip(target.type.strides, other.type.strides, strict=True)
    )
    return FALSE if has_free_axis else t.and_(is_same_object, arrays.is_in_view(other, *target.offsets))


def check_frame_conditions(context: Context, target: HeapObject, is_changed: Callable[[], Term]) -> None:
    for frame in context.unit.frame_conditions:
        is_writable = t.or_(*(objects(partial(_is_contained, target)) for objects in frame.writable))
        for path, groups in frame.protected.items() if is_writable is not TRUE else ():
            is_protected = t.or_(*(objects(partial(may_overlap, context, target)) for objects in groups))
            if (condition := t.or_(is_writable, t.not_(is_protected))) is not TRUE:
                description = (
                    f"`{path}`, which @modifies of {frame.function.__name__} does not list, is not written"
                )
                context.emit(
                    ir.Assert(
                        condition, context.create_origin(ir.ObligationKind.FRAME, description), is_changed()
                    )
                )


def record_write(
    context: Context, target: HeapObject, is_resized: bool, is_changed: Callable[[], Term] = lambda: TRUE
) -> None:
    sites = ty.get_parameter_sites(target.type.sites)
    if ty.GLOBAL_SITE in sites:
        raise Unsupported("a write to a global list or a default argument")
    unit = context.unit
    if is_resized:
        memory.record_use(context, MemoryUse.BUILDS_SEQUENCE)
    if isinstance(target, ArrayView):
        unit.assumptions.update(dict.fromkeys(arrays.list_write_assumptions(target)))
    has_references = (
        bool(sites) and isinstance(target, ListReference) and _has_heap_objects(target.type.element)
    )
    unit.summary = replace(
        unit.summary,
        writes=unit.summary.writes | {(site.path, is_resized) for site in sites},
        stores_references=unit.summary.stores_references or has_references,
    )
    check_frame_conditions(context, target, is_changed)
    if sites and isinstance(target, ListReference):
        _check_other_element_types(context, target, is_resized)


def _check_other_element_types(context: Context, target: ListReference, is_resized: bool) -> None:
    """One list may be passed under two element types, whose heap fields differ. Only one may be in use."""
    unit, block, own_element = context.unit, ir.Block([]), ty.erase_sites(target.type.element)
    context.emit(block)
    late_context = replace(context, statements=block.body)

    def is_stale(list_type: ty.Type) -> bool:
        """Return whether a read as `list_type` would miss the write. With disjoint types it is empty."""
        if not isinstance(list_type, ty.ListType):
            return False
        element = ty.erase_sites(list_type.element)
        is_read = element != own_element and element in unit.read_element_types
        return is_read and (is_resized or not ty.are_disjoint(element, own_element))

    def is_confused(other: HeapObject) -> Term:
        return t.eq(target.reference, other.reference) if is_stale(other.type) else FALSE

    def emit_obligation() -> None:
        arguments = unit.arguments | {
            f"global list {-global_list.reference.data}": global_list
            for _, global_list in unit.global_lists.values()
        }
        for path, condition, value in walk_arguments(arguments):
            if any(map(is_stale, ty.walk_type(value.type))):
                if any(
                    block in ir.walk_statements(procedure.body)
                    for procedure in unit.recursive_procedures.values()
                ):
                    raise Unsupported(f"a recursive function that writes to a list that may be `{path}`")
                with late_context.override(statements=[]):  # on entry: a row may be removed and still be read
                    objects = capture_objects(late_context, condition, value)
                    unit.procedure.body[:0] = late_context.statements
                description = f"the list is not also `{path}`, which has another element type"
                late_context.require(t.not_(objects(is_confused)), description, ir.ObligationKind.ALIASING)

    unit.deferred.append(emit_obligation)


def get_writable_list(context: Context, value: Value) -> ListReference:
    """Return `value` as a list on the heap. This may restart the lowering."""
    if isinstance(value, Sequence | ListReference) and value.type.kind in ty.LIST_KINDS:
        context.raise_unless(
            t.not_(values.get_tuple_flag(value)), TypeError, "the sequence is a list, not a tuple"
        )
        if isinstance(value, ListReference):
            return value
        context.unit.move_to_heap(value.type.sites)
    is_plain_tuple = isinstance(value, values.Tuple) and value.record is None  # a class may define the write
    if is_plain_tuple or isinstance(value, values.Scalar) or value == values.NONE:
        context.raise_exception(TypeError, f"the operand is a list, not {values.describe_type(value)}")
    raise Unsupported(f"a write to a {values.describe_type(value)}")


def _include_element_sites(context: Context, list_type: ty.ListType, element: ty.Type) -> None:
    """Restart unless every reference to a local list of `list_type` includes the sites of `element`."""
    for site in list_type.sites.difference(ty.get_parameter_sites(list_type.sites)):
        if not ty.is_subtype(element, context.unit.get_inferred_type(site, ty.NEVER)):
            context.unit.widen_type(site, ty.join_types(list_type.element, element))
            raise Restart


def _ensure_element_type(context: Context, target: ListReference, element: ty.Type) -> None:
    unit, is_parameter = context.unit, bool(ty.get_parameter_sites(target.type.sites))
    if values.has_transient_parts(element):
        raise Unsupported(f"a {ty.format_type(element)} inside a list")
    is_same_layout = ty.is_subtype(ty.erase_sites(element), ty.erase_sites(target.type.element))
    if is_same_layout and ty.collect_sites(element):  # `target` may join several lists
        _include_element_sites(context, target.type, element)
    if is_same_layout and is_parameter:
        # A stored list can now be written through the parameter, whose type does not name the list's site.
        for stored, expected in product(ty.walk_type(element), ty.walk_type(target.type.element)):
            if isinstance(stored, ty.ListType) and isinstance(expected, ty.ListType):
                is_alike = ty.erase_sites(stored.element) == ty.erase_sites(expected.element)
                if is_alike and ty.collect_sites(expected.element):
                    _include_element_sites(context, stored, expected.element)
        return
    if is_parameter:
        value_lists = [
            part.sites for part in ty.walk_type(element) if isinstance(part, ty.SequenceType) and part.sites
        ]
        if value_lists and _has_heap_objects(target.type.element):
            unit.move_to_heap(value_lists[0])
        for stored, expected in product(*map(ty.get_options, (element, target.type.element))):
            if isinstance(stored, ty.ListType) and isinstance(expected, ty.ListType):
                is_local = not ty.get_parameter_sites(stored.sites)
                if is_local and stored.element == ty.NEVER != expected.element:  # as in `grid.append([])`
                    _ensure_element_type(context, replace(target, type=stored), expected.element)
        raise Unsupported(
            f"storing a {ty.format_type(element)} in an argument of type {values.describe_type(target)}"
        )
    if not ty.is_subtype(element, target.type.element):
        joined_value = ty.join_types(target.type.element, element)
        if context.mode.is_compiled and len(ty.get_options(joined_value)) > 1:
            raise Unsupported(
                f"storing a {ty.format_type(element)} in a compiled {values.describe_type(target)}"
            )
        for site in target.type.sites:
            unit.widen_type(site, joined_value)
        raise Restart


def store_list_contents(
    context: Context, target: ListReference, contents: Sequence, *, stores_length: bool = True
) -> None:
    fields = ty.get_list_fields(target.type.element)
    readers = values.flatten_elements(contents, target.type.element)
    maps = [context.materialize(reader, field.type) for reader, field in zip(readers, fields, strict=True)]
    for field, mapping in zip(fields, maps, strict=True):
        context.emit(ir.Store(field, target.reference, (), mapping))
    if stores_length:
        context.emit(ir.Store(LIST_LENGTH, target.reference, (), contents.length))


def replace_list_contents(
    context: Context, target: ListReference, contents: Sequence, *, is_resized: bool = True
) -> None:
    _ensure_element_type(context, target, contents.type.element)

    def is_changed() -> Term:
        old = sequences.read_sequence(context, target)
        fields = ty.get_list_fields(target.type.element)
        readers = (values.flatten_elements(sequence, target.type.element) for sequence in (old, contents))
        differences = [
            t.not_(t.eq(read_old(ZERO), read_new(ZERO)))
            for field, read_old, read_new in zip(fields, *readers, strict=True)
            if field.type.arity == 1
        ]
        return t.or_(
            t.not_(t.eq(old.length, contents.length)), t.and_(t.lt(ZERO, old.length), t.or_(*differences))
        )

    record_write(context, target, is_resized, is_changed)
    store_list_contents(context, target, contents, stores_length=is_resized)


def store_list_item(
    context: Context, target: ListReference, position: Term, value: Value, *, is_appended: bool = False
) -> None:
    _ensure_element_type(context, target, value.type)
    pairs = list(
        zip(
            ty.get_list_fields(target.type.element),
            values.flatten_value(value, target.type.element),
            strict=True,
        )
    )

    def is_changed() -> Term:
        scalars = [(field, reader) for field, reader in pairs if field.type.arity == 1 and not is_appended]
        return t.or_(
            *(
                t.not_(t.eq(context.load(field, target.reference, position), read()))
                for field, read in scalars
            ),
            t.constant(not scalars),
        )

    record_write(context, target, is_appended, is_changed)
    for field, reader in pairs:
        if field.type.arity == 1:
            context.emit(ir.Store(field, target.reference, [position], reader()))
        else:
            _update_map(
                context,
                field,
                target.reference,
                lambda index, *_: t.eq(index, position),
                lambda _, *rest: reader(*rest),
            )
    if is_appended:
        context.emit(ir.Store(LIST_LENGTH, target.reference, (), t.add(position, t.ONE)))


def _update_map(
    context: Context, field: Field, reference: Term, is_updated: Reader, read_new: Reader
) -> None:
    old = context.load(field, reference)
    new = context.materialize(
        lambda *indices: t.ite(is_updated(*indices), read_new(*indices), select(old, *indices)), field.type
    )
    context.emit(ir.Store(field, reference, (), new))


def write_array(context: Context, view: ArrayView, read_new: Reader) -> None:
    """Give each element of `view` the value that `read_new` has at its position in the whole array."""
    field = ty.get_array_field(view.type)

    def is_changed() -> Term:
        return (
            TRUE
            if view.type.rank
            else t.not_(t.eq(context.load(field, view.reference, *view.offsets), read_new()))
        )

    record_write(context, view, False, is_changed)
    context.unit.written_arrays.append(view)
    updates: list[tuple[Field, Reader]] = [(field, read_new)]
    if view.type.may_be_uninitialized:
        updates.append((ty.get_initialization_field(view.type), lambda *positions: TRUE))
    for updated_field, read in updates:
        if view.type.rank == 0:
            context.emit(ir.Store(updated_field, view.reference, view.offsets, read()))
        else:
            _update_map(context, updated_field, view.reference, partial(arrays.is_in_view, view), read)
    _havoc_overlapping_arrays(context, view)


def _havoc_overlapping_arrays(context: Context, view: ArrayView) -> None:
    """Another kernel argument may share part of its memory with `view`, at an unknown offset and type."""
    paths = [site.path for site in ty.get_parameter_sites(view.type.sites)]
    for path, _, other in walk_arguments(context.unit.arguments) if paths and context.unit.overlaps else ():
        overlap = t.or_(*(context.unit.overlaps.get(frozenset([path, own]), FALSE) for own in paths))
        if isinstance(other, ArrayView) and overlap is not FALSE:
            field = ty.get_array_field(other.type)
            is_same = (
                t.eq(view.reference, other.reference) if field == ty.get_array_field(view.type) else FALSE
            )

            def havoc_other(field: Field = field, reference: Term = other.reference) -> None:
                context.emit(ir.Store(field, reference, (), context.havoc("overlapping", field.type)))

            context.emit(ir.If(t.and_(overlap, t.not_(is_same)), context.lower_block(havoc_other), [], True))


def havoc_object(context: Context, value: Value, is_resized: bool) -> Value:
    """Give unknown contents to a list or an array that a callee writes."""
    if isinstance(value, ArrayView):
        write_array(
            context, value, partial(select, context.havoc("written", ty.get_array_field(value.type).type))
        )
    elif isinstance(value, Sequence) and value.type.kind is not Kind.TUPLE:
        context.unit.move_to_heap(value.type.sites)
    elif isinstance(value, ListReference):
        record_write(context, value, is_resized)
        for field in (*ty.get_list_fields(value.type.element), *[LIST_LENGTH] * is_resized):
            context.emit(ir.Store(field, value.reference, (), context.havoc("written", field.type)))
    return values.NONE


def are_separate(context: Context, arguments: Mapping[str, Value], is_written: Callable[[str], bool]) -> Term:
    """Return whether no written array among `arguments` overlaps another of them."""
    views = [
        (path, exists, value)
        for path, exists, value in walk_arguments(arguments)
        if isinstance(value, ArrayView)
    ]
    return t.and_(
        *(
            t.not_(t.and_(exists, other_exists, may_overlap(context, view, other)))
            for index, (path, exists, view) in enumerate(views)
            for other_path, other_exists, other in views[:index]
            if is_written(path) or is_written(other_path)
        )
    )


def list_loaded_references(body: list[ir.Statement], target: ListReference) -> list[Term]:
    """Return the references through which `body` may read `target`."""
    fields = {LIST_LENGTH, *ty.get_list_fields(target.type.element)}
    statements = list(ir.walk_statements(body))
    local_variables = {
        variable
        for statement in statements
        for variable in (*ir.get_targets(statement), getattr(statement, "index", None))
    }
    references = [
        statement.reference
        for statement in statements
        if isinstance(statement, ir.Load) and statement.field in fields
    ]
    if any(isinstance(statement, ir.Call) for statement in statements) or any(
        reference.variables & local_variables for reference in references
    ):
        raise Unsupported("extend() with an iterator that may read the list; use a list comprehension")
    return references
