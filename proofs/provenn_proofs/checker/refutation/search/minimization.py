"""Shorten a failing program by simplifying its literals.

This minimizes CrossHair's values, and the strings that Hypothesis drew from a regular expression.
"""

import ast
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import Any

from provenn_proofs.checker.refutation.search.execution import Executor, Program

MAX_CALLS = 1500
MAX_STEPS = 3_000_000


def _iter_deletions[T: Sequence[Any]](items: T) -> Iterator[Any]:
    """Yield `items` without each chunk, the longest chunks first."""
    size = len(items)
    while size:
        for start in range(0, len(items), size):
            yield items[:start] + items[start + size :]  # type: ignore[operator]
        size //= 2


def _iter_simpler_constants(value: object) -> Iterator[object]:
    match value:
        case bool():
            pass
        case int():  # not negative: the sign is an operator
            yield from (value - (value >> shift) for shift in range(value.bit_length()))
        case float():
            candidates = (0.0, 1.0, round(value, 0), round(value, 2))
            yield from (item for item in candidates if len(repr(item)) < len(repr(value)))
        case str() | bytes():
            yield from _iter_deletions(value)


def _iter_simpler_nodes(node: ast.AST, fixed_values: Container[object]) -> Iterator[ast.AST]:
    """Yield copies of `node` with one simplification. A tuple keeps its length, which its hint may fix."""

    def is_fixed(item: ast.expr | None) -> bool:
        return isinstance(item, ast.Constant) and item.value in fixed_values

    match node:
        case ast.Subscript():
            return
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            if -value not in fixed_values:
                yield from (ast.Constant(-item) for item in _iter_simpler_constants(value))  # type: ignore[operator]
            return
        case ast.Constant(value) if not is_fixed(node):
            yield from map(ast.Constant, _iter_simpler_constants(value))  # type: ignore[arg-type]
        case ast.List(items):
            yield from map(ast.List, _iter_deletions(items))
        case ast.Set(items):
            yield from (
                ast.Set(rest) if rest else ast.Call(ast.Name("set")) for rest in _iter_deletions(items)
            )
        case ast.Dict(keys, values) if not any(map(is_fixed, keys)):
            yield from map(ast.Dict, _iter_deletions(keys), _iter_deletions(values), strict=True)
    for name, child in ast.iter_fields(node):
        children = child if isinstance(child, list) else [child]
        for index, item in enumerate(children):
            for simpler in _iter_simpler_nodes(item, fixed_values) if isinstance(item, ast.AST) else ():
                new_children: Any = [*children[:index], simpler, *children[index + 1 :]]
                yield node.__replace__(**{name: new_children if isinstance(child, list) else simpler})


def _iter_simpler_programs(program: Program, fixed_values: Container[object]) -> Iterator[Program]:
    def iter_simpler_sources(source: str) -> Iterator[str]:
        return map(ast.unparse, _iter_simpler_nodes(ast.parse(source), fixed_values))

    for index, statement in enumerate(program.setup):
        for source in iter_simpler_sources(statement):
            yield replace(program, setup=(*program.setup[:index], source, *program.setup[index + 1 :]))
    for name, argument in program.arguments.items():
        for source in map(ast.unparse, _iter_simpler_nodes(ast.parse(argument, mode="eval"), fixed_values)):
            yield replace(program, arguments={**program.arguments, name: source})


def minimize_program(executor: Executor) -> None:
    """Simplify the last failing program of `executor` while it still fails. `executor` records the result."""
    fixed_values, step_count = executor.namespace.fixed_values, 0
    candidates = _iter_simpler_programs(executor.progress.failing_programs[-1], fixed_values)
    for _ in range(MAX_CALLS):
        if step_count > MAX_STEPS or (candidate := next(candidates, None)) is None:
            return
        if executor.try_program(candidate):
            candidates = _iter_simpler_programs(candidate, fixed_values)
        step_count += executor.sandbox.step_count
