"""Compares a `KnnModel` with the neighbors and the predictions of its estimator."""

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn.errors import InputError
from provenn.perturbation.backends.estimators import call_estimator
from provenn.perturbation.backends.knn.reader import KnnModel

_MAX_PROBES = 128
_MAX_PROBE_COORDINATES = 2**22  # probes times neighbors times features


def validate_model(model: KnnModel) -> None:
    """Raise InputError if `kneighbors` or `predict` of the estimator contradicts `model` on a probe."""
    data = model.index.copy_points()
    probes = _build_probes(data, model.k)
    expected_keys, _ = find_validated_neighbors(model, probes, model.predict_class_indices(probes))
    distances, rows = call_estimator(model.estimator, probes, "kneighbors")
    recomputed_distances = np.linalg.norm(data[rows.astype(np.intp)] - probes[:, None], model.p, axis=2)
    tolerances = model.bound_key_error(expected_keys[:, -1], np.abs(probes))[:, None]
    exponent = 2 if model.p == 2 else 1
    for actual_distances in (distances, recomputed_distances):
        is_close = np.abs(actual_distances**exponent - expected_keys) <= tolerances
        if not is_close.all():
            probe, rank = np.argwhere(~is_close)[0]
            raise _create_mismatch_error(
                model,
                f"on a probe input, neighbor {rank + 1} of kneighbors is at distance "
                f"{actual_distances[probe, rank]}, not {expected_keys[probe, rank] ** (1 / exponent)}",
            )


def find_validated_neighbors(
    model: KnnModel, points: FloatArray, predicted_classes: IndexArray
) -> tuple[FloatArray, AnyArray]:
    """Return the keys and rows of the k nearest neighbors of each of `points`.

    Raise InputError if their vote differs from `predicted_classes`. A point whose neighbors k and k + 1 are
    tied up to rounding is exempt, because the estimator may select either.
    """
    k = model.k
    keys, rows = model.index.find_nearest_keys(points, min(k + 1, model.index.n), model.p)
    next_keys = keys[:, k] if k < model.index.n else np.inf
    is_separated = next_keys - keys[:, k - 1] > model.bound_key_error(keys[:, -1], np.abs(points))
    labels = model.labels[rows[:, :k]]
    has_majority = 2 * (labels == predicted_classes[:, None]).sum(axis=1) > k
    for index in np.flatnonzero(is_separated & ~has_majority):
        if (expected_class := np.bincount(labels[index]).argmax()) != predicted_classes[index]:
            actual, expected = model.estimator.classes_[[predicted_classes[index], expected_class]].tolist()
            raise _create_mismatch_error(
                model, f"predict returns {actual!r} for an input whose neighbors vote for {expected!r}"
            )
    return keys[:, :k], rows[:, :k]


def _build_probes(data: FloatArray, k: int) -> FloatArray:
    """Return seeded points, each uniform in the bounding box of two rows of `data`, plus Gaussian noise.

    The noise separates the metrics even where a column is constant.
    """
    generator = np.random.default_rng(0)
    probe_count = min(_MAX_PROBES, 1 + _MAX_PROBE_COORDINATES // (k * data.shape[1]))
    starts, ends = data[generator.integers(len(data), size=(2, probe_count))]
    noise = generator.normal(size=starts.shape) * np.abs(ends - starts).max(axis=1, keepdims=True) / 16
    return np.asarray(starts + generator.random(starts.shape) * (ends - starts) + noise)


def _create_mismatch_error(model: KnnModel, mismatch: str) -> InputError:
    return InputError(
        f"The model is inconsistent with its training data and effective_metric_="
        f"{model.estimator.effective_metric_!r}, so nothing can be certified: {mismatch}. Call fit again."
    )
