"""Which library objects a fingerprint may identify by name, and how to read instances of C types."""

import collections
import functools
import hashlib
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from provenn_proofs.driver.installation import is_standard_library_file

# The checker models these instead of reading their source, and the tool digest has their versions.
MODELED_PACKAGES = frozenset({"icontract", "numpy"})
# The behavior of these depends on no file, clock or other state of the process, except for `_IMPURE_NAMES`.
_PURE_PACKAGES = MODELED_PACKAGES | {
    *("abc", "annotationlib", "bisect", "builtins", "cmath", "collections", "collections_abc", "copy"),
    *("dataclasses", "enum", "fractions", "functools", "heapq", "itertools", "math", "numbers", "operator"),
    *("provenn_spec", "re", "reprlib", "statistics", "string", "textwrap", "types", "typing", "unicodedata"),
}
_IMPURE_NAMES = {
    "builtins": {"__import__", "breakpoint", "compile", "eval", "exec", "globals", "input"},
    "numpy": {"datetime64", "fromfile", "fromregex", "genfromtxt", "load", "loadtxt", "memmap"},
    "statistics": {"NormalDist", "kde_random"},
}
_HEAP_TYPE_FLAG, _IMMUTABLE_TYPE_FLAG = 1 << 9, 1 << 8


class UnreadableState(Exception):
    """An object has state, or depends on state, that a fingerprint cannot cover."""


def get_library(module_name: object) -> str | None:
    """Return the package of `module_name` if it is in the standard library or a tool, or else None."""
    package = str(module_name).partition(".")[0]
    if package in sys.stdlib_module_names:
        file = getattr(sys.modules.get(str(module_name)), "__file__", None)
        is_shadowed = file is not None and file.endswith(".py") and not is_standard_library_file(file)
        return None if is_shadowed else package.lstrip("_")
    return package if package in _PURE_PACKAGES else None


def describe_library_object(module_name: object, name: str) -> tuple[str, ...]:
    """Identify the function or class `name` of a library. Raise `UnreadableState` unless it is pure."""
    package = get_library(module_name)
    is_random = str(module_name).startswith("numpy.random")
    if package not in _PURE_PACKAGES or is_random or name in _IMPURE_NAMES.get(package, ()):
        raise UnreadableState
    error_modes = sys.modules["numpy"].geterr().values() if package == "numpy" else ()
    return str(module_name), name, *error_modes


def is_native_type(cls: type) -> bool:
    """Return whether `cls` is implemented in C."""
    return not cls.__flags__ & _HEAP_TYPE_FLAG or bool(cls.__flags__ & _IMMUTABLE_TYPE_FLAG)


def _list_set_items(items: Iterable[object]) -> tuple[object, ...]:
    """Return `items` in iteration order if that is the same in every process, or else sorted."""
    items = tuple(items)
    return items if all(type(item) is int for item in items) else tuple(sorted(items, key=repr))


def _read_memoized_function(wrapper: Any) -> object:
    if wrapper.cache_info().currsize:  # the stored results cannot be read
        raise UnreadableState
    return None


def _read_builtin_function(function: Any) -> object:
    if function.__self__ is None or type(function.__self__) is types.ModuleType:
        return describe_library_object(function.__module__, function.__qualname__)
    return function.__self__, function.__name__


def _read_numpy_object(value: Any) -> object:
    numpy = sys.modules["numpy"]
    if isinstance(value, numpy.dtype):
        return repr(value)
    if isinstance(value, numpy.ndarray | numpy.generic) and not value.dtype.hasobject:
        digest = hashlib.sha256(value.tobytes()).digest()
        return repr(value.dtype), value.shape, value.strides, value.flags.writeable, digest, value.base
    if isinstance(value, numpy.ufunc | type(numpy.sum)):
        return describe_library_object(value.__module__, value.__name__)
    raise UnreadableState


def _create_reader(*names: str) -> Callable[[object], object]:
    return lambda value: tuple(getattr(value, name) for name in names)


_STATELESS_TYPES = (object, type(NotImplemented), type(typing.NoDefault), types.SimpleNamespace)
_DESCRIPTOR_TYPES = (
    types.ClassMethodDescriptorType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
)
# The methods of the base type are called, because a subclass can override them.
_READERS: dict[object, Callable[[Any], object]] = {
    **dict.fromkeys(_STATELESS_TYPES, _create_reader()),
    **dict.fromkeys(_DESCRIPTOR_TYPES, _create_reader("__objclass__", "__name__")),
    int: int.__int__,
    float: float.hex,
    str: str.__str__,
    bytes: bytes.hex,
    bytearray: bytearray.hex,
    tuple: lambda value: tuple(tuple.__iter__(value)),
    list: lambda value: tuple(list.__iter__(value)),
    set: lambda value: _list_set_items(set.__iter__(value)),
    frozenset: lambda value: _list_set_items(frozenset.__iter__(value)),
    dict: lambda value: (tuple(dict.keys(value)), tuple(dict.values(value))),
    types.MappingProxyType: lambda value: tuple(value.items()),
    collections.OrderedDict: lambda value: tuple(collections.OrderedDict.items(value)),
    collections.defaultdict: lambda value: (value.default_factory, *dict.items(value)),
    collections.deque: lambda value: (value.maxlen, *collections.deque.__iter__(value)),
    type(vars(collections.namedtuple("Record", "field"))["field"]): lambda field: field.__reduce__()[1],
    type(sys.float_info): tuple,
    range: _create_reader("start", "stop", "step"),
    slice: _create_reader("start", "stop", "step"),
    re.Pattern: _create_reader("pattern", "flags"),
    property: _create_reader("fget", "fset", "fdel"),
    staticmethod: _create_reader("__func__"),
    classmethod: _create_reader("__func__"),
    types.MethodType: _create_reader("__func__", "__self__"),
    types.MethodWrapperType: _create_reader("__name__", "__self__"),
    types.BuiltinFunctionType: _read_builtin_function,
    functools.partial: _create_reader("func", "args", "keywords"),
    type(functools.cache(abs)): _read_memoized_function,
    types.GenericAlias: _create_reader("__origin__", "__args__", "__unpacked__"),
    types.UnionType: _create_reader("__args__"),
    typing.TypeAliasType: _create_reader("__name__", "__value__", "__type_params__"),
    typing.TypeVar: _create_reader("__name__", "__bound__", "__constraints__", "__default__"),
}


def read_native_state(value: object) -> object:
    """Return the state of `value` outside its `__dict__` and `__slots__`, or raise `UnreadableState`.

    A module has no reader: code that receives one can read any of its attributes.
    """
    base = next(base for base in type(value).__mro__ if is_native_type(base) and base is not typing.Generic)
    if get_library(base.__module__) == "numpy":
        return _read_numpy_object(value)
    if base not in _READERS:
        raise UnreadableState
    return _READERS[base](value)
