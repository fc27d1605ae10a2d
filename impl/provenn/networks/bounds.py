"""`provenn.output_bounds`: DeepPoly bounds on a network's outputs over a box of inputs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from provenn._core.arrays import FloatArray
from provenn._core.validation import validate_float_array
from provenn.domains import Box, Interval
from provenn.errors import InputError
from provenn.networks.formats.onnx.graph import ModelSource, load_model
from provenn.networks.formats.sources import Source
from provenn.networks.model import Model
from provenn.networks.network import ArithmeticName, parse_arithmetic
from provenn.networks.plot import plot_layers
from provenn.networks.search.neuron_bounds import compute_activation_bounds, compute_neuron_bounds
from provenn.networks.search.solver import widen_for_conversion

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class LayerBounds(NamedTuple):
    """Bounds on the values of one layer.

    Attributes
    ----------
    name : str
        ``"input"``, ``"output"``, or the name of an activation node.
    lower, upper : ndarray
        The DeepPoly bounds, one per neuron.
    interval_lower, interval_upper : ndarray
        The bounds from interval propagation alone.

    Examples
    --------
    >>> import onnx.parser, provenn
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    ... )
    >>> layer = provenn.output_bounds(model, -1, 2).layers[0]
    >>> print(layer.name, layer.lower, layer.upper)
    input [-1.] [2.]
    """

    name: str
    lower: FloatArray
    upper: FloatArray
    interval_lower: FloatArray
    interval_upper: FloatArray


@dataclass(frozen=True, eq=False)
class Bounds:
    """The result of `output_bounds`. All bounds are sound, and infinite if overflow is possible.

    Attributes
    ----------
    layers : tuple of LayerBounds
        The bounds on the input, on each activation and on the output.
    lower, upper : ndarray
        The bounds on the flattened outputs.
    box : Box
        The same bounds as a `Box`.

    Examples
    --------
    >>> import onnx.parser, provenn
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    ... )
    >>> bounds = provenn.output_bounds(model, -1, 2)
    >>> [1.5] in bounds.box, [2.5] in bounds.box
    (True, False)
    """

    layers: tuple[LayerBounds, ...]

    @property
    def lower(self) -> FloatArray:
        """The lower bound of each output."""
        return self.layers[-1].lower

    @property
    def upper(self) -> FloatArray:
        """The upper bound of each output."""
        return self.layers[-1].upper

    @property
    def box(self) -> Box:
        """The output bounds as a `Box`."""
        return Box(map(Interval, self.lower.tolist(), self.upper.tolist(), strict=True))

    def plot(self, path: Source | None = None) -> Figure:
        """Plot the interval and DeepPoly bounds of each layer. This needs the ``plots`` extra.

        Parameters
        ----------
        path : path, optional
            The file to save the figure to. Its extension selects the format.

        Returns
        -------
        matplotlib.figure.Figure
            The range of each neuron, above the mean width in each layer.

        Examples
        --------
        >>> import onnx.parser, provenn
        >>> model = onnx.parser.parse_model(
        ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
        ... )
        >>> provenn.output_bounds(model, -1, 2).plot().axes[0].get_title()
        'Bounds by layer'
        """
        return plot_layers(
            [layer.name for layer in self.layers],
            [(layer.interval_lower, layer.interval_upper) for layer in self.layers],
            [(layer.lower, layer.upper) for layer in self.layers],
            path,
        )

    def __repr__(self) -> str:
        return f"Bounds(lower={self.lower}, upper={self.upper})"


def output_bounds(
    model: ModelSource,
    lower: ArrayLike | Box,
    upper: ArrayLike | None = None,
    *,
    arithmetic: ArithmeticName = "float32",
) -> Bounds:
    """Bound the outputs of an ONNX network over a box of inputs, by one DeepPoly pass without splitting.

    Parameters
    ----------
    model : path, bytes or onnx.ModelProto
        The network.
    lower : float, array_like or Box
        The lower bound of every input or of each input, or the whole box.
    upper : float or array_like, optional
        The upper bound of every input or of each input. It is required unless `lower` is a `Box`.
    arithmetic : {"float32", "real"}, default "float32"
        With ``"float32"``, the bounds hold over the reals and for float32 execution in any summation order.
        With ``"real"``, they hold over the reals only.

    Returns
    -------
    Bounds
        The bounds on the outputs and on each layer.

    Raises
    ------
    InputError
        If the box is empty, has the wrong size or has NaN or masked bounds, or if `model` is unsupported.

    Examples
    --------
    >>> import onnx.parser, provenn
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    ... )
    >>> bounds = provenn.output_bounds(model, 1, 2)
    >>> print(bounds.lower.round(3), bounds.upper.round(3))
    [1.] [2.]
    """
    mode, loaded_model = parse_arithmetic(arithmetic), Model(load_model(model))
    network = loaded_model.network
    if isinstance(lower, Box) != (upper is None):
        raise InputError(
            "`upper` must be None exactly if `lower` is a Box, but their types are "
            f"{type(upper).__name__} and {type(lower).__name__}."
        )
    if isinstance(lower, Box):
        lower, upper = np.array([(side.lower, side.upper) for side in lower.sides]).T
    box_lower = _validate_input_bounds(lower, "lower", network.input_count)
    box_upper = _validate_input_bounds(upper, "upper", network.input_count)
    if np.any(box_lower > box_upper):
        i = np.argmax(box_lower > box_upper)
        raise InputError(
            f"The box is empty: lower[{i}] = {box_lower[i]} exceeds upper[{i}] = {box_upper[i]}."
        )
    loaded_model.run_self_check([(box_lower, box_upper)])
    net, box = loaded_model.get_packed_network(mode), widen_for_conversion(box_lower, box_upper, mode)
    unbounded = np.full(len(network), np.inf)
    columns: list[FloatArray] = []
    for first_neuron in (0, len(network)):  # DeepPoly, then intervals only
        rows = compute_neuron_bounds(net, *box, first_neuron=first_neuron, include_stable=True)
        columns += (-unbounded, unbounded) if rows is None else compute_activation_bounds(net, rows)
    return Bounds(
        tuple(LayerBounds(name, *(column[neurons] for column in columns)) for name, neurons in network.layers)
    )


def _validate_input_bounds(values: object, name: str, input_count: int) -> FloatArray:
    """Return `values`, the argument `name`, as a flat array of `input_count` bounds."""
    bounds = validate_float_array(values, name)
    if bounds.ndim and bounds.size != input_count:
        raise InputError(f"The network has {input_count} inputs, but `{name}` has {bounds.size} elements.")
    return bounds.ravel() + np.zeros(input_count)
