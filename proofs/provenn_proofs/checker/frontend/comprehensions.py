"""Comprehensions and generator expressions, as quantifiers and tabulated maps."""

import ast
from collections.abc import Callable
from collections.abc import Sequence as AbstractSequence
from dataclasses import replace
from functools import lru_cache, partial

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    comparison,
    effects,
    expressions,
    folds,
    loops,
    memory,
    sequences,
    statements,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.arithmetic import get_term
from provenn_proofs.checker.frontend.context import (
    Checking,
    Context,
    Diverged,
    list_names,
)
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.values import Generator, Sequence, Value, wrap_term
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Type, select
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, INT, ONE, TRUE, ZERO, Term
from provenn_proofs.checker.source import find_assigned_names

_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def _lower_element(context: Context, lower: Callable[[], Value]) -> tuple[list[ir.Statement], Value]:
    """Lower the body of a quantifier. The value is NO_VALUE if it always raises."""
    with context.override(statements=[], mode=context.enter_quantifier_mode()):
        try:
            value = context.evaluate_total(lower) if context.mode.checking is Checking.TOTAL else lower()
        except Diverged:
            value = values.NO_VALUE
        context.forbid_writes(context.statements, "a write inside a comprehension")
        return context.statements, value


def quantify_range(context: Context, start: Term, stop: Term, holds_at: Callable[[Term], Term]) -> Term:
    """Return `all(holds_at(index) for index in range(start, stop))`."""
    if t.le(stop, start) is TRUE:
        return TRUE
    index, target = context.declare("index", Type(INT)), context.declare("all", Type(BOOL))
    with context.override(mode=replace(context.mode, is_speculative=True)):
        body, value = _lower_element(context, lambda: wrap_term(holds_at(index)))
    if value == values.NO_VALUE:
        body.append(ir.Havoc([unknown := context.declare("undefined", Type(BOOL))]))
        value = wrap_term(unknown)
    if not body and get_term(value) is TRUE:
        return TRUE
    context.emit(ir.ForAll(target, index, start, stop, body, get_term(value)))
    return target


def tabulate_range(context: Context, length: Term, get_element: Callable[[Term], Value]) -> Sequence:
    """Return `[get_element(index) for index in range(length)]`, as a tuple."""
    index = context.declare("index", Type(INT))
    body, value = _lower_element(context, lambda: get_element(index))
    if values.has_transient_parts(value.type):
        raise Unsupported(f"a {values.describe_type(value)} that a comprehension creates")
    if any(part.is_reference for part in ty.get_layout(value.type)) and any(
        isinstance(statement, ir.Allocate) for statement in ir.walk_statements(body)
    ):
        memory.check_object_count(context, length)
    with context.override(statements=body):
        components = context.materialize_value(value, value.type)
    targets = [context.declare("table", part) for part in ty.get_element_layout(value.type)]
    context.emit(ir.Tabulate(targets, index, length, body, components))
    get_item = values.create_item_getter(value.type, [partial(select, target) for target in targets])
    return Sequence(ty.SequenceType(value.type, Kind.TUPLE), length, get_item)


@lru_cache(maxsize=4096)
def _validate_scoping(node: ast.GeneratorExp | ast.ListComp) -> frozenset[str]:
    """Return the targets. All clauses share one scope, so a later target would be unbound or stale."""
    targets = [find_assigned_names(clause.target) for clause in node.generators]
    for index, clause in enumerate(node.generators):
        if clause.is_async or any(
            isinstance(part, ast.Subscript | ast.Attribute) for part in ast.walk(clause.target)
        ):
            raise Unsupported("an asynchronous comprehension, or one that assigns to an element")
        for part, bound_count in [(test, index + 1) for test in clause.ifs] + [(clause.iter, index)] * (
            index > 0
        ):
            if any(later.intersection(list_names(part)) for later in targets[bound_count:]):
                raise Unsupported("a comprehension that reads a name before its own `for` binds it")
    return frozenset[str]().union(*targets)


def create_generator(context: Context, node: ast.GeneratorExp | ast.ListComp) -> Generator:
    _validate_scoping(node)
    source = expressions.evaluate_expression(context, node.generators[0].iter)
    if isinstance(node, ast.GeneratorExp):
        sequences.check_iterable(context, source)  # Python raises also if the generator is never consumed
    return Generator(node, context.scope, source)


def _bind_clause(context: Context, clause: ast.comprehension, item: Value) -> Term:
    """Assign the clause's target in the current scope, and return its filter."""
    statements.assign_target(context, clause.target, item)
    is_kept = TRUE
    for condition in clause.ifs:
        is_kept = comparison.evaluate_conjunction(
            context, is_kept, partial(expressions.evaluate_test, context, condition)
        )
    return is_kept


def _read_speculatively(context: Context, source: Value) -> Sequence:
    """Return every element, although `all` and `any` may stop before a generator computes it."""
    if not isinstance(source, Generator):
        return sequences.read_sequence(context, source)
    inner: Value = source
    while isinstance(inner, Generator):
        if len(inner.node.generators) > 1 and context.mode.checking in (Checking.ASSUMED, Checking.GUARDED):
            raise Unsupported(  # an exception in an element that never runs would exclude the input
                "all() or any() in a precondition, over an inner generator with several `for` clauses"
            )
        inner = inner.source
    with context.override(mode=replace(context.mode, is_speculative=True)):
        return sequences.read_sequence(context, source)


def _quantify_over(context: Context, source: Value, holds_for: Callable[[Value], Term]) -> Term:
    if isinstance(source, values.Range) and source.step == 1:
        return quantify_range(context, source.start, source.stop, lambda index: holds_for(wrap_term(index)))
    if isinstance(source, values.Tuple) and len(source.items) <= loops.MAX_UNROLLED_ITEMS:
        result = TRUE
        for item in source.items:
            result = comparison.evaluate_conjunction(context, result, partial(holds_for, item))
        return result
    sequence = _read_speculatively(context, source)
    return quantify_range(
        context, ZERO, sequence.extent or sequence.length, lambda index: holds_for(sequence.get_item(index))
    )


def _quantify_clauses(
    context: Context, source: Value, clauses: AbstractSequence[ast.comprehension], test: Callable[[], Term]
) -> Term:
    def holds_for(item: Value) -> Term:
        with context.override(scope=context.scope.create_child()):
            is_kept = _bind_clause(context, clauses[0], item)
            return get_term(context.branch(is_kept, lambda: wrap_term(lower_rest()), lambda: wrap_term(TRUE)))

    def lower_rest() -> Term:
        if len(clauses) == 1:
            return test()
        return _quantify_clauses(
            context, expressions.evaluate_expression(context, clauses[1].iter), clauses[1:], test
        )

    return _quantify_over(context, source, holds_for)


def evaluate_all(context: Context, source: Value, expected: bool = True) -> Term:
    """Return whether the truth of every element is `expected`."""

    def is_expected_truth(truth: Term) -> Term:
        return truth if expected else t.not_(truth)

    if not isinstance(source, Generator):
        return _quantify_over(
            context, source, lambda item: is_expected_truth(comparison.convert_to_bool(context, item))
        )
    with context.override(scope=source.scope):
        result = _quantify_clauses(
            context,
            source.source,
            source.node.generators,
            lambda: is_expected_truth(expressions.evaluate_test(context, source.node.elt)),
        )
        if expected and context.unit.reads_annotations and isinstance(source.node.elt, ast.Compare):
            return _restate_transitively(context, source) or result
        return result


def _restate_transitively(context: Context, source: Generator) -> Term | None:
    """Restate "each element is below the next" for all pairs, which the solver cannot derive by itself.

    The forms are `a[i] <= a[i + 1]` over a range, and `a <= b` over `zip(s, s[1:])` or `pairwise(s)`.
    """
    (clause, *others), test = source.node.generators, source.node.elt
    if (
        others
        or clause.ifs
        or not isinstance(test, ast.Compare)
        or len(test.ops) != 1
        or not isinstance(test.ops[0], _ORDERS)
    ):
        return None
    if (adjacent := _find_adjacent_items(context, source, test)) is None:
        return None
    container, start, last, is_ascending = adjacent
    with context.override(mode=replace(context.mode, checking=Checking.TOTAL)):
        sequence = sequences.read_sequence(context, container)
        if not isinstance(sequence.type.element, ty.ScalarType):
            return None
        last = t.sub(sequence.length, ONE) if last is None else last

        def is_ordered(earlier: Term, later: Term) -> Term:
            pair = [sequences.get_item(context, container, index) for index in (earlier, later)]
            return comparison.evaluate_comparison(
                context, type(test.ops[0]), *(pair if is_ascending else pair[::-1])
            )

        return quantify_range(
            context,
            start,
            t.add(last, ONE),
            lambda later: quantify_range(context, start, later, lambda earlier: is_ordered(earlier, later)),
        )


def _find_adjacent_items(
    context: Context, source: Generator, test: ast.Compare
) -> tuple[Value, Term, Term | None, bool] | None:
    """Return the sequence, the first and last index, and whether the left operand is the earlier item."""
    clause, operands = (
        source.node.generators[0],
        [ast.unparse(side) for side in (test.left, test.comparators[0])],
    )
    match clause.target, clause.iter, source.source, test.left:
        case ast.Tuple([ast.Name(first), ast.Name(second)]), ast.Call(
            _, arguments, []
        ), values.LazyIterator() as pairs, _:
            texts = list(map(ast.unparse, arguments))
            is_zip = (
                pairs.name == "zip"
                and len(texts) == 2
                and texts[1] == f"{texts[0]}[1:]"
                and texts[0].isidentifier()
            )
            is_pair = (is_zip or pairs.name == "pairwise") and sorted({first, second}) == sorted(operands)
            if is_pair and isinstance(pairs.sources[0], sequences.CONTAINERS):
                return pairs.sources[0], ZERO, None, operands[0] == first
        case ast.Name(index), _, values.Range(start, stop, 1), ast.Subscript(ast.Name(name) as container) if (
            name != index
        ):
            scope = expressions.find_scope(context.scope, name)
            if scope is not None and not isinstance(scope.variables.get(name), sequences.CONTAINERS):
                return None  # it may be unbound, which raises only if the range is not empty
            for earlier, later, shift in ((index, f"{index} + 1", ZERO), (f"{index} - 1", index, ONE)):
                if set(operands) != {f"{name}[{earlier}]", f"{name}[{later}]"}:
                    continue
                if isinstance(
                    value := expressions.evaluate_expression(context, container), sequences.CONTAINERS
                ):
                    return value, t.sub(start, shift), t.sub(stop, shift), operands[0] == f"{name}[{earlier}]"
    return None


def evaluate_masked_elements(
    context: Context, source: Value
) -> tuple[Sequence, Callable[[Term], Term] | None]:
    """Return an element for each item of the source, and the filter that says which of them count."""
    if not isinstance(source, Generator):
        return sequences.read_sequence(context, source), None
    clause, node = source.node.generators[0], source.node
    with context.override(scope=source.scope, node=node):
        if len(node.generators) > 1:
            start = len(context.statements)
            elements = _evaluate_with_loops(context, source)
            if isinstance(node, ast.GeneratorExp):  # its consumer runs between its elements
                construct = "a write inside a generator expression; use a list comprehension"
                context.forbid_writes(context.statements[start:], construct)
            return elements, None
        items = sequences.read_sequence(context, source.source)

        def get_element(index: Term) -> Value:
            with context.override(scope=context.scope.create_child()):
                is_kept = _bind_clause(context, clause, items.get_item(index))
                value = context.branch(
                    is_kept, lambda: expressions.evaluate_value(context, node.elt), lambda: values.NO_VALUE
                )
                return values.Tuple((wrap_term(is_kept), value))

        table = tabulate_range(context, items.length, get_element)

    def get_part(position: int, index: Term) -> Value:
        entry = table.get_item(index)
        return (
            entry.items[position]
            if isinstance(entry, values.Tuple)
            else (wrap_term(FALSE), values.NO_VALUE)[position]
        )

    elements = Sequence(
        ty.SequenceType(get_part(1, ZERO).type, Kind.TUPLE),
        items.length,
        partial(get_part, 1),
        extent=items.extent,
    )
    return elements, (lambda index: get_term(get_part(0, index))) if clause.ifs else None


def evaluate_elements(context: Context, source: Generator) -> Sequence:
    elements, is_kept = evaluate_masked_elements(context, source)
    return elements if is_kept is None else folds.filter_sequence(context, elements, is_kept)


def _evaluate_with_loops(context: Context, source: Generator) -> Sequence:
    with context.override(scope=context.scope.create_child(), call_stack=(*context.call_stack, source.node)):
        context.unit.inferred.heap_sites.add(context.key)
        result = sequences.create_container(context, values.create_sequence((), Kind.LIST))
        assert isinstance(result, values.ListReference)

        def append_element() -> Value:
            value = expressions.evaluate_value(context, source.node.elt)
            effects.store_list_item(
                context, result, sequences.get_length(context, result), value, is_appended=True
            )
            return values.NONE

        def lower_clause(index: int) -> Value:
            if index == len(source.node.generators):
                return append_element()
            clause = source.node.generators[index]

            def lower_body(item: Value) -> None:
                with context.override(scope=context.scope.create_child()):
                    context.branch(
                        _bind_clause(context, clause, item),
                        partial(lower_clause, index + 1),
                        lambda: values.NONE,
                    )

            items = source.source if index == 0 else expressions.evaluate_expression(context, clause.iter)
            loops.lower_plain_loop(context, clause, items, lower_body)
            return values.NONE

        lower_clause(0)
        return sequences.read_sequence(context, result)
