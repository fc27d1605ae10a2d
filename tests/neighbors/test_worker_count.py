"""scipy's `workers` and scikit-learn's `n_jobs` resolve to thread counts with their own defaults."""

import multiprocessing
import warnings

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from provenn import NearestNeighbors
from provenn._core.parallel.jobs import resolve_worker_count
from provenn.neighbors.validation import count_available_cores, validate_workers


def resolve_n_jobs(n_jobs, column_count=2):
    return NearestNeighbors(n_jobs=n_jobs).fit(np.eye(column_count))._resolve_thread_count()


def test_workers_resolves_to_thread_count():
    assert [validate_workers(workers) for workers in (None, 1, 3, 3.0, -1)] == [
        1,
        1,
        3,
        3,
        resolve_worker_count(),
    ]


def test_all_cores_are_available_in_daemon_process(monkeypatch):
    core_count = resolve_worker_count()
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    with warnings.catch_warnings(action="error"):
        assert count_available_cores.__wrapped__() == core_count


@pytest.mark.parametrize("n_jobs", [1, 3, -1, -2])
def test_explicit_n_jobs_uses_shared_resolution(n_jobs):
    assert resolve_n_jobs(n_jobs) == resolve_worker_count(n_jobs)


def test_default_n_jobs_follows_joblib_up_to_15_columns():
    assert resolve_n_jobs(None, 15) == 1
    with joblib.parallel_config(n_jobs=3):
        assert resolve_n_jobs(None, 15) == 3


@pytest.mark.parametrize("openmp_limit", [1, 2])
def test_default_n_jobs_follows_openmp_from_16_columns(openmp_limit):
    with threadpool_limits(openmp_limit, user_api="openmp"):
        assert resolve_n_jobs(None, 16) == min(openmp_limit, resolve_worker_count())
