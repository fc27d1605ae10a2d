"""Lowering of expressions."""

import ast
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from types import ModuleType
from typing import Any, cast

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    arithmetic,
    arrays,
    calls,
    comparison,
    comprehensions,
    global_lists,
    hints,
    library,
    machine_types,
    sequences,
    values,
)
from provenn_proofs.checker.frontend.context import Checking, Context, Restart, Unreadable, format_source
from provenn_proofs.checker.frontend.numba_types import is_constant_expression
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.values import (
    NONE,
    ArrayView,
    Scalar,
    Scope,
    Static,
    Value,
    describe_type,
    wrap_term,
)
from provenn_proofs.checker.ir.expressions import Type
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, INT, TRUE, ZERO, Term

type Index = Term | sequences.Slice

_TRANSIENT = (values.Generator, values.LazyIterator, values.Method)
_ARRAY_KINDS = (Kind.ARRAY, Kind.KERNEL_ARRAY)


def evaluate_expression(context: Context, node: ast.expr) -> Value:
    outer_node, context.node = context.node, node
    try:
        if (lower := _LOWERINGS.get(type(node))) is None:
            raise Unsupported(f"`{format_source(node)}`")
        if isinstance(value := lower(context, node), Unreadable):
            value.raise_error()
        if context.mode.is_compiled:
            context.node = node
            value = machine_types.convert_to_machine_type(context, node, value)
    except Unsupported as error:
        raise context.locate_error(error, node) from None
    context.node = outer_node
    return value


def evaluate_value(context: Context, node: ast.expr) -> Value:
    return validate_storable(evaluate_expression(context, node))


def validate_storable(value: Value) -> Value:
    for _, option in values.list_cases(value):
        if isinstance(option, values.Method):
            raise Unsupported(f"the attribute `{option.name}`")
        if isinstance(option, _TRANSIENT):
            raise Unsupported("an iterator that is stored in a variable; wrap it in list()")
        if isinstance(option, Unreadable):
            option.raise_error()
    return value


def evaluate_test(context: Context, node: ast.expr) -> Term:
    """Return the truth of an expression."""
    if isinstance(node, ast.BoolOp):
        return _evaluate_operands_as_test(context, node, 0)
    return comparison.convert_to_bool(context, evaluate_expression(context, node))


def _evaluate_operands_as_test(context: Context, node: ast.BoolOp, start: int) -> Term:
    first = evaluate_test(context, node.values[start])
    if start + 1 == len(node.values):
        return first
    branches = [
        lambda: wrap_term(_evaluate_operands_as_test(context, node, start + 1)),
        lambda: wrap_term(t.constant(isinstance(node.op, ast.Or))),
    ]
    with context.override(node=node):
        return arithmetic.get_term(
            context.branch(first, *(branches if isinstance(node.op, ast.And) else branches[::-1]))
        )


def convert_constant(context: Context, value: Any) -> Value:
    """Return a literal, a default or a global."""
    if type(value) in (bool, int, float, Fraction):
        return wrap_term(t.constant(value))
    if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_fields")):
        if record := None if type(value) is tuple else type(value):
            hints.validate_record(record)
        return values.Tuple(tuple(convert_constant(context, item) for item in value), record)
    return global_lists.get_reference(context, value) if type(value) is list else Static(value)


def find_scope(scope: Scope | None, name: str) -> Scope | None:
    """Return the scope that binds `name`, or None for a global."""
    while scope is not None and name not in scope.variables and name not in scope.local_names:
        scope = scope.parent
    return scope


def get_outer_object(scope: Scope, name: str) -> Any:
    function = scope.function
    if name in function.__code__.co_freevars and function.__closure__:
        try:
            return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        except ValueError:
            raise Unsupported(f"the name `{name}`, which is not bound") from None
    if name == "__debug__":
        return True
    for namespace in (function.__globals__, cast(Any, function).__builtins__):
        if name in namespace:
            return namespace[name]
    raise Unsupported(f"the name `{name}`, which is not defined")


def _lower_name(context: Context, node: ast.Name) -> Value:
    if (scope := find_scope(context.scope, node.id)) is None:
        return convert_constant(context, get_outer_object(context.scope, node.id))
    if node.id in scope.ghost_names and not context.mode.is_annotation:
        raise Unsupported(f"the ghost value `{node.id}` reaches real code")
    value = scope.variables.get(node.id, values.UNBOUND)
    if isinstance(value, values.Deferred):
        context.unit.widen_type(value.key, values.UNBOUND.type)
        raise Restart
    if value is values.UNBOUND or isinstance(value, values.Union):
        is_bound, is_reached, cases = TRUE, TRUE, []
        for condition, option in values.list_cases(value):
            if option is values.UNBOUND:
                is_bound = t.and_(is_bound, t.not_(t.and_(is_reached, condition)))
            else:
                cases.append((condition, option))
            is_reached = t.and_(is_reached, t.not_(condition))
        context.raise_unless(is_bound, UnboundLocalError, f"`{node.id}` has a value")
        return cases[0][1] if len(cases) == 1 else values.Union(tuple(cases))
    return value


def get_attribute(context: Context, name: str, owner: Value) -> Value:
    if isinstance(owner, ArrayView) and owner.type.kind is Kind.KERNEL_ARRAY and not hasattr(list, name):
        context.unit.summary = replace(context.unit.summary, uses_array_attributes=True)
    if isinstance(owner, values.Snapshots) and name in owner.values and not name.startswith("__"):
        return owner.values[name]
    if isinstance(owner, Static) and isinstance(owner.value, ModuleType) and hasattr(owner.value, name):
        return convert_constant(context, getattr(owner.value, name))
    if isinstance(owner, values.Tuple) and name in getattr(owner.record, "_fields", ()):
        return owner.items[getattr(owner.record, "_fields", ()).index(name)]
    if isinstance(owner, ArrayView) and name in ("shape", "size", "ndim"):
        if name == "shape":
            return values.Tuple(tuple(map(wrap_term, owner.shape)))
        return wrap_term(
            t.constant(len(owner.shape)) if name == "ndim" else t.mul(*(*owner.shape, t.ONE)[:2])
        )
    if library.get_method(owner, name) is not None:
        return values.Method(owner, name)
    if owner == NONE and not hasattr(None, name):
        context.raise_exception(AttributeError, f"the owner of `{name}` is not None")
    raise Unsupported(f"the attribute `{name}` of a {describe_type(owner)}")


def _lower_attribute(context: Context, node: ast.Attribute) -> Value:
    """A method is supported only as the callee of a call, which `calls.lower_call` looks up itself."""
    return context.dispatch(
        evaluate_expression(context, node.value),
        lambda owner: validate_storable(get_attribute(context, node.attr, owner)),
    )


def _evaluate_index(context: Context, node: ast.expr, kind: Kind | None) -> Index:
    if isinstance(node, ast.Slice):
        nodes = node.lower, node.upper, node.step
        parts = [evaluate_expression(context, part) if part else NONE for part in nodes]
        if any(
            NONE in dict(cases := values.list_cases(value)).values()
            and (len(cases) > 1 or (part and machine_types.is_optional(context, part)))
            for part, value in zip(nodes, parts, strict=True)
        ):
            raise Unsupported("a slice bound that may or may not be None")
        lower, upper, step = (
            None if part == NONE else arithmetic.convert_to_index(context, part) for part in parts
        )
        if step is not None and (not step.is_constant or step is ZERO):
            raise Unsupported("a slice whose step is not a constant other than 0")
        return sequences.Slice(lower, upper, 1 if step is None else step.data)
    value = evaluate_expression(context, node)
    if kind in _ARRAY_KINDS and any(
        isinstance(option, Scalar) and option.sort is BOOL for _, option in values.list_cases(value)
    ):
        raise Unsupported("a bool as the index of an array")
    if kind is Kind.ARRAY:  # NumPy adds an axis, and does not raise
        is_none = comparison.evaluate_comparison(context, ast.Is, value, NONE)
        context.require(t.not_(is_none), "the index of the array is not None")
    index = arithmetic.convert_to_index(context, value)
    is_literal = isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)
    if context.mode.is_compiled and index.is_constant and not is_literal:  # only a literal keeps its sign
        context.raise_unless(t.le(ZERO, index), IndexError, sequences.IN_RANGE)
    if kind is Kind.KERNEL_ARRAY and context.mode.checking is Checking.TOTAL and not is_literal:
        # The same index wraps around only where it is known to be a constant, so neither entry is certain.
        return context.havoc("index", Type(INT)) if index.is_constant and index.data < 0 else index
    return index


def _validate_no_numpy_scalar(container: Value) -> None:
    if isinstance(container, Scalar) and container.type.is_numpy:
        raise Unsupported(
            "too many indices; a 2-D array needs the hint np.ndarray[tuple[int, int], np.dtype[...]]"
        )


def evaluate_indices(context: Context, container: Value, node: ast.expr) -> list[Index]:
    """The container is validated first: an index that is invalid for a sequence may be valid for it."""
    kind = sequences.get_kind(container)
    if isinstance(container, Static) and container != NONE:
        raise Unsupported(f"a {describe_type(container)} where a sequence is needed")
    _validate_no_numpy_scalar(container)
    if isinstance(node, ast.Tuple) and kind not in _ARRAY_KINDS:
        raise Unsupported(f"the index `{format_source(node)}` of a {describe_type(container)}")
    return [
        _evaluate_index(context, part, kind)
        for part in (node.elts if isinstance(node, ast.Tuple) else [node])
    ]


def read_subscript(context: Context, container: Value, indices: list[Index]) -> Value:
    if isinstance(container, ArrayView):
        return arrays.index_array(context, container, indices)
    _validate_no_numpy_scalar(container)
    first, *others = indices
    if isinstance(first, Term):
        item = sequences.get_item(context, container, first)
        return read_subscript(context, item, others) if others else item
    if others:
        raise Unsupported("a slice together with another index, on a copy of an array")
    return sequences.get_slice(context, container, first)


def _lower_subscript(context: Context, node: ast.Subscript) -> Value:
    return context.dispatch(
        evaluate_expression(context, node.value),
        lambda container: read_subscript(
            context, container, evaluate_indices(context, container, node.slice)
        ),
    )


def apply_operator(context: Context, operator: ast.operator, left: Value, right: Value) -> Value:
    def apply(first: Value, second: Value) -> Value:
        if isinstance(first, Scalar) and isinstance(second, Scalar):
            return arithmetic.apply_binary(context, type(operator), first, second)
        return sequences.apply_operator(context, type(operator), first, second)

    return context.dispatch(left, lambda first: context.dispatch(right, partial(apply, first)))


def _lower_unary(context: Context, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return wrap_term(t.not_(evaluate_test(context, node.operand)))
    if (
        isinstance(node.op, ast.USub)
        and isinstance(node.operand, ast.Constant)
        and type(node.operand.value) is int
    ):
        return wrap_term(t.constant(-node.operand.value))  # one literal: 2**63 alone does not fit in 64 bits
    result = context.dispatch(
        evaluate_expression(context, node.operand),
        lambda operand: arithmetic.apply_unary(
            context, type(node.op), arithmetic.expect_scalar(context, operand)
        ),
    )
    if context.mode.is_compiled and isinstance(node.op, ast.USub):
        machine_types.require_negation_fit(context, node.operand, result)
    return result


def _lower_binary(context: Context, node: ast.BinOp) -> Value:
    operands = evaluate_expression(context, node.left), evaluate_expression(context, node.right)
    result = apply_operator(context, node.op, *operands)
    if context.mode.is_compiled and is_constant_expression(node):  # CPython may fold it before Numba sees it
        with context.override(mode=context.derive_mode(Checking.TOTAL), statements=[]):
            folded_result = apply_operator(context, node.op, *operands)
        if arithmetic.get_term(folded_result) is not arithmetic.get_term(result):
            raise Unsupported(f"`{format_source(node)}`, which Python and Numba round differently")
    return result


def _lower_boolean_operator(context: Context, node: ast.BoolOp, start: int = 0) -> Value:
    value = evaluate_value(context, node.values[start])
    if start + 1 == len(node.values):
        return value
    truth, is_or = comparison.convert_to_bool(context, value), isinstance(node.op, ast.Or)
    final_value = (
        Scalar(t.constant(is_or), value.type) if isinstance(value, Scalar) and value.sort is BOOL else value
    )
    branches: list[Callable[[], Value]] = [
        partial(_lower_boolean_operator, context, node, start + 1),
        lambda: final_value,
    ]
    return context.branch(truth, *(branches[::-1] if is_or else branches))


def _lower_comparison(
    context: Context, node: ast.Compare, left: Value | None = None, start: int = 0
) -> Value:
    left = evaluate_expression(context, node.left) if left is None else left
    right = context.bind(evaluate_expression(context, node.comparators[start]))
    operator, operands, mode = (
        node.ops[start],
        [node.left, *node.comparators][start : start + 2],
        context.mode,
    )
    if any(isinstance(operand, ast.Constant) and operand.value is None for operand in operands):
        mode = mode if isinstance(operator, ast.In | ast.NotIn) else replace(mode, is_compiled=False)
    for operand, value in zip(operands, (left, right), strict=True) if mode.is_compiled else ():
        machine_types.validate_operand(context, operator, operand, value)
    if mode.is_compiled:
        machine_types.validate_membership(context, operator, operands[0], left, right)
    with context.override(mode=mode):
        result = comparison.compare_values(context, type(operator), left, right)
    if start + 1 == len(node.ops):
        return result
    if_false = Scalar(FALSE, result.type) if isinstance(result, Scalar) else result
    return context.branch(
        arithmetic.get_term(result),
        partial(_lower_comparison, context, node, right, start + 1),
        lambda: if_false,
    )


def _lower_display(kind: Kind, context: Context, node: ast.List | ast.Tuple) -> Value:
    sequence = values.create_sequence((), kind)
    for part in node.elts:
        if isinstance(part, ast.Starred):
            more = sequences.read_sequence(context, evaluate_expression(context, part.value))
        else:
            more = values.create_sequence([context.bind(evaluate_value(context, part))], kind)
        sequence = sequences.concatenate_sequences(sequence, more)
    if kind is Kind.TUPLE and not any(isinstance(part, ast.Starred) for part in node.elts):
        return values.Tuple(sequence.items or ())
    return sequences.create_container(context, sequence, kind)


def _lower_list_comprehension(context: Context, node: ast.ListComp) -> Value:
    elements = comprehensions.evaluate_elements(context, comprehensions.create_generator(context, node))
    return sequences.create_container(context, elements, Kind.LIST)


def _lower_named_expression(context: Context, node: ast.NamedExpr) -> Value:
    if context.scope.is_comprehension:
        raise Unsupported("`:=` inside a comprehension or an annotation")
    value = context.scope.variables[node.target.id] = context.bind(
        evaluate_value(context, node.value), node.target.id
    )
    return value


_LOWERINGS: dict[type, Callable[[Context, Any], Value]] = {
    ast.Constant: lambda context, node: convert_constant(context, node.value),
    ast.Name: _lower_name,
    ast.Attribute: _lower_attribute,
    ast.Subscript: _lower_subscript,
    ast.BinOp: _lower_binary,
    ast.UnaryOp: _lower_unary,
    ast.BoolOp: _lower_boolean_operator,
    ast.Compare: _lower_comparison,
    ast.IfExp: lambda context, node: context.branch(
        evaluate_test(context, node.test),
        partial(evaluate_value, context, node.body),
        partial(evaluate_value, context, node.orelse),
    ),
    ast.Tuple: partial(_lower_display, Kind.TUPLE),
    ast.List: partial(_lower_display, Kind.LIST),
    ast.ListComp: _lower_list_comprehension,
    ast.GeneratorExp: lambda context, node: comprehensions.create_generator(context, node),
    ast.Lambda: lambda context, node: calls.create_closure(context, node),
    ast.NamedExpr: _lower_named_expression,
    ast.Call: lambda context, node: calls.lower_call(context, node),
}
