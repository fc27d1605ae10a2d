"""Reads scikit-learn's trees, forests and gradient boosting."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from sklearn.utils import get_tags

from provenn._core.arrays import AnyArray, FloatArray
from provenn.perturbation.backends.estimators import (
    LibraryModel,
    call_estimator,
    get_feature_names,
    validate_estimator_schema,
)
from provenn.perturbation.backends.protocol import create_unsupported_error
from provenn.perturbation.backends.schema import validate_names
from provenn.perturbation.backends.trees.ensemble import Link, Tree, TreeModel
from provenn.perturbation.backends.trees.sklearn_schema import (
    FITTED_ATTRIBUTES,
    HISTOGRAM_NODE_FIELDS,
    HISTOGRAM_TREE_FIELDS,
    NODE_FIELDS,
    PARAMETERS,
    TREE_FIELDS,
)
from provenn_spec.trees import LEAF

_TREE_CLASSES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)
_LOSS_LINKS = {
    **dict.fromkeys(["HalfBinomialLoss", "HalfMultinomialLoss", "ExponentialLoss"], Link.IDENTITY),
    **dict.fromkeys(["HalfSquaredError", "AbsoluteError", "HuberLoss", "PinballLoss"], Link.IDENTITY),
    **dict.fromkeys(["HalfPoissonLoss", "HalfGammaLoss", "HalfTweedieLoss"], Link.EXP),
    "HalfTweedieLossIdentity": Link.IDENTITY,
}
_NUMERIC_SPLIT = 0


def read_tree(model: LibraryModel) -> TreeModel:
    _validate_estimator(model)
    values = _get_node_values(model, model)
    if not is_classifier(model):
        return _create_averaging_model(
            model, [_convert_tree(model, values, 1)], partial(call_estimator, model)
        )
    return _create_averaging_model(
        model, [_convert_tree(model, _compute_votes(values), 0)], partial(_predict_votes, model)
    )


def _compute_votes(probabilities: AnyArray) -> AnyArray:
    """One-hot encode the argmax of `probabilities`. It determines one tree's prediction without rounding."""
    return np.asarray(np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)])


def _predict_votes(model: LibraryModel, points: FloatArray) -> AnyArray:
    return _compute_votes(call_estimator(model, points, "predict_proba"))


def read_forest(model: LibraryModel) -> TreeModel:
    _validate_estimator(model)
    # A classifier's sums are not divided, because a positive divisor preserves their order.
    output, divisor = (0, 1) if is_classifier(model) else (1, len(model.estimators_))
    trees = [
        _convert_tree(estimator, _get_node_values(model, estimator) / divisor, output)
        for estimator in model.estimators_
    ]
    return _create_averaging_model(
        model, trees, partial(_sum_probabilities if is_classifier(model) else call_estimator, model)
    )


def _sum_probabilities(forest: LibraryModel, points: FloatArray) -> AnyArray:
    return np.asarray(call_estimator(forest, points, "predict_proba") * len(forest.estimators_))


def read_boosting(model: LibraryModel) -> TreeModel:
    _validate_estimator(model)
    init_estimator = model.init_
    is_constant = type(init_estimator) is DummyRegressor or (
        type(init_estimator) is DummyClassifier
        and init_estimator.strategy in ("prior", "most_frequent", "constant")
    )
    if not (is_constant or init_estimator == "zero"):
        raise create_unsupported_error(f"gradient boosting with init={init_estimator!r}")
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
    trees = [
        _convert_tree(tree, tree.tree_.value[:, 0] * model.learning_rate, output + (len(base) == 1))
        for stage in model.estimators_
        for output, tree in enumerate(stage)
    ]
    compute_margins = partial(
        call_estimator, model, method="decision_function" if is_classifier(model) else "predict"
    )
    return _create_tree_model(
        model,
        trees,
        _prepend_zero_score(base),
        compute_margins=compute_margins,
        link=_get_link(model),
        has_float32_inputs=True,
    )


def read_histogram_boosting(model: LibraryModel) -> TreeModel:
    _validate_estimator(model)
    base = model._baseline_prediction.ravel()
    trees = [
        _convert_histogram_tree(predictor, output + (len(base) == 1))
        for stage in model._predictors
        for output, predictor in enumerate(stage)
    ]
    compute_margins = partial(call_estimator, model, method="_raw_predict")
    return _create_tree_model(
        model, trees, _prepend_zero_score(base), compute_margins=compute_margins, link=_get_link(model)
    )


def _validate_estimator(model: LibraryModel) -> None:
    """Reject categorical features, and parameters and fitted attributes outside the allow-lists."""
    is_categorical = getattr(model, "is_categorical_", None)
    if is_categorical is not None and is_categorical.any():
        columns = np.flatnonzero(is_categorical).tolist()
        raise create_unsupported_error(f"categorical splits (categorical_features selects columns {columns})")
    validate_estimator_schema(model, PARAMETERS, FITTED_ATTRIBUTES, "scikit-learn")


def _get_link(model: LibraryModel) -> Link:
    loss_name = type(model._loss).__name__
    validate_names([loss_name], _LOSS_LINKS, "scikit-learn loss")
    return _LOSS_LINKS[loss_name]


def _convert_histogram_tree(predictor: LibraryModel, output: int) -> Tree:
    nodes = predictor.nodes
    validate_names(vars(predictor), HISTOGRAM_TREE_FIELDS, "scikit-learn tree field")
    validate_names(nodes.dtype.names, HISTOGRAM_NODE_FIELDS, "scikit-learn node field")
    if nodes["is_categorical"].any():
        raise create_unsupported_error("categorical splits")
    left = np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.int64))
    split_arrays = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
    return Tree(left, nodes["right"], *split_arrays, nodes["value"][:, None], output)


def _convert_tree(estimator: LibraryModel, values: AnyArray, output: int) -> Tree:
    if type(estimator) not in _TREE_CLASSES:
        raise create_unsupported_error(f"{type(estimator).__name__} in an ensemble")
    tree = estimator.tree_
    state = tree.__getstate__()
    validate_names(state, TREE_FIELDS, "scikit-learn tree field")
    validate_names(state["nodes"].dtype.names, NODE_FIELDS, "scikit-learn node field")
    split_kinds = tree.split_kind[tree.children_left != LEAF]
    if (is_unsupported := split_kinds != _NUMERIC_SPLIT).any():
        raise create_unsupported_error(
            f"categorical splits or other non-numeric ones (split_kind={split_kinds[is_unsupported][0]})"
        )
    split_arrays = tree.feature, tree.threshold, tree.missing_go_to_left
    return Tree(tree.children_left, tree.children_right, *split_arrays, values, output)


def _get_node_values(model: LibraryModel, estimator: LibraryModel) -> AnyArray:
    if model.n_outputs_ != 1:
        raise create_unsupported_error("models with several outputs")
    return np.asarray(estimator.tree_.value[:, 0])


def _prepend_zero_score(base: AnyArray) -> AnyArray:
    return np.append(0.0, base) if len(base) == 1 else base


def _create_averaging_model(
    model: LibraryModel, trees: list[Tree], compute_margins: Callable[[FloatArray], AnyArray]
) -> TreeModel:
    base = np.zeros(model.n_classes_ if is_classifier(model) else 2)
    return _create_tree_model(
        model, trees, base, compute_margins, has_float32_inputs=True, is_first_argmax=True
    )


def _create_tree_model(
    model: LibraryModel,
    trees: list[Tree],
    base: AnyArray,
    compute_margins: Callable[[FloatArray], AnyArray],
    link: Link = Link.IDENTITY,
    has_float32_inputs: bool = False,
    is_first_argmax: bool = False,
) -> TreeModel:
    return TreeModel(
        trees,
        base,
        partial(call_estimator, model),
        model.n_features_in_,
        get_feature_names(model),
        model.classes_ if is_classifier(model) else None,
        compute_margins=compute_margins,
        link=link,
        has_float32_inputs=has_float32_inputs,
        has_nan_support=get_tags(model).input_tags.allow_nan,
        is_first_argmax=is_first_argmax,
    )


READERS = {
    f"{family}{task}": reader
    for family, reader in {
        "DecisionTree": read_tree,
        "ExtraTree": read_tree,
        "RandomForest": read_forest,
        "ExtraTrees": read_forest,
        "GradientBoosting": read_boosting,
        "HistGradientBoosting": read_histogram_boosting,
    }.items()
    for task in ("Classifier", "Regressor")
}
