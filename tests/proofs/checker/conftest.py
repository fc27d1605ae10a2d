import textwrap

import pytest

from provenn_proofs import Result, Verdict
from provenn_proofs.checker.verifier import Checker
from tests.support.mutation import load_source

HEADER = """\
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from icontract import ensure, require, snapshot
from numpy.typing import NDArray

from provenn_spec import FloatRows, Floats, Int32s, Ints, claim, decreases, ghost, invariant, unaliased
"""


@pytest.fixture
def load_module(tmp_path):
    """Return a function that imports `source`, after `HEADER`, from a new file."""
    return lambda source: load_source(HEADER + textwrap.dedent(source), tmp_path)


@pytest.fixture
def disable_search(monkeypatch):
    """Keep the verdict `unsupported` where the search for a counterexample would refute the function."""

    def keep_verdict(self, function, name, reason, budget):
        return Result(name, Verdict.UNSUPPORTED, reason=reason)

    monkeypatch.setattr(Checker, "_search_counterexample", keep_verdict)
