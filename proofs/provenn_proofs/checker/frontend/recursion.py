"""Recursive functions that no contract replaces, as IR procedures."""

from dataclasses import replace
from types import FunctionType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import calls, effects, modular, sequences, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context, Diverged, Mode, Restart
from provenn_proofs.checker.frontend.values import Value
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import compute_modifies_set
from provenn_proofs.checker.logic.terms import TRUE
from provenn_proofs.checker.source import Contracts
from provenn_spec.frames import get_modifies_set, is_covered

MAX_PROCEDURES = 64


def call_procedure(
    context: Context, function: FunctionType, contracts: Contracts, arguments: calls.Arguments
) -> Value:
    unit = context.unit
    if unit.reads_annotations:  # a proof reads the procedure as a function, which cannot depend on the heap
        arguments = {name: _freeze_argument(context, value) for name, value in arguments.items()}
        if context.mode.is_compiled:
            raise Unsupported(f"compiled recursion in {function.__name__}; give it a postcondition")
    types = {name: value.type for name, value in arguments.items()}
    if any(map(values.has_transient_parts, types.values())):
        raise Unsupported(
            f"a function or a range as an argument of the recursive function {function.__name__}"
        )
    # An exception in a precondition excludes the input, so there it must be one that Python raises too.
    is_precondition = context.mode.checking in (Checking.ASSUMED, Checking.GUARDED)
    mode = Mode(
        checking=context.mode.checking
        if is_precondition and not unit.reads_annotations
        else Checking.ASSERTED,
        is_compiled=context.mode.is_compiled,
        numba_types=context.mode.numba_types,
        is_code=context.mode.is_code and not unit.reads_annotations,
    )
    key = function, contracts, tuple(types.values()), mode.is_compiled, mode.is_code, mode.checking
    result_type = unit.get_inferred_type(key, ty.NEVER)
    if key not in unit.recursive_procedures:
        if len(unit.recursive_procedures) > MAX_PROCEDURES:
            raise Unsupported(f"recursion in {function.__name__} whose argument types keep changing")
        _lower_procedure(context, key, function, contracts, types, mode)
    if context.mode.is_code or (
        context.mode.checking is Checking.ASSERTED and not context.mode.is_annotation
    ):  # icontract runs a postcondition too
        unit.assumptions[modular.RECURSION_LIMIT] = None
    operands = [
        term for name, value in arguments.items() for term in context.materialize_value(value, types[name])
    ]
    targets, result = context.declare_value("result", result_type)
    origin = context.create_origin(
        ir.ObligationKind.TERMINATION, f"{function.__name__} returns without raising"
    )
    is_checked = context.mode.is_domain_checked and context.mode.checking is Checking.ASSERTED
    call = ir.Call(unit.recursive_procedures[key], operands, targets, origin, is_checked)
    if unit.frame_conditions and not unit.reads_annotations:
        _check_frame_conditions(context, call, function, arguments)
    context.emit(call)
    if result_type == ty.NEVER:
        context.raise_exception(RecursionError, f"{function.__name__} returns")
    return result


def _check_frame_conditions(
    context: Context, call: ir.Call, function: FunctionType, arguments: calls.Arguments
) -> None:
    """The procedure cannot see its callers' frame conditions, so every argument that it may write counts."""
    modifies_set, frames = get_modifies_set(function), list(context.unit.frame_conditions)
    context.emit(block := ir.Block([]))
    late_context = replace(context, statements=block.body)

    def emit_obligations() -> None:
        if not compute_modifies_set([call]).has_heap_writes:
            return
        context.unit.frame_conditions = frames
        for path, _, value in effects.walk_arguments(arguments):
            if modifies_set is None or is_covered(path, modifies_set):
                if any(
                    isinstance(part, ty.ListType | ty.ArrayType)
                    for part in list(ty.walk_type(value.type))[1:]
                ):
                    raise Unsupported(
                        f"@modifies together with the recursive function {function.__name__}, "
                        "which may write nested lists"
                    )
                if isinstance(value, values.ListReference | values.ArrayView):
                    effects.check_frame_conditions(late_context, value, lambda: TRUE)

    context.unit.deferred.append(emit_obligations)


def _freeze_argument(context: Context, value: Value) -> Value:
    if isinstance(value, values.Scalar) and not value.type.is_numpy:
        return values.wrap_term(value.term)  # one function symbol must serve machine integers and Python's
    frozen_value = sequences.freeze_value(context, value)
    parts = (part for part in ty.walk_type(value.type) if isinstance(part, ty.SequenceType | ty.ListType))
    if any(sequences.is_built_by_formula(context, part) for part in parts):
        return sequences.erase_entries_past_end(frozen_value)  # a call that is not checked may read them
    return frozen_value


def _lower_procedure(
    context: Context,
    key: object,
    function: FunctionType,
    contracts: Contracts,
    types: dict[str, ty.Type],
    mode: Mode,
) -> None:
    unit = context.unit
    procedure = unit.recursive_procedures[key] = ir.Procedure(function.__name__)
    declared_values = {name: context.declare_value(name, item_type) for name, item_type in types.items()}
    procedure.parameters = [variable for variables, _ in declared_values.values() for variable in variables]
    arguments = {name: value for name, (_, value) in declared_values.items()}
    result_type = unit.get_inferred_type(key, ty.NEVER)
    procedure.results = context.declare_value("result", result_type)[0]
    outer_frames, unit.frame_conditions = unit.frame_conditions, []
    try:
        with context.override(statements=procedure.body, mode=mode, call_stack=((function, "procedure"),)):
            if unit.reads_annotations:
                _lower_ranking_functions(context, procedure, function, arguments)
            result = calls.inline_with_contracts(context, function, contracts, arguments)
            if values.has_transient_parts(result.type):  # it would refer to the variables of `procedure`
                raise Unsupported(
                    f"a function or a range as the result of the recursive function {function.__name__}"
                )
            if unit.reads_annotations and ty.collect_sites(result.type):  # it may be a copy of an argument
                raise Unsupported(
                    f"recursion in {function.__name__}, which has a sequence as its result; "
                    "give it a postcondition"
                )
            if not ty.is_subtype(result.type, result_type):
                unit.widen_type(key, result.type)
                raise Restart
            context.emit(ir.Assign(procedure.results, context.materialize_value(result, result_type)))
    except Diverged:
        pass
    except Unsupported:
        # Inference catches this for a candidate. No later call may find `procedure`, which is incomplete,
        # or a procedure that was added after it and may call it.
        while key in unit.recursive_procedures:
            unit.recursive_procedures.popitem()
        raise
    finally:
        unit.frame_conditions = outer_frames


def _lower_ranking_functions(
    context: Context, procedure: ir.Procedure, function: FunctionType, arguments: calls.Arguments
) -> None:
    """A ranking function of a procedure is an expression over its parameters."""
    with context.override(statements=procedure.prologue):
        ranks = modular.evaluate_ranks(context, function, arguments)
    procedure.ranking_functions = [rank[0] for rank in ranks.values()]
