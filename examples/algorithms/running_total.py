"""Cumulative sums of float weights. They never decrease, despite rounding, absorption and overflow."""

from icontract import ensure, require


@require(lambda weights: all(weight >= 0.0 for weight in weights))
@ensure(lambda weights, result: len(result) == len(weights) + 1 and result[0] == 0.0)
@ensure(lambda weights, result: all(result[i + 1] == result[i] + weights[i] for i in range(len(weights))))
@ensure(lambda result: all(0.0 <= result[i] <= result[j] for j in range(len(result)) for i in range(j + 1)))
def running_total(weights: list[float]) -> list[float]:
    totals = [0.0]
    for weight in weights:
        totals.append(totals[-1] + weight)
    return totals
