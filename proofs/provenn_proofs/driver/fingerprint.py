"""A digest of a function and of every object that it reaches, as they are in memory after the import.

Values are read from live objects, so the digest covers constants that were computed from files or from the
environment, and attributes that another module replaced. It covers no line number.
"""

import ast
import hashlib
import inspect
import marshal
import sys
import typing
from abc import ABCMeta
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from provenn_proofs.checker import decorators, source
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.driver import libraries, references
from provenn_proofs.driver.libraries import UnreadableState, get_library, is_native_type
from provenn_proofs.driver.references import Definition
from provenn_proofs.driver.targets import MODULE_NAME_SUFFIX

type Description = tuple[object, ...]  # its items are scalars, or objects to describe in turn

MAX_OBJECT_COUNT = 200_000
_MARSHAL_VERSION = 2  # the output of later versions depends on reference counts and on string interning
_SCALAR_TYPES = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})
# Line numbers, caches, the generated name of a module, and the unevaluated form of type hints.
_IGNORED_ATTRIBUTES = {
    *("__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__", "__dict__"),
    *("__classdictcell__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl"),
}
_MISSING = ("missing",)


class Span(NamedTuple):
    """The lines of a definition."""

    file: str
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    spans: tuple[Span, ...]  # of the definitions that were reached; equal digests imply the same order
    texts: Mapping[str, str]  # of the files in `spans`
    global_identities: Mapping[str, int | str]  # of the names that a counterexample may use

    def has_unchanged_files(self) -> bool:
        return all(references.read_source(file) == text for file, text in self.texts.items())


def _is_constant(value: Any) -> bool:
    return type(value) in _SCALAR_TYPES or (
        type(value) is tuple and _SCALAR_TYPES.issuperset(map(type, value))
    )


@lru_cache(maxsize=16_384)
def _digest_code(code: CodeType) -> bytes:
    constants = [
        _digest_code(constant)
        if isinstance(constant, CodeType)
        else ascii(sorted(map(ascii, constant)) if isinstance(constant, frozenset) else constant)
        for constant in code.co_consts
    ]
    names = (code.co_name, code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars)
    signature = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    parts = (code.co_code, code.co_exceptiontable, constants, names, signature)
    return hashlib.sha256(marshal.dumps(parts, _MARSHAL_VERSION)).digest()


def _resolve_name(name: str, function: Any) -> object:
    """Return the value of the global dotted `name`, up to its first part that is not a plain module."""
    root, *attributes = name.split(".")
    value = function.__globals__.get(root, function.__builtins__.get(root, _MISSING))
    for attribute in attributes:
        if type(value) is not ModuleType or (attribute not in vars(value) and "__getattr__" in vars(value)):
            break
        value = vars(value).get(attribute, _MISSING)
    return value


def find_owner(qualified_name: str, namespace: Mapping[str, object]) -> type | None:
    """Return the class of the member `qualified_name`, which is the type of a `self` without a hint."""
    while qualified_name := qualified_name.rpartition(".")[0]:
        if isinstance(value := decorators.resolve_dotted_name(qualified_name, namespace), type):
            return value
    return None


def _list_attributes(namespace: Mapping[str, object]) -> list[object]:
    return [item for item in namespace.items() if item[0] not in _IGNORED_ATTRIBUTES]


def _read_optional(read: Callable[..., object], *arguments: object) -> object:
    """Return the value of a closure cell or a slot, which may be empty."""
    try:
        return read(*arguments)
    except AttributeError, ValueError:
        return _MISSING


def _read_hints(owner: object) -> Description:
    return tuple(typing.get_type_hints(owner, include_extras=True, format=Format.FORWARDREF).items())


def _read_contracts(value: Any) -> Description:
    """Return the contracts that the checker finds for `value`. They depend on other code of its module."""
    if type(value) is not FunctionType:
        return ()
    try:
        return source.unwrap(value)[1].clauses
    except Unsupported as error:
        return (error.construct,)


def _is_library_function(function: FunctionType) -> bool:
    return get_library(function.__globals__.get("__name__")) is not None


def _is_library_class(cls: type) -> bool:
    """Return whether a library defines `cls`. A class that a library call creates has its module too."""
    module = sys.modules.get(cls.__module__)
    return is_native_type(cls) or (
        get_library(cls.__module__) is not None and vars(module).get(cls.__name__) is cls
    )


def _iter_library_members(cls: type) -> Iterator[object]:
    """Yield the methods and data of the library class `cls`, which a program can replace."""
    for name, member in vars(cls).items():
        if type(member) in (staticmethod, classmethod, property):
            member = member.fget if type(member) is property else member.__func__
        if name in _IGNORED_ATTRIBUTES:
            continue
        if type(member) is FunctionType and _is_library_function(member):
            yield name, _digest_code(member.__code__)
        elif type(member) in (FunctionType, list, tuple, *_SCALAR_TYPES):
            yield name, member


def _describe_instance(value: Any) -> Description:
    cls, native_state = type(value), libraries.read_native_state(value)
    has_dictionary = cls.__dictoffset__ and cls is not typing.TypeVar
    attributes = dict(object.__getattribute__(value, "__dict__")) if has_dictionary else {}
    if is_native_type(cls):
        is_numpy_function = get_library(cls.__module__) == "numpy" and callable(value)
        return cls.__qualname__, native_state, *(() if is_numpy_function else _list_attributes(attributes))
    if get_library(cls.__module__) == "icontract":
        attributes.pop("location", None)
    slots = (
        (name, _read_optional(member.__get__, value))
        for base in cls.__mro__
        if not is_native_type(base)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and member.__objclass__ is base
    )
    return cls, native_state, *_list_attributes(attributes), *slots


class _Traversal:
    """Describes objects in depth-first order. An object that is reached again is described by its index."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.texts: dict[str, str] = {}
        self._digest = hashlib.sha256()
        self._indices: dict[int, int] = {}
        self._objects: list[object] = []  # holding them prevents the reuse of an id
        self._library_functions: set[FunctionType] = set()

    def compute_digest(self, function: Callable[..., object], owner: object) -> str:
        self._visit((function, _read_contracts(function), owner))
        classes: list[Any] = [value for value in self._objects if issubclass(type(value), type)]
        abstract_classes = [cls for cls in classes if isinstance(cls, ABCMeta)]  # `register` extends them
        self._write([ABCMeta.__subclasscheck__(base, cls) for base in abstract_classes for cls in classes])
        return self._digest.hexdigest()

    def identify_globals(self, namespace: Mapping[str, object]) -> dict[str, int | str]:
        """Return the name of each module in `namespace`, and the index of each object that was reached."""
        return {
            name: value.__name__ if type(value) is ModuleType else self._indices[id(value)]
            for name, value in namespace.items()
            if type(value) is ModuleType or id(value) in self._indices
        }

    def _write(self, token: Any) -> None:
        self._digest.update(marshal.dumps(token, _MARSHAL_VERSION))

    def _visit(self, root: object) -> None:
        pending = [root]
        for _ in range(MAX_OBJECT_COUNT):
            if not pending:
                return
            value = pending.pop()
            if _is_constant(value):
                self._write(value)
            elif type(value) is tuple:
                self._write([len(value)])
                pending += reversed(value)
            elif id(value) in self._indices:
                self._write(["reference", self._indices[id(value)]])
            else:
                self._indices[id(value)] = len(self._objects)
                self._objects.append(value)
                self._write(["object"])
                pending.append(self._describe(value))
        raise UnreadableState

    def _describe(self, value: Any) -> Description:
        if type(value) is FunctionType:
            return "function", *self._describe_function(value)
        if issubclass(type(value), type):
            return "class", *self._describe_class(value)
        if type(value) is ForwardRef:
            return "unresolved hint", value.__forward_arg__
        return "instance", *_describe_instance(value)

    def _describe_function(self, function: FunctionType) -> Description:
        code, module_name = function.__code__, function.__globals__.get("__name__")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if get_library(module_name) == "icontract":
            cells.pop("id_func", None)  # the address of the wrapped function
        state = (
            (function.__name__, function.__qualname__, function.__doc__, _digest_code(code)),
            function.__defaults__,
            function.__kwdefaults__,
            *(_read_optional(getattr, cell, "cell_contents") for cell in cells.values()),
            *_list_attributes(vars(function)),
        )
        if _is_library_function(function):
            name = libraries.describe_library_object(module_name, code.co_qualname.partition(".")[0])
            return name, *state, tuple(self._iter_library_globals(function))
        definitions, text = self._read_definitions(code.co_filename, code.co_name, code.co_firstlineno)
        names, docstring_names, is_dynamic = references.find_references(code, definitions)
        if is_dynamic:
            raise UnreadableState
        values = [_resolve_name(name, function) for name in names]
        documented_values = (_resolve_name(name, function) for name in docstring_names)
        return (
            text,
            *state,
            _read_hints(function),
            find_owner(code.co_qualname, function.__globals__),
            *zip(names, values, map(_read_contracts, values), strict=True),
            *(
                value
                for value in documented_values
                if isinstance(value, type) and BaseException in value.__mro__
            ),
        )

    def _iter_library_globals(self, root: FunctionType) -> Iterator[object]:
        """Yield the constants and functions that the library function `root` reaches through its globals.

        The checker inlines such a function, so a replacement of one of them changes a verdict. Its other
        globals are omitted, because they include caches and classes that a library defines on first use.
        """
        functions = [root]
        for function in functions:
            package = get_library(function.__globals__.get("__name__"))
            if package in libraries.MODELED_PACKAGES or function in self._library_functions:
                continue
            self._library_functions.add(function)
            codes = decorators.iter_code_objects(function.__code__)
            names = dict.fromkeys(name for code in codes for name in code.co_names)
            values = [_resolve_name(name, function) for name in names]
            modules = [vars(value) for value in values if type(value) is ModuleType]
            for value in (*values, *(module[name] for module in modules for name in names if name in module)):
                if type(value) is FunctionType and _is_library_function(value):
                    functions.append(value)
                    yield _digest_code(value.__code__)
                elif type(value) is BuiltinFunctionType:
                    yield value.__name__
                elif type(value) is FunctionType or (_is_constant(value) and value is not _MISSING):
                    yield value

    def _describe_class(self, cls: type) -> Description:
        if _is_library_class(cls):
            name = libraries.describe_library_object(cls.__module__, cls.__qualname__)
            return name, *(() if is_native_type(cls) else _iter_library_members(cls))
        file = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
        _, text = self._read_definitions(file, cls.__name__, vars(cls).get("__firstlineno__", 0))
        calls = decorators.index_module(self.texts[file]).calls  # one that has not run can add an invariant
        callees = {
            ast.dump(call.decorator) for call in calls if call.argument.rpartition(".")[2] == cls.__name__
        }
        return (
            (MODULE_NAME_SUFFIX.sub("", cls.__module__), cls.__qualname__, text, *sorted(callees)),
            type(cls),
            cls.__bases__,
            tuple(sorted(type.__subclasses__(cls), key=lambda subclass: subclass.__qualname__)),
            _read_hints(cls),
            *_list_attributes(vars(cls)),
        )

    def _read_definitions(self, file: str, name: str, first_line: int) -> tuple[tuple[Definition, ...], str]:
        """Return the definitions of `name` with their text, and record their span."""
        if file not in self.texts:
            self.texts[file] = references.read_source(file)
        index = references.index_source(self.texts[file])
        if not (definitions := index.find_definitions(name, first_line)):
            return (), ""  # generated code, such as the `__init__` of a dataclass
        span = Span(file, first_line, max(node.end_lineno or first_line for node in definitions))
        self.spans.append(span)
        return definitions, index.get_lines(span.first_line, span.last_line)


def compute_fingerprint(function: Callable[..., object], owner: type | None = None) -> Fingerprint | None:
    """Return the fingerprint of `function`, a member of `owner`, or None if it reaches unreadable state."""
    traversal = _Traversal()
    try:
        digest = traversal.compute_digest(function, owner)
    except Exception:  # evaluating a type hint runs the user's code, which can raise anything
        return None
    identities = traversal.identify_globals(getattr(inspect.unwrap(function), "__globals__", {}))
    return Fingerprint(digest, tuple(traversal.spans), traversal.texts, identities)
