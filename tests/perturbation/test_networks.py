"""`provenn.robustness` on ONNX classifiers."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale

import provenn
from provenn.errors import InputError
from provenn.perturbation.backends.networks import SCORE_GAP
from tests.support.onnx_graphs import build_model, run_onnxruntime

HEADS = {
    "scores": lambda graph, x: graph.Identity(x),
    "softmax": lambda graph, x: graph.Softmax(x),
    "log softmax": lambda graph, x: graph.LogSoftmax(x, axis=1),
    "label": lambda graph, x: graph.Gather([7, 9], graph.ArgMax(graph.Softmax(x), axis=1)),
    "sigmoid": lambda graph, x: graph.Sigmoid(graph.MatMul(x, [[1.0], [-1.0]])),
}


def compute_statuses(model, rows, epsilon):
    return list(provenn.robustness(model, np.array(rows), epsilon=epsilon, jobs=1).to_frame()["status"])


@pytest.mark.parametrize("head", HEADS)
def test_classifier_head_gives_expected_statuses(head):
    rows = [[0.0, 0.21], [0.21, 0.0], [0.0, 0.19], [0.19, 0.0]]
    assert compute_statuses(build_model(["n", 2], HEADS[head]), rows, 0.1) == ["robust"] * 2 + ["fragile"] * 2


@pytest.mark.parametrize("head", ["softmax", "sigmoid"])
def test_scores_tied_by_rounding_are_not_robust(head):
    row = [[0.0, 2e-6]] if head == "softmax" else [[2e-6, 0.0]]
    assert compute_statuses(build_model(["n", 2], HEADS[head]), row, 0.999e-6) != ["robust"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda graph, x: graph.Softmax(x, axis=0), "must run over all 2 scores"),
        (lambda graph, x: graph.ArgMax(x), "must run over all 2 scores"),
        (lambda graph, x: graph.Neg(graph.Softmax(x)), "Softmax"),
        (lambda graph, x: graph.MatMul(x, [[1.0], [1.0]]), "a score for each class"),
    ],
)
def test_unsupported_head_is_rejected(body, message):
    with pytest.raises(InputError, match=message):
        compute_statuses(build_model(["n", 2], body), [[0.0, 1.0]], 0.1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("activation", "class_count"), [("relu", 3), ("relu", 2), ("tanh", 3), ("logistic", 2)]
)
def test_sklearn_export_statuses_match_predictions(activation, class_count):
    points, labels = load_iris(return_X_y=True)
    points, names = minmax_scale(points), np.array(["a", "b", "c"])[labels.clip(3 - class_count)]
    classifier = MLPClassifier(
        (8, 8), activation, solver="lbfgs", alpha=0.01, max_iter=200, random_state=0
    ).fit(points, names)
    model, rows = pytest.importorskip("skl2onnx").to_onnx(classifier, points[:1].astype("f")), points[::5]
    result = provenn.robustness(model, rows, epsilon=0.12, jobs=1)
    statuses = list(result.to_frame()["status"])
    assert set(statuses) == {"robust", "fragile"}
    offsets = 0.12 * np.random.default_rng(0).uniform(-2, 2, (300, 4)).clip(-1, 1)
    for i, row in enumerate(rows):
        if statuses[i] == "robust":
            assert len(set(classifier.predict(row + offsets))) == 1
        else:
            counterexample = np.asarray(result.counterexample(i), float)
            assert (
                np.abs(counterexample - row).max() <= 0.12 + 1e-12
                and len(set(run_onnxruntime(model, [row, counterexample]).ravel())) == 2
            )


@pytest.mark.parametrize("head", ["Softmax", "LogSoftmax"])
def test_onnxruntime_preserves_order_at_score_gap(head):
    scores = np.random.default_rng(0).uniform(-1, 1, (20_000, 50)) * np.geomspace(1e-6, 30, 20_000)[:, None]
    scores[:, -1] = scores.max(axis=1) + float(SCORE_GAP) / 2
    normalized = run_onnxruntime(
        build_model(list(scores.shape), lambda graph, x: getattr(graph, head)(x)), [scores]
    ).reshape(scores.shape)
    assert np.all(normalized.argmax(axis=1) == 49)
