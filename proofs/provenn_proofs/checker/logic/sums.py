"""Sums over ranges of unknown length.

An exact sum is a difference of two values of a prefix function P, with P(k) = P(k - 1) + term(k - 1).
Terms that differ only in what does not depend on the index share one P, so that counts can be compared.
"""

from functools import lru_cache

from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.quantifiers import lift_parameters, normalize_index_offset, substitute
from provenn_proofs.checker.logic.smtlib import compute_digest
from provenn_proofs.checker.logic.terms import BOOL, FALSE, INT, ONE, TRUE, Symbol, Term

_INDEX = t.variable("index")
MAX_SPLITS = 12


def _solve_for_index(condition: Term, index: Term) -> tuple[Term, int] | None:
    """Return the constant side of an equation or inequality in `index`, and the sign of `index`."""
    if condition.op in ("=0", "<=0") and condition.args[0].sort is INT:
        for sign in (1, -1):
            rest = t.combine_linear(INT, ((condition.args[0], 1), (index, -sign)))
            if index not in rest.variables and index in condition.variables:
                return t.combine_linear(INT, ((rest, -sign),)), sign
    return None


def create_sum(index: Term, start: Term, stop: Term, term: Term, splits: int = MAX_SPLITS) -> Term:
    """Return the exact sum of `term` for `start <= index < stop`, given `start <= stop`."""
    if index not in term.variables:
        count = t.sub(stop, start)
        return t.mul(term, count if term.sort is INT else t.to_real(count))
    (pattern,), values = lift_parameters([term], [index])
    for parameter, condition in values.items() if splits else ():
        if parameter.sort is BOOL:  # from a join of branches, whose sums are known separately
            cases = (substitute(pattern, {**values, parameter: truth}) for truth in (TRUE, FALSE))
            return t.ite(condition, *(create_sum(index, start, stop, case, splits - 1) for case in cases))
    for part in t.iter_subterms(term) if splits else ():
        if part.variables <= term.variables and (solved := _solve_for_index(part, index)):
            return _split_range(index, start, stop, term, part, *solved, splits - 1)
    moved = normalize_index_offset(index, term)
    shift = t.sub(index, moved)
    if index not in shift.variables:
        term, start, stop = substitute(term, {index: moved}), t.add(start, shift), t.add(stop, shift)
    symbol, arguments = _get_prefix_function(index, term)
    return t.sub(t.apply(symbol, *arguments, stop), t.apply(symbol, *arguments, start))


def _split_range(
    index: Term, start: Term, stop: Term, term: Term, test: Term, point: Term, sign: int, left: int
) -> Term:
    """Split the sum at `point`, where `test`, from a store or a concatenation, changes its value."""
    holds, fails = substitute(term, {test: TRUE}), substitute(term, {test: FALSE})
    if test.op == "=0":
        change = t.sub(substitute(holds, {index: point}), substitute(fails, {index: point}))
        correction = t.ite(t.within(start, point, stop), change, t.zero_like(term))
        return t.add(create_sum(index, start, stop, fails, left), correction)
    below, above, edge = (holds, fails, t.add(point, ONE)) if sign > 0 else (fails, holds, point)
    middle = t.ite(t.le(edge, start), start, t.ite(t.le(stop, edge), stop, edge))
    return t.add(create_sum(index, start, middle, below, left), create_sum(index, middle, stop, above, left))


def _get_prefix_function(index: Term, term: Term) -> tuple[Symbol, list[Term]]:
    (pattern,), values = lift_parameters([substitute(term, {index: _INDEX})], [_INDEX])
    return _get_prefix_symbol(pattern, tuple(values)), list(values.values())


@lru_cache(maxsize=None)  # noqa: UP033 (one pattern must always give one symbol)
def _get_prefix_symbol(pattern: Term, parameters: tuple[Term, ...]) -> Symbol:
    def unfold(use: Term) -> Term:
        *values, stop = use.args
        last = t.sub(stop, ONE)
        added_items = substitute(pattern, {**dict(zip(parameters, values, strict=True)), _INDEX: last})
        before = t.apply(use.data, *values, last)
        return t.eq(use, t.add(before, added_items))

    return Symbol(f"sum!{compute_digest(pattern)}", pattern.sort, unfold=unfold)
