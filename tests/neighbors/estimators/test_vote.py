"""The compiled vote against its specification."""

import numpy as np
import pytest

from provenn import KNeighborsClassifier, debug
from provenn.neighbors.estimators import voting
from provenn_spec.neighbors.vote import has_max_votes, has_max_weight


@pytest.mark.parametrize("level", [0, 1, 2])
def test_winner_uniquely_satisfies_specification(level):
    rng = np.random.default_rng(0)
    starts = np.append(0, rng.integers(7, size=60).cumsum())
    neighbor_labels, weights = (
        rng.integers(4, size=starts[-1]),
        rng.choice([0.1, 0.2, 0.3, 0, -0.1], starts[-1]),
    )
    with debug.at_level(level):
        count_winners, weight_winners = (
            voting.compute_winners(neighbor_labels, vote_weights, starts, 4)
            for vote_weights in (None, weights)
        )
    labels, weights = neighbor_labels.tolist(), weights.tolist()
    for query_index, bounds in enumerate(zip(starts.tolist(), starts[1:].tolist(), strict=False)):
        assert [label for label in range(-1, 4) if has_max_votes(label, labels, *bounds)] == [
            count_winners[query_index]
        ]
        assert [label for label in range(-1, 4) if has_max_weight(label, labels, weights, *bounds)] == [
            weight_winners[query_index]
        ]


def test_debug_mode_detects_wrong_winner(monkeypatch):
    monkeypatch.setattr(
        voting, "_compute_majorities", lambda neighbor_labels, starts, vote_totals, winners: winners.fill(1)
    )
    with debug.at_level(1), pytest.raises(debug.TheoremViolation, match="most votes"):
        KNeighborsClassifier(2).fit([[0], [1]], [0, 1]).predict([[0]])


@pytest.mark.parametrize(("metric", "column_count"), [("minkowski", 17), ("cosine", 3), ("haversine", 2)])
def test_interpreted_predictions_match_compiled_predictions(metric, column_count):
    rng = np.random.default_rng(1)
    data, labels = rng.random((12, column_count)), rng.integers(3, size=12)
    results = []
    for level in (0, 2):
        with debug.at_level(level):
            model = KNeighborsClassifier(3, weights="distance", metric=metric).fit(data[:9], labels[:9])
            results.append((model.predict(data[9:]), *model.kneighbors(data[9:])))
    np.testing.assert_equal(*results)
