"""The report of `provenn prove --compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from provenn_cli.commands.prove.report import build_json_entries, format_status
from provenn_cli.commands.prove.table import print_report
from provenn_cli.terminal import print_json, print_result, print_table
from provenn_proofs.comparison import far_child, list_developments
from provenn_proofs.comparison.development import Development
from provenn_proofs.comparison.line_counts import count_knn_lines
from provenn_proofs.driver.findings import Finding
from provenn_proofs.driver.jobs import Job
from provenn_proofs.result import ErrorReport, Result

_SCOPE = "As stated by each verdict. float64 with rounding, in the source that Numba compiles."
_TRUSTED_BASE = (
    "Z3, the checker, the rounding axioms, Numba with the compile pass, and the code around the kernels."
)
_JSON_KEYS = {"counterparts": "ours", "unmatched_results": "only_theirs"}


def _build_json_object(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {_JSON_KEYS.get(name, name): value for name, value in fields}


def _print_summary(scope: str, trusted_base: str, proof_lines: str, time: str) -> None:
    print_result(f"Scope: {scope}\nTrusted base: {trusted_base}\nProof lines: {proof_lines}\nTime: {time}")


def _print_development(development: Development, statuses: Mapping[str, str]) -> None:
    print_result(f"\n{development.title}", style="bold")
    _print_summary(development.scope, development.trusted_base, development.proof_lines, development.time)
    rows = [
        [
            theorem.name,
            theorem.statement,
            ", ".join(f"{name}: {statuses[name]}" for name in theorem.counterparts) or "none",
            theorem.difference,
        ]
        for theorem in development.theorems
    ]
    print_table(["theorem", "statement", "provenn", "difference"], rows)
    print_result(
        "Not proved in provenn:" + "".join(f"\n  - {text}" for text in development.unmatched_results)
    )


def print_comparison_report(
    jobs: Sequence[Job], results: Sequence[Result | ErrorReport], as_json: bool
) -> None:
    line_counts, developments = count_knn_lines(), list_developments()
    visit_counts = [far_child.measure(point_count) for point_count in far_child.POINT_COUNTS]
    findings = list(map(Finding, jobs, results, strict=True))
    if as_json:
        print_json(
            {
                "ledger": build_json_entries(findings),
                "knn_lines": line_counts._asdict(),
                "developments": [asdict(record, dict_factory=_build_json_object) for record in developments],
                "coq_nodes_expanded": [row._asdict() for row in visit_counts],
            }
        )
        return
    knn_seconds = sum(result.seconds for job, result in zip(jobs, results, strict=True) if job.area == "knn")
    print_result("provenn", style="bold")
    _print_summary(
        _SCOPE,
        _TRUSTED_BASE,
        f"{line_counts.proof:,} of invariants and lemmas for KNN, {line_counts.contracts:,} of contracts",
        f"{knn_seconds:.1f} s of wall-clock time for KNN in this run",
    )
    print_report(findings)
    statuses = {finding.job.name: format_status(finding) for finding in findings}
    for development in developments:
        _print_development(development, statuses)
    print_result("\nCoq's search visits the far child first", style="bold")
    workload = f"K = {far_child.NEIGHBOR_COUNT}, {far_child.QUERY_COUNT} queries, uniform points in the plane"
    print_result(f"Mean number of nodes expanded in a model of that search ({workload}):")
    print_table(
        ["points", "as written", "near child first"],
        [[f"{row.points:,}", f"{row.as_written:,.0f}", f"{row.near_first:,.0f}"] for row in visit_counts],
    )
