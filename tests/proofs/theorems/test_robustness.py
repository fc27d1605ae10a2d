"""The preconditions of the theorems are satisfiable, and their conclusions hold, on fitted trees."""

import math

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from provenn.compiler.interpreter import interpret_kernel
from provenn.neighbors.index import Index
from provenn.perturbation.models import create_backend
from provenn_proofs.theorems.robustness import prove_gathering_sound, prove_traversal_sound
from provenn_spec.trees import Forest


def test_traversal_theorem_holds_on_fitted_forest():
    generator = np.random.default_rng(0)
    X = np.where(generator.random((30, 2)) < 0.2, np.nan, generator.integers(0, 5, (30, 2)))
    model = RandomForestRegressor(2, max_depth=3, random_state=0).fit(X, generator.random(30))
    ensemble, entry_counts = create_backend(model, None).ensemble, []
    node_count = len(ensemble.forest.node)
    for x in X[:12]:
        restriction, origin = Forest(*np.zeros((3, node_count), np.int32)), np.zeros(node_count, np.int32)
        box, values = (x - 0.5, x + 1.5), (ensemble.leaves.values[:, 0], *np.zeros((2, node_count)))
        arguments = ensemble.splits, ensemble.forest, ensemble.roots, *box, restriction, origin, *values, x, 1
        entry_counts.append(interpret_kernel(prove_traversal_sound, arguments))
    assert 2 <= min(entry_counts) < max(entry_counts) < node_count


@pytest.mark.parametrize("p", [1.0, 2.0, math.inf])
def test_gathering_returns_exactly_points_within_limit(p):
    X = np.random.default_rng(0).integers(0, 8, (24, 2)) / 4
    index, candidate_slots = Index(X, leaf_size=3), np.zeros(24, np.int32)
    lower, upper = np.array([0.5, 1.0]), np.array([0.75, 1.0])
    candidate_count = interpret_kernel(
        prove_gathering_sound,
        (index.tree, lower, upper, upper, index.create_metric(p), 0.5, candidate_slots, 3),
    )
    keys = np.linalg.norm(X - np.clip(X, lower, upper), p, axis=1) ** (2 if p == 2 else 1)
    assert 0 < candidate_count < len(X)
    assert sorted(index.tree.rows[candidate_slots[:candidate_count]]) == list(
        np.flatnonzero(keys <= 0.5 + 1e-12)
    )
