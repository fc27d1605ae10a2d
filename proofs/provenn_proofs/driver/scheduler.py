"""Run jobs in this process while that is faster, then in worker processes or on a cluster."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple
from uuid import uuid4

from provenn._core.deadline import Deadline
from provenn._core.parallel.jobs import run_jobs
from provenn_proofs.driver import registry
from provenn_proofs.driver.jobs import Job
from provenn_proofs.driver.targets import LoadError, count_loaded_sources
from provenn_proofs.result import ErrorReport, Result, Verdict

if TYPE_CHECKING:  # a run whose results are all cached imports neither the checker nor Z3
    from provenn_proofs.checker.verifier import Checker

WORKER_STARTUP_SECONDS = 2.0  # jobs run in this process for about as long as workers take to start


@dataclass(frozen=True)
class Settings:
    bound: int | None = None
    timeout: float = 60.0
    seed: int = 0
    explain: bool = False
    export_scripts: bool = False
    accept: frozenset[Verdict] = frozenset()


class LoadFailure(ErrorReport):
    """A file that cannot be read or imported. `traceback` holds the error message."""


class Outcome(NamedTuple):
    result: Result | ErrorReport
    scripts: list[str]  # in SMT-LIB; a callee's obligations belong to the first job that needs them
    is_cached: bool = False


type Check = Callable[[Job, Settings, str], Outcome]


def get_checker(run_id: str, settings: Settings) -> tuple[Checker, list[str]]:
    """Return this process's cached checker for `run_id`, and the list that collects its SMT-LIB scripts.

    A worker imports files between checks. An import can change a global that the proof of a callee has read,
    so each one discards the checker.
    """
    return _create_checker(run_id, settings, count_loaded_sources())


@lru_cache(maxsize=1)
def _create_checker(run_id: str, settings: Settings, source_count: int) -> tuple[Checker, list[str]]:
    from provenn_proofs.checker.verifier import Checker

    scripts: list[str] = []
    on_obligation = scripts.append if settings.export_scripts else None
    return Checker(seed=settings.seed, explain=settings.explain, on_obligation=on_obligation), scripts


def _check_theorem(job: Job, checker: Checker, settings: Settings) -> Result:
    from provenn_proofs.script_export import export_scripts

    declared = next(theorem for theorem in registry.load_theorems(job.area) if theorem.name == job.name)
    theorem = declared.apply_requested_bound(settings.bound)
    if theorem.check is not None:
        with export_scripts(theorem.name, checker.on_obligation):
            result = theorem.check()
    else:
        assert theorem.function is not None
        result = checker.prove(
            theorem.function,
            theorem.bound,
            sizes=theorem.sizes,
            modular=theorem.modular,
            timeout=settings.timeout,
            has_exact_types=True,
        )
    return theorem.enforce_declaration(result, "declared" if theorem is declared else "requested")


def check_job(job: Job, settings: Settings, run_id: str = "") -> Outcome:
    """Check `job`. Jobs with the same `run_id` share the proofs of their callees."""
    if job.load_error:
        return Outcome(LoadFailure(job.name, job.load_error), [])
    if job.unsupported_reason:
        return Outcome(Result(job.name, Verdict.UNSUPPORTED, reason=job.unsupported_reason), [])
    if job.function_name is None and not job.area:
        return Outcome(
            Result(job.name, Verdict.VACUOUS, reason="no function in the target has a contract"), []
        )
    try:
        function = job.load_function()
    except LoadError as error:  # a worker imports the file again
        return Outcome(LoadFailure(job.name, str(error)), [])
    checker, scripts = get_checker(run_id or uuid4().hex, settings)
    start_time = time.perf_counter()
    result: Result | ErrorReport
    try:
        if function is not None:
            result = checker.prove(function, settings.bound, accept=settings.accept, timeout=settings.timeout)
        else:
            result = _check_theorem(job, checker, settings)
    except Exception:
        result = ErrorReport("", traceback.format_exc())
        _create_checker.cache_clear()  # its solver state may be inconsistent
    outcome = Outcome(replace(result, name=job.name, seconds=time.perf_counter() - start_time), list(scripts))
    scripts.clear()
    return outcome


def _check_batch(batch: Sequence[Job], settings: Settings, run_id: str, check: Check) -> list[Outcome]:
    return [check(job, settings, run_id) for job in batch]


def check_jobs(
    jobs: Sequence[Job],
    settings: Settings,
    worker_count: int | None = None,
    scheduler: str | None = None,
    *,
    check: Check | None = None,
    run_id: str = "",
) -> Iterator[tuple[int, Outcome]]:
    """Yield the index and outcome of each of `jobs` as it finishes. `check` replaces `check_job`."""
    check = check or check_job
    run_id, serial_deadline, completed_count = run_id or uuid4().hex, Deadline(WORKER_STARTUP_SECONDS), 0
    has_several_areas = len({job.area for job in jobs}) > 1
    while completed_count < len(jobs) and scheduler is None:
        if worker_count != 1 and (has_several_areas or serial_deadline.has_expired()):
            break
        yield completed_count, check(jobs[completed_count], settings, run_id)
        completed_count += 1
    if completed_count == len(jobs):
        return
    indices_by_area: dict[str | int, list[int]] = {}
    for index in range(completed_count, len(jobs)):  # the theorems of an area share their callees
        indices_by_area.setdefault(jobs[index].area or index, []).append(index)
    job_indices = list(indices_by_area.values())
    batches = [[jobs[index] for index in indices] for indices in job_indices]
    task = partial(_check_batch, settings=settings, run_id=run_id, check=check)
    for batch_index, outcomes in run_jobs(task, batches, jobs=worker_count, scheduler=scheduler):
        yield from zip(job_indices[batch_index], outcomes, strict=True)
