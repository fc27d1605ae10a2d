"""Planted bug: the first column is never searched."""

import numpy as np
from icontract import ensure, require
from numpy.typing import NDArray


def is_sorted_matrix(matrix: NDArray[np.float64]) -> bool:
    row_count, column_count = matrix.shape
    has_sorted_rows = all(
        matrix[i, k] <= matrix[i, j]
        for i in range(row_count)
        for j in range(column_count)
        for k in range(j + 1)
    )
    return has_sorted_rows and all(
        matrix[k, j] <= matrix[i, j] for i in range(row_count) for j in range(column_count) for k in range(i)
    )


@require(lambda matrix: is_sorted_matrix(matrix))
@ensure(lambda matrix, target, result: result == any(x == target for row in matrix for x in row))
def saddleback(matrix: NDArray[np.float64], target: float) -> bool:
    row_count, column_count = matrix.shape
    row, column = 0, column_count - 1
    while row < row_count and column > 0:
        if matrix[row, column] == target:
            return True
        if matrix[row, column] > target:
            column -= 1
        else:
            row += 1
    return False
