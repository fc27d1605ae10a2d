"""An ONNX model in two forms: a `Network` for the analysis, and a session that validates the results."""

from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import FloatArray
from provenn.errors import InputError
from provenn.networks.engine.layout import PackedNetwork
from provenn.networks.formats.onnx.graph import get_input_types
from provenn.networks.formats.onnx.lowering import lower_graph
from provenn.networks.network import Arithmetic
from provenn.networks.runtime import Runtime
from provenn.networks.search.neuron_bounds import compute_activation_bounds, compute_neuron_bounds
from provenn.networks.search.packing import pack_network
from provenn.networks.search.solver import widen_for_conversion
from provenn.networks.self_check import MISMATCH_MESSAGE, InputBox, check_tensors, sample_probes

if TYPE_CHECKING:
    from onnx import ModelProto


class Model:
    """The function from the inputs of `proto` to the tensors `output_names`, by default its outputs.

    Input and output elements are indexed in C order, with the tensors concatenated.
    """

    def __init__(self, proto: ModelProto, output_names: list[str] | None = None) -> None:
        output_names = output_names or [output.name for output in proto.graph.output]
        self.network, self._trace = lower_graph(proto, output_names)
        self._proto = proto
        self._runtime = Runtime(proto, output_names)
        self._packed_networks: dict[Arithmetic, PackedNetwork] = {}
        is_float32 = all(dtype is np.float32 for _, dtype in get_input_types(proto).values())
        self.dtype: type[np.floating] = np.float32 if is_float32 else np.float64

    def execute(self, point: FloatArray) -> FloatArray:
        """Return onnxruntime's outputs at `point`, flattened."""
        return np.concatenate([np.ravel(output) for output in self._runtime.run(point)]).astype(np.float64)

    def get_packed_network(self, arithmetic: Arithmetic) -> PackedNetwork:
        if arithmetic not in self._packed_networks:
            self._packed_networks[arithmetic] = pack_network(self.network, arithmetic)
        return self._packed_networks[arithmetic]

    def bound_outputs(
        self, lower: FloatArray, upper: FloatArray, arithmetic: Arithmetic
    ) -> tuple[FloatArray, FloatArray]:
        """Return bounds on the outputs for the near-point box from `lower` to `upper`, in one time slice."""
        net, outputs = self.get_packed_network(arithmetic), self.network.outputs
        rows = compute_neuron_bounds(
            net,
            *widen_for_conversion(lower, upper, arithmetic),
            first_neuron=int(outputs.min()),
            include_stable=True,
            should_continue=lambda: False,
        )
        if rows is None:
            return np.full(len(outputs), -np.inf), np.full(len(outputs), np.inf)
        lower_bounds, upper_bounds = compute_activation_bounds(net, rows)
        return lower_bounds[outputs], upper_bounds[outputs]

    def run_self_check(self, boxes: list[InputBox]) -> None:
        """Raise InputError if the network differs from onnxruntime at probes sampled mainly from `boxes`."""
        probes = sample_probes(boxes)
        # Execute first, so that a model that onnxruntime cannot run is not reported as a mismatch.
        probe_outputs = [self.execute(probe) for probe in probes]
        check_tensors(self._proto, self.network, self._trace, probes)
        # End to end: the uninstrumented, optimized graph against the verifier's own bounds.
        for index, (probe, outputs) in enumerate(zip(probes, probe_outputs, strict=True)):
            lower, upper = self.bound_outputs(probe, probe, Arithmetic.FLOAT32)
            if outputs.shape != lower.shape or np.any((outputs < lower) | (outputs > upper)):
                raise InputError(f"{MISMATCH_MESSAGE}: the model's outputs differ at probe {index}.")
