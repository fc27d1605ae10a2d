"""Comprehension targets for which CPython departs from lexical scoping.

CPython inlines a list, set or dict comprehension, and merges its targets into the symbol table of the
enclosing scope. If that scope reads the same name from an outer function, the read can then see the target,
or raise `NameError`.
"""

import ast
import inspect
from collections.abc import Callable, Sequence
from types import CodeType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.source import Definition, find_assigned_names, find_local_names, format_code_site

_INLINED = (ast.ListComp, ast.SetComp, ast.DictComp)

type _Lines = dict[str, int]  # for each target of an inlined comprehension, its line


def validate_comprehensions(definition: Definition, code: CodeType) -> None:
    """Raise `Unsupported` if a scope has one name both as a free variable and as an inlined target."""

    def visit_all(nodes: Sequence[ast.AST], is_local: Callable[[str], bool]) -> tuple[set[str], _Lines]:
        results = [visit_node(node, is_local) for node in nodes]
        targets = {name: line for _, lines in results for name, line in lines.items()}
        return set[str]().union(*(free_names for free_names, _ in results)), targets

    def visit_node(node: ast.AST, is_local: Callable[[str], bool]) -> tuple[set[str], _Lines]:
        """Return the free names and the inlined targets. `is_local` is false for a name that is global."""
        if isinstance(node, ast.Name):
            return {node.id}, {}
        if (parts := _split_scope(node)) is None:
            return visit_all(list(ast.iter_child_nodes(node)), is_local)
        outer_nodes, inner_nodes, bound_names = parts
        free_names, targets = visit_all(inner_nodes, lambda name: name in bound_names or is_local(name))
        free_names -= bound_names
        if conflicts := sorted(filter(is_local, free_names & targets.keys())):
            raise Unsupported(
                f"the comprehension variable `{conflicts[0]}`, which CPython may confuse with the outer "
                "variable of that name; rename one of them",
                format_code_site(code, targets[conflicts[0]]),
            )
        outer_names, outer_targets = visit_all(outer_nodes, is_local)
        if isinstance(node, _INLINED):
            outer_targets |= targets | dict.fromkeys(bound_names, node.lineno)
        return free_names | outer_names, outer_targets

    body = definition.body if isinstance(definition.body, list) else [definition.body]
    if any(isinstance(node, _INLINED) for part in body for node in ast.walk(part)):
        visit_node(definition, lambda name: bool(code.co_flags & inspect.CO_NESTED))


def _split_scope(node: ast.AST) -> tuple[list[ast.AST], list[ast.AST], frozenset[str]] | None:
    """If `node` opens a scope, return its parts outside and inside that scope, and its bound names."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        body: list[ast.AST] = [*node.body] if isinstance(node.body, list) else [node.body]
        return [child for child in children if child not in body], body, find_local_names(node)
    if isinstance(node, (*_INLINED, ast.GeneratorExp)):
        first = node.generators[0]
        bound_names = frozenset[str]().union(*(find_assigned_names(each.target) for each in node.generators))
        return [first.iter], [*(child for child in children if child is not first), *first.ifs], bound_names
    return None
