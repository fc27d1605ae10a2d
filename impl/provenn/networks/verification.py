"""`provenn.verify`: decides a VNN-LIB property of an ONNX network."""

import os
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from provenn import limits
from provenn._core.arrays import FloatArray
from provenn._core.deadline import Deadline, validate_timeout
from provenn._core.parallel.jobs import resolve_worker_count
from provenn.errors import InputError
from provenn.networks.formats.onnx.graph import ModelSource, load_model
from provenn.networks.formats.sources import Source, read_text
from provenn.networks.formats.vnnlib import parse_property
from provenn.networks.model import Model
from provenn.networks.network import Arithmetic, ArithmeticName, parse_arithmetic
from provenn.networks.property import Property
from provenn.networks.search import replay
from provenn.networks.search.solver import Reason, Solver, Verdict, compile_kernels
from provenn.networks.self_check import select_boxes
from provenn.networks.validation import validate_limit


@dataclass(frozen=True, eq=False)
class Verification:
    """The result of `verify`. It is true if the verdict is ``"unsat"``.

    Attributes
    ----------
    verdict : {"unsat", "sat", "unknown"}
        ``"unsat"``: the property holds. ``"sat"``: `counterexample` violates it. ``"unknown"``: see `reason`.
    arithmetic : {"float32", "real"}
        The arithmetic that the verdict applies to.
    counterexample : ndarray or None
        The values of X_0, X_1, ... if the verdict is ``"sat"``.
    outputs : ndarray or None
        The values of Y_0, Y_1, ... at `counterexample`.
    reason : str
        Why the verdict is ``"unknown"``, or that no input satisfies the property's constraints. Otherwise
        empty. It is a member of a string enumeration.
    seconds : float
        The wall-clock time, excluding file reading and compilation.
    node_count : int
        The number of branch-and-bound nodes visited.

    Examples
    --------
    >>> import onnx.parser, provenn
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    ... )
    >>> prop = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (and (<= 0 X_0 1) (>= Y_0 1)))"
    >>> result = provenn.verify(model, prop)
    >>> print(result.verdict, bool(result), result.counterexample, result.outputs)
    sat False [1.] [1.]
    """

    verdict: Verdict
    arithmetic: Arithmetic
    counterexample: FloatArray | None = None
    outputs: FloatArray | None = None
    reason: Reason = Reason.NONE
    seconds: float = 0.0
    node_count: int = field(default=0, repr=False)

    def __bool__(self) -> bool:
        return self.verdict is Verdict.UNSAT

    @property
    def status(self) -> str:
        """The VNN-COMP status: the verdict, or ``"timeout"`` if it is unknown because of the timeout."""
        return "timeout" if self.reason is Reason.TIMEOUT else str(self.verdict)

    def format_result_file(self) -> str:
        """Format the result as a VNN-COMP result file.

        Returns
        -------
        str
            The status on the first line, followed by the counterexample if there is one.

        Examples
        --------
        >>> import onnx.parser, provenn
        >>> model = onnx.parser.parse_model(
        ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
        ... )
        >>> prop = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (and (<= 0 X_0 1) (>= Y_0 1)))"
        >>> print(provenn.verify(model, prop).format_result_file(), end="")
        sat
        ((X_0 1.0)
         (Y_0 1.0))
        """
        if self.counterexample is None or self.outputs is None:
            return self.status + "\n"
        assignments = [
            f"({prefix}_{i} {np.format_float_positional(value, trim='0')})"
            for prefix, values in (("X", self.counterexample), ("Y", self.outputs))
            for i, value in enumerate(values)
        ]
        return "sat\n(" + "\n ".join(assignments) + ")\n"


def verify(
    model: ModelSource,
    prop: Source | Property,
    *,
    timeout: float | None = 60,
    arithmetic: ArithmeticName = "float32",
    jobs: int | None = None,
) -> Verification:
    """Decide a VNN-LIB property of an ONNX network.

    Parameters
    ----------
    model : path, bytes or onnx.ModelProto
        The network.
    prop : path or str
        A VNN-LIB 1 file, or its text. The assertions describe the violations.
    timeout : float or None, default 60
        In seconds, excluding file reading and compilation. None means no limit.
    arithmetic : {"float32", "real"}, default "float32"
        With ``"float32"``, ``"unsat"`` holds over the reals and for float32 execution in any summation order,
        and onnxruntime confirms a counterexample. With ``"real"``, both verdicts apply to the reals only.
    jobs : int, optional
        The number of threads. The default is one per core.

    Returns
    -------
    Verification
        The verdict, with a counterexample or a reason.

    Raises
    ------
    InputError
        If `model` or `prop` is malformed, unsupported or too large, or if `model` fails the self-check.

    Examples
    --------
    >>> import onnx.parser, provenn
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    ... )
    >>> prop = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (and (<= -1 X_0 1) (>= Y_0 2)))"
    >>> print(provenn.verify(model, prop).verdict)
    unsat
    """
    mode, timeout = parse_arithmetic(arithmetic), validate_timeout(timeout)
    thread_count = resolve_worker_count(jobs)
    proto, parsed_property = load_model(model), read_property(prop)
    loaded_model = Model(proto)
    _validate_variable_counts(loaded_model, parsed_property)
    compile_kernels()
    deadline, regions = Deadline(timeout), parsed_property.regions
    if not regions:
        return Verification(Verdict.UNSAT, mode, reason=Reason.EMPTY_INPUT_SET)
    loaded_model.run_self_check([region.round_outward() for region in select_boxes(regions)])
    solver = Solver(loaded_model.network, mode)
    real_validator = partial(replay.validate_over_reals, loaded_model)
    if mode is Arithmetic.REAL:
        outcome = solver.solve(regions, real_validator, deadline, thread_count)
    else:
        runtime_validator = partial(replay.validate_in_onnxruntime, loaded_model)
        outcome = solver.solve(regions, runtime_validator, deadline, thread_count, real_validator)
    inputs, outputs = outcome.witness or (None, None)
    return Verification(
        outcome.verdict, mode, inputs, outputs, outcome.reason, deadline.elapsed_seconds, outcome.node_count
    )


def read_property(prop: Source | Property) -> Property:
    """Parse `prop`, which is VNN-LIB text, the path of a VNN-LIB file, or already a `Property`."""
    if isinstance(prop, Property):
        return prop
    if isinstance(prop, str) and "(declare-" in prop:
        validate_limit(len(prop), limits.MAX_PROPERTY_BYTES, "bytes in the property")
        return parse_property(prop)
    if not isinstance(prop, str | os.PathLike):
        raise InputError(f"prop must be the path or the text of a VNN-LIB file, not {type(prop).__name__}.")
    text = read_text(prop, limits.MAX_PROPERTY_BYTES)
    try:
        return parse_property(text)
    except InputError as error:
        raise InputError(f"{os.fspath(prop)}: {error}") from None


def _validate_variable_counts(model: Model, prop: Property) -> None:
    input_count, output_count = model.network.input_count, len(model.network.outputs)
    if prop.input_count != input_count or prop.output_count > output_count:
        raise InputError(
            f"The property declares {prop.input_count} inputs and {prop.output_count} outputs,"
            f" but the network has {input_count} and {output_count}."
        )
