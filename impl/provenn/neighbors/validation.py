"""Validation of search arguments. Compiled code validates nothing, so every argument is validated first."""

import os
from functools import cache
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from provenn import limits
from provenn._core.arrays import AnyArray, FloatArray, IndexArray
from provenn._core.parallel.jobs import resolve_worker_count
from provenn._core.validation import (
    validate_float,
    validate_float_array,
    validate_numeric_array,
    validate_positive_int,
)
from provenn.errors import InputError


def is_float_matrix(values: object) -> TypeGuard[AnyArray]:
    """Return whether `values` is a non-empty 2-D float array. `Index` validates that it is finite."""
    return (
        type(values) is np.ndarray
        and values.ndim == 2
        and values.size > 0
        and values.dtype.kind == "f"
        and values.itemsize <= 8
    )


def validate_norm_order(p: object) -> float:
    """Return the order `p` of a Minkowski distance as a float."""
    if (order := validate_float(p, "p")) < 1:
        raise InputError(f"Only p-norms with 1 <= p <= infinity are distances, not p={p!r}")
    return order


def validate_ranks(k: ArrayLike | None) -> IndexArray:
    """Convert the 1-based ranks in `k` to 0-based indices into the sorted neighbors."""
    if k is None or np.ndim(ranks := validate_float_array(k, "k")) != 1 or ranks.size == 0:
        raise InputError(f"k must be an integer or a non-empty sequence of integers, not {k!r}")
    return np.array([validate_positive_int(rank, "Each rank in k") - 1 for rank in ranks.tolist()], np.intp)


def validate_radii(r: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    """Broadcast `r` to the `shape` of the queries, and return one radius per query."""
    radii = validate_float_array(r, "r")
    try:
        return np.broadcast_to(radii, shape).reshape(-1)
    except ValueError as error:
        raise InputError(f"r has shape {radii.shape}, which does not broadcast to {shape}") from error


def validate_workers(workers: object) -> int:
    """Return the thread count for scipy's `workers`: 1 for None, and one thread per core for -1."""
    if workers is None:
        return 1
    if type(workers) is int and 1 <= workers <= limits.MAX_POINTS:
        return workers
    if validate_float(workers, "workers") != -1:
        return validate_positive_int(workers, "workers, unless it is -1,")
    if os.cpu_count() is None:  # scipy's documented behavior; joblib would assume one core
        raise NotImplementedError(
            "Cannot determine the number of cores for workers=-1; pass a positive count"
        )
    return count_available_cores()


@cache
def count_available_cores() -> int:
    """Return the thread count for all cores. It is cached, since computing it costs more than a small batch.

    joblib's default backend would return 1 in a daemon process, which can start threads but no processes.
    """
    import joblib

    with joblib.parallel_config(backend="threading"):
        return resolve_worker_count(-1)


def validate_eps(eps: object) -> None:
    """Raise if `eps` is negative. It is otherwise unused, since an exact answer meets every tolerance."""
    if validate_float(eps, "eps") < 0:
        raise InputError(f"eps must not be negative, but is {eps!r}")


def validate_weights(weights: tuple[object, ...], *row_counts: int) -> list[FloatArray | None]:
    """Return, for each tree with `row_counts` rows, None or one finite weight per row."""
    if len(weights) != len(row_counts):
        raise InputError(f"weights must have an array or None for each tree, not {len(weights)} entries")
    arrays = [
        None if entry is None else validate_float_array(validate_numeric_array(entry, "weights"), "weights")
        for entry in weights
    ]
    for array, row_count in zip(arrays, row_counts, strict=True):
        if array is not None and array.shape != (row_count,):
            raise InputError(
                f"A tree of {row_count} points requires {row_count} weights, not shape {array.shape}"
            )
    return arrays
