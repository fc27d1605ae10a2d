"""Boxes: Cartesian products of intervals, with one interval per dimension."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import reduce
from typing import Self

from provenn.domains.interval import Interval, convert_to_interval
from provenn.domains.scalars import Real, validate_exact_float
from provenn.errors import InputError
from provenn.kernels.intervals import lattice
from provenn.kernels.intervals.layers import propagate_layers
from provenn_spec.intervals import DenseLayer, IntervalBounds, is_dense_layer


@dataclass(frozen=True, init=False, repr=False)
class Box:
    """A Cartesian product of intervals: an axis-aligned bounding box.

    `<=` is the partial order (inclusion), `|` the join, `&` the meet and `in` the concretization (gamma). A
    box is also a sequence of its intervals.

    Parameters
    ----------
    sides : iterable of Interval, float or Fraction
        One interval per dimension. A number denotes a point interval.

    Attributes
    ----------
    sides : tuple of Interval
        The interval of each dimension. If one is empty, all are.

    Raises
    ------
    InputError
        If `sides` is empty, or has an element that is neither an interval nor a number.

    Examples
    --------
    >>> from provenn import Box, Interval
    >>> box = Box([Interval(0, 1), 2])
    >>> box
    [0, 1] x [2, 2]
    >>> (0.5, 2) in box
    True
    """

    sides: tuple[Interval, ...]

    def __init__(self, sides: Iterable[Interval | Real]) -> None:
        intervals = lattice.normalize_box([convert_to_interval(side).bounds for side in sides])
        if not intervals:
            raise InputError("sides must contain at least one interval, but is empty")
        object.__setattr__(self, "sides", tuple(Interval(*bounds) for bounds in intervals))

    @classmethod
    def _from_bounds(cls, intervals: Iterable[IntervalBounds]) -> Self:
        return cls(Interval(*bounds) for bounds in intervals)

    @classmethod
    def top(cls, dimension_count: int) -> Self:
        """Return the greatest element of the lattice.

        Parameters
        ----------
        dimension_count : int
            The number of dimensions, at least 1.

        Returns
        -------
        Box
            The box of all points.

        Examples
        --------
        >>> from provenn import Box
        >>> Box.top(2)
        (-inf, inf) x (-inf, inf)
        """
        return cls([Interval.top()] * dimension_count)

    @classmethod
    def bottom(cls, dimension_count: int) -> Self:
        """Return the least element of the lattice.

        Parameters
        ----------
        dimension_count : int
            The number of dimensions, at least 1.

        Returns
        -------
        Box
            The empty box.

        Examples
        --------
        >>> from provenn import Box
        >>> Box.bottom(2)
        empty x empty
        """
        return cls([Interval.bottom()] * dimension_count)

    @classmethod
    def alpha(cls, elements: Iterable[Box | Sequence[Real]]) -> Box:
        """Abstract the finite union of `elements`.

        Parameters
        ----------
        elements : iterable of Box or sequence of float
            The boxes and points in the union.

        Returns
        -------
        Box
            The smallest box that contains the union.

        Raises
        ------
        InputError
            If `elements` is empty, or its dimension counts differ.

        Examples
        --------
        >>> from provenn import Box
        >>> Box.alpha([(1, 3), (5, 7)])
        [1, 5] x [3, 7]
        """
        boxes = [Box(element) for element in elements]
        if not boxes:
            raise InputError(
                "elements is empty, so it has no dimension count; use Box.bottom(dimension_count)"
            )
        return reduce(Box.join, boxes)

    @property
    def _bounds(self) -> list[IntervalBounds]:
        return [side.bounds for side in self.sides]

    @property
    def is_bottom(self) -> bool:
        """Whether the box is empty."""
        return self.sides[0].is_bottom

    def __len__(self) -> int:
        return len(self.sides)

    def __iter__(self) -> Iterator[Interval]:
        return iter(self.sides)

    def __getitem__(self, axis: int) -> Interval:
        return self.sides[axis]

    def __contains__(self, point: Sequence[Real]) -> bool:
        self._validate_dimensions(point, "point")
        # A list, so that every coordinate is validated even if an earlier one is outside the box.
        return all([x in side for x, side in zip(point, self.sides, strict=True)])  # noqa: C419

    def __le__(self, other: Box) -> bool:
        self._validate_dimensions(other, "other")
        return lattice.is_box_within(self._bounds, other._bounds)

    def join(self, other: Box) -> Box:
        """Compute the least upper bound with `other`, as `self | other` does.

        Parameters
        ----------
        other : Box
            A box with the same number of dimensions.

        Returns
        -------
        Box
            The smallest box that contains both operands.

        Examples
        --------
        >>> from provenn import Box
        >>> Box([0, 1]).join(Box([2, 3]))
        [0, 2] x [1, 3]
        """
        self._validate_dimensions(other, "other")
        return Box._from_bounds(lattice.join_boxes(self._bounds, other._bounds))

    def meet(self, other: Box) -> Box:
        """Compute the greatest lower bound with `other`, as `self & other` does.

        Parameters
        ----------
        other : Box
            A box with the same number of dimensions.

        Returns
        -------
        Box
            The intersection of the operands.

        Examples
        --------
        >>> from provenn import Box, Interval
        >>> Box([Interval(0, 3)]).meet(Box([Interval(2, 4)]))
        [2, 3]
        """
        self._validate_dimensions(other, "other")
        return Box._from_bounds(lattice.meet_boxes(self._bounds, other._bounds))

    __or__, __and__ = join, meet

    def through(self, layers: Iterable[tuple[Iterable[Iterable[Real]], Iterable[Real], Real]]) -> Box:
        """Propagate the box through the dense `layers` by interval bound propagation (IBP).

        Parameters
        ----------
        layers : iterable of (weights, biases, negative_slope)
            Each layer has one row of weights and one bias per neuron, followed by a leaky ReLU. A
            `negative_slope` of 0 gives ReLU, and 1 gives no activation.

        Returns
        -------
        Box
            A box that contains the output, over the reals, for every point of this box.

        Raises
        ------
        InputError
            If a shape does not match, or a coefficient is not exactly a finite float.

        Examples
        --------
        >>> from provenn import Box, Interval
        >>> Box([Interval(-1, 0.5)]).through([([[1], [-1]], [0, 0], 0), ([[1, 1]], [0], 1)])
        [0, 1.5]
        """
        dense_layers, input_count = [], len(self)
        for index, (weights, biases, negative_slope) in enumerate(layers):
            layer = DenseLayer(
                [[validate_exact_float(weight, "weight") for weight in row] for row in weights],
                [validate_exact_float(bias, "bias") for bias in biases],
                validate_exact_float(negative_slope, "negative_slope"),
            )
            if not is_dense_layer(layer, input_count):
                raise InputError(f"layers[{index}] must have {input_count} weights and one bias per neuron")
            dense_layers.append(layer)
            input_count = len(layer.weights)
        return Box._from_bounds(propagate_layers(dense_layers, self._bounds, [[]] * (len(dense_layers) + 1)))

    def __repr__(self) -> str:
        return " x ".join(map(repr, self.sides))

    def _validate_dimensions(self, operand: Sized, name: str) -> None:
        if len(operand) != len(self):
            raise InputError(f"{name} must have {len(self)} dimensions, not {len(operand)}")
