"""A real `dask scheduler` with two workers on loopback gives the local results, also if one is killed."""

import json
import os
import time
from functools import partial

import pytest

from provenn._core.parallel import cluster as backend
from provenn._core.parallel.jobs import map_jobs
from provenn.errors import InputError
from tests.support.cli import run_command_in_subprocess, start_python

distributed = pytest.importorskip("distributed")

# Preloaded into a worker, which then kills itself in its first job while other jobs are queued.
KILL_WORKER_SOURCE = """
import os, signal
from provenn._core.parallel import cluster

def kill_worker():
    os.kill(os.getpid(), signal.SIGKILL)

cluster._compute_source_digest = kill_worker
"""


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []

    def start_process(self, *arguments):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.directory / f"{len(self.processes)}.log").open("w") as log:
            process = start_python(
                "-m", "dask", *arguments, *options, cwd=self.directory, stdout=log, stderr=log
            )
            self.processes.append(process)
        return self.processes[-1]

    def start_scheduler(self):
        scheduler_file = self.directory / "scheduler.json"
        self.scheduler = self.start_process(
            "scheduler", "--port", "0", "--scheduler-file", str(scheduler_file)
        )
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            assert self.scheduler.poll() is None, (self.directory / "0.log").read_text()
            time.sleep(0.1)
        self.address = json.loads(scheduler_file.read_text())["address"]

    def add_worker(self, *options):
        worker = self.start_process("worker", self.address, "--no-nanny", "--nthreads", "2", *options)
        with distributed.Client(self.address, timeout=300, set_as_default=False) as client:
            client.wait_for_workers(
                sum(process.poll() is None for process in self.processes[1:]), timeout=300
            )
        return worker

    def kill_processes(self):
        for process in self.processes:
            process.kill()
            process.wait()


def run_cluster(directory):
    cluster = Cluster(directory)
    try:
        cluster.start_scheduler()
        cluster.add_worker()
        yield cluster
    finally:
        cluster.kill_processes()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A cluster in a separate directory, so that workers cannot open the commands' relative paths."""
    yield from run_cluster(tmp_path_factory.mktemp("cluster"))


@pytest.fixture
def disposable_cluster(tmp_path):
    yield from run_cluster(tmp_path)


CONTRACTS = """
from icontract import ensure
""" + "".join(
    f"""
@ensure(lambda x, result: result > x)
def add_{index}(x: int) -> int:
    return x + {index}
"""
    for index in range(8)
)


@pytest.fixture(params=["prove", "certify", "verify", "robustness"])
def task(request, tmp_path):
    """A command line, a parser of the deterministic part of its output, and words expected in that part."""

    def parse_verdicts(output):
        return [(record.get("name") or record["vnnlib"], record["verdict"]) for record in json.loads(output)]

    if request.param == "prove":
        (tmp_path / "contracts.py").write_text(CONTRACTS)
        return ["prove", "contracts.py", "--json"], parse_verdicts, ["proved", "refuted"]
    if request.param == "verify":
        write_property = request.getfixturevalue("write_network")([2, 8, 8])
        for index in range(8):
            write_property(f"{index}.vnnlib", 100 * index - 300)
        (tmp_path / "list.csv").write_text("".join(f"net.onnx,{index}.vnnlib,600\n" for index in range(8)))
        return ["verify", "list.csv", "--json"], parse_verdicts, ["'sat", "unsat"]
    request.getfixturevalue("write_tables")(300, 400)
    arguments = [request.param, "train.csv", "queries.csv", "--label", "label", "-k", "3"]
    if request.param == "certify":
        return [*arguments, "--fd", "key -> x0, x1, label"], str, [",certain", "uncertain"]
    return [*arguments, "--epsilon", "0.01", "--timeout", "600"], str, ["robust", "fragile"]


def test_results_match_local_run_after_worker_is_killed(cluster, task):
    arguments, parse_output, expected_words = task
    local_run = run_command_in_subprocess("", *arguments, "--jobs", 1)
    assert all(word in str(parse_output(local_run.stdout)) for word in expected_words), local_run

    def assert_remote_matches_local():
        remote_run = run_command_in_subprocess("", *arguments, "--scheduler", cluster.address)
        assert (remote_run.returncode, parse_output(remote_run.stdout)) == (
            local_run.returncode,
            parse_output(local_run.stdout),
        ), remote_run

    (cluster.directory / "kill_worker.py").write_text(KILL_WORKER_SOURCE)
    second_worker = cluster.add_worker("--preload", "kill_worker.py")
    assert_remote_matches_local()
    assert second_worker.wait(timeout=60) == -9  # the worker received a job


def test_jobs_use_both_workers_and_propagate_errors(cluster):
    second_worker = cluster.add_worker()
    try:
        pids = map_jobs(lambda _: time.sleep(0.05) or os.getpid(), range(20), scheduler=cluster.address)
        assert set(pids) == {cluster.processes[1].pid, second_worker.pid}
        with pytest.raises(ZeroDivisionError):
            map_jobs(partial(divmod, 1), [1, 0], scheduler=cluster.address)
    finally:
        second_worker.kill()
        second_worker.wait()


def test_worker_with_different_source_is_rejected(cluster, monkeypatch):
    monkeypatch.setattr(backend, "_compute_source_digest", lambda: "another release")
    with pytest.raises(InputError, match="other code"):
        map_jobs(abs, [1], scheduler=cluster.address)


def test_lost_scheduler_raises_instead_of_blocking(disposable_cluster, monkeypatch):
    monkeypatch.setattr(backend, "CONNECT_TIMEOUT_SECONDS", 3)
    with pytest.raises(InputError, match="could not run a job"):
        map_jobs(
            time.sleep,
            [0, 0, 600],
            scheduler=disposable_cluster.address,
            threads=True,
            on_done=disposable_cluster.kill_processes,
        )
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        map_jobs(abs, [1], scheduler=disposable_cluster.address)
