"""Robustness of tree ensembles against Veritas, and of KNN. Run: python -m benchmarks.robustness"""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import veritas
from sklearn import neighbors
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import provenn
from benchmarks.harness import (
    create_parser,
    format_duration,
    measure_call,
    measure_interleaved,
    print_machine,
    print_table,
    summarize_ratios,
)

TASKS = {"cancer": (load_breast_cancer, (0.05, 0.1)), "digits": (load_digits, (0.07, 0.2))}
# (focal_eps, max_focal_size): Veritas's own robustness search, and its defaults.
VERITAS_SETTINGS = {"robustness": (0.2, 1000), "default": (0.8, 1000)}


def split_dataset(load_dataset: Any) -> list[Any]:
    X, y = load_dataset(return_X_y=True)
    return list(train_test_split(minmax_scale(X), y, random_state=0))


def fit_ensembles(X: Any, y: Any) -> dict[str, Any]:
    return {
        "XGBoost": XGBClassifier(n_estimators=100, n_jobs=1, random_state=0).fit(X, y),
        "forest": RandomForestClassifier(100, random_state=0).fit(X, y),
    }


def run_provenn(model: Any, X: Any, epsilon: float, timeout: float) -> list[str]:
    return list(provenn.robustness(model, X, epsilon, timeout=timeout, jobs=1).to_frame()["status"])


def build_margin_ensembles(model: Any) -> dict[int, dict[int, Any]]:
    """Return Veritas's ensemble for the margin of each target class over each predicted class."""
    trees, classes = veritas.get_addtree(model, silent=True), range(len(model.classes_))
    if trees.num_leaf_values() == 1:
        return {0: {1: trees}, 1: {0: trees.negate_leaf_values()}}
    return {
        predicted_class: {
            target_class: trees.contrast_classes(target_class, predicted_class)
            for target_class in classes
            if target_class != predicted_class
        }
        for predicted_class in classes
    }


def run_veritas(
    model: Any, margin_ensembles: Any, settings: Any, X: Any, epsilon: float, timeout: float
) -> list[Any]:
    """Return Veritas's (status, solution) for each row of `X`.

    Target classes are searched by descending probability, until the first solution.
    """
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
    config.focal_eps, config.max_focal_size = settings
    results = []
    for row, (predicted_class, *target_classes) in zip(
        X, np.argsort(-model.predict_proba(X), kind="stable"), strict=True
    ):
        box = [veritas.Interval(value - epsilon, value + epsilon) for value in row.tolist()]
        result, deadline = ("robust", None), time.perf_counter() + timeout
        for target_class in target_classes:
            search = config.get_search(margin_ensembles[predicted_class][target_class], box)
            stop_reason = search.step_for(max(deadline - time.perf_counter(), 1e-4), 10)
            if search.num_solutions() or stop_reason != veritas.StopReason.NO_MORE_OPEN:
                result = ("fragile", search.get_solution(0)) if search.num_solutions() else ("unknown", None)
                break
        results.append(result)
    return results


def count_disagreements(model: Any, X: Any, epsilon: float, statuses: list[str], results: list[Any]) -> int:
    """Count conflicting statuses, and replay Veritas's solutions. provenn has already replayed its own."""
    disagreement_count = 0
    for row, status, (veritas_status, solution) in zip(X, statuses, results, strict=True):
        disagreement_count += {status, veritas_status} == {"robust", "fragile"}
        if (status, veritas_status) == ("robust", "fragile"):
            lower, upper = row - epsilon, row + epsilon
            for feature, interval in solution.box().items():
                lower[feature], upper[feature] = (
                    max(lower[feature], interval.lo),
                    min(upper[feature], interval.hi),
                )
            if len(set(model.predict([row, np.clip((lower + upper) / 2, row - epsilon, row + epsilon)]))) > 1:
                sys.exit("Veritas found a valid counterexample for a row with status=robust.")
    return disagreement_count


def generate_tree_rows(quick: bool, ratios: list[float]) -> Iterator[list[object]]:
    timeout = 0.1 if quick else 1.0
    for task, (load_dataset, epsilons) in TASKS.items():
        train, test, labels, _ = split_dataset(load_dataset)
        for model_name, model in fit_ensembles(train, labels).items():
            X = test if model_name == "XGBoost" else test[: 20 if quick or task == "digits" else 100]
            run_provenn(model, X[:1], 0.0, timeout)
            margin_ensembles = measure_interleaved({"": partial(build_margin_ensembles, model)})[""]
            for epsilon in epsilons:
                calls = {
                    name: partial(run_veritas, model, margin_ensembles.result, settings)
                    for name, settings in VERITAS_SETTINGS.items()
                }
                calls["provenn"] = partial(run_provenn, model)
                runs = measure_interleaved(
                    {name: partial(call, X, epsilon, timeout) for name, call in calls.items()}
                )
                provenn_run, veritas_run = (
                    runs.pop("provenn"),
                    min(runs.values(), key=lambda run: run.seconds),
                )
                veritas_statuses = [status for status, _ in veritas_run.result]
                ratios.append((margin_ensembles.seconds + veritas_run.seconds) / provenn_run.seconds)
                yield [
                    *(f"{task} {model_name}", epsilon, len(X), provenn_run.result.count("robust")),
                    *(
                        format_duration(provenn_run.seconds),
                        format_duration(margin_ensembles.seconds),
                        format_duration(veritas_run.seconds),
                    ),
                    f"{ratios[-1]:.1f}x",
                    f"{provenn_run.result.count('unknown')} / {veritas_statuses.count('unknown')}",
                    count_disagreements(model, X, epsilon, provenn_run.result, veritas_run.result),
                ]


def benchmark_trees(quick: bool) -> None:
    ratios: list[float] = []
    header = [
        "Model",
        "Epsilon",
        "Rows",
        "Robust",
        "provenn",
        "Veritas conversion",
        "Veritas search",
        "Ratio",
    ]
    print_table(
        "Tree ensembles",
        [*header, "Timeouts, provenn / Veritas", "Disagreements"],
        generate_tree_rows(quick, ratios),
    )
    print(f"\n{summarize_ratios(ratios)}")


def create_clinical_table(row_count: int = 768) -> tuple[Any, Any]:
    """Return synthetic data like the Pima diabetes table: 8 skewed, rounded columns, some zero-inflated."""
    generator = np.random.default_rng(0)
    z = (generator.normal(size=(row_count, 8)) + 0.5 * generator.normal(size=(row_count, 1))).T
    columns = [
        np.clip(np.round(3.8 + 3.3 * z[0]), 0, 17),
        np.round(121 + 30 * z[1]),
        2 * np.round(35 + 6 * z[2]),
        np.round(29 + 10 * z[3]) * (generator.random(row_count) > 0.3),
        np.round(np.exp(4.8 + 0.7 * z[4])) * (generator.random(row_count) > 0.49),
        np.round(32 + 7 * z[5], 1),
        np.round(np.exp(0.6 * z[6] - 1), 3),
        np.round(21 + np.exp(2 + 0.8 * z[7])),
    ]
    risk = z[1] + 0.6 * z[5] + 0.3 * z[7] + 1.3 * generator.normal(size=row_count)
    return np.column_stack(columns), (risk > 0.8).astype(int)


def generate_knn_rows(quick: bool) -> Iterator[list[object]]:
    cases = [
        ("768 x 8", lambda **_: create_clinical_table(), 3, 0.01),
        ("cancer", load_breast_cancer, 5, 0.05),
    ]
    cases += [] if quick else [("100,000 x 8", lambda **_: create_clinical_table(100_000), 3, 0.01)]
    libraries = {"provenn": provenn.KNeighborsClassifier, "scikit-learn": neighbors.KNeighborsClassifier}
    for name, load_dataset, k, epsilon in cases:
        train, test, labels, _ = split_dataset(load_dataset)
        for metric in ("euclidean", "manhattan", "chebyshev"):
            for library, classifier in libraries.items():
                model, X = classifier(k, metric=metric).fit(train, labels), test[:192]
                run_provenn(model, X, epsilon, 0.01)
                run = measure_call(partial(run_provenn, model, X, epsilon, 0.25 if quick else 1.0))
                fractions = [run.result.count(status) / len(X) for status in ("robust", "unknown")]
                cells = (
                    f"{fractions[0]:.1%}",
                    f"{1 - fractions[1]:.1%}",
                    format_duration(run.seconds / len(X)),
                )
                yield [name, k, epsilon, metric, library, *cells]


def benchmark_knn(quick: bool) -> None:
    header = ["Table", "k", "Epsilon", "Metric", "Classifier", "Robust", "Decided", "Mean time per row"]
    print_table("KNN", header, generate_knn_rows(quick))


def generate_command_rows(quick: bool) -> Iterator[list[object]]:
    train, test, labels, _ = split_dataset(load_digits)
    model = XGBClassifier(n_estimators=100, n_jobs=1, random_state=0).fit(train, labels)
    run_provenn(model, test[:1], 0.0, 1.0)
    with TemporaryDirectory() as directory:
        model.save_model(model_path := Path(directory, "model.json"))
        for row_count in (10, 2_000 if quick else 100_000):
            np.save(data_path := Path(directory, "rows.npy"), np.resize(test, (row_count, test.shape[1])))
            arguments = [
                sys.executable,
                "-m",
                "provenn_cli",
                "robustness",
                model_path,
                data_path,
                "--epsilon",
                "0.07",
            ]
            run = measure_call(partial(subprocess.run, arguments, capture_output=True, text=True))
            statuses = [record.split(",")[2] for record in run.result.stdout.splitlines()[1:]]
            if len(statuses) != row_count or statuses[:10] != run_provenn(model, test[:10], 0.07, 10.0):
                sys.exit(f"The command disagrees with the library. {run.result.stderr}")
            yield [f"{row_count:,}", format_duration(run.seconds)]


def benchmark_command(quick: bool) -> None:
    print_table(
        "The command, on digits XGBoost at 0.07", ["Rows", "Time with start-up"], generate_command_rows(quick)
    )


def main() -> None:
    sections = {"trees": benchmark_trees, "knn": benchmark_knn, "command": benchmark_command}
    options = create_parser(__doc__, sections).parse_args()
    print_machine("dtai-veritas", "scikit-learn", "numba")
    with threadpool_limits(1):
        for name in options.sections:
            sections[name](options.quick)


if __name__ == "__main__":
    main()
