"""Runs a kernel in CPython on lists of Python numbers, with every contract and annotation enforced."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import get_type_hints

import numpy as np

from provenn._core.arrays import AnyArray
from provenn_spec.annotations import AnnotationError, enforce_annotations
from provenn_spec.arrays import Buffer
from provenn_spec.frames import capture_frame, find_aliased_paths


def interpret_kernel[R](kernel: Callable[..., R], arguments: Sequence[object]) -> R:
    """Call `kernel` on list copies of `arguments`, and copy the elements that it writes to the arrays."""
    copies: list[tuple[AnyArray, AnyArray, list[object]]] = []

    def convert_arguments(function: Callable[..., object], values: Sequence[object]) -> list[object]:
        hints = get_type_hints(function, include_extras=True)
        names = signature(function).parameters
        return [convert_value(value, hints.get(name)) for name, value in zip(names, values, strict=False)]

    def convert_value(value: object, hint: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(convert_arguments(type(value), value))
        if isinstance(value, np.ndarray) and _is_buffer(hint):
            copies.append((value, value.copy(), value.tolist()))
            return copies[-1][2]
        return value

    # The list copies never alias, so this checks the arrays.
    if aliased_paths := find_aliased_paths(kernel, signature(kernel).bind(*arguments).arguments, _is_overlap):
        raise AnnotationError(
            f"{kernel.__name__} is @unaliased, but `{aliased_paths[0]}` overlaps `{aliased_paths[1]}`"
        )
    python_arguments = convert_arguments(kernel, arguments)
    find_frame_violations = capture_frame(kernel, signature(kernel).bind(*python_arguments).arguments)
    with enforce_annotations():
        result = kernel(*python_arguments)
    if paths := find_frame_violations():
        raise AnnotationError(f"{kernel.__name__} changed `{paths[0]}`, which @modifies does not list")
    for array, old_values, items in copies:
        new_values = np.array(items, dtype=array.dtype).reshape(array.shape)
        # Other threads may be writing other elements of the same array.
        write_mask = _view_as_bits(new_values) != _view_as_bits(old_values)
        if write_mask.any():
            array[write_mask] = new_values[write_mask]
    return result


def _is_overlap(first: object, second: object) -> bool:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.shares_memory(first, second)
    return isinstance(first, list) and first is second


def _is_buffer(hint: object) -> bool:
    return any(isinstance(metadata, Buffer) for metadata in getattr(hint, "__metadata__", ()))


def _view_as_bits(array: AnyArray) -> AnyArray:
    return array.view(f"u{array.itemsize}")
