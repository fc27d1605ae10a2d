"""`provenn prove --mutants` on provenn's kernels."""

import ast
import inspect
import json
from dataclasses import replace

import pytest

from provenn.kernels.intervals import decision_trees, relaxation, transformers
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.quickselect import partition, quickselect, swap_entries
from provenn_proofs.checker.vcgen.discharge import SearchLevel
from provenn_proofs.driver.scheduler import Settings
from provenn_proofs.mutants import oracles, runner, survivors
from provenn_proofs.mutants.areas import AREAS, list_area_kernels, load_cases
from provenn_proofs.mutants.differential import Comparison, compare_results
from provenn_proofs.mutants.mutations import apply_mutation
from provenn_proofs.mutants.results import DifferentialResult, MutantStatus
from provenn_proofs.mutants.theorem_sampling import find_failing_call
from provenn_proofs.result import Result, Verdict
from provenn_proofs.theorems import domains
from provenn_spec.annotations import enforce_annotations


def find_mutant(area, kernel, original, replacement):
    """Return the first mutant of `kernel` that replaces the source text `original` by `replacement`."""
    for mutant in runner.list_mutants([], [area]):
        target, mutations = runner.load_targets(area)[mutant.target_index]
        mutation = mutations[mutant.mutation_index]
        sources = ast.unparse(mutation.node), ast.unparse(mutation.replacement)
        if target.function is inspect.unwrap(kernel) and sources == (original, replacement):
            return mutant, target, mutation
    raise LookupError(original)


def check_mutant(*description):
    ((_, result),) = runner.check_mutants([find_mutant(*description)[0]], Settings(), worker_count=1)
    return result


def compare_mutant(area, *description):
    _, target, mutation = find_mutant(area, *description)
    cases, codes = load_cases(area), [kernel.__code__ for kernel in list_area_kernels(area)]
    with apply_mutation(target.function, mutation):
        return compare_results(cases, codes, target.function.__code__, mutation.node.lineno)


@pytest.mark.parametrize("area", AREAS)
def test_unmutated_kernels_pass_the_differential_check(area):
    codes = [kernel.__code__ for kernel in list_area_kernels(area)]
    assert compare_results(load_cases(area), codes, codes[0], 1) == Comparison(DifferentialResult.NOT_REACHED)


@pytest.mark.parametrize("area", ["domains", "networks", "robustness"])
def test_interval_cases_satisfy_the_contracts(area):
    with enforce_annotations(True):
        assert all(case.run(lambda kernel: kernel) == case.expected for case in load_cases(area))


def test_every_kernel_has_a_theorem_and_one_area():
    targets = [target for area in AREAS for target, _ in runner.load_targets(area)]
    assert all(target.oracles and target.dependents for target in targets)
    assert len({target.function for target in targets}) == len(targets)


def test_shared_helper_invalidates_each_proof_that_inlines_it():
    target = next(target for target, _ in runner.load_targets("knn") if target.function is swap_entries)
    names = {function.__name__ for function in target.dependents}
    assert names == {"partition", "gather_group_medians", "quickselect"}
    assert {partition, quickselect} < set(target.oracles) and insert_bounded not in target.oracles


@pytest.mark.parametrize(
    ("description", "counterexample"),
    [
        (
            ("knn", insert_bounded, "keys[insert_index], rows[insert_index] = (key, row)", "pass"),
            "a wrong result",
        ),
        (("knn", insert_bounded, "len(keys) - 1", "len(keys) + 1"), "an index out of range"),
        (("knn", insert_bounded, "insert_index -= 1", "pass"), "no result after"),
        (("networks", relaxation.add_scaled, "sum_start + k", "sum_start - k"), "a failed annotation"),
    ],
)
def test_differential_check_finds_counterexample(description, counterexample):
    comparison = compare_mutant(*description)
    assert comparison.result is DifferentialResult.DIFFERENT
    assert comparison.counterexample.startswith(counterexample)


def test_differential_check_reaches_the_median_of_medians():
    comparison = compare_mutant("knn", quickselect, "gather_group_medians(keys, rows, low, high)", "pass")
    assert comparison == Comparison(DifferentialResult.SAME)


def test_survivor_fails_without_explanation_or_equal_results(monkeypatch):
    description = "networks", relaxation.apply_leaky_relu, "z > 0", "z >= 0"
    result = check_mutant(*description)
    assert (result.status, result.comparison) == (MutantStatus.SURVIVED, DifferentialResult.SAME)
    assert result.explanation.startswith("equivalent: ") and not result.is_failure
    assert replace(result, comparison=DifferentialResult.DIFFERENT).is_failure
    assert replace(result, comparison=DifferentialResult.NOT_REACHED).is_failure
    monkeypatch.setattr(survivors, "EXPLANATIONS", {})
    assert check_mutant(*description).is_failure


def test_each_explanation_matches_a_mutant():
    used_explanations = {
        (survivors.format_kernel_name(target.function), survivors.find_explanation(target.function, mutation))
        for area in AREAS
        for target, mutations in runner.load_targets(area)
        for mutation in mutations
    }
    for name, explanations in survivors.EXPLANATIONS.items():
        assert {(name, str(explanation)) for explanation in explanations} <= used_explanations


def test_theorem_detects_wrong_chord_of_leaky_relu():
    original = "upper - negative_slope * lower"
    result = check_mutant("networks", relaxation.compute_chord_slope, original, original.replace("-", "+"))
    assert result.status is MutantStatus.REFUTED
    assert result.evidence.startswith("prove_relaxation_equals_deeppoly(")


def test_theorem_detects_imprecise_leaky_relu():
    _, target, mutation = find_mutant("domains", transformers.get_negative_part, "0.0", "1.0")
    assert domains.prove_leaky_relu_split in target.oracles
    assert find_failing_call([domains.prove_leaky_relu_split]) is None
    with apply_mutation(target.function, mutation):
        assert find_failing_call([domains.prove_leaky_relu_split]) is not None


def test_contract_detects_premature_capacity_error():
    original = "entry_count + 2 > len(target.node)"
    comparison = compare_mutant(
        "robustness", decision_trees.restrict_forest, original, original.replace(">", ">=")
    )
    assert comparison.counterexample.startswith("a failed contract")


def test_differing_mutant_without_counterexample_gets_the_long_plan(monkeypatch):
    def prove_with_long_plan_only(self, theorem, search_level, timeout):
        return Result("", Verdict.PROVED if search_level is SearchLevel.FULL else Verdict.UNKNOWN)

    monkeypatch.setattr(oracles.TheoremOracles, "_prove_by_induction", prove_with_long_plan_only)
    monkeypatch.setattr(oracles, "compare_results", lambda *_: Comparison(DifferentialResult.DIFFERENT))
    result = check_mutant("robustness", decision_trees.restrict_forest, "2", "3")
    assert result.status is MutantStatus.SURVIVED and result.is_failure


def test_proof_of_mutant_with_counterexample_is_a_failure(monkeypatch):
    monkeypatch.setattr(oracles.TheoremOracles, "_prove_by_induction", lambda *_: Result("", Verdict.PROVED))
    result = check_mutant("knn", insert_bounded, "len(keys) - 1", "len(keys) + 1")
    assert result.status is MutantStatus.SURVIVED and result.is_failure


def test_area_selects_kernels(run_prove):
    status, output = run_prove("--mutants", "--area", "networks", "--max-mutants", "2", "--json")
    entries = json.loads(output)
    assert status == 0 and len(entries) == 2
    assert all("relaxation.py" in entry["site"] and entry["comparison"] for entry in entries)
