"""The source text of a function or class, and the global names that a function may read."""

import ast
import dis
import linecache
import re
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from provenn_proofs.checker.decorators import get_dotted_name, iter_code_objects

type Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_REFLECTIVE_ATTRIBUTES = {
    *("__builtins__", "__code__", "__globals__", "__module__", "__self__", "__subclasses__", "__traceback__"),
    *("__annotations__", "__firstlineno__", "gi_frame"),
}
_DOTTED_NAME = re.compile(r"\w+(?:\.\w+)*")


class References(NamedTuple):
    names: tuple[str, ...]  # dotted names whose first part may be a global
    docstring_names: tuple[str, ...]  # a `Raises` section names exception classes
    is_dynamic: bool  # it imports a module or uses reflection, so `names` may be incomplete


class SourceIndex:
    """The definitions in the `text` of a file, by first line. That is the first decorator's line, if any."""

    def __init__(self, text: str) -> None:
        self.text, self._lines = text, text.split("\n")
        self._definitions: dict[int, list[Definition]] = {}
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
                first_node = next(iter(getattr(node, "decorator_list", ())), node)
                self._definitions.setdefault(first_node.lineno, []).append(node)

    def find_definitions(self, name: str, first_line: int) -> tuple[Definition, ...]:
        """Return the definitions of `name` at `first_line`. There are several only for lambdas."""
        nodes = self._definitions.get(first_line, ())
        return tuple(node for node in nodes if getattr(node, "name", "<lambda>") == name)

    def get_lines(self, first_line: int, last_line: int) -> str:
        return "\n".join(self._lines[first_line - 1 : last_line])


def read_source(file: str) -> str:
    """Return the text of `file` as the checker reads it, or an empty string if there is none."""
    linecache.checkcache(file)
    return "".join(linecache.getlines(file))


index_source = lru_cache(maxsize=1024)(SourceIndex)


def _iter_dotted_names(node: ast.AST) -> Iterator[str]:
    """Yield each `a.b.c` in `node`, and `.b` for an attribute of any other expression."""
    pending = [node]
    for node in pending:
        if type(node) is ast.Name:
            yield node.id
        elif type(node) is not ast.Attribute:
            pending += ast.iter_child_nodes(node)
        elif name := get_dotted_name(node):
            yield name
        else:
            yield f".{node.attr}"
            pending.append(node.value)


def _iter_loaded_names(code: CodeType) -> Iterator[str]:
    """Yield the dotted names that the bytecode of `code` loads from its globals."""
    name = ""
    for instruction in dis.get_instructions(code):
        if name and instruction.opname == "LOAD_ATTR":
            name += f".{instruction.argval}"
        elif instruction.opname != "EXTENDED_ARG":
            if name:
                yield name
            name = instruction.argval if instruction.opname in _GLOBAL_LOADS else ""


@lru_cache(maxsize=16_384)
def find_references(code: CodeType, definitions: tuple[Definition, ...]) -> References:
    """Return the references of `code` and of its `definitions` in the source.

    The checker reads the source, which also has local type hints, and assertions that `python -O` removes.
    """
    codes = list(iter_code_objects(code))
    global_names = {name for nested in codes for name in nested.co_names}
    local_names = {
        name for nested in codes for name in (*nested.co_varnames, *nested.co_cellvars, *nested.co_freevars)
    } - global_names
    names, docstring_names = set[str](), set[str]()
    for definition in definitions:
        for node in [definition.body] if isinstance(definition, ast.Lambda) else definition.body:
            names.update(_iter_dotted_names(node))
        if not isinstance(definition, ast.Lambda):
            docstring_names.update(_DOTTED_NAME.findall(ast.get_docstring(definition, clean=False) or ""))
    is_described_by_source = global_names <= {part for name in names for part in name.split(".")}
    names = {name for name in names if name[0] != "." and name.partition(".")[0] not in local_names}
    if not (definitions and is_described_by_source):  # disassembly is slow
        names.update(name for nested in codes for name in _iter_loaded_names(nested))
    has_import = any(dis.opmap["IMPORT_NAME"] in nested.co_code[::2] for nested in codes)
    strings = {constant for nested in codes for constant in nested.co_consts if type(constant) is str}
    is_dynamic = has_import or not _REFLECTIVE_ATTRIBUTES.isdisjoint(global_names | strings)
    return References(tuple(sorted(names)), tuple(sorted(docstring_names)), is_dynamic)
