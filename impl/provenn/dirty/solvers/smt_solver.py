"""Runs Z3 on SMT-LIB text, under a deadline."""

import math

import z3

from provenn._core.interrupts import check_satisfiability
from provenn.dirty.deadline import TaskDeadline
from provenn.dirty.solvers.smt_encoding import Formula

_MAX_TIMEOUT_SECONDS = 2**21


class Solver:
    """A Z3 solver that is reused across formulas, since creating one costs more than most checks."""

    def __init__(self) -> None:
        self._context = z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.push()

    def load_formula(self, formula: Formula) -> None:
        self._solver.pop()
        self._solver.push()
        self._parser, self._variables = z3.ParserContext(self._context), formula.variables
        self.add_commands(str(formula))

    def add_commands(self, commands: str) -> None:
        self._solver.add(self._parser.from_string(commands))

    def find_model(self, assumptions: list[str], deadline: TaskDeadline) -> set[str] | None:
        """Return the true variables of a model that satisfies `assumptions`, or None if there is no model."""
        return self._read_true_variables() if self.is_satisfiable(assumptions, deadline) else None

    def is_satisfiable(self, assumptions: list[str], deadline: TaskDeadline) -> bool:
        self._solver.set("timeout", math.ceil(min(deadline.check_timeout(), _MAX_TIMEOUT_SECONDS) * 1000))
        result = check_satisfiability(self._solver, *(z3.Bool(name, self._context) for name in assumptions))
        if result == z3.unknown:
            raise deadline.create_error()
        return bool(result == z3.sat)

    def _read_true_variables(self) -> set[str]:
        """Evaluate all variables as one bit vector, which is many times faster than one call for each."""
        bits = " ".join(f"(ite {name} #b1 #b0)" for name in self._variables)
        (packed_term,) = self._parser.from_string(
            f"(assert (= (concat #b1 {bits}) (_ bv0 {len(self._variables) + 1})))"
        )
        digits = self._solver.model().eval(packed_term.arg(0), model_completion=True).as_binary_string()
        return {name for name, digit in zip(self._variables, digits[1:], strict=True) if digit == "1"}
