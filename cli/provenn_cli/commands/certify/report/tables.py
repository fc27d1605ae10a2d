"""The result tables and diagnostics of the command."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import pandas as pd

from provenn.dirty.certificate import Certificate
from provenn.dirty.deadline import GaveUp
from provenn.dirty.table.categories import format_value
from provenn.errors import InputError
from provenn_cli.terminal import print_diagnostic, show_progress

NO_WINNER = "no winner"


def format_scale(certificate: Certificate) -> str:
    return ", ".join(
        str(name) if divisor == 1 else f"{name} / {divisor!r}" for name, divisor in certificate.scale.items()
    )


def print_summary(certificate: Certificate) -> None:
    print_diagnostic(f"{certificate.summary()}.")
    print_diagnostic(f"Method: {certificate.method}. Features: {format_scale(certificate)}.")
    for warning in certificate.warnings:
        print_diagnostic(f"Warning: {warning}")


def build_answer_table(
    certificate: Certificate, budget_kind: Literal["removed", "flips"] | None = None
) -> pd.DataFrame:
    frame = certificate.to_frame().reset_index(names="query")
    frame["label"] = [None if label is None else format_value(label) for label in frame["label"]]
    frame["possible_labels"] = [" | ".join(map(format_value, labels)) for labels in frame["possible_labels"]]
    if budget_kind:
        budgets = certificate.max_budget(budget_kind)
        frame[budgets.name] = [None if pd.isna(budget) else format_value(budget) for budget in budgets]
    return frame


def add_count_columns(frame: pd.DataFrame, certificate: Certificate, timeout: float) -> bool:
    """Add the columns `counts` and `shares` to `frame`. Return False if counting exceeded a limit."""
    frame["counts"] = frame["shares"] = None
    complete_indices = [
        index for index, reason in enumerate(frame["reason"]) if not reason.startswith("the query has no")
    ]
    with show_progress(len(complete_indices), "Counting") as advance:
        for index in complete_indices:
            try:
                counts = certificate.counts(index, timeout)
            except GaveUp as error:
                print_diagnostic(f"No counts from query {index} on. {error}")
                return False
            names = [NO_WINNER if label is None else format_value(label) for label in counts]
            fractions = (f"{float(Fraction(count, sum(counts.values()))):.6g}" for count in counts.values())
            # Decimal formats integers of any length; str rejects very long ones.
            frame.loc[index, ["counts", "shares"]] = (
                _format_pairs(names, map(Decimal, counts.values())),
                _format_pairs(names, fractions),
            )
            advance()
    return True


def _format_pairs(names: Iterable[str], values: Iterable[object]) -> str:
    return " | ".join(f"{name}: {value}" for name, value in zip(names, values, strict=True))


def sample_world(certificate: Certificate, text: str, seed: int, timeout: float) -> pd.DataFrame:
    query, separator, name = (part.strip() for part in text.partition("="))
    if not query.isdecimal():
        raise InputError(f"--sample takes a query index and a label, such as 3=yes, not {text!r}.")
    label = next((label for label in certificate.labels if name in (format_value(label), str(label))), name)
    try:
        return certificate.sample(int(query), label if separator else None, seed, timeout)
    except GaveUp as error:
        raise InputError(str(error)) from error


def concatenate_worlds(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `frames`, with leading columns for the world number and the training row."""
    combined_frame = pd.concat(dict(enumerate(frames, 1)))
    names = ["world", "row"]
    while set(names) & set(combined_frame.columns):
        names = [f"_{name}" for name in names]
    return combined_frame.reset_index(names=names)
