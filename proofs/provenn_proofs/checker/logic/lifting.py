"""If-lifting: `ite(c, x, y) < z` becomes `ite(c, x < z, y < z)`, for floats and reals.

The solver then needs no variable for the conditional, and learns about `x` and `y` directly.
"""

from itertools import product
from math import prod

from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, REAL, Term

MAX_CASES = 64  # of one comparison
_TRANSPARENT = frozenset({"fneg", "fabs", "exact", "linear"})
_CONNECTIVES = frozenset({"not", "and", "or", "ite"})


def lift_conditionals(formula: Term) -> Term:
    """Return a formula that is equivalent to `formula`. Quantifiers are left as they are."""
    if not formula.args or formula.op in ("forall", "apply"):
        return formula
    if (lifted := formula.memo.get("lifted")) is None:
        if formula.args[-1].sort is BOOL:
            lifted = t.rebuild_term(formula, map(lift_conditionals, formula.args))
        elif 1 < prod(len(_list_cases(arg)) for arg in formula.args) <= MAX_CASES:
            lifted = t.or_(*(t.and_(guard, value) for value, guard in _apply_to_cases(formula).items()))
        else:
            lifted = formula
        formula.memo["lifted"] = lifted
    return lifted


def _list_cases(term: Term) -> dict[Term, Term]:
    """Return each value that `term` can select, with its condition. Exactly one condition holds."""
    if term.sort not in (FLOAT, REAL) or not (term.op == "ite" or term.op in _TRANSPARENT):
        return {term: t.TRUE}
    if (cases := term.memo.get("cases")) is None:
        if term.op == "ite":
            test, cases = lift_conditionals(term.args[0]), {}
            if_true, if_false = map(_list_cases, term.args[1:])
            for value in if_true | if_false:
                cases[value] = t.ite(test, if_true.get(value, t.FALSE), if_false.get(value, t.FALSE))
        elif prod(len(_list_cases(arg)) for arg in term.args) <= MAX_CASES:
            cases = _apply_to_cases(term)
        else:
            cases = {term: t.TRUE}
        term.memo["cases"] = cases
    return cases


def _apply_to_cases(term: Term) -> dict[Term, Term]:
    cases: dict[Term, Term] = {}
    for choice in product(*(_list_cases(arg).items() for arg in term.args)):
        operands, guards = zip(*choice, strict=True)
        value = t.rebuild_term(term, operands)
        cases[value] = t.or_(cases.get(value, t.FALSE), t.and_(*guards))
    return cases
