"""The specification: predicates, brute-force definitions and proof annotations."""

from provenn_spec.annotations import claim, decreases, ghost, invariant
from provenn_spec.arrays import Bools, FloatRows, Floats, Int32s, IntRows, Ints
from provenn_spec.frames import modifies, unaliased

__all__ = [
    "Bools",
    "FloatRows",
    "Floats",
    "Int32s",
    "IntRows",
    "Ints",
    "claim",
    "decreases",
    "ghost",
    "invariant",
    "modifies",
    "unaliased",
]
