"""The contracts of the radius kernels are strong enough to detect mutants."""

import numpy as np
import pytest
from icontract import ViolationError

from provenn import KDTree, debug
from provenn.kernels.kdtree import traversal
from provenn.kernels.radius import bin_count, bin_search, count, search
from provenn_proofs import prove
from provenn_proofs.theorems import _bin_weights, radius
from provenn_spec.annotations import AnnotationError
from tests.support.mutation import load_mutant


@pytest.mark.parametrize(
    ("module", "function_name", "original", "replacement"),
    [
        (traversal, "find_next_node", "ancestor + 1 if", "ancestor if"),
        (
            bin_search,
            "find_bin",
            "edges[bin_index + half_width] < key",
            "edges[bin_index + half_width] <= key",
        ),
    ],
)
def test_checker_proves_kernel_and_rejects_mutant(tmp_path, module, function_name, original, replacement):
    mutant = load_mutant(module, original, replacement, tmp_path)
    assert prove(getattr(module, function_name)).verdict == "proved"
    assert not prove(getattr(mutant, function_name), explain=True)


@pytest.mark.parametrize(
    ("module", "function_name", "original", "replacement"),
    [
        (search, "find_query_matches", "+= key_buffer[lane] <= limit", "+= key_buffer[lane] < limit"),
        (
            search,
            "find_query_matches",
            "box_key(tree, node, query, metric) <=",
            "box_key(tree, node, query, metric) <",
        ),
        (count, "count_query_matches", "elif compute_farthest_key(", "elif compute_box_key("),
        (count, "count_query_matches", "(lane < width) & ", ""),
        (
            bin_count,
            "compute_histogram",
            "if max_key <= edges[first_bin + 1]",
            "if min_key <= edges[first_bin + 1]",
        ),
    ],
)
def test_debug_level_2_detects_mutant(tmp_path, monkeypatch, module, function_name, original, replacement):
    tree, query_tree = KDTree(np.arange(40.0)[:, None]), KDTree([[17.0]])
    mutant = load_mutant(module, original, replacement, tmp_path)
    queries = {
        "find_query_matches": lambda: query_tree.query_ball_tree(tree, 3),
        "count_query_matches": lambda: query_tree.count_neighbors(tree, 3),
        "compute_histogram": lambda: query_tree.count_neighbors(tree, [1, 2, 3, 4]),
    }
    # Level 2 interprets the kernels, so the batch kernel calls the patched module attribute.
    with debug.at_level(2):
        queries[function_name]()
        monkeypatch.setattr(module, function_name, getattr(mutant, function_name))
        with pytest.raises((ViolationError, AnnotationError)):
            queries[function_name]()


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("workspace.weights[node]", "workspace.weights[1]"),
        ("weight_sums[first_bin] +=", "weight_sums[first_bin] ="),
        ("len(tree.starts) + slot + lane", "len(tree.starts) + start + lane"),
        ("weight_sums[bin_index] +=", "weight_sums[first_bin] +="),
        ("counts[bin_index], weight_sums[bin_index] = 0, 0.0", "counts[bin_index] = 0"),
        ("weight_sums[i])\n        else", "weight_sums[0])\n        else"),
    ],
)
def test_bin_weight_mutants_are_refuted(tmp_path, monkeypatch, original, replacement):
    monkeypatch.setattr(_bin_weights, "bin_count", load_mutant(bin_count, original, replacement, tmp_path))
    assert radius.check_bin_weights().verdict == "refuted"
