"""The input of `provenn robustness`: option values, the model, the rows and their labels.

pandas and the model libraries are imported inside the functions, so that `--help` starts quickly.
"""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from provenn.errors import InputError
from provenn_cli.terminal import print_diagnostic

if TYPE_CHECKING:
    import pandas as pd

    from provenn import KNeighborsClassifier
    from provenn.perturbation.api import LoadedModel
    from provenn.perturbation.backends.protocol import Backend
    from provenn_cli.options import TableSource

FEATURE_VALUES_HELP = "One number, one per feature (0.1,0,2), or by name (age=1,dose=0.5)."


class Metric(StrEnum):
    EUCLIDEAN = "euclidean"
    MANHATTAN = "manhattan"
    CHEBYSHEV = "chebyshev"


def parse_feature_values(text: str, option: str) -> float | list[float] | dict[str, float]:
    if re.fullmatch(r"-?0,\d+", text.strip()):
        raise InputError(f"In {option} {text}, write a decimal point, or 0.0 for the first of two features.")
    assignments = [assignment.rpartition("=") for assignment in text.split(",")]
    try:
        values = [float(value) for _, _, value in assignments]
    except ValueError:
        raise InputError(f"Cannot parse {option} {text!r}. {FEATURE_VALUES_HELP}") from None
    names = [name.strip() for name, _, _ in assignments]
    if not any(names):
        return values if len(values) > 1 else values[0]
    if not all(names) or len(set(names)) < len(names):
        raise InputError(f"In {option} {text!r}, name every feature once, or none.")
    return dict(zip(names, values, strict=True))


def read_inputs(
    model_path: str,
    data_path: str,
    sources: Sequence[TableSource],
    *,
    feature_names: list[str] | None,
    label: str | None,
    tolerance: float | None,
    k: int | None,
    metric: Metric | None,
    exact_labels: bool,
) -> tuple[LoadedModel, pd.DataFrame, pd.Series | None]:
    """Return the model, the feature columns of the data, and its labels if it has any.

    `sources` describes the files `model_path` and `data_path`. A table as the model is KNN's training data.
    """
    from provenn._core.columns import find_column
    from provenn.perturbation.api import load_model
    from provenn_cli.tables import has_table_suffix, read_tables
    from provenn_cli.tables.labels import validate_label_spelling

    if is_knn := has_table_suffix(model_path):
        train, table = read_tables(sources, used_columns=feature_names, code_columns=[label] if label else [])
        if label is not None and not exact_labels:
            labeled_tables = [frame for frame in (train, table) if _has_column(frame, label)]
            validate_label_spelling(*(frame[find_column(label, frame.columns)] for frame in labeled_tables))
        classifier = _fit_knn(train, model_path, label, feature_names, k or 5, metric or Metric.EUCLIDEAN)
        model = load_model(classifier, tolerance)
        feature_names, label = None, label if _has_column(table, label) else None
    elif k is not None or metric is not None:
        raise InputError(f"-k and --metric are for KNN, but MODEL {model_path} is not a training table.")
    else:
        model = load_model(model_path, tolerance)
        [table] = read_tables(sources[1:], used_columns=feature_names or model.backend.feature_names)
    labels = None if label is None else table.pop(find_column(label, table.columns, data_path))
    rows = _select_feature_columns(table, feature_names, model.backend, data_path)
    if labels is not None and hasattr(model.backend, "classes"):
        _validate_known_labels(labels, model.backend.classes.tolist(), data_path, is_knn)
    return model, rows, labels


def _has_column(table: pd.DataFrame, name: str | None) -> bool:
    from provenn._core.columns import normalize_name

    return name is not None and normalize_name(name) in map(normalize_name, table.columns)


def _fit_knn(
    train: pd.DataFrame,
    source_name: str,
    label: str | None,
    feature_names: list[str] | None,
    k: int,
    metric: Metric,
) -> KNeighborsClassifier:
    import pandas as pd

    from provenn import KNeighborsClassifier
    from provenn._core.columns import convert_to_matrix, find_column, select_columns, select_default_features
    from provenn._core.labels import validate_class_labels

    if label is None:
        raise InputError(
            f"{source_name} is a table, so the model is KNN. Name its labels with --label COLUMN."
        )
    labels = train.pop(find_column(label, train.columns, source_name))
    if labels.isna().any():
        raise InputError(f"In {source_name}, the label of data row {labels.isna().argmax() + 1} is missing.")
    validate_class_labels(labels, source_name, "robustness checks KNN as a classifier.")
    if not feature_names:
        feature_names = select_default_features(train, source_name=source_name)
        omitted_names = ", ".join(repr(name) for name in train if name not in feature_names)
        omission = omitted_names and f" Omitted as non-numeric: {omitted_names}."
        print_diagnostic(f"Features: {', '.join(map(repr, feature_names))}.{omission}")
    points = convert_to_matrix(select_columns(train, feature_names, source_name), source_name)
    classifier = KNeighborsClassifier(k, metric=str(metric))
    return classifier.fit(pd.DataFrame(points, columns=feature_names), labels.to_numpy())


def _validate_known_labels(labels: pd.Series, classes: list[object], source_name: str, is_knn: bool) -> None:
    """Reject `labels` outside `classes`, or warn for KNN.

    A model file stores only class indices, so any other label would count as a misclassification.
    """
    unknown_labels = [label for label in labels.dropna().unique().tolist() if label not in classes]
    if unknown_labels and is_knn:
        print_diagnostic(
            f"No training row has the label {unknown_labels[0]!r} of {source_name}, so it is never predicted."
        )
    elif unknown_labels:
        raise InputError(
            f"{source_name} has the label {unknown_labels[0]!r}, but the model's classes are 0 to "
            f"{len(classes) - 1}. Use the label encoding of the training data."
        )


def _select_feature_columns(
    table: pd.DataFrame, requested_names: list[str] | None, backend: Backend, source_name: str
) -> pd.DataFrame:
    """Select `requested_names` from `table`, or else the model's features, or else the numeric columns."""
    from provenn._core.columns import select_columns, select_default_features

    model_names = backend.feature_names
    if requested_names is not None:
        columns = select_columns(table, requested_names, source_name)
        if model_names is None or len(model_names) != len(requested_names):
            return columns
        has_model_name = any(_has_column(columns, name) for name in model_names)
        return columns if has_model_name else columns.set_axis(list(model_names), axis=1)
    if model_names is not None:
        # Lists of epsilons and bounds are in the model's order, so the columns must be too.
        has_all_features = all(_has_column(table, name) for name in model_names)
        return select_columns(table, model_names, source_name) if has_all_features else table
    numeric_names = select_default_features(table, source_name=source_name)
    feature_names = [name for name in table if name in numeric_names or table[name].isna().all()]
    if len(feature_names) != backend.feature_count:
        raise InputError(
            f"The model takes {backend.feature_count} features, but {source_name} has {len(feature_names)} "
            "numeric columns. Name the labels with --label, or the features in the model's order with "
            "--features."
        )
    return table[feature_names]
