"""Shared, immutable terms. Equal terms are one object, and constants fold as terms are built."""

import math
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import ref
from zlib import crc32


class Sort(StrEnum):
    BOOL = "bool"
    INT = "int"
    REAL = "Fraction"
    FLOAT = "float"


BOOL, INT, REAL, FLOAT = Sort
Number = int | Fraction


class Symbol(NamedTuple):
    """An unknown value or function."""

    name: str
    sort: Sort
    limits: tuple[int, int | None] | None = None
    unfold: Callable[[Term], Term] | None = None  # the defining equation at one application
    boxed: bool = False  # a float that is one Python object, and so equals itself inside a list


class Term:
    __slots__ = (
        "__weakref__",
        "args",
        "data",
        "height",
        "is_constant",
        "memo",
        "op",
        "order",
        "sort",
        "variables",
    )

    def __init__(self, op: str, sort: Sort, args: tuple[Term, ...], data: Any) -> None:
        self.op, self.sort, self.args, self.data = op, sort, args, data
        self.is_constant = op == "constant"
        self.memo: dict[Any, Any] = {}
        order = _hash_label(op) if data is None else _hash_data(op, data)
        height, variables = 0, _NONE
        for arg in args:
            order = hash((order, arg.order))
            if arg.height > height:
                height = arg.height
            if arg.variables and arg.variables is not variables:
                variables = variables | arg.variables if variables else arg.variables
        if op == "variable":
            variables = frozenset([self])
        elif op == "forall":
            height, variables = height + 1, variables.difference(args[1:])
        # A hash that is the same in every process, so that the solver always sees the same text.
        self.order: int = order
        self.height: int = height  # the nesting depth of quantifiers
        self.variables: frozenset[Term] = variables


@lru_cache(maxsize=4096)
def _hash_label(label: str) -> int:
    return crc32(label.encode())


def _hash_data(op: str, data: Any) -> int:
    if op == "apply":
        return _hash_label(data.name)
    if op == "variable":
        return _hash_label(data) if isinstance(data, str) else data.serial
    return hash(data) if data == data else 0  # numbers have the same hash in every process, except NaN


class _TermTable:
    """Weak references to all terms. Dead entries are removed in bulk, which is cheaper than callbacks."""

    MIN_CAPACITY = 2**18

    def __init__(self) -> None:
        self.references: dict[tuple[Any, ...], ref[Term]] = {}
        self.capacity = self.MIN_CAPACITY

    def remove_dead_entries(self) -> None:
        keys = list(self.references)
        while keys:  # latest first, since a key keeps the operands of its term alive
            if self.references[key := keys.pop()]() is None:
                del self.references[key]
        self.capacity = max(self.MIN_CAPACITY, 2 * len(self.references))


_NONE: frozenset[Term] = frozenset()
_TABLE = _TermTable()
memoize = lru_cache(maxsize=2**17)  # paths repeat much of each other's work
get_order: Callable[[Term], int] = attrgetter("order")
BUILDERS: dict[str, Callable[..., Term]] = {}


def create_term(op: str, sort: Sort, *args: Term, data: Any = None) -> Term:
    key, references = (op, sort, args, data), _TABLE.references
    if (reference := references.get(key)) is None or (term := reference()) is None:
        references[key] = ref(term := Term(op, sort, args, data))
        if len(references) > _TABLE.capacity:
            _TABLE.remove_dead_entries()
    return term


@lru_cache(maxsize=4096, typed=True)
def constant(value: bool | int | float | Fraction) -> Term:
    if isinstance(value, float):  # no supported operation tells the two zeros apart
        return create_term("constant", FLOAT, data=math.nan if value != value else value + 0.0)
    sort = BOOL if isinstance(value, bool) else INT if isinstance(value, int) else REAL
    return create_term("constant", sort, data=value)


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)


def variable(name: str, sort: Sort = INT) -> Term:
    return create_term("variable", sort, data=name)


def apply(symbol: Symbol, *args: Term) -> Term:
    return create_term("apply", symbol.sort, *args, data=symbol)


def iter_subterms(*roots: Term) -> Iterator[Term]:
    """Yield each distinct subterm of `roots` once, in postorder."""
    seen: set[Term] = set()
    parents, stack = list[Term](), [iter(roots)]
    while stack:
        for term in stack[-1]:
            if term not in seen:
                seen.add(term)
                if term.args:
                    parents.append(term)
                    stack.append(iter(term.args))
                    break
                yield term
        else:
            stack.pop()
            if parents:
                yield parents.pop()


def rebuild_term(term: Term, args: Iterable[Term]) -> Term:
    """Return the operation of `term` applied to `args`."""
    if term.op == "apply":
        return apply(term.data, *args)
    if term.op == "linear":
        return combine_linear(term.sort, zip(args, term.data[0], strict=True), term.data[1])
    return BUILDERS[term.op](*args)


@memoize
def not_(a: Term) -> Term:
    if a.is_constant:
        return FALSE if a.data else TRUE
    return a.args[0] if a.op == "not" else create_term("not", BOOL, a)


@memoize
def _create_connective(op: str, neutral: Term, parts: tuple[Term, ...]) -> Term:
    kept: dict[Term, None] = {}
    for part in parts:
        if part.op == op:
            kept.update(dict.fromkeys(part.args))
        elif not part.is_constant:
            kept[part] = None
        elif part is not neutral:
            return part
    if len(kept) < 2:
        return next(iter(kept), neutral)
    for part in kept:
        if part.op == "not" and part.args[0] in kept:
            return not_(neutral)
    return create_term(op, BOOL, *kept)


def and_(*parts: Term) -> Term:
    return _create_connective("and", TRUE, parts)


def or_(*parts: Term) -> Term:
    return _create_connective("or", FALSE, parts)


def implies(premise: Term, conclusion: Term) -> Term:
    return or_(not_(premise), conclusion)


def list_conjuncts(term: Term) -> tuple[Term, ...]:
    if term.op == "not" and term.args[0].op == "or":
        parts: Iterable[Term] = map(not_, term.args[0].args)
    elif term.op == "and":
        parts = term.args
    else:
        return () if term is TRUE else (term,)
    if (conjuncts := term.memo.get("conjuncts")) is None:
        conjuncts = term.memo["conjuncts"] = tuple(
            [piece for part in parts for piece in list_conjuncts(part)]
        )
    return conjuncts


def ite(test: Term, if_true: Term, if_false: Term) -> Term:
    if test.is_constant:
        return if_true if test.data else if_false
    if if_true is if_false:
        return if_true
    if test.op == "not":
        return ite(test.args[0], if_false, if_true)
    if if_true.sort is BOOL:
        if if_true.is_constant:
            return or_(test, if_false) if if_true.data else and_(not_(test), if_false)
        if if_false.is_constant:
            return implies(test, if_true) if if_false.data else and_(test, if_true)
    return create_term("ite", if_true.sort, test, if_true, if_false)


def split_linear(term: Term) -> tuple[Iterable[tuple[Term, Number]], Number]:
    """Return `term` as (term, coefficient) pairs and an offset."""
    if term.op == "linear":
        return zip(term.args, term.data[0], strict=True), term.data[1]
    return ((), term.data) if term.is_constant else (((term, 1),), 0)


def combine_linear(sort: Sort, weighted: Iterable[tuple[Term, Number]], offset: Number = 0) -> Term:
    """Return a weighted sum in normal form."""
    weights: dict[Term, Number] = {}
    for term, factor in weighted:
        if term.is_constant:
            offset += factor * term.data
        elif term.op == "linear":
            offset += factor * term.data[1]
            for atom, weight in zip(term.args, term.data[0], strict=True):
                weights[atom] = weights.get(atom, 0) + factor * weight
        else:
            weights[term] = weights.get(term, 0) + factor
    atoms = sorted(filter(weights.get, weights), key=get_order)
    if not atoms:
        return constant(offset if sort is INT else Fraction(offset))
    if len(atoms) == 1 and offset == 0 and weights[atoms[0]] == 1:
        return atoms[0]
    return create_term("linear", sort, *atoms, data=(tuple(map(weights.get, atoms)), offset))


@memoize
def add(a: Term, b: Term) -> Term:
    if a.op == "constant" == b.op:
        return constant(a.data + b.data)
    return combine_linear(a.sort, ((a, 1), (b, 1)))


@memoize
def sub(a: Term, b: Term) -> Term:
    if a.op == "constant" == b.op:
        return constant(a.data - b.data)
    return combine_linear(a.sort, ((a, 1), (b, -1)))


def neg(a: Term) -> Term:
    return combine_linear(a.sort, ((a, -1),))


def mul(a: Term, b: Term) -> Term:
    if a.is_constant or b.is_constant:
        return combine_linear(a.sort, ((b, a.data) if a.is_constant else (a, b.data),))
    return create_term("*", a.sort, *sorted((a, b), key=get_order))


def quotient(a: Term, b: Term) -> Term:
    """Exact division of reals."""
    return mul(a, constant(1 / b.data)) if b.is_constant and b.data else create_term("/", REAL, a, b)


def div(a: Term, b: Term) -> Term:
    """Floor division, for b > 0."""
    if b is ONE or (a.is_constant and b.is_constant and b.data > 0):
        return a if b is ONE else constant(a.data // b.data)
    return create_term("div", INT, a, b)


def mod(a: Term, b: Term) -> Term:
    """The remainder, for b > 0."""
    if a.is_constant and b.is_constant and b.data > 0:
        return constant(a.data % b.data)
    return create_term("mod", INT, a, b)


def _has_negative_leading_coefficient(term: Term) -> bool:
    return term.op == "linear" and term.data[0][0] < 0


@memoize
def le(a: Term, b: Term) -> Term:
    if a.op == "constant" == b.op:
        return TRUE if a.data <= b.data else FALSE
    excess = sub(a, b)
    if excess.is_constant:
        return TRUE if excess.data <= 0 else FALSE
    if excess.sort is INT and _has_negative_leading_coefficient(excess):
        return not_(create_term("<=0", BOOL, sub(ONE, excess)))
    return create_term("<=0", BOOL, excess)


def lt(a: Term, b: Term) -> Term:
    return not_(le(b, a))


@memoize
def eq(a: Term, b: Term) -> Term:
    """Return logical equality. For floats this is not `==`: NaN is equal to itself."""
    if a is b or a.op == "constant" == b.op:
        return TRUE if a is b else FALSE
    if a.sort is BOOL and (a.is_constant or b.is_constant):
        return ite(a, b, not_(b))
    if a.sort is BOOL or a.sort is FLOAT:
        return create_term("=", BOOL, *sorted((a, b), key=get_order))
    excess = sub(a, b)
    if excess.is_constant:
        return TRUE if excess.data == 0 else FALSE
    return create_term("=0", BOOL, neg(excess) if _has_negative_leading_coefficient(excess) else excess)


@memoize
def within(start: Term, index: Term, stop: Term) -> Term:
    return and_(le(start, index), lt(index, stop))


@memoize
def between(minimum: int, value: Term, maximum: int) -> Term:
    return and_(le(constant(minimum), value), le(value, constant(maximum)))


def zero_like(a: Term) -> Term:
    return combine_linear(a.sort, ())


def magnitude(a: Term) -> Term:
    return ite(le(zero_like(a), a), a, neg(a))


def to_real(a: Term) -> Term:
    return constant(Fraction(a.data)) if a.is_constant else create_term("to_real", REAL, a)


def floor(a: Term) -> Term:
    return constant(math.floor(a.data)) if a.is_constant else create_term("to_int", INT, a)


BUILDERS.update({"not": not_, "and": and_, "or": or_, "ite": ite, "=": eq, "*": mul, "/": quotient})
BUILDERS.update({"div": div, "mod": mod, "to_real": to_real, "to_int": floor})
BUILDERS.update({"<=0": lambda a: le(a, zero_like(a)), "=0": lambda a: eq(a, zero_like(a))})
