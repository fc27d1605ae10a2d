"""The capacity theorems hold, and are refuted when a library function is replaced by a mutant."""

import pytest

from provenn.capacity import kronecker, tensor
from provenn_proofs.theorems import capacity as capacity_theorems
from provenn_proofs.theorems._identities import prove_identities

THEOREMS = {theorem.name: theorem for theorem in capacity_theorems.THEOREMS}


@pytest.mark.parametrize("name", THEOREMS)
def test_theorem_has_declared_verdict(name):
    result = THEOREMS[name].check()
    assert (result.verdict, bool(result.scope), result.obligations > 0) == ("bounded", True, True)
    assert THEOREMS[name].enforce_declaration(result)


def build_wider_model(
    output_count, width, input_size, input_count, shallow_model=capacity_theorems.shallow_model
):
    return shallow_model(output_count, width + 1, input_size, input_count)


def evaluate_reversed_inputs(circuit, inputs):
    return tensor.evaluate(circuit, inputs[::-1])


MUTANTS = {
    "evaluation_is_contraction": ("evaluate", evaluate_reversed_inputs),
    "tensor_holds_unit_values": ("evaluate", evaluate_reversed_inputs),
    "shallow_rank_at_most_width": ("shallow_model", build_wider_model),
    "witness_pairs_inputs": (
        "witness",
        lambda *shape, witness=capacity_theorems.witness: [*witness(*shape)[:-1], 2],
    ),
    "witness_submatrix_is_identity": (
        "witness",
        lambda *shape, witness=capacity_theorems.witness: [0, *witness(*shape)[1:]],
    ),
    "nonzero_minor_excludes_narrow_models": ("shallow_model", build_wider_model),
    "matricization_splits": ("split_block", lambda block: kronecker.split_block(block)[::-1]),
    "matricization_has_diagonal_core": (
        "get_leaf_matrices",
        lambda block: kronecker.get_leaf_matrices(block)[::-1],
    ),
}


@pytest.mark.parametrize("name", THEOREMS)
def test_theorem_refutes_mutant(name, monkeypatch):
    monkeypatch.setattr(capacity_theorems, *MUTANTS[name])
    assert THEOREMS[name].check().verdict == "refuted"


def test_passing_integer_sample_does_not_prove_claim():
    variables = []

    def state_constant(create_variables):
        variables.extend(create_variables(1))
        yield variables[-1], variables[0]

    assert prove_identities("x is constant", {"scalar": state_constant}, "").verdict == "unknown"
    assert prove_identities("empty claim", {"scalar": lambda create_variables: []}, "").verdict == "vacuous"
