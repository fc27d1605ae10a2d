"""The second stage of inference: rounds of proposals, each of which Houdini filters.

Each round keeps the invariants that were selected, and adds proposals that cost more than the last.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.frontend.unit import Target, Unit
from provenn_proofs.checker.inference import elements, generalization, horn, ranks, relations
from provenn_proofs.checker.inference.houdini import INFERRED, Houdini
from provenn_proofs.checker.inference.program import Program, list_constants
from provenn_proofs.checker.inference.proposals import RANK_PREFIX, LoopInfo, Proposals
from provenn_proofs.checker.inference.runs import collect_traces
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.vcgen.discharge import Prover, SearchLevel
from provenn_proofs.checker.vcgen.generator import Obligation

MAX_LOOPS = 12
MAX_LINEAR_PROPOSALS, MAX_OTHER_PROPOSALS, MAX_RETRIED_PROPOSALS = 200, 60, 16  # for each loop and round
MAX_PRIORITIZED_PROPOSALS, MAX_MINIMIZATION_ATTEMPTS = 3, 80

type GoalKey = tuple[ir.ObligationKind, str, str, str]


def _get_goal_key(obligation: Obligation) -> GoalKey:
    origin = obligation.origin
    return origin.kind, origin.site, origin.expression, origin.description


def _propose_simple(program: Program) -> Iterator[str]:
    yield from relations.propose_conjuncts(program)
    yield from generalization.propose_accumulators(program, is_thorough=False)
    yield from generalization.propose_goals(program, is_thorough=False)
    yield from elements.propose_element_facts(program, is_thorough=False)


def _propose_thorough(program: Program) -> Iterator[str]:
    yield from relations.propose_equations(program, max_degree=2)
    yield from generalization.propose_accumulators(program, is_thorough=True)
    yield from generalization.propose_goals(program, is_thorough=True)
    yield from elements.propose_element_facts(program, is_thorough=True)
    yield from relations.propose_ternary_bounds(program)
    yield from relations.propose_implications(program)


@dataclass
class Attempt:
    """A lowering with proposals, and the obligations for those that Houdini selected."""

    unit: Unit
    houdini: Houdini
    obligations: list[Obligation]
    is_proved: bool = False
    invariants: dict[LoopInfo, list[str]] = field(default_factory=dict)
    ranks: dict[LoopInfo, str | None] = field(default_factory=dict)  # None if no ranking function was found


class InvariantSearch:
    """`lower` lowers the target with proposals. The caller must discharge the obligations of the result."""

    def __init__(
        self, target: Target, lower: Callable[[Proposals], Unit], prover: Prover, budget: Budget
    ) -> None:
        self._target, self._lower, self._prover, self._budget = target, lower, prover, budget
        self._proposals = Proposals()
        self._programs: list[Program] = []
        self._rejected: dict[LoopInfo, dict[str, bool]] = {}
        self._settled: set[tuple[LoopInfo, str]] = set()
        self._prioritized: set[tuple[LoopInfo, str]] = set()

    def run(self, is_proved: bool = False) -> Attempt | None:
        """Return the last attempt, or None if there is no loop or the function fails on a sampled input.

        If the target `is_proved` already, only its own loops without stated invariants are worth a search.
        """
        self._lower(self._proposals)
        loops = list(self._proposals.loops.values())
        if not 0 < len(loops) <= MAX_LOOPS:
            return None
        if is_proved and all(
            loop.has_stated_invariants or loop.function is not self._target.function for loop in loops
        ):
            return None
        constants = list_constants(self._target, [loop.function for loop in loops])
        if (traces := collect_traces(self._target, loops, constants, self._budget)) is None:
            return None
        self._programs = [Program(self._target, trace, constants) for trace in traces if trace.states]
        with np.errstate(all="ignore"):
            for attempt in self._iter_attempts():
                if attempt.is_proved:
                    break
        return attempt

    def _iter_attempts(self) -> Iterator[Attempt]:
        for program in self._programs:
            program.loop.uses_invariant_templates, program.loop.ranks = False, ranks.propose_ranks(program)
        self._propose(_propose_simple)
        yield (attempt := self._filter_proposals())
        for (
            loop,
            rejected,
        ) in self._rejected.items():  # few, and most are true: they get a longer proof search
            sources = [source for source, is_linear in rejected.items() if not is_linear]
            self._prioritized.update((loop, source) for source in sources[:MAX_PRIORITIZED_PROPOSALS])
        if self._prioritized:
            for loop, rejected in self._rejected.items():
                loop.invariants |= {
                    source: False for source in rejected if (loop, source) in self._prioritized
                }
            yield (attempt := self._filter_proposals())
            self._prioritized &= self._settled
        if self._propose(_propose_thorough):
            self._restore_rejected()
            yield (attempt := self._filter_proposals())
        for loop, rank in attempt.ranks.items():
            # A single ranking function is a goal for Spacer, and its proof may use every fact.
            if rank is None and loop.ranks:
                loop.ranks, loop.uses_rank_templates = loop.ranks[:1], False
        for loop in self._proposals.loops.values():
            loop.uses_invariant_templates = True
        self._retry_rejected()
        yield (attempt := self._filter_proposals())
        rules, goals = attempt.houdini.generate_horn_clauses(self._proposals.predicates)
        lemmas = list(horn.solve_clauses(rules, goals, self._proposals.predicate_arguments, self._budget))
        for loop, lemma in lemmas:
            loop.invariants[lemma] = True
        if lemmas:
            self._restore_rejected()
            yield self._filter_proposals()

    def _propose(self, generate: Callable[[Program], Iterable[str]]) -> bool:
        """Add the proposals of `generate` to each loop, and return whether any is new."""
        has_new_proposals = False
        for program in self._programs:
            known = program.loop.invariants | self._rejected.get(program.loop, {})
            sources = [source for source in dict.fromkeys(generate(program)) if source not in known]
            for is_linear, limit in ((True, MAX_LINEAR_PROPOSALS), (False, MAX_OTHER_PROPOSALS)):
                matching = (source for source in sources if relations.is_linear(source) == is_linear)
                program.loop.invariants |= dict.fromkeys(islice(matching, limit), is_linear)
            has_new_proposals |= bool(sources)
        return has_new_proposals

    def _restore_rejected(self) -> None:
        """Propose the rejected candidates again, since the new ones may make them inductive."""
        for loop, rejected in self._rejected.items():
            loop.invariants = rejected | loop.invariants

    def _retry_rejected(self) -> None:
        """Test rejected candidates again, the linear ones now with quantified and nonlinear facts."""
        for loop, rejected in self._rejected.items():
            linear = sorted(
                (
                    source
                    for source, is_linear in rejected.items()
                    if is_linear and source not in loop.invariants
                ),
                key=len,
            )
            others = [source for source, is_linear in rejected.items() if not is_linear]
            loop.invariants |= dict.fromkeys([*linear[:MAX_RETRIED_PROPOSALS], *others], False)

    def _filter_proposals(self) -> Attempt:
        self._proposals.sources.clear()
        unit, sources = self._lower(self._proposals), self._proposals.sources
        live = [
            statement
            for statement in ir.walk_statements(unit.procedure.body)
            if isinstance(statement, ir.Candidate) and statement in sources
        ]
        attempt = self._select(
            unit, (), {candidate for candidate in live if sources[candidate] in self._settled}
        )
        attempt.is_proved = next(self._iter_failures(attempt), None) is None
        # A loop that is inlined twice has two candidates for each source.
        self._settled = {sources[candidate] for candidate in live} - {
            sources[candidate] for candidate in live if candidate not in attempt.houdini.selected
        }
        for loop in self._proposals.loops.values():
            selected = attempt.invariants.get(loop, [])
            rejected = {
                source: is_linear for source, is_linear in loop.invariants.items() if source not in selected
            }
            self._rejected[loop] = rejected | self._rejected.get(loop, {})
            loop.invariants = {source: loop.invariants[source] for source in selected}
        return attempt

    def _select(
        self, unit: Unit, excluded: Collection[ir.Candidate], settled: Collection[ir.Candidate] = ()
    ) -> Attempt:
        houdini = Houdini(
            unit.procedure,
            not unit.has_arrays,
            self._prover,
            self._budget,
            [*excluded, *self._proposals.predicates],
            settled,
        )
        houdini.prioritized = {
            candidate for candidate, key in self._proposals.sources.items() if key in self._prioritized
        }
        attempt = Attempt(unit, houdini, list(dict.fromkeys(houdini.generate_obligations())))
        for candidate in self._list_selected(attempt):
            loop, source = self._proposals.sources[candidate]
            if source not in attempt.invariants.setdefault(loop, []):
                attempt.invariants[loop].append(source)
        for origin, name in houdini.selected_ranks.items():
            if origin in self._proposals.origins and (name is None or name.startswith(RANK_PREFIX)):
                attempt.ranks[self._proposals.origins[origin]] = name and name.removeprefix(RANK_PREFIX)
        return attempt

    def _list_selected(self, attempt: Attempt) -> list[ir.Candidate]:
        return [candidate for candidate in self._proposals.sources if candidate in attempt.houdini.selected]

    def _iter_failures(self, attempt: Attempt, ignored: Collection[GoalKey] = ()) -> Iterator[GoalKey]:
        for obligation in attempt.obligations:
            key = _get_goal_key(obligation)
            is_goal = obligation.origin.description != INFERRED and key not in ignored
            if is_goal and any(self._prover.find_failures(obligation, self._budget, SearchLevel.SHORT)):
                yield key

    def minimize(self, attempt: Attempt) -> Attempt:
        """Return an attempt that discharges the same goals with fewer invariants, short equations first."""
        ignored = set() if attempt.is_proved else set(self._iter_failures(attempt))
        candidates = sorted(
            self._list_selected(attempt),
            key=lambda candidate: (
                not candidate.is_quantified,
                " == " in candidate.description,
                -len(candidate.description),
            ),
        )
        pending: list[Sequence[ir.Candidate]] = [candidates] if candidates else []
        for _ in range(MAX_MINIMIZATION_ATTEMPTS):
            if not pending:
                break
            if not (
                chunk := [candidate for candidate in pending.pop() if candidate in attempt.houdini.selected]
            ):
                continue
            unselected = self._proposals.sources.keys() - attempt.houdini.selected
            smaller = self._select(attempt.unit, [*chunk, *unselected])
            if next(self._iter_failures(smaller, ignored), None) is None:
                smaller.is_proved, attempt = attempt.is_proved, smaller
            elif len(chunk) > 1:
                pending += [chunk[len(chunk) // 2 :], chunk[: len(chunk) // 2]]
        return attempt
