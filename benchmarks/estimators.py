"""Compares fit + predict with scikit-learn's estimators, and `provenn knn` with a scikit-learn script."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import neighbors
from threadpoolctl import threadpool_limits

import provenn
from benchmarks.harness import (
    create_parser,
    format_duration,
    measure_interleaved,
    print_machine,
    print_table,
    summarize_ratios,
)
from benchmarks.point_sets import sample_points


class Case(NamedTuple):
    distribution: str
    n: int
    m: int
    query_count: int
    k: int = 5  # for a radius estimator, the radius is the median distance to the k-th row
    estimator: str = "KNeighborsClassifier"
    metric: str = "euclidean"
    weights: str = "uniform"
    dtype: str = "float64"


LOW_DIMENSIONAL_CASES = [
    Case("uniform", 1000, 2, 1000),
    Case("uniform", 100_000, 3, 20_000, k=1),
    Case("uniform", 1_000_000, 3, 50_000),
    Case("uniform", 100_000, 3, 2000, k=1000),
    Case("clustered", 100_000, 2, 20_000, estimator="KNeighborsRegressor", weights="distance"),
    Case("duplicates", 100_000, 3, 20_000, weights="distance", dtype="float32"),
    Case("uniform", 100_000, 8, 2000, k=10),
    Case("uniform", 20_000, 12, 1000),
    Case("uniform", 100_000, 4, 10_000, metric="manhattan"),
    Case("uniform", 100_000, 3, 10_000, k=30, estimator="RadiusNeighborsClassifier"),
    Case("pixels", 250_000, 3, 20_000, estimator="KNeighborsRegressor"),
    Case("cities", 200_000, 2, 2000, metric="haversine"),
]
HIGH_DIMENSIONAL_CASES = [
    Case("digits", 1400, 64, 397),
    Case("digits", 1400, 64, 397, metric="cosine", weights="distance"),
    Case("uniform", 100_000, 16, 2000),
    Case("uniform", 100_000, 128, 1000),
    Case("uniform", 100_000, 128, 1000, dtype="float32"),
    Case("uniform", 100_000, 128, 100),
    Case("uniform", 100_000, 128, 1),
    Case("uniform", 50_000, 32, 1000, k=100, estimator="KNeighborsRegressor"),
    Case("uniform", 50_000, 32, 500, k=1000),
    Case("clustered", 100_000, 32, 2000),
    Case("low_rank", 100_000, 64, 2000),
    Case("duplicates", 100_000, 32, 1000),
    Case("uniform", 50_000, 64, 500, metric="cosine"),
    Case("uniform", 20_000, 32, 500, metric="manhattan"),
    Case("uniform", 50_000, 32, 1000, k=30, estimator="RadiusNeighborsClassifier"),
    Case("sparse", 10_000, 20_000, 1000, metric="cosine"),
]
BASELINE_SCRIPT = """
import sys, pandas as pd
from sklearn.neighbors import KNeighborsClassifier
train, queries = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
model = KNeighborsClassifier(n_jobs=-1).fit(train.drop(columns="label"), train["label"])
pd.DataFrame({"label": model.predict(queries)}).to_csv(sys.argv[3], index_label="query")
"""


def generate_inputs(case: Case) -> tuple[Any, Any, Any]:
    """Return data, targets and queries for `case`.

    Equal rows get equal targets, to limit the effect of ties.
    """
    rng = np.random.default_rng(0)
    if case.distribution == "sparse":
        word_counts = sparse.random_array(
            (case.n + case.query_count, case.m), density=0.003, format="csr", rng=rng
        )
        data, queries = word_counts[: case.n], word_counts[case.n :]
    else:
        data, queries = (
            points.astype(case.dtype)
            for points in sample_points(case.distribution, case.n, case.m, case.query_count)
        )
    if case.metric == "haversine":
        data, queries = np.radians(data), np.radians(queries)
    scores = data @ rng.random(case.m)
    labels = np.digitize(scores, np.quantile(scores, np.arange(1, 10) / 10))
    return data, scores if "Regressor" in case.estimator else labels, queries


def fit_predict(
    library: Any, name: str, options: dict[str, Any], data: Any, targets: Any, queries: Any
) -> Any:
    return getattr(library, name)(**options).fit(data, targets).predict(queries)


def benchmark_estimators(
    cases: Sequence[Case], thread_count: int, speedups: list[float]
) -> Iterator[list[object]]:
    for case in cases:
        data, targets, queries = generate_inputs(case)
        options: dict[str, Any] = {"metric": case.metric, "weights": case.weights, "n_jobs": thread_count}
        if case.estimator.startswith("Radius"):
            radius = np.median(provenn.KDTree(data).query(queries[:50], [case.k])[0])
            options |= {"radius": radius, "outlier_label": 0}
        else:
            options["n_neighbors"] = case.k
        calls = {
            library.__name__: partial(fit_predict, library, case.estimator, options, data, targets, queries)
            for library in (provenn, neighbors)
        }
        with threadpool_limits(thread_count):
            calls["provenn"]()
            provenn_timing, baseline_timing = measure_interleaved(calls, max_seconds=0.4).values()
        # The libraries break ties between equidistant rows differently.
        agreement = np.isclose(
            provenn_timing.result,
            baseline_timing.result,
            rtol=0.02 if case.distribution == "pixels" else 1e-5,
        ).mean()
        if agreement < 0.97:
            sys.exit(f"Only {agreement:.1%} of the predictions agree in {case}")
        speedups.append(baseline_timing.seconds / provenn_timing.seconds)
        defaults = Case._field_defaults.items()
        suffixes = [
            getattr(case, name)
            for name, default in defaults
            if name != "k" and getattr(case, name) != default
        ]
        yield [
            ", ".join([case.distribution, *suffixes]),
            f"{data.shape[0]:,} x {case.m:,}",
            f"{case.query_count:,}",
            case.k,
            format_duration(provenn_timing.seconds),
            format_duration(baseline_timing.seconds),
            f"{speedups[-1]:.1f}x",
        ]


def benchmark_command(row_counts: Sequence[int]) -> Iterator[list[object]]:
    for n in row_counts:
        data, labels, queries = generate_inputs(Case("uniform", n, 3, n))
        with TemporaryDirectory() as directory:
            train_path, query_path, output_path, baseline_path = (
                str(Path(directory, f"{name}.csv")) for name in "abcd"
            )
            pd.DataFrame(data.round(9), columns=list("xyz")).assign(label=labels).to_csv(
                train_path, index=False
            )
            pd.DataFrame(queries.round(9), columns=list("xyz")).to_csv(query_path, index=False)
            commands = {
                "provenn": [
                    "-m",
                    "provenn_cli",
                    "knn",
                    train_path,
                    query_path,
                    "--label",
                    "label",
                    "--out",
                    output_path,
                ],
                "script": ["-c", BASELINE_SCRIPT, train_path, query_path, baseline_path],
            }
            calls = {
                name: partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
                for name, arguments in commands.items()
            }
            calls["provenn"]()
            provenn_seconds, baseline_seconds = (
                timing.seconds for timing in measure_interleaved(calls, round_count=3, max_seconds=3).values()
            )
            if not pd.read_csv(output_path).equals(pd.read_csv(baseline_path)):
                sys.exit(f"The command's predictions differ from the script's on {n} rows")
        yield [
            f"{n:,}",
            format_duration(provenn_seconds),
            format_duration(baseline_seconds),
            f"{baseline_seconds / provenn_seconds:.1f}x",
        ]


def main() -> None:
    parser = create_parser(__doc__, ["few", "many", "command"])
    parser.add_argument("--threads", type=int, default=1, help="thread count of both libraries")
    options = parser.parse_args()
    print_machine("scikit-learn", "numba")
    header = ["Data", "Rows x columns", "Queries", "k", "provenn", "scikit-learn", "Ratio"]
    for section, title, cases in (
        ("few", "Up to 15 columns", LOW_DIMENSIONAL_CASES),
        ("many", "More than 15 columns", HIGH_DIMENSIONAL_CASES),
    ):
        if section in options.sections:
            speedups: list[float] = []
            if options.quick:
                cases = [
                    case._replace(n=min(case.n, 10_000), query_count=min(case.query_count, 500))
                    for case in cases
                ]
            print_table(
                f"{title}, threads: {options.threads}",
                header,
                benchmark_estimators(cases, options.threads, speedups),
            )
            print(f"\n{summarize_ratios(speedups)}")
    if "command" in options.sections:
        row_counts = [1000] if options.quick else [1000, 1_000_000]
        print_table(
            "Command line",
            ["Rows in each file", "provenn knn", "Script", "Ratio"],
            benchmark_command(row_counts),
        )


if __name__ == "__main__":
    main()
