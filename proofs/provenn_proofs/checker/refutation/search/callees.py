"""How to call a function, a constructor, a method or a property, and which preconditions apply."""

import annotationlib
import contextlib
import dataclasses
import inspect
import linecache
import os
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from types import FunctionType
from typing import Any

import icontract
from icontract._checkers import find_checker

from provenn_proofs.checker import decorators
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.refutation.search.namespace import Namespace
from provenn_proofs.checker.source import Definition, find_definition, get_signature, unwrap

type Condition = Callable[..., object]
_ICONTRACT_DIRECTORY = os.path.dirname(icontract.__file__)
# After these errors of the front end, the contracts or the code that would run are not those of the source.
_STALE_SOURCE_MARKERS = ("disabled contract", "has changed")


class NotSearchable(Exception):
    """No valid call can be generated. The message completes the sentence "No call was tried, because"."""


class Role(Enum):
    FUNCTION = auto()
    CONSTRUCTOR = auto()
    STATIC_METHOD = auto()
    CLASS_METHOD = auto()
    METHOD = auto()
    GETTER = auto()
    SETTER = auto()
    DELETER = auto()


RECEIVER_ROLES = (Role.METHOD, Role.GETTER, Role.SETTER, Role.DELETER)


class Clause:
    """A condition of a precondition or of a class invariant."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        parameters = get_signature(condition).parameters
        self._names = tuple(parameters)
        self.required_names = {name for name, item in parameters.items() if item.default is item.empty}

    def is_violated(self, values: Mapping[str, object]) -> bool:
        """Return False if `values` lacks a parameter of the condition."""
        return self.required_names <= values.keys() and not self.condition(
            **{name: values[name] for name in self._names if name in values}
        )


type Precondition = list[list[Clause]]  # a disjunction of conjunctions, since a subclass may weaken it


def is_library_module(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return package in sys.stdlib_module_names or package in ("icontract", "numba", "numpy")


def _is_fully_enabled_accessor(definition: Definition, function: FunctionType, checker: Any) -> bool:
    """Return whether `definition` has `@name.setter` or the like, and otherwise only enabled contracts."""
    expressions = getattr(definition, "decorator_list", [])
    if not expressions or getattr(expressions[0], "attr", None) not in ("getter", "setter", "deleter"):
        return False
    groups = [*getattr(checker, "__preconditions__", ())[-1:], getattr(checker, "__postconditions__", ())]
    clause_count = sum(map(len, groups)) + len(getattr(checker, "__postcondition_snapshots__", ()))
    return len(expressions) - 1 <= clause_count and all(
        decorators.get_constructor(expression, function.__globals__) for expression in expressions[1:]
    )


def _read_precondition(function: Any) -> Precondition:
    """Return the enabled clauses of `function`, and the disabled ones that its source shows."""
    checker: Any = find_checker(function)
    groups = [[item.condition for item in group] for group in getattr(checker, "__preconditions__", ())]
    plain_function, is_known = inspect.unwrap(function), False
    with _reject_stale_source():
        is_known = _is_fully_enabled_accessor(find_definition(plain_function), plain_function, checker)
    with _reject_stale_source():
        if not is_known and (conditions := unwrap(checker or plain_function)[1].requires):
            groups = [list(conditions)]
    return [list(map(Clause, group)) for group in groups]


@contextlib.contextmanager
def _reject_stale_source() -> Iterator[None]:
    """Suppress `Unsupported`, unless it means that the search would not see the code of the source."""
    try:
        yield
    except Unsupported as error:
        if any(marker in error.construct for marker in _STALE_SOURCE_MARKERS):
            raise NotSearchable(f"it depends on {error.construct.partition(':')[0]}") from None


def _validate_invariants_enabled(cls: type) -> None:
    """An instance could violate a disabled invariant unnoticed, and would then be no valid argument."""
    for base in cls.__mro__:
        module_globals = getattr(sys.modules.get(base.__module__), "__dict__", {})
        if is_library_module(base.__module__) or not (file := module_globals.get("__file__")):
            continue
        index = decorators.index_module("".join(linecache.getlines(file, module_globals)))
        expressions = [call.decorator for call in index.calls if call.argument == base.__qualname__]
        for definition in index.definitions:
            if (definition.qualified_name, definition.line) == (
                base.__qualname__,
                vars(base).get("__firstlineno__"),
            ):
                expressions += definition.node.decorator_list
        namespace = {**module_globals, **index.contract_aliases}
        invariant_count = sum(
            decorators.get_constructor(expression, namespace) is not None for expression in expressions
        )
        if invariant_count > len(getattr(base, "__invariants__", ())):
            raise NotSearchable(f"an invariant of {base.__name__} is disabled")


def read_hints(subject: object, owner: type | None) -> dict[str, Any]:
    local_names: dict[str, object] = (
        {base.__name__: base for base in reversed(owner.__mro__)} if owner else {}
    )
    if owner and not isinstance(subject, type):
        local_names |= {item.__name__: item for item in owner.__type_params__}
        local_names |= {name: item for name, item in vars(owner).items() if isinstance(item, type)}
    try:
        return typing.get_type_hints(
            subject,
            localns=None if isinstance(subject, type) else local_names,
            include_extras=True,
            format=annotationlib.Format.FORWARDREF,
        )
    except Exception as error:  # hints are evaluated lazily, and can raise anything
        raise NotSearchable(f"a type hint cannot be read: {error}") from error


@dataclass(eq=False)
class Callee:
    """`function` with all of its decorators. A member is called through the class `owner`."""

    function: Any
    role: Role = Role.FUNCTION
    owner: type | None = None
    attribute: str = ""

    @cached_property
    def plain_function(self) -> FunctionType:
        plain_function = inspect.unwrap(self.function)
        if not isinstance(plain_function, FunctionType):
            raise NotSearchable("it is not written in Python")
        return plain_function

    @cached_property
    def is_generated(self) -> bool:
        """Whether this is the constructor that `dataclass` or `NamedTuple` wrote."""
        return self.role is Role.CONSTRUCTOR and self.plain_function.__code__.co_filename.startswith("<")

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """The parameters that a caller passes, with evaluated hints. A receiver is the first."""
        parameters = list(get_signature(self.plain_function).parameters.values())
        hints = read_hints(self.owner if self.is_generated else self.plain_function, self.owner)
        if self.role is not Role.FUNCTION and self.role is not Role.STATIC_METHOD:
            if not parameters or parameters[0].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
                raise NotSearchable("it has no parameter for the instance or the class")
            hints[parameters[0].name] = self.owner
            del parameters[: self.role not in RECEIVER_ROLES]
        if self.role is Role.SETTER:  # an assignment cannot leave out the value
            parameters = [item.replace(default=item.empty) for item in parameters]
        return [item.replace(annotation=hints.get(item.name, item.empty)) for item in parameters]

    @cached_property
    def returns_owner(self) -> bool:
        hint = read_hints(self.plain_function, self.owner).get("return")
        return hint is typing.Self or (typing.get_origin(hint) or hint) is self.owner

    @cached_property
    def preconditions(self) -> list[Precondition]:
        """All of these must hold. A constructor has those of `__new__` and of `__init__`."""
        functions = [self.function]
        if self.role is Role.CONSTRUCTOR and self.owner is not None:
            functions = [callee.function for callee in _iter_constructor_methods(self.owner)]
        return list(filter(None, map(_read_precondition, functions)))

    @cached_property
    def implicit_values(self) -> dict[str, object]:
        """The values of the parameters that a call may leave out."""
        values = {item.name: item.default for item in self.parameters if item.default is not item.empty}
        if self.is_generated:  # the default of a field with a factory is a sentinel
            sentinel = vars(dataclasses)["_HAS_DEFAULT_FACTORY"]
            values = {name: value for name, value in values.items() if value is not sentinel}
        if self.role is Role.CLASS_METHOD or self.attribute == "__new__":
            values[self.plain_function.__code__.co_varnames[0]] = self.owner
        return values

    def is_admitted(self, values: Mapping[str, object]) -> bool:
        """Return whether `values` violate no precondition. A clause about a missing value is skipped."""
        return all(
            any(not any(clause.is_violated(values) for clause in group) for group in precondition)
            for precondition in self.preconditions
        )

    def format_call(self, namespace: Namespace, arguments: Mapping[str, str]) -> str:
        """Return the call, or the statement for a setter or deleter. `arguments` may omit optional ones."""
        texts, is_positional = [], True
        for parameter in self.parameters:
            if parameter.name not in arguments:
                is_positional = False
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                stars = "*" if parameter.kind is parameter.VAR_POSITIONAL else "**"
                texts.append(stars + arguments[parameter.name])
            elif is_positional and parameter.kind is not parameter.KEYWORD_ONLY:
                texts.append(arguments[parameter.name])
            else:
                texts.append(f"{parameter.name}={arguments[parameter.name]}")
        match self.role:
            case Role.FUNCTION | Role.CONSTRUCTOR:
                return f"{namespace.format_reference(self.owner or self.function)}({', '.join(texts)})"
            case Role.STATIC_METHOD | Role.CLASS_METHOD:
                return f"{namespace.format_reference(self.owner)}.{self.attribute}({', '.join(texts)})"
            case Role.METHOD:
                return f"{texts[0]}.{self.attribute}({', '.join(texts[1:])})"
            case Role.GETTER:
                return f"{texts[0]}.{self.attribute}"
            case Role.SETTER:
                return f"{texts[0]}.{self.attribute} = {arguments[self.parameters[1].name]}"
            case Role.DELETER:
                return f"del {texts[0]}.{self.attribute}"


def _iter_accessors(cls: type, name: str, member: object) -> Iterator[Callee]:
    """Yield the functions that make up `member`, the attribute `name` of `cls`."""
    functions: dict[Role, object]
    match member:
        case property():
            functions = {Role.GETTER: member.fget, Role.SETTER: member.fset, Role.DELETER: member.fdel}
        case cached_property():
            functions = {Role.GETTER: member.func}
        case staticmethod() | classmethod():
            role = Role.STATIC_METHOD if isinstance(member, staticmethod) else Role.CLASS_METHOD
            functions = {role: member.__func__}
        case _:
            functions = {Role.METHOD: member} if hasattr(type(member), "__get__") else {}
    for role, function in functions.items():
        if callable(function):
            yield Callee(function, Role.CONSTRUCTOR if name in ("__init__", "__new__") else role, cls, name)


def _is_user_defined(callee: Callee) -> bool:
    plain_function = inspect.unwrap(callee.function)
    return isinstance(plain_function, FunctionType) and (
        callee.is_generated
        or not (
            plain_function.__code__.co_filename.startswith(_ICONTRACT_DIRECTORY)
            or is_library_module(plain_function.__globals__.get("__name__", ""))
        )
    )


def _iter_constructor_methods(cls: type) -> Iterator[Callee]:
    for name in ("__init__", "__new__"):
        callees = (
            callee for base in cls.__mro__ for callee in _iter_accessors(cls, name, vars(base).get(name))
        )
        if callee := next(filter(_is_user_defined, callees), None):
            yield callee


def is_instantiable(cls: type) -> bool:
    return not (inspect.isabstract(cls) or typing.is_protocol(cls))


def find_constructor(cls: type) -> Callee | None:
    """Return the method that declares the parameters of `cls(...)`, or None if that is a built-in one."""
    _validate_invariants_enabled(cls)
    return min(
        _iter_constructor_methods(cls),
        key=lambda callee: bool(callee.plain_function.__code__.co_flags & inspect.CO_VARARGS),
        default=None,
    )


def list_public_members(cls: type) -> list[Callee]:
    members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    return [
        callee
        for name, member in members.items()
        if not name.startswith("_") or name in ("__setitem__", "__delitem__")
        for callee in _iter_accessors(cls, name, member)
        if _is_user_defined(callee)
    ]


def list_subclasses(cls: type) -> list[type]:
    """Return `cls` and all of its subclasses, each after its base."""
    classes = {id(cls): cls}
    for base in (pending := [cls]):
        children: list[type] = type.__subclasses__(base)
        subclasses = {id(item): item for item in children if id(item) not in classes}
        classes |= subclasses
        pending += subclasses.values()
    return pending


def _find_member(function: Any) -> Callee | None:
    """Return `function` as the member of a class. An invariant of a subclass wraps inherited methods anew."""
    plain_function = inspect.unwrap(function)
    *scopes, name = getattr(plain_function, "__qualname__", "").split(".")
    if (not scopes or scopes[-1] == "<locals>") and not hasattr(function, "__is_invariant_check__"):
        return None
    for cls in list_subclasses(object):
        for key in (name, f"_{cls.__name__.lstrip('_')}{name}"):
            for callee in _iter_accessors(cls, key, vars(cls).get(key)):
                if callee.function is function:
                    return callee
    return None


def list_targets(subject: Any) -> list[Callee]:
    """Return the ways to call `subject`: for a method, one for each class that inherits it."""
    if isinstance(subject, type):
        if (constructor := find_constructor(subject)) is None:
            raise NotSearchable(f"{subject.__name__} has no constructor that is written in Python")
        return [constructor]
    function = subject.fget if isinstance(subject, property) else subject
    function = function.__func__ if inspect.ismethod(function) else function
    callee = _find_member(function) or Callee(function)
    if callee.plain_function.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise NotSearchable("it is a coroutine")
    if getattr(function, "__globals__", None) is vars(contextlib):
        raise NotSearchable("it is a context manager")
    if type(function).__module__.startswith("numba"):
        raise NotSearchable("it is compiled")
    if callee.owner is None:
        return [callee]
    if getattr(function, "__isabstractmethod__", False):
        raise NotSearchable("it is abstract")
    if callee.role is Role.STATIC_METHOD:
        return [callee]
    member = vars(callee.owner)[callee.attribute]
    classes = [
        cls
        for cls in list_subclasses(callee.owner)
        if is_instantiable(cls)
        and cls.__module__ == callee.owner.__module__
        and inspect.getattr_static(cls, callee.attribute) is member
    ]
    if callee.role is Role.CONSTRUCTOR:
        classes = [cls for cls in classes[:1] if find_constructor(cls)]
    if not classes:
        raise NotSearchable(f"no concrete class inherits it from {callee.owner.__name__}")
    return [dataclasses.replace(callee, owner=cls) for cls in classes]
