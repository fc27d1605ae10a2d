"""The vote and metric theorems are proved, and mutants of their code or preconditions are not."""

import math

import pytest

from provenn.kernels.distance import sphere, unit_vectors
from provenn.kernels.selection import vote
from provenn_proofs import prove
from provenn_proofs.result import Verdict
from provenn_proofs.theorems import metrics
from provenn_proofs.theorems import vote as vote_theorems
from tests.support.mutation import load_mutant


@pytest.mark.parametrize(
    "theorem", vote_theorems.THEOREMS + metrics.THEOREMS, ids=lambda theorem: theorem.name
)
def test_theorem_is_proved(theorem):
    assert (theorem.check() if theorem.check else prove(theorem.function)).verdict == Verdict.PROVED


@pytest.mark.parametrize(
    ("module", "function_name", "original", "replacement"),
    [
        (
            vote,
            "compute_majority",
            "score > best_score or (score == best_score and label < best_label)",
            "score > best_score",
        ),
        (vote, "compute_weighted_majority", "+= weights[j]", "+= 1.0"),
        (unit_vectors, "normalize_vector", "max(scale, abs(values[j]))", "max(scale, values[j])"),
        (
            vote_theorems,
            "predict_training_row",
            ": is_labeled_consistently(data, labels, row, metric)",
            ": True",
        ),
    ],
)
def test_mutant_is_refuted(module, function_name, original, replacement, tmp_path):
    mutant = load_mutant(module, original, replacement, tmp_path)
    assert prove(getattr(mutant, function_name), bound=2).verdict == Verdict.REFUTED


def test_haversine_check_rejects_cylindrical_mapping():
    def map_to_cylinder(latitude, longitude):
        return math.cos(longitude), math.sin(longitude), math.sin(latitude)

    assert not metrics.check_haversine(map_to_cylinder)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("2 * math.asin(", "math.asin("),
        ("chord / 2, 1.0", "chord, 1.0"),
        ("min(chord / 2, 1.0)", "chord / 2"),
    ],
)
def test_angle_conversion_check_rejects_mutant(original, replacement, tmp_path):
    mutant = load_mutant(sphere, original, replacement, tmp_path)
    assert not metrics.check_angle_conversion(mutant.convert_chord_to_angle)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("chord * chord / 2", "chord / 2"),
        ("/ 2, 2.0)", "/ 2, 3.0)"),
        ("abs(distance - 1.0)", "distance - 1.0"),
        ("2.0**-52", "2.0**-23"),
    ],
)
def test_cosine_conversion_check_rejects_mutant(original, replacement, tmp_path):
    mutant = load_mutant(sphere, original, replacement, tmp_path)
    assert not metrics.check_cosine_conversion(mutant.convert_chord_to_cosine_distance)
