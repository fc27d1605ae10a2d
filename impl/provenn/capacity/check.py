"""The certificate checker. It does not search: each claim is recomputed from the weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import prod

import numpy as np

from provenn import limits
from provenn.capacity.arithmetic import PRIMES, Ring, validate_weights
from provenn.capacity.certificate import Certificate, Diagonal, Minor
from provenn.capacity.circuit import Circuit, iterate_convs
from provenn.capacity.kronecker import (
    build_core,
    compute_submatrix,
    get_leaf_matrices,
    is_exactly_tractable,
    select_output,
    split_block,
)
from provenn.capacity.linear_algebra import compute_determinant
from provenn.capacity.models import deep_model
from provenn.capacity.tensor import tensors
from provenn.errors import InputError


@dataclass(frozen=True)
class CheckResult:
    """The result of `check_certificate`. It is true if the certificate proves its bound.

    Attributes
    ----------
    reason : str or None
        Why the certificate is invalid, or None if it is valid.

    Examples
    --------
    >>> from dataclasses import replace
    >>> from provenn.capacity import certify_capacity, check_certificate
    >>> check_certificate(replace(certify_capacity([1, 2, 2, 2]), bound=5)).reason
    "The bound is not the product of the blocks' ranks."
    """

    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


def check_certificate(certificate: Certificate) -> CheckResult:
    """Verify `certificate` by recomputing each of its claims from its weights.

    Parameters
    ----------
    certificate : Certificate
        The certificate, which need not be trusted.

    Returns
    -------
    CheckResult
        True if the certificate is valid. Otherwise its `reason` names the first failed check.

    Raises
    ------
    MissingExtraError
        If a determinant requires python-flint, and it is not installed.

    Examples
    --------
    >>> from provenn.capacity import certify_capacity, check_certificate
    >>> bool(check_certificate(certify_capacity([1, 2, 2, 2])))
    True
    """
    try:
        return CheckResult(_find_certificate_error(certificate))
    except InputError as error:
        return CheckResult(str(error))


def _find_certificate_error(certificate: Certificate) -> str | None:
    architecture, claims = certificate.architecture, certificate.blocks
    circuit = deep_model(architecture.widths, validate_weights(certificate.weights), architecture.shared)
    blocks = split_block(select_output(circuit, certificate.output))
    if len(blocks) != len(claims):
        return f"The weights give {len(blocks)} Kronecker factors, not {len(claims)}."
    if certificate.bound != prod(claim.rank for claim in claims):
        return "The bound is not the product of the blocks' ranks."
    for index, (block, claim) in enumerate(zip(blocks, claims, strict=True)):
        if claim.modulus not in list_usable_primes(block):
            return f"Block {index}: its modulus is not a supported prime that is coprime to its denominators."
        message = (
            _find_minor_error(block, claim)
            if isinstance(claim, Minor)
            else _find_diagonal_error(block, claim)
        )
        if message:
            return f"Block {index}: {message}."
    if certificate.minor is not None and certificate.minor != compute_full_minor(blocks, claims):
        return "The minor does not have the stated value."
    return None


def list_usable_primes(block: Circuit) -> list[int]:
    """List the `PRIMES` that divide no denominator in `block`, so that reduction is a ring homomorphism."""
    denominators = {weight.denominator for conv in iterate_convs(block) for weight in conv.weights.flat}
    return [prime for prime in PRIMES if all(denominator % prime for denominator in denominators)]


def _find_minor_error(block: Circuit, claim: Minor) -> str | None:
    if not len(claim.rows) == len(claim.columns) <= limits.MAX_MATRIX_ROWS:
        return f"its minor is not square with at most {limits.MAX_MATRIX_ROWS} rows"
    if not _is_in_range([*claim.rows, *claim.columns], prod(block.input_sizes[::2])):
        return "its minor has an index outside the matrix"
    ring = Ring(claim.modulus)
    determinant = (
        compute_determinant(compute_submatrix(block, claim.rows, claim.columns, ring), ring)
        if claim.rows
        else 1
    )
    if determinant == 0:
        return "its minor is zero"
    return (
        None if determinant == claim.determinant else f"its minor is {determinant}, not {claim.determinant}"
    )


def _find_diagonal_error(block: Circuit, claim: Diagonal) -> str | None:
    ring, leaf_matrices = Ring(claim.modulus), get_leaf_matrices(block)
    if len(claim.bases) != len(leaf_matrices):
        return f"it has {len(claim.bases)} bases for {len(leaf_matrices)} inputs"
    for index, (matrix, basis) in enumerate(zip(leaf_matrices, claim.bases, strict=True)):
        if len(basis) != len(matrix) or not _is_in_range(basis, matrix.shape[1]):
            return f"basis {index} does not select a square submatrix of its leaf"
        if compute_determinant(ring.embed_array(matrix[:, list(basis)]), ring) == 0:
            return f"leaf {index} is singular on its basis"
    nonzero_count = np.count_nonzero(tensors(build_core(block), ring))
    return (
        None
        if nonzero_count == claim.rank
        else f"its core has {nonzero_count} nonzero entries, not {claim.rank}"
    )


def _is_in_range(indices: Sequence[int], length: int) -> bool:
    return all(0 <= index < length for index in indices)


def compute_full_minor(blocks: Sequence[Circuit], claims: Sequence[Minor | Diagonal]) -> Fraction | None:
    """Compute the determinant of the Kronecker product of the minors in `claims`, or None if too large."""
    size = prod(claim.rank for claim in claims)
    full_minor = Fraction(1)
    for block, claim in zip(blocks, claims, strict=True):
        if not (size and isinstance(claim, Minor) and is_exactly_tractable(block)):
            return None
        determinant = Fraction(compute_determinant(compute_submatrix(block, claim.rows, claim.columns)))
        exponent = size // claim.rank
        bit_count = _count_bits(full_minor) + exponent * _count_bits(determinant)
        if abs(determinant) != 1 and bit_count > limits.MAX_WEIGHT_BITS:
            return None
        full_minor *= determinant**exponent
    return full_minor


def _count_bits(number: Fraction) -> int:
    return max(abs(number.numerator), number.denominator).bit_length()
