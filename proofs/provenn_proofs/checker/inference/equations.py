"""Polynomial equations that hold on sampled points, by the Buchberger-Möller algorithm modulo a prime."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from provenn_proofs.checker.inference import syntax

type Monomial = tuple[str, ...]

PRIME = 33_554_393  # below 2**25, so that a dot product of 2**13 residues fits in 64 bits
MAX_COEFFICIENT = math.isqrt(PRIME // 2)
MAX_MONOMIALS, MAX_POLYNOMIAL_TERMS, MAX_POLYNOMIAL_NORM = 160, 9, 80
MIN_EXCESS_VALUES = 3  # any d values satisfy an equation of degree d, so a quantity needs more


def _reconstruct_fraction(residue: int) -> Fraction:
    """Return the fraction with the smallest terms that is congruent to `residue`."""
    previous, current = (PRIME, 0), (residue, 1)
    while current[0] > MAX_COEFFICIENT:
        quotient = previous[0] // current[0]
        previous, current = (
            current,
            (previous[0] - quotient * current[0], previous[1] - quotient * current[1]),
        )
    return Fraction(*current)


def _iter_monomials(
    columns: Mapping[str, Sequence[int]], max_degree: int, leading: list[Monomial]
) -> Iterator[Monomial]:
    """Yield monomials by degree, except multiples of `leading`, which grows meanwhile."""
    yield ()
    yield from ((name,) for name in columns)
    max_exponents = {name: len(set(column)) - MIN_EXCESS_VALUES for name, column in columns.items()}
    names = [name for name in columns if (name,) not in leading and max_exponents[name] > 0]
    for degree in range(2, max_degree + 1):
        for monomial in combinations_with_replacement(names, degree):
            if all(monomial.count(name) <= max_exponents[name] for name in monomial) and not any(
                len(factor) > 1 and Counter(factor) <= Counter(monomial) for factor in leading
            ):
                yield monomial


def find_equations(columns: Mapping[str, Sequence[int]], max_degree: int = 1) -> Iterator[str]:
    """Yield each equation among `columns`. It expresses a later column by earlier ones."""
    point_count = len(next(iter(columns.values()), ()))
    residues = {
        name: np.array([value % PRIME for value in column], np.int64) for name, column in columns.items()
    }
    distinct_count = len(set(zip(*columns.values(), strict=True)))
    # Each row is a polynomial's values on the points, and then its coefficients. Rows stay fully reduced.
    rows = np.zeros((0, point_count + MAX_MONOMIALS), np.int64)
    basis, pivots, leading = list[Monomial](), list[int](), list[Monomial]()
    for monomial in _iter_monomials(columns, max_degree, leading):
        if len(basis) == MAX_MONOMIALS or (len(monomial) > 1 and len(basis) + 4 > distinct_count):
            return
        row = np.zeros(rows.shape[1], np.int64)
        row[:point_count] = row[point_count + len(basis)] = 1
        for name in monomial:
            row[:point_count] = row[:point_count] * residues[name] % PRIME
        row = (row - row[pivots] @ rows) % PRIME
        if (nonzero := np.flatnonzero(row[:point_count])).size:
            row = row * pow(int(row[nonzero[0]]), -1, PRIME) % PRIME
            rows = np.vstack([(rows - np.outer(rows[:, nonzero[0]], row)) % PRIME, row])
            basis.append(monomial)
            pivots.append(int(nonzero[0]))
            continue
        leading.append(monomial)
        weights = {
            term: _reconstruct_fraction(int(weight))
            for term, weight in zip([*basis, monomial], row[point_count:], strict=False)
            if weight and term
        }
        scale = math.lcm(*(weight.denominator for weight in weights.values()))
        # A long polynomial with large coefficients is an accident of the sample, and slow to refute.
        is_small = len(weights) <= 3 or scale * sum(map(abs, weights.values())) <= MAX_POLYNOMIAL_NORM
        if scale <= MAX_COEFFICIENT and (
            len(monomial) == 1 or (is_small and len(weights) <= MAX_POLYNOMIAL_TERMS)
        ):
            coefficients = {
                " * ".join(term): int(weight * scale) for term, weight in reversed(weights.items())
            }
            constant = int(
                scale
                * sum(
                    weight * math.prod(columns[name][0] for name in term) for term, weight in weights.items()
                )
            )
            yield syntax.format_relation(coefficients, "==", constant)
