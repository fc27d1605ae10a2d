"""Replacing a call by the callee's contract."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import FunctionType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    annotations,
    arithmetic,
    arrays,
    calls,
    contracts,
    effects,
    global_lists,
    hints,
    loops,
    memory,
    numba_types,
    sequences,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.unit import MemoryUse, Summary, Target
from provenn_proofs.checker.frontend.values import Scalar, Value
from provenn_proofs.checker.inference import templates
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import select
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import INT, Term
from provenn_proofs.checker.source import Contracts
from provenn_spec.frames import get_modifies_set, is_covered, is_unaliased

RECURSION_LIMIT = "recursion stays within Python's limit on depth"


def evaluate_ranks(
    context: Context, function: FunctionType, arguments: Mapping[str, Value]
) -> dict[str, list[Term]]:
    """Return the stated ranking function of a recursive function on `arguments`, or else proposals."""
    with (
        context.override(mode=context.derive_mode(Checking.TOTAL)),
        calls.enter_function(context, function, arguments) as definition,
    ):
        body = definition.body if isinstance(definition.body, list) else []
        if (formula := annotations.parse_heading(context.scope, body).ranking_function) is not None:
            return {loops.STATED: annotations.evaluate_rank(context, formula)}
        return templates.propose_function_ranks(context, definition)


def require_unaliased(context: Context, function: FunctionType, arguments: Mapping[str, Value]) -> None:
    if is_unaliased(function):
        modifies_set = get_modifies_set(function)
        condition = effects.are_separate(
            context, arguments, lambda path: modifies_set is None or is_covered(path, modifies_set)
        )
        context.require(
            condition,
            f"the arrays of {function.__name__}, which is @unaliased, do not overlap",
            ir.ObligationKind.ALIASING,
        )


def _conforms_to_type(actual: ty.Type, expected: ty.Type, path: str, written_paths: set[str]) -> bool:
    """Return whether a proof for the parameter type `expected` covers an argument of type `actual`."""
    if isinstance(actual, ty.UnionType):
        return all(_conforms_to_type(option, expected, path, written_paths) for option in actual.options)
    match expected, actual:
        case ty.UnionType(options), _:
            return any(_conforms_to_type(actual, option, path, written_paths) for option in options)
        case ty.ScalarType(), ty.ScalarType():
            return (actual.sort, actual.is_numpy) == (expected.sort, expected.is_numpy)
        case ty.TupleType(), ty.TupleType() if (actual.record, len(actual.items)) == (
            expected.record,
            len(expected.items),
        ):
            names = getattr(expected.record, "_fields", range(len(expected.items)))
            return all(
                _conforms_to_type(item, expected_item, f"{path}.{name}", written_paths)
                for name, item, expected_item in zip(names, actual.items, expected.items, strict=True)
            )
        case ((ty.SequenceType() | ty.ListType(kind=Kind.LIST_OR_TUPLE)), ty.TupleType(items, None)):
            return all(
                _conforms_to_type(item, expected.element, f"{path}[]", written_paths) for item in items
            )
        case ((ty.ListType() | ty.SequenceType()), (ty.ListType() | ty.SequenceType())):
            is_same_class = actual.kind is expected.kind or (
                expected.kind is Kind.LIST_OR_TUPLE and actual.kind in ty.LIST_KINDS
            )
            if path in written_paths and isinstance(actual, ty.ListType):
                return is_same_class and ty.erase_sites(actual.element) == ty.erase_sites(expected.element)
            return is_same_class and _conforms_to_type(
                actual.element, expected.element, f"{path}[]", written_paths
            )
        case ty.ArrayType(), ty.ArrayType():
            is_narrower = path not in written_paths and actual.element.bits < expected.element.bits
            element = replace(actual.element, bits=expected.element.bits) if is_narrower else actual.element
            return (element, actual.kind, actual.rank) == (
                expected.element,
                expected.kind,
                expected.rank,
            ) and not actual.may_be_uninitialized
        case ty.ArrayType(kind=Kind.KERNEL_ARRAY), (ty.SequenceType() | ty.ListType()) if (
            path not in written_paths
        ):
            # Interpreted, a kernel array is a list. Its rows may differ in length, and its ints in width.
            is_row = expected.rank == 1 and actual.kind in (Kind.LIST, Kind.KERNEL_ARRAY)
            return is_row and all(
                isinstance(option, ty.ScalarType) and ty.is_subtype(option, expected.element)
                for option in ty.get_options(actual.element)
            )
    return actual == expected


def _is_fresh(result_type: ty.Type) -> bool:
    """Return whether the result shares no object with the arguments or the globals."""
    if values.has_transient_parts(result_type):
        return False
    views = [part for part in ty.walk_type(result_type) if isinstance(part, ty.ArrayType)]
    return not ty.get_parameter_sites(ty.collect_sites(result_type)) and views in ([], [result_type])


def _distinguishes_list_from_array(
    summary: Summary, parameter_types: Mapping[str, ty.Type], arguments: calls.Arguments
) -> bool:
    """Return whether a list is passed for a kernel array, and the callee's proof needs it to be an array."""

    def has_part(value_type: ty.Type, classes: type | tuple[type, ...]) -> bool:
        return any(isinstance(part, classes) for part in ty.walk_type(value_type))

    list_names = {
        name for name, value in arguments.items() if has_part(value.type, (ty.ListType, ty.SequenceType))
    }
    writes_list = any(path.partition(".")[0] in list_names for path, _ in summary.writes)
    return (summary.uses_array_attributes or writes_list) and any(
        has_part(parameter_types[name], ty.ArrayType) for name in list_names
    )


def _is_compiled_as_proved(
    context: Context, function: FunctionType, parameter_types: dict[str, ty.Type]
) -> bool:
    """Numba compiles the callee for the types of the arguments, which may be narrower than its hints."""
    if context.mode.numba_types is None or not isinstance(context.node, ast.Call):
        return True
    actual_types = context.mode.numba_types.get_callee_types(context.node)
    return numba_types.is_typed_as_hinted(function, actual_types, parameter_types)


def call_by_contract(
    context: Context, function: FunctionType, function_contracts: Contracts, arguments: calls.Arguments
) -> Value | None:
    """Return the result, or None if the callee must be inlined."""
    unit, target = context.unit, Target(function, function_contracts, context.mode.is_compiled)
    is_recursive = (function, function_contracts) == (
        unit.target.function,
        unit.target.contracts,
    ) and unit.reads_annotations
    if unit.get_callee is None or not (function_contracts.ensures or is_recursive):
        return None
    if is_recursive and (
        function not in context.call_stack or context.mode.checking is not Checking.ASSERTED
    ):
        raise Unsupported("a contract or an invariant that calls its own function")
    if is_recursive:
        summary, callee = unit.inferred.summary, unit
    elif (lowered_callee := unit.get_callee(target)) is None:
        return None
    else:
        if memory.is_speculative(context) and lowered_callee.memory_use.relies_on_limit:
            target = replace(target, is_speculative=True)
            lowered_callee = unit.get_callee(target) or lowered_callee
        summary, callee = lowered_callee.summary, lowered_callee
    written_paths, parameter_types = {path for path, _ in summary.writes}, hints.get_parameter_types(function)
    is_applicable = (
        _is_fresh(summary.result_type)
        and not summary.stores_references
        and not any("[]" in path for path in written_paths)
        # An annotation allocates nothing, so the limit on an array's size says nothing about its arguments.
        and not (
            isinstance(summary.result_type, ty.ArrayType)
            and (not context.mode.is_code or memory.is_speculative(context))
        )
        and not _distinguishes_list_from_array(summary, parameter_types, arguments)
        and all(
            _conforms_to_type(value.type, parameter_types[name], name, written_paths)
            for name, value in arguments.items()
        )
        and _is_compiled_as_proved(context, function, parameter_types)
    )
    if not is_applicable:
        if is_recursive:
            raise Unsupported(
                "a recursive call whose argument types differ from the hints, or whose result may alias one"
            )
        return None
    if is_recursive:
        _check_recursive_call(context, arguments)
        memory.record_use(context, MemoryUse.RECURSES)
    else:
        memory.record_use(context, callee.memory_use & MemoryUse.BUILDS_SEQUENCE)
        if callee.memory_use.relies_on_limit:
            memory.record_use(context, MemoryUse.ALLOCATES)
        unit.callees[target] = None
        unit.has_arrays |= callee.has_arrays
        unit.tests_nan_identity |= callee.tests_nan_identity
    unit.read_element_types |= callee.read_element_types
    unit.read_element_types |= {  # the callee's proof assumes that each argument has its element type
        part.element
        for value in arguments.values()
        for part in ty.walk_type(ty.erase_sites(value.type))
        if isinstance(part, ty.ListType)
    }
    if summary.uses_array_attributes:
        unit.summary = replace(unit.summary, uses_array_attributes=True)
    return _apply_summary(
        context,
        target,
        summary,
        [callee.inferred.global_contents[key] for key in summary.global_lists],
        arguments,
    )


def _check_recursive_call(context: Context, arguments: calls.Arguments) -> None:
    unit = context.unit
    unit.is_recursive = True
    if not context.mode.is_annotation:
        unit.assumptions[RECURSION_LIMIT] = None
    if unit.target.is_compiled:
        for _, exists, value in effects.walk_arguments(arguments):
            if isinstance(value, Scalar) and value.sort is INT and not value.type.bits:
                context.require(
                    t.implies(exists, arithmetic.is_representable(value.term, 64)),
                    "the integer fits in 64 bits",
                )
    unit.recursion_origin = unit.recursion_origin or context.create_origin(
        ir.ObligationKind.TERMINATION, "the recursion ends"
    )
    ranks = evaluate_ranks(context, unit.target.function, arguments)
    names = [name for name, rank in unit.ranks.items() if len(rank) == len(ranks.get(name, ()))]
    context.emit(
        ir.Decreases(
            {name: annotations.is_decreasing(unit.ranks[name], ranks[name]) for name in names},
            unit.recursion_origin,
        )
    )


def _apply_summary(
    context: Context,
    target: Target,
    summary: Summary,
    global_contents: list[list[object]],
    arguments: calls.Arguments,
) -> Value:
    function = target.function
    for value in arguments.values():
        memory.check_argument(context, value)
    contracts.check_preconditions(context, function, target.contracts, arguments, is_proved=True)
    checked_mode = (
        context.mode
        if context.mode.checking is Checking.ASSERTED
        else context.derive_mode(Checking.GUARDED).with_domain_checks()
    )
    with context.override(mode=checked_mode):
        require_unaliased(context, function, arguments)
        written_paths = {path for path, _ in summary.writes}
        description = f"no array that {function.__name__} writes overlaps another of its arguments"
        context.require(
            effects.are_separate(context, arguments, written_paths.__contains__),
            description,
            ir.ObligationKind.ALIASING,
        )
        for contents in global_contents:
            context.require(
                global_lists.has_present_contents(context, contents),
                f"the global lists of {function.__name__} are unchanged",
            )
    snapshots = contracts.capture_snapshots(context, target.contracts, arguments, Checking.TOTAL)
    for path, exists, value in effects.walk_arguments(arguments):
        if (path, True) in summary.writes or (path, False) in summary.writes:
            context.branch(
                exists,
                partial(effects.havoc_object, context, value, (path, True) in summary.writes),
                lambda: values.NONE,
            )
    if summary.result_type == ty.NEVER:
        context.raise_exception(Exception, f"{function.__name__} returns")
    result = _create_result(context, summary.result_type)
    contracts.assume_postconditions(
        context, target.contracts, {**arguments, "result": result, "OLD": snapshots}
    )
    return result


def _create_result(context: Context, result_type: ty.Type) -> Value:
    if isinstance(result_type, ty.ArrayType):
        shape = [context.havoc("dimension", part) for part in ty.get_layout(result_type)[-result_type.rank :]]
        contents = context.havoc(
            "result", ty.get_array_field(replace(result_type, strides=(1,) * len(shape))).type
        )
        return arrays.allocate_array(context, shape, result_type.element, partial(select, contents))
    variables, result = context.declare_value("result", sequences.mark_frozen(result_type))
    context.emit(ir.Havoc(variables))
    lists = [
        part.sites
        for part in ty.walk_type(result_type)
        if isinstance(part, ty.ListType | ty.SequenceType) and part.sites
    ]
    if ty.FROZEN_SITE in ty.collect_sites(result_type) or sum(map(len, lists)) != len(
        frozenset().union(*lists)
    ):
        return result
    return _make_writable(context, result)


def _make_writable(context: Context, value: Value) -> Value:
    """Give each top-level list an allocation site. Its rows stay frozen, because they may be one list."""
    if isinstance(value, values.Union):
        return values.Union(
            tuple((condition, _make_writable(context, option)) for condition, option in value.cases)
        )
    if isinstance(value, values.Tuple):
        return values.Tuple(tuple(_make_writable(context, item) for item in value.items), value.record)
    if isinstance(value, values.Sequence) and value.type.kind in (Kind.LIST, Kind.LIST_OR_TUPLE):
        return sequences.create_container(context, value)
    return value
