"""Run generated programs until one fails, and minimize it. The budgets are counts, so a search repeats."""

import os
from collections.abc import Sequence
from contextlib import suppress

import hypothesis
from hypothesis import strategies as st
from hypothesis.errors import Flaky, Unsatisfiable
from hypothesis.internal.conjecture import providers

from provenn_proofs.checker.refutation.search.domains import Call
from provenn_proofs.checker.refutation.search.execution import Executor, Program
from provenn_proofs.checker.refutation.search.generation import STEPS_PER_COST, ProgramGenerator, Rejected
from provenn_proofs.checker.refutation.search.literals import Literals
from provenn_proofs.checker.refutation.search.minimization import minimize_program

MAX_CALLS = 150  # with small inputs, and again with large ones
MAX_COST = 6000  # likewise, in the unit of `ProgramGenerator.cost`
MAX_MINIMIZATION_COST = 12_000
PROGRAM_COST = 10  # Hypothesis's overhead
TIMEOUT_COST = 3000


class _Failed(Exception):
    pass


class _BudgetExhausted(BaseException):
    """Hypothesis does not catch it."""


def _search_size(
    executor: Executor, calls: Sequence[Call], literals: Literals, seed: int, effort: float, is_large: bool
) -> None:
    sandbox, cost = executor.sandbox, -TIMEOUT_COST * float(executor.sandbox.timeout_count)

    @st.composite
    def draw_programs(draw: st.DrawFn) -> Program:
        nonlocal cost
        max_cost = effort * MAX_COST + MAX_MINIMIZATION_COST * bool(executor.progress.failing_programs)
        if cost + TIMEOUT_COST * sandbox.timeout_count > max_cost:
            raise _BudgetExhausted
        generator = ProgramGenerator(draw, executor, literals, is_large)
        try:
            return generator.draw_program(calls)
        except Rejected:
            hypothesis.reject()
        finally:
            cost += PROGRAM_COST + generator.cost

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=round(effort * MAX_CALLS),
        database=None,
        deadline=None,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(draw_programs())
    def run_program(program: Program) -> None:
        nonlocal cost
        is_failing = executor.try_program(program)
        cost += sandbox.step_count / STEPS_PER_COST
        if is_failing:
            raise _Failed

    with suppress(_Failed, _BudgetExhausted, Flaky, Unsatisfiable):
        run_program()


def search_with_hypothesis(
    executor: Executor, calls: Sequence[Call], literals: Literals, seed: int, effort: float
) -> None:
    """Run in the sandbox. `effort` multiplies the budgets."""
    hypothesis.configuration.set_hypothesis_home_dir(os.devnull)  # it caches tables there if it can
    # Hypothesis would draw constants from every imported module, so its inputs would vary between processes.
    constants = providers.Constants()  # type: ignore[attr-defined]
    providers._get_local_constants = lambda: constants
    with executor.sandbox.count_steps(hypothesis.__file__):
        for is_large in (False, True):
            if not executor.progress.failing_programs:
                _search_size(executor, calls, literals, seed, effort, is_large)
        if executor.progress.failing_programs:
            minimize_program(executor)
    executor.progress.blocked_event = executor.sandbox.blocked_event
    executor.progress.is_complete = True
    executor.sandbox.send(executor.progress)
