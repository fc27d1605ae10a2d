"""Determinants and ranks, by FLINT. A diagonal matrix, such as the witness's, does not require FLINT."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import prod
from typing import TYPE_CHECKING, cast

import numpy as np

from provenn._core.arrays import AnyArray
from provenn._core.parallel.jobs import run_in_subprocess
from provenn.capacity.arithmetic import EXACT, ExactNumber, Ring
from provenn.errors import import_extra

if TYPE_CHECKING:
    from flint import fmpq, fmpq_mat, nmod_mat

_MAX_IN_PROCESS_ENTRIES = 1500**2  # Ctrl-C cannot interrupt FLINT, so a larger matrix goes to a subprocess


def compute_determinant(matrix: AnyArray, ring: Ring = EXACT) -> ExactNumber:
    """Compute the determinant of the square `matrix` in `ring`."""
    if _is_diagonal(matrix):
        determinant: ExactNumber = prod(matrix.diagonal().tolist())
        return determinant if ring.modulus is None else determinant % ring.modulus
    return _run_flint(_compute_flint_determinant, matrix, ring)


def find_pivot_columns(matrix: AnyArray, ring: Ring = EXACT) -> list[int]:
    """Find the columns of `matrix` that are linearly independent of earlier ones. Their count is the rank."""
    if _is_diagonal(matrix):
        return [index for index, entry in enumerate(matrix.diagonal()) if entry]
    return _run_flint(_find_flint_pivot_columns, matrix, ring)


def _is_diagonal(matrix: AnyArray) -> bool:
    return bool(np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()))


def _run_flint[T](function: Callable[[AnyArray, Ring], T], matrix: AnyArray, ring: Ring) -> T:
    call = partial(function, matrix, ring)
    return call() if matrix.size <= _MAX_IN_PROCESS_ENTRIES else run_in_subprocess(call)


def _compute_flint_determinant(matrix: AnyArray, ring: Ring) -> ExactNumber:
    determinant = _convert_to_flint(matrix, ring).det()
    if ring.modulus is not None:
        return int(determinant)
    rational = cast("fmpq", determinant)
    return Fraction(int(rational.p), int(rational.q))


def _find_flint_pivot_columns(matrix: AnyArray, ring: Ring) -> list[int]:
    echelon_form, rank = _convert_to_flint(matrix, ring).rref()
    pivots: list[int] = []
    for column in range(matrix.shape[1]):
        if len(pivots) < rank and echelon_form[len(pivots), column] != 0:
            pivots.append(column)
    return pivots


def _convert_to_flint(matrix: AnyArray, ring: Ring) -> fmpq_mat | nmod_mat:
    import_extra("flint", "exact")
    from flint import fmpq, fmpq_mat, nmod_mat

    row_count, column_count = matrix.shape
    if ring.modulus is None:
        return fmpq_mat(row_count, column_count, [fmpq(x.numerator, x.denominator) for x in matrix.flat])
    return nmod_mat(row_count, column_count, matrix.ravel().tolist(), ring.modulus)
