"""Find the contracts of an imported module: those that can be checked, and those that must be reported."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import NamedTuple

from icontract import DBCMeta

from provenn.errors import InputError
from provenn_proofs.checker import decorators
from provenn_proofs.checker.decorators import IndexedDefinition, ModuleIndex, Namespace
from provenn_proofs.checker.source import format_site, has_contracts
from provenn_proofs.driver.targets import SourceFile, execute_imports, load_module
from provenn_proofs.driver.unexecuted_calls import find_unexecuted_calls

_CLASS_INVARIANT = "the invariant of a class that has no method of its own in this file"
_INNER_FUNCTION = "a contract on a function that is defined inside another function"
_UNEXECUTED_CALL = "a contract that is applied by a call that the import does not run"
_UNREACHABLE_FUNCTION = (
    "a contract on a function that is not an attribute of the module or of its classes after the import: "
    "it is stored elsewhere, a later definition or another decorator replaces it, or its `def` statement "
    "does not run"
)


class UncheckedContract(NamedTuple):
    name: str
    reason: str


def _iter_imports(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    """Yield each name that `tree` imports from outside the standard library, with a statement for it."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for alias in node.names:
            package = (getattr(node, "module", None) or alias.name).partition(".")[0]
            if getattr(node, "level", 0) or package not in sys.stdlib_module_names:
                statement = copy(node)
                statement.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], statement


def _has_decorator_syntax(source: SourceFile) -> bool:
    """Return whether `source` imports or may apply a decorator. This does not execute it."""
    index = decorators.index_module(source.text)
    if index.contract_aliases or any(definition.node.decorator_list for definition in index.definitions):
        return True
    imported_names = {name for name, _ in _iter_imports(ast.parse(source.text))}
    defined_names = {definition.node.name for definition in index.definitions}
    return any(
        isinstance(node, ast.Name) and node.id in imported_names
        for call in index.calls
        if call.argument in defined_names
        for node in ast.walk(call.decorator)
    )


def _may_inherit_contract(source: SourceFile) -> bool:
    """Return whether a base class in `source` passes on contracts. This executes only its import."""
    nodes = [item.node for item in decorators.index_module(source.text).definitions]
    names = {
        name
        for node in nodes
        for base in (node.bases if isinstance(node, ast.ClassDef) else ())
        for part in ast.walk(base)
        if isinstance(part, ast.expr) and (name := decorators.get_dotted_name(part))
    }
    imports = _iter_imports(ast.parse(source.text)) if names else ()
    namespace = execute_imports(source, [statement for name, statement in imports if name in {*names, "*"}])
    values = (decorators.resolve_dotted_name(name, namespace) for name in names)
    return any(
        isinstance(value, DBCMeta) or (isinstance(value, type) and hasattr(value, "__invariants__"))
        for value in values
    )


def load_candidate_modules(sources: list[SourceFile]) -> dict[SourceFile, ModuleType]:
    """Import those of `sources` that may apply a contract. The others, such as scripts, are not executed."""
    modules = dict[SourceFile, ModuleType]()
    pending = [
        source
        for source in sources
        if len(sources) == 1 or _has_decorator_syntax(source) or _may_inherit_contract(source)
    ]
    while pending:
        modules |= {source: load_module(source) for source in pending}
        namespaces = [vars(modules[source]) for source in pending]
        pending = [  # these mention a decorator that another file defines
            source
            for source in sources
            if source not in modules
            and decorators.has_contract_reference(ast.parse(source.text), *namespaces, include_modifies=True)
        ]
    return {source: modules[source] for source in sources if source in modules}


def _iter_members(
    namespace: ModuleType | type, module: ModuleType, prefix: str = ""
) -> Iterator[tuple[str, object]]:
    """Yield the values in `namespace` and in its nested classes of `module`, with their dotted names."""
    for key, value in list(vars(namespace).items()):
        name = prefix + key
        if isinstance(value, property):
            yield from ((name, value.fget), (f"{name}.setter", value.fset), (f"{name}.deleter", value.fdel))
        elif isinstance(value, cached_property):
            yield name, value.func
        elif isinstance(value, staticmethod | classmethod):
            yield name, value.__func__
        elif not isinstance(value, type):
            yield name, value
        elif value.__module__ == module.__name__ and (not prefix or value.__qualname__.endswith(f".{key}")):
            yield name, value
            if key not in prefix.split("."):  # a class attribute can refer to an enclosing class
                yield from _iter_members(value, module, f"{name}.")


def _has_invariant_check(value: object) -> bool:
    """Return whether a class invariant is checked around `value`, a method that the user wrote."""
    if not isinstance(value, FunctionType) or not hasattr(value, "__is_invariant_check__"):
        return False
    function = inspect.unwrap(value)
    return (
        isinstance(function, FunctionType)
        and function.__code__.co_name != "__annotate__"  # the compiler writes it for the class's annotations
        and not function.__code__.co_filename.startswith("<")  # as in the methods that `dataclass` writes
        and function.__globals__.get("__name__", "").partition(".")[0]
        not in (*sys.stdlib_module_names, "icontract")
    )


def find_contracted_functions(module: ModuleType) -> dict[str, Callable[..., object]]:
    """Return, by name, the contracted functions and methods that `module` defines or decorates."""
    decorated_ids = {id(application.subject) for application, _ in decorators.get_applications(module)}
    return {
        name: value
        for name, value in _iter_members(module, module)
        if callable(value)
        and (
            ("." in name and _has_invariant_check(value))
            or (
                (getattr(value, "__module__", None) == module.__name__ or id(value) in decorated_ids)
                and has_contracts(value)
            )
        )
    }


def get_function(module: ModuleType, name: str) -> Callable[..., object]:
    """Return the function `name` of `module`, or raise `InputError` with the closest match."""
    functions: dict[str, Callable[..., object]] = {
        key: value for key, value in vars(module).items() if isinstance(value, FunctionType)
    }
    functions |= find_contracted_functions(module)
    if name not in functions:
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, functions, 1))
        raise InputError(f"{module.__file__} has no function {name!r}.{hint}")
    return functions[name]


def _list_wrapper_layers(functions: Iterable[Callable[..., object]]) -> list[object]:
    """Return `functions` and every function in their `__wrapped__` chains."""
    layers = list[object]()
    for function in functions:
        layers.append(inspect.unwrap(function, stop=layers.append))
    return layers


def _has_contract_in_source(definition: IndexedDefinition, index: ModuleIndex, namespace: Namespace) -> bool:
    def has_reference(node: ast.AST) -> bool:
        return decorators.has_contract_reference(node, namespace, include_modifies=True)

    if any(map(has_reference, definition.node.decorator_list)):
        return True
    scope = definition.scope
    if "<locals>" not in scope.prefix or scope.outermost is None:
        return False
    # The import may not execute an inner definition, so its local decorators and calls are not recorded.
    calls = [
        call.decorator
        for call in index.calls
        if call.scope.prefix.startswith(scope.prefix) and call.argument == definition.node.name
    ]
    for expression in (*definition.node.decorator_list, *calls):
        name = decorators.get_dotted_name(expression.func if isinstance(expression, ast.Call) else expression)
        if name is not None and name.partition(".")[0] in scope.local_names - index.contract_aliases.keys():
            if any(map(has_reference, scope.outermost.body)):
                return True
        elif (
            name is None
            or isinstance(expression, ast.Call)
            or decorators.is_decorator_instance(decorators.resolve_dotted_name(name, namespace))
        ) and has_reference(expression):
            return True
    return False


def find_unchecked_contracts(source: SourceFile, module: ModuleType) -> list[UncheckedContract]:
    """Return the contracts and class invariants of `module` that `find_contracted_functions` does not cover.

    The import records every decorator that it applies. `source` shows those in code that it does not execute.
    """
    index = decorators.index_module(source.text)
    namespace = {**vars(module), **index.contract_aliases}
    functions = find_contracted_functions(module)
    checked_layers = _list_wrapper_layers(functions.values())
    checked_ids = set(map(id, checked_layers))
    checked_lines = {
        layer.__code__.co_firstlineno
        for layer in checked_layers
        if isinstance(layer, FunctionType) and Path(layer.__code__.co_filename).resolve() == source.path
    }
    checked_classes = [  # the jobs of their methods cover their invariants
        value
        for _, value in _iter_members(module, module)
        if isinstance(value, type)
        and any(
            _has_invariant_check(member.fget if isinstance(member, property) else member)
            for member in vars(value).values()
        )
    ]
    checked_lines |= {vars(cls).get("__firstlineno__", 0) for cls in checked_classes}

    def create_entry(name: str, line: int, is_class: bool) -> UncheckedContract:
        function_construct = _INNER_FUNCTION if "<locals>" in name else _UNREACHABLE_FUNCTION
        construct = _CLASS_INVARIANT if is_class else function_construct
        return UncheckedContract(name, f"{format_site(str(source.path), line)}: {construct}")

    entries = [
        create_entry(definition.qualified_name, definition.line, isinstance(definition.node, ast.ClassDef))
        for definition in index.definitions
        if definition.line not in checked_lines and _has_contract_in_source(definition, index, namespace)
    ]
    subjects = [
        (application.subject, line)
        for application, line in decorators.get_applications(module)
        if not application.is_enabled or id(application.subject) not in checked_ids
    ]
    subjects += [  # an invariant may be inherited
        (value, vars(value).get("__firstlineno__", 1))
        for _, value in _iter_members(module, module)
        if isinstance(value, type) and getattr(value, "__invariants__", None)
    ]
    for subject, line in subjects:
        name = getattr(subject, "__qualname__", type(subject).__name__)
        is_checked = any(subject is cls for cls in checked_classes)
        if not is_checked and all(entry.name != name for entry in entries):
            entries.append(create_entry(name, line, isinstance(subject, type)))
    applied_layers = _list_wrapper_layers(
        application.subject
        for application, _ in decorators.get_applications(module)
        if callable(application.subject)
    )
    checked_rebindings = {  # the checker reads these from the source
        (call.argument, call.decorator.lineno)
        for call in index.calls
        if call.is_rebinding and not call.scope.prefix and call.argument in functions
    }
    for name, line in find_unexecuted_calls(ast.parse(source.text), namespace, applied_layers):
        if (name, line) not in checked_rebindings and all(entry.name != name for entry in entries):
            site = format_site(str(source.path), line)
            entries.append(UncheckedContract(name, f"{site}: {_UNEXECUTED_CALL}"))
    return entries
