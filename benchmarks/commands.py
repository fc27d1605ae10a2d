"""Times each command and its library call at three input sizes: python -m benchmarks.commands."""

import importlib.util
import json
import subprocess
import sys
from contextlib import chdir
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import provenn
from benchmarks.harness import create_parser, format_duration, measure_interleaved, print_machine, print_table
from benchmarks.workloads import write_network, write_tables
from provenn.capacity import certify_capacity, draw_weights
from provenn_cli.tables import read_table, write_table
from provenn_proofs import prove

FEATURES = ["x0", "x1", "x2"]
# A child's peak RSS starts at its parent's, so a small intermediate process runs the command.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call([sys.executable, "-m", "provenn_cli", *sys.argv[1:]])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(status, time.perf_counter() - start, peak, file=sys.stderr)
"""
CONTRACT = """
@ensure(lambda values, result: all(result >= value + {0} for value in values))
def compute_bound_{0}(values: list[int]) -> int:
    maximum = 0
    for i in range(len(values)):
        invariant(lambda: all(maximum >= values[j] for j in range(i)))
        maximum = max(maximum, values[i])
    return maximum + {0}
"""

# Each case writes its files into the working directory. It returns a description of the input, the command
# line, the library call, and a parser from the command's output to that call's result.


def create_tables(row_count, query_count):
    write_tables(Path(), row_count, query_count, len(FEATURES))
    return (
        f"{row_count:,} rows, {query_count:,} queries",
        pd.read_csv("train.csv"),
        pd.read_csv("queries.csv"),
    )


def create_column_parser(name):
    return lambda output: pd.read_csv(StringIO(output))[name].tolist()


def parse_verdicts(output):
    return [record["verdict"] for record in json.loads(output)]


def prepare_search(scale):
    input_description, train, queries = create_tables(10_000 * scale, 10_000 * scale)
    points, query_points = train[FEATURES].to_numpy(), queries.to_numpy()

    def call_library():
        return provenn.KDTree(points).query(query_points, 5, workers=-1)[1].ravel()

    return input_description, "knn train.csv queries.csv", call_library, create_column_parser("row")


def prepare_classification(scale):
    input_description, train, queries = create_tables(10_000 * scale, 10_000 * scale)

    def call_library():
        return provenn.KNeighborsClassifier(n_jobs=-1).fit(train[FEATURES], train["label"]).predict(queries)

    return (
        input_description,
        "knn train.csv queries.csv --label label",
        call_library,
        create_column_parser("label"),
    )


def prepare_certify(scale):
    input_description, train, queries = create_tables(10_000 * scale, 1000 * scale)

    def call_library():
        return provenn.certify(train, queries, "label", FEATURES, k=5, fds=["key -> *"]).to_frame()["status"]

    return (
        input_description,
        "certify train.csv queries.csv --label label --fd key->*",
        call_library,
        create_column_parser("status"),
    )


def prepare_tree_robustness(scale):
    import xgboost

    _, train, queries = create_tables(5000, 200 * scale)
    model = xgboost.XGBClassifier(n_estimators=50, max_depth=5).fit(train[FEATURES], train["label"] == "high")
    model.save_model("model.json")

    def call_library():
        return provenn.robustness(model, queries, 0.01).to_frame()["status"]

    return (
        f"50 trees, {len(queries):,} rows",
        "robustness model.json queries.csv -e 0.01",
        call_library,
        create_column_parser("status"),
    )


def prepare_knn_robustness(scale):
    input_description, train, queries = create_tables(1000 * scale, 100 * scale)
    model = provenn.KNeighborsClassifier().fit(train[FEATURES], train["label"])

    def call_library():
        return provenn.robustness(model, queries, 0.002).to_frame()["status"]

    return (
        input_description,
        "robustness train.csv queries.csv --label label -e 0.002",
        call_library,
        create_column_parser("status"),
    )


def prepare_verify(scale):
    write_property = write_network(Path(), [4, 30, 30, 30])
    for index, threshold in enumerate(np.linspace(0.2, -0.1, scale)):
        write_property(f"{index}.vnnlib", threshold)
    Path("list.csv").write_text("".join(f"net.onnx,{index}.vnnlib,60\n" for index in range(scale)))

    def call_library():
        return [result.status for result in provenn.verify_instances("list.csv")]

    return f"{scale} properties, 90 neurons", "verify list.csv --json", call_library, parse_verdicts


def prepare_prove(scale):
    imports = "from icontract import ensure\nfrom provenn_spec import invariant\n"
    Path("loops.py").write_text(imports + "".join(map(CONTRACT.format, range(scale))))
    spec = importlib.util.spec_from_file_location("loops", Path("loops.py").absolute())
    module = sys.modules["loops"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def call_library():
        return [prove(getattr(module, f"compute_bound_{index}")).verdict for index in range(scale)]

    return f"{scale} functions with a loop", "prove loops.py --json --no-cache", call_library, parse_verdicts


def prepare_capacity(scale):
    width = {1: 4, 10: 6, 100: 8}[scale]
    widths = [1, width, width, width + 1, width]  # a wide last layer, so that the rank takes elimination
    weights = draw_weights(widths)
    return (
        f"{width**4:,} x {width**4:,} matrix",
        f"capacity {','.join(map(str, widths))} --random 0 --json",
        lambda: [certify_capacity(widths, weights).bound],
        lambda output: [json.loads(output)["shallow_width_lower_bound"]],
    )


CASES = {
    "knn": prepare_search,
    "knn-label": prepare_classification,
    "certify": prepare_certify,
    "robustness-trees": prepare_tree_robustness,
    "robustness-knn": prepare_knn_robustness,
    "verify": prepare_verify,
    "prove": prepare_prove,
    "capacity": prepare_capacity,
}


def measure_command(line):
    """Run the command `line`, and return its output, its duration in seconds and its peak memory."""
    completed = subprocess.run(
        [sys.executable, "-c", MEASUREMENT_SCRIPT, *line.split()], capture_output=True, text=True
    )
    status, seconds, peak_memory = completed.stderr.split()[-3:]
    if status not in ("0", "1"):
        sys.exit(f"provenn {line}: {completed.stderr}")
    return completed.stdout, float(seconds), f"{int(peak_memory) / 2**20:,.0f} MiB"


def measure_commands(names, scales):
    yield (
        "--help",
        "",
        "",
        format_duration(min(measure_command("--help")[1] for _ in range(5))),
        measure_command("--help")[2],
    )
    for name in filter(CASES.__contains__, names):
        for scale in scales:
            with TemporaryDirectory() as directory, chdir(directory):
                input_description, line, call_library, parse_output = CASES[name](scale)
                if scale == scales[0]:
                    call_library(), measure_command(line)  # compile
                library_timing = measure_interleaved({"": call_library})[""]
                output, seconds, peak_memory = measure_command(line)
            if parse_output(output) != list(library_timing.result):
                sys.exit(f"The command and the library differ on {name}, {input_description}.")
            yield (
                name,
                input_description,
                format_duration(library_timing.seconds),
                format_duration(seconds),
                peak_memory,
            )


def measure_table_io(row_count):
    with TemporaryDirectory() as directory, chdir(directory):
        _, train, _ = create_tables(row_count, 1)
        read_timings = measure_interleaved(
            {"provenn": lambda: read_table("train.csv"), "pandas": lambda: pd.read_csv("train.csv")}
        )
        write_timings = measure_interleaved(
            {
                "provenn": lambda: write_table(train, "a.csv"),
                "pandas": lambda: train.to_csv("b.csv", index=False),
            }
        )
        if not (read_timings["provenn"].result.equals(train) and pd.read_csv("a.csv").equals(train)):
            sys.exit("The table differs after a write and a read.")
    for name, timings in (("read", read_timings), ("write", write_timings)):
        provenn_seconds, pandas_seconds = timings["provenn"].seconds, timings["pandas"].seconds
        yield (
            name,
            format_duration(provenn_seconds),
            format_duration(pandas_seconds),
            f"{pandas_seconds / provenn_seconds:.2f}",
        )


def main():
    options = create_parser(__doc__, [*CASES, "tables"]).parse_args()
    scales = [1] if options.quick else [1, 10, 100]
    print_machine("numpy", "numba", "pandas", "z3-solver")
    header = ["Feature", "Input", "Library", "Command", "Command's peak memory"]
    print_table("Library and command", header, measure_commands(options.sections, scales))
    if "tables" in options.sections:
        row_count = 10_000 * scales[-1]
        print_table(
            f"CSV of {row_count:,} rows",
            ["", "provenn", "pandas", "Speedup"],
            measure_table_io(row_count),
        )


if __name__ == "__main__":
    main()
