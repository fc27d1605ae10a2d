"""A command rejects oversized input within rlimits on memory and CPU time, and names the limit."""

import os
import sys

import numpy as np
import openpyxl
import pytest

from tests.support.cli import run_command_in_subprocess

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux rlimits")

RLIMIT_PRELUDE = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
"""
SINGLE_THREAD_ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}  # each thread reserves memory


def write_sparse_file(path):
    """Write a sparse file of 8 GiB."""
    with path.open("wb") as file:
        file.truncate(2**33)


def write_full_size_sheet(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = "a", 1
    workbook.save(path)


def create_text_writer(content):
    return lambda path: path.write_text(content)


FILE_WRITERS = {
    "huge.csv": write_sparse_file,
    "huge.onnx": write_sparse_file,
    "huge.vnnlib": write_sparse_file,
    "huge.json": write_sparse_file,
    "huge.py": write_sparse_file,
    "wide.csv": create_text_writer("1.5," * 30_000 + "1\n"),
    "cells.npy": lambda path: np.lib.format.open_memmap(path, "w+", np.int8, (10**8, 3)),
    "corner.xlsx": write_full_size_sheet,
    "deep.vnnlib": create_text_writer(
        "(declare-const X_0 Real) (assert " + "(and " * 10**5 + ")" * 10**5 + ")"
    ),
    "cases.vnnlib": create_text_writer(
        "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0"))
        + "".join(f"(assert (or (<= Y_0 {index}) (>= Y_0 {index}.5)))" for index in range(60))
    ),
    "deep.json": create_text_writer("[" * 10**6),
    "deep.py": create_text_writer("def f(x: int) -> int:\n    return " + "-" * 10**5 + "x\n"),
}
EXPECTED_MESSAGES = {
    "knn huge.csv queries.csv": "limit is 2,147,483,648",
    "knn wide.csv": "30,001 columns",
    "knn cells.npy": "100,000,000 rows",
    "knn corner.xlsx": "1,048,576 rows",
    "knn train.csv queries.csv -k 1000000000000": "rows",
    "knn train.csv queries.csv -k 50000": "limit",
    "knn train.csv queries.csv --radius 1e9 -j1": "limit is 62,500,000",
    "knn train.csv queries.csv --radius 1e9 -j1 --metric cosine": "limit is 62,500,000",
    "knn train.csv queries.csv --radius 1e9 -j1 --metric canberra": "limit is 62,500,000",
    "certify huge.csv queries.csv --label label": "limit",
    "robustness huge.json queries.csv --epsilon 1": "limit",
    "verify huge.onnx p.vnnlib": "limit",
    "verify net.onnx huge.vnnlib": "limit",
    "verify net.onnx deep.vnnlib": "nest",
    "verify net.onnx cases.vnnlib": "Too many cases",
    "prove huge.py": "limit",
    "prove deep.py": "too complex to parse",
    "capacity 1,99999,99999": "19,999,700,001 weights",
    "capacity 1,2,2,2,2,2,2,2 --random 0": "4,294,967,296 rows",
    "capacity --check huge.json": "limit",
    "capacity --check deep.json": "nested too deeply",
}


@pytest.mark.parametrize("line", EXPECTED_MESSAGES)
def test_oversized_input_is_rejected_within_resource_limits(line, tmp_path, write_tables, request):
    for name in FILE_WRITERS.keys() & line.split():
        FILE_WRITERS[name](tmp_path / name)
    if "queries.csv" in line:
        write_tables(50_000, 50_000)
    if line.startswith("verify"):
        request.getfixturevalue("write_network")([2, 2])("p.vnnlib", 0)
    result = run_command_in_subprocess(line, prelude=RLIMIT_PRELUDE, env=SINGLE_THREAD_ENVIRONMENT)
    assert result.returncode == 2 and EXPECTED_MESSAGES[line] in result.stderr, result
