"""The domain theorems refute mutants of the interval kernels."""

import pytest

from provenn.kernels.intervals import lattice, relaxation, soundness, transformers
from provenn_proofs import prove
from provenn_proofs.theorems import domains, networks
from tests.support.mutation import load_mutant

HALF_LINES = "meet_intervals(a_unbounded_above, b_unbounded_above)"
# theorem name: the module that defines its function, the kernel module, original source, replacement
MUTATIONS = {
    "exact_transformers_are_sound": (
        domains,
        transformers,
        HALF_LINES,
        "meet_intervals(a_unbounded_above, meet_intervals(a, b))",
    ),
    "sum_is_sound": (soundness, transformers, "a.lower_open or b.lower_open", "True"),
    "exact_transformers_are_best": (
        domains,
        transformers,
        f"meet_intervals(join_intervals(a, b), {HALF_LINES})",
        "join_intervals(a, b)",
    ),
    "interval_lattice": (
        domains,
        lattice,
        "lower_source.lower_open, upper_source.upper_open\n    )\n\n\ndef meet_intervals",
        "True, True\n    )\n\n\ndef meet_intervals",
    ),
    "relaxation_is_sound": (
        networks,
        relaxation,
        "min(lower_offset, breakpoint_offset, upper_offset)",
        "min(lower_offset, upper_offset)",
    ),
}
THEOREMS = {theorem.name: theorem for theorem in [*domains.THEOREMS, *networks.THEOREMS]}


@pytest.mark.parametrize("theorem_name", MUTATIONS)
def test_theorem_refutes_mutant(theorem_name, tmp_path):
    theorem_module, kernel_module, original, replacement = MUTATIONS[theorem_name]
    mutant = load_mutant(kernel_module, original, replacement, tmp_path)
    theorem_module_copy = load_mutant(theorem_module, kernel_module.__name__, mutant.__name__, tmp_path)
    result = prove(getattr(theorem_module_copy, THEOREMS[theorem_name].function.__name__))
    assert result.verdict == "refuted" and result.counterexample
