"""Allocation on cache-line boundaries. A vector load that spans two cache lines takes twice as long."""

import math

import numpy as np
from numpy.typing import DTypeLike

from provenn._core.arrays import AnyArray

_CACHE_LINE_BYTES = 64


def allocate_aligned_array(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> AnyArray:
    """Return zeros of `shape` that start on a cache line. Items of `dtype` must have at least 4 bytes."""
    size = math.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE_BYTES // 4, dtype)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)
