"""The checks that keep a bug in the translation from giving `proved`. Each test plants such a bug."""

import ast

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.frontend import arithmetic
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.vcgen.inductive import InductiveGenerator


def test_contradictory_invariant_is_rejected(load_module, monkeypatch):
    source = """
        @ensure(lambda n: n != 123457)
        def f(n: int) -> None:
            i = 0
            while i < 1:
                invariant(lambda: 0 <= i <= 1 and i < n < i)
                decreases(lambda: 1 - i)
                i += 1
    """
    function, add_obligation = load_module(source).f, InductiveGenerator.add_obligation
    assert prove(function).verdict is Verdict.REFUTED

    def skip_entry_obligation(generator, obligation):
        if obligation.origin.kind != "invariant on entry":
            add_obligation(generator, obligation)

    monkeypatch.setattr(InductiveGenerator, "add_obligation", skip_entry_obligation)
    result = prove(function)
    assert result.verdict is Verdict.UNKNOWN and "no call returns" in result.reason


def test_wrong_model_is_refuted_by_samples(load_module, monkeypatch):
    source = """
        @ensure(lambda flags, result: result >= len(flags))
        def f(flags: list[bool]) -> int:
            return len(flags) - 1
    """
    monkeypatch.setitem(arithmetic._EXACT, ast.Sub, t.add)
    assert prove(load_module(source).f).verdict is Verdict.REFUTED
