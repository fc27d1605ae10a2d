"""Replay the source text of a counterexample in the sandbox of the counterexample search."""

import ast
import builtins
import inspect
import sys
from collections.abc import Callable
from typing import NamedTuple

from provenn_proofs.checker.refutation.search import callees
from provenn_proofs.checker.refutation.search.callees import Callee, Role
from provenn_proofs.checker.refutation.search.execution import Executor, Program
from provenn_proofs.checker.refutation.search.namespace import Namespace
from provenn_proofs.checker.refutation.search.sandbox import Interrupted, Sandbox, run_in_sandbox

MAX_STEPS = 500_000
CPU_SECONDS, WALL_SECONDS = 60.0, 600.0
_NOT_FINISHED = "does not finish"


class Replay(NamedTuple):
    failure: str = ""  # a description, which completes a sentence that starts with the call
    blocked_event: str = ""  # the side effect at which the call was stopped


def _list_operands(statement: ast.stmt, callee: Callee) -> tuple[list[ast.expr], list[ast.keyword]]:
    """Return the positional and keyword arguments that `statement` passes to `callee`."""
    if inspect.isgeneratorfunction(callee.plain_function):
        match statement:
            case ast.Expr(ast.Call(ast.Name("list") | ast.Attribute(attr="list"), [iterator], [])):
                statement = ast.Expr(iterator)
    match callee.role, statement:
        case Role.METHOD, ast.Expr(ast.Call(ast.Attribute(receiver), positional, keywords)):
            return [receiver, *positional], keywords
        case Role.GETTER, ast.Expr(ast.Attribute(receiver)):
            return [receiver], []
        case Role.SETTER, ast.Assign([ast.Attribute(receiver)], value):
            return [receiver, value], []
        case Role.DELETER, ast.Delete([ast.Attribute(receiver)]):
            return [receiver], []
        case _, ast.Expr(ast.Call(_, positional, keywords)):
            return positional, keywords
    raise ValueError(f"counterexample must end with a call, not with `{ast.unparse(statement)}`")


def _bind_operands(statement: ast.stmt, callee: Callee) -> dict[str, str]:
    """Return the source of each argument of `statement`, by the name of its parameter."""
    positional, keywords = _list_operands(statement, callee)
    names_by_kind = {parameter.kind: parameter.name for parameter in callee.parameters}
    arguments = (
        inspect.Signature(callee.parameters)
        .bind(
            *(ast.unparse(node) for node in positional if not isinstance(node, ast.Starred)),
            **{keyword.arg: ast.unparse(keyword.value) for keyword in keywords if keyword.arg},
        )
        .arguments
    )
    for node in (*positional, *keywords):
        if isinstance(node, ast.Starred):
            arguments[names_by_kind[inspect.Parameter.VAR_POSITIONAL]] = ast.unparse(node.value)
        elif isinstance(node, ast.keyword) and node.arg is None:
            arguments[names_by_kind[inspect.Parameter.VAR_KEYWORD]] = ast.unparse(node.value)
    return arguments


def _validate_names(tree: ast.Module, namespace: Namespace) -> None:
    """Raise NameError for an undefined name, which the executor would take for rejected arguments."""
    nodes = list(ast.walk(tree))
    names = {*namespace.variables, *vars(builtins)}
    names |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    names |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id not in names:
            raise NameError(f"the counterexample uses the name {node.id!r}, which is not defined")


def replay_in_sandbox(
    function: Callable[..., object], counterexample: str, default_globals: dict[str, object]
) -> Replay:
    """Run `counterexample`, which ends with a call of `function`. Raise `NotSearchable` if it cannot be run.

    `default_globals` supplies the names that the module of `function` lacks.
    """
    targets = callees.list_targets(function)
    module = sys.modules.get(targets[0].owner.__module__) if targets[0].owner else None
    module_globals = vars(module) if module else inspect.unwrap(targets[0].function).__globals__
    namespace = Namespace(default_globals | module_globals)
    *setup, statement = (tree := ast.parse(counterexample)).body
    _validate_names(tree, namespace)
    arguments = _bind_operands(statement, targets[0])
    # A class method has a target for each class that inherits it.
    calls = [ast.unparse(ast.parse(target.format_call(namespace, arguments))) for target in targets]
    index = calls.index(ast.unparse(statement)) if ast.unparse(statement) in calls else 0
    program = Program(index, arguments, tuple(map(ast.unparse, setup)))

    def run_program(sandbox: Sandbox) -> None:
        with sandbox.count_steps():
            try:
                result = Executor(sandbox, namespace, targets, MAX_STEPS).find_counterexample(program)
                sandbox.send(Replay(result.description if result else ""))
            except Interrupted:
                sandbox.send(Replay("" if sandbox.blocked_event else _NOT_FINISHED, sandbox.blocked_event))

    replay: Replay | None = run_in_sandbox(run_program, CPU_SECONDS, WALL_SECONDS)
    return replay or Replay(_NOT_FINISHED)
