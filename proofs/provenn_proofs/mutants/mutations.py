"""Mutation operators for the body of a function. Contracts, assertions and annotations are exempt."""

import ast
import copy
import inspect
import linecache
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from types import FunctionType

from provenn_proofs.checker.decorators import iter_code_objects
from provenn_proofs.checker.source import find_definition
from provenn_spec import claim, decreases, ghost, invariant

_ANNOTATIONS = (claim, decreases, ghost, invariant)
_OPERATOR_REPLACEMENTS: dict[type[ast.AST], tuple[type[ast.AST], ...]] = {
    **{ast.Lt: (ast.LtE, ast.GtE), ast.LtE: (ast.Lt, ast.Gt), ast.Gt: (ast.GtE, ast.LtE)},
    **{ast.GtE: (ast.Gt, ast.Lt), ast.Eq: (ast.NotEq,), ast.NotEq: (ast.Eq,)},
    **{ast.In: (ast.NotIn,), ast.NotIn: (ast.In,), ast.Is: (ast.IsNot,), ast.IsNot: (ast.Is,)},
    **{ast.Add: (ast.Sub,), ast.Sub: (ast.Add,), ast.Mult: (ast.Add,), ast.Div: (ast.Mult,)},
    **{
        ast.FloorDiv: (ast.Mod,),
        ast.Mod: (ast.FloorDiv,),
        ast.RShift: (ast.LShift,),
        ast.LShift: (ast.RShift,),
    },
    **{ast.BitAnd: (ast.BitOr,), ast.BitOr: (ast.BitAnd,), ast.And: (ast.Or,), ast.Or: (ast.And,)},
}
_CALL_REPLACEMENTS = {"min": "max", "max": "min", "all": "any", "any": "all"}
_mutant_ids = count()
Node = ast.expr | ast.stmt


@dataclass(frozen=True)
class Mutation:
    node: Node
    replacement: Node


def _resolve_global(node: ast.AST, function: FunctionType) -> object:
    """Return the global of `function`, or the module attribute, that `node` refers to."""
    match node:
        case ast.Name(name):
            return function.__globals__.get(name)
        case ast.Attribute(owner, name) if inspect.ismodule(module := _resolve_global(owner, function)):
            return vars(module).get(name)
    return None


def _iter_executable_nodes(nodes: Iterable[ast.AST], function: FunctionType) -> Iterator[ast.AST]:
    for node in nodes:
        call = node.value if isinstance(node, ast.Expr | ast.Assign | ast.AnnAssign) else None
        callee = _resolve_global(call.func, function) if isinstance(call, ast.Call) else None
        if not isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr | ast.arguments) and not any(
            callee is annotation for annotation in _ANNOTATIONS
        ):
            yield node
            hint = getattr(node, "annotation", None) or getattr(node, "returns", None)
            yield from _iter_executable_nodes(
                (child for child in ast.iter_child_nodes(node) if child is not hint), function
            )


def list_executable_nodes(function: FunctionType) -> list[ast.AST]:
    """Return the nodes in the body of `function` that are not part of its specification or proof."""
    body = find_definition(function).body
    return list(_iter_executable_nodes(body if isinstance(body, list) else [body], function))


def list_referenced_functions(nodes: Iterable[ast.AST], function: FunctionType) -> list[FunctionType]:
    """Return the Python functions that `nodes`, from the source of `function`, refer to."""
    values = (_resolve_global(node, function) for node in nodes)
    return list(dict.fromkeys(value for value in values if isinstance(value, FunctionType)))


def _copy_node(node: Node, **fields: object) -> Node:
    node_copy = copy.copy(node)
    vars(node_copy).update(fields)
    return node_copy


def _iter_replacements(node: Node) -> Iterator[Node]:
    match node:
        case ast.Compare(ops=ops):
            for index, op in enumerate(ops):
                for new_operator in _OPERATOR_REPLACEMENTS[type(op)]:
                    yield _copy_node(node, ops=[*ops[:index], new_operator(), *ops[index + 1 :]])
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign():
            yield from (
                _copy_node(node, op=new_operator())
                for new_operator in _OPERATOR_REPLACEMENTS.get(type(node.op), ())
            )
        case ast.UnaryOp(ast.Not() | ast.USub(), operand) | ast.Call(ast.Name("abs"), [operand]):
            if not isinstance(operand, ast.Starred):
                yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int() | float() as value) if value + 1 != value:
            yield ast.Constant(value + 1)
        case ast.Call(ast.Name(name)) if name in _CALL_REPLACEMENTS:
            yield _copy_node(node, func=ast.Name(_CALL_REPLACEMENTS[name]))
        case ast.Break():
            yield ast.Continue()
        case ast.Continue():
            yield ast.Break()
    match node:
        case ast.AugAssign() | ast.Expr(ast.Call()):
            yield ast.Pass()
        case ast.Assign([ast.Subscript() | ast.Tuple([ast.Subscript(), *_])]):
            yield ast.Pass()


def list_mutations(function: FunctionType) -> list[Mutation]:
    if function.__code__.co_name == "<lambda>":  # `apply_mutation` cannot distinguish two lambdas on one line
        return []
    nodes = [node for node in list_executable_nodes(function) if isinstance(node, Node)]
    mutations = [Mutation(node, replacement) for node in nodes for replacement in _iter_replacements(node)]
    # A closure's code must retain all its free variables, and a deletion could remove one.
    return [
        mutation
        for mutation in mutations
        if not (function.__closure__ and isinstance(mutation.replacement, ast.Pass))
    ]


def _build_mutated_source(function: FunctionType, mutation: Mutation) -> str:
    lines = [
        line.encode() for line in linecache.getlines(function.__code__.co_filename, function.__globals__)
    ]
    node, text = mutation.node, ast.unparse(mutation.replacement)
    first_line, last_line = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    prefix = b"".join(lines[:first_line]) + lines[first_line][: node.col_offset]  # columns count bytes
    suffix = lines[last_line][node.end_col_offset :] + b"".join(lines[last_line + 1 :])
    return prefix.decode() + (f"({text})" if isinstance(node, ast.expr) else text) + suffix.decode()


@contextmanager
def apply_mutation(function: FunctionType, mutation: Mutation) -> Iterator[None]:
    """Replace the code of `function` inside the block, without changing a file or reimporting a module."""
    original, text = function.__code__, _build_mutated_source(function, mutation)
    file_name = f"{original.co_filename}#mutant{next(_mutant_ids)}"
    linecache.cache[file_name] = (len(text), None, text.splitlines(keepends=True), file_name)
    function.__code__ = next(
        code
        for code in iter_code_objects(compile(text, file_name, "exec", dont_inherit=True, optimize=0))
        if (code.co_qualname, code.co_firstlineno) == (original.co_qualname, original.co_firstlineno)
    )
    try:
        yield
    finally:
        function.__code__ = original
        linecache.cache.pop(file_name, None)
