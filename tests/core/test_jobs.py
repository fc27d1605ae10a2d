"""Parallel jobs: result order, the context of worker processes, and worker failure."""

import os
import signal
from pathlib import Path

import pytest

from provenn import debug
from provenn._core.parallel.jobs import map_jobs
from provenn.errors import InputError


def test_reused_workers_inherit_directory_and_debug_level(tmp_path, monkeypatch):
    for level in (0, 1):
        directory = tmp_path / str(level)
        directory.mkdir()
        (directory / "file").write_text(directory.name)
        monkeypatch.chdir(directory)
        with debug.at_level(level):
            results = map_jobs(lambda name: (Path(name).read_text(), debug.level), ["file"] * 4, jobs=2)
        assert results == [(directory.name, level)] * 4


@pytest.mark.parametrize("options", [{"jobs": 1}, {"jobs": 2}, {"jobs": 2, "threads": True}])
def test_map_jobs_preserves_item_order(options):
    callback_calls = []
    results = map_jobs(abs, range(0, -9, -1), on_done=lambda: callback_calls.append(1), **options)
    assert results == list(range(9))
    assert len(callback_calls) == 9


def test_worker_exit_raises_input_error():
    with pytest.raises(InputError, match="worker process"):
        map_jobs(os._exit, [1, 1], jobs=2)


@pytest.mark.skipif(not hasattr(signal, "pthread_sigmask"), reason="requires signal masks")
def test_workers_start_with_sigint_blocked():
    signal_masks = map_jobs(lambda _: signal.pthread_sigmask(signal.SIG_BLOCK, []), [0, 1], jobs=2)
    assert all(signal.SIGINT in mask for mask in signal_masks)
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
