"""Selection is linear and the build is O(n log n), in comparisons, on ordered and adversarial input."""

import math
import sys

import numpy as np
import pytest

from provenn import KDTree
from provenn.compiler import compile_lazily
from provenn.compiler.contract_stripping import strip_contracts
from provenn.kernels.kdtree import build
from provenn.kernels.selection import quickselect as selection
from provenn.neighbors.index.workspace import allocate_tree

MAX_COMPARISONS_PER_KEY = 60


class Adversary:
    """McIlroy's quicksort adversary, which assigns key values lazily so that every pivot is small."""

    def __init__(self, key_count):
        self.values = [math.inf] * key_count
        self.assigned_count = self.comparison_count = self.pivot_candidate = 0

    def compare_keys(self, left, right):
        self.comparison_count += 1
        if self.values[left] == self.values[right] == math.inf:
            self.values[left if left == self.pivot_candidate else right] = self.assigned_count
            self.assigned_count += 1
        self.pivot_candidate = next(
            (index for index in (left, right) if self.values[index] == math.inf), self.pivot_candidate
        )
        return self.values[left], self.values[right]


class LazyKey:
    def __init__(self, adversary, index):
        self.adversary, self.index = adversary, index

    def __lt__(self, other):
        left, right = self.adversary.compare_keys(self.index, other.index)
        return left < right

    def __le__(self, other):
        left, right = self.adversary.compare_keys(self.index, other.index)
        return left <= right


def run_adversary(key_count):
    adversary = Adversary(key_count)
    keys = [LazyKey(adversary, index) for index in range(key_count)]
    strip_contracts(selection.quickselect)(keys, list(range(key_count)), 0, key_count, key_count // 2)
    return adversary


def count_build_lines(points):
    """Return the number of source lines that the interpreted `partition_rows` executes on `points`."""
    tree = allocate_tree(*points.shape, leaf_size=32)
    tree = tree._make(array.tolist() for array in tree)
    strip_contracts(build.assign_node_ranges)(tree)
    line_count = 0

    def trace_line(frame, event, argument):
        nonlocal line_count
        line_count += event == "line"
        return trace_line

    previous_trace = sys.gettrace()
    sys.settrace(trace_line)
    try:
        strip_contracts(build.partition_rows)(points.tolist(), tree, [0.0] * len(points))
    finally:
        sys.settrace(previous_trace)
    return line_count


def generate_ordered_points(ordering, point_count):
    angles, abscissas = (
        np.linspace(0, 2 * np.pi, point_count, endpoint=False),
        np.linspace(-1, 1, point_count),
    )
    return {
        "ellipse": np.column_stack([2 * np.cos(angles), np.sin(angles)]),
        "v_shape": np.column_stack([abscissas, 5 * np.abs(abscissas)]),
        "two_sorted_runs": np.tile(np.linspace(0, 1, point_count // 2), 2)[:, None],
        "nine_sorted_runs": np.resize(np.arange(point_count // 9.0), point_count)[:, None],
        "spiral": np.column_stack([angles * np.cos(5 * angles), angles * np.sin(5 * angles)]),
    }[ordering]


@pytest.mark.parametrize("key_count", [500, 4000, 16000])
def test_selection_is_linear_against_adversary(key_count):
    assert run_adversary(key_count).comparison_count <= MAX_COMPARISONS_PER_KEY * key_count


def test_selection_is_quadratic_without_fallback(monkeypatch):
    monkeypatch.setattr(selection, "MIN_FALLBACK_SIZE", math.inf)
    assert run_adversary(4000).comparison_count > MAX_COMPARISONS_PER_KEY * 4000


@pytest.mark.parametrize("tie_length", [1, 7, 1000])
def test_compiled_fallback_selects_median(tie_length):
    values = np.minimum(run_adversary(4000).values, 4000) // tie_length
    keys, rows = values.copy(), np.arange(4000, dtype=np.int32)

    compile_lazily(selection.quickselect)(keys, rows, 0, 4000, 2000)

    assert keys[:2000].max() <= keys[2000] == np.sort(values)[2000] <= keys[2000:].min()
    assert np.array_equal(values[rows], keys) and len(set(rows.tolist())) == 4000
    assert KDTree(values[:, None]).query([values[17]])[1] == np.flatnonzero(values == values[17])[0]


@pytest.mark.parametrize("ordering", ["ellipse", "v_shape", "two_sorted_runs", "nine_sorted_runs", "spiral"])
def test_build_work_is_independent_of_point_order(ordering):
    points = generate_ordered_points(ordering, 2048)
    assert count_build_lines(points) <= 2 * count_build_lines(np.random.default_rng(0).permutation(points))


def test_build_work_is_linear_in_column_count_for_sparse_data():
    line_counts = [count_build_lines(np.eye(512, column_count)) for column_count in (16, 64)]
    assert line_counts[1] <= 5 * line_counts[0]
