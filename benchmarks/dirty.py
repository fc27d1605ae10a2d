"""Times `certify` against a NumPy scan and against plain prediction, and on public tables."""

import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import provenn
from benchmarks import dirty_tasks as tasks
from benchmarks.harness import (
    create_parser,
    format_duration,
    measure_call,
    measure_interleaved,
    print_machine,
    print_table,
)
from provenn._core.arrays import FloatArray, IntArray

K = 3
OPTIONS = {"ties": "row", "jobs": 1}  # as in the published figures
CANDIDATE_COUNT = 5
SCANNED_QUERY_COUNT = 20
TableRows = Iterator[list[object]]


def create_labeled_points(
    rng: np.random.Generator, row_count: int, column_count: int, label_count: int = 2
) -> pd.DataFrame:
    points = rng.random((row_count, column_count))
    frame = pd.DataFrame(points, columns=[f"x{column}" for column in range(column_count)])
    score = (points[:, 0] + points[:, 1]) / 2 + rng.normal(0, 0.04, row_count)
    return frame.assign(y=np.digitize(score, np.quantile(score, np.arange(1, label_count) / label_count)))


def is_certain_by_min_max(points: FloatArray, starts: IntArray, labels: IntArray, query: FloatArray) -> bool:
    """Return whether `query` is certain by CPClean's MinMax test for two labels, over all candidates."""
    differences = points - query
    keys = np.einsum("ij,ij->i", differences, differences)
    min_keys, max_keys = np.minimum.reduceat(keys, starts), np.maximum.reduceat(keys, starts)
    votes = [labels[np.argpartition(np.where(labels == y, min_keys, max_keys), K)[:K]].sum() for y in (0, 1)]
    return bool((2 * votes[0] > K) == (2 * votes[1] > K))


def measure_or_sets(quick: bool) -> TableRows:
    for row_count in (10_000, 100_000):
        rng = np.random.default_rng(0)
        train, queries = create_labeled_points(rng, row_count, 8), create_labeled_points(rng, 10_000, 8)
        dirty_rows = np.sort(rng.choice(row_count, row_count // 5, replace=False))
        columns, values = rng.integers(0, 8, len(dirty_rows)), rng.random((len(dirty_rows), CANDIDATE_COUNT))
        choices = {
            (row, f"x{column}"): candidates
            for row, column, candidates in zip(dirty_rows.tolist(), columns, values.tolist(), strict=True)
        }
        copy_counts = np.where(np.isin(np.arange(row_count), dirty_rows), CANDIDATE_COUNT, 1)
        points, starts = (
            np.repeat(train.to_numpy()[:, :8], copy_counts, axis=0),
            np.cumsum(copy_counts) - copy_counts,
        )
        points[starts[dirty_rows, None] + np.arange(CANDIDATE_COUNT), columns[:, None]] = values
        scanned_queries, labels = queries.to_numpy()[:SCANNED_QUERY_COUNT, :8], train["y"].to_numpy()
        calls = {
            "provenn": lambda: provenn.certify(
                train, queries, "y", k=K, choices=choices, **OPTIONS
            ).to_frame(),
            "scan": lambda: [
                is_certain_by_min_max(points, starts, labels, query) for query in scanned_queries
            ],
        }
        timings = measure_interleaved(calls, round_count=3, max_seconds=2 if quick else 6)
        is_certain = timings["provenn"].result["status"] == "certain"
        assert is_certain[:SCANNED_QUERY_COUNT].tolist() == timings["scan"].result
        provenn_seconds, scan_seconds = (
            timings["provenn"].seconds / len(queries),
            timings["scan"].seconds / SCANNED_QUERY_COUNT,
        )
        yield [
            f"{row_count:,}",
            f"{is_certain.mean():.0%}",
            format_duration(provenn_seconds),
            format_duration(scan_seconds),
            f"{scan_seconds / provenn_seconds:.0f}x",
        ]


def create_conflicting_table(row_count: int, label_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of `row_count` rows, 20% with a repeated id, and 10,000 queries."""
    rng = np.random.default_rng(1)
    train, queries = (
        create_labeled_points(rng, row_count, 4, label_count),
        create_labeled_points(rng, 10_000, 4, label_count),
    )
    ids = np.where(rng.random(row_count) < 0.2, rng.integers(0, row_count, row_count), np.arange(row_count))
    zips, shops = rng.integers(0, row_count // 10, row_count), rng.integers(0, 3, row_count)
    is_wrong = rng.random((2, row_count)) < 0.02
    return train.assign(
        id=ids, zip=zips, city=zips // 4 + is_wrong[0], shop=shops, owner=shops + is_wrong[1]
    ), queries


def measure_dependencies(quick: bool) -> TableRows:
    models = {"key": ["id -> *"], "chain": ["zip -> city", "zip, shop -> owner"]}
    for row_count, label_count in (
        [(100_000, 2)] if quick else [(100_000, 2), (1_000_000, 2), (1_000_000, 10)]
    ):
        train, queries = create_conflicting_table(row_count, label_count)
        features = list(queries.columns[:4])
        points, y, targets = train[features].to_numpy(), train["y"].to_numpy(), queries[features].to_numpy()
        calls: dict[str, Callable[[], object]] = {
            "plain": lambda: provenn.KNeighborsClassifier(K).fit(points, y).predict(targets)
        }
        for name, fds in models.items():
            calls[name] = lambda fds=fds: provenn.certify(train, queries, "y", features, K, fds, **OPTIONS)
        timings = measure_interleaved(calls, round_count=2, max_seconds=4)
        for name in models:
            certificate, baseline_seconds, provenn_seconds = (
                timings[name].result,
                timings["plain"].seconds,
                timings[name].seconds,
            )
            status = certificate.to_frame()["status"]
            assert "unknown" not in set(status) and certificate.witness(int((status == "uncertain").argmax()))
            peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
                1e9 if sys.platform == "darwin" else 1e6
            )
            leading_cells = [f"{row_count:,}", label_count, name, f"{(status == 'certain').mean():.0%}"]
            yield [
                *leading_cells,
                format_duration(provenn_seconds),
                format_duration(baseline_seconds),
                f"{provenn_seconds / baseline_seconds:.1f}x",
                f"{peak_gigabytes:.2f} GB",
            ]
        del timings, certificate


def measure_public_tables(quick: bool) -> TableRows:
    named_tasks = {
        "beers, brewery FD": tasks.load_beers(),
        "beers, missing ibu": tasks.load_beers(missing_ibu=True),
        "flights, late": tasks.load_flights(),
        "flights, carrier": tasks.load_flights("carrier"),
        "hospital, owner FD": tasks.load_hospital(["ProviderNumber -> HospitalOwner"]),
        "hospital, provider FD": tasks.load_hospital(tasks.HOSPITAL_FDS[:1]),
        "hospital, five FDs": tasks.load_hospital(tasks.HOSPITAL_FDS),
        "penguins": tasks.load_penguins(),
    }
    for name, task in named_tasks.items():
        timing = measure_interleaved({name: task.run_certify}, round_count=2 if quick else 3, max_seconds=3)[
            name
        ]
        timing.result.check_witnesses()
        certain_text = f"{count_certain(timing.result)} of {len(task.queries)}"
        yield [
            name,
            len(task.train),
            certain_text,
            timing.result.method,
            format_duration(timing.seconds / len(task.queries)),
        ]


def count_certain(certificate: provenn.Certificate) -> int:
    return int((certificate.to_frame()["status"] == "certain").sum())


def measure_cleaning_order(quick: bool) -> TableRows:
    fractions = (0.05, 0.1, 0.25, 0.5)
    named_tasks = {
        "beers, brewery FD": tasks.load_beers(),
        "beers, missing ibu": tasks.load_beers(True),
        "flights": tasks.load_flights(),
    }
    for name, task in named_tasks.items():
        groups, rng = task.find_dirty_groups(), np.random.default_rng(0)
        dirty_rows = np.concatenate(groups)
        ranked_rows = pd.unique(np.concatenate([task.run_certify().cleaning_order().index, dirty_rows]))
        random_orders = [
            np.concatenate([groups[group_index] for group_index in rng.permutation(len(groups))])
            for _ in range(5 if quick else 20)
        ]
        cells = []
        for fraction in fractions:
            cleaned_count = round(fraction * len(dirty_rows))
            ranked_count, *random_counts = (
                count_certain(task.run_certify(task.clean_rows(order[:cleaned_count])))
                for order in [ranked_rows, *random_orders]
            )
            cells.append(f"{ranked_count} / {np.mean(random_counts):.1f}")
        yield [
            name,
            len(dirty_rows),
            count_certain(task.run_certify()),
            *cells,
            count_certain(task.run_certify(task.clean_rows(dirty_rows))),
        ]


def measure_commands(quick: bool) -> TableRows:
    for row_count in (1_000,) if quick else (1_000, 1_000_000):
        with tempfile.TemporaryDirectory() as directory:
            paths = [str(Path(directory, name)) for name in ("train.csv", "queries.csv", "out.csv")]
            for frame, path in zip(create_conflicting_table(row_count, 2), paths, strict=False):
                frame[:row_count].round(6).to_csv(path, index=False)
            common_arguments = [
                *paths[:2],
                "--label",
                "y",
                "-k",
                str(K),
                "--features",
                "x0,x1,x2,x3",
                "--out",
                paths[2],
            ]
            seconds = []
            for command in (["certify", "--fd", "id -> *", "--ties", "row"], ["knn"]):
                call = [sys.executable, "-m", "provenn_cli", *command, *common_arguments]
                seconds.append(
                    measure_call(lambda: subprocess.run(call, check=True, capture_output=True)).seconds
                )
                assert len(pd.read_csv(paths[2])) == min(row_count, 10_000)
            yield [f"{row_count:,}", f"{min(row_count, 10_000):,}", *map(format_duration, seconds)]


SECTIONS = {
    "or-sets": (
        measure_or_sets,
        ["Rows", "Certain", "provenn, per query", "NumPy scan, per query", "Speedup"],
    ),
    "dependencies": (
        measure_dependencies,
        ["Rows", "Labels", "FDs", "Certain", "certify", "fit + predict", "Ratio", "Peak memory"],
    ),
    "tables": (measure_public_tables, ["Task", "Rows", "Certain", "Method", "Per query"]),
    "cleaning": (measure_cleaning_order, ["Task", "Dirty rows", "0%", "5%", "10%", "25%", "50%", "100%"]),
    "command": (measure_commands, ["Rows", "Queries", "provenn certify", "provenn knn"]),
}


def main() -> None:
    options = create_parser(__doc__, SECTIONS).parse_args()
    print_machine("numpy", "pandas", "numba", "z3-solver")
    warnings.simplefilter("ignore", UserWarning)
    train, queries = create_conflicting_table(1000, 2)
    provenn.certify(train, queries[:10], "y", list(queries.columns[:4]), fds=["id -> *"])
    provenn.KNeighborsClassifier().fit(queries.to_numpy()[:, :4], queries["y"]).predict(
        queries.to_numpy()[:9, :4]
    )
    for name in options.sections:
        if name in ("tables", "cleaning") and not tasks.TABLE_DIRECTORY.is_dir():
            print(f"\nSkipping {name}: ../shared/data/tables does not exist.")
        else:
            print_table(name, SECTIONS[name][1], SECTIONS[name][0](options.quick))


if __name__ == "__main__":
    main()
