"""Axiom instances and unfolded definitions for the applications in a set of formulas."""

from collections.abc import Iterator
from functools import lru_cache

from provenn_proofs.checker.logic import floats
from provenn_proofs.checker.logic.float_axioms import AXIOMS, Axiom
from provenn_proofs.checker.logic.quantifiers import forall, substitute
from provenn_proofs.checker.logic.terms import (
    FLOAT,
    TRUE,
    Term,
    between,
    constant,
    iter_subterms,
    le,
    variable,
)
from provenn_proofs.checker.logic.triggers import can_match

MAX_PAIRS = 40  # uses of one operation that are related to each other


def _is_operation_on_floats(term: Term) -> bool:
    """A quantified `FLOAT` variable ranges over all reals, for most of which the axioms are false."""
    return term.op in floats.ROUNDING and all(free.sort is not FLOAT for free in term.variables)


def _find_lemma_subjects(formula: Term) -> tuple[Term, ...]:
    if "notable" not in formula.memo:
        formula.memo["notable"] = tuple(
            term
            for term in iter_subterms(formula)
            if _is_operation_on_floats(term)
            or (term.op == "apply" and (term.data.limits or term.data.unfold))
            or (term.sort is FLOAT and term.op in ("apply", "constant"))
        )
    results: tuple[Term, ...] = formula.memo["notable"]
    return results


@lru_cache(maxsize=100_000)
def _instantiate_axiom(axiom: Axiom, *uses: Term) -> Term:
    uses = tuple(_rename_variables(use, f"l{side}_") for side, use in enumerate(uses))
    others = uses[1].args if axiom.partner == "pair" else uses[1:]
    return _quantify_free_variables(axiom.formula(*uses[0].args, *others), uses)


@lru_cache(maxsize=100_000)
def _instantiate_definition(use: Term) -> Term:
    use, symbol = _rename_variables(use, "l0_"), use.data
    if symbol.unfold:
        return _quantify_free_variables(symbol.unfold(use), (use,))
    lower, upper = symbol.limits
    return _quantify_free_variables(
        le(constant(lower), use) if upper is None else between(lower, use, upper), (use,)
    )


def _list_free_variables(term: Term) -> list[Term]:
    return [part for part in iter_subterms(term) if part in term.variables] if term.variables else []


def _rename_variables(use: Term, prefix: str) -> Term:
    names = {
        old: variable(f"{prefix}{position}", old.sort)
        for position, old in enumerate(_list_free_variables(use))
    }
    return substitute(use, names) if names else use


def _quantify_free_variables(formula: Term, uses: tuple[Term, ...]) -> Term:
    """Quantify `formula` over the free variables of `uses`, with `uses` as the trigger."""
    variables = [part for use in uses for part in _list_free_variables(use)]
    closed_formula = forall(variables, formula)
    trigger = [use for use in uses if use.variables]
    if (
        closed_formula.op == "forall"
        and len(closed_formula.args) == len(variables) + 1
        and all(map(can_match, trigger))
    ):
        names = dict(zip(variables, closed_formula.args[1:], strict=True))
        closed_formula.memo["triggers"] = [tuple(substitute(use, names) for use in trigger)], 2
    return closed_formula


class Lemmas:
    """Instantiates each lemma once. `mark` and `restore` correspond to a solver's `push` and `pop`."""

    def __init__(
        self,
        *,
        rounding: bool = True,
        includes_expensive: bool = False,
        quantified: bool = False,
        fuel: int = 1,
    ) -> None:
        self._axioms = AXIOMS if rounding else ()
        self._includes_expensive, self._quantified, self._fuel = includes_expensive, quantified, fuel
        self._seen: dict[Term, None] = {}
        self.used: set[str] = set()

    def mark(self) -> int:
        return len(self._seen)

    def restore(self, mark: int) -> None:
        while len(self._seen) > mark:
            self._seen.popitem()

    def instantiate(self, *formulas: Term) -> list[Term]:
        results = []
        pending = [(formula, self._fuel) for formula in formulas]
        for formula, fuel in pending:
            for use in _find_lemma_subjects(formula):
                unfolds = use.op == "apply" and use.data.unfold is not None
                if use in self._seen or (use.variables and not self._quantified) or (unfolds and not fuel):
                    continue
                lemmas = [lemma for lemma in self._create_lemmas(use) if lemma is not TRUE]
                self._seen[use] = None
                results += lemmas
                pending += [(lemma, fuel - unfolds) for lemma in lemmas if not use.variables or unfolds]
        return list(dict.fromkeys(results))

    def _create_lemmas(self, use: Term) -> Iterator[Term]:
        if use.op == "apply" and (use.data.limits or use.data.unfold):
            yield _instantiate_definition(use)
        for axiom in self._axioms:
            if axiom.op == use.op and (self._includes_expensive or axiom.is_cheap(*use.args)):
                self.used.add(axiom.formula.__name__)
                yield from self._instantiate_with_earlier_uses(axiom, use)
            if (
                axiom.partner == "float"
                and self._includes_expensive
                and use.sort is FLOAT
                and not use.variables
            ):
                for earlier in self._list_earlier_uses(axiom.op):
                    yield from (_instantiate_axiom(axiom, earlier, other) for other in (use, floats.neg(use)))

    def _instantiate_with_earlier_uses(self, axiom: Axiom, use: Term) -> Iterator[Term]:
        if not axiom.partner:
            yield _instantiate_axiom(axiom, use)
        elif axiom.partner == "pair":
            for earlier in self._list_earlier_uses(use.op):
                yield from (_instantiate_axiom(axiom, use, earlier), _instantiate_axiom(axiom, earlier, use))
        else:
            known = [term for term in self._seen if term.sort is FLOAT and not term.variables]
            for other in [constant(0.0), constant(1.0), use, *known[-MAX_PAIRS:]]:
                yield from (
                    _instantiate_axiom(axiom, use, other),
                    _instantiate_axiom(axiom, use, floats.neg(other)),
                )

    def _list_earlier_uses(self, op: str) -> list[Term]:
        return [term for term in self._seen if term.op == op][-MAX_PAIRS:]
