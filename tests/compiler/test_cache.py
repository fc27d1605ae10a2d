"""The on-disk machine code cache, across processes."""

import os
import subprocess

from tests.support.cli import start_python, wait_for_exit

PROGRAM = """
from callee import add_increment
from provenn.compiler import compile_lazily

def add_twice(x: int) -> int:
    return add_increment(add_increment(x))

kernel = compile_lazily(add_twice)
{before_call}
print(kernel(1), sum(kernel._dispatcher.stats.cache_hits.values()))
"""


def write_program(directory, increment=1, before_call=""):
    (directory / "callee.py").write_text(f"def add_increment(x: int) -> int:\n    return x + {increment}\n")
    (directory / "program.py").write_text(PROGRAM.format(before_call=before_call))


def start_program(directory, cache_path="cache"):
    variables = {"PROVENN_CACHE_DIR": str(directory / cache_path), "PYTHONDONTWRITEBYTECODE": "1"}
    return start_python("program.py", cwd=directory, env=os.environ | variables, stderr=subprocess.STDOUT)


def read_output(process):
    return wait_for_exit(process).stdout.strip()


def test_cache_is_shared_and_invalidated_by_corruption_or_callee_change(tmp_path):
    write_program(tmp_path)
    concurrent_processes = [start_program(tmp_path), start_program(tmp_path)]
    assert [read_output(process)[0] for process in concurrent_processes] == ["3", "3"]
    assert read_output(start_program(tmp_path)) == "3 1"
    (cache_file,) = (tmp_path / "cache").iterdir()
    cache_file.write_bytes(cache_file.read_bytes()[:-9])
    assert read_output(start_program(tmp_path)) == "3 0"
    write_program(tmp_path, increment=2)
    assert read_output(start_program(tmp_path)) == "5 0"


def test_unwritable_cache_is_skipped(tmp_path):
    write_program(tmp_path)
    # No user, including root, can create a directory below a file.
    assert read_output(start_program(tmp_path, cache_path="callee.py/cache")).endswith("\n3 0")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["callee.py", "program.py"]


def test_compilation_rejects_source_modified_after_import(tmp_path):
    statement = "open('callee.py', 'w').write('def add_increment(x):\\n    return x - 1\\n')"
    write_program(tmp_path, before_call=statement)
    assert "has changed since it was imported" in read_output(start_program(tmp_path))
