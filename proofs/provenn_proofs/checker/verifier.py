"""Verify a function against its contracts, and return the verdict."""

import ast
import gc
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Undecided, Unsupported
from provenn_proofs.checker.frontend import calls, hints, numba_types
from provenn_proofs.checker.frontend.procedures import NOT_COMPILED, create_target, lower_target
from provenn_proofs.checker.frontend.unit import Target, Unit
from provenn_proofs.checker.induction import Induction, Proof
from provenn_proofs.checker.logic.solver import limit_solver_time
from provenn_proofs.checker.refutation import sampling
from provenn_proofs.checker.refutation.bounded_check import BoundedCheck, Bounds, Refuted, Sizes
from provenn_proofs.checker.refutation.replay import Arguments, FailureKind, Replayer
from provenn_proofs.checker.source import find_definition, get_signature, unwrap
from provenn_proofs.checker.vcgen.discharge import SearchLevel
from provenn_proofs.result import InternalError, Result, Verdict, parse_accepted_verdicts

type Function = Callable[..., object]
type Example = Sequence[object] | Mapping[str, object]

DEFAULT_SECONDS = 60.0
INDUCTION_FRACTION = 0.75  # of the time limit; the fallback has the rest
FALLBACK_BOUND = 6
MAX_FALLBACK_BOUND = 16  # where the precondition admits nothing smaller
FALLBACK_SECONDS = 1.0  # after which no larger size is begun
EARLY_BOUND, EARLY_SECONDS = 2, 0.5  # of the search that precedes a long attempt at a proof
MAX_WITNESS_SIZE, WITNESS_SECONDS = 2048, 5.0
SAMPLE_STEPS, EXACT_SAMPLE_STRIDE = 20_000, 3
MAX_SEARCH_EFFORT = 1000.0  # a timeout above the default multiplies the budgets of the search
EXTRA_FRAMES = 50_000
GC_THRESHOLD = 500_000  # allocations between collections
EXACT_TYPES = (
    "floats are floats and ints are ints; an int for a float and a bool for an int were only sampled"
)
_FALLBACK_REJECTION = (
    "`bounded` fails because no bound was requested: larger inputs were not checked and may violate the "
    "contract. Fix the code or add invariants (see --explain), request a bound with --bound N (bound=N), "
    'or pass --accept bounded (accept=["bounded"]).'
)
_UNREACHABLE_EXIT = (
    "the proof is rejected: it implies that no call returns, although an input satisfies the precondition"
)
_NO_WITNESS = (
    "the contract holds, but no input that satisfies the precondition was found; pass one in `examples`"
)


class Checker:
    """Caches the callees that it has proved, so create a new one after the code changes.

    `on_obligation` receives each query that Z3 answered with `unsat`, as an SMT-LIB script. With `explain`, a
    failed proof lists every obligation that was not discharged, and nothing falls back to a bound.
    """

    def __init__(
        self, *, seed: int = 0, explain: bool = False, on_obligation: Callable[[str], None] | None = None
    ) -> None:
        self.seed, self.explain, self.on_obligation = seed, explain, on_obligation
        self.induction = Induction(seed, explain, on_obligation)

    def prove(
        self,
        function: Function,
        bound: int | None = None,
        *,
        sizes: Sizes | None = None,
        modular: Collection[Function] = (),
        accept: str | Collection[str] = (),
        examples: Sequence[Example] | None = None,
        timeout: float = DEFAULT_SECONDS,
        has_exact_types: bool = False,
    ) -> Result:
        """See `provenn_proofs.prove`. With `has_exact_types`, the callers are known to pass no subtypes."""
        accepted_verdicts = parse_accepted_verdicts(accept)
        if bound is not None and bound < 0:
            raise ValueError(f"bound must not be negative, but is {bound}")
        for path in sizes or ():
            if path.partition(".")[0] not in get_signature(function).parameters:
                raise ValueError(f"{function.__name__} has no parameter {path!r}")
        bound_examples = [_bind_example(function, example) for example in examples or ()]
        start_time, name = time.perf_counter(), getattr(function, "__name__", repr(function))
        budget = Budget(timeout)
        try:
            with start_check(budget):
                plain_function, contracts = unwrap(function)
                if contracts or any(
                    isinstance(node, ast.Assert) for node in ast.walk(find_definition(plain_function))
                ):
                    target = create_target(plain_function, contracts)
                    result = _Check(
                        self, target, budget, sizes or {}, modular, bound_examples, has_exact_types
                    ).run(bound)
                else:
                    result = Result(
                        "",
                        Verdict.VACUOUS,
                        reason="it has no contract and no assertion, so nothing was checked",
                    )
        except Refuted as refuted:
            reason = "\n".join(filter(None, [refuted.failure.description, refuted.obligation]))
            result = Result("", Verdict.REFUTED, reason=reason, counterexample=refuted.call)
        except Undecided as error:
            result = Result("", Verdict.UNKNOWN, reason=str(error))
        except Unsupported as error:
            result = Result("", Verdict.UNSUPPORTED, reason=str(error))
        except RecursionError:
            result = Result("", Verdict.UNSUPPORTED, reason="the code is nested too deeply")
        except Exception as error:
            raise InternalError(f"internal error while checking {name}: {error!r}") from error
        if result.verdict is Verdict.UNSUPPORTED and not self.explain and hasattr(os, "fork"):
            result = self._search_counterexample(function, name, result.reason, budget)
        if result.verdict is Verdict.BOUNDED and bound is None and Verdict.BOUNDED not in accepted_verdicts:
            result = replace(result, rejection=_FALLBACK_REJECTION)
        return replace(result, name=name, seconds=time.perf_counter() - start_time)

    def _search_counterexample(self, function: Function, name: str, reason: str, budget: Budget) -> Result:
        from provenn_proofs.checker.refutation.search.api import search_counterexample  # imports Hypothesis

        effort = min(max(budget.seconds / DEFAULT_SECONDS, 1.0), MAX_SEARCH_EFFORT)
        try:
            return search_counterexample(function, reason, self.seed, budget.remaining_seconds, effort)
        except Exception as error:
            raise InternalError(f"internal error while checking {name}: {error!r}") from error


def _bind_example(function: Function, example: Example) -> Arguments:
    signature = get_signature(function)
    try:
        bound = signature.bind(**example) if isinstance(example, Mapping) else signature.bind(*example)
    except TypeError as error:
        raise ValueError(f"each of examples must hold the arguments of one call: {error}") from None
    bound.apply_defaults()
    return bound.arguments


@contextmanager
def start_check(budget: Budget) -> Iterator[None]:
    """Limit the solver to `budget`, and deepen the stack: each call in the checked code takes many frames.

    Terms are numerous and long-lived, so the garbage collector runs less often.
    """
    previous_limit, previous_thresholds = sys.getrecursionlimit(), gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    sys.setrecursionlimit(previous_limit + EXTRA_FRAMES)
    calls.clear_definitions()
    hints.clear_caches()
    try:
        with limit_solver_time(lambda: budget.remaining_seconds):
            yield
    finally:
        sys.setrecursionlimit(previous_limit)
        gc.set_threshold(*previous_thresholds)


@dataclass
class _Check:
    checker: Checker
    target: Target
    budget: Budget
    sizes: Sizes
    modular: Collection[Function]
    examples: list[Arguments]
    has_exact_types: bool

    @cached_property
    def _unrolled_unit(self) -> Unit:
        """The lowering for a bounded check. A callee in `modular` is replaced only if it is proved."""
        modular_functions = {unwrap(callee)[0] for callee in self.modular}

        def get_callee(callee: Target) -> Unit | None:
            if (
                callee.function not in modular_functions
                or (proof := self.checker.induction.prove(callee, self.budget)).failures
            ):
                return None
            self._callee_proofs.append(proof)
            return self.checker.induction.get_unit(callee, self.budget)

        self._callee_proofs: list[Proof] = []
        return lower_target(
            self.target, self.budget, reads_annotations=False, get_callee=get_callee if self.modular else None
        )

    def run(self, bound: int | None) -> Result:
        if bound is not None:
            return self._check_bounded(Bounds(bound, self.sizes))
        induction, budget = self.checker.induction, self.budget
        if not self.checker.explain:
            budget = Budget(INDUCTION_FRACTION * budget.seconds, budget.start_time)
        proof = induction.prove(
            self.target, budget, SearchLevel.FULL if self.checker.explain else SearchLevel.SHORT
        )
        if proof.failures and not self.checker.explain:
            try:
                self._refute_early()
            except Refuted as refuted:  # a run that exceeds the step limit may yet be proved to terminate
                is_nontermination = refuted.failure.kind is FailureKind.NONTERMINATION
                if not is_nontermination or induction.prove(self.target, budget).failures:
                    raise
            proof = induction.prove(self.target, budget)
        if not proof.failures:
            return self._confirm_with_witness(proof)
        reason = "\n".join([*proof.failures, *proof.annotations])
        if self.checker.explain:
            return Result("", Verdict.UNKNOWN, reason=reason)
        result = self._check_bounded(Bounds(FALLBACK_BOUND, self.sizes), is_fallback=True)
        if result.verdict in (Verdict.BOUNDED, Verdict.UNKNOWN):
            return replace(
                result, reason="\n".join(filter(None, [result.reason, f"not for all sizes: {reason}"]))
            )
        return result

    def _refute_early(self) -> None:
        """Most bugs show on tiny inputs, and a proof that cannot succeed is slow to give up."""
        budget = Budget(min(EARLY_SECONDS, self.budget.remaining_seconds))
        with suppress(Undecided, Unsupported), limit_solver_time(lambda: budget.remaining_seconds):
            check = BoundedCheck(self._unrolled_unit, Bounds(EARLY_BOUND), budget, self.checker.seed)
            for check.bounds.size in range(EARLY_BOUND + 1):
                check.check_size()

    def _list_assumptions(self, assumptions: Collection[str], axioms: Collection[str]) -> tuple[str, ...]:
        function = self.target.function
        listed_items = [NOT_COMPILED] * (hints.is_kernel(function) and not self.target.is_compiled) + list(
            assumptions
        )
        if self.target.is_compiled:
            listed_items += numba_types.list_dispatch_assumptions(
                function, hints.get_parameter_types(function)
            )
        listed_items += [EXACT_TYPES] * self._samples_subtypes
        groups = {"pow() is monotone" if "power" in axiom else "the rounding axioms" for axiom in axioms}
        return tuple(dict.fromkeys([*listed_items, *sorted(groups, reverse=True)]))

    @property
    def _samples_subtypes(self) -> bool:
        function = self.target.function
        return not (self.has_exact_types or hints.is_kernel(function)) and sampling.has_subtypes(
            hints.get_parameter_types(function)
        )

    def _run_samples(self, witness: Arguments | None) -> None:
        """Raise Refuted if a sampled call fails. Samples cover subtypes, and test the proof itself."""
        if self.has_exact_types or hints.is_kernel(self.target.function):
            return
        parameter_types = hints.get_parameter_types(self.target.function)
        replayer, seed = Replayer(self.target, max_steps=SAMPLE_STEPS), self.checker.seed
        samples = list(
            islice(
                sampling.generate_arguments(parameter_types, seed, uses_subtypes=False),
                0,
                None,
                EXACT_SAMPLE_STRIDE,
            )
        )
        if self._samples_subtypes:
            if witness:
                samples.append(
                    {
                        name: sampling.convert_to_subtypes(value, parameter_types[name])
                        for name, value in witness.items()
                    }
                )
            samples += sampling.generate_arguments(parameter_types, seed, uses_subtypes=True)
        for arguments in samples:
            self.budget.raise_if_exhausted()
            failure = replayer.find_failure(arguments)
            if (
                failure is not None
                and failure.kind is not FailureKind.NONTERMINATION
                and "RecursionError" not in failure.description
            ):
                raise Refuted(replayer.format_call(arguments), failure)

    def _find_concrete_witness(self) -> Arguments | None:
        parameter_types, replayer = hints.get_parameter_types(self.target.function), Replayer(self.target)
        witness = next(filter(replayer.is_admitted, self.examples), None)
        if witness is not None or hints.is_kernel(self.target.function):
            return witness
        samples = sampling.generate_arguments(parameter_types, self.checker.seed, uses_subtypes=False)
        return next(filter(Replayer(self.target, max_steps=SAMPLE_STEPS).is_admitted, samples), None)

    def _confirm_with_witness(self, proof: Proof) -> Result:
        """A proof counts only with an input that satisfies the precondition when it is run."""
        witness = None
        if self.target.contracts.requires and (witness := self._find_concrete_witness()) is None:
            budget = Budget(min(WITNESS_SECONDS, self.budget.remaining_seconds))
            with (
                suppress(Undecided, Unsupported, Refuted),
                limit_solver_time(lambda: budget.remaining_seconds),
            ):
                unit = lower_target(self.target, budget, reads_annotations=False, has_body=False)
                witness = BoundedCheck(unit, Bounds(0), budget, self.checker.seed).find_witness(
                    MAX_WITNESS_SIZE
                )
            if witness is None:
                if self.checker.induction.is_vacuous(self.target, self.budget):
                    return Result("", Verdict.VACUOUS, reason="no input meets the precondition")
                return Result("", Verdict.UNKNOWN, reason=_NO_WITNESS)
        self._run_samples(witness)
        if proof.is_exit_unreachable:
            return Result("", Verdict.UNKNOWN, reason=_UNREACHABLE_EXIT)
        assumptions = self._list_assumptions(proof.assumptions, proof.axioms)
        reason = "\n".join(proof.annotations)
        return Result(
            "", Verdict.PROVED, reason=reason, assumptions=assumptions, obligations=proof.obligation_count
        )

    def _check_bounded(self, bounds: Bounds, *, is_fallback: bool = False) -> Result:
        """In a fallback, the verdict is for the largest size that was completed."""
        check = BoundedCheck(self._unrolled_unit, bounds, self.budget, self.checker.seed)
        check.on_discharged, completed_size, timer = (
            self.checker.on_obligation,
            None,
            Budget(FALLBACK_SECONDS),
        )
        limits = [
            axis_limit
            for limit in bounds.sizes.values()
            for axis_limit in ((limit,) if isinstance(limit, int) else limit)
        ]
        try:
            for size in range(max([MAX_FALLBACK_BOUND if is_fallback else bounds.bound, *limits]) + 1):
                if (
                    is_fallback
                    and check.may_be_admitted
                    and (timer.remaining_seconds < 0 or size > max([FALLBACK_BOUND, *limits]))
                ):
                    break
                bounds.size, bounds.bound = (
                    size,
                    max(size, bounds.bound) if is_fallback and not bounds.sizes else bounds.bound,
                )
                has_smaller_input = bool(completed_size) and check.witness is not None and not check.undecided
                check.check_size()
                if is_fallback and has_smaller_input and check.undecided and not check.has_unconfirmed_model:
                    check.undecided.clear()  # as after a timeout, this size is not completed
                    check.is_limited = True
                    break
                completed_size = size
                if not check.is_limited:
                    break
        except Undecided as error:
            if check.overflow is None and not (
                is_fallback and completed_size and self.budget.remaining_seconds <= 0
            ):
                progress = (
                    f"; sizes up to {completed_size} were checked"
                    if completed_size and not check.undecided
                    else ""
                )
                return Result(
                    "",
                    Verdict.UNKNOWN,
                    reason=f"{check.undecided[0] if check.undecided else error}{progress}",
                )
            check.is_limited = True
        if check.overflow is not None:
            raise check.overflow
        bounds.size = completed_size or 0
        if check.undecided:
            return Result("", Verdict.UNKNOWN, reason=check.undecided[0])
        if not check.may_be_admitted:
            scope = f" with sizes up to {bounds.size}" if check.is_limited else ""
            is_undecided = is_fallback and check.is_limited and not self._is_vacuous()
            return Result(
                "",
                Verdict.UNKNOWN if is_undecided else Verdict.VACUOUS,
                reason=f"no input{scope} meets the precondition",
            )
        if check.witness is None and self._find_concrete_witness() is None:
            return Result("", Verdict.UNKNOWN, reason=_NO_WITNESS)
        if self.budget.remaining_seconds > 0:
            self._run_samples(check.witness)
        proofs = self._callee_proofs
        assumptions = [
            *check.unit.assumptions,
            *(assumption for proof in proofs for assumption in proof.assumptions),
        ]
        listed_items = self._list_assumptions(
            assumptions, check.axioms.union(*(proof.axioms for proof in proofs))
        )
        result = Result("", Verdict.PROVED, assumptions=listed_items, obligations=check.obligation_count)
        if not check.is_limited:
            return result
        sizes = tuple((path, _get_limits(bounds, path)) for path in bounds.sizes)
        sizes += tuple(
            (path, (bounds.get_limit(path),)) for path in sorted(bounds.bounded_integers - set(bounds.sizes))
        )
        return replace(
            result,
            verdict=Verdict.BOUNDED,
            bound=min(bounds.size, bounds.bound),
            scope=_format_scope(bounds),
            sizes=sizes,
        )

    def _is_vacuous(self) -> bool:
        with suppress(Undecided, Unsupported):
            return self.checker.induction.is_vacuous(self.target, self.budget)
        return False


def _get_limits(bounds: Bounds, path: str) -> tuple[int, ...]:
    return tuple(
        bounds.get_limit(path, axis) for axis in range(1 if isinstance(bounds.sizes[path], int) else 2)
    )


def _format_scope(bounds: Bounds) -> str:
    if not bounds.sizes and not bounds.bounded_integers:
        return ""
    parts = [f"sizes up to {min(bounds.size, bounds.bound)}"]
    parts += [
        f"{path} {'within ±' if path in bounds.sized_integers else 'up to '}"
        + " x ".join(map(str, _get_limits(bounds, path)))
        for path in bounds.sizes
    ]
    return "; ".join(
        parts + [f"{path} within ±{bounds.get_limit(path)}" for path in sorted(bounds.bounded_integers)]
    )
