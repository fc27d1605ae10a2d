"""Renders a certificate as one self-contained HTML page, from autoescaping Jinja2 templates."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from provenn._core.columns import select_columns
from provenn._core.files import write_text
from provenn.dirty.certificate import Certificate
from provenn.dirty.table.categories import format_value
from provenn_cli.commands.certify.report import charts
from provenn_cli.commands.certify.report.tables import build_answer_table, format_scale

MAX_LISTED_QUERIES = 200
MAX_LISTED_STEPS = 20
MAX_LISTED_ROWS = 12


class CleaningStep(NamedTuple):
    number: int
    rows: list[object]  # the first MAX_LISTED_ROWS
    row_count: int
    settles: float
    affects: int
    fault: str  # of the first row


class QueryDetail(NamedTuple):
    """The template data for one query whose status is uncertain or unknown."""

    position: int
    status: str
    possible_labels: str
    reason: str
    features: dict[object, object]
    cause_rows: list[list[object]]  # the first MAX_LISTED_ROWS: index label, features, label and fault
    cause_count: int


def write_report(
    path: Path,
    certificate: Certificate,
    train: pd.DataFrame,
    queries: pd.DataFrame,
    cleaning_order: pd.DataFrame,
    train_name: str,
) -> None:
    answers = build_answer_table(certificate)
    status_counts = {status: int((answers["status"] == status).sum()) for status in charts.STATUS_COLORS}
    certain_count = status_counts["certain"]
    steps = cleaning_order.reset_index(names="row").groupby("step")
    uncertain_answers = answers[answers["status"] != "certain"]
    points = select_columns(queries, certificate.features)
    template = _create_environment().get_template("page.html.jinja")
    page = template.render(
        certificate=certificate,
        train_name=train_name,
        train_row_count=len(train),
        scale_text=format_scale(certificate),
        status_counts=status_counts,
        certain_percentage=1000 * certain_count // max(len(answers), 1) / 10,  # floored, so 100 means all
        query_chart=charts.build_query_chart(certificate.points(), answers["status"]),
        progress_chart=charts.build_progress_chart(
            steps.size().to_numpy(), steps["settles"].first().to_numpy(), certain_count, len(answers)
        ),
        steps=[_build_step(number, rows) for number, rows in islice(steps, MAX_LISTED_STEPS)],
        step_count=len(steps),
        query_details=[
            _build_query_detail(certificate, answer, points)
            for _, answer in uncertain_answers[:MAX_LISTED_QUERIES].iterrows()
        ],
        uncertain_count=len(uncertain_answers),
    )
    write_text(path, page)


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"format_cell": _format_cell, "format_count": "{:,}".format}
    environment.globals.update(colors=charts.STATUS_COLORS, layout=charts.LAYOUT)
    return environment


def _build_step(number: int, rows: pd.DataFrame) -> CleaningStep:
    settles, affects, fault = rows.iloc[0][["settles", "affects", "fault"]]
    return CleaningStep(number, rows["row"].tolist()[:MAX_LISTED_ROWS], len(rows), settles, affects, fault)


def _build_query_detail(certificate: Certificate, answer: pd.Series, points: pd.DataFrame) -> QueryDetail:
    position = answer["query"]
    causes = certificate.causes(position)
    # The last column is selected by position, since the table may have its own column "fault".
    cells = causes.iloc[:MAX_LISTED_ROWS, :-1][[*certificate.features, certificate.label]]
    cause_rows = [[*row, fault] for row, fault in zip(cells.itertuples(), causes.iloc[:, -1], strict=False)]
    return QueryDetail(
        position,
        answer["status"],
        answer["possible_labels"],
        answer["reason"],
        points.iloc[position].to_dict(),
        cause_rows,
        len(causes),
    )


def _format_cell(value: object) -> str:
    if pd.isna(value):
        return "missing"
    return f"{value:.10g}" if isinstance(value, float) else format_value(value)
