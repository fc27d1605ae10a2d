"""Models of built-in functions, written in the provable subset. The front end inlines them."""

import math
from typing import Any


def add_in_order(items: Any, start: Any) -> Any:
    total = start
    for item in items:
        total = total + item
    return total


def add_with_compensation(items: Any) -> Any:
    """Neumaier's summation, which CPython's `sum` uses for floats."""
    if len(items) == 0:
        return 0
    total, compensation = items[0], 0.0
    for item in items[1:]:
        rounded = total + item
        compensation += (total - rounded) + item if abs(total) >= abs(item) else (item - rounded) + total
        total = rounded
    return total + compensation if math.isfinite(compensation) else total


def find_minimum(items: Any) -> Any:
    best = items[0]
    for item in items[1:]:
        best = item if item < best else best
    return best


def find_maximum(items: Any) -> Any:
    best = items[0]
    for item in items[1:]:
        best = item if item > best else best
    return best
