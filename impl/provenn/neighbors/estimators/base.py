"""The base class of the estimators: input validation, fitting and pickling."""

from functools import cache
from numbers import Integral
from typing import Literal, TypeGuard, get_args

import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import validate_data
from threadpoolctl import ThreadpoolController

from provenn._core.arrays import AnyArray
from provenn._core.dataframes import is_dataframe
from provenn._core.parallel.jobs import resolve_worker_count
from provenn._core.validation import (
    MAX_EXACT_INTEGER,
    InputTypeError,
    NotFiniteError,
    validate_choice,
    validate_numeric_array,
    validate_positive_int,
    validate_unmasked,
)
from provenn.errors import InputError
from provenn.neighbors.estimators.metrics import Metric, MetricParameters, create_search, resolve_metric
from provenn.neighbors.estimators.search import Matrix, MatrixLike, Search, SparseMatrix
from provenn.neighbors.estimators.sparse_input import convert_to_valid_csr
from provenn.neighbors.estimators.sphere import is_haversine, validate_radians
from provenn.neighbors.kdtree import KDTree
from provenn.neighbors.pickling import validate_fields, validate_state
from provenn.neighbors.validation import count_available_cores, is_float_matrix

type Algorithm = Literal["auto", "ball_tree", "kd_tree", "brute"]
type TrainingData = MatrixLike | KDTree | NeighborsBase

PICKLE_FORMAT = 1
_ALGORITHMS = get_args(Algorithm.__value__)
_INDEXED_METRICS = ("euclidean", "manhattan", "chebyshev")
_FITTED_ATTRIBUTES = ("effective_metric_", "effective_metric_params_")
_MAX_SERIAL_COLUMNS = 15  # with more, scikit-learn uses every OpenMP thread regardless of n_jobs


class NeighborsBase(MultiOutputMixin, BaseEstimator):  # type: ignore[misc]
    """The estimators' base class. `algorithm` and `leaf_size` are accepted for compatibility and ignored."""

    _search: Search

    def __init__(
        self,
        algorithm: Algorithm,
        leaf_size: int,
        metric: Metric,
        p: float | None,
        metric_params: MetricParameters | None,
        n_jobs: int | None,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _fit_data(self, X: TrainingData) -> None:
        self.__dict__.pop("_search", None)  # a failed fit leaves the estimator unfitted
        self._validate_parameters()
        self.effective_metric_, self.effective_metric_params_ = resolve_metric(
            self.metric, self.p, self.metric_params
        )
        X = _extract_training_data(X)
        # `Index` validates its own copy, which saves a pass over the data.
        is_validation_deferred = is_float_matrix(X) and self.effective_metric_ in _INDEXED_METRICS
        points = self._validate_points(X, reset=True, is_validation_deferred=is_validation_deferred)
        self.n_samples_fit_ = int(points.shape[0])
        try:
            self._build_search(points)
        except NotFiniteError:
            self._convert_matrix(X)  # raises with scikit-learn's message
            raise

    def _build_search(self, points: Matrix) -> None:
        self._search = create_search(
            points, self.effective_metric_, self.effective_metric_params_, self.leaf_size
        )

    def _validate_parameters(self) -> None:
        validate_choice(self.algorithm, "algorithm", *_ALGORITHMS)
        validate_positive_int(self.leaf_size, "leaf_size")
        self._validate_n_jobs()

    def _validate_n_jobs(self) -> None:
        if not (self.n_jobs is None or isinstance(self.n_jobs, Integral)):
            raise InputTypeError(f"n_jobs must be an integer or None, not {self.n_jobs!r}")

    @property
    def _fit_X(self) -> Matrix:
        """A copy of the training data, because compiled code reads the search's own arrays."""
        return self._search.data.copy()

    def __sklearn_is_fitted__(self) -> bool:
        return "_search" in self.__dict__

    def _validate_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        self._validate_fitted_attributes(self._search.shape)

    def _validate_fitted_attributes(self, data_shape: tuple[int, ...]) -> None:
        """Check in constant time that the attributes, which the caller can assign, match `data_shape`."""
        row_count, column_count = getattr(self, "n_samples_fit_", None), getattr(self, "n_features_in_", None)
        if not (type(row_count) is type(column_count) is int and (row_count, column_count) == data_shape):
            raise InputError(
                f"n_samples_fit_ is {row_count!r} and n_features_in_ is {column_count!r}, but the training "
                f"data has shape {data_shape}. Call fit again."
            )

    def _validate_target_values(self) -> None:
        """Validate every stored target after unpickling. An unsupervised estimator has none."""

    def _validate_queries(self, X: MatrixLike | None) -> Matrix:
        """Return the validated queries `X`, or the training data if `X` is None."""
        self._validate_fitted()
        return self._search.data if X is None else self._validate_points(X, reset=False)

    def _validate_points(self, X: object, reset: bool, is_validation_deferred: bool = False) -> Matrix:
        """Return `X` as a matrix that is valid for the metric."""
        points = self._validate_matrix(X, reset, is_validation_deferred)
        if is_haversine(self.effective_metric_):
            validate_radians(points)
        return points

    def _validate_matrix(self, X: object, reset: bool, is_validation_deferred: bool) -> Matrix:
        """Return `X` as a numeric matrix. A plain array skips scikit-learn's slower validation."""
        if type(X) is np.ndarray and (
            is_validation_deferred or (is_plain_matrix(X) and self.effective_metric_ != "precomputed")
        ):
            if "feature_names_in_" not in self.__dict__:
                if reset:
                    self.n_features_in_ = X.shape[1]
                if X.shape[1] == self.n_features_in_:
                    return X
            points: Matrix = X
        elif is_dataframe(X):  # mismatched column names often cause other errors, so they are reported first
            validate_data(self, X, reset=reset, skip_check_array=True)
            return self._convert_matrix(X)
        else:
            points = self._convert_matrix(X)
        validate_data(self, points, reset=reset, skip_check_array=True)
        return points

    def _convert_matrix(self, X: object) -> Matrix:
        is_precomputed = self.effective_metric_ == "precomputed"
        if issparse(X):
            X = _validate_sparse_matrix(X, is_precomputed)
        else:
            validate_unmasked(X, "X")
        points = check_array(
            X,
            accept_sparse="csr",
            ensure_all_finite="allow-nan" if self.effective_metric_ == "nan_euclidean" else True,
            ensure_non_negative=is_precomputed,
            estimator=self,
            input_name="X",
        )
        if issparse(points):
            if not (is_precomputed or points.has_canonical_format):
                points = points.copy()
                points.sum_duplicates()
        elif points.dtype == np.float64 and max(points.max(), -points.min()) >= MAX_EXACT_INTEGER:
            # `check_array` may have rounded the integers of a table that also has floats.
            return validate_numeric_array(X, "X")
        return points

    def _resolve_thread_count(self) -> int:
        """Return the thread count for `n_jobs`. None selects scikit-learn's default, not one per core."""
        if self.n_jobs is not None:
            self._validate_n_jobs()
            return resolve_worker_count(self.n_jobs)
        if self.n_features_in_ <= _MAX_SERIAL_COLUMNS or callable(self.effective_metric_):
            return int(joblib.effective_n_jobs(None))  # 1, except inside `joblib.parallel_config`
        libraries = _get_openmp_controller().lib_controllers
        return min([count_available_cores(), *(int(library.num_threads) for library in libraries)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def __getstate__(self) -> dict[str, object]:
        """Return the pickle state, which excludes the index so that later releases can load it."""
        attributes = self.__dict__.copy()
        search = attributes.pop("_search", None)
        return {"format": PICKLE_FORMAT, "attributes": attributes, "data": search and search.data}

    def __setstate__(self, state: object) -> None:
        fields = validate_state(self, state, PICKLE_FORMAT, ["attributes", "data"])
        attributes, data = fields["attributes"], fields["data"]
        required_names = () if data is None else (*_FITTED_ATTRIBUTES, "leaf_size")
        validate_fields(self, attributes, required_names, ["_search"])
        self.__dict__.update(attributes)
        if data is None:
            return
        self.effective_metric_, self.effective_metric_params_ = resolve_metric(
            self.effective_metric_, None, self.effective_metric_params_
        )
        points = data if is_plain_matrix(data) else self._convert_matrix(data)
        self._validate_fitted_attributes(points.shape)
        self._validate_target_values()
        self._build_search(points)


def _extract_training_data(X: TrainingData) -> MatrixLike:
    """Return `X`, or its data if it is a tree or a fitted estimator, as scikit-learn does."""
    if isinstance(X, KDTree | neighbors.KDTree | neighbors.BallTree):
        return np.asarray(X.data)
    return getattr(X, "_fit_X", X) if isinstance(X, BaseEstimator) else X


def _validate_sparse_matrix(X: SparseMatrix, is_precomputed: bool) -> SparseMatrix:
    if is_precomputed and X.format not in ("csr", "csc", "coo", "lil"):
        raise InputTypeError(
            f"Sparse matrix in {X.format!r} format is not supported: it drops zero distances"
        )
    return convert_to_valid_csr(X, "X")


def is_plain_matrix(X: object) -> TypeGuard[AnyArray]:
    """Return whether `X` is a non-empty 2-D NumPy array of finite real numbers."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.size == 0:
        return False
    return X.dtype.kind in "biu" or (X.dtype.kind == "f" and int(np.count_nonzero(np.isfinite(X))) == X.size)


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
