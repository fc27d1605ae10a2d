"""Matches as flat arrays, and their conversion to the lists, sets and sparse matrices of scipy's methods."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenn._core.arrays import FloatArray, IndexArray

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

type EntryArray = NDArray[np.void]  # of ENTRY_DTYPE
type DistanceMatrixType = Literal["dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray"]
type DistanceMatrix = spmatrix | sparray | dict[tuple[int, int], float] | EntryArray

ENTRY_DTYPE = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)
_BLOCK_SIZE = 2**20  # Python objects created between two checks for Ctrl-C


class Matches(NamedTuple):
    """The result of `KDTree.within`: the points within a radius of each query, in CSR layout.

    Attributes
    ----------
    starts : ndarray of int, shape (query_count + 1,)
        The matches of query `q` are at `starts[q]:starts[q + 1]` in `rows` and `distances`.
    rows : ndarray of int
        The row of each match, ascending for each query.
    distances : ndarray of float
        The distance of each match. Empty if `within` was called with `distances=False`.

    Examples
    --------
    >>> from provenn import KDTree
    >>> matches = KDTree([[0], [1], [5]]).within([[0], [4]], r=1)
    >>> matches.rows[matches.starts[1] : matches.starts[2]].tolist()
    [2]
    """

    starts: IndexArray
    rows: IndexArray
    distances: FloatArray


def expand_starts(starts: IndexArray) -> IndexArray:
    """Return the query index of each match, for the CSR offsets `starts`."""
    return np.repeat(np.arange(len(starts) - 1), starts[1:] - starts[:-1])


def convert_to_entries(matches: Matches) -> EntryArray:
    """Return a record (query, row, distance) for each of `matches`."""
    entries = np.empty(len(matches.rows), ENTRY_DTYPE)
    entries["i"], entries["j"], entries["v"] = expand_starts(matches.starts), matches.rows, matches.distances
    return entries


def convert_to_lists(matches: Matches, row_count: int) -> list[list[int]]:
    """Return the list of rows for each query of `matches`, in data of `row_count` rows."""
    row_lists: list[list[int]] = []
    starts = matches.starts
    block_starts = starts.searchsorted(np.arange(_BLOCK_SIZE, len(matches.rows), _BLOCK_SIZE)).tolist()
    with _disable_garbage_collection():
        for first_query, last_query in pairwise([0, *block_starts, len(starts) - 1]):
            rows = _convert_to_integers(matches.rows[starts[first_query] : starts[last_query]], row_count)
            offsets = (starts[first_query : last_query + 1] - starts[first_query]).tolist()
            row_lists += [rows[start:stop] for start, stop in pairwise(offsets)]
    return row_lists


def convert_to_set(pairs: IndexArray, row_count: int) -> set[tuple[int, int]]:
    """Return the (count, 2) array `pairs` as a set of tuples."""
    pair_set: set[tuple[int, int]] = set()
    for start in range(0, len(pairs), _BLOCK_SIZE):
        rows = iter(_convert_to_integers(pairs[start : start + _BLOCK_SIZE].ravel(), row_count))
        pair_set.update(zip(rows, rows, strict=True))
    return pair_set


def convert_to_matrix(
    entries: EntryArray, shape: tuple[int, int], output_type: DistanceMatrixType
) -> DistanceMatrix:
    """Return `entries` as the `output_type` of `sparse_distance_matrix`, with explicit zeros."""
    if output_type == "ndarray":
        return entries
    if output_type == "dict":
        return _build_dict(entries, shape, np.ndarray.tolist)
    from scipy import sparse

    if output_type.startswith("coo"):
        return getattr(sparse, output_type)((entries["v"].copy(), (entries["i"], entries["j"])), shape=shape)
    matrix = getattr(sparse, output_type)(shape)
    matrix._dict = _build_dict(entries, shape, iter)  # as in scipy's `todok`: indexing requires NumPy scalars
    return matrix


def _build_dict(
    entries: EntryArray, shape: tuple[int, int], convert_values: Callable[[FloatArray], Iterable[float]]
) -> dict[tuple[int, int], float]:
    distances: dict[tuple[int, int], float] = {}
    for start in range(0, len(entries), _BLOCK_SIZE):
        block = entries[start : start + _BLOCK_SIZE]
        pairs = zip(
            _convert_to_integers(block["i"], shape[0]),
            _convert_to_integers(block["j"], shape[1]),
            strict=True,
        )
        distances.update(zip(pairs, convert_values(block["v"]), strict=True))
    return distances


def _convert_to_integers(rows: IndexArray, row_count: int) -> list[int]:
    """Convert `rows` to Python integers. If rows repeat, one object per row saves time and memory."""
    has_repeats = len(rows) > 2 * row_count
    integers: list[int] = (np.arange(row_count).astype(object).take(rows) if has_repeats else rows).tolist()
    return integers


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Suspend the cycle collector. New lists of integers have no cycles, but would trigger it repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
