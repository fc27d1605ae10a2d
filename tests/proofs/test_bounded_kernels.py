"""The bounded checks of `benchmarks/bounded.py`, at small sizes. Each fails for a planted bug."""

from benchmarks import bounded
from provenn.kernels.kdtree import search
from provenn.kernels.selection import quickselect
from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker
from tests.support.mutation import load_mutant


def test_quickselect_is_checked_without_invariants(tmp_path):
    checker = Checker()
    assert checker.prove(quickselect.quickselect, 4).verdict is Verdict.BOUNDED
    mutant = load_mutant(quickselect, "low = equal_stop", "low = min(equal_stop + 1, rank)", tmp_path)
    assert checker.prove(mutant.quickselect, 4).verdict is Verdict.REFUTED


def test_knn_theorem_is_checked_without_invariants(tmp_path, monkeypatch):
    checker, options = Checker(), {"sizes": {"data": (2, 2)}, "modular": bounded.KNN_CALLEES, "timeout": 300}
    assert checker.prove(bounded.check_2d_knn, 5, **options).verdict is Verdict.BOUNDED
    mutant = load_mutant(search, "if entry_count > last_index and is_before(", "if not is_before(", tmp_path)
    monkeypatch.setattr(bounded, "search_nearest", mutant.search_nearest)
    assert not checker.prove(bounded.check_2d_knn, 5, **options)
