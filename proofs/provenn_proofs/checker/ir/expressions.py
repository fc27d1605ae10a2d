"""IR expressions: the terms of `logic` over IR variables, with four more operators.

Expressions are total and do not read the heap. A variable of arity n > 0 is a map from n integers to its
sort, and occurs only under `select` or as a whole operand of a statement.
"""

from typing import NamedTuple

from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, INT, ONE, ZERO, Sort, Symbol, Term

MAX_LENGTH = 2**56  # of an input; no machine addresses more
MAX_FOLDED_EXPONENT = 4096
MAX_EXPANDED_EXPONENT = 16


class Type(NamedTuple):
    """The type of a variable or a heap field."""

    sort: Sort
    arity: int = 0
    bits: int = 0  # of a fixed-width signed integer; 0 if unbounded
    is_length: bool = False  # an integer >= 0
    is_reference: bool = False  # an integer that identifies a heap object: <= 0 if it existed on entry


class Variable(NamedTuple):
    """The `data` of a variable term."""

    name: str
    serial: int  # unique in a procedure, and increasing in order of declaration
    type: Type


class Field(NamedTuple):
    """A heap field: for each reference, a value of `type`."""

    name: str
    type: Type
    is_array: bool = False


REFERENCE = Type(INT, is_reference=True)
LENGTH = Type(INT, is_length=True)
LIST_LENGTH = Field("length", LENGTH)


def get_integer_limits(bits: int) -> tuple[int, int]:
    return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


def create_variable(name: str, serial: int, variable_type: Type) -> Term:
    return t.create_term("variable", variable_type.sort, data=Variable(name, serial, variable_type))


def select(mapping: Term, *indices: Term) -> Term:
    """Return the value of the map variable `mapping` at `indices`."""
    return t.create_term("select", mapping.sort, mapping, *indices) if indices else mapping


def choose(test: Term, if_true: Term, if_false: Term) -> Term:
    """Return `ite`, marked so that the generator asks the solver whether `test` always holds.

    A conditional inside an index would otherwise prevent quantifier instantiation.
    """
    if test.is_constant or if_true is if_false:
        return t.ite(test, if_true, if_false)
    return t.create_term("choose", if_true.sort, test, if_true, if_false)


def is_identical(left: Term, right: Term) -> Term:
    """Return a condition that is true only if two floats are known to be one Python object."""
    return t.create_term("identical", BOOL, left, right) if left.variables and right.variables else t.FALSE


def _unfold_power(application: Term) -> Term:
    base, exponent = application.args
    step = t.mul(base, t.apply(application.data, base, t.sub(exponent, ONE)))
    is_positive = t.implies(t.lt(ZERO, base), t.le(ONE, application))
    return t.and_(t.eq(application, t.ite(t.le(exponent, ZERO), ONE, step)), is_positive)


POWER = Symbol("power", INT, unfold=_unfold_power)


def power(base: Term, exponent: Term) -> Term:
    """Return `base ** max(exponent, 0)` for integers."""
    if exponent.is_constant and base.is_constant and exponent.data <= MAX_FOLDED_EXPONENT:
        return t.constant(base.data ** max(exponent.data, 0))
    if exponent.is_constant and exponent.data <= MAX_EXPANDED_EXPONENT:
        product = ONE
        for _ in range(exponent.data):
            product = t.mul(product, base)
        return product
    return (
        t.create_term("power", INT, base, exponent)
        if base.variables or exponent.variables
        else t.apply(POWER, base, exponent)
    )


t.BUILDERS.update({"select": select, "choose": choose, "identical": is_identical, "power": power})
