"""The robustness backend for ONNX classifiers."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray
from provenn._core.deadline import Deadline
from provenn.errors import InputError
from provenn.networks.formats.onnx.graph import get_opset, load_model
from provenn.networks.formats.onnx.head import find_head
from provenn.networks.model import Model
from provenn.networks.network import Arithmetic
from provenn.networks.property import Atom, Case, Region
from provenn.networks.runtime import Runtime
from provenn.networks.search.replay import clip_to_region
from provenn.networks.search.solver import Solver, Verdict, Witness, compile_kernels
from provenn.networks.self_check import select_boxes
from provenn.perturbation.backends.protocol import Decision, Status

if TYPE_CHECKING:
    from onnx import ModelProto

# In onnxruntime, Softmax preserves the order of two scores that differ by more than this, and Sigmoid is on
# the correct side of 1/2 at this distance from 0.
SCORE_GAP = Fraction(1, 2**16)

_STATUS_BY_VERDICT = {
    Verdict.UNSAT: Status.ROBUST,
    Verdict.SAT: Status.FRAGILE,
    Verdict.UNKNOWN: Status.UNKNOWN,
}


class _Classifier:
    def __init__(self, content: bytes) -> None:
        proto = load_model(content)
        self.head = find_head(proto)
        self.model = Model(proto, [self.head.scores])
        self._runtime = Runtime(proto, [self.head.prediction])
        self.class_count = len(self.model.network.outputs)
        if self.class_count == 1 and (self.head.axes or self.head.logit is None):
            raise InputError(
                "The model has 1 output, but a classifier needs a score for each class or a final Sigmoid."
            )
        if self.head.axes:
            self._validate_axes(proto)
        if self.head.logit is not None and self.class_count == 1 + self.head.has_complement:
            self.model = Model(proto, [self.head.logit])  # only its sign matters
        self.solver = Solver(self.model.network, Arithmetic.FLOAT32)

    def _validate_axes(self, proto: ModelProto) -> None:
        operands = Runtime(proto, [name for _, name, _ in self.head.axes]).run(
            np.zeros(self.model.network.input_count)
        )
        for (operator, _, axis), operand in zip(self.head.axes, operands, strict=True):
            if operator != "ArgMax" and get_opset(proto) < 13:
                compared_count = math.prod(operand.shape[1 if axis is None else axis :])
            else:
                compared_count = operand.shape[(0 if operator == "ArgMax" else -1) if axis is None else axis]
            if compared_count != self.class_count:
                raise InputError(
                    f"The {operator} must run over all {self.class_count} scores of one input, "
                    f"not over {compared_count}."
                )

    def predict(self, point: FloatArray) -> object:
        values = np.ravel(self._runtime.run(point)[0])
        if self.head.is_label:
            return values[0]
        return int(values[0] > 0.5) if self.class_count == 1 else int(values.argmax())

    def decide_box(self, point: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float) -> Decision:
        deadline = Deadline(timeout)
        prediction, scores = self.predict(point), self.model.execute(point)

        def validate_witness(candidate: FloatArray, region: Region, case: Case) -> Witness | None:
            inputs = np.array(clip_to_region(candidate, region, case, self.model.dtype), np.float64)
            return Witness(inputs, self.model.execute(inputs)) if self.predict(inputs) != prediction else None

        region = Region(lower.tolist(), upper.tolist(), self._build_violation_cases(scores))
        outcome = self.solver.solve([region], validate_witness, deadline)
        return Decision(
            _STATUS_BY_VERDICT[outcome.verdict],
            outcome.witness.inputs if outcome.witness else None,
            outcome.reason.value,
        )

    def _build_violation_cases(self, scores: FloatArray) -> list[Case]:
        """Return one case per target class, in which the largest of `scores` loses its margin over it."""
        first_output, one = self.model.network.input_count, Fraction(1)
        if len(scores) == 1:
            return [(Atom(((first_output, one if scores[0] > 0 else -one),), -SCORE_GAP),)]
        predicted_class, min_gap = int(scores.argmax()), SCORE_GAP * self.head.is_normalized
        return [
            (Atom(((first_output + predicted_class, one), (first_output + target_class, -one)), -min_gap),)
            for target_class in range(self.class_count)
            if target_class != predicted_class
        ]


@lru_cache(maxsize=1)
def _load_classifier(content: bytes) -> _Classifier:
    """Parse the serialized model `content`. It is cached, because a worker receives it with every batch."""
    return _Classifier(content)


class NetworkBackend:
    """The backend for an ONNX classifier. Each row is one flattened network input.

    Like `unsat`, the status `robust` applies to both real and float32 arithmetic.
    """

    feature_names = None
    has_nan_support = False

    def __init__(self, model: object) -> None:
        self._content: bytes = load_model(model).SerializeToString()
        self.feature_count = _load_classifier(self._content).model.network.input_count
        self._is_validated = False

    def predict(self, points: FloatArray) -> AnyArray:
        classifier = _load_classifier(self._content)
        return np.array([classifier.predict(point) for point in points])

    def decide_boxes(
        self, points: FloatArray, lower: FloatArray, upper: FloatArray, timeout: float
    ) -> list[Decision]:
        compile_kernels()
        classifier = _load_classifier(self._content)
        if len(points) and not self._is_validated:
            classifier.model.run_self_check(select_boxes(list(zip(lower, upper, strict=True))))
            self._is_validated = True
        return [classifier.decide_box(*box, timeout) for box in zip(points, lower, upper, strict=True)]
