"""provenn.KDTree compared with scipy, pykdtree, pynanoflann, flannrust and scikit-learn."""

import operator
import os
import subprocess
import sys
import tempfile
import tracemalloc
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree as ScipyKDTree
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

import provenn
from benchmarks.harness import (
    Timing,
    create_parser,
    format_duration,
    measure_call,
    measure_interleaved,
    print_machine,
    print_table,
    summarize_ratios,
)
from benchmarks.neighbor_peers import LIBRARIES, convert_to_distances, is_supported
from benchmarks.point_sets import sample_points
from provenn._core.arrays import AnyArray


class Case(NamedTuple):
    distribution: str
    n: int
    m: int
    neighbor_counts: tuple[int, ...] = (10,)
    query_count: int = 100_000
    dtype: str = "float64"
    p: float = 2.0  # these two apply to radius queries
    boxsize: float | None = None

    def generate_points(self, options: Namespace) -> tuple[AnyArray, AnyArray]:
        n, query_count = (
            (min(self.n, 20_000), self.query_count // 20) if options.quick else (self.n, self.query_count)
        )
        data, queries = sample_points(self.distribution, n, self.m, query_count, options.seed)
        return data.astype(self.dtype), queries.astype(self.dtype)

    def format_label(self, n: int | None = None) -> str:
        suffixes = [
            f" {self.dtype}" * (self.dtype != "float64"),
            f", p={self.p:g}" * (self.p != 2),
            ", periodic" * bool(self.boxsize),
        ]
        return f"{self.distribution} {n or self.n:,} x {self.m}{''.join(suffixes)}"


STANDARD_CASES = [
    Case("uniform", 10**6, 3, (1, 10, 100)),
    Case("clustered", 10**6, 2),
    Case("uniform", 10**5, 8, query_count=10_000),
    Case("uniform", 10**4, 3),
]
GRID_CASES = [
    Case("uniform", 10**3, 2, (1, 10), 10_000),
    Case("uniform", 10**5, 3, (1, 1000)),
    Case("uniform", 10**5, 3, dtype="float32"),
    Case("uniform", 10**5, 5, query_count=20_000),
    Case("clustered", 10**6, 3, (1,), dtype="float32"),
    Case("clustered", 10**5, 10, query_count=10_000),
    Case("duplicates", 200_000, 3, query_count=50_000),
    Case("skewed", 10**5, 4, query_count=20_000),
    Case("low_rank", 10**5, 10, query_count=20_000),
    Case("cities", 180_000, 2, (1, 10), 50_000),
    Case("pixels", 220_000, 3, query_count=50_000),
]
LARGE_CASES = [Case("uniform", 10**7, 3)]
HIGH_DIMENSIONAL_CASES = [
    Case("uniform", 20_000, 16, query_count=1000),
    Case("clustered", 50_000, 32, query_count=1000),
    Case("digits", 1300, 64, (5,), 497),
    Case("uniform", 10_000, 128, query_count=500, dtype="float32"),
]
RADIUS_CASES = [
    Case("uniform", 10**3, 2, (10,)),
    Case("uniform", 10**5, 3, (2,)),
    Case("uniform", 30_000, 3, (30,)),
    Case("uniform", 20_000, 3, boxsize=1.0),
    Case("uniform", 20_000, 3, p=1.0),
    Case("clustered", 30_000, 2, (5,)),
    Case("uniform", 5000, 8),
    Case("duplicates", 5000, 3, (150,)),
    Case("cities", 50_000, 2, (3,)),
]
SINGLE_QUERY_CASES = [
    Case("uniform", 10**3, 2, (1,)),
    Case("uniform", 10**6, 3, (1, 10, 100)),
    Case("uniform", 10**5, 8),
]
SMALL_BATCH_CASES = [Case("uniform", 10**3, 2, (1, 10)), Case("uniform", 10**5, 3, (1, 10))]
MAX_BATCH_NEIGHBORS = 3_000_000  # per batch, so a large k has fewer queries


def select_cases(cases: Sequence[Case], options: Namespace) -> list[Case]:
    return [case for case in cases if options.only in case.format_label()]


def print_comparison(title: str, rows: Sequence[tuple[str, dict[str, float]]]) -> None:
    """Print the times in `rows`, and provenn's speedup over the fastest baseline."""
    names = list(dict.fromkeys(name for _, times in rows for name in times))
    speedups = [
        min(seconds for name, seconds in times.items() if name != "provenn") / times["provenn"]
        for _, times in rows
    ]
    cells = (
        [label, *(format_duration(times[name]) if name in times else "" for name in names), f"{speedup:.2f}"]
        for (label, times), speedup in zip(rows, speedups, strict=True)
    )
    if rows:
        print_table(title, ["Case", *names, "Speedup"], cells)
        print(f"\n{summarize_ratios(speedups)}")


def extract_seconds(timings: dict[str, Timing]) -> dict[str, float]:
    return {name: timing.seconds for name, timing in timings.items()}


def benchmark_knn(title: str, cases: Sequence[Case], options: Namespace) -> None:
    build_rows = []
    query_rows: dict[int, list[tuple[str, dict[str, float]]]] = {
        thread_count: [] for thread_count in options.threads
    }
    for case in select_cases(cases, options):
        data, queries = case.generate_points(options)
        libraries = {
            name: LIBRARIES[name] for name in ["provenn", *options.peers] if is_supported(name, case.m)
        }
        for build_search in libraries.values():
            build_search(data[:2000])(queries[:500], 2, 1)
        with threadpool_limits(1):
            build_timings = measure_interleaved(
                {name: partial(build_search, data) for name, build_search in libraries.items()}
            )
        build_rows.append((case.format_label(len(data)), extract_seconds(build_timings)))
        for thread_count in options.threads:
            for k in case.neighbor_counts:
                batch = queries[: MAX_BATCH_NEIGHBORS // k]
                with threadpool_limits(thread_count):
                    timings = measure_interleaved(
                        {
                            name: partial(build_timings[name].result, batch, k, thread_count)
                            for name in build_timings
                        }
                    )
                for name, timing in timings.items():
                    np.testing.assert_allclose(
                        convert_to_distances(name, timing.result),
                        convert_to_distances("provenn", timings["provenn"].result),
                        rtol=1e-5 if case.dtype == "float32" else 1e-9,
                        err_msg=f"{name} on {case.format_label()}",
                    )
                label = f"{case.format_label(len(data))}, k={k}, {len(batch):,} queries"
                query_rows[thread_count].append((label, extract_seconds(timings)))
    print_comparison(f"{title}: build", build_rows)
    for thread_count, rows in query_rows.items():
        print_comparison(f"{title}: batch query, {thread_count} thread{'s' * (thread_count > 1)}", rows)


def sort_pairs(pairs: AnyArray) -> AnyArray:
    return pairs[np.lexsort(pairs.T)]


class RadiusWorkload(NamedTuple):
    tree: Any
    query_tree: Any  # a tree of the queries
    queries: AnyArray
    r: float
    p: float


def has_same_rows(actual: Any, baseline: Any) -> bool:
    return list(actual) == list(map(sorted, baseline))


def has_same_entries(actual: Any, baseline: Any) -> bool:
    return bool(actual.nnz == baseline.nnz and abs(actual.tocsr() - baseline.tocsr()).max() < 1e-12)


def count_twenty_radii(workload: RadiusWorkload, weights: Any = None) -> Any:
    return workload.query_tree.count_neighbors(
        workload.tree, np.linspace(0.15, 3, 20) * workload.r, workload.p, weights
    )


# Each entry has a call, and a predicate that compares two of its results.
RADIUS_CALLS: dict[str, tuple[Callable[[RadiusWorkload], Any], Callable[[Any, Any], bool]]] = {
    "ball lists": (
        lambda workload: workload.tree.query_ball_point(workload.queries, workload.r, workload.p),
        has_same_rows,
    ),
    "ball sizes": (
        lambda workload: workload.tree.query_ball_point(
            workload.queries, workload.r, workload.p, return_length=True
        ),
        np.array_equal,
    ),
    "ball tree": (
        lambda workload: workload.query_tree.query_ball_tree(workload.tree, workload.r, workload.p),
        has_same_rows,
    ),
    "pair set": (lambda workload: workload.tree.query_pairs(workload.r, workload.p), operator.eq),
    "pair array": (
        lambda workload: workload.tree.query_pairs(workload.r, workload.p, output_type="ndarray"),
        lambda actual, baseline: np.array_equal(sort_pairs(actual), sort_pairs(baseline)),
    ),
    "dok matrix": (
        lambda workload: workload.query_tree.sparse_distance_matrix(workload.tree, workload.r, workload.p),
        has_same_entries,
    ),
    "coo matrix": (
        lambda workload: workload.query_tree.sparse_distance_matrix(
            workload.tree, workload.r, workload.p, "coo_matrix"
        ),
        has_same_entries,
    ),
    "count": (
        lambda workload: workload.query_tree.count_neighbors(workload.tree, workload.r, workload.p),
        np.array_equal,
    ),
    "20 counts": (count_twenty_radii, np.array_equal),
    "20 weighted": (
        lambda workload: count_twenty_radii(workload, (None, np.linspace(1, 2, workload.tree.n))),
        np.allclose,
    ),
}


def benchmark_radius(options: Namespace) -> None:
    """Time radius and pair queries. The radius is just above the median distance to the k-th neighbor."""
    speedups = []

    def generate_rows() -> Iterator[list[str]]:
        for case in select_cases(RADIUS_CASES, options):
            n, (k,) = max(case.n // 20, 1000) if options.quick else case.n, case.neighbor_counts
            data, queries = sample_points(case.distribution, n, case.m, n // 2, options.seed)
            r = 1.001 * float(np.median(cKDTree(data).query(queries[:1000], [k], p=case.p)[0]))
            classes = {"provenn": provenn.KDTree, "scipy": cKDTree}
            workloads = {
                name: RadiusWorkload(
                    *(tree(points, boxsize=case.boxsize) for points in (data, queries)), queries, r, case.p
                )
                for name, tree in classes.items()
            }
            for method, (call, is_equivalent) in RADIUS_CALLS.items():
                call(workloads["provenn"])
                timings = measure_interleaved(
                    {name: partial(call, workload) for name, workload in workloads.items()}, 7, 0.3
                )
                if not is_equivalent(timings["provenn"].result, timings["scipy"].result):
                    raise AssertionError(f"{method} differs from scipy on {case.format_label()}")
                speedups.append(timings["scipy"].seconds / timings["provenn"].seconds)
            yield [
                f"{case.format_label(n)}, k={k}",
                *(f"{speedup:.2f}" for speedup in speedups[-len(RADIUS_CALLS) :]),
            ]

    print_table("Radius and pair queries: speedup over scipy", ["Case", *RADIUS_CALLS], generate_rows())
    print(f"\n{summarize_ratios(speedups)}")


def benchmark_equal_points(options: Namespace) -> None:
    distinct_points, queries = Case("uniform", 200_000, 3, query_count=20_000).generate_points(options)
    point_sets = {
        "distinct": distinct_points,
        "equal": np.full_like(distinct_points, 0.5),
        "two values per column": distinct_points.round(),
    }
    provenn.KDTree(distinct_points[:100]).query(queries[:100])
    build_timings = measure_interleaved(
        {name: partial(provenn.KDTree, data) for name, data in point_sets.items()}
    )
    timings = measure_interleaved(
        {name: partial(build_timings[name].result.query, queries, 10) for name in point_sets}
    )
    np.testing.assert_array_equal(timings["equal"].result[1], np.tile(np.arange(10), (len(queries), 1)))
    rows = (
        [name, format_duration(build_timings[name].seconds), format_duration(timings[name].seconds)]
        for name in point_sets
    )
    title = f"Equal points: {len(distinct_points):,} x 3, k=10, {len(queries):,} queries"
    print_table(title, ["Points", "Build", "Query"], rows)


def call_for_each(method: Callable[..., Any], queries: AnyArray, argument: float) -> list[Any]:
    return [method(query, argument) for query in queries]


def benchmark_single_query(options: Namespace) -> None:
    rows = []
    for case in select_cases(SINGLE_QUERY_CASES, options):
        data, queries = case.generate_points(options)
        queries = queries[:1000]
        trees = {"provenn": provenn.KDTree(data), "KDTree": ScipyKDTree(data), "cKDTree": cKDTree(data)}
        r = float(np.median(trees["cKDTree"].query(queries, [10])[0]))
        for method, argument in [*(("query", k) for k in case.neighbor_counts), ("query_ball_point", r)]:
            getattr(trees["provenn"], method)(queries[0], argument)
            calls = {name: getattr(tree, method) for name, tree in trees.items()}
            timings = measure_interleaved(
                {name: partial(call_for_each, call, queries, argument) for name, call in calls.items()}
            )
            for actual, baseline in zip(timings["provenn"].result, timings["cKDTree"].result, strict=True):
                np.testing.assert_allclose(np.sort(actual), np.sort(baseline), rtol=1e-12)
            label = f"{case.format_label(len(data))}: {method}({argument:.3g})"
            rows.append((label, {name: timing.seconds / len(queries) for name, timing in timings.items()}))
    print_comparison("One query per call, against scipy's two classes", rows)


def benchmark_small_batches(options: Namespace) -> None:
    rows = []
    for case in select_cases(SMALL_BATCH_CASES, options):
        data, queries = case.generate_points(options)
        trees = {"provenn": provenn.KDTree(data), "cKDTree": cKDTree(data)}
        trees["provenn"].query(queries[:1000])
        for batch_size in (2, 10, 100):
            query_batches = queries[: 50 * batch_size].reshape(50, batch_size, case.m)
            for k in case.neighbor_counts:
                timings = measure_interleaved(
                    {
                        name: partial(call_for_each, tree.query, query_batches, k)
                        for name, tree in trees.items()
                    }
                )
                np.testing.assert_allclose(timings["provenn"].result, timings["cKDTree"].result, rtol=1e-12)
                label = f"{case.format_label(len(data))}, k={k}, {batch_size} queries"
                rows.append(
                    (label, {name: timing.seconds / len(query_batches) for name, timing in timings.items()})
                )
    print_comparison("A few queries per call, against scipy", rows)


def benchmark_memory(options: Namespace) -> None:
    def generate_rows() -> Iterator[list[str]]:
        for n in (10**4, 10**5) if options.quick else (10**4, 10**5, 600_000, 10**6):
            for dtype in ("float64", "float32"):
                data, queries = Case("uniform", n, 3, dtype=dtype).generate_points(options)
                provenn.KDTree(data[:100]).query(queries[:100])
                tracemalloc.start()
                tree = provenn.KDTree(data)
                tree.query(queries[:100])
                retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
                tracemalloc.stop()
                yield [
                    f"{len(data):,} x 3 {dtype}",
                    *(f"{byte_count / (8 * data.size):.2f}" for byte_count in (retained_bytes, peak_bytes)),
                ]

    print_table(
        "Memory, as a multiple of the data's size in float64", ["Data", "Retained", "Peak"], generate_rows()
    )


def benchmark_startup(options: Namespace) -> None:
    """Time the first query of new processes, which share an initially empty cache of compiled code."""
    steps = {
        "First query ever": (3, "float64", "query(data[:100], 5)"),
        "Second process": (3, "float64", "query(data[:100], 5)"),
        "New dimension": (5, "float64", "query(data[:100], 5)"),
        "New dtype": (3, "float32", "query(data[:100], 5)"),
        "First radius query": (3, "float64", "query_ball_point(data[:100], 0.1)"),
    }

    def time_process(cache_directory: str, m: int, dtype: str, call: str) -> str:
        script = (
            f"import numpy, provenn; data = numpy.random.rand(1000, {m}).astype('{dtype}'); "
            f"provenn.KDTree(data).{call}"
        )
        environment = os.environ | {"PROVENN_CACHE_DIR": cache_directory}
        run_process = partial(subprocess.run, [sys.executable, "-c", script], env=environment, check=True)
        return format_duration(measure_call(run_process).seconds)

    with tempfile.TemporaryDirectory() as cache_directory:
        rows = (
            [name, time_process(cache_directory, *step)]
            for name, step in list(steps.items())[: 2 if options.quick else None]
        )
        print_table("From process start to the first result", ["Step", "Time"], rows)


SECTIONS: dict[str, Callable[[Namespace], None]] = {
    "six": partial(benchmark_knn, "Six standard cases", STANDARD_CASES),
    "grid": partial(benchmark_knn, "Up to 10 dimensions", GRID_CASES),
    "large": partial(benchmark_knn, "Ten million points", LARGE_CASES),
    "wide": partial(benchmark_knn, "Many dimensions", HIGH_DIMENSIONAL_CASES),
    "radius": benchmark_radius,
    "single": benchmark_single_query,
    "few": benchmark_small_batches,
    "equal": benchmark_equal_points,
    "memory": benchmark_memory,
    "start": benchmark_startup,
}


def main() -> None:
    parser = create_parser(__doc__, SECTIONS)
    baselines = list(LIBRARIES)[1:]
    parser.add_argument("--peers", nargs="+", choices=baselines, default=baselines)
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[1, 2], help="thread counts for batch queries"
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run only the cases whose label contains TEXT"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_machine("numpy", "numba", "scipy", "scikit-learn", "pykdtree", "pynanoflann", "flannrust")
    for section in options.sections:
        SECTIONS[section](options)


if __name__ == "__main__":
    main()
