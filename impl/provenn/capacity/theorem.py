"""The objects of the Isabelle proof: the witness, the rows that it selects, and the polynomial."""

# crosshair: off
# CrossHair cannot construct NumPy arrays. Debug mode checks these contracts, and the theorem registry
# verifies them for small shapes.

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from provenn import debug, limits
from provenn._core.arrays import ObjectArray
from provenn.capacity.arithmetic import ExactArrayLike, ExactNumber, validate_weights
from provenn.capacity.kronecker import (
    compute_submatrix,
    enumerate_indices,
    is_exactly_tractable,
    select_output,
)
from provenn.capacity.linear_algebra import compute_determinant
from provenn.capacity.models import Architecture, deep_model, validate_weight_count
from provenn.capacity.sizes import MAX_DEBUG_ENTRIES, validate_size
from provenn.errors import InputError
from provenn.kernels.contracts import ensure
from provenn_spec.circuits import is_identity


def _has_identity_submatrix(widths: Sequence[int], shared: bool, result: list[int]) -> bool:
    if not debug.level or Architecture(widths).bound ** 2 > MAX_DEBUG_ENTRIES:
        return True
    return is_identity(submatrix(widths, result, shared).tolist())


@ensure(_has_identity_submatrix, "witness_submatrix")
def witness(widths: Sequence[int], shared: bool = False) -> list[int]:
    """Construct the weights for `widths` at which `polynomial` is 1 (Isabelle: witness_weights).

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.

    Returns
    -------
    list of int
        A weight vector of zeros and ones.

    Raises
    ------
    InputError
        If `widths` is malformed, or the model exceeds a limit.

    Examples
    --------
    >>> from provenn.capacity import witness
    >>> witness([1, 2, 2])
    [1, 1, 1, 0, 0, 1, 1, 0, 0, 1]
    """
    architecture = Architecture(widths, shared)
    validate_weight_count(architecture)
    weights: list[int] = []
    for height, (column_count, row_count) in enumerate(pairwise(reversed(architecture.widths))):
        if height == 0:
            matrix = np.eye(row_count, column_count, dtype=int)
        elif height == 1:
            matrix = np.ones((row_count, column_count), dtype=int)
        else:
            matrix = np.tile(np.eye(1, column_count, dtype=int), (row_count, 1))
        weights = matrix.ravel().tolist() + weights * (1 if shared else 2)
    return weights


@ensure(lambda widths, result: len(set(result)) == Architecture(widths).bound, "card_rows_with_1")
def list_witness_rows(widths: Sequence[int]) -> list[int]:
    """List the row indices whose digits are all below r (Isabelle: rows_with_1, within the matrix)."""
    architecture = Architecture(widths)
    validate_size(architecture.bound, limits.MAX_MATRIX_ROWS, "The submatrix has {} rows")
    return enumerate_indices([range(architecture.r)] * architecture.n_half, architecture.widths[-1])


def submatrix(
    widths: Sequence[int], weights: ExactArrayLike, shared: bool = False, output: int = 0
) -> ObjectArray:
    """Compute the square submatrix of the deep model's matricization on Isabelle's rows_with_1.

    These are the rows, and the columns, whose digits are all below r.

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    weights : array_like
        The weight vector, in the order of `insert_weights`.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.
    output : int, default 0
        The index of the model's output.

    Returns
    -------
    ndarray of shape (r^N_half, r^N_half)
        The entries, as `int` and `Fraction` objects.

    Raises
    ------
    InputError
        If an argument is malformed, or r^N_half exceeds `limits.MAX_MATRIX_ROWS`.

    Examples
    --------
    >>> from provenn.capacity import submatrix, witness
    >>> submatrix([1, 2, 3], witness([1, 2, 3])).tolist()
    [[1, 0], [0, 1]]
    """
    rows = list_witness_rows(widths)
    return compute_submatrix(select_output(deep_model(widths, weights, shared), output), rows, rows)


def polynomial(
    widths: Sequence[int], weights: ExactArrayLike, shared: bool = False, output: int = 0
) -> ExactNumber:
    """Compute the exact determinant of `submatrix` at `weights` (Isabelle: polynomial_f).

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    weights : array_like
        The weight vector, in the order of `insert_weights`.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.
    output : int, default 0
        The index of the model's output.

    Returns
    -------
    int or Fraction
        If it is nonzero, an equivalent shallow model has width at least r^N_half.

    Raises
    ------
    InputError
        If an argument is malformed, or the determinant is too large to compute exactly.

    Examples
    --------
    >>> from provenn.capacity import polynomial, witness
    >>> polynomial([1, 2, 2, 2], witness([1, 2, 2, 2]))
    1
    """
    exact_weights = validate_weights(weights)
    if not is_exactly_tractable(select_output(deep_model(widths, exact_weights, shared), output)):
        raise InputError(
            f"The determinant for widths={list(widths)} is too large to compute exactly. "
            "Use certify_capacity."
        )
    return compute_determinant(submatrix(widths, exact_weights, shared, output))
