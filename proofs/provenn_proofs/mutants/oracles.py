"""Check a mutant against the contracts of a user's file, or against the theorem registry."""

import inspect
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.frontend import hints
from provenn_proofs.checker.frontend.procedures import create_target
from provenn_proofs.checker.source import unwrap
from provenn_proofs.checker.vcgen.discharge import SearchLevel
from provenn_proofs.checker.verifier import INDUCTION_FRACTION, Checker, start_check
from provenn_proofs.driver import registry
from provenn_proofs.driver.scheduler import Settings
from provenn_proofs.mutants.areas import list_area_kernels, load_cases
from provenn_proofs.mutants.differential import Comparison, compare_results
from provenn_proofs.mutants.mutations import Mutation, apply_mutation
from provenn_proofs.mutants.results import DifferentialResult, MutantStatus
from provenn_proofs.mutants.survivors import find_explanation
from provenn_proofs.mutants.targets import Function, MutationTarget
from provenn_proofs.mutants.theorem_sampling import find_failing_call
from provenn_proofs.result import Result, Verdict

TIMEOUT_MARGIN_SECONDS = 2.0  # the timeout of a user's mutant is twice the original's CPU time plus this
REFUTED_TIMEOUT_SECONDS = 3.0  # for the attempt to prove a kernel's mutant that has a counterexample


class Classification(NamedTuple):
    status: MutantStatus
    evidence: str
    comparison: DifferentialResult | None = None
    explanation: str | None = None


@contextmanager
def _invalidate_proofs(checker: Checker, functions: Iterable[Function]) -> Iterator[None]:
    """Prove `functions` again inside the block, and restore the cached proofs after it."""
    stale, entries = set(map(inspect.unwrap, functions)), checker.induction.entries
    checker.induction.entries = {
        target: entry for target, entry in entries.items() if target.function not in stale
    }
    try:
        yield
    finally:
        checker.induction.entries = entries


def _classify_results(results: Iterable[Result]) -> Classification:
    """Consume `results` up to the first failure."""
    passing_results = []
    for result in results:
        if result.verdict is Verdict.REFUTED:
            return Classification(MutantStatus.REFUTED, result.counterexample or result.reason)
        if not result:
            has_timed_out = "time limit" in result.reason
            return Classification(
                MutantStatus.TIMED_OUT if has_timed_out else MutantStatus.REJECTED, result.reason
            )
        passing_results.append(repr(replace(result, reason="")))
    return Classification(MutantStatus.SURVIVED, "; ".join(passing_results))


class ContractOracles:
    """Checks the mutants of a user's functions. It reuses the proofs of callees across mutants."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._checker = settings, Checker(seed=settings.seed)
        self._baselines: dict[Function, Result] = {}

    def _check_oracle(self, oracle: Function, timeout: float) -> Result:
        start_time, settings = time.process_time(), self._settings
        result = self._checker.prove(oracle, settings.bound, accept=settings.accept, timeout=timeout)
        return replace(result, name=oracle.__name__, seconds=time.process_time() - start_time)

    def check_original(self, oracle: Function) -> Result:
        """Return the result of the unmutated `oracle`, timed with cached callee proofs as for a mutant."""
        if oracle not in self._baselines:
            if result := self._check_oracle(oracle, self._settings.timeout):
                with _invalidate_proofs(self._checker, [oracle]):
                    result = self._check_oracle(oracle, self._settings.timeout)
            self._baselines[oracle] = result
        return self._baselines[oracle]

    def _get_timeout(self, oracle: Function) -> float:
        return min(2 * self._baselines[oracle].seconds + TIMEOUT_MARGIN_SECONDS, self._settings.timeout)

    def classify_mutant(self, target: MutationTarget, mutation: Mutation) -> Classification:
        with apply_mutation(target.function, mutation), _invalidate_proofs(self._checker, target.dependents):
            return _classify_results(
                self._check_oracle(oracle, self._get_timeout(oracle)) for oracle in target.oracles
            )


class TheoremOracles:
    """Checks the mutants of the kernels of `area` against its theorems, with the timeout of `provenn prove`.

    The short proof plan runs first, and stops at the first obligation that it does not discharge. The long
    plan follows if the mutant may change a result and no counterexample shows that the plan must fail.
    """

    def __init__(self, settings: Settings, area: str) -> None:
        self._timeout, self._checker, self._area = settings.timeout, Checker(seed=settings.seed), area
        self._cases = load_cases(area)
        # Cached, because it infers the Numba types of every callee, which takes longer than most proofs.
        self._create_target = cache(lambda theorem: create_target(*unwrap(theorem)))
        self._baselines: dict[Function, Result] = {}

    def _prove_by_induction(self, theorem: Function, search_level: SearchLevel, timeout: float) -> Result:
        with start_check(budget := Budget(min(timeout, INDUCTION_FRACTION * self._timeout))):
            proof = self._checker.induction.prove(self._create_target(theorem), budget, search_level)
        verdict = Verdict.UNKNOWN if proof.failures else Verdict.PROVED
        return Result(theorem.__name__, verdict, reason="\n".join(proof.failures))

    def _prove_fully(self, theorem: Function) -> Result:
        if hints.is_kernel(inspect.unwrap(theorem)):  # for arrays, the slow bounded fallback never proves
            return self._prove_by_induction(theorem, SearchLevel.FULL, self._timeout)
        return self._prove_by_induction(theorem, SearchLevel.SHORT, self._timeout) or self._checker.prove(
            theorem, timeout=self._timeout, has_exact_types=True
        )

    def check_original(self, oracle: Function) -> Result:
        if oracle not in self._baselines:
            self._baselines[oracle] = self._prove_fully(oracle)
        return self._baselines[oracle]

    def _iter_full_results(self, theorems: Iterable[Function]) -> Iterator[Result]:
        """Check `theorems`, and then those of the area that run the kernels directly on Z3 terms."""
        yield from map(self._prove_fully, theorems)
        for theorem in registry.load_theorems(self._area):
            if theorem.check is not None:
                yield theorem.enforce_declaration(theorem.check())

    def _classify_short(self, theorems: Iterable[Function], timeout: float) -> Classification:
        return _classify_results(
            self._prove_by_induction(theorem, SearchLevel.SHORT, timeout) for theorem in theorems
        )

    def _classify_compared(self, theorems: Sequence[Function], comparison: Comparison) -> Classification:
        if comparison.result is DifferentialResult.SAME:
            return self._classify_short(theorems, self._timeout)
        if not (counterexample := comparison.counterexample):
            if (failing_call := find_failing_call(theorems)) is None:
                return _classify_results(self._iter_full_results(theorems))
            theorems, counterexample = failing_call[:1], failing_call[1]
        classification = self._classify_short(theorems, REFUTED_TIMEOUT_SECONDS)
        if classification.status is MutantStatus.SURVIVED:  # the checker proved a false theorem
            return classification
        return Classification(MutantStatus.REFUTED, f"{counterexample}\n{classification.evidence}")

    def classify_mutant(self, target: MutationTarget, mutation: Mutation) -> Classification:
        function = target.function
        kernel_codes = [kernel.__code__ for kernel in list_area_kernels(self._area)]
        with apply_mutation(function, mutation), _invalidate_proofs(self._checker, target.dependents):
            comparison = compare_results(self._cases, kernel_codes, function.__code__, mutation.node.lineno)
            status, evidence, *_ = self._classify_compared(target.oracles, comparison)
        is_harmless = status is MutantStatus.SURVIVED and comparison.result is DifferentialResult.SAME
        explanation = find_explanation(function, mutation) if is_harmless else None
        return Classification(status, evidence, comparison.result, explanation)
