"""Global lists and default arguments: heap objects that exist on entry, and that an argument may be."""

import ast
from typing import Any

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import expressions, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context
from provenn_proofs.checker.frontend.values import ListReference, Value
from provenn_proofs.checker.ir.expressions import LIST_LENGTH
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import Term

MAX_LENGTH = 4096


def get_reference(context: Context, contents: list[Any]) -> ListReference:
    known = context.unit.global_lists
    if id(contents) not in known:
        if len(contents) > MAX_LENGTH or context.mode.is_compiled:
            raise Unsupported(f"a global list in compiled code, or with more than {MAX_LENGTH:,} items")
        element = ty.join_types(*(item.type for item in _convert_items(context, contents)))
        if any(part.arity for part in ty.get_layout(element)):
            raise Unsupported("a global list of tuples of different lengths")
        list_type = ty.ListType(element, ty.Kind.LIST, frozenset([ty.GLOBAL_SITE]))
        known[id(contents)] = contents, ListReference(list_type, t.constant(-1 - len(known)))
        context.unit.inferred.global_contents[id(contents)] = contents
    name = context.node.id if isinstance(context.node, ast.Name) else "a default argument"
    context.unit.assumptions[f"on entry, the lists in {name} have their present contents"] = None
    return known[id(contents)][1]


def _convert_items(context: Context, contents: list[Any]) -> list[Value]:
    return [expressions.convert_constant(context, item) for item in contents]


def has_present_contents(context: Context, contents: list[Any]) -> Term:
    """Return whether the heap has the contents that the Python list has during the check."""
    with context.override(mode=context.derive_mode()):
        assumptions = dict(context.unit.assumptions)
        target, items = get_reference(context, contents), _convert_items(context, contents)
        context.unit.assumptions = assumptions
    conditions = [t.eq(context.load(LIST_LENGTH, target.reference), t.constant(len(contents)))]
    for index, item in enumerate(items):
        pairs = zip(
            ty.get_list_fields(target.type.element),
            values.flatten_value(item, target.type.element),
            strict=True,
        )
        conditions += [
            t.eq(context.load(field, target.reference, t.constant(index)), read()) for field, read in pairs
        ]
    return t.and_(*conditions)
