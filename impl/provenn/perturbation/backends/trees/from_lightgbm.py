"""Reads LightGBM's estimators, boosters and model files."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray
from provenn.errors import InputError
from provenn.perturbation.backends.estimators import LibraryModel, call_estimator
from provenn.perturbation.backends.protocol import create_unsupported_error
from provenn.perturbation.backends.schema import validate_names
from provenn.perturbation.backends.trees.ensemble import Link, Tree, TreeModel, validate_integrity
from provenn.perturbation.backends.trees.lightgbm_schema import (
    HEADER_FIELDS,
    PARAMETERS,
    TREE_FIELDS,
    VERSIONS,
)
from provenn_spec.trees import LEAF

_CLASSIFIERS = {"binary": ["sigmoid"], "multiclass": ["num_class"]}  # objective: its permitted options
_REGRESSORS = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], Link.IDENTITY),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXP),
    "cross_entropy": Link.LOGISTIC,
}
_ZERO_THRESHOLD = float(np.float32(1e-35))  # LightGBM treats an input of at most this magnitude as 0
_END_MARKER = "end of trees"

# The bits of a node's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_DECISION_TYPES = (0, _DEFAULT_LEFT, _NAN_IS_MISSING, _NAN_IS_MISSING | _DEFAULT_LEFT)


def read_estimator(model: LibraryModel) -> TreeModel:
    _validate_parameters(model)
    tree_model = _parse_booster(model.booster_, model)
    if hasattr(model, "classes_") != (tree_model.classes is not None):
        raise create_unsupported_error(f"the objective {model.objective_} in {type(model).__name__}")
    return tree_model


def _validate_parameters(model: LibraryModel) -> None:
    """Validate the parameters that `model` passes to `predict`. LightGBM ignores undefined names."""
    from lightgbm.basic import _ConfigAliases

    parameters = model.get_params()
    if parameters.get("pred_early_stop"):
        raise create_unsupported_error("LightGBM's pred_early_stop")
    aliases = _ConfigAliases._get_all_param_aliases()
    canonical_names = {alias: name for name in aliases for alias in aliases[name]}
    used_names = (parameters.keys() - model._other_params.keys()) | (parameters.keys() & canonical_names)
    validate_names((canonical_names.get(name, name) for name in used_names), PARAMETERS, "LightGBM parameter")


def read_booster(booster: LibraryModel) -> TreeModel:
    return _parse_booster(booster)


def read_file(contents: bytes) -> TreeModel:
    import lightgbm

    text = "\n".join(contents.decode().splitlines()) + "\n"
    if _END_MARKER not in text:
        raise InputError(f"The LightGBM model file is truncated: it has no {_END_MARKER!r} line.")
    # With tree_sizes, LightGBM parses trees in threads, where any error aborts the process.
    text = re.sub(r"(?m)^tree_sizes=.*\n", "", text)
    header, *trees = _parse_blocks(text)
    _validate_model(header, trees)  # before LightGBM discards unknown fields
    features = {int(feature) for tree in trees for feature in tree["split_feature"].split()}
    validate_integrity(
        all(0 <= feature <= int(header["max_feature_idx"]) for feature in features),
        "a split has an invalid feature index",
    )
    validate_integrity(
        header["num_class"] == header["num_tree_per_iteration"], "num_class and num_tree_per_iteration differ"
    )
    return _parse_booster(lightgbm.Booster(model_str=text))


def _validate_model(header: dict[str, str], trees: list[dict[str, str]]) -> None:
    """Reject every objective, node type and field that this reader does not implement."""
    objective, *options = header.get("objective", "custom").split()
    has_known_options = all(option.partition(":")[0] in _CLASSIFIERS.get(objective, []) for option in options)
    if objective not in (*_CLASSIFIERS, *_REGRESSORS) or not has_known_options:
        raise create_unsupported_error(f"the objective {header.get('objective', 'custom')}")
    validate_names(header, HEADER_FIELDS, "LightGBM model field")
    validate_names([header["version"]], VERSIONS, "LightGBM model version")
    for tree in trees:
        if tree.get("is_linear", "0") != "0":
            raise create_unsupported_error("LightGBM's linear trees")
        decision_types = set(map(int, tree["decision_type"].split()))
        if any(bits & _CATEGORICAL for bits in decision_types):
            raise create_unsupported_error("categorical splits")
        if any(bits & _ZERO_IS_MISSING for bits in decision_types):
            raise create_unsupported_error("LightGBM's zero_as_missing")
        validate_names(decision_types, _DECISION_TYPES, "LightGBM decision_type")
        validate_names(tree, TREE_FIELDS, "LightGBM tree field")


def _parse_booster(booster: LibraryModel, estimator: LibraryModel = None) -> TreeModel:
    # Like `predict`, the text ends at the best iteration.
    header, *trees = _parse_blocks(booster.model_to_string())
    _validate_model(header, trees)
    if booster.pandas_categorical:  # ordered categories get numeric splits, on codes rather than values
        raise create_unsupported_error("LightGBM models fitted on categorical pandas columns")
    objective, *options = header["objective"].split()
    margin_count = int(header["num_tree_per_iteration"])
    score_count = max(margin_count, 2)
    scale = margin_count / max(len(trees), 1) if "average_output" in header else 1.0
    if objective == "binary":
        scale *= float(options[0].removeprefix("sigmoid:"))
    classes = None if objective in _REGRESSORS else getattr(estimator, "classes_", np.arange(score_count))
    if estimator is None:
        predict = partial(_predict_with_booster, booster, classes is not None)
        predict_raw = partial(booster.predict, raw_score=True)
    else:
        predict = partial(call_estimator, estimator)
        predict_raw = partial(call_estimator, estimator, raw_score=True)
    names = tuple(header["feature_names"].split(" "))
    return TreeModel(
        [
            _convert_tree(tree, scale, tree_index % margin_count + (margin_count == 1))
            for tree_index, tree in enumerate(trees)
        ],
        np.zeros(score_count),  # the first trees include the initial scores
        predict,
        booster.num_feature(),
        None if names == tuple(f"Column_{i}" for i in range(len(names))) else names,
        classes,
        _REGRESSORS.get(objective, Link.IDENTITY),
        compute_margins=partial(_compute_margins, predict_raw, scale),
    )


def _compute_margins(
    predict_raw: Callable[[FloatArray], AnyArray], scale: float, points: FloatArray
) -> AnyArray:
    """Multiply LightGBM's raw score by `scale`, a random forest's average and the sigmoid's slope."""
    return np.asarray(predict_raw(points) * scale)


def _parse_blocks(text: str) -> list[dict[str, str]]:
    """Return the fields of the header of `text`, and then those of each tree."""
    blocks = text.partition(f"\n{_END_MARKER}")[0].split("\nTree=")
    # A block's first line is "tree" or the index of the tree.
    return [dict(line.partition("=")[::2] for line in block.split("\n")[1:] if line) for block in blocks]


def _convert_tree(fields: dict[str, str], scale: float, output: int) -> Tree:
    """Convert `fields` to a Tree. LightGBM indexes splits and leaves separately; here leaves come last."""
    decision_type, feature, left, right = (
        np.array(fields[name].split(), dtype=np.int64)
        for name in ("decision_type", "split_feature", "left_child", "right_child")
    )
    threshold, values = (
        np.array(fields[name].split(), dtype=np.float64) for name in ("threshold", "leaf_value")
    )
    # If a feature had no NaN in training, NaN is treated as 0.
    missing_left = np.where(decision_type & _NAN_IS_MISSING, decision_type & _DEFAULT_LEFT, threshold >= 0)
    zero_threshold = np.where(threshold >= 0, _ZERO_THRESHOLD, np.nextafter(-_ZERO_THRESHOLD, -1))
    threshold = np.where(np.abs(threshold) <= _ZERO_THRESHOLD, zero_threshold, threshold)
    left, right = (np.where(child < 0, len(decision_type) + ~child, child) for child in (left, right))
    leaf_padding = np.full(len(values), LEAF)
    nodes = [
        np.concatenate([field, leaf_padding]) for field in (left, right, feature, threshold, missing_left)
    ]
    return Tree._make(
        [*nodes, np.concatenate([np.zeros(len(decision_type)), values * scale])[:, None], output]
    )


def _predict_with_booster(booster: LibraryModel, is_classifier: bool, points: FloatArray) -> AnyArray:
    output = np.asarray(booster.predict(points))
    if not is_classifier:
        return output
    return np.asarray(output.argmax(axis=1) if output.ndim == 2 else (output > 0.5).astype(np.int64))


READERS = {"Booster": read_booster, "LGBMClassifier": read_estimator, "LGBMRegressor": read_estimator}
