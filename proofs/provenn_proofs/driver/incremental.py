"""Check only the jobs whose results are not in the result cache."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache, partial

from provenn_proofs.driver import scheduler
from provenn_proofs.driver.discovery import get_function
from provenn_proofs.driver.fingerprint import Fingerprint, compute_fingerprint, find_owner
from provenn_proofs.driver.installation import compute_tool_digest
from provenn_proofs.driver.jobs import Job
from provenn_proofs.driver.result_cache import ResultCache
from provenn_proofs.driver.scheduler import Outcome, Settings
from provenn_proofs.driver.targets import LoadError, load_module
from provenn_proofs.result import Result, Verdict


def is_machine_independent(result: Result, settings: Settings, cpu_seconds: float) -> bool:
    """Return whether no time limit can have determined the verdict of `result`, or its bound.

    The checker does not report every limit that it reaches, so an inconclusive result must have taken less
    time than the shortest limit that could have caused it.
    """
    from provenn_proofs.checker import verifier
    from provenn_proofs.checker.logic.solver import MIN_TIMEOUT_MS

    if result.verdict is Verdict.REFUTED:
        return True
    if cpu_seconds >= settings.timeout or "time limit" in result.reason:
        return False
    if result.verdict is Verdict.PROVED or (result.verdict is Verdict.BOUNDED and settings.bound is not None):
        return True
    if result.seconds >= min(settings.timeout / 2, MIN_TIMEOUT_MS / 1000):  # Z3 measures wall-clock time
        return False
    if result.verdict in (Verdict.UNSUPPORTED, Verdict.VACUOUS):
        return True
    is_complete_fallback = (
        result.verdict is Verdict.BOUNDED and (result.bound or 0) >= verifier.FALLBACK_BOUND
    )
    return is_complete_fallback or cpu_seconds < verifier.FALLBACK_SECONDS


def compute_job_fingerprint(job: Job) -> Fingerprint | None:
    if job.source is None or job.function_name is None:
        return None
    try:
        module = load_module(job.source)
    except LoadError:  # the check reports it
        return None
    owner = find_owner(job.function_name, vars(module))
    return compute_fingerprint(get_function(module, job.function_name), owner)


@lru_cache(maxsize=1)
def _get_tool_digest(run_id: str) -> str:
    """Return the digest of the tools that this process has imported for its first check of `run_id`."""
    return compute_tool_digest()


def _check_and_store(
    job: Job, settings: Settings, run_id: str, *, cache: ResultCache, digests: Mapping[str, str]
) -> Outcome:
    """Check `job`, and store the result if it is for the state whose digest is in `digests`.

    The state can differ: a worker imports the files again, and an earlier check can change a global.
    """
    fingerprint = compute_job_fingerprint(job) if job.name in digests else None
    if fingerprint is None or job.source is None or fingerprint.digest != digests[job.name]:
        return scheduler.check_job(job, settings, run_id)
    scheduler.get_checker(run_id, settings)  # its import is not part of the measured time
    start_time = time.process_time()
    outcome = scheduler.check_job(job, settings, run_id)
    if (
        isinstance(outcome.result, Result)
        and is_machine_independent(outcome.result, settings, time.process_time() - start_time)
        and fingerprint.has_unchanged_files()
        and _get_tool_digest(run_id) == cache.tool_digest
    ):
        cache.store(job.source.path, outcome.result, fingerprint)
    return outcome


def open_cache(settings: Settings) -> ResultCache | None:
    """Return the cache for `settings`, or None if the checks must run or the tools cannot be identified."""
    if settings.export_scripts:
        return None
    try:
        return ResultCache(asdict(settings) | {"accept": sorted(settings.accept)})
    except OSError, RuntimeError:  # the latter if there is no home directory
        return None


def check_changed_jobs(
    jobs: Sequence[Job],
    settings: Settings,
    cache: ResultCache,
    worker_count: int | None = None,
    run_id: str = "",
) -> Iterator[tuple[int, Outcome]]:
    """Yield the index and outcome of each of `jobs`: those in `cache`, then the others as they finish."""
    digests, missing_indices = dict[str, str](), list[int]()
    for index, job in enumerate(jobs):
        if job.source is not None and (fingerprint := compute_job_fingerprint(job)) is not None:
            if (result := cache.load(job.source.path, job.name, fingerprint)) is not None:
                yield index, Outcome(result, [], is_cached=True)
                continue
            digests[job.name] = fingerprint.digest
        missing_indices.append(index)
    check = partial(_check_and_store, cache=cache, digests=digests)
    missing_jobs = [jobs[index] for index in missing_indices]
    for index, outcome in scheduler.check_jobs(
        missing_jobs, settings, worker_count, check=check, run_id=run_id
    ):
        yield missing_indices[index], outcome
