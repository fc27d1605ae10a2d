"""`Interval` and `Box`: the lecture's examples, and comparison with exact rational arithmetic."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

from provenn import Box, Interval
from provenn.errors import InputError

INF = math.inf
ENDPOINTS = [-INF, -1e308, -1, -0.1, 0, 5e-324, 0.1, 1, 1e308, INF]
REALS = [
    Fraction(x) + offset
    for x in ENDPOINTS[1:-1]
    for offset in (0, Fraction(1, 10**400), -Fraction(1, 10**400))
]


def create_left_open(lower, upper):
    return Interval(lower, upper, lower_open=True)


def test_interval_lattice_matches_lecture_examples():
    assert Interval(-10, 7) <= Interval(-20, 9) and not Interval(-20, 9) <= Interval(-10, 7)
    assert Interval(-10, 9) | Interval(-20, 7) == Interval(-20, 9)
    assert Interval(-10, 9) & Interval(-20, 7) == Interval(-10, 7)
    assert repr(Interval(-INF, 20)) == "(-inf, 20]" and repr(Interval.top()) == "(-inf, inf)"
    assert Interval(0, 1) & Interval(2, 3) == Interval.bottom() == Interval.alpha([])
    assert 20 in Interval(-INF, 20) and -INF not in Interval(-INF, 20) and -1 not in create_left_open(-1, 20)


def test_alpha_matches_lecture_examples():
    assert Box.alpha([(1, 3), (2, 4), (5, 7)])[0] == Interval.alpha([1, 2, 5]) == Interval(1, 5)
    assert Box.alpha([(5, 7), (7, 6), (9, 10)])[0] == Interval(5, 9)
    assert Box.alpha([(5, 7)])[0] == Interval(5, 5)


def test_box_lattice_matches_lecture_examples():
    assert Box([Interval(-10, 7), create_left_open(-1, 20)]) <= Box(
        [Interval(-20, 9), create_left_open(-1, INF)]
    )
    a, b = Box([Interval(-10, 9), create_left_open(-1, 20)]), Box([Interval(-20, 7), Interval(3, INF)])
    assert a & b == Box([Interval(-10, 7), Interval(3, 20)])
    assert a | b == Box([Interval(-20, 9), create_left_open(-1, INF)])
    assert Box.bottom(2) == Box([Interval(0, 1), create_left_open(1, 1)]) <= a <= Box.top(2)


def test_inexact_endpoints_round_outward():
    third = Interval(Fraction(1, 3), Fraction(1, 3))
    assert Fraction(1, 3) in third and third.upper == math.nextafter(third.lower, 1)
    assert 10**400 in Interval(0, 10**400) and 2**53 + 1 in Interval(2**53 + 1, 2**53 + 1)


def test_transformers_contain_exact_results():
    rng, sample_count = random.Random(0), 0
    for _ in range(150):
        a, b = (
            Interval(*sorted(rng.choices(ENDPOINTS, k=2)), *rng.choices([False, True], k=2)) for _ in "ab"
        )
        factor = rng.choice(ENDPOINTS[1:-1])
        total, product, activation, maximum, clipped = (
            a + b,
            a * factor,
            a.leaky_relu(factor),
            a.maximum(b),
            a.clip(-1, 0.5),
        )
        for x, y in itertools.product(
            *([x for x in rng.sample(REALS, 9) if x in operand] for operand in (a, b))
        ):
            assert x + y in total and x * Fraction(factor) in product and max(x, y) in maximum
            assert (x if x > 0 else x * Fraction(factor)) in activation and min(max(x, -1), 0.5) in clipped
            sample_count += 1
    assert sample_count > 300


def test_box_propagation_matches_expected_bounds():
    layers = [([[1, 1], [1, -1]], [0, 0], 0), ([[1, 1], [1, -1]], [0, 0], 0), ([[1, 1], [0, 1]], [1, 0], 1)]
    assert Box([Interval(-1, 1)] * 2).through(layers) == Box([Interval(1, 7), Interval(0, 2)])
    assert Box([create_left_open(0, INF)]).through([([[-2], [0]], [1, 3], 1)]) == Box(
        [Interval(-INF, 1, upper_open=True), 3]
    )
    assert Box.bottom(2).through(layers).is_bottom


@pytest.mark.parametrize(
    "call",
    [
        lambda: Interval(math.nan, 1),
        lambda: Interval("0", 1),
        lambda: Interval(0, 1) * INF,
        lambda: Box([]),
        lambda: Box([1]) | Box([1, 2]),
        lambda: Box([1]).through([([[1, 2]], [0], 0)]),
    ],
)
def test_invalid_arguments_raise_input_error(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "call",
    [
        Box,
        Interval.alpha,
        lambda values: Interval(*values),
        lambda values: Interval(0, 1) * values[1],
        lambda values: values in Box([0, 2]),
        lambda values: Box.alpha([values]),
        lambda values: Box([1, 2]).through([([values], [0], 0)]),
    ],
)
def test_masked_entries_are_rejected(call):
    with pytest.raises(InputError, match="masked entry"):
        call(np.ma.array([1.0, 2.0], mask=[False, True]))
