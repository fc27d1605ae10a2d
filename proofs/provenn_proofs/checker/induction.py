"""Proofs for inputs of every size: the obligations of a function and of the callees that it relies on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Undecided, Unsupported
from provenn_proofs.checker.frontend import hints
from provenn_proofs.checker.frontend.procedures import lower_target
from provenn_proofs.checker.frontend.unit import Target, Unit
from provenn_proofs.checker.inference.explanation import format_annotations
from provenn_proofs.checker.inference.houdini import Houdini
from provenn_proofs.checker.inference.proposals import Proposals
from provenn_proofs.checker.inference.search import InvariantSearch
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import PathCondition
from provenn_proofs.checker.logic.terms import FALSE, Symbol, Term
from provenn_proofs.checker.messages import format_obligation
from provenn_proofs.checker.vcgen.discharge import Prover, SearchLevel
from provenn_proofs.checker.vcgen.generator import Obligation


@dataclass
class Proof:
    """The outcome of an attempt, which succeeded if there are no `failures`."""

    failures: list[str] = field(default_factory=list)
    axioms: set[str] = field(default_factory=set)
    assumptions: dict[str, None] = field(default_factory=dict)
    obligation_count: int = 0
    is_exit_unreachable: bool = False  # then either the precondition or the proof is contradictory
    annotations: list[str] = field(default_factory=list)  # what was inferred, as Python; only when explaining


@dataclass
class _Entry:
    unit: Unit
    prover: Prover | None = None  # while the proof is in progress
    obligations: list[Obligation] | None = None
    exit_conditions: list[PathCondition] = field(default_factory=list)
    is_exit_unreachable: bool = False
    proved_count: int = 0  # the obligations before this one are discharged
    axioms: set[str] = field(default_factory=set)
    failures: list[str] | None = None  # after an attempt at `SearchLevel.FULL`
    has_searched: bool = False  # whether the second stage of inference has run
    annotations: list[str] = field(default_factory=list)


class Induction:
    """Caches each function's lowering and proof. With `explains`, it lists all failures and annotations."""

    def __init__(self, seed: int, explains: bool, on_discharged: Callable[[str], None] | None) -> None:
        self.entries: dict[Target, _Entry | Unsupported | None] = {}
        self._seed, self._explains, self._on_discharged = seed, explains, on_discharged

    def _lower(self, target: Target, budget: Budget, proposals: Proposals | None = None) -> Unit:
        get_callee = partial(self._get_callee, budget=budget)
        return lower_target(
            target, budget, reads_annotations=True, get_callee=get_callee, proposals=proposals
        )

    def _get_entry(self, target: Target, budget: Budget) -> _Entry:
        if target not in self.entries:
            self.entries[target] = None  # in progress
            try:
                self.entries[target] = _Entry(self._lower(target, budget))
            except Unsupported as error:
                self.entries[target] = error
            except BaseException:
                del self.entries[target]
                raise
        entry = self.entries[target] or Unsupported("contracted functions that call each other")
        if isinstance(entry, Unsupported):
            raise entry
        return entry

    def get_unit(self, target: Target, budget: Budget) -> Unit:
        return self._get_entry(target, budget).unit

    def _get_callee(self, target: Target, budget: Budget) -> Unit | None:
        try:
            hints.get_parameter_types(target.function)
        except Unsupported:
            return None  # without hints it has no proof of its own, and is inlined
        return self._get_entry(target, budget).unit

    def prove(self, target: Target, budget: Budget, search_level: SearchLevel = SearchLevel.FULL) -> Proof:
        proof, targets = Proof(), [target]
        try:
            for current in targets:
                entry = self._get_entry(current, budget)
                if search_level is SearchLevel.FULL and _lacks_ranking_function(entry):
                    proof.failures += self._discharge_obligations(entry, budget, SearchLevel.SHORT)
                    entry = self._search_invariants(current, entry, budget)  # a longer proof search is futile
                    proof.failures = []
                failures = self._discharge_obligations(entry, budget, search_level)
                if search_level is SearchLevel.FULL and (failures or (self._explains and current is target)):
                    proof.failures += failures  # they are reported if the search exceeds the time limit
                    entry = self._search_invariants(current, entry, budget)
                    failures = entry.failures or []
                targets += [callee for callee in entry.unit.callees if callee not in targets]
                proof.failures, proof.annotations = list(failures), proof.annotations + entry.annotations
                if proof.failures:
                    break
                proof.is_exit_unreachable |= current is target and entry.is_exit_unreachable
                proof.axioms |= entry.axioms
                proof.assumptions |= entry.unit.assumptions
                proof.obligation_count += entry.proved_count
        except (Undecided, Unsupported) as error:
            proof.failures.append(str(error))
        return proof

    def _search_invariants(self, target: Target, entry: _Entry, budget: Budget) -> _Entry:
        """Run the second stage of inference, and return the entry with the better proof attempt."""
        is_proved, statements = entry.failures == [], ir.walk_statements(entry.unit.procedure.body)
        if (
            entry.has_searched
            or (is_proved and target.is_compiled)
            or not any(isinstance(statement, ir.Loop) for statement in statements)
        ):
            return entry
        # A search that only explains a proof must not change the verdict.
        budget = Budget(budget.remaining_seconds / 2) if is_proved else budget
        prover, ignored_errors = Prover(self._seed), [Unsupported, Undecided] if is_proved else [Unsupported]
        search = InvariantSearch(target, partial(self._lower, target, budget), prover, budget)
        with suppress(*ignored_errors):
            if attempt := search.run(is_proved):
                attempt = search.minimize(attempt) if self._explains else attempt
                new_entry = _Entry(attempt.unit, prover, attempt.obligations, attempt.houdini.exit_conditions)
                failures = self._discharge_obligations(new_entry, budget, SearchLevel.FULL)
                if not failures or (self._explains and not is_proved):
                    entry = self.entries[target] = new_entry
                    entry.annotations = format_annotations(attempt) if self._explains else []
        entry.has_searched = True
        return entry

    def _discharge_obligations(self, entry: _Entry, budget: Budget, search_level: SearchLevel) -> list[str]:
        if entry.failures is not None:
            return entry.failures
        prover = entry.prover = entry.prover or Prover(self._seed)
        if entry.obligations is None:
            houdini = Houdini(entry.unit.procedure, not entry.unit.has_arrays, prover, budget)
            entry.obligations = list(dict.fromkeys(houdini.generate_obligations()))
            entry.exit_conditions = houdini.exit_conditions
        failures: list[str] = []
        prover.axioms, prover.on_discharged = entry.axioms, self._on_discharged
        try:
            for obligation in entry.obligations[entry.proved_count :]:
                if (
                    negation := next(prover.find_failures(obligation, budget, search_level), None)
                ) is not None:
                    failures.append(
                        format_obligation(
                            obligation.origin, "not proved", _find_values(prover, obligation, negation)
                        )
                    )
                    if not self._explains:
                        break
                entry.proved_count += not failures
        except Undecided as error:
            raise Undecided(
                "\n".join([*failures, f"{format_obligation(obligation.origin, 'not proved')}: {error}"])
            ) from None
        finally:
            prover.axioms, prover.on_discharged = set(), None
        if search_level is SearchLevel.FULL or not failures:
            entry.is_exit_unreachable = not failures and all(
                map(prover.is_contradictory, reversed(entry.exit_conditions))
            )
            entry.exit_conditions = []
            entry.failures, entry.prover, entry.obligations = list(dict.fromkeys(failures)), None, None
        return failures

    def is_vacuous(self, target: Target, budget: Budget) -> bool:
        """Return whether the precondition is provably contradictory."""
        unit = self._get_entry(target, budget).unit
        origin = ir.Origin(ir.ObligationKind.PRECONDITION, "", "", "no input satisfies the precondition")
        procedure = ir.Procedure(
            unit.procedure.name,
            unit.procedure.parameters,
            (),
            unit.procedure.prologue,
            [ir.Assert(FALSE, origin)],
        )
        prover = Prover(self._seed)
        obligations = Houdini(procedure, not unit.has_arrays, prover, budget).generate_obligations()
        return not any(
            any(prover.find_failures(obligation, budget, SearchLevel.SHORT))
            for obligation in obligations
            if obligation.origin is origin
        )


def _lacks_ranking_function(entry: _Entry) -> bool:
    """Return whether an earlier attempt left a back edge or a recursive call without a ranking function."""
    return any(
        obligation.goal is FALSE and obligation.origin.kind is ir.ObligationKind.TERMINATION
        for obligation in (entry.obligations or [])[entry.proved_count :]
    )


def _find_values(prover: Prover, obligation: Obligation, negation: Term) -> dict[str, object]:
    """Return values of the user's variables in a model of the quantifier-free facts, if there is one."""
    terms = {name: term for name, term in obligation.values.items() if not term.variables and not term.height}
    probes = [t.apply(Symbol(f"!value{index}", term.sort)) for index, term in enumerate(terms.values())]
    condition = t.and_(
        *(part for part in t.list_conjuncts(negation) if not part.height),
        *map(t.eq, probes, terms.values(), strict=True),
    )
    model = (
        prover.quick_solver.find_values(obligation.path_condition.extend(condition), probes)
        if terms
        else None
    )
    return dict(zip(terms, model, strict=True)) if isinstance(model, list) else {}
