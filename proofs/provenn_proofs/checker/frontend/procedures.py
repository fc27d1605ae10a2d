"""The entry point of the front end: from a contracted function to an IR procedure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from types import FunctionType

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    arrays,
    calls,
    contracts,
    effects,
    global_lists,
    hints,
    machine_types,
    modular,
    numba_types,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import (
    Checking,
    Context,
    Diverged,
    Mode,
    Restart,
    format_site,
    read_variables,
)
from provenn_proofs.checker.frontend.unit import Inferred, MemoryUse, Target, Unit
from provenn_proofs.checker.frontend.values import ArrayView, ListReference, Scope, Value
from provenn_proofs.checker.inference.proposals import Proposals
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import LIST_LENGTH, Type
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, TRUE, ZERO, Term
from provenn_proofs.checker.source import Contracts
from provenn_spec.frames import get_modifies_set, is_covered, is_unaliased

MAX_RESTARTS = 200
NOT_COMPILED = "Numba cannot compile it, so it is checked as Python runs it on lists"


def create_target(function: FunctionType, function_contracts: Contracts) -> Target:
    """A function that takes a kernel array is checked as compiled code, if Numba can type it."""
    is_compiled = (
        hints.is_kernel(function)
        and numba_types.infer_kernel_types(function, hints.get_parameter_types(function)) is not None
    )
    return Target(function, function_contracts, is_compiled)


def lower_target(
    target: Target,
    budget: Budget,
    *,
    reads_annotations: bool,
    get_callee: Callable[[Target], Unit | None] | None = None,
    has_body: bool = True,
    proposals: Proposals | None = None,
) -> Unit:
    """Lower `target` again until type inference reaches its fixed point. The prologue is always lowered."""
    inferred = Inferred(is_speculative=target.is_speculative)
    for _ in range(MAX_RESTARTS):
        budget.raise_if_exhausted()
        unit = Unit(target, inferred, get_callee, reads_annotations, ir.Procedure(target.function.__name__))
        unit.proposals = proposals
        definition = calls.get_definition(target.function)
        scope, site = Scope(target.function, frozenset()), format_site(target.function.__code__)
        context = Context(unit, Mode(), scope, definition, site)
        try:
            _lower_procedure(context, has_body)
        except Restart:
            continue
        except Unsupported as error:
            raise Unsupported(error.construct, error.site or site) from None
        if _enable_length_checks(unit):
            continue
        if not unit.is_recursive or unit.summary == inferred.summary:
            return unit
        previous = inferred.summary
        result_type = ty.join_types(previous.result_type, unit.summary.result_type)
        inferred.summary = replace(
            unit.summary, result_type=result_type, writes=previous.writes | unit.summary.writes
        )
        if inferred.summary == previous:
            return unit
    raise Unsupported("types for which inference does not converge", site)


def _enable_length_checks(unit: Unit) -> bool:
    """Return whether `unit` must be lowered again, because its speculative code lacks a check of `memory`."""
    inferred, use = unit.inferred, unit.speculative_memory_use
    previous = inferred.is_speculative, inferred.checks_lengths
    inferred.is_speculative |= MemoryUse.RECURSES in use and unit.memory_use.relies_on_limit
    inferred.checks_lengths |= use.may_pass_long_sequence
    return (inferred.is_speculative, inferred.checks_lengths) != previous


def _lower_procedure(context: Context, has_body: bool) -> None:
    unit, procedure = context.unit, context.unit.procedure
    precondition: list[ir.Statement] = []
    context.statements = procedure.prologue
    _declare_parameters(context)
    with context.override(statements=precondition):
        contracts.assume_preconditions(context, unit.target.contracts, unit.arguments)
    if has_body:
        with context.override(statements=procedure.body), suppress(Diverged):
            _lower_body(context)
    for complete in unit.deferred:
        complete()
    _validate_no_list_alias(unit)
    _validate_no_array_attribute(unit)
    if has_body and unit.target.is_compiled:
        numba_types.validate_compilation(
            unit.target.function, hints.get_parameter_types(unit.target.function)
        )
    _assume_entry_state(context)
    procedure.prologue += precondition
    unit.summary = replace(unit.summary, global_lists=tuple(unit.global_lists))


def _validate_no_array_attribute(unit: Unit) -> None:
    function = unit.target.function
    if unit.target.is_compiled or not unit.summary.uses_array_attributes or not hints.is_kernel(function):
        return
    if not create_target(function, unit.target.contracts).is_compiled:
        raise Unsupported(
            "`shape`, `size` or `ndim` of a kernel array in code that Numba cannot compile; use len()"
        )


def _validate_no_list_alias(unit: Unit) -> None:
    """Where Numba cannot compile a kernel its arrays are lists, but the heap keeps arrays and lists apart."""
    function = unit.target.function
    if unit.target.is_compiled or not unit.summary.writes or is_unaliased(function):
        return
    objects = [*unit.arguments.values(), *(reference for _, reference in unit.global_lists.values())]
    parts = [part for value in objects for part in ty.walk_type(value.type)]
    written_sites = {ty.ParameterSite(path) for path, _ in unit.summary.writes}
    may_alias = any(
        written_sites & other.sites
        or (written_sites & array.sites and not ty.are_disjoint(array.element, other.element))
        for array in parts
        if isinstance(array, ty.ArrayType) and array.kind is ty.Kind.KERNEL_ARRAY
        for other in parts
        if isinstance(other, ty.ListType)
    )
    if may_alias and not create_target(function, unit.target.contracts).is_compiled:
        raise Unsupported(
            "a write to a kernel array or a list that may be one object, in code that Numba cannot compile; "
            "add @unaliased"
        )


def _lower_body(context: Context) -> None:
    unit, function = context.unit, context.unit.target.function
    unit.snapshots = contracts.capture_snapshots(
        context, unit.target.contracts, unit.arguments, Checking.ASSERTED, uses_clause_site=True
    )
    if unit.reads_annotations:
        unit.ranks = modular.evaluate_ranks(context, function, unit.arguments)
    mode = Mode()
    if unit.target.is_compiled:
        if (
            kernel_types := numba_types.infer_kernel_types(function, hints.get_parameter_types(function))
        ) is None:
            raise Unsupported(f"{function.__name__}, which Numba cannot compile for its hinted types")
        numba_types.validate_signatures(function, kernel_types, hints.get_parameter_types(function))
        mode = Mode(is_compiled=True, numba_types=kernel_types)
    with context.override(mode=mode):
        result = calls.inline_function(context, function, unit.arguments)
    _lower_exit(context, result)


def _lower_exit(context: Context, result: Value) -> None:
    unit = context.unit
    for _, exists, value in effects.walk_arguments({"result": result}):
        if isinstance(value, ArrayView):
            body = context.lower_block(partial(arrays.require_initialized, context, value))
            context.statements += [ir.If(exists, body, [], is_expression=True)] if body else []
    unit.summary = replace(unit.summary, result_type=result.type)
    if not unit.reads_annotations and not values.has_transient_parts(result.type):
        unit.procedure.results = context.declare_value("result", result.type)[0]
        context.emit(ir.Assign(unit.procedure.results, context.materialize_value(result, result.type)))
    result = machine_types.box_result(context, result) if unit.target.is_compiled else result
    available = {**unit.arguments, "result": result, "OLD": unit.snapshots or values.NONE}
    contracts.assert_postconditions(context, unit.target.function, unit.target.contracts, available)


def _use_machine_integers(value_type: ty.Type) -> ty.Type:
    match value_type:
        case ty.TupleType(items, record):
            return ty.TupleType(tuple(map(_use_machine_integers, items)), record)
        case ty.UnionType(options):
            return ty.UnionType(tuple(map(_use_machine_integers, options)))
    return ty.INT64_TYPE if value_type == ty.INT_TYPE else value_type


def _declare_parameters(context: Context) -> None:
    unit, parameters = context.unit, list[Term]()
    function = unit.target.function
    # If no array that may be written overlaps another, then the identities of arrays cannot matter.
    modifies_set = get_modifies_set(function)
    has_distinct_arrays = is_unaliased(function) or modifies_set == frozenset()

    def declare(path: str, value_type: ty.Type) -> Value:
        if isinstance(value_type, ty.TupleType):
            names = getattr(value_type.record, "_fields", range(len(value_type.items)))
            return values.Tuple(
                tuple(
                    [
                        declare(f"{path}.{name}", item)
                        for name, item in zip(names, value_type.items, strict=True)
                    ]
                ),
                value_type.record,
            )
        if isinstance(value_type, ty.UnionType):
            flags = [
                context.declare(f"{path}!is{index}", Type(BOOL))
                for index in range(len(value_type.options) - 1)
            ]
            parameters.extend(flags)
            options = [
                declare(f"{path}!as{index}", option) for index, option in enumerate(value_type.options)
            ]
            return values.Union(tuple(zip([*flags, TRUE], options, strict=True)))
        layout = ty.get_layout(value_type)
        components = [
            context.declare(path if len(layout) == 1 else f"{path}!{index}", part)
            for index, part in enumerate(layout)
        ]
        if isinstance(value_type, ty.ArrayType):
            unit.has_arrays = True
            components[1 : 1 + value_type.rank] = [ZERO] * value_type.rank
            components[0] = t.constant(-1 - len(parameters)) if has_distinct_arrays else components[0]
        parameters.extend(component for component in components if not component.is_constant)
        return read_variables(value_type, components)

    for name, hinted_type in hints.get_parameter_types(function).items():
        unit.arguments[name] = declare(
            name, _use_machine_integers(hinted_type) if unit.target.is_compiled else hinted_type
        )
    views = {
        path: value
        for path, _, value in effects.walk_arguments(unit.arguments)
        if isinstance(value, ArrayView)
    }
    if has_distinct_arrays and modifies_set is not None:
        unit.constant_sites = frozenset(
            ty.ParameterSite(path) for path in views if not is_covered(path, modifies_set)
        )
        if any(
            isinstance(part, ty.ListType)
            for value in unit.arguments.values()
            for part in ty.walk_type(value.type)
        ):
            unit.constant_sites = frozenset()  # a predicate may read a global list that an argument aliases
    if not has_distinct_arrays and hints.is_kernel(function):
        for first, second in combinations(views, 2):
            unit.overlaps[frozenset([first, second])] = context.declare(
                f"{first}!overlaps!{second}", Type(BOOL)
            )
    unit.procedure.parameters = [*parameters, *unit.overlaps.values()]
    unit.assumptions.update(dict.fromkeys(hints.list_type_assumptions(function)))


def _assume_entry_state(context: Context) -> None:
    """Assume what holds of every Python heap that has these arguments and global lists."""
    unit, constraints = context.unit, []
    objects = [
        (exists, value)
        for _, exists, value in effects.walk_arguments(unit.arguments)
        if isinstance(value, ListReference | ArrayView)
    ]
    for contents, reference in list(unit.global_lists.values()):
        constraints.append(global_lists.has_present_contents(context, contents))
        objects.append((TRUE, reference))
    for (first_exists, first), (second_exists, second) in combinations(objects, 2):
        is_same = t.and_(first_exists, second_exists, t.eq(first.reference, second.reference))
        if isinstance(first, ArrayView) and isinstance(second, ArrayView) and is_same is not t.FALSE:
            is_alike = ty.get_array_field(first.type) == ty.get_array_field(second.type)
            constraints.append(
                t.implies(
                    is_same,
                    t.and_(*map(t.eq, first.shape, second.shape, strict=True)) if is_alike else t.FALSE,
                )
            )
        elif isinstance(first, ListReference) and isinstance(second, ListReference):
            constraints.append(
                t.implies(is_same, t.eq(values.get_tuple_flag(first), values.get_tuple_flag(second)))
            )
            if ty.are_disjoint(first.type.element, second.type.element):
                constraints.append(t.implies(is_same, t.eq(context.load(LIST_LENGTH, first.reference), ZERO)))
    if (fact := t.and_(*constraints)) is not TRUE:
        context.emit(ir.Assume(fact, ir.AssumptionSource.ENTRY_STATE))
