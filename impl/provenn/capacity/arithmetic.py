"""Exact numbers in NumPy arrays, and arithmetic over the rationals or modulo a prime."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Complex, Integral, Rational

import numpy as np
from numpy.typing import ArrayLike

from provenn import limits
from provenn._core.arrays import AnyArray, ObjectArray
from provenn.capacity.sizes import validate_size
from provenn.errors import InputError

type ExactNumber = int | Fraction
type ExactArrayLike = ArrayLike | Sequence[object]  # `ArrayLike` excludes sequences of Fractions

PRIMES = (2_147_483_629, 2_147_483_587, 2_147_483_579, 2_147_483_563)  # a product of two fits in int64
_LIMB_BITS = 16
_MAX_TERMS = 64  # this many products of a residue and a limb sum exactly in float64: 31 + 16 + 6 = 53 bits


def convert_to_exact(values: ExactArrayLike) -> ObjectArray:
    """Convert `values` to ints and Fractions. A float keeps its exact value; symbolic terms are unchanged."""
    entries = np.asarray(values, dtype=object)
    result = np.empty(entries.size, dtype=object)
    result[:] = [entry if type(entry) is int else _convert_entry(entry) for entry in entries.flat]
    return result.reshape(entries.shape)


def validate_weights(weights: ExactArrayLike) -> tuple[ExactNumber, ...]:
    """Return `weights` as flat exact numbers. Reject symbolic terms, and numbers above the bit limit."""
    entries = tuple(convert_to_exact(weights).flat)
    for entry in entries:
        if not isinstance(entry, int | Fraction):
            raise InputError(f"The weight {entry!r:.40} is not a number.")
    max_magnitude = max((abs(entry.numerator) | entry.denominator for entry in entries), default=0)
    validate_size(max_magnitude.bit_length(), limits.MAX_WEIGHT_BITS, "A weight has {} bits")
    return entries


def _convert_entry(entry: object) -> object:
    if type(entry) is Fraction:
        return entry.numerator if entry.denominator == 1 else entry
    try:
        if isinstance(entry, str):
            is_integer = entry.strip().lstrip("+-").isdigit()
            return _convert_entry(Fraction(entry) if is_integer or "/" in entry else float(entry))
        if isinstance(entry, float | np.floating | Decimal):
            return _convert_entry(Fraction(*entry.as_integer_ratio()))
    except ValueError, ArithmeticError:
        raise InputError(f"The entry {entry!r:.40} is not a finite number.") from None
    if isinstance(entry, Integral | np.bool_):
        return int(entry)
    if isinstance(entry, Rational):
        return Fraction(int(entry.numerator), int(entry.denominator))
    if isinstance(entry, Complex | np.ndarray) or not hasattr(entry, "__neg__"):
        raise InputError(
            f"The entry {entry!r:.40} is not a real number. Pass numbers, in rows of equal length."
        )
    return entry


@dataclass(frozen=True)
class Ring:
    """Array arithmetic: exact on object arrays, or on int64 residues if `modulus` is one of `PRIMES`."""

    modulus: int | None = None

    def embed_array(self, values: AnyArray) -> AnyArray:
        """Map the rationals `values` into this ring."""
        if self.modulus is None or values.dtype != object:
            return values
        p = self.modulus
        denominators = {value.denominator for value in values.flat}
        inverses = {denominator: pow(denominator, -1, p) for denominator in denominators}
        residues = [value.numerator * inverses[value.denominator] % p for value in values.flat]
        return np.array(residues, dtype=np.int64).reshape(values.shape)

    def multiply_entries(self, a: AnyArray, b: AnyArray) -> AnyArray:
        product: AnyArray = a * b if self.modulus is None else a * b % self.modulus
        return product

    def multiply_matrices(self, a: AnyArray, b: AnyArray) -> AnyArray:
        """Compute `a @ b`. Modulo a prime, split `b` into limbs so that float64 BLAS is exact."""
        if self.modulus is None:
            return np.asarray(a @ b)
        product = np.zeros((len(a), b.shape[1]), dtype=np.int64)
        limbs = [limb.astype(np.float64) for limb in np.divmod(b, 1 << _LIMB_BITS)]
        float_a = a.astype(np.float64)
        block_size = max(1, 2**18 // max(1, b.shape[1]))  # the number of rows that fit in the CPU cache
        for row in range(0, len(a), block_size):
            rows = slice(row, row + block_size)
            block = product[rows]
            for start in range(0, len(b), _MAX_TERMS):
                terms = slice(start, start + _MAX_TERMS)
                high, low = ((float_a[rows, terms] @ limb[terms]).astype(np.int64) for limb in limbs)
                block += (high % self.modulus << _LIMB_BITS) + low
                block %= self.modulus
        return product


EXACT = Ring()


def estimate_bit_length(values: ObjectArray) -> int:
    """Estimate the bit length of the rationals `values` over a common denominator."""
    denominators = {value.denominator for value in values.flat}
    odd_factors = {denominator // (denominator & -denominator) for denominator in denominators}
    max_numerator: int = max(abs(value.numerator) for value in values.flat)
    return max_numerator.bit_length() + int(math.log2(max(denominators)) + sum(map(math.log2, odd_factors)))
