"""What a statement list may modify."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Field
from provenn_proofs.checker.logic.terms import Term


@dataclass
class ModifiesSet:
    variables: dict[Term, None] = field(default_factory=dict)
    locations: dict[tuple[Field, Term], None] = field(default_factory=dict)  # with references fixed on entry
    fields: dict[Field, None] = field(default_factory=dict)  # written through any other reference

    @property
    def has_heap_writes(self) -> bool:
        return bool(self.locations or self.fields)


def compute_modifies_set(body: Sequence[ir.Statement]) -> ModifiesSet:
    """Return the variables that `body` assigns, and its writes to objects that existed before it."""
    statements = list(ir.walk_statements(body))
    assignment_counts = Counter(target for statement in statements for target in ir.get_targets(statement))
    allocations = {statement.target for statement in statements if isinstance(statement, ir.Allocate)}
    modifies_set = ModifiesSet(dict.fromkeys(assignment_counts))
    for statement in statements:
        if isinstance(statement, ir.Store):
            if statement.reference.variables.isdisjoint(assignment_counts):
                modifies_set.locations[statement.field, statement.reference] = None
            elif statement.reference not in allocations or assignment_counts[statement.reference] > 1:
                modifies_set.fields[statement.field] = None
        elif isinstance(statement, ir.HavocField):
            modifies_set.fields[statement.field] = None
        elif isinstance(statement, ir.Call):
            modifies_set.fields |= _find_written_fields(statement.procedure)
    return modifies_set


def _find_written_fields(procedure: ir.Procedure) -> dict[Field, None]:
    """Return the fields that `procedure` or its callees write in objects that they did not allocate."""
    procedures, fields = [procedure], dict[Field, None]()
    for current in procedures:
        statements = list(ir.walk_statements(current.body))
        allocations = {statement.target for statement in statements if isinstance(statement, ir.Allocate)}
        for statement in statements:
            if isinstance(statement, ir.Call) and statement.procedure not in procedures:
                procedures.append(statement.procedure)
            elif isinstance(statement, ir.HavocField) or (
                isinstance(statement, ir.Store) and statement.reference not in allocations
            ):
                fields[statement.field] = None
    return fields
