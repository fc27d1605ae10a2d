"""Write objects as Python source that is valid in the module of the checked function."""

import builtins
import keyword
import re
import sys
from collections.abc import Mapping
from enum import Enum
from types import ModuleType
from typing import Any

from provenn_proofs.checker.decorators import resolve_dotted_name
from provenn_proofs.checker.refutation.replay import format_literal


class Namespace:
    """A copy of a module's globals, with the names that a counterexample has to import."""

    def __init__(self, module_globals: Mapping[str, object]) -> None:
        self.variables = dict(module_globals)
        self.fixed_values = set[
            object
        ]()  # of `Literal` hints and `TypedDict` keys, which must not be minimized
        self._references = dict[int, str]()
        self._imports = dict[str, str]()  # the statement that binds each name

    def is_bound(self, name: str) -> bool:
        return name in self.variables or name in vars(builtins) or keyword.iskeyword(name)

    def create_variable_name(self, stem: str, *other_names: str) -> str:
        while self.is_bound(stem) or stem in other_names:
            stem += "_"
        return stem

    def format_reference(self, value: Any) -> str:
        """Return an expression for `value`, which is a function, a class or a NewType.

        A name that is added in a child process is lost, so the first call for `value` precedes the search.
        """
        if id(value) not in self._references:
            self._references[id(value)] = self._create_reference(value)
        return self._references[id(value)]

    def _create_reference(self, value: Any) -> str:
        qualified_name = getattr(value, "__qualname__", "function")
        modules = [name for name, item in self.variables.items() if isinstance(item, ModuleType)]
        aliases = [name for name, item in self.variables.items() if item is value]
        for expression in (qualified_name, *aliases, *(f"{name}.{qualified_name}" for name in modules)):
            if resolve_dotted_name(expression, self.variables) is value:
                return expression
        module_name = getattr(value, "__module__", "")
        module_globals = getattr(sys.modules.get(module_name), "__dict__", {})
        if resolve_dotted_name(qualified_name, module_globals) is value:
            root, dot, attributes = qualified_name.partition(".")
            name = self.create_variable_name(root)
            self._imports[name] = f"from {module_name} import {root}" + f" as {name}" * (name != root)
            self.variables[name] = module_globals[root]
            return f"{name}{dot}{attributes}"
        name = qualified_name.rpartition(".")[2]  # a local definition, which the caller of `prove` has
        name = name if name.isidentifier() else "function"
        self.variables[name := self.create_variable_name(name)] = value
        return name

    def list_imports(self, source: str) -> list[str]:
        return [statement for name, statement in self._imports.items() if re.search(rf"\b{name}\b", source)]

    def format_value(self, value: object) -> str:
        """Return an expression for `value`, a scalar, an enum member or a built-in container of these."""
        match value:
            case Enum():
                owner = self.format_reference(type(value))
                is_attribute = value.name.isidentifier() and not keyword.iskeyword(value.name)
                return f"{owner}.{value.name}" if is_attribute else f"{owner}[{value.name!r}]"
            case dict():
                pairs = (
                    f"{self.format_value(key)}: {self.format_value(item)}" for key, item in value.items()
                )
                return f"{{{', '.join(pairs)}}}"
            case list() | tuple() | set() | frozenset():
                items = list(map(self.format_value, value))
                return format_collection(
                    type(value), items if isinstance(value, list | tuple) else sorted(items)
                )
        return format_literal(value, {})


def format_collection(container: type, items: list[str]) -> str:
    """Return an expression for the list, tuple, set or frozenset of the expressions `items`."""
    if container is list:
        return f"[{', '.join(items)}]"
    if container is tuple:
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    display = f"{{{', '.join(dict.fromkeys(items))}}}" if items else ""
    return display if container is set and items else f"{container.__name__}({display})"
