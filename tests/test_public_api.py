"""The exports are typed and lazy, and `python -O` does not change a verdict."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

import provenn
from tests.support.cli import start_python, wait_for_exit

ROOT = Path(__file__).parents[1]


def test_mypy_sees_export_types_and_rejects_other_names(tmp_path):
    pytest.importorskip("mypy")
    path = tmp_path / "client.py"
    reveals = "".join(f"reveal_type(provenn.{name})\n" for name in provenn.__all__)
    path.write_text(f"from provenn import NoSuchName\nimport provenn\n{reveals}")
    # Only the modules that define the exports are analyzed, which is much faster than following all imports.
    module_names = {"provenn", "provenn.domains", *(getattr(provenn, n).__module__ for n in provenn.__all__)}
    options = ["--config-file=", "--follow-imports=skip", "--no-site-packages", f"--cache-dir={os.devnull}"]
    modules = [f"--module={name}" for name in ["client", *module_names]]
    environment = os.environ | {"MYPYPATH": str(ROOT / "impl")}
    result = wait_for_exit(start_python("-m", "mypy", *options, *modules, cwd=tmp_path, env=environment))
    assert 'client.py:1: error: Module "provenn" has no attribute "NoSuchName"' in result.stdout, result
    revealed_types = re.findall(r'client\.py:\d+: note: Revealed type is "(.*)"', result.stdout)
    for name, revealed_type in zip(provenn.__all__, revealed_types, strict=True):
        assert revealed_type.startswith(("def ", "Overload(")), (name, revealed_type)


def test_import_loads_no_other_module_until_first_use():
    script = (
        "import sys; before = set(sys.modules); import provenn; print(*set(sys.modules) - before); "
        "provenn.KDTree; print(*sys.modules)"
    )
    after_import, after_use = map(str.split, wait_for_exit(start_python("-c", script)).stdout.splitlines())

    assert [name for name in after_import if name.partition(".")[0] not in sys.stdlib_module_names] == [
        "provenn"
    ]
    assert "numpy" in after_use and {"pandas", "sklearn", "z3"}.isdisjoint(after_use)


def test_every_export_resolves_and_every_error_has_one_root():
    values = [getattr(provenn, name) for name in provenn.__all__]
    errors = [value for value in values if isinstance(value, type) and issubclass(value, Exception)]
    assert [error for error in errors if not issubclass(error, provenn.ProvennError)] == [
        provenn.DirtyDataWarning
    ]
    with pytest.raises(AttributeError, match="NoSuchName"):
        _ = provenn.NoSuchName


@pytest.mark.parametrize(
    ("arguments", "expected_verdicts"),
    [
        (["examples/algorithms/clip.py", "examples/bugs/clip.py"], {"proved", "refuted"}),
        (["--area", "vote"], {"proved"}),
    ],
)
def test_optimize_flag_does_not_change_verdicts(arguments, expected_verdicts):
    command = ["-m", "provenn_cli", "prove", *arguments, "--json", "-j1"]
    processes = [start_python(*flags, *command, cwd=ROOT) for flags in ([], ["-O"])]
    expected, actual = (
        [(entry["name"], entry["verdict"], entry["obligations"]) for entry in json.loads(result.stdout)]
        for result in map(wait_for_exit, processes)
    )
    assert actual == expected and {verdict for _, verdict, _ in actual} == expected_verdicts
