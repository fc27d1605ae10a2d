"""The array types of compiled kernels.

Python and CrossHair treat each type as a plain sequence. For the checker, the type also states the
assumptions of compiled code: the length is fixed, no index is negative, rows have equal length, and an
array that a function writes does not alias its other arguments.
"""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Buffer:
    """The annotation of a kernel array. Each stored integer must fit in `bits` signed bits."""

    bits: int = 64


Floats = Annotated[MutableSequence[float], Buffer()]
Ints = Annotated[MutableSequence[int], Buffer()]
Int32s = Annotated[MutableSequence[int], Buffer(bits=32)]
Bools = Annotated[MutableSequence[bool], Buffer()]
FloatRows = Annotated[Sequence[MutableSequence[float]], Buffer()]
IntRows = Annotated[Sequence[MutableSequence[int]], Buffer()]
