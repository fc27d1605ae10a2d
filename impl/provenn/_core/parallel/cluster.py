"""A joblib backend for a Dask cluster.

joblib's built-in Dask backend blocks indefinitely when a job fails outside its function: when the job
terminates its workers, or they cannot import it.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from joblib.parallel import ParallelBackendBase

from provenn.errors import InputError, import_extra

if TYPE_CHECKING:
    from distributed import Client, Future

type _JobResult = tuple[object, Exception | None]

CONNECT_TIMEOUT_SECONDS = 10
_PACKAGES = ("provenn_spec", "provenn", "provenn_proofs")
_job_lock = threading.Lock()  # Z3 and the debug level belong to the process, not to a thread


@contextmanager
def connect_to_cluster(address: str, threads: bool) -> Iterator[_DaskBackend]:
    """Yield a backend for the scheduler at `address`. With `threads`, a worker runs jobs concurrently."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address!r} has no workers.") from error
        yield _DaskBackend(client, threads)


class _DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self, client: Client, threads: bool) -> None:
        super().__init__(nesting_level=0)
        self._client, self._threads = client, threads

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        return max(2, len(self._client.nthreads()))  # with 1, joblib would run the jobs locally

    def submit(
        self, func: Callable[[], object], callback: Callable[[Future[_JobResult]], None]
    ) -> Future[_JobResult]:
        future: Future[_JobResult] = self._client.submit(
            _run_job, func, _compute_source_digest(), self._threads, pure=False
        )
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[_JobResult]) -> object:
        try:
            result, error = future.result()
        except Exception as dask_error:  # `_run_job` returns the job's exceptions, so this is Dask's
            raise InputError(
                f"The Dask cluster could not run a job ({type(dask_error).__name__}: {dask_error}). "
                "Check that the scheduler is running, and that each worker has provenn and enough memory."
            ) from dask_error
        if error is not None:
            raise error
        return result


def _run_job(job: Callable[[], object], digest: str, threads: bool) -> _JobResult:
    if digest != _compute_source_digest():
        return None, InputError(
            "A Dask worker has other code than the client: their source digests differ. "
            "Install the same version of provenn on both."
        )
    try:
        if threads:
            return job(), None
        with _job_lock:
            return job(), None
    except Exception as error:
        return None, error


@cache
def _compute_source_digest() -> str:
    """Hash the installed sources. A worker's proof or certificate is valid only for identical code."""
    digest = hashlib.sha256()
    for spec in map(find_spec, _PACKAGES):
        directory = Path(str(spec and spec.origin)).parent
        for path in sorted(directory.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
