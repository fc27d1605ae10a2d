"""Classifiers: a plurality vote of the neighbors' labels."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn._core.validation import InputTypeError, validate_unmasked
from provenn.errors import InputError
from provenn.neighbors.estimators.base import Algorithm
from provenn.neighbors.estimators.metrics import Metric, MetricParameters
from provenn.neighbors.estimators.queries import KNeighborsMixin, RadiusNeighborsMixin
from provenn.neighbors.estimators.search import MatrixLike, Neighborhoods
from provenn.neighbors.estimators.supervised import (
    SupervisedBase,
    Weights,
    is_plain_array,
    validate_score_arguments,
)
from provenn.neighbors.estimators.voting import (
    compute_vote_fractions,
    compute_winners,
    encode_labels,
    validate_class_indices,
)


class _Classifier(ClassifierMixin, SupervisedBase):  # type: ignore[misc]
    classes_: AnyArray | list[AnyArray]
    _y: IndexArray
    _target_dtype_kinds, _target_description = "iu", "integer indices into classes_"

    def _fit_targets(self, y: AnyArray) -> None:
        if y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Flatten it with ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
            y = y.ravel()
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.outputs_2d_ = y.ndim == 2
        if self.outputs_2d_:
            classes, class_indices = zip(*map(encode_labels, y.T), strict=True)
            self.classes_, self._y = list(classes), np.stack(class_indices).T
        else:
            self.classes_, self._y = encode_labels(y)

    def _get_outputs(self) -> list[tuple[AnyArray, IndexArray]]:
        """Return, for each output, the classes and the class index of each training row."""
        if isinstance(self.classes_, list):
            return list(zip(self.classes_, self._y.T, strict=True))
        return [(self.classes_, self._y)]

    def _validate_fitted_attributes(self, data_shape: tuple[int, ...]) -> None:
        super()._validate_fitted_attributes(data_shape)
        is_2d, classes = self._y.ndim == 2, getattr(self, "classes_", None)
        if getattr(self, "outputs_2d_", None) is not is_2d:
            raise InputError(f"outputs_2d_ must be {is_2d} for _y of shape {self._y.shape}. Call fit again.")
        if not is_2d:
            _validate_classes(classes)
        elif isinstance(classes, list) and len(classes) == self._y.shape[1]:
            for output_classes in classes:
                _validate_classes(output_classes)
        else:
            raise InputError(f"classes_ must be a list of {self._y.shape[1]} arrays. Call fit again.")

    def _validate_target_values(self) -> None:
        for classes, class_indices in self._get_outputs():
            validate_class_indices(class_indices, len(classes))

    def score(self, X: MatrixLike | None, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy of `predict(X)` against `y`.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.
        y : array_like
            The true targets.
        sample_weight : array_like of shape (n_queries,), optional
            The weight of each query.

        Returns
        -------
        float
            The weighted fraction of queries whose labels are all correct.

        Examples
        --------
        >>> from provenn import KNeighborsClassifier
        >>> model = KNeighborsClassifier(1).fit([[0], [1], [5]], ["a", "a", "b"])
        >>> model.score([[0], [4]], ["a", "a"])
        0.5
        """
        validate_score_arguments(y, sample_weight)
        return float(super().score(X, y, sample_weight))

    def predict(self, X: MatrixLike | None) -> AnyArray:
        """Predict the label with the highest vote count or weight. A tie goes to the lowest label.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.

        Returns
        -------
        ndarray, shape (n_queries,) or (n_queries, n_outputs)
            The labels.

        Raises
        ------
        InputError
            If a query has no neighbor within `radius`, and `outlier_label` is None.

        Examples
        --------
        >>> from provenn import KNeighborsClassifier
        >>> model = KNeighborsClassifier(1).fit([[0], [1], [5]], ["a", "a", "b"])
        >>> model.predict([[0], [4]]).tolist()
        ['a', 'b']
        """
        neighborhoods = self._find_neighborhoods(X)
        weights, is_outlier = self._compute_weights(neighborhoods), neighborhoods.neighbor_counts == 0
        predictions = []
        for output, (classes, class_indices) in enumerate(self._get_outputs()):
            labels = classes[
                compute_winners(
                    class_indices[neighborhoods.rows], weights, neighborhoods.starts, len(classes)
                )
            ]
            if np.count_nonzero(is_outlier):
                labels = np.where(
                    is_outlier, np.array(self._get_outlier_label(output, neighborhoods)), labels
                )
            predictions.append(labels)
        return np.stack(predictions, axis=1) if self.outputs_2d_ else predictions[0]

    def predict_proba(self, X: MatrixLike | None) -> FloatArray | list[FloatArray]:
        """Compute each class's fraction of the vote.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n_queries, n_features), or None
            The queries. With None, each training row is a query, and is not its own neighbor.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list with one for each output
            The fractions, in the order of `classes_`.

        Examples
        --------
        >>> from provenn import KNeighborsClassifier
        >>> model = KNeighborsClassifier(2).fit([[0], [1], [5]], ["a", "a", "b"])
        >>> model.predict_proba([[4]]).tolist()
        [[0.5, 0.5]]
        """
        neighborhoods = self._find_neighborhoods(X)
        weights, is_outlier = self._compute_weights(neighborhoods), neighborhoods.neighbor_counts == 0
        output_probabilities = []
        for output, (classes, class_indices) in enumerate(self._get_outputs()):
            probabilities = compute_vote_fractions(
                class_indices[neighborhoods.rows], weights, neighborhoods.starts, len(classes)
            )
            if np.count_nonzero(is_outlier):
                label = self._get_outlier_label(output, neighborhoods)
                probabilities[is_outlier] = classes == label
                if label not in classes:
                    message = (
                        f"Outlier label {label} is not in training classes, so outliers' probabilities are 0."
                    )
                    warnings.warn(message, stacklevel=2)
            output_probabilities.append(probabilities)
        return output_probabilities if self.outputs_2d_ else output_probabilities[0]

    def _get_outlier_label(self, output: int, neighborhoods: Neighborhoods) -> object:
        labels = getattr(self, "outlier_label_", None)
        if labels is None:
            raise InputError(
                f"No neighbors found for test samples {np.flatnonzero(neighborhoods.neighbor_counts == 0)}. "
                "Use a larger radius, or set outlier_label."
            )
        if (
            not isinstance(labels, list)
            or len(labels) != len(self._get_outputs())
            or np.asarray(labels[output]).ndim
        ):
            raise InputError(f"outlier_label_ must be a list of one label for each output, not {labels!r}")
        return labels[output]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsClassifier(KNeighborsMixin, _Classifier):
    """Classifier by a vote of the k nearest training rows, with scikit-learn's interface.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of neighbors of each query.
    weights : {"uniform", "distance"}, callable or None, default "uniform"
        The weight of each neighbor: 1, 1 / distance, or a function of the array of distances.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Validated and ignored. The algorithm is selected from the data.
    leaf_size : int, default 30
        Validated and ignored.
    metric : str, callable or DistanceMetric, default "minkowski"
        A metric that scikit-learn's neighbor estimators accept, including "precomputed".
    p : float or None, default 2
        The order of the Minkowski metric.
    metric_params : dict, optional
        Keyword arguments of the metric. `{"boxsize": L}` makes a Minkowski metric periodic.
    n_jobs : int, optional
        The number of threads, or -1 for one per core. None means one thread for up to 15 columns, and
        the OpenMP thread count for more.

    Attributes
    ----------
    classes_ : ndarray or list of ndarray
        The sorted classes, of each output if there are several.
    outputs_2d_ : bool
        Whether `y` had several columns.
    effective_metric_ : str or callable
        The metric in use, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        Its keyword arguments.
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and columns.
    feature_names_in_ : ndarray of str
        The column names, if `X` was a data frame with string column names.

    Examples
    --------
    >>> from provenn import KNeighborsClassifier
    >>> KNeighborsClassifier(3).fit([[0], [1], [5]], ["a", "a", "b"]).predict([[4]]).tolist()
    ['a']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)


class RadiusNeighborsClassifier(RadiusNeighborsMixin, _Classifier):
    """Classifier by a vote of the training rows within a radius, with scikit-learn's interface.

    Parameters
    ----------
    radius : float, default 1.0
        The inclusive radius of each query.
    weights : {"uniform", "distance"}, callable or None, default "uniform"
        The weight of each neighbor: 1, 1 / distance, or a function of the array of distances.
    outlier_label : label, list of labels, "most_frequent" or None, default None
        The label of a query without neighbors, for each output. With None, such a query is an error.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default "auto"
        Validated and ignored. The algorithm is selected from the data.
    leaf_size : int, default 30
        Validated and ignored.
    metric : str, callable or DistanceMetric, default "minkowski"
        A metric that scikit-learn's neighbor estimators accept, including "precomputed".
    p : float or None, default 2
        The order of the Minkowski metric.
    metric_params : dict, optional
        Keyword arguments of the metric. `{"boxsize": L}` makes a Minkowski metric periodic.
    n_jobs : int, optional
        The number of threads, or -1 for one per core. None means one thread for up to 15 columns, and
        the OpenMP thread count for more.

    Attributes
    ----------
    classes_ : ndarray or list of ndarray
        The sorted classes, of each output if there are several.
    outputs_2d_ : bool
        Whether `y` had several columns.
    outlier_label_ : list or None
        The outlier label of each output.
    effective_metric_ : str or callable
        The metric in use, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        Its keyword arguments.
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and columns.
    feature_names_in_ : ndarray of str
        The column names, if `X` was a data frame with string column names.

    Examples
    --------
    >>> from provenn import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(1.5, outlier_label="none").fit([[0], [1], [5]], ["a", "a", "b"])
    >>> model.predict([[4], [20]]).tolist()
    ['b', 'none']
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        outlier_label: Hashable | Sequence[Hashable] | AnyArray = None,
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: MetricParameters | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _fit_targets(self, y: AnyArray) -> None:
        super()._fit_targets(y)
        outlier_label, outputs = self.outlier_label, self._get_outputs()
        validate_unmasked(outlier_label, "outlier_label")
        self.outlier_label_: list[object] | None = None
        if isinstance(outlier_label, str) and outlier_label == "most_frequent":
            self.outlier_label_ = [
                classes[np.bincount(class_indices).argmax()] for classes, class_indices in outputs
            ]
        elif outlier_label is not None:
            labels: list[object] = (
                list(outlier_label)
                if np.iterable(outlier_label) and not isinstance(outlier_label, str)
                else [outlier_label] * len(outputs)
            )
            if len(labels) != len(outputs):
                raise InputError(
                    f"The length of outlier_label is {len(labels)}, but y has {len(outputs)} outputs"
                )
            for label, (classes, _) in zip(labels, outputs, strict=True):
                if np.asarray(label).ndim != 0 or not _has_class_type(label, classes):
                    raise InputTypeError(
                        f"outlier_label {label!r} is not a scalar of the type of classes {classes}"
                    )
            self.outlier_label_ = labels


def _validate_classes(classes: object) -> None:
    if not is_plain_array(classes) or classes.ndim != 1:
        raise InputError(
            f"classes_ must be a 1-D array for each output, not {classes!r:.60}. Call fit again."
        )


def _has_class_type(label: object, classes: AnyArray) -> bool:
    if classes.dtype.kind == "U":
        return isinstance(label, str)
    return bool(np.append(classes, np.asarray(label)).dtype.kind == classes.dtype.kind)
