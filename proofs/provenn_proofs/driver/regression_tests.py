"""Write counterexamples to a file as pytest tests."""

import ast
import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from provenn import limits
from provenn._core.files import read_text, write_text
from provenn.errors import InputError
from provenn_proofs.driver.findings import Finding
from provenn_proofs.result import Result

_HEADER = '''\
"""Counterexamples that `provenn prove` found. Each test fails until its bug is fixed."""

from pathlib import Path

from provenn_proofs.testing import replay_counterexample
'''


def read_test_file(path: Path) -> str:
    """Return the text to which new tests are appended. Raise `InputError` if `path` is another file."""
    text = read_text(path, limits.MAX_SOURCE_BYTES) if path.is_file() else ""
    if not text.strip():
        return _HEADER
    try:
        names = {
            node.asname or node.name for node in ast.walk(ast.parse(text)) if isinstance(node, ast.alias)
        }
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None
    if not {"Path", "replay_counterexample"} <= names:
        raise InputError(f"{path} exists and was not written by --write-tests. Name another file.")
    return text


def _format_string(text: str) -> str:
    return repr(text) if {'"', "'"} & set(text) else f'"{repr(text)[1:-1]}"'


def _is_reproduced(finding: Finding, counterexample: str) -> bool:
    from provenn_proofs.testing import replay_counterexample

    try:
        replay_counterexample(finding.job.path, finding.job.local_name, counterexample)
    except Exception as error:  # the source text may not denote the arguments
        return isinstance(error, AssertionError)
    return False


def write_tests(path: Path, findings: Iterable[Finding], warn: Callable[[str], object]) -> int:
    """Append a test to `path` for each counterexample that it lacks, and return their number."""
    text, test_count = read_test_file(path), 0
    nodes = list(ast.walk(ast.parse(text)))
    existing_calls = {ast.unparse(node) for node in nodes if isinstance(node, ast.Call)}
    test_names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for finding in findings:
        if not isinstance(finding.result, Result) or not (counterexample := finding.result.counterexample):
            continue
        file = Path(os.path.relpath(os.path.realpath(finding.job.path), path.parent.resolve()))
        call = (
            "replay_counterexample(\n"
            f"        Path(__file__).parent / {_format_string(file.as_posix())},\n"
            f"        {_format_string(finding.job.local_name)},\n"
            f"        {_format_string(counterexample)},\n"
            "    )"
        )
        if ast.unparse(ast.parse(call)) in existing_calls:
            continue
        if not _is_reproduced(finding, counterexample):
            warn(f"No test was written for {finding.job.name}: its counterexample cannot be replayed.")
            continue
        stem = re.sub(r"\W+", "_", f"test_{file.stem}_{finding.job.local_name}", flags=re.ASCII)
        candidates = itertools.chain([stem], (f"{stem}_{suffix}" for suffix in itertools.count(2)))
        test_names.add(name := next(name for name in candidates if name not in test_names))
        text = f"{text.rstrip()}\n\n\ndef {name}():\n    {call}\n"
        test_count += 1
    if test_count:
        write_text(path, text)
    return test_count
