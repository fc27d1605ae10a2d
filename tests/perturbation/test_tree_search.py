"""The tree search against a Z3 encoding, on random ensembles with many ties."""

from fractions import Fraction

import numpy as np
import pytest
import z3

from provenn import debug
from provenn.perturbation.backends.protocol import TIMED_OUT, Status
from provenn.perturbation.backends.trees import search
from provenn.perturbation.backends.trees.backend import TreeClassifier
from provenn.perturbation.backends.trees.ensemble import Tree, TreeModel
from provenn.perturbation.backends.trees.regressor import TreeRegressor
from provenn_spec.trees import LEAF

FEATURE_COUNT = 5


def create_random_model(seed, kind, tree_count=12, depth=3):
    generator, split_count = np.random.default_rng(seed), 2**depth - 1
    nodes, trees = np.arange(2 * split_count + 1), []
    for tree_index in range(tree_count):
        children = [np.where(nodes < split_count, 2 * nodes + side, LEAF) for side in (1, 2)]
        split_arrays = (
            generator.integers(0, FEATURE_COUNT, len(nodes)),
            generator.integers(0, 8, len(nodes)) / 8,
            nodes < 0,
        )
        if kind == "votes":
            values, output = np.eye(3)[generator.choice(3, len(nodes), p=[0.2, 0.6, 0.2])], 0
        else:
            values = generator.integers(-4, 5, (len(nodes), 1)) / 4
            output = tree_index % 3 if kind == "boosted" else 1
        trees.append(Tree(*children, *split_arrays, values, output))
    base = {"votes": [0, 0, 0], "boosted": [0, 1.5, 0], "regression": [0, 2]}[kind]

    def compute_margins(points):
        return np.array(
            [
                evaluate_scores(
                    trees, base, point, lambda condition, left, right: left if condition else right
                )
                for point in points
            ]
        )

    def predict(points):
        scores = compute_margins(points)
        return scores[:, 1].astype(float) if kind == "regression" else scores.argmax(axis=1)

    classes = None if kind == "regression" else np.arange(3)
    return TreeModel(
        trees,
        base,
        predict,
        FEATURE_COUNT,
        None,
        classes,
        compute_margins=compute_margins,
        is_first_argmax=kind == "votes",
    )


def evaluate_scores(trees, base, point, select_branch):
    def evaluate_node(tree, node, column):
        if tree.left[node] == LEAF:
            return float(tree.values[node, column])
        child_values = (
            evaluate_node(tree, tree.left[node], column),
            evaluate_node(tree, tree.right[node], column),
        )
        return select_branch(point[tree.feature[node]] <= float(tree.threshold[node]), *child_values)

    scores = list(base)
    for tree in trees:
        for column in range(tree.values.shape[1]):
            scores[tree.output + column] += evaluate_node(tree, 0, column)
    return scores


def encode_model(tree_model):
    inputs, solver = z3.RealVector("x", FEATURE_COUNT), z3.Solver()
    scores = evaluate_scores(tree_model.trees, tree_model.base, inputs, z3.If)

    def is_satisfiable(lower, upper, condition):
        box = [
            z3.And(Fraction(low) <= x, x <= Fraction(high))
            for low, x, high in zip(lower, inputs, upper, strict=True)
        ]
        solver_result = solver.check(*box, condition)
        assert solver_result != z3.unknown
        return solver_result == z3.sat

    return scores, is_satisfiable


def create_random_boxes(seed, row_count=14):
    generator = np.random.default_rng(seed)
    points, radii = (
        generator.integers(0, 17, (row_count, FEATURE_COUNT)) / 16,
        generator.integers(1, 5, (row_count, 1)) / 16,
    )
    return points, points - radii, points + radii


@pytest.fixture(params=["uninterrupted", "single step"])
def execution_mode(request, monkeypatch):
    """Parametrize the execution mode. In single-step mode, the search is resumed after every step."""
    if request.param == "single step":
        monkeypatch.setattr(search, "_FUEL_PER_SLICE", 1)
        monkeypatch.setattr(search, "_INITIAL_STEP_COUNT", 1)


@pytest.mark.parametrize("kind", ["votes", "boosted"])
def test_classifier_decisions_match_smt_encoding(kind, execution_mode):
    observed_statuses = set()
    for seed in range(4):
        tree_model, (points, lower, upper) = create_random_model(seed, kind), create_random_boxes(seed)
        scores, is_satisfiable = encode_model(tree_model)
        decisions = TreeClassifier(tree_model).decide_boxes(points, lower, upper, 600)
        for predicted_class, box_lower, box_upper, decision in zip(
            tree_model.predict(points), lower, upper, decisions, strict=True
        ):
            win_conditions = [
                score >= scores[predicted_class]
                if class_index < predicted_class
                else score > scores[predicted_class]
                for class_index, score in enumerate(scores)
            ]
            assert decision.status == (
                "fragile" if is_satisfiable(box_lower, box_upper, z3.Or(win_conditions)) else "robust"
            )
            if decision.status is Status.FRAGILE:
                assert tree_model.predict([decision.counterexample]) != predicted_class
            observed_statuses.add(decision.status)
    assert observed_statuses == {Status.ROBUST, Status.FRAGILE}


def test_output_ranges_match_smt_encoding(execution_mode):
    for seed in range(3):
        tree_model, (points, lower, upper) = (
            create_random_model(seed, "regression"),
            create_random_boxes(seed, 6),
        )
        (_, output), is_satisfiable = encode_model(tree_model)
        ranges = TreeRegressor(tree_model, 0.0).compute_output_ranges(points, lower, upper, 600)
        for box_lower, box_upper, (low, high, tight) in zip(lower, upper, ranges, strict=True):
            assert tight
            assert not is_satisfiable(
                box_lower, box_upper, z3.Or(output < Fraction(low), output > Fraction(high))
            )
            assert is_satisfiable(box_lower, box_upper, output < low + 1e-6)
            assert is_satisfiable(box_lower, box_upper, output > high - 1e-6)


def test_timeout_gives_unknown_and_sound_range(monkeypatch):
    tree_model, point = (
        create_random_model(0, "regression", tree_count=60, depth=4),
        np.full((1, FEATURE_COUNT), 0.5),
    )
    box = point, point - 0.5, point + 0.5
    [exact_range] = TreeRegressor(tree_model, 0.0).compute_output_ranges(*box, 600)
    prediction = tree_model.predict(point)[0]
    backend = TreeRegressor(
        tree_model, max(exact_range.high - prediction, prediction - exact_range.low) + 0.1
    )
    assert backend.decide_boxes(*box, 600)[0].status is Status.ROBUST
    monkeypatch.setattr(search, "_INITIAL_STEP_COUNT", 1)
    monkeypatch.setattr(search, "_FUEL_PER_SLICE", 1)
    assert backend.decide_boxes(*box, 1e-9) == [TIMED_OUT]
    for timeout in (1e-9, 0.02):
        [partial_range] = backend.compute_output_ranges(*box, timeout)
        assert partial_range.low <= exact_range.low + 1e-9
        assert partial_range.high >= exact_range.high - 1e-9
        assert timeout > 1e-9 or not partial_range.tight


def test_interpreted_search_matches_compiled_search():
    backend, box = TreeClassifier(create_random_model(1, "votes", tree_count=8)), create_random_boxes(1, 8)
    compiled = backend.decide_boxes(*box, 600)
    with debug.at_level(2):
        interpreted = backend.decide_boxes(*box, 600)
    assert repr(interpreted) == repr(compiled)
