"""Processes rows in batches, and switches to worker processes when the remaining work justifies them."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from provenn._core.parallel.jobs import resolve_worker_count, run_jobs
from provenn.perturbation.neighborhoods import Neighborhoods

_MIN_BATCH_SIZE, _MAX_GROWTH_FACTOR, _MAX_BATCH_CELLS = 16, 32, 2**20
_SECONDS_PER_BATCH = 1.0
_MIN_PARALLEL_SECONDS = 6.0  # a worker needs one or two seconds to import the model's library
_JOBS_PER_WORKER = 8


@dataclass(frozen=True)
class BatchRunner:
    jobs: int | None = None
    scheduler: str | None = None
    progress: Callable[[int], object] | None = None

    def map_rows[T](self, function: Callable[[Neighborhoods], list[T]], rows: Neighborhoods) -> list[T]:
        """Apply `function` to batches of `rows`, and return one result per row, in order."""
        results: list[T] = []
        worker_count = resolve_worker_count(self.jobs)
        max_batch_size = 1 + _MAX_BATCH_CELLS // rows.backend.feature_count
        batch_size, is_first_batch = _MIN_BATCH_SIZE, True
        while len(results) < len(rows) and self.scheduler is None:
            start_time = monotonic()
            batch_results = function(rows[len(results) : len(results) + batch_size])
            seconds_per_row = max(monotonic() - start_time, 1e-6) / len(batch_results)
            results += self._report_progress(batch_results)
            target_size = min(int(_SECONDS_PER_BATCH / seconds_per_row), _MAX_GROWTH_FACTOR * batch_size)
            batch_size = max(_MIN_BATCH_SIZE, min(target_size, max_batch_size))
            remaining_seconds = seconds_per_row * (len(rows) - len(results))
            # The time of the first batch may include compilation.
            if worker_count > 1 and remaining_seconds > _MIN_PARALLEL_SECONDS and not is_first_batch:
                break
            is_first_batch = False
        remaining_rows = rows[len(results) :]
        batch_size = min(1 + len(remaining_rows) // (_JOBS_PER_WORKER * worker_count), max_batch_size)
        starts = range(0, len(remaining_rows), batch_size)
        batches = [remaining_rows[start : start + batch_size] for start in starts]
        completed_jobs = run_jobs(function, batches, jobs=self.jobs, scheduler=self.scheduler)
        results_by_batch = {
            index: self._report_progress(job_results) for index, job_results in completed_jobs
        }
        return results + [result for index in range(len(batches)) for result in results_by_batch[index]]

    def _report_progress[T](self, batch_results: list[T]) -> list[T]:
        if self.progress is not None:
            self.progress(len(batch_results))
        return batch_results
