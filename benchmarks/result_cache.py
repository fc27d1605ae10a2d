"""Times `provenn prove` before and after it caches its results: python -m benchmarks.result_cache."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import create_parser, format_duration, measure_call, print_machine, print_table

FUNCTIONS_PER_FILE = 10
HEADER = """\
from icontract import ensure
from provenn_spec import invariant

import offsets
"""
FUNCTION = """

@ensure(lambda values, result: all(result >= value + {index} for value in values))
def compute_bound_{index}(values: list[int]) -> int:
    maximum = 0
    for i in range(len(values)):
        invariant(lambda: all(maximum >= values[j] for j in range(i)))
        maximum = max(maximum, values[i])
    return maximum + offsets.OFFSET_{index}
"""


def write_project(directory, function_count):
    indices = range(function_count)
    (directory / "offsets.py").write_text("".join(f"OFFSET_{index} = {index}\n" for index in indices))
    for start in indices[::FUNCTIONS_PER_FILE]:
        functions = (FUNCTION.format(index=index) for index in indices[start : start + FUNCTIONS_PER_FILE])
        (directory / f"bounds_{start}.py").write_text(HEADER + "".join(functions))


def measure_run(directory, expected_check_count):
    """Return the duration of the command, which must check `expected_check_count` functions."""
    command = [sys.executable, "-m", "provenn_cli", "prove", ".", "--json", "-j1"]
    environment = os.environ | {"PROVENN_CACHE_DIR": str(directory / ".cache")}
    timing = measure_call(lambda: subprocess.check_output(command, cwd=directory, env=environment))
    if (
        check_count := sum(not entry["cached"] for entry in json.loads(timing.result))
    ) != expected_check_count:
        sys.exit(f"The command checked {check_count} functions instead of {expected_check_count}.")
    return timing.seconds


def measure_project(function_count):
    with TemporaryDirectory() as name:
        write_project(directory := Path(name), function_count)
        durations = [measure_run(directory, function_count), min(measure_run(directory, 0) for _ in range(5))]
        with (directory / "offsets.py").open("a") as file:
            file.write("OFFSET_0 = 1\n")
        durations.append(measure_run(directory, 1))
    return f"{function_count:,}", *map(format_duration, durations)


def main():
    function_counts = [10] if create_parser(__doc__).parse_args().quick else [10, 100, 500]
    print_machine("z3-solver")
    header = ["Functions", "Empty cache", "No change", "One constant changed"]
    print_table("The result cache", header, map(measure_project, function_counts))


if __name__ == "__main__":
    main()
