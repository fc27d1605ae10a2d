"""Timeout validation, and deadlines on a fake clock."""

import math
import re
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from provenn._core import deadline as deadline_module
from provenn._core.deadline import Deadline, validate_timeout
from provenn.errors import InputError


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=100.0)
    monkeypatch.setattr(deadline_module, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


@pytest.mark.parametrize(
    ("timeout", "expected"),
    [(None, math.inf), (math.inf, math.inf), (3, 3), (np.float32(0.5), 0.5), (Fraction(1, 4), 0.25)],
)
def test_validate_timeout_returns_float(timeout, expected):
    actual = validate_timeout(timeout)
    assert type(actual) is float and actual == expected


@pytest.mark.parametrize("allow_zero", [False, True])
@pytest.mark.parametrize("timeout", [-1, -math.inf, math.nan, "1", [1], 1j])
def test_validate_timeout_reports_invalid_value(timeout, allow_zero):
    with pytest.raises(InputError, match=f"^timeout .* not {re.escape(repr(timeout))}"):
        validate_timeout(timeout, allow_zero=allow_zero)


def test_zero_timeout_requires_allow_zero():
    assert validate_timeout(0, allow_zero=True) == 0
    with pytest.raises(InputError, match="above 0"):
        validate_timeout(0)


@pytest.mark.parametrize(
    ("timeout", "elapsed_seconds", "is_expired"),
    [(2, 0, False), (2, 1.5, False), (2, 2, True), (2, 5, True), (0, 0, True), (math.inf, 1e9, False)],
)
def test_deadline_expires_at_timeout(clock, timeout, elapsed_seconds, is_expired):
    deadline = Deadline(timeout)
    clock.seconds += elapsed_seconds
    assert deadline.elapsed_seconds == elapsed_seconds
    assert deadline.remaining_seconds == timeout - elapsed_seconds
    assert deadline.has_expired() is is_expired
