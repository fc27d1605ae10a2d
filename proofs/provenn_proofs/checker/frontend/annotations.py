"""`invariant`, `decreases`, `claim` and `ghost`."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import arithmetic, contracts, expressions, sequences, values
from provenn_proofs.checker.frontend.context import Checking, Context, format_site
from provenn_proofs.checker.frontend.types import FROZEN_SITE
from provenn_proofs.checker.frontend.values import Scope, Value
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import FALSE, ZERO, Term
from provenn_spec import claim, decreases, ghost, invariant

_FUNCTIONS = (claim, decreases, ghost, invariant)


class Annotation(NamedTuple):
    function: Callable[..., object]
    formula: ast.expr


class Heading(NamedTuple):
    """The annotations at the top of a body, and the statements after them."""

    invariants: list[ast.expr]
    ranking_function: ast.expr | None
    body: Sequence[ast.stmt]


def parse_annotation(scope: Scope, statement: ast.stmt) -> Annotation | None:
    call = statement.value if isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign) else None
    match call:
        case ast.Call(ast.Name(name)) if expressions.find_scope(scope, name) is None:
            callee = expressions.get_outer_object(scope, name)
        case ast.Call(ast.Attribute(ast.Name(name), attribute)) if (
            expressions.find_scope(scope, name) is None
        ):
            owner = expressions.get_outer_object(scope, name)
            callee = getattr(owner, attribute, None) if isinstance(owner, ModuleType) else None
        case _:
            return None
    if not any(callee is function for function in _FUNCTIONS):
        return None
    match call:
        case ast.Call(_, [ast.Lambda(ast.arguments([], [], None, [], [], None), formula)], []):
            return Annotation(callee, formula)
    raise Unsupported(f"{callee.__name__}() with anything but a lambda without parameters")


def parse_heading(scope: Scope, body: Sequence[ast.stmt]) -> Heading:
    invariants, ranking_function = [], None
    for index, statement in enumerate(body):
        annotation = parse_annotation(scope, statement) if isinstance(statement, ast.Expr) else None
        if annotation is not None and annotation.function is invariant:
            invariants.append(annotation.formula)
        elif annotation is not None and annotation.function is decreases and ranking_function is None:
            ranking_function = annotation.formula
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            return Heading(invariants, ranking_function, body[index:])
    return Heading(invariants, ranking_function, [])


@contextmanager
def enter_annotation(context: Context, formula: ast.expr, checking: Checking) -> Iterator[None]:
    """Lower in a scope of its own, with Python's semantics, and refuse a write to an existing object."""
    site = format_site(context.scope.function.__code__, formula.lineno)
    mode, start = context.derive_mode(checking, is_annotation=True), len(context.statements)
    with context.override(mode=mode, scope=context.scope.create_child(), node=formula, site=site):
        yield
        context.forbid_writes(context.statements[start:], contracts.WRITE_IN_FORMULA)


def _is_checked(context: Context) -> bool:
    """An annotation never runs, so where it is not an obligation it must not raise."""
    return context.mode.checking is Checking.ASSERTED


def lower_annotation(context: Context, statement: ast.stmt, annotation: Annotation) -> None:
    if annotation.function in (invariant, decreases):
        raise Unsupported(f"{annotation.function.__name__}() anywhere but at the top of a loop's body")
    targets = (
        statement.targets
        if isinstance(statement, ast.Assign)
        else [statement.target]
        if isinstance(statement, ast.AnnAssign)
        else []
    )
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    if len(names) != len(targets) or (names and annotation.function is not ghost):
        raise Unsupported("a ghost value stored anywhere but in a plain variable")
    real_values = [
        context.scope.variables.get(name) for name in names if name not in context.scope.ghost_names
    ]
    if any(value is not None and not isinstance(value, values.Deferred) for value in real_values):
        raise Unsupported(f"a ghost value in the real variable `{names[0]}`")
    value: Value = values.NONE
    if context.unit.reads_annotations and (context.mode.is_code or names):
        with enter_annotation(
            context, annotation.formula, Checking.ASSERTED if _is_checked(context) else Checking.TOTAL
        ):
            if annotation.function is claim:
                contracts.assert_condition(
                    context, annotation.formula, ir.ObligationKind.CLAIM, "the claim holds"
                )
            else:
                value = _evaluate_ghost(context, annotation.formula)
                context.mode.built_sites.add(FROZEN_SITE)  # for a ghost in a function that a formula calls
    context.scope.ghost_names.update(names)
    context.scope.variables.update(dict.fromkeys(names, value))


def _evaluate_ghost(context: Context, formula: ast.expr) -> Value:
    def lower() -> Value:
        return context.bind(
            sequences.freeze_value(context, expressions.evaluate_value(context, formula)), "ghost"
        )

    return lower() if _is_checked(context) else context.evaluate_total(lower)


def lower_invariant(
    context: Context,
    lower: Callable[[Callable[[Term], None]], None],
    description: str = "the invariant holds",
) -> None:
    """Emit `ir.Invariant` for each condition that `lower` passes to its argument. It must not raise."""

    def emit_invariant(condition: Term) -> None:
        context.emit(ir.Invariant(condition, context.create_origin(ir.ObligationKind.INVARIANT, description)))

    origin = context.create_origin(ir.ObligationKind.INVARIANT, "the invariant does not raise")
    body = context.lower_block(lambda: lower(emit_invariant))
    context.emit(ir.Block([ir.Try(body, BaseException, [ir.Invariant(FALSE, origin)])], is_expression=True))


def evaluate_rank(context: Context, formula: ast.expr) -> list[Term]:
    """Return the components of a stated ranking function. Where it raises, they are arbitrary."""

    def lower() -> Value:
        value = expressions.evaluate_expression(context, formula)
        parts = value.items if isinstance(value, values.Tuple) else (value,)
        return values.Tuple(
            tuple(
                context.bind(values.wrap_term(arithmetic.convert_to_index(context, part))) for part in parts
            )
        )

    with enter_annotation(context, formula, Checking.TOTAL):
        rank = context.evaluate_total(lower)
    if not isinstance(rank, values.Tuple):
        raise Unsupported(
            "a ranking function that always raises",
            format_site(context.scope.function.__code__, formula.lineno),
        )
    return [arithmetic.get_term(part) for part in rank.items]


def is_decreasing(before: Sequence[Term], after: Sequence[Term]) -> Term:
    """Return whether a rank decreases lexicographically, from a component that is not negative."""
    result = FALSE
    for old, new in reversed(list(zip(before, after, strict=True))):
        result = t.or_(t.and_(t.le(ZERO, old), t.lt(new, old)), t.and_(t.eq(new, old), result))
    return result
