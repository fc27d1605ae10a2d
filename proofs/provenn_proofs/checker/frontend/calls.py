"""Calls: argument binding, closures, and inlining."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from types import FunctionType
from typing import Any

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    annotations,
    contracts,
    effects,
    expressions,
    hints,
    library,
    modular,
    recursion,
    scoping,
    statements,
    values,
)
from provenn_proofs.checker.frontend.context import Checking, Context, Diverged, Join, Restart, list_names
from provenn_proofs.checker.frontend.values import Closure, Scope, Static, Value, describe_type
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.source import (
    Contracts,
    Definition,
    find_definition,
    find_local_names,
    get_signature,
    list_parameters,
    unwrap,
)

type Arguments = dict[str, Value]

_get_signature = lru_cache(maxsize=4096)(get_signature)
_definitions: dict[FunctionType, Definition] = {}


def get_definition(function: FunctionType) -> Definition:
    """Return the syntax tree. It is read once in each check, so that an edit to the file is noticed."""
    if function not in _definitions:
        definition = find_definition(function)
        scoping.validate_comprehensions(definition, function.__code__)
        _definitions[function] = definition
    return _definitions[function]


def clear_definitions() -> None:
    _definitions.clear()
    _get_signature.cache_clear()  # a default may have been replaced


def is_python_function(value: object) -> bool:
    return isinstance(value, FunctionType) and value not in library.FUNCTIONS


def evaluate_arguments(context: Context, node: ast.Call) -> tuple[list[Value], Arguments]:
    if any(isinstance(argument, ast.Starred) for argument in node.args) or any(
        not keyword.arg for keyword in node.keywords
    ):
        raise Unsupported("* or ** in a call")
    positional = [expressions.evaluate_expression(context, argument) for argument in node.args]
    return positional, {
        str(keyword.arg): expressions.evaluate_expression(context, keyword.value) for keyword in node.keywords
    }


def lower_call(context: Context, node: ast.Call) -> Value:
    if isinstance(node.func, ast.Attribute):  # a bound method of a union cannot pass through a join
        owner, name = expressions.evaluate_expression(context, node.func.value), node.func.attr
        return context.dispatch(
            owner,
            lambda option: _lower_callee_call(
                context, node, expressions.get_attribute(context, name, option)
            ),
        )
    return context.dispatch(
        expressions.evaluate_expression(context, node.func), partial(_lower_callee_call, context, node)
    )


def _lower_callee_call(context: Context, node: ast.Call, callee: Value) -> Value:
    positional, named = evaluate_arguments(context, node)
    if isinstance(callee, values.Method):
        return library.call_model(
            context, library.get_method(callee.owner, callee.name), [callee.owner, *positional], named
        )
    if isinstance(callee, Closure):
        return _call_closure(context, callee, positional, named)
    if not isinstance(callee, Static) or not callable(target := callee.value):
        raise Unsupported(f"a call of a {describe_type(callee)}")
    if isinstance(target, type) and issubclass(target, tuple) and hasattr(target, "_fields"):
        hints.validate_record(target)
        return values.Tuple(tuple(bind_arguments(context, target, positional, named).values()), target)
    if not is_python_function(target):
        return library.call_model(context, library.find_function(target), positional, named)
    function, function_contracts = unwrap(target)
    return call_function(
        context, function, function_contracts, bind_arguments(context, function, positional, named)
    )


def bind_arguments(context: Context, function: Any, positional: list[Value], named: Arguments) -> Arguments:
    signature = _get_signature(function)
    if (
        len(positional) == len(signature.parameters)
        and not named
        and not getattr(function, "__kwdefaults__", None)
        and getattr(getattr(function, "__code__", None), "co_argcount", -1) == len(positional)
    ):
        given_arguments = dict(zip(signature.parameters, positional, strict=True))
    else:
        try:
            given_arguments = signature.bind(*positional, **named).arguments
        except TypeError as error:
            raise Unsupported(f"a call of {function.__name__} with {error}") from None
    if isinstance(function, FunctionType):
        get_definition(function)  # refuses *args and generators
    return {
        name: context.bind(expressions.validate_storable(given_arguments[name]), name)
        if name in given_arguments
        else expressions.convert_constant(context, parameter.default)
        for name, parameter in signature.parameters.items()
    }


def create_closure(context: Context, node: ast.FunctionDef | ast.Lambda) -> Closure:
    parameters = node.args
    is_generator = any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))
    if getattr(node, "decorator_list", None) or is_generator or parameters.vararg or parameters.kwarg:
        raise Unsupported("an inner function that is decorated, yields, or takes *args or **kwargs")
    type_names = {parameter.name for parameter in getattr(node, "type_params", ())}
    for statement in node.body if isinstance(node, ast.FunctionDef) else ():
        if used_names := type_names.intersection(list_names(statement)):
            raise Unsupported(f"the type parameter `{min(used_names)}` in the body of an inner function")
    positional = [*parameters.posonlyargs, *parameters.args]
    pairs = [*zip(positional[len(positional) - len(parameters.defaults) :], parameters.defaults, strict=True)]
    pairs += [
        (name, default)
        for name, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
        if default
    ]
    return Closure(
        node,
        context.scope,
        {name.arg: expressions.evaluate_value(context, default) for name, default in pairs},
    )


def _call_closure(context: Context, closure: Closure, positional: list[Value], named: Arguments) -> Value:
    definition, parameters = closure.definition, closure.definition.args
    names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    given_arguments = dict(zip(names, positional, strict=False))
    keywords = {parameter.arg for parameter in (*parameters.args, *parameters.kwonlyargs)}.difference(
        given_arguments
    )
    arguments = {**closure.defaults, **given_arguments, **named}
    if (
        len(positional) > len(names)
        or not keywords.issuperset(named)
        or arguments.keys() != set(list_parameters(definition))
    ):
        context.raise_exception(TypeError, "the arguments match the function's parameters")
    if definition in context.call_stack:
        raise Unsupported("a recursive inner function")
    if context.mode.is_compiled:
        raise Unsupported("an inner function in compiled code")
    variables = {
        name: context.bind(expressions.validate_storable(value), name) for name, value in arguments.items()
    }
    scope = Scope(closure.scope.function, find_local_names(definition), variables, closure.scope)
    with context.override(
        scope=scope, call_stack=(*context.call_stack, context.node, definition), site=context.site
    ):
        return lower_function_body(context, definition)


@contextmanager
def enter_function(
    context: Context, function: FunctionType, arguments: Mapping[str, Value]
) -> Iterator[Definition]:
    definition, mode = get_definition(function), context.mode
    if mode.numba_types is not None and isinstance(context.node, ast.Call):
        mode = replace(mode, numba_types=mode.numba_types.get_callee_types(context.node))
    scope, call_stack = (
        Scope(function, find_local_names(definition), dict(arguments)),
        (*context.call_stack, context.node, function),
    )
    with context.override(
        scope=scope, call_stack=call_stack, mode=mode, node=context.node, site=context.site
    ):
        yield definition


@lru_cache(maxsize=4096)
def _is_straight_line(definition: ast.FunctionDef) -> bool:
    return not any(
        isinstance(node, ast.For | ast.While) for statement in definition.body for node in ast.walk(statement)
    )


def lower_function_body(context: Context, definition: Definition) -> Value:
    if isinstance(definition, ast.Lambda):
        return expressions.evaluate_value(context, definition.body)
    heading = annotations.parse_heading(context.scope, definition.body)
    if heading.invariants:
        raise Unsupported("invariant() anywhere but at the top of a loop's body")
    block = ir.Block([], is_expression=_is_straight_line(definition))
    on_return = Join(context, block, joins_variables=False)
    with context.override(statements=block.body):
        try:
            statements.lower_body(context, heading.body, statements.Jumps(on_return))
            on_return.add_edge()
        except Diverged:
            pass
    if len(on_return.edges) == 1 and on_return.edges[0].statements is block.body:
        context.statements += block.body
        return on_return.edges[0].value
    context.emit(block)
    return expressions.validate_storable(on_return.finish())


def inline_function(context: Context, function: FunctionType, arguments: Mapping[str, Value]) -> Value:
    frame = (
        effects.capture_frame_condition(context, function, arguments)
        if context.mode.is_domain_checked
        else None
    )
    context.unit.frame_conditions += [frame] if frame else []
    try:
        with enter_function(context, function, arguments) as definition:
            return lower_function_body(context, definition)
    finally:
        if frame:
            context.unit.frame_conditions.pop()


def inline_model(context: Context, model: Callable[..., object], *arguments: Value) -> Value:
    """Inline a function of `models`. Messages keep the line of the user's call."""
    assert isinstance(model, FunctionType)
    with context.override(mode=replace(context.mode, is_code=False)):
        return inline_function(context, model, bind_arguments(context, model, list(arguments), {}))


def call_function(
    context: Context, function: FunctionType, function_contracts: Contracts, arguments: Arguments
) -> Value:
    if (result := modular.call_by_contract(context, function, function_contracts, arguments)) is not None:
        return result
    if function in context.unit.inferred.recursive_functions:
        return recursion.call_procedure(context, function, function_contracts, arguments)
    if function in context.call_stack:
        context.unit.inferred.recursive_functions.add(function)
        raise Restart
    return inline_with_contracts(context, function, function_contracts, arguments)


def inline_with_contracts(
    context: Context, function: FunctionType, function_contracts: Contracts, arguments: Arguments
) -> Value:
    """Inline a call as icontract runs it. Where it is known not to raise, its contracts are left out."""
    checking = context.mode.checking
    if function_contracts and checking is Checking.ASSUMED:
        checking = Checking.TOTAL  # this admits more inputs than icontract does, never fewer
    if checking is Checking.TOTAL or not function_contracts:
        return _inline_checking_aliases(context, function, arguments)
    contracts.check_preconditions(context, function, function_contracts, arguments, is_proved=False)
    if checking is Checking.GUARDED:
        return _inline_checking_aliases(context, function, arguments)
    snapshots = contracts.capture_snapshots(context, function_contracts, arguments, checking)
    result = _inline_checking_aliases(context, function, arguments)
    contracts.assert_postconditions(
        context, function, function_contracts, {**arguments, "result": result, "OLD": snapshots}
    )
    return result


def _inline_checking_aliases(context: Context, function: FunctionType, arguments: Arguments) -> Value:
    """The compiler may assume that an array which a function writes overlaps none of its other arguments."""
    modular.require_unaliased(context, function, arguments)
    if not context.mode.is_compiled:
        return inline_function(context, function, arguments)
    context.emit(check := ir.Block([]))
    first_write = len(context.unit.written_arrays)
    try:
        return inline_function(context, function, arguments)
    finally:
        written_views = context.unit.written_arrays[first_write:]
        written_paths = {
            path
            for path, _, value in effects.walk_arguments(arguments)
            if isinstance(value, values.ArrayView)
            and any(view.type.sites & value.type.sites for view in written_views)
        }
        with context.override(statements=check.body):
            description = f"no array that {function.__name__} writes overlaps another of its arguments"
            context.require(
                effects.are_separate(context, arguments, written_paths.__contains__),
                description,
                ir.ObligationKind.ALIASING,
            )
