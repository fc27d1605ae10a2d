"""Each registered theorem on dirty tables refutes a bug planted in the code that it covers."""

import inspect

import pytest

from provenn.dirty.solvers import smt_encoding
from provenn.kernels.repairs import budget_vote, chain_margin, key_sweep, min_repair
from provenn_proofs import prove
from provenn_proofs.theorems import _dirty_encoding, dirty
from tests.support.mutation import load_mutant

KERNELS = {
    "key_sweep": (key_sweep, "compute_key_margin"),
    "chain_margin": (chain_margin, "compute_chain_margin"),
    "budget_vote": (budget_vote, "is_top_label_feasible"),
}


@pytest.mark.parametrize(
    ("theorem_name", "original", "replacement"),
    [
        ("key_sweep", "free_count - positive_count - zero_count", "free_count - positive_count"),
        ("key_sweep", "min(free_count, positive_count)", "min(free_count, positive_count, 2)"),
        ("chain_margin", "if is_complete and", "if False and"),
        ("chain_margin", "range(k + 1 - i)", "range(min(k + 1 - i, 2))"),
        ("budget_vote", "<= other_removal_count + flip_count", "<= other_removal_count"),
    ],
)
def test_kernel_mutants_are_refuted(theorem_name, original, replacement, tmp_path, monkeypatch):
    module, kernel_name = KERNELS[theorem_name]
    mutant = load_mutant(module, original, replacement, tmp_path)
    monkeypatch.setattr(dirty, f"_{kernel_name}", inspect.unwrap(getattr(mutant, kernel_name)))
    (theorem,) = (theorem for theorem in dirty.THEOREMS if theorem.name == theorem_name)
    assert prove(theorem.function, theorem.bound, sizes=theorem.sizes).verdict == "refuted"


@pytest.mark.parametrize(
    ("theorem_name", "original", "replacement"),
    [
        ("repair_formula", "np.setdiff1d(np.concatenate(row_blocks), rows)", "rows[:0]"),
        ("repair_formula", 'format_or([f"x{row}", *blocking_terms])', '"true"'),
        ("matching_reduction", "constraint(format_at_most(1, group_", "constraint(format_at_most(2, group_"),
        ("vote_formula", "format_at_least(len(votes),", "format_at_least(len(votes) + 1,"),
        ("vote_formula", "format_at_most(max_flips, flips)", '"true"'),
    ],
)
def test_encoder_mutants_are_refuted(theorem_name, original, replacement, tmp_path, monkeypatch):
    mutant = load_mutant(smt_encoding, original, replacement, tmp_path)
    monkeypatch.setattr(_dirty_encoding, "smt_encoding", mutant)
    assert getattr(_dirty_encoding, f"check_{theorem_name}")().verdict == "refuted"


@pytest.mark.parametrize(
    ("theorem_name", "original", "replacement"),
    [
        ("budget_vote", "    is_attainable = ", "    votes[label] = 0\n    is_attainable = "),
        (
            "key_sweep",
            "    return margin, ",
            "    if len(weight) > 0:\n        weight[0] = 0\n    return margin, ",
        ),
        ("chain_margin", "    return margin, ", "    tree.parent[root] = 0\n    return margin, "),
    ],
)
def test_frame_violations_are_refuted(theorem_name, original, replacement, tmp_path):
    module, kernel_name = KERNELS[theorem_name]
    (theorem,) = (theorem for theorem in dirty.THEOREMS if theorem.name == f"{theorem_name}_contract")
    mutant = load_mutant(module, original, replacement, tmp_path)
    assert prove(getattr(mutant, kernel_name), theorem.bound or 1).verdict == "refuted"


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("weight[left] <= weight[right]", "weight[left] >= weight[right]"),
        ("min(left_weight, right_weight)", "max(left_weight, right_weight)"),
        ("left_weight + right_weight", "left_weight"),
    ],
)
def test_min_repair_mutants_are_refuted(original, replacement, tmp_path):
    mutant = load_mutant(min_repair, original, replacement, tmp_path)
    assert prove(mutant.find_min_selection, 3).verdict == "refuted"


def test_min_repair_theorem_is_not_vacuous(tmp_path):
    mutant = load_mutant(
        dirty, "other_repair, root) < min_weight", "other_repair, root) > min_weight", tmp_path
    )
    assert prove(mutant.prove_min_selection_minimal, 3).verdict == "refuted"
