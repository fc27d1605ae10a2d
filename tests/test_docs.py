"""The examples in the README and the docs run, and their links resolve."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from provenn import limits
from tests.support.cli import start_python, wait_for_exit

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def build_script(text):
    """Join the `python` blocks of `text` at their own line numbers, and run `pycon` blocks as doctests."""
    script = ""
    for block in FENCE.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n"))
        if block[1] == "python":
            script += block[2]
        elif block[1] == "pycon":
            script += (
                "import doctest as _d; "
                f"_t = _d.DocTestParser().get_doctest({block[2]!r}, globals(), '', '', 0); "
                "assert not _d.DocTestRunner(optionflags=_d.ELLIPSIS).run(_t, clear_globs=False).failed; "
                "globals().update(_t.globs)\n"
            )
    return script


def run_examples(text, directory):
    """Run the examples from a file, because the checker reads the source of functions."""
    (directory / "examples").symlink_to(ROOT / "examples")
    (directory / "page.py").write_text(build_script(text), encoding="utf-8")
    return wait_for_exit(start_python("page.py", cwd=directory))


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, page in PAGES.items()
        if page.parent.name != "reference"  # test_reference.py runs those examples from their docstrings
        and build_script(page.read_text(encoding="utf-8")).strip()
    ],
)
def test_examples_run(name, tmp_path):
    text = PAGES[name].read_text(encoding="utf-8")
    if "import onnx" in text:
        pytest.importorskip("onnxruntime")
    result = run_examples(text, tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("block", ["python\nassert x == 2", "pycon\n>>> x\n2"])
def test_incorrect_example_fails_at_its_line(block, tmp_path):
    result = run_examples(f"# Title\n```python\nx = 1\n```\n```{block}\n```\n", tmp_path)
    assert "line 6" in result.stderr and "AssertionError" in result.stderr


@pytest.mark.parametrize("name", PAGES)
def test_link_targets_exist(name):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", PAGES[name].read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / unquote(target)).exists()] == []


def test_documented_limits_match_constants():
    rows = re.findall(r"\| ([\d,e-]+) \| `([\w.]+)` \|", PAGES["docs/limits.md"].read_text(encoding="utf-8"))
    documented = {name: float(value.replace(",", "")) for value, name in rows}
    assert documented == {name: value for name, value in vars(limits).items() if name.isupper()}
