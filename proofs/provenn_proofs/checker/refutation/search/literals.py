"""Collect the numbers, strings and regular expressions that a function and its callees mention."""

import dis
import inspect
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from types import CodeType, FunctionType

from provenn_proofs.checker.decorators import iter_code_objects
from provenn_proofs.checker.refutation.search.callees import is_library_module
from provenn_proofs.checker.refutation.search.constraints import get_visible_names

MAX_VISITED_OBJECTS = 2000
MAX_CONTAINER_ITEMS = 30
MAX_STRING_LENGTH = 24  # longer literals are messages and docstrings
MAX_INTEGER = 2**64
_PATTERN_FUNCTIONS = frozenset({"compile", "match", "fullmatch", "search", "findall", "finditer", "sub"})
_PATTERN_SYNTAX = re.compile(r"\\[dwsAZ]|\[.+\]|[)\]][*+?{]|\(.*\|.*\)|^\^")


@dataclass
class Literals:
    integers: list[int] = field(default_factory=list)
    floats: list[float] = field(default_factory=list)
    strings: list[str] = field(default_factory=list)
    patterns: list[re.Pattern[str]] = field(default_factory=list)


def _list_code_references(code: CodeType, names: dict[str, object]) -> list[object]:
    references = list[object]()
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            references.append(value := instruction.argval)
            if (
                isinstance(value, str)
                and _PATTERN_FUNCTIONS & set(code.co_names)
                and _PATTERN_SYNTAX.search(value)
            ):
                with suppress(re.PatternError):
                    references.append(re.compile(value))
    return references + [names[name] for name in (*code.co_names, *code.co_freevars) if name in names]


def _list_references(value: object) -> Iterable[object]:
    match value:
        case FunctionType():
            groups = (*getattr(value, "__preconditions__", ()), getattr(value, "__postconditions__", ()))
            references = [contract.condition for group in groups for contract in group]
            if not isinstance(function := inspect.unwrap(value), FunctionType) or is_library_module(
                function.__globals__.get("__name__", "")
            ):
                return references
            names = get_visible_names(function)
            codes = iter_code_objects(function.__code__)
            return references + [item for code in codes for item in _list_code_references(code, names)]
        case type() if issubclass(value, Enum):
            return [member.value for member in value]
        case type() if not is_library_module(value.__module__):
            members = [
                item for name, item in vars(value).items() if not re.fullmatch(r"__(?!init|new).*", name)
            ]
            invariants = [invariant.condition for invariant in getattr(value, "__invariants__", ())]
            return [*invariants, *members, *value.__bases__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget, value.fset]
        case dict():
            return list(islice(value.items(), MAX_CONTAINER_ITEMS))
        case list() | tuple():
            return value[:MAX_CONTAINER_ITEMS]
        case set() | frozenset():
            return sorted((item for item in value if type(item) in (int, str)), key=repr)[
                :MAX_CONTAINER_ITEMS
            ]
    return ()


def collect_literals(roots: Iterable[object]) -> Literals:
    """Search breadth first from the functions and classes `roots`."""
    pending = list(roots)
    visited_ids, values = set[int](), dict[tuple[type, object], None]()
    for value in islice(pending, MAX_VISITED_OBJECTS):
        if type(value) in (int, float, str, re.Pattern):
            values[type(value), value] = None
        elif id(value) not in visited_ids:
            visited_ids.add(id(value))
            pending += _list_references(value)
    literals = Literals()
    for _, value in values:
        match value:
            case int() if abs(value) <= MAX_INTEGER:
                literals.integers.append(value)
            case float() if math.isfinite(value):
                literals.floats.append(value)
            case str() if 0 < len(value) <= MAX_STRING_LENGTH:
                literals.strings.append(value)
            case re.Pattern() if isinstance(value.pattern, str):
                literals.patterns.append(value)
    return literals
