"""Independent jobs on all cores, or on a Dask cluster, through joblib."""

import os
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from provenn import debug
from provenn.errors import InputError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


def resolve_worker_count(jobs: int | None = None) -> int:
    """Return the worker count for `jobs`: None or -1 is one per core, and -2 is one fewer."""
    import joblib

    if jobs == 0:
        raise InputError("jobs (--jobs) must not be 0. Omit it to use all cores.")
    return int(joblib.effective_n_jobs(-1 if jobs is None else jobs))


def run_jobs[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    threads: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, function(item))` for each of `items`, in order of completion.

    With `scheduler`, the jobs run on that Dask scheduler's workers. Otherwise they run in `jobs` local
    processes, or in threads if `threads` is true, which requires that `function` releases the GIL.
    """
    calls = [partial(_call_with_index, function, index, item) for index, item in enumerate(items)]
    worker_count = min(resolve_worker_count(jobs), len(calls))
    if not calls or (scheduler is None and worker_count == 1):
        yield from (call() for call in calls)
        return
    if not threads:
        directory = os.getcwd() if scheduler is None else None
        calls = [partial(_call_in_context, directory, debug.level, call) for call in calls]
    with (
        _configure_local_backend(worker_count, threads)
        if scheduler is None
        else _configure_cluster_backend(scheduler, threads) as parallel_options
    ):
        yield from _dispatch_calls(calls, parallel_options)


def map_jobs[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    threads: bool = False,
    on_done: Callable[[], object] | None = None,
) -> list[Result]:
    """Return the results of `run_jobs` in the order of `items`. Call `on_done` after each job."""
    results = {}
    for index, result in run_jobs(function, items, jobs=jobs, scheduler=scheduler, threads=threads):
        results[index] = result
        if on_done is not None:
            on_done()
    return [results[index] for index in range(len(results))]


def run_in_subprocess[Result](call: Callable[[], Result]) -> Result:
    """Return `call()`, run in a worker process, so that Ctrl-C can stop a call that holds the GIL."""
    # With one worker, joblib would run `call` in this process.
    with _configure_local_backend(2, threads=False) as parallel_options:
        (result,) = _dispatch_calls([call], parallel_options)
    return result


def _dispatch_calls[Result](
    calls: Iterable[Callable[[], Result]], parallel_options: dict[str, object]
) -> Iterator[Result]:
    import joblib

    parallel, results = joblib.Parallel(return_as="generator_unordered", **parallel_options), None
    try:
        with _block_interrupts() if parallel_options["backend"] == "loky" else nullcontext():
            results = parallel((call, (), {}) for call in calls)
        for result in results:  # noqa: UP028 (`yield from` would close it outside the filter below)
            yield result
    finally:
        if results is not None:
            with warnings.catch_warnings(action="ignore"):  # joblib warns when a caller stops early
                results.close()


@contextmanager
def _block_interrupts() -> Iterator[None]:
    """Block SIGINT. Workers started in the block inherit the mask, so it also covers their imports.

    This process receives a pending SIGINT after the block.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    # A resource tracker must outlive SIGHUP to remove the semaphores, and it inherits this mask.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        resource_tracker.ensure_running()  # starting these later would unblock SIGINT
        loky_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_SETMASK, {*previous_mask, signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _call_in_context[Result](directory: str | None, debug_level: int, call: Callable[[], Result]) -> Result:
    """Run `call` in `directory` at `debug_level`. A reused worker would keep its initial values."""
    if directory is not None:
        os.chdir(directory)
    with debug.at_level(debug_level):
        return call()


def _call_with_index[Item, Result](
    function: Callable[[Item], Result], index: int, item: Item
) -> tuple[int, Result]:
    return index, function(item)


@contextmanager
def _configure_local_backend(worker_count: int, threads: bool) -> Iterator[dict[str, object]]:
    if threads:
        yield {"n_jobs": worker_count, "backend": "threading"}
        return
    from provenn._core.parallel.parent_monitor import get_parent_pipe

    initializer_options = {"initializer": _initialize_worker, "initargs": (get_parent_pipe(),)}
    try:
        yield {"n_jobs": worker_count, "backend": "loky", "max_nbytes": None, **initializer_options}
    except BrokenExecutor as error:
        raise InputError("A worker process died, possibly out of memory. Reduce `jobs` (--jobs).") from error


def _initialize_worker(parent_pipe: Connection) -> None:
    """Ignore SIGINT, which the parent handles by stopping the workers. Exit when `parent_pipe` closes."""
    from provenn._core.parallel.parent_monitor import exit_with_parent

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent_pipe)


@contextmanager
def _configure_cluster_backend(address: str, threads: bool) -> Iterator[dict[str, object]]:
    from provenn._core.parallel.cluster import connect_to_cluster

    with connect_to_cluster(address, threads) as backend:
        yield {"n_jobs": -1, "backend": backend, "batch_size": 1, "pre_dispatch": "all"}
