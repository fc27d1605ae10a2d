"""The semantics of intervals and boxes: the set of real numbers that each denotes (concretization, gamma)."""

import math
from fractions import Fraction
from typing import NamedTuple


class IntervalBounds(NamedTuple):
    """The two endpoints of an interval of real numbers."""

    lower: float
    upper: float
    lower_open: bool
    upper_open: bool


def is_interval(a: IntervalBounds) -> bool:
    """Return whether `a` is in normal form: infinite endpoints are open, and the empty set is (inf, -inf)."""
    return (
        (a.lower_open or math.isfinite(a.lower))
        and (a.upper_open or math.isfinite(a.upper))
        and (
            a.lower < a.upper
            or (a.lower == a.upper and not a.lower_open and not a.upper_open)
            or (a.lower == math.inf and a.upper == -math.inf)
        )
    )


def has_member(a: IntervalBounds, x: Fraction) -> bool:
    """Return whether the real number `x` is in gamma(`a`)."""
    return (a.lower < x or (a.lower == x and not a.lower_open)) and (
        x < a.upper or (x == a.upper and not a.upper_open)
    )


def is_tight_enclosure(lower: float, upper: float, x: Fraction) -> bool:
    """Return whether `lower` and `upper` both equal `x`, or are adjacent floats that enclose `x`."""
    return (lower == x and upper == x) or (lower < x < upper and upper == math.nextafter(lower, math.inf))


def is_box(box: list[IntervalBounds]) -> bool:
    """Return whether `box` is in normal form: if one interval is empty, all are."""
    return all(
        is_interval(box[i]) and (box[i].lower > box[i].upper) == (box[0].lower > box[0].upper)
        for i in range(len(box))
    )


def has_point(box: list[IntervalBounds], point: list[Fraction]) -> bool:
    """Return whether the real vector `point` is in gamma(`box`)."""
    return len(point) == len(box) and all(has_member(box[i], point[i]) for i in range(len(box)))


def compute_exact_leaky_relu(x: Fraction, negative_slope: float) -> Fraction:
    """Compute the leaky ReLU of `x` over the reals. A `negative_slope` of 0 gives ReLU."""
    return x if x >= 0 else Fraction(negative_slope) * x


class DenseLayer(NamedTuple):
    """A row of weights and a bias per neuron, then a leaky ReLU (slope 0 is ReLU, and 1 the identity)."""

    weights: list[list[float]]
    biases: list[float]
    negative_slope: float


def is_finite_vector(values: list[float]) -> bool:
    return all(math.isfinite(values[i]) for i in range(len(values)))


def is_interval_list(intervals: list[IntervalBounds]) -> bool:
    return all(is_interval(intervals[i]) for i in range(len(intervals)))


def is_neuron(layer: DenseLayer, i: int, input_count: int) -> bool:
    return (
        len(layer.weights) == len(layer.biases)
        and len(layer.weights[i]) == input_count
        and is_finite_vector(layer.weights[i])
        and math.isfinite(layer.biases[i])
        and math.isfinite(layer.negative_slope)
    )


def is_dense_layer(layer: DenseLayer, input_count: int) -> bool:
    neuron_count = len(layer.biases)
    return len(layer.weights) == neuron_count and all(
        is_neuron(layer, i, input_count) for i in range(neuron_count)
    )


def compute_exact_sum(weights: list[float], bias: float, point: list[Fraction], term_count: int) -> Fraction:
    """Compute `bias` plus the first `term_count` products of `weights` and `point`, over the reals."""
    if not 0 < term_count <= min(len(weights), len(point)):
        return Fraction(bias)
    return (
        compute_exact_sum(weights, bias, point, term_count - 1)
        + Fraction(weights[term_count - 1]) * point[term_count - 1]
    )


def compute_exact_activation(layer: DenseLayer, i: int, point: list[Fraction]) -> Fraction:
    """Compute the output of neuron `i` of `layer` on `point`, over the reals."""
    return compute_exact_leaky_relu(
        compute_exact_sum(layer.weights[i], layer.biases[i], point, len(point)), layer.negative_slope
    )


def is_execution_trace(layers: list[DenseLayer], trace: list[list[Fraction]]) -> bool:
    """Return whether `trace` is an input followed by the output of each of `layers`, over the reals."""
    return len(trace) == len(layers) + 1 and all(
        len(trace[k + 1]) == len(layers[k].biases)
        and all(
            trace[k + 1][i] == compute_exact_activation(layers[k], i, trace[k])
            for i in range(len(layers[k].biases))
        )
        for k in range(len(layers))
    )
