from uuid import uuid4

import pytest

from provenn_proofs.driver import result_cache
from tests.support.cli import run_command


@pytest.fixture(autouse=True)
def cache_directory(tmp_path_factory, monkeypatch):
    """Give each test an empty result cache. PROVENN_CACHE_DIR would also move the machine code cache."""
    directory = tmp_path_factory.getbasetemp() / "results" / uuid4().hex
    monkeypatch.setattr(result_cache, "get_results_directory", lambda: directory)
    return directory


@pytest.fixture
def run_prove():
    """Return a function that runs `provenn prove` on one core, and returns its exit status and stdout."""

    def run_prove(*arguments):
        process = run_command("prove -j1", *arguments)
        return process.returncode, process.stdout

    return run_prove
