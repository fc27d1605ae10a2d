"""Search for a failing call with Hypothesis and then with CrossHair, and replay it in a new process."""

import inspect
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from provenn_proofs.checker.refutation.search import callees, crosshair_search
from provenn_proofs.checker.refutation.search.callees import Callee, NotSearchable
from provenn_proofs.checker.refutation.search.domains import Call, DomainBuilder
from provenn_proofs.checker.refutation.search.execution import (
    MAX_STEPS,
    Counterexample,
    Executor,
    Program,
    Progress,
)
from provenn_proofs.checker.refutation.search.hypothesis_search import search_with_hypothesis
from provenn_proofs.checker.refutation.search.literals import collect_literals
from provenn_proofs.checker.refutation.search.namespace import Namespace
from provenn_proofs.checker.refutation.search.sandbox import Sandbox, run_in_sandbox
from provenn_proofs.result import Result, Verdict

HYPOTHESIS_SECONDS = 10.0  # of CPU time; its count-based budget normally ends it much earlier
CROSSHAIR_SECONDS = 0.6
REPLAY_SECONDS = 2.0
REPLAY_STEPS = 10 * MAX_STEPS  # caches are empty in a new process
SEARCH_FRACTION = 0.8  # of the remaining time; the rest is for the replay


@dataclass
class _Search:
    namespace: Namespace
    calls: list[Call]
    deadline: float

    def create_executor(self, sandbox: Sandbox, max_steps: int = MAX_STEPS) -> Executor:
        return Executor(sandbox, self.namespace, [call.callee for call in self.calls], max_steps)

    def run_engine(
        self, task: Callable[[Sandbox], None], cpu_seconds: float
    ) -> tuple[Progress, Counterexample | None]:
        wall_seconds = SEARCH_FRACTION * (self.deadline - time.monotonic())
        progress = run_in_sandbox(task, cpu_seconds, wall_seconds) or Progress()
        return progress, next(
            filter(None, map(self.replay_program, reversed(progress.failing_programs))), None
        )

    def replay_program(self, program: Program) -> Counterexample | None:
        """Run `program` without symbolic values, and without the global state that earlier calls left."""

        def run_program(sandbox: Sandbox) -> None:
            with sandbox.count_steps():
                sandbox.send(self.create_executor(sandbox, REPLAY_STEPS).find_counterexample(program))

        counterexample: Counterexample | None = run_in_sandbox(
            run_program, REPLAY_SECONDS, self.deadline - time.monotonic()
        )
        return counterexample


def _read_source(target: Callee) -> str:
    try:
        return inspect.getsource(target.plain_function)
    except OSError:
        return ""


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _describe_search(sampling: Progress, exploration: Progress | None) -> str:
    """The number of CrossHair's paths depends on the machine, so it is left out."""
    parts = [f"no counterexample in {_format_count(sampling.call_count, 'generated call')}"]
    if exploration is not None:
        parts[0] += "; CrossHair failed" if exploration.has_crashed else ", nor with CrossHair"
    if sampling.interrupted_count:
        parts.append(f"{_format_count(sampling.interrupted_count, 'other call')} did not finish")
    if not sampling.is_complete:
        parts.append("the search ended early, at a time limit or because its process exited")
    elif not sampling.call_count and not sampling.interrupted_count:
        parts.append("no valid arguments were generated")
    if sampling.blocked_event:
        parts.append(f"{sampling.blocked_event} was blocked")
    if sampling.failing_programs or (exploration and exploration.failing_programs):
        parts.append("a failure did not recur in a new process")
    return "; ".join(parts)


def search_counterexample(function: object, reason: str, seed: int, seconds: float, effort: float) -> Result:
    """Return `refuted`, or `unsupported` with `reason` and what was tried. `effort` scales the budgets."""
    deadline = time.monotonic() + seconds
    try:
        targets = callees.list_targets(function)
        module = sys.modules.get(targets[0].owner.__module__) if targets[0].owner else None
        namespace = Namespace(
            vars(module) if module else inspect.unwrap(targets[0].plain_function).__globals__
        )
        calls = DomainBuilder(namespace, _read_source(targets[0])).convert_targets(targets)
    except NotSearchable as error:
        return Result("", Verdict.UNSUPPORTED, reason=f"{reason}\nno call was tried, because {error}")
    search, templates = (
        _Search(namespace, calls, deadline),
        crosshair_search.create_templates(namespace, calls),
    )

    def run_hypothesis(sandbox: Sandbox) -> None:
        callee = calls[0].callee
        literals = collect_literals(
            [callee.function, callee.owner, *(item.annotation for item in callee.parameters)]
        )
        search_with_hypothesis(search.create_executor(sandbox), calls, literals, seed, effort)

    def run_crosshair(sandbox: Sandbox) -> None:
        crosshair_search.load_crosshair()
        crosshair_search.search_with_crosshair(search.create_executor(sandbox), templates, effort)

    sampling, counterexample = search.run_engine(run_hypothesis, effort * HYPOTHESIS_SECONDS)
    exploration = None
    if counterexample is None and templates and time.monotonic() < deadline:
        exploration, counterexample = search.run_engine(run_crosshair, effort * CROSSHAIR_SECONDS)
    if counterexample is None:
        return Result("", Verdict.UNSUPPORTED, reason=f"{reason}\n{_describe_search(sampling, exploration)}")
    return Result(
        "", Verdict.REFUTED, reason=counterexample.description, counterexample=counterexample.source
    )
