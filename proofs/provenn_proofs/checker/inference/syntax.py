"""Operations on the Python expressions from which candidates are built."""

import ast
import copy
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import count

from provenn_proofs.checker.source import find_assigned_names

type Comprehension = ast.GeneratorExp | ast.ListComp

_MUTATORS = frozenset(["append", "extend", "pop", "insert", "reverse", "sort", "fill"])
_NEGATED_OPERATORS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.Is: ast.IsNot,
    ast.In: ast.NotIn,
}
_NEGATED_OPERATORS |= {negated: operator for operator, negated in _NEGATED_OPERATORS.items()}


@lru_cache(maxsize=8192)
def parse_expression(source: str) -> ast.expr:
    """Return a shared syntax tree, which must not be modified."""
    return ast.parse(source, mode="eval").body


def is_pure(node: ast.AST) -> bool:
    """Return whether `node` assigns no variable and calls no method that modifies a list or an array."""
    return not any(
        isinstance(part, ast.NamedExpr) or (isinstance(part, ast.Attribute) and part.attr in _MUTATORS)
        for part in ast.walk(node)
    )


def find_bound_names(node: ast.AST) -> frozenset[str]:
    clauses = (part for part in ast.walk(node) if isinstance(part, ast.comprehension))
    return frozenset[str]().union(*(find_assigned_names(clause.target) for clause in clauses))


@lru_cache(maxsize=8192)
def list_free_names(source: str) -> tuple[str, ...]:
    node = parse_expression(source)
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return tuple(sorted(names - find_bound_names(node)))


def iter_fresh_names(stem: str, reserved_names: Collection[str]) -> Iterator[str]:
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return (name for name in names if name not in reserved_names)


class _Substitution(ast.NodeTransformer):
    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._replacements = replacements
        self._has_compound_keys = not all(key.isidentifier() for key in replacements)

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name) or (self._has_compound_keys and isinstance(node, ast.expr)):
            key = node.id if isinstance(node, ast.Name) else ast.unparse(node)
            is_target = isinstance(getattr(node, "ctx", None), ast.Store)
            if key in self._replacements and (self._replacements[key].isidentifier() or not is_target):
                return ast.parse(self._replacements[key], mode="eval").body
        match node := self.generic_visit(node):
            case ast.Subscript(ast.Tuple(items), ast.Constant(int(index))) if index < len(items):
                return items[index]
            case ast.BinOp(
                ast.BinOp(base, ast.Add() | ast.Sub() as first, ast.Constant(1)),
                ast.Add() | ast.Sub() as second,
                ast.Constant(1),
            ) if type(first) is not type(second):
                return base
        return node


def substitute(source: str, replacements: Mapping[str, str]) -> str:
    """Replace each subexpression of `source` that is a key of `replacements`, simultaneously."""
    return format_expression(_Substitution(replacements).visit(ast.parse(source, mode="eval").body))


def format_expression(node: ast.AST) -> str:
    return ast.unparse(node)


def rename_bound_names(source: str, fresh_names: Iterable[str]) -> str:
    return substitute(
        source, dict(zip(sorted(find_bound_names(parse_expression(source))), fresh_names, strict=False))
    )


def negate(source: str) -> str:
    match parse_expression(source):
        case ast.Compare(left, [operator], [right]):
            return format_expression(ast.Compare(left, [_NEGATED_OPERATORS[type(operator)]()], [right]))
        case ast.UnaryOp(ast.Not(), operand):
            return format_expression(operand)
        case node:
            return format_expression(ast.UnaryOp(ast.Not(), copy.copy(node)))


def join_disjuncts(*sources: str) -> str:
    return format_expression(ast.BoolOp(ast.Or(), list(map(parse_expression, sources))))


def iter_conjuncts(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for part in node.values:
            yield from iter_conjuncts(part)
    elif isinstance(node, ast.Compare):
        for left, operator, right in zip(
            [node.left, *node.comparators], node.ops, node.comparators, strict=False
        ):
            yield ast.Compare(left, [operator], [right])
    else:
        yield node


def iter_comparisons(node: ast.AST) -> Iterator[ast.Compare]:
    """Yield each comparison of two operands in `node`."""
    for part in ast.walk(node):
        if isinstance(part, ast.Compare):
            yield from (link for link in iter_conjuncts(part) if isinstance(link, ast.Compare))


def add_offset(source: str, offset: int) -> str:
    return substitute(f"_ {'+' if offset > 0 else '-'} {abs(offset)}", {"_": source}) if offset else source


def format_relation(coefficients: Mapping[str, int], operator: str, constant: int = 0) -> str:
    """Format `sum(coefficient * key) operator constant`, with positive coefficients on both sides."""

    def format_side(sign: int) -> str:
        terms = [(key, sign * weight) for key, weight in coefficients.items() if sign * weight > 0]
        return " + ".join(key if weight == 1 else f"{weight} * {key}" for key, weight in terms)

    left, right = format_side(1), format_side(-1)
    if not left:
        return f"{-constant} {operator} {right}"
    return f"{left} {operator} {add_offset(right, constant) if right else constant}"
