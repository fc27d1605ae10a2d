"""The search for a certificate: the largest nonzero minor of each Kronecker factor."""

# crosshair: off
# CrossHair cannot construct NumPy arrays. Debug mode checks these contracts.

from collections.abc import Sequence
from math import prod

import numpy as np

from provenn import debug, limits
from provenn.capacity.arithmetic import ExactArrayLike, Ring, validate_weights
from provenn.capacity.certificate import Certificate, Diagonal, Minor
from provenn.capacity.check import check_certificate, compute_full_minor, list_usable_primes
from provenn.capacity.circuit import Conv
from provenn.capacity.kronecker import (
    build_core,
    compute_restricted_matrix,
    enumerate_indices,
    get_leaf_matrices,
    is_exactly_tractable,
    select_output,
    split_block,
)
from provenn.capacity.linear_algebra import compute_determinant, find_pivot_columns
from provenn.capacity.models import Architecture, deep_model
from provenn.capacity.sizes import MAX_DEBUG_ENTRIES, validate_size
from provenn.capacity.tensor import matricize, tensors
from provenn.capacity.theorem import witness
from provenn.errors import InputError
from provenn.kernels.contracts import ensure
from provenn_spec.circuits import compute_rank

# Up to this size an explicit minor, which other tools can recompute, is as fast as the diagonal form.
_MAX_EXPLICIT_MINOR_ROWS = 64
_MAX_RETRY_ROWS = 1024


def _is_at_most_rank(result: Certificate) -> bool:
    architecture = result.architecture
    if not debug.level or max(2, architecture.widths[-1]) ** architecture.input_count > MAX_DEBUG_ENTRIES:
        return True
    circuit = deep_model(architecture.widths, result.weights, architecture.shared)
    rank = compute_rank(matricize(tensors(circuit)[result.output]).tolist())
    return result.bound == rank if result.is_rank else result.bound <= rank


@ensure(_is_at_most_rank, "if_polynomial_0_rank")
@ensure(lambda result: not debug.level or bool(check_certificate(result)))
@ensure(
    lambda weights, result: weights is not None or result.bound == result.architecture.bound,
    "polynomial_p_not_0",
)
def certify_capacity(
    widths: Sequence[int], weights: ExactArrayLike | None = None, *, shared: bool = False, output: int = 0
) -> Certificate:
    """Certify a lower bound on the width of a shallow model that equals the deep model with `weights`.

    Parameters
    ----------
    widths : sequence of int
        The widths of the deep model, from output to input.
    weights : array_like, optional
        The weight vector, in the order of `insert_weights`. The default is the `witness`, whose bound
        r^N_half holds for almost all weights.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.
    output : int, default 0
        The index of the model's output.

    Returns
    -------
    Certificate
        Its `bound` is the rank of the output's matricization modulo a prime.

    Raises
    ------
    InputError
        If an argument is malformed, or the computation exceeds a limit.
    MissingExtraError
        If `weights` require python-flint, and it is not installed.

    Examples
    --------
    >>> from provenn.capacity import certify_capacity
    >>> certify_capacity([1, 2, 2, 2]).bound
    4
    >>> certify_capacity([1, 2, 2, 2], [1] * 26).bound
    1
    """
    architecture = Architecture(widths, shared)
    exact_weights = validate_weights(witness(architecture.widths, shared) if weights is None else weights)
    blocks = split_block(select_output(deep_model(architecture.widths, exact_weights, shared), output))
    results = [_find_best_claim(block) for block in blocks]
    claims = tuple(claim for claim, _ in results)
    bound = prod(claim.rank for claim in claims)
    is_rank = all(is_exact for _, is_exact in results)
    return Certificate(
        architecture, output, exact_weights, bound, claims, compute_full_minor(blocks, claims), is_rank
    )


def _find_best_claim(block: Conv) -> tuple[Minor | Diagonal, bool]:
    """Return the claim of maximum rank for `block` over the primes, and whether it is the rational rank."""
    primes = list_usable_primes(block)
    if not primes:
        raise InputError("Every supported prime divides a denominator of weights. Scale weights to integers.")
    if not block.weights.any():
        return Minor((), (), 1, primes[0]), True
    best_claim = _build_claim(block, primes[0])
    max_rank = int(min(get_leaf_matrices(block)[0].shape) ** (len(block.input_sizes) // 2))
    if best_claim.rank < max_rank and is_exactly_tractable(block):
        max_rank = len(
            find_pivot_columns(compute_restricted_matrix(block, list(map(range, block.input_sizes))))
        )
    for prime in primes[1:]:
        should_retry = max_rank <= _MAX_RETRY_ROWS or isinstance(best_claim, Diagonal) or not best_claim.rank
        if best_claim.rank < max_rank and should_retry:
            best_claim = max(best_claim, _build_claim(block, prime), key=lambda claim: claim.rank)
    return best_claim, best_claim.rank == max_rank


def _build_claim(block: Conv, prime: int) -> Minor | Diagonal:
    ring = Ring(prime)
    leaf_matrices = get_leaf_matrices(block)
    # The other columns of a leaf are linear combinations of its basis, so they do not increase the rank.
    bases = tuple(tuple(find_pivot_columns(ring.embed_array(matrix), ring)) for matrix in leaf_matrices)
    if not all(bases):
        return Minor((), (), 1, prime)
    row_count = prod(map(len, bases[::2]))
    has_full_row_rank = all(len(basis) == len(leaf_matrices[0]) for basis in bases)
    if row_count > _MAX_EXPLICIT_MINOR_ROWS and len(bases) > 2 and has_full_row_rank:
        validate_size(
            row_count,
            limits.MAX_TENSOR_ENTRIES,
            "The weights require the rank of a matricization with {} rows",
        )
        return Diagonal(bases, int(np.count_nonzero(tensors(build_core(block), ring))), prime)
    matrix = compute_restricted_matrix(block, bases, ring)
    rows, columns = (list(range(length)) for length in matrix.shape)
    determinant = compute_determinant(matrix, ring) if rows == columns else 0
    if determinant == 0:
        if len(rows) >= len(columns):
            rows = find_pivot_columns(matrix.T, ring)
        if len(columns) > len(rows):
            columns = find_pivot_columns(matrix[rows], ring)
        if len(rows) > len(columns):
            rows = find_pivot_columns(matrix[:, columns].T, ring)
        determinant = compute_determinant(matrix[np.ix_(rows, columns)], ring)
    row_indices, column_indices = (
        enumerate_indices(bases[parity::2], block.input_sizes[0]) for parity in (0, 1)
    )
    return Minor(
        tuple(row_indices[row] for row in rows),
        tuple(column_indices[column] for column in columns),
        int(determinant),
        prime,
    )
