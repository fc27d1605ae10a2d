"""DeepPoly bounds on every neuron over a box, in time slices short enough for timeouts and Ctrl-C."""

from collections.abc import Callable

from provenn._core.arrays import FloatArray
from provenn.compiler import compile_lazily
from provenn.networks.engine.deeppoly import DONE, tighten_bounds
from provenn.networks.engine.intervals import bound_activations
from provenn.networks.engine.layout import Node, PackedNetwork
from provenn.networks.search.packing import create_root_rows, create_workspace

SLICE_FUEL = 100_000_000  # a few hundredths of a second

_tighten_bounds, _bound_activations = compile_lazily(tighten_bounds), compile_lazily(bound_activations)


def compute_min_fuel(net: PackedNetwork) -> int:
    """Return the minimum fuel of a time slice on `net`: several times the interval pass that starts it."""
    return 20 * (len(net.in_edges.weights) + 16 * len(net.in_edges.start_columns) + 32 * len(net.bias))


def compute_neuron_bounds(
    net: PackedNetwork,
    lower: FloatArray,
    upper: FloatArray,
    *,
    first_neuron: int = 0,
    include_stable: bool = False,
    should_continue: Callable[[], bool] = lambda: True,
) -> FloatArray | None:
    """Return the `Node` arrays that bound every neuron over [`lower`, `upper`], or None on possible overflow.

    DeepPoly starts at `first_neuron`. After `should_continue` returns False, the remaining neurons get
    interval bounds only.
    """
    rows, workspace = create_root_rows(net, lower, upper), create_workspace(net)
    while True:
        workspace.fuel[0] = max(SLICE_FUEL, compute_min_fuel(net))
        state = _tighten_bounds(net, Node(*rows), workspace, first_neuron, 0, include_stable)
        if state < 0:
            return rows if state == DONE else None
        first_neuron = state if should_continue() else len(net.bias)


def compute_activation_bounds(net: PackedNetwork, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper bound of every activation, for the `Node` arrays in `rows`."""
    workspace = create_workspace(net)
    _bound_activations(net, Node(*rows), workspace)
    return workspace.interval_lower, workspace.interval_upper
