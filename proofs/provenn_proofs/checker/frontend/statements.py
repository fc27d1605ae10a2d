"""Lowering of statements."""

import ast
import builtins
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    annotations,
    arrays,
    calls,
    effects,
    expressions,
    library,
    loops,
    machine_types,
    sequences,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context, Join, format_source
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.values import NONE, ArrayView, Value
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import Term


@dataclass(frozen=True)
class Jumps:
    """Where `return`, `break` and `continue` lead."""

    on_return: Join
    on_break: Join | None = None
    on_continue: Join | None = None


def lower_body(context: Context, body: Sequence[ast.stmt], jumps: Jumps) -> Value:
    for statement in body:
        context.locate(statement)
        try:
            if (annotation := annotations.parse_annotation(context.scope, statement)) is not None:
                annotations.lower_annotation(context, statement, annotation)
            elif (lower := _LOWERINGS.get(type(statement))) is not None:
                lower(context, statement, jumps)
            else:
                raise Unsupported(f"a `{ast.unparse(statement).split()[0].rstrip(':')}` statement")
        except Unsupported as error:
            raise context.locate_error(error, statement) from None
    return NONE


def assign_target(context: Context, target: ast.expr, value: Value) -> None:
    if isinstance(target, ast.Name):
        if target.id in context.scope.ghost_names:
            raise Unsupported(f"a real value in the ghost variable `{target.id}`")
        context.scope.variables[target.id] = context.bind(expressions.validate_storable(value), target.id)
    elif isinstance(target, ast.Tuple | ast.List) and not any(
        isinstance(part, ast.Starred) for part in target.elts
    ):
        items = context.dispatch(value, partial(_unpack_sequence, context, len(target.elts)))
        assert isinstance(items, values.Tuple)
        for part, item in zip(target.elts, items.items, strict=True):
            assign_target(context, part, item)
    elif isinstance(target, ast.Subscript):
        value = expressions.validate_storable(value)
        _with_subscript(
            context, target, lambda container, indices: store_subscript(context, container, indices, value)
        )
    else:
        raise Unsupported(f"assignment to `{format_source(target)}`")


def _unpack_sequence(context: Context, count: int, value: Value) -> Value:
    sequence = sequences.read_sequence(context, value)
    context.raise_unless(
        t.eq(sequence.length, t.constant(count)), ValueError, "there are as many values as names"
    )
    return values.Tuple(tuple(sequence.get_item(t.constant(index)) for index in range(count)))


def _with_subscript(
    context: Context, target: ast.Subscript, lower: Callable[[Value, list[expressions.Index]], object]
) -> None:
    def lower_option(container: Value) -> Value:
        lower(container, expressions.evaluate_indices(context, container, target.slice))
        return NONE

    with context.override(node=target):
        context.dispatch(expressions.evaluate_expression(context, target.value), lower_option)


def store_subscript(
    context: Context, container: Value, indices: list[expressions.Index], value: Value
) -> None:
    if isinstance(container, ArrayView):
        arrays.store_scalar(context, arrays.select_view(context, container, indices), value)
        return
    target, index = effects.get_writable_list(context, container), indices[0]
    if isinstance(index, Term):
        position = sequences.normalize_index(context, index, sequences.get_length(context, target), Kind.LIST)
        effects.store_list_item(context, target, position, value)
    else:
        for _, source in values.list_cases(value) if context.mode.is_compiled else ():
            if isinstance(source, values.ListReference):  # Numba overwrites the list while it reads it
                is_distinct = t.not_(t.eq(source.reference, target.reference))
                context.require(is_distinct, "the list is not assigned to a slice of itself")
        library.replace_slice(context, target, index, sequences.read_sequence(context, value))


def _lower_assignment(context: Context, node: ast.Assign | ast.AnnAssign, jumps: Jumps) -> None:
    if node.value is not None:
        value = context.bind(expressions.evaluate_expression(context, node.value))
        if isinstance(node, ast.Assign) and len(node.targets) > 1:  # the first would exhaust an iterator
            expressions.validate_storable(value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign_target(context, target, value)
    elif not isinstance(node, ast.AnnAssign) or not isinstance(node.target, ast.Name):
        raise Unsupported(f"the annotation `{format_source(node)}`")


def _lower_augmented_assignment(context: Context, node: ast.AugAssign, jumps: Jumps) -> None:
    def update_option(operand: Value, old: Value) -> Value:
        kind = sequences.get_kind(old)
        if kind is Kind.LIST and isinstance(node.op, ast.Add):
            for option in ty.get_options(operand.type):  # NumPy's __radd__ comes before list's extension
                if getattr(option, "is_numpy", False) or getattr(option, "kind", None) is Kind.ARRAY:
                    raise Unsupported(f"`{format_source(node)}` on a list and a NumPy value; use extend()")
            library.lower_extend(context, old, operand)
            return old
        if kind not in (None, Kind.TUPLE):
            raise Unsupported(f"`{format_source(node)}` on a {kind}")
        return expressions.apply_operator(context, node.op, old, operand)

    def update_value(old: Value) -> Value:
        operand = expressions.evaluate_expression(context, node.value)
        context.node = node
        result = context.dispatch(old, partial(update_option, operand))
        return (
            machine_types.convert_to_machine_type(context, node, result)
            if context.mode.is_compiled
            else result
        )

    def update_subscript(container: Value, indices: list[expressions.Index]) -> None:
        store_subscript(
            context, container, indices, update_value(expressions.read_subscript(context, container, indices))
        )

    if isinstance(node.target, ast.Subscript):
        _with_subscript(context, node.target, update_subscript)
    else:
        assign_target(
            context, node.target, update_value(expressions.evaluate_expression(context, node.target))
        )


def _lower_if(context: Context, node: ast.If, jumps: Jumps) -> None:
    context.node = node.test
    condition, context.node = expressions.evaluate_test(context, node.test), node
    context.branch(
        condition,
        partial(lower_body, context, node.body, jumps),
        partial(lower_body, context, node.orelse, jumps),
    )


def _lower_return(context: Context, node: ast.Return, jumps: Jumps) -> None:
    value = expressions.evaluate_value(context, node.value) if node.value else NONE
    if context.mode.is_compiled:
        value = machine_types.convert_to_machine_type(context, node, value)
    jumps.on_return.jump(value)


def _lower_jump(context: Context, node: ast.Break | ast.Continue, jumps: Jumps) -> None:
    join = jumps.on_break if isinstance(node, ast.Break) else jumps.on_continue
    assert join is not None
    join.jump()


def _lower_delete(context: Context, node: ast.Delete, jumps: Jumps) -> None:
    def delete_subscript(container: Value, indices: list[expressions.Index]) -> None:
        target = effects.get_writable_list(context, container)
        if isinstance(indices[0], Term):
            library.lower_pop(context, target, values.wrap_term(indices[0]))
        else:
            library.replace_slice(context, target, indices[0], values.create_sequence((), Kind.LIST))

    for target in node.targets:
        if not isinstance(target, ast.Subscript):
            raise Unsupported("`del` of anything but elements of a list")
        if context.mode.numba_types is not None and context.mode.numba_types.is_literal_list(target.value):
            raise Unsupported("`del` on a list of literals, which Numba fails to compile; use pop()")
        _with_subscript(context, target, delete_subscript)


def _lower_assert(context: Context, node: ast.Assert, jumps: Jumps) -> None:
    context.node = node.test
    condition = expressions.evaluate_test(context, node.test)
    origin = context.create_origin(ir.ObligationKind.ASSERTION, "the assertion holds")
    # `python -O` removes the statement, so in a precondition it must not exclude any input.
    if context.mode.is_code or context.mode.is_domain_checked:
        context.emit(ir.Assert(condition, origin))


def _lower_raise(context: Context, node: ast.Raise, jumps: Jumps) -> None:
    raised_value = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
    exception = getattr(builtins, raised_value.id, None) if isinstance(raised_value, ast.Name) else None
    is_builtin = isinstance(exception, type) and issubclass(exception, BaseException)
    context.raise_exception(
        exception if is_builtin and exception else Exception, "the `raise` is not reached"
    )


def _lower_function_definition(context: Context, node: ast.FunctionDef, jumps: Jumps) -> None:
    context.scope.variables[node.name] = calls.create_closure(context, node)


_LOWERINGS: dict[type, Callable[[Context, Any, Jumps], object]] = {
    ast.Assign: _lower_assignment,
    ast.AnnAssign: _lower_assignment,
    ast.AugAssign: _lower_augmented_assignment,
    ast.If: _lower_if,
    ast.Return: _lower_return,
    ast.Break: _lower_jump,
    ast.Continue: _lower_jump,
    ast.Assert: _lower_assert,
    ast.Raise: _lower_raise,
    ast.Delete: _lower_delete,
    ast.Expr: lambda context, node, jumps: expressions.evaluate_value(context, node.value),
    ast.FunctionDef: _lower_function_definition,
    ast.For: lambda context, node, jumps: loops.lower_loop(context, node, jumps),
    ast.While: lambda context, node, jumps: loops.lower_loop(context, node, jumps),
    ast.Pass: lambda context, node, jumps: None,
}
