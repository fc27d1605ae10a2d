"""Applies the types that Numba infers to the values of compiled code."""

import ast
from dataclasses import replace

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import arithmetic, sequences, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context, format_source
from provenn_proofs.checker.frontend.values import NONE, Scalar, Value, wrap_term
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT


def convert_to_machine_type(
    context: Context, node: ast.expr | ast.AugAssign | ast.Return, value: Value
) -> Value:
    """Return `value` as Numba holds the result of `node`: it gives each expression a single type."""
    numba_types = context.mode.numba_types
    return _convert_value(context, value, numba_types.get_type(node) if numba_types else None)


def _is_stored_exactly(value_type: ty.Type, machine_type: ty.Type, is_written: bool = False) -> bool:
    """Return whether `machine_type` holds each value of `value_type`, at any depth, without a conversion."""
    match value_type, machine_type:
        case ty.UnionType(options), _:
            return all(_is_stored_exactly(option, machine_type, is_written) for option in options)
        case ty.ScalarType(), ty.ScalarType():
            return value_type.sort is machine_type.sort and not (is_written and 0 < machine_type.bits < 64)
        case ty.TupleType(), ty.TupleType():
            pairs = zip(value_type.items, machine_type.items, strict=False)
            return all(_is_stored_exactly(*pair, is_written) for pair in pairs)
        case ((ty.SequenceType() | ty.ListType()), ty.SequenceType()):
            is_written |= isinstance(value_type, ty.ListType)
            return _is_stored_exactly(value_type.element, machine_type.element, is_written)
        case ty.ArrayType(), ty.ArrayType():
            return replace(value_type.element, is_numpy=False) == machine_type.element
    return not isinstance(machine_type, ty.ScalarType)


def box_result(context: Context, result: Value) -> Value:
    """Return `result` as Python receives it. A new list that it holds twice becomes two lists."""

    def count_new_lists(value_type: ty.Type) -> int:
        match value_type:
            case ty.TupleType(parts) | ty.UnionType(parts):
                return sum(map(count_new_lists, parts))
            case ty.SequenceType(element, _, sites) | ty.ListType(element, _, sites):
                return (len(sites) > len(ty.get_parameter_sites(sites))) + 2 * count_new_lists(element)
        return 0

    def freeze_lists(value: Value) -> Value:
        if isinstance(value, values.Tuple):
            return values.Tuple(tuple(map(freeze_lists, value.items)), value.record)
        if isinstance(value, values.Union):
            return context.dispatch(value, freeze_lists)
        return sequences.freeze_value(context, value) if count_new_lists(value.type) else value

    return freeze_lists(result) if count_new_lists(result.type) > 1 else result


def is_optional(context: Context, node: ast.expr) -> bool:
    """Return whether Numba decides at run time if `node`, or one of its items, is None."""
    return context.mode.numba_types is not None and context.mode.numba_types.is_optional(node)


def validate_operand(context: Context, operator: ast.cmpop, node: ast.expr, value: Value) -> None:
    """Apart from a test for the literal `None`, Numba compares an optional value only as a number."""
    is_number = all(isinstance(option, Scalar) or option == NONE for _, option in values.list_cases(value))
    if is_optional(context, node) and (isinstance(operator, ast.Is | ast.IsNot) or not is_number):
        raise Unsupported(f"this comparison of `{format_source(node)}`, which Numba types as optional")


def validate_membership(
    context: Context, operator: ast.cmpop, node: ast.expr, item: Value, container: Value
) -> None:
    """Numba finds no optional value in a range, and truncates a float to 64 bits before it searches one."""
    is_range = any(isinstance(option, values.Range) for _, option in values.list_cases(container))
    is_integer = isinstance(item, Scalar) and item.sort in (BOOL, INT) and not is_optional(context, node)
    if isinstance(operator, ast.In | ast.NotIn) and is_range and not is_integer:
        raise Unsupported(f"a search in a range for `{format_source(node)}`, which may not be an int")


def require_value(context: Context, *operands: Value) -> None:
    """Numba raises TypeError where it tests the truth of None, or compares it with a variable."""
    if context.mode.is_compiled and NONE in operands:
        context.require(FALSE, "the operand is not None; in compiled code, test it with `is None`")


def require_negation_fit(context: Context, operand: ast.expr, result: Value) -> None:
    """Numba negates an int32 in 32 bits, although the result has 64."""
    machine_type = context.mode.numba_types.get_type(operand) if context.mode.numba_types else None
    if isinstance(machine_type, ty.ScalarType) and 0 < machine_type.bits < 64:
        arithmetic.require_fit(context, arithmetic.get_term(result), machine_type.bits)


def _convert_value(context: Context, value: Value, machine_type: ty.Type | None) -> Value:
    if isinstance(value, values.Tuple) and isinstance(machine_type, ty.TupleType):
        pairs = zip(value.items, machine_type.items, strict=True)
        return values.Tuple(tuple(_convert_value(context, *pair) for pair in pairs), value.record)
    if isinstance(machine_type, ty.SequenceType | ty.ArrayType):
        element = machine_type.element
        if isinstance(value, values.Range) and isinstance(element, ty.ScalarType) and element.bits < 64:
            arithmetic.require_fit(context, t.sub(value.stop, value.start), element.bits)
        if isinstance(value, values.Sequence | values.ListReference | values.ArrayView) and not (
            _is_stored_exactly(value.type, machine_type)
        ):
            raise Unsupported(
                f"`{format_source(context.node)}`, whose elements Numba converts to "
                f"{ty.format_type(element, is_exact=True)}"
            )
    if isinstance(value, values.Union):
        return context.dispatch(value, lambda option: _convert_value(context, option, machine_type))
    if not isinstance(value, Scalar):
        return value
    if not isinstance(machine_type, ty.ScalarType):
        machine_type = ty.INT64_TYPE if value.sort is INT else value.type
    if machine_type.sort is FLOAT:
        return wrap_term(arithmetic.convert_to_float(context, value))
    if machine_type.sort is INT and value.sort in (BOOL, INT):
        if value.sort is INT and not 0 < value.type.bits <= machine_type.bits:
            arithmetic.require_fit(context, value.term, machine_type.bits)
        return Scalar(arithmetic.get_number(value), ty.INT64_TYPE)
    if machine_type.sort is not value.sort:
        raise Unsupported(
            f"`{format_source(context.node)}`, "
            f"which is a {value.sort} in Python and a {machine_type.sort} in Numba"
        )
    return wrap_term(value.term)
