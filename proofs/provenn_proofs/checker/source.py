"""The syntax and the contracts of live Python functions."""

import ast
import inspect
import linecache
import os
import sys
import warnings
from annotationlib import Format
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import icontract

from provenn import limits
from provenn_proofs.checker import decorators
from provenn_proofs.checker.errors import Unsupported
from provenn_spec.frames import get_modifies_set

Definition = ast.FunctionDef | ast.Lambda
_ICONTRACT = os.path.dirname(icontract.__file__)


@dataclass(frozen=True)
class Contracts:
    requires: tuple[FunctionType, ...] = ()
    snapshots: tuple[tuple[str, FunctionType], ...] = ()
    ensures: tuple[FunctionType, ...] = ()
    has_only_frame_condition: bool = False
    has_disabled_clauses: bool = False  # which Python does not check

    def __bool__(self) -> bool:
        return bool(self.requires or self.ensures or self.has_only_frame_condition)

    @property
    def clauses(self) -> tuple[FunctionType, ...]:
        return (*self.requires, *self.ensures, *(capture for _, capture in self.snapshots))


def format_code_site(code: CodeType, line: int | None = None) -> str:
    return format_site(code.co_filename, line or code.co_firstlineno)


def format_site(file: str, line: int) -> str:
    path = os.path.relpath(file)
    return f"{file if path.startswith('..') else path}:{line}"


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature, also where a type hint uses a name that is not defined at run time."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def unwrap(target: Callable[..., Any]) -> tuple[FunctionType, Contracts]:
    """Return the plain function and its contracts, including those that are disabled at run time."""
    function, contracts = _unwrap_enabled(target)
    contracts = _recover_contracts(target, contracts)
    if not contracts and get_modifies_set(function) is not None and not _is_stripped(target, function):
        contracts = replace(contracts, has_only_frame_condition=True)
    return function, contracts


def has_contracts(target: object) -> bool:
    """Whether `target`, or a function that it wraps, has a frame condition or a contract, enabled or not."""
    if not callable(target) or isinstance(target, type):
        return False
    function = inspect.unwrap(target, stop=_has_enabled_contracts)
    return _has_enabled_contracts(function) or (
        isinstance(function, FunctionType)
        and (
            get_modifies_set(function) is not None
            or any(use.has_contract_reference for use in _find_function_uses(function, function))
        )
    )


def _has_enabled_contracts(value: object) -> bool:
    return bool(getattr(value, "__preconditions__", None) or getattr(value, "__postconditions__", None))


def _read_source(function: FunctionType) -> str:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if len(text) > limits.MAX_SOURCE_BYTES:
        raise Unsupported(
            f"a source file of more than {limits.MAX_SOURCE_BYTES:,} characters", format_code_site(code)
        )
    return text


@dataclass(frozen=True)
class _DecoratorUse:
    """A decorator in the source of a function or class that may add a contract to it."""

    expression: ast.expr
    has_contract_reference: bool  # if false, its value is unknown
    is_evaluable: bool  # whether `eval` in the module's globals reproduces it
    is_constructor_call: bool  # it adds exactly one clause, or none if it is disabled
    is_statically_enabled: bool
    is_executed: bool = True  # known to have been applied
    is_unambiguous: bool = True  # known to apply to this object, also if it is disabled


def _is_stripped(target: object, function: FunctionType) -> bool:
    """Whether the caller removed the contracts from `function`, whose global name still has them."""
    global_value = function.__globals__.get(function.__code__.co_qualname)
    return (
        target is function
        and isinstance(global_value, FunctionType)
        and global_value is not function
        and getattr(inspect.unwrap(global_value), "__code__", None) is function.__code__
    )


def _classify_decorator(
    decorator: ast.expr,
    scope: decorators.Scope,
    index: decorators.ModuleIndex,
    namespace: decorators.Namespace,
) -> _DecoratorUse | None:
    """Return None if `decorator` is shown to add no contract."""
    local_names = scope.local_names - index.contract_aliases.keys()
    unknown_names = local_names | index.find_rebound_names(decorator.lineno)
    callee = decorators.get_dotted_name(decorator.func if isinstance(decorator, ast.Call) else decorator)
    root = (callee or "").partition(".")[0]
    is_resolved = root not in unknown_names and not (
        (value := decorators.resolve_dotted_name(root, namespace)) is None or isinstance(value, dict | list)
    )
    is_constructor_call = is_resolved and decorators.get_constructor(decorator, namespace) is not None
    has_reference = is_constructor_call or decorators.has_contract_reference(decorator, namespace)
    # A condition reads its globals when it is called, so only the other names must have their old values.
    has_known_names = local_names.isdisjoint(_find_free_names(decorator)) and unknown_names.isdisjoint(
        _find_free_names(decorator, include_lambdas=False)
    )
    if is_resolved and not has_reference and (has_known_names or _is_library_function(callee, namespace)):
        return None
    return _DecoratorUse(
        decorator,
        has_reference,
        has_reference and has_known_names,
        is_constructor_call,
        is_resolved and decorators.is_statically_enabled(decorator, namespace),
    )


def _is_library_function(name: str | None, namespace: decorators.Namespace) -> bool:
    """Whether `name` is a decorator factory that never applies one of its arguments as a decorator."""
    module = getattr(decorators.resolve_dotted_name(name, namespace), "__module__", None)
    return module in ("provenn_spec.frames", "dataclasses") or name in ("wraps", "functools.wraps")


def _find_uses(
    target: object, subject: FunctionType | type, line: int, text: str, module_globals: decorators.Namespace
) -> Iterator[_DecoratorUse]:
    """Yield the decorators of `target`, innermost first. `subject` is its definition, at `line` of `text`."""
    index = decorators.index_module(text)
    namespace = {**module_globals, **index.contract_aliases}
    name = subject.__code__.co_name if isinstance(subject, FunctionType) else subject.__name__
    local_prefix = None
    for definition in index.definitions:
        if (definition.line, definition.node.name) == (line, name):
            local_prefix = definition.scope.prefix
            for decorator in reversed(definition.node.decorator_list):
                if use := _classify_decorator(decorator, definition.scope, index, namespace):
                    yield use
    for call in index.calls:
        if call.argument.partition(".")[0] in call.scope.local_names:
            if not (local_prefix and call.scope.prefix.startswith(local_prefix) and call.argument == name):
                continue
        else:
            argument = decorators.resolve_dotted_name(call.argument, namespace)
            if (inspect.unwrap(argument) if isinstance(argument, FunctionType) else argument) is not subject:
                continue
        is_global_assignment = not call.scope.prefix and bool(call.targets)
        values = [decorators.resolve_dotted_name(assigned, namespace) for assigned in call.targets]
        if not call.scope.prefix and call.decorator.lineno < line:
            continue  # it applies to an earlier definition of the name
        if (
            any(value is target for value in values)
            if is_global_assignment
            else call.argument in call.targets
        ):
            if use := _classify_decorator(call.decorator, call.scope, index, namespace):
                is_executed = call.is_unconditional and call.scope.prefix in ("", local_prefix)
                # Disabled, `g = a(f)` and `h = b(f)` are one object, so the contracts of `g` are ambiguous.
                yield replace(use, is_executed=is_executed, is_unambiguous=is_executed and call.is_rebinding)
        elif not (is_global_assignment and all(isinstance(value, FunctionType) for value in values)):
            # The result is stored elsewhere. If the contract is disabled, that result is `target` itself.
            callee = decorators.get_dotted_name(call.decorator)
            if callee is None or decorators.is_decorator_instance(
                decorators.resolve_dotted_name(callee, namespace)
            ):
                use = _classify_decorator(call.decorator, call.scope, index, namespace)
                if use and use.has_contract_reference and not use.is_statically_enabled:
                    yield replace(use, is_executed=False, is_unambiguous=False)


def _find_function_uses(target: object, function: FunctionType) -> list[_DecoratorUse]:
    if _is_stripped(target, function):
        return []
    line = function.__code__.co_firstlineno
    return list(_find_uses(target, function, line, _read_source(function), function.__globals__))


def _find_free_names(node: ast.AST, include_lambdas: bool = True) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, ast.Lambda):
        body_names = _find_free_names(node.body) - set(list_parameters(node)) if include_lambdas else set()
        return _find_free_names(node.args) | body_names
    return set[str]().union(
        *(_find_free_names(child, include_lambdas) for child in ast.iter_child_nodes(node))
    )


def _count_clause_sites(contracts: Contracts) -> Counter[tuple[str, int]]:
    return Counter(
        (clause.__code__.co_filename, clause.__code__.co_firstlineno) for clause in contracts.clauses
    )


@lru_cache(maxsize=4096)
def _recover_contracts(target: Callable[..., Any], enabled: Contracts) -> Contracts:
    """Return the `enabled` contracts of `target` together with the disabled ones, or raise `Unsupported`."""
    function = _unwrap_enabled(target)[0]
    file = function.__code__.co_filename
    codes = [clause.__code__ for clause in enabled.clauses if clause.__code__.co_filename == file]

    def is_enabled(use: _DecoratorUse) -> bool:
        return (use.is_statically_enabled and use.is_executed) or (
            use.is_constructor_call
            and any(
                use.expression.lineno <= code.co_firstlineno <= (use.expression.end_lineno or 0)
                and _contains_code(use.expression, code)
                for code in codes
            )
        )

    uses = _find_function_uses(target, function)
    if all(map(is_enabled, uses)):
        return enabled
    cause = (
        "a decorator uses a local or rebound name, is applied conditionally or under another name, or is a "
        "stored decorator object"
    )
    if all(use.is_evaluable or is_enabled(use) for use in uses):
        aliases = decorators.index_module(_read_source(function)).contract_aliases
        expressions = [use.expression for use in uses if use.is_evaluable]
        try:
            decorated = decorators.apply_enabled_decorators(expressions, function, aliases)
        except Exception as error:  # from the user's decorator expression
            decorated, cause = None, f"evaluating a decorator raises {error!r}"
        if decorated is not None:
            recovered = _unwrap_enabled(decorated)[1]
            if _count_clause_sites(recovered) <= _count_clause_sites(enabled):
                return enabled
            is_unambiguous = all(use.is_unambiguous for use in uses)
            if is_unambiguous and _count_clause_sites(recovered) >= _count_clause_sites(enabled):
                _validate_no_disabled_snapshot(enabled, recovered)
                return replace(recovered, has_disabled_clauses=True)
    raise Unsupported(
        f"a possibly disabled contract of {function.__name__} that cannot be read from its source: {cause}",
        format_code_site(function.__code__),
    )


def _validate_no_disabled_snapshot(enabled: Contracts, recovered: Contracts) -> None:
    """icontract raises if an enabled postcondition reads a snapshot that is disabled."""
    enabled_names = {name for name, _ in enabled.snapshots}
    for clause in enabled.ensures if len(enabled.snapshots) < len(recovered.snapshots) else ():
        definition = find_definition(inspect.unwrap(clause))
        nodes = list(ast.walk(definition))
        owners = [
            node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in enabled_names
        ]
        reads = [node for node in nodes if isinstance(node, ast.Name) and node.id == "OLD"]
        if "OLD" in list_parameters(definition) and not (enabled_names and set(reads) <= set(owners)):
            raise Unsupported(
                "an enabled postcondition that may read a disabled snapshot",
                format_code_site(clause.__code__),
            )


def validate_no_invariant(cls: type) -> None:
    """Raise `Unsupported` if `cls` has a class invariant, enabled or not."""
    if getattr(cls, "__invariants__", None) or _has_contract_decorator(cls):
        raise Unsupported(f"the class invariant of {cls.__name__}")


@lru_cache(maxsize=256)
def _has_contract_decorator(cls: type) -> bool:
    for base in cls.__mro__:
        namespace = getattr(sys.modules.get(base.__module__), "__dict__", {})
        is_standard = base.__module__.partition(".")[0] in sys.stdlib_module_names
        if not is_standard and (file := namespace.get("__file__")):
            text = "".join(linecache.getlines(file, namespace))
            if any(_find_uses(base, base, vars(base).get("__firstlineno__", 0), text, namespace)):
                return True
    return False


def _unwrap_enabled(function: Callable[..., Any]) -> tuple[FunctionType, Contracts]:
    """Return the plain function and its enabled contracts. Any other decorator could change what it does."""
    contracts: Any = Contracts()
    if isinstance(function, type):
        validate_no_invariant(function)
    while isinstance(function, FunctionType) and function.__code__.co_filename.startswith(_ICONTRACT):
        wrapper: Any = function
        if getattr(wrapper, "__is_invariant_check__", False):
            raise Unsupported(f"{wrapper.__qualname__}, a method of a class with an invariant")
        if len(wrapper.__preconditions__) > 1:
            raise Unsupported("inherited preconditions", format_code_site(inspect.unwrap(wrapper).__code__))
        contracts = Contracts(
            tuple(contract.condition for group in wrapper.__preconditions__ for contract in group),
            tuple((snapshot.name, snapshot.capture) for snapshot in wrapper.__postcondition_snapshots__),
            tuple(contract.condition for contract in wrapper.__postconditions__),
        )
        function = wrapper.__wrapped__
        _validate_unchanged_defaults(wrapper)
        if not all(isinstance(clause, FunctionType) for clause in contracts.clauses):
            raise Unsupported(
                "a contract condition that is not a function or a lambda",
                format_code_site(inspect.unwrap(wrapper).__code__),
            )
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        inner = inspect.unwrap(function)
        if inner is not function and isinstance(inner, FunctionType):
            raise Unsupported(
                f"a decorator of {inner.__name__} other than icontract's", format_code_site(inner.__code__)
            )
        raise Unsupported(f"a call of {getattr(function, '__name__', function)}")
    if not vars(function).keys().isdisjoint(("__signature__", "__text_signature__")):
        raise Unsupported(
            f"{function.__name__}, whose signature is overridden", format_code_site(function.__code__)
        )
    return function, contracts


def _validate_unchanged_defaults(wrapper: Any) -> None:
    """icontract passes its conditions the defaults that the function had when it was decorated."""
    function, cells = (
        wrapper.__wrapped__,
        dict(zip(wrapper.__code__.co_freevars, wrapper.__closure__, strict=True)),
    )
    old_defaults = cells["kwdefaults"].cell_contents
    if isinstance(function, FunctionType) and (
        old_defaults or function.__defaults__ or function.__kwdefaults__
    ):
        for name, parameter in get_signature(function).parameters.items():
            if parameter.default is not old_defaults.get(name, parameter.empty):
                raise Unsupported(
                    f"the default of `{name}`, which was replaced after {function.__name__} was decorated",
                    format_code_site(function.__code__),
                )


class _DebugFlagReplacer(ast.NodeTransformer):
    """Read `__debug__` as true, so that `python -O` changes no verdict."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.copy_location(ast.Constant(True), node) if node.id == "__debug__" else node


@lru_cache(maxsize=256)
def _index_definitions(text: str) -> dict[int, list[Definition]]:
    by_line: dict[int, list[Definition]] = {}
    tree = ast.parse(text)
    for node in ast.walk(_DebugFlagReplacer().visit(tree) if "__debug__" in text else tree):
        if isinstance(node, ast.FunctionDef):
            by_line.setdefault((node.decorator_list[0] if node.decorator_list else node).lineno, []).append(
                node
            )
        elif isinstance(node, ast.Lambda):
            by_line.setdefault(node.lineno, []).append(node)
    return by_line


def _contains_code(node: ast.expr, code: CodeType) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return all(
        start <= (line, column) and (last_line, last_column) <= end
        for line, last_line, column, last_column in code.co_positions()
        if line and last_line and column is not None and last_column
    )


def find_definition(function: FunctionType) -> Definition:
    code = function.__code__
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Unsupported("a generator or coroutine", format_code_site(code))
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise Unsupported("*args or **kwargs", format_code_site(code))
    text = _read_source(function)
    found = [
        node
        for node in _index_definitions(text).get(code.co_firstlineno, [])
        if (
            node.name == code.co_name
            if isinstance(node, ast.FunctionDef)
            else _contains_code(node.body, code)
        )
        and (code.co_name == "<lambda>") == isinstance(node, ast.Lambda)
        and list_parameters(node) == list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    ]
    if not found:
        raise Unsupported(f"{function.__name__}, whose source file cannot be read", format_code_site(code))
    if len(found) > 1 and all(column is None for _, _, column, _ in code.co_positions()):
        raise Unsupported("several lambdas on one line, with `-X no_debug_ranges`", format_code_site(code))
    definition = max(found, key=lambda node: node.col_offset)
    compiled_names = {
        name
        for nested in decorators.iter_code_objects(code)
        for name in (*nested.co_names, *nested.co_varnames, *nested.co_cellvars, *nested.co_freevars)
    }
    is_rewritten = "@pytest_ar" in compiled_names  # pytest rewrites assertions
    is_comparable = os.path.exists(code.co_filename) and not (is_rewritten or decorators.is_reevaluated(code))
    if is_comparable and code not in _compile_code_objects(text):
        raise Unsupported(
            f"{function.__name__}, whose file has changed since it was imported", format_code_site(code)
        )
    for node in ast.walk(definition):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name) if name.startswith("__"):
                if name not in compiled_names and any(other.endswith(name) for other in compiled_names):
                    raise Unsupported(f"the name `{name}`, which its class mangles", format_code_site(code))
    return definition


@lru_cache(maxsize=256)
def _compile_code_objects(text: str) -> list[CodeType]:
    """Return the code objects of `text`, as an import and as `targets.load_module` compile them."""
    with warnings.catch_warnings(action="ignore"):
        modules = [
            compile(text, "", "exec", dont_inherit=True, optimize=level) for level in {0, sys.flags.optimize}
        ]
    return [code for module in modules for code in decorators.iter_code_objects(module)]


def list_parameters(definition: Definition) -> list[str]:
    arguments = definition.args
    return [argument.arg for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]


@lru_cache(maxsize=4096)
def find_assigned_names(node: ast.AST) -> frozenset[str]:
    """Return the names that `node` may bind in its own scope. Unreachable code makes a name local too."""
    names, children = list[str](), list(ast.iter_child_nodes(node))
    match node:
        case ast.Global() | ast.Nonlocal():
            raise Unsupported(f"a `{type(node).__name__.lower()}` statement")
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            names, children = [name], [child for child in children if child not in node.body]
        case ast.Lambda(parameters):  # a default may hold `:=`
            children = [parameters]
        case ast.AnnAssign(ast.Name(), _, None, 0):  # `(name): hint` binds nothing
            children = []
        case ast.comprehension(target):
            children.remove(target)
        case ast.alias(name, alias):
            names = [alias or name.partition(".")[0]]
        case (
            ast.Name(name, ast.Store() | ast.Del())
            | ast.ExceptHandler(name=str(name))
            | ast.MatchAs(name=str(name))
            | ast.MatchStar(str(name))
            | ast.MatchMapping(rest=str(name))
        ):
            names = [name]
    return frozenset(names).union(*map(find_assigned_names, children))


@lru_cache(maxsize=4096)
def find_local_names(definition: Definition) -> frozenset[str]:
    body = definition.body if isinstance(definition.body, list) else [definition.body]
    return frozenset(list_parameters(definition)).union(*map(find_assigned_names, body))
