"""Type aliases for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type Float32Array = NDArray[np.float32]
type IntArray = NDArray[np.int64]
type Int32Array = NDArray[np.int32]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type ObjectArray = NDArray[np.object_]
type AnyArray = NDArray[Any]  # only where the caller's data decides the dtype, as for labels
