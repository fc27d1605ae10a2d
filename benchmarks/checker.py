"""The checker against CrossHair on the textbook examples, the cvc5 recheck, and mutation testing.

Times are CPU seconds inside one process.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.crosshair_baseline import Run, find_largest_confirmed_size
from benchmarks.harness import create_parser, format_duration, print_machine, print_table, summarize_ratios
from provenn._core.parallel.jobs import run_in_subprocess
from provenn_proofs import Result, Verdict, prove
from provenn_proofs.driver import cvc5_recheck, discovery, scheduler, targets
from provenn_proofs.driver.cvc5_recheck import RecheckStatus
from provenn_proofs.driver.jobs import Job, create_target_jobs, create_theorem_jobs
from provenn_proofs.mutants import runner
from provenn_proofs.mutants.areas import AREAS
from provenn_proofs.mutants.results import ERROR_STATUSES, MutantStatus
from provenn_proofs.result import ErrorReport

ALGORITHMS = Path(__file__).parents[1] / "examples" / "algorithms"
QUICK_EXAMPLES = ("binary_search", "dutch_flag", "insertion_sort", "min_max")
CROSSHAIR_TIMEOUT = 5  # CPU seconds for one size
BOUNDED_TIMEOUT = 20  # CPU seconds for the bounded check of an unproved example at CrossHair's size
SECTIONS = ("crosshair", "cvc5", "mutants")


def load_example(name: str) -> Callable[..., object]:
    return discovery.get_function(
        targets.load_module(targets.SourceFile.read(ALGORITHMS / f"{name}.py")), name
    )


def measure_check(name: str, bound: int | None, timeout: float) -> tuple[Result, float]:
    function, start_time = load_example(name), time.process_time()
    result = prove(function, bound, timeout=timeout)
    if result.verdict not in (Verdict.PROVED, Verdict.BOUNDED, Verdict.UNKNOWN):
        raise SystemExit(repr(result))
    return result, time.process_time() - start_time


def run_crosshair(name: str, timeout: float) -> Run | None:
    return find_largest_confirmed_size(load_example(name), timeout)


def collect_crosshair_runs(
    names: list[str], timeout: float, cache_path: Path | None
) -> dict[str, Run | None]:
    runs = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    for name in names:
        if name not in runs:
            runs[name] = run_in_subprocess(partial(run_crosshair, name, timeout))
            if cache_path:
                cache_path.write_text(json.dumps(runs))
    return {name: runs[name] and Run(*runs[name]) for name in names}


def print_crosshair_comparison(runs: dict[str, Run | None]) -> None:
    """Print the comparison with `runs`. An example without a proof is timed with `--bound` at that size."""
    ratios, bounded_ratios, unreached_names = list[float](), list[float](), list[str]()
    measure_check("binary_search", None, 60)  # imports are not timed, on either side

    def iter_rows() -> Iterator[list[object]]:
        for name, run in runs.items():
            result, seconds = measure_check(name, None, 60)
            covered_size = "all" if result.verdict is Verdict.PROVED else result.bound
            if run is None:
                yield [name, "none", "", covered_size, format_duration(seconds), "", "", ""]
                continue
            is_proved = result.verdict is Verdict.PROVED
            bounded_result, bounded_seconds = measure_check(
                name, run.size, run.seconds if is_proved else BOUNDED_TIMEOUT
            )
            bounded_cells = ["slower", ""]
            if bounded_result:
                bounded_ratios.append(run.seconds / bounded_seconds)
                bounded_cells = [format_duration(bounded_seconds), f"{bounded_ratios[-1]:,.1f}x"]
            if not is_proved:
                if not bounded_result:
                    unreached_names.append(name)
                    yield [
                        name,
                        run.size,
                        format_duration(run.seconds),
                        covered_size,
                        format_duration(seconds),
                        "not reached",
                        "unknown",
                        "",
                    ]
                    continue
                next_size_result = (
                    bounded_seconds < run.seconds and measure_check(name, run.size + 1, run.seconds)[0]
                )
                seconds, covered_size = (
                    bounded_seconds,
                    f"{run.size}; {run.size + 1} in time" if next_size_result else run.size,
                )
            ratios.append(run.seconds / seconds)
            provenn_cells = [covered_size, format_duration(seconds), f"{ratios[-1]:,.1f}x"]
            yield [name, run.size, format_duration(run.seconds), *provenn_cells, *bounded_cells]

    header = [
        "Example",
        "CrossHair's size",
        "Time",
        "provenn's size",
        "Time",
        "Ratio",
        "`--bound` at its size",
        "Ratio",
    ]
    print_table("Against CrossHair", header, iter_rows())
    print(f"\nprovenn: {summarize_ratios(ratios)}")
    print(f"With `--bound`, where it finished in time: {summarize_ratios(bounded_ratios)}")
    if unreached_names:
        print(
            f"Not in the mean, because provenn does not reach CrossHair's size: {', '.join(unreached_names)}."
        )


def measure_cvc5(name: str, jobs: list[Job]) -> list[object]:
    outcomes = [
        outcome
        for _, outcome in scheduler.check_jobs(jobs, scheduler.Settings(export_scripts=True), worker_count=1)
    ]
    for outcome in outcomes:
        if isinstance(outcome.result, ErrorReport):
            raise SystemExit(outcome.result.traceback)
    start_time = time.process_time()
    counts = sum(
        (recheck.status_counts for recheck in cvc5_recheck.recheck_outcomes(outcomes, worker_count=1)),
        Counter[RecheckStatus](),
    )
    if counts[RecheckStatus.CONTRADICTED]:
        raise SystemExit(f"cvc5 contradicts Z3 on {name}")
    return [
        name,
        counts.total(),
        *(counts[status] for status in RecheckStatus),
        format_duration(time.process_time() - start_time),
    ]


def measure_mutants(name: str, mutants: list[runner.Mutant], max_count: int | None) -> list[object]:
    mutants, start_time = runner.sample_mutants(mutants, max_count), time.process_time()
    settings = scheduler.Settings(accept=frozenset({Verdict.BOUNDED}))  # gcd and quicksort have no proof
    results = [result for _, result in runner.check_mutants(mutants, settings, worker_count=1)]
    if failures := [result for result in results if result.is_failure]:
        raise SystemExit(str(failures[0]))
    counts = Counter(result.status for result in results)
    status_columns = [counts[status] for status in MutantStatus if status not in ERROR_STATUSES]
    return [name, len(results), *status_columns, format_duration(time.process_time() - start_time)]


def main() -> None:
    parser = create_parser(__doc__, SECTIONS)
    parser.add_argument("--crosshair-runs", type=Path, metavar="FILE", help="cache CrossHair's times in FILE")
    options = parser.parse_args()
    names = list(QUICK_EXAMPLES) if options.quick else sorted(path.stem for path in ALGORITHMS.glob("*.py"))
    jobs = [job for name in names for job in create_target_jobs(str(ALGORITHMS / f"{name}.py"))]
    print_machine("z3-solver", "crosshair-tool", "cvc5")
    if "crosshair" in options.sections:
        print_crosshair_comparison(
            collect_crosshair_runs(names, 2 if options.quick else CROSSHAIR_TIMEOUT, options.crosshair_runs)
        )
    if "cvc5" in options.sections:
        groups = {"Examples": jobs} | ({} if options.quick else {"Theorem registry": create_theorem_jobs()})
        rows = (measure_cvc5(name, group) for name, group in groups.items())
        print_table("cvc5", ["Target", "Obligations", *map(str.capitalize, RecheckStatus), "Time"], rows)
    if "mutants" in options.sections:
        mutants = {"Examples": runner.list_mutants(jobs)}
        mutants |= {} if options.quick else {area: runner.list_mutants([], [area]) for area in AREAS}
        header = ["Target", "Mutants", "Refuted", "Rejected", "Timed out", "Survived", "Time"]
        rows = (
            measure_mutants(name, group, 20 if options.quick else None) for name, group in mutants.items()
        )
        print_table("Mutants", header, rows)


if __name__ == "__main__":
    main()
