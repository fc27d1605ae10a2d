"""The checkable form of "almost everywhere": weights drawn independently and uniformly from a finite set."""

import random
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from provenn.capacity.models import Architecture, validate_weight_count
from provenn.errors import InputError

_DEFAULT_SET = "int64"
# The exponent bits, the fraction bits, and the `struct` code of the format or of a wider one.
_FLOAT_FORMATS = {
    "float16": (5, 10, "e"),
    "bfloat16": (8, 7, "f"),
    "float32": (8, 23, "f"),
    "float64": (11, 52, "d"),
}
_INTEGER_RANGES = {f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)}


@dataclass(frozen=True)
class FiniteSet:
    size: int
    get_element: Callable[[int], float]  # injective on the indices from 0 to size - 1


def parse_finite_set(name: str) -> FiniteSet:
    """Return the finite values of the number format `name`, or the integer range LOW..HIGH."""
    key = name.strip().lower()
    if key in _FLOAT_FORMATS:
        return _create_float_set(*_FLOAT_FORMATS[key])
    range_match = re.fullmatch(r"([-+]?\d{1,1000}) *\.\. *([-+]?\d{1,1000})", key)
    low, high = map(int, range_match.groups()) if range_match else _INTEGER_RANGES.get(key, (1, 0))
    if low > high:
        format_names = ", ".join([*_INTEGER_RANGES, *_FLOAT_FORMATS])
        raise InputError(
            f"drawn_from={name!r} is not a set of weights. Use LOW..HIGH, or one of {format_names}."
        )
    return FiniteSet(high - low + 1, lambda index: low + index)


def _create_float_set(exponent_bits: int, fraction_bits: int, struct_code: str) -> FiniteSet:
    magnitude_count = (2**exponent_bits - 1) << fraction_bits  # the last exponent encodes infinity and NaN
    byte_count = struct.calcsize(struct_code)
    padding_bits = 8 * byte_count - 1 - exponent_bits - fraction_bits

    def get_element(index: int) -> float:
        signed_index = index - (magnitude_count - 1)
        encoding = (abs(signed_index) << padding_bits).to_bytes(byte_count)
        magnitude: float = struct.unpack(">" + struct_code, encoding)[0]
        return -magnitude if signed_index < 0 else magnitude

    return FiniteSet(2 * magnitude_count - 1, get_element)  # 0 and -0 are one element


def failure_probability(widths: Sequence[int], drawn_from: str = _DEFAULT_SET) -> Fraction:
    """Bound the probability that weights drawn from `drawn_from` have a rank below r^N_half.

    The witness shows that `polynomial` is not identically zero, so by the Schwartz-Zippel lemma it vanishes
    with probability at most its degree divided by the size of the set. This holds for shared and separate
    weights.

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    drawn_from : str, default "int64"
        The finite set: "int8" to "int64", "float16" to "float64", "bfloat16", or the integers "LOW..HIGH".

    Returns
    -------
    Fraction
        The upper bound, which is at most 1.

    Raises
    ------
    InputError
        If `widths` or `drawn_from` is malformed.

    Examples
    --------
    >>> from provenn.capacity import failure_probability
    >>> failure_probability([1, 2, 2, 2], "1..100")
    Fraction(7, 25)
    """
    return min(Fraction(1), Fraction(Architecture(widths).degree, parse_finite_set(drawn_from).size))


def draw_weights(
    widths: Sequence[int], drawn_from: str = _DEFAULT_SET, seed: int = 0, shared: bool = False
) -> list[float]:
    """Draw the weights of a deep model independently and uniformly from the finite set `drawn_from`.

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    drawn_from : str, default "int64"
        The finite set: "int8" to "int64", "float16" to "float64", "bfloat16", or the integers "LOW..HIGH".
    seed : int, default 0
        The seed of the random number generator.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.

    Returns
    -------
    list of int or float
        The weight vector.

    Raises
    ------
    InputError
        If `widths` or `drawn_from` is malformed, or the model exceeds a limit.

    Examples
    --------
    >>> from provenn.capacity import draw_weights
    >>> draw_weights([1, 2, 2], "1..9", shared=True)
    [7, 7, 1, 5, 9, 8]
    """
    architecture, finite_set = Architecture(widths, shared), parse_finite_set(drawn_from)
    validate_weight_count(architecture)
    rng = random.Random(seed)
    return [finite_set.get_element(rng.randrange(finite_set.size)) for _ in range(architecture.weight_count)]
