"""Symbolic execution of a loop-free float kernel in real arithmetic, one path at a time."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import z3


@dataclass
class _Path:
    decisions: list[bool]  # the outcome of each comparison; True for a comparison without an entry
    conditions: list[z3.BoolRef] = field(default_factory=list)

    def decide_branch(self, condition: z3.BoolRef) -> bool:
        if len(self.conditions) == len(self.decisions):
            self.decisions.append(True)
        decision = self.decisions[len(self.conditions)]
        self.conditions.append(condition == decision)
        return decision


def _convert_to_term(value: SymbolicReal | float) -> z3.ArithRef:
    return value.term if isinstance(value, SymbolicReal) else z3.RealVal(Fraction(value))


def _lift_operator(operation: Callable[[Any, Any], Any]) -> Callable[[SymbolicReal, Any], Any]:
    def apply_operator(left: SymbolicReal, right: SymbolicReal | float) -> SymbolicReal | bool:
        term = operation(left.term, _convert_to_term(right))
        return left.path.decide_branch(term) if z3.is_bool(term) else SymbolicReal(term, left.path)

    return apply_operator


@dataclass(eq=False)
class SymbolicReal:
    """A Z3 real whose comparisons return the `bool` that the current path decides."""

    term: z3.ArithRef
    path: _Path

    __add__ = __radd__ = _lift_operator(operator.add)
    __mul__ = __rmul__ = _lift_operator(operator.mul)
    __sub__, __rsub__ = _lift_operator(operator.sub), _lift_operator(lambda left, right: right - left)
    __truediv__ = _lift_operator(operator.truediv)
    __lt__, __le__ = _lift_operator(operator.lt), _lift_operator(operator.le)
    __gt__, __ge__ = _lift_operator(operator.gt), _lift_operator(operator.ge)
    __eq__ = _lift_operator(operator.eq)

    def __abs__(self) -> SymbolicReal:
        return SymbolicReal(z3.Abs(self.term), self.path)

    def __bool__(self) -> bool:
        return self.path.decide_branch(self.term != 0)


def enumerate_paths(
    kernel: Callable[..., Any], functions: dict[str, z3.FuncDeclRef], *arguments: z3.ArithRef
) -> Iterator[tuple[z3.BoolRef, z3.ArithRef]]:
    """Yield the condition and the result of each path of `kernel`. `functions` replaces the `math` module."""
    path = _Path([])

    def apply_function(function: z3.FuncDeclRef, value: SymbolicReal | float) -> SymbolicReal:
        return SymbolicReal(function(_convert_to_term(value)), path)

    math_stub = SimpleNamespace(
        {name: partial(apply_function, function) for name, function in functions.items()}
    )
    symbolic_kernel = FunctionType(kernel.__code__, kernel.__globals__ | {"math": math_stub})
    while True:
        result = symbolic_kernel(*(SymbolicReal(argument, path) for argument in arguments))
        yield z3.And(path.conditions), _convert_to_term(result)
        if True not in path.decisions:
            return
        last_index = max(i for i, decision in enumerate(path.decisions) if decision)
        path = _Path([*path.decisions[:last_index], False])
