"""The on-disk cache of results for users' functions: one file for each function and set of options.

A file holds a checksum and a JSON record. The record applies only if its key, which covers the function's
fingerprint and the tools, is the current one. A file that cannot be read or written is skipped.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

from provenn._core.cache_directory import get_cache_directory
from provenn_proofs.checker.source import format_site
from provenn_proofs.driver.fingerprint import Fingerprint, Span
from provenn_proofs.driver.installation import compute_tool_digest
from provenn_proofs.driver.targets import MODULE_NAME_SUFFIX
from provenn_proofs.result import Result, Verdict

FORMAT_VERSION = 1
_SITE_PREFIX = r"(?m)(?:^|(?<=for all sizes: ))"
_PLACEHOLDER = re.compile(r"\0(\d+)\+(\d+)\0")  # the index of a span, and a line offset in it
_LOCATION = re.compile(rf"\.py\b|\bline \d|\S:\d+: |{MODULE_NAME_SUFFIX.pattern}")


def get_results_directory() -> Path:
    return get_cache_directory() / "results"


def _replace_sites(text: str, spans: Sequence[Span]) -> str:
    """Replace each `file:line` in `text` by a placeholder. Raise ValueError if another location remains."""
    if "\0" in text:
        raise ValueError("the text contains the delimiter of a placeholder")
    for file in dict.fromkeys(span.file for span in spans):

        def create_placeholder(match: re.Match[str]) -> str:
            for index, span in enumerate(spans):
                if span.file == file and span.first_line <= int(match[1]) <= span.last_line:
                    return f"\0{index}+{int(match[1]) - span.first_line}\0"
            raise ValueError(f"{match[0]} is outside the definitions that the function reaches")

        path = format_site(file, 0).removesuffix(":0")
        text = re.sub(rf"{_SITE_PREFIX}{re.escape(path)}:(\d+)(?=: )", create_placeholder, text)
    if _LOCATION.search(text):
        raise ValueError("the text has a location that cannot be updated")
    return text


def _restore_sites(text: str, spans: Sequence[Span]) -> str:
    def format_placeholder(match: re.Match[str]) -> str:
        span = spans[int(match[1])]
        return format_site(span.file, span.first_line + int(match[2]))

    return _PLACEHOLDER.sub(format_placeholder, text)


def _convert_strings(value: object, convert: Callable[[str], str]) -> object:
    if isinstance(value, list | tuple):
        return tuple(_convert_strings(item, convert) for item in value)
    return convert(value) if isinstance(value, str) else value


def _decode_result(fields: dict[str, object], spans: Sequence[Span], name: str) -> Result:
    values = {
        key: _convert_strings(value, lambda text: _restore_sites(text, spans))
        for key, value in fields.items()
    }
    return Result(**values | {"name": name, "verdict": Verdict(str(fields["verdict"]))})  # type: ignore[arg-type]


def _compute_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


class ResultCache:
    """The results for one set of `options`, whose `repr` must identify them."""

    def __init__(self, options: object) -> None:
        self._options = options
        self._directory, self.tool_digest = get_results_directory(), compute_tool_digest()

    def _get_path(self, file: Path, name: str) -> Path:
        identity = ascii((str(file), name.rpartition("::")[2], self._options))
        return self._directory / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.txt"

    def _build_key(self, fingerprint: Fingerprint, counterexample: str | None) -> list[object]:
        """The key covers the globals in `counterexample`, which the function itself need not mention."""
        names = re.findall(r"[^\W\d]\w*", counterexample or "")
        identities = {name: fingerprint.global_identities.get(name) for name in names}
        return [FORMAT_VERSION, self.tool_digest, ascii(self._options), fingerprint.digest, identities]

    def load(self, file: Path, name: str, fingerprint: Fingerprint) -> Result | None:
        """Return the result of the job `name` in `file`, with current line numbers, or None."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            checksum, _, content = self._get_path(file, name).read_bytes().partition(b"\n")
            if checksum == _compute_checksum(content):
                record = json.loads(content)
                if record["key"] == self._build_key(fingerprint, record["result"]["counterexample"]):
                    return _decode_result(record["result"], fingerprint.spans, name)
        return None

    def store(self, file: Path, result: Result, fingerprint: Fingerprint) -> None:
        """Store `result`, unless `load` would not return an equal one."""
        path = self._get_path(file, result.name)
        temporary_path = path.with_suffix(f".{uuid4().hex}.tmp")
        with suppress(OSError, ValueError, TypeError):
            fields = {
                key: _convert_strings(value, lambda text: _replace_sites(text, fingerprint.spans))
                for key, value in asdict(result).items()
                if key != "name"
            }
            record = {"key": self._build_key(fingerprint, result.counterexample), "result": fields}
            content = json.dumps(record).encode()
            if _decode_result(json.loads(content)["result"], fingerprint.spans, result.name) != result:
                return
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                temporary_path.write_bytes(_compute_checksum(content) + b"\n" + content)
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)
