"""Read bounds, lengths and patterns from preconditions, so that most generated arguments satisfy them.

The result only steers the generator: each call is still checked against the preconditions themselves.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from types import FunctionType
from typing import Any

from provenn_proofs.checker.decorators import get_dotted_name, resolve_dotted_name
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.refutation.search.callees import Callee
from provenn_proofs.checker.source import find_definition, list_parameters

MAX_PREDICATE_DEPTH = 2


class Step(Enum):
    LENGTH = auto()
    ELEMENT = auto()  # of a dictionary, the key
    VALUE = auto()


class Relation(Enum):
    AT_LEAST = auto()
    ABOVE = auto()
    AT_MOST = auto()
    BELOW = auto()
    EQUALS = auto()
    IS_IN = auto()
    CONTAINS = auto()
    MATCHES = auto()  # the operand is a pattern, which need not match the whole string


type Path = tuple[Step | int | str, ...]  # an int is an index, and a str is a parameter or an attribute


@dataclass(frozen=True)
class Constraint:
    path: Path
    relation: Relation
    operand: Any


@dataclass(frozen=True)
class ConstraintRule:
    """A constraint whose operand is computed from the arguments `names`."""

    path: Path
    relation: Relation
    compute_operand: Callable[..., object]
    names: tuple[str, ...] = ()
    is_optional: bool = False  # it is part of a disjunction


_RELATIONS = {  # of the left operand, and of the right one
    ast.Lt: (Relation.BELOW, Relation.ABOVE),
    ast.LtE: (Relation.AT_MOST, Relation.AT_LEAST),
    ast.Gt: (Relation.ABOVE, Relation.BELOW),
    ast.GtE: (Relation.AT_LEAST, Relation.AT_MOST),
    ast.Eq: (Relation.EQUALS, Relation.EQUALS),
    ast.In: (Relation.IS_IN, Relation.CONTAINS),
}
_PREDICATE_PATTERNS = {
    **dict.fromkeys(("isdigit", "isdecimal", "isnumeric"), r"[0-9]*[0-9²٣]\Z"),
    "isalpha": r"[a-zA-Zéß]+\Z",
    "isalnum": r"[a-zA-Z0-9é]+\Z",
    "islower": r"[a-z][a-z0-9 ]*\Z",
    "isupper": r"[A-Z][A-Z0-9 ]*\Z",
    "isidentifier": r"[a-zA-Z_][a-zA-Z0-9_]*\Z",
}
_MATCH_METHODS = ("match", "fullmatch", "search")


def select_constraints(constraints: list[Constraint], step: Step | int | str) -> list[Constraint]:
    """Return the constraints on the part at `step`, with paths that are relative to that part."""
    return [
        Constraint(item.path[1:], item.relation, item.operand)
        for item in constraints
        if item.path[:1] == (step,)
    ]


def get_visible_names(function: FunctionType) -> dict[str, object]:
    """Return the globals and the closure variables of `function`."""
    names = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:  # the variable is unbound
            continue
    return names


@dataclass(frozen=True)
class _Reader:
    namespace: dict[str, object]
    paths: Mapping[str, list[Path]]  # of each local name
    is_optional: bool
    depth: int  # 0 in a clause, whose local names are the parameters of the checked function

    def find_paths(self, node: ast.expr) -> list[Path]:
        steps: Path
        match node:
            case ast.Name(name):
                return self.paths.get(name, [])
            case ast.Call(ast.Name("len"), [whole]):
                steps = (Step.LENGTH,)
            case ast.Call(ast.Attribute(whole, "keys"), []) | ast.Subscript(whole, ast.Slice()):
                steps = ()
            case ast.Call(ast.Name("set" | "list" | "sorted"), [whole]):
                steps = ()
            case ast.Subscript(whole, ast.Constant(int(index))):
                steps = (index,)
            case ast.Subscript(whole, ast.UnaryOp(ast.USub(), ast.Constant(int(index)))):
                steps = (-index,)
            case ast.Subscript(whole, ast.Name()):
                steps = (Step.ELEMENT,)
            case ast.Attribute(whole, attribute):
                steps = (attribute,)
            case _:
                return []
        return [(*path, *steps) for path in self.find_paths(whole)]

    def bind_loop_variables(self, target: ast.expr, iterable: ast.expr) -> _Reader:
        paths = {**self.paths, **{node.id: [] for node in ast.walk(target) if isinstance(node, ast.Name)}}

        def extend_paths(whole: ast.expr, *steps: Step | int) -> list[Path]:
            return [(*path, *steps) for path in self.find_paths(whole)]

        match target, iterable:
            case ast.Name(name), ast.Tuple(items) | ast.List(items):
                paths[name] = [path for item in items for path in self.find_paths(item)]
            case ast.Name(name), ast.Call(ast.Attribute(whole, "values"), []):
                paths[name] = extend_paths(whole, Step.VALUE)
            case ast.Name(name), _:
                paths[name] = extend_paths(iterable, Step.ELEMENT)
            case ast.Tuple([ast.Name(key), ast.Name(value)]), ast.Call(ast.Attribute(whole, "items"), []):
                paths[key], paths[value] = extend_paths(whole, Step.ELEMENT), extend_paths(whole, Step.VALUE)
            case ast.Tuple([_, ast.Name(name)]), ast.Call(ast.Name("enumerate"), [whole]):
                paths[name] = extend_paths(whole, Step.ELEMENT)
            case ast.Tuple(items), _:
                for index, item in enumerate(items):
                    if isinstance(item, ast.Name):
                        paths[item.id] = extend_paths(iterable, Step.ELEMENT, index)
        return replace(self, paths=paths)

    def create_rules(
        self,
        subject: ast.expr,
        relation: Relation,
        operand: str,
        convert: Callable[[Any], object] | None = None,
    ) -> Iterator[ConstraintRule]:
        """`operand` is the source of an expression, and `convert` is applied to its value."""
        if not (paths := self.find_paths(subject)):
            return
        nodes = ast.walk(ast.parse(operand, mode="eval"))
        names = sorted({node.id for node in nodes if isinstance(node, ast.Name) and node.id in self.paths})
        if all(self.paths[name] == [(name,)] for name in names):
            evaluate = eval(f"lambda {', '.join(names)}: ({operand})", self.namespace)
            compute_operand = (lambda *values: convert(evaluate(*values))) if convert else evaluate
            for path in paths:
                yield ConstraintRule(path, relation, compute_operand, tuple(names), self.is_optional)

    def read_condition(self, node: ast.expr) -> Iterator[ConstraintRule]:
        match node:
            case ast.BoolOp(operator, operands):
                reader = replace(self, is_optional=True) if isinstance(operator, ast.Or) else self
                for operand in operands:
                    yield from reader.read_condition(operand)
            case (
                ast.Compare(inner, [ast.IsNot()], [ast.Constant(None)])
                | ast.Call(ast.Name("bool"), [inner])
                | ast.NamedExpr(_, inner)
            ) if isinstance(inner, ast.Call):
                yield from self.read_condition(inner)
            case ast.Compare(first, operators, others):
                for left, comparison, right in zip([first, *others], operators, others, strict=False):
                    if relations := _RELATIONS.get(type(comparison)):
                        yield from self.create_rules(left, relations[0], ast.unparse(right))
                        yield from self.create_rules(right, relations[1], ast.unparse(left))
            case ast.Call(ast.Name("all"), [ast.GeneratorExp(element, loops) | ast.ListComp(element, loops)]):
                reader = self
                for loop in loops:
                    reader = reader.bind_loop_variables(loop.target, loop.iter)
                    reader = replace(reader, is_optional=reader.is_optional or bool(loop.ifs))
                yield from reader.read_condition(element)
            case ast.Call():
                yield from self.read_call(node)
            case _:  # a truth test
                yield from self.create_rules(ast.Call(ast.Name("len"), [node]), Relation.AT_LEAST, "1")

    def read_call(self, node: ast.Call) -> Iterator[ConstraintRule]:
        function = resolve_dotted_name(get_dotted_name(node.func), self.namespace)
        match node:
            case ast.Call(_, [pattern, subject, *flags]) if function in (re.match, re.fullmatch, re.search):
                flags += [keyword.value for keyword in node.keywords]
                operand = ast.unparse(ast.Tuple([pattern, *flags]))
                yield from self.create_rules(
                    subject, Relation.MATCHES, operand, lambda parts: re.compile(*parts)
                )
            case ast.Call(ast.Attribute(pattern, method), [subject]) if method in _MATCH_METHODS:
                yield from self.create_rules(subject, Relation.MATCHES, ast.unparse(pattern), re.compile)
            case ast.Call(ast.Attribute(subject, method), []) if method in _PREDICATE_PATTERNS:
                yield from self.create_rules(
                    subject, Relation.MATCHES, repr(_PREDICATE_PATTERNS[method]), re.compile
                )
            case ast.Call(ast.Attribute(subject, "startswith" | "endswith" as method), [affix]):
                text = "{}.*" if method == "startswith" else r".*{}\Z"
                yield from self.create_rules(
                    subject,
                    Relation.MATCHES,
                    ast.unparse(affix),
                    lambda affix: re.compile(text.format(re.escape(affix))),
                )
            case ast.Call(_, arguments) if self.depth < MAX_PREDICATE_DEPTH and callable(function):
                yield from _read_function(
                    function, list(map(self.find_paths, arguments)), self.is_optional, self.depth + 1
                )


def _read_function(
    function: Any, argument_paths: list[list[Path]] | None, is_optional: bool, depth: int
) -> Iterator[ConstraintRule]:
    """Read the final expression of a clause, or of a predicate that gets the values at `argument_paths`."""
    if not isinstance(function := inspect.unwrap(function), FunctionType):
        return
    try:
        definition = find_definition(function)
    except Unsupported:
        return
    names = list_parameters(definition)
    paths: dict[str, list[Path]] = {name: [(name,)] if argument_paths is None else [] for name in names}
    paths |= zip(names, argument_paths or (), strict=False)
    match definition.body:
        case [*_, ast.Return(ast.expr() as condition)] | (ast.expr() as condition):
            yield from _Reader(get_visible_names(function), paths, is_optional, depth).read_condition(
                condition
            )


def read_rules(callee: Callee) -> list[ConstraintRule]:
    """Return the rules of the preconditions. For a dataclass, also those of the invariants on its fields."""
    rules = [
        rule
        for precondition in callee.preconditions
        for group in precondition
        for clause in group
        for rule in _read_function(clause.condition, None, len(precondition) > 1, 0)
    ]
    for invariant in getattr(callee.owner, "__invariants__", ()) if callee.is_generated else ():
        rules += filter(lambda rule: rule.path, _read_function(invariant.condition, [[()]], False, 0))
    return rules
