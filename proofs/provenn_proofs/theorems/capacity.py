"""Network capacity: the algebraic steps of Isabelle's proof, for small shapes and all real weights.

Each theorem runs the functions of `provenn.capacity` on Z3 terms.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations, product

import numpy as np
import z3

from provenn._core.arrays import AnyArray
from provenn.capacity import (
    Architecture,
    Circuit,
    count_weights,
    deep_model,
    evaluate,
    insert_weights,
    matricize,
    shallow_model,
    submatrix,
    tensors,
    witness,
)
from provenn.capacity.arithmetic import ExactArrayLike
from provenn.capacity.kronecker import build_core, get_leaf_matrices, select_output, split_block
from provenn.capacity.theorem import list_witness_rows
from provenn_proofs.result import Result, Verdict
from provenn_proofs.theorem import Theorem
from provenn_proofs.theorems._identities import Claim, Term, VariableFactory, is_valid, prove_identities
from provenn_spec.circuits import (
    compute_determinant,
    compute_tensor_index,
    compute_witness_output,
    contract_tensor,
    create_unit_vectors,
    iterate_indices,
)

type Equations = Iterator[tuple[object, object]]
type Widths = tuple[int, ...]
type ShapeClaims = tuple[Callable[[Widths, bool, VariableFactory], Equations], list[Widths]]

# Isabelle results that no theorem here discharges, with the reason.
NOT_DISCHARGED = {
    "lebesgue_mpoly_zero_set": "The measure-theoretic step is not discharged: it is outside Z3's logic.",
    "fundamental_theorem_network_capacity": "Its 'almost every' depends on the measure-theoretic step. "
    "`provenn capacity` certifies given weights, and bounds the failure probability for a finite set.",
}

_SMALL_WIDTHS: list[Widths] = [(1, 2, 2), (1, 2, 3), (1, 3, 2), (1, 2, 2, 2), (2, 3, 2, 3)]
_ALL_WIDTHS: list[Widths] = [*_SMALL_WIDTHS, (1, 1, 3, 3), (1, 2, 2, 2, 2), (1, 1, 1, 2, 2)]
# Output count, width, input size and input count: Y, Z, M and N.
_SHALLOW_SHAPES: list[Widths] = [(2, 1, 2, 2), (1, 2, 3, 2), (1, 1, 2, 4), (1, 2, 2, 4), (1, 3, 2, 4)]
_SEPARATION_WIDTHS: list[Widths] = [(1, 2, 2), (1, 2, 3), (1, 3, 2), (1, 3, 3), (1, 2, 2, 2)]


def _insert_symbolic_weights(circuit: Circuit, shared: bool, create_variables: VariableFactory) -> Circuit:
    return insert_weights(circuit, create_variables(count_weights(circuit, shared)), shared)


def _build_deep_model(widths: Widths, shared: bool, create_variables: VariableFactory) -> Circuit:
    return _insert_symbolic_weights(deep_model(widths), shared, create_variables)


def _build_shallow_model(shape: Widths, shared: bool, create_variables: VariableFactory) -> Circuit:
    output_count, width, input_size, input_count = shape
    return _insert_symbolic_weights(
        shallow_model(output_count, width, input_size, input_count), shared, create_variables
    )


def _equate_entries(left: ExactArrayLike, right: ExactArrayLike) -> Equations:
    return zip(np.array(left, dtype=object).flat, np.array(right, dtype=object).flat, strict=True)


def _state_contraction(
    build_model: Callable[..., Circuit], shape: Widths, shared: bool, create_variables: VariableFactory
) -> Equations:
    circuit = build_model(shape, shared, create_variables)
    inputs = [create_variables(size) for size in circuit.input_sizes]
    return _equate_entries(
        evaluate(circuit, inputs), [contract_tensor(tensor, inputs) for tensor in tensors(circuit)]
    )


def _state_unit_vector_outputs(
    build_model: Callable[..., Circuit], shape: Widths, shared: bool, create_variables: VariableFactory
) -> Equations:
    circuit = build_model(shape, shared, create_variables)
    all_tensors = tensors(circuit)
    for index in iterate_indices(circuit.input_sizes):
        yield from _equate_entries(
            [tensor[index] for tensor in all_tensors],
            evaluate(circuit, create_unit_vectors(index, circuit.input_sizes)),
        )


def _state_vanishing_minors(shape: Widths, shared: bool, create_variables: VariableFactory) -> Equations:
    for tensor in tensors(_build_shallow_model(shape, shared, create_variables)):
        matrix = matricize(tensor)
        for rows, columns in product(combinations(range(len(matrix)), shape[1] + 1), repeat=2):
            yield compute_determinant(matrix[np.ix_(rows, columns)].tolist()), 0


def _state_witness_output(widths: Widths, shared: bool, create_variables: VariableFactory) -> Equations:
    circuit = deep_model(widths, witness(widths, shared), shared)
    inputs = [create_variables(size) for size in circuit.input_sizes]
    return (
        (value, compute_witness_output(inputs, Architecture(widths).r)) for value in evaluate(circuit, inputs)
    )


def _state_identity_submatrix(widths: Widths, shared: bool, create_variables: VariableFactory) -> Equations:
    vector = np.array(create_variables(Architecture(widths).bound), dtype=object)
    for output in range(widths[0]):
        yield from _equate_entries(
            submatrix(widths, witness(widths, shared), shared, output) @ vector, vector
        )


def _compute_kronecker_product(matrices: Sequence[AnyArray]) -> AnyArray:
    return reduce(np.kron, matrices[::-1])


def _state_kronecker_factorization(
    widths: Widths, shared: bool, create_variables: VariableFactory
) -> Equations:
    for nonzero_column in range(widths[1]):
        weights = create_variables(Architecture(widths, shared).weight_count)
        row = [
            weight if column == nonzero_column else 0 for column, weight in enumerate(weights[: widths[1]])
        ]
        circuit = deep_model(widths, row + weights[widths[1] :], shared)
        first_factor, second_factor, *other_factors = (
            matricize(tensors(block)[0]) for block in split_block(select_output(circuit, 0))
        )
        yield from _equate_entries(
            matricize(tensors(circuit)[0]),
            _compute_kronecker_product([first_factor, second_factor, *other_factors]),
        )


def _state_diagonal_core(widths: Widths, shared: bool, create_variables: VariableFactory) -> Equations:
    block = select_output(_build_deep_model(widths, shared, create_variables), 0)
    diagonal = tensors(build_core(block))[0].ravel(order="F")
    even_product, odd_product = (
        _compute_kronecker_product(get_leaf_matrices(block)[parity::2]) for parity in (0, 1)
    )
    return _equate_entries(matricize(tensors(block)[0]), (even_product.T * diagonal) @ odd_product)


def _evaluate_on_unit_vectors(circuit: Circuit, widths: Widths) -> list[list[Term]]:
    """Evaluate output 0 of `circuit` on the unit vectors that index the submatrix for `widths`."""
    shape, rows = circuit.input_sizes, list_witness_rows(widths)
    tensor_indices = [
        [compute_tensor_index(row, column, shape, range(0, len(shape), 2)) for column in rows] for row in rows
    ]
    return [
        [evaluate(circuit, create_unit_vectors(index, shape))[0] for index in row] for row in tensor_indices
    ]


def _state_zero_minor(widths: Widths, shared: bool, create_variables: VariableFactory) -> Equations:
    """Equate the deep model's unit-vector outputs to its submatrix, and a narrower model's minor to 0."""
    architecture = Architecture(widths, shared)
    weights = create_variables(architecture.weight_count)
    outputs = _evaluate_on_unit_vectors(deep_model(widths, weights, shared), widths)
    yield from _equate_entries(outputs, submatrix(widths, weights, shared))
    for width in range(1, architecture.bound):
        narrow_model = _build_shallow_model(
            (widths[0], width, widths[-1], architecture.input_count), shared, create_variables
        )
        yield compute_determinant(_evaluate_on_unit_vectors(narrow_model, widths)), 0


def _prove_separation(prove_claims: Callable[[], Result]) -> Result:
    """Run `prove_claims`, then prove that models that agree on the unit vectors have the same minor."""
    result = prove_claims()
    for size in sorted({Architecture(widths).bound for widths in _SEPARATION_WIDTHS}):
        deep_matrix, shallow_matrix = (
            [z3.RealVector(f"{name}{row}", size) for row in range(size)] for name in "ds"
        )
        equalities = [a == b for a, b in _equate_entries(deep_matrix, shallow_matrix)]
        if result and not is_valid(
            z3.Not(z3.And(equalities)),
            [compute_determinant(deep_matrix) != 0, compute_determinant(shallow_matrix) == 0],
        ):
            return replace(
                result,
                verdict=Verdict.UNKNOWN,
                reason="Z3 did not prove that equal outputs imply equal minors",
            )
        result = replace(result, obligations=result.obligations + 1)
    return result


def _format_shapes(shapes: list[Widths]) -> str:
    return "; ".join(",".join(map(str, shape)) for shape in shapes)


def _create_theorem(
    name: str,
    statement: str,
    counterpart: str,
    deep: ShapeClaims | None = None,
    shallow: ShapeClaims | None = None,
    complete_proof: Callable[[Callable[[], Result]], Result] = lambda prove_claims: prove_claims(),
) -> Theorem:
    cases = {
        kind: case for kind, case in (("widths", deep), ("shallow Y,Z,M,N", shallow)) if case is not None
    }
    claims: dict[str, Claim] = {
        f"{kind} {_format_shapes([shape])}{' shared' * shared}": partial(claim, shape, shared)
        for kind, (claim, shapes) in cases.items()
        for shape, shared in product(shapes, (False, True))
    }
    scope = " and ".join(f"{kind} {_format_shapes(shapes)}" for kind, (_, shapes) in cases.items())
    scope += "; shared and separate weights"
    check = partial(complete_proof, partial(prove_identities, name, claims, scope))
    return Theorem(
        name, statement, f"Isabelle: {counterpart}", check=check, verdict=Verdict.BOUNDED, scope=scope
    )


THEOREMS = [
    _create_theorem(
        "evaluation_is_contraction",
        "A circuit's output is the contraction of its tensor with the inputs.",
        "evaluate_net_from_tensors",
        deep=(partial(_state_contraction, _build_deep_model), _SMALL_WIDTHS),
        shallow=(partial(_state_contraction, _build_shallow_model), _SHALLOW_SHAPES),
    ),
    _create_theorem(
        "tensor_holds_unit_values",
        "Each entry of a circuit's tensor is its output on unit vectors.",
        "lookup_tensors_from_net",
        deep=(partial(_state_unit_vector_outputs, _build_deep_model), _SMALL_WIDTHS),
        shallow=(partial(_state_unit_vector_outputs, _build_shallow_model), _SHALLOW_SHAPES),
    ),
    _create_theorem(
        "shallow_rank_at_most_width",
        "The matricization of a shallow model of width Z has rank at most Z: all larger minors are zero.",
        "cprank_shallow_model, matrix_rank_le_cp_rank",
        shallow=(_state_vanishing_minors, _SHALLOW_SHAPES),
    ),
    _create_theorem(
        "witness_pairs_inputs",
        "The witness computes the product of the dot products of pairs of inputs, truncated to length r.",
        "witness_tensor",
        deep=(_state_witness_output, _ALL_WIDTHS),
    ),
    _create_theorem(
        "witness_submatrix_is_identity",
        "The witness's matricization on rows_with_1 is the identity of size r^N_half.",
        "witness_submatrix",
        deep=(_state_identity_submatrix, _ALL_WIDTHS),
    ),
    _create_theorem(
        "nonzero_minor_excludes_narrow_models",
        "If the minor on rows_with_1 is not zero, every equal shallow model has width at least r^N_half.",
        "if_polynomial_0_evaluate",
        deep=(_state_zero_minor, _SEPARATION_WIDTHS),
        complete_proof=_prove_separation,
    ),
    _create_theorem(
        "matricization_splits",
        "Under a row with one nonzero weight, the matricization is the Kronecker product of its blocks'.",
        "witness_matricization (for the witness only)",
        deep=(_state_kronecker_factorization, [(1, 2, 2, 2), (2, 3, 2, 3)]),
    ),
    _create_theorem(
        "matricization_has_diagonal_core",
        "The matricization is U' D V, for Kronecker products U and V of the leaves and a diagonal D.",
        "witness_matricization (for the witness only)",
        deep=(_state_diagonal_core, _SMALL_WIDTHS),
    ),
]
