"""Find contract decorators in source, enable them, and record their applications.

A decorator with a false `enabled` (the default under `python -O`) returns its function unchanged and discards
its condition, so only the source shows that the contract exists.
"""

import ast
import builtins
import gc
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial, wraps
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import icontract

import provenn_spec
from provenn_spec import frames, modifies

type Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
type Namespace = Mapping[str, object]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DECORATOR_CLASSES = (icontract.require, icontract.ensure, icontract.snapshot, icontract.invariant)
_CONTRACT_MODULES = {"icontract": icontract, "provenn_spec": provenn_spec, frames.__name__: frames}
# These define no contract decorator, so the reachability analysis does not enter them.
_OPAQUE_PACKAGES = frozenset({"provenn_proofs", "icontract", "numba", "numpy", "_pytest"})
_reevaluated_code: set[CodeType] = set()


@dataclass(frozen=True)
class Scope:
    """The module, or the body of a function or class."""

    prefix: str = ""  # of the qualified names that it defines
    local_names: frozenset[str] = frozenset()  # bound by enclosing functions and classes
    outermost: Definition | None = None


@dataclass(frozen=True)
class IndexedDefinition:
    node: Definition
    scope: Scope

    @property
    def qualified_name(self) -> str:
        return self.scope.prefix + self.node.name

    @property
    def line(self) -> int:
        """Equal to `co_firstlineno` of a function and `__firstlineno__` of a class."""
        return (self.node.decorator_list[0] if self.node.decorator_list else self.node).lineno


@dataclass(frozen=True)
class IndexedCall:
    """A call `decorator(argument)`, where `argument` is a dotted name, possibly inside further calls."""

    decorator: ast.expr
    argument: str
    scope: Scope
    targets: frozenset[str]  # the dotted names that its statement assigns
    is_unconditional: bool  # its statement is not in a branch or a loop
    is_rebinding: bool  # its statement has the form `argument = a(b(argument))`


@dataclass(frozen=True)
class ModuleIndex:
    definitions: tuple[IndexedDefinition, ...]
    calls: tuple[IndexedCall, ...]  # in each statement, innermost first
    contract_aliases: Namespace  # from imports of icontract and `modifies` in any scope
    last_binding_lines: Mapping[str, int]  # of each global, other than by an import

    def find_rebound_names(self, line: int) -> set[str]:
        """Return the globals whose current value may differ from their value at `line`."""
        return {name for name, last_line in self.last_binding_lines.items() if last_line > line}


def walk_scope(scope: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, (*_DEFINITIONS, ast.Lambda)):
            yield from walk_scope(child)


def _iter_bound_names(scope: ast.AST) -> Iterator[str]:
    for node in walk_scope(scope):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                yield name
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]


def get_dotted_name(node: ast.AST) -> str | None:
    """Return the text of `node` if it has the form `a.b.c`."""
    if isinstance(node, ast.Attribute) and (owner := get_dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _iter_calls(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    """Yield each callee in `node`, innermost first, with each dotted name that flows into its arguments."""

    def iter_arguments(value: ast.expr) -> Iterator[str]:
        if isinstance(value, ast.Call):
            for argument in (*value.args, *(keyword.value for keyword in value.keywords)):
                yield from iter_arguments(argument)
        elif name := get_dotted_name(value):
            yield name

    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.Lambda):
            yield from _iter_calls(child)
    if isinstance(node, ast.Call):
        yield from ((node.func, argument) for argument in iter_arguments(node))


def _index_calls(statement: ast.stmt, scope: Scope, is_unconditional: bool) -> Iterator[IndexedCall]:
    if calls := list(_iter_calls(statement)):
        parts = (part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr))
        nodes = (node for part in parts for node in ast.walk(part))
        stores = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
        targets = frozenset(filter(None, map(get_dotted_name, stores)))
        value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
        chain = []
        while isinstance(value, ast.Call) and len(value.args) == 1 and not value.keywords:
            chain.append(value.func)
            value = value.args[0]
        for callee, argument in calls:
            is_rebinding = callee in chain and targets == {argument}
            yield IndexedCall(callee, argument, scope, targets, is_unconditional, is_rebinding)


def _iter_global_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    return (name for node in nodes if isinstance(node, ast.Global) for name in node.names)


def _index_scope(owner: ast.Module | Definition, scope: Scope) -> Iterator[IndexedDefinition | IndexedCall]:
    for node in walk_scope(owner):
        if isinstance(node, _DEFINITIONS):
            yield IndexedDefinition(node, scope)
            prefix = scope.prefix + node.name + ("." if isinstance(node, ast.ClassDef) else ".<locals>.")
            local_names = scope.local_names.union(_iter_bound_names(node))
            local_names -= set(_iter_global_names(walk_scope(node)))
            yield from _index_scope(node, Scope(prefix, local_names, scope.outermost or node))
        elif isinstance(node, ast.stmt):
            yield from _index_calls(node, scope, node in owner.body)


def _iter_contract_aliases(tree: ast.Module) -> Iterator[tuple[str, object]]:
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.Import) and alias.name in _CONTRACT_MODULES:
                yield alias.asname or alias.name, _CONTRACT_MODULES[alias.name]
            elif (module := getattr(node, "module", None)) in _CONTRACT_MODULES and (
                module == "icontract" or alias.name == "modifies"
            ):
                yield alias.asname or alias.name, getattr(_CONTRACT_MODULES[module], alias.name, None)


def _iter_bindings(tree: ast.Module) -> Iterator[tuple[str, int]]:
    yield from ((name, sys.maxsize) for name in _iter_global_names(ast.walk(tree)))
    for node in walk_scope(tree):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name) | ast.ClassDef(name):
                yield name, node.lineno
            case ast.For() | ast.While():  # a later iteration follows every line of the body
                yield from ((name, (node.end_lineno or 0) + 1) for name in _iter_bound_names(node))


@lru_cache(maxsize=256)
def index_module(text: str) -> ModuleIndex:
    tree = ast.parse(text)
    entries = list(_index_scope(tree, Scope()))
    return ModuleIndex(
        tuple(entry for entry in entries if isinstance(entry, IndexedDefinition)),
        tuple(entry for entry in entries if isinstance(entry, IndexedCall)),
        dict(_iter_contract_aliases(tree)),
        dict(sorted(_iter_bindings(tree), key=lambda binding: binding[1])),
    )


def iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and every code object that is nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_objects(constant)


def resolve_dotted_name(name: str | None, namespace: Namespace) -> object:
    """Return the value of `name` without running any code, or None if it is not defined."""
    root, *attributes = (name or "").split(".")
    value = namespace.get(root, vars(builtins).get(root))
    for attribute in attributes:
        value = inspect.getattr_static(value, attribute, None)
    return value.__func__ if isinstance(value, staticmethod) else value


def _resolve_names(names: Iterable[str], *roots: Namespace) -> list[object]:
    """Return the values of `names` in `roots`, and in each module that one of them refers to."""
    names, namespaces, values = set(names), list(roots), dict[int, object]()
    for current in namespaces:
        for value in (current[name] for name in names if name in current):
            if id(value) not in values and issubclass(type(value), ModuleType):
                namespaces.append(vars(value))
            values[id(value)] = value
    return list(values.values())


def _is_opaque(module_name: object) -> bool:
    package = str(module_name).partition(".")[0]
    return package in _OPAQUE_PACKAGES or package in sys.stdlib_module_names


def _list_references(value: Any) -> list[object]:
    """Return the objects that code can obtain from `value`."""
    value_type = type(value)
    if value_type is FunctionType:
        references = [value.__closure__, value.__defaults__, value.__kwdefaults__]
        if _is_opaque(value.__globals__.get("__name__")):
            return references
        codes = list(iter_code_objects(value.__code__))
        names = [name for code in codes for name in (*code.co_names, *code.co_consts) if type(name) is str]
        return references + _resolve_names(names, value.__globals__, sys.modules)  # for local imports
    if issubclass(value_type, type):
        bases = (base for base in value.__mro__ if not _is_opaque(base.__module__))
        return [attribute for base in bases for attribute in vars(base).values()]
    if issubclass(value_type, ModuleType | FrameType) or (value_type is dict and "__builtins__" in value):
        return []
    if str(value_type.__module__).partition(".")[0] in _OPAQUE_PACKAGES:
        return []
    return [value_type, *filter(gc.is_tracked, gc.get_referents(value))]


def _iter_identifiers(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name) | ast.alias(name) | ast.Constant(str(name)):
                yield name


def has_contract_reference(node: ast.AST, *namespaces: Namespace, include_modifies: bool = False) -> bool:
    """Return whether a decorator of icontract is reachable from the identifiers in `node`.

    The search follows functions, classes, attributes and containers. Strings count as identifiers, for
    `getattr`. With `include_modifies`, `provenn_spec.modifies` counts as well.
    """
    pending, visited = _resolve_names(_iter_identifiers(node), *namespaces), dict[int, object]()
    while pending:
        value: Any = pending.pop()
        if issubclass(value if issubclass(type(value), type) else type(value), _DECORATOR_CLASSES):
            return True
        if include_modifies and (value is modifies or value is _record_modifies):
            return True
        if id(value) not in visited:
            visited[id(value)] = value
            pending += _list_references(value)
    return False


def get_constructor(decorator: ast.expr, namespace: Namespace) -> partial[object] | None:
    """Return the class of icontract that `decorator` calls, with its preset keywords, or None."""
    if not isinstance(decorator, ast.Call):
        return None
    callee: Any = resolve_dotted_name(get_dotted_name(decorator.func), namespace)
    if not callable(callee):
        return None
    constructor = partial(callee)  # this flattens a nested partial
    return constructor if any(constructor.func is cls for cls in _DECORATOR_CLASSES) else None


def is_statically_enabled(decorator: ast.expr, namespace: Namespace) -> bool:
    """Return whether `decorator` is one decorator of icontract whose `enabled` is known to be true."""
    if not isinstance(decorator, ast.Call):
        value = resolve_dotted_name(get_dotted_name(decorator), namespace)
        return isinstance(value, _DECORATOR_CLASSES) and bool(value.enabled)
    if (constructor := get_constructor(decorator, namespace)) is None:
        return False
    keywords = {keyword.arg: keyword.value for keyword in decorator.keywords}
    if None in keywords or len(decorator.args) > 2 or any(type(arg) is ast.Starred for arg in decorator.args):
        return False
    if "enabled" in keywords:
        return isinstance(flag := keywords["enabled"], ast.Constant) and bool(flag.value)
    return bool(constructor.keywords.get("enabled", __debug__))


def is_decorator_instance(value: object) -> bool:
    return isinstance(value, _DECORATOR_CLASSES)


class Application(NamedTuple):
    """One call of a contract decorator."""

    subject: object  # the function or class that the call returned
    is_enabled: bool


type Listener = Callable[[Application], object]
_listeners: list[Listener] = []
_import_records = WeakKeyDictionary[ModuleType, list[tuple[Application, int]]]()


def _record_in_importing_module(application: Application) -> None:
    for frame, line in traceback.walk_stack(sys._getframe()):
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        if module is not None and frame.f_code.co_name == "<module>" and vars(module) is frame.f_globals:
            _import_records.setdefault(module, []).append((application, line))
            return


def get_applications(module: ModuleType) -> list[tuple[Application, int]]:
    """Return each application, with its line, from the import of `module` under `enable_contracts`."""
    return _import_records.get(module, [])


def _notify_listener[T](subject: T, is_enabled: bool) -> T:
    if _listeners:
        _listeners[-1](Application(subject, is_enabled))
    return subject


@wraps(modifies)
def _record_modifies(*paths: str) -> Callable[[Callable[..., object]], object]:
    return lambda function: _notify_listener(modifies(*paths)(function), True)


def _create_overrides(cls: Any) -> dict[str, Callable[..., object]]:
    original_init, original_call, signature = cls.__init__, cls.__call__, inspect.signature(cls.__init__)

    def initialize(self: object, *args: object, **kwargs: object) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.arguments["enabled"] = True
        original_init(*bound.args, **bound.kwargs)
        caller = traceback.extract_stack(limit=2)[0]
        for contract in vars(self).values():
            if hasattr(contract, "location"):  # icontract recorded this frame, not the caller's
                contract.location = f"File {caller.filename}, line {caller.lineno} in {caller.name}"

    def apply(self: Any, *args: object, **kwargs: object) -> object:
        return _notify_listener(original_call(self, *args, **kwargs), bool(self.enabled))

    initialize.__signature__ = signature  # type: ignore[attr-defined]
    return {"__init__": initialize, "__call__": apply}


@contextmanager
def enable_contracts(listener: Listener = _record_in_importing_module) -> Iterator[None]:
    """Inside the block, `icontract.SLOW` is true and icontract's decorators have `enabled=True`.

    The `listener` of the innermost block receives each application of one of them or of `modifies`.
    """
    with ExitStack() as stack:
        if not _listeners:
            overrides: dict[object, Namespace] = {cls: _create_overrides(cls) for cls in _DECORATOR_CLASSES}
            overrides |= {module: {"modifies": _record_modifies} for module in (provenn_spec, frames)}
            overrides[icontract] = {"SLOW": True}
            for owner, attributes in overrides.items():
                for name, value in attributes.items():
                    stack.callback(setattr, owner, name, getattr(owner, name))
                    setattr(owner, name, value)
        _listeners.append(listener)
        stack.callback(_listeners.pop)
        yield


def apply_enabled_decorators(
    decorators: Iterable[ast.expr], function: FunctionType, aliases: Namespace
) -> Callable[..., Any] | None:
    """Evaluate `decorators`, innermost first, with all contracts enabled, on a copy of `function`.

    Return None if one of them applies no contract, or one that was constructed earlier and is disabled.
    """
    code, namespace = function.__code__, function.__globals__
    decorated = FunctionType(code, namespace, None, function.__defaults__, function.__closure__)
    for decorator in decorators:
        tree, applications = ast.Expression(decorator), list[Application]()
        expression = compile(tree, code.co_filename, "eval", dont_inherit=True, optimize=0)
        _reevaluated_code.update(iter_code_objects(expression))
        with enable_contracts(applications.append):
            decorated = eval(expression, namespace, dict(aliases))(decorated)
        if not applications or not all(application.is_enabled for application in applications):
            return None
    return decorated


def is_reevaluated(code: CodeType) -> bool:
    """Return whether `code` was compiled again, so that its bytecode can differ from the module's."""
    return code in _reevaluated_code
