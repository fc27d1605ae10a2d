"""The arguments that an operator's lowering function receives for one graph node."""

from collections.abc import Callable
from dataclasses import dataclass

from provenn._core.arrays import AnyArray, IntArray
from provenn.errors import InputError
from provenn.networks.formats.onnx.builder import Builder
from provenn.networks.formats.onnx.signatures import Attributes, AttributeValue
from provenn.networks.formats.onnx.tensor import Tensor, create_constant

type Value = Tensor | AnyArray


@dataclass(frozen=True)
class OperatorCall:
    builder: Builder
    operands: list[Value | None]
    attributes: Attributes
    output_count: int

    def get_value(self, index: int) -> Value:
        operand = self.operands[index]
        if operand is None:
            raise InputError(f"operand {index + 1} is missing")
        return operand

    def get_tensor(self, index: int) -> Tensor:
        return convert_to_tensor(self.get_value(index))

    def materialize_operand(self, index: int) -> IntArray:
        return self.builder.materialize_neurons(self.get_tensor(index))

    def has_operand(self, index: int) -> bool:
        return index < len(self.operands) and self.operands[index] is not None

    def get_constant(self, index: int) -> AnyArray:
        operand = self.get_value(index)
        if isinstance(operand, Tensor):
            raise InputError(f"operand {index + 1} must be a constant")
        return operand

    def get_parameter(self, name: str, index: int, default: object = None) -> AttributeValue:
        """Return the attribute `name` (older opsets) or the constant operand `index` (newer opsets)."""
        return (
            self.get_constant(index).tolist()
            if self.has_operand(index)
            else self.attributes.get(name, default)
        )


type Operator = Callable[[OperatorCall], Value | list[Value]]


def convert_to_tensor(value: Value) -> Tensor:
    return value if isinstance(value, Tensor) else create_constant(value)
