"""Types from type hints."""

import annotationlib
import ast
import collections.abc
import inspect
import types
import typing
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.values import NONE
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT
from provenn_proofs.checker.source import (
    find_definition,
    format_code_site,
    get_signature,
    list_parameters,
    validate_no_invariant,
)
from provenn_spec.arrays import Buffer

_SCALAR_TYPES: dict[object, ty.ScalarType] = {
    int: ty.INT_TYPE,
    bool: ty.BOOL_TYPE,
    float: ty.FLOAT_TYPE,
    Fraction: ty.FRACTION_TYPE,
}
DTYPES: dict[object, ty.ScalarType] = {
    np.float64: ty.ScalarType(FLOAT, True),
    np.int64: ty.ScalarType(INT, True, 64),
    np.bool_: ty.ScalarType(BOOL, True),
}
_LIST_KINDS = {
    list: Kind.LIST,
    collections.abc.MutableSequence: Kind.LIST,
    collections.abc.Sequence: Kind.LIST_OR_TUPLE,
}
_TUPLE_METHODS = (
    "add iadd radd mul imul rmul eq ne lt le gt ge bool len iter reversed contains getitem getattribute init"
)
_TUPLE_BEHAVIOR = frozenset(
    {"count", "index", "__class__", "__signature__", *(f"__{name}__" for name in _TUPLE_METHODS.split())}
)


def _is_generated_record(base: type, fields: tuple[str, ...]) -> bool:
    """Return whether `base` has the constructor and the getters that `namedtuple` creates for `fields`."""
    template: Any = collections.namedtuple("template", fields, rename=True)  # type: ignore[misc]
    return getattr(base.__new__, "__code__", None) == template.__new__.__code__ and all(
        type(getter := vars(base).get(name)) is type(getattr(template, name, None))
        and getter.__reduce__()[1][0] == index
        for index, name in enumerate(fields)
    )


@lru_cache(maxsize=1024)
def validate_record(record: Any) -> None:
    """Raise unless the named tuple class behaves as a plain tuple with field names."""
    validate_no_invariant(record)
    metaclass = type(record)
    if metaclass is not type:
        raise Unsupported(f"the named tuple {record.__name__}, which has a metaclass")
    for base in record.__mro__[:-2]:
        is_generated = _is_generated_record(base, record._fields)
        if overrides := vars(base).keys() & {
            *_TUPLE_BEHAVIOR,
            *(() if is_generated else ("__new__", *record._fields)),
        }:
            raise Unsupported(f"the named tuple {record.__name__}, which has its own `{min(overrides)}`")
    if record.__new__ is tuple.__new__:
        raise Unsupported(f"the class {record.__name__}, which has `_fields` but is not a named tuple")


def convert_hint(hint: Any, path: str, rank: int = 1) -> ty.Type:
    """Return the type of the parameter at `path`. `rank` is for a NumPy hint that does not give it."""
    while hasattr(typing.get_origin(hint) or hint, "__value__"):  # a `type` statement, such as NDArray
        alias, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        hint = alias.__value__[arguments] if arguments else alias.__value__
    origin, parts, sites = (
        typing.get_origin(hint) or hint,
        typing.get_args(hint),
        frozenset([ty.ParameterSite(path)]),
    )
    if getattr(hint, "__unpacked__", False):  # `*tuple[...]` inside a `type` statement
        raise Unsupported(f"the type {hint}")
    if origin is typing.Annotated:
        buffer = next((mark for mark in parts[1:] if isinstance(mark, Buffer)), None)
        return _convert_buffer(parts[0], buffer, sites) if buffer else convert_hint(parts[0], path, rank)
    if origin is None or origin is type(None):
        return NONE.type
    if origin in _SCALAR_TYPES:
        return _SCALAR_TYPES[origin]
    if origin in (typing.Union, types.UnionType):
        return ty.UnionType(
            tuple(option for part in parts for option in ty.get_options(convert_hint(part, path, rank)))
        )
    if origin in _LIST_KINDS and parts:
        return ty.ListType(_convert_element(parts[0], path), _LIST_KINDS[origin], sites)
    if origin is tuple and parts and parts[-1] is ...:
        return ty.SequenceType(_convert_element(parts[0], path), Kind.TUPLE)
    if origin is tuple and parts:
        return ty.TupleType(tuple(convert_hint(part, f"{path}.{index}") for index, part in enumerate(parts)))
    if isinstance(origin, type) and issubclass(origin, tuple) and hasattr(origin, "_fields"):
        validate_record(origin)
        hints = _read_hints(origin)
        return ty.TupleType(
            tuple(convert_hint(hints.get(name, Any), f"{path}.{name}") for name in origin._fields), origin
        )
    if origin is np.ndarray:
        axes, dtype = (typing.get_args(part) for part in parts or (None, np.dtype[np.float64]))
        rank = len(axes) if axes and axes[-1] is not ... else rank
        if dtype and dtype[0] in DTYPES and rank <= 2:
            return ty.ArrayType(DTYPES[dtype[0]], Kind.ARRAY, (1,) * rank, sites)
    raise Unsupported(f"the type {hint if parts else getattr(hint, '__name__', hint)}")


def _convert_element(hint: Any, path: str) -> ty.Type:
    element = convert_hint(hint, f"{path}[]")
    if any(isinstance(part, ty.ArrayType) for part in ty.walk_type(element)):
        raise Unsupported(f"the parameter `{path}`, a sequence of arrays")
    return element


def _convert_buffer(hint: Any, buffer: Buffer, sites: ty.Sites) -> ty.ArrayType:
    rank = 0
    while typing.get_origin(hint) in _LIST_KINDS:
        hint, rank = typing.get_args(hint)[0], rank + 1
    if hint not in (int, bool, float) or not 1 <= rank <= 2:
        raise Unsupported(f"a kernel array of rank {rank} with elements of type {hint}")
    element = replace(_SCALAR_TYPES[hint], bits=buffer.bits if hint is int else 0)
    return ty.ArrayType(element, Kind.KERNEL_ARRAY, (1,) * rank, sites)


def clear_caches() -> None:
    """Forget what was read from classes and functions, which a program can change between checks."""
    for function in (validate_record, _read_hints, get_parameter_types):
        function.cache_clear()


def _infer_rank(function: types.FunctionType, name: str) -> int:
    """Return 2 if the function or its contracts use the array `name` as a matrix, else 1."""
    for node in ast.walk(find_definition(function)):
        match node:
            case ast.Subscript(ast.Subscript(array, row)) if not isinstance(row, ast.Slice):
                pass
            case (
                ast.Subscript(array, ast.Tuple())
                | ast.Assign([ast.Tuple([_, _])], ast.Attribute(array, "shape"))
                | ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(1))
                | ast.Compare(ast.Attribute(array, "ndim"), [ast.Eq()], [ast.Constant(2)])
            ):
                pass
            case _:
                continue
        if ast.unparse(array).removeprefix("OLD.") == name:
            return 2
    return 1


@lru_cache(maxsize=1024)
def _read_hints(owner: types.FunctionType | type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True, format=annotationlib.Format.FORWARDREF)
    except Exception as error:  # hints are evaluated lazily, and can raise anything
        raise Unsupported(f"a type hint that cannot be read: {error}") from error


@lru_cache(maxsize=1024)
def get_parameter_types(function: types.FunctionType) -> dict[str, ty.Type]:
    """Return the hinted type of each parameter, widened by the type of a scalar or None default."""
    parameter_types, parameters = {}, get_signature(function).parameters
    try:
        for name in list_parameters(find_definition(function)):
            if name in ("result", "OLD"):
                raise Unsupported(f"a parameter called `{name}`, which icontract reserves")
            if name not in _read_hints(function):
                raise Unsupported(f"the parameter `{name}` has no type hint")
            if isinstance(hint := _read_hints(function)[name], annotationlib.ForwardRef):
                raise Unsupported(
                    f"a type hint that cannot be read: name {hint.__forward_arg__!r} is not defined"
                )
            hinted = convert_hint(hint, name)
            if isinstance(hinted, ty.ArrayType | ty.UnionType):
                hinted = convert_hint(hint, name, _infer_rank(function, name))
            parameter_types[name] = _include_default(hinted, parameters[name])
    except Unsupported as error:
        raise Unsupported(error.construct, format_code_site(function.__code__)) from None
    return parameter_types


def _include_default(hinted: ty.Type, parameter: inspect.Parameter) -> ty.Type:
    default = parameter.default
    if default is None or type(default) in _SCALAR_TYPES:
        return ty.join_types(hinted, NONE.type if default is None else _SCALAR_TYPES[type(default)])
    if default is not parameter.empty and not is_instance(default, hinted):
        raise Unsupported(f"the default of `{parameter.name}`, which is not of its hinted type")
    return hinted


def is_instance(value: Any, value_type: ty.Type) -> bool:
    """Return whether the Python object has exactly the type."""
    match value_type:
        case ty.UnionType(options):
            return any(is_instance(value, option) for option in options)
        case ty.ScalarType():
            return _SCALAR_TYPES.get(type(value)) == replace(value_type, bits=0)
        case ty.TupleType(items, record):
            is_tuple = type(value) in (record or tuple,) and len(value) == len(items)
            return is_tuple and all(map(is_instance, value, items, strict=True))
        case ty.ListType(element, kind) | ty.SequenceType(element, kind):
            classes = {Kind.LIST: (list,), Kind.TUPLE: (tuple,)}.get(kind, (list, tuple))
            return type(value) in classes and all(is_instance(item, element) for item in value)
        case ty.ArrayType():
            is_array = isinstance(value, np.ndarray) and value.ndim == value_type.rank
            return is_array and DTYPES.get(value.dtype.type) == value_type.element
    return value is None and value_type == NONE.type


def is_kernel(function: types.FunctionType) -> bool:
    """Return whether a parameter holds a kernel array."""
    parts = (part for item_type in get_parameter_types(function).values() for part in ty.walk_type(item_type))
    return any(isinstance(part, ty.ArrayType) and part.kind is Kind.KERNEL_ARRAY for part in parts)


def list_type_assumptions(function: types.FunctionType) -> list[str]:
    """Return what the parameters' types assume beyond their hints."""
    assumptions, array_count = [], 0
    for name, parameter_type in get_parameter_types(function).items():
        hint = repr(_read_hints(function)[name])
        for part in ty.walk_type(parameter_type):
            if isinstance(part, ty.ArrayType) and part.kind is Kind.ARRAY:
                array_count += 1
                width = "" if part.element.sort is BOOL else " with 64-bit numbers"
                assumptions.append(f"{name} is a {part.rank}-D array of {part.element.sort}{width}")
            elif isinstance(part, ty.ListType) and part.kind is Kind.LIST_OR_TUPLE:
                assumptions.append(f"{name} is a list or a tuple")
            elif isinstance(part, ty.ListType) and "MutableSequence" in hint:
                assumptions.append(f"{name} is a list")
    return assumptions + ["two NumPy arrays are either the same array or share no memory"] * (array_count > 1)
