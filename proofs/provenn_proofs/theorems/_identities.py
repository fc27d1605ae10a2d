"""Polynomial identities about code that runs unchanged on integers and on Z3 terms."""

import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import z3

from provenn import debug
from provenn._core.interrupts import check_satisfiability
from provenn_proofs.result import Result, Verdict
from provenn_proofs.script_export import report_unsatisfiable

type Term = int | z3.ArithRef
# Creates that many fresh real variables. A claim must make the same calls in the same order on each run.
type VariableFactory = Callable[[int], list[Term]]
# Yields pairs of terms that must be equal.
type Claim = Callable[[VariableFactory], Iterable[tuple[object, object]]]

_TIMEOUT_MILLISECONDS = 120_000


def prove_identities(name: str, claims: Mapping[str, Claim], scope: str) -> Result:
    """Return `bounded` if all `claims`, keyed by shape, hold for all reals. A counterexample has integers."""
    start_time = time.perf_counter()
    obligation_count = 0

    def build_result(verdict: Verdict, reason: str = "", counterexample: str | None = None) -> Result:
        seconds = time.perf_counter() - start_time
        return Result(
            name,
            verdict,
            seconds=seconds,
            reason=reason,
            counterexample=counterexample,
            scope=scope,
            obligations=obligation_count,
        )

    with debug.at_level(0):
        for shape, claim in claims.items():
            if counterexample := _find_integer_counterexample(claim):
                return build_result(Verdict.REFUTED, counterexample=f"shape {shape}: {counterexample}")
            equations = list(claim(lambda variable_count: [z3.FreshReal() for _ in range(variable_count)]))
            if not equations:
                return build_result(Verdict.VACUOUS, reason=f"the claim has no equations for shape {shape}")
            obligation_count += len(equations)
            expanded_goal = z3.And([_expand_difference(left, right) == 0 for left, right in equations])
            if not is_valid(expanded_goal, equations=equations):
                return build_result(Verdict.UNKNOWN, reason=f"Z3 did not prove the claim for shape {shape}")
    return build_result(Verdict.BOUNDED if claims else Verdict.VACUOUS)


def is_valid(
    goal: z3.BoolRef, hypotheses: Sequence[z3.BoolRef] = (), equations: Sequence[tuple[Any, Any]] = ()
) -> bool:
    """Return whether Z3 proves `goal` from `hypotheses` within the timeout.

    If Z3 simplified `equations` to `goal`, they are exported instead, so a recheck covers that step.
    """
    solver = z3.Solver()
    solver.set(timeout=_TIMEOUT_MILLISECONDS)
    solver.add(*hypotheses, z3.Not(goal))
    if is_unsatisfiable := bool(check_satisfiability(solver) == z3.unsat):
        report_unsatisfiable(
            lambda: [
                *hypotheses,
                z3.Not(z3.And([left == right for left, right in equations]) if equations else goal),
            ]
        )
    return is_unsatisfiable


def _expand_difference(left: z3.ArithRef, right: z3.ArithRef) -> z3.ArithRef:
    """Expand `left - right` to a sum of monomials, in which an identity cancels without search."""
    return z3.simplify(z3.RealVal(0) + (left - right), som=True, sort_sums=True, som_blowup=2**31)


def _find_integer_counterexample(claim: Claim) -> str | None:
    """Evaluate `claim` at one random point. Distinct polynomials differ at almost every point."""
    rng = random.Random(0)
    samples: list[list[int]] = []

    def draw_integers(value_count: int) -> list[Term]:
        samples.append([rng.randint(2, 99) for _ in range(value_count)])
        return list(samples[-1])

    return next(
        (f"with {samples}, {left} != {right}" for left, right in claim(draw_integers) if left != right), None
    )
