"""Finding a model that replay confirms, with more and more faithful floats."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from itertools import combinations

from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.lemmas import Lemmas
from provenn_proofs.checker.logic.smtlib import FloatEncoding
from provenn_proofs.checker.logic.solver import Solver, export_script
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, TRUE, Symbol, Term
from provenn_proofs.checker.refutation.inputs import Inputs, Model

STEPS = 3_000_000
BIT_PRECISE_STEPS = 60_000_000
MAGNITUDES = (1, 2, 4, 16, 1000, 10**6)


class NoModel(Enum):
    UNSATISFIABLE = auto()
    NOT_FOUND = auto()


def _is_small(unknown: Term, magnitude: int) -> Term:
    if unknown.sort is BOOL or unknown.sort is INT:
        return TRUE if unknown.sort is BOOL else t.between(-magnitude, unknown, magnitude)
    integer = t.apply(Symbol(f"{unknown.data.name}!integer", INT))
    real = f.exact(unknown) if unknown.sort is FLOAT else unknown
    return t.and_(t.eq(real, t.to_real(integer)), t.between(-magnitude, integer, magnitude))


class ModelSearch:
    """`accepts` runs the inputs of a model, and says whether they have the behavior that is sought."""

    def __init__(
        self,
        constraints: Sequence[Term],
        inputs: Inputs,
        accepts: Callable[[Model], bool],
        preference: Term = TRUE,
    ) -> None:
        terms = [term for term in dict.fromkeys([*inputs.scalars, *inputs.structure]) if not term.is_constant]
        self._probes = {
            term: t.apply(Symbol(f"!probe{index}", term.sort)) for index, term in enumerate(terms)
        }
        self._scalars, self._accepts = [term for term in terms if term in inputs.scalars], accepts
        self._constraints = [*constraints, *map(t.eq, self._probes, self._probes.values(), strict=True)]
        references = list(dict.fromkeys(inputs.references))
        are_distinct = t.and_(*(t.not_(t.eq(*pair)) for pair in combinations(references[:64], 2)))
        has_no_overlap = t.and_(
            *(
                t.not_(inputs.generator.evaluate(overlap, inputs.state))
                for overlap in inputs.unit.overlaps.values()
            )
        )
        self._preferences = list(
            dict.fromkeys(
                [t.and_(preference, has_no_overlap, are_distinct), t.and_(preference, has_no_overlap), TRUE]
            )
        )
        self.axioms: set[str] = set()  # that show UNSATISFIABLE
        self.script = ""
        self.has_candidate = False  # whether the solver returned any model, confirmed or not

    def _read_model(self, solver: Solver) -> Model:
        self.has_candidate = True
        return dict(zip(self._probes, solver.read_values(list(self._probes.values())), strict=True))

    def find_small_model(self) -> Model | None:
        """Try small integers, on which floating-point arithmetic is mostly exact."""
        return next(filter(self._accepts, self._list_small_models()), None)

    def _list_small_models(self) -> Iterator[Model]:
        solver = Solver(STEPS, FloatEncoding.EXACT)
        solver.add(
            [
                *self._constraints,
                *Lemmas(rounding=False, fuel=0).instantiate(*self._constraints, *self._preferences),
            ]
        )
        for preference in self._preferences:
            for magnitude in MAGNITUDES:
                solver.push()
                solver.add(
                    [preference, *(_is_small(self._probes[term], magnitude) for term in self._scalars)]
                )
                if answer := solver.check():
                    yield self._read_model(solver)
                elif answer is None:
                    return
                solver.pop()

    def find_model(self) -> Model | NoModel:
        if (model := self.find_small_model()) is not None:
            return model
        plain = [*self._constraints, *Lemmas(rounding=False, fuel=0).instantiate(*self._constraints)]
        stages = [(Lemmas(fuel=0), FloatEncoding.ABSTRACT, STEPS)]
        if any(term.op in f.ROUNDING or term.op == "exact" for term in t.iter_subterms(*self._constraints)):
            stages += [
                (Lemmas(includes_expensive=True, fuel=0), FloatEncoding.ABSTRACT, STEPS),
                (Lemmas(rounding=False, fuel=0), FloatEncoding.IEEE, BIT_PRECISE_STEPS),
            ]
        for lemmas, floats, steps in stages:
            formulas = [*plain, *lemmas.instantiate(*self._constraints)]
            solver = Solver(steps, floats, tactics=True)
            solver.add(formulas)
            if (answer := solver.check()) is False:
                self.axioms, self.script = lemmas.used, export_script(formulas, "", floats)
                return NoModel.UNSATISFIABLE
            if answer and self._accepts(candidate := self._read_model(solver)):
                return candidate
        return NoModel.NOT_FOUND

    def shrink(self, model: Model, accepts: Callable[[Model], bool]) -> Model:
        """Move each number to 0 or 1 where `accepts` still holds."""
        for term in self._scalars:
            for simple in (type(model[term])(digit) for digit in (0, 1)):
                if model[term] == simple:
                    break
                if accepts(smaller := {**model, term: simple}):
                    model = smaller
                    break
        return model
