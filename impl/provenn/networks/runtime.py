"""Executes an ONNX model in onnxruntime."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.files import create_temporary_directory
from provenn.errors import InputError, import_extra
from provenn.networks.formats.onnx.graph import InputTypes, get_input_types

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession


class Runtime:
    """A session that runs one input at a time, by default with onnxruntime's default graph optimizations.

    `output_names` may include intermediate tensors. A point supplies the inputs in `input_types`, which
    defaults to all inputs of `proto`.
    """

    def __init__(
        self,
        proto: ModelProto,
        output_names: list[str],
        input_types: InputTypes | None = None,
        *,
        optimize: bool = True,
    ) -> None:
        self._input_types, self._output_names = input_types or get_input_types(proto), output_names
        if intermediate_names := set(output_names) - {output.name for output in proto.graph.output}:
            proto = type(proto).FromString(proto.SerializeToString())
            for name in intermediate_names:
                proto.graph.output.add(name=name)
        self._session = _create_session(proto, optimize=optimize)

    def run(self, point: FloatArray, other_inputs: dict[str, AnyArray] | None = None) -> list[AnyArray]:
        """Return the tensors `output_names` for the flattened input `point` and the named `other_inputs`."""
        feeds = dict(other_inputs or {})
        offset = 0
        with np.errstate(over="ignore"):
            for name, (shape, dtype) in self._input_types.items():
                feeds[name] = point[offset : offset + math.prod(shape)].astype(dtype).reshape(shape)
                offset += math.prod(shape)
        try:
            return list(self._session.run(self._output_names, feeds))
        except Exception as error:
            raise InputError(f"onnxruntime cannot run the model: {str(error).strip()}") from error


def optimize_model(proto: ModelProto) -> ModelProto:
    """Return the model that onnxruntime executes for `proto`, after its default graph optimizations."""
    with create_temporary_directory() as directory:
        optimized_path = directory / "optimized.onnx"
        _create_session(proto, optimized_path=optimized_path)
        optimized_proto: ModelProto = type(proto).FromString(optimized_path.read_bytes())
    if optimized_proto.ir_version < 4:
        # IR version 3 requires every initializer to be a graph input, which the optimizer does not maintain.
        optimized_proto.ir_version, input_names = 4, get_input_types(proto)
        del optimized_proto.graph.input[:]
        optimized_proto.graph.input.extend(value for value in proto.graph.input if value.name in input_names)
    return optimized_proto


def _create_session(
    proto: ModelProto, *, optimize: bool = True, optimized_path: Path | None = None
) -> InferenceSession:
    onnxruntime = import_extra("onnxruntime", "onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if optimized_path is not None:
        options.optimized_model_filepath = str(optimized_path)
    try:
        return onnxruntime.InferenceSession(
            proto.SerializeToString(), options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # onnxruntime's errors have no more specific base class
        raise InputError(f"onnxruntime cannot load the model: {str(error).strip()}") from error
