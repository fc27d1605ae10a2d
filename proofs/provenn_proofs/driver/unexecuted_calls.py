"""Find calls such as `ensure(...)(lambda x: x)` that apply a contract in code that the import did not run."""

import ast
import inspect
from collections.abc import Iterator
from functools import partial
from types import FunctionType

from provenn_proofs.checker import decorators
from provenn_proofs.checker.decorators import Namespace


def _iter_calls(node: ast.AST, local_nodes: list[ast.AST]) -> Iterator[tuple[ast.Call, list[ast.AST]]]:
    """Yield each call in `node` that has one argument, with all nodes of its outermost function, if any."""
    if isinstance(node, ast.Call) and len(node.args) + len(node.keywords) == 1:
        yield node, local_nodes
    if not local_nodes and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        local_nodes = list(ast.walk(node))
    for child in ast.iter_child_nodes(node):
        yield from _iter_calls(child, local_nodes)


def _expand_name(node: ast.expr, local_nodes: list[ast.AST]) -> list[ast.expr]:
    """Return the expressions that `local_nodes` assign to `node` if it is a local name, or else `[node]`."""
    if not isinstance(node, ast.Name):
        return [node]
    values, is_local = list[ast.expr](), False
    for local_node in local_nodes:
        match local_node:
            case ast.Assign([ast.Name(node.id)], value) | ast.AnnAssign(ast.Name(node.id), _, value) if value:
                values.append(value)
            case ast.arg(node.id) | ast.FunctionDef(node.id) | ast.Name(node.id, ast.Store()):
                is_local = True
    return values if is_local else [node]


def _list_conditions(layer: object) -> list[object]:
    groups = (*getattr(layer, "__preconditions__", ()), getattr(layer, "__postconditions__", ()))
    conditions = [contract.condition for group in groups for contract in group]
    return conditions + [snapshot.capture for snapshot in getattr(layer, "__postcondition_snapshots__", ())]


def find_unexecuted_calls(
    tree: ast.Module, namespace: Namespace, applied_layers: list[object]
) -> Iterator[tuple[str, int]]:
    """Yield the subject's name and the line of each contract application that `applied_layers` lack.

    A call whose subject is a parameter defines a decorator, so it is not an application.
    """
    applied = applied_layers + [
        condition for layer in applied_layers for condition in _list_conditions(layer)
    ]
    applied_ids = set(map(id, applied))
    lambda_lines = {
        value.__code__.co_firstlineno
        for value in applied
        if isinstance(value, FunctionType)
        and value.__code__.co_name == "<lambda>"
        and value.__code__.co_filename == namespace.get("__file__")
    }

    def resolve_node(node: ast.expr) -> object:
        return decorators.resolve_dotted_name(decorators.get_dotted_name(node), namespace)

    def is_unapplied(node: ast.expr) -> bool:
        if isinstance(node, ast.Lambda):
            return node.lineno not in lambda_lines
        if isinstance(node, ast.Call):
            return resolve_node(node.func) is partial and any(map(is_unapplied, node.args[:1]))
        return callable(value := resolve_node(node)) and id(inspect.unwrap(value)) not in applied_ids

    def is_application(decorator: ast.expr, subject: ast.expr) -> bool:
        value = resolve_node(decorator)
        if isinstance(decorator, ast.Call):
            is_new = is_unapplied(subject) or (
                callable(resolve_node(subject))
                and any(isinstance(node, ast.Lambda) and is_unapplied(node) for node in decorator.args[:1])
            )
        elif isinstance(value, FunctionType):
            is_new = isinstance(subject, ast.Lambda) and is_unapplied(subject)
        else:
            is_new = decorators.is_decorator_instance(value) and is_unapplied(subject)
        return is_new and decorators.has_contract_reference(decorator, namespace, include_modifies=True)

    def has_unapplied_contract(value: ast.expr) -> bool:
        return any(
            isinstance(node, ast.Call)
            and decorators.get_constructor(node, namespace) is not None
            and any(
                map(
                    is_unapplied,
                    [
                        *node.args[:1],
                        *(keyword.value for keyword in node.keywords if keyword.arg == "condition"),
                    ],
                )
            )
            for node in ast.walk(value)
        )

    # A stored decorator, as in `check = ensure(...) if flag else identity`, may have lost its contract.
    global_nodes = list(decorators.walk_scope(tree))
    for definition in (node for node in global_nodes if isinstance(node, ast.FunctionDef)):
        for decorator in definition.decorator_list:
            if isinstance(decorator, ast.Name) and any(
                map(has_unapplied_contract, _expand_name(decorator, global_nodes))
            ):
                yield definition.name, decorator.lineno

    for call, local_nodes in _iter_calls(tree, []):
        argument = call.args[0] if call.args else call.keywords[0].value
        for subject in _expand_name(argument, local_nodes):
            if any(is_application(decorator, subject) for decorator in _expand_name(call.func, local_nodes)):
                yield "<lambda>" if isinstance(subject, ast.Lambda) else ast.unparse(subject), call.lineno
