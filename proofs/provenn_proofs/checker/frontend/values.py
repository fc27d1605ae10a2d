"""Python values while lowering: static structure around IR expressions.

The variables in those expressions are assigned once, except at joins and loop heads, so a value stays valid
after later statements. Only `ListReference` and `ArrayView` read the heap.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import FunctionType

from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, REAL, TRUE, ZERO, Term

type Reader = Callable[..., Term]  # one component of a value, as a function of indices

MAX_LINEAR_SEARCH = 4  # items; a longer display is indexed by bisection
_DEFAULTS = {BOOL: FALSE, INT: ZERO, REAL: t.to_real(ZERO), FLOAT: t.constant(0.0)}


@dataclass(frozen=True)
class Scalar:
    term: Term
    type: ty.ScalarType

    @property
    def sort(self) -> t.Sort:
        return self.term.sort


class Singleton:
    """A value without IR variables."""

    @property
    def type(self) -> ty.SingletonType:
        return ty.SingletonType(self)

    def __str__(self) -> str:
        return type(self).__name__.lower()


@dataclass(frozen=True, eq=False)
class Static(Singleton):
    """None, a string, a module, a class or a function."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)

    def __str__(self) -> str:
        return "None" if self.value is None else type(self.value).__name__


@dataclass(frozen=True)
class Tuple:
    items: tuple[Value, ...]
    record: type | None = None

    @cached_property
    def type(self) -> ty.TupleType:
        return ty.TupleType(tuple(item.type for item in self.items), self.record)


@dataclass(frozen=True)
class Sequence:
    """`get_item` is total and emits no statements."""

    type: ty.SequenceType
    length: Term
    get_item: Callable[[Term], Value]
    is_tuple: Term = FALSE  # for Kind.LIST_OR_TUPLE
    extent: Term | None = None  # a simpler term whose maximum with 0 is `length`
    items: tuple[Value, ...] | None = None  # where each is known
    unsorted: Sequence | None = None  # for the result of `sorted`


@dataclass(frozen=True)
class ListReference:
    type: ty.ListType
    reference: Term
    is_tuple: Term = FALSE


@dataclass(frozen=True)
class ArrayView:
    """Index `i` on a view's axis is index `offset + stride * i` on the corresponding axis of the array."""

    type: ty.ArrayType
    reference: Term
    offsets: tuple[Term, ...]
    shape: tuple[Term, ...]


@dataclass(frozen=True)
class Union:
    """The value of the first case whose condition holds. The last condition is ignored."""

    cases: tuple[tuple[Term, Value], ...]

    @cached_property
    def type(self) -> ty.Type:
        return ty.join_types(*(value.type for _, value in self.cases))


@dataclass(eq=False)
class Scope:
    """The variables of one call or comprehension."""

    function: FunctionType  # supplies the globals and the file name
    local_names: frozenset[str]
    variables: dict[str, Value] = field(default_factory=dict)
    parent: Scope | None = None
    is_comprehension: bool = False
    ghost_names: set[str] = field(default_factory=set)

    def create_child(self, local_names: frozenset[str] = frozenset()) -> Scope:
        return Scope(self.function, local_names, {}, self, True)


@dataclass(frozen=True, eq=False)
class Closure(Singleton):
    definition: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: Mapping[str, Value]


@dataclass(frozen=True, eq=False)
class Generator(Singleton):
    """A generator expression, which only a built-in function may take. Python evaluates `source` at once."""

    node: ast.GeneratorExp | ast.ListComp
    scope: Scope
    source: Value


@dataclass(frozen=True)
class Range(Singleton):
    start: Term
    stop: Term
    step: int


@dataclass(frozen=True, eq=False)
class LazyIterator(Singleton):
    """The result of `zip`, `enumerate`, `reversed` or `pairwise`. `read` emits the loads of its sources."""

    name: str
    read: Callable[[], Sequence]
    sources: tuple[Value, ...]
    is_buffered: bool = False  # it keeps an element, so `read` is wrong after a write


@dataclass(frozen=True, eq=False)
class Method(Singleton):
    owner: Value
    name: str


@dataclass(frozen=True, eq=False)
class Snapshots(Singleton):
    """icontract's `OLD`."""

    values: Mapping[str, Value]


class Unbound(Singleton):
    """The value of a local variable before its first assignment."""


@dataclass(frozen=True)
class Deferred(Singleton):
    """A variable that a loop assigns and that has no IR variables, since no read of it has been seen."""

    key: object


type Value = Scalar | Singleton | Tuple | Sequence | ListReference | ArrayView | Union

NONE, UNBOUND, NO_VALUE = Static(None), Unbound(), Union(())
_SCALAR_TYPES = {sort: ty.ScalarType(sort) for sort in t.Sort}


def wrap_term(term: Term) -> Scalar:
    """Return the Python bool, int, Fraction or float with the value `term`."""
    return Scalar(term, _SCALAR_TYPES[term.sort])


def describe_type(value: Value) -> str:
    return ty.format_type(value.type)


def has_transient_parts(value_type: ty.Type) -> bool:
    """Return whether the type includes a closure, a range or an iterator, which no IR variable can store."""
    parts = ty.walk_type(value_type)
    return any(isinstance(part, ty.SingletonType) and not isinstance(part.value, Static) for part in parts)


def list_cases(value: Value) -> list[tuple[Term, Value]]:
    """Return the cases of `value` as in `Union`, without nested unions."""
    if not isinstance(value, Union):
        return [(TRUE, value)]
    cases = []
    for position, (condition, option) in enumerate(value.cases):
        condition = TRUE if position == len(value.cases) - 1 else condition
        inner = list_cases(option)
        cases += [(t.and_(condition, test), option) for test, option in inner if condition is not FALSE]
        if condition is TRUE and inner:
            break
    return cases


def create_sequence(items: Iterable[Value], kind: Kind) -> Sequence:
    known = tuple(items)

    def get_item(index: Term) -> Value:
        if index.is_constant and 0 <= index.data < len(known):
            return known[int(index.data)]
        return select_item(index, 0, len(known)) if known else NO_VALUE

    def select_item(index: Term, start: int, stop: int) -> Value:
        if stop - start > MAX_LINEAR_SEARCH:
            middle = (start + stop) // 2
            halves = select_item(index, start, middle), select_item(index, middle, stop)
            return select_value(t.lt(index, t.constant(middle)), *halves)
        result = known[stop - 1]
        for position in range(stop - 2, start - 1, -1):
            result = select_value(t.eq(index, t.constant(position)), known[position], result)
        return result

    element = ty.join_types(*(item.type for item in known))
    return Sequence(ty.SequenceType(element, kind), t.constant(len(known)), get_item, items=known)


def get_tuple_flag(value: Sequence | ListReference) -> Term:
    return (
        value.is_tuple if value.type.kind is Kind.LIST_OR_TUPLE else t.constant(value.type.kind is Kind.TUPLE)
    )


def select_value(condition: Term, if_true: Value, if_false: Value) -> Value:
    """Return `if_true if condition else if_false`."""
    if condition.is_constant or if_true is if_false:
        return if_false if condition is FALSE else if_true
    if NO_VALUE in (if_true, if_false):
        return if_false if if_true == NO_VALUE else if_true
    value_type = ty.join_types(if_true.type, if_false.type)
    pairs = zip(flatten_value(if_true, value_type), flatten_value(if_false, value_type), strict=True)
    return unflatten_value(value_type, (partial(_read_either, condition, *pair) for pair in pairs))


def _read_either(condition: Term, if_true: Reader, if_false: Reader, *indices: Term) -> Term:
    return t.ite(condition, if_true(*indices), if_false(*indices))


def _create_constant(term: Term) -> Reader:
    return lambda *indices: term


def flatten_value(value: Value, value_type: ty.Type) -> list[Reader]:
    """Return the components of `value` in the layout of `value_type`, which must include its type."""
    if isinstance(value, Union):
        cases = list_cases(value)
        if not cases:
            return [_create_constant(_DEFAULTS[part.sort]) for part in ty.get_layout(value_type)]
        readers = flatten_value(cases[-1][1], value_type)
        for condition, option in reversed(cases[:-1]):
            pairs = zip(flatten_value(option, value_type), readers, strict=True)
            readers = [partial(_read_either, condition, *pair) for pair in pairs]
        return readers
    match value_type, value:
        case ty.UnionType(options), _:
            own_type = ty.erase_sites(value.type)
            chosen = next(
                i for i, option in enumerate(options) if ty.is_subtype(own_type, ty.erase_sites(option))
            )
            flags = [_create_constant(t.constant(index == chosen)) for index in range(len(options) - 1)]
            parts = (
                flatten_value(value if index == chosen else NO_VALUE, option)
                for index, option in enumerate(options)
            )
            return [*flags, *(reader for part in parts for reader in part)]
        case ty.ScalarType(), Scalar():
            return [_create_constant(value.term)]
        case ty.TupleType(), Tuple():
            pairs = zip(value.items, value_type.items, strict=True)  # type: ignore[arg-type]
            return [reader for item, item_type in pairs for reader in flatten_value(item, item_type)]  # type: ignore[arg-type]
        case ty.SequenceType(), Tuple():
            return flatten_value(create_sequence(value.items, Kind.TUPLE), value_type)
        case ty.SequenceType(), Sequence():
            header = [value.length, *[get_tuple_flag(value)] * (value_type.kind is Kind.LIST_OR_TUPLE)]
            return [*map(_create_constant, header), *flatten_elements(value, value_type.element)]
        case ty.ListType(), ListReference():
            header = [value.reference, *[get_tuple_flag(value)] * (value_type.kind is Kind.LIST_OR_TUPLE)]
            return list(map(_create_constant, header))
        case ty.ArrayType(), ArrayView():
            return list(map(_create_constant, (value.reference, *value.offsets, *value.shape)))
    assert value.type == value_type, f"{value.type} is not a {value_type}"
    return []


def flatten_elements(sequence: Sequence, element: ty.Type) -> list[Reader]:
    def read(position: int, index: Term, *indices: Term) -> Term:
        return flatten_value(sequence.get_item(index), element)[position](*indices)

    return [partial(read, position) for position in range(len(ty.get_layout(element)))]


def unflatten_value(value_type: ty.Type, readers: Iterable[Reader]) -> Value:
    """The inverse of `flatten_value`."""
    return _read_components(value_type, iter(readers))


def _read_components(value_type: ty.Type, readers: Iterator[Reader]) -> Value:
    match value_type:
        case ty.ScalarType():
            return Scalar(next(readers)(), value_type)
        case ty.TupleType(items, record):
            return Tuple(tuple([_read_components(item, readers) for item in items]), record)
        case ty.UnionType(options):
            flags = [*(next(readers)() for _ in options[1:]), TRUE]
            return Union(
                tuple(zip(flags, [_read_components(option, readers) for option in options], strict=False))
            )
        case ty.SequenceType(element, kind):
            length, is_tuple = next(readers)(), next(readers)() if kind is Kind.LIST_OR_TUPLE else FALSE
            get_item = create_item_getter(element, [next(readers) for _ in ty.get_layout(element)])
            return Sequence(value_type, length, get_item, is_tuple)
        case ty.ListType(_, kind):
            return ListReference(
                value_type, next(readers)(), next(readers)() if kind is Kind.LIST_OR_TUPLE else FALSE
            )
        case ty.ArrayType():
            reference, offsets = next(readers)(), tuple([next(readers)() for _ in value_type.strides])
            return ArrayView(
                value_type, reference, offsets, tuple([next(readers)() for _ in range(value_type.rank)])
            )
    assert isinstance(value_type.value, Singleton)
    return value_type.value


def create_item_getter(element: ty.Type, readers: list[Reader]) -> Callable[[Term], Value]:
    return lambda index: unflatten_value(element, [partial(reader, index) for reader in readers])
