"""The network verifier on ACAS Xu and mnistfc, and compared with Marabou. Every verdict is validated."""

import csv
import json
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import provenn
from benchmarks.harness import create_parser, format_duration, measure_call, print_machine, print_table
from provenn.networks.search.solver import compile_kernels

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "networks"
COMMAND = [sys.executable, "-m", "provenn_cli", "verify"]
Row = dict[str, str]


def read_expected_verdicts(directory: Path) -> list[Row]:
    return list(csv.DictReader((directory / "expected.csv").read_text().splitlines()))


def is_decided(row: Row, verdict: str) -> bool:
    if verdict in ("sat", "unsat") and verdict != row["verdict"]:
        sys.exit(f"Wrong verdict {verdict} on {row['onnx']}, {row['vnnlib']}")
    return verdict == row["verdict"]


def measure_suites(data_directory: Path, is_quick: bool) -> Iterator[list[object]]:
    """Yield a table row per suite, run through the command on all cores, including startup."""
    for name in ("mnistfc",) if is_quick else ("acasxu", "mnistfc"):
        rows = read_expected_verdicts(data_directory / name)
        expected_rows = {(row["onnx"], row["vnnlib"]): row for row in rows}
        for arithmetic in ("float32",) if is_quick else ("real", "float32"):
            command = [
                *COMMAND,
                str(data_directory / name / "instances.csv"),
                "--json",
                "--arithmetic",
                arithmetic,
            ]
            measurement = measure_call(lambda: subprocess.run(command, capture_output=True, check=False))
            records = json.loads(measurement.result.stdout)
            decided_count = sum(
                is_decided(expected_rows[record["onnx"], record["vnnlib"]], record["verdict"])
                for record in records
            )
            seconds = [record["seconds"] for record in records]
            durations = map(format_duration, (measurement.seconds, sum(seconds), max(seconds)))
            yield [name, arithmetic, f"{decided_count} of {len(rows)}", *durations]


def run_marabou(program: str, model: Path, prop: Path, timeout: float) -> str:
    try:
        completed = subprocess.run(
            [program, model, prop, "--verbosity=0"], capture_output=True, text=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return "timeout"
    return next((token for token in completed.stdout.split() if token in ("sat", "unsat")), "error")


def measure_sample(
    directory: Path, program: str, instance_count: int, timeout: float
) -> Iterator[list[object]]:
    """Yield a table row per verifier, each on one core and interleaved. A timeout counts as `timeout`."""
    sample = random.Random(0).sample(read_expected_verdicts(directory), instance_count)
    seconds = dict.fromkeys(["Marabou", "provenn.verify", "provenn verify, a process each"], 0.0)
    decided_counts = dict.fromkeys(seconds, 0)
    for row in sample:
        model, prop = directory / row["onnx"], directory / row["vnnlib"]
        command = [*COMMAND, str(model), str(prop), "-j1", f"--timeout={timeout}"]
        measurements = [
            measure_call(lambda: run_marabou(program, model, prop, timeout)),
            measure_call(lambda: provenn.verify(model, prop, timeout=timeout, jobs=1).verdict),
            measure_call(
                lambda: subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0]
            ),
        ]
        for name, measurement in zip(seconds, measurements, strict=True):
            seconds[name] += min(measurement.seconds, timeout)
            decided_counts[name] += (
                measurement.result == row["verdict"]
                if name == "Marabou"
                else is_decided(row, measurement.result)
            )
    with TemporaryDirectory() as temporary_directory:
        instances_path = Path(temporary_directory, "instances.csv")
        with instances_path.open("w", newline="") as file:
            csv.writer(file).writerows(
                [directory / row["onnx"], directory / row["vnnlib"], timeout] for row in sample
            )
        measurement = measure_call(
            lambda: subprocess.run([*COMMAND, str(instances_path), "-j1", "--json"], capture_output=True)
        )
    name, records = "provenn verify instances.csv", json.loads(measurement.result.stdout)
    seconds[name] = measurement.seconds
    decided_counts[name] = sum(
        is_decided(row, record["verdict"]) for row, record in zip(sample, records, strict=True)
    )
    for name, total_seconds in seconds.items():
        yield [
            name,
            f"{decided_counts[name]} of {instance_count}",
            format_duration(total_seconds),
            f"{seconds['Marabou'] / total_seconds:.1f}x",
        ]


def main() -> None:
    parser = create_parser(__doc__, ["suites", "marabou"])
    parser.add_argument(
        "--data",
        type=Path,
        default=DATA_DIRECTORY,
        help="directory with acasxu/  and mnistfc/, each with expected.csv",
    )
    parser.add_argument("--limit", type=float, default=116, help="timeout in seconds per sampled instance")
    options = parser.parse_args()
    if not options.data.is_dir():
        print(f"Skipped: {options.data} does not exist.")
        return
    print_machine("numba", "onnxruntime")
    compile_kernels()
    if "suites" in options.sections:
        header = ["Suite", "Arithmetic", "Decided", "Whole command", "Sum of searches", "Longest search"]
        print_table("Whole suites", header, measure_suites(options.data, options.quick))
    if "marabou" in options.sections:
        if (program := shutil.which("Marabou", path=Path(sys.executable).parent)) is None:
            print("Skipped Marabou: maraboupy is not installed.")
            return
        instance_count, timeout = (4, 4.0) if options.quick else (20, options.limit)
        rows = measure_sample(options.data.resolve() / "acasxu", program, instance_count, timeout)
        print_table(
            f"{instance_count} of ACAS Xu, {timeout:g} s each",
            ["Verifier", "Decided", "Total", "Speedup"],
            rows,
        )


if __name__ == "__main__":
    main()
