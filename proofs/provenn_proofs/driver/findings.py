"""The result of a job as it is reported: with its location, and whether the user accepts its failure."""

import linecache
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from provenn.errors import InputError
from provenn_proofs.driver.baseline import Baseline, Entry
from provenn_proofs.driver.jobs import Job
from provenn_proofs.result import ErrorReport, Result, Verdict

_ACCEPTABLE_NAMES = [verdict.value for verdict in Verdict if verdict is not Verdict.REFUTED]
_MIN_PREFIX_LENGTH = 4
_SITE = re.compile(r"^(?:not for all sizes: )?(.+?):(\d+): (?:.*, in `([^`]+?)(?:\.\.\.)?`)?", re.MULTILINE)


class Waiver(StrEnum):
    """The reason that a failure does not affect the exit status."""

    ACCEPT = "accept"
    BASELINE = "baseline"


class Location(NamedTuple):
    path: str
    line: int
    column: int  # in code points, from 1
    text: str  # the source line, or an empty string if it cannot be read


def _create_location(path: str, line: int, expression: str = "") -> Location:
    linecache.checkcache(path)
    text = linecache.getline(path, line).rstrip()
    # The checker prints `expression` in a normal form, so only a prefix of it may occur in `text`.
    lengths = range(len(expression), min(len(expression), _MIN_PREFIX_LENGTH) - 1, -1) if expression else ()
    offsets = (text.find(expression[:length]) for length in lengths)
    offset = next((offset for offset in offsets if offset >= 0), len(text) - len(text.lstrip()))
    return Location(path, line, offset + 1, text)


@dataclass(frozen=True)
class Finding:
    job: Job
    result: Result | ErrorReport
    is_cached: bool = False
    is_contradicted: bool = False  # by cvc5
    waiver: Waiver | None = None

    @property
    def is_failure(self) -> bool:
        return not self.result and self.waiver is None

    def find_location(self) -> Location | None:
        """Return the first site in the reason of a failure, or else the definition. A theorem has none."""
        if isinstance(self.result, Result) and not self.result:
            # The first line of a refutation is the outcome of the call, which can contain the user's text.
            reason = (
                self.result.reason.partition("\n")[2] if self.result.counterexample else self.result.reason
            )
            for match in _SITE.finditer(reason):
                if (location := _create_location(match[1], int(match[2]), match[3] or "")).text:
                    return location
        return _create_location(self.job.path, self.job.line) if self.job.path else None


def parse_verdicts(names: Iterable[object], option: str) -> frozenset[Verdict]:
    """Parse the values `names` of `option`, which lists the verdicts to accept."""
    for name in (names := list(names)):
        if name not in _ACCEPTABLE_NAMES:
            hint = " Record known bugs in a baseline instead." * (name == Verdict.REFUTED)
            raise InputError(f"{option} must be one of {', '.join(_ACCEPTABLE_NAMES)}, not {name!r}.{hint}")
    return frozenset(Verdict(str(name)) for name in names)


def _get_failing_verdict(finding: Finding) -> Verdict | None:
    """Return the verdict of a failure that may be waived. An error of a file or a tool may not be."""
    if isinstance(finding.result, ErrorReport) or finding.is_contradicted or not finding.is_failure:
        return None
    return finding.result.verdict


def accept_verdicts(findings: Iterable[Finding], verdicts: Collection[Verdict]) -> list[Finding]:
    return [
        replace(finding, waiver=Waiver.ACCEPT) if _get_failing_verdict(finding) in verdicts else finding
        for finding in findings
    ]


def create_baseline_entries(findings: Sequence[Finding], baseline: Baseline) -> dict[int, Entry]:
    """Return an entry for each failure that has a verdict, by its index in `findings`."""
    return {
        index: Entry(*baseline.create_key(finding.job), verdict)
        for index, finding in enumerate(findings)
        if (verdict := _get_failing_verdict(finding)) is not None
    }


def apply_baseline(findings: Sequence[Finding], baseline: Baseline) -> list[Finding]:
    entries = create_baseline_entries(findings, baseline)
    is_known = dict(zip(entries, baseline.match_failures(list(entries.values())), strict=True))
    return [
        replace(finding, waiver=Waiver.BASELINE) if is_known.get(index) else finding
        for index, finding in enumerate(findings)
    ]
