"""`provenn certify`: finds the nearest-neighbor predictions that are the same in every possible world."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from provenn_cli.options import (
    Decimals,
    Encodings,
    Features,
    Jobs,
    Out,
    Scheduler,
    build_sources,
    split_names,
    validate_distinct_paths,
    validate_table_path,
    validate_writable_path,
)


def _create_option(
    metavar: str | None,
    help_text: str,
    *names: str,
    min: int | None = None,
    callback: Callable[[Path | None], Path | None] | None = None,
) -> object:
    return typer.Option(
        *names, metavar=metavar, help=help_text, case_sensitive=False, min=min, callback=callback
    )


def run_command(
    train: Annotated[str, typer.Argument(metavar="TRAIN", help="The dirty table.")],
    queries: Annotated[str, typer.Argument(metavar="QUERIES", help="The rows to predict.")],
    label: Annotated[str, _create_option("COLUMN", "The column to predict.")],
    k: Annotated[int, _create_option("N", "The number of neighbors.", "-k", "--k", min=1)] = 5,
    features: Features = None,
    categories: Annotated[str | None, _create_option("A,B", "Features to read as categories.")] = None,
    scale: Annotated[
        str | None, _create_option("HOW", "standard, range, or divisors such as a=10,b=0.5.")
    ] = None,
    fd: Annotated[
        list[str] | None,
        _create_option("'A -> B, C'", "A functional dependency; 'id -> *' is a key. Repeatable."),
    ] = None,
    fd_nulls: Annotated[
        Literal["value", "ignore"], _create_option(None, "The meaning of a missing right-side cell.")
    ] = "value",
    choices: Annotated[
        list[str] | None,
        _create_option(
            "[ROW:]COLUMN=A,B", "The or-set of a column's missing cells, or of one cell. Repeatable."
        ),
    ] = None,
    choices_file: Annotated[
        str | None, _create_option("FILE", "Or-sets as a table of row, column and value.")
    ] = None,
    ranges: Annotated[
        list[str] | None, _create_option("[ROW:]COLUMN=LOW,HIGH", "As --choices, for an interval.", "--range")
    ] = None,
    removable: Annotated[str | None, _create_option("COLUMN", "Marks the rows that may be absent.")] = None,
    max_removed: Annotated[
        int | None, _create_option("N", "The maximum number of absent rows.", min=0)
    ] = None,
    flippable: Annotated[
        str | None, _create_option("COLUMN", "Marks the rows whose label may be wrong.")
    ] = None,
    max_flips: Annotated[
        int | None, _create_option("N", "The maximum number of wrong labels.", min=0)
    ] = None,
    ties: Annotated[
        Literal["row", "any"], _create_option(None, "The order of equal distances: any, or by row.")
    ] = "any",
    p: Annotated[float, _create_option("P", "The Minkowski distance: 1, 2 or inf.", "-p", "--p")] = 2,
    na: Annotated[
        list[str] | None, _create_option("TEXT", "A further missing-value marker. Repeatable.")
    ] = None,
    unparsable: Annotated[
        Literal["error", "missing", "drop"],
        _create_option(None, "The treatment of text in a numeric column."),
    ] = "error",
    timeout: Annotated[
        float, _create_option("S", "The timeout in seconds for each query's search or count.", min=0)
    ] = 10,
    counts: Annotated[
        bool, _create_option(None, "Add the number of worlds that each label wins.", "--counts")
    ] = False,
    max_budget: Annotated[
        Literal["removed", "flips"] | None,
        _create_option(None, "Add the largest budget under which each query is certain."),
    ] = None,
    cleaning_order: Annotated[
        Path | None,
        _create_option("FILE", "Write the rows to clean, most useful first.", callback=validate_table_path),
    ] = None,
    witness: Annotated[
        int | None, _create_option("QUERY", "Output this query's witness instead.", min=0)
    ] = None,
    sample: Annotated[
        str | None,
        _create_option(
            "QUERY[=LABEL]", "Output a random world that LABEL wins, or one without a winner, instead."
        ),
    ] = None,
    seed: Annotated[int, _create_option("N", "The seed of --sample and the cleaning order.", min=0)] = 0,
    worlds: Annotated[
        int, _create_option("N", "The number of sampled worlds for the cleaning order.", min=1)
    ] = 16,
    report: Annotated[
        Path | None,
        _create_option("FILE", "Write a self-contained HTML page.", callback=validate_writable_path),
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    encoding: Encodings = None,
    decimal: Decimals = None,
) -> None:
    """Find the k-nearest-neighbor predictions that are the same for every cleaning of TRAIN.

    Rows and queries are numbered from 0, not counting the header. The exit status is 1 if a query is unknown;
    uncertain is a valid answer.
    """
    import warnings

    import provenn
    from provenn.dirty.table.features import DirtyDataWarning
    from provenn_cli.commands.certify import inputs
    from provenn_cli.commands.certify.report import tables
    from provenn_cli.tables import emit_table, read_tables, write_table

    validate_distinct_paths([train, queries, choices_file], [out, report, cleaning_order])
    if witness is not None and sample is not None:
        raise typer.BadParameter("--witness and --sample are mutually exclusive.")
    sources = build_sources([train, queries, choices_file], encoding, decimal)
    feature_names, category_names = split_names(features), split_names(categories)
    code_columns = [label, *(category_names or ()), *inputs.parse_key_columns(fd)]
    # The tie tolerance and the values of --na depend on the stored float type.
    train_frame, query_frame = read_tables(sources[:2], feature_names, code_columns, keep_float_dtypes=True)
    parser = inputs.OptionParser(train_frame, sources[0], code_columns)
    file_choices = {} if choices_file is None else parser.read_choices(sources[2])
    with warnings.catch_warnings(action="ignore", category=DirtyDataWarning):  # they are printed below
        certificate = provenn.certify(
            train_frame,
            query_frame,
            label,
            feature_names,
            k,
            fd,
            parser.parse_scale(scale),
            categories=category_names,
            choices=parser.parse_domains(choices, "--choices") | file_choices,
            ranges=parser.parse_domains(ranges, "--range"),
            removable=removable,
            max_removed=max_removed,
            flippable=flippable,
            max_flips=max_flips,
            ties=ties,
            p=p,
            fd_nulls=fd_nulls,
            na=parser.parse_na_values(na),
            unparsable=unparsable,
            timeout=timeout,
            jobs=jobs,
            scheduler=scheduler,
        )
    answers = tables.build_answer_table(certificate, max_budget)
    is_decided = not (answers["status"] == "unknown").any()
    if witness is not None:
        answers = tables.concatenate_worlds(certificate.witness(witness))
    elif sample is not None:
        answers = tables.concatenate_worlds([tables.sample_world(certificate, sample, seed, timeout)])
    elif counts:
        is_decided &= tables.add_count_columns(answers, certificate, timeout)
    # Files are written first: printing ends the command if the pipe is closed, as by `head`.
    if out is not None:
        write_table(answers, out)
    if cleaning_order or report:
        ranking = certificate.cleaning_order(worlds, seed)
        if cleaning_order:
            write_table(ranking.reset_index(names="row"), cleaning_order)
        if report:
            from provenn_cli.commands.certify.report.page import write_report

            write_report(report, certificate, train_frame, query_frame, ranking, Path(train).name)
    tables.print_summary(certificate)
    if out is None:
        emit_table(answers, None)
    if not is_decided:
        raise typer.Exit(1)
