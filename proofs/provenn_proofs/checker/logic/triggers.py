"""Trigger selection for E-matching. Triggers affect completeness, never soundness."""

from itertools import combinations

from provenn_proofs.checker.logic.floats import ROUNDING
from provenn_proofs.checker.logic.terms import BOOL, INT, Symbol, Term, apply, iter_subterms

MAX_TRIGGERS = 8
LOOP_WEIGHT = 4  # limits a matching loop to two generations


def select_triggers(quantifier: Term) -> tuple[list[tuple[Term, ...]], int]:
    """Return the smallest sets of applications that cover the bound variables, and the weight."""
    body, own = quantifier.args[0], frozenset(quantifier.args[1:])
    visible = own | quantifier.variables
    uses = [term for term in iter_subterms(body) if _is_application(term) and term.variables & own]
    usable = [term for term in uses if term.variables <= visible and can_match(term)]
    smallest = [
        term
        for term in usable
        if all(
            inner.variables & own != term.variables & own
            for inner in iter_subterms(*term.args)
            if inner in usable
        )
    ]
    for size in range(1, len(own) + 1):
        results = [
            group
            for group in combinations(smallest, size)
            if own <= frozenset[Term]().union(*(term.variables for term in group))
        ]
        if results:
            safe = [
                group for group in results if not any(_has_matching_loop(term, uses, own) for term in group)
            ]
            return (safe or results)[:MAX_TRIGGERS], 1 if safe and not body.height else LOOP_WEIGHT
    return [], 1


def mention_quantified_reads(formula: Term) -> list[Term]:
    """Return facts that add the ground applications in the quantifiers of `formula` to the E-graph."""
    if "mentions" not in formula.memo:
        bodies = [term for term in iter_subterms(formula) if term.op == "forall"] if formula.height else []
        formula.memo["mentions"] = mention_reads(*bodies)
    results: list[Term] = formula.memo["mentions"]
    return results


def mention_reads(*terms: Term) -> list[Term]:
    """Return an unconstrained predicate of each variable-free application in `terms`."""
    reads = [
        term for term in iter_subterms(*terms) if term.op == "apply" and term.args and not term.variables
    ]
    return [apply(Symbol("mentioned", BOOL), read) for read in reads]


def _is_application(term: Term) -> bool:
    return term.op == "apply" or term.op in ROUNDING


def can_match(term: Term) -> bool:
    if not term.variables:  # the printer names integer conditionals, which patterns may not hold
        return (term.op == "ite" and term.sort is INT) or (
            term.op not in ("ite", "fabs") and all(map(can_match, term.args))
        )
    return term.op == "variable" or (_is_application(term) and all(map(can_match, term.args)))


def _has_matching_loop(trigger: Term, uses: list[Term], own: frozenset[Term]) -> bool:
    """Return whether an instance contains a new term that matches `trigger`."""
    return any(
        (use.op, use.data) == (trigger.op, trigger.data)
        and all(mine is theirs or mine.variables for mine, theirs in zip(trigger.args, use.args, strict=True))
        and any(arg.variables & own and arg not in own and arg not in trigger.args for arg in use.args)
        for use in uses
    )
