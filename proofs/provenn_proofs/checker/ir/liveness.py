"""Live ranges of variables, by linear scan. They guide the merging of states, which is always sound."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields

from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic.terms import Term


class Liveness:
    """Numbers the statements of a procedure and of its callees in program order."""

    def __init__(self, procedure: ir.Procedure) -> None:
        self.starts: dict[ir.Statement, int] = {}
        self.stops: dict[ir.Statement, int] = {}  # the position after the statement's nested statements
        self.last_uses: dict[Term, int] = {}
        self._first_uses: dict[Term, int] = {}
        self._procedures = [procedure]
        self._body_start = len(list(ir.walk_statements(procedure.prologue)))
        for current in self._procedures:
            self._number_statements([*current.prologue, *current.body])
            self.last_uses.update(dict.fromkeys(current.results, len(self.starts)))

    def select_body_variables[T](self, variables: Mapping[Term, T]) -> dict[Term, T]:
        """Return `variables` without those that only the prologue uses."""
        return {
            name: value
            for name, value in variables.items()
            if self.last_uses.get(name, -1) >= self._body_start
        }

    def _number_statements(self, body: Sequence[ir.Statement]) -> None:
        for statement in body:
            start = self.starts[statement] = len(self.starts)
            for variable in _list_variables(statement):
                self._first_uses.setdefault(variable, start)
                self.last_uses[variable] = start
            for nested in ir.get_bodies(statement):
                self._number_statements(nested)
            stop = self.stops[statement] = len(self.starts)
            if isinstance(statement, ir.Call) and statement.procedure not in self._procedures:
                self._procedures.append(statement.procedure)
            elif isinstance(statement, ir.Loop | ir.ForAll | ir.Tabulate):  # the body runs again
                for variable, last_use in self.last_uses.items():
                    if self._first_uses.get(variable, stop) <= start <= last_use:
                        self.last_uses[variable] = stop - 1


def _list_variables(statement: ir.Statement) -> Iterator[Term]:
    """Yield the variables that `statement` itself reads or assigns."""
    for field in fields(statement):
        value = getattr(statement, field.name)
        for operand in value if isinstance(value, list | tuple) else (value,):
            yield from operand.variables if isinstance(operand, Term) else ()
