"""A kernel in compiled mode and in interpreted mode."""

from typing import NamedTuple

import numpy as np
import pytest
from icontract import ViolationError

from provenn import debug
from provenn.compiler import compile_lazily
from provenn.kernels.contracts import require
from provenn_spec import FloatRows, Floats, Int32s, Ints, invariant, modifies, unaliased
from provenn_spec.annotations import AnnotationError


def sum_squares(rows: FloatRows, factors: Int32s) -> float:
    total = 0.0
    for i in range(len(factors)):
        total += rows[0][i] * rows[0][i] * (factors[i] * factors[i])
    return total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_kernel_widens_32_bit_values_like_python(dtype):
    arguments = np.array([[0.1, 1 / 3, 3e30]], dtype), np.array([3, 2**31 - 1, -7], np.int32)
    with debug.at_level(2):
        expected = compile_lazily(sum_squares)(*arguments)
    assert compile_lazily(sum_squares)(*arguments) == expected


@require(lambda values: len(values) > 1)
def clear_values(values: Floats) -> None:
    for i in range(len(values)):
        invariant(lambda: i < 2)
        values[i] = 0.0


@pytest.mark.parametrize(("length", "error_class"), [(1, ViolationError), (3, AnnotationError)])
def test_contracts_and_invariants_run_only_in_interpreted_mode(length, error_class):
    values = np.ones(length)
    with debug.at_level(1):
        compile_lazily(clear_values)(values)
    assert not values.any()
    with debug.at_level(2), pytest.raises(error_class):
        compile_lazily(clear_values)(values)


class Operands(NamedTuple):
    left: Floats
    right: Floats


@unaliased
@modifies("sums")
def add_arrays(operands: Operands, sums: Floats) -> None:
    for i in range(len(sums)):
        sums[i] = operands.left[i] + operands.right[i]


@pytest.mark.parametrize("output_slice", [np.s_[:3], np.s_[2:5], np.s_[2::-1]])
def test_interpreted_unaliased_kernel_rejects_overlapping_arrays(output_slice):
    values = np.arange(6.0)
    with debug.at_level(2), pytest.raises(AnnotationError, match=r"`sums` overlaps `operands\.right`"):
        compile_lazily(add_arrays)(Operands(np.ones(3), values[:3]), values[output_slice])
    assert values.tolist() == [0, 1, 2, 3, 4, 5]


def test_interpreted_unaliased_kernel_accepts_shared_inputs_and_interleaved_output():
    values = np.arange(6.0)
    with debug.at_level(2):
        compile_lazily(add_arrays)(Operands(values[::2], values[::2]), values[1::2])
    assert values.tolist() == [0, 0, 2, 4, 4, 8]


def get_tail_in_tuple(values: Ints):
    return 1, values[1:]


def get_optional_tail(values: Ints):
    return values[1:] if values[0] == 0 else None


def get_nested_tail(values: Ints):
    return 1, Operands(values, values[1:])


@pytest.mark.parametrize("kernel", [get_tail_in_tuple, get_optional_tail, get_nested_tail])
def test_view_in_result_requires_reference_counting(kernel):
    values = np.arange(3)
    with debug.at_level(0):
        with pytest.raises(TypeError, match="requires allocates=True"):
            compile_lazily(kernel)(values)
        np.testing.assert_equal(compile_lazily(kernel, allocates=True)(values), kernel(values))
