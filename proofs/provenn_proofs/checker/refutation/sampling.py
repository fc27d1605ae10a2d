"""Concrete inputs from the type hints, including the subtypes that a proof does not cover.

A type checker accepts an int for `float` and a bool for `int`. Proofs are about the exact types, so these
are tested instead.
"""

import math
import random
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, REAL

SAMPLE_COUNT = 60
MAX_LENGTH = 4
_EXACT_VALUES: dict[object, list[object]] = {
    BOOL: [False, True],
    INT: [0, 0, 1, 1, 2, 3, 5, -1, -2],
    REAL: [Fraction(0), Fraction(1), Fraction(1, 2), Fraction(-3, 2)],
    FLOAT: [0.0, 1.0, 2.0, 0.5, -1.0, 0.1, 3.0, math.inf, math.nan],
}
_SUBTYPE_VALUES: dict[object, list[object]] = {INT: [False, True], FLOAT: [0, 1, 2, -1, 3, 2**53 + 1]}
_DTYPES = {FLOAT: np.float64, INT: np.int64, BOOL: np.bool_}


def has_subtypes(parameter_types: Mapping[str, ty.Type]) -> bool:
    parts = (part for item_type in parameter_types.values() for part in ty.walk_type(item_type))
    return any(part in (ty.INT_TYPE, ty.FLOAT_TYPE) for part in parts)


def generate_arguments(
    parameter_types: Mapping[str, ty.Type], seed: int, *, uses_subtypes: bool
) -> Iterator[dict[str, object]]:
    """Yield calls with small inputs, the shortest first."""
    generator = random.Random(seed)

    def generate(value_type: ty.Type, length: int) -> object:
        match value_type:
            case ty.ScalarType(sort):
                is_subtype = uses_subtypes and sort in _SUBTYPE_VALUES and generator.random() < 0.7
                return generator.choice(_SUBTYPE_VALUES[sort] if is_subtype else _EXACT_VALUES[sort])
            case ty.UnionType(options):
                return generate(generator.choice(options), length)
            case ty.TupleType(items, record):
                return (record or (lambda *parts: parts))(*(generate(item, length) for item in items))
            case ty.ListType(element, kind) | ty.SequenceType(element, kind):
                elements = [
                    generate(element, length)
                    for _ in range(length if generator.random() < 0.7 else generator.randint(0, length))
                ]
                is_tuple = kind is Kind.TUPLE or (kind is Kind.LIST_OR_TUPLE and generator.random() < 0.5)
                return tuple(elements) if is_tuple else elements
            case ty.ArrayType(element, kind):
                numbers = generator.choices(_EXACT_VALUES[element.sort], k=length**value_type.rank)
                array: NDArray[Any] = np.array(numbers, _DTYPES[element.sort]).reshape(
                    (length,) * value_type.rank
                )
                return array if kind is Kind.ARRAY else array.tolist()
        return None

    for index in range(SAMPLE_COUNT):
        length = index * (MAX_LENGTH + 1) // SAMPLE_COUNT
        yield {name: generate(item_type, length) for name, item_type in parameter_types.items()}


def convert_to_subtypes(value: object, value_type: ty.Type) -> object:
    """Return `value` with each integral float as an int, and each int that is 0 or 1 as a bool."""
    if isinstance(value_type, ty.ListType | ty.SequenceType) and isinstance(value, list | tuple):
        return type(value)(convert_to_subtypes(item, value_type.element) for item in value)
    if type(value) is float and value.is_integer():
        return int(value)
    return bool(value) if type(value) is int and value in (0, 1) else value
