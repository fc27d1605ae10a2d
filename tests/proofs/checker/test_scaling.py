"""Programs that are hard for the solver: many paths, many aliasing patterns, or nonlinear arithmetic."""

import pytest

from benchmarks.scaling import BRANCH_COUNT, build_independent_branches, build_list_parameters
from provenn_proofs import Verdict, prove
from provenn_proofs.checker.verifier import Checker
from provenn_proofs.theorems import networks


def build_cell_write(condition):
    return f"""
        @require(lambda grid, row, column: 0 <= row < len(grid) and 0 <= column < len(grid[row]))
        @snapshot(lambda grid: [cells[:] for cells in grid], name="grid")
        @ensure(lambda grid, row, column, OLD: {condition})
        def f(grid: list[list[int]], row: int, column: int) -> None:
            grid[row][column] = 7
    """


def build_column_write(value):
    return f"""
        @require(lambda grid: all(len(cells) > 0 for cells in grid))
        @ensure(lambda grid: all(cells[0] == 0 for cells in grid))
        def f(grid: list[list[int]]) -> None:
            for row in range(len(grid)):
                invariant(lambda: all(grid[earlier][0] == 0 for earlier in range(row)))
                grid[row][0] = {value}
    """


def test_independent_branches_are_proved(load_module):
    assert prove(load_module(build_independent_branches(BRANCH_COUNT)).f).verdict is Verdict.PROVED
    result = prove(load_module(build_independent_branches(BRANCH_COUNT - 1)).f)
    assert result.verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("build_source", "valid_argument", "invalid_argument"),
    [
        (build_list_parameters, "len(items0) > 0 and items11[-1] == 11", "items0[-1] == 0"),
        (
            build_cell_write,
            "grid[row][column] == 7 and all(len(grid[i]) == len(OLD.grid[i]) for i in range(len(grid)))",
            "all(grid[i] == OLD.grid[i] for i in range(len(grid)) if i != row)",  # two rows may be one list
        ),
        (build_column_write, "0", "row // 2"),
    ],
    ids=["list parameters", "nested write", "nested writes in a loop"],
)
def test_valid_variant_is_proved_and_invalid_one_refuted(
    load_module, build_source, valid_argument, invalid_argument
):
    assert (result := prove(load_module(build_source(valid_argument)).f)).verdict is Verdict.PROVED, result
    assert (result := prove(load_module(build_source(invalid_argument)).f)).verdict is Verdict.REFUTED, result


@pytest.mark.parametrize("seed", [2, 8, 9])
def test_nonlinear_proof_does_not_depend_on_seed(seed):
    """With these seeds, Z3's procedure for polynomials does not end in an incremental solver."""
    result = Checker(seed=seed).prove(networks.prove_substitution_step_sound, has_exact_types=True)
    assert result.verdict is Verdict.PROVED
