"""The generated reference is up to date, and the public docstrings are complete and correct."""

import doctest
import inspect
from annotationlib import Format
from importlib import import_module
from pathlib import Path
from typing import Annotated, get_origin

import pytest

from docs import generate_reference as reference

ROOT = Path(__file__).parents[1]
DOCTEST_MODULES = [
    ".".join(path.relative_to(ROOT / directory).with_suffix("").parts).removesuffix(".__init__")
    for directory in ("spec", "impl", "proofs", "cli")
    for path in sorted((ROOT / directory).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("file_name", reference.RENDERERS)
def test_page_is_current(file_name):
    if file_name == "json.md":
        pytest.importorskip("onnxruntime")
    actual = (reference.REFERENCE_DIRECTORY / file_name).read_text(encoding="utf-8")
    assert actual == reference.RENDERERS[file_name](), "Run `python -m docs.generate_reference`."


@pytest.mark.parametrize("sample", [{}, {"a": "text"}, {"a": 1, "b": 1}, {"a": {"b": 1}}])
def test_json_that_differs_from_its_description_is_rejected(sample):
    assert "`a`" in reference.format_json_fields([{"a": 1}], {"a": "integer: A count."})
    with pytest.raises(ValueError, match=r"json_fields\.toml"):
        reference.format_json_fields([sample], {"a": "integer: A count."})


def find_docstring_omissions(value):
    """Return the sections and parameters that the docstring of the public `value` lacks."""
    summary, sections = reference.parse_docstring(value)
    omissions = [] if summary else ["summary"]
    if not callable(value):  # a property
        return omissions
    if ">>> " not in sections.get("Examples", ""):
        omissions.append("Examples")
    if inspect.isclass(value):
        is_result_or_error = "Attributes" in sections or issubclass(value, BaseException)
        if is_result_or_error and "Parameters" not in sections:  # users do not construct these
            return omissions
    elif not {"Returns", "Yields"} & sections.keys():
        annotations = inspect.get_annotations(inspect.unwrap(value), format=Format.STRING)
        if annotations["return"] != "None":
            omissions.append("Returns")
    entries = reference.parse_entries(sections.get("Parameters", ""))
    documented = {name.strip(" *") for term, _ in entries for name in term.partition(":")[0].split(",")}
    return omissions + sorted(documented ^ reference.get_signature(value).parameters.keys())


@pytest.mark.parametrize("package", reference.PACKAGES)
def test_public_docstrings_are_complete(package):
    omissions = {
        name: find_docstring_omissions(value)
        for name, value in reference.iterate_public_objects(package)
        if get_origin(value) is not Annotated
    }
    assert omissions and {name: missing for name, missing in omissions.items() if missing} == {}


def test_incomplete_docstring_is_detected():
    def add(left: int, right: int) -> int:
        """Add.

        Parameters
        ----------
        left, renamed : int
            The operands.
        """

    assert find_docstring_omissions(add) == ["Examples", "Returns", "renamed", "right"]


@pytest.mark.parametrize("module_name", DOCTEST_MODULES)
def test_docstring_examples_pass(module_name, tmp_path, monkeypatch):
    if module_name.startswith("provenn.networks"):
        pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(module_name), verbose=False, optionflags=doctest.ELLIPSIS)
    assert results.attempted and not results.failed
