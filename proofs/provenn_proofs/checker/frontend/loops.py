"""Lowering of `for` and `while`."""

import ast
import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    annotations,
    arithmetic,
    arrays,
    contracts,
    expressions,
    sequences,
    statements,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context, Diverged, Join, Restart, Unreadable
from provenn_proofs.checker.frontend.values import NONE, UNBOUND, Value, wrap_term
from provenn_proofs.checker.inference import templates
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import compute_modifies_set
from provenn_proofs.checker.ir.expressions import Type
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.quantifiers import substitute
from provenn_proofs.checker.logic.terms import INT, ZERO, Term
from provenn_proofs.checker.source import find_assigned_names

MAX_UNROLLED_ITEMS = 4
STATED = "the stated ranking function"


@dataclass
class Cursor:
    """The counter of a `for` loop, which starts at `start` and advances by `step`."""

    start: Term
    step: int
    get_stop: Callable[[], Term]  # emits a load if the source may change
    get_item: Callable[[Term], Value]
    is_fixed: bool  # whether the stop never changes

    def get_distance(self, start: Term, stop: Term) -> Term:
        return t.sub(stop, start) if self.step > 0 else t.sub(start, stop)


@dataclass
class LoopHead:
    """One loop while it is lowered. Inference reads it to propose invariants."""

    node: ast.For | ast.While | ast.comprehension
    heading: annotations.Heading
    cursor: Cursor | None
    counter: Term
    entry_variables: dict[str, Value]
    phis: dict[str, tuple[ty.Type, list[Term]]] = field(default_factory=dict)
    variables: dict[str, Value] = field(default_factory=dict)  # at the head of an iteration

    def bind_target(self, context: Context) -> None:
        """Bind the `for` target as the annotations see it, which may be past the last item."""
        if self.cursor is not None and isinstance(self.node, ast.For):
            if any(isinstance(part, ast.Subscript) for part in ast.walk(self.node.target)):
                raise Unsupported("an annotation in a `for` loop that assigns to an element")
            item = context.evaluate_total(partial(self.cursor.get_item, self.counter))
            if item == values.NO_VALUE:
                context.scope.variables.update(dict.fromkeys(find_assigned_names(self.node.target), item))
            else:
                statements.assign_target(context, self.node.target, item)


def _is_mutable(source: Value) -> bool:
    if isinstance(source, values.LazyIterator):
        return any(map(_is_mutable, source.sources))
    return any(
        isinstance(option, values.ListReference | values.ArrayView) for _, option in values.list_cases(source)
    )


def _create_cursor(context: Context, source: Value) -> Cursor:
    if isinstance(source, values.Range) and abs(source.step) == 1:
        item_type = ty.INT64_TYPE if context.mode.is_compiled else ty.INT_TYPE
        return Cursor(
            source.start,
            source.step,
            lambda: source.stop,
            lambda index: values.Scalar(index, item_type),
            True,
        )
    if isinstance(source, values.Generator):
        raise Unsupported("a loop over a generator; use a list")
    if isinstance(source, values.ArrayView):

        def get_element(index: Term) -> Value:
            return arrays.read_element(context, arrays.fix_axis(source, 0, index))

        return Cursor(ZERO, 1, lambda: source.shape[0], get_element, True)
    if not _is_mutable(source):
        sequence = sequences.read_sequence(context, source)
        return Cursor(ZERO, 1, lambda: sequence.length, sequence.get_item, True)
    return Cursor(
        ZERO,
        1,
        lambda: sequences.read_sequence(context, source).length,
        lambda index: sequences.read_sequence(context, source).get_item(index),
        False,
    )


def lower_loop(context: Context, node: ast.For | ast.While, jumps: statements.Jumps) -> None:
    heading = annotations.parse_heading(context.scope, node.body)
    source = expressions.evaluate_expression(context, node.iter) if isinstance(node, ast.For) else None
    block = ir.Block([])
    on_break, on_exhausted = Join(context, block), Join(context, inner := ir.Block([]))

    def lower_iteration(item: Value, on_continue: Join) -> None:
        if isinstance(node, ast.For):
            statements.assign_target(context, node.target, item)
        statements.lower_body(context, heading.body, statements.Jumps(jumps.on_return, on_break, on_continue))

    context.emit(block)
    with context.override(statements=block.body, node=node):
        if node.orelse:
            context.emit(inner)
        try:
            with context.override(statements=inner.body if node.orelse else block.body):
                _lower_iterations(
                    context, node, heading, source, lower_iteration, on_exhausted if node.orelse else on_break
                )
            if node.orelse:
                on_exhausted.finish()
                statements.lower_body(context, node.orelse, jumps)
                on_break.add_edge()
        except Diverged:
            pass
    on_break.finish()


def lower_plain_loop(
    context: Context, clause: ast.comprehension, source: Value, lower_body: Callable[[Value], None]
) -> None:
    """Lower a loop that assigns no variable and has no annotation."""
    on_exit = Join(context, block := ir.Block([]))
    context.emit(block)
    with context.override(statements=block.body):
        _lower_iterations(
            context,
            clause,
            annotations.Heading([], None, []),
            source,
            lambda item, _: lower_body(item),
            on_exit,
        )
    on_exit.finish()


def _lower_iteration(context: Context, lower: Callable[[Value, Join], None], item: Value) -> None:
    on_continue = Join(context, block := ir.Block([]))
    context.emit(block)
    with context.override(statements=block.body):
        try:
            lower(item, on_continue)
            on_continue.add_edge()
        except Diverged:
            pass
    on_continue.finish()


def _lower_iterations(
    context: Context,
    node: ast.For | ast.While | ast.comprehension,
    heading: annotations.Heading,
    source: Value | None,
    lower: Callable[[Value, Join], None],
    on_exit: Join,
) -> None:
    cursor = None if source is None else _create_cursor(context, source)
    is_annotated = context.unit.reads_annotations and (heading.invariants or heading.ranking_function)
    if cursor is not None and cursor.is_fixed and not is_annotated:
        count = cursor.get_distance(cursor.start, cursor.get_stop())
        if count.is_constant and count.data <= MAX_UNROLLED_ITEMS:
            try:
                for index in range(count.data):
                    _lower_iteration(
                        context, lower, cursor.get_item(t.add(cursor.start, t.constant(index * cursor.step)))
                    )
                on_exit.add_edge()
            except Diverged:
                pass
            return
    head = LoopHead(
        node, heading, cursor, context.declare("counter", Type(INT)), dict(context.scope.variables)
    )
    loop = ir.Loop([], [], context.create_origin(ir.ObligationKind.TERMINATION, "the loop ends"))
    if cursor is not None and cursor.is_fixed:
        loop.max_iterations = cursor.get_distance(cursor.start, cursor.get_stop())
    _enter_loop(context, head)
    before_loop, site = context.statements, context.site
    with context.override(statements=loop.body), contextlib.suppress(Diverged):
        _lower_loop_body(context, head, loop.origin, lower, on_exit)
    if isinstance(source, values.LazyIterator) and source.is_buffered and _is_mutable(source):
        with context.override(site=site):
            context.forbid_writes(loop.body, f"a write while {source.name}() runs over a list or an array")
    if context.unit.reads_annotations:
        context.scope.variables, context.site = dict(head.variables), site
        with context.override(statements=loop.invariants):
            _lower_invariants(context, head)
        templates.propose_invariants(context, head, loop, compute_modifies_set(loop.body))
    before_loop.append(loop)


def _get_key(context: Context, head: LoopHead, name: str) -> Hashable:
    return context.call_stack, head.node, name


def _enter_loop(context: Context, head: LoopHead) -> None:
    """Replace each variable that the loop assigns by phi variables, and assign them."""
    node, scope = head.node, context.scope
    parts = (
        [node.target, *node.body]
        if isinstance(node, ast.For)
        else [node.test, *node.body]
        if isinstance(node, ast.While)
        else []
    )
    targets, initial_values = ([head.counter], [head.cursor.start]) if head.cursor else ([], [])
    for name in sorted(frozenset[str]().union(*map(find_assigned_names, parts))):
        value, key = scope.variables.get(name, UNBOUND), _get_key(context, head, name)
        if isinstance(value, values.Deferred | Unreadable):
            scope.variables[name] = value
        elif value is UNBOUND and key not in context.unit.inferred.types:
            scope.variables[name] = values.Deferred(key)
        elif _cannot_carry_type(value_type := context.unit.get_inferred_type(key, value.type)):
            scope.variables[name] = Unreadable(
                f"`{name}`, which holds a function or a range from an earlier iteration"
            )
        else:
            phis, scope.variables[name] = context.declare_value(name, value_type)
            head.phis[name] = value_type, phis
            targets, initial_values = (
                targets + phis,
                initial_values + context.materialize_value(value, value_type),
            )
    context.emit(ir.Assign(targets, initial_values))
    head.variables = dict(scope.variables)


def _cannot_carry_type(value_type: ty.Type) -> bool:
    singletons = [part.value for part in ty.walk_type(value_type) if isinstance(part, ty.SingletonType)]
    return not all(isinstance(value, values.Static | values.Unbound) for value in singletons)


def _lower_loop_body(
    context: Context, head: LoopHead, origin: ir.Origin, lower: Callable[[Value, Join], None], on_exit: Join
) -> None:
    cursor, node = head.cursor, head.node
    ranks = _evaluate_ranks(context, head)
    if cursor is None:
        assert isinstance(node, ast.While)
        context.locate(node)
        has_next = expressions.evaluate_test(context, node.test)
    else:
        has_next = t.lt(ZERO, cursor.get_distance(head.counter, cursor.get_stop()))
    context.branch(has_next, lambda: NONE, on_exit.jump)
    _lower_iteration(context, lower, NONE if cursor is None else cursor.get_item(head.counter))
    next_counter = t.add(head.counter, t.constant(cursor.step)) if cursor else head.counter
    targets, next_values, is_widened = ([head.counter], [next_counter], False) if cursor else ([], [], False)
    for name, (value_type, phis) in head.phis.items():
        value = context.scope.variables.get(name, UNBOUND)
        if isinstance(value, values.Deferred):
            context.unit.widen_type(value.key, UNBOUND.type)
            is_widened = True
        elif not ty.is_subtype(value.type, value_type):
            context.unit.widen_type(_get_key(context, head, name), ty.join_types(value_type, value.type))
            is_widened = True
        else:
            targets, next_values = targets + phis, next_values + context.materialize_value(value, value_type)
    if is_widened:
        raise Restart
    if ranks is None:
        context.emit(ir.Assign(targets, next_values))
        return
    # Both ranks are lowered from the variables of the loop head, so that they are the same formula.
    read_variables = {variable for rank in ranks.values() for term in rank for variable in term.variables}
    copies = {phi: context.declare("previous", phi.data.type) for phi in targets if phi in read_variables}
    context.emit(ir.Assign([*targets, *copies.values()], [*next_values, *copies]))
    context.scope.variables = dict(head.variables)
    conditions = {
        name: annotations.is_decreasing([substitute(term, copies) for term in ranks[name]], next_rank)
        for name, next_rank in (_evaluate_ranks(context, head) or {}).items()
    }
    context.emit(ir.Decreases(conditions, origin))


def _evaluate_ranks(context: Context, head: LoopHead) -> dict[str, list[Term]] | None:
    """Return each proposed ranking function's present value, or None if the loop terminates by itself."""
    if not context.unit.reads_annotations:
        return None
    if head.heading.ranking_function is not None:
        with context.override(scope=context.scope.create_child()):
            with context.override(mode=context.derive_mode(Checking.TOTAL)):
                head.bind_target(context)
            return {STATED: annotations.evaluate_rank(context, head.heading.ranking_function)}
    if head.cursor is None:
        return templates.propose_loop_ranks(context, head)
    if head.cursor.is_fixed:
        return None
    get_stop = head.cursor.get_stop
    with context.override(mode=context.derive_mode(Checking.TOTAL)):
        stop = arithmetic.get_term(context.evaluate_total(lambda: wrap_term(get_stop())))
    return {"the number of items left": [head.cursor.get_distance(head.counter, stop)]}


def _lower_invariants(context: Context, head: LoopHead) -> None:
    if (cursor := head.cursor) is not None:
        origin = context.create_origin(ir.ObligationKind.INVARIANT, "the loop's counter stays in its range")
        is_in_range = t.le(ZERO, cursor.get_distance(cursor.start, head.counter))
        if cursor.is_fixed:
            is_before_stop = t.le(ZERO, cursor.get_distance(head.counter, cursor.get_stop()))
            is_in_range = t.and_(is_in_range, t.or_(is_before_stop, t.eq(head.counter, cursor.start)))
        context.emit(ir.Invariant(is_in_range, origin))
    for formula in head.heading.invariants:

        def lower(emit: Callable[[Term], None], formula: ast.expr = formula) -> None:
            head.bind_target(context)
            contracts.lower_conjuncts(context, formula, emit)

        with annotations.enter_annotation(context, formula, Checking.TOTAL):
            annotations.lower_invariant(context, lower)
