"""The output of `provenn verify`: text, tables, JSON and VNN-COMP result files."""

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from provenn._core.files import write_text
from provenn.errors import InputError
from provenn_cli.commands.verify.inputs import VerifyOptions
from provenn_cli.terminal import print_diagnostic, print_json, print_result

if TYPE_CHECKING:
    from provenn.networks.bounds import Bounds
    from provenn.networks.instances import InstanceResult
    from provenn.networks.verification import Verification

type Record = dict[str, str | float | list[float] | None]

JSON_VERSION = 1
_MAX_PRINTED_VALUES = 20
_TABLE_COLUMNS = ["onnx", "vnnlib", "verdict", "arithmetic", "seconds", "reason"]


def write_result_file(path: Path, verification: Verification | None) -> None:
    """Write the VNN-COMP result file to `path`. A `verification` of None means that the instance failed."""
    write_text(path, "error\n" if verification is None else verification.format_result_file())


def report_verification(model: Path, prop: Path, verification: Verification, options: VerifyOptions) -> None:
    """Print `verification` as text or JSON, and write the table if `options` request it."""
    record = _build_record(str(model), str(prop), verification)
    if options.table_path:
        _emit_rows([record], _TABLE_COLUMNS, options.table_path)
    if options.as_json:
        print_json(record)
        return
    print_result(verification.verdict, style="bold")
    if verification.counterexample is not None and verification.outputs is not None:
        for prefix, values in (("X", verification.counterexample), ("Y", verification.outputs)):
            for i, value in enumerate(values[:_MAX_PRINTED_VALUES].tolist()):
                print_result(f"{prefix}_{i} = {value!r}")
            if (omitted_count := len(values) - _MAX_PRINTED_VALUES) > 0:
                print_result(f"... and {omitted_count:,} more; --result FILE writes them all.")
    print_diagnostic(f"{_describe_verdict(verification)} ({verification.seconds:.2f} s).")


def report_instances(results: list[InstanceResult], options: VerifyOptions) -> None:
    """Print or write `results` and a summary. Then raise InputError if an instance could not run."""
    records = [
        _build_record(result.instance.model, result.instance.prop, result.verification, result.error)
        for result in results
    ]
    if options.as_json:
        print_json(records)
    if options.table_path or not options.as_json:
        _emit_rows(records, _TABLE_COLUMNS, options.table_path)
    status_counts = Counter(result.status for result in results)
    summary = ", ".join(f"{count} {status}" for status, count in status_counts.most_common())
    print_diagnostic(f"{len(results)} instances: {summary}.")
    if failures := [result for result in results if result.error]:
        raise InputError(
            f"{len(failures)} of {len(results)} instances could not run."
            f" Line {failures[0].instance.line}: {failures[0].error}"
        )


def report_bounds(bounds: Bounds, options: VerifyOptions) -> None:
    """Print or write the output `bounds`. In JSON, an infinite bound is null."""
    columns = {"lower": bounds.lower.tolist(), "upper": bounds.upper.tolist()}
    if options.as_json:
        json_columns = {
            name: [value if math.isfinite(value) else None for value in values]
            for name, values in columns.items()
        }
        print_json({"version": JSON_VERSION, "arithmetic": options.arithmetic} | json_columns)
    if options.table_path or not options.as_json:
        records: list[Record] = [
            {"output": f"Y_{j}", "lower": lower, "upper": upper}
            for j, (lower, upper) in enumerate(zip(*columns.values(), strict=True))
        ]
        _emit_rows(records, ["output", *columns], options.table_path)


def _describe_verdict(verification: Verification) -> str:
    is_real = verification.arithmetic.value == "real"
    if verification.reason:
        return f"{'The property holds' if verification else 'Undecided'}: {verification.reason}"
    if verification:
        scope = "; float32 was not checked" if is_real else " and in float32"
        return f"The property holds over the reals{scope}"
    return "This input violates the property " + ("over the reals" if is_real else "in onnxruntime")


def _build_record(model: str, prop: str, verification: Verification | None, error: str = "") -> Record:
    """Return the JSON record of `verification`, or of `error` if `verification` is None."""
    record: Record = {"version": JSON_VERSION, "onnx": model, "vnnlib": prop}
    if verification is None:
        return record | {"verdict": "error", "reason": error}
    record |= {"verdict": verification.verdict.value, "arithmetic": verification.arithmetic.value}
    record |= {"seconds": round(verification.seconds, 4), "reason": verification.reason.value}
    for name, values in (("counterexample", verification.counterexample), ("outputs", verification.outputs)):
        record[name] = None if values is None else values.tolist()
    return record


def _emit_rows(records: list[Record], columns: list[str], path: Path | None) -> None:
    import pandas as pd

    from provenn_cli.tables import emit_table

    emit_table(pd.DataFrame(records, columns=columns), path)
