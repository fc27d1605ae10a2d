"""How many functions without annotations are proved, by the templates alone and with the second stage.

Times are CPU seconds of `prove`.
"""

import statistics
import time
from collections.abc import Callable
from importlib import import_module
from unittest.mock import patch

from benchmarks.harness import create_parser, format_duration, print_machine, print_table
from provenn_proofs import Verdict, prove
from provenn_proofs.checker.inference.search import InvariantSearch
from provenn_proofs.driver.discovery import find_contracted_functions

SECTIONS = ("held_out", "integers", "systems", "lists")
QUICK_FUNCTION_COUNT = 4


def measure_proofs(functions: dict[str, Callable[..., object]]) -> dict[str, float]:
    """Return the duration of each proof that succeeds."""
    durations = {}
    for name, function in functions.items():
        start_time = time.process_time()
        if (result := prove(function)).verdict is Verdict.PROVED:
            durations[name] = time.process_time() - start_time
        elif result.verdict is Verdict.REFUTED:
            raise SystemExit(repr(result))
    return durations


def measure_set(name: str, max_count: int | None) -> list[object]:
    module = import_module(f"benchmarks.loop_programs.{name}")
    functions = dict(list(find_contracted_functions(module).items())[:max_count])
    with patch.object(InvariantSearch, "run", return_value=None):
        # With `explain`, a failed proof does not fall back to a bound.
        remaining = {
            name: function for name, function in functions.items() if not prove(function, explain=True)
        }
    durations = measure_proofs(remaining)
    median = format_duration(statistics.median(durations.values())) if durations else ""
    unproved_names = ", ".join(f"`{name}`" for name in remaining if name not in durations)
    template_count = len(functions) - len(remaining)
    proved_counts = template_count, template_count + len(durations)
    return [f"`{name}`", len(functions), *proved_counts, median, unproved_names]


def main() -> None:
    options = create_parser(__doc__, SECTIONS).parse_args()
    print_machine("z3-solver")
    header = ["Set", "Functions", "Templates", "Both stages", "Median time of the added proofs", "Not proved"]
    rows = (measure_set(name, QUICK_FUNCTION_COUNT if options.quick else None) for name in options.sections)
    print_table("Invariant inference", header, rows)


if __name__ == "__main__":
    main()
