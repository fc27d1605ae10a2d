"""Fixtures for tests that run `provenn` in a subprocess."""

from functools import partial

import pytest

from benchmarks import workloads


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_tables(tmp_path):
    return partial(workloads.write_tables, tmp_path)


@pytest.fixture
def write_network(tmp_path):
    pytest.importorskip("onnxruntime")
    return partial(workloads.write_network, tmp_path)
