"""Reads XGBoost's estimators, boosters and model files."""

import json
import re
from functools import partial

import numpy as np

from provenn._core.arrays import AnyArray, FloatArray
from provenn.perturbation.backends.estimators import LibraryModel, call_estimator
from provenn.perturbation.backends.protocol import create_unsupported_error
from provenn.perturbation.backends.schema import JsonObject, validate_fields, validate_names
from provenn.perturbation.backends.trees import ubjson
from provenn.perturbation.backends.trees.ensemble import (
    FLOAT32_ROUNDOFF,
    Link,
    Tree,
    TreeModel,
    validate_integrity,
)
from provenn.perturbation.backends.trees.xgboost_schema import (
    CONFIG_SCHEMA,
    ESTIMATOR_PARAMETERS,
    MODEL_SCHEMA,
)

_CLASSIFIERS = {
    "binary:logistic": Link.LOGISTIC,
    "binary:hinge": Link.IDENTITY,
    "multi:softprob": Link.IDENTITY,
    "multi:softmax": Link.IDENTITY,
}
_REGRESSORS = {
    "reg:squarederror": Link.IDENTITY,
    "reg:squaredlogerror": Link.IDENTITY,
    "reg:pseudohubererror": Link.IDENTITY,
    "reg:absoluteerror": Link.IDENTITY,
    "reg:quantileerror": Link.IDENTITY,
    "reg:logistic": Link.LOGISTIC,
    "binary:logistic": Link.LOGISTIC,
    "reg:gamma": Link.EXP,
    "reg:tweedie": Link.EXP,
    "count:poisson": Link.EXP,
}
_NUMERIC_SPLIT, _CATEGORICAL_SPLIT = 0, 1
_MIN_PROBABILITY = np.float32(1e-6)  # XGBoost's kRtEps


def read_estimator(model: LibraryModel) -> TreeModel:
    """Read the rounds that `model.predict` uses: up to the best round, after early stopping."""
    if model.missing is not None and not np.isnan(model.missing):
        raise create_unsupported_error(f"XGBoost's missing={model.missing}")
    # Keyword arguments only reach the booster, whose configuration lists those that it uses.
    parameters = model.get_params().keys() - (getattr(model, "kwargs", None) or {}).keys()
    validate_names(parameters, ESTIMATOR_PARAMETERS, "XGBoost parameter")
    booster = model.get_booster()
    is_classifier = type(model).__name__.endswith("Classifier")
    if is_classifier and model.n_classes_ == 2 and model.objective == "multi:softprob":
        raise create_unsupported_error("multi:softprob on two classes, for which predict returns no labels")
    return _parse_booster(booster, _get_best_round_count(booster), is_classifier, model)


def read_booster(booster: LibraryModel) -> TreeModel:
    """Read every round of `booster`, as `Booster.predict` does."""
    return _parse_booster(booster, booster.num_boosted_rounds())


def read_file(contents: bytes) -> TreeModel:
    """Read `contents` with the semantics of the estimator or booster that saved the file."""
    import xgboost

    parse_document = json.loads if re.match(rb'{\s*"', contents) else ubjson.parse_ubjson
    document = parse_document(contents)
    _validate_model(document)  # before XGBoost discards unknown fields
    _validate_indices(document["learner"])
    booster = xgboost.Booster(model_file=bytearray(contents))
    estimator = booster.attr("scikit_learn")
    if estimator is None:
        return read_booster(booster)
    return _parse_booster(
        booster, _get_best_round_count(booster), json.loads(estimator)["_estimator_type"] == "classifier"
    )


def _validate_model(document: JsonObject) -> None:
    """Reject every booster, objective, node type and field that this reader does not implement."""
    booster, objective = document["learner"]["gradient_booster"], document["learner"]["objective"]["name"]
    if booster["name"] not in ("gbtree", "dart"):
        raise create_unsupported_error(f"XGBoost's {booster['name']} booster")
    if objective not in _CLASSIFIERS | _REGRESSORS:
        raise create_unsupported_error(f"the objective {objective}")
    for tree in booster.get("gbtree", booster)["model"]["trees"]:
        _validate_tree(tree)
    validate_fields(document, MODEL_SCHEMA, "XGBoost model field")


def _validate_indices(learner: JsonObject) -> None:
    """Validate the indices that XGBoost dereferences on loading, where an invalid one crashes the process."""
    booster, class_count = learner["gradient_booster"], int(learner["learner_model_param"]["num_class"])
    model = booster.get("gbtree", booster)["model"]
    trees = model["trees"]
    weights = booster.get("weight_drop", model.get("weight_drop"))
    validate_integrity(not weights or len(weights) == len(trees), "weight_drop and trees differ in length")
    validate_integrity(not trees or class_count <= len(trees), "num_class exceeds the tree count")
    validate_integrity(
        all(0 <= index <= len(trees) for index in model.get("iteration_indptr", [])),
        "iteration_indptr is out of range",
    )
    validate_integrity(
        sorted(tree["id"] for tree in trees) == list(range(len(trees))),
        "the tree ids are not a permutation of 0 to n - 1",
    )
    for tree in trees:
        children, node_count = [*tree["left_children"], *tree["right_children"]], len(tree["parents"])
        validate_integrity(
            min(children) >= -1 and max(children) < node_count, "a child index is outside its tree"
        )
        validate_integrity(
            all(0 <= index < node_count for index in tree["parents"][1:]),
            "a parent index is outside its tree",
        )


def _get_best_round_count(booster: LibraryModel) -> int:
    best_iteration = booster.attr("best_iteration")
    return int(booster.num_boosted_rounds() if best_iteration is None else int(best_iteration) + 1)


def _parse_booster(
    booster: LibraryModel, round_count: int, is_classifier: bool | None = None, estimator: LibraryModel = None
) -> TreeModel:
    document = json.loads(booster.save_raw("json"))
    _validate_model(document)
    validate_fields(json.loads(booster.save_config()), CONFIG_SCHEMA, "XGBoost parameter")
    learner = document["learner"]
    model = learner["gradient_booster"]["model"]
    if estimator is not None and model["cats"]["sorted_idx"]:  # its predict rejects numeric columns
        raise create_unsupported_error("XGBoost estimators fitted on categorical columns")
    parameters, objective = learner["learner_model_param"], learner["objective"]["name"]
    if is_classifier is None:
        is_classifier = objective in _CLASSIFIERS
    link = (_CLASSIFIERS if is_classifier else _REGRESSORS).get(objective)
    if link is None:
        raise create_unsupported_error(
            f"the objective {objective} in a {'classifier' if is_classifier else 'regressor'}"
        )
    if int(parameters["num_target"]) > 1:
        raise create_unsupported_error("models with several outputs")

    margin_count = max(int(parameters["num_class"]), 1)
    base_score = np.array(json.loads(parameters["base_score"]), dtype=np.float32).astype(np.float64)
    base = np.broadcast_to(_convert_base_score(base_score, link), margin_count)
    classes = np.arange(max(margin_count, 2)) if is_classifier else None
    if estimator is None:
        predict = partial(_predict_with_booster, booster, round_count, is_classifier)
        compute_margins = partial(_run_booster, booster, round_count, "margin")
    else:
        predict = partial(call_estimator, estimator)
        compute_margins = partial(call_estimator, estimator, output_margin=True)
    return TreeModel(
        _convert_trees(model, round_count, first_output=int(margin_count == 1)),
        np.append(0.0, base) if margin_count == 1 else base,
        predict,
        int(parameters["num_feature"]),
        tuple(booster.feature_names) if booster.feature_names else None,
        classes,
        link,
        # dart's weights add up to two roundings per tree.
        roundoff=FLOAT32_ROUNDOFF * (3 if model.get("weight_drop") else 1),
        has_float32_inputs=True,
        compute_margins=compute_margins,
        has_softmax_margins=margin_count > 1,
    )


def _convert_base_score(base_score: FloatArray, link: Link) -> FloatArray:
    """Convert `base_score`, which is stored as a prediction, to a margin."""
    if link is Link.LOGISTIC:
        # XGBoost's own float32 formula, which loses precision near 1.
        one = np.float32(1)
        probability = np.clip(base_score.astype(np.float32), _MIN_PROBABILITY, one - _MIN_PROBABILITY)
        return -np.log((one / probability - one).astype(np.float64))
    if link is Link.EXP:
        validate_integrity((base_score > 0).all(), f"base_score={base_score.min():g} has no finite logarithm")
        return np.log(base_score)
    return base_score


def _convert_trees(model: JsonObject, round_count: int, first_output: int) -> list[Tree]:
    tree_count = model["iteration_indptr"][round_count]
    weights = np.array(model.get("weight_drop") or np.ones(tree_count), dtype=np.float32)
    return [
        _convert_tree(tree, float(weight), first_output + output)
        for tree, weight, output in zip(
            model["trees"][:tree_count], weights, model["tree_info"], strict=False
        )
    ]


def _validate_tree(tree: JsonObject) -> None:
    split_types = set(tree.get("split_type", []))
    if _CATEGORICAL_SPLIT in split_types or tree.get("categories_nodes"):
        raise create_unsupported_error("categorical splits")
    validate_names(split_types, [_NUMERIC_SPLIT], "XGBoost split_type")
    if (leaf_size := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        raise create_unsupported_error('multi_strategy="multi_output_tree"')
    validate_integrity(leaf_size >= 0, f"size_leaf_vector={leaf_size} is negative")


def _convert_tree(tree: JsonObject, weight: float, output: int) -> Tree:
    # This float32 list contains both the thresholds and the leaf values.
    split_conditions = np.array(tree["split_conditions"], dtype=np.float32)
    return Tree(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.nextafter(split_conditions, np.float32(-np.inf)),  # XGBoost compares with <
        np.array(tree["default_left"]),
        split_conditions.astype(np.float64)[:, None] * weight,
        output,
    )


def _run_booster(booster: LibraryModel, round_count: int, predict_type: str, points: FloatArray) -> AnyArray:
    return np.asarray(
        booster.inplace_predict(
            points, iteration_range=(0, round_count), predict_type=predict_type, validate_features=False
        )
    )


def _predict_with_booster(
    booster: LibraryModel, round_count: int, is_classifier: bool, points: FloatArray
) -> AnyArray:
    output = _run_booster(booster, round_count, "value", points)
    if not is_classifier:
        return output
    # multi:softmax and binary:hinge return labels, which `rint` preserves. 0.5 rounds to class 0.
    return np.asarray(output.argmax(axis=1) if output.ndim == 2 else np.rint(output).astype(np.int64))


READERS = {
    "Booster": read_booster,
    **dict.fromkeys(["XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor"], read_estimator),
}
