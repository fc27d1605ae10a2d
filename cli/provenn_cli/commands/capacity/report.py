"""The output of `provenn capacity`: text, JSON and files."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from pathlib import Path

from provenn._core.plotting import save_figure
from provenn.capacity import Certificate, CheckResult, GrowthRow, Minor, plot_growth
from provenn.capacity.sizes import format_count
from provenn_cli.terminal import print_json, print_result, print_table

_MAX_LISTED_NUMBERS = 64
_MAX_NUMBER_LENGTH = 64  # characters
_MAX_LIST_LENGTH = 128  # characters
_MAX_LISTED_BLOCKS = 4


def write_files(
    certificate: Certificate,
    table: list[GrowthRow],
    save_path: Path | None,
    plot_path: Path | None,
    table_path: Path | None,
) -> None:
    """Write `certificate` to `save_path`, and `table` to `plot_path` and `table_path`. Skip None paths."""
    if save_path is not None:
        certificate.save(save_path)
    if plot_path is not None:
        save_figure(plot_growth(table), plot_path)
    if table_path is not None:
        import pandas as pd

        from provenn_cli.tables import write_table

        widths = [_format_numbers(row.widths) for row in table]
        write_table(pd.DataFrame(table, dtype=object).assign(widths=widths), table_path)


def print_json_report(
    certificate: Certificate, table: list[GrowthRow], drawn_from: str, probability: Fraction
) -> None:
    """Print `certificate`, `table` and the failure `probability` for `drawn_from` as one JSON object."""
    architecture = certificate.architecture
    summary = {
        "bound_is_rank": certificate.is_rank,
        "generic_bound": architecture.bound,
        "r": architecture.r,
        "n_half": architecture.n_half,
        "schwartz_zippel": {"set": drawn_from, "degree": architecture.degree, "at_most": str(probability)},
        "by_depth": [row._asdict() for row in table],
    }
    print_json(certificate.to_dict() | summary)


def print_check_result(certificate: Certificate, result: CheckResult, as_json: bool) -> None:
    """Print the `result` of checking `certificate`."""
    if as_json:
        bound = certificate.bound if result else None
        print_json({"valid": bool(result), "fault": result.reason, "shallow_width_lower_bound": bound})
    elif result:
        print_result("The certificate is valid.", "green")
        print_certificate(certificate, is_witness=False)
    else:
        print_result(f"The certificate is not valid. {result.reason}", "red")


def print_certificate(certificate: Certificate, is_witness: bool) -> None:
    """Print the bound of `certificate` and its evidence. `is_witness` extends it to almost all weights."""
    architecture, bound = certificate.architecture, format_count(certificate.bound)
    sharing = "shared" if architecture.shared else "separate"
    print_result(
        f"Deep model {_format_numbers(architecture.widths)}: {architecture.input_count} inputs of length "
        f"{architecture.widths[-1]}, {architecture.weight_count:,} {sharing} weights, "
        f"output {certificate.output}."
    )
    scope = "almost all weights" if is_witness else "these weights"
    print_result(
        f"For {scope}, a shallow model that computes the same function has width at least {bound}.", "bold"
    )
    formula = f"r^N_half = {architecture.r}^{architecture.n_half}"
    if certificate.bound == architecture.bound:
        print_result(f"That is {formula}.")
    else:
        description = (
            "the rank of their matricization" if certificate.is_rank else "a lower bound on their rank"
        )
        generic_bound = format_count(architecture.bound)
        print_result(f"That is {description}. Almost all other weights reach {formula} = {generic_bound}.")
    if certificate.bound == 0:
        return
    print_result("\nCertificate", "bold")
    print_result(
        f"  {'witness weights' if is_witness else 'weights'}: {_format_numbers(certificate.weights)}"
    )
    is_printable = certificate.minor is not None and len(str(certificate.minor)) <= _MAX_NUMBER_LENGTH
    minor = certificate.minor if is_printable else "nonzero"
    print_result(f"  minor of size {bound}: {minor}, from {len(certificate.blocks)} Kronecker factor(s)")
    for block in certificate.blocks[:_MAX_LISTED_BLOCKS]:
        if isinstance(block, Minor):
            rows, columns = _format_numbers(block.rows), _format_numbers(block.columns)
            claim = f"rows {rows}, columns {columns}: {block.determinant}"
        else:
            claim = f"invertible leaves around a diagonal with {block.rank:,} nonzero entries"
        print_result(f"    {claim} (mod {block.modulus})")
    if len(certificate.blocks) > _MAX_LISTED_BLOCKS:
        print_result("    ... (--json prints all)")


def print_failure_probability(certificate: Certificate, drawn_from: str, probability: Fraction) -> None:
    """Print the Schwartz-Zippel bound `probability` for the set `drawn_from`, rounded up."""
    degree = format_count(certificate.architecture.degree)
    if probability < 1:
        upper_bound = Context(prec=3, rounding=ROUND_CEILING).divide(*probability.as_integer_ratio())
        print_result(
            f"\nWeights drawn uniformly from {drawn_from} have a rank below r^N_half "
            f"with probability at most {upper_bound:g}\n(Schwartz-Zippel, degree {degree}).\n"
        )
    else:
        print_result(
            f"\nSchwartz-Zippel gives no bound for {drawn_from}: it requires more than {degree} values.\n"
        )


def print_growth_table(table: list[GrowthRow]) -> None:
    print_table(
        ["depth", "widths", "inputs", "deep weights", "shallow width", "shallow weights"],
        [(row.depth, _format_numbers(row.widths), *map(format_count, row[2:])) for row in table],
    )


def _format_numbers(numbers: Sequence[int | Fraction]) -> str:
    """Join `numbers` with commas, truncated to one line."""
    text = ",".join(map(str, numbers[:_MAX_LISTED_NUMBERS]))
    if len(numbers) <= _MAX_LISTED_NUMBERS and len(text) <= _MAX_LIST_LENGTH:
        return text
    return f"{text[: _MAX_LIST_LENGTH // 2].rpartition(',')[0]},... ({len(numbers):,} in total)".lstrip(",")
