"""The programs in `regressions/`, whose file names say whether they are valid and how they are checked.

`valid_` and `invalid_` programs are checked with `prove(target)`, `bounded_invalid_` programs with a bound
and modular callees, and `file_invalid_` programs with the command.
"""

from pathlib import Path

import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.driver import discovery, targets

PATHS = sorted((Path(__file__).parent / "regressions").glob("*.py"))
# Every other invalid program is refuted.
NOT_REFUTED = {
    # No input satisfies the precondition.
    "invalid_false_postcondition_without_witness",
    # The construct is unsupported.
    "invalid_fraction_of_int64_wraps",
    "invalid_kernel_cube_differs_from_pow",
    "invalid_kernel_int_list_truncates_float",
    "invalid_starred_assignment_in_precondition",
    # The smallest counterexample exceeds the bound of the fallback.
    "invalid_ghost_in_predicate_reads_empty_list",
    "invalid_loop_measure_reads_empty_list",
    "invalid_self_call_uses_empty_contract",
    "invalid_self_call_uses_other_wrapper_contract",
    # Only the compiled kernel fails, and replay interprets it.
    "invalid_kernel_infinity_variable_rounds_int",
    "invalid_kernel_inlined_callee_with_aliased_arrays",
    "invalid_kernel_negative_index_in_precondition",
    "invalid_kernel_negative_index_on_ndarray",
    "invalid_kernel_range_length_wraps",
}
# Checked without the fallback, whose bit-precise search for a failing call takes tens of seconds.
SLOW_FALLBACK = {"invalid_kernel_infinity_variable_rounds_int"}


def test_each_listed_program_exists():
    assert {path.stem for path in PATHS} > NOT_REFUTED


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_program_has_expected_verdict(path, run_prove):
    if path.stem.startswith("file_invalid_"):
        status, output = run_prove(path)
        assert status == 1 and "internal error" not in output, output
        return
    module = targets.load_module(targets.SourceFile.read(path))
    if path.stem.startswith("bounded_invalid_"):
        functions = discovery.find_contracted_functions(module).values()
        callees = [function for function in functions if function is not module.target]
        result = prove(module.target, 3, modular=callees)
    else:
        result = prove(module.target, explain=path.stem in SLOW_FALLBACK)
    if path.stem in NOT_REFUTED:
        assert not result and "time limit" not in result.reason, result
    else:
        assert result.verdict is (Verdict.PROVED if path.stem.startswith("valid_") else Verdict.REFUTED), (
            result
        )
