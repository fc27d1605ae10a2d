"""Convolutional arithmetic circuits (Isabelle: convnet). The constructors enforce validity (valid_net)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from provenn import limits
from provenn._core.arrays import ObjectArray
from provenn.capacity.arithmetic import ExactArrayLike, convert_to_exact
from provenn.capacity.sizes import validate_size
from provenn.errors import InputError


@dataclass(frozen=True, eq=False)
class Circuit:
    """The base class of `Input`, `Conv` and `Pool`: a multilinear function from vectors to a vector.

    Attributes
    ----------
    width : int
        The length of the output vector.
    input_sizes : tuple of int
        The length of each input vector.
    nesting_depth : int
        The number of nodes on the longest path from this node to an input.

    Examples
    --------
    >>> from provenn.capacity import Input, Pool
    >>> circuit = Pool(Input(2), Input(2))
    >>> circuit.input_sizes, circuit.width
    ((2, 2), 2)
    """

    width: int = field(init=False, repr=False)
    input_sizes: tuple[int, ...] = field(init=False, repr=False)
    nesting_depth: int = field(init=False, repr=False)

    def _set_shape(self, width: int, input_sizes: tuple[int, ...], *children: Circuit) -> None:
        nesting_depth = 1 + max((child.nesting_depth for child in children), default=0)
        validate_size(nesting_depth, limits.MAX_CIRCUIT_NESTING, "The circuit is nested {} levels deep")
        if width < 1:
            raise InputError(f"The width of a circuit node must be at least 1, not {width}.")
        vars(self).update(width=width, input_sizes=input_sizes, nesting_depth=nesting_depth)


@dataclass(frozen=True, eq=False)
class Input(Circuit):
    """A circuit node that returns one input vector.

    Parameters
    ----------
    size : int
        The length of the vector.

    Examples
    --------
    >>> from provenn.capacity import Input, evaluate
    >>> evaluate(Input(2), [[3, 4]]).tolist()
    [3, 4]
    """

    size: int

    def __post_init__(self) -> None:
        self._set_shape(self.size, (self.size,))


@dataclass(frozen=True, eq=False, init=False)
class Conv(Circuit):
    """A circuit node that multiplies its child's output by a matrix, with no bias and no activation.

    Parameters
    ----------
    weights : array_like of shape (width, child.width)
        The matrix. It is stored as an object array of exact `int` and `Fraction` values.
    child : Circuit
        The operand.

    Raises
    ------
    InputError
        If `weights` has the wrong shape, or an entry that is not a finite real number.

    Examples
    --------
    >>> from provenn.capacity import Conv, Input, evaluate
    >>> evaluate(Conv([[1, 2]], Input(2)), [[3, 4]]).tolist()
    [11]
    """

    weights: ObjectArray
    child: Circuit

    def __init__(self, weights: ExactArrayLike, child: Circuit) -> None:
        matrix = convert_to_exact(weights)
        if matrix.ndim != 2 or matrix.shape[1] != child.width:
            raise InputError(
                f"weights must be a matrix with {child.width} columns, the width of child, "
                f"not an array of shape {matrix.shape}."
            )
        vars(self).update(weights=matrix, child=child)
        self._set_shape(len(matrix), child.input_sizes, child)


@dataclass(frozen=True, eq=False)
class Pool(Circuit):
    """A circuit node that computes the elementwise product of its children's outputs (product pooling).

    Parameters
    ----------
    left, right : Circuit
        The operands. The inputs of `left` precede those of `right`.

    Raises
    ------
    InputError
        If the widths of `left` and `right` differ.

    Examples
    --------
    >>> from provenn.capacity import Input, Pool, evaluate
    >>> evaluate(Pool(Input(2), Input(2)), [[1, 2], [3, 4]]).tolist()
    [3, 8]
    """

    left: Circuit
    right: Circuit

    def __post_init__(self) -> None:
        if self.left.width != self.right.width:
            raise InputError(
                f"left and right must have equal widths, not {self.left.width} and {self.right.width}."
            )
        self._set_shape(
            self.left.width, self.left.input_sizes + self.right.input_sizes, self.left, self.right
        )


def count_weights(circuit: Circuit, shared: bool = False) -> int:
    """Count the weights of `circuit` (Isabelle: count_weights).

    Parameters
    ----------
    circuit : Circuit
        The root node of the circuit.
    shared : bool, default False
        Whether both children of a Pool use the same weights.

    Returns
    -------
    int
        The length of the weight vector.

    Examples
    --------
    >>> from provenn.capacity import count_weights, deep_model
    >>> circuit = deep_model([1, 2, 2])
    >>> count_weights(circuit), count_weights(circuit, shared=True)
    (10, 6)
    """
    match circuit:
        case Conv(weights, child):
            return weights.size + count_weights(child, shared)
        case Pool(left, right):
            counts = count_weights(left, shared), count_weights(right, shared)
            return max(counts) if shared else sum(counts)
    return 0


def insert_weights(circuit: Circuit, weights: ExactArrayLike, shared: bool = False) -> Circuit:
    """Return a copy of `circuit` with the weight vector `weights` (Isabelle: insert_weights).

    Parameters
    ----------
    circuit : Circuit
        The root node of the circuit.
    weights : array_like
        The matrices of the Conv nodes in pre-order, each in row-major order.
    shared : bool, default False
        Whether both children of a Pool start at the same index of `weights`.

    Returns
    -------
    Circuit
        A circuit of the same shape.

    Raises
    ------
    InputError
        If the length of `weights` is not `count_weights(circuit, shared)`.

    Examples
    --------
    >>> from provenn.capacity import Conv, Input, insert_weights
    >>> insert_weights(Conv([[0, 0]], Input(2)), [3, 4]).weights.tolist()
    [[3, 4]]
    """
    flat_weights = convert_to_exact(weights).ravel()
    actual_count, expected_count = len(flat_weights), count_weights(circuit, shared)
    if actual_count != expected_count:
        message = f"The circuit takes {expected_count:,} weights, but weights has {actual_count:,}."
        if actual_count == count_weights(circuit, not shared):
            message += f" That count matches {'separate' if shared else 'shared'} weights."
        raise InputError(message)

    def fill_node(node: Circuit, start: int) -> tuple[Circuit, int]:
        match node:
            case Conv(old_weights, child):
                matrix_end = start + old_weights.size
                new_child, end = fill_node(child, matrix_end)
                return Conv(flat_weights[start:matrix_end].reshape(old_weights.shape), new_child), end
            case Pool(left, right):
                new_left, left_end = fill_node(left, start)
                new_right, right_end = fill_node(right, start if shared else left_end)
                return Pool(new_left, new_right), max(left_end, right_end)
        return node, start

    return fill_node(circuit, 0)[0]


def iterate_convs(circuit: Circuit) -> Iterator[Conv]:
    """Yield the Conv nodes of `circuit` in pre-order."""
    match circuit:
        case Conv(_, child):
            yield circuit
            yield from iterate_convs(child)
        case Pool(left, right):
            yield from iterate_convs(left)
            yield from iterate_convs(right)


def replace_nodes(circuit: Circuit, get_replacement: Callable[[Circuit], Circuit | None]) -> Circuit:
    """Replace, from left to right, each topmost node of `circuit` for which `get_replacement` is not None."""
    replacement = get_replacement(circuit)
    match circuit:
        case Conv(weights, child) if replacement is None:
            return Conv(weights, replace_nodes(child, get_replacement))
        case Pool(left, right) if replacement is None:
            return Pool(replace_nodes(left, get_replacement), replace_nodes(right, get_replacement))
    return replacement or circuit
