import textwrap

import pytest

from provenn_proofs.checker.refutation.search import api
from tests.support.mutation import load_source

HEADER = """\
import abc, collections, contextlib, dataclasses, enum, functools, re, sys, time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, NewType, Protocol, Self, TypedDict

from icontract import DBC, ensure, invariant, require, snapshot

from provenn_spec import modifies
"""


@pytest.fixture
def load_module(tmp_path):
    """Return a function that imports `source`, after `HEADER`, from a new file."""
    return lambda source: load_source(HEADER + textwrap.dedent(source), tmp_path)


@pytest.fixture(autouse=True)
def remove_time_limits(monkeypatch):
    """Only the count-based budgets end a search, so the speed of the machine changes no result."""
    for name in ("HYPOTHESIS_SECONDS", "CROSSHAIR_SECONDS", "REPLAY_SECONDS"):
        monkeypatch.setattr(api, name, 600.0)


@pytest.fixture
def search():
    """Return a function that runs the search alone, whatever the front end supports."""
    return lambda function, seed=0: api.search_counterexample(function, "a construct", seed, 600.0, 1.0)


@pytest.fixture
def disable_crosshair(monkeypatch):
    monkeypatch.setattr(api.crosshair_search, "create_templates", lambda *arguments: [])
