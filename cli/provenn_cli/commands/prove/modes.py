"""The modes of `provenn prove`. Each runs its jobs, prints a report, and returns the exit status."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from provenn.errors import InputError
from provenn_cli.commands.prove import report, sarif, table
from provenn_cli.commands.prove.inputs import Request, load_jobs
from provenn_cli.options import validate_distinct_paths, validate_writable_path
from provenn_cli.terminal import print_diagnostic, print_json, show_progress
from provenn_proofs.driver import cvc5_recheck, incremental, regression_tests
from provenn_proofs.driver.baseline import Baseline
from provenn_proofs.driver.cvc5_recheck import Recheck
from provenn_proofs.driver.findings import Finding, accept_verdicts, apply_baseline, create_baseline_entries
from provenn_proofs.driver.jobs import Job
from provenn_proofs.driver.result_cache import ResultCache
from provenn_proofs.driver.scheduler import LoadFailure, Outcome, check_jobs
from provenn_proofs.result import ErrorReport


def _collect_in_order[T](
    indexed_items: Iterable[tuple[int, T]], item_count: int, description: str
) -> list[T]:
    items = {}
    with show_progress(item_count, description) as advance:
        for index, item in indexed_items:
            items[index] = item
            advance()
    return [items[index] for index in range(item_count)]


def _collect_outcomes(
    jobs: Sequence[Job], request: Request, cache: ResultCache | None = None
) -> list[Outcome]:
    if cache is None:
        outcomes = check_jobs(jobs, request.settings, request.config.jobs, request.scheduler)
    else:
        outcomes = incremental.check_changed_jobs(jobs, request.settings, cache, request.config.jobs)
    return _collect_in_order(outcomes, len(jobs), "Proving")


def _load_baseline(request: Request) -> Baseline | None:
    if (path := request.config.baseline) is None:
        return None
    if request.write_baseline:
        validate_writable_path(path)
    return Baseline(path) if request.write_baseline and not path.exists() else Baseline.read(path)


def _compare_with_baseline(findings: list[Finding], baseline: Baseline, request: Request) -> list[Finding]:
    """Waive the known failures among `findings`. With `--write-baseline`, record them first."""
    failed_jobs = [finding.job for finding in findings if isinstance(finding.result, ErrorReport)]
    unchecked_entries = baseline.list_unchecked_entries(request.config.targets, failed_jobs)
    if request.write_baseline:
        entries = [*unchecked_entries, *create_baseline_entries(findings, baseline).values()]
        baseline = replace(baseline, entries=entries)
        baseline.write()
        print_diagnostic(f"Wrote {report.format_count(len(entries), 'known failure')} to {baseline.path}.")
    findings = apply_baseline(findings, baseline)
    failure_names = {baseline.create_key(finding.job) for finding in findings if not finding.result}
    checked_names = {entry.key for entry in baseline.entries} - {entry.key for entry in unchecked_entries}
    if (fixed_count := len(checked_names - failure_names)) and not request.filter_files:
        print_diagnostic(
            f"{baseline.path} lists {report.format_count(fixed_count, 'failure')} that this run "
            "does not have. Update it with --write-baseline."
        )
    return findings


def _print_findings(findings: Sequence[Finding], rechecks: Sequence[Recheck], output_format: str) -> None:
    match output_format:
        case "json":
            print_json(report.build_json_entries(findings, rechecks))
        case "sarif":
            print_json(sarif.build_log(findings))
        case "concise":
            report.print_concise_report(findings)
        case _:
            table.print_report(findings)
    if rechecks:
        summary = report.format_recheck_summary(rechecks)
        (table.print_wrapped if output_format == "table" else print_diagnostic)(summary)


def run_checks(request: Request) -> int:
    config, baseline = request.config, _load_baseline(request)
    if request.test_path is not None:  # report bad input before any job runs
        validate_distinct_paths([], [request.test_path, config.baseline])
        regression_tests.read_test_file(request.test_path)
    if request.use_cvc5:
        cvc5_recheck.load_cvc5()
    # The workers of a cluster import their own copies of the tools and of the user's modules.
    uses_cache = config.cache and config.targets and request.scheduler is None
    cache = incremental.open_cache(request.settings) if uses_cache else None
    jobs = load_jobs(request)
    outcomes, rechecks = _collect_outcomes(jobs, request, cache), []
    if request.smtlib_directory is not None:
        report.write_scripts(request.smtlib_directory, outcomes)
    findings = [
        Finding(job, outcome.result, outcome.is_cached) for job, outcome in zip(jobs, outcomes, strict=True)
    ]
    if request.use_cvc5:
        script_count = sum(map(len, cvc5_recheck.deduplicate_scripts(outcomes)))
        with show_progress(script_count, "Rechecking") as advance:
            rechecks = cvc5_recheck.recheck_outcomes(outcomes, config.jobs, request.scheduler, advance)
        findings = [
            replace(finding, result=recheck.result, is_contradicted=recheck.result != finding.result)
            for finding, recheck in zip(findings, rechecks, strict=True)
        ]
    findings = accept_verdicts(findings, config.accept)
    if baseline is not None:
        findings = _compare_with_baseline(findings, baseline, request)
    if request.test_path is not None:
        test_count = regression_tests.write_tests(request.test_path, findings, print_diagnostic)
        print_diagnostic(f"Added {report.format_count(test_count, 'test')} to {request.test_path}.")
    _print_findings(findings, rechecks, config.format)
    if any(isinstance(finding.result, LoadFailure) for finding in findings):
        return 2
    return int(any(finding.is_failure for finding in findings))


def run_mutation_tests(request: Request) -> int:
    from provenn_cli.commands.prove.mutation_report import print_mutation_report
    from provenn_proofs.mutants.runner import check_mutants, list_mutants, sample_mutants

    jobs = load_jobs(request)
    if load_errors := [job.load_error for job in jobs if job.load_error]:
        raise InputError("\n".join(load_errors))
    unsupported_jobs = [job for job in jobs if job.unsupported_reason]
    for job in unsupported_jobs:
        print_diagnostic(f"{job.name} is unsupported and is not mutated: {job.unsupported_reason}")
    if not (mutants := list_mutants(jobs, request.areas)):
        raise InputError("--mutants found no operator or number to mutate in any contracted function.")
    sample = sample_mutants(mutants, request.max_mutants, request.settings.seed)
    indexed_results = check_mutants(sample, request.settings, request.config.jobs, request.scheduler)
    results = _collect_in_order(indexed_results, len(sample), "Mutating")
    print_mutation_report(results, len(mutants), request.as_json)
    return int(bool(unsupported_jobs) or any(result.is_failure for result in results))


def run_comparison(request: Request) -> int:
    from provenn_cli.commands.prove.comparison_report import print_comparison_report

    jobs = load_jobs(request)
    results = [outcome.result for outcome in _collect_outcomes(jobs, request)]
    print_comparison_report(jobs, results, request.as_json)
    return int(not all(results))
