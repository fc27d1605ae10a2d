"""Validates counterexamples, in onnxruntime or in real arithmetic. Both compare with the property exactly."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

import numpy as np

from provenn._core.arrays import FloatArray
from provenn.kernels.intervals.relaxation import apply_leaky_relu
from provenn.networks.network import Arithmetic, Network
from provenn.networks.property import Case, Number, Region
from provenn.networks.search.solver import Witness

MAX_RATIONAL_WEIGHTS = 1_000_000


class ExecutableModel(Protocol):
    """The part of `networks.model.Model` that a replay uses."""

    network: Network
    dtype: type[np.floating]

    def execute(self, point: FloatArray) -> FloatArray: ...

    def bound_outputs(
        self, lower: FloatArray, upper: FloatArray, arithmetic: Arithmetic
    ) -> tuple[FloatArray, FloatArray]: ...


def validate_in_onnxruntime(
    model: ExecutableModel, point: FloatArray, region: Region, case: Case
) -> Witness | None:
    """Return a witness if onnxruntime violates `case` at `point`, clipped to `region`."""
    for dtype in dict.fromkeys([model.dtype, np.float64]):  # an atom on the inputs may need float64
        inputs = clip_to_region(point, region, case, dtype)
        float_inputs = np.array(inputs, np.float64)
        outputs = model.execute(float_inputs)
        if _is_violation(case, inputs, outputs.tolist(), outputs.tolist()):
            return Witness(float_inputs, outputs)
    return None


def validate_over_reals(
    model: ExecutableModel, point: FloatArray, region: Region, case: Case
) -> Witness | None:
    """Return a witness if `case` is violated in rational arithmetic at or near `point`.

    For a network that is not rational or exceeds MAX_RATIONAL_WEIGHTS, use outward-rounded bounds instead.
    """
    network = model.network
    is_exact = network.is_rational and network.weights.nnz <= MAX_RATIONAL_WEIGHTS
    for inputs in (
        clip_to_region(point, region, case, np.float64),
        _approximate_with_fractions(point, region),
    ):
        lower_bounds, upper_bounds = model.bound_outputs(
            *Region(inputs, inputs, []).round_outward(), Arithmetic.REAL
        )
        lower: list[Number] = lower_bounds.tolist()
        upper: list[Number] = upper_bounds.tolist()
        # With the bounds swapped, the test returns whether a violation is possible.
        if is_exact and _is_violation(case, inputs, upper, lower):
            lower = upper = list(compute_exact_outputs(network, inputs))
        if _is_violation(case, inputs, lower, upper):
            return Witness(
                np.array(inputs, np.float64), (np.array(lower, float) + np.array(upper, float)) / 2
            )
    return None


def _is_violation(case: Case, inputs: list[Number], lower: list[Number], upper: list[Number]) -> bool:
    is_finite = all(isinstance(y, Fraction) or np.isfinite(y) for y in lower + upper)
    lower_bounds, upper_bounds = inputs + lower, inputs + upper
    return is_finite and all(atom.is_satisfied(lower_bounds, upper_bounds) for atom in case)


def clip_to_region(point: FloatArray, region: Region, case: Case, dtype: type[np.floating]) -> list[Number]:
    """Round `point` to `dtype` and move it into `region`.

    For an interval that contains no nearby value of `dtype`, use its midpoint.
    """
    max_value = np.finfo(dtype).max
    rounded_point = np.nan_to_num(point).clip(-max_value, max_value).astype(dtype)
    with np.errstate(over="ignore"):
        adjacent_values = [np.nextafter(rounded_point, dtype(direction)) for direction in (np.inf, -np.inf)]
    candidates = np.column_stack([rounded_point, *adjacent_values]).tolist()
    open_inputs = {atom.terms[0][0] for atom in case if atom.is_input_bound(len(point))}
    clipped_point: list[Number] = []
    for i, (values, lower, upper) in enumerate(zip(candidates, region.lower, region.upper, strict=True)):
        feasible_values = (
            x for x in values if (lower < x < upper if i in open_inputs else lower <= x <= upper)
        )
        value = next(feasible_values, None)
        clipped_point.append((Fraction(lower) + Fraction(upper)) / 2 if value is None else value)
    return clipped_point


def _approximate_with_fractions(point: FloatArray, region: Region) -> list[Number]:
    """Approximate `point` by fractions with small denominators, for violations at equality (x = 0.1)."""
    fractions = [Fraction(x).limit_denominator(10**6) for x in np.nan_to_num(point).tolist()]
    return [
        min(max(x, lower), upper)
        for x, lower, upper in zip(fractions, region.lower, region.upper, strict=True)
    ]


def compute_exact_outputs(network: Network, inputs: Sequence[Number]) -> list[Fraction]:
    """Return the exact outputs of a rational `network` at `inputs`. Sums use integers, for speed."""
    weights, parameters = network.weights, network.parameters
    values = [Fraction(x) for x in inputs]
    for i in range(network.input_count, len(network)):
        row = slice(weights.indptr[i], weights.indptr[i + 1])
        numerators: dict[int, int] = {}
        for j, weight in zip(weights.indices[row].tolist(), weights.data[row].tolist(), strict=True):
            value_numerator, value_denominator = values[j].as_integer_ratio()
            if value_numerator:
                numerator, denominator = weight.as_integer_ratio()
                numerators[value_denominator * denominator] = (
                    numerators.get(value_denominator * denominator, 0) + value_numerator * numerator
                )
        common_denominator = math.lcm(*numerators)
        total = Fraction(
            sum(
                value_numerator * (common_denominator // value_denominator)
                for value_denominator, value_numerator in numerators.items()
            ),
            common_denominator,
        )
        values.append(
            apply_leaky_relu(total + Fraction(parameters.bias[i]), Fraction(parameters.negative_slope[i]))
        )
    return [values[i] for i in network.outputs]
