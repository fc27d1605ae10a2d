"""`@modifies`: a write to an argument that it does not list fails the check."""

from typing import NamedTuple

import numpy as np
import pytest
from icontract import ensure, require

from provenn import debug
from provenn.compiler import compile_lazily
from provenn_proofs import prove
from provenn_spec import FloatRows, Floats, invariant, modifies
from provenn_spec.annotations import AnnotationError


class Buffers(NamedTuple):
    source: Floats
    target: Floats


@require(lambda buffers: len(buffers.source) == len(buffers.target))
@modifies("buffers.target")
def copy_values(buffers: Buffers) -> None:
    for index in range(len(buffers.source)):
        buffers.target[index] = buffers.source[index]


@require(lambda buffers: len(buffers.source) == len(buffers.target))
@modifies("buffers.target")
def copy_backwards(buffers: Buffers) -> None:
    for index in range(len(buffers.source)):
        buffers.source[index] = buffers.target[index]


@modifies()
@require(lambda data: len(data) > 0 and len(data[0]) > 0)
def clear_first_cell(data: FloatRows) -> None:
    data[0][0] = 0.0


@ensure(lambda items: len(items) > 0)
def append_zero(items: list[int]) -> None:
    items.append(0)


@ensure(lambda result: result > 0)
@modifies()
def count_after_append(items: list[int]) -> int:
    append_zero(items)
    return len(items)


@require(lambda rows: len(rows) > 0)
@modifies()
def clear_nested_row(rows: tuple[list[int], ...]) -> None:
    rows[0][:] = []


@require(lambda items: len(items) > 0)
@modifies()
def clear_above_bound(items: list[int]) -> None:
    for index in range(len(items)):
        invariant(lambda: True)
        if index == 100:
            items[index] = 0


@require(lambda target: len(target) > 0)
@modifies("target")
def store_length(source: list[int], target: list[int]) -> None:
    target[0] = len(source)


@modifies()
def clear_items(items: list[int]) -> None:
    items[:] = []


@modifies("items")
def append_one(items: list[int]) -> None:
    items.append(1)


@pytest.mark.parametrize("function", [copy_values, store_length, append_one])
def test_listed_write_is_proved(function):
    assert prove(function).verdict == "proved"
    assert prove(function, bound=2).verdict == "bounded"


@pytest.mark.parametrize("bound", [None, 2])
@pytest.mark.parametrize(
    ("function", "path"),
    [
        (copy_backwards, "buffers.source"),
        (clear_first_cell, "data"),
        (clear_items, "items"),
        (count_after_append, "items"),
        (clear_nested_row, "rows.0"),
    ],
)
def test_unlisted_write_is_refuted(function, path, bound):
    result = prove(function, bound)
    assert result.verdict == "refuted" and f"changes `{path}`" in result.reason


def test_unlisted_write_above_bound_is_not_proved():
    result = prove(clear_above_bound)
    assert result.verdict == "bounded" and "`items`" in result.reason


def test_unknown_parameter_is_rejected():
    with pytest.raises(ValueError, match="'item'"):
        modifies("item")(append_zero)


def test_debug_mode_enforces_frame_condition():
    with debug.at_level(2), pytest.raises(AnnotationError, match="changed `data`"):
        compile_lazily(clear_first_cell)(np.ones((1, 1)))
