import importlib
import json
import linecache
import sys
from textwrap import dedent

import pytest

from tests.support.cli import run_command


class Project:
    """A directory of source files. Each run imports them again, as a new process would."""

    def __init__(self, directory):
        self.directory = directory

    def write(self, **texts):
        for name, text in texts.items():
            path = self.directory / ("pyproject.toml" if name == "pyproject" else f"{name}.py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text), encoding="utf-8")

    def replace(self, name, old, new):
        text = (self.directory / f"{name}.py").read_text(encoding="utf-8")
        assert old in text
        self.write(**{name: text.replace(old, new)})

    def unload_modules(self):
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(self.directory)):
                del sys.modules[name]
        importlib.invalidate_caches()
        linecache.clearcache()

    def run(self, line="."):
        self.unload_modules()
        return run_command(f"prove -j1 {line}")

    def run_json(self, line="."):
        """Return the JSON entries by function name."""
        process = self.run(f"{line} --json")
        assert process.stdout, process.stderr
        return {entry["name"].rpartition("::")[2]: entry for entry in json.loads(process.stdout)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path.resolve())
    yield project
    project.unload_modules()


@pytest.fixture
def mixed_project(project):
    """A project whose `shop.py` has a proved function, a refuted one and an unsupported one."""
    project.write(
        shop="""\
        from icontract import ensure, require

        @ensure(lambda result: result >= 0)
        def get_distance(x: int) -> int:
            return abs(x)

        @require(lambda items, index: 0 <= index <= len(items))
        def get_item(items: list[int], index: int) -> int:
            return items[index]

        def create_counter():
            @ensure(lambda result: result > 0)
            def count(x: int) -> int:
                return 1
        """
    )
    return project
