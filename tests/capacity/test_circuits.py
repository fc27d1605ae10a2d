"""Circuits, tensors and the witness against their definitions, and against Isabelle's shapes."""

import random
from decimal import Decimal
from fractions import Fraction

import icontract
import numpy as np
import pytest

from provenn import capacity, debug
from provenn.capacity import (
    Architecture,
    Conv,
    Input,
    Pool,
    deep_model,
    evaluate,
    matricize,
    tensors,
    witness,
)
from provenn.capacity.arithmetic import PRIMES, Ring, convert_to_exact
from provenn.capacity.theorem import list_witness_rows
from provenn.errors import InputError
from provenn_spec import circuits as spec

# widths: input count, r^N_half, separate weight count, shared weight count, witness rows
SHAPES = {
    (1, 2, 2): (2, 2, 10, 6, [0, 1]),
    (1, 2, 3): (2, 2, 14, 8, [0, 1]),
    (1, 3, 2): (2, 2, 15, 9, [0, 1]),
    (1, 2, 2, 2): (4, 4, 26, 10, [0, 1, 2, 3]),
    (2, 3, 2, 3): (4, 4, 42, 18, [0, 1, 3, 4]),
    (1, 1, 3, 3): (4, 9, 43, 13, list(range(9))),
    (1, 2, 2, 2, 2): (8, 16, 58, 14, list(range(16))),
    (1, 1, 1, 2, 2): (8, 16, 43, 8, list(range(16))),
}


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("widths", SHAPES)
def test_models_match_isabelle_definitions(widths, shared):
    input_count, bound, *weight_counts, rows = SHAPES[widths]
    architecture = Architecture(widths, shared)
    assert (architecture.input_count, architecture.bound, list_witness_rows(widths)) == (
        input_count,
        bound,
        rows,
    )
    assert (
        architecture.weight_count
        == capacity.count_weights(deep_model(widths), shared)
        == weight_counts[shared]
    )
    with debug.at_level(1):
        for tensor in tensors(deep_model(widths, witness(widths, shared), shared)):
            matrix = matricize(tensor)
            assert matrix.tolist() == np.diag([row in rows for row in range(len(matrix))]).tolist()
        assert capacity.polynomial(widths, witness(widths, shared), shared) == 1
        weights = capacity.draw_weights(widths, "int16", shared=shared)
        assert capacity.certify_capacity(widths, weights, shared=shared).bound == bound


def test_weights_are_inserted_in_pre_order_and_row_major():
    circuit = deep_model([1, 2, 3], range(14))
    assert circuit.weights.tolist() == [[0, 1]]
    assert circuit.child.left.weights.tolist() == [[2, 3, 4], [5, 6, 7]]
    assert circuit.child.right.weights.tolist() == [[8, 9, 10], [11, 12, 13]]
    assert evaluate(circuit, [[1, 0, 0], [0, 0, Fraction(1, 2)]]).tolist() == [Fraction(5 * 13, 2)]
    assert deep_model([1, 2, 3], range(8), shared=True).child.right.weights.tolist() == [[2, 3, 4], [5, 6, 7]]


@pytest.mark.parametrize("shared", [False, True])
def test_shallow_weight_count_matches_circuit(shared):
    actual_count = capacity.count_weights(capacity.shallow_model(2, 5, 3, 4), shared)
    assert (
        actual_count == Architecture([2, 3, 2, 3], shared).count_shallow_weights(5) == (25 if shared else 70)
    )


def generate_circuit(rng, width, depth):
    node_type = rng.randrange(3) if depth else 0
    if node_type == 1:
        child = generate_circuit(rng, rng.randint(1, 3), depth - 1)
        return Conv(
            [[Fraction(rng.randint(-9, 9), 7) for _ in range(child.width)] for _ in range(width)], child
        )
    return Pool(*(generate_circuit(rng, width, depth - 1) for _ in range(2))) if node_type else Input(width)


@pytest.mark.parametrize("seed", range(40))
def test_random_circuit_satisfies_contracts(seed):
    rng = random.Random(seed)
    circuit = Conv([[1, -2], [0.5, 3]], generate_circuit(rng, 2, 3))
    inputs = [[Fraction(rng.randint(-5, 5), 3) for _ in range(size)] for size in circuit.input_sizes]
    ring = Ring(PRIMES[0])
    with debug.at_level(1):
        assert evaluate(circuit, inputs).tolist() == [
            spec.contract_tensor(tensor, inputs) for tensor in tensors(circuit)
        ]
        assert tensors(circuit, ring).tolist() == ring.embed_array(tensors(circuit)).tolist()
        matricize(tensors(circuit)[0], [mode for mode in range(len(inputs)) if rng.random() < 0.5])


def test_debug_mode_detects_incorrect_tensor(monkeypatch):
    circuit = deep_model([1, 2, 2], range(10))
    monkeypatch.setattr(Ring, "multiply_entries", lambda self, a, b: a + b)
    tensors(circuit)
    with debug.at_level(1), pytest.raises(icontract.ViolationError, match="lookup_tensors_from_net"):
        tensors(circuit)


def test_modular_matrix_product_is_exact_for_large_residues():
    p = PRIMES[0]
    a = np.random.default_rng(0).integers(p - 70_000, p, size=(5, 300))
    assert Ring(p).multiply_matrices(a, a.T).tolist() == (a.astype(object) @ a.T.astype(object) % p).tolist()


def test_conversion_preserves_exact_values():
    values = [0.1, np.float32(0.1), "0.1", "1/3", Decimal("0.1"), np.int64(2**62), str(10**30)]
    tenth = Fraction(3602879701896397, 2**55)
    expected = [tenth, Fraction(13421773, 2**27), tenth, Fraction(1, 3), Fraction(1, 10), 2**62, 10**30]
    assert convert_to_exact(values).tolist() == expected
    assert type(convert_to_exact(np.array([2**62]))[0]) is int


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pool(Input(2), Input(3)), "equal widths"),
        (lambda: Conv([[1, 2]], Input(3)), "3 columns"),
        (lambda: Conv([[1, 2], [3]], Input(2)), "equal length"),
        (lambda: Conv([[float("nan")]], Input(1)), "finite"),
        (lambda: Conv([[1j]], Input(1)), "real"),
        (lambda: evaluate(Input(2), [[1, 2, 3]]), "lengths"),
        (lambda: deep_model([1, 2]), "three or more"),
        (lambda: deep_model([1, 0, 2]), "positive"),
        (lambda: deep_model([1, 2.5, 2]), "integers"),
        (lambda: deep_model([1, 2, 2], range(6)), "matches shared"),
        (lambda: deep_model([2] * 40), "274,877,906,944 inputs"),
        (lambda: deep_model([1, 10**6, 10**6]), "2,000,001,000,000 weights"),
        (lambda: tensors(deep_model([1] + [2] * 6)), "4,294,967,296 entries"),
        (lambda: capacity.shallow_model(1, 1, 1, 5000), "nested"),
        (lambda: matricize(np.zeros((2, 2)), [0, 0]), "distinct"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
