"""The values that a type hint admits, as a tree from which expressions are generated."""

import collections
import dataclasses
import inspect
import numbers
import re
import types
import typing
from collections import abc
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from provenn_proofs.checker.refutation.search import callees
from provenn_proofs.checker.refutation.search.callees import Callee, NotSearchable, Role
from provenn_proofs.checker.refutation.search.namespace import Namespace
from provenn_spec.arrays import Buffer


@dataclass(frozen=True)
class Scalar:
    type: type  # int, float, str or bytes
    bounds: tuple[int, int] | None = None


@dataclass(frozen=True)
class Choice:
    values: tuple[object, ...]


@dataclass(eq=False)
class Union:
    options: list[Domain]


@dataclass(frozen=True)
class Collection:
    container: type  # list, tuple, set or frozenset
    element: Domain


@dataclass(frozen=True)
class Dictionary:
    key: Domain
    value: Domain


@dataclass(frozen=True)
class Template:
    """An expression with a `{}` for each of `parts`."""

    text: str
    parts: tuple[Domain, ...]


@dataclass(frozen=True)
class Array:
    text: str  # with a `{}` for the flat list of elements, and one for the shape
    element: Domain
    ranks: tuple[int, ...]


@dataclass(frozen=True)
class Guessed:
    """Values for a hint such as `Any`, which does not say what the function expects."""

    domain: Domain


@dataclass(eq=False)
class Call:
    """A callee with the domains of its parameters. An optional parameter may have none."""

    callee: Callee
    parameters: dict[str, Domain]


@dataclass(eq=False)
class Instance:
    """The objects of exactly one class: those that `constructors` return and `methods` then change."""

    cls: type
    constructors: list[Call | Template] = field(default_factory=list)
    methods: list[Call] = field(default_factory=list)


type Domain = Scalar | Choice | Union | Collection | Dictionary | Template | Array | Guessed | Instance
type Bindings = abc.Mapping[object, Domain]  # of type variables and `Self`

INTEGER, FLOAT, STRING, BOOLEAN = Scalar(int), Scalar(float), Scalar(str), Choice((False, True))
_SIMPLE_DOMAINS: dict[object, Domain] = {
    int: INTEGER,
    float: FLOAT,
    str: STRING,
    bytes: Scalar(bytes),
    bool: BOOLEAN,
    None: Choice((None,)),
    types.NoneType: Choice((None,)),
    typing.LiteralString: STRING,
    typing.AnyStr: STRING,
    Any: Guessed(Union([INTEGER, STRING])),
    object: Union([INTEGER, STRING, Choice((None,))]),
    abc.Hashable: Union([INTEGER, STRING]),
    abc.Sized: Union([Collection(list, INTEGER), STRING]),
    numbers.Integral: INTEGER,
    numbers.Real: Union([INTEGER, FLOAT]),
    numbers.Number: Union([INTEGER, FLOAT]),
}
_CONTAINERS: dict[object, tuple[type, ...]] = {
    **{container: (container,) for container in (list, set, frozenset)},
    **dict.fromkeys(
        (abc.Sequence, abc.Iterable, abc.Collection, abc.Reversible, abc.Container), (list, tuple)
    ),
    abc.MutableSequence: (list,),
    abc.MutableSet: (set,),
    abc.Set: (set, frozenset),
}
_MATRIX_SYNTAX = re.compile(r"\.ndim\b|\.T\b|axis=-?1|shape\[1\]|\[(?:\w|:), *(?:\w|:)\]|\]\[")
_DATE = (Scalar(int, (1999, 2101)), Scalar(int, (1, 12)), Scalar(int, (1, 31)))
_TIME = (Scalar(int, (0, 23)), Scalar(int, (0, 59)), Scalar(int, (0, 59)))
_CONSTRUCTOR_ARGUMENTS: dict[object, tuple[Domain, ...]] = {
    bytearray: (Scalar(bytes),),
    complex: (FLOAT, FLOAT),
    range: (INTEGER, INTEGER),
    slice: (INTEGER, INTEGER),
    Fraction: (INTEGER, INTEGER),
    Decimal: (Union([INTEGER, Template("'{}.{}'", (INTEGER, Scalar(int, (0, 999))))]),),
    date: _DATE,
    time: _TIME,
    datetime: _DATE + _TIME,
    timedelta: (Scalar(int, (-1000, 1000)), Scalar(int, (0, 86399))),
    Path: (STRING,),
    PurePath: (STRING,),
}


def _create_union(options: list[Domain]) -> Domain:
    return options[0] if len(options) == 1 else Union(options)


def _convert_some[T, U](convert: abc.Callable[[T], U], items: abc.Sequence[T]) -> list[U]:
    """Convert those of `items` that can be converted. If none can, raise the first error."""
    results, errors = [], []
    for item in items:
        try:
            results.append(convert(item))
        except NotSearchable as error:
            errors.append(error)
    if not results:
        raise errors[0]
    return results


def _is_stateless(cls: type) -> bool:
    return inspect.getattr_static(cls, "__new__") is object.__new__ and callees.find_constructor(cls) is None


def _escape_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


class DomainBuilder:
    """Converts hints, and raises `NotSearchable` for one that has no known values."""

    def __init__(self, namespace: Namespace, source: str) -> None:
        """`source` is that of the checked function. It shows whether an array may be a matrix."""
        self._namespace = namespace
        self._default_ranks = (1, 2) if _MATRIX_SYNTAX.search(source) else (1,)
        self._named_domains = dict[tuple[object, ...], Instance | Union]()  # these can be recursive

    def convert_targets(self, targets: list[Callee]) -> list[Call]:
        """Return the calls of those of `targets` whose arguments can be generated."""

        def convert_target(target: Callee) -> Call:
            if target.owner is None:
                return self.convert_call(target, {})
            if target.role in callees.RECEIVER_ROLES:
                return self.convert_call(target, self._bind_class(target.owner, ()))
            return self.convert_call(target, self._bind_variables(target.owner, ()))

        return _convert_some(convert_target, targets)

    def convert_call(self, callee: Callee, bindings: Bindings) -> Call:
        domains = dict[str, Domain]()
        _ = callee.preconditions  # raises if they cannot be read
        for index, parameter in enumerate(callee.parameters):
            try:
                if index == 0 and callee.role in callees.RECEIVER_ROLES:
                    domains[parameter.name] = bindings[typing.Self]
                elif parameter.annotation is parameter.empty:
                    raise NotSearchable(f"the parameter `{parameter.name}` has no type hint")
                elif parameter.kind is parameter.VAR_POSITIONAL:
                    domains[parameter.name] = Collection(
                        list, self.convert_hint(parameter.annotation, bindings)
                    )
                elif parameter.kind is not parameter.VAR_KEYWORD:
                    domains[parameter.name] = self.convert_hint(parameter.annotation, bindings)
            except NotSearchable:
                is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
                if parameter.default is parameter.empty and not is_variadic:
                    raise
        return Call(callee, domains)

    def convert_hint(self, hint: Any, bindings: Bindings) -> Domain:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)

        def convert_argument(index: int) -> Domain:
            return self.convert_hint(arguments[index] if index < len(arguments) else Any, bindings)

        if not isinstance(origin, abc.Hashable):
            raise NotSearchable(f"{hint!r} is not a type")
        if origin in bindings:
            return bindings[origin]
        if origin in _SIMPLE_DOMAINS:
            return _SIMPLE_DOMAINS[origin]
        if isinstance(hint, dataclasses.InitVar):
            return self.convert_hint(hint.type, bindings)
        if origin in (typing.Final, typing.Required, typing.NotRequired, typing.ReadOnly):
            return convert_argument(0)
        if origin is typing.Annotated:
            if any(isinstance(mark, Buffer) for mark in arguments):
                raise NotSearchable("it takes a kernel array")
            if all(isinstance(mark, str) for mark in arguments[1:]):  # other metadata may restrict the values
                return convert_argument(0)
        elif origin is typing.Literal:
            self._namespace.fixed_values.update(arguments)
            return self._create_choice(arguments)
        elif origin is typing.Union:
            options = sorted(arguments, key=lambda option: option is not types.NoneType)
            return _create_union(_convert_some(lambda option: self.convert_hint(option, bindings), options))
        elif isinstance(origin, typing.TypeVar):
            return self._convert_type_variable(origin, bindings)
        elif isinstance(origin, typing.NewType):
            return self._create_template(origin, self.convert_hint(origin.__supertype__, bindings))
        elif isinstance(origin, typing.TypeAliasType):
            return self._convert_alias(origin, arguments, bindings)
        elif origin in _CONTAINERS:
            return _create_union(
                [Collection(container, convert_argument(0)) for container in _CONTAINERS[origin]]
            )
        elif origin is tuple:
            if ... in arguments or hint is tuple or hint is typing.Tuple:  # noqa: UP006
                return Collection(tuple, convert_argument(0))
            text = f"({', '.join(['{}'] * len(arguments))}{',' * (len(arguments) == 1)})"
            return Template(text, tuple(map(convert_argument, range(len(arguments)))))
        elif origin in (dict, abc.Mapping, abc.MutableMapping):
            return Dictionary(convert_argument(0), convert_argument(1))
        elif origin is collections.OrderedDict:
            return self._create_template(origin, Dictionary(convert_argument(0), convert_argument(1)))
        elif origin is collections.Counter:
            return self._create_template(origin, Dictionary(convert_argument(0), Scalar(int, (1, 1000))))
        elif origin is collections.defaultdict:
            factory = Template("lambda: {}", (convert_argument(1),))
            return self._create_template(
                origin, factory, Dictionary(convert_argument(0), convert_argument(1))
            )
        elif origin in (collections.deque, abc.Iterator):
            function = iter if origin is abc.Iterator else origin
            return self._create_template(function, Collection(list, convert_argument(0)))
        elif origin is abc.Generator:
            return Template("(item for item in {})", (Collection(list, convert_argument(0)),))
        elif origin is abc.Callable:
            return self._convert_callable(arguments or (..., Any), bindings)
        elif origin is np.ndarray:
            return self._convert_array(arguments)
        elif origin in _CONSTRUCTOR_ARGUMENTS:
            return self._create_template(origin, *_CONSTRUCTOR_ARGUMENTS[origin])
        elif isinstance(origin, type) and issubclass(origin, Enum) and len(origin):
            return self._create_choice(tuple(origin))
        elif typing.is_typeddict(origin):
            return self._convert_typed_dictionary(origin, bindings)
        elif isinstance(origin, type) and not callees.is_library_module(origin.__module__):
            return self._convert_class(origin, tuple(map(convert_argument, range(len(arguments)))))
        raise NotSearchable(f"values of the type {inspect.formatannotation(hint)} cannot be generated")

    def _create_choice(self, values: tuple[object, ...]) -> Choice:
        self._namespace.format_value(values)  # binds the names of their enum classes
        return Choice(values)

    def _create_template(self, function: object, *parts: Domain) -> Template:
        return Template(
            f"{self._namespace.format_reference(function)}({', '.join(['{}'] * len(parts))})", parts
        )

    def _convert_type_variable(self, variable: typing.TypeVar, bindings: Bindings) -> Domain:
        """Every occurrence of `variable` must get the same type, so it has only one."""
        if variable.__constraints__:
            return self.convert_hint(variable.__constraints__[0], bindings)
        if (bound := variable.__bound__) in (None, abc.Hashable, object):
            return INTEGER
        if typing.is_protocol(typing.get_origin(bound) or bound):
            return Guessed(INTEGER)
        domain = self.convert_hint(bound, {**bindings, variable: Guessed(INTEGER)})
        return domain.options[-1] if isinstance(domain, Union) and domain.options else domain

    def _convert_alias(self, alias: Any, arguments: tuple[object, ...], bindings: Bindings) -> Domain:
        if alias.__name__ == "NDArray":
            return self._convert_array((Any, np.dtype[arguments or Any]))  # type: ignore[misc]
        domains = tuple(self.convert_hint(argument, bindings) for argument in arguments)
        if (key := (alias, *domains)) not in self._named_domains:
            try:
                value = alias.__value__
            except Exception as error:  # it is evaluated lazily
                raise NotSearchable(f"a type hint cannot be read: {error}") from error
            union = self._named_domains[key] = Union([])
            try:
                union.options.append(self.convert_hint(value, dict(zip(alias.__type_params__, domains))))  # noqa: B905
            except NotSearchable:
                del self._named_domains[key]
                raise
        return self._named_domains[key]

    def _convert_callable(self, arguments: tuple[Any, ...], bindings: Bindings) -> Domain:
        """Return constant functions, and the projections that have the result's type."""
        parameter_hints, result_hint = arguments
        options: list[Domain] = [Template("lambda *args: {}", (self.convert_hint(result_hint, bindings),))]
        if isinstance(parameter_hints, list):
            indices = [index for index, hint in enumerate(parameter_hints) if hint == result_hint]
            options += [Template(f"lambda *args: args[{index}]", ()) for index in indices]
            return _create_union(options)
        return Guessed(options[0])

    def _convert_array(self, arguments: tuple[Any, ...]) -> Domain:
        axes, dtypes = map(typing.get_args, arguments) if len(arguments) == 2 else ((), ())
        dtype = dtypes[0] if dtypes and dtypes[0] in np.sctypeDict.values() else None
        element: Domain
        match np.dtype(dtype or np.float64).kind:
            case "b":
                element = BOOLEAN
            case "f":
                element = FLOAT
            case "i" | "u":
                limits = np.iinfo(np.dtype(dtype).name)
                element = Scalar(int, (int(limits.min), int(limits.max)))
            case _:
                raise NotSearchable(f"arrays of the type {dtype} cannot be generated")
        reference = self._namespace.format_reference
        text = f"{reference(np.array)}({{}}, {reference(dtype or np.float64)}).reshape({{}})"
        has_rank = bool(axes) and all(axis is int for axis in axes)
        array = Array(text, element, (len(axes),) if has_rank else self._default_ranks)
        return array if has_rank and dtype else Guessed(array)

    def _convert_typed_dictionary(self, cls: Any, bindings: Bindings) -> Domain:
        if (cls,) not in self._named_domains:
            union = self._named_domains[cls,] = Union([])
            try:
                fields = {
                    name: self.convert_hint(hint, bindings)
                    for name, hint in callees.read_hints(cls, None).items()
                }
            except NotSearchable:
                del self._named_domains[cls,]
                raise
            self._namespace.fixed_values.update(fields)
            for names in ([name for name in fields if name in cls.__required_keys__], list(fields)):
                pairs = ", ".join(f"{_escape_braces(repr(name))}: {{}}" for name in names)
                union.options.append(Template(f"{{{{{pairs}}}}}", tuple(fields[name] for name in names)))
        return self._named_domains[cls,]

    def _convert_class(self, cls: type, arguments: tuple[Domain, ...]) -> Domain:
        """Return the instances of `cls`, and of its subclasses in its own or in the checked module."""
        module_names = (cls.__module__, self._namespace.variables.get("__name__"))
        classes = [
            subclass
            for subclass in ([cls] if arguments else callees.list_subclasses(cls))
            if subclass.__module__ in module_names and callees.is_instantiable(subclass)
        ]
        if len(classes) > 1:  # a root without a constructor only groups its subclasses
            classes = [item for item in classes if item is not cls or not _is_stateless(cls)]
        if not classes:
            raise NotSearchable(f"{cls.__name__} has no concrete subclass")
        return _create_union(
            _convert_some(lambda subclass: self._create_instance(subclass, arguments), classes)
        )

    def _bind_variables(self, cls: type, arguments: tuple[Domain, ...]) -> dict[object, Domain]:
        """Bind the type variables of `cls` to `arguments`, and those of its bases accordingly."""
        bindings: dict[object, Domain] = dict(zip(getattr(cls, "__parameters__", ()), arguments))  # noqa: B905
        for subclass in cls.__mro__:
            for base in types.get_original_bases(subclass):
                variables = getattr(typing.get_origin(base), "__parameters__", ())
                for variable, hint in zip(variables, typing.get_args(base), strict=False):
                    bindings.setdefault(variable, self.convert_hint(hint, bindings))
        return bindings

    def _bind_class(self, cls: type, arguments: tuple[Domain, ...]) -> Bindings:
        return {**self._bind_variables(cls, arguments), typing.Self: self._create_instance(cls, arguments)}

    def _create_instance(self, cls: type, arguments: tuple[Domain, ...]) -> Instance | Union:
        if (key := (cls, *arguments)) in self._named_domains:
            return self._named_domains[key]
        if issubclass(cls, Enum):
            return Union([self._create_choice(tuple(cls))])
        self._namespace.format_reference(cls)  # binds its name
        instance = self._named_domains[key] = Instance(cls)
        try:
            bindings = self._bind_class(cls, arguments)
            constructor = callees.find_constructor(cls)
        except NotSearchable:
            del self._named_domains[key]
            raise
        for member in callees.list_public_members(cls):
            with suppress(NotSearchable):
                if member.role in (Role.METHOD, Role.SETTER):
                    instance.methods.append(self.convert_call(member, bindings))
                elif member.role in (Role.CLASS_METHOD, Role.STATIC_METHOD) and member.returns_owner:
                    instance.constructors.append(self.convert_call(member, bindings))
        try:
            instance.constructors.insert(
                0, self.convert_call(constructor, bindings) if constructor else self._wrap_base(cls, bindings)
            )
        except NotSearchable as error:
            if not instance.constructors:
                del self._named_domains[key]
                raise NotSearchable(f"{cls.__name__} cannot be constructed: {error}") from None
        return instance

    def _wrap_base(self, cls: type, bindings: Bindings) -> Template:
        """Return the calls of the constructor that `cls` inherits from a built-in class."""
        for subclass in cls.__mro__:
            for base in types.get_original_bases(subclass):
                origin = typing.get_origin(base) or base
                if origin in (int, float, str, bytes, list, tuple, set, frozenset, dict) or (
                    isinstance(origin, type)
                    and origin.__module__ == "collections"
                    and origin.__name__ != "defaultdict"
                ):
                    return self._create_template(cls, self.convert_hint(base, bindings))
        return self._create_template(cls)
