"""The definitions of tensor contraction, matricization, determinant and rank.

A matrix is a sequence of rows. Entries are annotated as rationals but, except in `compute_rank`, may come
from any commutative ring, such as Z3 terms.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import prod
from typing import Protocol

type Scalar = int | Fraction
type Matrix = Sequence[Sequence[Scalar]]


class Tensor(Protocol):
    """An array that is indexed by a tuple with one index per mode."""

    def __getitem__(self, index: tuple[int, ...], /) -> Scalar: ...


def iterate_indices(shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    return product(*map(range, shape))


def create_unit_vectors(index: Sequence[int], shape: Sequence[int]) -> list[list[int]]:
    """Create the inputs on which a circuit returns its tensor's entry at `index` (Isabelle: base_input)."""
    return [[int(i == j) for j in range(size)] for i, size in zip(index, shape, strict=True)]


def contract_tensor(tensor: Tensor, inputs: Matrix) -> Scalar:
    """Sum, over all indices, the entry of `tensor` times the corresponding entries of `inputs`."""
    return sum(
        tensor[index] * prod(vector[i] for vector, i in zip(inputs, index, strict=True))
        for index in iterate_indices([len(vector) for vector in inputs])
    )


def encode_digits(number: int, bases: Sequence[int]) -> list[int]:
    """Encode `number` in the mixed radix `bases`, least significant digit first (Isabelle: digit_encode)."""
    return [number // prod(bases[:i]) % base for i, base in enumerate(bases)]


def compute_tensor_index(
    row: int, column: int, shape: Sequence[int], row_modes: Sequence[int]
) -> tuple[int, ...]:
    """Compute the index into a tensor of `shape` that its matricization maps to (`row`, `column`)."""
    index: dict[int, int] = {}
    column_modes = [mode for mode in range(len(shape)) if mode not in row_modes]
    for matrix_index, modes in ((row, sorted(row_modes)), (column, column_modes)):
        index.update(zip(modes, encode_digits(matrix_index, [shape[mode] for mode in modes]), strict=True))
    return tuple(index[mode] for mode in range(len(shape)))


def compute_witness_output(inputs: Matrix, r: int) -> Scalar:
    """Compute the product of the dot products of consecutive pairs of `inputs`, truncated to length `r`."""
    return prod(sum(x[i] * y[i] for i in range(r)) for x, y in zip(inputs[::2], inputs[1::2], strict=True))


def is_identity(matrix: Matrix) -> bool:
    size = len(matrix)
    return [list(row) for row in matrix] == create_unit_vectors(range(size), [size] * size)


def compute_determinant(matrix: Matrix) -> Scalar:
    """Compute the determinant of `matrix` by Laplace expansion along the first row."""
    if len(matrix) == 0:
        return 1
    return sum(
        (-1) ** column
        * entry
        * compute_determinant([[*row[:column], *row[column + 1 :]] for row in matrix[1:]])
        for column, entry in enumerate(matrix[0])
    )


def compute_rank(matrix: Matrix) -> int:
    """Count the rows of `matrix` that are linearly independent of earlier ones, over the rationals."""
    basis: dict[int, list[Fraction]] = {}
    for entries in matrix:
        row = list(map(Fraction, entries))
        for pivot_column, basis_row in basis.items():
            if factor := row[pivot_column] / basis_row[pivot_column]:
                row = [a - factor * b for a, b in zip(row, basis_row, strict=True)]
        if any(row):
            basis[next(column for column, entry in enumerate(row) if entry)] = row
    return len(basis)
