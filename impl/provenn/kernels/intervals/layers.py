"""Interval bound propagation (IBP) of a box through dense layers.

A contract cannot quantify over real points, so each function takes one as a `witness` that only its
contract reads. The proof covers every witness, and callers pass an empty one.
"""

import math
from fractions import Fraction

import icontract

from provenn.kernels.intervals.soundness import prove_endpoint_product_order, prove_sum_sound
from provenn.kernels.intervals.transformers import (
    add_intervals,
    apply_leaky_relu,
    create_point,
    get_negative_part,
    scale_interval,
)
from provenn_spec import claim, ghost, invariant, modifies
from provenn_spec.intervals import (
    DenseLayer,
    IntervalBounds,
    compute_exact_activation,
    compute_exact_leaky_relu,
    compute_exact_sum,
    has_member,
    has_point,
    is_dense_layer,
    is_execution_trace,
    is_finite_vector,
    is_interval,
    is_interval_list,
)


@icontract.require(lambda weights, box: len(weights) == len(box) and is_interval_list(box))
@icontract.require(lambda weights, bias: is_finite_vector(weights) and math.isfinite(bias))
@icontract.ensure(lambda result: is_interval(result))
@icontract.ensure(
    lambda weights, bias, box, witness, result: (
        not has_point(box, witness)
        or has_member(result, compute_exact_sum(weights, bias, witness, len(witness)))
    )
)
@modifies()
def bound_weighted_sum(
    weights: list[float], bias: float, box: list[IntervalBounds], witness: list[Fraction]
) -> IntervalBounds:
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1
    total = create_point(bias)
    for i in range(len(box)):
        invariant(lambda: is_interval(total))
        invariant(
            lambda: (
                not has_point(box, witness) or has_member(total, compute_exact_sum(weights, bias, witness, i))
            )
        )
        x = ghost(lambda: witness[i] if i < len(witness) else Fraction(0))
        partial_sum = ghost(lambda: compute_exact_sum(weights, bias, witness, i))
        product = ghost(lambda: Fraction(weights[i]) * x)
        term = scale_interval(box[i], weights[i])
        ghost(lambda: prove_endpoint_product_order(box[i], weights[i], x))
        claim(lambda: is_interval(term) and (not has_member(box[i], x) or has_member(term, product)))
        claim(
            lambda: (
                not has_point(box, witness)
                or (
                    has_member(term, product)
                    and compute_exact_sum(weights, bias, witness, i + 1) == partial_sum + product
                )
            )
        )
        ghost(lambda: prove_sum_sound(total, term, partial_sum, product))
        total = add_intervals(total, term)
    return total


@icontract.require(lambda weights, box: len(weights) == len(box) and is_interval_list(box))
@icontract.require(
    lambda weights, bias, negative_slope: (
        is_finite_vector(weights) and math.isfinite(bias) and math.isfinite(negative_slope)
    )
)
@icontract.ensure(lambda result: is_interval(result))
@icontract.ensure(
    lambda weights, bias, negative_slope, box, witness, result: (
        not has_point(box, witness)
        or has_member(
            result,
            compute_exact_leaky_relu(compute_exact_sum(weights, bias, witness, len(witness)), negative_slope),
        )
    )
)
@modifies()
def _bound_activation(
    weights: list[float],
    bias: float,
    negative_slope: float,
    box: list[IntervalBounds],
    witness: list[Fraction],
) -> IntervalBounds:
    # crosshair: max_uninteresting_iterations=5 per_condition_timeout=1
    total = bound_weighted_sum(weights, bias, box, witness)
    z = ghost(lambda: compute_exact_sum(weights, bias, witness, len(witness)))
    activation = apply_leaky_relu(total, negative_slope)
    ghost(lambda: prove_endpoint_product_order(get_negative_part(total), negative_slope, z))
    claim(
        lambda: (
            not has_member(total, z) or has_member(activation, compute_exact_leaky_relu(z, negative_slope))
        )
    )
    return activation


@icontract.require(lambda layer, box: is_dense_layer(layer, len(box)) and is_interval_list(box))
@icontract.ensure(lambda layer, result: len(result) == len(layer.biases) and is_interval_list(result))
@icontract.ensure(
    lambda layer, box, witness, result: (
        not has_point(box, witness)
        or all(has_member(result[i], compute_exact_activation(layer, i, witness)) for i in range(len(result)))
    )
)
@modifies()
def propagate_layer(
    layer: DenseLayer, box: list[IntervalBounds], witness: list[Fraction]
) -> list[IntervalBounds]:
    # crosshair: max_uninteresting_iterations=10 per_condition_timeout=2
    output_box: list[IntervalBounds] = []
    for i in range(len(layer.biases)):
        invariant(lambda: len(output_box) == i and is_interval_list(output_box))
        invariant(
            lambda: (
                not has_point(box, witness)
                or all(
                    has_member(output_box[j], compute_exact_activation(layer, j, witness)) for j in range(i)
                )
            )
        )
        output_box.append(
            _bound_activation(layer.weights[i], layer.biases[i], layer.negative_slope, box, witness)
        )
    return output_box


@icontract.require(lambda layers, trace, box: len(trace) == len(layers) + 1 and is_interval_list(box))
@icontract.require(
    lambda layers, box: all(
        is_dense_layer(layers[k], len(layers[k - 1].biases) if k > 0 else len(box))
        for k in range(len(layers))
    )
)
@icontract.ensure(
    lambda layers, box, trace, result: (
        not (has_point(box, trace[0]) and is_execution_trace(layers, trace))
        or has_point(result, trace[len(layers)])
    )
)
@modifies()
def propagate_layers(
    layers: list[DenseLayer], box: list[IntervalBounds], trace: list[list[Fraction]]
) -> list[IntervalBounds]:
    """Propagate `box` through `layers`. `trace` has a witness for the input and for each layer."""
    # crosshair: max_uninteresting_iterations=3 per_condition_timeout=1
    layer_box = list(box)
    for k in range(len(layers)):
        invariant(
            lambda: (
                is_interval_list(layer_box)
                and len(layer_box) == (len(layers[k - 1].biases) if k > 0 else len(box))
            )
        )
        invariant(
            lambda: (
                not (has_point(box, trace[0]) and is_execution_trace(layers, trace))
                or has_point(layer_box, trace[k])
            )
        )
        layer_box = propagate_layer(layers[k], layer_box, trace[k])
    return layer_box
