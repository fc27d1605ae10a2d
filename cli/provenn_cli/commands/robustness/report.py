"""The output of `provenn robustness`: tables, JSON and the summary."""

import math
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from provenn_cli.terminal import print_diagnostic, print_json

if TYPE_CHECKING:
    import pandas as pd


def write_tables(
    results: pd.DataFrame,
    counterexamples: pd.DataFrame,
    results_path: Path | None,
    counterexamples_path: Path | None,
) -> None:
    from provenn_cli.tables import write_table

    if counterexamples_path is not None:
        index_name = "row_" if "row" in counterexamples else "row"
        write_table(counterexamples.rename_axis(index_name).reset_index(), counterexamples_path)
    if results_path is not None:
        write_table(results, results_path)


def print_records(results: pd.DataFrame, counterexamples: pd.DataFrame) -> None:
    """Print one JSON object per row of `results`, with its counterexample or null."""
    inputs = _replace_nonfinite(counterexamples).to_numpy().tolist()
    inputs_by_row = dict(zip(counterexamples.index, inputs, strict=True))
    records = _replace_nonfinite(results).to_dict("records")
    print_json([record | {"counterexample": inputs_by_row.get(record["row"])} for record in records])


def _replace_nonfinite(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace NaN and infinity in `frame`, which JSON cannot represent, with None."""
    return frame.astype(object).where(frame.notna() & ~frame.isin([math.inf, -math.inf]), None)


def print_epsilons(feature_names: Iterable[Hashable], epsilons: list[float]) -> None:
    assignments = (f"{name}={epsilon:g}" for name, epsilon in zip(feature_names, epsilons, strict=True))
    print_diagnostic(f"Epsilon, in the model's order: {', '.join(assignments)}")


def print_summary(results: pd.DataFrame) -> None:
    statuses = results["status"]
    counts = (f"{(statuses == status).sum():,} {status}" for status in ("robust", "fragile", "unknown"))
    print_diagnostic(f"{len(results):,} rows: {', '.join(counts)}.")
    if "correct" in results:
        is_certified = results["correct"] & (statuses == "robust")
        print_diagnostic(
            f"Accuracy {results['correct'].mean():.1%}, certified accuracy {is_certified.mean():.1%}."
        )
