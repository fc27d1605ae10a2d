"""The deep model and the shallow model."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from provenn import limits
from provenn.capacity.arithmetic import ExactArrayLike
from provenn.capacity.circuit import Circuit, Conv, Input, Pool, insert_weights
from provenn.capacity.sizes import validate_size
from provenn.errors import InputError


@dataclass(frozen=True)
class Architecture:
    """The shape of a deep model (Isabelle: deep_model_correct_params).

    Parameters
    ----------
    widths : iterable of int
        Three or more positive widths, from output to input.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.

    Attributes
    ----------
    widths : tuple of int
        The widths, from output to input.
    shared : bool
        Whether weights are shared within each level.

    Raises
    ------
    InputError
        If `widths` is malformed, or implies more than `limits.MAX_CIRCUIT_INPUTS` inputs.

    Examples
    --------
    >>> from provenn.capacity import Architecture
    >>> architecture = Architecture([1, 2, 2, 2])
    >>> architecture.input_count, architecture.weight_count, architecture.bound
    (4, 26, 4)
    """

    widths: tuple[int, ...]
    shared: bool = False

    def __init__(self, widths: Iterable[int], shared: bool = False) -> None:
        try:
            int_widths = tuple(map(operator.index, widths))
        except TypeError:
            raise InputError(f"widths must be a list of integers, not {widths!r:.60}.") from None
        if len(int_widths) < 3 or min(int_widths) < 1:
            raise InputError(
                "widths must be three or more positive integers, from output to input, as in 1,2,2,2, "
                f"not {list(int_widths)!r:.60}."
            )
        vars(self).update(widths=int_widths, shared=bool(shared))
        validate_size(self.input_count, limits.MAX_CIRCUIT_INPUTS, "The deep model has {} inputs")

    @property
    def input_count(self) -> int:
        """The number N of input vectors."""
        return 1 << (len(self.widths) - 2)

    @property
    def n_half(self) -> int:
        """Half the number of inputs (Isabelle: N_half)."""
        return self.input_count // 2

    @property
    def r(self) -> int:
        """The smaller of the last two widths (Isabelle: r)."""
        return min(self.widths[-2:])

    @property
    def bound(self) -> int:
        """r^N_half: a lower bound on the width of an equivalent shallow model, for almost all weights."""
        return int(self.r**self.n_half)

    @property
    def weight_count(self) -> int:
        """The length of the weight vector (Isabelle: weight_space_dim)."""
        return sum(
            row_count * column_count << (0 if self.shared else level)
            for level, (row_count, column_count) in enumerate(pairwise(self.widths))
        )

    @property
    def degree(self) -> int:
        """The total degree of `polynomial`: each term of an entry has one weight from every Conv."""
        return self.bound * (2 * self.input_count - 1)

    def count_shallow_weights(self, width: int) -> int:
        """Count the weights of the shallow model of `width` with the same inputs, outputs and sharing.

        Parameters
        ----------
        width : int
            The width of the shallow model.

        Returns
        -------
        int
            The length of its weight vector.

        Examples
        --------
        >>> from provenn.capacity import Architecture
        >>> Architecture([1, 2, 2, 2]).count_shallow_weights(4)
        36
        """
        return width * (self.widths[0] + self.widths[-1] * (1 if self.shared else self.input_count))


def validate_weight_count(architecture: Architecture) -> None:
    """Raise InputError if a circuit of `architecture` has too many weights to construct."""
    separate_count = Architecture(architecture.widths).weight_count
    validate_size(
        separate_count, limits.MAX_CIRCUIT_WEIGHTS, "Without sharing, the deep model has {} weights"
    )


def deep_model(widths: Iterable[int], weights: ExactArrayLike | None = None, shared: bool = False) -> Circuit:
    """Build the deep model with `widths` (Isabelle: deep_model_l).

    It is a Conv on a Pool of two deep models, recursively, with a Conv on each input.

    Parameters
    ----------
    widths : iterable of int
        Three or more positive widths, from output to input.
    weights : array_like, optional
        The weight vector, in the order of `insert_weights`. By default all weights are 0.
    shared : bool, default False
        Whether the Conv nodes of each level share one weight matrix.

    Returns
    -------
    Circuit
        A circuit with `2 ** (len(widths) - 2)` inputs.

    Raises
    ------
    InputError
        If `widths` or `weights` is malformed, or the model exceeds a limit.

    Examples
    --------
    >>> from provenn.capacity import deep_model
    >>> deep_model([1, 2, 2, 3]).input_sizes
    (3, 3, 3, 3)
    """
    architecture = Architecture(widths, shared)
    validate_weight_count(architecture)
    *upper_widths, leaf_width, input_size = architecture.widths
    circuit = _create_zero_conv(leaf_width, Input(input_size))
    for width in reversed(upper_widths):
        circuit = _create_zero_conv(width, Pool(circuit, circuit))
    return circuit if weights is None else insert_weights(circuit, weights, shared)


def shallow_model(
    output_count: int,
    width: int,
    input_size: int,
    input_count: int,
    weights: ExactArrayLike | None = None,
    shared: bool = False,
) -> Circuit:
    """Build the shallow model of `width` (Isabelle: shallow_model Y Z M n, with n = `input_count` - 1).

    It is a Conv on the elementwise product of one Conv per input.

    Parameters
    ----------
    output_count : int
        The length Y of the output vector.
    width : int
        The width Z of the hidden layer.
    input_size : int
        The length M of each input vector.
    input_count : int
        The number N of input vectors.
    weights : array_like, optional
        The weight vector, in the order of `insert_weights`. By default all weights are 0.
    shared : bool, default False
        Whether all inputs share one weight matrix.

    Returns
    -------
    Circuit
        The shallow circuit.

    Raises
    ------
    InputError
        If a size is not positive, `weights` is malformed, or the model exceeds a limit.

    Examples
    --------
    >>> from provenn.capacity import count_weights, shallow_model
    >>> count_weights(shallow_model(1, 4, 2, 4))
    36
    """
    if min(sizes := (output_count, width, input_size, input_count)) < 1:
        raise InputError(f"output_count, width, input_size and input_count must be positive, not {sizes}.")
    weight_count = width * (output_count + input_count * input_size)
    validate_size(weight_count, limits.MAX_CIRCUIT_WEIGHTS, "The shallow model has {} weights")
    leaf = product = _create_zero_conv(width, Input(input_size))
    for _ in range(input_count - 1):
        product = Pool(leaf, product)
    circuit = _create_zero_conv(output_count, product)
    return circuit if weights is None else insert_weights(circuit, weights, shared)


def _create_zero_conv(width: int, child: Circuit) -> Circuit:
    return Conv(np.zeros((width, child.width), dtype=object), child)
