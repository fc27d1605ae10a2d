"""Planted bug: the result has the shape of the input."""

import numpy as np
from icontract import ensure
from numpy.typing import NDArray


@ensure(lambda matrix, result: result.shape == (matrix.shape[1], matrix.shape[0]))
@ensure(
    lambda matrix, result: all(
        result[j, i] == matrix[i, j] for i in range(matrix.shape[0]) for j in range(matrix.shape[1])
    )
)
def transpose(matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    row_count, column_count = matrix.shape
    transposed = np.zeros((row_count, column_count), dtype=np.int64)
    for row in range(row_count):
        for column in range(column_count):
            transposed[column, row] = matrix[row, column]
    return transposed
