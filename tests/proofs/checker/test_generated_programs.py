"""Differential tests of the front end against CPython and Numba. PROVENN_FUZZ_SEEDS=a:b sets the seeds."""

import ast
import os

import pytest

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import arithmetic, statements
from provenn_proofs.checker.logic import terms as t
from tests.proofs.checker.differential import compare_programs
from tests.proofs.checker.programs import generate_kernel, generate_program

SEEDS = range(*map(int, os.environ.get("PROVENN_FUZZ_SEEDS", "0:400").split(":")))
PROGRAMS_PER_KERNEL = 40  # compilation takes most of the time
MIN_SUPPORTED_FRACTION = 0.9


@pytest.fixture(autouse=True)
def isolate_machine_code_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PROVENN_CACHE_DIR", str(tmp_path))


def assert_agreement(programs, load_module, min_returned_fraction):
    counts, errors = compare_programs(programs, load_module)
    if errors:
        raise ExceptionGroup("programs that disagree with their lowering", errors)
    assert counts["supported"] >= MIN_SUPPORTED_FRACTION * counts["programs"], f"too few supported: {counts}"
    assert counts["returned"] >= min_returned_fraction * counts["runs"], f"too few runs return: {counts}"
    return counts


def test_lowering_agrees_with_cpython(load_module):
    counts = assert_agreement(map(generate_program, SEEDS), load_module, 0.6)
    assert counts["returned"] + counts["raised"] >= 0.9 * counts["runs"], counts
    assert counts["supported for a proof"] >= MIN_SUPPORTED_FRACTION * counts["lowered for a proof"], counts


def test_lowering_agrees_with_numba(load_module):
    counts = assert_agreement(map(generate_kernel, SEEDS[::PROGRAMS_PER_KERNEL]), load_module, 0.25)
    assert counts["compiled"] >= 0.7 * counts["programs"], counts


def test_comparison_detects_wrong_operator(load_module, monkeypatch):
    monkeypatch.setitem(arithmetic._EXACT, ast.Sub, t.add)
    with pytest.raises(ExceptionGroup) as caught:
        assert_agreement(map(generate_program, range(50)), load_module, 0)
    assert caught.group_contains(AssertionError, match="the function returns")


def test_comparison_detects_missing_write(load_module, monkeypatch):
    monkeypatch.setattr(statements, "store_subscript", lambda *arguments: None)
    with pytest.raises(ExceptionGroup) as caught:
        assert_agreement(map(generate_program, range(100)), load_module, 0)
    assert caught.group_contains(AssertionError, match="an argument becomes")


def test_comparison_rejects_front_end_that_supports_nothing(load_module, monkeypatch):
    def raise_unsupported(*arguments):
        raise Unsupported("any statement")

    monkeypatch.setattr(statements, "lower_body", raise_unsupported)
    with pytest.raises(AssertionError, match="too few supported"):
        assert_agreement(map(generate_program, range(5)), load_module, 0)
