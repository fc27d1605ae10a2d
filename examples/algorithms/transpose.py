"""The transpose of a matrix."""

import numpy as np
from icontract import ensure
from numpy.typing import NDArray

from provenn_spec import invariant


@ensure(lambda matrix, result: result.shape == (matrix.shape[1], matrix.shape[0]))
@ensure(
    lambda matrix, result: all(
        result[j, i] == matrix[i, j] for i in range(matrix.shape[0]) for j in range(matrix.shape[1])
    )
)
def transpose(matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    row_count, column_count = matrix.shape
    transposed = np.zeros((column_count, row_count), dtype=np.int64)
    for row in range(row_count):
        invariant(
            lambda: all(transposed[j, i] == matrix[i, j] for i in range(row) for j in range(column_count))
        )
        for column in range(column_count):
            invariant(
                lambda: all(transposed[j, i] == matrix[i, j] for i in range(row) for j in range(column_count))
            )
            invariant(lambda: all(transposed[j, row] == matrix[row, j] for j in range(column)))
            transposed[column, row] = matrix[row, column]
    return transposed
