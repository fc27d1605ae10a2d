"""The report of `provenn prove --mutants`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from textwrap import shorten

from provenn_cli.terminal import print_json, print_result, print_table
from provenn_proofs.mutants.results import ERROR_STATUSES, DifferentialResult, MutantResult, MutantStatus

_STATUS_DESCRIPTIONS = {
    MutantStatus.REFUTED: "refuted by a counterexample",
    MutantStatus.REJECTED: "rejected, with no counterexample",
    MutantStatus.TIMED_OUT: "timed out",
    MutantStatus.SURVIVED: "survived",
    MutantStatus.UNTRIED: "not checked, because the original does not pass",
    MutantStatus.INTERNAL_ERROR: "stopped with an internal error of the checker",
}
_JSON_KEYS = {"status": "fate"}
_MAX_CODE_WIDTH = 48


def _describe_survivor(result: MutantResult) -> str:
    """Return the verdicts that still hold or, for a kernel, the kind of explanation or why there is none."""
    if result.comparison is None:
        return result.evidence
    if result.comparison is not DifferentialResult.SAME:
        return result.comparison
    return result.explanation.partition(":")[0] if result.explanation else "UNEXPLAINED"


def _print_survivors(survivors: Sequence[MutantResult]) -> None:
    evidence_header = "explanation" if any(result.comparison for result in survivors) else "still holds"
    rows = [
        [
            result.site,
            *(
                shorten(code, _MAX_CODE_WIDTH, placeholder=" ...")
                for code in (result.original, result.mutant)
            ),
            _describe_survivor(result),
        ]
        for result in survivors
    ]
    print_table(["survivor", "original", "mutant", evidence_header], rows)
    print_result()


def print_mutation_report(results: Sequence[MutantResult], mutant_count: int, as_json: bool) -> None:
    """Print `results`, which are for a sample of `mutant_count` mutants."""
    if as_json:
        entries = (asdict(result).items() for result in results)
        print_json([{_JSON_KEYS.get(key, key): value for key, value in entry} for entry in entries])
        return
    if survivors := [result for result in results if result.status is MutantStatus.SURVIVED]:
        _print_survivors(survivors)
    for error in dict.fromkeys(result.evidence for result in results if result.status in ERROR_STATUSES):
        print_result(f"{error}\n")
    status_counts = Counter(result.status for result in results)
    sample_suffix = f", a sample of {mutant_count:,}" if mutant_count > len(results) else ""
    print_result(f"{len(results):,} mutants{sample_suffix}:")
    for status in filter(status_counts.get, MutantStatus):
        print_result(f"{status_counts[status]:>6,} {_STATUS_DESCRIPTIONS[status]}")
    if kind_counts := Counter(_describe_survivor(result) for result in survivors if result.comparison):
        summary = "; ".join(f"{kind}: {count}" for kind, count in kind_counts.most_common())
        print_result(f"Survivors by explanation: {summary}.")
    elif survivors:
        print_result("A survivor is either equivalent to the original, or shows an incomplete contract.")
