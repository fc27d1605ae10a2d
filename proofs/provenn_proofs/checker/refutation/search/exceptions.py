"""Decide whether an exception shows a bug."""

import dis
import inspect
import re
import sqlite3
import traceback
from collections.abc import Iterator

from provenn_proofs.checker.refutation.search.callees import Callee, Role

MAX_SMALL_NUMBER_DIGITS = 2
_PROTOCOL_EXCEPTIONS = {
    "__next__": ("StopIteration",),
    "__getattr__": ("AttributeError",),
    **dict.fromkeys(("__getitem__", "__setitem__", "__delitem__"), ("IndexError", "KeyError")),
}
_ENVIRONMENT_ERRORS = (MemoryError, OSError, ImportError, KeyboardInterrupt, sqlite3.OperationalError)
_SIZE_LIMIT_MESSAGE = re.compile(r"too large|too long|too big|index-sized|Exceeds the limit|Maximum allowed")
_SPHINX_FIELD = re.compile(
    r"^\s*[:@](?:raises?|except|exception)(?:\s+((?::\w+:`|[^:\n])+):|:(.*))", re.MULTILINE
)
_SECTION_HEADER = re.compile(r"(?:raises?|throws|exceptions):?", re.IGNORECASE)


def _iter_raises_entries(docstring: str) -> Iterator[str]:
    """Yield the part of each entry that names exception classes, in Sphinx, Google or NumPy style."""
    yield from ("".join(groups) for groups in _SPHINX_FIELD.findall(docstring))
    lines = [line for line in docstring.splitlines() if line.strip()]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    is_underline = [set(line.strip()) <= {"-", "="} for line in lines] + [False]
    for start, header in enumerate(lines):
        title, _, inline_entry = header.strip().partition(":")
        if not _SECTION_HEADER.fullmatch(title):
            continue
        yield inline_entry.partition(":")[0]
        if inline_entry:
            continue
        first = start + 1 + is_underline[start + 1]
        for index in range(first, len(lines)):
            if (
                indents[index] < indents[first]
                or is_underline[index + 1]
                or re.fullmatch(r"\s*[A-Z][a-z]+:", lines[index])
            ):
                break
            if indents[index] == indents[first]:  # a deeper line continues a description
                yield re.split(r":\s|:$|\s-+\s", lines[index].strip().lstrip("-* "))[0]


def list_declared_exceptions(callee: Callee) -> set[str]:
    """Return the words of the docstring that may name an exception, and those that a protocol needs."""
    subjects: list[object] = [callee.plain_function]
    for base in callee.owner.__mro__ if callee.owner else ():
        subjects += [vars(base).get(callee.attribute), base if callee.role is Role.CONSTRUCTOR else None]
    docstrings = [inspect.getdoc(subject) or "" for subject in subjects if subject is not None]
    entries = [entry for docstring in docstrings for entry in _iter_raises_entries(docstring)]
    return {*re.findall(r"\w+", " ".join(entries)), *_PROTOCOL_EXCEPTIONS.get(callee.attribute, ())}


def _is_raised_by_stub(error: BaseException) -> bool:
    """Return whether `error` comes from a method that raises unconditionally, for subclasses to override."""
    code = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)][-1]
    return "." in code.co_qualname and all(
        item.opcode not in dis.hasjump for item in dis.get_instructions(code)
    )


def is_excused(error: BaseException, callee: Callee, source: str) -> bool:
    """Return whether `error`, from the program `source`, is declared or depends on the machine."""
    if isinstance(error, RecursionError):  # with a large argument, a deep recursion may be finite
        if re.search(rf"\d{{{MAX_SMALL_NUMBER_DIGITS + 1}}}|\de\+", source):
            return True
    elif isinstance(error, NotImplementedError):
        if _is_raised_by_stub(error):
            return True
    elif isinstance(error, _ENVIRONMENT_ERRORS) or (
        type(error) in (OverflowError, ValueError) and _is_size_limit(error)
    ):
        return True
    return not list_declared_exceptions(callee).isdisjoint(cls.__name__ for cls in type(error).__mro__)


def _is_size_limit(error: BaseException) -> bool:
    """Return whether CPython or NumPy, and not a `raise` statement, rejected a size."""
    entry = error.__traceback__
    while entry is not None and entry.tb_next is not None:
        entry = entry.tb_next
    is_explicit = (
        entry is not None and entry.tb_frame.f_code.co_code[entry.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )
    return not is_explicit and _SIZE_LIMIT_MESSAGE.search(str(error)) is not None
