"""Selects and creates the backend for a model or a model file."""

import os
import pickle
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from provenn import limits
from provenn._core.files import read_bytes
from provenn.errors import InputError, MissingExtraError
from provenn.perturbation.backends.protocol import Backend, create_unsupported_error

if TYPE_CHECKING:
    from provenn.perturbation.backends.trees.ensemble import TreeModel

_TREE_LIBRARIES = ("sklearn", "xgboost", "lightgbm")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
_SUPPORTED_MODELS = (
    "model must be a KNeighborsClassifier, a scikit-learn tree, forest or gradient boosting estimator, an "
    "XGBoost or LightGBM model, or an ONNX network."
)


def create_backend(model: object, tolerance: float | None) -> Backend:
    library, class_name = type(model).__module__.partition(".")[0], type(model).__name__
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    if library == "onnx" or (path is not None and path.suffix.lower() == ".onnx"):
        from provenn.perturbation.backends.networks import NetworkBackend

        _validate_no_tolerance(tolerance)
        return NetworkBackend(model)
    if path is not None:
        return _create_tree_backend(_read_file(path), tolerance)
    # The class must match exactly, because a subclass may override `predict`.
    if class_name == "KNeighborsClassifier" and library in ("sklearn", "provenn"):
        from provenn.perturbation.backends.knn.backend import KnnBackend

        _validate_no_tolerance(tolerance)
        return KnnBackend(_validate_fitted(model), is_provenn=library == "provenn")
    readers = (
        import_module(f"provenn.perturbation.backends.trees.from_{library}").READERS
        if library in _TREE_LIBRARIES
        else {}
    )
    if class_name not in readers:
        advice = (
            "Pass its last step, and X as transformed by the preceding steps."
            if class_name == "Pipeline"
            else ""
        )
        raise InputError(f"{create_unsupported_error(class_name)} {advice or _SUPPORTED_MODELS}")
    return _create_tree_backend(
        readers[class_name](model if class_name == "Booster" else _validate_fitted(model)), tolerance
    )


def _validate_fitted[Estimator](model: Estimator) -> Estimator:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"The {type(model).__name__} has not been fitted.") from None
    return model


def _validate_no_tolerance(tolerance: float | None) -> None:
    if tolerance is not None:
        raise InputError(f"tolerance={tolerance} is for regressors, but the model is a classifier.")


def _create_tree_backend(tree_model: TreeModel, tolerance: float | None) -> Backend:
    from provenn.perturbation.backends.trees.backend import TreeClassifier
    from provenn.perturbation.backends.trees.probes import validate_margins
    from provenn.perturbation.backends.trees.regressor import TreeRegressor

    if tree_model.classes is not None:
        _validate_no_tolerance(tolerance)
    backend = (
        TreeRegressor(tree_model, tolerance or 0.0)
        if tree_model.classes is None
        else TreeClassifier(tree_model)
    )
    validate_margins(backend.ensemble, tree_model.compute_margins, tree_model.has_nan_support)
    return backend


def _read_file(path: Path) -> TreeModel:
    contents = read_bytes(path, limits.MAX_TREE_MODEL_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    if path.suffix.lower() in _PICKLE_SUFFIXES or contents.startswith(pickle.PROTO):
        raise InputError(
            f"{path} is a pickle, which can execute arbitrary code and is never loaded. Save the model "
            "with XGBoost's or LightGBM's save_model, or pass the fitted object to provenn.robustness in "
            "Python."
        )
    library = "xgboost" if contents.startswith(b"{") else "lightgbm" if contents.startswith(b"tree") else None
    if library is None:
        raise InputError(
            f"{path} is not a model file: expected XGBoost's JSON or UBJSON, LightGBM's text (both from "
            "save_model, in UTF-8) or a name that ends in .onnx."
        )
    try:
        reader = import_module(f"provenn.perturbation.backends.trees.from_{library}")
        tree_model: TreeModel = reader.read_file(contents)
    except ImportError as error:
        raise MissingExtraError(f"Reading {path} needs {library}. Run: pip install {library}") from error
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library raises its own error types, and those of its parser
        first_line = str(error).partition("\n")[0]
        cause = re.sub(r"^\[[\d:]+\] \S+ ", "", first_line)  # strips the timestamp and the source location
        raise InputError(
            f"{path} is not a complete model from {library}'s save_model: {cause:.200}"
        ) from error
    return tree_model
