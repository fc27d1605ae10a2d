"""`ForAll` and `Tabulate`: expanded over listed indices, or executed once for a bound variable."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Field, Type, get_integer_limits
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.quantifiers import create_fresh_variable, forall, substitute
from provenn_proofs.checker.logic.terms import FALSE, TRUE, ZERO, Term
from provenn_proofs.checker.vcgen.heap import FieldContents, Map, merge_maps
from provenn_proofs.checker.vcgen.intervals import simplify_comparison
from provenn_proofs.checker.vcgen.state import State, split_path
from provenn_proofs.checker.vcgen.symbols import REFERENCE_GAP

if TYPE_CHECKING:
    from provenn_proofs.checker.vcgen.generator import Generator


def execute_for_all(generator: Generator, statement: ir.ForAll, state: State) -> list[State] | None:
    start, stop = generator.evaluate(statement.start, state), generator.evaluate(statement.stop, state)
    indices = generator.list_indices(start, stop, state)
    if indices is None:
        index = _create_binder(state)
        is_in_range = t.within(start, index, stop)
        body_state = _execute_body(generator, statement, index, is_in_range, state, is_bound=True)
        result = TRUE
        if body_state is not None:
            result = forall(
                [index], t.implies(is_in_range, generator.evaluate(statement.condition, body_state))
            )
    else:
        result = TRUE
        for constant in map(t.constant, indices):
            is_in_range = t.within(start, constant, stop)
            if (
                body_state := _execute_body(
                    generator, statement, constant, t.and_(result, is_in_range), state
                )
            ) is not None:
                result = t.and_(
                    result, t.implies(is_in_range, generator.evaluate(statement.condition, body_state))
                )
    state.variables[statement.target] = result
    return None


def execute_tabulate(generator: Generator, statement: ir.Tabulate, state: State) -> list[State] | None:
    length = generator.evaluate(statement.length, state)
    indices = generator.list_indices(ZERO, length, state)
    generator.havoc_variables(statement.targets, state)
    if indices is None:
        _tabulate_symbolically(generator, statement, length, state)
        return None
    rows: dict[Term, list[Term | Map]] = {}
    for constant in map(t.constant, indices):
        if (
            body_state := _execute_body(generator, statement, constant, t.lt(constant, length), state)
        ) is not None:
            rows[constant] = [generator.evaluate_operand(value, body_state) for value in statement.values]
            state.heap = body_state.heap  # it differs in new objects only
    for position, target in enumerate(statement.targets if rows else ()):
        state.variables[target] = _create_table({index: row[position] for index, row in rows.items()})
    return None


def _create_binder(state: State) -> Term:
    return create_fresh_variable() if state.binders else t.variable("i")


def _execute_body(
    generator: Generator,
    statement: ir.ForAll | ir.Tabulate,
    index: Term,
    guard: Term,
    state: State,
    is_bound: bool = False,
) -> State | None:
    """Execute the body where `guard` holds, and copy the assumptions that it makes to `state`."""
    if state.decide(guard) is FALSE:
        return None
    generator.budget.raise_if_exhausted()
    body_state = state.copy()
    body_state.variables[statement.index] = index
    body_state.binders += (index,) if is_bound else ()
    body_state.extend_path(guard, is_branch=True)
    diverted_count, raised_counts = (
        generator.diverted_count,
        [len(states) for _, states in generator.handlers],
    )
    start_node = body_state.path
    final_state = generator.execute_merged(statement.body, body_state)
    if raised_counts != [len(states) for _, states in generator.handlers]:
        raise Unsupported("an exception that leaves a comprehension and is caught")
    generator.diverted_count = diverted_count
    condition, assumptions = (FALSE, []) if final_state is None else split_path(final_state.path, start_node)
    for fact, about in [*assumptions, (condition, None)]:
        if fact is not TRUE:
            state.extend_path(forall([index] if is_bound else [], t.implies(guard, fact)), about=about)
    return final_state


def _read_value(value: Term | Map, indices: Sequence[Term]) -> Term:
    return value(*indices) if isinstance(value, Map) else value


def _create_table(entries: dict[Term, Term | Map]) -> Map:
    def read(index: Term, *indices: Term) -> Term:
        if index in entries:
            return _read_value(entries[index], indices)
        *others, (_, last) = entries.items()
        result = _read_value(last, indices)
        for key, value in reversed(others):
            result = t.ite(t.eq(index, key), _read_value(value, indices), result)
        return result

    return Map(read)


def _instantiate_binder(value: Term | Map, binder: Term, index: Term, indices: Sequence[Term]) -> Term:
    placeholders = [create_fresh_variable() for _ in indices]  # `indices` may mention `binder` itself
    return substitute(
        _read_value(value, placeholders), {binder: index, **dict(zip(placeholders, indices, strict=True))}
    )


def _read_within_limits(value: Term | Map, binder: Term, value_type: Type, *indices: Term) -> Term:
    """Keep the entries past a table's end within `value_type`, as a loop's havoc assumes of every entry."""
    entry = _read_value(value, indices)
    if binder not in entry.variables:
        return entry
    if value_type.is_length:
        bounds = [t.le(ZERO, entry)]
    else:
        lower, upper = map(t.constant, get_integer_limits(value_type.bits))
        bounds = [t.le(lower, entry), t.le(entry, upper)]
    return t.ite(t.and_(*map(simplify_comparison, bounds)), entry, ZERO)


def _tabulate_symbolically(generator: Generator, statement: ir.Tabulate, length: Term, state: State) -> None:
    binder, first_reference = _create_binder(state), generator.symbols.next_reference
    body_state = _execute_body(
        generator, statement, binder, t.within(ZERO, binder, length), state, is_bound=True
    )
    if body_state is None:
        return
    has_allocated = generator.symbols.next_reference != first_reference
    families: dict[Term, Term] = {}
    for target, expression in zip(statement.targets, statement.values, strict=True):
        value = generator.evaluate_operand(expression, body_state)
        if target.data.type.is_reference and has_allocated:
            if not isinstance(value, Term) or not value.is_constant or state.binders:
                raise Unsupported("a comprehension of unknown length that builds these nested lists")
            if value.data >= first_reference:
                families[value] = families.get(value) or _allocate_family(
                    generator, value, binder, body_state, state
                )
                # A read past the end must still give an allocated reference, as `Load` assumes.
                state.extend_path(t.le(length, t.constant(REFERENCE_GAP)))
                is_member = t.within(ZERO, binder, t.constant(REFERENCE_GAP))
                value = t.ite(is_member, t.add(families[value], binder), families[value])
        if target.data.type.is_length or target.data.type.bits:
            value = Map(partial(_read_within_limits, value, binder, target.data.type))
        state.variables[target] = Map(
            lambda index, *indices, value=value: _instantiate_binder(value, binder, index, indices)
        )


def _allocate_family(
    generator: Generator, reference: Term, binder: Term, body_state: State, state: State
) -> Term:
    """Give the object `reference`, which the body allocates, one copy for each index. Return the first."""
    first = t.constant(generator.symbols.allocate_references(REFERENCE_GAP))
    heap: dict[Field, FieldContents] = dict(state.heap)

    def load_member(template: Map, outer: FieldContents, member: Term) -> Map:
        index = t.sub(member, first)
        bounds = t.le(ZERO, index), t.lt(index, t.constant(REFERENCE_GAP))
        copy = Map(lambda *indices: _instantiate_binder(template, binder, index, indices))
        return merge_maps(t.and_(*map(simplify_comparison, bounds)), copy, outer.load(member))

    for field, contents in body_state.heap.items():
        if reference not in contents.entries and contents is state.heap.get(field):
            continue
        if field.type.is_reference:
            raise Unsupported("a comprehension of unknown length that builds lists of mutable lists")
        load = partial(load_member, contents.load(reference), generator.get_field(field, state))
        heap[field] = FieldContents(FieldContents(load).load)
    state.heap = heap
    return first
