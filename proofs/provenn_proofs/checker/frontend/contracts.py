"""Lowering of icontract's conditions."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from types import FunctionType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import calls, comparison, expressions, statements, values
from provenn_proofs.checker.frontend.context import (
    Checking,
    Context,
    Diverged,
    DomainError,
    Join,
    format_site,
)
from provenn_proofs.checker.frontend.values import Value
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic.terms import FALSE, FLOAT, TRUE, Term
from provenn_proofs.checker.source import Contracts, list_parameters, unwrap

type Sink = Callable[[Term], None]

WRITE_IN_FORMULA = "a write from inside a contract or an annotation"


def lower_conjuncts(context: Context, node: ast.expr, sink: Sink, *, is_recorded: bool = False) -> None:
    """Pass each conjunct of `node` to `sink` in turn, also through calls of predicates.

    With `is_recorded`, a predicate of arguments that never change is remembered as established.
    """
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for part in node.values:
            lower_conjuncts(context, part, sink, is_recorded=is_recorded)
        return
    with context.override(node=node):
        if isinstance(node, ast.Call) and (function := _get_predicate(context, node)) is not None:
            arguments = calls.bind_arguments(context, function, *calls.evaluate_arguments(context, node))
            key = function, tuple(arguments.values())
            if key not in context.unit.established:
                with calls.enter_function(context, function, arguments) as definition:
                    _lower_predicate_body(context, definition, sink, is_recorded)
                # Without a constant site, an argument of the target may be a global list that it reads.
                is_stable = is_recorded and bool(context.unit.constant_sites)
                if is_stable and all(map(partial(_is_constant, context), arguments.values())):
                    context.unit.established.add(key)
        else:
            sink(expressions.evaluate_test(context, node))


def _is_constant(context: Context, value: Value) -> bool:
    """Return whether a frame condition keeps the contents of `value` as they are on entry."""
    if isinstance(value, values.Tuple):
        return all(_is_constant(context, item) for item in value.items)
    if isinstance(value, values.ArrayView):
        return value.type.sites <= context.unit.constant_sites
    if not isinstance(value, values.Scalar):
        return False
    # One term may stand for several NaN objects, which `in` and `==` on containers distinguish.
    return value.sort is not FLOAT or not context.unit.tests_nan_identity


def _get_predicate(context: Context, call: ast.Call) -> FunctionType | None:
    """Return the callee if it is a plain function whose body is assignments and then one `return`."""
    if not isinstance(call.func, ast.Name) or expressions.find_scope(context.scope, call.func.id) is not None:
        return None
    callee = expressions.get_outer_object(context.scope, call.func.id)
    if (
        not calls.is_python_function(callee)
        or callee in context.call_stack
        or callee in context.unit.inferred.recursive_functions
    ):
        return None
    function, contracts = unwrap(callee)
    return function if not contracts and _is_predicate(calls.get_definition(function)) else None


def _is_predicate(definition: ast.FunctionDef | ast.Lambda) -> bool:
    if isinstance(definition, ast.Lambda):
        return True
    *others, last = definition.body
    is_plain = all(
        isinstance(statement, ast.Assign)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in others
    )
    return is_plain and isinstance(last, ast.Return) and last.value is not None


def _lower_predicate_body(
    context: Context, definition: ast.FunctionDef | ast.Lambda, sink: Sink, is_recorded: bool
) -> None:
    if isinstance(definition, ast.Lambda):
        lower_conjuncts(context, definition.body, sink, is_recorded=is_recorded)
        return
    *others, last = definition.body
    statements.lower_body(context, others, statements.Jumps(Join(context)))
    assert isinstance(last, ast.Return) and last.value is not None
    lower_conjuncts(context, last.value, sink, is_recorded=is_recorded)


def assert_condition(context: Context, node: ast.expr, kind: ir.ObligationKind, description: str) -> None:
    body = context.lower_block(
        partial(lower_conjuncts, context, node, partial(_emit_assertion, context, kind, description))
    )
    context.emit(ir.Block(body, is_expression=True))


def _emit_assertion(context: Context, kind: ir.ObligationKind, description: str, condition: Term) -> None:
    if condition is not TRUE:
        context.emit(ir.Assert(condition, context.create_origin(kind, description)))


@contextmanager
def enter_clause(
    context: Context,
    clause: FunctionType,
    available: Mapping[str, Value],
    checking: Checking,
    *,
    uses_clause_site: bool,
) -> Iterator[ast.FunctionDef | ast.Lambda]:
    """Enter a condition or a snapshot. Messages give its line if `uses_clause_site`, else the call's."""
    function, own_contracts = unwrap(clause)
    if own_contracts.requires or own_contracts.ensures:
        raise Unsupported(
            f"the condition {function.__name__}, which has a contract itself; call it from a lambda",
            format_site(function.__code__),
        )
    parameters = list_parameters(calls.get_definition(function))
    if "_ARGS" in parameters or "_KWARGS" in parameters:  # icontract passes them even over a default
        raise Unsupported("a condition that takes `_ARGS` or `_KWARGS`", format_site(function.__code__))
    names = [name for name in parameters if name in available]
    site = format_site(function.__code__) if uses_clause_site else context.site
    start = len(context.statements)
    with context.override(mode=context.derive_mode(checking), site=site):
        try:
            arguments = calls.bind_arguments(context, function, [], {name: available[name] for name in names})
        except Unsupported as error:
            raise Unsupported(
                f"{error.construct}; in a condition, the returned value is called `result`"
            ) from None
        with calls.enter_function(context, function, arguments) as definition:
            yield definition
        context.forbid_writes(context.statements[start:], WRITE_IN_FORMULA)


def lower_clause(
    context: Context,
    clause: FunctionType,
    available: Mapping[str, Value],
    checking: Checking,
    sink: Sink,
    *,
    uses_clause_site: bool = False,
    is_recorded: bool = False,
) -> list[ir.Statement]:
    def lower() -> None:
        with (
            enter_clause(
                context, clause, available, checking, uses_clause_site=uses_clause_site
            ) as definition,
            suppress(Diverged),
        ):
            if _is_predicate(definition):
                _lower_predicate_body(context, definition, sink, is_recorded)
            else:
                sink(comparison.convert_to_bool(context, calls.lower_function_body(context, definition)))

    return context.lower_block(lower)


def _emit_assumption(context: Context, source: ir.AssumptionSource, condition: Term) -> None:
    if condition is not TRUE:
        context.emit(ir.Assume(condition, source))


def _assume_no_exception(context: Context, source: ir.AssumptionSource, body: list[ir.Statement]) -> None:
    """Python does not raise DomainError, so it ends the clause and excludes no input."""
    if any(
        isinstance(statement, ir.Call) or getattr(statement, "exception", None) is DomainError
        for statement in ir.walk_statements(body)
    ):
        body = [ir.Try(body, DomainError, [])]
    context.emit(ir.Block([ir.Try(body, BaseException, [ir.Assume(FALSE, source)])], is_expression=True))


def assume_preconditions(context: Context, contracts: Contracts, arguments: Mapping[str, Value]) -> None:
    source = ir.AssumptionSource.PRECONDITION
    for clause in contracts.requires:
        body = lower_clause(
            context,
            clause,
            arguments,
            Checking.ASSUMED,
            partial(_emit_assumption, context, source),
            uses_clause_site=True,
            is_recorded=True,
        )
        _assume_no_exception(context, source, body)


def check_preconditions(
    context: Context,
    function: FunctionType,
    contracts: Contracts,
    arguments: Mapping[str, Value],
    *,
    is_proved: bool,
) -> None:
    """Where the call itself is not checked, a violated precondition raises.

    That may exclude an input of a caller only if Python raises too: the clauses must be enabled, and their
    model must be exact, which only the proof of `function` (`is_proved`) shows.
    """
    description = f"the precondition of {function.__name__} holds"
    if context.mode.checking is Checking.ASSERTED:
        mode, sink = (
            context.mode,
            partial(_emit_assertion, context, ir.ObligationKind.PRECONDITION, description),
        )
    else:
        mode, sink = (
            context.derive_mode(Checking.GUARDED).with_domain_checks(),
            partial(context.raise_unless, exception=AssertionError, description=description),
        )
    may_exclude_input = context.mode.checking in (Checking.ASSUMED, Checking.GUARDED)
    for clause in contracts.requires:
        with context.override(mode=mode):
            body = lower_clause(context, clause, arguments, mode.checking, sink)
        if may_exclude_input and (contracts.has_disabled_clauses or not is_proved):
            handler = context.lower_block(partial(context.raise_exception, DomainError, description))
            body = [ir.Try(body, BaseException, handler)]
        context.emit(ir.Block(body, is_expression=True))


def capture_snapshots(
    context: Context,
    contracts: Contracts,
    arguments: Mapping[str, Value],
    checking: Checking,
    *,
    uses_clause_site: bool = False,
) -> Value:
    captured_values = {}
    for name, clause in contracts.snapshots if contracts.ensures else ():
        with enter_clause(
            context, clause, arguments, checking, uses_clause_site=uses_clause_site
        ) as definition:
            if missing_names := set(list_parameters(definition)).difference(arguments):  # icontract raises
                raise Unsupported(f"a snapshot whose parameter `{min(missing_names)}` is not the function's")
            lower = partial(calls.lower_function_body, context, definition)
            captured_values[name] = context.evaluate_total(lower) if checking is Checking.TOTAL else lower()
    return values.Snapshots(captured_values)


def assert_postconditions(
    context: Context, function: FunctionType, contracts: Contracts, available: Mapping[str, Value]
) -> None:
    uses_clause_site = function is context.unit.target.function
    description = (
        "the postcondition holds" if uses_clause_site else f"the postcondition of {function.__name__} holds"
    )
    sink = partial(_emit_assertion, context, ir.ObligationKind.POSTCONDITION, description)
    for clause in contracts.ensures:
        if reserved_names := {"result", "OLD"}.intersection(list_parameters(calls.get_definition(function))):
            raise Unsupported(f"a parameter called `{min(reserved_names)}`, which icontract reserves")
        if not contracts.snapshots and "OLD" in list_parameters(calls.get_definition(unwrap(clause)[0])):
            raise Unsupported("a postcondition that takes `OLD`, on a function without a @snapshot")
        context.emit(
            ir.Block(
                lower_clause(context, clause, available, Checking.ASSERTED, sink, uses_clause_site=True),
                is_expression=True,
            )
        )


def assume_postconditions(context: Context, contracts: Contracts, available: Mapping[str, Value]) -> None:
    """The callee's proof shows that they do not raise."""
    source = ir.AssumptionSource.POSTCONDITION
    for clause in contracts.ensures:
        body = lower_clause(
            context, clause, available, Checking.TOTAL, partial(_emit_assumption, context, source)
        )
        _assume_no_exception(context, source, body)
