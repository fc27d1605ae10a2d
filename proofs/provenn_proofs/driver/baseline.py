"""A baseline: the known failures of a project, in a JSON file without line numbers."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from provenn import limits
from provenn._core.files import read_text, write_text
from provenn.errors import InputError
from provenn_proofs.driver.jobs import Job
from provenn_proofs.result import Verdict

FORMAT_VERSION = 1
# From worst to best. A known failure may move to the right without being a regression.
FAILING_VERDICTS = (Verdict.REFUTED, Verdict.VACUOUS, Verdict.UNSUPPORTED, Verdict.UNKNOWN, Verdict.BOUNDED)


class Entry(NamedTuple):
    file: str  # relative to the directory of the baseline, with forward slashes
    function: str
    verdict: Verdict

    @property
    def key(self) -> tuple[str, str]:
        return self.file, self.function


def _parse_entry(record: object, path: Path) -> Entry:
    match record:
        case {"file": str(file), "function": str(function), "verdict": verdict} if (
            verdict in FAILING_VERDICTS
        ):
            return Entry(file, function, Verdict(verdict))
    raise InputError(
        f"{path}: each failure needs `file`, `function` and a `verdict` among {', '.join(FAILING_VERDICTS)}, "
        f"but one is {json.dumps(record)}."
    )


@dataclass(frozen=True)
class Baseline:
    path: Path
    entries: Sequence[Entry] = ()

    @staticmethod
    def read(path: Path) -> Baseline:
        if not path.exists():
            raise InputError(f"The baseline {path} does not exist. Create it with --write-baseline.")
        text = read_text(path, limits.MAX_SOURCE_BYTES * 10)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The baseline {path} is not valid JSON: {error}") from None
        match document:
            case {"provenn_baseline": version} if version != FORMAT_VERSION:
                raise InputError(
                    f"The baseline {path} has format version {version!r}; only {FORMAT_VERSION} is supported."
                )
            case {"provenn_baseline": _, "failures": list(records)}:
                return Baseline(path, [_parse_entry(record, path) for record in records])
        raise InputError(f"{path} is not a baseline: it needs the keys `provenn_baseline` and `failures`.")

    def write(self) -> None:
        """Write one sorted line for each entry, so that a diff is short."""
        lines = ",".join(f"\n    {json.dumps(entry._asdict())}" for entry in sorted(self.entries))
        write_text(
            self.path, f'{{\n  "provenn_baseline": {FORMAT_VERSION},\n  "failures": [{lines}\n  ]\n}}\n'
        )

    def create_key(self, job: Job) -> tuple[str, str]:
        file = Path(os.path.relpath(os.path.realpath(job.path), self.path.parent.resolve()))
        return file.as_posix(), job.local_name

    def match_failures(self, failures: Sequence[Entry]) -> list[bool]:
        """Return, for each of `failures`, whether an entry has its verdict or a worse one.

        Two results can have the same name, and an entry matches only one of them.
        """
        known_ranks = dict[tuple[str, str], list[int]]()
        for entry in self.entries:
            known_ranks.setdefault(entry.key, []).append(FAILING_VERDICTS.index(entry.verdict))
        ranks = [FAILING_VERDICTS.index(failure.verdict) for failure in failures]
        matches = [False] * len(failures)
        for index in sorted(range(len(failures)), key=ranks.__getitem__):
            candidates = known_ranks.get(failures[index].key, [])
            if candidates and min(candidates) <= ranks[index]:
                candidates.remove(min(candidates))
                matches[index] = True
        return matches

    def list_unchecked_entries(self, targets: Iterable[str], failed_jobs: Iterable[Job]) -> list[Entry]:
        """Return the entries outside `targets`, and those of `failed_jobs`, which obtained no verdict."""

        def parse_scope(path: str, function: str) -> tuple[Path, str]:
            return Path(os.path.realpath(path)), function

        def is_inside(entry: Entry, scopes: Iterable[tuple[Path, str]]) -> bool:
            file = (self.path.parent / entry.file).resolve()
            return any(file.is_relative_to(path) and name in ("", entry.function) for path, name in scopes)

        target_scopes = [parse_scope(*target.partition("::")[::2]) for target in targets]
        failed_scopes = [parse_scope(job.path, job.local_name) for job in failed_jobs]
        return [
            entry
            for entry in self.entries
            if not is_inside(entry, target_scopes) or is_inside(entry, failed_scopes)
        ]
