"""The wording of results, and the reports for programs: JSON entries, concise lines and SMT-LIB scripts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from provenn._core.files import write_text
from provenn_cli.terminal import print_diagnostic, print_result
from provenn_proofs.driver.cvc5_recheck import Recheck, RecheckStatus, deduplicate_scripts
from provenn_proofs.driver.findings import Finding, Location, Waiver
from provenn_proofs.driver.scheduler import LoadFailure, Outcome
from provenn_proofs.result import ACCEPTABLE_VERDICTS, ErrorReport, Result, Verdict

IMPORT_ERROR, INTERNAL_ERROR = "import error", "internal error"
_WAIVER_SUFFIXES = {Waiver.ACCEPT: "accepted", Waiver.BASELINE: "baseline"}


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def get_category(result: Result | ErrorReport) -> str:
    """Return the verdict of `result`, or the kind of error that prevented one."""
    if isinstance(result, ErrorReport):
        return IMPORT_ERROR if isinstance(result, LoadFailure) else INTERNAL_ERROR
    return result.verdict.value


def format_status(finding: Finding) -> str:
    """Return the category of `finding`, with a suffix if that alone would suggest the wrong exit status."""
    category = get_category(finding.result)
    if finding.waiver is not None:
        return f"{category} ({_WAIVER_SUFFIXES[finding.waiver]})"
    return f"{category} (failed)" if category in ACCEPTABLE_VERDICTS and finding.is_failure else category


def format_details(finding: Finding) -> str:
    result = finding.result
    if isinstance(result, ErrorReport):
        return result.traceback.rstrip()
    return "\n".join(filter(None, [result.counterexample, result.reason, result.rejection]))


def format_summary(findings: Sequence[Finding]) -> str:
    counts = Counter(map(format_status, findings))
    order = [*Verdict, IMPORT_ERROR, INTERNAL_ERROR]
    statuses = sorted(counts, key=lambda status: (order.index(status.partition(" (")[0]), status))
    return ", ".join(f"{counts[status]} {status}" for status in statuses) or "No contract to check."


def format_message(finding: Finding, location: Location | None) -> str:
    """Return the name, status and details of `finding` on one line, without repeating its `location`."""
    lines = format_details(finding).splitlines()
    if get_category(finding.result) == INTERNAL_ERROR:
        lines = lines[-1:]
    elif isinstance(finding.result, Result) and finding.result.counterexample:
        lines[:2] = [" ".join(lines[:2])]  # the call and its outcome form a sentence
    if location is not None:
        lines = [line.replace(f"{location.path}:{location.line}: ", "", 1) for line in lines]
    return ": ".join(filter(None, [finding.job.local_name, format_status(finding), "; ".join(lines)]))


def print_concise_report(findings: Sequence[Finding]) -> None:
    """Print `file:line:column: message` for each result that is not a success, with the failures last."""
    for finding in sorted(findings, key=lambda finding: finding.is_failure):
        if not finding.result:
            location = finding.find_location()
            prefix = f"{location.path}:{location.line}:{location.column}" if location else finding.job.area
            print_result(f"{prefix}: {format_message(finding, location)}".replace("\n", "\\n"))
    print_diagnostic(format_summary(findings))


def _build_json_entry(finding: Finding) -> dict[str, object]:
    result, job, location = finding.result, finding.job, finding.find_location()
    if isinstance(result, ErrorReport):  # the same keys as any other entry
        entry = asdict(
            Result(result.name, Verdict.UNKNOWN, seconds=result.seconds, reason=get_category(result))
        )
        entry |= {"verdict": None, "sizes": {}, "success": False, "error": result.traceback}
    else:
        entry = asdict(result) | {
            "sizes": dict(result.sizes),
            "success": not finding.is_failure,
            "error": None,
        }
    entry |= {
        "waiver": finding.waiver,
        "cached": finding.is_cached,
        "location": location and {"file": location.path, "line": location.line, "column": location.column},
    }
    if job.area:
        entry |= {"area": job.area, "statement": job.statement, "counterpart": job.counterpart}
    return entry


def build_json_entries(
    findings: Sequence[Finding], rechecks: Sequence[Recheck] = ()
) -> list[dict[str, object]]:
    """Return one JSON object for each of `findings`."""
    entries = list(map(_build_json_entry, findings))
    for entry, recheck in zip(entries, rechecks, strict=False):
        entry["cvc5"] = {status: recheck.status_counts[status] for status in RecheckStatus}
    return entries


def format_recheck_summary(rechecks: Sequence[Recheck]) -> str:
    counts = sum((recheck.status_counts for recheck in rechecks), Counter[RecheckStatus]())
    lines = [
        f"cvc5 confirms {counts[RecheckStatus.CONFIRMED]:,} of {counts.total():,} obligations, "
        f"leaves {counts[RecheckStatus.UNDECIDED]:,} undecided "
        f"and contradicts {counts[RecheckStatus.CONTRADICTED]:,}."
    ]
    if unchecked_count := sum(not recheck.status_counts for recheck in rechecks if recheck.result):
        lines.append(f"{unchecked_count} of the successes exported no obligation of their own.")
    return " ".join(lines)


def write_scripts(directory: Path, outcomes: Sequence[Outcome]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    groups = deduplicate_scripts(outcomes)
    for outcome_index, (outcome, scripts) in enumerate(zip(outcomes, groups, strict=True)):
        stem = re.sub(r"\W+", "_", outcome.result.name, flags=re.ASCII)[-80:]
        for script_index, script in enumerate(scripts):
            write_text(directory / f"{outcome_index:03}-{stem}-{script_index:04}.smt2", script)
    script_count = sum(map(len, groups))
    print_diagnostic(
        f"Wrote {script_count:,} obligations to {directory}. The expected result of each is unsat."
    )
