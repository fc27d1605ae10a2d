"""The product of two matrices that are lists of rows. Its invariants are inferred."""

from icontract import ensure, require


@require(lambda b: all(len(row) == len(b[0]) for row in b))
@require(lambda a, b: len(b) > 0 and all(len(row) == len(b) for row in a))
@ensure(lambda a, b, result: len(result) == len(a) and all(len(row) == len(b[0]) for row in result))
@ensure(
    lambda a, b, result: all(
        result[i][j] == sum(a[i][k] * b[k][j] for k in range(len(b)))
        for i in range(len(a))
        for j in range(len(b[0]))
    )
)
def matrix_product(a: list[list[int]], b: list[list[int]]) -> list[list[int]]:
    product = []
    for i in range(len(a)):
        row = []
        for j in range(len(b[0])):
            total = 0
            for k in range(len(b)):
                total += a[i][k] * b[k][j]
            row.append(total)
        product.append(row)
    return product
