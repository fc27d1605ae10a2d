"""Validation of a sparse matrix's index arrays, which SciPy's and provenn's compiled code do not check."""

import numpy as np

from provenn._core.arrays import AnyArray
from provenn.errors import InputError
from provenn.neighbors.estimators.search import SparseMatrix


def convert_to_valid_csr(matrix: SparseMatrix, name: str) -> SparseMatrix:
    """Return `matrix` in CSR format with every index in range. The result may share its arrays."""
    try:
        if matrix.ndim != 2:
            raise ValueError(f"expected 2 dimensions, but the shape is {matrix.shape}")
        return _rebuild_matrix(matrix).tocsr()
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} is not a valid sparse matrix: {error}") from error


def _rebuild_matrix(matrix: SparseMatrix) -> SparseMatrix:
    """Rerun the constructor's checks, which also discards cached flags such as `has_canonical_format`."""
    match matrix.format:
        case "coo":
            _validate_integer_dtype(*matrix.coords)
            return type(matrix)((matrix.data, matrix.coords), shape=matrix.shape)
        case "dia":
            _validate_integer_dtype(matrix.offsets)
            return type(matrix)((matrix.data, matrix.offsets), shape=matrix.shape)
        case "dok":
            return matrix.tocoo()
        case "lil":
            row_lengths = list(map(len, matrix.rows))
            if len(row_lengths) != matrix.shape[0] or row_lengths != list(map(len, matrix.data)):
                raise ValueError(
                    f"rows and data must each have {matrix.shape[0]} lists, of pairwise equal length"
                )
            return _rebuild_matrix(matrix.tocsr())
    _validate_integer_dtype(matrix.indices, matrix.indptr)
    rebuilt_matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
    # `check_format` skips this if indptr ends in 0, and its subtraction can overflow.
    if (rebuilt_matrix.indptr[1:] < rebuilt_matrix.indptr[:-1]).any():
        raise ValueError("indptr must be a non-decreasing sequence")
    if matrix.format == "bsr" and np.mod(rebuilt_matrix.shape, rebuilt_matrix.blocksize).any():
        raise ValueError(
            f"shape {rebuilt_matrix.shape} is not a multiple of blocksize {rebuilt_matrix.blocksize}"
        )
    rebuilt_matrix.check_format(full_check=True)
    return rebuilt_matrix


def _validate_integer_dtype(*index_arrays: AnyArray) -> None:
    for array in index_arrays:
        if array.dtype.kind not in "iu":
            raise ValueError(f"index arrays must have an integer dtype, not {array.dtype}")
