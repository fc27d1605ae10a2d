"""SMT-LIB scripts for the obligations of theorems that call Z3 without the checker."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import z3

_listener: ContextVar[tuple[str, Callable[[str], None]] | None] = ContextVar("listener", default=None)


@contextmanager
def export_scripts(theorem_name: str, on_script: Callable[[str], None] | None) -> Iterator[None]:
    """Inside the block, `on_script` receives a script for each call of `report_unsatisfiable`."""
    token = _listener.set(on_script and (theorem_name, on_script))
    try:
        yield
    finally:
        _listener.reset(token)


def report_unsatisfiable(get_formulas: Callable[[], Iterable[z3.BoolRef]]) -> None:
    """Export formulas for which Z3 returned `unsat`. `get_formulas` is called only during an export."""
    if (listener := _listener.get()) is not None:
        theorem_name, on_script = listener
        solver = z3.SimpleSolver()
        solver.add(*map(_expand_cardinality, get_formulas()))
        on_script(f"; {theorem_name}\n(set-logic ALL)\n{solver.to_smt2().partition('unknown)\n')[2]}")


def _expand_cardinality(term: z3.ExprRef) -> z3.ExprRef:
    """Replace Z3's `at-most` and `at-least`, which are not standard SMT-LIB, by sums."""
    if not z3.is_bool(term) or not z3.is_app(term) or not term.num_args():
        return term
    operator, operands = term.decl(), list(map(_expand_cardinality, term.children()))
    if operator.kind() not in (z3.Z3_OP_PB_AT_MOST, z3.Z3_OP_PB_AT_LEAST):
        return operator(*operands)
    count, bound = z3.Sum(0, *(z3.If(operand, 1, 0) for operand in operands)), operator.params()[0]
    return count <= bound if operator.kind() == z3.Z3_OP_PB_AT_MOST else count >= bound
