"""Static types of Python values, and their layout as IR variables."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache

from provenn_proofs.checker.ir import expressions as ir
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, REAL, Sort

type Sites = frozenset[Hashable]  # where an object may come from: allocation sites and ParameterSites


@dataclass(frozen=True)
class ParameterSite:
    """An object that exists on entry: `tree.rows`, or `grid[]` for the rows of `grid`."""

    path: str


GLOBAL_SITE = ParameterSite("<global>")
FROZEN_SITE = "frozen"  # a copy, or a list whose other names are unknown: it cannot be written


class Kind(StrEnum):
    LIST = "list"
    TUPLE = "tuple"
    LIST_OR_TUPLE = "sequence"
    RANGE = "range"
    ARRAY = "NumPy array"
    KERNEL_ARRAY = "kernel array"


@dataclass(frozen=True)
class ScalarType:
    sort: Sort
    is_numpy: bool = False
    bits: int = 0  # of a fixed-width integer


@dataclass(frozen=True)
class SingletonType:
    """The type of one value that is known while lowering, such as None, a function or a module."""

    value: Hashable


@dataclass(frozen=True)
class TupleType:
    items: tuple[Type, ...]
    record: type | None = None  # the class of a named tuple


@dataclass(frozen=True)
class SequenceType:
    """A sequence that is never written, and so is a value. A write moves its `sites` to the heap."""

    element: Type
    kind: Kind
    sites: Sites = frozenset()


@dataclass(frozen=True)
class ListType:
    """A reference to a list on the heap. With LIST_OR_TUPLE, a flag says whether it is a tuple."""

    element: Type
    kind: Kind
    sites: Sites


@dataclass(frozen=True)
class ArrayType:
    """A view of an array on the heap. `strides` has an entry for each axis of that array: 0 if fixed."""

    element: ScalarType
    kind: Kind
    strides: tuple[int, ...]
    sites: Sites
    is_slice: bool = False
    may_be_uninitialized: bool = False

    @property
    def rank(self) -> int:
        return sum(stride != 0 for stride in self.strides)


@dataclass(frozen=True)
class UnionType:
    options: tuple[Type, ...] = field(default=())


type Type = ScalarType | SingletonType | TupleType | SequenceType | ListType | ArrayType | UnionType

NEVER = UnionType()
BOOL_TYPE, INT_TYPE, FRACTION_TYPE, FLOAT_TYPE = map(ScalarType, (BOOL, INT, REAL, FLOAT))
INT64_TYPE = ScalarType(INT, bits=64)
LIST_KINDS = frozenset({Kind.LIST, Kind.TUPLE, Kind.LIST_OR_TUPLE})
_FLAG, _INDEX = ir.Type(BOOL), ir.Type(INT)
_DIMENSION = ir.LENGTH._replace(bits=64)


def get_options(value_type: Type) -> tuple[Type, ...]:
    return value_type.options if isinstance(value_type, UnionType) else (value_type,)


def join_types(*types: Type) -> Type:
    """Return the least type that holds the values of all `types`. The first's options keep their order."""
    joined_value: Type = NEVER
    for item_type in types:
        joined_value = _join_pair(joined_value, item_type)
    return joined_value


@cache
def _join_pair(first: Type, second: Type) -> Type:
    options = list(get_options(first))
    for new in get_options(second):
        for index, old in enumerate(options):
            if (joined_value := _join_options(old, new)) is not None:
                options[index] = joined_value
                break
        else:
            options.append(new)
    return options[0] if len(options) == 1 else UnionType(tuple(options))


def _join_options(first: Type, second: Type) -> Type | None:
    """Return one type that is not a union for both, if their values can share a layout."""
    match first, second:
        case _ if first == second:
            return first
        case ScalarType(), ScalarType() if (first.sort, first.is_numpy) == (second.sort, second.is_numpy):
            return replace(first, bits=first.bits and second.bits and max(first.bits, second.bits))
        case TupleType(), TupleType() if (len(first.items), first.record) == (
            len(second.items),
            second.record,
        ):
            return replace(first, items=tuple(map(_join_pair, first.items, second.items, strict=True)))
        case TupleType(record=None), TupleType(record=None) | SequenceType(
            kind=Kind.TUPLE | Kind.LIST_OR_TUPLE
        ):
            return _join_options(SequenceType(join_types(*first.items), Kind.TUPLE), second)
        case SequenceType(kind=Kind.TUPLE | Kind.LIST_OR_TUPLE), TupleType(record=None):
            return replace(first, element=join_types(first.element, *second.items))
        case SequenceType(), SequenceType() if kind := _join_kinds(first.kind, second.kind):
            return SequenceType(_join_pair(first.element, second.element), kind, first.sites | second.sites)
        case ListType(), ListType() if erase_sites(first.element) == erase_sites(second.element):
            element, kind = _join_pair(first.element, second.element), _join_kinds(first.kind, second.kind)
            if kind and erase_sites(element) == erase_sites(first.element):
                return ListType(element, kind, first.sites | second.sites)
        case ArrayType(), ArrayType() if (first.element, first.kind, first.strides) == (
            second.element,
            second.kind,
            second.strides,
        ):
            return replace(
                first,
                sites=first.sites | second.sites,
                is_slice=first.is_slice or second.is_slice,
                may_be_uninitialized=first.may_be_uninitialized or second.may_be_uninitialized,
            )
    return None


def _join_kinds(first: Kind, second: Kind) -> Kind | None:
    if first is second:
        return first
    return (
        Kind.LIST_OR_TUPLE
        if Kind.LIST_OR_TUPLE in (first, second) and {first, second} <= LIST_KINDS
        else None
    )


def are_disjoint(first: Type, second: Type) -> bool:
    """Return whether the Python classes alone show that no object has both types."""
    return _list_classes(first).isdisjoint(_list_classes(second))


def _list_classes(value_type: Type) -> set[Hashable]:
    match value_type:
        case UnionType(options):
            return set[Hashable]().union(*map(_list_classes, options))
        case ScalarType(sort):
            return {sort}
        case TupleType():
            return {Kind.TUPLE}
        case SequenceType(kind=kind) | ListType(kind=kind) | ArrayType(kind=kind):
            return {Kind.LIST, Kind.TUPLE} if kind is Kind.LIST_OR_TUPLE else {kind}
    return {value_type}


def is_subtype(actual: Type, expected: Type) -> bool:
    return _join_pair(expected, actual) == expected


@cache
def erase_sites(value_type: Type) -> Type:
    match value_type:
        case TupleType():
            return replace(value_type, items=tuple(map(erase_sites, value_type.items)))
        case UnionType():
            return UnionType(tuple(map(erase_sites, value_type.options)))
        case SequenceType() | ListType():
            return replace(value_type, element=erase_sites(value_type.element), sites=frozenset())
        case ArrayType():
            return replace(value_type, sites=frozenset())
    return value_type


def walk_type(value_type: Type) -> Iterator[Type]:
    """Yield `value_type` and every type inside it."""
    yield value_type
    match value_type:
        case TupleType(parts) | UnionType(parts):
            for part in parts:
                yield from walk_type(part)
        case SequenceType() | ListType() | ArrayType():
            yield from walk_type(value_type.element)


def collect_sites(value_type: Type) -> Sites:
    return frozenset[Hashable]().union(*(getattr(part, "sites", ()) for part in walk_type(value_type)))


def get_parameter_sites(sites: Sites) -> list[ParameterSite]:
    return sorted((site for site in sites if isinstance(site, ParameterSite)), key=lambda site: site.path)


@cache
def get_layout(value_type: Type) -> tuple[ir.Type, ...]:
    """Return the types of the IR variables that hold a value, in the order of `values.flatten_value`."""
    match value_type:
        case ScalarType():
            return (ir.Type(value_type.sort, bits=value_type.bits),)
        case TupleType(items):
            return tuple(part for item in items for part in get_layout(item))
        case UnionType(options):
            return (_FLAG,) * (len(options) - 1) + get_layout(TupleType(options))
        case SequenceType(element, kind):
            return (ir.LENGTH, *(_FLAG,) * (kind is Kind.LIST_OR_TUPLE), *get_element_layout(element))
        case ListType(_, kind):
            return (ir.REFERENCE, *(_FLAG,) * (kind is Kind.LIST_OR_TUPLE))
        case ArrayType():
            return (ir.REFERENCE, *(_INDEX,) * len(value_type.strides), *(_DIMENSION,) * value_type.rank)
    return ()


def get_element_layout(element: Type) -> tuple[ir.Type, ...]:
    return tuple(part._replace(arity=part.arity + 1) for part in get_layout(element))


@cache
def get_list_fields(element: Type) -> tuple[ir.Field, ...]:
    """Return the heap fields that hold the elements of every list with this element type."""
    name = f"list.{format_type(element, is_exact=True)}"
    return tuple(ir.Field(f"{name}.{index}", part) for index, part in enumerate(get_element_layout(element)))


def get_array_field(array: ArrayType) -> ir.Field:
    element, rank = array.element, len(array.strides)
    return ir.Field(
        f"{element.sort}{element.bits or ''}.{rank}d", ir.Type(element.sort, rank, element.bits), True
    )


def get_initialization_field(array: ArrayType) -> ir.Field:
    return ir.Field(f"initialized.{len(array.strides)}d", ir.Type(BOOL, len(array.strides)), True)


def format_type(value_type: Type, *, is_exact: bool = False) -> str:
    """With `is_exact`, types with different layouts have different names."""
    match value_type:
        case ScalarType(sort, is_numpy, bits):
            return f"{'np.' * is_numpy}{sort}{bits if is_exact and bits else ''}"
        case TupleType(parts) | UnionType(parts):
            names = [format_type(part, is_exact=is_exact) for part in parts]
            if isinstance(value_type, UnionType):
                return f"({' | '.join(names)})" if is_exact else " | ".join(names)
            return f"{value_type.record.__name__ if value_type.record else 'tuple'}[{', '.join(names)}]"
        case SequenceType() | ListType() | ArrayType():
            suffix = f"{type(value_type).__name__}{getattr(value_type, 'strides', '')}" if is_exact else ""
            return f"{value_type.kind}[{format_type(value_type.element, is_exact=is_exact)}]{suffix}"
    return str(value_type.value)
