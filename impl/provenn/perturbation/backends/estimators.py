"""Calls to, and validation of, estimators that follow scikit-learn's conventions."""

import ast
import inspect
import sys
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn.perturbation.backends.schema import validate_names

# An estimator, booster or tree of scikit-learn, XGBoost or LightGBM, which have no usable type hints.
type LibraryModel = Any

_VALIDATION_MODULE = "sklearn.utils.validation"  # its functions set attributes on every estimator


def get_feature_names(model: LibraryModel) -> tuple[str, ...] | None:
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def call_estimator(
    model: LibraryModel, points: FloatArray, method: str = "predict", **options: object
) -> AnyArray:
    """Call `method` of `model` on `points`, with the column names that `model` was fitted on."""
    names = get_feature_names(model)
    rows = points if names is None else pd.DataFrame(points, columns=names)
    return np.asarray(getattr(model, method)(rows, **options))


def find_class_indices(classes: AnyArray, labels: AnyArray) -> IndexArray:
    """Return the index of each of `labels` in `classes`, which need not be sorted."""
    order = np.argsort(classes)
    return np.asarray(order[np.searchsorted(classes, labels, sorter=order) % len(order)])


def validate_estimator_schema(
    model: LibraryModel, parameters: Collection[str], attributes: Collection[str], library: str
) -> None:
    """Raise InputError if `model` has a parameter or a fitted attribute outside the allow-lists.

    An attribute that the code of the estimator never references was added by the user. It cannot change
    `predict`, so it is accepted.
    """
    validate_names(model.get_params(deep=False), parameters, f"{library} parameter")
    fitted_names = {name for name in vars(model) if name.endswith("_") and not name.startswith("_")}
    if unknown_names := fitted_names.difference(attributes):
        referenced_names = collect_referenced_names(model.__class__)
        validate_names(unknown_names & referenced_names, attributes, f"{library} attribute")


@cache
def collect_referenced_names(estimator_class: type) -> frozenset[str]:
    """Return the attribute names and string literals in the code of `estimator_class`.

    That code is the class, its bases, the functions of their modules, and scikit-learn's validation.
    """
    bases = {(base.__module__, base.__name__) for base in estimator_class.__mro__[:-1]}
    nodes = [
        node
        for module_name in {_VALIDATION_MODULE, *(name for name, _ in bases)}
        for statement in ast.parse(inspect.getsource(sys.modules[module_name])).body
        if not isinstance(statement, ast.ClassDef) or (module_name, statement.name) in bases
        for node in ast.walk(statement)
    ]
    literals = (
        node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    return frozenset([*literals, *(node.attr for node in nodes if isinstance(node, ast.Attribute))])
