"""Capacity certificates and their JSON format."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from fractions import Fraction

from provenn import limits
from provenn._core.files import read_text, write_text
from provenn.capacity.arithmetic import ExactNumber, validate_weights
from provenn.capacity.models import Architecture
from provenn.errors import InputError

_FORMAT = "provenn capacity certificate"
_VERSION = 1


@dataclass(frozen=True)
class Minor:
    """A rank claim for one Kronecker factor: a minor that is nonzero modulo a prime.

    Attributes
    ----------
    rows, columns : tuple of int
        The indices of the submatrix in the factor's matricization.
    determinant : int
        The determinant of the submatrix, modulo `modulus`.
    modulus : int
        A 31-bit prime.

    Examples
    --------
    >>> from provenn.capacity import certify_capacity
    >>> certify_capacity([1, 2, 2]).blocks[0]
    Minor(rows=(0, 1), columns=(0, 1), determinant=1, modulus=2147483629)
    """

    rows: tuple[int, ...]
    columns: tuple[int, ...]
    determinant: int
    modulus: int

    @property
    def rank(self) -> int:
        """The size of the minor, which is a lower bound on the factor's rank."""
        return len(self.rows)


@dataclass(frozen=True)
class Diagonal:
    """A rank claim for one Kronecker factor: invertible leaves around a diagonal core, modulo a prime.

    Attributes
    ----------
    bases : tuple of tuple of int
        For each leaf matrix, the columns on which it is invertible.
    rank : int
        The number of nonzero entries of the core.
    modulus : int
        A 31-bit prime.

    Examples
    --------
    >>> from provenn.capacity import certify_capacity, draw_weights
    >>> widths = [1, 2, 2, 2, 2, 2]
    >>> block = certify_capacity(widths, draw_weights(widths)).blocks[0]
    >>> block.bases[0], block.rank
    ((0, 1), 256)
    """

    bases: tuple[tuple[int, ...], ...]
    rank: int
    modulus: int


@dataclass(frozen=True)
class Certificate:
    """A certificate that no shallow model narrower than `bound` computes one output of a deep model.

    `certify_capacity` creates it, and `check_certificate` checks it.

    Attributes
    ----------
    architecture : Architecture
        The shape of the deep model.
    output : int
        The index of the model's output.
    weights : tuple of int or Fraction
        The exact weight vector.
    bound : int
        The lower bound on the width of an equivalent shallow model.
    blocks : tuple of Minor or Diagonal
        A rank claim for each Kronecker factor of the output's matricization.
    minor : int, Fraction or None
        The exact value of the full minor of size `bound`, or None if it is too large to store.
    is_rank : bool
        Whether the search established that `bound` equals the rank. It is not saved, because
        `check_certificate` does not verify it.

    Examples
    --------
    >>> from provenn.capacity import certify_capacity
    >>> certificate = certify_capacity([1, 2, 2, 2])
    >>> certificate.bound, [block.rank for block in certificate.blocks]
    (4, [2, 2])
    """

    architecture: Architecture
    output: int
    weights: tuple[ExactNumber, ...] = field(repr=False)
    bound: int
    blocks: tuple[Minor | Diagonal, ...] = field(repr=False)
    minor: ExactNumber | None = field(repr=False)
    is_rank: bool = field(default=False, compare=False, repr=False)

    def to_dict(self) -> dict[str, object]:
        """Convert the certificate to JSON-serializable data.

        Returns
        -------
        dict
            The fields of the JSON format.

        Examples
        --------
        >>> from provenn.capacity import certify_capacity
        >>> certify_capacity([1, 2, 2, 2]).to_dict()["shallow_width_lower_bound"]
        4
        """
        return {
            "format": _FORMAT,
            "version": _VERSION,
            "widths": list(self.architecture.widths),
            "shared": self.architecture.shared,
            "output": self.output,
            "shallow_width_lower_bound": self.bound,
            "minor": None if self.minor is None else _serialize_number(self.minor),
            "blocks": [asdict(block) for block in self.blocks],
            "weights": list(map(_serialize_number, self.weights)),
        }

    @classmethod
    def from_dict(cls, data: object) -> Certificate:
        """Parse `data`. Only its format is validated; `check_certificate` verifies its claims.

        Parameters
        ----------
        data : mapping
            The result of `to_dict`, or its parsed JSON.

        Returns
        -------
        Certificate
            The unchecked certificate.

        Raises
        ------
        InputError
            If `data` has another format or version, or a missing or malformed field.

        Examples
        --------
        >>> from provenn.capacity import Certificate, certify_capacity
        >>> certificate = certify_capacity([1, 2, 2, 2])
        >>> Certificate.from_dict(certificate.to_dict()) == certificate
        True
        """
        if not isinstance(data, Mapping) or data.get("format") != _FORMAT:
            raise InputError(f"The data is not a capacity certificate: its format field must be {_FORMAT!r}.")
        if data.get("version") != _VERSION:
            raise InputError(
                f"The certificate has version {data.get('version')!r:.20}, but only {_VERSION} is supported."
            )
        try:
            return cls(
                Architecture(data["widths"], _validate_type(data["shared"], bool)),
                _validate_type(data["output"], int),
                validate_weights(data["weights"]),
                _validate_type(data["shallow_width_lower_bound"], int),
                tuple(map(_parse_block, data["blocks"])),
                None if data["minor"] is None else validate_weights([data["minor"]])[0],
            )
        except KeyError as error:
            raise InputError(f"The certificate is missing the field {error}.") from None
        except (TypeError, IndexError) as error:
            raise InputError(f"The certificate is malformed: {error}.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate to `path` as JSON, atomically.

        Parameters
        ----------
        path : str or path-like
            The output file.

        Examples
        --------
        >>> from provenn.capacity import certify_capacity
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> certificate = certify_capacity([1, 2, 2, 2])
        >>> with TemporaryDirectory() as directory:
        ...     certificate.save(Path(directory, "certificate.json"))
        """
        write_text(path, json.dumps(self.to_dict()) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Certificate:
        """Read a certificate from `path`, without verifying its claims.

        Parameters
        ----------
        path : str or path-like
            A file written by `save` or by `provenn capacity --save`.

        Returns
        -------
        Certificate
            The unchecked certificate.

        Raises
        ------
        InputError
            If the file is malformed, or exceeds `limits.MAX_CERTIFICATE_BYTES`.

        Examples
        --------
        >>> from provenn.capacity import Certificate, certify_capacity
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> certificate = certify_capacity([1, 2, 2, 2])
        >>> with TemporaryDirectory() as directory:
        ...     certificate.save(Path(directory, "certificate.json"))
        ...     Certificate.load(Path(directory, "certificate.json")).bound
        4
        """
        return cls.from_dict(read_json(path))


def read_json(path: str | os.PathLike[str]) -> object:
    """Parse the JSON file `path`, of at most `limits.MAX_CERTIFICATE_BYTES`."""
    text = read_text(path, limits.MAX_CERTIFICATE_BYTES)
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError(f"Cannot read {os.fspath(path)} as JSON: it is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"Cannot read {os.fspath(path)} as JSON: {error}.") from None


def _serialize_number(number: ExactNumber) -> int | str:
    """Return `number` as a string if it is a fraction, or an integer that other JSON parsers would round."""
    return int(number) if number.denominator == 1 and abs(number.numerator) < 2**53 else str(Fraction(number))


def _parse_block(data: Mapping[str, object]) -> Minor | Diagonal:
    modulus = _validate_type(data["modulus"], int)
    if "bases" in data:
        bases = tuple(map(_parse_indices, _validate_iterable(data["bases"])))
        return Diagonal(bases, _validate_type(data["rank"], int), modulus)
    rows, columns = _parse_indices(data["rows"]), _parse_indices(data["columns"])
    return Minor(rows, columns, _validate_type(data["determinant"], int), modulus)


def _parse_indices(values: object) -> tuple[int, ...]:
    return tuple(_validate_type(value, int) for value in _validate_iterable(values))


def _validate_iterable(values: object) -> Iterable[object]:
    if not isinstance(values, Iterable):
        raise TypeError(f"expected a list, not {values!r:.40}")
    return values


def _validate_type[T](value: object, expected_type: type[T]) -> T:
    if type(value) is not expected_type:
        raise TypeError(f"expected a value of type {expected_type.__name__}, not {value!r:.40}")
    return value
