"""The report in SARIF 2.1.0, the format that code-scanning services and editors read."""

import hashlib
import os
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from provenn_cli.commands.prove import report
from provenn_proofs.driver.findings import Finding, Location, Waiver
from provenn_proofs.result import ErrorReport, Verdict

_SCHEMA_URI = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_BASE_ID = "%SRCROOT%"
_RULE_DESCRIPTIONS = {
    Verdict.REFUTED.value: "A call satisfies the precondition and fails.",
    Verdict.BOUNDED.value: "The contract was checked only up to a bound.",
    Verdict.UNKNOWN.value: "The checker found neither a proof nor a counterexample.",
    Verdict.UNSUPPORTED.value: "A construct is outside the provable subset.",
    Verdict.VACUOUS.value: "No input satisfies the precondition, or there is no contract.",
    report.IMPORT_ERROR: "The file cannot be imported, so its contracts were not checked.",
    report.INTERNAL_ERROR: "The checker crashed.",
}
_JUSTIFICATIONS = {
    Waiver.ACCEPT: "The verdict is accepted.",
    Waiver.BASELINE: "The baseline lists this failure.",
}


def _format_rule_id(category: str) -> str:
    return category.replace(" ", "-")


def _build_artifact_location(path: str) -> dict[str, str]:
    absolute_path = Path(os.path.abspath(path))
    if not absolute_path.is_relative_to(Path.cwd()):
        return {"uri": absolute_path.as_uri()}
    return {
        "uri": quote(os.fsencode(absolute_path.relative_to(Path.cwd()).as_posix())),
        "uriBaseId": _BASE_ID,
    }


def _build_location(finding: Finding, location: Location | None) -> dict[str, object]:
    entry = dict[str, object]()
    if location is not None:
        region = {"startLine": location.line, "startColumn": location.column}
        entry["physicalLocation"] = {
            "artifactLocation": _build_artifact_location(location.path),
            "region": region,
        }
    if finding.job.local_name:
        entry["logicalLocations"] = [{"name": finding.job.local_name}]
    return entry


def _build_result(finding: Finding) -> dict[str, object]:
    location, job = finding.find_location(), finding.job
    identity = ascii((job.area or _build_artifact_location(job.path)["uri"], job.local_name))
    # In a SARIF message, braces delimit placeholders and square brackets delimit links.
    text = report.format_message(finding, location).replace("{", "{{").replace("}", "}}")
    text = re.sub(r"\[([^][]*)\](?=\()", r"\\[\1\\]", text)
    waivers = [finding.waiver] if finding.waiver else []
    return {
        "ruleId": _format_rule_id(report.get_category(finding.result)),
        "level": "error" if finding.is_failure else "note",
        "message": {"text": text},
        "locations": [_build_location(finding, location)],
        "partialFingerprints": {"function/v1": hashlib.sha256(identity.encode()).hexdigest()},
        "suppressions": [
            {"kind": "external", "justification": _JUSTIFICATIONS[waiver]} for waiver in waivers
        ],
    }


def build_log(findings: Sequence[Finding]) -> dict[str, object]:
    """Return a log with a result for each of `findings` that is not a success."""
    rules = [
        {"id": _format_rule_id(category), "shortDescription": {"text": description}}
        for category, description in _RULE_DESCRIPTIONS.items()
    ]
    has_error = any(isinstance(finding.result, ErrorReport) for finding in findings)
    run = {
        "tool": {"driver": {"name": "provenn", "version": version("provenn"), "rules": rules}},
        "invocations": [{"executionSuccessful": not has_error}],
        "originalUriBaseIds": {_BASE_ID: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_build_result(finding) for finding in findings if not finding.result],
    }
    return {"$schema": _SCHEMA_URI, "version": "2.1.0", "runs": [run]}
