"""The default report of `provenn prove`: verdicts by file or area, then the details, with failures last."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent

from provenn_cli.commands.prove import report
from provenn_cli.terminal import escape_controls, print_result
from provenn_proofs.driver.findings import Finding, Location
from provenn_proofs.result import Result, Verdict

WIDTH = 80
_MAX_NAME_WIDTH = 32
_STYLES = {
    Verdict.PROVED: "green",
    Verdict.BOUNDED: "cyan",
    Verdict.REFUTED: "bold red",
    report.IMPORT_ERROR: "bold red",
    report.INTERNAL_ERROR: "bold red",
}


def _split_line(text: str, width: int) -> list[str]:
    """Break `text` at spaces into lines of at most `width` terminal cells."""
    if text.isascii() and len(text) <= width:
        return [text]
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(Console(), width, overflow="fold")]


def _wrap_text(text: str, first_prefix: str = "", next_prefix: str = "  ") -> str:
    """Wrap each line of `text`. A continuation line starts with `next_prefix`."""
    lines = list[str]()
    for line in escape_controls(text).expandtabs(4).split("\n"):
        first_line = _split_line(line, WIDTH - len(first_prefix))[0]
        lines.append(first_prefix + first_line)
        if remainder := line.removeprefix(first_line).lstrip():
            lines += [next_prefix + part for part in _split_line(remainder, WIDTH - len(next_prefix))]
    return "\n".join(lines)


def print_wrapped(text: str, style: str = "") -> None:
    print_result(_wrap_text(text), style)


def _get_assumptions(finding: Finding) -> tuple[str, ...]:
    return finding.result.assumptions if isinstance(finding.result, Result) else ()


def _format_notes(finding: Finding, footnotes: Mapping[str, int]) -> str:
    result, scope = finding.result, ""
    if isinstance(result, Result):
        bound = "" if result.bound is None else f"sizes up to {result.bound}"
        scope = result.scope or ("all sizes" if result.verdict is Verdict.PROVED else bound)
    markers = " ".join(
        f"[{number}]" for number in sorted(map(footnotes.__getitem__, _get_assumptions(finding)))
    )
    return " ".join(
        filter(None, [scope, markers, finding.job.counterpart and f"({finding.job.counterpart})"])
    )


def _print_rows(findings: Sequence[Finding], footnotes: Mapping[str, int]) -> None:
    groups = dict[str, list[Finding]]()
    for finding in findings:
        groups.setdefault(finding.job.area or finding.job.path, []).append(finding)
    name_lengths = (len(finding.job.local_name) for finding in findings)
    name_width = max((length for length in name_lengths if length <= _MAX_NAME_WIDTH), default=0)
    status_width = max(map(len, map(report.format_status, findings)), default=0)
    for title, group in groups.items():
        print_wrapped(title, "bold")
        for finding in group:
            name, status = finding.job.local_name, report.format_status(finding)
            style = _STYLES.get(status, "yellow")
            if len(name) > name_width or not (name.isascii() and name.isprintable()):
                print_result(_wrap_text(name, "  ", "    "), style)
                name = ""
            duration = "cached" if finding.is_cached else f"{finding.result.seconds:.2f} s"
            row = f"  {name:{name_width}}  {status:{status_width}}  {duration:>8}  "
            notes = _format_notes(finding, footnotes)
            if len(row + notes) > WIDTH:
                print_result(f"{row.rstrip()}\n{_wrap_text(notes, '      ', '      ')}", style)
            else:
                print_result(escape_controls(row + notes).rstrip(), style)


def _iter_source_lines(location: Location) -> Iterator[str]:
    """Yield the source line of `location`, shortened to one line, and a marker under its column."""
    gutter = f"  {location.line} | "
    text = location.text.lstrip()
    offset = location.column - 1 - (len(location.text) - len(text))
    before, after = (escape_controls(part).replace("\t", " ") for part in (text[:offset], text[offset:]))
    width = WIDTH - len(gutter)
    if len(before) > width // 2 and len(before + after) > width:
        before = "..." + before[-(width // 4) :]
    line = before + after
    if not line.isascii() or len(line) > width:
        from rich.cells import cell_len, set_cell_size

        line = line if cell_len(line) <= width else set_cell_size(line, width - 3) + "..."
        before = " " * min(cell_len(before), width - 1)
    yield gutter + line
    yield f"{'| ':>{len(gutter)}}{' ' * len(before)}^"


def format_explanation(finding: Finding) -> str:
    """Return the details of `finding`, followed by the source line of a failure."""
    details = report.format_details(finding)
    if report.get_category(finding.result) == report.INTERNAL_ERROR:
        return indent(details, "  ")  # a traceback is for a bug report, so it keeps its lines
    lines = [_wrap_text(details, "  ", "    ")]
    if not finding.result and (location := finding.find_location()) and location.text:
        if f"{location.path}:{location.line}:" not in details:
            lines.append(_wrap_text(f"{location.path}:{location.line}:", "  ", "    "))
        lines += _iter_source_lines(location)
    return "\n".join(lines)


def print_report(findings: Sequence[Finding]) -> None:
    assumptions = dict.fromkeys(text for finding in findings for text in _get_assumptions(finding))
    footnotes = {text: footnote for footnote, text in enumerate(assumptions, 1)}
    _print_rows(findings, footnotes)
    if footnotes:
        print_result("\nAssumptions", "bold")
    for text, footnote in footnotes.items():
        print_result(_wrap_text(f"[{footnote}] {text}", "  ", "      "))
    for finding in sorted(findings, key=lambda finding: (not finding.result, finding.is_failure)):
        if report.format_details(finding):
            title = f"{finding.job.name}: {report.format_status(finding)}"
            print_wrapped("\n" + (title if len(title) <= WIDTH else title.replace("::", "::\n", 1)), "bold")
            print_result(format_explanation(finding))
    print_wrapped("\n" * bool(findings) + report.format_summary(findings))
