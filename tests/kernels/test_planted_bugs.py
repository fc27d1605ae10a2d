"""CrossHair, the checker and debug mode each detect a mutated kernel in a copy of the package."""

import pytest

from provenn.kernels.distance import closest_point
from provenn.kernels.kdtree import bounding_boxes, search
from provenn.kernels.selection import bounded_insert, quickselect
from tests.support.cli import start_python, wait_for_exit
from tests.support.mutation import create_mutant_environment

HARNESS_MODULE = "provenn.kernels.crosshair.knn"
# algorithm: (module, original, replacement)
MUTATIONS = {
    "quickselect": (quickselect, "rows, middle, high - 1)", "rows, low, high - 1)"),
    "insert": (bounded_insert, "while insert_index > 0 and", "while insert_index > 1 and"),
    "closest_point": (closest_point, "return accumulate_key(bound,", "return accumulate_key(1.0,"),
    "build": (bounding_boxes, "max(high, tree.points", "min(high, tree.points"),
    # Prunes a box whose key ties with the last entry, although the box may contain a lower row.
    "search": (search, "tree.min_row_indices[node]", "row_count"),
}
QUERY_SCRIPT = """
import numpy as np
from provenn import KDTree
data = np.random.default_rng(0).random((70, 2))
print(KDTree(data).query(data[:3], 3)[1].shape)
"""


def run_with_mutant(directory, algorithm, *arguments, **environment_variables):
    environment = create_mutant_environment(*MUTATIONS[algorithm], directory) | environment_variables
    return wait_for_exit(start_python(*arguments, cwd=directory, env=environment))


@pytest.mark.parametrize("algorithm", MUTATIONS)
def test_crosshair_refutes_mutant(tmp_path, algorithm):
    process = run_with_mutant(
        tmp_path, algorithm, "-m", "crosshair", "check", f"{HARNESS_MODULE}.{algorithm}_is_correct"
    )
    assert process.returncode == 1, process.stderr
    assert f"when calling {algorithm}_is_correct(" in process.stdout


@pytest.mark.parametrize("algorithm", MUTATIONS)
def test_checker_refutes_mutant(tmp_path, algorithm):
    script = f"""
from {HARNESS_MODULE} import {algorithm}_is_correct as theorem
from provenn_proofs import prove
print(prove(theorem, bound=9))
"""
    process = run_with_mutant(tmp_path, algorithm, "-c", script)
    assert process.stdout.startswith(f"{algorithm}_is_correct: refuted"), process.stdout + process.stderr


@pytest.mark.parametrize(
    ("level", "expected_message"), [("0", None), ("1", "contradicts a theorem"), ("2", "bounding_boxes.py")]
)
def test_debug_mode_detects_build_mutant(tmp_path, level, expected_message):
    process = run_with_mutant(tmp_path, "build", "-c", QUERY_SCRIPT, PROVENN_DEBUG=level)
    assert (process.returncode == 0) == (expected_message is None), process.stderr
    assert expected_message is None or expected_message in process.stderr.splitlines()[-1]
